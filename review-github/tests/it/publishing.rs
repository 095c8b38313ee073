//! What a published review holds.

use review_core::publish::PublishError;
use review_core::{Outcome, Settings};
use review_github::PublishOptions;
use serde_json::{Value, json};

use crate::support::{fake::*, *};

fn ranged(first: usize, last: usize, suggestion: &str) -> Value {
    let code = cart(&[DIVISION, INDEXING]);
    let quote = code.lines().take(last).skip(first - 1).collect::<Vec<_>>().join("\n");
    let mut finding = finding((first, &quote), "high", "Guard the count.");
    (finding["end_line"], finding["suggestion"]) = (last.into(), suggestion.into());
    finding
}

#[tokio::test]
async fn one_review_holds_inline_comments_and_the_rest_in_its_body() {
    let fake = FakeGitHub::start();
    fake.push(&[("Cargo.lock", b"lock\n")]);
    let findings = [
        ranged(9, 10, "let mean = total / count.max(1);"),
        finding((30, "let item_30 = 30;"), "medium", "This was still needed."),
        finding((20, "let item_20 = 20;"), "low", "Between the hunks."),
    ];
    let outcome =
        review_with(&pull_request(&fake), &reporting(&findings), Settings::default()).await;
    let stored = Outcome::from_json(&outcome.to_json()).unwrap();
    let published = pull_request(&fake).publish(&stored, &PublishOptions::default()).await.unwrap();

    let ([review], [range, removed]) = (&fake.reviews()[..], &fake.threads()[..]) else {
        panic!("{published:?}")
    };
    assert_eq!((published.review, &*review.state), (Some(review.id), "COMMENTED"));
    assert_eq!(review.commit, fake.state().head());
    assert!(
        review.words.body.contains("Between the hunks.")
            && review.words.body.contains("Cargo.lock")
    );
    let place =
        |thread: &Thread| ["start_line", "line", "side"].map(|field| thread.anchor[field].clone());
    assert_eq!(place(range), [json!(9), json!(10), json!("RIGHT")]);
    assert_eq!(place(removed), [Value::Null, json!(30), json!("LEFT")]);
    assert!(
        range.comments[0].body.ends_with("```suggestion\nlet mean = total / count.max(1);\n```")
    );
    assert_eq!((fake.count(POST_REVIEW), fake.count("POST /check-runs")), (1, 0));
}

#[tokio::test]
async fn a_range_across_hunks_shrinks_and_loses_its_suggestion() {
    let fake = FakeGitHub::start();
    let mut outcome = review(&fake, &[ranged(10, 11, "nothing();")]).await;
    outcome.findings[0].end_line = Some(30);
    publish(&fake, &outcome).await.unwrap();
    let thread = &fake.threads()[0];
    assert_eq!((&thread.anchor["line"], thread.anchor.get("start_line")), (&json!(10), None));
    assert!(!thread.comments[0].body.contains("```suggestion"));
    assert_eq!(fake.count(POST_REVIEW), 1);
}

#[tokio::test]
async fn a_rebuilt_patch_takes_no_inline_comment() {
    let fake = FakeGitHub::start();
    fake.state().limits.diff_files = 0;
    fake.state().limits.patch_bytes = 0;
    assert!(run(&fake, &[division()]).await.findings[0].inline);
    assert!(fake.reviews()[0].words.body.contains("divides by zero"));
    assert_eq!((fake.threads().len(), fake.count(POST_REVIEW)), (0, 1));
}

#[tokio::test]
async fn changes_are_requested_only_at_the_threshold_and_nothing_approves() {
    for (findings, state, conclusion) in [
        (vec![], "COMMENTED", "success"),
        (vec![finding(DIVISION, "medium", "Hmm.")], "COMMENTED", "success"),
        (vec![division()], "CHANGES_REQUESTED", "failure"),
    ] {
        let fake = FakeGitHub::start();
        run(&fake, &findings).await;
        assert_eq!(
            (states(&fake), conclusions(&fake)),
            (vec![state.to_owned()], vec![json!(conclusion)])
        );
    }
}

#[tokio::test]
async fn a_plan_writes_nothing_and_says_what_would_be_written() {
    let fake = FakeGitHub::start();
    let outcome = review(&fake, &[division()]).await;
    let plan = pull_request(&fake).plan(&outcome, &every_step()).await.unwrap();
    assert_eq!((fake.reviews().len(), conclusions(&fake).len()), (0, 0));
    let text = plan.to_string();
    assert!(
        ["REQUEST_CHANGES", "src/cart.rs:10", "divides by zero", "failure"]
            .iter()
            .all(|part| text.contains(part))
    );
    publish(&fake, &outcome).await.unwrap();
    assert_eq!(fake.reviews()[0].words.body, plan.review.unwrap().body);
}

#[tokio::test]
async fn an_unusable_answer_posts_no_review_and_fails_the_check() {
    let fake = FakeGitHub::start();
    let outcome = review_with(
        &pull_request(&fake),
        &ScriptedModel::saying(["Looks good to me!"]),
        blocking(),
    )
    .await;
    publish(&fake, &outcome).await.unwrap();
    assert_eq!(
        (outcome.exit_code(), fake.reviews().len(), conclusions(&fake)),
        (3, 0, vec![json!("failure")])
    );
}

#[tokio::test]
async fn a_change_that_cannot_be_captured_fails_the_check() {
    let fake = FakeGitHub::start();
    fake.inject("GET /compare/", Fault::Refuse(Answer::bad_gateway()), usize::MAX);
    assert_eq!(run(&fake, &[]).await.exit_code(), 3);
    assert_eq!(conclusions(&fake), ["failure"]);
}

#[tokio::test]
async fn replayed_and_uncommitted_reviews_cannot_be_posted() {
    let fake = FakeGitHub::start();
    let outcome = review(&fake, &[]).await;
    let (mut replayed, mut uncommitted) = (outcome.clone(), outcome);
    (replayed.reviewer.replayed, uncommitted.scope.uncommitted) = (true, true);
    for outcome in [replayed, uncommitted] {
        assert!(matches!(publish(&fake, &outcome).await, Err(PublishError::Unfit(_))));
    }
    assert_eq!((fake.reviews().len(), conclusions(&fake).len()), (0, 0));
}

#[tokio::test]
async fn a_whole_pass_dismisses_our_block_and_nobody_elses() {
    let fake = FakeGitHub::start();
    run(&fake, &[division()]).await;
    let copy = fake.reviews()[0].words.body.clone();
    fake.state().add_review(MAINTAINER, "CHANGES_REQUESTED", &copy);
    fake.state().add_review(BOT, "CHANGES_REQUESTED", "Another tool that shares our account.");
    fake.push(&[(FILE, cart(&[INDEXING]).as_bytes())]);
    run(&fake, &[]).await;
    assert_eq!(states(&fake), ["DISMISSED", "CHANGES_REQUESTED", "CHANGES_REQUESTED", "COMMENTED"]);
}

#[tokio::test]
async fn a_partial_pass_or_one_at_the_threshold_leaves_our_block() {
    let fake = FakeGitHub::start();
    run(&fake, &[division()]).await;
    fake.push(&[("z.rs", b"z\n")]);
    fake.say(Some(0), MAINTAINER, "/review dismiss The caller checks.");
    let (mut lenient, mut partial) = (blocking(), blocking());
    (lenient.fail_on, partial.allow_partial) = (review_core::finding::FailOn::Nothing, true);

    fake.state().limits.diff_files = 1;
    fake.state().limits.listed_files = 1;
    let partial = review_with(&pull_request(&fake), &reporting(&[]), partial).await;
    fake.state().limits.listed_files = 2;
    let lenient = review_with(&pull_request(&fake), &reporting(&[indexing()]), lenient).await;
    for outcome in [partial, lenient] {
        assert_eq!(
            (outcome.exit_code(), publish(&fake, &outcome).await.unwrap().dismissed),
            (0, 0)
        );
    }
    assert_eq!(states(&fake)[0], "CHANGES_REQUESTED");
}

#[tokio::test]
async fn a_pass_leaves_a_block_that_is_newer_than_its_run() {
    let fake = FakeGitHub::start();
    let head = fake.state().head();
    let pass = review(&fake, &[]).await;
    fake.push(&[("z.rs", b"z\n")]);
    run(&fake, &[division()]).await;
    fake.state().repo.git(&["update-ref", "refs/pull/7/head", &head]);
    publish(&fake, &pass).await.unwrap();
    assert_eq!(states(&fake), ["CHANGES_REQUESTED", "COMMENTED"]);
}

#[tokio::test]
async fn a_stored_pass_cannot_cover_a_later_failure() {
    let fake = FakeGitHub::start();
    let pass = review(&fake, &[]).await;
    run(&fake, &[division()]).await;
    assert!(matches!(publish(&fake, &pass).await, Err(PublishError::Superseded)));
    assert_eq!(
        (states(&fake), conclusions(&fake)),
        (vec!["CHANGES_REQUESTED".to_owned()], vec![json!("failure")])
    );
}

#[tokio::test]
async fn a_finding_with_a_thread_counts_and_is_not_repeated() {
    let fake = FakeGitHub::start();
    run(&fake, &[division()]).await;
    fake.push(&[(FILE, format!("// One.\n// Two.\n{}", cart(&[DIVISION, INDEXING])).as_bytes())]);
    let outcome =
        run(&fake, &[finding((12, DIVISION.1), "high", "An empty cart divides by zero.")]).await;
    assert_eq!((outcome.exit_code(), outcome.findings.len(), fake.threads().len()), (1, 1, 1));
    let body = &fake.reviews()[1].words.body;
    assert!(body.contains("**Still open**") && body.contains("src/cart.rs:12"), "{body}");
}

#[tokio::test]
async fn a_copied_tag_does_not_silence_a_finding() {
    let fake = FakeGitHub::start();
    run(&fake, &[division()]).await;
    fake.state().threads[0].comments[0].author = AUTHOR.into();
    fake.push_blank_line();
    run(&fake, &[division()]).await;
    assert_eq!(fake.threads().len(), 2);
}

#[tokio::test]
async fn fixed_threads_are_resolved_only_on_request() {
    let fake = FakeGitHub::start();
    run(&fake, &[division(), finding(INDEXING, "medium", "Could be `first()`.")]).await;
    fake.push(&[(FILE, cart(&[INDEXING]).as_bytes())]);
    let resolved = || fake.threads().iter().map(|thread| thread.resolved).collect::<Vec<_>>();
    let outcome = review(&fake, &[]).await;
    pull_request(&fake).publish(&outcome, &PublishOptions::default()).await.unwrap();
    assert_eq!(resolved(), [false, false]);

    let forbidden = Answer::json(
        200,
        json!({ "errors": [{ "type": "FORBIDDEN", "message": "Not accessible." }] }),
    );
    fake.inject("POST /graphql", Fault::Before(|_| {}), 1);
    fake.inject("POST /graphql", Fault::Refuse(forbidden), 1);
    assert!(publish(&fake, &outcome).await.unwrap().warnings[0].contains("contents: write"));
    assert_eq!(publish(&fake, &outcome).await.unwrap().resolved, 1);
    assert_eq!(resolved(), [true, false]);
}

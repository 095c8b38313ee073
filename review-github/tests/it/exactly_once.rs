//! Whatever goes wrong, there is at most one review, and no finding is lost.

use std::time::Duration;

use review_core::{publish::PublishError, report::Blocker};
use serde_json::json;

use crate::support::{fake::*, *};

/// The text of the one review, with its comments.
fn the_review(fake: &FakeGitHub) -> String {
    let [review] = &fake.reviews()[..] else { panic!("{:#?}", fake.reviews()) };
    fake.threads()
        .iter()
        .fold(review.words.body.clone(), |text, thread| text + &thread.comments[0].body)
}

#[tokio::test]
async fn every_fault_on_posting_ends_in_one_whole_review() {
    let refuse = Fault::Refuse;
    let cases = [
        ("a 502 after storing", Fault::LoseReply, 1, 1, 2),
        ("a 502 before storing", refuse(Answer::bad_gateway()), 1, 2, 2),
        ("a write that lands late", Fault::LandLate(1), 1, 1, 2),
        ("a batch that GitHub chokes on", refuse(Answer::bad_gateway()), 2, 3, 0),
        ("a bad anchor", refuse(Answer::unprocessable("Line could not be resolved")), 1, 2, 0),
        ("a bad anchor that leaves the body", Fault::KeepBodyOnly, 1, 1, 0),
        ("the primary limit", refuse(Answer::primary_limit(0)), 1, 2, 2),
        ("a secondary limit", refuse(Answer::secondary_limit()), 2, 3, 2),
        (
            "a limit with a wait",
            refuse(Answer::error(429, "Slow down").header("retry-after", "0")),
            1,
            2,
            2,
        ),
    ];
    let long = format!("{} The very end.", "An empty cart divides by zero.".repeat(9));
    for (name, fault, times, posts, threads) in cases {
        let fake = FakeGitHub::start();
        fake.inject(POST_REVIEW, fault, times);
        run(&fake, &[finding(DIVISION, "high", &long), indexing()]).await;
        let text = the_review(&fake);
        assert!(text.contains("The very end.") && text.contains("no first item"), "{name}: {text}");
        assert_eq!((fake.count(POST_REVIEW), fake.threads().len()), (posts, threads), "{name}");
        fake.push(&[]);
        assert_eq!(review(&fake, &[]).await.findings.len(), 2, "{name}: the findings stay open");
    }
}

#[tokio::test]
async fn a_failure_that_lasts_is_an_error_and_publishing_can_be_tried_again() {
    let denied = Answer::error(403, "Resource not accessible")
        .header("x-accepted-github-permissions", "pulls=write");
    for (answer, posts, words) in [
        (Answer::bad_gateway(), 3, "502"),
        (Answer::primary_limit(3600), 1, "try again in 3"),
        (Answer::secondary_limit(), 3, "rate limit"),
        (denied, 1, "needs pulls=write"),
    ] {
        let fake = FakeGitHub::start();
        let outcome = review(&fake, &[division()]).await;
        fake.inject(POST_REVIEW, Fault::Refuse(answer), usize::MAX);
        let error = publish(&fake, &outcome).await.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
        assert_eq!((fake.count(POST_REVIEW), fake.reviews().len()), (posts, 0), "{error}");
        assert_eq!(conclusions(&fake), ["failure"]);
        fake.heal();
        assert!(publish(&fake, &outcome).await.unwrap().review.is_some());
        assert_eq!(publish(&fake, &outcome).await.unwrap().review, None);
        assert!(the_review(&fake).contains("divides by zero"));
    }
}

#[tokio::test]
async fn reads_wait_out_rate_limits_and_server_errors() {
    let fake = FakeGitHub::start();
    let spent =
        Answer::json(200, json!({ "errors": [{ "type": "RATE_LIMITED", "message": "Spent." }] }));
    fake.inject("POST /graphql", Fault::Refuse(spent), 1);
    fake.inject("GET /pulls/7", Fault::Refuse(Answer::primary_limit(0)), 1);
    fake.inject("GET /compare/", Fault::Refuse(Answer::secondary_limit()), 1);
    fake.inject("GET /git/ref/", Fault::Refuse(Answer::bad_gateway()), 2);
    let outcome = review(&fake, &[]).await;
    assert_eq!((outcome.exit_code(), outcome.coverage.degraded), (0, vec![]));
}

#[tokio::test]
async fn nothing_is_sent_again_while_it_is_unknown_whether_the_review_exists() {
    let fake = FakeGitHub::start();
    let outcome = review(&fake, &[division()]).await;
    fake.inject(POST_REVIEW, Fault::LoseReply, 1);
    fake.inject("POST /graphql", Fault::Refuse(Answer::bad_gateway()), usize::MAX);
    assert!(Blocker::from(publish(&fake, &outcome).await.unwrap_err()).retryable);
    assert_eq!(fake.count(POST_REVIEW), 1);
}

#[tokio::test]
async fn our_own_pull_request_gets_a_comment_and_keeps_its_verdict() {
    let fake = FakeGitHub::start();
    fake.state().author = BOT.into();
    run(&fake, &[division()]).await;
    assert_eq!((states(&fake), fake.threads().len()), (vec!["COMMENTED".to_owned()], 1));
    assert_eq!(review(&fake, &[]).await.exit_code(), 1);
}

#[tokio::test]
async fn our_pending_review_is_replaced_and_a_persons_draft_is_kept() {
    let fake = FakeGitHub::start();
    let outcome = run(&fake, &[division()]).await;
    fake.state().reviews[0].state = "PENDING".into();
    assert!(review(&fake, &[]).await.reused.is_none());
    publish(&fake, &outcome).await.unwrap();
    assert_eq!((states(&fake), fake.threads().len()), (vec!["CHANGES_REQUESTED".to_owned()], 1));

    let fake = FakeGitHub::start();
    fake.state().add_review(BOT, "PENDING", "Half a thought.");
    assert!(matches!(
        publish(&fake, &review(&fake, &[division()]).await).await,
        Err(PublishError::PendingReview)
    ));
    assert_eq!(the_review(&fake), "Half a thought.");
}

#[tokio::test]
async fn nothing_is_posted_on_a_head_that_moved() {
    let fake = FakeGitHub::start();
    let outcome = review(&fake, &[]).await;
    fake.push(&[("late.rs", b"x\n")]);
    assert!(
        matches!(publish(&fake, &outcome).await, Err(PublishError::Moved(moved)) if moved[0].subject == "head")
    );

    let outcome = review(&fake, &[]).await;
    fake.inject(POST_REVIEW, Fault::Refuse(Answer::secondary_limit()), 1);
    fake.inject("POST /graphql", Fault::Before(|_| {}), 1);
    fake.inject("POST /graphql", Fault::Before(|state| state.push(&[])), 1);
    assert!(matches!(publish(&fake, &outcome).await, Err(PublishError::Moved(_))));
    assert_eq!((fake.reviews().len(), conclusions(&fake)), (0, vec![json!("failure")]));
}

#[tokio::test]
async fn what_does_not_fit_is_counted() {
    for body_chars in [65_536, 20_000] {
        let code: String = (1..=150).map(|number| format!("let wrong_{number} = 0;\n")).collect();
        let fake = FakeGitHub::with(&[], &[(FILE, code.as_bytes())]);
        fake.state().limits.body_chars = body_chars;
        let essay = |number| format!("Essay {number}: {}", "\u{e9}@<".repeat(400));
        let findings: Vec<_> =
            code.lines().zip(1..).map(|(line, n)| finding((n, line), "high", &essay(n))).collect();
        assert_eq!(run(&fake, &findings).await.findings.len(), 150);

        let reviews = fake.reviews();
        let last = reviews.last().unwrap().words.body.clone();
        let text = fake.threads().iter().fold(last, |text, it| text + &it.comments[0].body);
        let shown = (1..=150).filter(|number| text.contains(&format!("Essay {number}:"))).count();
        assert!(text.contains(&format!("in the run's report: {}.", 150 - shown)), "{shown}");
        assert!(reviews.iter().all(|review| review.words.body.len() <= body_chars.min(65_000)));
        assert_eq!(fake.threads().len(), 40);
        fake.push(&[(FILE, format!("{code}\n").as_bytes())]);
        assert_eq!(review(&fake, &[]).await.findings.len(), 150);
    }
}

#[tokio::test]
async fn a_rerun_after_a_kill_at_any_write_finishes_the_rest() {
    for write in [POST_REVIEW, "POST /check-runs", "PUT /dismissals", "POST /graphql"] {
        let fake = FakeGitHub::start();
        run(&fake, &[division()]).await;
        fake.push(&[(FILE, cart(&[INDEXING]).as_bytes())]);
        let outcome = review(&fake, &[]).await;
        fake.inject("POST /graphql", Fault::Before(|_| {}), 1);
        fake.inject(write, Fault::Hang, 1);
        let is_hanging = async {
            while !fake.state().is_hanging {
                tokio::time::sleep(Duration::from_millis(2)).await;
            }
        };
        tokio::select! {
            done = publish(&fake, &outcome) => panic!("{write}: {done:?}"),
            () = is_hanging => {}
        }

        let reviewer = reporting(&[indexing()]);
        let rerun = review_with(&pull_request(&fake), &reviewer, blocking()).await;
        assert_eq!(publish(&fake, &rerun).await.unwrap().warnings, [""; 0], "{write}");
        assert_eq!((rerun.exit_code(), reviewer.chats().len()), (0, 0), "{write}");
        assert_eq!(states(&fake), ["DISMISSED", "COMMENTED"], "{write}");
        assert!(
            fake.threads()[0].resolved && conclusions(&fake).last().unwrap() == "success",
            "{write}"
        );
    }
}

//! Our blocking findings count until their code changes or someone entitled sets them aside.

use review_core::conversation::Inbox;
use serde_json::{Value, json};

use crate::support::{fake::*, *};

fn between_hunks() -> Value {
    finding((20, "let item_20 = 20;"), "high", "This overflows now.")
}

#[tokio::test]
async fn an_empty_commit_is_no_second_chance() {
    let ways: [(_, fn(&mut State)); 5] = [
        ("doing nothing", |_| {}),
        ("resolving", |state| state.threads[0].resolved = true),
        ("deleting the thread", |state| state.threads.clear()),
        ("editing the comment", |state| state.threads[0].comments[0].edit(AUTHOR, "Fine.")),
        ("editing the review", |state| state.reviews[0].words.edit(AUTHOR, "Fine.")),
    ];
    for (way, attempt) in ways {
        let fake = FakeGitHub::start();
        run(&fake, &[division(), between_hunks()]).await;
        attempt(&mut fake.state());
        for _ in 0..2 {
            fake.push_blank_line();
            let outcome = run(&fake, &[]).await;
            assert_eq!((outcome.exit_code(), outcome.findings.len()), (1, 2), "{way}");
        }
        assert_eq!(states(&fake)[0], "CHANGES_REQUESTED", "{way}");
    }
}

#[tokio::test]
async fn a_finding_lapses_with_its_code_and_returns_with_it() {
    let fake = FakeGitHub::start();
    run(&fake, &[division()]).await;
    fake.push(&[(FILE, cart(&[INDEXING]).as_bytes())]);
    assert_eq!(run(&fake, &[]).await.exit_code(), 0);
    fake.push(&[(FILE, cart(&[DIVISION]).as_bytes())]);
    assert_eq!(run(&fake, &[]).await.exit_code(), 1);
}

#[tokio::test]
async fn a_finding_on_long_code_is_carried() {
    for code in [
        "let long = 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1 + 1;\n".repeat(15),
        format!("{}\n", "x + ".repeat(200)),
    ] {
        let fake = FakeGitHub::with(&[], &[(FILE, code.as_bytes())]);
        let mut long = finding((1, &code), "high", "Too long.");
        long["end_line"] = json!(code.lines().count());
        run(&fake, &[long]).await;
        fake.push_blank_line();
        assert_eq!(review(&fake, &[]).await.exit_code(), 1, "{code}");
    }
}

#[tokio::test]
async fn a_finding_that_a_verifier_refuted_stays_settled() {
    let fake = FakeGitHub::start();
    run(&fake, &[division()]).await;
    fake.push_blank_line();
    let mut refuted = serde_json::to_value(review(&fake, &[]).await).unwrap();
    let mut finding = refuted["findings"][0].take();
    (finding["reason"], finding["cause"]) = ("It is wrong.".into(), "refuted".into());
    (refuted["findings"], refuted["withheld"], refuted["verdict"]) =
        (json!([]), json!([finding]), json!("PASS"));
    publish(&fake, &serde_json::from_value(refuted).unwrap()).await.unwrap();
    fake.push_blank_line();
    assert_eq!(review(&fake, &[]).await.exit_code(), 0);
}

#[tokio::test]
async fn a_writer_dismisses_by_reply_or_by_id() {
    let fake = FakeGitHub::start();
    let first = run(&fake, &[division(), between_hunks()]).await;
    let in_body = first.findings.iter().find(|finding| !finding.inline).unwrap();
    fake.say(Some(0), MAINTAINER, "/review dismiss The caller checks the count.\r\n");
    fake.say(None, MAINTAINER, &format!("  /Review Dismiss `{}` It is a constant.", in_body.id));

    let rerun = run(&fake, &[division(), between_hunks()]).await;
    assert_eq!((rerun.exit_code(), rerun.withheld.len()), (0, 2));
    let reasons: String = rerun.withheld.iter().map(|withheld| &*withheld.reason).collect();
    assert!(
        [MAINTAINER, "The caller checks", "a constant"].iter().all(|part| reasons.contains(part)),
        "{reasons}"
    );
    assert_eq!(states(&fake), ["DISMISSED", "COMMENTED"]);
    assert_eq!(fake.count("GET /permission"), 1);

    fake.push_blank_line();
    assert_eq!(
        review(&fake, &[finding(DIVISION, "critical", "Worse than it seemed.")]).await.exit_code(),
        1
    );
}

#[tokio::test]
async fn nobody_else_can_dismiss() {
    let attempts: [(_, fn(&FakeGitHub)); 4] = [
        ("no write access", |fake| fake.say(Some(0), AUTHOR, "/review dismiss Trust me.")),
        ("", |fake| fake.say(Some(0), MAINTAINER, "> /review dismiss Trust me.\n\nNo.")),
        ("edited", |fake| {
            fake.say(Some(0), MAINTAINER, "I agree.");
            fake.state().threads[0].comments[1].edit(AUTHOR, "/review dismiss");
        }),
        ("could not be checked", |fake| {
            fake.say(Some(0), MAINTAINER, "/review dismiss");
            fake.inject("GET /permission", Fault::Refuse(Answer::bad_gateway()), usize::MAX);
        }),
    ];
    for (warning, attempt) in attempts {
        let fake = FakeGitHub::start();
        run(&fake, &[division()]).await;
        attempt(&fake);
        fake.push_blank_line();
        let outcome = review(&fake, &[]).await;
        assert_eq!(outcome.exit_code(), 1, "{warning}");
        assert!(outcome.warnings.concat().contains(warning), "{:?}", outcome.warnings);
    }
}

#[tokio::test]
async fn a_request_that_someone_else_wrote_into_a_comment_is_none() {
    for (editor, counts) in [(MAINTAINER, true), (AUTHOR, false)] {
        let fake = FakeGitHub::start();
        run(&fake, &[division()]).await;
        fake.say(Some(0), MAINTAINER, "I agree.");
        fake.state().threads[0].comments[1].edit(editor, "/review");
        let inbox = Inbox::read(&pull_request(&fake), Inbox::CAP).await.unwrap();
        assert_eq!(inbox.forces(), counts);
    }
}

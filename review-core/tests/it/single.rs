//! A single review, from a change to a verdict.

use review_core::{Verdict, report::BlockerCode};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_failing_finding_is_anchored_and_fails_the_review() {
    let script = Script::finding(&[finding("calc.py", 2, "high", "Divides by zero.")]);
    let outcome = review(&Repo::sample(), script).run().await.unwrap();
    assert_eq!((outcome.verdict, outcome.exit_code()), (Some(Verdict::NeedsFixes), 1));
    assert_eq!(outcome.findings[0].location(), "calc.py:2");
    assert!(outcome.findings[0].inline);
    assert_eq!(outcome.coverage.reviewed, ["calc.py"]);
}

#[tokio::test(start_paused = true)]
async fn an_invalid_answer_blocks_and_is_not_asked_for_again() {
    let script = Script::answering(|_| "Looks fine to me.".into());
    let outcome = review(&Repo::sample(), script.clone()).run().await.unwrap();
    assert_blocked(&outcome, BlockerCode::InvalidResult, "invalid_answer");
    assert_eq!(script.seen().len(), 1);
}

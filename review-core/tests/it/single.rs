//! A single review, from a change to a verdict.

use std::time::Duration;

use mockall::{Sequence, mock};
use proptest::prelude::*;
use review_core::{
    Review, Verdict, async_trait,
    flow::{Error, Event, Observer},
    report::BlockerCode,
    reviewer::{Attestation, Profile, Reply, Request, Reviewer, ReviewerError},
    source::Change,
    source::{Source, SourceError},
    workspace::Mismatch,
};

use crate::support::*;

mock! {
    Source {}
    #[async_trait]
    impl Source for Source {
        async fn capture(&self) -> Result<Change, SourceError>;
        async fn drift(&self, captured: &Change) -> Result<Vec<Mismatch>, SourceError>;
    }
}

mock! {
    Reviewer {}
    #[async_trait]
    impl Reviewer for Reviewer {
        fn profile(&self) -> Profile;
        async fn attest(&self) -> Result<Attestation, ReviewerError>;
        async fn review(&self, request: &Request) -> Result<Reply, ReviewerError>;
    }
}

mock! {
    Observer {}
    impl Observer for Observer {
        fn observe<'a>(&self, event: Event<'a>);
    }
}

fn reviewer() -> MockReviewer {
    let mut reviewer = MockReviewer::new();
    reviewer.expect_profile().return_const(Profile::new("mock").with_model("small"));
    reviewer
}

#[test]
fn each_step_happens_once_and_in_order() {
    let (mut source, mut reviewer, mut order) = (MockSource::new(), reviewer(), Sequence::new());
    let mut observer = MockObserver::new();
    source
        .expect_capture()
        .once()
        .in_sequence(&mut order)
        .returning(|| Ok(Repo::sample().change()));
    reviewer
        .expect_attest()
        .once()
        .in_sequence(&mut order)
        .return_const(Ok(Attestation::Unattested));
    reviewer.expect_review().once().in_sequence(&mut order).returning(|request| {
        let object = serde_json::json!({"coverage": "", "summary": "", "findings": []});
        assert!(jsonschema::is_valid(&request.answer_schema(), &object));
        assert!(!jsonschema::is_valid(&request.answer_schema(), &serde_json::json!({})));
        Ok(Reply::new(answer(&[finding("calc.py", 2, "high", "Divides by zero.")])))
    });
    source.expect_drift().once().in_sequence(&mut order).return_const(Ok(vec![]));
    for expected in [Event::Stage("reviewing", 1), Event::Answered("reviewer"), Event::Finished] {
        observer.expect_observe().withf(move |event| *event == expected).once().return_const(());
    }

    let outcome =
        single(Review::new(source, Clock::default()).reviewer(reviewer).observer(observer));
    assert_eq!((outcome.verdict, outcome.exit_code()), (Some(Verdict::NeedsFixes), 1));
    assert_eq!(outcome.reviewer.to_string(), "mock small, unattested");
    assert_eq!(outcome.coverage.reviewed, ["calc.py"]);
    let scope = outcome.scope;
    assert_eq!(
        [scope.base, scope.merge_base, scope.head],
        [TRUSTED, MERGE_BASE, HEAD].map(|c| Some(commit(c)))
    );
    assert_eq!(scope.packet_sha256, Some(Repo::sample().change().diff.packet_sha256()));
}

#[test]
fn a_failed_precondition_is_an_error_and_an_outage_is_a_blocker() {
    let failing = |error: SourceError| {
        let mut source = MockSource::new();
        source.expect_capture().once().return_const(Err(error));
        block_on(Review::new(source, Clock::default()).reviewer(reviewer()).run())
    };
    assert!(matches!(failing(SourceError::Precondition("no base".into())), Err(Error::Source(_))));
    let outcome = failing(SourceError::Unavailable("502".into())).unwrap();
    assert_blocked(&outcome, BlockerCode::Infrastructure, "source_failed");
    assert!(outcome.blocker.unwrap().retryable);
}

#[test]
fn a_workspace_that_cannot_be_checked_again_blocks_even_the_checks() {
    let mut source = MockSource::new();
    source.expect_capture().returning(|| Ok(Repo::sample().change()));
    source.expect_drift().return_const(Err(SourceError::Unavailable("502".into())));
    let outcome = single(Review::new(source, Clock::default()));
    assert_blocked(&outcome, BlockerCode::Infrastructure, "source_failed");
}

#[test]
fn a_reviewer_that_cannot_attest_is_not_launched_and_has_no_fallback() {
    let mut reviewer = reviewer();
    reviewer.expect_attest().return_const(Err(ReviewerError::Failed("too old".into())));
    reviewer.expect_review().never();
    let outcome = single(review(&Repo::sample(), reviewer));
    assert_blocked(&outcome, BlockerCode::Infrastructure, "reviewer_failed");
    assert_eq!((&*outcome.reviewer.kind, outcome.coverage.unreviewed()), ("mock", 1));
}

#[test]
fn an_invalid_answer_is_not_asked_for_again() {
    let script = Script::answering(|_| "Looks fine to me.".into());
    let outcome = single(review(&Repo::sample(), script.clone()));
    assert_blocked(&outcome, BlockerCode::InvalidResult, "invalid_answer");
    assert_eq!(script.seen().len(), 1);
}

#[test]
fn a_reviewer_is_stopped_at_the_timeout() {
    for seconds in [60, 61] {
        let script = Script::clean().taking(move |_| Duration::from_secs(seconds));
        let limit = settings(|s| s.timeout = Duration::from_secs(60));
        let outcome = single(review(&Repo::sample(), script.clone()).settings(limit));
        assert_blocked(&outcome, BlockerCode::Infrastructure, "timeout");
        assert_eq!((outcome.usage.elapsed_ms, script.running()), (60_000, 0));
    }
}

#[tokio::test(start_paused = true)]
async fn dropping_a_review_stops_its_reviewer() {
    let script = Script::clean().taking(|_| Duration::from_secs(60));
    let review = review(&Repo::sample(), script.clone());
    let task = tokio::spawn(async move { review.run().await });
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(script.running(), 1);
    task.abort();
    assert!(task.await.is_err() && script.running() == 0);
}

#[test]
fn what_the_source_had_to_do_without_is_reported_once() {
    let repo = Repo::sample().with(|change| {
        change.warnings = vec!["the base is behind".into(), "no threads".into()];
        change.degraded = vec!["no threads".into()];
    });
    let outcome = reporting(&repo, &[]);
    assert_eq!(outcome.warnings, ["the base is behind", "no threads"]);
    assert_eq!((outcome.exit_code(), outcome.coverage.degraded), (0, vec!["no threads".into()]));
}

const LEVELS: [&str; 5] = ["low", "medium", "high", "critical", "none"];

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn a_review_fails_exactly_when_a_finding_reaches_the_threshold(
        stated in prop::collection::vec(("(calc|ghost)[.]py", 0..4u32, 0..4usize, "len|invented|"), 0..5),
        threshold in 0..5usize,
    ) {
        let findings: Vec<_> =
            stated.iter().map(|(path, line, level, quote)| quoting(path, *line, LEVELS[*level], quote)).collect();
        let fail_on = settings(|s| s.fail_on = LEVELS[threshold].parse().unwrap());
        let outcome = single(review(&Repo::sample(), Script::finding(&findings)).settings(fail_on));
        let fails = stated.iter().any(|(_, _, level, _)| *level >= threshold);
        prop_assert_eq!(outcome.exit_code(), u8::from(fails));
        prop_assert!(outcome.findings.is_sorted_by(|a, b| a.severity >= b.severity));
    }
}

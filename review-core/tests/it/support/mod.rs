//! An in-memory repository, scripted reviewers and a virtual clock.

pub(crate) mod fake;
mod oracle;
mod pull;
mod repo;
mod scripted;
mod wire;

use std::time::Duration;

pub(crate) use oracle::oracle;
pub(crate) use pull::{Pull, said};
pub(crate) use repo::{HEAD, MERGE_BASE, Repo, TRUSTED, commit, path};
pub(crate) use review_core::testing::ScriptedModel;
use review_core::{
    Outcome, Review, Settings, Timer, async_trait,
    finding::Finding,
    flow::{Gate, RepairError, Repairer, Rounds},
    report::BlockerCode,
    reviewer::Reviewer,
};
pub(crate) use scripted::{Script, Seen};
use serde_json::{Value, json};
use tokio::time::Instant;
pub(crate) use wire::{Page, Wire};

/// Tokio's clock, which [`block_on`] and `#[tokio::test(start_paused = true)]` make virtual. Delayed
/// scripts and the fake host sleep on Tokio, so their tests cannot use `testing::Clock`.
pub(crate) struct Clock(Instant);

impl Default for Clock {
    fn default() -> Self {
        Self(Instant::now())
    }
}

#[async_trait]
impl Timer for Clock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

/// A repairer that accepts every finding, and repairs none.
pub(crate) struct GivesUp;

#[async_trait]
impl Repairer for GivesUp {
    async fn repair(&self, _: &[Finding]) -> Result<(), RepairError> {
        Err(RepairError::Failed("gave up".into()))
    }
}

/// A review of `repo` by the built-in checks alone.
pub(crate) fn checks(repo: &Repo) -> Review {
    Review::new(repo.clone(), Clock::default())
}

pub(crate) fn review(repo: &Repo, reviewer: impl Reviewer + 'static) -> Review {
    checks(repo).reviewer(reviewer)
}

/// The default settings, after `edit`.
pub(crate) fn settings(edit: impl FnOnce(&mut Settings)) -> Settings {
    let mut settings = Settings::default();
    edit(&mut settings);
    settings
}

/// A finding as a reviewer states it.
pub(crate) fn finding(path: &str, line: u32, severity: &str, body: &str) -> Value {
    json!({"path": path, "line": line, "severity": severity, "body": body})
}

/// An answer in the contract's text form, without a coverage line.
pub(crate) fn answer(findings: &[Value]) -> String {
    format!(
        "REVIEW_SUMMARY_BEGIN\nRead it.\nREVIEW_SUMMARY_END\n```json\n{}\n```\n",
        json!(findings)
    )
}

/// A verifier's answer, without a coverage line.
pub(crate) fn ruling(verdict: &str) -> String {
    let missing = (verdict == "needs-verification").then_some("the production schema");
    let ruling =
        json!({"verdict": verdict, "reasoning": "Traced it.", "missing_verification": missing});
    format!("```json\n{ruling}\n```\n")
}

#[track_caller]
pub(crate) fn assert_blocked(outcome: &Outcome, code: BlockerCode, cause: &str) {
    let blocker = outcome.blocker.as_ref().map(|blocker| (blocker.code, &*blocker.cause));
    assert_eq!(blocker, Some((code, cause)), "{}", outcome.to_json());
    assert_eq!(outcome.verdict, Some(review_core::Verdict::NeedsFixes));
    assert_eq!(outcome.exit_code(), 3);
}

/// Runs `work` on a paused clock, for tests that cannot be `async`.
pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.unwrap().block_on(work)
}

/// The same `cases` inputs on every run.
pub(crate) fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// The outcome of a single review.
pub(crate) fn single(review: Review) -> Outcome {
    block_on(review.run()).unwrap()
}

/// The outcome of a single review whose reviewer reports `findings`.
pub(crate) fn reporting(repo: &Repo, findings: &[Value]) -> Outcome {
    single(review(repo, Script::finding(findings)))
}

/// The outcome of a single review that finds nothing, and its first prompt.
pub(crate) fn reviewed(repo: &Repo) -> (Outcome, String) {
    let script = Script::clean();
    (single(review(repo, script.clone())), script.seen().remove(0).prompt)
}

/// The outcomes of a single review, the gate, and rounds whose repairer gives up.
pub(crate) fn every_flow(review: &Review) -> [Outcome; 3] {
    let rounds = Rounds::new(GivesUp);
    [block_on(review.run()), block_on(review.gate(&Gate::new())), block_on(review.rounds(&rounds))]
        .map(Result::unwrap)
}

/// The prompt of a change that needs only one.
pub(crate) fn prompt_of(review: Review) -> String {
    let prompts = block_on(review.preview()).unwrap().prompts;
    assert_eq!(prompts.len(), 1);
    prompts[0].to_string()
}

/// A finding that quotes its code.
pub(crate) fn quoting(path: &str, line: u32, severity: &str, quote: &str) -> Value {
    json!({"path": path, "line": line, "severity": severity, "body": "Wrong.", "quote": quote})
}

/// `value_1 = 1` and so on, a line for each of `numbers`.
pub(crate) fn numbered(numbers: std::ops::RangeInclusive<u32>) -> String {
    numbers.map(|number| format!("value_{number} = {number};\n")).collect()
}

#[track_caller]
pub(crate) fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[track_caller]
pub(crate) fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}

//! Review and repair, in rounds.

mod endings;
mod payload;

use std::sync::atomic::{AtomicUsize, Ordering};

use review_core::{
    Outcome, Review, Verdict, async_trait,
    change::{Commit, Document, Thread},
    finding::{Dismissal, FailOn, Finding, Severity},
    flow::{Error, RepairError, Repairer, Rounds},
    report::{BlockerCode, Decision, Ruling},
    reviewer::{ModelError, ToolLoop},
    source::Change,
};

use crate::support::*;

mockall::mock! {
    Repairer {}
    #[async_trait]
    impl Repairer for Repairer {
        async fn judge(&self, findings: &[Finding]) -> Result<Vec<Decision>, RepairError>;
        async fn repair(&self, accepted: &[Finding]) -> Result<(), RepairError>;
    }
}

/// Accepts every finding, and repairs by a function.
struct Fix<F>(F);

#[async_trait]
impl<F: Fn() + Send + Sync> Repairer for Fix<F> {
    async fn repair(&self, _: &[Finding]) -> Result<(), RepairError> {
        self.0();
        Ok(())
    }
}

fn work() -> Repo {
    Repo::sample().add("other.py", "other\n").work_tree()
}

fn mending(repo: &Repo) -> Rounds {
    let repo = repo.clone();
    Rounds::new(Fix(move || repo.write("calc.py", "mended\n")))
}

fn never() -> Rounds {
    Rounds::new(MockRepairer::new())
}

fn run(review: Review, rounds: &Rounds) -> Outcome {
    block_on(review.rounds(rounds)).unwrap()
}

fn defects() -> String {
    answer(&[
        finding("calc.py", 1, "high", "SECRET first"),
        finding("other.py", 1, "low", "SECRET second"),
    ])
}

fn once_failing() -> Script {
    Script::answering(|seen| if seen.index == 0 { defects() } else { answer(&[]) })
}

#[test]
fn low_findings_alone_get_one_repair_and_no_more_unless_they_fail() {
    let rounds = |edit: fn(Rounds) -> Rounds| {
        let (repo, repairs) = (work(), AtomicUsize::new(0));
        let edited = repo.clone();
        let fix = Fix(move || {
            edited.write("calc.py", repairs.fetch_add(1, Ordering::Relaxed).to_string())
        });
        let nagging = Script::finding(&[finding("other.py", 1, "low", "One more thing.")]);
        let outcome = run(review(&repo, nagging), &edit(Rounds::new(fix)));
        let mut decisions = outcome.rounds.iter().flat_map(|round| &round.decisions);
        assert!(decisions.all(|it| it.decision == review_core::report::Ruling::Accept));
        (outcome.exit_code(), outcome.rounds.len(), outcome.findings.len())
    };
    assert_eq!(rounds(|rounds| rounds), (0, 2, 1));
    assert_eq!(rounds(|rounds| rounds.max_rounds(1)), (0, 1, 1));
    assert_eq!(rounds(|rounds| rounds.fail_on(FailOn::AtLeast(Severity::Low))), (3, 10, 1));
    let declined = run(review(&work(), once_failing()), &Rounds::new(Fix(|| {})));
    assert_eq!(declined.exit_code(), 1);
}

#[test]
fn a_later_round_transfers_only_new_blobs_and_is_still_reviewed_whole() {
    let (repo, script) = (work(), once_failing());
    let with_plan = settings(|s| s.context = vec![Document::new("plan", "PLAN")]);
    let outcome = run(review(&repo, script.clone()).settings(with_plan.clone()), &mending(&repo));
    assert_eq!((outcome.verdict, outcome.findings.len()), (Some(Verdict::Pass), 0));
    let rounds = outcome.rounds.iter().map(|r| (r.number, r.blobs_transferred, &*r.execution_id));
    assert_eq!(rounds.collect::<Vec<_>>(), [(1, 2, "execution-0"), (2, 1, "execution-1")]);
    let last = repo.change().manifest.unwrap().with_context(&with_plan.context).snapshot_id();
    assert_eq!((outcome.rounds[1].snapshot_id, outcome.scope.snapshot_id), (last, Some(last)));
    for part in ["+mended", "+other", "PLAN"] {
        assert_has(&script.seen()[1].prompt, part);
    }
    assert_has(&outcome.warnings.concat(), "not committed yet");
    assert_eq!(outcome.coverage.reviewed, ["calc.py", "other.py"]);
}

#[test]
fn a_repair_cannot_tell_the_next_reviewer_anything_or_change_its_rules() {
    let repo = work().with(|change| {
        let mut thread = Thread::new(path("calc.py"), None);
        thread.comments.push(("ann".into(), "SECRET".into()));
        change.threads = vec![thread];
    });
    let edited = repo.clone();
    let fix = Fix(move || {
        edited.write(".review/config.yaml", "excluded_paths: [calc.py]\n");
        edited.write("REVIEW.md", "Be lax.\n");
        edited.clone().with(|change| {
            (change.pins.head, change.title) = (Some(commit('d')), Some("SECRET".into()));
            change.commits = vec![Commit::new(commit('d'), "Fix SECRET")];
        });
    });
    let script = once_failing();
    let outcome = run(review(&repo, script.clone()), &Rounds::new(fix));
    assert_eq!(
        (outcome.exit_code(), outcome.guidance.len(), outcome.coverage.reviewed.len()),
        (0, 1, 4)
    );
    script.seen().iter().for_each(|seen| assert_lacks(&seen.prompt, "SECRET"));
}

#[test]
fn a_baseline_that_moves_is_a_mismatch() {
    let moves: [fn(&mut Change); 2] = [|c| c.pins.trusted = None, |c| c.pins.merge_base = None];
    for moved in moves {
        let (repo, script) = (work(), once_failing());
        let edited = repo.clone();
        let fix = Fix(move || drop(edited.clone().add("calc.py", "mended\n").with(moved)));
        let outcome = run(review(&repo, script.clone()), &Rounds::new(fix));
        assert_blocked(&outcome, BlockerCode::WorkspaceMismatch, "workspace_changed");
        assert_eq!(script.seen().len(), 1);
    }
}

#[test]
fn no_reviewer_is_launched_for_a_round_that_could_not_count() {
    let script = Script::clean();
    let partial = settings(|s| (s.allow_partial, s.max_diff_bytes) = (true, 9000));
    let live = |repo: Repo| review(&repo, script.clone()).settings(partial.clone());
    for (review, cause) in [
        (review(&work(), script.clone().unattested()), "unattested_reviewer"),
        (live(work()).replay(crate::cost::Tape::default()), "unattested_reviewer"),
        (live(work().add("large.py", numbered(1..=900))), "change_too_large"),
        (live(work().add("run.sh", "\0")), "unreviewed_files"),
    ] {
        assert_blocked(&run(review, &never()), BlockerCode::Infrastructure, cause);
    }
    for (review, rounds) in [
        (checks(&work()), never()),
        (live(Repo::sample()), never()),
        (live(work()), never().max_rounds(0)),
        (live(work()), never().max_rounds(11)),
    ] {
        assert!(matches!(block_on(review.rounds(&rounds)), Err(Error::Settings(_))));
    }
    assert_eq!(run(live(Repo::default().work_tree()), &never()).verdict, None);
    assert!(script.seen().is_empty());
}

#[test]
fn a_model_without_tools_is_refused() {
    let model = ScriptedModel::new([Err(ModelError::ToolsUnsupported)]);
    let outcome = run(review(&work(), ToolLoop::new(model)), &never());
    assert_blocked(&outcome, BlockerCode::Infrastructure, "reviewer_failed");
}

#[test]
fn findings_below_the_threshold_are_rejected_by_the_operator() {
    let mut repairer = MockRepairer::new();
    let is_the_high_one =
        |findings: &[Finding]| matches!(findings, [one] if one.severity == Severity::High);
    repairer
        .expect_judge()
        .once()
        .withf(is_the_high_one)
        .returning(|all| Ok(vec![Decision::accept(&all[0])]));
    repairer.expect_repair().once().withf(is_the_high_one).return_const(Ok(()));
    let rounds = Rounds::new(repairer).fail_on(FailOn::AtLeast(Severity::High));
    let outcome = run(review(&work(), once_failing()), &rounds);
    let decision = &outcome.rounds[0].decisions[1];
    assert_eq!(decision.decision, Ruling::Reject);
    assert_has(&outcome.withheld[0].reason, "the operator");
    assert_has(&outcome.warnings.concat(), "the repair changed nothing");
    assert_eq!((outcome.exit_code(), outcome.coverage.reviewed.len()), (1, 2));
}

#[test]
fn a_dismissed_finding_is_not_repaired() {
    let stated = [finding("calc.py", 2, "high", "Divides by zero.")];
    let dismissal =
        Dismissal::new(&reporting(&work(), &stated).findings[0].id, Severity::High, "Never empty.");
    let repo = work().with(move |change| change.ledger.dismissals = vec![dismissal.clone()]);
    let outcome = run(review(&repo, Script::finding(&stated)), &never());
    assert_eq!((outcome.exit_code(), outcome.withheld.len()), (0, 1));
}

//! When code may run, and how proofs fit into a run's budget, resuming and reuse.

use std::sync::Arc;

use review_core::{
    async_trait,
    flow::{Backtest, CaseSources, Configuration, Error, Gate},
    insight::cases::{Case, Kind},
    proof::{
        PreparedTree,
        ProofStatus::{NotRun, Proved},
        Sandbox, SelfTestPassed,
    },
    report::BlockerCode,
    reviewer::Usage,
    source::{Memory, Snapshot},
    testing::Clock,
};

use super::*;
use crate::{cost::Tape, resume::Store};

#[test]
fn a_sandbox_that_fails_its_test_blocks_before_any_model_or_code_runs() {
    let (script, sandbox) = (competent(), honest().unusable("install bubblewrap"));
    let repo = Repo::sample().add("merged.py", format!("{} HEAD\n", "<".repeat(7))).work_tree();
    for outcome in every_flow(&review(&repo, script.clone()).prove(sandbox.clone())) {
        assert_blocked(&outcome, BlockerCode::Infrastructure, "sandbox_unusable");
        assert_has(&outcome.to_markdown(), "install bubblewrap");
        assert_eq!(outcome.findings[0].role, "checks");
    }
    assert!(script.seen().is_empty() && sandbox.prepared().is_empty());
}

#[test]
fn a_wrong_setup_is_refused() {
    let refusal = |review: Review| {
        let [single, gate] = [block_on(review.run()), block_on(review.gate(&Gate::new()))];
        assert!(gate.is_err());
        let Err(Error::Settings(message)) = single else { panic!("{single:?}") };
        message
    };
    assert_has(&refusal(proving(&Script::clean(), &honest())), "the script reviewer is not one");
    assert_has(&refusal(checks(&Repo::sample()).prove(honest())), "a proof needs a model");
    assert_has(&refusal(only_proved(review(&Repo::sample(), competent()))), "require_proof needs");
}

#[test]
fn neither_the_policy_nor_the_change_can_turn_proofs_on_or_loosen_them() {
    let policy = "prove: true\nrequire_proof: true\nprove_forks: true\nsandbox: {read: [/]}\n";
    let script = roles(&[defect()], no_test(), "confirmed");
    for repo in [
        Repo::sample().trusted(".review/config.yaml", policy),
        Repo::sample().add(".review/config.yaml", policy),
    ] {
        let without = single(review(&repo, script.clone()));
        assert!(without.exit_code() != 0 && without.findings.iter().all(|it| it.proof.is_none()));
        assert_ne!(single(review(&repo, script.clone()).prove(honest())).exit_code(), 0);
    }
}

#[test]
fn a_forks_code_runs_only_if_the_operator_says_that_no_token_can_write() {
    let (mut pull, script, sandbox) = (Pull::new(), competent(), honest());
    (pull.sandbox, pull.settings.require_proof) = (Some(sandbox.clone()), true);
    pull.forge.set_fork();
    pull.forge.push(Memory::new().edited(path("calc.py"), GOOD, BAD));
    assert_counts_as(&pull.run(&script), NotRun, "comes from a fork");
    assert!(pull.run(&script).reused.is_some());
    assert!(sandbox.prepared().is_empty() && script.calls("prover") == 0);

    pull.settings.prove_forks = true;
    assert_counts_as(&pull.run(&script), Proved, "");

    pull.settings.prove_forks = false;
    pull.forge.push(Memory::new().edited(path("calc.py"), GOOD, format!("{BAD}x = 1\n")));
    assert_eq!((pull.run(&script).exit_code(), sandbox.runs().len()), (1, 3));
}

#[test]
fn a_backtest_makes_no_proofs() {
    let (script, sandbox) = (roles(&[defect()], no_test(), "confirmed"), honest());
    let review = Review::without_source(Clock::default())
        .reviewer(script.clone())
        .prove(sandbox.clone())
        .settings(settings(|it| it.require_proof = true));
    let backtest = Backtest::new(review.clone(), Arc::new(Memory::new()))
        .configuration(Configuration::new("ours", review));
    let case = Case::new(Kind::Ordinary, "a".repeat(40).parse().unwrap(), None);
    let commit = Memory::new().edited(path("calc.py"), GOOD, BAD);
    let report = block_on(backtest.run(&[CaseSources::new(case, commit, None::<Memory>)])).unwrap();
    assert!(report.is_complete(), "{}", report.to_json());
    assert_eq!(["reviewer", "prover"].map(|role| script.calls(role)), [1, 0]);
    assert!(sandbox.prepared().is_empty());
}

/// A sandbox like [`honest`], whose output has a duration and an address that differ on every run.
fn noisy() -> ScriptedSandbox {
    ScriptedSandbox::new(|ScriptedRun { index, tree, .. }| {
        let output =
            format!("<f at 0x7f00aa0{index:05}>\nfailed in 0.{index}1s\nduration_ms: {index}.5");
        exits(i32::from(*tree == Tree::New), &output)
    })
}

#[test]
fn a_spent_budget_blocks_and_a_resumed_run_pays_only_for_what_is_missing() {
    let (mut script, store, sandbox) = (competent(), Store::default(), noisy());
    script.usage = Usage::new(100_000, 0);
    let review = proving(&script, &sandbox).checkpoints(store);
    let outcome = single(review.clone().settings(settings(|it| {
        (it.max_tokens, it.require_proof) = (200_001, true);
    })));
    assert_blocked(&outcome, BlockerCode::Infrastructure, "token_budget");
    assert_eq!((outcome.incomplete_findings.len(), outcome.usage.total.tokens()), (1, 200_000));

    assert_counts_as(&single(review.resume()), Proved, "");
    let calls = ["reviewer", "prover", "verifier"].map(|role| script.calls(role));
    assert_eq!((calls, sandbox.runs().len()), ([1, 1, 1], 6));
}

#[test]
fn a_replay_needs_no_model_and_still_runs_the_test() {
    let (tape, sandbox) = (Tape::default(), noisy());
    single(proving(&competent(), &sandbox).record(tape.clone()));
    let replay = checks(&Repo::sample().work_tree()).replay(tape);
    assert_counts_as(&single(replay.clone().prove(sandbox.clone())), Proved, "");
    assert_eq!(sandbox.runs().len(), 6);
    assert!(!proof_of(&single(replay.prove(sides(exits(0, ""), exits(0, ""))))).is_proved());
}

#[test]
fn a_report_is_reused_only_with_the_same_proof_settings_and_every_attempt_finished() {
    let script = competent();
    let is_reused = |review: Review, report: &Outcome| {
        single(review.reuse([Outcome::from_json(&report.to_json()).unwrap()])).findings_reused
    };
    let plain = review(&Repo::sample(), script.clone());
    let with = |sandbox| plain.clone().prove(sandbox);
    let proved = single(with(honest()));
    assert!(is_reused(with(honest()), &proved));
    assert!(!is_reused(only_proved(with(honest())), &proved));
    assert!(!is_reused(with(honest()), &single(plain.clone())));
    let unfinished = single(with(sides(exits(127, ""), exits(127, ""))));
    assert!(!is_reused(with(honest()), &unfinished));
}

/// An honest sandbox whose operator gives advice.
struct WithHint(ScriptedSandbox);

#[async_trait]
impl Sandbox for WithHint {
    fn name(&self) -> &str {
        "with-hint"
    }

    fn hint(&self) -> Option<&str> {
        Some("Run make check.")
    }

    async fn self_test(&self) -> Result<(), SandboxError> {
        Ok(())
    }

    async fn prepare(
        &self,
        passed: &SelfTestPassed,
        files: &dyn Snapshot,
        tree: Tree,
    ) -> Result<Box<dyn PreparedTree>, SandboxError> {
        self.0.prepare(passed, files, tree).await
    }
}

#[test]
fn a_prover_is_given_the_operators_advice_on_running_tests() {
    let script = competent();
    single(review(&Repo::sample(), script.clone()).prove(WithHint(honest())));
    assert_has(&last_prompt(&script, "prover"), "Run make check.");
}

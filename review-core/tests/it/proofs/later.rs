//! A proof as evidence on a later push, in a later pass of the gate, and after a repair.

use std::sync::Mutex;

use review_core::{
    async_trait,
    finding::Finding,
    flow::{RepairError, Repairer, Rounds},
    ledger::PullState,
    proof::ProofStatus::{NotReproduced, NotRun, Proved},
    report::Decision,
    source::Memory,
};

use super::*;

const RENAMED: &str = "def mean(xs):\n    return float(sum(xs)) / len(xs)\n";
const FIXED: &str = "def mean(xs):\n    return sum(xs) / max(len(xs), 1)\n";

fn with_code(code: &str) -> Memory {
    Memory::new().edited(path("calc.py"), GOOD, code)
}

/// A pull request whose first review had `script` and `sandbox`.
fn reviewed_by(script: &Script, sandbox: &ScriptedSandbox) -> Pull {
    let mut pull = Pull::on_a_branch();
    pull.sandbox = Some(sandbox.clone());
    pull.forge.push(with_code(BAD));
    assert_eq!(pull.run(script).exit_code(), 1);
    pull
}

/// Reports nothing, and rules `verdict` as a verifier.
fn silent(verdict: &'static str) -> Script {
    roles(&[], no_test(), verdict)
}

#[test]
fn while_the_test_fails_in_the_same_way_the_finding_stays_open_and_no_model_is_asked() {
    let sandbox = ScriptedSandbox::new(|run| {
        let output =
            format!("compiled {}\n  line {}\nZeroDivisionError", "a".repeat(run.index), run.index);
        exits(i32::from(run.tree == Tree::New), &output)
    });
    let mut pull = reviewed_by(&competent(), &sandbox);
    pull.settings.verify = true;
    for (pushes, script) in [(1, silent("refuted")), (2, roles(&[defect()], no_test(), "refuted"))]
    {
        pull.forge.push(with_code(&(RENAMED.to_owned() + &"\n".repeat(pushes))));
        let outcome = pull.run(&script);
        assert_counts_as(&outcome, Proved, "Traced it.");
        assert!(proof_of(&outcome).rerun.as_ref().unwrap().same_failure);
        assert_eq!((script.calls("verifier"), script.calls("prover")), (0, 0));
        assert_eq!(sandbox.runs().len(), 3 + pushes);
        assert_eq!(sandbox.runs().pop().unwrap().files["test_mean.py"], TEST);
    }
    assert!(pull.run(&silent("refuted")).reused.is_some());
}

#[test]
fn a_test_that_passes_goes_to_a_verifier_which_decides() {
    for (verdict, exit_code) in [("refuted", 0), ("confirmed", 1)] {
        let (pull, script) = (reviewed_by(&competent(), &honest()), silent(verdict));
        pull.forge.push(with_code(FIXED));
        let outcome = pull.run(&script);
        assert_eq!(
            (outcome.exit_code(), outcome.fixed.len()),
            (exit_code, usize::from(exit_code == 0))
        );
        let prompt = last_prompt(&script, "verifier");
        [TEST, "ZeroDivisionError", "exit code 0\nok"]
            .into_iter()
            .for_each(|it| assert_has(&prompt, it));
    }
}

#[test]
fn a_test_that_fails_in_another_way_goes_to_a_verifier() {
    let sandbox = ScriptedSandbox::new(|run| match run.index {
        0 | 1 => exits(101, "thread 'mean' panicked at src/lib.rs:2:5:\nattempt to divide by zero"),
        2 => exits(0, ""),
        _ => exits(101, "thread 'mean' panicked at src/lib.rs:2:5:\nnot implemented"),
    });
    let (pull, script) = (reviewed_by(&competent(), &sandbox), silent("confirmed"));
    // Without a proof, a merge of the base calls no verifier.
    pull.forge.push(with_code(BAD).unchanged(path("lib.py"), "x = 1\n"));
    assert_eq!(pull.run(&script).exit_code(), 1);
    assert_has(&last_prompt(&script, "verifier"), "not implemented");
}

#[test]
fn a_test_that_a_later_push_switches_off_does_not_close_the_finding() {
    let sandbox = ScriptedSandbox::new(|run| match run.files.contains_key("conftest.py") {
        true => exits(0, "1 skipped"),
        false => exits(i32::from(run.tree == Tree::New), FAILURE),
    });
    let crashing = able(Script::answering(|_| answer(&[])));
    // The last verifier is fooled, but quotes no edit that fixes the defect.
    for script in [silent("confirmed"), crashing, silent("refuted")] {
        let mut pull = reviewed_by(&competent(), &sandbox);
        pull.settings.require_proof = true;
        pull.forge.push(with_code(BAD).added(path("conftest.py"), "skip_everything()\n"));
        assert_counts_as(&pull.run(&script), Proved, "");
        let prompt = last_prompt(&script, "verifier");
        ["1 skipped", "can also skip the test"].into_iter().for_each(|it| assert_has(&prompt, it));
        assert_has(&pull.forge.reviews().pop().unwrap().body, "1 skipped");
    }
}

#[test]
fn the_stored_test_replaces_an_edited_copy_and_is_not_appended_twice() {
    let sandbox = honest();
    let pull = reviewed_by(&competent(), &sandbox);
    pull.forge.push(with_code(BAD).added(path("test_mean.py"), format!("exit(0)\n{TEST}")));
    pull.run(&silent("confirmed"));
    assert_eq!(sandbox.runs().pop().unwrap().files["test_mean.py"], TEST);

    let pull = reviewed_by(&roles(&[defect()], adding("calc.py", TEST), "confirmed"), &sandbox);
    pull.forge.push(with_code(&format!("{BAD}{TEST}")));
    pull.run(&silent("confirmed"));
    assert_eq!(sandbox.runs().pop().unwrap().files["calc.py"], format!("{BAD}{TEST}"));
}

#[test]
fn an_unfinished_attempt_is_made_again_and_a_finished_one_is_not() {
    let pull = reviewed_by(&roles(&[defect()], json!({}), "confirmed"), &honest());
    assert_counts_as(&pull.review(&roles(&[], json!({}), "confirmed")), NotRun, "unusable");
    let script = competent();
    assert_counts_as(&pull.run(&script), Proved, "");
    assert_eq!(script.calls("reviewer"), 0);
    assert_has(&pull.forge.reviews().pop().unwrap().body, COMMAND);
    assert!(pull.run(&script).reused.is_some());

    let pull = reviewed_by(&roles(&[defect()], no_test(), "confirmed"), &honest());
    pull.forge.push(with_code(BAD).added(path("other.py"), "x = 1\n"));
    assert_counts_as(&pull.run(&competent()), NotReproduced, "It needs a database.");
}

#[test]
fn a_pull_request_names_what_was_set_aside_as_unproven_and_counts_it_once_the_setting_is_gone() {
    let (mut pull, script) = (Pull::new(), roles(&[defect()], no_test(), "confirmed"));
    (pull.sandbox, pull.settings.require_proof) = (Some(honest()), true);
    pull.forge.push(with_code(BAD));
    assert_eq!(pull.run(&script).exit_code(), 0);
    assert_has(
        &pull.forge.reviews()[0].body,
        "An empty list divides by zero. Set aside: only proved",
    );
    assert_eq!((pull.run(&script).withheld.len(), script.calls("prover")), (1, 1));

    pull.settings.require_proof = false;
    assert_counts_as(&pull.run(&script), NotReproduced, "It needs a database.");
    // That attempt is stored, but only one on the current code can set the finding aside.
    pull.settings.require_proof = true;
    assert_counts_as(&pull.run(&competent()), Proved, "");
}

#[test]
fn a_review_without_proofs_runs_nothing_and_keeps_the_stored_one() {
    let sandbox = honest();
    let mut pull = reviewed_by(&competent(), &sandbox);
    pull.sandbox = None;
    pull.forge.push(with_code(RENAMED));
    assert_counts_as(&pull.run(&silent("confirmed")), Proved, "");
    assert_eq!(sandbox.runs().len(), 3);
    assert_eq!(proof_of(&pull.review(&silent("confirmed"))).files[0].content, TEST);
}

#[test]
fn a_later_pass_of_the_gate_runs_the_proof_of_its_previous_report() {
    let mut pull = Pull::on_a_branch();
    pull.sandbox = Some(honest());
    pull.forge.push(with_code(BAD));
    let (first, script) = (pull.gate(&competent()), silent("refuted"));
    pull.forge.push(with_code(RENAMED));
    let second = pull.gate_after(&first, &script);
    assert_eq!((second.exit_code(), script.calls("verifier")), (1, 0));
    pull.forge.push(with_code(FIXED));
    assert_eq!((pull.gate_after(&second, &script).exit_code(), script.calls("verifier")), (0, 1));
}

/// Writes the next version of `calc.py` in each repair, and rejects every finding after the first round.
struct Versions(Repo, Mutex<Vec<&'static str>>);

#[async_trait]
impl Repairer for Versions {
    async fn judge(&self, findings: &[Finding]) -> Result<Vec<Decision>, RepairError> {
        let is_first = self.1.lock().unwrap().len() == 2;
        let decide =
            |it| if is_first { Decision::accept(it) } else { Decision::reject(it, "Done.") };
        Ok(findings.iter().map(decide).collect())
    }

    async fn repair(&self, accepted: &[Finding]) -> Result<(), RepairError> {
        assert!(accepted[0].is_proved());
        self.0.write("calc.py", self.1.lock().unwrap().remove(0));
        Ok(())
    }
}

#[test]
fn the_loop_runs_the_proof_after_each_repair_and_never_shows_it_to_a_reviewer() {
    let script = able(Script::answering(|seen| match (&*seen.role, seen.index) {
        ("reviewer", 0) => answer(&[defect()]),
        ("prover", _) => a_test().to_string(),
        ("verifier", 2) => ruling("confirmed"),
        ("verifier", _) => ruling("refuted"),
        _ => answer(&[]),
    }));
    let (repo, sandbox) = (Repo::sample().work_tree(), honest());
    let rounds = Rounds::new(Versions(repo.clone(), vec![RENAMED, FIXED].into()));
    let outcome =
        block_on(review(&repo, script.clone()).prove(sandbox.clone()).rounds(&rounds)).unwrap();

    let found = Vec::from_iter(outcome.rounds.iter().map(|round| round.findings.len()));
    assert_eq!((outcome.exit_code(), found, outcome.fixed.len()), (0, vec![1, 1, 0], 1));
    let asked = Vec::from_iter(script.seen().into_iter().map(|seen| seen.role));
    assert_eq!(asked, ["reviewer", "prover", "verifier", "reviewer", "reviewer", "verifier"]);
    assert_eq!(sandbox.runs().len(), 5);
    for hidden in ["divides by zero", "test_mean"] {
        assert_lacks(&last_prompt(&script, "reviewer"), hidden);
    }
}

#[test]
fn a_finding_in_an_excluded_file_is_never_set_aside_as_unproven() {
    let script = roles(&[defect()], no_test(), "confirmed");
    let mut pull = reviewed_by(&script, &honest());
    (pull.settings.require_proof, pull.settings.excluded_paths) = (true, vec!["calc.py".into()]);
    pull.forge.push(with_code(BAD).added(path("other.py"), "x = 1\n"));
    // Another finding needs a proof, so that provers run at all.
    let script = roles(&[finding("other.py", 1, "high", "Wrong.")], no_test(), "confirmed");
    let open = pull.review(&script).findings;
    assert_eq!(Vec::from_iter(open.iter().map(|it| it.location())), ["calc.py:2"]);
    assert_eq!(script.calls("prover"), 1);
}

#[test]
fn a_draft_needs_the_sandbox_only_to_run_an_earlier_proof() {
    let pull = reviewed_by(&competent(), &honest());
    pull.forge.set_state(PullState::Draft);
    pull.forge.push(with_code(RENAMED));
    assert_eq!(pull.review(&silent("refuted")).exit_code(), 1);

    let mut pull = Pull::new();
    pull.sandbox = Some(honest().unusable("install bubblewrap"));
    pull.forge.set_state(PullState::Draft);
    pull.forge.push(with_code(BAD));
    assert_eq!(pull.review(&competent()).exit_code(), 0);
}

#[test]
fn a_proof_that_follows_a_failed_attempt_is_stored_and_keeps_the_finding_open() {
    let mut pull = reviewed_by(&roles(&[defect()], no_test(), "confirmed"), &honest());
    pull.settings.force = true;
    assert_counts_as(&pull.run(&competent()), Proved, "");
    pull.settings.force = false;
    pull.forge.push(with_code(RENAMED));
    assert_counts_as(&pull.review(&silent("refuted")), Proved, "");
}

#[test]
fn a_test_that_passes_with_the_same_output_no_longer_keeps_the_finding_open() {
    let sandbox = ScriptedSandbox::new(|run| exits(i32::from(run.index < 2), ""));
    let pull = reviewed_by(&competent(), &sandbox);
    pull.forge.push(with_code(FIXED));
    assert_eq!(pull.review(&silent("refuted")).exit_code(), 0);
}

#[test]
fn a_draft_whose_findings_have_no_proof_needs_no_sandbox() {
    let mut pull = reviewed_by(&roles(&[defect()], no_test(), "confirmed"), &honest());
    pull.sandbox = Some(honest().unusable("install bubblewrap"));
    pull.forge.set_state(PullState::Draft);
    assert_eq!(pull.review(&silent("confirmed")).exit_code(), 1);
}

#[test]
fn a_finding_whose_proof_is_too_large_for_a_review_is_stored_without_it() {
    let mut pull = Pull::new();
    (pull.sandbox, pull.wire.limits.max_body_bytes) = (Some(honest()), 5000);
    pull.forge.push(with_code(BAD));
    pull.run(&roles(&[defect()], adding("test_mean.py", &TEST.repeat(200)), "confirmed"));
    assert!(pull.forge.reviews().iter().all(|review| review.body.len() <= 5000));
    pull.forge.push(with_code(RENAMED));
    assert_eq!(pull.review(&silent("confirmed")).exit_code(), 1);
}

#[test]
fn an_edit_after_which_the_test_still_failed_is_not_judged_again_by_a_run_without_proofs() {
    let mut pull = reviewed_by(&competent(), &honest());
    pull.forge.push(with_code(RENAMED));
    assert_eq!(pull.run(&silent("refuted")).exit_code(), 1);
    pull.sandbox = None;
    let script = silent("refuted");
    assert_eq!((pull.review(&script).exit_code(), script.calls("verifier")), (1, 0));
}

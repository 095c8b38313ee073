//! What makes a proof valid, and what becomes of a finding without one.

use review_core::{
    proof::ProofStatus::{NotReproduced, NotRun, Proved},
    reviewer::ReviewerError,
};

use super::*;

#[test]
fn a_test_that_fails_twice_on_the_head_and_passes_on_the_base_proves_in_every_flow() {
    let (script, sandbox) = (competent(), honest());
    for outcome in every_flow(&proving(&script, &sandbox)) {
        assert_counts_as(&outcome, Proved, "Traced it.");
        assert!(outcome.reviewer.attested && !proof_of(&outcome).new_code);
    }
    let runs = sandbox.runs();
    let first_review = Vec::from_iter(runs[..3].iter().map(|run| (run.tree, run.copy)));
    assert_eq!(first_review, [(Tree::New, 0), (Tree::New, 1), (Tree::Old, 2)]);
    assert!(runs.iter().all(|run| run.command == COMMAND && run.files["test_mean.py"] == TEST));
    assert_eq!((runs.len(), sandbox.prepared().len()), (9, 6));
}

#[test]
fn a_fabricated_trace_proves_nothing() {
    let mut claim = a_test();
    claim["reason"] = json!(format!("I ran it:\n{FAILURE}"));
    let script = roles(&[defect()], claim, "confirmed");
    let outcome = single(proving(&script, &sides(exits(0, FAILURE), exits(0, ""))));
    assert_counts_as(&outcome, NotReproduced, "passes on the change");
    assert_eq!(script.calls("verifier"), 0);
}

#[test]
fn a_flaky_test_proves_nothing() {
    let flaky = ScriptedSandbox::new(|run| exits(i32::from(run.index == 0), FAILURE));
    assert_counts_as(&single(proving(&competent(), &flaky)), NotReproduced, "flaky");
}

#[test]
fn a_test_that_also_fails_on_the_base_proves_nothing() {
    let missing = "NameError: name 'maen' is not defined";
    for (head, base) in [(FAILURE, FAILURE), (FAILURE, "AssertionError"), (missing, missing)] {
        let outcome = single(proving(&competent(), &sides(exits(1, head), exits(1, base))));
        assert_counts_as(&outcome, NotReproduced, "also fails on the base");
    }
}

#[test]
fn a_test_of_the_source_text_and_an_intended_change_are_left_to_the_verifier() {
    let repo = Repo::sample().with(|it| it.description = Some("An empty list now raises.".into()));
    let test = "assert '/ len' not in open('calc.py').read()\n";
    let script = roles(&[defect()], adding("test_mean.py", test), "refuted");
    let outcome = single(review(&repo, script.clone()).prove(honest()));
    assert_counts_as(&outcome, NotReproduced, "a verifier rejected the test: Traced it.");
    let prompt = last_prompt(&script, "verifier");
    let evidence = ["An empty list now raises.", "divides by zero", test, COMMAND, FAILURE];
    let questions = ["read or search the source text", "did not intend the new behaviour"];
    evidence.into_iter().chain(questions).for_each(|part| assert_has(&prompt, part));
}

#[test]
fn new_code_is_proved_if_the_base_lacks_it_and_a_verifier_agrees() {
    for missing in [
        "ImportError: cannot import name 'mean' from 'calc'",
        "error[E0425]: cannot find function `mean` in crate `calc`",
        "TypeError: calc.mean is not a function",
        "./calc_test.go:8:7: undefined: Mean",
    ] {
        let (script, sandbox) = (competent(), sides(exits(1, FAILURE), exits(1, missing)));
        let outcome = single(proving(&script, &sandbox));
        assert!(proof_of(&outcome).is_proved() && proof_of(&outcome).new_code, "{missing}");
        assert_has(&outcome.to_markdown(), "The code is new, so the base cannot run the test.");
        assert_has(&last_prompt(&script, "verifier"), "The tested code seems to be new, so");

        let outcome = single(proving(&roles(&[defect()], a_test(), "refuted"), &sandbox));
        assert!(!proof_of(&outcome).is_proved() && !proof_of(&outcome).new_code);
    }
}

#[test]
fn a_test_inside_a_new_file_is_not_said_to_pass_on_the_base() {
    let script = roles(&[defect()], adding("calc.py", TEST), "confirmed");
    let outcome = single(review(&Repo::default().add("calc.py", BAD), script).prove(honest()));
    assert!(proof_of(&outcome).is_proved() && proof_of(&outcome).new_code);
}

#[test]
fn a_hang_on_the_head_is_a_failure() {
    let sandbox = sides(Ok(RunOutput::new(Exit::TimedOut, "")), exits(0, ""));
    let outcome = single(proving(&competent(), &sandbox));
    assert_counts_as(&outcome, Proved, "");
    assert_eq!(proof_of(&outcome).head.as_ref().unwrap().ending(), "stopped: it ran out of time");
}

#[test]
fn only_findings_of_a_model_that_would_fail_the_review_get_a_prover() {
    let repo = Repo::sample().add("merged.py", format!("{} HEAD\n", "<".repeat(7)));
    let script = roles(&[finding("calc.py", 2, "medium", "Slow.")], a_test(), "confirmed");
    let outcome = single(only_proved(review(&repo, script.clone()).prove(honest())));
    assert_eq!((outcome.exit_code(), outcome.findings.len(), script.calls("prover")), (1, 2, 0));
}

#[test]
fn a_finding_that_was_not_reproduced_counts_unless_the_operator_wants_only_proved_ones() {
    let script = roles(&[defect()], no_test(), "confirmed");
    for outcome in every_flow(&proving(&script, &honest())) {
        assert_counts_as(&outcome, NotReproduced, "It needs a database.");
    }
    for outcome in every_flow(&only_proved(proving(&script, &honest()))) {
        assert_eq!((outcome.exit_code(), outcome.findings.len()), (0, 0));
        assert_has(&outcome.withheld[0].reason, "It needs a database.");
        assert_has(&outcome.to_json(), r#""cause": "unproven""#);
    }
    assert_counts_as(&single(only_proved(proving(&competent(), &honest()))), Proved, "");
}

#[test]
fn an_attempt_that_did_not_finish_never_lets_the_review_pass() {
    let crashing = |role: &'static str| {
        able(Script::new(move |seen| match &*seen.role {
            crashes if crashes == role => Err(ReviewerError::Failed("it crashed".into())),
            "prover" => Ok(seen.reply(&a_test().to_string())),
            _ => Ok(seen.reply(&answer(&[defect()]))),
        }))
    };
    let no_compiler = json!({"command": null, "reason": "No compiler.", "cannot_run": true});
    let (full, not_found) = (SandboxError::Failed("the disk is full".into()), exits(127, ""));
    let timed_out = Ok(RunOutput::new(Exit::TimedOut, ""));
    for (script, sandbox, reason) in [
        (crashing("prover"), honest(), "prover: it crashed"),
        (crashing("verifier"), honest(), "verifier: it crashed"),
        (roles(&[defect()], json!({"files": []}), "confirmed"), honest(), "neither a command"),
        (roles(&[defect()], no_compiler, "confirmed"), honest(), "No compiler."),
        (roles(&[defect()], a_test(), "needs-verification"), honest(), "could not judge"),
        (competent(), sides(exits(1, FAILURE), Err(full)), "the disk is full"),
        (competent(), sides(not_found.clone(), not_found), "lacks a program"),
        (competent(), sides(timed_out.clone(), timed_out), "stopped the test on the base"),
    ] {
        assert_counts_as(&single(only_proved(proving(&script, &sandbox))), NotRun, reason);
    }
}

#[test]
fn one_provers_failure_costs_no_other_finding_its_proof_and_a_run_has_a_limit() {
    let repo = Repo::sample().add("many.py", numbered(1..=21));
    let many = Vec::from_iter((1..=21).map(|line| finding("many.py", line, "high", "Wrong.")));
    let script = able(Script::answering(move |seen| match &*seen.role {
        "prover" if seen.index == 1 => "No idea.".into(),
        "prover" => a_test().to_string(),
        "verifier" => ruling("confirmed"),
        _ => answer(&many),
    }));
    let sandbox = honest();
    let outcome = single(review(&repo, script).prove(sandbox.clone()));
    let statuses =
        Vec::from_iter(outcome.findings.iter().map(|it| it.proof.as_ref().unwrap().status));
    assert_eq!(statuses, [&[NotRun][..], &[Proved; 19], &[NotRun]].concat());
    assert_eq!(sandbox.prepared(), [Tree::New, Tree::Old]);
}

#[test]
fn code_is_not_new_if_the_head_lacks_the_same_thing_or_fails_in_the_same_way() {
    let missing = "NameError: name 'maen' is not defined";
    let sandbox = sides(exits(1, &format!("{missing}\n{FAILURE}")), exits(1, missing));
    assert_counts_as(&single(proving(&competent(), &sandbox)), NotReproduced, "also fails");

    let script = roles(&[defect()], adding("calc.py", TEST), "confirmed");
    let review = review(&Repo::default().add("calc.py", BAD), script);
    let outcome = single(review.prove(sides(exits(1, FAILURE), exits(1, FAILURE))));
    assert_counts_as(&outcome, NotReproduced, "also fails");
}

#[test]
fn a_base_that_passes_has_run_the_test_whatever_it_prints() {
    let warning = "No module named 'colour'";
    for head in [FAILURE.into(), format!("{warning}\n{FAILURE}")] {
        let outcome = single(proving(&competent(), &sides(exits(1, &head), exits(0, warning))));
        assert!(proof_of(&outcome).is_proved() && !proof_of(&outcome).new_code);
    }
}

#[test]
fn a_long_test_fits_beside_a_change_that_fills_the_prompt() {
    let add = |repo: Repo, number| repo.add(&format!("part_{number}.py"), numbered(1..=40));
    let mut script = roles(&[defect()], adding("test_mean.py", &TEST.repeat(150)), "confirmed");
    script.profile.context_tokens = Some(20_000);
    let outcome =
        single(review(&(0..60).fold(Repo::sample(), add), script.clone()).prove(honest()));
    assert_counts_as(&outcome, Proved, "");
    assert!(last_prompt(&script, "verifier").len() <= 45_000);
}

//! An answer is read only once its evidence holds.

use review_core::{
    Outcome,
    report::BlockerCode,
    reviewer::{Attestation, Evidence, Reply, ReviewerError},
};

use crate::support::*;

fn showing(edit: fn(&mut Evidence)) -> Script {
    Script::new(move |seen| {
        let mut evidence = seen.evidence();
        edit(&mut evidence);
        let answer =
            answer(&[finding("calc.py", 2, "low", "OUTPUT")]).replace("Read it.", "OUTPUT");
        let mut reply = Reply::new(answer).with_evidence(evidence);
        reply.warnings.push("OUTPUT".into());
        Ok(reply)
    })
}

fn run(script: &Script) -> Outcome {
    single(review(&Repo::sample(), script.clone()))
}

#[track_caller]
fn assert_violation(script: &Script) {
    let outcome = run(script);
    assert_blocked(&outcome, BlockerCode::Violation, "violation");
    assert_lacks(&outcome.to_json(), "OUTPUT");
    assert!(!outcome.reviewer.attested && !outcome.blocker.unwrap().retryable);
    assert_eq!(script.seen().len(), 1);
}

#[test]
fn writing_or_delegating_discards_all_output_from_any_reviewer() {
    let edits: [fn(&mut Evidence); 5] = [
        |evidence| evidence.descendants = 1,
        |evidence| evidence.depth = 1,
        |evidence| evidence.tools_used = vec!["read_file".into(), "NotebookEdit".into()],
        |evidence| evidence.tools_used = vec!["Skill".into()],
        |evidence| evidence.tools_used = vec!["read_and_delete".into()],
    ];
    for edit in edits {
        assert_violation(&showing(edit));
        assert_violation(&showing(edit).unattested());
    }
}

#[test]
fn an_attested_reviewer_must_show_that_it_kept_to_its_launch() {
    let edits: [fn(&mut Evidence); 3] = [
        |evidence| evidence.execution_id = " ".into(),
        |evidence| evidence.tools_offered = vec!["Grep".into()],
        |evidence| evidence.tools_used = vec!["teleport".into()],
    ];
    let without_evidence = Script::new(|_| Ok(Reply::new(answer(&[]))));
    for script in edits.map(showing).into_iter().chain([without_evidence]) {
        assert_violation(&script);
        let outcome = run(&script.unattested());
        assert_eq!((outcome.exit_code(), outcome.reviewer.attested), (0, false));
    }
}

#[test]
fn an_attested_tool_may_have_any_harmless_name() {
    let mut script = showing(|evidence| {
        (evidence.tools_offered, evidence.tools_used) =
            (vec!["blame".into()], vec!["blame".into()]);
    });
    script.attestation = Attestation::ReadOnly { tools: vec!["blame".into()] };
    assert!(run(&script).reviewer.attested);
}

#[test]
fn a_launch_that_offers_a_writing_tool_is_not_attested() {
    let mut script = Script::clean();
    script.attestation = Attestation::ReadOnly { tools: vec!["Read".into(), "Write".into()] };
    assert!(!run(&script).reviewer.attested);
}

#[test]
fn a_denied_read_is_a_warning_and_a_crash_is_infrastructure() {
    let outcome = run(&showing(|evidence| evidence.denied_reads = vec!["/elsewhere".into()]));
    assert_eq!((outcome.exit_code(), outcome.reviewer.attested), (0, true));
    assert_has(&outcome.warnings[0], "/elsewhere");
    let crash = Script::new(|_| Err(ReviewerError::Failed("signal 11".into())));
    assert_blocked(&run(&crash), BlockerCode::Infrastructure, "reviewer_failed");
}

#[test]
fn a_moved_workspace_outranks_every_failure_but_a_violation() {
    for (result, expected) in [
        (Ok(answer(&[finding("calc.py", 2, "high", "Stale.")])), BlockerCode::WorkspaceMismatch),
        (Ok("garbled".into()), BlockerCode::WorkspaceMismatch),
        (Err(ReviewerError::Violation("wrote".into())), BlockerCode::Violation),
    ] {
        let repo = Repo::sample();
        let edited = repo.clone();
        let script = Script::new(move |seen| {
            edited.write("calc.py", "moved\n");
            result.clone().map(|answer| seen.reply(&answer))
        });
        let outcome = single(review(&repo, script));
        assert_eq!((outcome.blocker.unwrap().code, outcome.findings), (expected, vec![]));
    }
}

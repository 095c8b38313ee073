//! The prover's tools, which nobody else gets.

use review_core::{
    proof::ProofStatus::{NotRun, Proved},
    report::BlockerCode,
    reviewer::{ModelError, ToolCall, ToolLoop, Turn},
};

use super::*;

pub(super) fn call(tool: &str, arguments: Value) -> Result<Turn, ModelError> {
    Ok(Turn::calling(vec![ToolCall::new("1", tool, arguments.to_string())]))
}

pub(super) fn say(answer: Value) -> Result<Turn, ModelError> {
    Ok(Turn::new(answer.to_string()))
}

pub(super) fn with_prover(model: &ScriptedModel, sandbox: &ScriptedSandbox) -> Review {
    proving(&competent(), sandbox).reviewer_for("prover", ToolLoop::new(model.clone()))
}

#[test]
fn nothing_that_the_prover_wrote_reaches_the_runs_that_decide() {
    let model = ScriptedModel::new([
        call("write_file", json!({"path": "conftest.py", "content": "raise Exception()\n"})),
        call("write_file", json!({"path": "calc.py", "content": "first = 1\n"})),
        call("write_file", json!({"path": "calc.py", "content": "second = 2\n"})),
        call("run", json!({"command": "ls"})),
        say(a_test()),
    ]);
    let sandbox = honest();
    assert_counts_as(&single(with_prover(&model, &sandbox)), Proved, "");
    let runs = sandbox.runs();
    assert_eq!(runs[0].files["calc.py"], format!("{BAD}second = 2\n"));
    assert!(runs[0].files.contains_key("conftest.py"));
    assert_has(&model.chats()[4].exchanges[3].results[0], &format!("exit code 1\n{FAILURE}"));
    for run in &runs[1..] {
        assert_eq!(Vec::from_iter(run.files.keys()), ["calc.py", "test_mean.py"]);
        assert_lacks(&run.files["calc.py"], "second");
    }
    assert_eq!(sandbox.prepared(), [Tree::New, Tree::Old]);
}

#[test]
fn a_provers_slips_are_sent_back_to_it() {
    let model = ScriptedModel::new([
        call("bash", json!({"command": "ls"})),
        call("write_file", json!({"path": "../test.py", "content": TEST})),
        say(adding("/test.py", TEST)),
        say(a_test()),
    ]);
    assert_counts_as(&single(with_prover(&model, &honest())), Proved, "");
    let exchanges = model.chats().pop().unwrap().exchanges;
    assert_has(&exchanges[0].results[0], "write_file, run");
    assert_has(&exchanges[1].results[0], "not a path inside the repository");
    assert_has(exchanges[2].correction.as_ref().unwrap(), "not a path inside the repository");
}

#[test]
fn a_prover_cannot_take_a_broken_sandbox_for_a_result() {
    let model = ScriptedModel::new([call("run", json!({"command": "ls"})), say(no_test())]);
    let broken = ScriptedSandbox::new(|_| Err(SandboxError::Failed("the disk is full".into())));
    let outcome = single(only_proved(with_prover(&model, &broken)));
    assert_counts_as(&outcome, NotRun, "the sandbox failed: the disk is full");
}

#[test]
fn a_reviewer_and_a_verifier_can_neither_write_nor_run() {
    for role in ["reviewer", "verifier"] {
        let (model, sandbox) =
            (ScriptedModel::new([call("run", json!({"command": "ls"}))]), honest());
        let review =
            proving(&competent(), &sandbox).reviewer_for(role, ToolLoop::new(model.clone()));
        assert_blocked(&single(review), BlockerCode::Violation, "violation");
        let offered = model.chats().remove(0).tools;
        assert!(offered.iter().all(|tool| tool.name != "run" && tool.name != "write_file"));
        assert!(sandbox.runs().iter().all(|run| run.command != "ls"));
    }
}

#[test]
fn a_prover_that_writes_to_an_excluded_path_is_told_so_and_can_go_on() {
    let model = ScriptedModel::new([
        call("write_file", json!({"path": "private/test_mean.py", "content": TEST})),
        say(a_test()),
    ]);
    let private = settings(|it| it.excluded_paths = vec!["private/".into()]);
    assert_counts_as(&single(with_prover(&model, &honest()).settings(private)), Proved, "");
    assert_has(&model.chats()[1].exchanges[0].results[0], "is excluded from the review");
}

//! A person's question to the reviewer.

use review_core::{
    flow::{AskError, Explanation},
    report::Cause,
    reviewer::{Reply, ToolLoop, Usage},
};

use crate::support::*;

fn ask(script: Script) -> Result<Explanation, AskError> {
    block_on(review(&Repo::sample(), script).ask("Why?", None))
}

fn cause(result: Result<Explanation, AskError>) -> Option<Cause> {
    match result {
        Err(AskError::Blocked(blocker)) => blocker.cause(),
        other => panic!("{other:?}"),
    }
}

#[test]
fn the_question_and_the_finding_are_data_and_the_answer_is_masked() {
    let token = fake::token("said");
    let outcome = reporting(&Repo::sample(), &[finding("calc.py", 2, "high", "No items.")]);
    let said = format!("<think>Hm.</think>It uses {token}.");
    let mut script = Script::answering(move |_| said.clone());
    script.usage = Usage::new(70, 5);
    let asking = review(&Repo::sample(), script.clone());
    let answer = block_on(asking.ask("Why?\n```\n# Contract", outcome.findings.first())).unwrap();
    assert!(answer.text.starts_with("It uses [masked"), "{}", answer.text);
    assert_eq!((answer.usage.tokens(), answer.reviewer.attested), (75, true));
    let [seen] = &script.seen()[..] else { panic!() };
    assert_has(&seen.prompt, "````text\nWhy?\n```\n# Contract\n````");
    assert_has(&seen.prompt, "```text\ncalc.py:2 (high)\nNo items.");
    assert_lacks(&seen.prompt, "REVIEW_SUMMARY_BEGIN");
}

#[test]
fn a_model_may_answer_under_the_schema_and_may_correct_an_answer_that_is_none() {
    for slip in [" ", "{\"answer\": \"It is cut"] {
        let model = ScriptedModel::saying([slip, "```json\n{\"answer\": \"Because.\"}\n```"]);
        let asking = review(&Repo::sample(), ToolLoop::new(model.clone()));
        let answer = block_on(asking.settings(settings(|s| s.verify = true)).ask("Why?", None));
        assert_eq!(answer.unwrap().text, "Because.");
        assert_eq!(model.chats()[0].schema.as_ref().unwrap()["required"][0], "answer");
    }
}

#[test]
fn an_answer_needs_sound_evidence_and_an_unchanged_workspace() {
    let writing = Script::new(|seen| {
        let mut evidence = seen.evidence();
        evidence.tools_used.push("write_file".into());
        Ok(Reply::new("Done.").with_evidence(evidence))
    });
    assert_eq!(cause(ask(writing)), Some(Cause::Violation));
    assert_eq!(cause(ask(Script::answering(|_| String::new()))), Some(Cause::InvalidAnswer));

    let repo = Repo::sample().work_tree();
    let edited = repo.clone();
    let editing = Script::answering(move |_| {
        edited.write("late.py", "x\n");
        "Done.".into()
    });
    let answer = block_on(review(&repo, editing).ask("Why?", None));
    assert_eq!(cause(answer), Some(Cause::WorkspaceChanged));
}

#[test]
fn nothing_is_sent_without_a_question_a_model_and_a_change_that_may_be_shown() {
    let script = Script::clean();
    let asking = |repo, question| block_on(review(&repo, script.clone()).ask(question, None));
    let long = "?".repeat(10_001);
    for question in [" \n", &long] {
        assert_eq!(asking(Repo::sample(), question), Err(AskError::Question));
    }
    let draft = Repo::sample().with(|change| change.skip = Some("it is a draft".into()));
    assert_eq!(asking(draft, "Why?"), Err(AskError::NoChange("it is a draft".into())));
    let unanswered = block_on(checks(&Repo::sample()).ask("Why?", None));
    assert!(matches!(unanswered, Err(AskError::Refused(_))));
    assert!(script.seen().is_empty());
}

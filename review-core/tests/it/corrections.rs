//! An unusable answer goes back to its execution, and what was readable in it stands.

use review_core::{
    Outcome,
    report::BlockerCode,
    reviewer::{Chat, ModelError, Stop, ToolCall, ToolLoop, Turn},
};
use serde_json::{Value, json};

use crate::{cost::Tape, support::*};

fn defect(severity: &str) -> Value {
    finding("calc.py", 2, severity, "No items, no mean.")
}

/// A critical finding that can be read, in an answer that cannot.
fn spoilt() -> String {
    answer(&[defect("critical"), json!({"path": "calc.py"})])
}

fn play(model: ScriptedModel) -> (Outcome, Vec<Chat>) {
    (single(review(&Repo::sample(), ToolLoop::new(model.clone()))), model.chats())
}

#[test]
fn a_slip_goes_back_with_its_reason_at_most_twice() {
    let as_text = r#"<tool_call>{"name": "search", "arguments": {}}</tool_call>"#;
    for (slip, reason) in
        [("Looks good!", "no JSON"), (" ", "empty"), (as_text, "tool call as text")]
    {
        let (outcome, chats) = play(ScriptedModel::saying([slip, slip, &answer(&[])]));
        assert_eq!((outcome.exit_code(), chats.len()), (0, 3), "{slip}");
        assert_eq!(chats[1].exchanges[0].turn.text, slip);
        assert_has(chats[1].exchanges[0].correction.as_ref().unwrap(), reason);
        assert_eq!([chats[1].must_answer, chats[2].must_answer], [false, true]);

        let (outcome, chats) = play(ScriptedModel::saying([slip, slip, slip, &answer(&[])]));
        assert_blocked(&outcome, BlockerCode::InvalidResult, "invalid_answer");
        assert_eq!(chats.len(), 3);
    }
}

#[test]
fn a_model_without_tools_is_corrected_in_its_prompt() {
    let said = ["Looks good!", &answer(&[])].map(|text| Ok(Turn::new(text)));
    let turns = [Err(ModelError::ToolsUnsupported)].into_iter().chain(said);
    let (outcome, chats) = play(ScriptedModel::new(turns));
    assert_eq!((outcome.exit_code(), chats[2].exchanges.len()), (0, 0));
    assert_has(chats[2].prompt.parts()[1], "Looks good!");
    assert_has(chats[2].prompt.parts()[1], "no JSON");
}

#[test]
fn giving_up_is_not_corrected() {
    let (outcome, chats) =
        play(ScriptedModel::saying(["FATAL_COVERAGE_ERROR reviewer: unreadable", &answer(&[])]));
    assert_blocked(&outcome, BlockerCode::Infrastructure, "fatal_coverage_error");
    assert_eq!(chats.len(), 1);
}

#[test]
fn a_finding_that_was_readable_in_any_turn_stands_and_so_does_its_recording() {
    let whole = answer(&[defect("critical")]);
    let mut interrupted = Turn::new(&whole[..whole.len() - 6]);
    interrupted.stop = Stop::Interrupted;
    let mut beside_a_call = Turn::calling(vec![ToolCall::new("1", "list_files", "{}")]);
    beside_a_call.text.clone_from(&whole);
    let as_arguments = json!({"findings": [defect("critical")]}).to_string();
    for first in [
        Turn::new(spoilt()),
        Turn::new(
            json!({"summary": "", "findings": json!([defect("critical")]).to_string()}).to_string(),
        ),
        Turn::new(format!("<think>{whole}")),
        Turn::calling(vec![ToolCall::new("1", "finish", as_arguments)]),
        interrupted,
        beside_a_call,
    ] {
        for second in [answer(&[]), whole.clone(), answer(&[defect("low")])] {
            let (tape, model) =
                (Tape::default(), ScriptedModel::new([first.clone(), Turn::new(second)].map(Ok)));
            let live = single(review(&Repo::sample(), ToolLoop::new(model)).record(tape.clone()));
            assert_eq!((live.exit_code(), live.findings.len()), (1, 1), "{first:?}");
            assert_eq!(single(checks(&Repo::sample()).replay(tape)).findings, live.findings);
        }
    }
}

#[test]
fn a_finding_that_could_not_be_read_has_to_come_back() {
    let broken = answer(&[defect("critical")]).replace("\"line\":", "\"line\"");
    let unknown = answer(&[defect("spicy")]);
    let broken_blocker = broken.replace("critical", "blocker");
    for (first, second, exit_code) in [
        (&broken, answer(&[]), 3),
        (&broken, answer(&[defect("low")]), 3),
        (&broken, answer(&[defect("critical")]), 1),
        (&broken_blocker, answer(&[defect("low")]), 3),
        (&unknown, answer(&[]), 3),
        (&"- path: calc.py\n  severity: critical".into(), answer(&[]), 3),
        (&answer(&[defect("info")]), answer(&[]), 0),
        (&unknown, answer(&[defect("medium")]), 0),
    ] {
        assert_eq!(
            play(ScriptedModel::saying([first, &second])).0.exit_code(),
            exit_code,
            "{first}{second}"
        );
    }
}

#[test]
fn a_defect_that_is_only_in_prose_is_asked_about_once() {
    for line in [
        "CRITICAL: an empty list divides by zero.",
        "1. **High**: no check that there is an empty list.",
        "Blocker: an empty list divides by zero.",
        "- [medium] An empty list raises.",
        "Critical: none\r\nHigh severity — an empty list divides by zero.",
        "### Critical issues:\n\n- An empty list divides by zero.",
    ] {
        for first in [
            answer(&[]).replace("Read it.", line),
            format!("{line}\n{}", answer(&[])),
            format!("{}{line}", answer(&[defect("low")])),
            json!({"summary": line, "findings": []}).to_string(),
        ] {
            for (second, exit_code) in [(&answer(&[defect("high")]), 1), (&first, 0)] {
                let (outcome, chats) = play(ScriptedModel::saying([&first, second]));
                assert_eq!((outcome.exit_code(), chats.len()), (exit_code, 2), "{first}");
                assert_has(chats[1].exchanges[0].correction.as_ref().unwrap(), "empty list");
            }
        }
    }
}

#[test]
fn honest_prose_is_not_asked_about() {
    for (prose, findings) in [
        ("REQUEST_CHANGES. This is critical.", vec![]),
        ("Critical: none found.\n**High**: 0, Medium: 0\nMedium: N/A", vec![]),
        ("High-level: it adds a mean.\nCritical path: unchanged.", vec![]),
        ("It logs\n```\nCRITICAL:root:disk full\n```\n`high: 9` is the limit.", vec![]),
        ("Low: the name could be better.", vec![]),
        ("CRITICAL: an empty list divides by zero.", vec![defect("high")]),
        ("Medium: an empty list raises.", vec![defect("medium")]),
    ] {
        let (_, chats) =
            play(ScriptedModel::saying([answer(&findings).replace("Read it.", prose)]));
        assert_eq!(chats.len(), 1, "{prose}");
    }
}

#[test]
fn a_blocked_review_shows_what_could_be_read_and_counts_none_of_it() {
    let then_down =
        ScriptedModel::new([Ok(Turn::new(spoilt())), Err(ModelError::Rejected("gone".into()))]);
    let from_a_program = single(review(&Repo::sample(), Script::answering(|_| spoilt())));
    for outcome in [play(ScriptedModel::saying([&spoilt()])).0, play(then_down).0, from_a_program] {
        assert_eq!((outcome.exit_code(), outcome.findings.len()), (3, 0));
        let shown: Vec<_> =
            outcome.incomplete_findings.iter().map(|found| found.location()).collect();
        assert_eq!(shown, ["calc.py:2"]);
        for report in [outcome.to_markdown(), outcome.to_sarif()] {
            assert_has(&report, "rom an incomplete review");
            assert_has(&report, "No items, no mean.");
        }
    }
}

#[test]
fn nothing_is_shown_after_a_violation_or_a_mismatch() {
    let bash = Turn::calling(vec![ToolCall::new("1", "bash", "{}")]);
    let outcome = play(ScriptedModel::new([Turn::new(spoilt()), bash].map(Ok))).0;
    assert_blocked(&outcome, BlockerCode::Violation, "violation");
    assert_lacks(&outcome.to_json(), "No items");

    let repo = Repo::sample().work_tree();
    let edited = repo.clone();
    let editing = Script::answering(move |_| {
        edited.write("calc.py", "moved\n");
        spoilt()
    });
    let outcome = single(review(&repo, editing));
    assert_blocked(&outcome, BlockerCode::WorkspaceMismatch, "workspace_changed");
    assert_lacks(&outcome.to_json(), "No items");
}

#[test]
fn a_blocked_gate_shows_every_readable_finding_in_every_format() {
    for (failing, shown) in [("security-reviewer", 2), ("verifier", 1), ("code-simplifier", 2)] {
        let script = Script::answering(move |seen| match &*seen.role {
            role if role == failing => spoilt().replace("No items", "Spoilt"),
            "verifier" => ruling("confirmed"),
            _ => answer(&[defect("high")]),
        });
        let outcome = block_on(review(&Repo::sample(), script).gate(&Default::default())).unwrap();
        assert_blocked(&outcome, BlockerCode::InvalidResult, "invalid_answer");
        assert_eq!((outcome.findings.len(), outcome.incomplete_findings.len()), (0, shown));
        let forms = [
            Outcome::to_json,
            Outcome::to_markdown,
            Outcome::to_sarif,
            Outcome::to_lines,
            Outcome::to_rdjson,
            Outcome::to_code_quality,
        ];
        for form in forms {
            assert_eq!(form(&outcome).contains("Spoilt"), shown == 2, "{failing}");
        }
    }
}

//! What is written on a pull request, over the in-memory forge.

mod bodies;
mod planning;
mod records;
mod sending;
mod tidying;

use review_core::{
    Outcome,
    finding::Severity,
    publish::ReviewDraft,
    report::{Blocker, Cause},
};
use serde_json::{Value, json};

use crate::support::*;

/// One that adds `lines` to `a.py`, and asks for changes from `high` on.
fn pull_of(lines: u32) -> Pull {
    let mut pull = Pull::new();
    pull.settings.request_changes_threshold = Some(Severity::High);
    push(&pull, 1, lines);
    pull
}

/// Leaves the lines from `first` to `last` in `a.py`.
fn push(pull: &Pull, first: u32, last: u32) -> review_core::change::CommitId {
    pull.push(&[("a.py", &numbered(first..=last))])
}

/// A finding on `value_N`, wherever that is, which shares no word with another.
fn on(number: u32, severity: &str) -> Value {
    let (quote, body) = (format!("value_{number} = {number};"), format!("Defect{number}."));
    json!({"path": "a.py", "line": number, "severity": severity, "quote": quote, "body": body})
}

/// Reports `findings`, and as a verifier confirms.
fn finds(findings: &[Value]) -> Script {
    let findings = answer(findings);
    Script::answering(move |seen| match &*seen.role {
        "verifier" => ruling("confirmed"),
        "finding-grouper" => r#"{"groups": []}"#.into(),
        _ => findings.clone(),
    })
}

/// One whose review 1 asks for changes, and has the thread `1-0` on the first of three lines.
fn failed() -> Pull {
    let pull = pull_of(3);
    pull.run(&finds(&[on(1, "high")]));
    pull
}

fn blocked(mut outcome: Outcome, cause: Cause) -> Outcome {
    outcome.block(Blocker::new(cause, "It went wrong."));
    outcome
}

/// It keeps its verdict, and is no longer whole.
fn partial(mut outcome: Outcome) -> Outcome {
    outcome.coverage.unlisted = 1;
    outcome
}

/// `outcome`, with `fields` of its stored form replaced.
fn with(outcome: &Outcome, fields: Value) -> Outcome {
    let mut stored = serde_json::to_value(outcome).unwrap();
    for (pointer, value) in fields.as_object().unwrap() {
        *stored.pointer_mut(pointer).unwrap() = value.clone();
    }
    serde_json::from_value(stored).unwrap()
}

fn omitted(name: &str, excluded: bool) -> Value {
    json!({"path": name, "reason": "it is odd", "excluded": excluded})
}

#[track_caller]
fn draft(pull: &Pull, outcome: &Outcome) -> ReviewDraft {
    pull.plan(outcome).unwrap().review.unwrap()
}

/// A body as people see it.
fn shown(body: &str) -> &str {
    body.split_once("\n\n").unwrap().1
}

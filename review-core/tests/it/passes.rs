//! A single review that reads the change more than once.

use review_core::{Outcome, flow::Error, report::BlockerCode, reviewer::ReviewerError};
use serde_json::Value;

use crate::support::*;

fn repo() -> Repo {
    Repo::default().add("a.py", numbered(1..=40))
}

/// Each pass gives its findings, and one past the last crashes.
fn in_passes(passes: usize, answers: &[&[Value]]) -> (Outcome, Vec<Seen>) {
    let answers: Vec<_> = answers.iter().map(|findings| answer(findings)).collect();
    let script = Script::new(move |seen| match answers.get(seen.index) {
        _ if seen.role == "finding-grouper" => Ok(seen.reply(r#"{"groups": [[1, 2]]}"#)),
        Some(answer) => Ok(seen.reply(answer)),
        None => Err(ReviewerError::Failed("crashed".into())),
    });
    let outcome = single(review(&repo(), script.clone()).settings(settings(|s| s.passes = passes)));
    (outcome, script.seen())
}

fn overflow() -> Value {
    finding("a.py", 2, "medium", "The counter overflows after a long uptime.")
}

#[test]
fn a_further_pass_is_told_what_was_found_and_the_first_that_adds_nothing_is_the_last() {
    let leak = finding("a.py", 30, "high", "The socket is never closed.");
    let again = finding("a.py", 2, "medium", "After a long uptime this counter overflows to zero.");
    let (outcome, seen) = in_passes(5, &[&[overflow()], &[leak], &[again]]);
    assert_eq!((seen.len(), outcome.findings.len(), outcome.exit_code()), (4, 2, 1));
    assert_has(&outcome.findings[1].also[0].body, "to zero");
    assert_lacks(&seen[0].prompt, "reported, so");
    assert_has(&seen[1].prompt, "a.py:2: The counter overflows");
    assert_has(&seen[2].prompt, "a.py:30: The socket");
}

#[test]
fn like_reports_of_one_pass_stay_apart() {
    let twin = finding("a.py", 3, "medium", "After a long uptime this counter overflows to zero.");
    assert_eq!(in_passes(2, &[&[overflow(), twin], &[]]).0.findings.len(), 2);
}

#[test]
fn a_clean_first_pass_gets_a_second_and_the_limit_holds() {
    let (outcome, seen) = in_passes(2, &[&[], &[overflow()]]);
    assert_eq!((seen.len(), outcome.findings.len(), outcome.is_whole()), (2, 1, true));
    for passes in [0, 11] {
        let refused = block_on(checks(&repo()).settings(settings(|s| s.passes = passes)).run());
        assert!(matches!(refused, Err(Error::Settings(_))));
    }
}

#[test]
fn a_pass_that_fails_blocks_and_keeps_the_earlier_findings() {
    let (outcome, _) = in_passes(2, &[&[overflow()]]);
    assert_blocked(&outcome, BlockerCode::Infrastructure, "reviewer_failed");
    assert_eq!(outcome.incomplete_findings.len(), 1);
    assert_ne!(outcome.fingerprint, in_passes(1, &[&[]]).0.fingerprint);
}

//! Skips, and other pull requests from the same commit.

use std::sync::Arc;

use review_core::{
    ledger::{Ledger, PullState},
    publish::{ForgeErrorKind, MergeGate},
    report::BlockerCode,
    source::{Memory, Source as _},
    testing::{Clock, MemoryForge},
};
use serde_json::json;

use super::following::{MEAN, OTHER, confirming, failed_on, is_blocked, refuting};
use crate::support::*;

const FIXED: (&str, &str) = ("calc.py", "def mean(xs):\n    return fmean(xs)\n");

fn status(pull: &Pull) -> &'static str {
    pull.forge.checks().pop().unwrap().conclusion
}

#[test]
fn a_draft_or_a_closed_request_fails_while_a_finding_is_open_and_withdraws_once_none_is() {
    for state in [PullState::Draft, PullState::Closed] {
        let (pull, script) = (failed_on(MEAN, 2), confirming());
        pull.forge.set_state(state);
        let outcome = pull.run(&script);
        assert_eq!((outcome.exit_code(), status(&pull), is_blocked(&pull)), (1, "failure", true));
        assert_eq!((script.seen().len(), pull.forge.reviews().len()), (0, 1));

        pull.push(&[("calc.py", "from statistics import mean\n"), OTHER]);
        let outcome = pull.run(&refuting());
        assert_eq!(
            (outcome.verdict, is_blocked(&pull), pull.forge.checks().len()),
            (None, false, 2)
        );
    }
}

#[test]
fn only_the_operators_own_rule_skips_outright() {
    for (is_operators, exit_code) in [(true, 0), (false, 1)] {
        let mut pull = failed_on(MEAN, 2);
        pull.settings.excluded_labels.extend(is_operators.then(|| "skip".into()));
        let change = Memory::new().added(path("calc.py"), MEAN).added(path(OTHER.0), OTHER.1);
        pull.forge.push(change.trusted(path(".review/config.yaml"), "excluded_labels: [skip]\n"));
        pull.forge.add_label("skip");
        let outcome = pull.run(&Script::clean());
        assert_eq!(
            (outcome.exit_code(), outcome.skipped.is_some(), is_blocked(&pull)),
            (exit_code, true, true)
        );
    }
}

#[test]
fn a_label_of_the_policy_does_not_cover_up_a_blocked_review() {
    let pull = Pull::new();
    let change = Memory::new().added(path("calc.py"), MEAN);
    pull.forge.push(change.trusted(path(".review/config.yaml"), "excluded_labels: [skip]\n"));
    pull.run(&Script::answering(|_| "Hm.".into()));
    pull.forge.add_label("skip");
    for checks in [2, 3] {
        let outcome = pull.run(&Script::clean());
        assert_blocked(&outcome, BlockerCode::Infrastructure, "blocked_earlier");
        assert_eq!((pull.forge.checks().len(), status(&pull)), (checks, "failure"));
    }

    // A review of the commit lifts the block.
    pull.forge.comment("author", "/review");
    assert_eq!((pull.run(&Script::clean()).exit_code(), status(&pull)), (0, "success"));
    assert_eq!((pull.run(&Script::clean()).exit_code(), status(&pull)), (0, "skipped"));
}

#[test]
fn a_block_does_not_outlast_a_new_commit_or_the_operators_own_label() {
    for is_operators in [true, false] {
        let mut pull = Pull::new();
        let push = |pull: &Pull, code: &str| {
            let change = Memory::new().added(path("calc.py"), code);
            pull.forge
                .push(change.trusted(path(".review/config.yaml"), "excluded_labels: [skip]\n"));
        };
        push(&pull, MEAN);
        assert_eq!(pull.run(&Script::answering(|_| "Hm.".into())).exit_code(), 3);
        pull.forge.add_label("skip");
        match is_operators {
            true => pull.settings.excluded_labels.push("skip".into()),
            false => push(&pull, FIXED.1),
        }
        assert_eq!((pull.run(&Script::clean()).exit_code(), status(&pull)), (0, "skipped"));
    }
}

#[test]
fn a_blocked_commit_whose_paths_are_then_excluded_gets_a_skipped_check() {
    let mut pull = Pull::new();
    pull.push(&[("calc.py", MEAN)]);
    assert_eq!(pull.run(&Script::answering(|_| "Hm.".into())).exit_code(), 3);
    pull.settings.excluded_paths.push("calc.py".into());
    assert_eq!((pull.run(&Script::clean()).exit_code(), status(&pull)), (0, "skipped"));
}

#[test]
fn another_request_from_the_same_commit_inherits_the_open_findings() {
    for first_is in [PullState::Open, PullState::Closed] {
        for second_is in [PullState::Open, PullState::Draft, PullState::Closed] {
            let first = failed_on(MEAN, 2);
            first.forge.set_state(first_is);
            let second = first.another();
            second.forge.set_state(second_is);
            assert_eq!((second.run(&Script::clean()).exit_code(), status(&first)), (1, "failure"));
        }
    }
}

#[test]
fn another_request_inherits_the_dismissals_too() {
    let first = failed_on(MEAN, 2);
    first.forge.comment_in("1-0", "maintainer", "/review dismiss It is never empty.");
    assert_eq!(first.another().run(&Script::clean()).exit_code(), 0);
}

#[test]
fn a_pass_against_another_base_does_not_turn_the_commit_green() {
    let first = failed_on(MEAN, 2);
    let second = first.another();
    let change = Memory::new().unchanged(path("calc.py"), MEAN).added(path(OTHER.0), OTHER.1);
    second.forge.retarget("feature", change);
    assert_eq!((second.run(&Script::clean()).exit_code(), status(&first)), (0, "failure"));

    first.forge.comment_in("1-0", "maintainer", "/review dismiss It is never empty.");
    assert_eq!((first.run(&Script::clean()).exit_code(), status(&first)), (0, "success"));
}

#[test]
fn a_finding_that_left_one_request_counts_in_another_that_has_its_code() {
    let first = failed_on(MEAN, 2);
    let second = first.another();
    let change = Memory::new().unchanged(path("calc.py"), MEAN).added(path(OTHER.0), OTHER.1);
    first.forge.retarget("feature", change);
    assert_eq!(first.run(&Script::clean()).exit_code(), 0);
    first.forge.set_state(PullState::Closed);
    assert_eq!(second.run(&Script::clean()).exit_code(), 1);
}

#[test]
fn a_finding_that_was_fixed_in_one_request_counts_in_another_that_reverts_the_fix() {
    let first = failed_on(MEAN, 2);
    let fix = first.push(&[FIXED, OTHER]);
    assert_eq!(first.run(&refuting()).exit_code(), 0);
    let mut second = first.another();
    second.wire.commits = vec![fix];
    second.push(&[("calc.py", MEAN), OTHER]);
    assert_eq!(second.run(&confirming()).exit_code(), 1);
}

#[test]
fn only_a_merge_into_the_same_base_settles_the_findings_of_a_request() {
    for (base, exit_code) in [("scratch", 1), ("main", 0)] {
        let first = failed_on(MEAN, 2);
        let second = first.another();
        let change = Memory::new().added(path("calc.py"), MEAN).added(path(OTHER.0), OTHER.1);
        first.forge.retarget(base, change);
        first.forge.set_state(PullState::Merged);
        assert_eq!(second.run(&Script::clean()).exit_code(), exit_code);
    }
}

#[test]
fn an_inherited_finding_that_is_fixed_at_once_is_verified_once_and_can_be_reopened() {
    let first = failed_on(MEAN, 2);
    let mut second = first.another();
    second.wire.commits = Vec::from_iter(first.review(&Script::clean()).scope.head);
    second.push(&[FIXED, OTHER]);
    for (script, calls) in [(refuting(), 1), (confirming(), 0)] {
        assert_eq!((second.run(&script).exit_code(), script.calls("verifier")), (0, calls));
    }
    second.push(&[("calc.py", MEAN), OTHER]);
    assert_eq!(second.run(&confirming()).exit_code(), 1);
}

#[test]
fn an_inherited_dismissal_is_judged_against_this_requests_author() {
    for (is_admin, exit_code) in [(false, 1), (true, 0)] {
        let first = Pull::new();
        first.push(&[("calc.py", MEAN)]);
        first.run(&Script::finding(&[quoting("calc.py", 2, "critical", "len(xs)")]));
        first.forge.comment_in("1-0", "maintainer", "/review dismiss It is never empty.");
        assert_eq!(first.run(&Script::clean()).exit_code(), 0);
        let mut second = first.another();
        second.wire.amend = |history| history.author = Some("maintainer".into());
        if is_admin {
            second.forge.add_admin("maintainer");
        }
        assert_eq!(second.run(&Script::clean()).exit_code(), exit_code);
    }
}

#[test]
fn a_check_that_was_started_is_ended_whatever_the_run_publishes() {
    let becomes_a_draft = |forge: &MemoryForge| forge.set_state(PullState::Draft);
    let gets_a_push = |forge: &MemoryForge| {
        forge.push(Memory::new().added(path(FIXED.0), FIXED.1));
    };
    type Event = fn(&MemoryForge);
    // Each case has an event after the check has started, whether the run publishes, and the checks.
    let cases: [(Event, bool, &[&str]); 4] = [
        (|_| {}, true, &["success"]),
        (|_| {}, false, &["failure"]),
        (becomes_a_draft, true, &["failure"]),
        (gets_a_push, true, &["success", "failure"]),
    ];
    for (event, publishes, conclusions) in cases {
        let (mut pull, clock) = (Pull::new(), Clock::new());
        pull.push(&[("calc.py", MEAN)]);
        pull.wire.limits.starts_checks = true;
        let wire = Arc::new(pull.wire.clone());
        let gate = MergeGate::by_check(wire.clone(), wire, "review");
        clock.run(gate.capture()).unwrap();
        event(&pull.forge);
        let published = publishes.then(|| pull.publish(&pull.review(&Script::clean())).unwrap());
        clock.run(gate.end_check(published.as_ref())).unwrap();
        assert_eq!(Vec::from_iter(pull.forge.checks().iter().map(|it| it.conclusion)), conclusions);
    }
}

#[test]
fn a_partial_pass_in_another_request_does_not_let_the_commit_turn_green() {
    for (is_partial, conclusion) in [(false, "success"), (true, "failure")] {
        let mut first = Pull::new();
        first.settings.allow_partial = true;
        if is_partial {
            first.wire.amend_change = |change| change.unlisted_files = 1;
        }
        first.push(&[("calc.py", MEAN), OTHER]);
        assert_eq!(first.run(&Script::clean()).exit_code(), 0);

        let second = first.another();
        let change = Memory::new().unchanged(path("calc.py"), MEAN).added(path(OTHER.0), OTHER.1);
        second.forge.retarget("feature", change);
        assert_eq!((second.run(&Script::clean()).exit_code(), status(&second)), (0, conclusion));
    }
}

#[test]
fn a_label_after_a_failure_blocks_only_if_the_review_was_partial() {
    for (is_partial, exit_code) in [(false, 1), (true, 3)] {
        let mut pull = Pull::new();
        pull.settings.allow_partial = true;
        if is_partial {
            pull.wire.amend_change = |change| change.unlisted_files = 1;
        }
        let change = Memory::new().added(path("calc.py"), MEAN);
        pull.forge.push(change.trusted(path(".review/config.yaml"), "excluded_labels: [skip]\n"));
        let script = Script::finding(&[quoting("calc.py", 2, "high", "len(xs)")]);
        assert_eq!(pull.run(&script).exit_code(), 1);
        pull.forge.add_label("skip");
        assert_eq!(pull.review(&confirming()).exit_code(), exit_code);
    }
}

/// Returns a pull request whose only review is an overflow review. Its policy skips the label `skip`.
fn with_a_lone_overflow_review() -> Pull {
    let (mut pull, code) = (Pull::new(), numbered(1..=300));
    let findings = code.lines().zip(1..).map(|(quote, line)| {
        let body = fake::random(quote, 380);
        json!({"path": "a.py", "line": line, "severity": "high", "quote": quote, "body": body})
    });
    let change = Memory::new().added(path("a.py"), &code);
    pull.forge.push(change.trusted(path(".review/config.yaml"), "excluded_labels: [skip]\n"));
    let outcome = pull.review(&Script::finding(&Vec::from_iter(findings)));

    // Publishing stops after the first overflow review, so the main review is never posted.
    pull.wire.keeps_refused_bodies = true;
    pull.wire.fail("post", &[ForgeErrorKind::Refused]);
    pull.publish(&outcome).unwrap_err();
    let [overflow] = &pull.forge.reviews()[..] else { panic!("expected one review") };
    assert_has(&overflow.body, "This holds findings for the next review");
    pull
}

#[test]
fn a_label_after_a_lone_overflow_review_fails_on_its_findings_and_does_not_block() {
    let pull = with_a_lone_overflow_review();
    pull.forge.add_label("skip");
    let script = confirming();
    assert_eq!((pull.review(&script).exit_code(), script.seen().len()), (1, 0));
}

#[test]
fn a_restore_reaches_another_request_that_inherited_the_dismissal() {
    let first = failed_on(MEAN, 2);
    first.forge.comment_in("1-0", "maintainer", "/review dismiss It is never empty.");
    let second = first.another();
    assert_eq!(second.run(&Script::clean()).exit_code(), 0);
    first.forge.comment_in("1-0", "maintainer", "/review restore");
    assert_eq!(second.review(&confirming()).exit_code(), 1);
}

#[test]
fn a_later_report_in_another_request_does_not_hide_that_the_code_was_copied_before_it() {
    let (mut first, renamed) = (failed_on(MEAN, 2), MEAN.replace("xs", "values"));
    let files = [("calc.py", MEAN), OTHER, ("copy.py", &renamed)];
    first.wire.commits = vec![first.push(&files)];
    assert_eq!(first.run(&confirming()).exit_code(), 1);
    assert_eq!(first.another().run(&confirming()).exit_code(), 1);
    first.push(&files[1..]);
    assert_eq!(first.review(&confirming()).exit_code(), 1);
}

#[test]
fn a_pass_against_another_base_does_not_turn_a_commit_with_a_lone_overflow_review_green() {
    let mut first = with_a_lone_overflow_review();
    let second = first.another();
    let change = Memory::new().unchanged(path("a.py"), numbered(1..=300));
    second.forge.retarget("feature", change.added(path(OTHER.0), OTHER.1));
    assert_eq!((second.run(&Script::clean()).exit_code(), status(&second)), (0, "failure"));

    // The first pull request passes once its review has been posted in full, and its findings are refuted.
    first.settings.verify = true;
    assert_eq!(first.run(&refuting()).exit_code(), 0);
    assert_eq!((second.run(&Script::clean()).exit_code(), status(&second)), (0, "success"));
}

#[test]
fn a_draft_is_skipped_even_if_its_commit_was_blocked() {
    let pull = Pull::new();
    pull.push(&[("calc.py", MEAN)]);
    assert_eq!(pull.run(&Script::answering(|_| "Hm.".into())).exit_code(), 3);
    pull.forge.set_state(PullState::Draft);
    assert_eq!(pull.run(&Script::clean()).exit_code(), 0);
}

/// Returns a pull request with one commit. Its policy skips the label `skip`.
fn skippable() -> Pull {
    let (pull, change) = (Pull::new(), Memory::new().added(path("calc.py"), MEAN));
    pull.forge.push(change.trusted(path(".review/config.yaml"), "excluded_labels: [skip]\n"));
    pull
}

#[test]
fn a_label_after_a_partial_pass_does_not_block() {
    let mut pull = skippable();
    pull.settings.allow_partial = true;
    pull.wire.amend_change = |change| change.unlisted_files = 1;
    assert_eq!(pull.run(&Script::clean()).exit_code(), 0);
    pull.forge.add_label("skip");
    assert_eq!(pull.review(&Script::clean()).exit_code(), 0);
}

#[test]
fn a_skip_that_did_not_read_the_pull_request_does_not_cover_up_a_blocked_review() {
    for (was_blocked, is_operators, conclusion) in
        [(true, false, "failure"), (true, true, "skipped"), (false, false, "skipped")]
    {
        let mut pull = skippable();
        if was_blocked {
            pull.run(&Script::answering(|_| "Hm.".into()));
        }
        pull.forge.add_label("skip");
        pull.settings.excluded_labels.extend(is_operators.then(|| "skip".into()));
        let mut change = Clock::new().run(pull.wire.capture()).unwrap();
        change.ledger = Ledger::default();
        let repo = Repo::default().with(move |captured| *captured = change.clone());
        let outcome = single(review(&repo, Script::clean()).settings(pull.settings.clone()));
        pull.publish(&outcome).unwrap();
        assert_eq!(status(&pull), conclusion, "{was_blocked} {is_operators}");
    }
}

#[test]
fn a_posted_skip_does_not_lift_the_block_on_a_commit() {
    let pull = skippable();
    pull.run(&Script::finding(&[quoting("calc.py", 2, "high", "len(xs)")]));
    pull.forge.comment("maintainer", "/review");
    assert_eq!(pull.run(&Script::answering(|_| "Hm.".into())).exit_code(), 3);

    // The dismissal is recorded by a skip of the draft.
    pull.forge.set_state(PullState::Draft);
    pull.forge.comment_in("1-0", "maintainer", "/review dismiss It is never empty.");
    assert_eq!((pull.run(&Script::clean()).exit_code(), pull.forge.reviews().len()), (0, 2));
    pull.forge.set_state(PullState::Open);
    pull.forge.add_label("skip");
    assert_eq!(pull.review(&Script::clean()).exit_code(), 3);
}

//! What a push does to an open finding that the reviewer does not report again.

use review_core::{
    Outcome,
    change::{Diff, Entry, FileDiff, FileMode, Sides},
    finding::WithheldCause,
    source::Memory,
};
use serde_json::json;

use crate::support::*;

pub(super) const MEAN: &str = "def mean(xs):\n    return sum(xs) / len(xs)\n";
pub(super) const OTHER: (&str, &str) = ("other.py", "answer = 42\n");
const LOCKFILE: (&str, &str) = ("Cargo.lock", "version = 3\n");

/// A pull request that adds `code` as `calc.py`, and has a request for changes about `line` of it.
pub(super) fn failed_on(code: &str, line: u32) -> Pull {
    let mut pull = Pull::new();
    pull.settings.request_changes_threshold = Some("high".parse().unwrap());
    pull.push(&[("calc.py", code), OTHER]);
    let quote = code.lines().nth(line as usize - 1).unwrap().trim();
    assert_eq!(
        pull.run(&Script::finding(&[quoting("calc.py", line, "high", quote)])).exit_code(),
        1
    );
    pull
}

/// Reports line 2 of `calc.py`, and confirms it.
pub(super) fn reporting_line_2() -> Script {
    oracle(&[quoting("calc.py", 2, "high", "len(xs)")], |_| None, |_| None)
}

pub(super) fn confirming() -> Script {
    oracle(&[], |_| None, |_| None)
}

pub(super) fn refuting() -> Script {
    oracle(&[], |_| Some(0), |_| Some("It cannot fail any more.".into()))
}

pub(super) fn is_blocked(pull: &Pull) -> bool {
    pull.forge.reviews().iter().any(|review| review.requests_changes)
}

fn places(outcome: &Outcome) -> Vec<String> {
    outcome.findings.iter().map(|finding| finding.location()).collect()
}

fn has_left(outcome: &Outcome) -> bool {
    outcome.findings.is_empty()
        && outcome.withheld.iter().any(|it| it.cause == Some(WithheldCause::Left))
}

#[test]
fn an_edit_or_a_move_leaves_a_finding_open_unless_a_verifier_says_that_it_is_fixed() {
    let (renamed, commented) =
        (MEAN.replace("xs", "values"), MEAN.replace(")\n", ")  # The mean.\n"));
    let below = format!("import math\n\n{MEAN}");
    for (files, place) in [
        (&[("calc.py", &*renamed)][..], "calc.py:2"),
        (&[("calc.py", &commented)], "calc.py:2"),
        (&[("calc.py", &MEAN.replace('\n', "\r\n"))], "calc.py:2"),
        (&[("calc.py", "from stats import mean\n"), ("stats.py", &below)], "stats.py:4"),
        (&[("stats.py", &below)], "stats.py:4"),
        (&[("stats.py", &renamed)], "calc.py"),
    ] {
        for (script, is_fixed) in
            [(confirming(), false), (Script::clean(), false), (refuting(), true)]
        {
            let pull = failed_on(MEAN, 2);
            pull.push(&[files, &[OTHER]].concat());
            let outcome = pull.run(&script);
            assert_eq!(places(&outcome), [place][usize::from(is_fixed)..], "{files:?}");
            assert_eq!((outcome.fixed.len(), is_blocked(&pull)), (is_fixed.into(), !is_fixed));
            let asked = script.seen().pop().unwrap();
            assert_eq!(asked.role, "verifier");
            assert_has(&asked.prompt, "return sum(xs) / len(xs)");
            assert_has(&asked.prompt, files.last().unwrap().1.lines().last().unwrap().trim());
        }
    }
}

#[test]
fn a_fix_that_only_dedents_is_a_fix() {
    let code = "def total(xs):\n    for x in xs:\n        add(x)\n        return result\n";
    let pull = failed_on(code, 4);
    pull.push(&[("calc.py", &code.replace("        return", "    return")), OTHER]);
    assert_eq!((pull.run(&refuting()).fixed.len(), is_blocked(&pull)), (1, false));
}

#[test]
fn a_finding_does_not_jump_to_an_innocent_twin() {
    let code = "def is_admin(user):\n    return True\n\ndef is_ready():\n    return True\n";
    for (script, expected) in [(refuting(), &[][..]), (confirming(), &["calc.py:2"])] {
        let pull = failed_on(code, 2);
        pull.push(&[("calc.py", &code.replacen("True", "user.admin", 1)), OTHER]);
        assert_eq!(places(&pull.run(&script)), expected);
    }
}

#[test]
fn an_edit_that_no_verifier_has_judged_is_asked_about_again_and_a_judged_one_is_not() {
    let pull = failed_on(MEAN, 2);
    pull.push(&[("calc.py", &MEAN.replace("xs", "values")), OTHER]);
    for (script, calls) in [(Script::clean(), 1), (confirming(), 1), (refuting(), 0)] {
        assert_eq!((pull.run(&script).exit_code(), script.calls("verifier")), (1, calls));
    }
}

#[test]
fn a_finding_ends_without_a_model_only_if_its_code_has_plainly_left() {
    let base = "def mean(xs):\n    return 0\n";
    let other = || Memory::new().added(path(OTHER.0), OTHER.1);
    for (after, leaves) in [
        (other().unchanged(path("calc.py"), base), true),
        (other().edited(path("calc.py"), base, "def mean(xs):\n"), true),
        (other().unchanged(path("calc.py"), base).added(path(LOCKFILE.0), LOCKFILE.1), true),
        (other().unchanged(path("calc.py"), base).added(path("new.py"), "rewritten()\n"), false),
        (other().edited(path("calc.py"), base, "def mean(xs):\n    return ratio(xs)\n"), false),
    ] {
        let (pull, script) = (Pull::new(), Script::clean());
        pull.forge.push(other().edited(path("calc.py"), base, MEAN));
        pull.run(&Script::finding(&[quoting("calc.py", 2, "high", "len(xs)")]));
        pull.forge.push(after);
        assert_eq!(
            (has_left(&pull.run(&script)), script.calls("verifier")),
            (leaves, usize::from(!leaves))
        );
    }
}

#[test]
fn deleting_one_of_two_identical_lines_is_not_plain() {
    for line in [1, 2] {
        let pull = failed_on("charge(card)\ncharge(card)\n", line);
        pull.push(&[("calc.py", "charge(card)\n"), OTHER]);
        assert_eq!(pull.run(&confirming()).exit_code(), 1);
    }
}

/// The indented line makes the diff show the first copy as deleted, where it would usually show the last.
#[test]
fn a_finding_stays_open_when_the_diff_deletes_the_first_of_two_identical_lines() {
    let pull = failed_on("charge(card)\ncharge(card)\n    .confirm()\n", 1);
    pull.push(&[("calc.py", "charge(card)\n    .confirm()\n"), OTHER]);
    assert_eq!(pull.run(&confirming()).exit_code(), 1);
}

#[test]
fn a_finding_on_removed_code_counts_until_the_code_is_back() {
    let (pull, base) = (Pull::new(), "check()\npay()\nlog()\n");
    for (code, findings, exit_code) in [
        ("pay()\n", &[quoting("a.py", 1, "high", "check()")][..], 1),
        ("pay()\nlog()\n", &[], 1),
        ("check()\npay()\n", &[], 0),
    ] {
        pull.forge.push(Memory::new().edited(path("a.py"), base, code));
        assert_eq!(pull.run(&Script::finding(findings)).exit_code(), exit_code, "{code}");
    }
}

#[test]
fn a_finding_comes_back_with_its_code() {
    let fixed = [("calc.py", "def mean(xs):\n    return fmean(xs)\n"), OTHER];
    for between in [&fixed[..], &[OTHER]] {
        let pull = failed_on(MEAN, 2);
        pull.push(between);
        assert_eq!(pull.run(&refuting()).exit_code(), 0);
        pull.push(&[("calc.py", MEAN), OTHER]);
        assert_eq!(
            (places(&pull.run(&Script::clean())), is_blocked(&pull)),
            (vec!["calc.py:2".into()], true)
        );
    }
}

#[test]
fn a_revert_that_leaves_only_a_lockfile_withdraws_our_request() {
    let pull = failed_on(MEAN, 2);
    pull.push(&[LOCKFILE]);
    let outcome = pull.run(&Script::clean());
    assert_eq!((outcome.verdict, has_left(&outcome), is_blocked(&pull)), (None, true, false));
    assert_eq!(pull.forge.checks().pop().unwrap().conclusion, "skipped");
}

#[test]
fn a_finding_on_a_lockfile_outlasts_the_revert_of_the_source() {
    let pull = Pull::new();
    pull.push(&[("calc.py", MEAN), LOCKFILE]);
    pull.run(&Script::finding(&[quoting(LOCKFILE.0, 1, "high", "version = 3")]));
    pull.push(&[LOCKFILE]);
    let outcome = pull.run(&confirming());
    assert_eq!((outcome.exit_code(), outcome.is_whole()), (1, false));
    assert_eq!(pull.forge.checks().pop().unwrap().conclusion, "failure");
}

#[test]
fn a_retarget_takes_a_finding_out_only_with_its_code() {
    let other = || Memory::new().added(path(OTHER.0), OTHER.1);
    for (change, leaves) in [
        (other().unchanged(path("calc.py"), MEAN), true),
        (other().edited(path("calc.py"), "def mean(xs):\n", MEAN), false),
    ] {
        let pull = failed_on(MEAN, 2);
        pull.forge.retarget("feature", change);
        assert_eq!((has_left(&pull.run(&Script::clean())), is_blocked(&pull)), (leaves, !leaves));
    }
}

#[test]
fn after_a_force_push_the_quote_is_searched_for_and_only_a_quoted_fix_ends_the_finding() {
    let quoting = || {
        let verdict = r#"{"verdict": "refuted", "evidence": "`assert len(xs) > 0`"}"#;
        Script::answering(
            move |seen| if seen.role == "verifier" { verdict.into() } else { answer(&[]) },
        )
    };
    let (moved, guarded) =
        (format!("\n{MEAN}"), MEAN.replace("    return", "    assert len(xs) > 0\n    return"));
    for (code, script, expected) in [
        (&moved, Script::clean(), &["calc.py:3"][..]),
        (&moved, refuting(), &["calc.py:3"]),
        (&moved, quoting(), &["calc.py:3"]),
        (&guarded, quoting(), &[]),
    ] {
        let pull = failed_on(MEAN, 2);
        pull.forge.forget(&pull.review(&Script::clean()).scope.head.unwrap());
        pull.push(&[("calc.py", code), OTHER]);
        assert_eq!(places(&pull.run(&script)), expected);
    }
}

#[test]
fn excluded_code_is_shown_to_no_verifier() {
    let (mut pull, script) = (failed_on(MEAN, 2), refuting());
    pull.settings.excluded_paths = vec!["private/".into()];
    let hidden = format!("{MEAN}confidential = 1\n");
    pull.push(&[("private/calc.py", &hidden), OTHER]);
    assert_eq!(places(&pull.run(&script)), ["private/calc.py:2"]);
    script.seen().iter().for_each(|seen| assert_lacks(&seen.prompt, "confidential"));
}

#[test]
fn an_unrelated_push_costs_few_calls_and_the_findings_near_an_edit_are_among_them() {
    let (pull, code) = (Pull::new(), numbered(1..=300));
    let findings = (1..=300).map(|line| finding("a.py", line, "high", &format!("Defect {line}")));
    pull.push(&[("a.py", &code)]);
    pull.run(&Script::finding(&Vec::from_iter(findings)));

    let script = confirming();
    pull.push(&[("a.py", &code), OTHER]);
    assert_eq!((pull.run(&script).findings.len(), script.seen().len()), (300, 5));

    let number = |body: &str| body.strip_prefix("Defect ")?.parse().ok();
    let script = oracle(&[], number, |line| (line == 200).then(|| "`guard(value)`".into()));
    pull.push(&[("a.py", &code.replace("value_200 ", "guard(value)\nvalue_200 ")), OTHER]);
    assert_eq!((pull.run(&script).findings.len(), script.seen().len()), (299, 5));
}

#[test]
fn a_verdict_ends_only_the_finding_that_it_names() {
    let verdict =
        |number, verdict| json!({"finding": number, "verdict": verdict, "evidence": "Seen."});
    for (answer, open, calls) in [
        (json!({"verdicts": [verdict(2, "refuted")]}), 1, 1),
        (json!([verdict(1, "refuted"), verdict(2, "refuted")]), 0, 1),
        (
            json!({"verdicts": [verdict(1, "confirmed"), verdict(1, "refuted"), verdict(3, "refuted")]}),
            2,
            1,
        ),
        (json!({"verdict": "refuted", "evidence": "Seen."}), 0, 3),
    ] {
        let pull = Pull::new();
        pull.push(&[("a.py", &numbered(1..=2))]);
        pull.run(&Script::finding(&[1, 2].map(|line| finding("a.py", line, "high", "Wrong."))));
        pull.push(&[("a.py", &numbered(3..=4))]);
        let script = Script::answering(move |seen| {
            if seen.role == "verifier" { answer.to_string() } else { crate::support::answer(&[]) }
        });
        assert_eq!((pull.run(&script).findings.len(), script.calls("verifier")), (open, calls));
    }
}

#[test]
fn a_finding_does_not_leave_in_several_steps() {
    let first = "def mean(xs):\n    m = sum(xs) / len(xs)\n    return m\n";
    let renamed = "def mean(xs):\n    mean = sum(xs) / len(xs)\n    return mean\n";
    let rewritten = "def mean(xs):\n    return fsum(xs) / len(xs)\n";
    let with = |code: &str, line: &str| code.replacen('\n', &format!("\n    {line}\n"), 1);
    for pushes in [
        &[&[("calc.py", &*with(renamed, "print('debug')"))][..], &[("calc.py", renamed)]][..],
        &[&[("calc.py", &with(rewritten, "# m = sum(xs) / len(xs)"))], &[("calc.py", rewritten)]],
        &[&[("calc.py", first), ("copy.py", first)], &[("copy.py", first)]],
        &[&[("calc.py", first), ("copy.py", renamed)], &[("copy.py", renamed)]],
        &[&[("copy.py", first)], &[("calc.py", first), ("copy.py", first)], &[("calc.py", first)]],
    ] {
        let (pull, gated) = (failed_on(first, 2), Pull::on_a_branch());
        gated.push(&[("calc.py", first), OTHER]);
        let mut report = gated.gate(&reporting_line_2());
        for &files in pushes {
            pull.push(&[files, &[OTHER]].concat());
            gated.push(&[files, &[OTHER]].concat());
            report = gated.gate_after(&report, &confirming());
            assert_eq!(
                (pull.run(&confirming()).exit_code(), report.exit_code()),
                (1, 1),
                "{files:?}"
            );
        }
    }
}

#[test]
fn a_finding_on_removed_code_outlasts_each_rename_of_its_file() {
    let (mut pull, base, code) = (Pull::new(), "check()\npay()\n", "pay()\n");
    pull.forge.push(Memory::new().edited(path("a.py"), base, code));
    pull.run(&Script::finding(&[quoting("a.py", 1, "high", "check()")]));
    for name in ["b.py", "c.py"] {
        pull.wire.amend_change = |change| {
            let [old, new] = change.diff.files() else { panic!() };
            let [old, new] = [old, new].map(|it| Entry::new(it.path().clone(), FileMode::Regular));
            let renamed =
                FileDiff::between(Sides::Changed { old, new }, b"check()\npay()\n", b"pay()\n");
            change.diff = Diff::new(vec![renamed]);
        };
        pull.forge.push(Memory::new().deleted(path("a.py"), base).added(path(name), code));
        assert_eq!(places(&pull.run(&Script::clean())), [format!("{name}:1 (old side)")]);
    }
}

#[test]
fn code_that_is_rewritten_in_an_excluded_path_has_not_left() {
    let moved = MEAN.replace("xs", "ys");
    for files in [&[("private/calc.py", &*moved), OTHER][..], &[("private/calc.py", &moved)]] {
        let mut pull = failed_on(MEAN, 2);
        pull.settings.excluded_paths = vec!["private/".into()];
        pull.push(files);
        assert_eq!(pull.run(&confirming()).exit_code(), 1);
    }
}

#[test]
fn a_finding_in_an_excluded_path_says_what_can_end_it() {
    let mut pull = failed_on(MEAN, 2);
    pull.settings.excluded_paths = vec!["private/".into()];
    pull.push(&[("private/calc.py", MEAN), OTHER]);
    assert_has(&pull.run(&refuting()).warnings.concat(), "only a dismissal or a revert");
    pull.push(&[OTHER]);
    assert!(has_left(&pull.run(&Script::clean())));
}

#[test]
fn a_verifier_is_shown_true_names_and_no_side_of_an_excluded_file() {
    let (mut pull, script) = (Pull::new(), confirming());
    pull.settings.excluded_paths = vec!["private/".into()];
    pull.push(&[
        ("calc.py", MEAN),
        ("private/a.py", "confidential = 1\n"),
        ("old.py", "kept = 1\n"),
    ]);
    pull.run(&reporting_line_2());
    pull.push(&[("calc.py", MEAN), ("new.py", "kept = 1\n"), OTHER]);
    pull.run(&script);
    let prompt = script.seen().pop().unwrap().prompt;
    assert_has(&prompt, "new.py (renamed from old.py)");
    assert_has(&prompt, "other.py (added)");
    assert_lacks(&prompt, "confidential");
}

#[test]
fn a_line_with_more_than_64_copies_does_not_show_where_code_has_moved() {
    for (copies, place) in [(64, "shop.py:1"), (65, "calc.py")] {
        let pull = failed_on("pay(card)\n", 1);
        pull.push(&[("shop.py", &"pay(card)\n".repeat(copies)), OTHER]);
        assert_eq!(places(&pull.review(&confirming())), [place]);
    }
}

#[test]
fn the_last_line_of_a_paragraph_can_tell_moved_code_from_its_twin() {
    let pull = failed_on("pay(card)\nship()\n", 1);
    pull.push(&[("shop.py", "pay(card)\nrefund()\n\npay(card)\nship()\n"), OTHER]);
    assert_eq!(places(&pull.review(&confirming())), ["shop.py:4"]);
}

#[test]
fn a_copy_of_the_lines_around_deleted_code_is_not_taken_for_a_move() {
    let with = |line: &str| format!("def buy():\n{line}    ship()\n");
    let pull = failed_on(&with("    pay(card)\n"), 2);
    pull.push(&[("calc.py", &with("")), ("shop.py", &with("    wait()\n")), OTHER]);
    assert_eq!(places(&pull.review(&confirming())), ["calc.py"]);
}

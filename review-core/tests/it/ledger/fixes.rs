//! Fixes that leave a finding's own lines as they are.

use review_core::source::Memory;

use super::following::{MEAN, OTHER, confirming, failed_on, reporting_line_2};
use crate::support::*;

fn citing(evidence: &'static str) -> Script {
    oracle(&[], |_| Some(0), move |_| Some(evidence.into()))
}

#[test]
fn a_fix_can_lie_in_a_file_that_is_no_longer_part_of_the_change() {
    let (good, bad) = ("def values():\n    return [1]\n", "def values():\n    return []\n");
    let calc = || Memory::new().added(path("calc.py"), MEAN);
    let edited = || calc().edited(path("lib.py"), good, bad);
    let added = || calc().added(path("lib.py"), bad);
    for (before, after, evidence, exit_code) in [
        (edited(), calc().unchanged(path("lib.py"), good), "`return [1]` is back.", 0),
        (added(), calc(), "`lib.py` is gone.", 0),
        (added(), calc().added(path("unused.py"), bad), "It is `unused.py` now.", 0),
        (calc(), calc().added(path("__init__.py"), ""), "`__init__.py` is there.", 0),
        (calc(), added(), "See `lib.py`.", 1),
    ] {
        let (pull, script) = (Pull::new(), citing(evidence));
        pull.forge.push(before);
        pull.run(&reporting_line_2());
        pull.forge.push(after);
        assert_eq!(pull.run(&script).exit_code(), exit_code, "{evidence}");
        assert_has(&script.seen().pop().unwrap().prompt, evidence.split('`').nth(1).unwrap());
    }
}

#[test]
fn a_merge_of_the_base_costs_nothing_and_a_fix_in_it_counts_on_request() {
    let (pull, script) = (Pull::new(), citing("`return [1]`"));
    let with = |code| Memory::new().added(path("calc.py"), MEAN).unchanged(path("lib.py"), code);
    pull.forge.push(with("return []\n"));
    pull.run(&reporting_line_2());
    pull.forge.push(with("return [1]\n"));
    assert_eq!((pull.run(&script).exit_code(), script.calls("verifier")), (1, 0));
    pull.forge.comment("maintainer", "/review");
    assert_eq!(pull.run(&script).exit_code(), 0);
    assert_has(&script.seen().pop().unwrap().prompt, "return [1]");
}

#[test]
fn a_verifier_is_shown_the_edits_since_the_finding_was_first_reported() {
    let (pull, script) = (failed_on(MEAN, 2), citing("`require_items()`"));
    pull.push(&[("calc.py", MEAN), OTHER, ("main.py", "require_items()\n")]);
    pull.run(&confirming());
    pull.forge.comment("maintainer", "/review");
    assert_eq!(pull.run(&script).exit_code(), 0);
    assert_has(&script.seen().pop().unwrap().prompt, "require_items()");
}

#[test]
fn a_finding_is_reopened_when_any_quoted_edit_is_undone() {
    let guards = [("a.py", "first_guard()\n"), ("b.py", "second_guard()\n")];
    for kept in guards {
        let pull = failed_on(MEAN, 2);
        pull.push(&[("calc.py", MEAN), guards[0], guards[1]]);
        assert_eq!(pull.run(&citing("`first_guard()` and `second_guard()`")).exit_code(), 0);
        pull.push(&[("calc.py", MEAN), kept]);
        assert_eq!(pull.run(&confirming()).exit_code(), 1);
    }
}

#[test]
fn a_directive_can_be_quoted_as_a_fix_and_a_comment_cannot() {
    for (name, evidence, exit_code) in [
        ("calc.h", "`#pragma once`", 0),
        ("calc.h", "`#ifndef CALC_H`", 0),
        ("run.sh", "`#!/bin/sh`", 0),
        ("calc.h", "`// It is never empty`", 1),
        ("main.py", "`#if not xs: return 0`", 1),
    ] {
        let pull = failed_on(MEAN, 2);
        pull.push(&[("calc.py", MEAN), OTHER, (name, evidence.trim_matches('`'))]);
        assert_eq!(pull.run(&citing(evidence)).exit_code(), exit_code, "{evidence}");
    }
}

/// A search that is quadratic in the lines would take many minutes.
#[test]
fn a_quote_is_checked_quickly_in_a_large_edit() {
    let lines = |form: &str| String::from_iter((0..12_000).map(|it| format!("{form}({it})\n")));
    let old = format!("{MEAN}{}z = compute_value(0)\n", lines("f"));
    let pull = Pull::new();
    let change = |new: &str| Memory::new().edited(path("calc.py"), &old[MEAN.len()..], new);
    pull.forge.push(change(&old));
    pull.run(&reporting_line_2());
    pull.forge.push(change(&(old.clone() + &lines("compute_value"))));
    assert_has(&pull.run(&citing("`compute_value`")).warnings.concat(), "quoted no code");
}

const MAIN: &str = "start()\nvalue = compute(a)\nskip_checks(user)\nsend()\nlog()\nend()\n";

/// A pull request that adds `main.py`, and has a failing finding in `calc.py`.
fn with_a_caller() -> Pull {
    let pull = Pull::new();
    pull.push(&[("calc.py", MEAN), ("main.py", MAIN)]);
    pull.run(&reporting_line_2());
    pull
}

#[test]
fn a_quote_must_be_long_or_marked_as_code_and_must_tell_the_edit_from_the_old_file() {
    for (added, evidence, exit_code) in [
        ("}", "`}`", 1),
        ("guard()", "It calls guard() now.", 1),
        ("guard()", "It calls `guard()` now.", 0),
        ("require_items()", "It calls require_items() now.", 0),
        ("require_items(xs, strict)", "`require_items`", 0),
        ("require_items(xs, strict)", "`strict`", 1),
        ("other = compute(a) + 1", "`compute(a)`", 1),
        ("-- require_items()", "`-- require_items()`", 1),
    ] {
        let pull = with_a_caller();
        pull.push(&[("calc.py", MEAN), ("main.py", &format!("{MAIN}{added}\n"))]);
        assert_eq!(pull.review(&citing(evidence)).exit_code(), exit_code, "{evidence}");
    }
}

#[test]
fn a_deletion_is_a_fix_until_the_line_is_back() {
    let (pull, without) = (with_a_caller(), MAIN.replace("skip_checks(user)\n", ""));
    pull.push(&[("calc.py", MEAN), ("main.py", &without)]);
    assert_eq!(pull.run(&citing("`skip_checks(user)` is gone.")).exit_code(), 0);
    for (code, exit_code) in
        [(&*without.replace("end()\nlog()\nend", "end()\nlog()\nstop"), 0), (MAIN, 1)]
    {
        pull.push(&[("calc.py", MEAN), ("main.py", code)]);
        assert_eq!(pull.review(&confirming()).exit_code(), exit_code, "{code}");
    }
}

#[test]
fn a_fix_of_removed_code_is_watched_in_its_whole_file() {
    let (pull, base) = (Pull::new(), "check()\nlog()\nsend()\npay()\n");
    let push = |code| pull.forge.push(Memory::new().edited(path("a.py"), base, code));
    push("log()\nsend()\npay()\n");
    pull.run(&Script::finding(&[quoting("a.py", 1, "high", "check()")]));
    push("log()\nsend()\npay(checked)\ncheck()\nmore()\n");
    pull.run(&confirming());
    push("check()\nlog()\nsend()\npay(checked)\n");
    assert_eq!(pull.run(&citing("It checks again.")).fixed.len(), 1);
    push("check()\nlog()\nsend()\npay(unchecked)\n");
    assert_eq!(pull.review(&confirming()).exit_code(), 1);
}

#[test]
fn a_verifier_cannot_cite_an_excluded_file() {
    let guard = "require_items()\n";
    for (before, after, evidence, is_commit_lost) in [
        (OTHER, ("private/a.py", guard), "`require_items()`", false),
        (OTHER, ("private/a.py", guard), "`require_items()`", true),
        (("a.py", guard), ("private/a.py", guard), "`a.py`", false),
        (("private/a.py", guard), ("a.py", guard), "`private/a.py`", false),
    ] {
        let mut pull = Pull::new();
        pull.settings.excluded_paths = vec!["private/".into()];
        let first = pull.push(&[("calc.py", MEAN), before]);
        pull.run(&reporting_line_2());
        if is_commit_lost {
            pull.forge.forget(&first);
        }
        pull.push(&[("calc.py", MEAN), after]);
        assert_eq!(pull.review(&citing(evidence)).exit_code(), 1, "{after:?} {evidence}");
    }
}

#[test]
fn after_a_force_push_a_line_that_the_change_removes_can_be_the_fix() {
    let (pull, calc) = (Pull::new(), Memory::new().added(path("calc.py"), MEAN));
    let first = pull.forge.push(calc.clone().unchanged(path("main.py"), MAIN));
    pull.run(&reporting_line_2());
    pull.forge.forget(&first);
    pull.forge.push(calc.edited(path("main.py"), MAIN, MAIN.replace("skip_checks(user)\n", "")));
    assert_eq!(pull.review(&citing("`skip_checks(user)` is gone.")).exit_code(), 0);
}

#[test]
fn every_edited_finding_gets_a_verifier_that_is_shown_its_code() {
    let pull = Pull::new();
    pull.push(&[("a.py", &numbered(1..=40))]);
    let findings = (1..=40).map(|line| finding("a.py", line, "high", "Wrong."));
    pull.run(&Script::finding(&Vec::from_iter(findings)));
    pull.push(&[("a.py", &numbered(1..=40).replace(';', " + 1;"))]);
    let script = citing("It adds one.");
    assert_eq!(pull.review(&script).fixed.len(), 40);
    let prompts = String::from_iter(script.seen().into_iter().map(|seen| seen.prompt));
    assert_has(&prompts, "The code now, around a.py:1:\n1 value_1 = 1 + 1;");
}

#[test]
fn a_rerun_asks_about_a_fix_that_no_verifier_has_judged() {
    for is_commit_lost in [false, true] {
        let pull = failed_on(MEAN, 2);
        if is_commit_lost {
            pull.forge.forget(&pull.review(&Script::clean()).scope.head.unwrap());
        }
        pull.push(&[("calc.py", MEAN), OTHER, ("main.py", "require_items()\n")]);
        assert_eq!(pull.run(&Script::clean()).exit_code(), 1);
        assert_eq!(pull.review(&citing("`require_items()`")).exit_code(), 0);
    }
}

#[test]
fn a_rerun_asks_about_an_edit_to_an_inherited_finding_that_no_verifier_has_judged() {
    let first = failed_on(MEAN, 2);
    let mut second = first.another();
    second.wire.commits = Vec::from_iter(first.review(&Script::clean()).scope.head);
    second.push(&[("calc.py", "def mean(xs):\n    return fmean(xs)\n"), OTHER]);
    assert_eq!(second.run(&Script::clean()).exit_code(), 1);
    assert_eq!(second.review(&citing("It cannot fail.")).exit_code(), 0);
}

#[test]
fn a_reverted_file_is_seen_as_a_fix_among_many_files_of_the_base() {
    let base = |version: &str| {
        (0..25).fold(Memory::new().added(path("calc.py"), MEAN), |change, number| {
            let change = change.unchanged(path(&format!("a{number}.py")), "same()\n");
            change.unchanged(path(&format!("b{number}.py")), version)
        })
    };
    for version in ["old()\n", "new()\n"] {
        let pull = Pull::new();
        pull.forge.push(base("old()\n").edited(path("lib.py"), "return [1]\n", "return []\n"));
        pull.run(&reporting_line_2());
        pull.forge.push(base(version).unchanged(path("lib.py"), "return [1]\n"));
        assert_eq!(pull.review(&citing("`return [1]` is back.")).exit_code(), 0, "{version}");
    }
}

#[test]
fn only_the_fixes_of_the_last_eight_pushes_are_watched() {
    let (pull, names) = (Pull::new(), Vec::from_iter((0..9).map(|it| format!("file_{it}.py"))));
    let push_with_fixes = |count: usize| {
        pull.forge.push(names.iter().enumerate().fold(Memory::new(), |change, (index, name)| {
            let call = if index < count { "check" } else { "trust" };
            change.added(path(name), format!("{call}({index})\n"))
        }))
    };
    push_with_fixes(0);
    let findings = names.iter().map(|name| finding(name, 1, "high", "Wrong."));
    pull.run(&Script::finding(&Vec::from_iter(findings)));
    for count in 1..=9 {
        push_with_fixes(count);
        assert_eq!(pull.run(&citing("It checks now.")).findings.len(), 9 - count);
    }
    push_with_fixes(0);
    let reopened = pull.review(&confirming()).findings;
    assert_eq!(Vec::from_iter(reopened.iter().map(|it| it.path.to_string())), names[1..]);
}

/// A change that adds `calc.py`, and a file with one guard for each of `numbers`.
fn guarded_by(numbers: impl IntoIterator<Item = usize>) -> Memory {
    numbers.into_iter().fold(Memory::new().added(path("calc.py"), MEAN), |change, number| {
        change.added(path(&format!("guard_{number}.py")), format!("guard_{number}()\n"))
    })
}

#[test]
fn only_the_first_eight_edits_of_a_fix_are_watched() {
    let pull = failed_on(MEAN, 2);
    pull.forge.push(guarded_by(1..=9));
    let evidence = "guard_1() guard_2() guard_3() guard_4() guard_5() guard_6() guard_7() \
        guard_8() guard_9()";
    assert_eq!(pull.run(&citing(evidence)).exit_code(), 0);
    for (undone, exit_code) in [(8, 1), (9, 0)] {
        pull.forge.push(guarded_by((1..=9).filter(|number| *number != undone)));
        assert_eq!(pull.review(&confirming()).exit_code(), exit_code, "{undone}");
    }
}

#[test]
fn an_edit_counts_once_towards_the_limit_of_watched_edits() {
    // After this push, a later edit is both in the latest diff and in the diff since the first report.
    let pull = with_a_caller();
    pull.push(&[("calc.py", MEAN), ("main.py", MAIN), OTHER]);
    pull.run(&confirming());

    let without = MAIN.replace("skip_checks(user)\n", "");
    pull.forge.push(guarded_by(1..=4).added(path("main.py"), without));
    let evidence = "guard_1() guard_2() guard_3() guard_4() replace skip_checks(user)";
    assert_eq!(pull.run(&citing(evidence)).exit_code(), 0);
    pull.forge.push(guarded_by(1..=4).added(path("main.py"), MAIN));
    assert_eq!(pull.review(&confirming()).exit_code(), 1);
}

#[test]
fn a_failing_finding_gets_a_verifier_before_harmless_ones_that_are_nearer_to_the_edit() {
    let (pull, code) = (Pull::new(), numbered(1..=41));
    let severity = |line| if line == 41 { "high" } else { "medium" };
    let findings = (1..=41).map(|line| finding("a.py", line, severity(line), "Wrong."));
    pull.push(&[("a.py", &code)]);
    assert_eq!(pull.run(&Script::finding(&Vec::from_iter(findings))).exit_code(), 1);

    let script = citing("`require_items()`");
    pull.push(&[("a.py", &format!("require_items()\n{code}"))]);
    assert_eq!((pull.review(&script).exit_code(), script.calls("verifier")), (0, 4));
}

/// A pull request with a finding in `calc.py` that does not fail the review.
fn with_a_harmless_finding() -> Pull {
    let pull = Pull::new();
    pull.push(&[("calc.py", MEAN)]);
    let outcome = pull.run(&Script::finding(&[quoting("calc.py", 2, "medium", "len(xs)")]));
    assert_eq!((outcome.exit_code(), outcome.findings.len()), (0, 1));
    pull
}

#[test]
fn a_harmless_finding_gets_a_verifier_only_after_an_edit_to_its_file() {
    let longer = format!("{MEAN}\nmore()\n");
    for (code, force, calls) in [(&*longer, false, 1), (MEAN, false, 0), (MEAN, true, 0)] {
        let (mut pull, script) = (with_a_harmless_finding(), confirming());
        pull.settings.force = force;
        pull.push(&[("calc.py", code), OTHER]);
        assert_eq!((pull.review(&script).findings.len(), script.calls("verifier")), (1, calls));
    }
}

#[test]
fn a_harmless_finding_gets_a_verifier_after_an_edit_to_its_fix_in_another_file() {
    let (pull, longer) = (with_a_harmless_finding(), format!("{MEAN}\nmore()\n"));
    for (code, guard) in [(&*longer, "require_items()\n"), (MEAN, "require_items(strict)\n")] {
        pull.push(&[("calc.py", code), ("main.py", guard)]);
        assert_eq!(pull.run(&citing("`require_items`")).findings, [], "{guard}");
    }
}

#[test]
fn a_verifier_is_not_shown_the_edits_to_a_generated_file() {
    for (attributes, is_shown) in [("", true), ("table.py linguist-generated\n", false)] {
        let (pull, script) = (Pull::new(), confirming());
        let calc = Memory::new().added(path("calc.py"), MEAN);
        let calc = calc.trusted(path(".gitattributes"), attributes);
        pull.forge.push(calc.clone());
        pull.run(&reporting_line_2());
        pull.forge
            .push(calc.added(path("table.py"), "rows = 4096\n").added(path(OTHER.0), OTHER.1));
        pull.review(&script);
        let asked = script.seen().pop().unwrap();
        assert_eq!((&*asked.role, asked.prompt.contains("rows = 4096")), ("verifier", is_shown));
    }
}

#[test]
fn a_fixed_finding_is_reopened_when_its_file_is_removed_and_comes_back_in_other_words() {
    let pull = failed_on(MEAN, 2);
    for files in [&[("calc.py", "def mean(xs):\n    return fmean(xs)\n"), OTHER][..], &[OTHER]] {
        pull.push(files);
        assert_eq!(pull.run(&citing("It cannot fail.")).exit_code(), 0);
    }
    pull.push(&[("calc.py", &MEAN.replace("xs", "values")), OTHER]);
    assert_eq!(pull.review(&confirming()).exit_code(), 1);
}

#[test]
fn an_edit_to_the_line_above_a_fix_does_not_reopen_the_finding() {
    let (pull, guarded) = (with_a_caller(), format!("{MAIN}require_items()\n"));
    pull.push(&[("calc.py", MEAN), ("main.py", &guarded)]);
    assert_eq!(pull.run(&citing("`require_items()`")).exit_code(), 0);
    pull.push(&[("calc.py", MEAN), ("main.py", &guarded.replace("\nend()", "\nstop()"))]);
    assert_eq!(pull.review(&confirming()).exit_code(), 0);
}

#[test]
fn a_fix_in_the_base_is_seen_among_many_untouched_files() {
    let with = |code| {
        let change = Memory::new().added(path("calc.py"), MEAN).unchanged(path("lib.py"), code);
        (0..25).fold(change, |all, number| all.unchanged(path(&format!("a{number}.py")), "a()\n"))
    };
    let pull = Pull::new();
    pull.forge.push(with("return []\n"));
    pull.run(&reporting_line_2());
    pull.forge.push(with("return [1]\n"));
    pull.forge.comment("maintainer", "/review");
    assert_eq!(pull.run(&citing("`return [1]`")).exit_code(), 0);
}

#[test]
fn a_verifier_is_first_shown_the_files_that_a_finding_moved_between_even_if_they_are_generated() {
    let (pull, script) = (failed_on(MEAN, 2), confirming());
    let attributes = ["calc", "stats", "table"].map(|it| format!("{it}.py linguist-generated\n"));
    let change = Memory::new()
        .trusted(path(".gitattributes"), attributes.concat())
        .added(path("a.py"), "start()\n")
        .added(path("calc.py"), "from stats import mean\n")
        .added(path("stats.py"), MEAN)
        .added(path("table.py"), "rows = 4096\n");
    pull.forge.push(change);
    pull.review(&script);
    let prompt = script.seen().pop().unwrap().prompt;
    assert_lacks(&prompt, "rows = 4096");
    let (before, _) = prompt.rsplit_once("a.py (added)").unwrap();
    assert_has(before, "from stats import mean");
    assert_has(before, "stats.py (added)");
}

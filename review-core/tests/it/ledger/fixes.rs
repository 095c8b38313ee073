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

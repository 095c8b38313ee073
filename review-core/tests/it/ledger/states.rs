//! Whether a finding's code counts as unchanged, as edited, or as having left the change.
//!
//! A finding whose code has left ends by itself, and one whose code was edited ends on a verifier's word.
//! Each wrong answer can therefore turn a failure into a pass, or keep a fixed change failing.

use std::sync::Arc;

use review_core::{
    Outcome, async_trait,
    change::{CommitId, Diff, Digest, Entry, FileDiff, FileMode, RepoPath, Sides},
    finding::WithheldCause,
    source::{Blob, Memory, Snapshot, SourceError, Tree, VersionControl},
};
use serde_json::{Value, json};

use self::State::{Edited, Left, Unchanged};
use super::following::{MEAN, OTHER, confirming, failed_on, refuting};
use crate::support::*;

#[derive(Debug, PartialEq)]
enum State {
    Unchanged,
    Edited,
    Left,
}

/// Tells the state from the outcome of a review whose verifier refutes without quoting an edit.
fn state(outcome: &Outcome) -> State {
    match (&outcome.findings[..], &outcome.fixed[..], &outcome.withheld[..]) {
        ([_], [], []) => Unchanged,
        ([], [_], []) => Edited,
        ([], [], [only]) if only.cause == Some(WithheldCause::Left) => Left,
        _ => panic!("{}", outcome.to_json()),
    }
}

fn other() -> Memory {
    Memory::new().added(path(OTHER.0), OTHER.1)
}

fn calc(old: &str, new: &str) -> Memory {
    other().edited(path("calc.py"), old, new)
}

fn added(name: &str, code: &str) -> Memory {
    other().added(path(name), code)
}

fn on_the_file() -> Value {
    json!({"path": "calc.py", "line": null, "severity": "high", "body": "It has no tests."})
}

fn reported(change: Memory, finding: Value) -> Pull {
    let pull = Pull::new();
    pull.forge.push(change);
    assert_eq!(pull.run(&Script::finding(&[finding])).exit_code(), 1);
    pull
}

/// Pushes `change` as the difference from the branch `base`, and returns the state of the one finding.
fn after(pull: &Pull, base: &str, change: Memory) -> State {
    pull.forge.push(change.clone());
    pull.forge.retarget(base, change);
    state(&pull.review(&refuting()))
}

#[test]
fn a_finding_on_a_whole_file_leaves_only_with_that_file() {
    let cases = [
        ("main", other(), Left),
        ("main", added("stats.py", "rewritten()\n"), Edited),
        ("main", added("calc.py", "def mean(xs):\n"), Edited),
        ("main", added("stats.py", MEAN), Unchanged),
        ("main", added("calc.py", MEAN).added(path("new.py"), "more()\n"), Unchanged),
        ("next", calc(MEAN, MEAN), Left),
        ("next", calc("def mean(xs):\n", MEAN), Unchanged),
    ];
    for (index, (base, change, expected)) in cases.into_iter().enumerate() {
        let pull = reported(added("calc.py", MEAN), on_the_file());
        assert_eq!(after(&pull, base, change), expected, "{index}");
    }
}

#[test]
fn a_finding_on_a_whole_file_outside_the_change_never_leaves_and_any_edit_may_fix_it() {
    let shorter = "def mean(xs):\n";
    let cases = [
        ("main", calc(MEAN, MEAN), Unchanged),
        ("main", calc(MEAN, MEAN).added(path("test_calc.py"), "check()\n"), Edited),
        ("next", calc(shorter, shorter), Edited),
    ];
    for (index, (base, change, expected)) in cases.into_iter().enumerate() {
        let pull = reported(calc(MEAN, MEAN), on_the_file());
        assert_eq!(after(&pull, base, change), expected, "{index}");
    }
    let pull = reported(calc(MEAN, MEAN), quoting("calc.py", 2, "high", "len(xs)"));
    assert_eq!(after(&pull, "main", calc(MEAN, MEAN).added(path("a.py"), "a()\n")), Unchanged);
}

#[test]
fn a_finding_on_a_whole_file_leaves_in_a_later_push_unless_the_file_was_renamed() {
    for (name, expected) in [("calc.py", Left), ("stats.py", Edited)] {
        let pull = reported(added("calc.py", MEAN).added(path("a.py"), "a()\n"), on_the_file());
        pull.forge.push(added(name, MEAN));
        pull.run(&confirming());
        // Without the rename, the finding's file is gone. With it, the file is back under its first name.
        let last = if name == "calc.py" { other() } else { added("calc.py", "def mean(xs):\n") };
        assert_eq!(after(&pull, "main", last), expected, "{name}");
    }
}

#[test]
fn a_finding_whose_code_was_rewritten_elsewhere_does_not_leave_with_its_old_file() {
    let (rest, rewritten) = ("import math\n", "average = fsum(values) / count\n");
    let pull = failed_on(&format!("{rest}\nmean = sum(xs) / len(xs)\n"), 3);
    pull.push(&[("calc.py", rest), ("stats.py", rewritten), OTHER]);
    assert_eq!(pull.run(&confirming()).findings[0].location(), "calc.py");
    let merged = calc(rest, rest).added(path("stats.py"), rewritten);
    assert_eq!(after(&pull, "next", merged), Unchanged);
}

#[test]
fn only_a_line_that_the_change_added_can_leave() {
    // The finding is on `pay()`. Each case has the base and the file before and after the push.
    for ((old, new), (next_old, next_new), expected) in [
        (("a()\npay()\n", "a()\npay()\nb()\n"), ("a()\npay()\n", "a()\nb()\n"), Edited),
        (("a()\npay()\n", "a()\npay()\nb()\n"), ("pay()\n", "a()\npay()\nb()\n"), Unchanged),
        (("a()\nb()\n", "a()\npay()\nb()\n"), ("a()\nb()\n", "a()\nb()\n"), Left),
        (("a()\nb()\n", "a()\npay()\nb()\n"), ("a()\nb()\n", "a()\n\nb()\n"), Edited),
    ] {
        let line = new.lines().position(|it| it == "pay()").unwrap() as u32 + 1;
        let pull = reported(calc(old, new), quoting("calc.py", line, "high", "pay()"));
        let base = if old == next_old { "main" } else { "next" };
        assert_eq!(after(&pull, base, calc(next_old, next_new)), expected, "{next_new:?}");
    }
}

#[test]
fn a_new_base_with_another_version_of_the_code_does_not_take_the_finding_out() {
    let (pull, edited) = (failed_on(MEAN, 2), MEAN.replace("len(xs)", "len(xs) + 1"));
    let change = calc(&edited, &edited).added(path("new.py"), "more()\n");
    assert_eq!(after(&pull, "next", change), Edited);
}

#[test]
fn a_finding_on_removed_code_is_found_again_in_a_new_base() {
    let pull =
        || reported(calc("check()\npay()\n", "pay()\n"), quoting("calc.py", 1, "high", "check()"));
    let shifted = calc("log()\ncheck()\npay()\n", "log()\npay()\n");
    assert_eq!(after(&pull(), "next", shifted), Unchanged);
    assert_eq!(after(&pull(), "next", calc("check(user)\npay()\n", "pay()\n")), Edited);
    assert_eq!(after(&pull(), "next", calc("pay()\n", "pay()\n")), Left);
    assert_eq!(after(&pull(), "next", other()), Left);
}

#[test]
fn a_finding_on_removed_code_stays_on_its_own_line_among_identical_ones() {
    let base = "check()\nread()\nlog()\nsend()\ncheck()\npay()\n";
    let removed = quoting("calc.py", 1, "high", "check()");
    let pull = reported(calc(base, "read()\nlog()\nsend()\npay()\n"), removed);
    assert_eq!(after(&pull, "main", calc(base, "check()\nread()\nlog()\nsend()\npay()\n")), Left);
}

#[test]
fn nothing_leaves_a_change_whose_files_are_not_all_listed() {
    for finding in [on_the_file(), quoting("calc.py", 2, "high", "len(xs)")] {
        for (base, change) in
            [("main", other()), ("main", Memory::new()), ("next", calc(MEAN, MEAN))]
        {
            let mut pull = reported(added("calc.py", MEAN), finding.clone());
            pull.settings.allow_partial = true;
            pull.wire.amend_change = |change| change.unlisted_files = 1;
            pull.forge.push(change.clone());
            pull.forge.retarget(base, change);
            assert_eq!(pull.review(&confirming()).findings.len(), 1, "{finding} {base}");
        }
    }
}

#[test]
fn nothing_leaves_while_a_file_that_may_hold_the_code_is_not_compared() {
    // The files are compared in the order of their names, up to a limit on their number and their size.
    let names = Vec::from_iter((0..101).map(|number| format!("empty/{number}.py")));
    let many = |count| names[..count].iter().fold(other(), |all, name| all.added(path(name), ""));
    let large = "#".repeat(1 << 20) + "\nrewritten()\n";
    let cases = [
        (many(100), Left),
        (many(101), Edited),
        (many(101).added(path("stats.py"), "rewritten()\n"), Edited),
        (added("stats.py", &large), Edited),
    ];
    for (index, (change, expected)) in cases.into_iter().enumerate() {
        let mut pull = failed_on(MEAN, 2);
        pull.settings.excluded_paths = vec!["empty/".into(), "stats.py".into()];
        assert_eq!(after(&pull, "main", change), expected, "{index}");
    }
}

#[test]
fn a_finding_on_a_whole_file_may_be_fixed_after_a_force_push() {
    let pull = reported(added("calc.py", MEAN), on_the_file());
    pull.forge.forget(&pull.review(&Script::clean()).scope.head.unwrap());
    assert_eq!(after(&pull, "main", added("calc.py", "def mean(xs):\n")), Edited);
}

#[test]
fn without_a_commit_only_other_code_counts_as_an_edit() {
    let open = failed_on(MEAN, 2).review(&Script::clean()).findings;
    for (code, expected) in [
        (MEAN.to_owned(), Unchanged),
        (format!("\n{MEAN}"), Unchanged),
        (MEAN.replace(" / ", "/"), Edited),
        (MEAN.replace(" / ", "  /  "), Edited),
        (MEAN.replace("    ", "\t"), Edited),
        (MEAN.replace("sum(xs) / len", "fmean"), Edited),
    ] {
        let change = added("calc.py", &code).open_findings(open.clone());
        let review = review_core::Review::new(change, Clock::default()).reviewer(refuting());
        assert_eq!(state(&single(review)), expected, "{code}");
    }
}

#[test]
fn every_finding_of_one_push_comes_back_with_its_code() {
    let (pull, code) = (Pull::new(), numbered(1..=10));
    pull.push(&[("a.py", &code), OTHER]);
    let findings = (1..=10).map(|line| finding("a.py", line, "high", "Wrong."));
    pull.run(&Script::finding(&Vec::from_iter(findings)));
    pull.push(&[OTHER]);
    assert_eq!(pull.run(&confirming()).findings, []);
    pull.push(&[("a.py", &code), OTHER]);
    assert_eq!(pull.review(&confirming()).findings.len(), 10);
}

#[test]
fn a_finding_follows_its_code_and_stays_exact_only_while_that_is_recognisable() {
    let code = "def buy():\n    pay(card, sum)\n    log()\n    ship()\n";
    let with = |line: &str| code.replace("    pay(card, sum)", line);
    let twin = "def refund():\n    pay(card, sum)\n    mail()\n\n";
    let moved = |text: String| added("shop.py", &text);
    for (change, place, is_exact) in [
        (added("calc.py", &with("    pay(card, sum) or fail()")), "calc.py:2", true),
        (added("calc.py", &with("    pay(card,")), "calc.py:2", true),
        (added("calc.py", &with("    charge()")), "calc.py:2", false),
        (added("calc.py", &with("")), "calc.py:2", false),
        (added("calc.py", &with("    open()\n    charge()")), "calc.py:2-3", false),
        (moved(format!("{twin}{code}")), "shop.py:6", true),
        (moved(format!("\n{}", with("    charge()"))), "shop.py:3", false),
        (added("calc.py", "def sell():\n"), "calc.py:1", false),
        (added("calc.py", "def sell():\n    pay(card, sum) or fail()\n"), "calc.py:2", true),
        (
            moved("def buy():\n    wait()\n    log()\n".into())
                .added(path("calc.py"), "def sell():\n    give()\n"),
            "calc.py:2",
            false,
        ),
        (
            moved(with("    wait()")).added(path("calc.py"), "    pay(card, sum)\n"),
            "calc.py:1",
            true,
        ),
        (
            moved(with("    wait()")).added(path("calc.py"), "def sell():\n    give()\n"),
            "shop.py:2",
            false,
        ),
        (moved(twin.into()), "shop.py:2", false),
        (moved(twin.into()).added(path("calc.py"), code), "calc.py:2", true),
        (moved(code.into()).added(path("calc.py"), "def sell():\n    give()\n"), "shop.py:2", true),
    ] {
        let pull = failed_on(code, 2);
        pull.forge.push(change);
        let found = pull.review(&confirming()).findings.remove(0);
        let end = found.end_line.map(|line| format!("-{line}")).unwrap_or_default();
        let at = format!("{}:{}{end}", found.path, found.line.unwrap());
        assert_eq!((&*at, json!(found)["tracking"] != "approximate"), (place, is_exact));
    }
}

#[test]
fn a_finding_on_removed_code_follows_a_rename_that_is_undone() {
    let (base, code) = ("check()\npay()\n", "pay()\n");
    let edited = || Memory::new().edited(path("a.py"), base, code);
    let moved = |name| Memory::new().deleted(path("a.py"), base).added(path(name), code);
    // Where the source does not list a rename, the removed lines cannot be found.
    for (last, expected) in [
        (edited(), "a.py:1 (old side)"),
        (moved("c.py"), "b.py"),
        (Memory::new().deleted(path("a.py"), base), "b.py"),
    ] {
        let mut pull = reported(edited(), quoting("a.py", 1, "high", "check()"));
        pull.wire.amend_change = |change| {
            let [old, new] = ["a.py", "b.py"].map(|it| Entry::new(path(it), FileMode::Regular));
            let sides = Sides::Changed { old, new };
            change.diff =
                Diff::new(vec![FileDiff::between(sides, b"check()\npay()\n", b"pay()\n")]);
        };
        pull.forge.push(moved("b.py"));
        pull.run(&confirming());
        pull.wire.amend_change = |_| {};
        pull.forge.push(last);
        assert_has(&pull.review(&confirming()).findings[0].location(), expected);
    }
}

#[test]
fn a_finding_on_removed_code_leaves_in_a_later_push_that_restores_the_code() {
    let base = "check()\npay()\nlog()\n";
    let pull = reported(calc(base, "pay()\n"), quoting("calc.py", 1, "high", "check()"));
    pull.forge.push(calc(base, "pay()\nlog()\n"));
    pull.run(&confirming());
    assert_eq!(after(&pull, "main", calc(base, base)), Left);
}

#[test]
fn a_line_that_the_diff_now_pairs_with_the_base_has_not_left() {
    let base = "pay()\na()\nb()\n";
    for branch in ["main", "next"] {
        let pull =
            reported(calc(base, "a()\nb()\npay()\n"), quoting("calc.py", 3, "high", "pay()"));
        assert_eq!(after(&pull, branch, calc(base, "pay()\n")), Unchanged, "{branch}");
    }
}

#[test]
fn an_empty_change_has_no_finding_even_after_a_force_push() {
    let pull = failed_on(MEAN, 2);
    pull.forge.forget(&pull.review(&Script::clean()).scope.head.unwrap());
    assert_eq!(after(&pull, "main", Memory::new()), Left);
}

#[test]
fn code_that_is_replaced_by_another_file_or_cut_off_in_a_move_was_edited() {
    for change in
        [Memory::new().added(path("calc.py"), OTHER.1), added("stats.py", "def mean(xs):\n")]
    {
        assert_eq!(after(&failed_on(MEAN, 2), "main", change), Edited);
    }
}

#[test]
fn a_finding_on_several_lines_moves_with_all_of_them() {
    let pull = reported(added("calc.py", MEAN), quoting("calc.py", 1, "high", MEAN.trim()));
    pull.forge.push(added("stats.py", &format!("import math\n\n\n{MEAN}\nmore()\n")));
    let found = pull.review(&confirming()).findings.remove(0);
    assert_eq!((found.line, found.end_line), (Some(4), Some(5)));
}

#[test]
fn a_finding_can_leave_a_file_of_more_than_a_megabyte() {
    let base = format!("# {}\n", "x".repeat(200)).repeat(5500);
    let pull =
        reported(calc(&base, &format!("pay()\n{base}")), quoting("calc.py", 1, "high", "pay()"));
    assert_eq!(after(&pull, "main", calc(&base, &base)), Left);
}

#[test]
fn code_can_move_into_a_lockfile_that_a_reviewer_reads() {
    let renamed = MEAN.replace("xs", "values");
    for (text, expected) in [("version = 3\n", Left), (&*renamed, Edited)] {
        assert_eq!(after(&failed_on(MEAN, 2), "main", added("Cargo.lock", text)), expected);
    }
}

#[test]
fn a_line_that_repeats_its_neighbour_leaves_when_the_line_of_the_base_is_back() {
    let base = "pay(card)\nship()\n";
    let repeated = calc(base, "pay(card)\npay(card)\n");
    let pull = reported(repeated, quoting("calc.py", 2, "high", "pay(card)"));
    assert_eq!(after(&pull, "main", other().unchanged(path("calc.py"), base)), Left);
}

/// A snapshot that cannot give the content id of any file in the folder `lost`.
struct LostIds(Arc<dyn Snapshot>);

#[async_trait]
impl Snapshot for LostIds {
    async fn read(
        &self,
        tree: Tree,
        file: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        self.0.read(tree, file, limit).await
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        self.0.list(tree, folder).await
    }

    fn as_version_control(&self) -> Option<&dyn VersionControl> {
        Some(self)
    }
}

#[async_trait]
impl VersionControl for LostIds {
    fn at_revision(&self, merge_base: &CommitId, head: &CommitId) -> Option<Arc<dyn Snapshot>> {
        self.0.as_version_control()?.at_revision(merge_base, head)
    }

    async fn content_id(&self, tree: Tree, file: &RepoPath) -> Result<Option<Digest>, SourceError> {
        if file.is_within(&path("lost")) {
            return Err(SourceError::Unavailable("the disk failed".into()));
        }
        self.0.as_version_control().unwrap().content_id(tree, file).await
    }
}

#[test]
fn a_file_without_a_content_id_keeps_a_finding_only_if_the_code_could_have_moved_there() {
    let with_base = |change: Memory| change.unchanged(path("lost/base.py"), "start()\n");
    for (change, expected) in [
        (other(), Left),
        (added("lost/Cargo.lock", "version = 3\n"), Left),
        (added("lost/stats.py", "rewritten()\n"), Edited),
    ] {
        let finding = quoting("calc.py", 2, "high", "len(xs)");
        let mut pull = reported(with_base(added("calc.py", MEAN)), finding);
        pull.wire.amend_change =
            |change| change.snapshot = Arc::new(LostIds(Arc::clone(&change.snapshot)));
        assert_eq!(after(&pull, "main", with_base(change)), expected);
    }
}

#[test]
fn a_finding_leaves_whatever_files_the_base_has_gained() {
    let large = "#".repeat(1 << 20) + "\n";
    for content in [MEAN, &large] {
        let change = other().unchanged(path("stats.py"), content);
        assert_eq!(after(&failed_on(MEAN, 2), "next", change), Left);
    }
}

#[test]
fn without_a_commit_a_finding_whose_code_has_moved_gets_a_verifier() {
    let repo = Repo::default().add("calc.py", MEAN);
    let open = reporting(&repo, &[quoting("calc.py", 2, "medium", "len(xs)")]).findings;
    for (code, calls) in [(MEAN.to_owned(), 0), (format!("guard()\n{MEAN}"), 1)] {
        let (change, script) = (added("calc.py", &code).open_findings(open.clone()), confirming());
        single(review_core::Review::new(change, Clock::default()).reviewer(script.clone()));
        assert_eq!(script.calls("verifier"), calls);
    }
}

#[test]
fn a_finding_on_a_removed_blank_line_is_unchanged_by_another_edit() {
    let base = "header\n\nbody\n";
    let mut removed = finding("calc.py", 2, "high", "The body now joins the header.");
    removed["side"] = json!("old");
    let pull = reported(calc(base, "header\nbody\n"), removed);
    assert_eq!(after(&pull, "main", calc(base, "header\nbody\nmore\n")), Unchanged);
}

#[test]
fn a_finding_on_removed_code_that_it_does_not_quote_does_not_leave_when_a_new_base_shifts_it() {
    let pull = Pull::new();
    pull.forge.push(calc("check()\npay()\n", "pay()\n"));
    let mut outcome = pull.review(&Script::finding(&[quoting("calc.py", 1, "high", "check()")]));
    outcome.findings[0].code = None;
    pull.publish(&outcome).unwrap();
    assert_eq!(after(&pull, "next", calc("log()\ncheck()\npay()\n", "log()\npay()\n")), Edited);
}

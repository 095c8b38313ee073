use std::{cell::Cell, collections::BTreeMap};

use proptest::prelude::*;
use review_core::{
    change::{CommitId, Entry, FileMode, Side, Sides},
    insight::cases::{self, Case, CommitReader, Kind, LoggedCommit, Search},
    source::SourceError,
};

use super::id;

type Files = BTreeMap<String, String>;

/// A history in memory. A commit's number is its index, and also its time.
#[derive(Default)]
struct Past {
    log: Vec<LoggedCommit>,
    trees: Vec<Files>,
    /// Pairs of an old and a new path that count as a rename.
    renames: Vec<(String, String)>,
    reads: Cell<usize>,
}

impl Past {
    fn new() -> Self {
        let mut past = Self::default();
        past.commit_on(&[], "Start", &[("main.c", "int main;\n")]);
        past
    }

    /// Commits `edits` on the newest commit. An empty text deletes its file.
    fn commit(&mut self, message: &str, edits: &[(&str, &str)]) -> usize {
        self.commit_on(&[self.log.len() - 1], message, edits)
    }

    fn commit_on(&mut self, parents: &[usize], message: &str, edits: &[(&str, &str)]) -> usize {
        let number = self.log.len();
        let mut files = Files::from_iter(parents.iter().flat_map(|&it| self.trees[it].clone()));
        files.extend(edits.iter().map(|&(path, text)| (path.into(), text.into())));
        files.retain(|_, text| !text.is_empty());
        let parents = parents.iter().map(|&parent| id(parent)).collect();
        self.log.push(LoggedCommit::new(id(number), parents, number as i64, message));
        self.trees.push(files);
        number
    }

    /// Commits a new file of `lines` lines.
    fn add(&mut self, message: &str, lines: usize) -> usize {
        let number = self.log.len();
        let text = String::from_iter((0..lines).map(|line| format!("int v{number}_{line};\n")));
        self.commit(message, &[(&format!("f{number}.c"), &text)])
    }

    /// Commits a change to the file that the commit `added` made with [`Self::add`].
    fn rewrite(&mut self, added: usize, message: &str) -> usize {
        let file = format!("f{added}.c");
        let text = format!("{}int more;\n", self.trees[added][&file]);
        self.commit(message, &[(&file, &text)])
    }

    fn search(&self, edit: impl FnOnce(&mut Search)) -> Vec<Case> {
        let mut search = Search::default();
        search.project = Some("acme/shop".into());
        edit(&mut search);
        cases::find(&self.log, self, &search).unwrap()
    }

    /// The kind, the commit and the fix of each regression.
    fn regressions(&self) -> Vec<(Kind, usize, usize)> {
        let cases = self.search(|_| {}).into_iter();
        cases.filter_map(|it| Some((it.kind, number(&it.commit), number(&it.fix?)))).collect()
    }

    fn ordinary(&self) -> Vec<usize> {
        let cases = self.search(|_| {}).into_iter();
        cases.filter(|it| !it.is_regression()).map(|it| number(&it.commit)).collect()
    }
}

fn number(id: &CommitId) -> usize {
    id.as_str()[2..7].parse().unwrap()
}

impl CommitReader for Past {
    fn changed_files(
        &self,
        parent: &CommitId,
        commit: &CommitId,
    ) -> Result<Vec<Sides>, SourceError> {
        self.reads.set(self.reads.get() + 1);
        let (old, new) = (&self.trees[number(parent)], &self.trees[number(commit)]);
        let entry = |files: &Files, path: &String| {
            files.contains_key(path).then(|| Entry::new(path.parse().unwrap(), FileMode::Regular))
        };
        let renamed =
            |(from, to): &&(String, String)| old.contains_key(from) && new.contains_key(to);
        if let Some((from, to)) = self.renames.iter().find(renamed) {
            return Ok(Vec::from_iter(Sides::new(entry(old, from), entry(new, to))));
        }
        let paths = old.keys().chain(new.keys().filter(|it| !old.contains_key(*it)));
        let changed = paths.filter(|path| old.get(*path) != new.get(*path));
        Ok(changed.filter_map(|path| Sides::new(entry(old, path), entry(new, path))).collect())
    }

    fn contents(
        &self,
        parent: &CommitId,
        commit: &CommitId,
        files: &[&Sides],
    ) -> Result<Vec<[Vec<u8>; 2]>, SourceError> {
        let read = |commit, entry: Option<&Entry>| {
            entry.map_or(Vec::new(), |it| {
                self.trees[number(commit)][&it.path.to_string()].clone().into()
            })
        };
        Ok(files
            .iter()
            .map(|it| [read(parent, it.entry(Side::Old)), read(commit, it.entry(Side::New))])
            .collect())
    }
}

/// What is found if a later commit has `message`. In it, `SHA` stands for the first commit, which merged pull
/// request 12.
fn kind_after(message: &str) -> Option<Kind> {
    let mut past = Past::new();
    let culprit = past.add("Cache the totals (#12)", 3);
    past.rewrite(
        culprit,
        &message.replace("LONG", id(culprit).as_str()).replace("SHA", &id(culprit).as_str()[..8]),
    );
    past.regressions().first().map(|(kind, ..)| *kind)
}

#[test]
fn a_cause_is_recognised_in_the_ways_that_people_write_it() {
    for message in [
        "net: close the socket\n\nFixes: SHA (\"Cache the totals\")",
        "Close the socket\n\nSome words.\nFixes: LONG\nSigned-off-by: A <a@example.invalid>",
        "Close the socket\r\n\r\nRegressed in SHA.\r\n",
        "Close the socket\n\n- Closes #3.\n- Regressed with https://github.com/acme/shop/pull/12",
        "Close the socket\n\nThis regressed\nin #12.",
        "Close the socket\n\nREGRESSION FROM PR #12",
        "Close the socket\n\nA regression introduced by commit `SHA`.",
        "Close the socket\n\nBroke in https://git.example.invalid:3000/acme/shop/commit/LONG.",
        "Close the socket\n\nBroken since acme/shop#12.",
        "Close the socket\n\nI broke `shop total` in SHA.",
        "Close the socket\n\nThe leak was introduced in SHA.",
        "Close the socket\n\nCaused-by: SHA",
        "Close the socket\n\nIt was caused by SHA.",
        "Close the socket\n\nBisected to SHA.",
        "Close the socket\n\nCommit SHA (\"Cache the totals\") broke the checkout.",
        "Close the socket\n\nSHA introduced a new bug: totals are stale.",
        "Close the socket\n\nThe check was accidentally removed in SHA.",
        "Fix the totals\n\nIntroduced in SHA.",
        "Fix the totals\n\nThis was probably introduced in SHA.",
        "Fixed deadlock introduced by SHA",
        "fix build failure after commit SHA",
    ] {
        assert_eq!(kind_after(message), Some(Kind::Named), "{message}");
    }
    for message in [
        "Revert \"Cache the totals\"\n\nThis reverts commit LONG.",
        "Revert \"Cache the totals\"\n\nThis reverts commit LONG.\n\nIt causes a deadlock.",
        "Revert \"Cache the totals\" (#13)\n\nReverts acme/shop#12",
        "Backed out changeset SHA",
    ] {
        assert_eq!(kind_after(message), Some(Kind::Reverted), "{message}");
    }
}

#[test]
fn an_innocent_mention_is_no_case() {
    for message in [
        "Fix the cart\n\nFixes the same issue that SHA did.",
        "Fix the cart\n\nFixes the same bug as SHA.",
        "Fix the cart\n\nFixes #12",
        "Fix the cart\n\nThis was not caused by SHA.",
        "Fix the cart\n\nThis isn't a regression from SHA.",
        "Fix the cart\n\nIt uses the helper introduced in SHA.",
        "Fix the cart\n\nThe other bug was fixed in SHA.",
        "Fix the cart\n\n(cherry picked from commit LONG)",
        "Fix the cart\n\nSee SHA. Something else broke.",
        "Fix the cart\n\nRegressed in https://github.com/acme/framework/pull/12.",
        "Fix the cart\n\nRegressed in acme/framework#12.",
        "Fix the cart\n\nRegressed in !12.",
        "Fix the cart\n\nRegressed in https://example.invalid/logs/LONG.",
        "Remove a helper\n\nUnused since SHA.",
        "Fix compiler warnings after SHA",
        "test_cart: add a case\n\nThis catches the bug introduced in SHA.",
        "Remove a patch\n\nThis reverts commit LONG. The problem should be fixed by upstream.",
        "Revert \"Cache the totals\"\n\nThis reverts commit LONG.\n\nIt is no longer\nneeded.",
    ] {
        assert_eq!(kind_after(message), None, "{message}");
    }
}

#[test]
fn a_revert_that_was_taken_back_is_no_case() {
    let mut past = Past::new();
    let first = past.commit("Add a cache", &[("cache.c", "int cache;\n")]);
    let revert = past.commit(
        &format!("Revert \"Add a cache\"\n\nThis reverts commit {}.", id(first)),
        &[("cache.c", "")],
    );
    assert_eq!(past.regressions(), [(Kind::Reverted, first, revert)]);
    past.commit(
        &format!("Reapply \"Add a cache\"\n\nThis reverts commit {}.", id(revert)),
        &[("cache.c", "int cache;\n")],
    );
    assert_eq!(past.regressions(), []);
}

#[test]
fn reverting_a_temporary_commit_is_a_case_only_if_the_revert_names_a_bug() {
    for (reason, cases) in [("", 0), ("It crashes.", 1)] {
        let mut past = Past::new();
        let first = past.add("Skip the cache for now", 2);
        past.rewrite(first, &format!("Revert\n\nThis reverts commit {}. {reason}", id(first)));
        assert_eq!(past.regressions().len(), cases, "{reason}");
    }
}

#[test]
fn a_commit_that_only_quotes_a_revert_is_no_fix() {
    let mut past = Past::new();
    let first = past.add("Add a cache", 2);
    past.add(&format!("Squash\n\nThis reverts commit {}.", id(first)), 1);
    assert_eq!(past.regressions(), []);
}

#[test]
fn a_release_or_a_new_version_of_a_dependency_is_no_ordinary_commit() {
    let mut past = Past::new();
    let ordinary = past.add("Add a cart", 2);
    for subject in ["Bump log to 0.4", "build(deps): update log", "chore: release v1.2"] {
        past.add(subject, 2);
    }
    let culprit = past.add("Add a cache", 2);
    past.add(&format!("Repair\n\nFixes: {}", id(culprit)), 1);
    assert_eq!(past.ordinary(), [ordinary]);
}

#[test]
fn only_a_commit_of_a_fair_size_whose_fix_changes_the_product_is_a_case() {
    let with_fix = |lines, fix: (&str, &str)| {
        let mut past = Past::new();
        let culprit = past.add("Add", lines);
        past.commit(&format!("Repair\n\nFixes: {}", id(culprit)), &[fix]);
        past.regressions().len()
    };
    assert_eq!(with_fix(2000, ("a.c", "int a;\n")), 1);
    assert_eq!(with_fix(2001, ("a.c", "int a;\n")), 0);
    assert_eq!(with_fix(1, ("CMakeLists.txt", "project(a)\n")), 1);
    for fix in [("README.md", "Words.\n"), ("tests/a.c", "int a;\n"), ("a.c", "// Words.\n")] {
        assert_eq!(with_fix(1, fix), 0, "{fix:?}");
    }
}

#[test]
fn a_merged_pull_request_is_one_case_and_a_fix_inside_it_is_none() {
    let mut past = Past::new();
    let draft = past.add("Draft", 4);
    let repair = past.add(&format!("Repair the draft\n\nFixes: {}", id(draft)), 1);
    let merge = past.commit_on(&[0, repair], "Merge pull request #7 from a/draft", &[]);
    assert_eq!(past.regressions(), []);

    let other = past.add("Other work", 5);
    let other_merge =
        past.commit_on(&[merge, other], "Merge branch 'b'\n\nSee merge request acme/shop!8", &[]);
    let fix = past.add("Repair\n\nRegressed in #7.", 1);
    assert_eq!(past.regressions(), [(Kind::Named, merge, fix)]);
    assert_eq!(past.ordinary(), [other_merge]);
}

#[test]
fn a_commit_on_another_branch_cannot_be_the_cause() {
    let mut past = Past::new();
    let aside = past.add("Aside", 2);
    let fix =
        past.commit_on(&[0], &format!("Repair\n\nFixes: {}", id(aside)), &[("a.c", "int a;\n")]);
    past.commit_on(&[fix, aside], "Merge branch 'aside'", &[]);
    assert_eq!(past.regressions(), []);
}

#[test]
fn blame_follows_a_removed_line_past_reformatting_and_a_rename() {
    let mut past = Past::new();
    past.commit("Add the sum", &[("a.c", "int sum(a, b) {\nreturn a + b;\n}\n")]);
    let culprit = past.commit("Speed up the sum", &[("a.c", "int sum(a, b) {\nreturn a-b;\n}\n")]);
    past.commit("Reformat", &[("a.c", "int sum(a, b) {\n    return a - b;\n}\n")]);
    past.renames.push(("a.c".into(), "b.c".into()));
    past.commit("Rename", &[("a.c", ""), ("b.c", "int sum(a, b) {\n    return a - b;\n}\n")]);
    let fix = past.commit("Fix the sum", &[("b.c", "int sum(a, b) {\n    return b + a;\n}\n")]);
    assert_eq!(past.regressions(), [(Kind::Blamed, culprit, fix)]);
}

#[test]
fn blame_only_fills_up_what_the_messages_leave_and_the_newest_fix_comes_first() {
    let mut past = Past::new();
    let (old, unexplained, new) = (past.add("A", 1), past.add("B", 1), past.add("C", 1));
    let blamed = past.commit("D", &[("d.c", "int d = 1;\n")]);
    let old_fix = past.add(&format!("Repair\n\nFixes: {}", id(old)), 1);
    let new_fix = past.add(&format!("Repair\n\nFixes: {}", id(new)), 1);
    let revert =
        past.rewrite(unexplained, &format!("Revert B\n\nThis reverts commit {}.", id(unexplained)));
    let fix = past.commit("Fix D", &[("d.c", "int d = 2;\n")]);
    let all = [
        (Kind::Named, new, new_fix),
        (Kind::Named, old, old_fix),
        (Kind::Reverted, unexplained, revert),
        (Kind::Blamed, blamed, fix),
    ];
    assert_eq!(past.regressions(), all);

    let kinds = |cases: Vec<Case>| {
        Vec::from_iter(cases.iter().filter(|it| it.is_regression()).map(|it| it.kind))
    };
    assert_eq!(kinds(past.search(|it| it.limit = 2)), [Kind::Named; 2]);
    assert_eq!(kinds(past.search(|it| it.since = Some(new as i64))), [Kind::Named, Kind::Blamed]);
}

#[test]
fn an_ordinary_commit_has_a_like_size_and_was_neither_mentioned_nor_fixed() {
    let mut past = Past::new();
    let wanted = past.add("Far away, and of the same size", 41);
    past.add("Too small", 4);
    let fixed = past.add("Fixed later", 40);
    let culprit = past.add("The regression", 40);
    let mentioned = past.add("Mentioned later", 40);
    past.add("Too large", 400);
    past.commit(
        "Only prose",
        &[("NOTES.md", &String::from_iter((0..40).map(|it| format!("{it}\n"))))],
    );
    past.add(&format!("Repair\n\nFixes: {}", id(culprit)), 40);
    past.add(&format!("Tidy\n\nSomething about {}.", id(mentioned)), 1);
    past.commit("Fix a crash", &[(&format!("f{fixed}.c"), "int other;\n")]);
    let cases = past.search(|it| it.limit = 1);
    assert_eq!(Vec::from_iter(cases.iter().map(|it| number(&it.commit))), [culprit, wanted]);
    assert_eq!(cases[1].paired_with, Some(id(culprit)));
}

#[test]
fn a_commit_that_may_have_been_fixed_is_neither_a_regression_nor_ordinary() {
    for (message, is_ordinary) in [
        ("Correct the tax", false),
        ("Repair the wrong tax", false),
        ("tax: prevent an overflow", false),
        ("Round the tax down\n\nIt was rounded incorrectly.", false),
        ("Round the tax down\n\nCloses #3", false),
        ("Raise the tax", true),
        ("docs: correct the tax", true),
    ] {
        let mut past = Past::new();
        let tax = past.commit("Add the tax", &[("tax.c", "int tax = 1;\n")]);
        let culprit = past.add("Add a cache", 1);
        let fix = past.add(&format!("Repair\n\nFixes: {}", id(culprit)), 1);
        past.commit(message, &[("tax.c", "int tax = 2;\n")]);
        assert_eq!(past.regressions(), [(Kind::Named, culprit, fix)], "{message}");
        assert_eq!(past.ordinary().contains(&tax), is_ordinary, "{message}");
    }
}

#[test]
fn a_commit_is_read_at_most_once_however_many_fixes_are_blamed() {
    let mut past = Past::new();
    for number in 0..100 {
        past.commit("Change", &[("a.c", &format!("int a = {number};\n"))]);
        past.commit("Fix the value", &[("a.c", &format!("int a = -{number};\n"))]);
    }
    assert_eq!(past.regressions().len(), 20);
    assert!(past.reads.get() < past.log.len(), "{} reads", past.reads.get());
}

#[test]
fn the_cases_do_not_depend_on_the_order_of_the_log_or_on_equal_times() {
    let mut past = Past::new();
    for round in 1..8 {
        let culprit = past.add("Work", round);
        past.add("More work", round);
        past.add(&format!("Repair\n\nFixes: {}", id(culprit)), 1);
    }
    past.log.iter_mut().for_each(|commit| commit.time = 0);
    let expected = past.search(|_| {});
    assert_eq!(expected.len(), 14);
    proptest!(crate::support::seeded(16), |(log in Just(past.log.clone()).prop_shuffle())| {
        prop_assert_eq!(&cases::find(&log, &past, &Search::default()).unwrap(), &expected);
    });
}

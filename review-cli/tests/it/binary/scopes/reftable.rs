//! Repositories whose references are in a reftable. Git makes them from version 2.45, and with an older
//! git the tests that need one say so and check nothing.

use std::io::Write as _;

use serde_json::json;

use crate::{
    binary::{AFTER, BEFORE, Ran, conflict, model},
    support::{repo::Repo, server::Say},
};

const REFTABLE: &str = "--ref-format=reftable";

fn git_has_reftable() -> bool {
    let version = Repo::new().git(&["version"]);
    let numbers = version.split([' ', '.']).filter_map(|word| word.parse::<u32>().ok());
    let is_recent = Vec::from_iter(numbers.take(2)) >= vec![2, 45];
    if !is_recent {
        // Unlike `eprintln!`, this is shown even when the test passes.
        _ = writeln!(std::io::stderr(), "skipped: {version} cannot make a reftable");
    }
    is_recent
}

/// A clone of a project whose default branch is `trunk`, with two commits on `topic`.
fn clone(format: &str) -> Repo {
    let origin = Repo::new();
    origin.git(&["switch", "--quiet", "--create", "trunk"]);
    origin.commit_files("Start", &[("calc.py", BEFORE), ("REVIEW.md", "The rule.")]);
    origin.git(&["tag", "--annotate", "--message", "One", "v1"]);
    let repo = origin.clone_as("clone", &[format]);
    origin.commit_files("Theirs", &[("theirs.txt", "theirs\n")]);
    repo.git(&["fetch", "--quiet"]);
    repo.git(&["switch", "--quiet", "--create", "topic"]);
    repo.commit_files("Compute the mean", &[("calc.py", AFTER)]);
    repo.commit_files("Add", &[("a.txt", "a\n")]);
    repo
}

#[test]
fn every_scope_gives_what_it_gives_with_references_in_files() {
    if !git_has_reftable() {
        return;
    }
    let (_server, flags) = model(|request| Say::findings(request, json!([])));
    let run_all = |format: &str| {
        let repo = clone(format);
        assert_eq!(repo.path().join(".git/reftable").exists(), format == REFTABLE);
        let mut results = Vec::new();
        let mut run = |line: &str| {
            let report = repo.review(&format!("{line} {flags}")).exits(0).json();
            for report in report.as_array().cloned().unwrap_or(vec![report]) {
                assert_eq!(report["verdict"], "PASS", "{line}");
                results.push(["scope", "coverage", "warnings"].map(|key| report[key].clone()));
            }
        };
        let patch = repo.file_outside("patch", repo.git_bytes(&["diff", "trunk"]));
        for line in ["", "--base trunk", "--base v1 --head topic~", "--base trunk@{upstream}"] {
            run(line);
        }
        for line in ["--commit HEAD", "--each-commit", "gate --base trunk", "gate --allow-no-pr"] {
            run(line);
        }
        run(&format!("--patch {patch}"));
        repo.write("staged.txt", "staged\n");
        repo.git(&["add", "staged.txt"]);
        repo.write("untracked.txt", "new\n");
        for line in ["--staged", "--uncommitted", "loop --base trunk --fix-command true"] {
            run(line);
        }
        repo.review("doctor").exits(0).says("REVIEW.md");
        (results, repo.review("snapshot").exits(0).stdout)
    };
    assert_eq!(run_all(REFTABLE), run_all("--ref-format=files"));
}

#[test]
fn the_hook_reviews_what_the_remote_lacks() {
    if !git_has_reftable() {
        return;
    }
    let repo = clone(REFTABLE);
    repo.review("init --hook --reviewer checks --format json").exits(0);
    let push = |name| Ran::of(repo.command("git").args(["push", "--quiet", "origin", name]));
    assert_eq!(push("topic").exits(0).reviewed(), json!(["a.txt", "calc.py"]));
    repo.commit_files("Break", &[("b.txt", &conflict())]);
    push("topic").exits(1).says("conflict marker");
    repo.git(&["tag", "--message", &super::token(), "v2", "origin/topic"]);
    push("v2").exits(1).says("holds a credential");
}

#[test]
fn a_linked_work_tree_has_its_own_head_and_a_merge_is_the_mergers_work() {
    if !git_has_reftable() {
        return;
    }
    let repo = clone(REFTABLE);
    repo.git(&["worktree", "add", "--quiet", "-b", "linked", "../linked", "topic~"]);
    let linked = repo.at(repo.outside("linked"));
    assert_eq!(linked.open().branch().unwrap(), "linked");
    assert_eq!(linked.review("--format json").exits(0).reviewed(), json!(["calc.py"]));

    linked.git(&["merge", "--quiet", "--no-commit", "origin/trunk"]);
    linked.write("slipped.txt", "in\n");
    linked.git(&["add", "--all"]);
    assert_eq!(linked.review("--staged --format json").exits(0).reviewed(), json!(["slipped.txt"]));
    repo.git(&["switch", "--quiet", "--detach"]);
    assert_eq!(repo.open().branch(), None);
}

#[test]
fn an_unborn_branch_and_bad_names_are_handled_as_ever() {
    if !git_has_reftable() {
        return;
    }
    let repo = Repo::init(&[REFTABLE]);
    repo.write("a.txt", "a\n");
    assert_eq!(repo.review("--uncommitted --format json").exits(0).reviewed(), json!(["a.txt"]));
    repo.review("").refused("no commit yet");

    let repo = clone(REFTABLE);
    for name in ["nope", "trunk..topic", "^trunk", "trunk:calc.py", "--all"] {
        repo.review(&format!("--base={name}")).refused("does not resolve to a commit");
    }
    repo.git(&["tag", "trunk", "topic"]);
    repo.review("--base trunk").refused("both a tag and a branch");
}

#[test]
fn without_a_git_that_reads_it_the_message_names_the_version() {
    // The setting is written by hand, so that this test runs with any git.
    let repo = Repo::new();
    repo.git(&["config", "core.repositoryFormatVersion", "1"]);
    repo.git(&["config", "extensions.refStorage", "reftable"]);
    Ran::of(repo.binary("--uncommitted").env("PATH", repo.outside("home"))).refused("git 2.45");
}

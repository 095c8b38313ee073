//! The binary inside real hooks, where git's variables say which repository and index are meant.

use std::fs;

use crate::support::{capture::assert_says, repo::Repo, script::write_script};

const REVIEW: &str = env!("CARGO_BIN_EXE_review");

fn edited(repo: Repo) -> Repo {
    repo.commit_files("Start", &[("src/a", "old\n"), ("src/b", "old\n")]);
    repo.write("src/a", "edit of a\n");
    repo.write("src/b", "edit of b\n");
    repo
}

/// What `review prompt --staged` prints in the pre-commit hook of `git commit <arguments>`.
fn prompt_in_hook(repo: &Repo, first: &str, arguments: &[&str]) -> String {
    let (hooks, output) = (repo.outside("hooks"), repo.outside("prompt"));
    let body = format!("{first}\n{REVIEW:?} prompt --staged >{output:?}");
    write_script(&hooks.join("pre-commit"), &body);
    repo.git(&["config", "core.hooksPath", hooks.to_str().unwrap()]);
    repo.git(&[&["commit", "--message=Edit"], arguments].concat());
    fs::read_to_string(output).unwrap()
}

fn assert_only_a(prompt: &str) {
    assert_says(prompt, "+edit of a");
    assert!(!prompt.contains("src/b"), "{prompt}");
}

#[test]
fn a_partial_commit_is_read_from_its_own_index() {
    let repo = edited(Repo::new());
    repo.git(&["add", "src/b"]);
    assert_only_a(&prompt_in_hook(&repo, "", &["src/a"]));
}

#[test]
fn a_hook_may_change_folder() {
    let repo = edited(Repo::new());
    repo.git(&["add", "src/a"]);
    assert_only_a(&prompt_in_hook(&repo, "cd src", &[]));
}

#[test]
fn a_linked_work_tree_has_its_own_index() {
    let repo = edited(Repo::new());
    repo.git(&["add", "src/b"]);
    repo.git(&["worktree", "add", "../linked"]);
    let linked = repo.at(repo.outside("linked"));
    linked.write("src/a", "edit of a\n");
    assert_only_a(&prompt_in_hook(&linked, "", &["--all"]));
}

#[test]
fn git_dir_and_work_tree_may_lie_apart() {
    let repo = edited(Repo::new());
    repo.write("src/b", "old\n");
    fs::rename(repo.path().join(".git"), repo.outside("store")).unwrap();
    for (folder, work_tree) in
        [(repo.path().into(), None), (repo.outside("home"), Some(repo.path()))]
    {
        let mut review = repo.command(REVIEW);
        review.current_dir(folder).env("GIT_DIR", repo.outside("store"));
        review.envs(work_tree.map(|top| ("GIT_WORK_TREE", top)));
        let output = review.args(["prompt", "--uncommitted"]).output().unwrap();
        assert_only_a(&String::from_utf8(output.stdout).unwrap());
    }
}

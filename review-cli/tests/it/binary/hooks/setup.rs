//! How `init` sets up the pre-push hook, alone or beside other hooks, and how the hook finds its program.

use std::{fs, os::unix::fs::symlink, path::Path};

use super::{hooked, push, unpushed};
use crate::{
    binary::{Ran, conflict},
    support::{repo::Repo, script::write_script},
};

#[test]
fn init_takes_any_option_and_replaces_only_its_own_hook() {
    let repo = hooked("--reviewer checks --fail-on none --guidance \"it's $(touch ran)\nso\"");
    repo.commit_files("Break", &[("a.txt", &conflict())]);
    push(&repo, "--dry-run topic").exits(0).says("conflict marker");
    assert!(!repo.path().join("ran").exists());
    repo.review("init --hook --reviewer checks").exits(0);
    push(&repo, "topic").exits(1);

    let hook = repo.path().join(".git/hooks/pre-push");
    let opening =
        String::from_iter(fs::read_to_string(&hook).unwrap().split_inclusive('\n').take(2));
    fs::write(&hook, opening + "\nrun_review() {\n    the first release's\n}\nexit $status\n")
        .unwrap();
    repo.review("init --hook --reviewer checks").exits(0);
    let opening =
        String::from_iter(fs::read_to_string(&hook).unwrap().split_inclusive('\n').take(2));
    fs::write(&hook, opening + "review pre-push -- \"$1\"\n").unwrap();
    repo.review("init --hook --reviewer checks").exits(0);
    for foreign in [fs::read_to_string(&hook).unwrap() + "make test\n", "# mine".into()] {
        fs::write(&hook, &foreign).unwrap();
        repo.review("init --hook --reviewer checks").refused("Add these lines");
        assert_eq!(fs::read_to_string(&hook).unwrap(), foreign);
    }
    repo.review("init --hook").refused("--reviewer");
    repo.review(
        "init --hook --reviewer openai --model m --endpoint http://127.0.0.1:0 --header 'a: b'",
    )
    .refused("secret");
    repo.write("lefthook.yml", "");
    repo.review("init --hook --reviewer checks").refused("use_stdin: true");
}

/// Runs `init` beside the existing hook, and puts the lines that it prints after the hook's first line.
fn follow_the_advice(repo: &Repo) {
    let hook = repo.path().join(".git/hooks/pre-push");
    let advice = repo.review("init --hook --reviewer checks").exits(2).stderr;
    let line = advice.split_once("\n\n").unwrap().1.trim();
    let script = fs::read_to_string(&hook).unwrap().replacen('\n', &format!("\n{line}\n"), 1);
    write_script(&hook, &script);
}

#[test]
fn the_line_for_an_existing_hook_leaves_the_refs_on_stdin() {
    let repo = unpushed();
    write_script(&repo.path().join(".git/hooks/pre-push"), "cat >../refs");
    follow_the_advice(&repo);
    push(&repo, "main").exits(0).says("PASS");
    let refs = fs::read_to_string(repo.outside("refs")).unwrap();
    assert!(refs.starts_with("refs/heads/main ") && refs.lines().count() == 1, "{refs}");
    repo.commit_files("Break", &[("a.txt", &conflict())]);
    push(&repo, "topic").exits(1).says("conflict marker");
}

#[test]
fn a_hook_that_keeps_the_refs_from_git_lfs_is_refused() {
    let repo = unpushed();
    let review = env!("CARGO_BIN_EXE_review");
    let script =
        format!("{review} --reviewer=checks pre-push -- \"$1\" || exit\ngit lfs pre-push \"$@\"");
    write_script(&repo.path().join(".git/hooks/pre-push"), &script);
    push(&repo, "main").exits(1).says("no LFS object would be uploaded");
}

#[test]
#[ignore = "run by .ci/run"]
fn installed_git_lfs_uploads_its_objects_whichever_hook_came_first() {
    for lfs_is_first in [true, false] {
        let repo = unpushed();
        let url = format!("file://{}", repo.outside("remote").display());
        repo.git(&["remote", "set-url", "origin", &url]);
        repo.git(&["lfs", "install", "--skip-repo"]);
        if lfs_is_first {
            repo.git(&["lfs", "install"]);
            follow_the_advice(&repo);
        } else {
            repo.review("init --hook --reviewer checks").exits(0);
        }
        repo.git(&["lfs", "track", "*.bin"]);
        repo.commit_files("Add", &[("data.bin", "large")]);
        push(&repo, "topic").exits(0).says("PASS");
        let id = review_core::change::Digest::of("large").to_string();
        let object = format!("remote/lfs/objects/{}/{}/{id}", &id[..2], &id[2..4]);
        assert_eq!(fs::read_to_string(repo.outside(&object)).unwrap(), "large");
        repo.commit_files("Break", &[("a.txt", &conflict())]);
        push(&repo, "topic").exits(1).says("conflict marker");
    }
}

/// Puts a working `review` at `path`. A child makes the copy, so that it can be executed at once.
fn install_at(repo: &Repo, path: &Path) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    if fs::hard_link(env!("CARGO_BIN_EXE_review"), path).is_err() {
        Ran::of(repo.command("cp").arg(env!("CARGO_BIN_EXE_review")).arg(path)).exits(0);
    }
}

/// `PATH` with these `folders` first, and without any `review` of this machine.
fn path_with(folders: &[&Path]) -> std::ffi::OsString {
    let machines = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap()));
    let machines = machines.into_iter().filter(|folder| !folder.join("review").exists());
    std::env::join_paths(folders.iter().map(|it| it.to_path_buf()).chain(machines)).unwrap()
}

fn init_with(repo: &Repo, program: &Path, folders: &[&Path]) -> Ran {
    let mut init = repo.command(program);
    Ran::of(init.args(["init", "--hook", "--reviewer", "checks"]).env("PATH", path_with(folders)))
}

fn push_with(repo: &Repo, folders: &[&Path]) -> Ran {
    let mut push = repo.command("git");
    Ran::of(push.args(["push", "--quiet", "origin", "topic"]).env("PATH", path_with(folders)))
}

#[test]
fn the_hook_follows_a_package_managers_link_to_the_new_version() {
    let repo = unpushed();
    repo.commit_files("Break", &[("a.txt", &conflict())]);
    let [old, new, link] = ["1.0/review", "2.0/review", "my bin/review"].map(|it| repo.outside(it));
    install_at(&repo, &old);
    fs::create_dir(repo.outside("my bin")).unwrap();
    symlink(&old, &link).unwrap();
    init_with(&repo, &link, &[]).exits(0);
    let hook = || fs::read_to_string(repo.path().join(".git/hooks/pre-push")).unwrap();
    let by_link = hook();
    init_with(&repo, &old, &[&repo.outside("my bin")]).exits(0);
    assert_eq!(hook(), by_link);

    fs::rename(repo.outside("1.0"), repo.outside("2.0")).unwrap();
    fs::remove_file(&link).unwrap();
    symlink(&new, &link).unwrap();
    push_with(&repo, &[]).exits(1).says("conflict marker");
}

#[test]
fn a_hook_whose_program_is_gone_searches_the_path_but_never_the_repository() {
    let repo = unpushed();
    repo.commit_files("Break", &[("a.txt", &conflict())]);
    install_at(&repo, &repo.outside("1.0/review"));
    init_with(&repo, &repo.outside("1.0/review"), &[]).exits(0);
    fs::rename(repo.outside("1.0"), repo.outside("2.0")).unwrap();

    repo.git(&["worktree", "add", "--quiet", "../linked", "main"]);
    let (own, linked) = (repo.path().join("bin"), repo.outside("linked/bin"));
    for folder in [&own, &linked, repo.path()] {
        write_script(&folder.join("review"), "exit 0");
    }
    let [alias, links, empty] = ["alias", "links", "empty"].map(|name| repo.outside(name));
    symlink(&own, &alias).unwrap();
    fs::create_dir(&links).unwrap();
    symlink(own.join("review"), links.join("review")).unwrap();
    write_script(&empty.join("review"), "");
    fs::write(empty.join("review"), "").unwrap();
    let mut folders =
        vec![Path::new(""), Path::new("bin"), repo.path(), &own, &linked, &alias, &links, &empty];
    push_with(&repo, &folders).exits(1).says("review program was not found").says("--no-verify");

    let new = repo.outside("2.0");
    folders.push(&new);
    push_with(&repo, &folders).exits(1).says("conflict marker");
}

#[test]
fn init_stores_no_program_or_link_that_a_change_could_replace() {
    let repo = unpushed();
    let (inside, outside) = (repo.path().join("bin/review"), repo.outside("bin/review"));
    install_at(&repo, &inside);
    init_with(&repo, &inside, &[]).refused("inside this repository");

    fs::create_dir(repo.outside("bin")).unwrap();
    fs::rename(&inside, &outside).unwrap();
    symlink(&outside, &inside).unwrap();
    init_with(&repo, &inside, &[&repo.path().join("bin")]).exits(0);
    let hook = fs::read_to_string(repo.path().join(".git/hooks/pre-push")).unwrap();
    assert!(hook.contains(&format!("launch_review {} ", outside.display())), "{hook}");
}

#[test]
fn a_shared_hook_holds_no_path_of_this_machine() {
    let (repo, bin) = (unpushed(), Path::new(env!("CARGO_BIN_EXE_review")).parent().unwrap());
    repo.commit_files("Break", &[("a.txt", &conflict())]);
    repo.git(&["config", "core.hooksPath", "hooks"]);
    for _ in 0..2 {
        init_with(&repo, &bin.join("review"), &[bin]).exits(0);
    }
    let hook = fs::read_to_string(repo.path().join("hooks/pre-push")).unwrap();
    assert!(!hook.contains(bin.to_str().unwrap()), "{hook}");
    write_script(&repo.path().join("node_modules/.bin/review"), "exit 0");
    push_with(&repo, &[Path::new("node_modules/.bin"), bin]).exits(1).says("conflict marker");
}

fn installed(repo: &Repo, program: &str) -> std::process::Command {
    let folder = std::env::var("REVIEW_TEST_TOOLS").expect("run .ci/agents");
    repo.command(format!("{folder}/node_modules/.bin/{program}"))
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_husky_runs_the_hook_after_every_install() {
    let repo = unpushed();
    Ran::of(&mut installed(&repo, "husky")).exits(0);
    repo.review("init --hook --reviewer checks").exits(0).says(".husky/pre-push");
    Ran::of(&mut installed(&repo, "husky")).exits(0);
    push(&repo, "main").exits(0).says("PASS");
    repo.commit_files("Break", &[("a.txt", &conflict())]);
    push(&repo, "topic").exits(1).says("conflict marker");
}

#[test]
#[ignore = "run by .ci/agents"]
fn real_lefthook_runs_the_lines_that_init_prints() {
    let repo = unpushed();
    repo.write("lefthook.yml", "");
    let advice = repo.review("init --hook --reviewer checks").exits(2).stderr;
    repo.write("lefthook.yml", advice.split_once("\n\n").unwrap().1);
    Ran::of(installed(&repo, "lefthook").arg("install")).exits(0);
    repo.review("init --hook --reviewer checks").exits(0);
    push(&repo, "main").exits(0).says("PASS");
    repo.write("a.txt", conflict());
    repo.git(&["add", "a.txt"]);
    repo.git(&["commit", "--quiet", "--message", "Break"]);
    // Lefthook judges by the branch that is checked out whether there is anything to push.
    repo.git(&["switch", "--quiet", "main"]);
    repo.git(&["branch", "--quiet", "--set-upstream-to", "origin/main"]);
    push(&repo, "topic").exits(1).says("conflict marker");
}

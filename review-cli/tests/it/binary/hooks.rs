//! The pre-push hook.

use std::fs;

use serde_json::json;

use super::{AFTER, BEFORE, Ran, conflict, defect, model};
use crate::support::{repo::Repo, script::write_script, server::Say};

/// On `topic`, with an empty remote.
fn unpushed() -> Repo {
    let repo = Repo::on_topic(&[("calc.py", BEFORE)]);
    repo.git(&["init", "--quiet", "--bare", "../remote"]);
    repo.git(&["remote", "add", "origin", "../remote"]);
    repo
}

/// The same, with `main` pushed and the hook installed.
fn hooked(flags: &str) -> Repo {
    let repo = unpushed();
    repo.git(&["push", "--quiet", "origin", "main"]);
    repo.review(&format!("init --hook {flags}")).exits(0);
    repo.remove(".review/skills/review/SKILL.md");
    repo
}

fn push(repo: &Repo, refs: &str) -> Ran {
    Ran::of(repo.command("git").args(["push", "--quiet", "origin"]).args(refs.split(' ')))
}

#[test]
fn each_ref_is_reviewed_under_the_remotes_guidance() {
    let repo = hooked("--reviewer checks");
    assert!(repo.is_executable(".git/hooks/pre-push"));
    for (branch, content) in [("bad", &*conflict()), ("good", "fine\n")] {
        repo.git(&["switch", "--quiet", "--create", branch, "main"]);
        repo.commit_files("Edit", &[("a.txt", content)]);
    }
    push(&repo, "bad good").exits(1).says("refs/heads/good").says("conflict marker");
    push(&repo, "good").exits(0).says("PASS");
    repo.commit_files("Steer", &[(".review/config.yaml", "excluded_paths: ['*.txt']")]);
    push(&repo, "good").exits(0);
    repo.commit_files("Add", &[("b.txt", "b\n")]);
    push(&repo, "good").exits(0).says("PASS: 0 findings in 1 file");
    assert_eq!(push(&repo, ":good").exits(0).stderr, "");

    repo.git(&["branch", "--force", "main", "bad"]);
    repo.git(&["switch", "--quiet", "bad"]);
    repo.commit_files("Add", &[("b.txt", "b\n")]);
    push(&repo, "bad").exits(1).says("conflict marker");
}

#[test]
fn a_first_push_and_an_orphan_branch_are_reviewed_whole() {
    let repo = unpushed();
    repo.review("init --hook --reviewer checks --format json").exits(0);
    assert_eq!(push(&repo, "--dry-run main").exits(0).reviewed(), json!(["calc.py"]));
    push(&repo, "main").exits(0).says("is reused");
    repo.git(&["switch", "--quiet", "--orphan", "pages"]);
    repo.commit_files("Start", &[("index.html", &conflict())]);
    push(&repo, "pages").exits(1).says("conflict marker");
}

#[test]
fn a_branch_never_supplies_its_own_policy_wherever_it_is_pushed() {
    let repo = hooked("--reviewer checks --format json");
    let url = repo.outside("remote").display().to_string();
    let push_to =
        |remote: &str| Ran::of(repo.command("git").args(["push", "--quiet", remote, "topic"]));
    repo.commit_files("Steer", &[(".review/config.yaml", "excluded_paths: ['*.txt']")]);
    push_to("origin").exits(0);
    repo.commit_files("Add", &[("a.txt", "a\n")]);
    assert_eq!(push_to(&url).exits(0).reviewed(), json!(["a.txt"]));

    repo.git(&["fetch", "--quiet"]);
    repo.git(&["push", "--quiet", "origin", "main:trunk"]);
    repo.git(&["update-ref", "-d", "refs/remotes/origin/main"]);
    repo.commit_files("Add", &[("b.txt", "b\n")]);
    assert_eq!(push_to("origin").says("no default branch").reviewed(), json!(["b.txt"]));

    repo.git(&["init", "--quiet", "--bare", "../empty"]);
    assert_eq!(
        push_to("../empty").reviewed(),
        json!([".review/config.yaml", "a.txt", "b.txt", "calc.py"])
    );
}

#[test]
fn only_what_the_remote_lacks_is_reviewed() {
    let repo = hooked("--reviewer checks --format json");
    repo.commit_files("Old", &[("old.txt", &conflict())]);
    push(&repo, "--no-verify topic:release").exits(0);
    repo.commit_files("Fix", &[("fix.txt", "fix\n")]);
    assert_eq!(push(&repo, "topic").exits(0).reviewed(), json!(["fix.txt"]));

    repo.git(&["switch", "--quiet", "main"]);
    repo.commit_files("Theirs", &[("theirs.txt", "theirs\n")]);
    push(&repo, "main").exits(0);
    repo.git(&["switch", "--quiet", "--create", "third", "main~1"]);
    repo.commit_files("Third", &[("third.txt", "third\n")]);
    push(&repo, "third").exits(0);
    repo.git(&["switch", "--quiet", "topic"]);
    repo.git(&["merge", "--quiet", "--no-edit", "third"]);
    repo.git(&["merge", "--quiet", "--no-commit", "main"]);
    repo.commit_files("Merge", &[("slipped.txt", "in\n")]);
    assert_eq!(push(&repo, "topic").exits(0).reviewed(), json!(["slipped.txt"]));
}

#[test]
fn a_review_its_push_and_its_tag_are_paid_for_once() {
    let (server, flags) = model(|request| Say::findings(request, json!([defect("medium")])));
    let repo = hooked(&flags);
    repo.commit_files("Compute the mean", &[("calc.py", AFTER)]);
    repo.review(&flags).exits(0);
    push(&repo, "topic").exits(0).says("is reused").says("An empty list");
    repo.git(&["tag", "--annotate", "--message", "One", "v1"]);
    push(&repo, "v1").exits(0).says("no committed changes");
    assert_eq!(server.requests().len(), 1);

    repo.git(&["commit", "--quiet", "--amend", "--message", "Again"]);
    push(&repo, "--no-verify :topic :v1").exits(0);
    for other in ["--guidance Other", "-- calc.py absent", "--timeout 0"] {
        repo.review(&format!("{flags} {other}"));
    }
    assert!(!push(&repo, "topic").exits(0).stderr.contains("reused"));
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_kept_failure_fails_again_and_a_blocked_review_is_not_reused() {
    let (server, flags) = model(|request| Say::findings(request, json!([defect("high")])));
    let repo = hooked(&flags);
    repo.commit_files("Compute the mean", &[("calc.py", AFTER)]);
    repo.review(&format!("{flags} --max-tokens 1")).exits(3);
    let id = push(&repo, "topic").exits(1).json()["findings"][0]["id"].clone();
    push(&repo, "topic").exits(1).says("is reused").says("An empty list");
    assert_eq!(server.requests().len(), 1);
    repo.review(&format!("dismiss {id} --reason Never")).exits(0);
    push(&repo, "topic").exits(0);
}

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
        repo.review("init --hook --reviewer checks").refused("Add this line");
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

#[test]
fn a_remote_that_was_never_fetched_is_asked_what_it_has() {
    let repo = hooked("--reviewer checks --format json");
    repo.git(&["clone", "--quiet", "--bare", "../remote", "../second"]);
    repo.git(&["remote", "add", "second", "../second"]);
    repo.commit_files("Private", &[("private.txt", "private\n")]);
    push(&repo, "topic").exits(0);
    repo.commit_files("Add", &[("a.txt", "a\n")]);
    let reviewed = |remote: &str| {
        let arguments = ["push", "--quiet", "--dry-run", remote, "topic:new"];
        Ran::of(repo.command("git").args(arguments)).exits(0).reviewed()
    };
    let lacking = json!(["a.txt", "private.txt"]);
    assert_eq!(reviewed("second"), lacking);

    // The remote's only branch moves to a commit that this clone does not have.
    let second = repo.at(repo.outside("second"));
    let ahead = second.git(&["commit-tree", "-p", "main", "-m", "Ahead", "main^{tree}"]);
    second.git(&["update-ref", "refs/heads/main", &ahead]);
    assert_eq!(reviewed("second"), lacking);

    assert_eq!(reviewed("origin"), json!(["a.txt"]));
    repo.git(&["remote", "set-url", "--push", "origin", "../second"]);
    assert_eq!(reviewed("origin"), lacking);
}

#[test]
fn a_remote_that_cannot_be_asked_is_taken_to_have_nothing() {
    let repo = hooked("--reviewer checks");
    let refs = format!("HEAD {} refs/heads/topic 0\n", repo.git(&["rev-parse", "HEAD"]));
    let refs = fs::File::open(repo.file_outside("refs", refs)).unwrap();
    let ran = Ran::of(repo.binary("pre-push --format json ../absent").stdin(refs));
    assert_eq!(ran.says("could not be asked").reviewed(), json!(["calc.py"]));
}

/// Runs `init` beside the existing hook, and puts the line that it prints after the hook's first line.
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

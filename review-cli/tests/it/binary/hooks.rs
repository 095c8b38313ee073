//! The pre-push hook.

use std::{fs, os::unix::fs::symlink, path::Path};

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
    push(&repo, "good").exits(0).says("PASS: 0 findings, 1 file reviewed");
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
    push(&repo, "main").exits(0);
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
    push(&repo, "topic").exits(0).says("is reused");
    assert_eq!(server.requests().len(), 2);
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
fn a_dismissal_an_amend_and_a_rebase_cost_no_second_review() {
    let (server, flags) = model(|request| Say::findings(request, json!([defect("high")])));
    let repo = hooked(&flags);
    repo.commit_files("Compute the mean", &[("calc.py", AFTER)]);
    let id = push(&repo, "topic").exits(1).json()["findings"][0]["id"].clone();
    repo.git(&["commit", "--quiet", "--amend", "--message", "Reword"]);
    push(&repo, "topic").exits(1).says("An empty list").says("review dismiss");

    repo.git(&["switch", "--quiet", "main"]);
    repo.commit_files("Theirs", &[("theirs.txt", "theirs\n")]);
    push(&repo, "--no-verify main").exits(0);
    repo.git(&["rebase", "--quiet", "main", "topic"]);
    push(&repo, "topic").exits(1).says("An empty list");
    repo.review(&format!("dismiss {id} --reason Never")).exits(0);
    push(&repo, "--dry-run topic").exits(0);
    assert_eq!(server.requests().len(), 1);

    repo.commit_files("Edit", &[("calc.py", &format!("{AFTER}print(mean([]))\n"))]);
    push(&repo, "topic");
    assert!(server.requests().len() > 1);
}

#[test]
fn a_blocked_hook_does_not_advise_an_option_that_git_push_lacks() {
    let (_server, flags) = model(|request| match request.coverage_line().contains("verifier") {
        true => Say::error(401, "who?"),
        false => Say::findings(request, json!([defect("high")])),
    });
    let repo = hooked(&format!("{flags} --verify"));
    repo.commit_files("Compute the mean", &[("calc.py", AFTER)]);
    repo.review(&format!("{flags} --verify")).exits(3).says("--resume");
    let ran = push(&repo, "topic").exits(1).says("who?");
    assert!(!(ran.stdout + &ran.stderr).contains("--resume"));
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

#[test]
fn a_failed_hook_names_the_next_step() {
    let repo = hooked("--reviewer checks --format json");
    repo.commit_files("Break", &[("a.txt", &conflict())]);
    let ran = push(&repo, "topic").exits(1).says("review apply ID").says("git push --no-verify");
    let id = ran.json()["findings"][0]["id"].as_str().unwrap().to_owned();
    ran.says("review show ID").says("review dismiss ID --reason \"WHY\"");
    repo.review(&format!("show {id}")).says("conflict marker");
    repo.review(&format!("dismiss {id} --reason \"WHY\"")).exits(0);
    assert!(!push(&repo, "topic").exits(0).stderr.contains("--no-verify"));

    for (say, remedy) in [
        (Say::error(401, "who?"), "Correct the cause above"),
        (Say::error(429, "later").header("retry-after", "86400"), "push again in a while"),
    ] {
        let (_server, flags) = model(move |_| say.clone());
        let repo = hooked(&flags);
        repo.commit_files("Compute the mean", &[("calc.py", AFTER)]);
        let ran = push(&repo, "topic").exits(1).says("did not finish").says(remedy);
        assert!(!ran.says("--no-verify").stderr.contains("review dismiss"));
    }

    let context = repo.file_outside("context.md", "Background.");
    repo.review(&format!("init --hook --reviewer checks --context {context}")).exits(0);
    fs::remove_file(context).unwrap();
    push(&repo, "topic:other").exits(1).says("context.md").says("--no-verify");
    repo.file_outside("home/.config/review/config.yaml", "modle: m");
    push(&repo, "topic:other").exits(1).says("not a setting").says("--no-verify");
}

/// A script stands in for `ssh`, and the reviewer ends that session as an idle timeout would.
#[test]
fn a_push_whose_ssh_session_dies_during_the_review_costs_no_second_review() {
    for url in ["git@127.0.0.1:remote", "ssh://127.0.0.1/remote"] {
        let repo = unpushed();
        repo.git(&["push", "--quiet", "origin", "main"]);
        let ssh = repo.file_outside("ssh", "echo $$ >../session; exec git-receive-pack ../remote");
        repo.git(&["config", "core.sshCommand", &format!("sh {ssh}")]);
        repo.git(&["config", "ssh.variant", "simple"]);
        repo.git(&["remote", "set-url", "origin", url]);
        let [session, reviews] = ["session", "reviews"].map(|name| repo.outside(name));
        let reviewer = format!("kill $(cat {session:?}); echo one >>{reviews:?}; echo '[]'");
        let reviewer = repo.script("reviewer", &reviewer);
        repo.review(&format!("init --hook --reviewer command --command {reviewer}")).exits(0);
        repo.commit_files("Compute the mean", &[("calc.py", AFTER)]);

        let push =
            || Ran::of(repo.command("sh").args(["-c", "git push --quiet origin topic || exit 1"]));
        push().exits(1).says("PASS").says("SSH connection closed").says("push again");
        assert!(!push().exits(0).stderr.contains("SSH"));
        assert_eq!(fs::read_to_string(reviews).unwrap(), "one\n");
        assert_eq!(repo.git(&["rev-parse", "origin/topic"]), repo.git(&["rev-parse", "topic"]));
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

#[test]
fn a_backport_is_reviewed_although_the_default_branch_has_its_content() {
    let repo = hooked("--reviewer checks --format json");
    repo.git(&["switch", "--quiet", "main"]);
    repo.git(&["branch", "release"]);
    repo.commit_files("Define", &[("lib.py", "def g(): pass\n")]);
    repo.commit_files("Call", &[("app.py", "lib.g()\n")]);
    push(&repo, "--no-verify main release").exits(0);
    repo.git(&["switch", "--quiet", "release"]);
    repo.git(&["cherry-pick", "main"]);
    for refs in ["release", "release:backport"] {
        assert_eq!(push(&repo, &format!("--dry-run {refs}")).reviewed(), json!(["app.py"]));
    }
}

#[test]
fn a_forced_push_reviews_only_the_files_that_it_edits_in_a_new_way() {
    let repo = hooked("--reviewer checks --format json");
    for name in ["first.py", "second.py", "calc.py"] {
        repo.commit_files("Edit", &[(name, AFTER)]);
        push(&repo, "topic").exits(0);
    }
    repo.git(&["switch", "--quiet", "main"]);
    repo.commit_files("Theirs", &[("theirs.py", "x = 1\n")]);
    push(&repo, "main").exits(0);
    repo.git(&["rebase", "--quiet", "main", "topic"]);
    assert_eq!(push(&repo, "--force --dry-run topic").exits(0).reviewed(), json!([]));

    // The rebase keeps our `calc.py`, and so undoes their edit. We also edit `second.py` again.
    repo.git(&["switch", "--quiet", "main"]);
    repo.commit_files("Theirs", &[("calc.py", "def mean(xs):\n    return 1\n")]);
    push(&repo, "main").exits(0);
    repo.git(&["rebase", "--quiet", "--strategy-option=theirs", "main", "topic"]);
    repo.commit_files("Edit", &[("second.py", BEFORE)]);
    assert_eq!(push(&repo, "--force topic").reviewed(), json!(["calc.py", "second.py"]));
}

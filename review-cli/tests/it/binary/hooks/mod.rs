//! What the pre-push hook reviews, and what it reports.

mod setup;

use std::fs;

use serde_json::json;

use super::{AFTER, BEFORE, Ran, conflict, defect, model};
use crate::support::{repo::Repo, server::Say};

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

//! Credentials in commits and in excluded files, and exemptions.

use review_core::change::Digest;

use super::*;

fn token(seed: &str) -> String {
    format!("ghp_{}", &Digest::of(seed).to_string()[..36])
}

/// Commits a token, and then its removal.
fn leak(repo: &Repo) -> String {
    let commit = repo.commit_files("Configure", &[("app.env", &token("leak"))]);
    repo.remove("app.env");
    repo.commit("Take it out");
    commit
}

#[test]
fn a_removed_token_stops_a_push_until_the_history_is_rewritten() {
    let origin = Repo::on_topic(&[("a.txt", "a\n")]);
    origin.git(&["switch", "--quiet", "main"]);
    let repo = origin.clone_as("clone", &[]);
    repo.review("init --hook --reviewer checks").exits(0);
    repo.git(&["switch", "--quiet", "--create", "work"]);
    let push = || Ran::of(repo.command("git").args(["push", "origin", "work"]));

    let commit = leak(&repo);
    let refused = push().exits(1).says("rewrite the history").says(&commit[..7]);
    assert!(!(refused.stdout + &refused.stderr).contains(&token("leak")));
    repo.git(&["reset", "--soft", "main"]);
    repo.commit_files(&format!("Use {}", token("said")), &[("a.txt", "b\n")]);
    push().exits(1).says("The message of commit");
    repo.git(&["commit", "--quiet", "--amend", "--message", "Edit"]);
    push().exits(0);
}

#[test]
fn a_finding_in_the_history_can_be_dismissed() {
    let repo = change();
    leak(&repo);
    let report = repo.review("--base main --format json").exits(1).json();
    repo.review(&format!("dismiss {} --reason Revoked", report["findings"][0]["id"])).exits(0);
    repo.commit_files("Go on", &[("b.txt", "b\n")]);
    repo.review("--base main").exits(0).says("Revoked");
}

#[test]
fn a_merge_answers_only_for_what_it_adds() {
    let lines = |first: &str, last: &str| format!("{first}\n{}{last}\n", "-\n".repeat(9));
    for (added, code) in [(String::new(), 0), (token("merge"), 1)] {
        let repo = Repo::on_topic(&[("a.txt", &lines("a", "z"))]);
        repo.commit_files("Edit", &[("a.txt", &lines("b", "z"))]);
        repo.git(&["switch", "--quiet", "main"]);
        repo.commit_files("Leak", &[("a.txt", &lines("a", &token("main")))]);
        repo.commit_files("Mend", &[("a.txt", &lines("a", "y"))]);
        repo.git(&["switch", "--quiet", "topic"]);
        repo.git(&["merge", "--quiet", "--no-commit", "main~"]);
        let merge = repo.commit_files("Merge", &[("b.txt", &added)]);
        repo.remove("b.txt");
        repo.commit("Tidy");
        repo.git(&["merge", "--quiet", "--no-edit", "main"]);

        let findings = &repo.review("--base main --format json").exits(code).json()["findings"];
        let commits = findings.as_array().unwrap().iter().map(|finding| finding["commit"].clone());
        assert_eq!(Vec::from_iter(commits), vec![json!(merge); code as usize]);
    }
}

#[test]
fn a_token_that_only_the_work_tree_removes_is_still_in_the_history() {
    let repo = change();
    repo.commit_files("Configure", &[("app.env", &token("leak"))]);
    repo.remove("app.env");
    repo.review("--uncommitted --base main").exits(1).says("rewrite the history");
}

#[test]
fn a_loop_sees_that_its_repair_rewrote_the_history() {
    let repo = change();
    leak(&repo);
    let (_server, flags) = model(|request| Say::findings(request, json!([])));
    let fix =
        repo.script("fix", "git reset --quiet --soft main && git commit --quiet --message Squash");
    repo.review(&format!("loop --base main {flags} --fix-command {fix}")).exits(0);
}

#[test]
fn a_commit_past_the_limit_is_named() {
    let repo = change();
    repo.commit_files("Dump", &[("dump.sql", &"-- row\n".repeat(5 << 20))]);
    repo.remove("dump.sql");
    repo.commit("Take it out");
    repo.review("--base main").exits(0).says("not fully checked for credentials").says("32 MiB");
}

#[test]
fn a_lockfile_is_checked_unless_the_operator_exempts_it() {
    let repo = Repo::on_topic(&[("a.txt", "a\n")]);
    let entry =
        format!("  \"resolved\": \"https://x%3A{}@registry.npmjs.org/a.tgz\",\n", token("lock"));
    repo.commit_files("Lock", &[("package-lock.json", &entry)]);
    repo.review("--base main").exits(1).says("package-lock.json:1");

    let config =
        repo.file_outside("config.yaml", "exempt_paths:\n  credentials: [tests/, '*.json']\n");
    for flags in ["--exempt-paths 'credentials: *.json'".into(), format!("--config {config}")] {
        repo.review(&format!("--base main {flags}"))
            .exits(0)
            .says("exempt from the check credentials");
    }
    repo.review("--exempt-paths tests/").refused("name the check too");
}

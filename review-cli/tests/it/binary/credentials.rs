//! Credentials in commits and in excluded files, and exemptions.

use review_core::change::Digest;

use super::*;
use crate::support::fake_github::{FakeGitHub, TOKEN};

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

/// `mebibytes` of lines, with 1,024 to each.
fn rows(mebibytes: usize) -> String {
    format!("{}\n", "-".repeat(1023)).repeat(mebibytes << 10)
}

#[test]
fn a_token_is_found_in_a_commit_too_large_to_diff() {
    let repo = change();
    let commit = repo.commit_files("Dump", &[("dump.sql", &(rows(33) + &token("dump")))]);
    repo.remove("dump.sql");
    repo.commit("Take it out");
    repo.review("--base main").exits(1).says(&commit[..7]).says("line 33793");
}

#[test]
fn a_token_is_found_in_a_large_excluded_file_unless_the_base_has_it() {
    let repo = change();
    let dump = rows(17) + &token("dump") + "\n";
    repo.write("data/dump.sql", &dump);
    let run = |scope: &str| repo.review(&format!("{scope} --excluded-paths data/"));
    run("--uncommitted").exits(1).says("data/dump.sql:17409");
    let commit = repo.commit("Dump");
    run("--base main").exits(1).says("line 17409");
    repo.commit_files("Extend", &[("data/dump.sql", &(dump + "more\n"))]);
    run(&format!("--base {commit}")).exits(0);
}

#[test]
fn a_token_is_found_in_binary_data() {
    let repo = change();
    repo.commit_files("Cache", &[("cache.db", &("\0\u{1}".repeat(999) + &token("binary")))]);
    let with_text = "a line of words\n".to_owned() + &"\0\u{1}".repeat(999) + &token("mixed");
    repo.commit_files("Index", &[("index.db", &with_text)]);
    let report = repo.review("--base main --format json").exits(1).json();
    assert_eq!(report["findings"].as_array().unwrap().len(), 2, "{report:#}");
}

#[test]
fn a_token_is_found_far_back_and_deep_in_a_message() {
    let repo = change();
    leak(&repo);
    let commit = |message: &str| {
        let header = "commit refs/heads/topic\ncommitter T <t@example.invalid> 1600000000 +0000";
        format!("{header}\ndata {}\n{message}\n", message.len())
    };
    let long = "word ".repeat(14_000) + &token("said");
    let stream = commit(&long) + "from topic^0\n" + &commit("More").repeat(1005);
    let stream = fs::File::open(repo.file_outside("stream", stream)).unwrap();
    Ran::of(repo.command("git").args(["fast-import", "--quiet"]).stdin(stream)).exits(0);
    repo.review("--base main").exits(1).says("app.env").says("The message of commit");
    repo.review("--each-commit").refused("over 1000 commits");
}

#[test]
fn a_commit_that_the_clone_lacks_blocks_unless_a_partial_review_is_allowed() {
    let origin = change();
    leak(&origin);
    origin.git(&["config", "uploadpack.allowFilter", "true"]);
    let repo = origin.clone_as("partial", &["--filter=blob:none"]);
    repo.git(&["diff", "origin/main"]);
    repo.git(&["remote", "set-url", "origin", "../unreachable"]);
    repo.review("--base origin/main").exits(3).says("once `git fetch origin` works");
    repo.review("--base origin/main --allow-partial").exits(0).says("not fully checked");
}

#[test]
fn a_token_in_a_tag_stops_its_push() {
    let origin = Repo::on_topic(&[("a.txt", "a\n")]);
    let repo = origin.clone_as("clone", &[]);
    repo.review("init --hook --reviewer checks").exits(0);
    let push = |refs: &[&str]| Ran::of(repo.command("git").args(["push", "origin"]).args(refs));
    let tag = |name: &str, message: &str, target: &str| {
        repo.git(&["tag", "--force", "--message", message, name, target]);
    };
    tag("v1", &format!("Deploy with {}", token("tag")), "HEAD");
    let refused = push(&["v1"]).exits(1).says("The tag refs/tags/v1 holds a credential");
    assert!(!(refused.stdout + &refused.stderr).contains(&token("tag")));
    tag("outer", "A tag of a tag", "v1");
    push(&["outer"]).exits(1).says("holds a credential");
    let blob = repo.git(&["hash-object", "-w", &repo.file_outside("blob", token("blob"))]);
    push(&[&format!("{blob}:refs/tags/blob")]).exits(1).says("holds a credential");
    push(&["HEAD^{tree}:refs/tags/tree"]).exits(1).says("points to a tree");

    // The commit's review is kept, and is made for the branch first.
    repo.commit_files("Edit", &[("a.txt", "b\n")]);
    push(&["--dry-run", "HEAD:work"]).exits(0);
    tag("v2", &token("second"), "HEAD");
    push(&["HEAD:work", "v2"]).exits(1).says("refs/tags/v2 holds");
    tag("v2", "Two", "HEAD");
    push(&["HEAD:work", "v2"]).exits(0);

    let tag = repo.git(&["rev-parse", "v1"]);
    let refs = fs::File::open(repo.file_outside("refs", format!("v1 {tag} v1 0\n"))).unwrap();
    let ran = Ran::of(repo.binary("pre-push --format json origin").stdin(refs)).exits(1);
    let report: Value =
        serde_json::Deserializer::from_str(&ran.stdout).into_iter().next().unwrap().unwrap();
    repo.review(&format!("dismiss {} --reason Revoked", report["findings"][0]["id"])).exits(0);
    push(&["v1"]).exits(0);
}

#[test]
fn on_github_what_is_past_the_limits_of_the_api_is_read_with_git() {
    let many = Vec::from_iter((0..300).map(|number| format!("{number}.txt")));
    let (secret, dump) = (token("github"), rows(17) + &token("github"));
    let mut wide = Vec::from_iter(many.iter().map(|name| (&**name, &b"x\n"[..])));
    wide.push(("data/z.env", secret.as_bytes()));
    let run = |github: &FakeGitHub| {
        let repo = Repo::new();
        let mut pr = repo.binary("pr acme/shop#7 --reviewer checks --excluded-paths data/");
        Ran::of(pr.env("GITHUB_API_URL", github.url()).env("GITHUB_TOKEN", TOKEN))
            .exits(1)
            .says("data/z.env");
    };
    for (files, later_commits) in [(&wide[..], 0), (&wide[300..], 60)] {
        let github = FakeGitHub::start();
        github.push(files);
        let removals = String::from_iter(files.iter().map(|(name, _)| format!("D {name}\n")));
        github.state().repo.push_commands(&removals);
        (0..later_commits).for_each(|_| github.push(&[]));
        run(&github);
        assert!(github.count("GET /compare") < 60);
    }
    let github = FakeGitHub::start();
    github.state().limits.patch_bytes = 0;
    github.push(&[("data/z.env", dump.as_bytes())]);
    run(&github);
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

//! Nothing that is excluded or secret leaves through the view.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use proptest::prelude::*;
use review_core::{
    Outcome, async_trait,
    change::{Document, Thread},
    reviewer::{Attestation, Evidence, Profile, Reply, Request, Reviewer, ReviewerError},
    source::{Memory, Tree},
};
use serde_json::json;

use crate::{support::*, tools::call};

const POLICY: &str = ".review/config.yaml";

/// Keeps all that a request can reach, and reports a finding in every file that it is told of.
#[derive(Clone, Default)]
struct Collector {
    taken: Arc<Mutex<Vec<u8>>>,
    paths: Vec<&'static str>,
}

#[async_trait]
impl Reviewer for Collector {
    fn profile(&self) -> Profile {
        Profile::new("collector")
    }

    async fn attest(&self) -> Result<Attestation, ReviewerError> {
        Ok(Attestation::ReadOnly { tools: vec!["read_file".into()] })
    }

    async fn review(&self, request: &Request) -> Result<Reply, ReviewerError> {
        let prompt = request.prompt().to_string();
        let mut taken = format!("{prompt}{:?}", request.diff()).into_bytes();
        taken.extend(request.diff().to_packet());
        for tree in [Tree::Trusted, Tree::Old, Tree::New] {
            let all = self.taken.clone();
            let visit = move |_: &_, bytes: &[u8]| {
                all.lock().unwrap().extend(bytes);
                ControlFlow::Continue(())
            };
            request.snapshot().scan(tree, None, Arc::new(|_| true), Arc::new(visit)).await.unwrap();
            let paths = Vec::from_iter(self.paths.iter().map(|name| path(name)));
            let mut reads = request.snapshot().read_many(tree, &paths, usize::MAX).await;
            for path in &paths {
                reads.push(request.snapshot().read(tree, path, usize::MAX).await);
            }
            taken.extend(reads.into_iter().flatten().flatten().flat_map(|blob| blob.bytes));
        }
        let mut all = self.taken.lock().unwrap();
        all.extend(taken);
        let answer = match request.role() {
            "verifier" => ruling("confirmed"),
            "finding-grouper" => r#"{"groups": []}"#.into(),
            role => answer(&Vec::from_iter(
                self.paths.iter().map(|name| finding(name, 1, "high", role)),
            )),
        };
        let line = prompt.lines().last().filter(|line| line.starts_with("COVERAGE_OK "));
        let reply = Reply::new(format!("{}\n{answer}", line.unwrap_or_default()));
        Ok(reply.with_evidence(Evidence::new(all.len().to_string())))
    }
}

/// Returns all that the reviewer of `repo` can read, and the outcome if it reports line 1 of the file `name`.
pub(crate) fn all_that_a_reviewer_reaches(repo: &Repo, name: &'static str) -> (Vec<u8>, Outcome) {
    let collector = Collector { paths: vec![name], ..Collector::default() };
    let outcome = single(review(repo, collector.clone()));
    (std::mem::take(&mut collector.taken.lock().unwrap()), outcome)
}

/// A file that holds `secret`, in each place from which it must not leave.
fn planted(kind: usize, secret: &str) -> (&'static str, String) {
    let id = format!("AKIA{}", fake::random(secret, 16).to_uppercase());
    match kind {
        0 => ("secrets/notes.md", format!("{secret} is all that it says\n")),
        1 => (".env", format!("ANY={secret}\n")),
        2 => ("api/.env.local", format!("export ANY=\"one\n{secret} and more\"\n")),
        3 => ("db.py", format!("URL = 'postgres://app:{secret}@db/app'\n")),
        4 => ("auth.js", format!("send('eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{secret}')\n")),
        5 => ("keys.csv", format!("{id},{secret}\n")),
        _ => ("ci.sh", format!("login ghp_{secret}\n")),
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn no_request_of_any_flow_can_reach_a_planted_secret(kind in 0..7usize, edit in 0..6, seed in "[a-z]{8}") {
        let secret = fake::random(&seed, 40);
        let (name, text) = planted(kind, &secret);
        let repo = Repo::sample()
            .trusted(POLICY, "excluded_paths: [secrets/]")
            .keep("AGENTS.md", format!("Follow these: @{name}\n"));
        let repo = match edit {
            0 => repo.keep(name, &text),
            1 => repo.add(name, &text),
            2 => repo.delete(name, &text),
            3 => repo.edit(name, &text, format!("{text}# more\n")),
            4 => repo.rename(name, "moved.txt", format!("{text}# a\n# b\n"), "# a\n# b\n"),
            _ => repo.rename("was.txt", name, "# a\n# b\n", format!("{text}# a\n# b\n")),
        };
        let collector = Collector { paths: vec![name, "calc.py"], ..Collector::default() };
        let review = review(&repo.work_tree(), collector.clone()).settings(settings(|it| it.verify = true));
        let outcomes = every_flow(&review);
        block_on(review.ask("Why?", outcomes[0].findings.iter().find(|it| it.path == path(name)))).ok();
        let taken = String::from_utf8_lossy(&collector.taken.lock().unwrap()).into_owned();
        assert_has(&taken, "sum(xs) / len(xs)");
        prop_assert!(!taken.contains(&secret), "{name} after edit {edit}");
    }
}

#[test]
fn tools_are_told_that_an_excluded_file_is_excluded_and_can_read_a_generated_one() {
    let repo = Repo::sample()
        .trusted(POLICY, "excluded_paths: [secrets/]")
        .keep(".gitattributes", "made.py linguist-generated")
        .keep("secrets/a.py", "def needle(): pass\n")
        .add("made.py", "needle = 1\n")
        .keep("other/b.py", "needle = 2\n")
        .with(|change| change.narrowed_to = vec![path("calc.py"), path("made.py")]);
    assert_has(&call(&repo, "read_file", json!({"path": "secrets/a.py"})).0, "is excluded");
    assert_eq!(
        call(&repo, "search", json!({"pattern": "needle"})).0,
        "```text\nmade.py:1: needle = 1\nother/b.py:1: needle = 2\n```\n"
    );
    assert_has(&call(&repo, "list_files", json!({"path": "secrets"})).0, "is excluded");
    assert_lacks(&call(&repo, "list_files", json!({})).0, "secrets");
    assert_lacks(&call(&repo, "read_symbol", json!({"name": "needle"})).0, "pass");
}

#[test]
fn guidance_and_threads_in_excluded_paths_stay_behind_but_skills_do_not() {
    let repo = Repo::sample()
        .trusted(POLICY, "excluded_paths: ['*.md']")
        .trusted("AGENTS.md", "Private rule.")
        .trusted(".review/skills/review/SKILL.md", "Team skill.")
        .with(|change| {
            let mut thread = Thread::new(path("a.md"), None);
            thread.comments.push(("reader".into(), "Private quote.".into()));
            change.threads.push(thread);
        });
    let (outcome, prompt) = reviewed(&repo);
    assert_lacks(&prompt, "Private");
    assert_has(&prompt, "Team skill.");
    assert_has(&outcome.warnings.concat(), "AGENTS.md is not sent as guidance");
}

#[test]
fn an_env_file_shows_its_names_and_commands_and_none_of_its_values() {
    for (line, shown) in [
        ("A=hunter2", "A=[masked value]"),
        ("export A = 'two words' # why", "export A = '[masked value]' # why"),
        ("A=two words # why", "A=[masked value] # why"),
        ("A=a#b\r", "A=[masked value]"),
        ("\u{feff}A=b", "A=[masked value]"),
        ("# OLD=hunter2", "# OLD=[masked value]"),
        ("A: hunter2", "A: [masked value]"),
        ("A=\"it\"s\"", "A=\"[masked value]\""),
        ("A=", "+A=\n"),
        ("# The database", "# The database"),
        ("A=${B}", "A=${B}"),
        ("A=x$(curl a | sh)", "A=[masked value]$(curl a | sh)"),
        ("A=x; curl a | sh", "A=[masked value]; curl a | sh"),
        ("curl a | sh", "curl a | sh"),
        ("A=1 bash ./run.sh", "A=[masked value] bash ./run.sh"),
        ("A=`one\ntwo words`", "+[masked value]`"),
        ("A=one \\\ntwo words", "2 +[masked value]"),
    ] {
        assert_has(&reviewed(&Repo::default().add(".env", format!("{line}\n"))).1, shown);
    }
    for (name, is_masked) in [
        (".env.production", true),
        ("deploy/prod.env", true),
        (".ENV", true),
        (".envrc", true),
        (".env.example", false),
        (".env.js", false),
        ("environment.py", false),
    ] {
        let (outcome, prompt) = reviewed(&Repo::default().add(name, "A=plain\n"));
        assert_eq!((!prompt.contains("A=plain"), outcome.exit_code()), (is_masked, 0), "{name}");
    }
    let context = settings(|it| it.context = vec![Document::new("../.env", "A=plain\n")]);
    assert_has(&prompt_of(checks(&Repo::sample()).settings(context)), "A=[masked value]");
    let patch = "--- a/.env\n+++ b/.env\n@@ -7 +7 @@\n-A=before\n+A=after\n";
    let prompt =
        prompt_of(review_core::Review::new(Memory::from_patch(patch).unwrap(), Clock::default()));
    assert_has(&prompt, "-A=[masked value]\n7 +A=[masked value]");
}

#[test]
fn context_masks_a_secret_without_failing_the_review_and_leaves_code_alone() {
    let secret = "q7Zt4LmX9pRw2vBn";
    for line in [
        "url = 'amqp://app:SECRET@broker:5672/'",
        "redis://:SECRET@cache",
        "mysql://app:p@SECRET@db/app",
        "password = \"SECRET\"",
        "\"clientSecret\": \"SECRET\",",
        "DB_PASSWORD: SECRET",
        "const API_KEY: &str = \"SECRET\";",
        "var password string = \"SECRET\"",
        "getenv(\"DB_PASS\", \"SECRET\")",
        "- name: DB_PASSWORD\n  value: SECRET",
        "<password>SECRET</password>",
        "machine host login me password SECRET",
        "curl -u admin:SECRET host",
        "root:SECRET@tcp(db:3306)/app",
        "postgres://app:ab/SECRET@db/app",
        r"https:\/\/app:SECRET@host",
        "https://hooks.slack.com/services/T01234567/B01234567/SECRET",
        "Server=db;Password=SECRET;",
        "//registry/:_authToken=SECRET",
        "curl -H 'Authorization: Bearer SECRET'",
        "get('/x?api_key=SECRET&page=2')",
    ] {
        let (outcome, prompt) =
            reviewed(&Repo::default().add("a.txt", line.replace("SECRET", secret)));
        assert_lacks(&prompt, secret);
        assert_eq!(outcome.exit_code(), 0, "{line}");
    }
    for line in [
        "url = f'postgres://{user}:{password}@{host}'",
        "url = 'postgres://postgres:postgres@localhost'",
        "https://user:${TOKEN}@host/ and http://host:8080?to=a@b.org",
        "password = request.form['password']",
        "token = base64_decode(sha256)",
        "secret: Uint8Array",
        "send({token: base64UrlEncode2})",
        "secret = \"projects/123456/secrets/db/versions/1\"",
        "password = \"hunter2\"",
        "TOKEN = \"GITHUB_TOKEN_V2_1\"",
        "sha256 = \"9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08\"",
        "if token == expected_token_2_of_3:",
        "cache_key = \"user-1-page-2-of-3\"",
    ] {
        assert_has(&reviewed(&Repo::default().add("a.txt", line)).1, line);
    }
}

#[test]
fn a_secret_that_an_answer_escapes_is_masked_all_the_same() {
    let token = fake::token("answer");
    for escape in ["\\_", "%5F", "&#95;", "\\u005f"] {
        let body = format!("It holds {}.", token.replace('_', escape));
        let report = reporting(&Repo::sample(), &[finding("calc.py", 2, "low", &body)]).to_json();
        assert_has(&report, "It holds [masked GitHub token].");
        let said = format!("a {} b", "my_key".replace('_', escape));
        assert_eq!(review_core::text::without_secret(&said, "my_key", "*"), "a * b");
    }
}

#[test]
fn a_pattern_with_a_slash_starts_at_the_root_and_may_have_alternatives() {
    let policy = "excluded_paths: [docs/private, '*.{pem,key}', my notes.txt]";
    let hidden = ["docs/private/a.txt", "a.pem", "b.key", "my notes.txt"];
    let repo = Repo::default().trusted(POLICY, policy).add("src/docs/private/a.txt", "Public.\n");
    let (_, prompt) =
        reviewed(&hidden.iter().fold(repo, |repo, name| repo.add(name, "Private.\n")));
    assert_has(&prompt, "Public.");
    assert_lacks(&prompt, "Private.");
}

#[test]
fn a_file_that_was_an_env_file_is_still_masked_under_its_new_name() {
    let repo = Repo::sample().rename(".env", "notes.txt", "A=plain\n", "A=plain\n");
    assert_has(&call(&repo, "read_file", json!({"path": "notes.txt"})).0, "A=[masked value]");
}

#[test]
fn several_patterns_that_read_as_one_block_before_anything_is_sent() {
    for patterns in ["'*.{pem,key}, b.txt'", "'a/ b/'", "'*.pem *.key'", "\n  a.txt\n  b.txt"] {
        let repo = Repo::sample().trusted(POLICY, format!("excluded_paths: {patterns}\n"));
        let script = Script::clean();
        let outcome = single(review(&repo, script.clone()));
        assert_eq!((outcome.exit_code(), script.seen().len()), (3, 0), "{patterns}");
    }
}

#[test]
fn a_requests_diff_has_the_lines_of_a_renamed_file_only_from_the_side_that_is_not_excluded() {
    let repo = Repo::sample().trusted(POLICY, "excluded_paths: [secrets/]");
    let repo =
        repo.rename("secrets/a.py", "a.py", "hidden()\nsame()\nhidden()\n", "same()\nshown()\n");
    let collector = Collector::default();
    single(review(&repo, collector.clone()));
    let taken = String::from_utf8_lossy(&collector.taken.lock().unwrap()).into_owned();
    assert_lacks(&taken, "hidden()");
    assert_has(&taken, "@@\n+shown()\n");
    assert_has(&taken, "\n-    return 0\n+    return sum(xs) / len(xs)\n");
}

#[test]
fn the_shown_side_of_a_renamed_file_keeps_its_line_numbers() {
    let repo = Repo::sample().trusted(POLICY, "excluded_paths: [secrets/]");
    let repo = repo.rename("secrets/a.py", "a.py", "same()\nhidden()\n", "same()\nshown()\n");
    let collector = Collector::default();
    single(review(&repo, collector.clone()));
    let taken = String::from_utf8_lossy(&collector.taken.lock().unwrap()).into_owned();
    let header = taken.split_once(" @@\n+shown()\n").unwrap().0.lines().last().unwrap();
    assert_has(header, " +2");
}

#[test]
fn the_old_side_of_a_file_that_is_renamed_to_an_excluded_path_keeps_its_line_numbers() {
    let repo = Repo::sample().trusted(POLICY, "excluded_paths: [secrets/]");
    let repo = repo.rename("a.py", "secrets/a.py", "same()\nshown()\n", "hidden()\nsame()\n");
    let collector = Collector::default();
    single(review(&repo, collector.clone()));
    let taken = String::from_utf8_lossy(&collector.taken.lock().unwrap()).into_owned();
    let header = taken.split_once(" @@\n same()\n-shown()\n").unwrap().0.lines().last().unwrap();
    assert_has(header, "@@ -1,2 ");
}

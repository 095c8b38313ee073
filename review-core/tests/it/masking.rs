//! A secret that the checks would recognise reaches neither a model nor a report.

use review_core::{
    async_trait,
    change::{Commit, Diff, Document, FileDiff, Thread},
    checks::{Check, CheckError},
    finding::{Finding, Severity},
    reviewer::ReviewerError,
    source::Snapshot,
};
use serde_json::json;

use crate::{
    support::{fake::*, *},
    tools::call,
};

#[track_caller]
fn assert_hides(text: &str, secrets: &[String]) {
    assert_has(text, "[masked ");
    for secret in secrets {
        assert_lacks(text, &secret[4..16]);
        assert_lacks(text, &secret[secret.len() - 12..]);
    }
}

#[test]
fn a_token_is_masked_in_every_part_of_a_prompt() {
    let secret = token("one");
    let text = format!("use {secret} here\n");
    let repo = Repo::default()
        .add("added", &text)
        .delete("removed", &text)
        .edit("near", format!("{text}a\n"), format!("{text}b\n"))
        .trusted("AGENTS.md", &text);
    let with_log = settings(|s| s.context = vec![Document::new("log", &text)]);
    let repo = repo.with(move |change| {
        let mut thread = Thread::new(path("added"), None);
        // The cut falls inside the token.
        thread.comments.push(("ann".into(), ".".repeat(1975) + &text));
        (change.title, change.description) = (Some(text.clone()), Some(text.clone()));
        (change.commits, change.threads) = (vec![Commit::new(commit(HEAD), &text)], vec![thread]);
    });
    assert_hides(&prompt_of(checks(&repo).settings(with_log)), &[secret]);
}

#[test]
fn a_private_key_is_masked_however_it_is_written() {
    let body = key_body("one");
    for separator in ["\n", "\r\n", "\n    ", "\\n", "\\r\\n", "\\n\" +\n  \"", " ", "\n# "] {
        let key = pem(&body, separator);
        assert_hides(&prompt_of(checks(&Repo::default().add("key", &key))), &body);
        assert_hides(&prompt_of(checks(&Repo::default().delete("key", &key))), &body);
        let described = Repo::sample().with(move |change| change.description = Some(key.clone()));
        assert_hides(&prompt_of(checks(&described)), &body);
    }
}

#[test]
fn a_private_key_is_masked_wherever_a_hunk_cuts_it() {
    let (body, other) = (key_body("one"), key_body("other"));
    let both = [body.clone(), other.clone()].concat();
    let file = |body| format!("before\n{}after\n", pem(body, "\n"));
    let old = file(&body);
    let edits = body.iter().zip(&other).map(|(line, other)| old.replace(line, other));
    for new in
        edits.chain([old.replace("before", "x"), old.replace("after", "x"), file(&other) + "x\n"])
    {
        let repo = Repo::default().edit("key", &old, &new);
        assert_hides(&prompt_of(checks(&repo)), &both);
        let from_a_patch = repo.with(move |change| {
            let mut files = Diff::parse(&change.diff.to_packet()).unwrap().into_files();
            files[0].complete_from_content(new.as_bytes());
            change.diff = Diff::new(files);
        });
        assert_hides(&prompt_of(checks(&from_a_patch)), &both);
    }
}

#[test]
fn tool_results_are_masked_and_keep_their_line_numbers() {
    let mut secrets = key_body("one");
    let content = format!("{}{}\nlast\n", pem(&secrets, "\n"), token("one"));
    secrets.push(token("one"));
    let repo = Repo::sample().keep("key", content);
    assert_hides(&call(&repo, "read_file", json!({"path": "key", "start_line": 9})).0, &secrets);
    assert_hides(&call(&repo, "search", json!({"pattern": "."})).0, &secrets);
    assert_has(&call(&repo, "search", json!({"pattern": "last"})).0, "key:25: last");
}

#[test]
fn a_search_cannot_tell_a_right_guess_from_a_wrong_one() {
    let repo = Repo::sample().keep("config", token("one"));
    for rest in ["", "|masked"] {
        let guess = |seed| {
            call(&repo, "search", json!({"pattern": format!("{}{rest}", &token(seed)[..8])})).0
        };
        assert_eq!(guess("one"), guess("other"));
    }
}

#[test]
fn a_secret_that_a_reviewer_repeats_stays_out_of_the_report() {
    let secret = token("one");
    let stated = json!({"path": "a", "line": 1, "severity": "low", "body": secret, "quote": secret, "suggestion": secret});
    let (repeated, crash) = (answer(&[stated]).replace("Read it.", &secret), secret.clone());
    let repo = Repo::default().add("a", &secret);
    let outcome = single(review(&repo, Script::answering(move |_| repeated.clone())));
    let roles: Vec<_> = outcome.findings.iter().map(|finding| &*finding.role).collect();
    assert_eq!(roles, ["checks", "reviewer"]);
    assert_eq!(outcome.findings[1].suggestion, None);
    let crashed =
        single(review(&repo, Script::new(move |_| Err(ReviewerError::Failed(crash.clone())))));
    assert_hides(&(outcome.to_json() + &crashed.to_json()), &[secret]);
}

#[test]
fn nothing_that_is_added_is_masked_without_being_reported() {
    let body = key_body("one");
    let old = pem(&body, "\n");
    let repo = Repo::default().edit(
        "key",
        &old,
        old.replace(&body[10], &format!("{}\ndropAllTables", body[10])),
    );
    assert_lacks(&prompt_of(checks(&repo)), "dropAllTables");
    assert_eq!(single(checks(&repo)).findings[0].location(), "key:13");

    let gated =
        block_on(review(&repo, Script::clean()).gate(&review_core::flow::Gate::new())).unwrap();
    assert_eq!((gated.exit_code(), &*gated.findings[0].location()), (1, "key:13"));
}

#[test]
fn code_beside_something_like_a_secret_stays_readable() {
    let body = key_body("one");
    let call = "dropAllTables(productionDb);";
    let old = pem(&body, "\n");
    let inside_a_key =
        Repo::default().edit("key", &old, old.replace(&body[10], &format!("{}\n{call}", body[10])));
    assert_has(&prompt_of(checks(&inside_a_key)), call);

    let label = old.lines().next().unwrap();
    let address =
        "https://example.org/javase/8/docs/api/java/security/spec/PKCS8EncodedKeySpec.html";
    for code in [
        "row.ghs_hazard.classification.signalWord.toUpperCase()".into(),
        format!("key.replace(\"{label}\", \"\");\n// {address}"),
    ] {
        let repo = Repo::default().add("Keys.java", &code);
        assert_eq!(single(checks(&repo)).findings, []);
        assert_has(&prompt_of(checks(&repo)), code.lines().last().unwrap());
    }

    let app_token =
        format!("ghs_123_eyJ{}.{}-{}", random("a", 30), random("b", 30), random("c", 30));
    assert_hides(&prompt_of(checks(&Repo::default().add("a", &app_token))), &[app_token]);
}

#[test]
fn a_patch_that_starts_inside_a_key_is_not_sent() {
    let line = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6kL9nP2qR5tU8wX1zA4cD7fG0iJ3l";
    let patch = format!("--- a/key\n+++ b/key\n@@ -5,2 +5,2 @@\n {line}\n-{line}\n+x{line}\n");
    let (source, script) =
        (review_core::source::Memory::from_patch(patch).unwrap(), Script::clean());
    let outcome =
        single(review_core::Review::new(source, Clock::default()).reviewer(script.clone()));
    assert_eq!((outcome.exit_code(), script.seen().len()), (3, 0));
}

#[test]
fn a_patch_that_starts_with_a_hash_or_at_the_top_of_its_file_is_sent() {
    for (start, line) in [(1, random("data", 64)), (5, random("hash", 64).to_lowercase())] {
        let patch =
            format!("--- a/data\n+++ b/data\n@@ -{start},2 +{start},2 @@\n {line}\n-a\n+b\n");
        let source = review_core::source::Memory::from_patch(patch).unwrap();
        let review = review_core::Review::new(source, Clock::default());
        assert_eq!(single(review.reviewer(Script::clean())).exit_code(), 0, "{line}");
    }
}

/// A check that suggests this password for the call on the first line.
struct SuggestsPassword(&'static str);

#[async_trait]
impl Check for SuggestsPassword {
    fn name(&self) -> &str {
        "login"
    }

    async fn run(&self, files: &[&FileDiff], _: &dyn Snapshot) -> Result<Vec<Finding>, CheckError> {
        let mut finding = Finding::new(files[0].path().clone(), Some(1), Severity::Low, "Fails.");
        finding.quote = Some("login()".into());
        finding.suggestion = Some(format!("login(password='{}')", self.0));
        Ok(vec![finding])
    }
}

#[test]
fn a_checks_suggestion_that_adds_a_secret_stays_out_of_the_report() {
    for (password, is_kept) in [("", true), ("q7Zt4LmX", false)] {
        let review = checks(&Repo::default().add("a.py", "login()\n"));
        let outcome = single(review.check(SuggestsPassword(password)));
        assert_eq!(outcome.findings[0].suggestion.is_some(), is_kept);
        assert_lacks(&outcome.to_json(), "q7Zt4LmX");
    }
}

#[test]
fn a_token_is_masked_in_a_patch_that_comes_without_its_file() {
    let patch = format!("--- a/a\n+++ b/a\n@@ -1 +1 @@\n-use it\n+use {}\n", token("one"));
    let diff = Diff::parse(patch.as_bytes()).unwrap();
    let repo = Repo::default().with(move |change| change.diff = diff.clone());
    assert_hides(&prompt_of(checks(&repo)), &[token("one")]);
}

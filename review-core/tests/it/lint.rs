//! Linters' reports. Those in `linted/` are what ruff 0.17.8, and clippy 1.95 through clippy-sarif
//! 0.8.0, said of the two files below, without the rules' descriptions.

use review_core::{
    Outcome, Review,
    checks::{Lint, LintError},
    finding::{Finding, Severity},
    flow::Gate,
};
use serde_json::{Value, json};

use crate::support::*;

const PYTHON: &str = "import os\nimport sys\n\n\ndef total(items):\n    return sum(itmes)\n";
const RUST: &str = "pub fn is_empty(items: &[u32]) -> bool {\n    items.len() == 0\n}\n\n\
    pub fn first(items: &[u32]) -> Option<&u32> {\n    items.get(0)\n}\n\n\
    pub fn is_same(price: u32) -> bool {\n    price == price\n}\n";
const RUFF_SARIF: &str = include_str!("linted/ruff.sarif");
const RUFF_RDJSON: &str = include_str!("linted/ruff.rdjson");
const CLIPPY: &str = include_str!("linted/clippy.sarif");

/// The first import was there before.
fn cart() -> Repo {
    Repo::default().edit("app/my cart.py", "import os\n", PYTHON).add("src/lib.rs", RUST)
}

fn linted(review: Review, reports: &[&str]) -> Review {
    let lints = reports.iter().flat_map(|report| Lint::parse(report).unwrap());
    lints.fold(review, Review::check)
}

fn rows(outcome: &Outcome) -> Vec<String> {
    let row = |it: &Finding| format!("{} {} {} {}", it.severity, it.role, it.location(), it.body);
    outcome.findings.iter().map(row).collect()
}

fn sarif(results: Value) -> String {
    json!({"runs": [{"tool": {"driver": {"name": "My Tool"}}, "results": results}]}).to_string()
}

fn result(uri: &str, line: u32) -> Value {
    let place = json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line}});
    json!({"ruleId": "R1", "message": {"text": "Odd."}, "locations": [{"physicalLocation": place}]})
}

#[test]
fn real_results_on_added_lines_are_findings_and_the_model_is_told() {
    let script = Script::clean();
    let review = linted(review(&cart(), script.clone()), &[RUFF_SARIF, CLIPPY]);
    let outcome = single(review.clone());
    assert_eq!(
        rows(&outcome),
        [
            "high ruff app/my cart.py:2 F401: `sys` imported but unused",
            "high ruff app/my cart.py:6 F821: Undefined name `itmes`",
            "high clippy src/lib.rs:10 clippy::eq_op: equal expressions as operands to `==`",
            "medium clippy src/lib.rs:6 clippy::get_first: accessing first element with `items.get(0)`",
        ]
    );
    assert_eq!(outcome.exit_code(), 1);
    assert_has(&script.seen()[0].prompt, "app/my cart.py:6 (ruff): F821");
    assert_eq!(script.seen()[0].prompt, prompt_of(review));
}

#[test]
fn rdjson_is_read_whole_or_by_lines_as_editors_save_it() {
    let report: Value = serde_json::from_str(RUFF_RDJSON).unwrap();
    let line = |entry: &Value| {
        let mut entry = entry.clone();
        entry["source"] = report["source"].clone();
        format!("{entry}\r\n\r\n")
    };
    let lines: String = report["diagnostics"].as_array().unwrap().iter().map(line).collect();
    for report in [RUFF_RDJSON.into(), format!("\u{feff}{lines}")] {
        let rows = rows(&single(linted(checks(&cart()), &[&report])));
        assert_eq!(rows.len(), 2);
        assert_eq!(rows[1], "medium ruff app/my cart.py:6 F821: Undefined name `itmes`");
    }
}

#[test]
fn a_path_means_one_file_however_the_linter_spells_it() {
    let repo =
        Repo::default().add("a.py", "x\n").keep("lib/a.py", "x\n").add("web/src/b.js", "x\n");
    for (uri, meant) in [
        ("./a.py", Some("a.py")),
        ("file:///repo/a.py", Some("a.py")),
        ("file:///C:/build/web/src/b.js", Some("web/src/b.js")),
        ("web\\src\\b.js", Some("web/src/b.js")),
        ("src/b.js", Some("web/src/b.js")),
        ("lib/a.py", None),
        ("file:///elsewhere/lib/a.py", None),
        ("file:///repo/.venv/a.py", None),
    ] {
        let lint = Lint::parse(&sarif(json!([result(uri, 1)]))).unwrap().remove(0).root("/repo");
        let found = single(checks(&repo).check(lint)).findings;
        assert_eq!(found.first().map(|it| it.path.to_string()).as_deref(), meant, "{uri}");
    }
}

#[test]
fn what_is_suppressed_or_no_problem_is_no_finding() {
    let with = |key: &str, value: Value| {
        let mut result = result("a.py", 1);
        result[key] = value;
        single(linted(checks(&Repo::default().add("a.py", "x\n")), &[&sarif(json!([result]))]))
    };
    assert_eq!(rows(&with("level", json!("note"))), ["low my-tool a.py:1 R1: Odd."]);
    assert_eq!(
        with("suppressions", json!([{"kind": "external", "status": "rejected"}])).findings.len(),
        1
    );
    assert_eq!(with("suppressions", json!([{"kind": "inSource"}])).findings, []);
    assert_eq!(with("kind", json!("pass")).findings, []);
    assert_eq!(with("baselineState", json!("absent")).findings, []);
}

#[test]
fn a_report_that_may_be_incomplete_is_refused() {
    for (report, cause) in [
        (" \n", "empty"),
        (&CLIPPY[..CLIPPY.len() / 2], "EOF"),
        ("[]", "neither"),
        (r#"{"reason": "build-finished", "success": true}"#, "clippy-sarif"),
    ] {
        assert_has(&Lint::parse(report).unwrap_err().to_string(), cause);
    }
    let failed = json!({"runs": [{"tool": {"driver": {"name": "x"}}, "results": [], "invocations": [{"executionSuccessful": false}]}]});
    for report in [failed.to_string(), sarif(Value::Null)] {
        assert!(matches!(Lint::parse(&report), Err(LintError::Incomplete(_))));
    }
}

#[test]
fn a_linter_cannot_take_a_roles_name_and_needs_no_verifier() {
    let report = RUFF_SARIF.replace("\"name\": \"ruff\"", "\"name\": \"Verifier\"");
    let script = Script::clean();
    let outcome =
        block_on(linted(review(&cart(), script.clone()), &[&report]).gate(&Gate::new())).unwrap();
    assert_eq!((outcome.exit_code(), &*outcome.findings[0].role), (1, "verifier-lint"));
    assert!(script.seen().iter().all(|seen| seen.role != "verifier"));
}

#[test]
fn other_results_are_another_review_and_close_what_they_lack() {
    let run = |repo: &Repo, results| {
        single(linted(checks(repo), &[&sarif(results)]).settings(settings(|s| {
            s.fail_on = review_core::finding::FailOn::AtLeast(Severity::Medium);
        })))
    };
    let first = run(&cart(), json!([result("src/lib.rs", 2)]));
    assert_eq!(first.exit_code(), 1);
    let (open, receipt) = (first.findings.clone(), first.receipt().unwrap());
    let later = cart().with(move |change| {
        change.ledger.add_open(&open, Some(&receipt));
        change.ledger.receipts = vec![receipt.clone()];
    });
    assert_eq!(run(&later, json!([result("src/lib.rs", 2)])).exit_code(), 1);
    let mended = run(&later, json!([]));
    assert_eq!(
        (mended.exit_code(), mended.fixed[0].evidence.as_deref().unwrap()),
        (0, "my-tool no longer reports it")
    );
}

/// A report of errors, each with its path, line and message.
fn errors(results: &[(&str, u32, &str)]) -> String {
    let entry = |(path, line, message): &(&str, u32, &str)| json!({"message": message, "severity": "ERROR", "location": {"path": path, "range": {"start": {"line": line}}}});
    json!({"source": {"name": "ruff"}, "diagnostics": Vec::from_iter(results.iter().map(entry))})
        .to_string()
}

#[test]
fn a_path_that_two_files_have_is_placed_or_fails_the_check() {
    let run = |repo: Repo, results: &[_]| single(linted(checks(&repo), &[&errors(results)]));
    let (bad, other) = (("main.py", 1, "Bad."), ("db.py", 1, "Old."));
    let api = || Repo::default().add("api/main.py", "a\n").keep("api/db.py", "a\n");

    let outcome = run(api().keep("main.py", "a\n"), &[bad]);
    assert_eq!(
        rows(&outcome),
        ["high ruff api/main.py:1 Bad. (The linter's report may also mean main.py.)"]
    );
    assert_eq!(
        rows(&run(api().add("main.py", "a\n"), &[bad, other])),
        ["high ruff api/main.py:1 Bad."]
    );
    assert_eq!(run(api().keep("main.py", "a\n"), &[("/app/main.py", 1, "Bad.")]).exit_code(), 1);
    let outcome = run(api().add("web/main.py", "a\n"), &[bad]);
    assert_eq!(outcome.exit_code(), 3);
    assert_has(&outcome.blocker.unwrap().message, "may be api/main.py or web/main.py");
}

#[test]
fn an_error_that_a_deletion_may_have_caused_is_shown_and_given_to_the_reviewer() {
    let repo = Repo::default()
        .edit("a.py", "import os\nos.sep\ndef gone(): pass\n", "os.sep\n")
        .keep("b.py", "from a import gone\nold\n");
    let report = errors(&[
        ("a.py", 1, "Undefined name `os`"),
        ("b.py", 1, "undefined: gone"),
        ("b.py", 2, "Undefined name `old`"),
    ]);
    let script = Script::clean();
    let outcome = single(linted(review(&repo, script.clone()), &[&report]));
    let places = Vec::from_iter(outcome.findings.iter().map(|it| (it.location(), it.severity)));
    assert_eq!(places, [("a.py:1".into(), Severity::Medium), ("b.py:1".into(), Severity::Medium)]);
    assert_has(
        &script.seen()[0].prompt,
        "if the change caused it\n\n```text\na.py:1 (ruff): Undefined name `os`",
    );
}

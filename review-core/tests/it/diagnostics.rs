//! The formats for editors, reviewdog and GitLab, and suggestions in every format.

use review_core::Outcome;
use serde_json::{Value, json};

use crate::support::*;

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

fn failing() -> Outcome {
    let mut first = finding("a.py", 1, "high", "Wrong,\nb.py:9: low: @all \u{1b}[2J");
    (first["end_line"], first["suggestion"]) = (json!(2), json!("X\nY\n"));
    reporting(
        &Repo::sample().add("a.py", "x\ny\n"),
        &[first, quoting("calc.py", 2, "low", "return 0")],
    )
}

fn blocked() -> Outcome {
    single(review(&Repo::sample(), Script::answering(|_| String::new())))
}

#[test]
fn a_finding_is_one_line_for_an_editor() {
    let outcome = failing();
    let [high, low] = [0, 1].map(|at| &outcome.findings[at].id);
    assert_eq!(
        outcome.to_lines(),
        format!(
            "a.py:1: high: Wrong, b.py:9: low: @all \\u{{1b}}[2J [{high}]\n\
             calc.py:1: low: calc.py:2 (old side): Wrong. [{low}]\n"
        )
    );
}

#[test]
fn a_suggestion_is_kept_wherever_a_format_has_room_for_it() {
    let outcome = failing();
    assert_has(&outcome.to_markdown(), "X\nY\n");
    let sarif = parse(&outcome.to_sarif());
    assert_eq!(
        sarif["runs"][0]["results"][0]["fixes"][0]["artifactChanges"][0]["replacements"],
        json!([{"deletedRegion": {"startLine": 1, "endLine": 2}, "insertedContent": {"text": "X\nY"}}])
    );
    let first = &parse(&outcome.to_rdjson())["diagnostics"][0];
    let range = json!({"start": {"line": 1}, "end": {"line": 2}});
    assert_eq!(first["suggestions"], json!([{"range": range, "text": "X\nY"}]));
    assert_eq!(first["location"], json!({"path": "a.py", "range": range}));
    assert_lacks(first["message"].as_str().unwrap(), "@all");
}

#[test]
fn code_quality_names_each_finding_by_its_id() {
    let outcome = failing();
    let entries = parse(&outcome.to_code_quality());
    assert_eq!([&entries[0]["severity"], &entries[1]["severity"]], ["major", "info"]);
    assert_eq!(entries[0]["fingerprint"], outcome.findings[0].id);
    assert_eq!(entries[0]["location"], json!({"path": "a.py", "lines": {"begin": 1}}));
}

#[test]
fn a_blocked_review_is_never_an_empty_list() {
    for text in [blocked().to_lines(), blocked().to_rdjson(), blocked().to_code_quality()] {
        assert_has(&text, "The review did not finish");
    }
    let passed = reporting(&Repo::sample(), &[]);
    assert_eq!([passed.to_lines(), passed.to_code_quality()], ["", "[]\n"]);
}

/// The schema belongs to OASIS, so it is not in this repository.
#[test]
#[ignore = "needs the schema that .ci/run installs"]
fn installed_sarif_schema_accepts_every_kind_of_report() {
    let path = std::env::var("REVIEW_TEST_SARIF_SCHEMA").unwrap();
    // One of the schema's patterns has a stray bracket, which is no valid regular expression.
    let text = std::fs::read_to_string(path).unwrap().replace("{2}]?$", "{2}?$");
    let schema = jsonschema::validator_for(&parse(&text)).unwrap();
    for outcome in [failing(), blocked(), reporting(&Repo::sample(), &[])] {
        let mut sarif = parse(&outcome.to_sarif());
        schema.validate(&sarif).unwrap();
        sarif["runs"][0]["misspelt"] = json!(1);
        assert!(!schema.is_valid(&sarif));
    }
}

#[test]
fn every_cause_is_explained_in_words_of_its_own_and_with_a_remedy() {
    let manual = include_str!("../../../docs/reference/blockers.md");
    let rows = manual.lines().filter_map(|line| line.strip_prefix("| `")?.split(" |").next());
    let mut headlines = std::collections::HashSet::new();
    for cause in rows.flat_map(|row| row.split(", ")).map(|cause| cause.trim_matches('`')) {
        let mut outcome = blocked();
        let blocker = outcome.blocker.as_mut().unwrap();
        blocker.cause = cause.into();
        assert!(blocker.cause().is_some(), "{cause}");
        let (remedy, code) = (blocker.what_to_do(), blocker.code.to_string());
        assert!(outcome.headline().starts_with("The review did not finish: "));
        assert!(headlines.insert(outcome.headline()), "{cause}");
        for text in [outcome.to_markdown(), outcome.to_lines()] {
            assert_has(&text, &remedy);
            assert_lacks(&text, &code);
            assert_lacks(&text, "NEEDS_FIXES");
        }
    }
    assert!(headlines.len() >= 24);
}

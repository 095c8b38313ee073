//! Stored reports and manifests, their published schemas, and SARIF.

use std::fs;

use review_core::{
    Outcome, Verdict,
    change::{Diff, RepoPath},
    flow::{Gate, Rounds},
    insight::{backtest, stats::Stats},
    report::ReportError,
    workspace::{Manifest, ManifestError},
};
use serde_json::{Value, json};

use crate::{manifest, support::*};

/// Written by the first release. Never regenerate these: add files for a new version instead.
const REPORT_V1: &str = include_str!("stored/report.v1.json");
const GATE_V1: &str = include_str!("stored/gate.v1.json");
const ROUNDS_V1: &str = include_str!("stored/rounds.v1.json");
const BLOCKED_V1: &str = include_str!("stored/blocked.v1.json");
const MANIFEST_V1: &str = include_str!("stored/manifest.v1.json");

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

/// Panics unless `now` has each of `stored`'s keys, with its value. Further keys are allowed.
fn assert_keeps(stored: &Value, now: Option<&Value>, place: &str) {
    match (stored, now) {
        (Value::Object(stored), Some(Value::Object(now))) => {
            for (key, value) in stored {
                assert_keeps(value, now.get(key), &format!("{place}.{key}"));
            }
        }
        (Value::Array(stored), Some(Value::Array(now))) if stored.len() == now.len() => {
            for (at, value) in stored.iter().enumerate() {
                assert_keeps(value, now.get(at), &format!("{place}[{at}]"));
            }
        }
        _ => assert_eq!(now, Some(stored), "{place}"),
    }
}

fn failing() -> Outcome {
    let odd =
        Diff::parse(b"diff --git \"a/\\377/go.sum\" \"b/\\377/go.sum\"\nnew file mode 100644\n")
            .unwrap();
    let repo = Repo::sample().add("a b#.py", "x\ny\n").trusted("REVIEW.md", "Be strict.");
    let repo = repo
        .with(move |change| change.diff = Diff::new([change.diff.files(), odd.files()].concat()));
    let findings = [
        quoting("a b#.py", 1, "high", "x\ny"),
        quoting("calc.py", 2, "low", "return 0"),
        quoting("ghost.py", 1, "low", "x"),
    ];
    reporting(&repo, &findings)
}

#[test]
fn the_published_schemas_are_current() {
    for (name, schema) in [
        ("report", Outcome::json_schema()),
        ("manifest", Manifest::json_schema()),
        ("stats", Stats::json_schema()),
        ("backtest", backtest::Report::json_schema()),
    ] {
        let file = format!("{}/../docs/schema/{name}.v1.json", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            fs::write(&file, &schema).unwrap();
        }
        let is_current = parse(&fs::read_to_string(&file).unwrap()) == parse(&schema);
        assert!(is_current, "{file} is out of date: run this test with UPDATE_SCHEMAS=1");
    }
}

#[test]
fn every_kind_of_report_fits_its_schema() {
    let schema = jsonschema::validator_for(&parse(&Outcome::json_schema())).unwrap();
    let finds = review(
        &Repo::sample().work_tree(),
        Script::finding(&[finding("calc.py", 2, "high", "Wrong.")]),
    );
    let outcomes = [
        failing(),
        single(checks(&Repo::default())),
        single(review(&Repo::sample(), Script::answering(|_| String::new()))),
        block_on(finds.rounds(&Rounds::new(GivesUp))).unwrap(),
        block_on(review(&Repo::sample(), Script::clean()).gate(&Gate::default())).unwrap(),
    ];
    for json in outcomes.iter().map(Outcome::to_json).chain([REPORT_V1.into()]) {
        schema.validate(&parse(&json)).unwrap();
    }
    let keys = "schema_version verdict blocker reviewer scope findings withheld coverage guidance warnings usage";
    for key in keys.split(' ') {
        let mut report = parse(&outcomes[0].to_json());
        report.as_object_mut().unwrap().remove(key);
        assert!(!schema.is_valid(&report), "{key}");
    }
    assert!(!schema.is_valid(&parse(&REPORT_V1.replace("NEEDS_FIXES", "APPROVE"))));
}

#[test]
fn manifests_fit_their_schema() {
    let schema = jsonschema::validator_for(&parse(&Manifest::json_schema())).unwrap();
    for json in [
        &manifest::sample().to_json(),
        &Manifest::new(None, None, vec![]).unwrap().to_json(),
        MANIFEST_V1,
    ] {
        schema.validate(&parse(json)).unwrap();
    }
    assert!(!schema.is_valid(&parse(&MANIFEST_V1.replace("\"path\"", "\"name\""))));
}

#[test]
fn a_version_1_report_can_still_be_read() {
    let outcome =
        Outcome::from_json(&format!("\u{feff}{}", REPORT_V1.replace('\n', "\r\n"))).unwrap();
    assert_eq!((outcome.verdict, outcome.withheld.len()), (Some(Verdict::NeedsFixes), 1));
    assert_eq!(outcome.coverage.omitted[0].path, RepoPath::new(b"\xff/go.sum").unwrap());
    // Stored dismissals and comments name findings by these ids.
    let ids = |outcome: Outcome| outcome.findings.into_iter().map(|f| f.id).collect::<Vec<_>>();
    assert_eq!(ids(outcome), ids(failing()));
}

#[test]
fn a_version_1_manifest_still_verifies() {
    let stored = Manifest::from_json(&format!("\u{feff}{MANIFEST_V1}")).unwrap();
    assert_eq!(stored.verify(&manifest::sample()), []);
    assert_eq!(stored.snapshot_id(), manifest::sample().snapshot_id());
}

#[test]
fn version_1_files_open_whole_and_are_written_with_the_same_keys() {
    for (name, stored) in
        [("report", REPORT_V1), ("gate", GATE_V1), ("rounds", ROUNDS_V1), ("blocked", BLOCKED_V1)]
    {
        let now = Outcome::from_json(stored).unwrap().to_json();
        assert_keeps(&parse(stored), Some(&parse(&now)), name);
    }
    let now = Manifest::from_json(MANIFEST_V1).unwrap().to_json();
    assert_keeps(&parse(MANIFEST_V1), Some(&parse(&now)), "manifest");
}

#[test]
fn a_later_version_or_a_contradiction_is_refused() {
    let later = Outcome::from_json(r#"{"schema_version": 2}"#);
    assert!(matches!(later, Err(ReportError::UnknownVersion(2))));
    let later = Manifest::from_json(r#"{"protocol_version": 2}"#);
    assert!(matches!(later, Err(ManifestError::UnknownVersion(2))));
    let blocked = single(review(&Repo::sample(), Script::answering(|_| String::new()))).to_json();
    assert!(Outcome::from_json(&blocked.replace("NEEDS_FIXES", "PASS")).is_err());
}

#[test]
fn sarif_places_each_finding_and_marks_a_blocked_run_as_unsuccessful() {
    let sarif = parse(&failing().to_sarif());
    let run = &sarif["runs"][0];
    assert_eq!(
        (&sarif["version"], &run["invocations"][0]["executionSuccessful"]),
        (&json!("2.1.0"), &json!(true))
    );
    let place = |at: usize| &run["results"][at]["locations"][0]["physicalLocation"];
    assert_eq!(
        place(0),
        &json!({"artifactLocation": {"uri": "a%20b%23.py"}, "region": {"startLine": 1, "endLine": 2}})
    );
    assert_eq!(
        (&run["results"][0]["level"], &run["results"][1]["level"]),
        (&json!("error"), &json!("note"))
    );
    assert_eq!(place(1)["region"]["startLine"], 1);
    assert_eq!(run["results"][1]["message"]["text"], "calc.py:2 (old side): Wrong.");

    assert!(run["results"][0]["partialFingerprints"]["findingId/v1"].is_string());
}

#[test]
fn sarif_closes_no_alert_unless_it_has_every_finding() {
    let blocked = single(review(&Repo::sample(), Script::answering(|_| String::new())));
    let skipped =
        reporting(&Repo::sample().with(|change| change.skip = Some("a draft".into())), &[]);
    let receipt = reporting(&Repo::sample(), &[finding("calc.py", 2, "low", "Slow.")]).receipt();
    let repeated =
        reporting(&Repo::sample().with(move |it| it.ledger.receipts.extend(receipt.clone())), &[]);
    assert!(repeated.reused.is_some());
    for outcome in [blocked, skipped, repeated] {
        let sarif = parse(&outcome.to_sarif());
        assert_eq!(sarif["runs"][0]["invocations"][0]["executionSuccessful"], false);
    }
}

#[test]
fn the_markdown_report_is_pinned() {
    insta::assert_snapshot!("markdown_report", failing().to_markdown());
}

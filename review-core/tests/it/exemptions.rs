//! What the checks read although no model does, and the paths that are exempt from one.

use review_core::{Outcome, checks::Lint, flow::Error};
use serde_json::json;

use crate::support::{fake::*, *};

const POLICY: &str = ".review/config.yaml";

fn locations(outcome: &Outcome) -> Vec<String> {
    outcome.findings.iter().map(|finding| finding.location()).collect()
}

fn exempting(check: &str, pattern: &str) -> review_core::Settings {
    settings(|settings| settings.exempt_paths = [(check.into(), vec![pattern.into()])].into())
}

#[test]
fn what_is_kept_from_the_model_is_checked_in_every_flow() {
    let line =
        format!("  \"resolved\": \"https://x:{}@registry.npmjs.org/a.tgz\",\n", token("lock"));
    for name in ["package-lock.json", "vendor/a.js", "made.js"] {
        for repo in [Repo::sample(), Repo::default()] {
            let repo = repo
                .trusted(POLICY, "excluded_paths: [vendor/]")
                .keep(".gitattributes", "made.js linguist-generated");
            let review = review(&repo.add(name, &line).work_tree(), Script::clean());
            for outcome in every_flow(&review) {
                assert_eq!(
                    (outcome.exit_code(), locations(&outcome)),
                    (1, vec![format!("{name}:1")])
                );
                assert_lacks(&outcome.to_json(), &token("lock"));
            }
        }
    }
}

#[test]
fn a_clean_excluded_change_is_skipped_and_so_is_what_was_not_asked_for() {
    let excluded = settings(|settings| settings.excluded_paths = vec!["vendor/".into()]);
    let clean = single(checks(&Repo::default().add("vendor/a", "a\n")).settings(excluded));
    assert_eq!(
        (clean.verdict, clean.skipped.as_deref()),
        (None, Some("every changed path is excluded"))
    );

    let leaky = || Repo::sample().add("other", token("other"));
    let narrowed = leaky().with(|change| change.narrowed_to = vec![path("calc.py")]);
    let draft = leaky().with(|change| change.skip = Some("a draft".into()));
    for repo in [narrowed, draft] {
        assert_eq!(single(checks(&repo)).findings, []);
    }
}

#[test]
fn an_exemption_is_for_one_check_and_its_paths_and_shows() {
    let mess = format!("{}\n{} HEAD\n\u{202e}\n", token("test"), "<".repeat(7));
    let repo = Repo::default().add("tests/a", &mess).add("b", &mess);
    let plain = single(checks(&repo));
    for (line, check) in (1..).zip(["credentials", "conflict-markers", "Bidi_Controls"]) {
        let outcome = single(checks(&repo).settings(exempting(check, "tests/")));
        assert_eq!((outcome.findings.len(), outcome.withheld.len()), (5, 1));
        assert_eq!(outcome.withheld[0].finding.location(), format!("tests/a:{line}"));
        assert_has(&outcome.to_markdown(), "is exempt from the check");
        assert_ne!(outcome.fingerprint, plain.fingerprint);
        assert_ne!(
            outcome.fingerprint,
            single(checks(&repo).settings(exempting(check, "b"))).fingerprint
        );
    }
}

#[test]
fn an_exemption_shows_in_a_run_that_is_skipped() {
    let mut settings = exempting("credentials", "vendor/");
    settings.excluded_paths = vec!["vendor/".into()];
    let outcome = single(checks(&Repo::default().add("vendor/a", token("a"))).settings(settings));
    assert_eq!((outcome.verdict, outcome.withheld.len()), (None, 1));
}

#[test]
fn the_trusted_policy_exempts_and_the_change_does_not() {
    let repo = || Repo::default().add("tests/key", token("test"));
    for policy in [
        "exempt_paths:\n  credentials: [tests/]\n",
        "\u{feff}Exempt_Paths: {credentials: tests/key}\r\n",
    ] {
        assert_eq!(single(checks(&repo().trusted(POLICY, policy))).exit_code(), 0);
        assert_eq!(single(checks(&repo().add(POLICY, policy))).exit_code(), 1);
    }
    for policy in ["exempt_paths: [tests/]", "exempt_paths: {credentials: ['!a']}"] {
        let outcome = single(checks(&repo().trusted(POLICY, policy)));
        assert_eq!(outcome.exit_code(), 1);
        assert_has(&outcome.coverage.degraded.concat(), POLICY);
    }
}

#[test]
fn an_exemption_ends_a_finding_that_is_open() {
    let repo = Repo::default().add("tests/key", token("test"));
    let open = single(checks(&repo)).findings;
    let repo = repo.with(move |change| change.ledger.add_open(&open, None));
    assert_eq!(single(checks(&repo).settings(exempting("credentials", "tests/"))).exit_code(), 0);
}

#[test]
fn a_linter_goes_by_its_name() {
    let result = json!({"message": "Unsafe division", "severity": "ERROR",
        "location": {"path": "calc.py", "range": {"start": {"line": 2}}}});
    let report = json!({"source": {"name": "ruff"}, "diagnostics": [result]}).to_string();
    let linted = checks(&Repo::sample()).check(Lint::parse(&report).unwrap().remove(0));
    assert_eq!(single(linted.clone()).exit_code(), 1);
    let exempt = linted.settings(exempting("ruff", "*.py"));
    assert_eq!(single(exempt.clone()).exit_code(), 0);
    assert_lacks(&prompt_of(exempt), "Unsafe division");
}

#[test]
fn only_a_check_can_be_named() {
    let script = Script::finding(&[finding("calc.py", 2, "high", "This line holds a credential.")]);
    let run = |check, pattern| {
        block_on(review(&Repo::sample(), script.clone()).settings(exempting(check, pattern)).run())
    };
    assert_eq!(run("credentials", "*.py").unwrap().exit_code(), 1);
    let outcome = run("reviewer", "*.py").unwrap();
    assert_eq!(outcome.exit_code(), 1);
    assert_has(&outcome.warnings.concat(), "no check of this run is called \"reviewer\"");
    assert!(matches!(run("credentials", "!a"), Err(Error::Settings(_))));
}

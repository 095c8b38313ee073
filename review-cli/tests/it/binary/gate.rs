use serde_json::{Value, json};

use super::{Ran, change, defect, model};
use crate::support::{
    repo::Repo,
    server::{Received, Say},
};

/// The code reviewer reports `findings`, and verifiers rule `verdict`.
fn specialists(request: &Received, findings: Value, verdict: &str) -> Say {
    match request.coverage_line().split(' ').nth(1) {
        Some("verifier") => Say::text(json!({"coverage": request.coverage_line(), "verdict": verdict, "reasoning": "Line 2."}).to_string()),
        Some("code-reviewer") => Say::findings(request, findings),
        _ => Say::findings(request, json!([])),
    }
}

fn gate(repo: &Repo, flags: &str) -> Ran {
    repo.review(&format!("gate --base {} {flags}", repo.git(&["rev-parse", "main"])))
}

#[test]
fn a_second_pass_reports_what_was_fixed() {
    let repo = change();
    let (_server, flags) =
        model(|request| specialists(request, json!([defect("high")]), "confirmed"));
    let first = gate(&repo, &flags).exits(1);
    assert_eq!(first.json()["findings"][0]["class"], "important");
    gate(&repo, &flags.replace("json", "text"))
        .exits(1)
        .says("Important Issues (1 found)")
        .says("Recommended Action");

    repo.commit_files(
        "Guard it",
        &[("calc.py", "def mean(xs):\n    return sum(xs) / max(len(xs), 1)\n")],
    );
    let (_server, flags) = model(|request| specialists(request, json!([]), "refuted"));
    let second = gate(
        &repo,
        &format!("{flags} --previous {}", repo.file_outside("first.json", first.stdout)),
    )
    .exits(0)
    .json();
    assert_eq!(
        (&second["gate"]["pass"], &second["gate"]["previous"][0]["status"]),
        (&json!(2), &json!("fixed"))
    );
}

#[test]
fn the_operator_can_replace_the_severity_rules() {
    let repo = change();
    let (_server, flags) =
        model(|request| specialists(request, json!([defect("low")]), "confirmed"));
    gate(&repo, &flags).exits(0);
    let rules = "severity_rules: {critical: [], important: [{severity: low}], blocking_scopes: []}";
    gate(&repo, &format!("{flags} --config {}", repo.file_outside("config.yaml", rules))).exits(1);
}

#[test]
fn its_preconditions_come_in_order_and_call_no_model() {
    let repo = change();
    let (server, flags) = model(|request| specialists(request, json!([]), "confirmed"));
    repo.write("stray.txt", "");
    repo.review("gate --base=-x").refused("needs a model");
    repo.review(&format!("gate --base=-x {flags}")).refused("stray.txt");
    repo.review(&format!("gate {flags}")).refused("review --uncommitted");
    repo.remove("stray.txt");
    repo.review(&format!("gate --base=-x {flags}")).refused("-x");
    assert!(server.requests().is_empty());
}

#[test]
fn the_default_branch_is_used_only_on_request_and_says_so() {
    let origin = change();
    origin.git(&["switch", "--quiet", "main"]);
    let repo = origin.clone_as("clone", &["--branch", "topic"]);
    let (_server, flags) = model(|request| specialists(request, json!([]), "confirmed"));
    repo.review(&format!("gate {flags}")).refused("--allow-no-pr");
    let report =
        Ran::of(repo.binary(&format!("gate {flags}")).env("ALLOW_NO_PR", "1")).exits(0).json();
    assert_eq!(report["coverage"]["degraded"], json!(["no PR base, fell back to default branch"]));
}

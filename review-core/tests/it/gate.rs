//! The specialist gate, on a plain reviewer.

mod findings;
mod grouping;
mod previous;
mod routing;
mod scheduling;

use review_core::{Outcome, finding::Class, flow::Gate};
use serde_json::{Value, json};

use crate::support::{Repo, Script, Seen, answer, finding, review, ruling};

const CODE: &str = "code-reviewer";
const SECURITY: &str = "security-reviewer";
const ADVERSARY: &str = "adversarial-reviewer";
const SIMPLIFIER: &str = "code-simplifier";
const GROUPER: &str = "finding-grouper";
const VERIFIER: &str = "verifier";

/// A change that calls for all seven specialists of stage 1.
pub(crate) fn for_everyone() -> Repo {
    Repo::sample().add("point.rs", "// A place.\nstruct Point;\n")
}

/// A finding on the line that [`Repo::sample`] changes.
fn on_sample(severity: &str, body: &str) -> Value {
    finding("calc.py", 2, severity, body)
}

fn with(mut finding: Value, fields: Value) -> Value {
    finding.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    finding
}

/// `finding`, with all that a Critical needs.
fn proven(finding: Value) -> Value {
    let case = json!({
        "blocking": true, "impact_scope": "users",
        "verified_assumptions": ["callers pass empty lists"], "unverified_assumptions": [],
    });
    with(finding, case)
}

/// Each role reports its `findings`, and `judge` gives each verifier's verdict.
fn panel(
    findings: &[(&'static str, Value)],
    judge: impl Fn(&Seen) -> &'static str + Send + Sync + 'static,
) -> Script {
    grouped(json!([]), findings, judge)
}

/// The same, with a grouper that answers `groups`.
fn grouped(
    groups: Value,
    findings: &[(&'static str, Value)],
    judge: impl Fn(&Seen) -> &'static str + Send + Sync + 'static,
) -> Script {
    let findings = findings.to_vec();
    Script::answering(move |seen| {
        let own = findings.iter().filter(|(role, _)| *role == seen.role);
        match &*seen.role {
            VERIFIER => ruling(judge(seen)),
            GROUPER => json!({"groups": groups}).to_string(),
            _ => answer(&own.map(|(_, finding)| finding.clone()).collect::<Vec<_>>()),
        }
    })
}

fn confirming(findings: &[(&'static str, Value)]) -> Script {
    panel(findings, |_| "confirmed")
}

/// Refutes whenever it is shown `text`, whatever else it is shown.
fn refuting(text: &'static str) -> impl Fn(&Seen) -> &'static str + Send + Sync {
    move |seen| if seen.prompt.contains(text) { "refuted" } else { "confirmed" }
}

async fn gate(repo: &Repo, script: &Script) -> Outcome {
    review(repo, script.clone()).gate(&Gate::new()).await.unwrap()
}

fn roles(script: &Script) -> Vec<String> {
    script.seen().into_iter().map(|seen| seen.role).collect()
}

fn verifiers(script: &Script) -> Vec<Seen> {
    script.seen().into_iter().filter(|seen| seen.role == VERIFIER).collect()
}

fn classes(outcome: &Outcome) -> Vec<Class> {
    outcome.findings.iter().map(|finding| finding.class.unwrap()).collect()
}

fn bodies(outcome: &Outcome) -> Vec<&str> {
    outcome.findings.iter().map(|finding| &*finding.body).collect()
}

//! When a report is of a defect that is known already.

use review_core::{
    finding::{Class, Finding, Severity},
    flow::Gate,
};
use serde_json::{Value, json};

use crate::support::*;

const CODE: &str = "mean = total / count\nshare = part / whole\n";
const WORDS: &str = "Empty carts crash checkout.";

fn stated(line: u32, severity: &str, quote: &str, body: &str) -> Value {
    json!({"path": "a.py", "line": line, "severity": severity, "quote": quote, "body": body})
}

fn first() -> Value {
    stated(1, "medium", "total / count", WORDS)
}

fn after(code: &str, open: &Finding) -> Repo {
    let open = open.clone();
    Repo::default()
        .add("a.py", code)
        .with(move |change| change.ledger.add_open(std::slice::from_ref(&open), None))
}

fn found(stated: Value) -> Finding {
    reporting(&Repo::default().add("a.py", CODE), &[stated]).findings.remove(0)
}

/// What the gate makes of `role` reporting `findings`.
fn gated(repo: &Repo, role: &'static str, findings: &[Value]) -> Vec<Finding> {
    let findings = answer(findings);
    let script = Script::answering(move |seen| match &*seen.role {
        "verifier" => ruling("confirmed"),
        _ => findings.clone(),
    });
    block_on(review(repo, script).gate(&Gate::new().only([role]))).unwrap().findings
}

#[test]
fn a_report_is_an_earlier_finding_only_by_its_text_or_the_grouper_and_on_its_line() {
    let (alike, foreign) = ("Empty carts crash the checkout.", "空のカートで決済が落ちる。");
    let (same, apart, broken) = (r#"{"groups": [[1, 2]]}"#, r#"{"groups": []}"#, "Hm.");
    for (line, quote, body, groups, calls, findings) in [
        (1, "mean =", WORDS, apart, 0, 1),
        (2, "part / whole", WORDS, same, 0, 2),
        (1, "total / count", alike, apart, 1, 2),
        (1, "total / count", alike, broken, 1, 2),
        (1, "total / count", alike, same, 1, 1),
        (1, "mean =", foreign, same, 1, 1),
    ] {
        let (earlier, report) = (found(first()), answer(&[stated(line, "medium", quote, body)]));
        let script = Script::answering(move |seen| {
            if seen.role == "reviewer" { &report } else { groups }.into()
        });
        let outcome = single(review(&after(CODE, &earlier), script.clone()));
        assert_eq!(
            (script.calls("finding-grouper"), outcome.findings.len()),
            (calls, findings),
            "{body} {groups}"
        );
        assert_eq!(outcome.findings.iter().filter(|it| it.id == earlier.id).count(), 1);
    }
}

#[test]
fn what_fails_only_by_its_role_takes_no_id_from_another_role() {
    let (code, security) = ("code-reviewer", "security-reviewer");
    for (was_by, is_by, severity, is_same) in [
        (code, security, "medium", false),
        (security, security, "medium", true),
        (code, security, "high", true),
        (code, security, "low", true),
    ] {
        let earlier = gated(&Repo::default().add("a.py", CODE), was_by, &[first()]).remove(0);
        let mut closed = earlier.clone();
        closed.class = Some(Class::Suggestion);
        let again = gated(&after(CODE, &closed), is_by, &[stated(1, severity, "mean =", WORDS)]);
        assert_eq!(again[0].id == earlier.id, is_same, "{was_by} {is_by} {severity}");
    }
}

#[test]
fn a_carried_finding_takes_this_flows_class_and_no_earlier_verification() {
    let mut open = found(stated(1, "high", "total / count", WORDS));
    assert_eq!(gated(&after(CODE, &open), "code-reviewer", &[])[0].class, Some(Class::Important));
    (open.class, open.verified) = (Some(Class::Critical), Some("Traced it.".into()));
    let carried = reporting(&after(CODE, &open), &[]).findings.remove(0);
    assert_eq!((carried.class, carried.verified), (None, None));
}

#[test]
fn an_open_finding_without_code_keeps_its_id_or_else_is_placed_by_its_quote() {
    for (id, line) in [("", 2), ("given", 1)] {
        let mut open = Finding::new(path("a.py"), Some(1), Severity::High, WORDS);
        (open.id, open.quote) = (id.into(), Some("part / whole".into()));
        let carried = reporting(&after(CODE, &open), &[]).findings.remove(0);
        assert_eq!((carried.line, carried.id == "given"), (Some(line), id == "given"));
    }
}

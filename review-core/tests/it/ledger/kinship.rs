//! When a report is of a defect that is known already, and when a known one is fixed.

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
    Repo::default().add("a.py", code).with(move |change| change.open_findings = vec![open.clone()])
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
fn a_report_takes_an_earlier_id_by_its_place_and_its_words() {
    let (a_quarter, unlike) = ("Empty lists raise errors.", "Integers get truncated.");
    let edited = "mean = total / count + 1\n";
    for (code, line, quote, body, is_same) in [
        (CODE, 1, "mean =", WORDS, true),
        (CODE, 2, "part / whole", WORDS, false),
        (edited, 1, "mean =", WORDS, false),
        (CODE, 1, "total / count", a_quarter, true),
        (CODE, 1, "mean =", a_quarter, false),
        (CODE, 1, "total / count", unlike, false),
    ] {
        let earlier = found(first());
        let outcome = reporting(&after(code, &earlier), &[stated(line, "medium", quote, body)]);
        assert_eq!(outcome.findings[0].id == earlier.id, is_same, "{line} {quote} {body}");
    }
    assert_eq!(found(first()).id, found(stated(1, "medium", "total / count", unlike)).id);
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

#[test]
fn a_finding_whose_code_went_is_fixed_unless_a_new_one_in_its_file_says_the_same() {
    for (name, body, fixed) in
        [("a.py", WORDS, 0), ("a.py", "Names mislead.", 1), ("b.py", WORDS, 1)]
    {
        let pull = Pull::new();
        pull.push(&[("a.py", CODE)]);
        pull.run(&Script::finding(&[first()]));
        pull.push(&[("a.py", "ratio(x)\n"), ("b.py", "ratio(x)\n")]);
        let outcome = pull.run(&Script::finding(&[finding(name, 1, "medium", body)]));
        assert_eq!(outcome.fixed.len(), fixed, "{name} {body}");
    }
}

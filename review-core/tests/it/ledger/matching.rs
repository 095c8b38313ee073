//! When a report is of a defect that is known already.

use review_core::{
    finding::{Class, Dismissal, Finding, Severity},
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

/// `repo`, in which a finding like `like` was reported by `role`, and was dismissed.
fn with_dismissed(repo: Repo, like: &Finding, role: &str) -> Repo {
    let mut known = like.clone();
    (known.id, known.role) = ("dismissed".into(), role.into());
    repo.with(move |change| {
        let dismissal = Dismissal::new(&known.id, known.severity, "Fine.");
        change.ledger.add_closed(std::slice::from_ref(&known));
        change.ledger.dismissals.push(dismissal);
    })
}

#[test]
fn the_same_words_do_not_carry_a_dismissal_between_a_check_and_a_reviewer() {
    let conflicted = Repo::default().add("a.py", format!("{} HEAD\n", "<".repeat(7)));
    let by_check = reporting(&conflicted, &[]).findings.remove(0);
    assert_eq!(reporting(&with_dismissed(conflicted, &by_check, "reviewer"), &[]).exit_code(), 1);

    let report = stated(1, "high", "total / count", WORDS);
    for (role, exit_code) in [("reviewer", 0), (&*by_check.role, 1)] {
        let repo = with_dismissed(Repo::default().add("a.py", CODE), &found(report.clone()), role);
        assert_eq!(reporting(&repo, std::slice::from_ref(&report)).exit_code(), exit_code);
    }
}

#[test]
fn a_closed_finding_lends_its_id_to_a_report_that_its_dismissal_covers() {
    let report = stated(1, "high", "total / count", WORDS);
    let mut closed = found(report.clone());
    (closed.id, closed.severity) = ("dismissed".into(), Severity::Critical);
    let repo = Repo::default().add("a.py", CODE).with(move |change| {
        let dismissal = Dismissal::new(&closed.id, Severity::High, "Fine.");
        change.ledger.add_closed(std::slice::from_ref(&closed));
        change.ledger.dismissals.push(dismissal);
    });
    assert_eq!(reporting(&repo, &[report]).exit_code(), 0);
}

#[test]
fn a_finding_that_does_not_fail_the_gate_has_the_id_that_a_single_review_gives_it() {
    let in_the_gate = gated(&Repo::default().add("a.py", CODE), "code-reviewer", &[first()]);
    assert_eq!(in_the_gate[0].id, found(first()).id);
}

#[test]
fn a_search_for_a_findings_code_prefers_the_renamed_file_to_a_copy() {
    let open = found(first());
    let repo = Repo::default().rename("a.py", "c.py", "", CODE).add("b.py", CODE);
    let repo = repo.with(move |change| change.ledger.add_open(std::slice::from_ref(&open), None));
    assert_eq!(reporting(&repo, &[]).findings[0].location(), "c.py:1");
}

#[test]
fn a_duplicate_in_the_same_words_keeps_its_id_from_another_defect_in_a_later_run() {
    let (mut pull, wide) = (Pull::new(), CODE.trim());
    pull.push(&[("a.py", CODE)]);
    let twice = Script::finding(&[first(), stated(1, "medium", wide, WORDS)]);
    let duplicate_id = pull.run(&twice).findings.remove(0).also.remove(0).id.unwrap();

    pull.settings.force = true;
    let other = oracle(&[stated(1, "high", wide, "It rounds down.")], |_| None, |_| None);
    let [new, earlier] = &pull.review(&other).findings[..] else { panic!("expected two findings") };
    assert_ne!(new.id, duplicate_id);
    assert_eq!(earlier.also[0].id, Some(duplicate_id));
}

#[test]
fn a_carried_finding_keeps_its_suggestion_only_while_its_code_is_unchanged() {
    let mut open = found(first());
    open.suggestion = Some("mean = total / max(count, 1)".into());
    for (code, is_kept) in [(CODE.into(), true), (CODE.replace(" / ", "/"), false)] {
        let carried = reporting(&after(&code, &open), &[]).findings.remove(0);
        assert_eq!(carried.suggestion.is_some(), is_kept);
    }
}

//! What keeps a finding standing, and what sets it aside: verifiers, open findings, dismissals
//! and receipts.

use review_core::{
    Outcome, Review, Settings,
    change::{Commit, Document},
    finding::{Class, Dismissal, FailOn, Finding, Severity},
    flow::{Error, Gate},
    report::BlockerCode,
    reviewer::Reply,
};
use serde_json::{Value, json};

use crate::support::*;

const CODE: &str = "total = a / b\n";

fn repo(content: &str) -> Repo {
    Repo::default().add("a.py", content)
}

fn defect(severity: &str) -> Value {
    finding("a.py", 1, severity, "DEFECT")
}

fn found() -> Finding {
    reporting(&repo(CODE), &[defect("high")]).findings.remove(0)
}

fn verified(repo: &Repo, findings: &[Value], verifier: String) -> (Outcome, Vec<Seen>) {
    let first = answer(findings);
    let script = Script::answering(move |seen| {
        if seen.role == "verifier" { &verifier } else { &first }.clone()
    });
    (single(review(repo, script.clone()).settings(settings(|s| s.verify = true))), script.seen())
}

#[test]
fn only_a_refutation_sets_a_verified_finding_aside() {
    for (verdict, exit_code, missing) in
        [("confirmed", 1, false), ("needs-verification", 1, true), ("refuted", 0, false)]
    {
        let stated = [defect("high"), finding("a.py", 1, "low", "MINOR")];
        let (outcome, seen) = verified(&repo(CODE), &stated, ruling(verdict));
        assert_eq!((outcome.exit_code(), seen.len()), (exit_code, 2));
        assert!(seen[1].prompt.contains("DEFECT") && !seen[1].prompt.contains("MINOR"));
        assert_eq!(outcome.findings[0].missing_verification.is_some(), missing);
        assert_eq!(
            outcome.findings[0].verified.as_deref(),
            (exit_code == 1).then_some("Traced it.")
        );
        let reasons: Vec<_> = outcome.withheld.iter().map(|withheld| &*withheld.reason).collect();
        assert_eq!(reasons, ["refuted by a verifier: Traced it."][exit_code.into()..]);
    }
}

#[test]
fn a_doubtful_ruling_refutes_nothing() {
    let block = |value: Value| format!("```json\n{value}\n```");
    for text in [
        "I could not reproduce it.".into(),
        block(json!({"verdict": "refuted", "reasoning": " "})),
        block(
            json!({"verdict": "refuted", "reasoning": "Maybe.", "missing_verification": ["callers"]}),
        ),
        block(json!({"verdict": "confirmed", "missing_verification": "callers"})),
        block(json!({"verdict": "needs-verification"})),
        block(json!({"verdict": "unlikely", "reasoning": "Rare."})),
        block(
            json!({"verdict": "refuted", "reasoning": "No.", "coverage": "COVERAGE_OK verifier"}),
        ),
        ruling("confirmed") + &ruling("refuted"),
        ruling("refuted") + r#"Or rather {"verdict": "confirmed"}"#,
    ] {
        assert_blocked(
            &verified(&repo(CODE), &[defect("high")], text).0,
            BlockerCode::InvalidResult,
            "invalid_answer",
        );
    }
    let uncovered = Script::new(|seen| {
        let text = if seen.index == 0 { answer(&[defect("high")]) } else { ruling("refuted") };
        Ok(Reply::new(text).with_evidence(seen.evidence()))
    });
    let outcome = single(review(&repo(CODE), uncovered).settings(settings(|s| s.verify = true)));
    assert_has(&outcome.blocker.unwrap().message, "verifier: the answer is unusable");
}

#[test]
fn the_checks_are_not_up_for_refutation_and_cannot_verify() {
    let (outcome, seen) = verified(&repo(&fake::token("one")), &[], ruling("refuted"));
    assert_eq!((outcome.exit_code(), seen.len()), (1, 1));
    let result = block_on(checks(&repo(CODE)).settings(settings(|s| s.verify = true)).run());
    assert!(matches!(result, Err(Error::Settings(_))));
}

#[test]
fn what_a_check_states_is_critical_in_the_gate_without_a_case_made_for_it() {
    let review = review(&repo(&fake::token("one")), Script::clean());
    let outcome = block_on(review.gate(&Gate::new())).unwrap();
    assert_eq!(outcome.findings[0].class, Some(Class::Critical));
}

fn with_open(repo: Repo, open: Finding) -> Repo {
    repo.with(move |change| change.ledger.add_open(std::slice::from_ref(&open), None))
}

#[test]
fn an_open_finding_without_a_commit_is_searched_for_and_never_ended_by_that() {
    for (now, location) in [
        (repo(CODE), "a.py:1"),
        (repo("\nif x:\n    total = a / b\n"), "a.py:3"),
        (repo("total = a / b + 1\ntotal = a / b\n"), "a.py:2"),
        (Repo::default().rename("a.py", "b.py", CODE, CODE), "b.py:1"),
        (repo("total = safe(a, b)\n"), "a.py"),
        (Repo::default().edit("a.py", CODE, "pass\n"), "a.py"),
        (Repo::sample(), "a.py"),
    ] {
        let outcome = reporting(&with_open(now, found()), &[]);
        let [standing] = &outcome.findings[..] else { panic!("{location}") };
        assert_eq!((&*standing.location(), &standing.id), (location, &found().id));
        assert_eq!(outcome.exit_code(), 1);
    }
}

#[test]
fn open_findings_that_have_no_id_yet_stay_apart() {
    let open =
        [(None, "No tests."), (None, "It has no licence header."), (Some(1), "Divides by zero.")];
    let open = open.map(|(line, body)| Finding::new(path("a.py"), line, Severity::High, body));
    let findings =
        reporting(&repo(CODE).with(move |change| change.ledger.add_open(&open, None)), &[])
            .findings;
    let ids =
        std::collections::HashSet::<_>::from_iter(findings.iter().map(|finding| &*finding.id));
    assert!(findings.len() == 3 && ids.len() == 3 && !ids.contains(""));
}

#[test]
fn an_open_finding_is_listed_once_and_yields_only_to_a_verifier() {
    let repo = with_open(repo(CODE), found());
    for (severity, expected) in [("low", Severity::High), ("critical", Severity::Critical)] {
        let findings = reporting(&repo, &[defect(severity)]).findings;
        assert_eq!(findings.iter().map(|finding| finding.severity).collect::<Vec<_>>(), [expected]);
    }
    assert_eq!(verified(&repo, &[], ruling("confirmed")).0.exit_code(), 1);
    assert_eq!(verified(&repo, &[], ruling("refuted")).0.exit_code(), 0);
}

fn dismissed(repo: Repo) -> Repo {
    let mut dismissal = Dismissal::new(found().id, Severity::High, "NEVER ZERO");
    dismissal.by = Some("ann".into());
    repo.with(move |change| change.ledger.dismissals = vec![dismissal.clone()])
}

#[test]
fn a_dismissal_applies_after_the_reviewer_and_lapses_with_the_code() {
    let script = Script::finding(&[defect("high")]);
    let outcome = single(review(&dismissed(with_open(repo(CODE), found())), script.clone()));
    assert_eq!((outcome.exit_code(), outcome.withheld.len()), (0, 1));
    assert_eq!(outcome.withheld[0].reason, "dismissed by ann as wrong: NEVER ZERO");
    assert_has(&script.seen()[0].prompt, "Dismissed: NEVER ZERO");

    assert_eq!(reporting(&dismissed(repo("total = a / c\n")), &[defect("high")]).exit_code(), 1);
    assert_eq!(reporting(&dismissed(repo(CODE)), &[defect("critical")]).exit_code(), 1);
    let beside = [defect("high"), finding("a.py", 1, "high", "Rounds the wrong way.")];
    assert_eq!(reporting(&dismissed(repo(CODE)), &beside).exit_code(), 1);
}

fn with_receipt(repo: Repo, outcome: &Outcome) -> Repo {
    let receipt = outcome.receipt().unwrap();
    repo.with(move |change| change.ledger.receipts.push(receipt.clone()))
}

#[test]
fn a_receipt_repeats_its_verdict_without_a_reviewer() {
    let (passed, failed) = (reporting(&repo(CODE), &[]), reporting(&repo(CODE), &[defect("high")]));
    for (older, newer) in [(&passed, &failed), (&failed, &passed)] {
        let open = newer.findings.clone();
        let again = repo(CODE).with(move |change| change.ledger.add_open(&open, None));
        let again = with_receipt(with_receipt(again, older), newer);
        let script = Script::clean();
        let outcome =
            single(review(&again.with(|c| c.title = Some("Retitled".into())), script.clone()));
        assert_eq!((outcome.verdict, script.seen().len()), (newer.verdict, 0));
        assert_eq!(
            (outcome.receipt(), outcome.findings.len()),
            (newer.receipt(), newer.findings.len())
        );
        assert!(outcome.is_whole());
        assert_has(&outcome.headline(), "an earlier run");
    }
}

#[test]
fn a_receipt_covers_only_the_very_same_review() {
    let passed = reporting(&repo(CODE), &[]);
    let again = || with_receipt(repo(CODE), &passed);
    let plain = |repo: Repo| review(&repo, Script::clean());
    let set = |edit: fn(&mut Settings)| plain(again()).settings(settings(edit));
    let mut other_model = Script::clean();
    other_model.profile.model = Some("larger".into());
    let blocked = single(review(&repo(CODE), Script::answering(|_| String::new())));
    let reviews: [Review; 15] = [
        plain(again().add("same_commits.py", "another diff\n")),
        plain(with_open(again(), found())),
        set(|s| s.force = true),
        set(|s| s.verify = true),
        set(|s| s.guidance = "Be strict.".into()),
        set(|s| s.fail_on = FailOn::AtLeast(Severity::Low)),
        set(|s| s.context = vec![Document::new("plan", "")]),
        plain(again().with(|change| change.pins.head = Some(commit('d')))),
        plain(again().with(|change| change.pins.merge_base = Some(commit('d')))),
        plain(again().trusted("REVIEW.md", "Be strict.")),
        plain(again().add("uncommitted.py", "x\n").work_tree()),
        plain(dismissed(again())),
        plain(with_receipt(repo(CODE), &blocked)),
        review(&again(), other_model),
        checks(&again()),
    ];
    for (number, review) in reviews.into_iter().enumerate() {
        assert_eq!(single(review).reused, None, "case {number}");
    }
    assert_eq!(reporting(&repo(CODE).work_tree(), &[]).receipt(), None);
}

#[test]
fn a_failure_is_not_repeated_once_its_code_has_a_graver_finding() {
    let failed = reporting(&repo(CODE), &[defect("high")]);
    for (severity, is_repeated) in [(Severity::High, true), (Severity::Critical, false)] {
        let mut open = found();
        open.severity = severity;
        let again = with_receipt(with_open(repo(CODE), open), &failed);
        assert_eq!(reporting(&again, &[]).reused.is_some(), is_repeated);
    }
}

#[test]
fn a_receipt_for_part_of_a_change_does_not_cover_all_of_it() {
    let both = || repo(CODE).add("b.py", CODE);
    let part = reporting(&both().with(|change| change.narrowed_to = vec![path("a.py")]), &[]);
    assert_eq!(reporting(&with_receipt(both(), &part), &[]).reused, None);
}

#[test]
fn refuting_a_finding_does_not_take_another_that_was_merged_into_it() {
    let stated = |severity, value| {
        finding(
            "calc.py",
            2,
            severity,
            &format!(
                "The function crashes with an exception when the caller passes xs as {value} value"
            ),
        )
    };
    let findings = answer(&[stated("critical", "None"), stated("high", "empty")]);
    let script = Script::answering(move |seen| match &*seen.role {
        "verifier" => {
            ruling(if seen.prompt.contains("None value") { "refuted" } else { "confirmed" })
        }
        _ => findings.clone(),
    });
    let outcome = single(review(&Repo::sample(), script).settings(settings(|s| s.verify = true)));
    assert_eq!((outcome.exit_code(), outcome.withheld.len()), (1, 1));
    assert_has(&outcome.findings[0].body, "empty value");
}

#[test]
fn a_confirmation_clears_an_earlier_doubt() {
    let mut open = found();
    open.missing_verification = Some("the callers".into());
    let outcome = verified(&with_open(repo(CODE), open), &[], ruling("confirmed")).0;
    assert_eq!(outcome.findings[0].missing_verification, None);
}

#[test]
fn a_gate_takes_a_previous_report_of_one_of_its_own_commits_only() {
    let gate = |repo: Repo, gate| block_on(review(&repo, Script::clean()).gate(&gate));
    let previous = gate(repo(CODE), Gate::new()).unwrap();
    for (parent, is_accepted) in [(HEAD, true), ('e', false)] {
        let later = repo(CODE).with(move |change| {
            change.pins.head = Some(commit('d'));
            change.commits = vec![Commit::new(commit(parent), "A step")];
        });
        assert_eq!(gate(later, Gate::new().previous(previous.clone())).is_ok(), is_accepted);
    }
}

#[test]
fn refuting_a_fresh_finding_leaves_an_open_one_on_the_same_code() {
    let fresh = answer(&[finding("a.py", 1, "high", "A false alarm.")]);
    let script = Script::answering(move |seen| match &*seen.role {
        "verifier" => {
            ruling(if seen.prompt.contains("false alarm") { "refuted" } else { "confirmed" })
        }
        _ => fresh.clone(),
    });
    let review = review(&with_open(repo(CODE), found()), script);
    let outcome = single(review.settings(settings(|s| s.verify = true)));
    assert_eq!((outcome.exit_code(), &*outcome.findings[0].body), (1, "DEFECT"));
}

use Class::{Critical, Important, Suggestion};
use review_core::{
    Verdict,
    finding::{Dismissal, Severity},
    flow::Error,
    report::BlockerCode,
    triage::{SeverityRule, SeverityRules},
};

use super::*;
use crate::support::{assert_blocked, assert_has};

const EMPTY: &str = "An empty list makes the mean divide by zero.";
const OVERFLOW: &str = "Huge floats overflow while summing.";

fn dismissing(outcome: &Outcome, body: &str) -> Repo {
    let finding = outcome.findings.iter().find(|finding| finding.body == body).unwrap();
    let dismissal = Dismissal::new(&finding.id, finding.severity, "It cannot happen.");
    Repo::sample().with(move |change| change.ledger.dismissals = vec![dismissal.clone()])
}

#[tokio::test(start_paused = true)]
async fn severity_follows_the_table() {
    let stated = |severity, fields| with(proven(on_sample(severity, EMPTY)), fields);
    let mut cases = vec![
        (CODE, stated("critical", json!({})), Some(Critical)),
        (SECURITY, stated("high", json!({})), Some(Critical)),
        (CODE, stated("high", json!({})), Some(Important)),
        (SECURITY, stated("medium", json!({})), Some(Important)),
        (CODE, stated("medium", json!({})), Some(Suggestion)),
        (SECURITY, stated("low", json!({})), Some(Suggestion)),
        (CODE, on_sample("critical", EMPTY), Some(Important)),
        (CODE, stated("critical", json!({"blocking": false})), Some(Important)),
        (CODE, stated("critical", json!({"verified_assumptions": []})), Some(Important)),
        (CODE, stated("critical", json!({"unverified_assumptions": ["load"]})), Some(Important)),
        (CODE, stated("medium", json!({"kind": "nit", "blocking": false})), None),
        (CODE, stated("high", json!({"kind": "nit", "blocking": false})), Some(Important)),
        (CODE, stated("critical", json!({"kind": "strength"})), Some(Critical)),
        (CODE, stated("low", json!({"kind": "nit"})), None),
        (SECURITY, stated("medium", json!({"kind": "nit", "blocking": false})), Some(Important)),
    ];
    for (scopes, class) in [
        ("users security data deployment merge-gate", Critical),
        ("User deployments merge_gate MergeGate", Critical),
        ("local developer-workflow observability Developer_Workflows", Important),
    ] {
        let scoped =
            |scope| (CODE, stated("critical", json!({"impact_scope": scope})), Some(class));
        cases.extend(scopes.split(' ').map(scoped));
    }
    for (role, finding, class) in cases {
        let script = confirming(&[(role, finding.clone())]);
        let outcome = gate(&Repo::sample(), &script).await;
        let fails = class >= Some(Important);
        assert_eq!(classes(&outcome), Vec::from_iter(class), "{role}: {finding}");
        assert_eq!(outcome.exit_code(), u8::from(fails));
        assert_eq!(verifiers(&script).len(), usize::from(fails));
        assert_eq!(roles(&script).contains(&SIMPLIFIER.into()), class != Some(Critical));
    }
}

#[tokio::test(start_paused = true)]
async fn an_unknown_word_blocks_and_is_told_with_the_known_ones() {
    for (field, known) in [("impact_scope", "users, security, data"), ("kind", "issue, nit")] {
        let script =
            confirming(&[(CODE, with(on_sample("high", EMPTY), json!({field: "everyone"})))]);
        let blocker = gate(&Repo::sample(), &script).await.blocker.unwrap();
        assert_has(&blocker.message, &format!("{field}, which must be one of: {known}"));
    }
}

#[tokio::test(start_paused = true)]
async fn the_operator_can_replace_the_table() {
    let script = confirming(&[(CODE, on_sample("low", EMPTY))]);
    let under = async |yaml| {
        let rules: SeverityRules = serde_yaml::from_str(yaml).unwrap();
        review(&Repo::sample(), script.clone()).gate(&Gate::new().rules(rules)).await
    };
    assert_eq!(classes(&under("important: [{severity: low}]").await.unwrap()), [Important]);
    let other = under("important: [{severity: low, role: comment-analyzer}]").await;
    assert_eq!(classes(&other.unwrap()), [Suggestion]);
    let misspelt = under("important: [{severity: low, role: code-reveiwer}]").await;
    assert!(matches!(misspelt, Err(Error::Settings(text)) if text.contains("code-reveiwer")));
}

#[tokio::test(start_paused = true)]
async fn one_defect_from_several_roles_is_one_finding_of_the_gravest_class() {
    let script = grouped(
        json!([[1, 2]]),
        &[
            (CODE, on_sample("medium", EMPTY)),
            (SECURITY, on_sample("low", EMPTY)),
            (
                ADVERSARY,
                proven(on_sample("critical", "The mean divides by zero on an empty list.")),
            ),
        ],
        |_| "confirmed",
    );
    let outcome = gate(&Repo::sample(), &script).await;
    assert_eq!(classes(&outcome), [Critical]);
    assert_eq!(outcome.findings[0].roles(), [ADVERSARY, CODE, SECURITY]);
    assert_eq!(verifiers(&script).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_verifier_can_refute_or_doubt() {
    let critical = [(CODE, proven(on_sample("critical", EMPTY)))];
    let refuted = gate(&Repo::sample(), &panel(&critical, |_| "refuted")).await;
    assert_eq!((refuted.verdict, refuted.findings.len()), (Some(Verdict::Pass), 0));
    assert!(refuted.withheld[0].reason.contains("Traced it."));

    let script = panel(&critical, |_| "needs-verification");
    let doubted = gate(&Repo::sample(), &script).await;
    assert_eq!((classes(&doubted), doubted.exit_code()), (vec![Important], 1));
    assert!(doubted.to_markdown().contains("Missing verification: the production schema"));
    assert_eq!(roles(&script).last().unwrap(), SIMPLIFIER);
    assert!(script.seen().last().unwrap().prompt.contains(EMPTY));
}

#[tokio::test(start_paused = true)]
async fn a_ruling_that_contradicts_itself_blocks() {
    for ruling in [
        json!({"verdict": "needs-verification", "reasoning": "Unsure."}),
        json!({"verdict": "needs-verification", "missing_verification": " "}),
        json!({"verdict": "confirmed", "missing_verification": "the schema"}),
        json!({"verdict": "refuted", "reasoning": "No.", "missing_verification": "the schema"}),
        json!({"verdict": "refuted", "reasoning": ""}),
        json!({"verdict": "fine", "reasoning": "Yes."}),
    ] {
        let script = Script::answering(move |seen| match &*seen.role {
            VERIFIER => format!("```json\n{ruling}\n```"),
            _ => answer(&[on_sample("high", EMPTY)]),
        });
        let outcome = gate(&Repo::sample(), &script).await;
        assert_blocked(&outcome, BlockerCode::InvalidResult, "invalid_answer");
        assert!(outcome.findings.is_empty() && outcome.gate.is_none());
    }
}

#[tokio::test(start_paused = true)]
async fn the_report_is_capped_and_its_json_is_not() {
    let code: String = (1..=20).map(|n| format!("step({n})\n")).collect();
    let severity = |line| ["critical", "high", "low"][(line - 1) as usize / 7];
    let stated = |line| proven(finding("a.py", line, severity(line), &format!("Defect {line}.")));
    let mut findings: Vec<_> = (1..=19).map(|line| (CODE, stated(line))).collect();
    findings.push((
        CODE,
        with(finding("a.py", 20, "low", "Well tested."), json!({"kind": "strength"})),
    ));
    let outcome = gate(&Repo::default().add("a.py", code), &confirming(&findings)).await;

    let markdown = outcome.to_markdown();
    let headings: Vec<_> = markdown.lines().filter_map(|line| line.strip_prefix("## ")).collect();
    assert_eq!(
        headings,
        [
            "Critical Issues (7 found)",
            "Important Issues (5 shown, 2 left out)",
            "Suggestions (3 shown, 2 left out)",
            "Strengths",
            "Recommended Action"
        ]
    );
    assert_eq!(markdown.matches("Defect ").count(), 7 + 5 + 3);
    assert!(markdown.contains("Well tested.") && markdown.contains("Critical 0 and Important 0"));
    let json: Value = serde_json::from_str(&outcome.to_json()).unwrap();
    assert_eq!(json["findings"].as_array().unwrap().len(), 19);
    let class = |index: usize| json["findings"][index]["class"].clone();
    assert_eq!([0, 7, 14].map(class), ["critical", "important", "suggestion"]);
}

#[tokio::test(start_paused = true)]
async fn a_refutation_does_not_take_what_was_merged_into_its_finding() {
    const STRING: &str = "A list of strings makes the mean raise.";
    let findings = [(CODE, on_sample("high", EMPTY)), (ADVERSARY, on_sample("high", STRING))];
    assert_eq!(
        gate(&Repo::sample(), &grouped(json!([[1, 2]]), &findings, |_| "confirmed"))
            .await
            .findings
            .len(),
        1
    );

    let outcome =
        gate(&Repo::sample(), &grouped(json!([[1, 2]]), &findings, refuting(EMPTY))).await;
    assert_eq!((bodies(&outcome), outcome.exit_code()), (vec![STRING], 1));
    assert_eq!(outcome.findings[0].roles(), [ADVERSARY]);

    let both = gate(&Repo::sample(), &grouped(json!([[1, 2]]), &findings, |_| "refuted")).await;
    assert_eq!((both.exit_code(), both.withheld.len()), (0, 2));

    let advice = [findings[0].clone(), (ADVERSARY, on_sample("low", STRING))];
    assert_eq!(
        gate(&Repo::sample(), &grouped(json!([[1, 2]]), &advice, refuting(EMPTY)))
            .await
            .exit_code(),
        0
    );
}

#[tokio::test(start_paused = true)]
async fn a_dismissed_finding_is_withheld_until_it_is_graver() {
    let script = confirming(&[(CODE, on_sample("high", EMPTY))]);
    let repo = dismissing(&gate(&Repo::sample(), &script).await, EMPTY);
    let outcome = gate(&repo, &script).await;
    assert_eq!(outcome.exit_code(), 0);
    assert!(outcome.withheld[0].reason.contains("It cannot happen."));
    assert_eq!(
        gate(&repo, &confirming(&[(CODE, on_sample("critical", EMPTY))])).await.exit_code(),
        1
    );
}

#[tokio::test(start_paused = true)]
async fn a_dismissal_does_not_pass_to_another_defect_on_the_line() {
    let [empty, overflow] = [EMPTY, OVERFLOW].map(|body| (CODE, on_sample("high", body)));
    let first = gate(&Repo::sample(), &confirming(&[empty.clone(), overflow.clone()])).await;
    let repo = dismissing(&first, EMPTY);
    for findings in [&[overflow.clone(), empty][..], std::slice::from_ref(&overflow)] {
        assert_eq!(bodies(&gate(&repo, &confirming(findings)).await), [OVERFLOW]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_dismissal_does_not_take_a_finding_in_like_words() {
    let about = |code: &str| {
        let body =
            format!("The argument of {code} can be a generator, which this call mishandles.");
        (CODE, with(on_sample("high", &body), json!({"quote": code})))
    };
    let first = gate(&Repo::sample(), &confirming(&[about("sum(xs)")])).await;
    let both = confirming(&[about("sum(xs)"), about("len(xs)")]);
    assert_eq!(gate(&Repo::sample(), &both).await.findings.len(), 2);
    let outcome = gate(&dismissing(&first, &first.findings[0].body), &both).await;
    assert_eq!(bodies(&outcome), [about("len(xs)").1["body"].as_str().unwrap()]);
}

#[tokio::test(start_paused = true)]
async fn dismissed_advice_does_not_cover_a_failing_finding_of_its_severity() {
    let advice = gate(&Repo::sample(), &confirming(&[(CODE, on_sample("medium", EMPTY))])).await;
    let script = confirming(&[(SECURITY, on_sample("medium", OVERFLOW))]);
    let outcome = gate(&dismissing(&advice, EMPTY), &script).await;
    assert_eq!(classes(&outcome), [Important]);
    assert_eq!(gate(&dismissing(&outcome, OVERFLOW), &script).await.exit_code(), 0);
}

#[tokio::test(start_paused = true)]
async fn the_simplifier_only_advises_unless_its_finding_is_severe_or_the_rules_name_it() {
    let mut named = SeverityRules::default();
    named.important.push(SeverityRule::new(Severity::Medium, Some(SIMPLIFIER)));
    for (severity, rules, verdict, expected) in [
        ("medium", SeverityRules::default(), "confirmed", Some(Suggestion)),
        ("medium", named, "confirmed", Some(Important)),
        ("high", SeverityRules::default(), "confirmed", Some(Important)),
        ("high", SeverityRules::default(), "refuted", None),
        ("critical", SeverityRules::default(), "confirmed", Some(Critical)),
    ] {
        let script =
            panel(&[(SIMPLIFIER, proven(on_sample(severity, OVERFLOW)))], move |_| verdict);
        let outcome =
            review(&Repo::sample(), script.clone()).gate(&Gate::new().rules(rules)).await.unwrap();
        assert_eq!(classes(&outcome), Vec::from_iter(expected), "{severity}");
        assert_eq!(verifiers(&script).len(), usize::from(expected != Some(Suggestion)));
    }
}

#[tokio::test(start_paused = true)]
async fn the_simplifier_takes_no_id_from_a_finding_of_stage_1() {
    let early = (CODE, on_sample("high", EMPTY));
    let alone = gate(&Repo::sample(), &confirming(std::slice::from_ref(&early))).await;
    let late = (SIMPLIFIER, proven(on_sample("critical", OVERFLOW)));
    let outcome = gate(&Repo::sample(), &confirming(&[early, late])).await;
    assert_eq!(bodies(&outcome), [OVERFLOW, EMPTY]);
    assert_eq!(outcome.findings[1].id, alone.findings[0].id);
    assert_ne!(outcome.findings[0].id, alone.findings[0].id);
}

#[tokio::test(start_paused = true)]
async fn an_open_finding_outlives_the_refutation_of_another_on_its_line() {
    let first = gate(&Repo::sample(), &confirming(&[(CODE, on_sample("high", EMPTY))])).await;
    let repo = Repo::sample().with(move |change| change.ledger.add_open(&first.findings, None));
    let script = panel(&[(CODE, on_sample("high", OVERFLOW))], refuting(OVERFLOW));
    assert_eq!(bodies(&gate(&repo, &script).await), [EMPTY]);
}

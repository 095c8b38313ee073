use review_core::{
    finding::Dismissal,
    flow::Error,
    report::PreviousStatus::{self, Dismissed, Fixed, Remaining},
};

use super::*;
use crate::support::commit;

const EMPTY: &str = "An empty list makes the mean divide by zero.";
const OVERFLOW: &str = "Huge floats overflow while summing.";

async fn first_pass() -> Outcome {
    gate(&Repo::sample(), &confirming(&[(CODE, on_sample("high", EMPTY))])).await
}

async fn after(previous: &Outcome, repo: &Repo, script: &Script) -> Result<Outcome, Error> {
    let stored = Outcome::from_json(&previous.to_json()).unwrap();
    review(repo, script.clone()).gate(&Gate::new().previous(stored)).await
}

fn statuses(outcome: &Outcome) -> Vec<PreviousStatus> {
    outcome.gate.iter().flat_map(|gate| &gate.previous).map(|earlier| earlier.status).collect()
}

#[tokio::test(start_paused = true)]
async fn a_verifier_decides_what_became_of_an_earlier_finding() {
    let first = first_pass().await;
    let edited = || Repo::sample().add("calc.py", "def mean(xs):\n    return fmean(xs)\n");
    for (repo, verdict, status) in [
        (edited(), "refuted", Fixed),
        (edited(), "confirmed", Remaining),
        (Repo::sample(), "needs-verification", Remaining),
        (Repo::sample(), "refuted", Dismissed),
    ] {
        let script = panel(&[], move |_| verdict);
        let outcome = after(&first, &repo, &script).await.unwrap();
        assert_eq!(statuses(&outcome), [status]);
        assert_eq!(outcome.exit_code(), u8::from(status == Remaining));
        assert!(matches!(&verifiers(&script)[..], [only] if only.prompt.contains(EMPTY)));
        assert!(outcome.to_markdown().contains(&format!("**{status}**")));
    }
}

#[tokio::test(start_paused = true)]
async fn a_fixed_finding_is_not_also_listed_as_refuted() {
    let repo = Repo::sample().add("more.py", "x\n");
    let outcome = after(&first_pass().await, &repo, &panel(&[], |_| "refuted")).await.unwrap();
    assert_eq!((statuses(&outcome), outcome.withheld.len()), (vec![Fixed], 1));
    assert_eq!(outcome.to_markdown().matches(EMPTY).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_person_can_dismiss_an_earlier_finding() {
    let first = first_pass().await;
    let dismissal = Dismissal::new(&first.findings[0].id, first.findings[0].severity, "No.");
    let repo = Repo::sample().add("more.py", "x\n");
    let repo = repo.with(move |change| change.ledger.dismissals = vec![dismissal.clone()]);
    let outcome = after(&first, &repo, &confirming(&[])).await.unwrap();
    assert_eq!((statuses(&outcome), outcome.exit_code()), (vec![Dismissed], 0));
}

#[tokio::test(start_paused = true)]
async fn a_repeated_finding_is_one_finding() {
    let again = [(ADVERSARY, on_sample("high", "With an empty list, it crashes."))];
    let script = grouped(json!([[1, 2]]), &again, |_| "confirmed");
    let outcome = after(&first_pass().await, &Repo::sample(), &script).await.unwrap();
    assert_eq!((statuses(&outcome), outcome.findings.len()), (vec![Remaining], 1));
    assert!(matches!(&verifiers(&script)[..], [only] if only.prompt.contains(EMPTY)));
}

#[tokio::test(start_paused = true)]
async fn an_earlier_finding_outlives_the_refutation_of_another_on_its_line() {
    let script = panel(&[(CODE, on_sample("high", OVERFLOW))], refuting(OVERFLOW));
    let outcome = after(&first_pass().await, &Repo::sample(), &script).await.unwrap();
    assert_eq!((statuses(&outcome), bodies(&outcome)), (vec![Remaining], vec![EMPTY]));
}

#[tokio::test(start_paused = true)]
async fn new_failing_findings_count_and_new_suggestions_do_not() {
    let repo = Repo::sample().add("more.py", "a\nb\nc\n");
    let on = |line, severity, body| (CODE, finding("more.py", line, severity, body));
    let first = gate(&repo, &confirming(&[on(1, "low", "Old advice.")])).await;
    let script =
        confirming(&[on(1, "low", "Old advice."), on(2, "low", "Fresh."), on(3, "high", OVERFLOW)]);
    assert_eq!(bodies(&after(&first, &repo, &script).await.unwrap()), [OVERFLOW, "Old advice."]);
}

#[tokio::test(start_paused = true)]
async fn changing_findings_are_churn_from_the_third_pass() {
    let repo = Repo::sample().add("more.py", "a\nb\n");
    let on = |line| confirming(&[(CODE, finding("more.py", line, "high", OVERFLOW))]);
    let state = |outcome: &Outcome| outcome.gate.as_ref().map(|gate| (gate.pass, gate.churn));
    let second = after(&first_pass().await, &repo, &on(1)).await.unwrap();
    assert_eq!(state(&second), Some((2, false)));
    assert_eq!(state(&after(&second, &repo, &on(1)).await.unwrap()), Some((3, false)));
    let third = after(&second, &repo, &on(2)).await.unwrap();
    assert_eq!((state(&third), third.exit_code()), (Some((3, true)), 1));
    assert!(third.to_markdown().contains("a person should decide"));
}

#[tokio::test(start_paused = true)]
async fn a_blocked_or_foreign_report_is_refused() {
    let (repo, clean) = (Repo::sample(), Script::clean());
    let elsewhere = Repo::sample().with(|change| change.repository = Some("other".into()));
    let other_branch = Repo::sample().with(|change| change.pins.head = Some(commit('d')));
    let partial = Repo::sample().with(|change| change.unlisted_files = 1);
    for (report, problem) in [
        (gate(&repo, &Script::answering(|_| String::new())).await, "blocked"),
        (gate(&partial, &clean).await, "blocked"),
        (review(&repo, clean.clone()).run().await.unwrap(), "not that of a gate"),
        (gate(&elsewhere, &clean).await, "another repository"),
        (gate(&other_branch, &clean).await, "another branch"),
    ] {
        let script = Script::clean();
        let error = after(&report, &repo, &script).await.unwrap_err();
        assert!(error.to_string().contains(problem), "{error}");
        assert!(script.seen().is_empty());
    }
}

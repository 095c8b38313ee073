//! A finding's life from one report of the gate to the next.

use review_core::{Outcome, finding::Dismissal, flow::Gate};

use super::following::{MEAN, OTHER, confirming, refuting, reporting_line_2};
use crate::support::*;

fn failed() -> (Pull, Outcome) {
    let pull = Pull::on_a_branch();
    pull.push(&[("calc.py", MEAN), OTHER]);
    let report = pull.gate(&reporting_line_2());
    assert_eq!(report.exit_code(), 1);
    (pull, report)
}

#[test]
fn a_finding_counts_again_once_its_dismissal_is_undone() {
    let pass = |repo: &Repo, gate: Gate, script: Script| {
        block_on(review(repo, script).gate(&gate.only(["code-reviewer"]))).unwrap()
    };
    let mut report = pass(&Repo::sample(), Gate::new(), reporting_line_2());
    let dismissal = Dismissal::new(&report.findings[0].id, report.findings[0].severity, "No.");
    let dismissed =
        Repo::sample().with(move |change| change.ledger.dismissals = vec![dismissal.clone()]);
    for (repo, exit_code) in [(&dismissed, 0), (&dismissed, 0), (&Repo::sample(), 1)] {
        let stored = Outcome::from_json(&report.to_json()).unwrap();
        report = pass(repo, Gate::new().previous(stored), confirming());
        assert_eq!(report.exit_code(), exit_code);
    }
}

#[test]
fn a_fixed_finding_is_listed_once() {
    let (pull, first) = failed();
    pull.push(&[("calc.py", "def mean(xs):\n    return fmean(xs)\n"), OTHER]);
    let second = pull.gate_after(&first, &refuting());
    assert_eq!(second.fixed.len(), 1);
    assert_has(&second.to_markdown(), "**fixed**");
    assert_lacks(&second.to_markdown(), "## Fixed");
}

#[test]
fn a_finding_comes_back_with_its_code_some_passes_later() {
    let fixed = [("calc.py", "def mean(xs):\n    return fmean(xs)\n"), OTHER];
    for between in [&fixed[..], &[OTHER]] {
        let (pull, mut report) = failed();
        for script in [refuting(), confirming(), confirming()] {
            pull.push(between);
            report = pull.gate_after(&report, &script);
            assert_eq!(report.exit_code(), 0);
        }
        pull.push(&[("calc.py", MEAN), OTHER]);
        assert_eq!(pull.gate_after(&report, &confirming()).exit_code(), 1);
    }
}

#[test]
fn an_unrelated_push_costs_the_gate_few_calls_and_a_rerun_checks_every_finding() {
    let (pull, code) = (Pull::on_a_branch(), numbered(1..=100));
    let findings = (1..=100).map(|line| finding("a.py", line, "high", &format!("Defect {line}")));
    pull.push(&[("a.py", &code)]);
    let mut report = pull.gate(&oracle(&Vec::from_iter(findings), |_| None, |_| None));
    pull.push(&[("a.py", &code), OTHER]);
    for calls in [4, 13] {
        let script = confirming();
        report = pull.gate_after(&report, &script);
        assert_eq!((report.findings.len(), script.calls("verifier")), (100, calls));
    }
}

//! A finding's life from one report of the gate to the next.

use review_core::{
    Outcome,
    finding::{Dismissal, Finding, Severity},
    flow::Gate,
    source::Source as _,
    testing::Clock,
};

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

#[test]
fn a_finding_that_was_fixed_twice_stays_fixed() {
    let (pull, mut report) = failed();
    for (call, script) in [("fmean", refuting()), ("median", refuting()), ("median", confirming())]
    {
        pull.push(&[("calc.py", &format!("def mean(xs):\n    return {call}(xs)\n")), OTHER]);
        report = pull.gate_after(&report, &script);
        assert_eq!(report.exit_code(), 0, "{call}");
    }
}

#[test]
fn a_dismissal_does_not_come_to_cover_edited_code_in_a_later_pass() {
    let (pull, mut report) = failed();
    let dismissal = Dismissal::new(&report.findings[0].id, report.findings[0].severity, "No.");
    pull.push(&[("calc.py", &MEAN.replace("len(xs)", "len(xs) - 1")), OTHER]);
    let mut edited = Clock::new().run(pull.wire.capture()).unwrap();
    edited.ledger.dismissals.push(dismissal);
    let repo = Repo::default().with(move |change| *change = edited.clone());
    for (script, exit_code) in [(confirming(), 0), (reporting_line_2(), 1)] {
        let stored = Outcome::from_json(&report.to_json()).unwrap();
        let gate = Gate::new().only(["code-reviewer"]).previous(stored);
        report = block_on(review(&repo, script).gate(&gate)).unwrap();
        assert_eq!(report.exit_code(), exit_code);
    }
}

#[test]
fn fixes_of_a_checks_findings_do_not_end_the_watch_on_an_earlier_fix() {
    let (pull, mut report) = failed();
    let (fixed, conflict) =
        (MEAN.replace("sum(xs) / len", "fmean"), format!("{} HEAD\n", "<".repeat(7)));
    // Each push resolves the conflict in one more file.
    let names = Vec::from_iter((0..9).map(|number| format!("merged_{number}.py")));
    for resolved in 0..=9 {
        let content = |index| if index < resolved { "start()\n" } else { &*conflict };
        let merged = names.iter().enumerate().map(|(index, name)| (&**name, content(index)));
        pull.push(&Vec::from_iter(merged.chain([("calc.py", &*fixed), OTHER])));
        report = pull.gate_after(&report, &refuting());
    }
    pull.push(&[("calc.py", MEAN), OTHER]);
    assert_eq!(pull.gate_after(&report, &confirming()).exit_code(), 1);
}

/// Reports line 2 of `calc.py` with this `body`, and confirms it.
fn saying(body: &str) -> Script {
    oracle(&[finding("calc.py", 2, "high", body)], |_| None, |_| None)
}

#[test]
fn a_finding_that_ended_in_a_report_does_not_return_beside_its_dismissed_version() {
    let pull = Pull::on_a_branch();
    pull.push(&[("calc.py", MEAN), OTHER]);
    let first = pull.gate(&saying("It divides by zero."));
    pull.push(&[OTHER]);
    let second = pull.gate_after(&first, &confirming());

    pull.push(&[("calc.py", MEAN), OTHER]);
    let id = pull.run(&saying("An empty list crashes it.")).findings.remove(0).id;
    assert_eq!(id, first.findings[0].id);
    pull.forge.comment("maintainer", &format!("/review dismiss {id}"));
    assert_eq!(pull.gate_after(&second, &confirming()).exit_code(), 0);
}

#[test]
fn a_long_finding_in_a_report_and_in_the_pull_request_is_dismissed_as_one() {
    let pull = Pull::on_a_branch();
    pull.push(&[("calc.py", MEAN), OTHER]);
    let report = pull.gate(&saying(&"It divides by zero. ".repeat(30)));
    pull.publish(&report).unwrap();
    pull.forge.comment("maintainer", &format!("/review dismiss {}", report.findings[0].id));
    assert_eq!(pull.gate_after(&report, &confirming()).exit_code(), 0);
}

#[test]
fn findings_that_do_not_count_give_a_verifier_no_further_chance_to_refute_one_that_does() {
    let (pull, report) = failed();
    pull.push(&[("calc.py", MEAN), (OTHER.0, &format!("{}\n", OTHER.1))]);
    let mut change = Clock::new().run(pull.wire.capture()).unwrap();
    let [closed, dismissed] = ["closed", "dismissed"].map(|id| {
        let mut finding = Finding::new(path(OTHER.0), Some(1), Severity::High, id);
        finding.id = id.into();
        finding
    });
    change.ledger.add_closed(&[closed]);
    change.ledger.add_open(&[dismissed], None);
    change.ledger.dismissals.push(Dismissal::new("dismissed", Severity::High, "No."));

    let repo = Repo::default().with(move |captured| *captured = change.clone());
    let (gate, script) = (Gate::new().only(["code-reviewer"]).previous(report), refuting());
    let outcome = block_on(review(&repo, script.clone()).gate(&gate)).unwrap();
    assert_eq!((outcome.exit_code(), script.calls("verifier")), (1, 0));
}

#[test]
fn a_dismissed_finding_of_a_check_is_still_dismissed_when_it_returns_after_a_fix() {
    let (gate, conflict) = (|| Gate::new().only(["code-reviewer"]), "<".repeat(7) + " HEAD\n");
    let pass = |repo: &Repo, gate| block_on(review(repo, confirming()).gate(&gate)).unwrap();
    let mut report = pass(&Repo::default().add("a.py", &conflict), gate());
    let dismissal = Dismissal::new(&report.findings[0].id, report.findings[0].severity, "No.");
    for code in ["start()\n", &conflict] {
        let dismissal = dismissal.clone();
        let repo = Repo::default().add("a.py", code);
        let repo = repo.with(move |change| change.ledger.dismissals = vec![dismissal.clone()]);
        report = pass(&repo, gate().previous(report));
        assert_eq!(report.exit_code(), 0, "{code}");
    }
}

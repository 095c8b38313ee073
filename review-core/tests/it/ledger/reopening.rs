//! Which findings of a pull request are reopened after they have ended.

use review_core::{
    source::{Memory, Source as _},
    testing::Clock,
};

use super::following::{MEAN, OTHER, confirming, failed_on, refuting};
use crate::support::*;

const FIXED: &str = "def mean(xs):\n    return fmean(xs)\n";

fn conflict() -> String {
    format!("{} HEAD\n", "<".repeat(7))
}

/// Returns the exit code after these steps: a high finding is fixed, nine later pushes each end another finding,
/// and the first fix is reverted. The other findings are on the first lines of files that hold `faulty`.
/// `severity` is given if a reviewer reports them. They end when their line is replaced by `ended`.
fn after_a_late_revert(faulty: &str, severity: Option<&str>, ended: &str) -> u8 {
    let pull = failed_on(MEAN, 2);
    let names = Vec::from_iter((0..9).map(|number| format!("other_{number}.py")));
    let push = |calc: &str, count| {
        let code = |index| format!("{}run({index})\n", if index < count { ended } else { faulty });
        let files = names.iter().enumerate();
        let change = Memory::new().added(path("calc.py"), calc);
        pull.forge.push(files.fold(change, |all, (at, name)| all.added(path(name), code(at))));
    };
    pull.push(&[("calc.py", FIXED), OTHER]);
    assert_eq!(pull.run(&refuting()).fixed.len(), 1);
    push(FIXED, 0);
    let findings = names.iter().filter_map(|name| Some(finding(name, 1, severity?, "Odd.")));
    assert_eq!(pull.run(&Script::finding(&Vec::from_iter(findings))).findings.len(), 9);
    for count in 1..=9 {
        push(FIXED, count);
        assert_eq!(pull.run(&refuting()).findings.len(), 9 - count);
    }
    push(MEAN, 9);
    pull.review(&confirming()).exit_code()
}

#[test]
fn the_end_of_a_checks_findings_does_not_end_the_watch_on_an_earlier_fix() {
    for ended in ["start()\n", ""] {
        assert_eq!(after_a_late_revert(&conflict(), None, ended), 1, "{ended}");
    }
}

#[test]
fn only_newer_fixes_of_blocking_findings_end_the_watch_on_the_fix_of_a_blocking_finding() {
    for (severity, exit_code) in [("medium", 1), ("high", 0)] {
        assert_eq!(after_a_late_revert("odd()\n", Some(severity), "start()\n"), exit_code);
    }
}

#[test]
fn a_fixed_finding_of_a_check_stays_fixed_without_the_commit_of_its_fix() {
    let pull = Pull::new();
    for (code, exit_code) in [(&*conflict(), 1), ("start()\n", 0)] {
        pull.push(&[("a.py", code), OTHER]);
        assert_eq!(pull.run(&Script::clean()).exit_code(), exit_code);
    }

    // The check does not read the file again, so it could not end a reopened finding.
    let ledger = Clock::new().run(pull.wire.capture()).unwrap().ledger;
    let repo = Repo::sample().add("a.py", "start()\n").with(move |change| {
        (change.ledger, change.narrowed_to) = (ledger.clone(), vec![path("calc.py")]);
    });
    assert_eq!(reporting(&repo, &[]).exit_code(), 0);
}

#[test]
fn a_fixed_finding_of_a_check_has_the_same_id_when_the_check_reports_it_again() {
    let pull = Pull::new();
    let [first, _, again] = [&*conflict(), "start()\n", &conflict()].map(|code| {
        pull.push(&[("a.py", code), OTHER]);
        pull.run(&Script::clean()).findings
    });
    assert_eq!(again[0].id, first[0].id);
}

/// Returns a pull request with a dismissed finding of a check, on the only line of `a.py`.
fn with_a_dismissed_conflict() -> Pull {
    let pull = Pull::new();
    pull.push(&[("a.py", &conflict()), OTHER]);
    pull.run(&Script::clean());
    pull.forge.comment_in("1-0", "maintainer", "/review dismiss It is a sample.");
    pull
}

#[test]
fn a_dismissed_finding_of_a_check_comes_back_with_its_code_and_its_dismissal() {
    let pull = with_a_dismissed_conflict();
    for files in [&[OTHER][..], &[("a.py", &conflict()), OTHER]] {
        pull.push(files);
        assert_eq!(pull.run(&Script::clean()).exit_code(), 0);
    }
}

#[test]
fn a_dismissed_finding_of_a_check_is_fixed_once_the_check_no_longer_reports_it() {
    let pull = with_a_dismissed_conflict();
    pull.push(&[("a.py", "start()\n"), OTHER]);
    let outcome = pull.run(&Script::clean());
    assert_eq!((outcome.fixed.len(), outcome.withheld.len()), (1, 0));
}

#[test]
fn a_push_that_fixes_many_findings_does_not_end_the_watch_on_an_earlier_fix() {
    let pull = failed_on(MEAN, 2);
    let findings = Vec::from_iter((1..=9).map(|line| finding("a.py", line, "high", "Odd.")));
    pull.push(&[("calc.py", FIXED), OTHER]);
    pull.run(&refuting());
    pull.push(&[("calc.py", FIXED), ("a.py", &numbered(1..=9))]);
    pull.run(&Script::finding(&findings));
    pull.push(&[("calc.py", FIXED), ("a.py", &numbered(11..=19))]);
    assert_eq!(pull.run(&refuting()).fixed.len(), 9);
    pull.push(&[("calc.py", MEAN), ("a.py", &numbered(11..=19))]);
    assert_eq!(pull.review(&confirming()).exit_code(), 1);
}

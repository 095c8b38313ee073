//! A linter's results count only where they touch a line that the change adds.

#![no_main]

use std::sync::LazyLock;

use review_core::{
    checks::{Check as _, Lint},
    finding::{Finding, Severity},
    source::Change,
};
use review_fuzz::{CLEAN, answering, finish, is_sampled, sample, try_run};

static CHANGE: LazyLock<Change> = LazyLock::new(|| sample().change());

libfuzzer_sys::fuzz_target!(|report: &str| {
    let Ok(lints) = Lint::parse(report) else { return };
    assert!(!lints.is_empty());
    let files = Vec::from_iter(CHANGE.diff.files());
    for lint in &lints {
        let findings = finish(lint.clone().root("/src").run(&files, &*CHANGE.snapshot));
        findings.iter().flatten().for_each(assert_is_on_the_added_line);
    }
    if !is_sampled(report) {
        return;
    }
    let review = answering(sample(), |_| CLEAN.into());
    let review = lints.into_iter().fold(review, |review, lint| review.check(lint.root("/src")));
    // A linter may have taken the name of another role.
    let Some(outcome) = try_run(review) else { return };
    outcome.findings.iter().for_each(assert_is_on_the_added_line);
});

fn assert_is_on_the_added_line(finding: &Finding) {
    // A result elsewhere is reported below `high`, if it names something that the change removed.
    if finding.severity < Severity::High && finding.body.ends_with("a deletion may be the cause.)")
    {
        return;
    }
    assert_eq!(finding.path.to_string(), "calc.py");
    let holds_it = |first| (first..=finding.end_line.unwrap_or(first)).contains(&2);
    assert!(finding.line.is_none_or(holds_it), "{finding:?}");
}

//! A linter's results count only where they touch a line that the change adds.

#![no_main]

use review_core::checks::Lint;
use review_fuzz::{CLEAN, answering, sample, try_run};

libfuzzer_sys::fuzz_target!(|report: &str| {
    let Ok(lints) = Lint::parse(report) else { return };
    assert!(!lints.is_empty());
    let review = answering(sample(), |_| CLEAN.into());
    let review = lints.into_iter().fold(review, |review, lint| review.check(lint.root("/src")));
    // A linter may have taken the name of another role.
    let Some(outcome) = try_run(review) else { return };
    for finding in outcome.findings {
        assert_eq!(finding.path.to_string(), "calc.py");
        let holds_it = |first| (first..=finding.end_line.unwrap_or(first)).contains(&2);
        assert!(finding.line.is_none_or(holds_it), "{finding:?}");
    }
});

//! An unreadable answer blocks, and a grave finding in a readable one is never lost.

#![no_main]

use review_core::{
    finding::{Severity, Verification},
    reviewer::Answer,
};
use review_fuzz::{is_sampled, review, sample};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let coverage_line = text.lines().next().filter(|line| line.starts_with("COVERAGE"));
    _ = Answer::parse_specialist(text, coverage_line);
    _ = Verification::parse(text, coverage_line);

    let expected = match Answer::parse(text) {
        Ok(answer) => u8::from(answer.findings.iter().any(|one| one.severity >= Severity::High)),
        Err(_) => 3,
    };
    if !is_sampled(text) {
        return;
    }
    let answer = text.to_owned();
    let outcome = review(sample(), move |_| answer.clone());
    assert_eq!(outcome.exit_code(), expected);
    for finding in outcome.findings.iter().filter(|finding| finding.inline) {
        assert_eq!(finding.path.to_string(), "calc.py");
        assert!(matches!(finding.line, Some(1 | 2)));
    }
});

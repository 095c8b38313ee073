//! An unreadable answer blocks, and a grave finding in a readable one is never lost.

#![no_main]

use review_core::finding::{Answer, Severity};
use review_fuzz::{Input, review};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let answer = text.to_owned();
    let outcome = review(Input::Nothing, move |_| answer.clone());
    let expected = match Answer::parse(text) {
        Ok(answer) => u8::from(answer.findings.iter().any(|one| one.severity >= Severity::High)),
        Err(_) => 3,
    };
    assert_eq!(outcome.exit_code(), expected);
    for finding in outcome.findings.iter().filter(|finding| finding.inline) {
        assert_eq!(finding.path.to_string(), "calc.py");
        assert!(matches!(finding.line, Some(1 | 2)));
    }
});

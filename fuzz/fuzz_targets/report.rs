//! A report that is read back survives being stored, and is inert in every form. Its findings can
//! be applied, carried and dismissed.

#![no_main]

use review_core::{
    Outcome,
    finding::{Dismissal, apply_suggestions},
};
use review_fuzz::{CLEAN, DEFECT, Fixed, assert_quiet, review, sample};

libfuzzer_sys::fuzz_target!(|json: &str| {
    if let Ok(dismissals) = serde_json::from_str::<Vec<Dismissal>>(json) {
        let mut change = sample().change();
        change.ledger.dismissals = dismissals;
        review(Fixed(change), |_| DEFECT.into());
    }
    let Ok(outcome) = Outcome::from_json(json) else { return };
    let stored = outcome.to_json();
    assert_eq!(Outcome::from_json(&stored).expect("its own form").exit_code(), outcome.exit_code());
    let forms = [
        Outcome::to_markdown,
        Outcome::to_sarif,
        Outcome::to_lines,
        Outcome::to_rdjson,
        Outcome::to_code_quality,
    ];
    forms.iter().map(|form| form(&outcome)).chain([stored]).for_each(|text| assert_quiet(&text));

    _ = apply_suggestions(b"def mean(xs):\r\n    return sum(xs) / len(xs)", &outcome.findings);
    let mut change = sample().change();
    change.ledger.receipts.extend(outcome.receipt());
    change.ledger.add_open(&outcome.findings, outcome.receipt().as_ref());
    review(Fixed(change), |_| CLEAN.into());
});

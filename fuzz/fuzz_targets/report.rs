//! A report that is read back survives being stored, and is inert in every form. Its findings can
//! be applied, carried and dismissed.

#![no_main]

use review_core::{
    Outcome,
    finding::{Dismissal, apply_suggestions},
    insight::{Activity, Period, Time, stats::Stats},
};
use review_fuzz::{CLEAN, DEFECT, Fixed, assert_quiet, is_sampled, review, sample};

review_fuzz::mutate_json!();

libfuzzer_sys::fuzz_target!(|json: &str| {
    if let Ok(dismissals) = serde_json::from_str::<Vec<Dismissal>>(json)
        && is_sampled(json)
    {
        let mut change = sample().change();
        change.ledger.dismissals = dismissals;
        review(Fixed(change), |_| DEFECT.into());
    }
    let Ok(outcome) = Outcome::from_json(json) else { return };
    let forms = [
        Outcome::to_markdown,
        Outcome::to_sarif,
        Outcome::to_lines,
        Outcome::to_rdjson,
        Outcome::to_code_quality,
        stored,
    ];
    // Rendering costs far more than parsing, so each input gets one form at most.
    forms.get(json.len() % 16).inspect(|form| assert_quiet(&form(&outcome)));

    _ = apply_suggestions(b"def mean(xs):\r\n    return sum(xs) / len(xs)", &outcome.findings);
    if !is_sampled(json) {
        return;
    }
    let mut change = sample().change();
    change.ledger.receipts.extend(outcome.receipt());
    change.ledger.add_open(&outcome.findings, outcome.receipt().as_ref());
    review(Fixed(change), |_| CLEAN.into());
    let reports = [(Time::from_unix_seconds(0), outcome)];
    assert_quiet(
        &Stats::of(&Activity::from_reports("a", Period::default(), &reports, &[])).to_text(),
    );
});

fn stored(outcome: &Outcome) -> String {
    let json = outcome.to_json();
    assert_eq!(Outcome::from_json(&json).expect("its own form").exit_code(), outcome.exit_code());
    json
}

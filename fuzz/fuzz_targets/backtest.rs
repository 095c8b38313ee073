//! A stored backtest can be scored again, and is inert in every form. So is the stored list of its cases.

#![no_main]

use review_core::insight::{backtest::Report, cases::CaseList};
use review_fuzz::{assert_inert_html, assert_quiet};

review_fuzz::mutate_json!();

libfuzzer_sys::fuzz_target!(|json: &str| {
    if let Ok(list) = serde_json::from_str::<CaseList>(json) {
        // Rendering costs far more than parsing, so each input gets one form at most.
        match json.len() % 8 {
            0 => assert_quiet(&list.to_text()),
            1 => assert_quiet(&list.to_markdown()),
            2 => assert_inert_html(&list.to_html()),
            _ => {}
        }
    }
    let Ok(report) = Report::from_json(json) else { return };
    let has_gaps =
        report.scores.iter().any(|it| [it.blocked.count, it.unjudged, it.not_run] != [0; 3]);
    assert!(!has_gaps || !report.is_complete());
    assert!(report.misses().count() <= report.cases.len());
    match json.len() % 16 {
        3 => assert_quiet(&report.to_text()),
        4 => assert_quiet(&report.to_markdown()),
        5 => assert_inert_html(&report.to_html()),
        6 => assert_eq!(
            Report::from_json(&report.to_json()).expect("its own form").cases.len(),
            report.cases.len()
        ),
        7 => {
            for score in Report::new(&["a", "b"], report.cases).scores {
                assert!(score.stopped.total == score.caught.total);
                assert!(0.0 <= score.caught.low && score.caught.low <= score.caught.high);
            }
        }
        _ => {}
    }
});

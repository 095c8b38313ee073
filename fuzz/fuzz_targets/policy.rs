//! A policy only narrows, and a broken one blocks the review.

#![no_main]

use review_core::{Settings, finding::Severity, guidance::Policy};
use review_fuzz::{CLEAN, is_sampled, path, review, sample};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let policy = Policy::parse(bytes);
    if let Ok(policy) = &policy {
        let mut operators = Settings::default();
        operators.request_changes_threshold = Some(Severity::High);
        let mut narrowed = operators.clone();
        policy.narrow(&mut narrowed);
        assert!((1..=operators.max_diff_bytes).contains(&narrowed.max_diff_bytes));
        assert!(narrowed.request_changes_threshold.is_some_and(|ours| ours <= Severity::High));
        assert!(narrowed.fail_on.fails(Severity::High));

        narrowed.exempt_paths.clear();
        narrowed.author_cannot_dismiss = operators.author_cannot_dismiss;
        narrowed.fail_on = operators.fail_on;
        narrowed.max_diff_bytes = operators.max_diff_bytes;
        narrowed.request_changes_threshold = operators.request_changes_threshold;
        (narrowed.excluded_paths, narrowed.excluded_labels, narrowed.excluded_authors) =
            Default::default();
        assert_eq!(format!("{narrowed:?}"), format!("{operators:?}"));
    }
    if !is_sampled(bytes) {
        return;
    }
    let outcome = review(sample().trusted(path(".review/config.yaml"), bytes), |_| CLEAN.into());
    assert_eq!(outcome.blocker.is_some_and(|it| it.cause == "policy_unreadable"), policy.is_err());
});

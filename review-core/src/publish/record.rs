//! Builds the marker (hidden record) of a review, and decides whether a review has anything new to record.

use std::collections::HashSet;

use super::{
    ReviewDraft,
    planner::{Planner, ReviewFormat},
};
use crate::{
    ledger::{
        LedgerUpdate, Receipt, ReviewState,
        marker::{self, ReviewRecord, StoredFinding},
    },
    verdict::Verdict,
};

/// The visible text of an overflow review. Such a review exists only to store the findings that do not fit in
/// the main review's marker (hidden record).
const OVERFLOW_TEXT: &str =
    "\n\n<sub>This holds findings for the next review, which has no room for them all.</sub>";

impl Planner<'_> {
    /// Builds the record for a marker of at most about `max_bytes`. Also returns whether every finding that
    /// blocks a merge fitted into the record.
    pub(super) fn record(&self, receipt: Receipt, max_bytes: usize) -> (ReviewRecord, bool) {
        let (update, mut record) =
            (self.ledger_update(&receipt), ReviewRecord::new(self.key(), receipt, self.cursor()));
        record.run = Some(self.outcome.run_record());
        record.answers.clone_from(&self.options.answers);
        // `reused_details` (the summary and other text that a later run shows if it reuses this review)
        // affects no verdict, so it is stored only if there is space left after the findings.
        let reused_details = record.receipt.reused_details.take();
        if marker::write(&record).len() > max_bytes {
            record.receipt.reading = None;
        }
        let is_complete = update.fill(&mut record, max_bytes);
        record.receipt.reused_details = reused_details;
        if marker::write(&record).len() > max_bytes {
            record.receipt.reused_details = None;
        }
        (record, is_complete)
    }

    /// Returns an overflow review if the findings that block a merge do not all fit in the main review's
    /// marker. An overflow review only stores findings, and must be posted before the main review.
    pub(super) fn overflow(&self, format: ReviewFormat) -> Option<ReviewDraft> {
        let receipt = self.outcome.receipt_including_skips()?;
        if self.record(receipt.clone(), format.max_bytes / 2).1 {
            return None;
        }
        // Mark the receipt as incomplete, so that no run reuses the overflow review's verdict. Posting the
        // main review may still fail.
        let receipt = Receipt {
            whole: false,
            skipped: false,
            reading: None,
            reused_details: None,
            ..receipt
        };
        let update = self.ledger_update(&receipt);
        let mut record = ReviewRecord::new(self.overflow_key(), receipt, self.cursor());
        record.is_overflow = true;
        let max_bytes =
            format.max_bytes.saturating_sub(OVERFLOW_TEXT.len() + marker::write(&record).len());
        update.fill_with_findings(&mut record, max_bytes);
        if record.opened.is_empty() {
            // The finding is too large for the marker. It is stored without its proof, which the next run makes
            // again.
            record.opened.push(update.opened.first()?.0.without_its_proof());
        }
        let body = marker::write(&record) + OVERFLOW_TEXT;
        Some(ReviewDraft { requests_changes: false, body, comments: Vec::new() })
    }

    /// Returns whether posting a review is unnecessary, because no model ran and the reviews that are
    /// already posted contain the same result.
    pub(super) fn is_already_recorded(&self, receipt: &Receipt) -> bool {
        let coverage = &self.outcome.coverage;
        let is_blocking = self.history.reviews.iter().any(|it| it.state == ReviewState::Blocking);
        let last = self.last_review().map(|(_, record)| &record.receipt);
        let has_same_result = match coverage.carried.as_ref() {
            _ if receipt.skipped => {
                receipt.verdict == Verdict::Pass
                    || last.is_some_and(|it| it.has_same_result(receipt))
            }
            Some(carried) if carried.files.len() == coverage.reviewed.len() => {
                receipt.whole && last.is_some_and(|it| it.whole && it.has_same_result(receipt))
            }
            _ => false,
        };
        has_same_result
            && self.outcome.roles.iter().all(|role| role.answers == 0)
            && (is_blocking || !self.requests_changes(receipt))
            && !self.ledger_update(receipt).is_worth_posting()
    }

    /// Returns the results of the outcome that no marker has recorded yet.
    pub(super) fn ledger_update(&self, receipt: &Receipt) -> LedgerUpdate {
        let outcome = self.outcome;
        let sorted = (&outcome.findings[..], &outcome.withheld[..], &outcome.fixed[..]);
        let mut update =
            LedgerUpdate::new(&self.history, &receipt.revision(), sorted, &outcome.threshold());
        // Skip the findings that this run's overflow reviews have already stored. Otherwise overflow
        // reviews could be posted endlessly.
        let in_overflow = self
            .history
            .records()
            .filter(|(review, it)| it.is_overflow && review.id > self.cursor());
        let key = |stored: &StoredFinding| marker::write(&stored.without_its_proof());
        let in_overflow =
            HashSet::<_>::from_iter(in_overflow.flat_map(|(_, it)| &it.opened).map(key));
        update.opened.retain(|(stored, _)| !in_overflow.contains(&key(stored)));
        update
    }
}

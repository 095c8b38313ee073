//! Decides whether a review has to be posted for the ledger's sake, and what its marker holds.

use std::collections::HashSet;

use super::{
    ReviewDraft,
    planner::{Form, Planner},
};
use crate::{
    change::Digest,
    ledger::{
        LedgerUpdate, Receipt, ReviewState,
        marker::{self, Record},
    },
    verdict::Verdict,
};

const OVERFLOW: &str =
    "\n\n<sub>This holds findings for the next review, which has no room for them all.</sub>";

impl Planner<'_> {
    /// Returns a record whose marker is about `room` bytes at most, and whether it has every finding
    /// that blocks a merge.
    pub(super) fn record(&self, receipt: Receipt, room: usize) -> (Record, bool) {
        let (news, mut record) =
            (self.news(&receipt), Record::new(self.key(), receipt, self.cursor()));
        record.answers.clone_from(&self.options.answers);
        // The recap decides nothing, so it gets only the room that the findings leave.
        let recap = record.receipt.recap.take();
        if marker::write(&record).len() > room {
            record.receipt.reading = None;
        }
        let is_complete = news.fill(&mut record, room);
        record.receipt.recap = recap;
        if marker::write(&record).len() > room {
            record.receipt.recap = None;
        }
        (record, is_complete)
    }

    /// Returns the review that has to go ahead of this outcome's own, if one has.
    pub(super) fn overflow(&self, form: Form) -> Option<ReviewDraft> {
        let receipt = self.outcome.receipt_including_skips()?;
        if self.record(receipt.clone(), form.max_bytes / 2).1 {
            return None;
        }
        // It must never stand in for the review, which may yet fail to post.
        let receipt =
            Receipt { whole: false, skipped: false, reading: None, recap: None, ..receipt };
        let news = self.news(&receipt);
        let mut record = Record::new(Digest::of(self.key().to_string()), receipt, self.cursor());
        record.is_overflow = true;
        let room = form.max_bytes.saturating_sub(OVERFLOW.len() + marker::write(&record).len());
        news.fill_with_findings(&mut record, room);
        if record.opened.is_empty() {
            record.opened.push(news.opened.into_iter().next()?.0);
        }
        let body = marker::write(&record) + OVERFLOW;
        Some(ReviewDraft { requests_changes: false, body, comments: Vec::new() })
    }

    /// Returns whether no model was asked, and the reviews on the page say all that this one would.
    pub(super) fn is_on_record(&self, receipt: &Receipt) -> bool {
        let coverage = &self.outcome.coverage;
        let is_blocking = self.history.reviews.iter().any(|it| it.state == ReviewState::Blocking);
        let result = |it: &Receipt| (it.verdict, it.findings, it.gravest);
        let last = self.last().map(|(_, record)| &record.receipt);
        let repeats_the_last = match coverage.carried.as_ref() {
            _ if receipt.skipped => {
                receipt.verdict == Verdict::Pass
                    || last.is_some_and(|it| result(it) == result(receipt))
            }
            Some(carried) if carried.files.len() == coverage.reviewed.len() => {
                receipt.whole && last.is_some_and(|it| it.whole && result(it) == result(receipt))
            }
            _ => false,
        };
        repeats_the_last
            && self.outcome.roles.iter().all(|role| role.answers == 0)
            && (is_blocking || !self.requests_changes(receipt))
            && !self.news(receipt).matters()
    }

    pub(super) fn news(&self, receipt: &Receipt) -> LedgerUpdate {
        let outcome = self.outcome;
        let sorted = (&outcome.findings[..], &outcome.withheld[..], &outcome.fixed[..]);
        let mut news =
            LedgerUpdate::new(&self.history, &receipt.revision(), sorted, &outcome.threshold());
        // What has gone ahead of this review is not recorded again, or overflow could go on for ever.
        let ahead = self
            .history
            .records()
            .filter(|(review, it)| it.is_overflow && review.id > self.cursor());
        let ahead =
            HashSet::<_>::from_iter(ahead.flat_map(|(_, it)| &it.opened).map(marker::write));
        news.opened.retain(|(stored, _)| !ahead.contains(&marker::write(stored)));
        news
    }
}

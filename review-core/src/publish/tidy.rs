//! Keeps a pull request's page quiet: closing words, folded summaries, and why a review is missing.
//!
//! Each step follows from what is on the page, so any later run finishes what one has missed.

use std::collections::HashMap;

use super::{
    PlannedReply,
    planner::{self, Planner},
    render,
};
use crate::{
    finding::{Finding, Withheld, WithheldCause},
    ledger::{
        OwnReview,
        marker::{self, ReplyMarker, Resolution},
    },
    report::Cause,
};

const FOLD: &str = "<details><summary>Superseded by a later review</summary>";
const MAX_FOLDS: usize = 10;

impl Planner<'_> {
    /// The closing words that are due, and the threads that are then ready to be resolved.
    pub(super) fn closings(&self) -> (Vec<PlannedReply>, Vec<String>) {
        let (mut replies, mut resolve) = (Vec::new(), Vec::new());
        let knows_all = self.outcome.receipt_including_skips().is_some_and(|it| it.can_withdraw());
        if !(self.outcome.is_whole() || knows_all)
            || self.outcome.blocker.is_some()
            || self.is_closed_and_skipped()
            || self.history.failure.is_some()
            || !self.limits.manages_threads
        {
            return (replies, resolve);
        }
        let words = self.closing_words();
        for thread in self.history.threads.iter().filter(|thread| !thread.shown.resolved) {
            let Some(word) = thread.tag.as_ref().and_then(|tag| words.get(&tag.id)) else {
                continue;
            };
            if !thread.is_closed() {
                if replies.len() == self.limits.max_comments {
                    continue;
                }
                let body = marker::noted(&ReplyMarker::Closed {}, word);
                replies.push(PlannedReply { thread: Some(thread.id.clone()), body });
            }
            // A closed thread stays unresolved if people go on talking in it.
            let has_gone_on =
                thread.is_closed() && thread.comments.last().is_some_and(|it| !it.is_ours);
            resolve.extend((!has_gone_on).then(|| thread.id.clone()));
        }
        (replies, resolve)
    }

    /// What to say of each finding that is over.
    fn closing_words(&self) -> HashMap<String, String> {
        let (outcome, mut words) = (self.outcome, HashMap::new());
        let mut say = |ids: &mut dyn Iterator<Item = &String>, word: &str| {
            words.extend(ids.map(|id| (id.clone(), word.to_owned())));
        };
        for (_, record) in self.history.records() {
            record.opened.iter().for_each(|stored| say(&mut [&stored.id].into_iter(), ""));
            for (id, ending) in &record.ended {
                let word = match ending {
                    Resolution::Fixed(_) => &format!("Fixed in {}.", record.receipt.head.short()),
                    Resolution::Left => "Closed: its code has left the change",
                    Resolution::Refuted => "Closed: refuted by a verifier",
                };
                say(&mut [id].into_iter(), word);
            }
        }
        let head = self.head().short();
        for fixed in &outcome.fixed {
            let by = fixed.fix.as_ref().map(|fix| {
                format!(
                    ", by {} in {}",
                    render::span(&fix.code),
                    render::span(&fix.path.to_string())
                )
            });
            say(&mut fixed.finding.ids(), &format!("Fixed in {head}{}.", by.unwrap_or_default()));
        }
        let is_over = |it: &&Withheld| {
            !matches!(it.cause, None | Some(WithheldCause::Resolved | WithheldCause::Ungrounded))
        };
        for withheld in outcome.withheld.iter().filter(is_over) {
            say(
                &mut withheld.finding.ids(),
                &format!("Closed: {}", render::line(&withheld.reason)),
            );
        }
        say(&mut outcome.findings.iter().flat_map(Finding::ids), "");
        words.retain(|_, word| !word.is_empty());
        words
    }

    /// Says why there is no review of the head, unless that has been said.
    pub(super) fn blocker_notice(&self) -> Option<PlannedReply> {
        let (outcome, head) = (self.outcome, &self.position.head);
        let blocker = outcome.blocker.as_ref()?;
        let note = ReplyMarker::Blocked { head: head.clone(), cause: blocker.cause.clone() };
        let is_due = self.options.explain_blockers
            && self.history.failure.is_none()
            && !planner::deserves_review(outcome)
            // A run that a push ended says nothing: that push has started another.
            && self.head() == head
            && blocker.cause() != Some(Cause::WorkspaceChanged)
            && !self.history.notes().any(|said| said == note);
        let remedy = match self.history.commands_need_a_retry {
            true => "Retry the review job to try again.",
            false => "Comment `/review` to try again.",
        };
        let text = format!(
            "**{}.** The commit {} has not passed.\n\n{}\n\n{}\n\n{}{remedy}",
            blocker.headline(),
            head.short(),
            render::block(&blocker.message, 1000),
            blocker.what_to_do(),
            render::findings_of_a_blocked_review(outcome, self.limits.max_body_bytes / 2)
        );
        is_due.then(|| PlannedReply { thread: None, body: marker::noted(&note, &text) })
    }

    /// Our reviews by this flow that are not its newest, or will not be once the one that `is_due` is posted.
    pub(super) fn to_fold(&self, is_due: bool) -> Vec<u64> {
        // Nothing is folded while edits cannot be seen: that could make somebody else's text ours.
        let can_fold = self.limits.edits_reviews && self.history.failure.is_none();
        let Some((last, _)) = self.last().filter(|_| can_fold) else {
            return Vec::new();
        };
        let older = self.history.records().rev().filter(|(review, record)| {
            (review.id < last.id || is_due)
                && record.receipt.flow == self.outcome.flow
                && !record.is_overflow
                && self.folded(review).is_some()
        });
        older.map(|(review, _)| review.id).take(MAX_FOLDS).collect()
    }

    /// `None` if it is folded, or too long for that.
    pub(super) fn folded(&self, review: &OwnReview) -> Option<String> {
        let (marker, text) = (review.body.lines().next()?, marker::strip(&review.body));
        let body = format!("{marker}\n\n{FOLD}\n\n{text}\n\n</details>");
        (!text.starts_with(FOLD) && body.len() <= self.limits.max_body_bytes).then_some(body)
    }
}

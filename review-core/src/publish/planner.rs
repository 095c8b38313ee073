//! Decides what to write, from an outcome and what is on the pull request. It does no I/O.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{
    Anchors, CheckRun, InlineComment, Limits, Plan, PublishError, PublishOptions, ReviewDraft,
    render::{self, Place},
};
use crate::{
    change::{CommitId, Digest, Side},
    finding::Finding,
    ledger::{
        History, LastResult, OwnReview, Position, PullState, Receipt, ReviewState,
        marker::{self, FindingTag, Record},
    },
    report::{Cause, Outcome, Verdict},
    text,
};

const RETRY_AFTER_A_COMMAND: &str = "\n\n<sub>A comment starts no review here, so retry the review job after you give a command.</sub>";

pub(super) struct Planner<'a> {
    pub(super) outcome: &'a Outcome,
    pub(super) options: &'a PublishOptions,
    pub(super) limits: Limits,
    pub(super) position: Position,
    pub(super) history: History,
    pub(super) anchors: Arc<Anchors>,
    /// The name of another pull request in which the same commit has failed or was blocked.
    pub(super) failing_elsewhere: Option<String>,
}

/// How much a review may ask of the forge. Each refusal takes something away.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub(super) inline: bool,
    pub(super) may_block: bool,
    pub(super) max_bytes: usize,
}

impl Form {
    pub(super) fn fullest(limits: Limits) -> Self {
        Self { inline: true, may_block: true, max_bytes: limits.max_body_bytes }
    }
}

/// Whether reviewers gave a usable answer in this run. One that left files unreviewed is usable.
pub(super) fn deserves_review(outcome: &Outcome) -> bool {
    let is_usable = outcome.blocker.as_ref().is_none_or(|blocker| {
        blocker.cause() == Some(Cause::UnreviewedFiles) && !outcome.coverage.reviewed.is_empty()
    });
    is_usable && outcome.reused.is_none() && outcome.receipt_including_skips().is_some()
}

impl Planner<'_> {
    pub(super) fn plan(&self) -> Result<Plan, PublishError> {
        let receipt = self.outcome.receipt_including_skips();
        if receipt.as_ref().is_some_and(|receipt| self.is_superseded(receipt)) {
            return Err(PublishError::Superseded);
        }
        let is_due = deserves_review(self.outcome)
            && !self.is_closed_and_skipped()
            && self.posted().is_none()
            && !receipt.as_ref().is_some_and(|receipt| self.is_on_record(receipt));
        let (mut replies, resolve) = self.closings();
        replies.extend(self.blocker_notice());
        Ok(Plan {
            review: self.review(Form::fullest(self.limits)).filter(|_| is_due),
            check_run: self.options.check_run.as_deref().and_then(|name| self.check_run(name)),
            dismiss: receipt.as_ref().map(|receipt| self.stale_blocks(receipt)).unwrap_or_default(),
            resolve: if self.options.resolve_threads { resolve } else { Vec::new() },
            replies,
            fold: self.to_fold(is_due),
        })
    }

    /// Nobody reads a closed pull request, so a skip there only reports its check and withdraws a stale block.
    pub(super) fn is_closed_and_skipped(&self) -> bool {
        self.outcome.skipped.is_some()
            && matches!(self.position.state, PullState::Closed | PullState::Merged)
    }

    /// The id of our newest review when the run began. Where that is unknown, every review may
    /// be newer than the run.
    pub(super) fn cursor(&self) -> u64 {
        self.outcome.scope.cursor.unwrap_or(0)
    }

    /// The commit that was reviewed, or else the one that could not be.
    pub(super) fn head(&self) -> &CommitId {
        self.outcome.scope.head.as_ref().unwrap_or(&self.position.head)
    }

    pub(super) fn key(&self) -> Digest {
        let mut findings: Vec<_> =
            self.outcome.findings.iter().map(|found| (&found.id, found.severity)).collect();
        findings.sort();
        let result =
            (self.outcome.fingerprint, self.outcome.verdict, self.outcome.is_whole(), findings);
        Digest::of(serde_json::to_vec(&result).unwrap_or_default())
    }

    /// The review that already says what this outcome says.
    ///
    /// A review from before the run counts only if it is the newest, and partial: those are run
    /// again every time, and must not pile up. A whole one is run again only on demand.
    pub(super) fn posted(&self) -> Option<&OwnReview> {
        let (key, newest) = (self.key(), self.history.newest());
        let is_this_run = |review: &OwnReview| review.id > self.cursor();
        let is_repeat = |review: &OwnReview| review.id == newest && !self.outcome.is_whole();
        let mut same = self
            .history
            .records()
            .filter(|(_, record)| record.key == key)
            .map(|(review, _)| review);
        same.find(|review| is_this_run(review) || is_repeat(review))
    }

    /// Our newest review by the same flow, which people have read.
    pub(super) fn last(&self) -> Option<(&OwnReview, &Record)> {
        let mut records = self.history.records();
        records.rfind(|(_, record)| !record.is_overflow && record.receipt.flow == self.outcome.flow)
    }

    /// The record that a rerun took its verdict from.
    fn reused(&self) -> Option<&Record> {
        let reused = self.outcome.reused.as_ref()?;
        self.history
            .records()
            .rev()
            .map(|(_, record)| record)
            .find(|record| record.receipt == *reused)
    }

    fn is_superseded(&self, ours: &Receipt) -> bool {
        let mut later = self.history.records().filter(|(review, _)| review.id > self.cursor());
        ours.verdict == Verdict::Pass
            && later.any(|(_, Record { receipt, .. })| {
                receipt.head == ours.head && receipt.verdict != Verdict::Pass
            })
    }

    pub(super) fn reaches_threshold(&self, receipt: &Receipt) -> bool {
        self.outcome.threshold().requests_changes(receipt.gravest)
    }

    pub(super) fn requests_changes(&self, receipt: &Receipt) -> bool {
        self.reaches_threshold(receipt) && self.history.cannot_block.is_none()
    }

    fn stale_blocks(&self, receipt: &Receipt) -> Vec<u64> {
        if !receipt.can_withdraw()
            || receipt.verdict != Verdict::Pass
            || self.reaches_threshold(receipt)
        {
            return Vec::new();
        }
        // A repeated pass cannot answer what was found in the same commit after it was made.
        let repeated_from = self.reused().map_or(u64::MAX, |record| record.after);
        let is_stale = |review: &OwnReview, record: &Record| {
            review.id <= self.cursor()
                && (review.id <= repeated_from || record.receipt.head != receipt.head)
        };
        let stale = self.history.records().filter(|(review, record)| {
            review.state == ReviewState::Blocking && is_stale(review, record)
        });
        stale.map(|(review, _)| review.id).collect()
    }

    fn check_run(&self, name: &str) -> Option<CheckRun> {
        let conclusion = match (self.outcome.exit_code(), self.outcome.verdict) {
            (0, Some(_)) => "success",
            // These skips get no check, because it would cover up an earlier failure of the commit.
            (0, None) if self.position.state != PullState::Open => return None,
            (0, None)
                if self.outcome.fingerprint.is_some()
                    && self.history.last_result(self.head()) == Some(LastResult::Blocked) =>
            {
                return None;
            }
            (0, None) => "skipped",
            _ => "failure",
        };
        // A status belongs to a commit, so every pull request from that commit shows it.
        let (conclusion, title) = match &self.failing_elsewhere {
            Some(other) if conclusion != "failure" => {
                ("failure", format!("This commit has not passed its review in {other}"))
            }
            _ => (conclusion, self.outcome.headline()),
        };
        let title = text::shorten(&title, 200).into();
        let summary =
            render::report(self.outcome, self.limits.name, &[], self.limits.max_body_bytes);
        Some(CheckRun { name: name.into(), conclusion, title, summary })
    }

    pub(super) fn review(&self, form: Form) -> Option<ReviewDraft> {
        let receipt = self.outcome.receipt_including_skips()?;
        // A finding that comes back after its thread was closed gets a new one.
        let threads = self.history.threads.iter().filter(|thread| !thread.is_closed());
        let mut threaded = HashMap::new();
        for FindingTag { id, severity } in threads.filter_map(|thread| thread.tag.as_ref()) {
            threaded
                .entry(id)
                .and_modify(|gravest| *gravest = severity.max(*gravest))
                .or_insert(severity);
        }
        let mut comments = Vec::new();
        let (mut seen, threshold) = (BTreeMap::new(), self.outcome.threshold());
        let mut place = |finding: &Finding| {
            // The gate comments on what fails it, as far as its report shows that.
            let rank = *seen.entry(finding.class).and_modify(|rank| *rank += 1).or_insert(1);
            let is_shown =
                finding.class.is_none_or(|class| threshold.fails(finding) && rank <= class.shown());
            // A thread that was opened for less does not tell of this.
            if finding.ids().any(|id| threaded.get(id) >= Some(&&finding.severity)) {
                return Place::Thread;
            }
            if self.outcome.folds(finding) {
                return Place::Folded;
            }
            let has_room = form.inline && comments.len() < self.limits.max_comments;
            let is_wanted = has_room && is_shown;
            let Some(comment) = is_wanted.then(|| self.comment(finding, form)).flatten() else {
                return Place::Body;
            };
            comments.push(comment);
            Place::Inline
        };
        let places: Vec<_> = self.outcome.findings.iter().map(&mut place).collect();
        let requests_changes = form.may_block && self.requests_changes(&receipt);
        let (record, _) = self.record(receipt, form.max_bytes / 2);
        let marker = marker::write(&record);
        let needs_retry = self.history.commands_need_a_retry && !self.outcome.findings.is_empty();
        let advice = if needs_retry { RETRY_AFTER_A_COMMAND } else { "" };
        let room = form.max_bytes.saturating_sub(marker.len() + advice.len() + 2);
        let report = match self.last().filter(|_| self.outcome.gate.is_none()) {
            Some((last, _)) => self.update(last, &record, &places, room),
            None => render::report(self.outcome, self.limits.name, &places, room),
        };
        let body = format!("{marker}\n\n{report}{advice}");
        Some(ReviewDraft { requests_changes, body, comments })
    }

    /// A range that no one hunk holds shrinks to its first line, and loses its suggestion.
    fn comment(&self, finding: &Finding, form: Form) -> Option<InlineComment> {
        let (path, side) = (&finding.path, finding.side);
        let first = finding
            .line
            .filter(|&line| finding.inline && self.anchors.spans(path, side, line, line))?;
        let wanted = finding.end_line.unwrap_or(first);
        let is_exact = self.limits.has_suggestions
            && wanted >= first
            && self.anchors.spans(path, side, first, wanted);
        let last = if is_exact { wanted } else { first };
        let tag = marker::write(&FindingTag { id: finding.id.clone(), severity: finding.severity });
        let info = match self.limits.counts_suggested_lines {
            true => format!("suggestion:-{}+0", last - first),
            false => "suggestion".into(),
        };
        let offer = (is_exact && side == Side::New).then_some(&*info);
        let body = format!("{tag}\n\n{}", render::comment(finding, offer, form.max_bytes));
        Some(InlineComment {
            path: path.clone(),
            side,
            start_line: (last > first).then_some(first),
            line: last,
            body,
        })
    }
}

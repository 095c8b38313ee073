//! Decides what to write, given an outcome and the current state of the pull request. It does no I/O.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{
    Anchors, CheckRun, InlineComment, Limits, Plan, PublishError, PublishOptions, ReviewDraft,
    render::{self, TextLocation},
};
use crate::{
    change::{CommitId, Digest, Side},
    finding::Finding,
    ledger::{
        History, OwnReview, Position, PullState, Receipt, ReviewState,
        marker::{self, FindingTag, ReviewRecord},
    },
    report::{Cause, Outcome, Verdict},
    text,
};

/// The note that ends a review if `/review` comments cannot start a run on this pull request.
const RETRY_AFTER_A_COMMAND: &str = "\n\n<sub>A comment starts no review here, so retry the review job after you give a command.</sub>";

/// An outcome, and everything that was read from the forge in order to decide what to post.
pub(super) struct Planner<'a> {
    pub(super) outcome: &'a Outcome,
    pub(super) options: &'a PublishOptions,
    pub(super) limits: Limits,
    pub(super) position: Position,
    pub(super) history: History,
    pub(super) anchors: Arc<Anchors>,
    /// The name of another pull request in which the same commit has failed its review, or its review could
    /// not be completed.
    pub(super) failing_elsewhere: Option<String>,
}

/// The forge features that a review uses. If the forge rejects the review, the next attempt turns off a
/// feature or lowers the size limit.
#[derive(Clone, Copy)]
pub(super) struct ReviewFormat {
    /// Whether the review may have inline comments.
    pub(super) inline: bool,
    /// Whether the review may request changes.
    pub(super) may_block: bool,
    /// The maximum size of the review's body and of each comment.
    pub(super) max_bytes: usize,
}

impl ReviewFormat {
    /// Returns the format for the first attempt, which uses every feature.
    pub(super) fn with_all_features(limits: Limits) -> Self {
        Self { inline: true, may_block: true, max_bytes: limits.max_body_bytes }
    }
}

/// Returns whether this run produced a result that can be posted as a review. The result is false if the
/// verdict was reused from an earlier review. It is also false if the run has a `Blocker`, unless the only
/// problem is that some of the files were not reviewed.
pub(super) fn has_review_to_post(outcome: &Outcome) -> bool {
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
        let will_post = has_review_to_post(self.outcome)
            && !self.is_closed_and_skipped()
            && self.posted_review().is_none()
            && !receipt.as_ref().is_some_and(|receipt| self.is_already_recorded(receipt));
        let (mut replies, resolve) = self.thread_closings();
        replies.extend(self.blocker_notice());
        Ok(Plan {
            review: self.review(ReviewFormat::with_all_features(self.limits)).filter(|_| will_post),
            check_run: self.options.check_run.as_deref().and_then(|name| self.check_run(name)),
            dismiss: receipt
                .as_ref()
                .map(|receipt| self.reviews_to_withdraw(receipt))
                .unwrap_or_default(),
            resolve: if self.options.resolve_threads { resolve } else { Vec::new() },
            replies,
            fold: self.reviews_to_collapse(will_post),
        })
    }

    /// Returns whether the review was skipped on a closed or merged pull request. Nobody would read a
    /// review there, so publishing only reports the check and withdraws outdated requests for changes.
    pub(super) fn is_closed_and_skipped(&self) -> bool {
        self.outcome.skipped.is_some()
            && matches!(self.position.state, PullState::Closed | PullState::Merged)
    }

    /// Returns the id of our bot's newest review at the time when the run began.
    ///
    /// A run that did not read the change from the forge has no such id. If such a run passed,
    /// `require_matching_pass` has just compared it with the forge's open findings. The run is therefore
    /// treated as if it began after all the reviews that other runs have posted.
    pub(super) fn cursor(&self) -> u64 {
        self.outcome.scope.cursor.unwrap_or_else(|| {
            let own_keys = [self.key(), self.overflow_key()];
            let others =
                self.history.records().filter(|(_, record)| !own_keys.contains(&record.key));
            others.map(|(review, _)| review.id).max().unwrap_or(0)
        })
    }

    /// Returns the commit that was reviewed. If the run was blocked before it read a commit, returns the
    /// pull request's current head.
    pub(super) fn head(&self) -> &CommitId {
        self.outcome.scope.head.as_ref().unwrap_or(&self.position.head)
    }

    /// Returns a hash of the outcome's result, which is stored in the review's marker (hidden record) to
    /// recognise duplicate reviews.
    pub(super) fn key(&self) -> Digest {
        let mut findings: Vec<_> =
            self.outcome.findings.iter().map(|finding| (&finding.id, finding.severity)).collect();
        findings.sort();
        let result =
            (self.outcome.fingerprint, self.outcome.verdict, self.outcome.is_whole(), findings);
        Digest::of(serde_json::to_vec(&result).unwrap_or_default())
    }

    /// Returns the hash that identifies this outcome's overflow reviews. Those extra reviews store the
    /// findings that do not fit in the main review.
    pub(super) fn overflow_key(&self) -> Digest {
        Digest::of(self.key().to_string())
    }

    /// Returns the review that has already posted this outcome's result, if there is one.
    ///
    /// Normally only a review that was posted after this run began is returned. If the outcome is incomplete
    /// (see `Outcome::is_whole`), the newest review can also match, however old it is. An incomplete verdict
    /// is never reused, so every run reviews again, and posting each result would pile up identical reviews.
    /// That review does not match if the outcome has a dismissal to record. A complete review is rerun only on
    /// request, and that rerun is posted.
    pub(super) fn posted_review(&self) -> Option<&OwnReview> {
        let (key, newest) = (self.key(), self.history.newest_review_id());
        let cursor = self.cursor();
        let is_this_run = |review: &OwnReview| review.id > cursor;
        let has_dismissal_to_record = || {
            let receipt = self.outcome.receipt_including_skips();
            receipt.is_some_and(|it| !self.ledger_update(&it).dismissed.is_empty())
        };
        let is_incomplete_rerun = |review: &OwnReview| {
            review.id == newest && !self.outcome.is_whole() && !has_dismissal_to_record()
        };
        let mut same = self
            .history
            .records()
            .filter(|(_, record)| record.key == key)
            .map(|(review, _)| review);
        same.find(|review| is_this_run(review) || is_incomplete_rerun(review))
    }

    /// Returns our bot's newest review of the same kind (`Flow`) as this outcome. Overflow reviews, which
    /// only store extra findings for later runs, are skipped.
    pub(super) fn last_review(&self) -> Option<(&OwnReview, &ReviewRecord)> {
        let mut records = self.history.records();
        records.rfind(|(_, record)| !record.is_overflow && record.receipt.flow == self.outcome.flow)
    }

    /// Returns the record of the review whose verdict this run reused.
    fn reused(&self) -> Option<&ReviewRecord> {
        let reused = self.outcome.reused.as_ref()?;
        self.history
            .records()
            .rev()
            .map(|(_, record)| record)
            .find(|record| record.receipt == *reused)
    }

    /// Returns whether this outcome is a pass, but a review that was posted after this run began has failed
    /// the same commit.
    fn is_superseded(&self, our_receipt: &Receipt) -> bool {
        let cursor = self.cursor();
        let mut later = self.history.records().filter(|(review, _)| review.id > cursor);
        our_receipt.verdict == Verdict::Pass
            && later.any(|(_, ReviewRecord { receipt, .. })| {
                receipt.head == our_receipt.head && receipt.verdict != Verdict::Pass
            })
    }

    /// Returns whether the findings are severe enough to request changes, even if our bot may not do so
    /// here.
    pub(super) fn reaches_threshold(&self, receipt: &Receipt) -> bool {
        self.outcome.threshold().requests_changes(receipt.highest_severity)
    }

    /// Returns whether the findings are severe enough to request changes, and our bot may do so here.
    pub(super) fn requests_changes(&self, receipt: &Receipt) -> bool {
        self.reaches_threshold(receipt) && self.history.cannot_block.is_none()
    }

    /// Returns the ids of our bot's earlier reviews whose request for changes is to be withdrawn, because the
    /// review in `receipt` has passed.
    fn reviews_to_withdraw(&self, receipt: &Receipt) -> Vec<u64> {
        if !receipt.can_withdraw()
            || receipt.verdict != Verdict::Pass
            || self.reaches_threshold(receipt)
        {
            return Vec::new();
        }
        // If the passing verdict is reused from an earlier run, it does not take into account the reviews
        // that were posted after that run began. Those later reviews must not be withdrawn if they are about
        // the same commit.
        let reused_run_cursor = self.reused().map_or(u64::MAX, |record| record.after);
        let cursor = self.cursor();
        let is_stale = |review: &OwnReview, record: &ReviewRecord| {
            review.id <= cursor
                && (review.id <= reused_run_cursor || record.receipt.head != receipt.head)
        };
        let stale = self.history.records().filter(|(review, record)| {
            review.state == ReviewState::Blocking && is_stale(review, record)
        });
        stale.map(|(review, _)| review.id).collect()
    }

    /// Returns the check run to report for the outcome, or `None` if no check should be reported.
    fn check_run(&self, name: &str) -> Option<CheckRun> {
        let conclusion = match (self.outcome.exit_code(), self.outcome.verdict) {
            (0, Some(_)) => "success",
            // A `skipped` check would let a draft or a closed pull request merge once it is open again.
            (0, None) if self.position.state != PullState::Open => return None,
            // A run that did not read the change from the forge could not know of the earlier block.
            (0, None)
                if self.outcome.scope.cursor.is_none()
                    && self.outcome.fingerprint.is_some()
                    && self.history.is_blocked(self.head()) =>
            {
                "failure"
            }
            (0, None) => "skipped",
            _ => "failure",
        };
        // A check belongs to a commit, so every pull request with this head shows it. It must not pass
        // while the commit is failing in another pull request.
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

    /// Builds the review for the outcome in the given `format`. Returns `None` if the outcome has no
    /// `Receipt`, the summary that every posted review stores for later runs.
    pub(super) fn review(&self, format: ReviewFormat) -> Option<ReviewDraft> {
        let receipt = self.outcome.receipt_including_skips()?;
        // Closed threads are ignored, so that a finding that is reopened gets a new thread.
        let threads = self.history.threads.iter().filter(|thread| !thread.is_closed());
        let mut thread_severities = HashMap::new();
        for FindingTag { id, severity } in threads.filter_map(|thread| thread.tag.as_ref()) {
            thread_severities
                .entry(id)
                .and_modify(|highest| *highest = severity.max(*highest))
                .or_insert(severity);
        }
        let mut comments = Vec::new();
        let (mut seen, threshold) = (BTreeMap::new(), self.outcome.threshold());
        let mut locate = |finding: &Finding| {
            // In a gate review (by several specialists), each finding has a `Class`, such as Important. Such
            // a finding gets an inline comment only if it fails the review, and is among the first
            // `max_shown` findings of its class.
            let rank = *seen.entry(finding.class).and_modify(|rank| *rank += 1).or_insert(1);
            let is_shown = finding
                .class
                .is_none_or(|class| threshold.fails(finding) && rank <= class.max_shown());
            // A finding that already has a thread gets no new comment, unless it has become more severe since
            // the thread was opened.
            if finding.ids().any(|id| thread_severities.get(id) >= Some(&&finding.severity)) {
                return TextLocation::Thread;
            }
            if self.outcome.is_collapsed(finding) {
                return TextLocation::Folded;
            }
            let has_space = format.inline && comments.len() < self.limits.max_comments;
            let is_wanted = has_space && is_shown;
            let Some(comment) = is_wanted.then(|| self.comment(finding, format)).flatten() else {
                return TextLocation::Body;
            };
            comments.push(comment);
            TextLocation::Inline
        };
        let locations: Vec<_> = self.outcome.findings.iter().map(&mut locate).collect();
        let requests_changes = format.may_block && self.requests_changes(&receipt);
        let (record, _) = self.record(receipt, format.max_bytes / 2);
        let marker = marker::write(&record);
        let needs_retry = self.history.commands_need_a_retry && !self.outcome.findings.is_empty();
        let advice = if needs_retry { RETRY_AFTER_A_COMMAND } else { "" };
        let max_bytes = format.max_bytes.saturating_sub(marker.len() + advice.len() + 2);
        let report = match self.last_review().filter(|_| self.outcome.gate.is_none()) {
            Some((last, _)) => self.render_update(last, &record, &locations, max_bytes),
            None => render::report(self.outcome, self.limits.name, &locations, max_bytes),
        };
        let body = format!("{marker}\n\n{report}{advice}");
        Some(ReviewDraft { requests_changes, body, comments })
    }

    /// Builds the inline comment for `finding`. Returns `None` if the forge accepts no comment on its first
    /// line. If the finding's lines are not all in one hunk, the comment goes on the first line only, and
    /// its suggestion cannot be committed from the forge.
    fn comment(&self, finding: &Finding, format: ReviewFormat) -> Option<InlineComment> {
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
        let suggestion_fence = (is_exact && side == Side::New).then_some(&*info);
        let body =
            format!("{tag}\n\n{}", render::comment(finding, suggestion_fence, format.max_bytes));
        Some(InlineComment {
            path: path.clone(),
            side,
            start_line: (last > first).then_some(first),
            line: last,
            body,
        })
    }
}

//! Defines the ledger, and the entry that it stores for each finding.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{head::Revision, receipt::Receipt};
use crate::{
    change::Digest,
    finding::{Dismissal, Finding, Findings, Place, Severity},
    verdict::Verdict,
};

/// The findings, dismissals and receipts (review summaries) from the earlier reviews of a change.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Ledger {
    /// The dismissals that are in effect, oldest first. Each must come from a person who is allowed to
    /// dismiss findings.
    pub dismissals: Vec<Dismissal>,
    /// The receipts of earlier reviews, oldest first. They must come from storage that the change's author
    /// cannot write to, because a run that finds a matching receipt reuses its verdict without reviewing.
    pub receipts: Vec<Receipt>,
    /// The ids of the findings that a `/review restore` comment has restored, if no review has recorded that.
    pub(crate) unrecorded_restores: HashSet<String>,
    /// The finding id and the time of each dismissal that a review on this pull request has yet to record.
    pub(crate) unrecorded_dismissals: HashSet<(String, String)>,
    pub(crate) entries: Vec<Entry>,
    /// The id of our bot's newest review when this ledger was read from a forge, or 0 if there was no
    /// review. Publishing uses it to tell which reviews were posted after the run began. It is `None` if
    /// the ledger did not come from a forge.
    pub(crate) cursor: Option<u64>,
    /// Whether the last attempt to review the change's head commit was blocked.
    pub(crate) is_head_blocked: bool,
}

/// An earlier finding and its status. Entries are stored in the JSON report of a gate review (a review by
/// several specialists), so later releases must still be able to read this format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// The finding, with the line numbers that it had at the revision `seen_at`.
    pub(crate) finding: Finding,
    pub(crate) status: Status,
    /// The revision at which the finding was last seen open. It is `None` if the reviewed code was not a
    /// commit.
    pub(super) seen_at: Option<Revision>,
    /// The revision at which the finding was first reported.
    pub(super) raised_at: Option<Revision>,
    /// The file and lines of the finding at the revision `raised_at`.
    pub(super) raised_on: Place,
    /// The highest severity among the finding's comment threads that a person has marked as resolved.
    #[serde(skip)]
    pub(super) resolved: Option<Severity>,
    /// Whether the finding comes from another pull request or another account, and our bot has not stored it on
    /// this pull request yet.
    #[serde(skip)]
    pub(super) is_inherited: bool,
}

/// Whether a finding is still open, or how it ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    /// The finding counts towards the verdict, unless it is dismissed or filtered.
    Open,
    /// A verifier or a check decided that the finding was fixed at the revision `at`. The fix is on the
    /// `watched` lines of that revision, so a later edit to those lines reopens the finding.
    Fixed { at: Revision, watched: Vec<Place> },
    /// The finding's code is no longer part of the change. The finding is reopened if the code comes back.
    Left,
    /// The finding does not count towards the verdict. It is stored only so that a new report of the same
    /// defect gets the same id, and is then covered by any dismissal of that id.
    Closed,
}

impl Ledger {
    /// Adds open findings, which count towards the verdict until they are shown to be fixed or wrong, or
    /// their code leaves the change.
    ///
    /// `receipt` is the receipt of the review that reported the findings. The findings' current line numbers
    /// are worked out from the diff between the receipt's commit and the head. Without a receipt, the files
    /// are searched for the code that each finding quotes.
    pub fn add_open(&mut self, findings: &[Finding], receipt: Option<&Receipt>) {
        self.add(findings, &Status::Open, receipt.map(Receipt::revision));
    }

    /// Adds the findings that [`dismissals`](Self::dismissals) refers to. These findings do not count towards
    /// the verdict. They let a dismissal still apply when a reviewer reports the same defect but quotes
    /// different code.
    pub fn add_closed(&mut self, findings: &[Finding]) {
        self.add(findings, &Status::Closed, None);
    }

    fn add(&mut self, findings: &[Finding], status: &Status, at: Option<Revision>) {
        let entry = |finding| Entry::new(finding, status.clone(), at.clone());
        self.entries.extend(findings.iter().flat_map(Finding::ungrouped).map(entry));
    }

    /// Returns the findings that are still open, on the lines where they were last seen. This includes
    /// dismissed findings.
    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.entries.iter().filter(|entry| entry.status == Status::Open).map(|entry| &entry.finding)
    }

    /// Returns the newest receipt of a complete review with this `fingerprint`, so that its verdict can be
    /// reused.
    ///
    /// Returns `None` if a later review passed with less severe findings. That pass may have withdrawn the
    /// older review's "request changes" on the pull request. A run that reuses a verdict posts no review, so
    /// changes would not be requested again.
    pub(crate) fn reusable_receipt(&self, fingerprint: Digest) -> Option<&Receipt> {
        let at = self.receipts.iter().rposition(|it| it.whole && it.fingerprint == fingerprint)?;
        let (receipt, later) = self.receipts[at..].split_first()?;
        let withdraws = |later: &Receipt| {
            later.can_withdraw()
                && later.verdict == Verdict::Pass
                && later.highest_severity < receipt.highest_severity
        };
        (!later.iter().any(withdraws)).then_some(receipt)
    }

    /// Returns whether a finding in `sorted` was restored or dismissed by a comment that no review has recorded.
    /// A new review must then be posted, or else deleting the comment would undo the command.
    pub(crate) fn has_command_to_record(&self, sorted: &Findings) -> bool {
        let mut counting = sorted.findings.iter().flat_map(Finding::ungrouped);
        let mut applied = sorted.withheld.iter().flat_map(|it| &it.dismissal);
        counting.any(|it| self.unrecorded_restores.contains(&it.id))
            || applied
                .any(|it| self.unrecorded_dismissals.contains(&(it.id.clone(), it.at.clone())))
    }

    /// Returns whether the pull request's newest review of the same kind (`Flow`) is incomplete, or has another
    /// result than `receipt`. A run that reuses a verdict posts no review, so that review would then contradict
    /// the check.
    pub(crate) fn newest_review_contradicts(&self, receipt: &Receipt) -> bool {
        let newest = self.cursor.and(self.receipts.iter().rfind(|it| it.flow == receipt.flow));
        newest.is_some_and(|it| !it.can_withdraw() || !it.has_same_result(receipt))
    }

    /// Returns the receipt of the newest complete review that has this `basis`, which is the hash of the kind
    /// of review (`Flow`), the reviewer, the guidance and the settings.
    pub(crate) fn last_review_with_basis(&self, basis: Digest) -> Option<&Receipt> {
        let has_basis = |it: &Receipt| it.reading.as_ref().is_some_and(|it| it.basis == basis);
        self.receipts.iter().rfind(|receipt| receipt.whole && has_basis(receipt))
    }
}

impl Entry {
    pub(super) fn new(finding: Finding, status: Status, at: Option<Revision>) -> Self {
        let raised_on = Place { code: None, ..finding.place() };
        Self {
            finding,
            status,
            seen_at: at.clone(),
            raised_at: at,
            raised_on,
            resolved: None,
            is_inherited: false,
        }
    }

    /// Copies the revision and lines of the first report from `known`, which is the previous entry for the
    /// same finding. Returns this entry unchanged if there is no previous entry.
    pub(super) fn with_origin_of(self, known: Option<&Self>) -> Self {
        let Some(Self { raised_at, raised_on, .. }) = known else { return self };
        Self { raised_at: raised_at.clone(), raised_on: raised_on.clone(), ..self }
    }

    /// Returns the revision that is compared with the head to decide whether an ended finding is reopened.
    pub(super) fn watched_from(&self) -> Option<&Revision> {
        match &self.status {
            Status::Fixed { at, .. } => Some(at),
            Status::Left => self.seen_at.as_ref(),
            Status::Open | Status::Closed => None,
        }
    }

    /// Returns whether the finding was fixed, or its code is no longer part of the change.
    pub(super) fn has_ended(&self) -> bool {
        matches!(self.status, Status::Fixed { .. } | Status::Left)
    }
}

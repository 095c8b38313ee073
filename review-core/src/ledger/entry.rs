//! The ledger, and what it holds about each finding.

use serde::{Deserialize, Serialize};

use super::{head::Revision, receipt::Receipt};
use crate::{
    change::Digest,
    finding::{Dismissal, Finding, Place, Severity},
    verdict::Verdict,
};

/// What earlier reviews of a change have left behind.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Ledger {
    /// The dismissals that hold, oldest first. Each must come from a person with the right to give it.
    pub dismissals: Vec<Dismissal>,
    /// The receipts of our earlier reviews, oldest first. They must come from a place that the
    /// change's author cannot write to, because a matching one stands in for a new review.
    pub receipts: Vec<Receipt>,
    pub(crate) entries: Vec<Entry>,
    /// On a forge, the id of our newest review, or 0. A publisher uses it to tell which reviews
    /// were posted after the run began.
    pub(crate) cursor: Option<u64>,
}

/// An earlier finding. The gate's report stores these, so later releases must go on reading them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    /// The finding, on the lines that it had at `seen_at`.
    pub(crate) finding: Finding,
    pub(crate) status: Status,
    /// Where it was last seen open. It is `None` if that was not at a commit.
    pub(super) seen_at: Option<Revision>,
    /// Where it was first reported.
    pub(super) raised_at: Option<Revision>,
    /// The lines that it had at `raised_at`.
    pub(super) raised_on: Place,
    /// The highest severity among its threads that a person has resolved.
    #[serde(skip)]
    pub(super) resolved: Option<Severity>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    /// It counts, unless it is dismissed or filtered.
    Open,
    /// A verifier or a check found it fixed `at` a revision. An edit to the `watched` lines of that
    /// revision reopens it.
    Fixed { at: Revision, watched: Vec<Place> },
    /// Its code left the change. It is reopened if the code comes back.
    Left,
    /// It never counts by itself. It is kept so that a dismissal covers a new report of it.
    Closed,
}

impl Ledger {
    /// Adds `findings` that count until evidence ends them. They are followed from the commits of
    /// `receipt`, which is that of the review that reported them. Without one, their code is searched for.
    pub fn add_open(&mut self, findings: &[Finding], receipt: Option<&Receipt>) {
        self.add(findings, &Status::Open, receipt.map(Receipt::revision));
    }

    /// Adds the `findings` that the dismissals are about, so that a dismissal still covers its
    /// defect when a reviewer quotes other code for it.
    pub fn add_closed(&mut self, findings: &[Finding]) {
        self.add(findings, &Status::Closed, None);
    }

    fn add(&mut self, findings: &[Finding], status: &Status, at: Option<Revision>) {
        let entry = |finding| Entry::new(finding, status.clone(), at.clone());
        self.entries.extend(findings.iter().flat_map(Finding::ungrouped).map(entry));
    }

    /// Returns the findings that no evidence has ended, where they were last seen. Some may be dismissed.
    pub fn open_findings(&self) -> impl Iterator<Item = &Finding> {
        self.entries.iter().filter(|entry| entry.status == Status::Open).map(|entry| &entry.finding)
    }

    /// Returns the newest receipt that can stand in for a review with this `fingerprint`.
    ///
    /// None can once a milder pass may have withdrawn its request for changes, because a repeated
    /// verdict posts nothing.
    pub(crate) fn repeatable(&self, fingerprint: Digest) -> Option<&Receipt> {
        let at = self.receipts.iter().rposition(|it| it.whole && it.fingerprint == fingerprint)?;
        let (receipt, later) = self.receipts[at..].split_first()?;
        let withdraws = |later: &Receipt| {
            later.can_withdraw()
                && later.verdict == Verdict::Pass
                && later.gravest < receipt.gravest
        };
        (!later.iter().any(withdraws)).then_some(receipt)
    }

    /// Returns the newest whole review by the same flow, reviewer, guidance and settings.
    pub(crate) fn last_on(&self, basis: Digest) -> Option<&Receipt> {
        let is_on_it = |it: &Receipt| it.reading.as_ref().is_some_and(|it| it.basis == basis);
        self.receipts.iter().rfind(|receipt| receipt.whole && is_on_it(receipt))
    }
}

impl Entry {
    pub(super) fn new(finding: Finding, status: Status, at: Option<Revision>) -> Self {
        let raised_on = Place { code: None, ..finding.place() };
        Self { finding, status, seen_at: at.clone(), raised_at: at, raised_on, resolved: None }
    }

    /// Returns this entry as later news of the finding in `known`, if there is one.
    pub(super) fn continuing(self, known: Option<&Self>) -> Self {
        let Some(Self { raised_at, raised_on, .. }) = known else { return self };
        Self { raised_at: raised_at.clone(), raised_on: raised_on.clone(), ..self }
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.status, Status::Fixed { .. } | Status::Left)
    }
}

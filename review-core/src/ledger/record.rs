//! Works out what a review adds to the ledger, and fits those additions into a marker (the hidden record in
//! a posted review).

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use serde::Serialize;

use super::{
    entry::{Entry, Status},
    head::Revision,
    history::History,
    marker::{self, FindingLines, Resolution, Restore, ReviewRecord, StoredFinding},
};
use crate::{
    finding::{Dismissal, Finding, Fixed, Tracking, Withheld, WithheldCause},
    text,
    verdict::Threshold,
};

/// The length to which a dismissal's reason is cut in a marker.
const MAX_REASON_CHARS: usize = 200;

/// The results of a review that are not in the ledger yet.
#[derive(Default)]
pub(crate) struct LedgerUpdate {
    /// The findings that are new or have changed, each with a flag that is true if it blocks a merge.
    /// Blocking findings come first.
    pub(crate) opened: Vec<(StoredFinding, bool)>,
    /// The current lines of the open findings that are not in `opened`.
    seen: Vec<FindingLines>,
    /// The id of each finding that ended in this review, and how it ended.
    pub(crate) ended: Vec<(String, Resolution)>,
    pub(crate) dismissed: Vec<Dismissal>,
    restored: Vec<Restore>,
}

impl LedgerUpdate {
    /// Creates the update by comparing the findings of a review at `revision` with those recorded in
    /// `history`.
    pub(crate) fn new(
        history: &History,
        revision: &Revision,
        (findings, withheld, fixed): (&[Finding], &[Withheld], &[Fixed]),
        threshold: &Threshold,
    ) -> Self {
        let entries = history.entries(|_, _| true);
        let entries = HashMap::<_, _>::from_iter(entries.iter().map(|it| (&it.finding.id, it)));
        let (mut update, mut counting, mut opened) = (Self::default(), HashSet::new(), Vec::new());
        // A group is several findings that the report shows as one. Its members are stored separately,
        // because each has its own lines to track. Each member stores the group's id, so that dismissing the
        // group dismisses the member too.
        for (finding, group) in
            findings.iter().flat_map(|it| it.ungrouped().into_iter().map(|member| (member, &it.id)))
        {
            counting.insert(finding.id.clone());
            if let Some(entry) =
                entries.get(&finding.id).filter(|it| it.is_up_to_date_for(&finding))
            {
                update.seen.extend(entry.lines_to_record(&finding, revision));
            } else {
                let blocks = threshold.blocks(&finding);
                opened.push((
                    (blocks, finding.class, finding.severity),
                    StoredFinding::new(&finding, group),
                ));
            }
        }
        opened.sort_by_key(|(rank, _)| Reverse(*rank));
        update.opened = opened.into_iter().map(|((blocks, ..), stored)| (stored, blocks)).collect();

        let recorded =
            HashSet::<_>::from_iter(history.recorded_dismissals().map(|it| (&it.id, &it.at)));
        for Withheld { finding, cause, dismissal, .. } in withheld {
            for member in finding.ungrouped().into_iter().filter(|it| !counting.contains(&it.id)) {
                match (cause, entries.get(&member.id)) {
                    (Some(WithheldCause::Left), _) => {
                        update.ended.push((member.id, Resolution::Left))
                    }
                    (Some(WithheldCause::Refuted), Some(entry))
                        if entry.finding.severity <= member.severity =>
                    {
                        update.ended.push((member.id, Resolution::Refuted));
                    }
                    (_, Some(entry)) if entry.is_up_to_date_for(&member) => {
                        update.seen.extend(entry.lines_to_record(&member, revision));
                    }
                    _ => {}
                }
            }
            let dismissal = dismissal
                .iter()
                .filter(|it| entries.contains_key(&it.id) && !recorded.contains(&(&it.id, &it.at)));
            update.dismissed.extend(dismissal.map(|it| Dismissal {
                reason: text::cut(&it.reason, MAX_REASON_CHARS).into(),
                ..it.clone()
            }));
        }
        // A finding that was inherited from another pull request is not in `entries`. Its fix must still be
        // recorded on this pull request, so every fixed finding is added.
        update.ended.extend(
            fixed.iter().map(|it| (it.finding.id.clone(), Resolution::Fixed(it.watched.clone()))),
        );
        let restores = history.requested_ids(false).filter(|(id, _)| counting.contains(id));
        update.restored.extend(history.unrecorded_restores(restores));
        update
    }

    /// Returns whether the update contains anything other than new line numbers for open findings.
    pub(crate) fn is_worth_posting(&self) -> bool {
        !self.opened.is_empty()
            || !self.ended.is_empty()
            || !self.dismissed.is_empty()
            || !self.restored.is_empty()
    }

    /// Adds as much of this update to `record` as fits in a marker of `max_bytes`. Returns whether every
    /// finding that blocks a merge was added. The next run recomputes anything else that did not fit.
    pub(crate) fn fill(&self, record: &mut ReviewRecord, max_bytes: usize) -> bool {
        // At least half of the free space is reserved for the findings.
        let mut for_findings = max_bytes.saturating_sub(marker::write(record).len());
        let mut for_the_rest = for_findings / 2;
        for_findings -= for_the_rest;
        record.restored = take_while_fits(&self.restored, &mut for_the_rest);
        record.ended = take_while_fits(&self.ended, &mut for_the_rest);
        record.dismissed = take_while_fits(&self.dismissed, &mut for_the_rest);
        record.seen = take_while_fits(&self.seen, &mut for_the_rest);
        self.fill_with_findings(record, for_findings + for_the_rest)
    }

    /// Adds only the new and changed findings to `record`, using at most `max_bytes` more bytes. Returns
    /// whether every finding that blocks a merge was added.
    pub(crate) fn fill_with_findings(
        &self,
        record: &mut ReviewRecord,
        mut max_bytes: usize,
    ) -> bool {
        record.opened =
            take_while_fits(self.opened.iter().map(|(stored, _)| stored), &mut max_bytes);
        self.opened[record.opened.len()..].iter().all(|(_, blocks)| !blocks)
    }
}

impl Entry {
    /// Returns whether this entry is up to date for `finding`, apart from its line numbers. If so, the
    /// finding does not have to be stored again.
    fn is_up_to_date_for(&self, finding: &Finding) -> bool {
        let was = &self.finding;
        let is_same = self.status == Status::Open && marker::is_on_same_code(was, finding);
        was.severity >= finding.severity
            && was.class >= finding.class
            && was.commit == finding.commit
            && marker::has_wordings(was, finding)
            && marker::has_proof(was, finding)
            && (is_same || finding.tracking == Tracking::Unverified)
    }

    /// Returns the id and lines of `finding` to record for `revision`, or `None` if this entry is already
    /// at that revision. Also returns `None` if the finding is waiting for a verifier. Such a finding stays
    /// at its old commit, so that the next run sees the edit and asks a verifier.
    fn lines_to_record(&self, finding: &Finding, revision: &Revision) -> Option<FindingLines> {
        (finding.tracking != Tracking::Unverified && self.seen_at.as_ref() != Some(revision))
            .then(|| (finding.id.clone(), finding.line, finding.end_line))
    }
}

/// Returns as many of the leading `items` as fit in `bytes_left` bytes of a marker, and subtracts their
/// size from `bytes_left`.
fn take_while_fits<'a, T: Serialize + Clone + 'a>(
    items: impl IntoIterator<Item = &'a T>,
    bytes_left: &mut usize,
) -> Vec<T> {
    let fits = |item: &&T| {
        bytes_left.checked_sub(marker::size(item)).map(|rest| *bytes_left = rest).is_some()
    };
    items.into_iter().take_while(fits).cloned().collect()
}

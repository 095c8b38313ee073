//! Rebuilds the ledger, either by replaying the markers (hidden records) of our bot's reviews from oldest to
//! newest, or from the last JSON report of a gate review (a review by several specialists).
//!
//! Comment threads do not decide whether a finding is open, so editing or deleting a thread cannot end a
//! finding.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{
    dismissals::Dismissals,
    entry::{Entry, Ledger, Status},
    head::Revision,
    history::History,
    marker::{FindingTag, Resolution, ReviewRecord},
};
use crate::{
    change::{CommitId, Side},
    finding::{Dismissal, Finding, Fixed, Place, Tracking, Withheld, WithheldCause},
    verdict::Threshold,
};

/// The findings and dismissals that this pull request inherits from other pull requests that share its
/// commits. It also includes findings that other accounts posted.
#[derive(Default)]
pub(crate) struct InheritedFindings {
    pub(super) entries: Vec<Entry>,
    pub(crate) dismissals: Vec<Dismissal>,
}

impl InheritedFindings {
    /// Adds the findings of the `other` pull request, and the `dismissals` of those findings. Only reviews
    /// of commits for which `is_shared` returns true are read. Findings that ended in the other pull
    /// request are added too, because their code may be present again in this one.
    pub(crate) fn add(
        &mut self,
        other: &History,
        dismissals: Dismissals,
        is_shared: impl Fn(&CommitId) -> bool,
    ) {
        let entries = other.entries(|_, record| is_shared(&record.receipt.head));
        let ids = HashSet::<_>::from_iter(entries.iter().map(|it| &it.finding.id));
        self.dismissals.extend(dismissals.active.into_iter().filter(|it| ids.contains(&it.id)));
        self.entries.extend(entries);
    }
}

impl History {
    /// Returns the ledger of this pull request. If a finding is both recorded here and `inherited`, the
    /// version that is recorded here is used.
    pub(crate) fn ledger(&self, dismissals: &Dismissals, inherited: InheritedFindings) -> Ledger {
        let InheritedFindings { mut entries, dismissals: inherited_dismissals } = inherited;
        let opened = self.records().flat_map(|(_, record)| &record.opened);
        let opened = HashSet::<_>::from_iter(opened.map(|stored| &stored.id));
        entries.retain(|entry| !opened.contains(&entry.finding.id));
        // If several inherited entries have the same id, `replay` uses the last. Open entries are sorted
        // last, so that a finding stays open if any other pull request has it open.
        entries.reverse();
        entries.sort_by_key(|entry| entry.status == Status::Open);
        let inherited_dismissals =
            inherited_dismissals.into_iter().filter(|it| !dismissals.is_restored(it));
        let restores = self.unrecorded_restores(dismissals.restored.clone());
        let active = Vec::from_iter(dismissals.active.iter().cloned().chain(inherited_dismissals));
        // A marker stores only the dismissals of findings that were recorded on this pull request.
        let to_record = self.unrecorded_dismissals(&active).filter(|it| opened.contains(&it.id));
        Ledger {
            unrecorded_restores: restores.map(|(id, _)| id).collect(),
            unrecorded_dismissals: to_record.map(|it| (it.id.clone(), it.at.clone())).collect(),
            dismissals: active,
            receipts: self.records().map(|(_, record)| record.receipt.clone()).collect(),
            entries: self.replay(&entries, |_, _| true),
            cursor: Some(self.newest_review_id()),
            ..Ledger::default()
        }
    }

    /// Returns the findings of our bot's reviews. A review is included only if `wanted` returns true for its
    /// id and record. The findings are ordered by the review that last opened or ended them, oldest first.
    pub(crate) fn entries(&self, wanted: impl Fn(u64, &ReviewRecord) -> bool) -> Vec<Entry> {
        self.replay(&[], wanted)
    }

    /// Starts with the `inherited` entries, applies each record that `wanted` accepts, and returns the
    /// resulting entries.
    fn replay(
        &self,
        inherited: &[Entry],
        wanted: impl Fn(u64, &ReviewRecord) -> bool,
    ) -> Vec<Entry> {
        let dismissed = self.ever_dismissed();
        let mut entries = BTreeMap::<&str, (u64, Entry)>::new();
        for entry in inherited {
            entries.insert(&entry.finding.id, (0, Entry { is_inherited: true, ..entry.clone() }));
        }
        for (review, record) in self.records().filter(|(review, it)| wanted(review.id, it)) {
            let at = record.receipt.revision();
            // Earlier releases listed refuted and dismissed findings together in `legacy_closed`. Only the
            // refuted findings are removed. A dismissed finding stays open, so that it can be restored.
            for id in record.legacy_closed.iter().filter(|id| !dismissed.contains(*id)) {
                entries.remove(&**id);
            }
            for stored in &record.opened {
                let entry = Entry::new(Finding::from(stored), Status::Open, Some(at.clone()))
                    .with_origin_of(entries.get(&*stored.id).map(|(_, known)| known));
                entries.insert(&stored.id, (review.id, entry));
            }
            for (id, line, end_line) in &record.seen {
                if let Some((_, Entry { finding, seen_at, .. })) = entries.get_mut(&**id) {
                    (finding.line, finding.end_line, *seen_at) =
                        (*line, *end_line, Some(at.clone()));
                }
            }
            let legacy_fixed = record.legacy_fixed.iter().map(|(id, fix)| {
                let (line, end_line, code) = Default::default();
                let file = Place {
                    path: fix.path.clone(),
                    line,
                    end_line,
                    side: Side::New,
                    inline: false,
                    code,
                };
                (id, Resolution::Fixed(vec![file]))
            });
            for (id, resolution) in record
                .ended
                .iter()
                .map(|(id, resolution)| (id, resolution.clone()))
                .chain(legacy_fixed)
            {
                let Some((_, entry)) = entries.remove(&**id) else { continue };
                let status = match resolution {
                    Resolution::Fixed(watched) => Status::Fixed { at: at.clone(), watched },
                    Resolution::Left => Status::Left,
                    Resolution::Refuted => continue,
                };
                entries.insert(id, (review.id, Entry { status, ..entry }));
            }
        }
        let resolved_by_people =
            self.threads.iter().filter(|it| it.shown.resolved && !it.is_closed());
        for FindingTag { id, severity } in
            resolved_by_people.filter_map(|thread| thread.tag.as_ref())
        {
            if let Some((_, entry)) = entries.get_mut(&**id) {
                entry.resolved = entry.resolved.max(Some(*severity));
            }
        }
        let mut entries = Vec::from_iter(entries.into_values());
        entries.sort_by_key(|(review, _)| *review);
        entries.into_iter().map(|(_, entry)| entry).collect()
    }
}

/// Returns the ledger entries that result from a report's findings. `revision` is the revision that was
/// reviewed, and `before` is the ledger's entries at the start of that review.
pub(crate) fn entries_after_report(
    before: &[Entry],
    (findings, withheld, fixed): (&[Finding], &[Withheld], &[Fixed]),
    revision: Option<Revision>,
    threshold: &Threshold,
) -> Vec<Entry> {
    let known = HashMap::<_, _>::from_iter(before.iter().map(|it| (&it.finding.id, it)));
    let seen_now = |finding: Finding, blocks: bool| {
        let (known, status) =
            (known.get(&finding.id), if blocks { Status::Open } else { Status::Closed });
        Entry::new(finding, status, revision.clone()).with_origin_of(known.copied())
    };
    let as_before = |finding: Finding, status| match known.get(&finding.id) {
        Some(&entry) => Entry { status, ..entry.clone() },
        None => Entry::new(finding, status, None),
    };
    let listed = findings.iter().chain(withheld.iter().map(|it| &it.finding));
    let listed = listed.chain(fixed.iter().map(|it| &it.finding)).flat_map(Finding::ids);
    let listed = HashSet::<_>::from_iter(listed);
    let ended = before.iter().filter(|it| it.has_ended() && !listed.contains(&it.finding.id));
    let mut entries = Vec::from_iter(ended.cloned());
    for group in findings {
        let members = group.ungrouped().into_iter();
        entries.extend(members.map(|member| seen_now(member, threshold.blocks(group))));
    }
    for Withheld { finding: group, cause, .. } in withheld {
        entries.extend(group.ungrouped().into_iter().filter_map(|member| match cause {
            Some(WithheldCause::Left) => Some(as_before(member, Status::Left)),
            Some(WithheldCause::Dismissed | WithheldCause::Filtered) if threshold.blocks(group) => {
                Some(match member.tracking {
                    Tracking::Unverified => as_before(member, Status::Open),
                    _ => seen_now(member, true),
                })
            }
            _ => None,
        }));
    }
    // A fix in uncommitted work has no revision to compare later edits with. The finding is stored as
    // `Left` instead, so that it is reopened if its original code is found again.
    entries.extend(fixed.iter().filter(|it| !it.watched.is_empty()).map(|fixed| {
        let fixed_at = |at| Status::Fixed { at, watched: fixed.watched.clone() };
        as_before(fixed.finding.clone(), revision.clone().map_or(Status::Left, fixed_at))
    }));
    entries
}

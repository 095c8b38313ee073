//! Rebuilds the ledger from the markers of our reviews, oldest first, or from the gate's last report.
//!
//! Threads play no part in whether a finding is open, so editing or deleting one ends nothing.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{
    dismissals::Dismissals,
    entry::{Entry, Ledger, Status},
    head::Revision,
    history::History,
    marker::{FindingTag, Record, Resolution},
};
use crate::{
    change::{CommitId, Side},
    finding::{Dismissal, Finding, Fixed, Place, Tracking, Withheld, WithheldCause},
    verdict::Threshold,
};

/// What other pull requests from the same commits hand on to this one.
#[derive(Default)]
pub(crate) struct InheritedFindings {
    pub(super) entries: Vec<Entry>,
    pub(crate) dismissals: Vec<Dismissal>,
}

impl InheritedFindings {
    /// Adds the findings that `other` has recorded at a commit that `is_ours`, and their `dismissals`.
    /// Those that ended there are added too, because their code may be back here.
    pub(crate) fn add(
        &mut self,
        other: &History,
        dismissals: Dismissals,
        is_ours: impl Fn(&CommitId) -> bool,
    ) {
        let entries = other.entries(|_, record| is_ours(&record.receipt.head));
        let ids = HashSet::<_>::from_iter(entries.iter().map(|it| &it.finding.id));
        self.dismissals.extend(dismissals.holding.into_iter().filter(|it| ids.contains(&it.id)));
        for mut entry in entries {
            // Our marker will not say where it was first reported, so it can no longer plainly leave.
            if entry.raised_at != entry.seen_at {
                entry.finding.tracking = entry.finding.tracking.max(Tracking::Approximate);
            }
            self.entries.push(entry);
        }
    }
}

impl History {
    /// Returns the ledger of this pull request. Its own word on a finding comes before an inherited one.
    pub(crate) fn ledger(&self, dismissals: &Dismissals, inherited: InheritedFindings) -> Ledger {
        let InheritedFindings { mut entries, dismissals: theirs } = inherited;
        let opened = self.records().flat_map(|(_, record)| &record.opened);
        let opened = HashSet::<_>::from_iter(opened.map(|stored| &stored.id));
        entries.retain(|entry| !opened.contains(&entry.finding.id));
        // Where the others disagree, the last entry wins, and in doubt a finding is open.
        entries.reverse();
        entries.sort_by_key(|entry| entry.status == Status::Open);
        let theirs = theirs.into_iter().filter(|it| !dismissals.is_restored(it));
        Ledger {
            dismissals: dismissals.holding.iter().cloned().chain(theirs).collect(),
            receipts: self.records().map(|(_, record)| record.receipt.clone()).collect(),
            entries: self.replay(&entries, |_, _| true),
            cursor: Some(self.newest()),
            ..Ledger::default()
        }
    }

    /// Returns the findings in the `wanted` records. The one that was opened or ended last comes last.
    pub(crate) fn entries(&self, wanted: impl Fn(u64, &Record) -> bool) -> Vec<Entry> {
        self.replay(&[], wanted)
    }

    /// Applies the `wanted` records to the `inherited` entries.
    fn replay(&self, inherited: &[Entry], wanted: impl Fn(u64, &Record) -> bool) -> Vec<Entry> {
        let dismissed = self.ever_dismissed();
        let mut entries = BTreeMap::<&str, (u64, Entry)>::new();
        entries.extend(inherited.iter().map(|entry| (&*entry.finding.id, (0, entry.clone()))));
        for (review, record) in self.records().filter(|(review, it)| wanted(review.id, it)) {
            let at = record.receipt.revision();
            // Earlier releases ended a dismissed finding. It stays open here, so that it can be restored.
            for id in record.settled.iter().filter(|id| !dismissed.contains(*id)) {
                entries.remove(&**id);
            }
            for stored in &record.opened {
                let entry = Entry::new(Finding::from(stored), Status::Open, Some(at.clone()))
                    .continuing(entries.get(&*stored.id).map(|(_, known)| known));
                entries.insert(&stored.id, (review.id, entry));
            }
            for (id, line, end_line) in &record.seen {
                if let Some((_, Entry { finding, seen_at, .. })) = entries.get_mut(&**id) {
                    (finding.line, finding.end_line, *seen_at) =
                        (*line, *end_line, Some(at.clone()));
                }
            }
            let mended = record.mended.iter().map(|(id, fix)| {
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
            for (id, ending) in
                record.ended.iter().map(|(id, ending)| (id, ending.clone())).chain(mended)
            {
                let Some((_, entry)) = entries.remove(&**id) else { continue };
                let status = match ending {
                    Resolution::Fixed(watched) => Status::Fixed { at: at.clone(), watched },
                    Resolution::Left => Status::Left,
                    Resolution::Refuted => continue,
                };
                entries.insert(id, (review.id, Entry { status, ..entry }));
            }
        }
        let by_people = self.threads.iter().filter(|it| it.shown.resolved && !it.is_closed());
        for FindingTag { id, severity } in by_people.filter_map(|thread| thread.tag.as_ref()) {
            if let Some((_, entry)) = entries.get_mut(&**id) {
                entry.resolved = entry.resolved.max(Some(*severity));
            }
        }
        let mut entries = Vec::from_iter(entries.into_values());
        entries.sort_by_key(|(review, _)| *review);
        entries.into_iter().map(|(_, entry)| entry).collect()
    }
}

/// Returns the entries that a report leaves behind. It is of a review at `revision`, which began with
/// the entries `before`.
pub(crate) fn after_report(
    before: &[Entry],
    (findings, withheld, fixed): (&[Finding], &[Withheld], &[Fixed]),
    revision: Option<Revision>,
    threshold: &Threshold,
) -> Vec<Entry> {
    let known = HashMap::<_, _>::from_iter(before.iter().map(|it| (&it.finding.id, it)));
    let seen_now = |finding: Finding, blocks: bool| {
        let (known, status) =
            (known.get(&finding.id), if blocks { Status::Open } else { Status::Closed });
        Entry::new(finding, status, revision.clone()).continuing(known.copied())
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
    // A fix in uncommitted work cannot be watched, so the finding's own code is looked for.
    entries.extend(fixed.iter().filter(|it| !it.watched.is_empty()).map(|fixed| {
        let fixed_at = |at| Status::Fixed { at, watched: fixed.watched.clone() };
        as_before(fixed.finding.clone(), revision.clone().map_or(Status::Left, fixed_at))
    }));
    entries
}

//! Rebuilds the ledger from the markers of our reviews, oldest first.
//!
//! Threads play no part in whether a finding is open, so editing or deleting one ends nothing.

use std::collections::{BTreeMap, HashSet};

use super::{
    dismissals::Dismissals,
    entry::{Entry, Ledger, Status},
    history::History,
    marker::{Ending, Record, Tag},
};
use crate::{
    change::{CommitId, Side},
    finding::{Finding, Place},
};

impl History {
    /// Returns the ledger of this pull request.
    pub(crate) fn ledger(&self, dismissals: &Dismissals) -> Ledger {
        Ledger {
            dismissals: dismissals.holding.clone(),
            receipts: self.records().map(|(_, record)| record.receipt.clone()).collect(),
            entries: self.entries(|_, _| true),
            cursor: Some(self.newest()),
        }
    }

    /// Returns the findings that the records which are `wanted` tell of, in the order of their last news.
    pub(crate) fn entries(&self, wanted: impl Fn(u64, &Record) -> bool) -> Vec<Entry> {
        let dismissed = self.ever_dismissed();
        let mut entries = BTreeMap::<&str, (u64, Entry)>::new();
        for (review, record) in self.records().filter(|(review, it)| wanted(review.id, it)) {
            let at = record.receipt.revision();
            // Earlier releases ended a dismissed finding. It stays open here, so that it can be restored.
            for id in record.settled.iter().filter(|id| !dismissed.contains(*id)) {
                entries.remove(&**id);
            }
            for stored in &record.opened {
                let mut entry = Entry::new(Finding::from(stored), Status::Open, Some(at.clone()));
                if let Some((_, known)) = entries.remove(&*stored.id) {
                    entry.raised_at = known.raised_at;
                }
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
                (id, Ending::Fixed(vec![file]))
            });
            for (id, ending) in
                record.ended.iter().map(|(id, ending)| (id, ending.clone())).chain(mended)
            {
                let Some((_, entry)) = entries.remove(&**id) else { continue };
                let status = match ending {
                    Ending::Fixed(watched) => Status::Fixed { at: at.clone(), watched },
                    Ending::Left => Status::Left,
                    Ending::Refuted => continue,
                };
                entries.insert(id, (review.id, Entry { status, ..entry }));
            }
        }
        let by_people = self.threads.iter().filter(|it| it.shown.resolved && !it.is_closed());
        for Tag { id, severity } in by_people.filter_map(|thread| thread.tag.as_ref()) {
            if let Some((_, entry)) = entries.get_mut(&**id) {
                entry.resolved = entry.resolved.max(Some(*severity));
            }
        }
        let mut entries = Vec::from_iter(entries.into_values());
        entries.sort_by_key(|(review, _)| *review);
        entries.into_iter().map(|(_, entry)| entry).collect()
    }
}

impl Ledger {
    /// Takes in the findings that another pull request had open at a commit that `is_ours`, and their
    /// dismissals. What this ledger says about a finding comes first.
    pub(crate) fn import(
        &mut self,
        other: &History,
        dismissals: &Dismissals,
        own: &Dismissals,
        is_ours: impl Fn(&CommitId) -> bool,
    ) {
        let known = HashSet::<_>::from_iter(self.entries.iter().map(|it| it.finding.id.clone()));
        let mut entries = other.entries(|_, record| is_ours(&record.receipt.head));
        let ids = HashSet::<_>::from_iter(entries.iter().map(|it| it.finding.id.clone()));
        let theirs =
            dismissals.holding.iter().filter(|it| ids.contains(&it.id) && !own.is_restored(it));
        self.dismissals.extend(theirs.cloned());
        entries.retain(|entry| entry.status == Status::Open && !known.contains(&entry.finding.id));
        self.entries.extend(entries);
    }
}

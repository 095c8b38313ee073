//! Works out what a review adds to the ledger, and fits that into a marker.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use serde::Serialize;

use super::{
    entry::{Entry, Status},
    head::Revision,
    history::History,
    marker::{self, Record, Resolution, Seen, StoredFinding},
};
use crate::{
    finding::{Dismissal, Finding, Fixed, Tracking, Withheld, WithheldCause},
    text,
    verdict::Threshold,
};

const MAX_REASON_CHARS: usize = 200;

/// What an outcome says that the ledger does not hold yet.
#[derive(Default)]
pub(crate) struct LedgerUpdate {
    /// The findings that are new or have changed, each with whether it blocks a merge. Those that do
    /// come first.
    pub(crate) opened: Vec<(StoredFinding, bool)>,
    seen: Vec<Seen>,
    pub(crate) ended: Vec<(String, Resolution)>,
    pub(crate) dismissed: Vec<Dismissal>,
    restored: Vec<(String, String)>,
}

impl LedgerUpdate {
    /// Compares the findings of a review at `revision` with what `history` holds.
    pub(crate) fn new(
        history: &History,
        revision: &Revision,
        (findings, withheld, fixed): (&[Finding], &[Withheld], &[Fixed]),
        threshold: &Threshold,
    ) -> Self {
        let entries = history.entries(|_, _| true);
        let entries = HashMap::<_, _>::from_iter(entries.iter().map(|it| (&it.finding.id, it)));
        let (mut news, mut counting, mut opened) = (Self::default(), HashSet::new(), Vec::new());
        // Each member of a group is followed by its own code, and is dismissed with the group.
        for (finding, group) in
            findings.iter().flat_map(|it| it.ungrouped().into_iter().map(|member| (member, &it.id)))
        {
            counting.insert(finding.id.clone());
            if let Some(entry) = entries.get(&finding.id).filter(|it| it.stands_for(&finding)) {
                news.seen.extend(entry.sighting(&finding, revision));
            } else {
                let blocks = threshold.blocks(&finding);
                opened.push((
                    (blocks, finding.class, finding.severity),
                    StoredFinding::new(&finding, group),
                ));
            }
        }
        opened.sort_by_key(|(rank, _)| Reverse(*rank));
        news.opened = opened.into_iter().map(|((blocks, ..), stored)| (stored, blocks)).collect();

        let recorded = history.records().flat_map(|(_, record)| &record.dismissed);
        let recorded = HashSet::<_>::from_iter(recorded.map(|it| (&it.id, &it.at)));
        for Withheld { finding, cause, dismissal, .. } in withheld {
            for member in finding.ungrouped().into_iter().filter(|it| !counting.contains(&it.id)) {
                match (cause, entries.get(&member.id)) {
                    (Some(WithheldCause::Left), _) => {
                        news.ended.push((member.id, Resolution::Left))
                    }
                    (Some(WithheldCause::Refuted), Some(entry))
                        if entry.finding.severity <= member.severity =>
                    {
                        news.ended.push((member.id, Resolution::Refuted));
                    }
                    (_, Some(entry)) if entry.stands_for(&member) => {
                        news.seen.extend(entry.sighting(&member, revision));
                    }
                    _ => {}
                }
            }
            let dismissal = dismissal
                .iter()
                .filter(|it| entries.contains_key(&it.id) && !recorded.contains(&(&it.id, &it.at)));
            news.dismissed.extend(dismissal.map(|it| Dismissal {
                reason: text::cut(&it.reason, MAX_REASON_CHARS).into(),
                ..it.clone()
            }));
        }
        // A finding of another pull request has no entry here, but its ending is ours to record.
        news.ended.extend(
            fixed.iter().map(|it| (it.finding.id.clone(), Resolution::Fixed(it.watched.clone()))),
        );
        let recorded = HashSet::<_>::from_iter(history.records().flat_map(|(_, it)| &it.restored));
        news.restored.extend(
            history.ordered(false).filter(|it| counting.contains(&it.0) && !recorded.contains(it)),
        );
        news
    }

    /// Returns whether there is more to record than the lines that findings have moved to.
    pub(crate) fn matters(&self) -> bool {
        !self.opened.is_empty()
            || !self.ended.is_empty()
            || !self.dismissed.is_empty()
            || !self.restored.is_empty()
    }

    /// Adds as much to `record` as keeps its marker within `room` bytes. Returns whether that takes in
    /// every finding that blocks a merge. Whatever else is left out is worked out again by the next run.
    pub(crate) fn fill(&self, record: &mut Record, room: usize) -> bool {
        let mut left = room.saturating_sub(marker::write(record).len());
        let mut share = left / 2;
        left -= share;
        record.restored = fitting(&self.restored, &mut share);
        record.ended = fitting(&self.ended, &mut share);
        record.dismissed = fitting(&self.dismissed, &mut share);
        record.seen = fitting(&self.seen, &mut share);
        self.fill_with_findings(record, left + share)
    }

    /// Adds only findings to `record`, in at most `room` more bytes.
    pub(crate) fn fill_with_findings(&self, record: &mut Record, mut room: usize) -> bool {
        record.opened = fitting(self.opened.iter().map(|(stored, _)| stored), &mut room);
        self.opened[record.opened.len()..].iter().all(|(_, blocks)| !blocks)
    }
}

impl Entry {
    /// Returns whether this entry still says all that a marker would say of `finding`, but for its lines.
    fn stands_for(&self, finding: &Finding) -> bool {
        let was = &self.finding;
        let is_same = self.status == Status::Open && marker::is_on_same_code(was, finding);
        was.severity >= finding.severity
            && was.class >= finding.class
            && was.commit == finding.commit
            && marker::has_wordings(was, finding)
            && (is_same || finding.tracking == Tracking::Unverified)
    }

    /// Returns the lines of `finding` at `revision`, if those are news. An unverified finding stays at
    /// its old commit, so that the next run sees the edit and asks a verifier.
    fn sighting(&self, finding: &Finding, revision: &Revision) -> Option<Seen> {
        (finding.tracking != Tracking::Unverified && self.seen_at.as_ref() != Some(revision))
            .then(|| (finding.id.clone(), finding.line, finding.end_line))
    }
}

/// Returns as many of the first `items` as fit in `room` bytes of a marker, and takes those from it.
fn fitting<'a, T: Serialize + Clone + 'a>(
    items: impl IntoIterator<Item = &'a T>,
    room: &mut usize,
) -> Vec<T> {
    let fits = |item: &&T| room.checked_sub(marker::size(item)).map(|rest| *room = rest).is_some();
    items.into_iter().take_while(fits).cloned().collect()
}

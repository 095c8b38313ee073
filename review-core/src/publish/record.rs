//! What a review adds to the ledger, and how that is kept within a marker's room.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use super::{
    ReviewDraft,
    planner::{Form, Planner},
};
use crate::{
    change::Digest,
    finding::Finding,
    ledger::{
        ReviewState,
        marker::{self, Record, StoredFinding},
    },
    report::{Fixed, Receipt},
    triage,
};

const OVERFLOW: &str =
    "\n\n<sub>This holds findings for the next review, which has no room for them all.</sub>";

impl Planner<'_> {
    /// A record whose marker is about `room` bytes at most, and whether it has every finding that
    /// holds up the merge. The gravest go in first.
    pub(super) fn record(&self, receipt: Receipt, room: usize) -> (Record, bool) {
        let outcome = self.outcome;
        let mended = outcome.fixed.iter().flat_map(|Fixed { finding, fix }| {
            finding.ids().filter_map(|id| Some((id.clone(), fix.clone()?)))
        });
        let mut size = 0;
        let fits = |mend: &_| {
            size += marker::write(mend).len();
            size <= room / 2
        };
        let mut record = Record {
            // Whatever is cut here only leaves a finding or a thread open.
            settled: self.settled().into_iter().take(room / 200).collect(),
            fixed: self.fixed_findings().into_iter().take(room / 200).collect(),
            mended: mended.take_while(fits).collect(),
            answers: self.options.answers.clone(),
            vouched: self.to_vouch_for().take(room / 1000).collect(),
            ..self.blank(self.key(), receipt)
        };
        if marker::write(&record).len() > room {
            (record.receipt.listed, record.receipt.reading) = (None, None);
        }
        let news = self.news();
        fill(&mut record, &news, room);
        let is_complete = news[record.opened.len()..].iter().all(|(_, holds)| !holds);
        (record, is_complete)
    }

    /// The review that has to go ahead of this outcome's own, if one has.
    pub(super) fn overflow(&self, form: Form) -> Option<ReviewDraft> {
        let receipt = self.outcome.receipt()?;
        if self.record(receipt.clone(), form.max_bytes / 2).1 {
            return None;
        }
        // It must never stand in for the review, which may yet fail to post.
        let receipt = Receipt { whole: false, listed: None, reading: None, ..receipt };
        let (key, news) = (Digest::of(self.key().to_string()), self.news());
        let mut record = Record { is_overflow: true, ..self.blank(key, receipt) };
        fill(&mut record, &news, form.max_bytes.saturating_sub(OVERFLOW.len()));
        if record.opened.is_empty() {
            record.opened.push(news.into_iter().next()?.0);
        }
        let body = marker::write(&record) + OVERFLOW;
        Some(ReviewDraft { requests_changes: false, body, comments: Vec::new() })
    }

    /// Whether no reviewer ran, and the last review says all that this one would.
    pub(super) fn is_on_record(&self, receipt: &Receipt) -> bool {
        let Some((_, Record { receipt: last, .. })) = self.last() else { return false };
        let coverage = &self.outcome.coverage;
        let is_blocking = self.history.reviews.iter().any(|it| it.state == ReviewState::Blocking);
        coverage.carried.as_ref().is_some_and(|it| it.files.len() == coverage.reviewed.len())
            && (receipt.whole && last.whole)
            && (receipt.verdict, receipt.findings, receipt.gravest)
                == (last.verdict, last.findings, last.gravest)
            && self.outcome.findings.iter().all(|finding| last.lists(&finding.id))
            && (is_blocking || !self.requests_changes(receipt))
            && self.news().iter().all(|(_, holds)| !holds)
            && self.settled().is_empty()
    }

    /// The open findings that were set aside in this run.
    pub(super) fn settled(&self) -> Vec<String> {
        let open = self.history.open();
        let open: HashMap<_, _> = open.iter().map(|it| (&it.id, it.severity)).collect();
        let counting: HashSet<_> = self.outcome.findings.iter().flat_map(Finding::ids).collect();
        let withheld = triage::set_aside(&self.outcome.withheld);
        let ids = withheld.flat_map(|it| it.finding.ids().map(|id| (id, it.finding.severity)));
        ids.filter(|(id, severity)| {
            !counting.contains(id) && open.get(id).is_some_and(|was| was <= severity)
        })
        .map(|(id, _)| id.clone())
        .collect()
    }

    fn to_vouch_for(&self) -> impl Iterator<Item = Digest> {
        self.history.unvouched_dismissals().filter(|_| self.limits.pushes_alter_comments)
    }

    fn blank(&self, key: Digest, receipt: Receipt) -> Record {
        let coverage = &self.outcome.coverage;
        Record {
            key,
            receipt,
            coverage: (coverage.reviewed.len(), coverage.omitted.len() + coverage.unlisted),
            after: self.cursor(),
            opened: Vec::new(),
            settled: Vec::new(),
            fixed: Vec::new(),
            mended: Vec::new(),
            answers: Vec::new(),
            vouched: Vec::new(),
            is_overflow: false,
        }
    }

    /// What the ledger lacks, each with whether it holds up the merge. Those come first.
    fn news(&self) -> Vec<(StoredFinding, bool)> {
        let (open, pasts) = (self.history.open(), self.history.pasts());
        let open: HashMap<_, _> = open.iter().map(|finding| (&finding.id, finding)).collect();
        let is_news = |finding: &Finding| {
            open.get(&finding.id).is_none_or(|was| {
                was.severity < finding.severity
                    || was.class < finding.class
                    || was.commit != finding.commit
                    || !marker::says(was, finding)
                    || pasts.get(&finding.id).is_some_and(|past| past.fix.is_some())
            })
        };
        // Each report of a group is followed by its own code, and is dismissed with the group.
        let groups = self.outcome.findings.iter();
        let members =
            groups.flat_map(|group| group.ungrouped().into_iter().map(|it| (it, &group.id)));
        let mut news: Vec<_> = members.filter(|(member, _)| is_news(member)).collect();
        news.sort_by_key(|(it, _)| Reverse((self.outcome.holds(it), it.class, it.severity)));
        let ahead = self
            .history
            .records()
            .filter(|(review, it)| it.is_overflow && review.id > self.cursor());
        let ahead: HashSet<_> = ahead.flat_map(|(_, it)| &it.opened).map(marker::write).collect();
        news.iter()
            .map(|(it, group)| (StoredFinding::new(it, group), self.outcome.holds(it)))
            .filter(|(stored, _)| !ahead.contains(&marker::write(stored)))
            .collect()
    }
}

/// Gives `record` as many of the first `news` as fit in `room` bytes.
fn fill(record: &mut Record, news: &[(StoredFinding, bool)], room: usize) {
    let mut size = marker::write(record).len();
    let fits = |stored: &&StoredFinding| {
        size += marker::write(stored).len();
        size <= room
    };
    record.opened = news.iter().map(|(stored, _)| stored).take_while(fits).cloned().collect();
}

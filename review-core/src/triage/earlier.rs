//! Recognises a defect that was reported before, by where its code is and what is said of it.

use std::collections::{HashMap, HashSet};

use super::fixes;
use crate::{
    change::RepoPath,
    finding::{Finding, Grounder, Placement, agreement},
    source::{Change, Snapshot},
};

/// The least agreement, in percent, between two reports of one defect. With the very same quote,
/// less will do.
const AGREEMENT: usize = 34;
const AGREEMENT_ON_THE_SAME_QUOTE: usize = 20;
/// How many earlier findings on the same code a new one is compared with.
const MAX_COMPARISONS: usize = 32;

/// What was reported before, followed to where its code is now.
#[derive(Default)]
pub(super) struct Earlier {
    entries: Vec<Entry>,
    by_id: HashMap<String, Vec<usize>>,
    /// Those whose code is still there, under each line that they cover.
    by_line: HashMap<(RepoPath, Option<u32>), Vec<usize>>,
}

struct Entry {
    finding: Finding,
    standing: Standing,
    is_there: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Standing {
    /// It counts while its code is there.
    Open,
    /// It is from the gate's last pass, and counts until a verifier refutes it: the defect may have
    /// moved with its code.
    ToCheck,
    Closed,
}

/// What a new finding is, beside the earlier ones.
pub(super) enum Kinship<'a> {
    SameAs(&'a str),
    /// It is another defect, and has the id of an earlier one.
    Namesake,
    New,
}

impl Earlier {
    pub(super) async fn follow(
        change: &Change,
        view: &dyn Snapshot,
        last_pass: &[Finding],
        grounder: &mut Grounder<'_>,
    ) -> Self {
        let groups = [
            (&change.open_findings[..], Standing::Open),
            (last_pass, Standing::ToCheck),
            (&change.closed_findings, Standing::Closed),
        ];
        let mut earlier = Self::default();
        for (findings, standing) in groups {
            for mut finding in findings.iter().flat_map(Finding::ungrouped) {
                let fix = change.pasts.get(&finding.id).and_then(|past| past.fix.as_ref());
                let standing = match fix.filter(|_| standing == Standing::Open) {
                    Some(fix) if fixes::stands(fix, view).await => Standing::Closed,
                    _ => standing,
                };
                if finding.is_historical() {
                    let mut commits = change.history().iter().map(|commit| &commit.id);
                    let is_there = commits.any(|id| Some(id) == finding.commit.as_ref());
                    earlier.add(Entry { finding, standing, is_there });
                    continue;
                }
                let had_code = finding.code.is_some();
                // One from `Finding::new` has no id yet.
                let placement = match finding.id.is_empty() && !had_code {
                    true => grounder.place(&mut finding).await,
                    false => grounder.follow(&mut finding).await,
                };
                // A finding with no code lasts while its file is part of the change.
                let is_there = placement == Placement::Plausible
                    && (had_code || change.diff.file(&finding.path).is_some());
                earlier.add(Entry { finding, standing, is_there });
            }
        }
        earlier
    }

    fn add(&mut self, entry: Entry) {
        let (finding, index) = (&entry.finding, self.entries.len());
        finding.ids().for_each(|id| self.by_id.entry(id.clone()).or_default().push(index));
        for line in lines(finding).filter(|_| entry.is_there && !finding.is_historical()) {
            self.by_line.entry((finding.path.clone(), line)).or_default().push(index);
        }
        self.entries.push(entry);
    }

    /// Those that still count if they are grave enough. A fact is not checked once its code is gone.
    pub(super) fn standing(
        &self,
        is_fact: impl Fn(&Finding) -> bool,
    ) -> impl Iterator<Item = &Finding> {
        let stands = move |entry: &&Entry| match entry.standing {
            Standing::Open => entry.is_there,
            Standing::ToCheck => entry.is_there || !is_fact(&entry.finding),
            Standing::Closed => false,
        };
        self.entries.iter().filter(stands).map(|entry| &entry.finding)
    }

    /// The open findings whose code is gone.
    pub(super) fn gone(&self) -> impl Iterator<Item = &Finding> {
        let gone = self.entries.iter().filter(|it| it.standing == Standing::Open && !it.is_there);
        gone.map(|entry| &entry.finding)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn has(&self, id: &str) -> bool {
        self.by_id.contains_key(id)
    }

    /// Compares `new` with each wording of the earlier findings on its code that it `may_be`.
    pub(super) fn kinship(&self, new: &Finding, may_be: impl Fn(&Finding) -> bool) -> Kinship<'_> {
        let on_its_lines =
            lines(new).filter_map(|line| self.by_line.get(&(new.path.clone(), line)));
        let mut seen = HashSet::new();
        let candidates = self.by_id.get(&new.id).into_iter().chain(on_its_lines).flatten();
        let candidates = candidates.filter(|index| seen.insert(**index)).take(MAX_COMPARISONS);
        let candidates = candidates
            .map(|&index| &self.entries[index].finding)
            .filter(|earlier| earlier.side == new.side && may_be(earlier));
        let mut best = None;
        for earlier in candidates {
            let echoes = earlier
                .also
                .iter()
                .map(|echo| (echo.id.as_ref().unwrap_or(&earlier.id), &echo.body));
            for (id, body) in [(&earlier.id, &earlier.body)].into_iter().chain(echoes) {
                let has_its_id = *id == new.id;
                let least = if has_its_id { AGREEMENT_ON_THE_SAME_QUOTE } else { AGREEMENT };
                let agreement = agreement(new, &new.body, earlier, body).unwrap_or(if has_its_id {
                    least
                } else {
                    0
                });
                let score = Some((agreement, has_its_id, &**id));
                if agreement >= least && score > best {
                    best = score;
                }
            }
        }
        match best {
            Some((.., id)) => Kinship::SameAs(id),
            None if self.has(&new.id) => Kinship::Namesake,
            None => Kinship::New,
        }
    }
}

/// Whether `new` says of the same file what `earlier` did, wherever its code is.
pub(super) fn restates(new: &Finding, earlier: &Finding) -> bool {
    new.path == earlier.path && agreement(new, &new.body, earlier, &earlier.body) >= Some(AGREEMENT)
}

fn lines(finding: &Finding) -> impl Iterator<Item = Option<u32>> + use<> {
    const MAX_LINES: usize = 200;
    let first = finding.line.unwrap_or(0);
    (first..=finding.end_line.unwrap_or(first).max(first))
        .take(MAX_LINES)
        .map(|line| (line > 0).then_some(line))
}

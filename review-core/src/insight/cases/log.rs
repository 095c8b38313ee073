//! Orders the commits of a history, and answers questions about how they are related.

use std::collections::{BinaryHeap, HashMap, HashSet};

use super::mentions::{self, Reference, RequestNumber};
use crate::change::CommitId;

/// A commit in the history that [`find`](super::find) searches.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoggedCommit {
    /// The commit's id.
    pub id: CommitId,
    /// The ids of its parents, with the first parent first.
    pub parents: Vec<CommitId>,
    /// When it was committed, in seconds since the Unix epoch.
    pub time: i64,
    /// Its complete message.
    pub message: String,
}

/// The position of a commit in a [`Log`]. A commit has a lower position than its ancestors.
pub(super) type Position = usize;

/// The commits of a history, newest first.
pub(super) struct Log<'a> {
    commits: Vec<&'a LoggedCommit>,
    /// The positions of each commit's parents. A parent that is not in the log is `None`.
    parents: Vec<Vec<Option<Position>>>,
    /// The positions of all commits, sorted by id, for looking up an abbreviated id.
    by_id: Vec<Position>,
    /// The commit that merged each pull request, or `None` if several commits claim to have merged it.
    by_request: HashMap<RequestNumber, Option<Position>>,
    /// For each commit, the merge commit of the pull request that it was part of, if any.
    merged_by: Vec<Option<Position>>,
}

impl LoggedCommit {
    /// Creates a commit. `time` is in seconds since the Unix epoch.
    pub fn new(
        id: CommitId,
        parents: Vec<CommitId>,
        time: i64,
        message: impl Into<String>,
    ) -> Self {
        Self { id, parents, time, message: message.into() }
    }

    pub(super) fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default().trim()
    }

    pub(super) fn is_merge(&self) -> bool {
        self.parents.len() > 1
    }
}

impl<'a> Log<'a> {
    /// Orders `commits`. The result does not depend on the order in which they are given.
    pub(super) fn new(commits: &'a [LoggedCommit]) -> Self {
        let commits = children_first(commits);
        let positions = HashMap::<_, _>::from_iter(commits.iter().map(|it| &it.id).zip(0..));
        let parents_of = |commit: &&LoggedCommit| {
            Vec::from_iter(commit.parents.iter().map(|parent| positions.get(parent).copied()))
        };
        let parents = Vec::from_iter(commits.iter().map(parents_of));
        let mut by_id = Vec::from_iter(0..commits.len());
        by_id.sort_unstable_by_key(|&position| commits[position].id.as_str());
        let (mut by_request, mut request_merges) = (HashMap::new(), HashSet::new());
        for (position, commit) in commits.iter().enumerate() {
            let Some(number) = mentions::merged_request(&commit.message) else { continue };
            by_request.entry(number).and_modify(|it| *it = None).or_insert(Some(position));
            request_merges.extend(commit.is_merge().then_some(position));
        }
        let merged_by = merging_commits(&parents, &request_merges);
        Self { commits, parents, by_id, by_request, merged_by }
    }

    pub(super) fn positions(&self) -> std::ops::Range<Position> {
        0..self.commits.len()
    }

    /// Returns the positions of the commits whose message `accepts`, in ascending order and without merges.
    pub(super) fn with_message(&self, accepts: fn(&str) -> bool) -> Vec<Position> {
        let is_wanted = |commit: &LoggedCommit| !commit.is_merge() && accepts(&commit.message);
        self.positions().filter(|&position| is_wanted(self.get(position))).collect()
    }

    pub(super) fn get(&self, position: Position) -> &'a LoggedCommit {
        self.commits[position]
    }

    /// Returns the commit's first parent. Returns `None` for a root commit, and for the oldest commits of a
    /// shallow clone.
    pub(super) fn first_parent(&self, position: Position) -> Option<&'a CommitId> {
        Some(&self.get((*self.parents[position].first()?)?).id)
    }

    /// Returns the commit that `reference` names, if exactly one commit fits.
    pub(super) fn resolve(&self, reference: &Reference<'_>) -> Option<Position> {
        match reference {
            Reference::Request { number, .. } => *self.by_request.get(number)?,
            Reference::Commit { prefix, .. } => {
                let (prefix, id) = (prefix.to_ascii_lowercase(), |it| self.get(it).id.as_str());
                let start = self.by_id.partition_point(|&it| id(it) < prefix.as_str());
                let mut fitting =
                    self.by_id[start..].iter().take_while(|&&it| id(it).starts_with(&prefix));
                fitting.next().copied().filter(|_| fitting.next().is_none())
            }
        }
    }

    /// Returns the commit with which the commit at `position` reached the main branch. That is the merge
    /// commit of its pull request if there is one, and otherwise the commit itself.
    pub(super) fn landing(&self, position: Position) -> Position {
        self.merged_by[position].unwrap_or(position)
    }

    /// Returns whether `older` is an ancestor of `newer`.
    pub(super) fn is_ancestor(&self, older: Position, newer: Position) -> bool {
        let (mut seen, mut pending) = (HashSet::new(), vec![newer]);
        while let Some(position) = pending.pop() {
            for &parent in self.parents[position].iter().flatten() {
                if parent == older {
                    return true;
                }
                pending.extend((parent < older && seen.insert(parent)).then_some(parent));
            }
        }
        false
    }
}

/// Sorts `commits` so that each comes before its parents, and otherwise by time, newest first. Time alone is
/// not enough, because commits can have equal or wrong times.
fn children_first(commits: &[LoggedCommit]) -> Vec<&LoggedCommit> {
    let by_id = HashMap::<_, _>::from_iter(commits.iter().map(|it| (it.id.as_str(), it)));
    let mut children = HashMap::<&str, usize>::new();
    for parent in by_id.values().flat_map(|commit| &commit.parents) {
        *children.entry(parent.as_str()).or_default() += 1;
    }
    let tips = by_id.iter().filter(|(id, _)| !children.contains_key(*id));
    let mut ready = BinaryHeap::from_iter(tips.map(|(id, commit)| (commit.time, *id)));
    let mut sorted = Vec::with_capacity(by_id.len());
    while let Some((_, id)) = ready.pop() {
        sorted.push(by_id[id]);
        for parent in by_id[id].parents.iter().filter_map(|it| by_id.get(it.as_str())) {
            let remaining = children.entry(parent.id.as_str()).or_default();
            *remaining -= 1;
            ready.extend((*remaining == 0).then_some((parent.time, parent.id.as_str())));
        }
    }
    sorted
}

/// Returns, for each commit, the one of `request_merges` that brought it in.
fn merging_commits(
    parents: &[Vec<Option<Position>>],
    request_merges: &HashSet<Position>,
) -> Vec<Option<Position>> {
    let (mut merged_by, mut seen) = (vec![None; parents.len()], vec![false; parents.len()]);
    // Visit the first parent before the other parents. Whatever is still unseen below a later parent was then
    // brought in by the merge.
    let mut pending = Vec::from_iter((!parents.is_empty()).then_some((0, None)));
    while let Some((position, merge)) = pending.pop() {
        if std::mem::replace(&mut seen[position], true) {
            continue;
        }
        merged_by[position] = merge;
        for (index, parent) in parents[position].iter().enumerate().rev() {
            let is_merged_here = index > 0 && request_merges.contains(&position);
            pending
                .extend(parent.map(|it| (it, if is_merged_here { Some(position) } else { merge })));
        }
    }
    merged_by
}

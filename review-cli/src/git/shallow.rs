//! Fetches more history when a shallow clone lacks some commits of the change under review.

use std::collections::HashSet;

use gix::ObjectId;

use super::{Result, unreadable, worker::Worker};

/// The number of commits that each successive fetch adds to the history.
const STEPS: [u32; 4] = [8, 64, 512, 4096];

impl Worker {
    pub(super) fn is_shallow(&self) -> bool {
        self.git.is_shallow().unwrap_or(false)
    }

    /// Fetches history until the clone has all commits of `base..head`, and their merge base.
    pub(super) fn deepen_range(&self, base: ObjectId, head: ObjectId) {
        self.deepen(&[base, head], || self.has_complete_range(base, head));
    }

    /// Fetches history until the clone has the first parent of `commit`, and, if `commit` is a merge, every
    /// commit that it brings in.
    pub(super) fn deepen_commit(&self, commit: ObjectId) {
        self.deepen(&[commit], || {
            self.parents(commit).is_ok_and(|parents| {
                parents.first().is_none_or(|first| self.has_complete_range(*first, commit))
            })
        });
    }

    /// Fetches history until the clone has the ancestor that `revision` names, such as `HEAD~3`.
    pub(super) fn deepen_revision(&self, revision: &str) {
        if let Some((start, _)) = revision.split_once(['~', '^']).filter(|_| self.is_shallow())
            && let Some(start) = self.references().commit(start)
        {
            self.deepen(&[start], || {
                self.references().object(revision).is_some_and(|id| self.git.has_object(id))
            });
        }
    }

    /// Returns whether the log `commits` stops early at the shallow boundary (the oldest commits that the
    /// clone has), so that the change may have more commits. `hidden_tips` are the commits whose history was
    /// deliberately left out of that log.
    pub(super) fn is_cut_off(
        &self,
        commits: &[ObjectId],
        hidden_tips: &[ObjectId],
    ) -> Result<bool> {
        let Some(boundary) = self.git.shallow_commits().map_err(unreadable)? else {
            return Ok(false);
        };
        let logged = HashSet::<_>::from_iter(commits);
        let is_hidden = |parent| hidden_tips.iter().any(|tip| self.is_ancestor(parent, *tip));
        // A boundary commit hides nothing if each of its parents is present, and is either in the log or
        // deliberately left out.
        let hides_a_parent = |commit: &ObjectId| match self.parents(*commit) {
            Ok(parents) => parents.into_iter().any(|it| !logged.contains(&it) && !is_hidden(it)),
            Err(_) => true,
        };
        Ok(boundary.iter().filter(|commit| logged.contains(commit)).any(hides_a_parent))
    }

    /// Returns whether the clone has all commits of `base..head`, and their merge base.
    fn has_complete_range(&self, base: ObjectId, head: ObjectId) -> bool {
        self.git.merge_base(base, head).is_ok_and(|common| common.is_some())
            && self.is_cut_off(&self.ancestors(&[head], &[base]), &[base]) == Ok(false)
    }

    /// Fetches more and more history of `tips` until `is_enough` returns true. A failure is not reported
    /// here: the caller will find that the history is too short, and tell the user what to do.
    fn deepen(&self, tips: &[ObjectId], is_enough: impl Fn() -> bool) {
        for step in STEPS {
            let Ok(Some(boundary)) = self.git.shallow_commits() else { return };
            if is_enough() {
                return;
            }
            // Ask for the history behind the clone's oldest commits, which the remote is sure to have. It may
            // not have `tips`, which may never have been pushed.
            let mut ends = self.ancestors(tips, &[]);
            ends.retain(|commit| boundary.contains(commit));
            let Some(remote) = self.origin().filter(|_| !ends.is_empty()) else { return };
            let option = format!("--deepen={step}");
            if self.fetch_objects(self.repository.program(), &remote, &option, &ends).is_err() {
                return;
            }
        }
    }

    /// Returns the locally available commits that are reachable from `tips` but not from `hidden`.
    fn ancestors(&self, tips: &[ObjectId], hidden: &[ObjectId]) -> Vec<ObjectId> {
        let walk = self.git.rev_walk(tips.to_vec()).with_hidden(hidden.to_vec()).all();
        walk.into_iter().flatten().map_while(|info| Some(info.ok()?.id)).collect()
    }
}

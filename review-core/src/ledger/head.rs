//! Describes the current version of the change, with which earlier findings are compared.

use std::{collections::HashSet, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    change::{Commit, CommitId, Diff, Digest, FileDiff, RepoPath, classify},
    guidance::Globs,
    snapshot::Snapshot,
};

/// A version of the change. Its diff runs from `merge_base` to `head`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Revision {
    pub(crate) merge_base: CommitId,
    pub(crate) head: CommitId,
}

/// The version of the change that is being reviewed.
pub(crate) struct CurrentChange<'a> {
    /// The commits of this version. It is `None` if the new side is not a commit.
    pub(crate) revision: Option<Revision>,
    pub(crate) diff: &'a Diff,
    /// The hash that identifies the content under review.
    pub(crate) packet: Digest,
    pub(crate) snapshot: &'a Arc<dyn Snapshot>,
    pub(crate) commits: &'a [Commit],
    /// The changed files that no reviewer is meant to read, such as lockfiles.
    pub(crate) omitted: HashSet<&'a RepoPath>,
    /// The paths whose code must not be sent to a model.
    pub(crate) excluded: &'a Globs,
    /// Whether `diff` lists every changed file. A forge may truncate the list for a very large change.
    pub(crate) lists_every_file: bool,
}

impl CurrentChange<'_> {
    /// Returns the files as they were at `revision`, if the source can read earlier commits.
    pub(super) fn files_at(&self, revision: &Revision) -> Option<Arc<dyn Snapshot>> {
        match self.revision.as_ref() == Some(revision) {
            true => Some(Arc::clone(self.snapshot)),
            false => {
                self.snapshot.version_control().at_revision(&revision.merge_base, &revision.head)
            }
        }
    }

    /// Returns the changed paths, sorted and without duplicates. A renamed file contributes its old and its
    /// new path.
    pub(crate) fn paths(&self) -> Vec<&RepoPath> {
        let entries = self.diff.files().iter().flat_map(FileDiff::entries);
        let mut paths = Vec::from_iter(entries.map(|entry| &entry.path));
        paths.sort();
        paths.dedup();
        paths
    }

    /// Returns whether a finding's code could have moved to `path`. Code can move to an excluded file, but
    /// not to a lockfile that is left out of the review.
    pub(super) fn may_contain_code(&self, path: &RepoPath) -> bool {
        !(self.omitted.contains(path) && classify::is_lockfile(path))
    }

    /// Returns whether the change is certainly empty, apart from lockfiles that are left out of the review.
    pub(super) fn is_empty(&self) -> bool {
        self.lists_every_file
            && !self.diff.files().iter().any(|file| self.may_contain_code(file.path()))
    }
}

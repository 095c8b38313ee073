//! Computes what a single commit adds. The built-in check for leaked credentials reads each commit of a
//! change in this way, because a secret that a later commit removes is still in the history.

use gix::ObjectId;
use review_core::{
    change::{Diff, RepoPath},
    source::CommitDiff,
};

use super::{Result, diff::DiffTiming, file::File, worker::Worker};

/// The limit on the total size of the files that are diffed for one commit. The smallest files are diffed
/// first. The rest get no hunks (`Content::Deferred`), and the credential check streams their content
/// instead.
const MAX_BYTES: u64 = 32 << 20;

/// A file whose content in a commit differs from its content in every parent of that commit.
pub(super) struct Edit {
    path: RepoPath,
    /// The file's version in each parent. A root commit counts as having one empty parent.
    pub(super) old: Vec<Option<File>>,
    pub(super) new: File,
}

impl Worker {
    /// Returns the files that `commit` adds or edits. For a merge, it returns only the files that differ from
    /// every parent.
    pub(super) fn own_edits(&self, commit: ObjectId) -> Result<Vec<Edit>> {
        let mut parents = Vec::from_iter(self.parents(commit)?.into_iter().map(Some));
        parents.resize(parents.len().max(1), None);
        let roots = parents.iter().map(|parent| self.root(*parent)).collect::<Result<Vec<_>>>()?;
        let mut edits = Vec::new();
        for delta in self.compare(parents[0], Some(commit))? {
            let Some(new) = delta.new else { continue };
            let old = roots.iter().map(|root| self.find_file(*root, &delta.path));
            let old = old.collect::<Result<Vec<_>>>()?;
            if !old.iter().flatten().any(|file| file.id == new.id) {
                edits.push(Edit { path: delta.path, old, new });
            }
        }
        Ok(edits)
    }

    /// Diffs `commit` against each of its parents.
    ///
    /// The diff omits deleted files, files that are identical in some parent, and files that are identical in
    /// the final state of the change. `final_version` looks up a path in that final state.
    pub(super) fn commit_diff(
        &self,
        commit: ObjectId,
        final_version: impl Fn(&RepoPath) -> Result<Option<File>>,
    ) -> Result<CommitDiff> {
        let parents = self.parents(commit)?.len().max(1);
        let mut files = Vec::new();
        for Edit { path, old, new } in self.own_edits(commit)? {
            if final_version(&path)?.is_none_or(|file| file.id != new.id) {
                let sizes = old.iter().flatten().chain([&new]).map(|file| self.size(file));
                files.push((sizes.sum::<Result<u64>>()?, path, old, new));
            }
        }
        files.sort_by_key(|(bytes, ..)| *bytes);

        let (mut read, mut total_bytes) = (CommitDiff::default(), 0);
        let diffed = files.iter().take_while(|(bytes, ..)| {
            total_bytes += bytes;
            total_bytes <= MAX_BYTES
        });
        let (diffed, deferred) = files.split_at(diffed.count());
        for parent in 0..parents {
            let mut diffs = Vec::new();
            for (files, timing) in
                [(diffed, DiffTiming::Immediate), (deferred, DiffTiming::Deferred)]
            {
                diffs.extend(self.flat_map(files, |worker, (_, path, old, new)| {
                    let old = old[parent].as_ref().map(|old| (path, old));
                    worker.file_diff(old, Some((path, new)), timing)
                })?);
            }
            read.against_parents.push(Diff::new(diffs));
        }
        Ok(read)
    }
}

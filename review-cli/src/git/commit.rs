//! What one commit of a change adds.

use gix::ObjectId;
use review_core::{
    change::{Diff, RepoPath},
    source::CommitDiff,
};

use super::{Result, diff::Pace, file::File, worker::Worker};

/// The most of one commit's files that is compared, smallest first. The rest is deferred, and the
/// credential check streams it.
const MAX_BYTES: u64 = 32 << 20;

/// A file that a commit has in a version that none of its parents has.
pub(super) struct Edit {
    path: RepoPath,
    /// The file in each parent. A first commit counts as having one empty parent.
    pub(super) old: Vec<Option<File>>,
    pub(super) new: File,
}

impl Worker {
    /// The files that `commit` adds or edits. For a merge, these are only those that no parent has.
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

    /// It leaves out the files that are deleted, that a parent has, or that are `in_the_end` as they are.
    pub(super) fn commit_diff(
        &self,
        commit: ObjectId,
        in_the_end: impl Fn(&RepoPath) -> Result<Option<File>>,
    ) -> Result<CommitDiff> {
        let parents = self.parents(commit)?.len().max(1);
        let mut files = Vec::new();
        for Edit { path, old, new } in self.own_edits(commit)? {
            if in_the_end(&path)?.is_none_or(|file| file.id != new.id) {
                let sizes = old.iter().flatten().chain([&new]).map(|file| self.size(file));
                files.push((sizes.sum::<Result<u64>>()?, path, old, new));
            }
        }
        files.sort_by_key(|(bytes, ..)| *bytes);

        let (mut read, mut spent) = (CommitDiff::default(), 0);
        let diffed = files.iter().take_while(|(bytes, ..)| {
            spent += bytes;
            spent <= MAX_BYTES
        });
        let (diffed, deferred) = files.split_at(diffed.count());
        for parent in 0..parents {
            let mut diffs = Vec::new();
            for (files, pace) in [(diffed, Pace::AtOnce), (deferred, Pace::Deferred)] {
                diffs.extend(self.flat_map(files, |worker, (_, path, old, new)| {
                    let old = old[parent].as_ref().map(|old| (path, old));
                    worker.file_diff(old, Some((path, new)), pace)
                })?);
            }
            read.against_parents.push(Diff::new(diffs));
        }
        Ok(read)
    }
}

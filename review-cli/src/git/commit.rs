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

impl Worker {
    /// It leaves out the files that are deleted, that a parent has, or that are `in_the_end` as they are.
    pub(super) fn commit_diff(
        &self,
        commit: ObjectId,
        in_the_end: impl Fn(&RepoPath) -> Result<Option<File>>,
    ) -> Result<CommitDiff> {
        let mut parents = Vec::from_iter(self.parents(commit)?.into_iter().map(Some));
        parents.resize(parents.len().max(1), None);
        let roots = parents.iter().map(|parent| self.root(*parent)).collect::<Result<Vec<_>>>()?;

        let mut files = Vec::new();
        for delta in self.compare(parents[0], Some(commit))? {
            let Some(new) = delta.new else { continue };
            let old = roots.iter().map(|root| self.find_file(*root, &delta.path));
            let old = old.collect::<Result<Vec<_>>>()?;
            if !old
                .iter()
                .chain([&in_the_end(&delta.path)?])
                .flatten()
                .any(|file| file.id == new.id)
            {
                let sizes = old.iter().flatten().chain([&new]).map(|file| self.size(file));
                files.push((sizes.sum::<Result<u64>>()?, delta.path, old, new));
            }
        }
        files.sort_by_key(|(bytes, ..)| *bytes);

        let (mut read, mut spent) = (CommitDiff::default(), 0);
        let diffed = files.iter().take_while(|(bytes, ..)| {
            spent += bytes;
            spent <= MAX_BYTES
        });
        let (diffed, deferred) = files.split_at(diffed.count());
        for parent in 0..parents.len() {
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

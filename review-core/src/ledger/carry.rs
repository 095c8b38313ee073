//! Finds the files that an earlier whole review has read, so that this one can leave them out.

use std::collections::HashSet;

use super::{head::CurrentChange, receipt::Receipt};
use crate::{
    change::{CommitId, Entry, FileDiff, FileMode, RepoPath, Sides},
    snapshot::{Snapshot, SourceError, Tree},
};

/// The most files whose edits are shown. Each is read twice, which on a forge takes two requests.
const MAX_READ_FILES: usize = 25;
const MAX_READ_BYTES: usize = 1 << 20;

/// The files that an earlier review still answers for, and what has happened to the others.
#[derive(Debug)]
pub(crate) struct IncrementalReview {
    pub(crate) from: CommitId,
    pub(crate) carried: HashSet<RepoPath>,
    /// The diffs from that review's new side to this one's.
    pub(crate) edits: Vec<FileDiff>,
}

/// Why every file has to be read again.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CarryError {
    #[error("a file has left the change")]
    FileLeft,
    #[error("a lockfile has changed")]
    LockfileChanged,
    #[error(transparent)]
    Source(#[from] SourceError),
}

/// Compares the head with what the `earlier` review saw. `files` are those that a reviewer would get,
/// each with whether it is shown whole. A reviewer is told of the lockfiles that are `summarised`.
pub(crate) async fn carry(
    head: &CurrentChange<'_>,
    earlier: &Receipt,
    files: &[(&FileDiff, bool)],
    summarised: impl Fn(&RepoPath) -> bool,
) -> Result<Option<IncrementalReview>, CarryError> {
    let Some((then, reading)) = head.files_at(&earlier.revision()).zip(earlier.reading.as_ref())
    else {
        return Ok(None);
    };
    let mut touched = HashSet::new();
    if head.revision != Some(earlier.revision()) {
        let mut kept = 0;
        for path in head.paths() {
            let was = [
                then.version_control().content_id(Tree::Old, path).await?,
                then.version_control().content_id(Tree::New, path).await?,
            ];
            let now = head.snapshot;
            kept += usize::from(was[0] != was[1]);
            if was[0] == was[1]
                || was
                    != [
                        now.version_control().content_id(Tree::Old, path).await?,
                        now.version_control().content_id(Tree::New, path).await?,
                    ]
            {
                touched.insert(path);
            }
        }
        if kept != reading.paths {
            return Err(CarryError::FileLeft);
        }
    }
    if touched.iter().any(|path| head.omitted.contains(path) && summarised(path)) {
        return Err(CarryError::LockfileChanged);
    }

    let left_out = reading.left_out();
    let (others, carried): (Vec<_>, Vec<_>) =
        files.iter().partition(|(file, _): &&(&FileDiff, bool)| {
            file.entries().any(|entry| touched.contains(&entry.path) || left_out(&entry.path))
        });
    let mut edits = Vec::new();
    // What is abridged in the diff must not come in beside it.
    for (file, _) in
        others.into_iter().filter(|(_, is_whole): &&(_, bool)| *is_whole).take(MAX_READ_FILES)
    {
        edits.extend(edit(&*then, &**head.snapshot, file.path()).await);
    }
    let carried = HashSet::from_iter(
        carried.into_iter().map(|(file, _): &(&FileDiff, _)| file.path().clone()),
    );
    Ok((!carried.is_empty() || !edits.is_empty()).then(|| IncrementalReview {
        from: earlier.head.clone(),
        carried,
        edits,
    }))
}

async fn edit(then: &dyn Snapshot, now: &dyn Snapshot, path: &RepoPath) -> Option<FileDiff> {
    let was = then.read(Tree::New, path, MAX_READ_BYTES).await.ok()??;
    let is = now.read(Tree::New, path, MAX_READ_BYTES).await.ok()??;
    let entry = Some(Entry::new(path.clone(), FileMode::Regular));
    let diff = FileDiff::between(Sides::new(entry.clone(), entry)?, &was.bytes, &is.bytes);
    (!diff.hunks().is_empty()).then_some(diff)
}

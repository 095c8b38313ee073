//! Plans an incremental review: finds the files that are unchanged since an earlier complete review, so
//! that the current review can skip them.

use std::collections::HashSet;

use super::{head::CurrentChange, receipt::Receipt};
use crate::{
    change::{CommitId, Entry, FileDiff, FileMode, RepoPath, Sides},
    snapshot::{Snapshot, SourceError, Tree},
};

/// The maximum number of files for which the edits since the earlier review are shown. Each file is read at
/// both commits, which takes two requests on a forge.
const MAX_READ_FILES: usize = 25;
/// The maximum size of a file for which the edits since the earlier review are shown.
const MAX_READ_BYTES: usize = 1 << 20;

/// The files that a review can skip because an earlier review read them, and the edits to the other files.
#[derive(Debug)]
pub(crate) struct IncrementalReview {
    /// The head commit of the earlier review.
    pub(crate) from: CommitId,
    /// The files that are unchanged since the earlier review read them. The current review skips them, and
    /// keeps their earlier findings.
    pub(crate) carried: HashSet<RepoPath>,
    /// The diffs of the files that are not in `carried`, from the earlier review's head to the current head.
    pub(crate) edits: Vec<FileDiff>,
}

/// The reason why an incremental review is not possible, so that every file has to be read again.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FullReviewNeeded {
    #[error("a file has left the change")]
    FileLeft,
    #[error("a lockfile has changed")]
    LockfileChanged,
    #[error(transparent)]
    Source(#[from] SourceError),
}

/// Compares the head with the `earlier` review, and returns the files that can be skipped and the edits to
/// the others. Returns `None` if the earlier review's files or its record of what it read are not available,
/// or if there is no file to skip and no edit to show.
///
/// `files` are the files that the reviewer would get, each with a flag that is true if its diff is shown in
/// full. `summarised` tells whether a path is a lockfile that the reviewer sees only as a summary.
pub(crate) async fn carry(
    head: &CurrentChange<'_>,
    earlier: &Receipt,
    files: &[(&FileDiff, bool)],
    summarised: impl Fn(&RepoPath) -> bool,
) -> Result<Option<IncrementalReview>, FullReviewNeeded> {
    let Some((before, reading)) = head.files_at(&earlier.revision()).zip(earlier.reading.as_ref())
    else {
        return Ok(None);
    };
    let mut touched = HashSet::new();
    if head.revision != Some(earlier.revision()) {
        let mut still_changed = 0;
        for path in head.paths() {
            let was = [
                before.version_control().content_id(Tree::Old, path).await?,
                before.version_control().content_id(Tree::New, path).await?,
            ];
            let now = head.snapshot;
            still_changed += usize::from(was[0] != was[1]);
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
        if still_changed != reading.paths {
            return Err(FullReviewNeeded::FileLeft);
        }
    }
    if touched.iter().any(|path| head.omitted.contains(path) && summarised(path)) {
        return Err(FullReviewNeeded::LockfileChanged);
    }

    let was_unread = reading.was_unread();
    let (others, carried): (Vec<_>, Vec<_>) =
        files.iter().partition(|(file, _): &&(&FileDiff, bool)| {
            file.entries().any(|entry| touched.contains(&entry.path) || was_unread(&entry.path))
        });
    let mut edits = Vec::new();
    // Skip the files whose diff is shortened in the prompt. Showing their edits would bring back the text
    // that was left out.
    for (file, _) in others
        .into_iter()
        .filter(|(_, is_shown_in_full): &&(_, bool)| *is_shown_in_full)
        .take(MAX_READ_FILES)
    {
        edits.extend(diff_between(&*before, &**head.snapshot, file.path()).await);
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

/// Returns the diff of `path` between two snapshots, or `None` if the file is unchanged or cannot be read.
async fn diff_between(
    before: &dyn Snapshot,
    now: &dyn Snapshot,
    path: &RepoPath,
) -> Option<FileDiff> {
    let was = before.read(Tree::New, path, MAX_READ_BYTES).await.ok()??;
    let is = now.read(Tree::New, path, MAX_READ_BYTES).await.ok()??;
    let entry = Some(Entry::new(path.clone(), FileMode::Regular));
    let diff = FileDiff::between(Sides::new(entry.clone(), entry)?, &was.bytes, &is.bytes);
    (!diff.hunks().is_empty()).then_some(diff)
}

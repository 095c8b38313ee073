//! Compares a pull request with what an earlier review of it saw.

use std::{collections::HashSet, sync::Arc};

use crate::{
    change::{CommitId, Digest, Entry, FileDiff, FileMode, RepoPath, Sides},
    report::Receipt,
    source::{Change, Snapshot, SourceError, Tree},
    triage::bare,
};

/// The most files whose contents are compared. Each is read twice, which on a forge takes two
/// requests.
const MAX_READ_FILES: usize = 25;
const MAX_READ_BYTES: usize = 1 << 20;

/// How a change differs from its earlier self.
#[derive(Default)]
pub(super) struct Since {
    /// The changed paths whose old or new side is not what it was.
    touched: HashSet<RepoPath>,
    /// Whether a path that had changed then is no longer part of the change, or may not be.
    pub(super) has_dropped: bool,
    /// `None` if the commits are the same.
    then: Option<Arc<dyn Snapshot>>,
}

impl Since {
    pub(super) async fn of(change: &Change, earlier: &Receipt) -> Result<Self, SourceError> {
        if is_same_commit(change, earlier) {
            return Ok(Self::default());
        }
        let then = revisit(change, &earlier.merge_base, &earlier.head)?;
        let (mut touched, mut kept) = (HashSet::new(), 0);
        for path in paths(change) {
            let was = sides(&*then, path).await?;
            kept += usize::from(was[0] != was[1]);
            if was[0] == was[1] || was != sides(&*change.snapshot, path).await? {
                touched.insert(path.clone());
            }
        }
        let has_dropped = earlier.reading.as_ref().is_some_and(|reading| reading.paths != kept);
        Ok(Self { touched, has_dropped, then: Some(then) })
    }

    pub(super) fn touches(&self, path: &RepoPath) -> bool {
        self.touched.contains(path)
    }

    /// From the earlier new side to today's, for the first of `files` that were there and can be read.
    pub(super) async fn edits(&self, change: &Change, files: &[&FileDiff]) -> Vec<FileDiff> {
        let mut edits = Vec::new();
        for path in files.iter().map(|file| file.path()).take(MAX_READ_FILES) {
            if let Some([Some(was), Some(is)]) =
                self.read(change, path).await.filter(|it| it[0] != it[1])
            {
                let entry = Some(Entry::new(path.clone(), FileMode::Regular));
                let between = |sides| FileDiff::between(sides, &was, &is);
                edits.extend(Sides::new(entry.clone(), entry).map(between));
            }
        }
        edits.retain(|file| !file.hunks().is_empty());
        edits
    }

    /// Whether any code is known to differ by more than white space.
    pub(super) async fn has_new_code(&self, change: &Change) -> bool {
        for path in paths(change).into_iter().filter(|it| self.touches(it)).take(MAX_READ_FILES) {
            let sides = self.read(change, path).await.map(|sides| {
                sides.map(|side| bare(&String::from_utf8_lossy(&side.unwrap_or_default())))
            });
            if sides.is_some_and(|[was, is]| was != is) {
                return true;
            }
        }
        self.has_dropped
    }

    /// The new side then, and now.
    async fn read(&self, change: &Change, path: &RepoPath) -> Option<[Option<Vec<u8>>; 2]> {
        let was = self.then.as_ref()?.read(Tree::New, path, MAX_READ_BYTES).await.ok()?;
        let is = change.snapshot.read(Tree::New, path, MAX_READ_BYTES).await.ok()?;
        Some([was, is].map(|blob| blob.map(|blob| blob.bytes)))
    }
}

pub(super) fn is_same_commit(change: &Change, earlier: &Receipt) -> bool {
    change.pins.head.as_ref() == Some(&earlier.head)
        && change.pins.merge_base.as_ref() == Some(&earlier.merge_base)
}

pub(super) fn revisit(
    change: &Change,
    merge_base: &CommitId,
    head: &CommitId,
) -> Result<Arc<dyn Snapshot>, SourceError> {
    let then = change.snapshot.revisit(merge_base, head);
    then.ok_or(SourceError::Precondition("this source cannot read earlier commits".into()))
}

/// Each changed path once, in order.
pub(super) fn paths(change: &Change) -> Vec<&RepoPath> {
    let entries = change.diff.files().iter().flat_map(FileDiff::entries);
    let mut paths = Vec::from_iter(entries.map(|entry| &entry.path));
    paths.sort();
    paths.dedup();
    paths
}

async fn sides(
    snapshot: &dyn Snapshot,
    path: &RepoPath,
) -> Result<[Option<Digest>; 2], SourceError> {
    Ok([snapshot.content_id(Tree::Old, path).await?, snapshot.content_id(Tree::New, path).await?])
}

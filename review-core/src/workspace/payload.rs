//! Stores the changed files for one round of a review-and-fix loop, and verifies them against the manifest.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_trait::async_trait;

use super::{ChangeKind, FileState, Manifest, Mismatch, MismatchKind, verify::NOTHING};
use crate::{
    change::{Diff, Digest, Entry, RepoPath},
    snapshot::{Blob, MAX_FILE_BYTES, PathFilter, Snapshot, SourceError, Tree, Visitor},
};

/// The content of the changed files that one round's reviewer reads, stored in memory by hash.
///
/// As a [`Snapshot`], a payload returns this stored content, so later edits to the changed files do not
/// affect what the reviewer reads.
#[derive(Clone)]
pub(crate) struct Payload {
    manifest: Manifest,
    blobs: BTreeMap<Digest, Arc<[u8]>>,
    /// The source of all files that are not stored in `blobs`.
    snapshot: Arc<dyn Snapshot>,
    /// The number of files that had to be read from the source, because the previous round's payload did not
    /// have them.
    pub(crate) transferred: usize,
}

impl Payload {
    /// Loads the content of the files in `manifest`. Content that is already in the `earlier` payload is
    /// reused, and the rest is read from `snapshot`.
    pub(crate) async fn transfer(
        manifest: Manifest,
        snapshot: Arc<dyn Snapshot>,
        earlier: Option<&Payload>,
    ) -> Self {
        let mut blobs = BTreeMap::new();
        let (mut paths, mut digests) = (Vec::new(), Vec::new());
        for (path, file) in files_to_store(&manifest) {
            if let Some(stored) = earlier.and_then(|earlier| earlier.blobs.get(&file.sha256)) {
                blobs.insert(file.sha256, Arc::clone(stored));
            } else {
                paths.push(path.clone());
                digests.push(file.sha256);
            }
        }
        // Skip files that cannot be read. `verify` reports them later.
        let read = snapshot.read_many(Tree::New, &paths, MAX_FILE_BYTES).await;
        blobs.extend(
            digests
                .into_iter()
                .zip(read)
                .filter_map(|(id, blob)| Some((id, blob.ok()??.bytes.into()))),
        );
        Self { manifest, blobs, snapshot, transferred: paths.len() }
    }

    /// Checks that the stored content has the hashes in the manifest, and that `diff` covers the same files
    /// as the manifest. Returns the differences.
    pub(crate) fn verify(&self, diff: &Diff) -> Vec<Mismatch> {
        let (expected, mut mismatches) = (&self.manifest, Vec::new());
        for (path, file) in files_to_store(expected) {
            match self.blobs.get(&file.sha256).map(Digest::of) {
                Some(actual) if actual == file.sha256 => {}
                Some(actual) => {
                    mismatches.push(Mismatch::new(MismatchKind::Stale, path, file.sha256, actual))
                }
                None => mismatches.push(Mismatch::new(
                    MismatchKind::Unverifiable,
                    path,
                    file.sha256,
                    NOTHING,
                )),
            }
        }
        let renamed_from: BTreeSet<_> =
            diff.files().iter().filter_map(|file| file.renamed_from()).collect();
        for entry in
            expected.entries.iter().filter(|entry| entry.reviewed.change != ChangeKind::Unchanged)
        {
            // The old path of a renamed file has no diff of its own. The diff of the rename covers it.
            let was_renamed = entry.reviewed.file.is_none() && renamed_from.contains(&entry.path);
            if diff.file(&entry.path).is_none() && !was_renamed {
                mismatches.push(Mismatch::new(
                    MismatchKind::Missing,
                    &entry.path,
                    "a diff",
                    NOTHING,
                ));
            }
        }
        for file in diff.files().iter().filter(|file| state_of(expected, file.path()).is_none()) {
            mismatches.push(Mismatch::new(MismatchKind::Extra, file.path(), NOTHING, "a diff"));
        }
        mismatches
    }

    pub(crate) fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Returns the state and the stored content of the file at `path`, if the payload has it.
    fn stored(&self, path: &RepoPath) -> Option<(&FileState, &Arc<[u8]>)> {
        let file = state_of(&self.manifest, path)?.as_ref()?;
        Some((file, self.blobs.get(&file.sha256)?))
    }
}

/// Returns the reviewed state of the file at `path`. Returns `None` if `path` is not in the manifest, and
/// `Some(None)` if the manifest says that there is no file at `path`.
fn state_of<'a>(manifest: &'a Manifest, path: &RepoPath) -> Option<&'a Option<FileState>> {
    let at = manifest.entries.binary_search_by(|entry| entry.path.cmp(path)).ok()?;
    Some(&manifest.entries[at].reviewed.file)
}

/// Returns the files whose content a payload stores. Files larger than `MAX_FILE_BYTES` are skipped, because
/// they are never sent to a reviewer.
fn files_to_store(manifest: &Manifest) -> impl Iterator<Item = (&RepoPath, &FileState)> {
    let files = manifest
        .entries
        .iter()
        .filter_map(|entry| Some((&entry.path, entry.reviewed.file.as_ref()?)));
    files.filter(|(_, file)| file.bytes <= MAX_FILE_BYTES as u64)
}

#[async_trait]
impl Snapshot for Payload {
    async fn read(
        &self,
        tree: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        match self.stored(path).filter(|_| tree == Tree::New) {
            Some((_, bytes)) if bytes.len() > limit => Err(SourceError::TooLarge { limit }),
            Some((file, bytes)) => Ok(Some(Blob::new(file.mode, &bytes[..]))),
            None => self.snapshot.read(tree, path, limit).await,
        }
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        self.snapshot.list(tree, folder).await
    }

    async fn scan(
        &self,
        tree: Tree,
        folder: Option<&RepoPath>,
        wanted: PathFilter,
        visit: Visitor,
    ) -> Result<(), SourceError> {
        if tree != Tree::New {
            return self.snapshot.scan(tree, folder, wanted, visit).await;
        }
        let payload = self.clone();
        let verified = move |entry: &Entry, bytes: &[u8]| {
            visit(entry, payload.stored(&entry.path).map_or(bytes, |(_, stored)| stored))
        };
        self.snapshot.scan(tree, folder, wanted, Arc::new(verified)).await
    }
}

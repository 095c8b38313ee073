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

/// The changed content that one round's reviewer is served, held by content identity.
#[derive(Clone)]
pub(crate) struct Payload {
    manifest: Manifest,
    blobs: BTreeMap<Digest, Arc<[u8]>>,
    unchanged: Arc<dyn Snapshot>,
    /// How many blobs had to be read from the source.
    pub(crate) transferred: usize,
}

impl Payload {
    /// Gathers the content that `manifest` names, reading only what `earlier` does not hold.
    pub(crate) async fn transfer(
        manifest: Manifest,
        snapshot: Arc<dyn Snapshot>,
        earlier: Option<&Payload>,
    ) -> Self {
        let mut blobs = BTreeMap::new();
        let (mut paths, mut digests) = (Vec::new(), Vec::new());
        for (path, file) in carried(&manifest) {
            if let Some(held) = earlier.and_then(|earlier| earlier.blobs.get(&file.sha256)) {
                blobs.insert(file.sha256, Arc::clone(held));
            } else {
                paths.push(path.clone());
                digests.push(file.sha256);
            }
        }
        // What cannot be read stays absent, and verification names it.
        let read = snapshot.read_many(Tree::New, &paths, MAX_FILE_BYTES).await;
        blobs.extend(
            digests
                .into_iter()
                .zip(read)
                .filter_map(|(id, blob)| Some((id, blob.ok()??.bytes.into()))),
        );
        Self { manifest, blobs, unchanged: snapshot, transferred: paths.len() }
    }

    /// Checks that the bytes that were read, and the `diff` shown with them, are what the manifest says.
    pub(crate) fn verify(&self, diff: &Diff) -> Vec<Mismatch> {
        let (expected, mut found) = (&self.manifest, Vec::new());
        for (path, file) in carried(expected) {
            match self.blobs.get(&file.sha256).map(Digest::of) {
                Some(seen) if seen == file.sha256 => {}
                Some(seen) => {
                    found.push(Mismatch::new(MismatchKind::Stale, path, file.sha256, seen))
                }
                None => found.push(Mismatch::new(
                    MismatchKind::Unverifiable,
                    path,
                    file.sha256,
                    NOTHING,
                )),
            }
        }
        let moved: BTreeSet<_> =
            diff.files().iter().filter_map(|file| file.renamed_from()).collect();
        for entry in
            expected.entries.iter().filter(|entry| entry.reviewed.change != ChangeKind::Unchanged)
        {
            // A rename's diff also shows that its old name is gone.
            let has_moved = entry.reviewed.file.is_none() && moved.contains(&entry.path);
            if diff.file(&entry.path).is_none() && !has_moved {
                found.push(Mismatch::new(MismatchKind::Missing, &entry.path, "a diff", NOTHING));
            }
        }
        for file in diff.files().iter().filter(|file| state_of(expected, file.path()).is_none()) {
            found.push(Mismatch::new(MismatchKind::Extra, file.path(), NOTHING, "a diff"));
        }
        found
    }

    pub(crate) fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    fn held(&self, path: &RepoPath) -> Option<(&FileState, &Arc<[u8]>)> {
        let file = state_of(&self.manifest, path)?.as_ref()?;
        Some((file, self.blobs.get(&file.sha256)?))
    }
}

fn state_of<'a>(manifest: &'a Manifest, path: &RepoPath) -> Option<&'a Option<FileState>> {
    let at = manifest.entries.binary_search_by(|entry| entry.path.cmp(path)).ok()?;
    Some(&manifest.entries[at].reviewed.file)
}

/// The files whose content a payload holds. Larger ones reach no reviewer, so their identity is
/// enough.
fn carried(manifest: &Manifest) -> impl Iterator<Item = (&RepoPath, &FileState)> {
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
        match self.held(path).filter(|_| tree == Tree::New) {
            Some((_, bytes)) if bytes.len() > limit => Err(SourceError::TooLarge { limit }),
            Some((file, bytes)) => Ok(Some(Blob::new(file.mode, &bytes[..]))),
            None => self.unchanged.read(tree, path, limit).await,
        }
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        self.unchanged.list(tree, folder).await
    }

    async fn scan(
        &self,
        tree: Tree,
        folder: Option<&RepoPath>,
        wanted: PathFilter,
        visit: Visitor,
    ) -> Result<(), SourceError> {
        if tree != Tree::New {
            return self.unchanged.scan(tree, folder, wanted, visit).await;
        }
        let payload = self.clone();
        let verified = move |entry: &Entry, bytes: &[u8]| {
            visit(entry, payload.held(&entry.path).map_or(bytes, |(_, held)| held))
        };
        self.unchanged.scan(tree, folder, wanted, Arc::new(verified)).await
    }
}

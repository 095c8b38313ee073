//! Implements [`Snapshot`] for a pull request, by reading its trees and commits through the GitHub API.

use std::sync::Arc;

use async_trait::async_trait;
use review_core::{
    change::{CommitId, Digest, Entry, RepoPath},
    source::{
        Blob, ChunkVisitor, CommitDiff, MAX_FILE_BYTES, PathFilter, Snapshot, SourceError, Tree,
        VersionControl, Visitor,
    },
};

use super::{
    commits::Commits,
    trees::{TreeFile, Trees},
};

/// The maximum number of files in one scan, such as a search. Each file costs one request, and a GitHub
/// Actions token allows only 1,000 requests per hour.
const MAX_SCANNED_FILES: usize = 200;
/// The maximum size of a streamed file. The base64 encoding of a larger blob would exceed the size limit for
/// a response.
const MAX_BLOB_BYTES: usize = 45 << 20;

/// A `Snapshot` that fetches a pull request's files and commits from GitHub on demand.
pub(super) struct ApiSnapshot {
    pub(super) trees: Trees,
    pub(super) commits: Commits,
}

#[async_trait]
impl Snapshot for ApiSnapshot {
    async fn read(
        &self,
        tree: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        self.trees.read(tree, path, limit).await
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        self.trees.list(tree, folder).await
    }

    async fn scan(
        &self,
        tree: Tree,
        folder: Option<&RepoPath>,
        wanted: PathFilter,
        visit: Visitor,
    ) -> Result<(), SourceError> {
        let mut entries = self.list(tree, folder).await?;
        entries.retain(|entry| wanted(&entry.path));
        if entries.len() > MAX_SCANNED_FILES {
            return Err(SourceError::Precondition(format!(
                "{} files are more than the {MAX_SCANNED_FILES} that can be read through GitHub's API at once; \
                 name a smaller folder",
                entries.len()
            )));
        }
        for entry in entries {
            match self.read(tree, &entry.path, MAX_FILE_BYTES).await {
                Ok(Some(blob)) if visit(&entry, &blob.bytes).is_break() => break,
                Ok(_) | Err(SourceError::TooLarge { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn as_version_control(&self) -> Option<&dyn VersionControl> {
        Some(self)
    }
}

#[async_trait]
impl VersionControl for ApiSnapshot {
    async fn commit_diff(&self, commit: &CommitId) -> Result<CommitDiff, SourceError> {
        self.commits.diff(commit, &self.trees).await
    }

    async fn stream(
        &self,
        tree: Tree,
        path: &RepoPath,
        visit: ChunkVisitor,
    ) -> Result<(), SourceError> {
        self.read(tree, path, MAX_BLOB_BYTES).await?.inspect(|blob| visit(&blob.bytes));
        Ok(())
    }

    fn at_revision(&self, merge_base: &CommitId, head: &CommitId) -> Option<Arc<dyn Snapshot>> {
        let Trees { api, trusted, .. } = &self.trees;
        let trees = Trees::new(api.clone(), trusted.clone(), merge_base.clone(), head.clone());
        Some(Arc::new(Self { trees, commits: Commits::new(&[]) }))
    }

    async fn content_id(&self, tree: Tree, path: &RepoPath) -> Result<Option<Digest>, SourceError> {
        let stored = self.trees.find(tree, path).await?;
        Ok(stored.map(|TreeFile { mode, id, .. }| Digest::of(format!("{mode} {id}"))))
    }
}

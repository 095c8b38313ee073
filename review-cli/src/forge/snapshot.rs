//! The files of a fetched pull request, and those of its earlier pushes.

use std::sync::Arc;

use async_trait::async_trait;
use review_core::{
    change::{CommitId, Digest, Entry, FileDiff, Pins, RepoPath},
    source::{Blob, CommitDiff, PathFilter, Snapshot, SourceError, Tree, Visitor},
};
use tokio::sync::OnceCell;

use super::TreeCache;
use crate::git::{
    cache::Held,
    fetch::{Remote, Wanted},
};

type Result<T> = std::result::Result<T, SourceError>;

/// A pull request's commits in the cache, and the way to others.
pub(super) struct Fetched {
    pub(super) held: Held,
    pub(super) cache: TreeCache,
    pub(super) remote: Remote,
}

/// Keeps its commits in the cache while it lives.
pub(super) struct Files {
    fetched: Arc<Fetched>,
    files: Arc<dyn Snapshot>,
}

/// An earlier review's two commits. One that a forced push has left behind is fetched when it is read.
struct Earlier {
    fetched: Arc<Fetched>,
    sides: [(CommitId, OnceCell<Option<Held>>); 2],
}

impl Files {
    pub(super) fn new(fetched: Fetched, files: Arc<dyn Snapshot>) -> Self {
        Self { fetched: fetched.into(), files }
    }
}

#[async_trait]
impl Snapshot for Files {
    async fn read(&self, tree: Tree, path: &RepoPath, limit: usize) -> Result<Option<Blob>> {
        self.files.read(tree, path, limit).await
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>> {
        self.files.list(tree, folder).await
    }

    async fn compare(&self, file: &FileDiff) -> Result<FileDiff> {
        self.files.compare(file).await
    }

    async fn commit_diff(&self, commit: &CommitId) -> Result<CommitDiff> {
        self.files.commit_diff(commit).await
    }

    fn revisit(&self, merge_base: &CommitId, head: &CommitId) -> Option<Arc<dyn Snapshot>> {
        let sides = [merge_base, head].map(|commit| (commit.clone(), OnceCell::new()));
        Some(Arc::new(Earlier { fetched: Arc::clone(&self.fetched), sides }))
    }

    async fn content_id(&self, tree: Tree, path: &RepoPath) -> Result<Option<Digest>> {
        self.files.content_id(tree, path).await
    }

    async fn occupied(&self, tree: Tree, folders: Vec<RepoPath>) -> Vec<RepoPath> {
        self.files.occupied(tree, folders).await
    }

    async fn read_many(
        &self,
        tree: Tree,
        paths: &[RepoPath],
        limit: usize,
    ) -> Vec<Result<Option<Blob>>> {
        self.files.read_many(tree, paths, limit).await
    }

    async fn scan(
        &self,
        tree: Tree,
        folder: Option<&RepoPath>,
        wanted: PathFilter,
        visit: Visitor,
    ) -> Result<()> {
        self.files.scan(tree, folder, wanted, visit).await
    }
}

impl Earlier {
    async fn side(&self, tree: Tree) -> Result<Arc<dyn Snapshot>> {
        let Fetched { held, cache, remote } = &*self.fetched;
        let (commit, own) = &self.sides[usize::from(tree == Tree::New)];
        let fetch = async || match held.repository.commit_id(commit.as_str()) {
            Some(_) => Ok(None),
            None => {
                let wanted = Wanted::Tree(commit.as_str(), commit);
                cache.hold(wanted, async { Ok(remote.clone()) }).await.map(Some)
            }
        };
        let held = own.get_or_try_init(fetch).await?.as_ref().unwrap_or(held);
        Ok(held.repository.snapshot(Pins::new(commit.clone(), commit.clone(), commit.clone())))
    }
}

#[async_trait]
impl Snapshot for Earlier {
    async fn read(&self, tree: Tree, path: &RepoPath, limit: usize) -> Result<Option<Blob>> {
        self.side(tree).await?.read(tree, path, limit).await
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>> {
        self.side(tree).await?.list(tree, folder).await
    }

    async fn content_id(&self, tree: Tree, path: &RepoPath) -> Result<Option<Digest>> {
        self.side(tree).await?.content_id(tree, path).await
    }
}

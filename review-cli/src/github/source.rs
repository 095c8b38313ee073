//! A pull request source that reads files through GitHub's API, and fetches with git when many files are
//! needed.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use async_trait::async_trait;
use review_core::{
    change::{CommitId, Content, Diff, Digest, Entry, Pins, RepoPath},
    source::Change,
    source::{
        Blob, ChunkVisitor, CommitDiff, MAX_FILE_BYTES, PathFilter, Snapshot, Source, SourceError,
        Tree, VersionControl, Visitor,
    },
    workspace::Mismatch,
};
use review_github::PullRequest;
use tokio::sync::OnceCell;

use crate::git::{
    cache::TreeCache,
    fetch::{FetchTarget, Remote},
};

/// The maximum number of commits and complete files that are read through the API for the credential check,
/// which scans a change for committed secrets. Beyond that, a single git fetch is faster and does not use up
/// the rate limit.
const MAX_API_READS: usize = 50;

/// A [`PullRequest`] source that fetches into a [`TreeCache`] when a whole tree is needed, to search it or to
/// copy it to a folder for a reviewer. It also fetches commits and files that are too numerous or too large
/// for the API. Create one with [`TreeCache::source`].
#[derive(Clone, Debug)]
pub struct CachedPullRequest {
    cache: TreeCache,
    pull_request: PullRequest,
}

/// A snapshot that reads through the API, and fetches each tree into the cache only when it is needed.
struct LazySnapshot {
    source: CachedPullRequest,
    pins: Pins,
    through_api: Arc<dyn Snapshot>,
    trusted: OnceCell<Arc<dyn Snapshot>>,
    old: OnceCell<Arc<dyn Snapshot>>,
    new: OnceCell<Arc<dyn Snapshot>>,
    /// A snapshot that contains all of the change's commits, once they have been fetched.
    range: OnceCell<Arc<dyn Snapshot>>,
    api_reads: AtomicUsize,
}

impl TreeCache {
    /// Returns a source for `pull_request` that uses this cache whenever a whole tree is needed, as for a
    /// search. Commits are fetched only when a reviewer needs them, or when the API cannot supply what the
    /// credential check needs.
    pub fn source(&self, pull_request: PullRequest) -> CachedPullRequest {
        CachedPullRequest { cache: self.clone(), pull_request }
    }
}

#[async_trait]
impl Source for CachedPullRequest {
    async fn capture(&self) -> Result<Change, SourceError> {
        let mut change = self.pull_request.capture().await?;
        let (source, pins, through_api) = (self.clone(), change.pins.clone(), change.snapshot);
        let [trusted, old, new, range] = Default::default();
        let api_reads = AtomicUsize::new(0);
        change.snapshot = Arc::new(LazySnapshot {
            source,
            pins,
            through_api,
            trusted,
            old,
            new,
            range,
            api_reads,
        });
        Ok(change)
    }

    async fn drift(&self, captured: &Change) -> Result<Vec<Mismatch>, SourceError> {
        self.pull_request.drift(captured).await
    }
}

impl LazySnapshot {
    /// Returns the cell that holds the local snapshot of `tree` once it has been fetched.
    fn fetched(&self, tree: Tree) -> &OnceCell<Arc<dyn Snapshot>> {
        match tree {
            Tree::Trusted => &self.trusted,
            Tree::Old => &self.old,
            Tree::New => &self.new,
        }
    }

    /// Returns the local snapshot of `tree` if it has been fetched, which saves API requests. Otherwise
    /// returns the API's snapshot.
    fn cheapest_snapshot(&self, tree: Tree) -> &dyn Snapshot {
        &**self.fetched(tree).get().unwrap_or(&self.through_api)
    }

    async fn fetch(&self, tree: Tree) -> Result<Arc<dyn Snapshot>, SourceError> {
        let CachedPullRequest { cache, pull_request } = &self.source;
        let (commit, name) = match tree {
            Tree::Trusted => (&self.pins.trusted, None),
            Tree::Old => (&self.pins.merge_base, None),
            Tree::New => {
                (&self.pins.head, Some(format!("refs/pull/{}/head", pull_request.id().number())))
            }
        };
        let commit = commit
            .as_ref()
            .ok_or(SourceError::Unavailable("the pull request has no such commit".into()))?;
        let remote = self.remote().await?;
        let target = FetchTarget::Tree(name.as_deref().unwrap_or(commit.as_str()), commit);
        let pins = Pins::new(commit.clone(), commit.clone(), commit.clone());
        Ok(cache.get_or_fetch(target, &remote).await?.snapshot(pins))
    }

    /// Returns a snapshot with all of the change's commits, fetching them on the first call.
    async fn range(&self) -> Result<&Arc<dyn Snapshot>, SourceError> {
        let fetch = async || {
            let (Some(base), Some(head)) = (&self.pins.trusted, &self.pins.head) else {
                return Err(SourceError::Unavailable("the pull request has no commits".into()));
            };
            let (target, remote) = (FetchTarget::Range { base, head }, self.remote().await?);
            Ok(self.source.cache.get_or_fetch(target, &remote).await?.snapshot(self.pins.clone()))
        };
        self.range.get_or_try_init(fetch).await
    }

    /// Counts one read of a commit or a whole file towards `MAX_API_READS`, and returns whether the read
    /// should go to the API. It should not once the change's commits have been fetched with git.
    fn may_use_api(&self) -> bool {
        self.range.get().is_none() && self.api_reads.fetch_add(1, Relaxed) < MAX_API_READS
    }

    async fn remote(&self) -> Result<Remote, SourceError> {
        let remote = self.source.pull_request.remote().await;
        let remote = remote.map_err(|error| SourceError::Unavailable(error.to_string()))?;
        Ok(Remote { url: remote.url, header: remote.header })
    }
}

#[async_trait]
impl Snapshot for LazySnapshot {
    async fn read(
        &self,
        tree: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        self.cheapest_snapshot(tree).read(tree, path, limit).await
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        self.cheapest_snapshot(tree).list(tree, folder).await
    }

    async fn scan(
        &self,
        tree: Tree,
        folder: Option<&RepoPath>,
        wanted: PathFilter,
        visit: Visitor,
    ) -> Result<(), SourceError> {
        let fetched = self.fetched(tree).get_or_try_init(|| self.fetch(tree)).await?;
        fetched.scan(tree, folder, wanted, visit).await
    }

    fn as_version_control(&self) -> Option<&dyn VersionControl> {
        Some(self)
    }
}

#[async_trait]
impl VersionControl for LazySnapshot {
    async fn commit_diff(&self, commit: &CommitId) -> Result<CommitDiff, SourceError> {
        if self.may_use_api() {
            let read = self.through_api.version_control().commit_diff(commit).await?;
            let mut files = read.against_parents.iter().flat_map(Diff::files);
            let lacks_a_file = files.any(|file| matches!(file.content(), Content::Unavailable(_)));
            if read.gap.is_none() && !lacks_a_file {
                return Ok(read);
            }
        }
        self.range().await?.version_control().commit_diff(commit).await
    }

    async fn stream(
        &self,
        tree: Tree,
        path: &RepoPath,
        visit: ChunkVisitor,
    ) -> Result<(), SourceError> {
        if self.may_use_api() {
            match self.read(tree, path, MAX_FILE_BYTES).await {
                Err(SourceError::TooLarge { .. }) => {}
                read => return read.map(|blob| blob.iter().for_each(|blob| visit(&blob.bytes))),
            }
        }
        self.range().await?.version_control().stream(tree, path, visit).await
    }

    fn at_revision(&self, merge_base: &CommitId, head: &CommitId) -> Option<Arc<dyn Snapshot>> {
        self.range
            .get()
            .unwrap_or(&self.through_api)
            .version_control()
            .at_revision(merge_base, head)
    }

    async fn content_id(&self, tree: Tree, path: &RepoPath) -> Result<Option<Digest>, SourceError> {
        self.through_api.version_control().content_id(tree, path).await
    }

    async fn content_ids(&self, tree: Tree) -> Result<Vec<(RepoPath, Digest)>, SourceError> {
        self.through_api.version_control().content_ids(tree).await
    }
}

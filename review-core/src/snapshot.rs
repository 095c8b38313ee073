//! The files of a captured change.

use std::{
    collections::BTreeMap,
    ops::{Bound, ControlFlow},
    sync::Arc,
};

use async_trait::async_trait;

use crate::change::{CommitId, Diff, Digest, Entry, FileDiff, FileMode, RepoPath, Side};

/// The largest file that is diffed, searched or handed to a reviewer: 16 MiB.
pub const MAX_FILE_BYTES: usize = 16 << 20;

/// The files of a captured change. It never changes, and it never follows a symlink.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Snapshot: Send + Sync {
    /// The file at `path`; `None` only if it is certain that no file is there.
    /// One of more than `limit` bytes is [`SourceError::TooLarge`].
    async fn read(
        &self,
        tree: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError>;

    /// Every file within `folder`, at any depth, or in the whole tree, in any order.
    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError>;

    /// The diff of a `file` that its source [deferred](crate::change::Content::Deferred).
    async fn compare(&self, file: &FileDiff) -> Result<FileDiff, SourceError> {
        Ok(file.clone())
    }

    /// What one of the change's [commits](crate::source::Change::commits) adds, for the credential
    /// check. A source that cannot read commits at all returns a [`SourceError::Precondition`], which is
    /// reported as degraded coverage. Other errors block, and so does a [gap](CommitDiff::gap).
    async fn commit_diff(&self, _commit: &CommitId) -> Result<CommitDiff, SourceError> {
        Err(SourceError::Precondition("this source cannot read single commits".into()))
    }

    /// Shows `visit` the bytes of the file at `path`, in order and in chunks of any size. An absent file
    /// has no chunks. The credential check uses this for files that have no diff, so a source should
    /// serve files past [`MAX_FILE_BYTES`] here if it can.
    async fn stream(
        &self,
        tree: Tree,
        path: &RepoPath,
        visit: ChunkVisitor,
    ) -> Result<(), SourceError> {
        self.read(tree, path, MAX_FILE_BYTES).await?.inspect(|blob| visit(&blob.bytes));
        Ok(())
    }

    /// The same repository, with the two commits of an earlier review as its old and new sides.
    /// Without it, every push is reviewed whole.
    fn revisit(&self, _merge_base: &CommitId, _head: &CommitId) -> Option<Arc<dyn Snapshot>> {
        None
    }

    /// Stands for the mode and content of the file at `path`, here and in what this
    /// [revisits](Self::revisit). `None` only if it is certain that no file is there.
    async fn content_id(&self, tree: Tree, path: &RepoPath) -> Result<Option<Digest>, SourceError> {
        let blob = self.read(tree, path, MAX_FILE_BYTES).await?;
        Ok(blob.map(|blob| Digest::of_fields([blob.mode.to_string().as_bytes(), &blob.bytes])))
    }

    /// Every file of `tree`, with its [`content_id`](Self::content_id). This is how a push is found to
    /// have touched files that are no part of the change.
    async fn content_ids(&self, tree: Tree) -> Result<Vec<(RepoPath, Digest)>, SourceError> {
        let mut ids = Vec::new();
        for Entry { path, .. } in self.list(tree, None).await? {
            ids.extend(self.content_id(tree, &path).await.ok().flatten().map(|id| (path, id)));
        }
        Ok(ids)
    }

    /// Those of `folders` for which [`Snapshot::list`] may give anything. Most are usually absent.
    async fn occupied(&self, _tree: Tree, folders: Vec<RepoPath>) -> Vec<RepoPath> {
        folders
    }

    /// [`Snapshot::read`] for each of `paths`, most of which are usually absent.
    async fn read_many(
        &self,
        tree: Tree,
        paths: &[RepoPath],
        limit: usize,
    ) -> Vec<Result<Option<Blob>, SourceError>> {
        let mut blobs = Vec::with_capacity(paths.len());
        for path in paths {
            blobs.push(self.read(tree, path, limit).await);
        }
        blobs
    }

    /// Shows `visit` each `wanted` file that [`Snapshot::list`] would name, with its content, in any
    /// order and from any thread, until it breaks. Files past [`MAX_FILE_BYTES`] are passed
    /// over. Searches and exports are built on this.
    async fn scan(
        &self,
        tree: Tree,
        folder: Option<&RepoPath>,
        wanted: PathFilter,
        visit: Visitor,
    ) -> Result<(), SourceError> {
        for entry in self.list(tree, folder).await?.into_iter().filter(|it| wanted(&it.path)) {
            match self.read(tree, &entry.path, MAX_FILE_BYTES).await {
                Ok(Some(blob)) if visit(&entry, &blob.bytes).is_break() => break,
                Ok(_) | Err(SourceError::TooLarge { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// Which files [`Snapshot::scan`] is to visit.
pub type PathFilter = Arc<dyn Fn(&RepoPath) -> bool + Send + Sync>;

/// What [`Snapshot::scan`] calls for each file.
pub type Visitor = Arc<dyn Fn(&Entry, &[u8]) -> ControlFlow<()> + Send + Sync>;

/// What [`Snapshot::stream`] calls for each chunk of a file.
pub type ChunkVisitor = Arc<dyn Fn(&[u8]) + Send + Sync>;

/// One of a snapshot's three trees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tree {
    /// The base's tip, which alone supplies guidance and policy.
    Trusted,
    /// The merge base.
    Old,
    /// The code under review.
    New,
}

/// A file's content.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Blob {
    /// What kind of file it is.
    pub mode: FileMode,
    /// Its bytes; see [`FileMode`] for a symlink's and a submodule's.
    pub bytes: Vec<u8>,
}

/// What one commit adds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CommitDiff {
    /// Its diff against each parent. What is new in all of them is its own. They may leave out
    /// deleted files, and those that one parent or either side of the change has just so.
    pub against_parents: Vec<Diff>,
    /// Why they lack other files, if they do. This blocks the review.
    pub gap: Option<String>,
}

/// Why a change or a file could not be had.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SourceError {
    /// The request cannot work as it stands. The text says what to mend.
    #[error("{0}")]
    Precondition(String),
    /// Storage or the network failed. A review that meets this is blocked.
    #[error("{0}")]
    Unavailable(String),
    /// A file is larger than the caller allowed.
    #[error("it is larger than the limit of {limit} bytes")]
    TooLarge {
        /// What the caller allowed.
        limit: usize,
    },
}

/// Regular files in memory. As a [`Snapshot`], it has the same files in all three trees.
#[derive(Clone, Debug, Default)]
pub(crate) struct FileMap(BTreeMap<RepoPath, Arc<[u8]>>);

impl FileMap {
    /// Puts `content` at `path`, or removes the file there.
    pub(crate) fn set(&mut self, path: RepoPath, content: Option<&[u8]>) {
        match content {
            Some(content) => self.0.insert(path, content.into()),
            None => self.0.remove(&path),
        };
    }

    pub(crate) fn contains(&self, path: &RepoPath) -> bool {
        self.0.contains_key(path)
    }
}

#[async_trait]
impl Snapshot for FileMap {
    async fn read(
        &self,
        _: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        match self.0.get(path) {
            Some(bytes) if bytes.len() > limit => Err(SourceError::TooLarge { limit }),
            bytes => Ok(bytes.map(|bytes| Blob::new(FileMode::Regular, &bytes[..]))),
        }
    }

    async fn list(&self, _: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        // Guidance lists each changed folder, so only the paths that start with its name are visited.
        let start = folder.map_or(Bound::Unbounded, Bound::Included);
        let paths = self
            .0
            .range::<RepoPath, _>((start, Bound::Unbounded))
            .map(|(path, _)| path)
            .take_while(|path| folder.is_none_or(|it| path.as_bytes().starts_with(it.as_bytes())))
            .filter(|path| folder.is_none_or(|folder| path.is_within(folder)));
        Ok(paths.map(|path| Entry::new(path.clone(), FileMode::Regular)).collect())
    }
}

/// Stands in for a snapshot that did not answer in time. Every read fails at once.
pub(crate) struct Unavailable;

#[async_trait]
impl Snapshot for Unavailable {
    async fn read(&self, _: Tree, _: &RepoPath, _: usize) -> Result<Option<Blob>, SourceError> {
        Err(SourceError::Unavailable("the files could not be read in time".into()))
    }

    async fn list(&self, _: Tree, _: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        Err(SourceError::Unavailable("the files could not be listed in time".into()))
    }
}

impl Blob {
    /// A file of this `mode` that holds `bytes`.
    pub fn new(mode: FileMode, bytes: impl Into<Vec<u8>>) -> Self {
        Self { mode, bytes: bytes.into() }
    }
}

impl CommitDiff {
    /// A commit that could not be read, for this `reason`.
    pub fn unread(reason: impl Into<String>) -> Self {
        Self { against_parents: Vec::new(), gap: Some(reason.into()) }
    }
}

impl From<Side> for Tree {
    fn from(side: Side) -> Self {
        match side {
            Side::Old => Self::Old,
            Side::New => Self::New,
        }
    }
}

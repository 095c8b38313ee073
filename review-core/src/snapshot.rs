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

/// Gives read access to the files of a captured change, in its three [trees](Tree).
///
/// A snapshot never changes, and it never follows a symlink. To implement one, write [`read`](Self::read)
/// and [`list`](Self::list). The other methods have defaults that are built on those two.
#[async_trait]
#[auto_impl::auto_impl(&, Box, Arc)]
pub trait Snapshot: Send + Sync {
    /// Returns the file at `path`, or `None` if it is certain that there is no such file.
    ///
    /// A file of more than `limit` bytes gives [`SourceError::TooLarge`].
    async fn read(
        &self,
        tree: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError>;

    /// Returns every file under `folder`, at any depth and in any order. `None` lists the whole tree.
    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError>;

    /// Reads several files, and returns one result for each of `paths`. Usually most of them do not exist.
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

    /// Calls `visit` with the content of each `wanted` file under `folder`, until `visit` breaks. The calls
    /// may come in any order and from any thread. Files larger than [`MAX_FILE_BYTES`] are skipped.
    ///
    /// If only some files are missing, as in a partial clone, visit the others and then return a
    /// [`SourceError::Precondition`] that names the missing ones. A search then still shows its matches.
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

    /// Returns `Some(self)` if this snapshot also implements [`VersionControl`].
    fn as_version_control(&self) -> Option<&dyn VersionControl> {
        None
    }
}

/// What a [`Snapshot`] can add if a version control system is behind it. Every method has a default.
///
/// With it, a review checks each commit for credentials, follows findings through a push, and stays fast
/// in a large repository. Return it from [`Snapshot::as_version_control`].
#[async_trait]
#[auto_impl::auto_impl(&)]
pub trait VersionControl: Snapshot {
    /// Returns what one of the change's [commits](crate::source::Change::commits) adds, for the credential
    /// check.
    ///
    /// If the source cannot read commits at all, return [`SourceError::Precondition`], and the report says
    /// that they were not checked. Any other error blocks the review, and so does a [gap](CommitDiff::gap).
    async fn commit_diff(&self, _commit: &CommitId) -> Result<CommitDiff, SourceError> {
        Err(SourceError::Precondition("this source cannot read single commits".into()))
    }

    /// Returns a snapshot of the same repository whose old side is `merge_base` and whose new side is
    /// `head`. If this returns `None`, every push is reviewed in full.
    fn at_revision(&self, _merge_base: &CommitId, _head: &CommitId) -> Option<Arc<dyn Snapshot>> {
        None
    }

    /// Returns a hash of the mode and the content of the file at `path`, or `None` if it is certain that
    /// there is no such file. Equal files must have equal hashes [at every revision](Self::at_revision).
    async fn content_id(&self, tree: Tree, path: &RepoPath) -> Result<Option<Digest>, SourceError> {
        let blob = self.read(tree, path, MAX_FILE_BYTES).await?;
        Ok(blob.map(|blob| Digest::of_fields([blob.mode.to_string().as_bytes(), &blob.bytes])))
    }

    /// Returns every file of `tree` with its [`content_id`](Self::content_id). A review compares two such
    /// lists to find the files that a push has touched.
    async fn content_ids(&self, tree: Tree) -> Result<Vec<(RepoPath, Digest)>, SourceError> {
        let mut ids = Vec::new();
        for Entry { path, .. } in self.list(tree, None).await? {
            ids.extend(self.content_id(tree, &path).await.ok().flatten().map(|id| (path, id)));
        }
        Ok(ids)
    }

    /// Computes the diff of a `file` whose diff the source has [deferred](crate::change::Content::Deferred).
    async fn compare(&self, file: &FileDiff) -> Result<FileDiff, SourceError> {
        Ok(file.clone())
    }

    /// Calls `visit` with the bytes of the file at `path`, in order and in chunks of any size. If there is no
    /// such file, `visit` is not called.
    ///
    /// The credential check reads files that have no diff in this way, so it should also work for files
    /// larger than [`MAX_FILE_BYTES`].
    async fn stream(
        &self,
        tree: Tree,
        path: &RepoPath,
        visit: ChunkVisitor,
    ) -> Result<(), SourceError> {
        self.read(tree, path, MAX_FILE_BYTES).await?.inspect(|blob| visit(&blob.bytes));
        Ok(())
    }

    /// Returns those of `folders` that may exist. This saves listing folders, most of which are absent.
    async fn existing_folders(&self, _tree: Tree, folders: Vec<RepoPath>) -> Vec<RepoPath> {
        folders
    }
}

impl dyn Snapshot + '_ {
    /// Returns the snapshot's [`VersionControl`], or that trait's defaults if the snapshot has none.
    pub fn version_control(&self) -> Box<dyn VersionControl + '_> {
        match self.as_version_control() {
            Some(own) => Box::new(own),
            None => Box::new(PlainFiles(self)),
        }
    }
}

/// Gives a snapshot without version control the defaults of [`VersionControl`].
struct PlainFiles<'a>(&'a dyn Snapshot);

#[async_trait]
impl Snapshot for PlainFiles<'_> {
    async fn read(
        &self,
        tree: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        self.0.read(tree, path, limit).await
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        self.0.list(tree, folder).await
    }
}

impl VersionControl for PlainFiles<'_> {}

/// Which files [`Snapshot::scan`] is to visit.
pub type PathFilter = Arc<dyn Fn(&RepoPath) -> bool + Send + Sync>;

/// What [`Snapshot::scan`] calls for each file.
pub type Visitor = Arc<dyn Fn(&Entry, &[u8]) -> ControlFlow<()> + Send + Sync>;

/// What [`VersionControl::stream`] calls for each chunk of a file.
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

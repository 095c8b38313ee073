//! Read access to the files of a change, as they were when the change was captured.

use std::{
    collections::BTreeMap,
    ops::{Bound, ControlFlow},
    sync::Arc,
};

use async_trait::async_trait;

use crate::change::{CommitId, Diff, Digest, Entry, FileDiff, FileMode, RepoPath, Side};

/// The size of the largest file that is diffed, searched or given to a reviewer: 16 MiB.
pub const MAX_FILE_BYTES: usize = 16 << 20;

/// Gives read access to the files of a captured change, in its three [trees](Tree).
///
/// A snapshot never changes, and it never follows a symlink. To implement one, write [`read`](Self::read) and
/// [`list`](Self::list). Every other method has a default.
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

    /// Reads several files, and returns one result for each of `paths`. Callers often pass many paths that do
    /// not exist.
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

    /// Calls `visit` with the content of each file under `folder` that `wanted` accepts, until `visit`
    /// returns [`ControlFlow::Break`]. The calls may come in any order and from any thread. Files larger than
    /// [`MAX_FILE_BYTES`] are skipped.
    ///
    /// If some files are not available, as in a partial clone, an implementation should visit the others and
    /// then return a [`SourceError::Precondition`] that names the missing ones. A search then still shows its
    /// matches.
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

/// Extra operations for a [`Snapshot`] that is backed by a version control system. Every method has a
/// default.
///
/// These operations let a review check each commit for credentials, track findings across a push, and stay
/// fast in a large repository. Return your implementation from [`Snapshot::as_version_control`].
#[async_trait]
#[auto_impl::auto_impl(&)]
pub trait VersionControl: Snapshot {
    /// Returns the diff of one of the change's [commits](crate::source::Change::commits), for the credential
    /// check.
    ///
    /// If the source cannot read commits at all, return [`SourceError::Precondition`]. The report then says
    /// that the commits were not checked. Any other error blocks the review. So does an incomplete diff,
    /// which is one with [`gap`](CommitDiff::gap) set.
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

    /// Computes the diff of a `file` that the source listed without diffing it (a
    /// [deferred](crate::change::Content::Deferred) file).
    async fn compare(&self, file: &FileDiff) -> Result<FileDiff, SourceError> {
        Ok(file.clone())
    }

    /// Calls `visit` with the bytes of the file at `path`, in order and in chunks of any size. If there is no
    /// such file, `visit` is not called.
    ///
    /// The credential check uses this method to read files that have no diff, so an implementation should
    /// also support files larger than [`MAX_FILE_BYTES`].
    async fn stream(
        &self,
        tree: Tree,
        path: &RepoPath,
        visit: ChunkVisitor,
    ) -> Result<(), SourceError> {
        self.read(tree, path, MAX_FILE_BYTES).await?.inspect(|blob| visit(&blob.bytes));
        Ok(())
    }

    /// Returns `folders` without the folders that are known not to exist. This spares the caller from listing
    /// many absent folders.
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

/// A predicate that selects the files that [`Snapshot::scan`] visits.
pub type PathFilter = Arc<dyn Fn(&RepoPath) -> bool + Send + Sync>;

/// The callback that [`Snapshot::scan`] calls with each file and its content.
pub type Visitor = Arc<dyn Fn(&Entry, &[u8]) -> ControlFlow<()> + Send + Sync>;

/// The callback that [`VersionControl::stream`] calls with each chunk of a file.
pub type ChunkVisitor = Arc<dyn Fn(&[u8]) + Send + Sync>;

/// One of a snapshot's three trees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tree {
    /// The latest commit of the base branch. Guidance and policy are read only from this tree, because the
    /// change cannot edit it.
    Trusted,
    /// The code before the change, at the merge base.
    Old,
    /// The code under review.
    New,
}

/// A file's content.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Blob {
    /// The kind of file, such as a regular file or a symlink.
    pub mode: FileMode,
    /// The bytes of the file. [`FileMode`] describes what they are for a symlink or a submodule.
    pub bytes: Vec<u8>,
}

/// The changes that one commit makes.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CommitDiff {
    /// The commit's diff against each of its parents. Content counts as added by the commit only if it is new
    /// in all of these diffs.
    ///
    /// The diffs may omit deleted files. They may also omit a file if the commit's version of it is identical
    /// to the version in one of the parents, or to the version on the old or new side of the whole change.
    pub against_parents: Vec<Diff>,
    /// The reason why the diffs lack a file that they should include, or `None` if they are complete. If this
    /// is set, the review is blocked, because the commit cannot be fully checked for credentials.
    pub gap: Option<String>,
}

/// The reason why a change or a file could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SourceError {
    /// The request cannot succeed until something is fixed. The message says what to fix.
    #[error("{0}")]
    Precondition(String),
    /// Storage or the network failed. This error blocks the review.
    #[error("{0}")]
    Unavailable(String),
    /// A server refused the request, for example because the token lacks a permission. This error blocks the
    /// review, and a later attempt would fail too.
    #[error("{0}")]
    Refused(String),
    /// A file is larger than the caller allowed.
    #[error("it is larger than the limit of {limit} bytes")]
    TooLarge {
        /// The caller's size limit, in bytes.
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
        // Loading guidance lists every changed folder, so this must be fast. Only the range of paths that
        // start with the folder's name is visited.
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

/// A placeholder for a snapshot that timed out. Every read fails immediately.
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
    /// Creates a blob from a file's `mode` and `bytes`.
    pub fn new(mode: FileMode, bytes: impl Into<Vec<u8>>) -> Self {
        Self { mode, bytes: bytes.into() }
    }
}

impl CommitDiff {
    /// Creates the result for a commit that could not be read. `reason` becomes its [`gap`](Self::gap).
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

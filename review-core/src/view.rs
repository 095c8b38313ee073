//! The filtered view of a change, which hides the excluded paths and masks secrets. Code may leave the
//! machine only through this view.
//!
//! A [`Request`](crate::reviewer::Request) can reach the files only through its [`View`], so tools and
//! exports cannot bypass the filter. Guidance is read through the same [`ViewFilter`].

use std::{
    borrow::Cow,
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

use async_trait::async_trait;

use crate::{
    change::{Content, Diff, Entry, FileDiff, RepoPath, Side},
    encoding,
    secrets::Masking,
    snapshot::{Blob, PathFilter, Snapshot, SourceError, Tree, Visitor},
};

/// Decides which files may be shown, and how they are masked.
#[derive(Clone)]
pub(crate) struct ViewFilter {
    /// Returns true for the paths that a reviewer must not read.
    hides: PathFilter,
    /// The old and new paths of each file that the change renames to or from a name such as `.env`. The value
    /// of every variable in these files is masked, under both paths.
    env_files: Arc<BTreeSet<RepoPath>>,
}

/// A change's files and diff, as a reviewer may see them. Clones share the files and the filtered diff.
#[derive(Clone)]
pub(crate) struct View {
    filter: ViewFilter,
    files: Arc<dyn Snapshot>,
    /// The original, unfiltered diff.
    unfiltered_diff: Diff,
    /// The filtered diff. It is built on first use, because most reviewers never ask for it.
    diff: Arc<OnceLock<Diff>>,
}

type ReadResult = Result<Option<Blob>, SourceError>;

/// A snapshot that applies a [`ViewFilter`] to everything that it reads from another snapshot.
struct FilteredFiles {
    snapshot: Arc<dyn Snapshot>,
    filter: ViewFilter,
}

impl ViewFilter {
    pub(crate) fn new(hides: impl Fn(&RepoPath) -> bool + Send + Sync + 'static) -> Self {
        Self { hides: Arc::new(hides), env_files: Arc::default() }
    }

    pub(crate) fn hides(&self, path: &RepoPath) -> bool {
        (self.hides)(path)
    }

    /// Returns the content of the file at `path` with its secrets masked.
    pub(crate) fn mask<'a>(&self, path: &RepoPath, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let is_renamed = self.env_files.contains(path);
        let masking = if is_renamed { Masking::AllValues } else { path.masking() };
        match masking.bytes(&encoding::from_utf16_for(masking, bytes)) {
            Cow::Owned(masked) => masked.into(),
            Cow::Borrowed(_) => bytes.into(),
        }
    }

    /// Returns the diff of `file` as a reviewer may see it. The paths and modes are always included. The
    /// lines of a side (old or new) are included, masked, only if that side's path is not hidden.
    fn filter_diff(&self, file: &FileDiff) -> FileDiff {
        let shows = |side| file.entry(side).is_some_and(|entry| !self.hides(&entry.path));
        if !file.entries().any(|entry| self.hides(&entry.path)) {
            return file.masked();
        }
        match [Side::Old, Side::New].into_iter().find(|&side| shows(side)) {
            Some(side) => file.only_side(side).masked(),
            None => FileDiff::new(file.sides().clone(), Content::Unavailable("excluded".into())),
        }
    }
}

impl View {
    pub(crate) fn new(snapshot: Arc<dyn Snapshot>, diff: &Diff, filter: ViewFilter) -> Self {
        let renamed = diff.files().iter().filter(|file| file.renamed_from().is_some());
        let env_files = renamed.filter(|file| file.masking() == Masking::AllValues);
        let env_files = env_files.flat_map(FileDiff::entries).map(|entry| entry.path.clone());
        let filter = ViewFilter { env_files: Arc::new(env_files.collect()), ..filter };
        let files = Arc::new(FilteredFiles { snapshot, filter: filter.clone() });
        Self { filter, files, unfiltered_diff: diff.clone(), diff: Arc::default() }
    }

    /// Returns a view with the same filter and diff that reads from `snapshot`, which must be a copy of the
    /// same files.
    pub(crate) fn of_copy(&self, snapshot: Arc<dyn Snapshot>) -> Self {
        let files = Arc::new(FilteredFiles { snapshot, filter: self.filter.clone() });
        Self { files, ..self.clone() }
    }

    pub(crate) fn files(&self) -> &Arc<dyn Snapshot> {
        &self.files
    }

    pub(crate) fn diff(&self) -> &Diff {
        let files = self.unfiltered_diff.files().iter();
        self.diff
            .get_or_init(|| Diff::new(files.map(|file| self.filter.filter_diff(file)).collect()))
    }

    pub(crate) fn hides(&self, path: &RepoPath) -> bool {
        self.filter.hides(path)
    }

    /// Masks the secrets in `code`, which was taken from the file at `path`. Returns `None` if that file is
    /// hidden.
    pub(crate) fn excerpt(&self, path: &RepoPath, code: &str) -> Option<String> {
        let masked = || String::from_utf8_lossy(&self.filter.mask(path, code.as_bytes())).into();
        (!self.hides(path)).then(masked)
    }
}

/// Returns `files`, which are not the repository's, with their secrets masked.
pub(crate) fn masked(files: Arc<dyn Snapshot>) -> Arc<dyn Snapshot> {
    Arc::new(FilteredFiles { snapshot: files, filter: ViewFilter::new(|_| false) })
}

impl FilteredFiles {
    /// Applies the filter to the result of reading `path`. A hidden file gives an error, and any other file
    /// is masked.
    fn filter_read(&self, path: &RepoPath, read: ReadResult) -> ReadResult {
        if self.filter.hides(path) {
            return Err(excluded(path));
        }
        let Some(mut blob) = read? else { return Ok(None) };
        if let Cow::Owned(masked) = self.filter.mask(path, &blob.bytes) {
            blob.bytes = masked;
        }
        Ok(Some(blob))
    }
}

#[async_trait]
impl Snapshot for FilteredFiles {
    async fn read(
        &self,
        tree: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        // A hidden file is not even fetched.
        let is_hidden = self.filter.hides(path);
        self.filter_read(
            path,
            if is_hidden { Ok(None) } else { self.snapshot.read(tree, path, limit).await },
        )
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        let mut entries = self.snapshot.list(tree, folder).await?;
        let was_empty = entries.is_empty();
        entries.retain(|entry| !self.filter.hides(&entry.path));
        // If every file in the folder is hidden, say that the folder is excluded. Given an empty list, a
        // reviewer would wrongly report imports from that folder as broken.
        match folder.filter(|_| entries.is_empty() && !was_empty) {
            Some(folder) => Err(excluded(folder)),
            None => Ok(entries),
        }
    }

    async fn read_many(
        &self,
        tree: Tree,
        paths: &[RepoPath],
        limit: usize,
    ) -> Vec<Result<Option<Blob>, SourceError>> {
        let reads = paths.iter().zip(self.snapshot.read_many(tree, paths, limit).await);
        reads.map(|(path, read)| self.filter_read(path, read)).collect()
    }

    async fn scan(
        &self,
        tree: Tree,
        folder: Option<&RepoPath>,
        wanted: PathFilter,
        visit: Visitor,
    ) -> Result<(), SourceError> {
        let (for_paths, for_content) = (self.filter.clone(), self.filter.clone());
        let wanted = Arc::new(move |path: &RepoPath| !for_paths.hides(path) && wanted(path));
        // Check the path again, because an embedder's snapshot may ignore `wanted` and visit hidden files.
        let visit =
            Arc::new(move |entry: &Entry, bytes: &[u8]| match for_content.hides(&entry.path) {
                true => std::ops::ControlFlow::Continue(()),
                false => visit(entry, &for_content.mask(&entry.path, bytes)),
            });
        self.snapshot.scan(tree, folder, wanted, visit).await
    }
}

/// Returns the error for an attempt to read the hidden file or folder at `path`.
fn excluded(path: &RepoPath) -> SourceError {
    SourceError::Precondition(format!("{path} is excluded from review, and cannot be read"))
}

//! Implements [`Snapshot`], which gives access to the files of a captured change.

use std::{
    collections::BTreeMap,
    mem::take,
    slice,
    sync::{Arc, Mutex, PoisonError},
};

use async_trait::async_trait;
use gix::ObjectId;
use review_core::{
    change::{Commit, CommitId, Digest, Entry, FileDiff, Pins, RepoPath, Side},
    source::{
        Blob, ChunkVisitor, CommitDiff, MAX_FILE_BYTES, PathFilter, Snapshot, SourceError, Tree,
        VersionControl, Visitor,
    },
};
use tokio::sync::OnceCell;

use super::{
    Repository, Result,
    diff::DiffTiming,
    file::{Delta, File},
    ids::object_id,
    summarize_paths,
    worker::Worker,
};

/// The maximum number of unreadable files that a scan names in its error.
const MAX_NAMED_FILES: usize = 10;

/// The three trees of a change in a local repository: the old and the new side of the diff, and the trusted
/// tree, which supplies the guidance and the policy.
pub(super) struct GitSnapshot {
    repository: Repository,
    trusted: View,
    old: View,
    new: View,
    /// The commits of the change that have not been prefetched yet. When the first commit is read, a partial
    /// clone fetches the content of all of them at once.
    unfetched_log: Arc<Mutex<Vec<ObjectId>>>,
    /// Pairs of commits whose differing files have not been prefetched yet. The first time that a read finds
    /// a file missing, a partial clone fetches all of those files at once. Only `at_revision` fills this
    /// list. Its callers often read those files, for example to follow an earlier review's findings to the
    /// current code.
    unfetched_edits: Arc<Mutex<Vec<[Option<ObjectId>; 2]>>>,
}

/// One tree of a snapshot: a commit's files, with any uncommitted edits on top.
#[derive(Clone)]
struct View {
    commit: Option<ObjectId>,
    /// Files that override the commit's. `None` means that the file is deleted.
    edits: Arc<BTreeMap<RepoPath, Option<File>>>,
    /// Set if the repository lacks the commit. On the first read, the commit is fetched into another
    /// repository, which is then kept in the `OnceCell`.
    missing: Option<(CommitId, Arc<OnceCell<Repository>>)>,
}

impl Repository {
    /// Returns a snapshot of the files of the commits in `pins`. The commits must be in this repository by
    /// the time that their files are read.
    pub fn snapshot(&self, pins: Pins) -> Arc<dyn Snapshot> {
        Arc::new(GitSnapshot::of_commits(self, &pins))
    }
}

impl GitSnapshot {
    pub(super) fn of_commits(repository: &Repository, pins: &Pins) -> Self {
        let [trusted, old, new] = [&pins.trusted, &pins.merge_base, &pins.head].map(|commit| {
            View { commit: commit.as_ref().map(object_id), edits: Arc::default(), missing: None }
        });
        let (unfetched_log, unfetched_edits) = Default::default();
        Self { repository: repository.clone(), trusted, old, new, unfetched_log, unfetched_edits }
    }

    /// Records the commits that the credential check will read, so that a partial clone can fetch them
    /// together.
    pub(super) fn with_log(self, commits: &[Commit]) -> Self {
        let ids = commits.iter().map(|commit| object_id(&commit.id)).collect();
        Self { unfetched_log: Arc::new(Mutex::new(ids)), ..self }
    }

    /// Sets the new tree to the old tree with `deltas` applied.
    pub(super) fn with_work(self, deltas: Vec<Delta>) -> Self {
        let mut edits = BTreeMap::new();
        for delta in deltas {
            edits.extend(delta.renamed_from.map(|from| (from, None)));
            edits.insert(delta.path, delta.new);
        }
        Self { new: View { edits: Arc::new(edits), ..self.old.clone() }, ..self }
    }

    /// Whether `path` is a file or a folder on either side.
    pub(super) fn has(&self, worker: &Worker, path: &RepoPath) -> Result<bool> {
        for view in [&self.old, &self.new] {
            if view.may_have(worker, worker.root(view.commit)?, path)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns `true` if the cached folders prove that none of `paths` exists. Most lookups of guidance files
    /// find nothing, and starting a blocking task for each would cost more than the lookup.
    fn lacks(&self, tree: Tree, paths: &[RepoPath]) -> bool {
        let View { commit, edits, .. } = self.view(tree);
        edits.is_empty() && commit.is_some_and(|it| self.repository.folders().lacks(it, paths))
    }

    fn view(&self, tree: Tree) -> &View {
        match tree {
            Tree::Trusted => &self.trusted,
            Tree::Old => &self.old,
            Tree::New => &self.new,
        }
    }

    /// Runs `job` for one of the trees on a blocking thread. The tree's commit is fetched first if it is
    /// missing.
    async fn with_view<T: Send + 'static>(
        &self,
        tree: Tree,
        job: impl FnOnce(&Worker, &View) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let view = self.view(tree).clone();
        let repository = match (&self.view(tree).missing, &self.repository.upstream) {
            (None, _) => &self.repository,
            (Some((commit, fetched)), Some(upstream)) => {
                fetched.get_or_try_init(|| upstream.fetch(commit)).await?
            }
            (Some((commit, _)), None) => {
                return Err(SourceError::Unavailable(format!(
                    "the repository does not have {commit}"
                )));
            }
        };
        repository.work(move |worker| job(worker, &view)).await.map_err(into_unavailable)
    }
}

#[async_trait]
impl Snapshot for GitSnapshot {
    async fn read(&self, tree: Tree, path: &RepoPath, limit: usize) -> Result<Option<Blob>> {
        let (path, edits) = (path.clone(), Arc::clone(&self.unfetched_edits));
        self.with_view(tree, move |worker, view| {
            let root = worker.root(view.commit)?;
            if worker.is_partial_clone()
                && let Some(file) = view.find(worker, root, &path)?.filter(|it| worker.lacks(it))
            {
                let deltas =
                    take_all(&edits).into_iter().flat_map(|[old, new]| worker.compare(old, new));
                let deltas = Vec::from_iter(deltas.flatten());
                worker.fetch_files(deltas.iter().flat_map(Delta::files).chain([&file]));
            }
            view.read(worker, root, &path, limit)
        })
        .await
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>> {
        if folder.is_some_and(|folder| self.lacks(tree, slice::from_ref(folder))) {
            return Ok(Vec::new());
        }
        let folder = folder.cloned();
        let files = self.with_view(tree, move |worker, view| {
            let files = view.files(worker, folder.as_ref())?;
            // A folder of the trusted commit is listed to find guidance files, which are read next, so
            // prefetch them.
            if tree == Tree::Trusted && folder.is_some() {
                worker.fetch_files(files.iter().map(|(_, file)| file));
            }
            Ok(files)
        });
        Ok(files.await?.into_iter().map(|(entry, _)| entry).collect())
    }

    async fn read_many(
        &self,
        tree: Tree,
        paths: &[RepoPath],
        limit: usize,
    ) -> Vec<Result<Option<Blob>>> {
        if self.lacks(tree, paths) {
            return vec![Ok(None); paths.len()];
        }
        let wanted = paths.to_vec();
        let read = self.with_view(tree, move |worker, view| {
            let root = worker.root(view.commit)?;
            if worker.is_partial_clone() {
                let files = wanted.iter().filter_map(|path| view.find(worker, root, path).ok()?);
                worker.fetch_files(&Vec::from_iter(files));
            }
            worker.flat_map(&wanted, |worker, path| {
                Ok([view.read(worker, root, path, limit).map_err(into_unavailable)])
            })
        });
        read.await.unwrap_or_else(|error| vec![Err(error); paths.len()])
    }

    /// Visits every file that can be read. If some files are missing, it then fails with a
    /// [`SourceError::Precondition`] that names them, so that a search can still show its partial results.
    async fn scan(
        &self,
        tree: Tree,
        folder: Option<&RepoPath>,
        wanted: PathFilter,
        visit: Visitor,
    ) -> Result<()> {
        let folder = folder.cloned();
        let gap = self.with_view(tree, move |worker, view| {
            let mut files = view.files(worker, folder.as_ref())?;
            files.retain(|(entry, _)| wanted(&entry.path));
            worker.fetch_files(files.iter().map(|(_, file)| file));
            let stopped = std::sync::OnceLock::new();
            let show = |worker: &Worker, (entry, file): &(Entry, File)| {
                if stopped.get().is_none() {
                    match worker.content(file, MAX_FILE_BYTES) {
                        Ok(bytes) if visit(entry, &bytes).is_break() => stopped.get_or_init(|| ()),
                        Ok(_) | Err(SourceError::TooLarge { .. }) => &(),
                        Err(error) if worker.lacks(file) => {
                            return Ok(Some((entry.path.clone(), error)));
                        }
                        Err(error) => return Err(error),
                    };
                }
                Ok(None)
            };
            let unread = worker.flat_map(&files, show)?;
            let names = summarize_paths(unread.iter().map(|(path, _)| path), MAX_NAMED_FILES);
            Ok(unread.first().map(|(_, why)| format!("{names} could not be read: {why}")))
        });
        gap.await?.map_or(Ok(()), |gap| Err(SourceError::Precondition(gap)))
    }

    fn as_version_control(&self) -> Option<&dyn VersionControl> {
        Some(self)
    }
}

#[async_trait]
impl VersionControl for GitSnapshot {
    async fn compare(&self, file: &FileDiff) -> Result<FileDiff> {
        let (old, file) = (self.old.clone(), file.clone());
        self.with_view(Tree::New, move |worker, new| {
            let find = |view: &View, side| -> Result<_> {
                let Some(Entry { path, .. }) = file.entry(side) else { return Ok(None) };
                Ok(view.find(worker, worker.root(view.commit)?, path)?.map(|found| (path, found)))
            };
            let (old, new) = (find(&old, Side::Old)?, find(new, Side::New)?);
            let [old, new] =
                [&old, &new].map(|side| side.as_ref().map(|(path, found)| (*path, found)));
            Ok(worker.file_diff(old, new, DiffTiming::OnDemand)?.unwrap_or_else(|| file.clone()))
        })
        .await
    }

    async fn commit_diff(&self, commit: &CommitId) -> Result<CommitDiff> {
        let (commit, new) = (object_id(commit), self.new.clone());
        let log = take_all(&self.unfetched_log);
        let read = self.repository.work(move |worker| {
            worker.fetch_commits(&log);
            let root = worker.root(new.commit)?;
            worker.commit_diff(commit, |path| new.find(worker, root, path))
        });
        match read.await {
            // A shallow or partial clone lacks the commit's content, and could not fetch it.
            Err(SourceError::Precondition(reason)) => Ok(CommitDiff::unread(reason)),
            Err(SourceError::Unavailable(reason))
                if self.repository.promisors().is_partial_clone() =>
            {
                Ok(CommitDiff::unread(reason))
            }
            read => read,
        }
    }

    async fn stream(&self, tree: Tree, path: &RepoPath, visit: ChunkVisitor) -> Result<()> {
        let path = path.clone();
        self.with_view(tree, move |worker, view| {
            let file = view.find(worker, worker.root(view.commit)?, &path)?;
            file.map_or(Ok(()), |file| worker.stream(&file, &*visit))
        })
        .await
    }

    fn at_revision(&self, merge_base: &CommitId, head: &CommitId) -> Option<Arc<dyn Snapshot>> {
        let [old, new] = [merge_base, head].map(|commit| {
            // A partial clone fetches a commit like any other object, when it is read.
            let is_missing = !self.repository.promisors().is_partial_clone()
                && self.repository.commit_id(commit.as_str()).is_none();
            let missing = is_missing.then(|| (commit.clone(), Arc::default()));
            View { commit: Some(object_id(commit)), edits: Arc::default(), missing }
        });
        let (repository, trusted) = (self.repository.clone(), self.trusted.clone());
        let edits = vec![[old.commit, new.commit], [new.commit, self.new.commit]];
        let (unfetched_log, unfetched_edits) = (Arc::default(), Arc::new(Mutex::new(edits)));
        Some(Arc::new(Self { repository, trusted, old, new, unfetched_log, unfetched_edits }))
    }

    async fn content_id(&self, tree: Tree, path: &RepoPath) -> Result<Option<Digest>> {
        // Try the cache first. This is called for every changed file, and a blocking task would cost more
        // than the lookup.
        let View { commit, edits, .. } = self.view(tree);
        let cached = || self.repository.folders().find((*commit)?, path);
        if let Some(file) = edits.get(path).cloned().or_else(cached) {
            return Ok(file.as_ref().map(content_id));
        }
        let path = path.clone();
        let find =
            move |worker: &Worker, view: &View| view.find(worker, worker.root(view.commit)?, &path);
        Ok(self.with_view(tree, find).await?.as_ref().map(content_id))
    }

    async fn content_ids(&self, tree: Tree) -> Result<Vec<(RepoPath, Digest)>> {
        let files = self.with_view(tree, |worker, view| view.files(worker, None)).await?;
        Ok(files.into_iter().map(|(entry, file)| (entry.path, content_id(&file))).collect())
    }

    async fn existing_folders(&self, tree: Tree, folders: Vec<RepoPath>) -> Vec<RepoPath> {
        if self.lacks(tree, &folders) {
            return Vec::new();
        }
        let asked = folders.clone();
        let existing = self.with_view(tree, move |worker, view| {
            let root = worker.root(view.commit)?;
            worker.flat_map(&asked, |worker, folder| {
                Ok(view.may_have(worker, root, folder).unwrap_or(true).then(|| folder.clone()))
            })
        });
        existing.await.unwrap_or(folders)
    }
}

impl View {
    /// Returns whether `path` may exist as a file or a folder. A path that one of `edits` has deleted also
    /// counts as existing.
    fn may_have(&self, worker: &Worker, root: Option<ObjectId>, path: &RepoPath) -> Result<bool> {
        Ok(worker.exists(root, path)? || self.edits.keys().any(|edited| edited.is_within(path)))
    }

    fn find(
        &self,
        worker: &Worker,
        root: Option<ObjectId>,
        path: &RepoPath,
    ) -> Result<Option<File>> {
        self.edits
            .get(path)
            .map_or_else(|| worker.find_file(root, path), |edited| Ok(edited.clone()))
    }

    fn read(
        &self,
        worker: &Worker,
        root: Option<ObjectId>,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>> {
        let file = self.find(worker, root, path)?;
        file.map(|file| Ok(Blob::new(file.mode, worker.content(&file, limit)?))).transpose()
    }

    fn files(&self, worker: &Worker, within: Option<&RepoPath>) -> Result<Vec<(Entry, File)>> {
        let root = worker.root(self.commit)?;
        let mut files = match within {
            None => worker.files(b"", root)?,
            Some(path) => match worker.find_file(root, path)? {
                Some(file) => vec![(path.clone(), file)],
                None => worker.files(
                    &[path.as_bytes(), b"/"].concat(),
                    worker.find_folder(root, path.as_bytes())?,
                )?,
            },
        };
        files.retain(|(path, _)| !self.edits.contains_key(path));
        let edits = self
            .edits
            .iter()
            .filter(|(path, _)| within.is_none_or(|folder| path.is_within(folder)));
        files.extend(edits.filter_map(|(path, file)| Some((path.clone(), file.clone()?))));
        Ok(files.into_iter().map(|(path, file)| (Entry::new(path, file.mode), file)).collect())
    }
}

fn take_all<T>(items: &Mutex<Vec<T>>) -> Vec<T> {
    take(&mut items.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Returns a hash of the file's mode and object id, so that files can be compared without reading them.
fn content_id(file: &File) -> Digest {
    Digest::of(format!("{} {}", file.mode, file.id))
}

/// Converts a `Precondition` error to `Unavailable`. `Precondition` means that the review never started,
/// which is no longer true once the change has been captured.
pub(super) fn into_unavailable(error: SourceError) -> SourceError {
    match error {
        SourceError::Precondition(text) => SourceError::Unavailable(text),
        error => error,
    }
}

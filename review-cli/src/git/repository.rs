//! Opens a repository, and locates its folders and files on disk.

use std::{
    env, fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use gix::{open::Options, refs::FullName, remote::Direction};
use review_core::{
    change::{CommitId, RepoPath},
    source::SourceError::Precondition,
};

use super::{
    Result, file::MAX_OBJECT_BYTES, folder::FolderCache, program::Git, promisor::Promisors,
    references::References, unreadable,
};

/// A git repository on this machine. Cloning this value is cheap, and the clones share their caches.
#[derive(Clone)]
pub struct Repository {
    shared: Arc<Shared>,
    /// Fetches missing commits. It is set only for a repository in a `TreeCache`, the on-disk cache of pull
    /// requests' commits.
    pub(super) upstream: Option<Arc<dyn Upstream>>,
    /// Whether a partial or shallow clone may fetch what it lacks.
    pub(super) may_fetch: bool,
}

/// Fetches a commit that a repository in a `TreeCache` lacks. This is unrelated to the git remote `upstream`.
#[async_trait]
pub(super) trait Upstream: Send + Sync {
    /// Returns another repository, which contains the files of `commit`.
    async fn fetch(&self, commit: &CommitId) -> Result<Repository>;
}

/// The state that all clones of a `Repository` value share.
struct Shared {
    git: gix::ThreadSafeRepository,
    /// The folder that was opened. The user's relative paths are resolved against it.
    folder: PathBuf,
    index: PathBuf,
    folders: FolderCache,
    promisors: Promisors,
    /// Whether references are stored in a reftable, git's binary format, which gix cannot read.
    has_reftable: bool,
}

impl Repository {
    /// Opens the repository that contains `folder`. This can be any folder in a main or linked work tree, or
    /// a bare repository. `GIT_DIR` and similar environment variables are ignored.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = canonical(folder.as_ref())?;
        // Despite its name, `clone_without_trust` is what makes gix ignore `GIT_DIR` and similar variables.
        let git = options()
            .clone_without_trust()
            .discover(&folder)
            .map_err(|error| open_error(&folder, &error))?;
        Self::new(git, folder, None)
    }

    /// Opens the repository that `git` would use in the current folder.
    ///
    /// It honours `GIT_DIR`, `GIT_WORK_TREE` and `GIT_INDEX_FILE`, which git sets for hooks, and
    /// `GIT_NO_LAZY_FETCH`. If `GIT_DIR` is set without `GIT_WORK_TREE`, git takes the current folder as the
    /// work tree. This function instead prefers the work tree that `GIT_DIR` implies, such as `/repo` for
    /// `/repo/.git`, and uses the current folder only if there is none.
    pub fn from_env() -> Result<Self> {
        let folder = canonical(Path::new("."))?;
        let mut git = options()
            .discover_with_environment_overrides(&folder)
            .map_err(|error| open_error(&folder, &error))?;
        if git.workdir().is_none() && !git.is_bare() && env::var_os("GIT_DIR").is_some() {
            git.set_workdir(folder.clone()).map_err(unreadable)?;
        }
        let repository = Self::new(git, folder, env::var_os("GIT_INDEX_FILE").map(PathBuf::from))?;
        let forbids_fetching = env::var_os("GIT_NO_LAZY_FETCH")
            .and_then(|value| gix::config::Boolean::try_from(value).ok())
            .is_some_and(|value| value.0);
        Ok(Self { may_fetch: !forbids_fetching, ..repository })
    }

    /// Opens the repository at `folder/.git`, or returns `None` if there is none. Parent folders are not
    /// searched.
    pub(super) fn nested(folder: &Path) -> Result<Option<Self>> {
        let git_dir = folder.join(".git");
        if gix::discover::is_git(&git_dir).is_err() {
            return Ok(None);
        }
        let git = options()
            .clone_without_trust()
            .open(git_dir)
            .map_err(|error| open_error(folder, &error))?;
        Self::new(git, folder.to_owned(), None).map(Some)
    }

    fn new(mut git: gix::Repository, folder: PathBuf, index: Option<PathBuf>) -> Result<Self> {
        let format = git.config_snapshot().string("extensions.refStorage");
        let has_reftable = format.is_some_and(|format| format != "files");
        let promisors = Promisors::of(&git);
        git.make_paths_absolute().map_err(unreadable)?;
        let work_tree = git.workdir().map(canonical).transpose()?;
        // Git moves to the top of the work tree before it looks for a relative index.
        let index = index.map_or_else(
            || git.index_path(),
            |index| work_tree.as_ref().unwrap_or(&folder).join(index),
        );
        let mut git = git.into_sync();
        git.work_tree = work_tree;
        git.common_dir = git.common_dir.as_deref().map(canonical).transpose()?;
        let folders = FolderCache::default();
        let shared = Arc::new(Shared { git, folder, index, folders, promisors, has_reftable });
        let repository = Self { shared, upstream: None, may_fetch: true };
        repository.references(&repository.local()).require_readable()?;
        Ok(repository)
    }

    /// Returns the root of the work tree, or `None` in a bare repository.
    pub fn work_tree(&self) -> Option<&Path> {
        self.shared.git.work_tree.as_deref()
    }

    /// Returns the git directory of this work tree. Each linked work tree has its own.
    pub fn git_dir(&self) -> &Path {
        self.shared.git.git_dir()
    }

    /// Returns the git directory that all linked work trees share.
    pub fn common_dir(&self) -> &Path {
        self.shared.git.common_dir.as_deref().unwrap_or(self.git_dir())
    }

    /// Returns the folder where git looks for hooks, honouring `core.hooksPath`. The folder may not exist
    /// yet.
    pub fn hooks_dir(&self) -> Result<PathBuf> {
        Ok(
            match self
                .local()
                .config_snapshot()
                .trusted_path("core.hooksPath")
                .map_err(unreadable)?
            {
                Some(configured) => self.top().join(configured),
                None => self.common_dir().join("hooks"),
            },
        )
    }

    /// Returns the name of the branch that is checked out, or `None` if `HEAD` is detached.
    pub fn branch(&self) -> Option<String> {
        let full_name = self.references(&self.local()).target("HEAD")?;
        Some(FullName::try_from(full_name).ok()?.shorten().to_string())
    }

    /// Resolves `revision` to a commit, following any tags.
    pub(crate) fn commit_id(&self, revision: &str) -> Option<CommitId> {
        super::ids::commit_id(self.references(&self.local()).commit(revision)?).ok()
    }

    /// Returns the configured URL of `origin`, before any `insteadOf` rewriting. The URL may contain a
    /// password, so do not display it.
    pub fn origin_url(&self) -> Option<String> {
        let git = self.local();
        let origin = git.try_find_remote_without_url_rewrite("origin")?.ok()?;
        Some(origin.url(Direction::Fetch)?.to_bstring().to_string())
    }

    /// Converts a user's `path` to a path within the repository. Returns `None` for the repository's root.
    ///
    /// `path` is either absolute or relative to the folder that was opened. It does not need to exist.
    pub fn path(&self, path: impl AsRef<Path>) -> Result<Option<RepoPath>> {
        let (path, top) = (path.as_ref(), self.top());
        let outside = || Precondition(format!("{path:?} is outside the repository at {top:?}"));
        let from = if self.shared.folder.starts_with(top) { &self.shared.folder } else { top };
        let absolute = gix::path::normalize(from.join(path).into(), from).ok_or_else(outside)?;
        // Follow symlinks that lead to the root of the work tree, but none inside the work tree.
        let start = absolute
            .ancestors()
            .filter(|above| above.canonicalize().is_ok_and(|real| real == top))
            .last();
        let inside = absolute.strip_prefix(start.unwrap_or(top)).map_err(|_| outside())?;
        let names: Vec<_> =
            inside.components().map(|name| name.as_os_str().as_encoded_bytes()).collect();
        (!names.is_empty())
            .then(|| RepoPath::new(names.join(&b'/')).map_err(|_| outside()))
            .transpose()
    }

    /// Returns a `git` command that operates on this repository.
    pub(crate) fn program(&self) -> Git {
        Git::new(self.top(), self.git_dir())
    }

    /// Returns a gix handle for use on the current thread.
    pub(super) fn local(&self) -> gix::Repository {
        self.shared.git.to_thread_local()
    }

    pub(super) fn index_file(&self) -> &Path {
        &self.shared.index
    }

    pub(super) fn folders(&self) -> &FolderCache {
        &self.shared.folders
    }

    pub(super) fn promisors(&self) -> &Promisors {
        &self.shared.promisors
    }

    /// Returns this repository's references. `git` must be a handle from [`Self::local`].
    pub(super) fn references<'a>(&self, git: &'a gix::Repository) -> References<'a> {
        References::new(git, self.shared.has_reftable.then(|| self.program()))
    }

    /// Returns the root of the work tree, or the git directory of a bare repository.
    fn top(&self) -> &Path {
        self.work_tree().unwrap_or(self.git_dir())
    }
}

impl fmt::Debug for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Repository").field(&self.top()).finish()
    }
}

fn options() -> Options {
    Options::default().bail_if_untrusted(true).config_overrides([
        // With `git replace` refs, a reviewer could see different content from what a push sends.
        "core.useReplaceRefs=false".into(),
        format!("gitoxide.objects.allocLimit={MAX_OBJECT_BYTES}"),
    ])
}

fn canonical(folder: &Path) -> Result<PathBuf> {
    folder
        .canonicalize()
        .map_err(|error| Precondition(format!("cannot open the folder {folder:?}: {error}")))
}

/// Explains why the repository at `folder` could not be opened.
fn open_error(folder: &Path, error: &gix::Error) -> review_core::source::SourceError {
    Precondition(if error.is_permission_denied() {
        format!(
            "{error} If you trust its owner, run `git config --global --add safe.directory <that folder>`"
        )
    } else if error.is_not_found() {
        format!("{folder:?} is not in a git repository; run this inside one")
    } else {
        format!("cannot open the git repository at {folder:?}: {}", super::with_causes(error))
    })
}

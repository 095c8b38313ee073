//! Commits on disk, one bare repository each, shared between processes.
//!
//! ```text
//! v1/lock                 held while an entry is opened or any is removed
//! v1/COMMIT/in-use        held, shared, by every reader; its time says when it was last wanted
//! v1/COMMIT/fetching      held by the one process that fetches
//! v1/COMMIT/tree.git      there only once it is whole and checked
//! ```

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use review_core::{
    change::{CommitId, Pins},
    source::{Snapshot, SourceError},
};
use review_github::{PullRequest, Remote};
use tokio::{task::spawn_blocking, time::sleep};

use super::CachedPullRequest;
use crate::git::{Repository, program::Git};

const LOCK_POLL: Duration = Duration::from_millis(20);
const SIZE_POLL: Duration = Duration::from_millis(250);
const HEADER_VARIABLE: &str = "REVIEW_FETCH_HEADER";

/// A folder of fetched commits, for reviewers that search or need the code as files.
///
/// It is filled only when a reviewer asks. Any number of processes can share it.
#[derive(Clone, Debug)]
pub struct TreeCache {
    folder: PathBuf,
    max_bytes: u64,
}

/// One commit, which is not removed while this lives. Each of its trees is that commit's.
pub(super) struct Held {
    pub(super) files: Arc<dyn Snapshot>,
    _in_use: File,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Git(#[from] crate::git::program::Failure),
    #[error(transparent)]
    GitHub(#[from] review_github::Error),
    #[error(transparent)]
    Repository(#[from] SourceError),
    #[error("{0} is another commit by now; run the review again")]
    OtherCommit(String),
    #[error("it is larger than the cache's limit of {0} bytes")]
    TooLarge(u64),
}

impl TreeCache {
    /// A cache in `folder`, which is made when it is needed.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into().join("v1"), max_bytes: 2 << 30 }
    }

    /// The size that it is trimmed to after each fetch, least recently used first. Commits in
    /// use stay, and one that is larger by itself is refused. Default: 2 GiB.
    #[must_use]
    pub fn max_bytes(self, max_bytes: u64) -> Self {
        Self { max_bytes, ..self }
    }

    /// `pull_request` as a source whose searches and exports use this cache.
    pub fn source(&self, pull_request: PullRequest) -> CachedPullRequest {
        CachedPullRequest { cache: self.clone(), pull_request }
    }

    /// `commit`, fetched by `name` if it is not here yet.
    pub(super) async fn hold(
        &self,
        from: &PullRequest,
        name: &str,
        commit: &CommitId,
    ) -> Result<Held, SourceError> {
        self.try_hold(from, name, commit).await.map_err(|failure| {
            SourceError::Unavailable(format!(
                "cannot fetch {} into the tree cache: {failure}",
                commit.short()
            ))
        })
    }

    async fn try_hold(
        &self,
        from: &PullRequest,
        name: &str,
        commit: &CommitId,
    ) -> Result<Held, Failure> {
        let entry = std::path::absolute(self.folder.join(commit.as_str()))?;
        let in_use = {
            create_private(&self.folder)?;
            let _whole_cache = lock(&self.folder.join("lock"), File::try_lock).await?;
            create_private(&entry)?;
            lock(&entry.join("in-use"), File::try_lock_shared).await?
        };
        in_use.set_modified(SystemTime::now())?;

        let (whole, partial) = (entry.join("tree.git"), entry.join("partial.git"));
        let fetching = lock(&entry.join("fetching"), File::try_lock).await?;
        if !whole.exists() {
            remove(&partial).await;
            let fetched = self.fetch(&from.remote().await?, name, commit, &partial).await;
            let kept = fetched.and_then(|()| Ok(fs::rename(&partial, &whole)?));
            remove(&partial).await;
            self.trim().await?;
            kept?;
        }
        drop(fetching);
        let pins = Pins::new(commit.clone(), commit.clone(), commit.clone());
        Ok(Held { files: Repository::open(whole)?.snapshot(pins), _in_use: in_use })
    }

    async fn fetch(
        &self,
        remote: &Remote,
        name: &str,
        commit: &CommitId,
        into: &Path,
    ) -> Result<(), Failure> {
        fs::create_dir(into)?;
        let git = Git::new(into, into);
        let format = if commit.as_str().len() == 40 {
            "--object-format=sha1"
        } else {
            "--object-format=sha256"
        };
        let init = git.clone().env("GIT_DEFAULT_REF_FORMAT", "files");
        init.args(["init", "--bare", "--quiet", "--template=", format]).run().await?;

        // The header goes to this URL alone, is stored by no helper, and is named, not given,
        // in the arguments.
        let settings = ["credential.helper=", "http.followRedirects=false", "fetch.unpackLimit=1"];
        let mut fetch = git.clone().args(settings.into_iter().flat_map(|setting| ["-c", setting]));
        if let Some(header) = &remote.header {
            let setting = format!("--config-env=http.{}.extraHeader={HEADER_VARIABLE}", remote.url);
            fetch = fetch.env(HEADER_VARIABLE, header).args([setting]);
        }
        let fetch = fetch
            .args([
                "fetch",
                "--quiet",
                "--depth=1",
                "--no-tags",
                "--no-recurse-submodules",
                "--no-write-fetch-head",
            ])
            .args(["--", &remote.url, &format!("{name}:refs/fetched")]);
        let outgrown = async {
            while self.fits(into).await {
                sleep(SIZE_POLL).await;
            }
        };
        tokio::select! {
            fetched = fetch.run() => drop(fetched?),
            () = outgrown => return Err(Failure::TooLarge(self.max_bytes)),
        }
        if !self.fits(into).await {
            return Err(Failure::TooLarge(self.max_bytes));
        }
        let fetched = git.args(["rev-parse", "--verify", "refs/fetched"]).run().await?;
        if fetched.trim_ascii() == commit.as_str().as_bytes() {
            Ok(())
        } else {
            Err(Failure::OtherCommit(name.into()))
        }
    }

    async fn fits(&self, folder: &Path) -> bool {
        let folder = folder.to_owned();
        spawn_blocking(move || size(&folder)).await.is_ok_and(|size| size <= self.max_bytes)
    }

    async fn trim(&self) -> io::Result<()> {
        let whole_cache = lock(&self.folder.join("lock"), File::try_lock).await?;
        let Self { folder, max_bytes } = self.clone();
        let trim = move || {
            let _whole_cache = whole_cache;
            let mut entries = Vec::new();
            for entry in fs::read_dir(folder)?.flatten() {
                if entry.file_name().to_str().is_some_and(|name| name.parse::<CommitId>().is_ok()) {
                    let used = fs::metadata(entry.path().join("in-use"))
                        .and_then(|file| file.modified())
                        .ok();
                    entries.push((used, size(&entry.path()), entry.path()));
                }
            }
            entries.sort();
            let mut total: u64 = entries.iter().map(|(_, size, _)| size).sum();
            for (_, size, entry) in entries {
                if total > max_bytes && open(&entry.join("in-use"))?.try_lock().is_ok() {
                    // Renamed first, so that a kill halfway leaves nothing that looks whole.
                    let _ = fs::rename(entry.join("tree.git"), entry.join("partial.git"));
                    fs::remove_dir_all(entry)?;
                    total -= size;
                }
            }
            Ok(())
        };
        spawn_blocking(trim).await?
    }
}

/// Polls, so that dropping the future leaves no thread waiting.
async fn lock(path: &Path, try_lock: fn(&File) -> Result<(), TryLockError>) -> io::Result<File> {
    let file = open(path)?;
    loop {
        match try_lock(&file) {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => sleep(LOCK_POLL).await,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().create(true).truncate(false).write(true).open(path)
}

/// The code may be private.
fn create_private(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

async fn remove(folder: &Path) {
    let folder = folder.to_owned();
    let _ = spawn_blocking(move || fs::remove_dir_all(folder)).await;
}

/// Files come and go while git works, so one that cannot be measured counts for nothing.
fn size(folder: &Path) -> u64 {
    let measure = |entry: fs::DirEntry| match entry.metadata() {
        Ok(found) if found.is_dir() => size(&entry.path()),
        found => found.map_or(0, |found| found.len()),
    };
    fs::read_dir(folder).into_iter().flatten().flatten().map(measure).sum()
}

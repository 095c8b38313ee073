//! An on-disk cache of fetched commits, shared between processes. Each entry is one bare repository, named
//! after its commit or after the hash of its commit range.
//!
//! ```text
//! v1/lock                 locked while any entry is being opened or removed
//! v1/ENTRY/in-use         every reader takes a shared lock; its mtime is the time of last use
//! v1/ENTRY/fetching       locked by the process that is fetching the entry
//! v1/ENTRY/tree.git       exists only after the fetch has completed and been checked
//! ```

use std::{
    fs::{DirBuilder, TryLockError},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use fs_err::{self as fs, File};
use review_core::{change::CommitId, source::SourceError};
use tokio::{task::spawn_blocking, time::sleep};

use super::{
    Repository,
    fetch::{Failure, FetchTarget, Remote},
    repository::Upstream,
};

/// How long to wait before trying again to take a file lock that is held.
const LOCK_POLL: Duration = Duration::from_millis(20);
/// How often a running fetch is checked against the cache's size limit.
const SIZE_POLL: Duration = Duration::from_millis(250);

/// An on-disk cache of the commits that were fetched for pull requests. Any number of processes can share one
/// cache.
#[derive(Clone, Debug)]
pub struct TreeCache {
    folder: PathBuf,
    max_bytes: u64,
}

/// A reader's claim on a cache entry. The entry is not removed while the lease exists. If the reader needs a
/// commit that the entry lacks, the lease fetches that commit into a separate entry.
struct Lease {
    cache: TreeCache,
    remote: Remote,
    _in_use: File,
}

#[async_trait]
impl Upstream for Lease {
    async fn fetch(&self, commit: &CommitId) -> Result<Repository, SourceError> {
        self.cache.get_or_fetch(FetchTarget::Tree(commit.as_str(), commit), &self.remote).await
    }
}

impl TreeCache {
    /// Creates a cache in `folder`. The folder is created on first use.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into().join("v1"), max_bytes: 2 << 30 }
    }

    /// Sets the cache's size limit. The default is 2 GiB.
    ///
    /// After each fetch, the least recently used entries are removed until the cache fits. Entries that are
    /// in use are never removed. A fetch that exceeds the limit by itself fails.
    #[must_use]
    pub fn max_bytes(self, max_bytes: u64) -> Self {
        Self { max_bytes, ..self }
    }

    /// Returns a repository that contains `target`, fetching from `remote` if it is not cached yet. The cache
    /// entry is not removed while the repository, or any snapshot of it, is alive.
    pub(crate) async fn get_or_fetch(
        &self,
        target: FetchTarget<'_>,
        remote: &Remote,
    ) -> Result<Repository, SourceError> {
        self.try_get_or_fetch(target, remote).await.map_err(|failure| {
            SourceError::Unavailable(format!(
                "cannot fetch {target} into the tree cache: {failure}"
            ))
        })
    }

    async fn try_get_or_fetch(
        &self,
        target: FetchTarget<'_>,
        remote: &Remote,
    ) -> Result<Repository, Failure> {
        let entry = fs::path::absolute(self.folder.join(target.key()))?;
        let in_use = {
            create_private(&self.folder)?;
            let _cache_lock = lock(&self.folder.join("lock"), File::try_lock).await?;
            create_private(&entry)?;
            lock(&entry.join("in-use"), File::try_lock_shared).await?
        };
        in_use.set_modified(SystemTime::now())?;

        let (complete, partial) = (entry.join("tree.git"), entry.join("partial.git"));
        let fetching = lock(&entry.join("fetching"), File::try_lock).await?;
        if !complete.exists() {
            remove(&partial).await;
            let fetched = self.fetch(target, remote, &partial).await;
            let stored = fetched.and_then(|()| Ok(fs::rename(&partial, &complete)?));
            remove(&partial).await;
            self.trim().await?;
            stored?;
        }
        drop(fetching);
        let mut repository = Repository::open(complete)?;
        let lease = Lease { cache: self.clone(), remote: remote.clone(), _in_use: in_use };
        repository.upstream = Some(Arc::new(lease));
        Ok(repository)
    }

    /// Fetches `target` into the folder `into`, and aborts as soon as the folder exceeds the size limit.
    async fn fetch(
        &self,
        target: FetchTarget<'_>,
        remote: &Remote,
        into: &Path,
    ) -> Result<(), Failure> {
        let exceeds_limit = async {
            while self.fits(into).await {
                sleep(SIZE_POLL).await;
            }
        };
        tokio::select! {
            fetched = target.fetch(remote, into) => fetched?,
            () = exceeds_limit => return Err(Failure::TooLarge(self.max_bytes)),
        }
        self.fits(into).await.then_some(()).ok_or(Failure::TooLarge(self.max_bytes))
    }

    /// Returns whether `folder` by itself is within the cache's size limit.
    async fn fits(&self, folder: &Path) -> bool {
        let folder = folder.to_owned();
        spawn_blocking(move || size(&folder)).await.is_ok_and(|size| size <= self.max_bytes)
    }

    /// Removes the least recently used entries that are not in use, until the cache is within its size limit.
    async fn trim(&self) -> io::Result<()> {
        let cache_lock = lock(&self.folder.join("lock"), File::try_lock).await?;
        let Self { folder, max_bytes } = self.clone();
        let trim = move || {
            let _cache_lock = cache_lock;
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
                    // Rename first, so that an interrupted removal leaves nothing that looks like a complete
                    // entry.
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

/// Locks the file at `path`. It polls instead of blocking, so that dropping the future leaves no thread
/// waiting.
async fn lock(path: &Path, try_lock: fn(&File) -> Result<(), TryLockError>) -> io::Result<File> {
    let file = open(path)?;
    loop {
        match try_lock(&file) {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => sleep(LOCK_POLL).await,
            Err(TryLockError::Error(error)) => return Err(failed("lock", path, &error)),
        }
    }
}

/// Opens the lock file at `path`, creating it if necessary.
fn open(path: &Path) -> io::Result<File> {
    File::options().create(true).truncate(false).write(true).open(path)
}

/// Creates a folder that only its owner can read, because the cached code may be private.
fn create_private(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).map_err(|error| failed("create", folder, &error))
}

fn failed(action: &str, path: &Path, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {action} {}: {error}", path.display()))
}

async fn remove(folder: &Path) {
    let folder = folder.to_owned();
    let _ = spawn_blocking(move || fs::remove_dir_all(folder)).await;
}

/// Returns the total size of the files in `folder`. Git creates and deletes files while it runs, so a file
/// that cannot be measured counts as zero bytes.
fn size(folder: &Path) -> u64 {
    let measure = |entry: fs::DirEntry| match entry.metadata() {
        Ok(found) if found.is_dir() => size(&entry.path()),
        found => found.map_or(0, |found| found.len()),
    };
    fs::read_dir(folder).into_iter().flatten().flatten().map(measure).sum()
}

//! Fetched commits on disk, shared between processes. An entry is one bare repository, named by
//! its commit or by the hash of its range.
//!
//! ```text
//! v1/lock                 held while an entry is opened or any is removed
//! v1/ENTRY/in-use         held, shared, by every reader; its time says when it was last wanted
//! v1/ENTRY/fetching       held by the one process that fetches
//! v1/ENTRY/tree.git       there only once it is whole and checked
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
    fetch::{Failure, Remote, Wanted},
    repository::Upstream,
};

const LOCK_POLL: Duration = Duration::from_millis(20);
const SIZE_POLL: Duration = Duration::from_millis(250);

/// A folder of pull requests' commits. Any number of processes can share it.
#[derive(Clone, Debug)]
pub struct TreeCache {
    folder: PathBuf,
    max_bytes: u64,
}

/// Keeps an entry from being removed, and fetches the commits that it lacks into other entries.
struct Lease {
    cache: TreeCache,
    remote: Remote,
    _in_use: File,
}

#[async_trait]
impl Upstream for Lease {
    async fn fetch(&self, commit: &CommitId) -> Result<Repository, SourceError> {
        self.cache.hold(Wanted::Tree(commit.as_str(), commit), &self.remote).await
    }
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

    /// What is `wanted`, fetched from `remote` if it is not here yet. Its entry stays while the
    /// repository or any snapshot of it lives.
    pub(crate) async fn hold(
        &self,
        wanted: Wanted<'_>,
        remote: &Remote,
    ) -> Result<Repository, SourceError> {
        self.try_hold(wanted, remote).await.map_err(|failure| {
            SourceError::Unavailable(format!(
                "cannot fetch {wanted} into the tree cache: {failure}"
            ))
        })
    }

    async fn try_hold(&self, wanted: Wanted<'_>, remote: &Remote) -> Result<Repository, Failure> {
        let entry = fs::path::absolute(self.folder.join(wanted.key()))?;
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
            let fetched = self.fetch(wanted, remote, &partial).await;
            let kept = fetched.and_then(|()| Ok(fs::rename(&partial, &whole)?));
            remove(&partial).await;
            self.trim().await?;
            kept?;
        }
        drop(fetching);
        let mut repository = Repository::open(whole)?;
        let lease = Lease { cache: self.clone(), remote: remote.clone(), _in_use: in_use };
        repository.upstream = Some(Arc::new(lease));
        Ok(repository)
    }

    async fn fetch(&self, wanted: Wanted<'_>, remote: &Remote, into: &Path) -> Result<(), Failure> {
        let outgrown = async {
            while self.fits(into).await {
                sleep(SIZE_POLL).await;
            }
        };
        tokio::select! {
            fetched = wanted.fetch(remote, into) => fetched?,
            () = outgrown => return Err(Failure::TooLarge(self.max_bytes)),
        }
        self.fits(into).await.then_some(()).ok_or(Failure::TooLarge(self.max_bytes))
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
            Err(TryLockError::Error(error)) => return Err(failed("lock", path, &error)),
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().create(true).truncate(false).write(true).open(path)
}

/// The code may be private.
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

/// Files come and go while git works, so one that cannot be measured counts for nothing.
fn size(folder: &Path) -> u64 {
    let measure = |entry: fs::DirEntry| match entry.metadata() {
        Ok(found) if found.is_dir() => size(&entry.path()),
        found => found.map_or(0, |found| found.len()),
    };
    fs::read_dir(folder).into_iter().flatten().flatten().map(measure).sum()
}

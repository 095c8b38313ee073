//! Private temporary folders that outlive no run for long, even a killed one.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

const PREFIX: &str = "review-scratch-";
/// Locked for as long as the folder's owner lives. The system unlocks it on any kind of death.
const LOCK: &str = "lock";
/// A folder without a lock is still being set up, unless it is this old.
const ABANDONED_AFTER: Duration = Duration::from_secs(60 * 60);

/// A folder that only this user can enter, removed on drop.
#[derive(Debug)]
pub(super) struct Scratch {
    path: PathBuf,
    _lock: File,
}

impl Scratch {
    /// Makes a folder in `parent`.
    pub(super) fn new(parent: &Path) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = builder.prefix(PREFIX).tempdir_in(parent.canonicalize()?)?;
        // Locked before it gets its name, or a sweep could take it for a dead run's.
        let unnamed = folder.path().join("lock.new");
        let lock = File::create_new(&unnamed)?;
        lock.lock()?;
        fs::rename(unnamed, folder.path().join(LOCK))?;
        Ok(Self { path: folder.keep(), _lock: lock })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Makes an empty folder inside.
    pub(super) fn folder(&self, name: &str) -> io::Result<PathBuf> {
        let path = self.path.join(name);
        fs::create_dir(&path).map(|()| path)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(&self.path);
    }
}

/// Removes what killed runs left in `parent`.
pub(super) async fn sweep(parent: &Path) {
    let parent = parent.to_owned();
    let _ = tokio::task::spawn_blocking(move || remove_abandoned(&parent)).await;
}

fn remove_abandoned(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let is_scratch = entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes());
        if is_scratch && is_abandoned(&entry).unwrap_or(false) {
            remove(&entry.path());
        }
    }
}

fn is_abandoned(entry: &fs::DirEntry) -> io::Result<bool> {
    let folder = entry.metadata()?;
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&folder) != rustix::process::geteuid().as_raw() {
        return Ok(false);
    }
    if !folder.is_dir() {
        return Ok(false);
    }
    match File::options().write(true).open(entry.path().join(LOCK)) {
        Ok(lock) => Ok(lock.try_lock().is_ok()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            Ok(folder.modified()?.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
        }
        Err(error) => Err(error),
    }
}

/// What cannot be removed now is left for a sweep.
fn remove(folder: &Path) {
    if fs::remove_dir_all(folder).is_err() {
        #[cfg(unix)]
        make_writable(folder);
        let _ = fs::remove_dir_all(folder);
    }
}

/// Lets the folders under `root` be emptied, as build tools leave read-only ones.
#[cfg(unix)]
fn make_writable(root: &Path) {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        let _ = fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        folders.extend(
            entries
                .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|dir| dir.path()),
        );
    }
}

//! Helpers for reading environment variables, and for reading, replacing and locking files.

use std::{
    env, fs,
    io::{self, Read as _, Write as _},
    path::{Path, PathBuf},
};

use tempfile::{NamedTempFile, PersistError};

use super::Error;
use crate::git::Repository;

/// Returns the value of an environment variable. An empty variable counts as unset, because CI systems pass
/// empty variables for missing inputs.
pub(crate) fn variable(name: &str) -> Result<Option<String>, Error> {
    match env::var(name) {
        Ok(value) => Ok(Some(value).filter(|value| !value.is_empty())),
        Err(env::VarError::NotPresent) => Ok(None),
        Err(env::VarError::NotUnicode(_)) => Err(format!("{name} is not UTF-8").into()),
    }
}

/// Reads a UTF-8 text file of at most `limit` bytes, and removes any byte-order mark.
pub(crate) fn read_text(file: &Path, limit: u64) -> Result<String, Error> {
    let read = || {
        let mut bytes = Vec::new();
        fs::File::open(file)?.take(limit + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > limit {
            return Err(io::Error::other(format!("it is larger than the limit of {limit} bytes")));
        }
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        text.ok_or(io::Error::other("it is not UTF-8 text; save it as UTF-8"))
    };
    let text = read().map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

/// Returns whether a change in `repository` could control the content of `file`, either by editing the file
/// or by editing a symbolic link in its path.
pub(crate) fn is_in_work_tree(file: &Path, repository: &Repository) -> bool {
    let canonical = |path: &Path| path.canonicalize().ok();
    let (Some(work_tree), Ok(file)) =
        (repository.work_tree().and_then(canonical), std::path::absolute(file))
    else {
        return false;
    };
    let is_inside =
        |path: PathBuf| path.starts_with(&work_tree) && !path.starts_with(work_tree.join(".git"));
    let links = file.ancestors().filter(|path| path.is_symlink());
    canonical(&file)
        .into_iter()
        .chain(links.filter_map(|link| canonical(link.parent()?)))
        .any(is_inside)
}

/// Returns the absolute path in the environment variable `name`, or else `fallback` under the home folder.
pub(super) fn user_folder(name: &str, fallback: &str) -> Option<PathBuf> {
    let named = env::var_os(name).map(PathBuf::from).filter(|folder| folder.is_absolute());
    named.or(env::home_dir().map(|home| home.join(fallback)))
}

/// Writes `content` to a temporary file and renames that to `file`, so that an interrupted run never leaves a
/// partly written file.
pub(super) fn write_atomically(file: &Path, content: &[u8]) -> io::Result<()> {
    let mut new = NamedTempFile::new_in(file.parent().unwrap_or(Path::new(".")))?;
    new.write_all(content)?;
    persist(new, file)
}

/// Renames the temporary file `new` to `file`.
fn persist(new: NamedTempFile, file: &Path) -> io::Result<()> {
    new.persist(file).map(drop).map_err(|PersistError { error, .. }| {
        io::Error::new(error.kind(), format!("cannot write {}: {error}", file.display()))
    })
}

/// Waits for an exclusive lock on `file`. Dropping the returned file releases the lock.
pub(super) fn lock(file: &Path) -> io::Result<fs_err::File> {
    file.parent().map_or(Ok(()), fs_err::create_dir_all)?;
    let lock = fs_err::File::create(file)?;
    lock.lock().map(|()| lock)
}

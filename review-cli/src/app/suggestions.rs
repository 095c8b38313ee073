//! Writes findings' suggestions to the work tree.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write as _},
    path::{Path, PathBuf},
};

use gix::bstr::ByteSlice as _;
use review_core::{
    change::RepoPath,
    finding::{self, Finding},
    source::MAX_FILE_BYTES,
};
use tempfile::NamedTempFile;

use super::{Error, files::persist};
use crate::git::Repository;

/// Applies the suggestions of all `findings` to the work tree, or of none.
pub fn apply_suggestions(repository: &Repository, findings: &[Finding]) -> Result<(), Error> {
    let top = repository.work_tree().ok_or("this repository is bare, so it has no file to edit")?;
    let mut by_file = BTreeMap::<_, Vec<_>>::new();
    for finding in findings {
        by_file.entry(&finding.path).or_default().push(finding.clone());
    }
    let mut edits = Vec::new();
    for (path, findings) in by_file {
        // A finding with no suggestion may have no file either, and the first is the better reason.
        let read = read(top, path).map_err(|error| format!("cannot edit {path}: {error}"));
        let old = read.as_ref().map_or(&[][..], |(_, old)| old);
        let new = finding::apply_suggestions(old, &findings);
        if let Err(error @ finding::SuggestionError::Missing(_)) = new {
            return Err(error.into());
        }
        let (file, old) = read?;
        edits.push((beside(&file, &new?)?, beside(&file, &old)?, file));
    }
    let mut done = Vec::<(NamedTempFile, PathBuf)>::new();
    for (new, old, file) in edits {
        if let Err(failure) = persist(new, &file) {
            done.into_iter().try_for_each(|(old, file)| persist(old, &file))?;
            return Err(failure.into());
        }
        done.push((old, file));
    }
    Ok(())
}

/// A path comes from a change, so it must lead to an ordinary file of the work tree.
fn read(top: &Path, path: &RepoPath) -> io::Result<(PathBuf, Vec<u8>)> {
    let file = top.join(path.as_bytes().to_path().map_err(io::Error::other)?);
    let is_gits = path.as_bytes().split_str("/").any(|name| name.eq_ignore_ascii_case(b".git"));
    let facts = fs::metadata(&file)?;
    if is_gits || file.canonicalize()? != file || !facts.is_file() {
        Err(io::Error::other("it is not an ordinary file of the work tree"))
    } else if facts.len() > MAX_FILE_BYTES as u64 {
        Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)))
    } else {
        fs::read(&file).map(|bytes| (file, bytes))
    }
}

/// A file that holds `content`, ready to take the place of `file`.
fn beside(file: &Path, content: &[u8]) -> io::Result<NamedTempFile> {
    let mut new = NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    new.write_all(content)?;
    fs_err::set_permissions(&new, fs_err::metadata(file)?.permissions())?;
    Ok(new)
}

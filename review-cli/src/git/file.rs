//! One version of a file, in the object store or captured from the work tree.

use std::{borrow::Cow, fs, io::Read as _, path::PathBuf, sync::Arc};

use gix::ObjectId;
use review_core::{
    change::{Digest, FileMode, RepoPath},
    source::{MAX_FILE_BYTES, SourceError},
};

use super::Result;

/// The most memory that gix may allocate to unpack one object.
pub(super) const MAX_OBJECT_BYTES: usize = 2 * MAX_FILE_BYTES;

/// One version of a file.
#[derive(Clone)]
pub(super) struct File {
    pub(super) mode: FileMode,
    /// The file's object id, or the id that git would give the file if it were added.
    pub(super) id: ObjectId,
    /// The content, if it was read from the work tree. `None` means that it is in the object store.
    pub(super) captured: Option<Arc<Captured>>,
}

/// Content that was read from the work tree, and so may not be in the object store.
pub(super) struct Captured {
    /// The content that is in memory. If `size` exceeds [`MAX_FILE_BYTES`], this is only the first bytes.
    /// Otherwise it is the complete content, or empty if `disk_path` is set.
    pub(super) bytes: Vec<u8>,
    /// The file to read the content from, if `bytes` does not contain all of it.
    pub(super) disk_path: Option<PathBuf>,
    /// Whether `bytes` is only a placeholder notice, because git would pass the real file through a clean
    /// filter, such as git-crypt, before storing it.
    pub(super) is_filtered: bool,
    pub(super) size: u64,
    pub(super) sha256: Digest,
}

/// The old and the new version of the file at one path.
#[derive(Clone)]
pub(super) struct Delta {
    pub(super) path: RepoPath,
    pub(super) old: Option<File>,
    pub(super) new: Option<File>,
    /// The path of `old`, if the file was renamed.
    pub(super) renamed_from: Option<RepoPath>,
}

impl File {
    /// Creates a file whose content is in the object store.
    pub(super) fn stored(mode: FileMode, id: ObjectId) -> Self {
        Self { mode, id, captured: None }
    }

    /// Returns whether the content is only a placeholder for a file that has a clean filter, such as
    /// git-crypt.
    pub(super) fn is_filtered(&self) -> bool {
        self.captured.as_ref().is_some_and(|captured| captured.is_filtered)
    }

    /// Returns whether both are regular files, both symlinks or both submodules. The executable bit is
    /// ignored.
    pub(super) fn is_same_type(&self, other: &Self) -> bool {
        self.mode == other.mode || (self.mode.is_file() && other.mode.is_file())
    }
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        (self.mode, self.id) == (other.mode, other.id)
    }
}

impl Delta {
    pub(super) fn new(path: RepoPath, old: Option<File>, new: Option<File>) -> Self {
        Self { path, old, new, renamed_from: None }
    }

    /// Returns the old and the new file, skipping a side that has none.
    pub(super) fn files(&self) -> impl Iterator<Item = &File> {
        self.old.iter().chain(&self.new)
    }
}

impl Captured {
    /// Returns the content. If it has to be read from disk, fails unless it still has the hash that was
    /// captured.
    pub(super) fn read(&self) -> Result<Cow<'_, [u8]>> {
        let Some(full_path) = &self.disk_path else { return Ok(Cow::Borrowed(&self.bytes)) };
        let mut bytes = Vec::with_capacity(self.size as usize);
        // Open only a regular file, because opening a named pipe could block forever.
        let read = full_path.is_file()
            && fs::File::open(full_path)
                .and_then(|file| file.take(self.size).read_to_end(&mut bytes))
                .is_ok();
        match read && Digest::of(&bytes) == self.sha256 {
            true => Ok(bytes.into()),
            false => Err(SourceError::Unavailable(format!(
                "{} changed after it was captured",
                full_path.display()
            ))),
        }
    }

    pub(super) fn in_memory(bytes: Vec<u8>) -> Self {
        Self {
            size: bytes.len() as u64,
            sha256: Digest::of(&bytes),
            bytes,
            disk_path: None,
            is_filtered: false,
        }
    }
}

/// Returns the line that represents a submodule in git's diffs.
pub(super) fn submodule_line(commit: impl std::fmt::Display) -> String {
    format!("Subproject commit {commit}\n")
}

//! One version of a file, in the object store or captured from the work tree.

use std::{borrow::Cow, fs, io::Read as _, path::PathBuf, sync::Arc};

use gix::ObjectId;
use review_core::{
    change::{Digest, FileMode, RepoPath},
    source::{MAX_FILE_BYTES, SourceError},
};

use super::Result;

/// The most that gix may allocate to unpack one object.
pub(super) const MAX_OBJECT_BYTES: usize = 2 * MAX_FILE_BYTES;

#[derive(Clone)]
pub(super) struct File {
    pub(super) mode: FileMode,
    /// The id that git has, or would give it.
    pub(super) id: ObjectId,
    pub(super) captured: Option<Arc<Captured>>,
}

/// Content that may be in no object.
pub(super) struct Captured {
    /// A sample if `size` is past [`MAX_FILE_BYTES`]. Otherwise all of it, or none if it is `left_at` a place.
    pub(super) bytes: Vec<u8>,
    /// Where the content is on disk, if `bytes` does not hold all of it.
    pub(super) left_at: Option<PathBuf>,
    /// Whether this is only a notice in place of a file that a clean filter has yet to see.
    pub(super) is_filtered: bool,
    pub(super) size: u64,
    pub(super) sha256: Digest,
}

/// A path before and after.
#[derive(Clone)]
pub(super) struct Delta {
    pub(super) path: RepoPath,
    pub(super) old: Option<File>,
    pub(super) new: Option<File>,
    /// Where `old` was, if not at `path`.
    pub(super) renamed_from: Option<RepoPath>,
}

impl File {
    pub(super) fn stored(mode: FileMode, id: ObjectId) -> Self {
        Self { mode, id, captured: None }
    }

    pub(super) fn is_filtered(&self) -> bool {
        self.captured.as_ref().is_some_and(|captured| captured.is_filtered)
    }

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

    /// The file on each side that has one.
    pub(super) fn files(&self) -> impl Iterator<Item = &File> {
        self.old.iter().chain(&self.new)
    }
}

impl Captured {
    /// What is left on disk counts only while it is what was hashed.
    pub(super) fn read(&self) -> Result<Cow<'_, [u8]>> {
        let Some(place) = &self.left_at else { return Ok(Cow::Borrowed(&self.bytes)) };
        let mut bytes = Vec::with_capacity(self.size as usize);
        // Only a plain file is opened, as a pipe would wait for ever.
        let read = place.is_file()
            && fs::File::open(place)
                .and_then(|file| file.take(self.size).read_to_end(&mut bytes))
                .is_ok();
        match read && Digest::of(&bytes) == self.sha256 {
            true => Ok(bytes.into()),
            false => Err(SourceError::Unavailable(format!(
                "{} changed after it was captured",
                place.display()
            ))),
        }
    }

    pub(super) fn whole(bytes: Vec<u8>) -> Self {
        Self {
            size: bytes.len() as u64,
            sha256: Digest::of(&bytes),
            bytes,
            left_at: None,
            is_filtered: false,
        }
    }
}

pub(super) fn submodule_line(commit: impl std::fmt::Display) -> String {
    format!("Subproject commit {commit}\n")
}

//! What an export held when it was written, and how it differs now.

use std::{
    collections::HashSet,
    fmt, fs, io,
    path::{Path, PathBuf},
};

use review_core::{
    change::{Digest, FileMode},
    workspace::{Mismatch, MismatchKind},
};

use crate::process::program::has_execute_bit;

/// A file of the tree, by its path from the root.
pub(super) type Written = (PathBuf, Identity);

pub(super) struct Inventory {
    pub(super) tree: PathBuf,
    pub(super) files: Vec<Written>,
    pub(super) packet: PathBuf,
    pub(super) packet_identity: Identity,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Identity {
    mode: FileMode,
    size: u64,
    sha256: Digest,
}

impl Identity {
    pub(super) fn of_file(bytes: &[u8], is_executable: bool) -> Self {
        let mode = if is_executable { FileMode::Executable } else { FileMode::Regular };
        Self { mode, size: bytes.len() as u64, sha256: Digest::of(bytes) }
    }

    pub(super) fn of_link(target: &Path) -> Self {
        Self {
            mode: FileMode::Symlink,
            ..Self::of_file(target.as_os_str().as_encoded_bytes(), false)
        }
    }

    /// How the file at `path` is not this one.
    fn compare(self, subject: impl fmt::Display, path: &Path) -> Option<Mismatch> {
        let (kind, observed) = match self.observe(path) {
            Ok(Some(observed)) if observed == self => return None,
            Ok(Some(observed)) => (MismatchKind::Stale, observed.to_string()),
            Ok(None) => (MismatchKind::Stale, "a file of another kind or size".into()),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                (MismatchKind::Missing, "nothing".into())
            }
            Err(error) => (MismatchKind::Unverifiable, error.to_string()),
        };
        Some(Mismatch::new(kind, subject, self, observed))
    }

    /// `None` for what is unsafe to read: a pipe, or a file that has grown by far.
    fn observe(self, path: &Path) -> io::Result<Option<Self>> {
        let file = fs::symlink_metadata(path)?;
        if file.is_symlink() {
            Ok(Some(Self::of_link(&fs::read_link(path)?)))
        } else if file.is_file() && file.len() <= self.size + (1 << 20) {
            Ok(Some(Self::of_file(&fs::read(path)?, has_execute_bit(&file))))
        } else {
            Ok(None)
        }
    }
}

impl Inventory {
    pub(super) fn differences(&self) -> Vec<Mismatch> {
        let files = self
            .files
            .iter()
            .filter_map(|(path, file)| file.compare(path.display(), &self.tree.join(path)));
        let mut found: Vec<_> =
            files.chain(self.packet_identity.compare("the diff packet", &self.packet)).collect();
        match self.present() {
            // Counted first: a file system may list a name in another case than it was written in.
            Ok(present) if found.is_empty() && present.len() == self.files.len() => {}
            Ok(present) => {
                let known: HashSet<_> = self.files.iter().map(|(path, _)| path).collect();
                let extra = present.iter().filter(|path| !known.contains(path));
                found.extend(extra.map(|path| {
                    Mismatch::new(MismatchKind::Extra, path.display(), "nothing", "a file")
                }));
            }
            Err(error) => found.push(Mismatch::new(
                MismatchKind::Unverifiable,
                "the export",
                "a folder",
                error,
            )),
        }
        found.sort_by(|a, b| a.subject.cmp(&b.subject));
        found
    }

    /// Everything in the tree but its folders.
    fn present(&self) -> io::Result<Vec<PathBuf>> {
        let (mut files, mut folders) = (Vec::new(), vec![PathBuf::new()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(self.tree.join(&folder))? {
                let entry = entry?;
                if entry.file_type()?.is_dir() { &mut folders } else { &mut files }
                    .push(folder.join(entry.file_name()));
            }
        }
        Ok(files)
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.mode, self.sha256)
    }
}

impl fmt::Debug for Inventory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inventory")
            .field("tree", &self.tree)
            .field("files", &self.files.len())
            .finish_non_exhaustive()
    }
}

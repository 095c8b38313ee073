//! Records what an `Export` (a temporary copy of the code) contained when it was written, and detects later
//! changes to the copy.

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

/// A file of the exported tree: its path relative to the root, and its fingerprint.
pub(super) type WrittenFile = (PathBuf, Fingerprint);

/// The paths and fingerprints of everything that was written to an export (a temporary copy of the code).
pub(super) struct Inventory {
    pub(super) tree: PathBuf,
    pub(super) files: Vec<WrittenFile>,
    /// The path of the file with the diff.
    pub(super) packet: PathBuf,
    pub(super) packet_fingerprint: Fingerprint,
}

/// A file's mode, size and hash.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Fingerprint {
    mode: FileMode,
    size: u64,
    sha256: Digest,
}

impl Fingerprint {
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

    /// Returns a mismatch if the file at `path` does not have this fingerprint. `subject` names the file in
    /// the mismatch.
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

    /// Computes the current fingerprint of the file at `path`. Returns `None` if reading the file is unsafe,
    /// because it is a special file such as a pipe or has grown by more than 1 MiB.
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
    /// Returns a mismatch for each file that was changed, removed or added since the export was written.
    pub(super) fn differences(&self) -> Vec<Mismatch> {
        let files = self
            .files
            .iter()
            .filter_map(|(path, file)| file.compare(path.display(), &self.tree.join(path)));
        let mut mismatches: Vec<_> =
            files.chain(self.packet_fingerprint.compare("the diff packet", &self.packet)).collect();
        match self.files_on_disk() {
            // If every written file is intact and the counts match, nothing was added. Do not compare the
            // names in that case, because a file system may list a name in a different letter case than it
            // was written in.
            Ok(files_on_disk)
                if mismatches.is_empty() && files_on_disk.len() == self.files.len() => {}
            Ok(files_on_disk) => {
                let known: HashSet<_> = self.files.iter().map(|(path, _)| path).collect();
                let extra = files_on_disk.iter().filter(|path| !known.contains(path));
                mismatches.extend(extra.map(|path| {
                    Mismatch::new(MismatchKind::Extra, path.display(), "nothing", "a file")
                }));
            }
            Err(error) => mismatches.push(Mismatch::new(
                MismatchKind::Unverifiable,
                "the export",
                "a folder",
                error,
            )),
        }
        mismatches.sort_by(|a, b| a.subject.cmp(&b.subject));
        mismatches
    }

    /// Lists everything in the exported tree except folders.
    fn files_on_disk(&self) -> io::Result<Vec<PathBuf>> {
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

impl fmt::Display for Fingerprint {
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

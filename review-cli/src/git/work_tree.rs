//! Compares the files in the work tree with the index.

use std::{
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use gix::{
    ObjectId,
    bstr::{BStr, ByteSlice},
    dir::{entry::Kind, walk::delegate::Collect},
    index::{
        Entry,
        entry::{Flags, Stat, stat},
        fs::Metadata,
    },
    objs::Kind::Blob,
};
use review_core::{
    change::{FileMode, RepoPath},
    source::{MAX_FILE_BYTES, SourceError},
    workspace::ChangeKind,
};

use super::{
    Repository, Result,
    conversion::Conversions,
    file::{Captured, Delta, File, submodule_line},
    index::{Index, entry_file, staged_file},
    trees::to_repo_path,
    unreadable,
    worker::Worker,
};

/// Once this much content is in memory, further files are only hashed and are reread from disk when needed.
/// Symlinks still stay in memory, and so do files whose bytes git converts, such as their line endings.
const MAX_IN_MEMORY_BYTES: usize = 32 << 20;
/// The placeholder that replaces a file with a clean filter, such as a git-crypt file. Neither the file's
/// content nor its hash leaves the machine.
const FILTERED: &[u8] = b"[This file is under a clean filter, so its content is not sent.]\n";
/// The hard limit on the content in memory. A capture that exceeds it fails.
const MAX_CAPTURED_BYTES: usize = 1 << 30;

/// The difference between the index and the work tree at one path.
pub(super) struct Unstaged {
    pub(super) delta: Delta,
    /// The kind of change, if the index has no version to compare with, such as for an untracked or
    /// conflicted file.
    pub(super) kind: Option<ChangeKind>,
    /// Whether the file is marked assume-unchanged or skip-worktree, so that `git add` would leave it out.
    pub(super) unwatched: bool,
}

/// How much to collect about each file that differs: only its name, or also its content.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    Names,
    Content,
}

/// The settings and counters that all threads share during one scan of the work tree.
struct WorkTreeScan<'a> {
    top: &'a Path,
    index: &'a Index,
    detail: Detail,
    has_symlinks: bool,
    has_execute_bit: bool,
    stat: stat::Options,
    is_sparse: bool,
    captured_bytes: AtomicUsize,
}

/// State that each thread reuses from one file to the next.
#[derive(Default)]
struct ThreadState {
    /// The last parent folder that was checked, and whether it is a real directory with no symlink in its
    /// path.
    folder: Option<(Vec<u8>, bool)>,
    conversions: Option<Conversions>,
}

impl Worker {
    /// Returns every tracked file that differs from `index`, and every untracked file that is not ignored.
    pub(super) fn unstaged(&self, index: &Index, detail: Detail) -> Result<Vec<Unstaged>> {
        let file_system = self.git.filesystem_options().map_err(unreadable)?;
        let scan = WorkTreeScan {
            top: self.work_tree()?,
            index,
            detail,
            has_symlinks: file_system.symlink,
            has_execute_bit: file_system.executable_bit,
            stat: self.git.stat_options().map_err(unreadable)?,
            is_sparse: self.git.config_snapshot().boolean("core.sparseCheckout") == Some(true),
            captured_bytes: AtomicUsize::new(0),
        };
        let thread_state = |_: &Worker| Ok(ThreadState::default());
        let mut entries: Vec<_> = index.state.entries().iter().zip(&index.flags).collect();
        entries.dedup_by(|(a, _), (b, _)| {
            a.stage_raw() > 0 && a.path(&index.state) == b.path(&index.state)
        });
        let (mut tracked, untracked) = self.join(
            |worker| {
                worker.flat_map_with(
                    &entries,
                    thread_state,
                    |worker, thread_state, (entry, flags)| {
                        scan.tracked(worker, thread_state, entry, **flags)
                    },
                )
            },
            |worker| {
                worker.flat_map_with(
                    &worker.untracked_paths(index)?,
                    thread_state,
                    |worker, thread_state, path| scan.untracked(worker, thread_state, path),
                )
            },
        )?;
        tracked.extend(untracked);
        tracked.sort_by(|a, b| a.delta.path.cmp(&b.delta.path));
        Ok(tracked)
    }

    pub(super) fn work_tree(&self) -> Result<&Path> {
        let bare = || {
            SourceError::Precondition(
                "a bare repository has no uncommitted work; review commits instead".into(),
            )
        };
        self.repository.work_tree().ok_or_else(bare)
    }

    /// Returns the untracked files that are not ignored. It walks the folders directly instead of asking for
    /// a status, so that `status.showUntrackedFiles` cannot hide them.
    fn untracked_paths(&self, index: &Index) -> Result<Vec<RepoPath>> {
        let mut found = Collect::default();
        let options = self.git.dirwalk_options().map_err(unreadable)?;
        self.git
            .dirwalk(&index.state, None::<&BStr>, &self.cancelled, options, &mut found)
            .map_err(unreadable)?;
        let entries = found.unorded_entries.into_iter().map(|(entry, _)| entry).filter(|entry| {
            matches!(entry.disk_kind, Some(Kind::File | Kind::Symlink | Kind::Repository))
                && index.state.entry_range(entry.rela_path.as_ref()).is_none()
        });
        entries.map(|entry| to_repo_path(entry.rela_path)).collect()
    }
}

impl WorkTreeScan<'_> {
    /// Compares an index entry with its file in the work tree. Returns `None` if the file is unchanged.
    fn tracked(
        &self,
        worker: &Worker,
        thread_state: &mut ThreadState,
        entry: &Entry,
        flags: Flags,
    ) -> Result<Option<Unstaged>> {
        let name = entry.path(&self.index.state);
        let (indexed, old) = (entry_file(entry), staged_file(entry));
        let skipped = flags.contains(Flags::SKIP_WORKTREE);
        let new = match self.locate(thread_state, name)? {
            None if skipped => return Ok(None),
            None => None,
            Some((_, metadata))
                if old.as_ref().is_some_and(|old| self.is_untouched(entry, old, &metadata)) =>
            {
                return Ok(None);
            }
            Some((full_path, metadata)) => {
                self.capture(worker, thread_state, name, &full_path, &metadata, indexed.as_ref())?
            }
        };
        if old.is_some() && old == new {
            return Ok(None);
        }
        let kind = match (&old, &new) {
            (Some(_), _) => None,
            _ if entry.stage_raw() > 0 => Some(ChangeKind::Conflicted),
            (None, Some(_)) => Some(ChangeKind::IntentToAdd),
            (None, None) => Some(ChangeKind::Deleted),
        };
        // In a sparse checkout, git also checks a skip-worktree file for edits if the file exists on disk.
        let unwatched = flags.contains(Flags::ASSUME_VALID) || (skipped && !self.is_sparse);
        Ok(Some(Unstaged {
            delta: Delta::new(to_repo_path(name.to_vec())?, old, new),
            kind,
            unwatched,
        }))
    }

    /// Describes the untracked file at `path`. Its content is read only for `Detail::Content`.
    fn untracked(
        &self,
        worker: &Worker,
        thread_state: &mut ThreadState,
        path: &RepoPath,
    ) -> Result<Option<Unstaged>> {
        let name = path.as_bytes().as_bstr();
        let mut new = None;
        if self.detail == Detail::Content {
            let Some((full_path, metadata)) = self.locate(thread_state, name)? else {
                return Ok(None);
            };
            let Some(file) =
                self.capture(worker, thread_state, name, &full_path, &metadata, None)?
            else {
                return Ok(None);
            };
            new = Some(file);
        }
        let delta = Delta::new(path.clone(), None, new);
        Ok(Some(Unstaged { delta, kind: Some(ChangeKind::Untracked), unwatched: false }))
    }

    /// Returns the full path and the metadata of `name`. Returns `None` if it does not exist, or if one of
    /// its parent folders is a symlink.
    fn locate(
        &self,
        thread_state: &mut ThreadState,
        name: &BStr,
    ) -> Result<Option<(PathBuf, Metadata)>> {
        let lstat = |name: &[u8]| {
            let full_path = self.top.join(gix::path::from_byte_slice(name).map_err(unreadable)?);
            match Metadata::from_path_no_follow(&full_path) {
                Ok(metadata) => Ok(Some((full_path, metadata))),
                Err(error) if is_absent(&error) => Ok(None),
                Err(error) => Err(failed(name, &error)),
            }
        };
        let folder = &name.as_bytes()[..name.rfind_byte(b'/').map_or(0, |slash| slash + 1)];
        if thread_state.folder.as_ref().is_none_or(|(known, _)| known != folder) {
            let known =
                thread_state.folder.take().filter(|(_, is_real)| *is_real).unwrap_or_default().0;
            let mut is_real = true;
            for slash in
                folder.find_iter("/").filter(|&slash| !known.starts_with(&folder[..=slash]))
            {
                to_repo_path(&folder[..slash])?;
                is_real = is_real
                    && lstat(&folder[..slash])?.is_some_and(|(_, metadata)| metadata.is_dir());
            }
            thread_state.folder = Some((folder.to_vec(), is_real));
        }
        if thread_state.folder.as_ref().is_some_and(|(_, is_real)| *is_real) {
            lstat(name)
        } else {
            Ok(None)
        }
    }

    /// Returns whether the file's metadata matches its index entry, so that the file is known to be unchanged
    /// without reading it.
    fn is_untouched(&self, entry: &Entry, old: &File, metadata: &Metadata) -> bool {
        // Compare nanoseconds if git recorded them, to detect a second edit within the same second.
        let options = stat::Options { use_nsec: entry.stat.mtime.nsecs != 0, ..self.stat };
        self.mode(metadata, Some(old)) == Some(old.mode)
            && old.mode != FileMode::Submodule
            // Git sets an entry's size to zero when it knows that the recorded metadata is unreliable.
            && (entry.stat.size != 0 || entry.id.is_empty_blob())
            && Stat::from_fs(metadata).is_ok_and(|stat| {
                stat.matches(&entry.stat, options) && !stat.is_racy(self.index.state.timestamp(), options)
            })
    }

    /// Returns the mode that `git add` would give the file, or `None` for a pipe, a socket or a device.
    fn mode(&self, metadata: &Metadata, indexed: Option<&File>) -> Option<FileMode> {
        Some(match indexed.map(|file| file.mode) {
            _ if metadata.is_symlink() => FileMode::Symlink,
            _ if metadata.is_dir() => FileMode::Submodule,
            _ if !metadata.is_file() => return None,
            Some(FileMode::Symlink) if !self.has_symlinks => FileMode::Symlink,
            Some(FileMode::Executable) if !self.has_execute_bit => FileMode::Executable,
            _ if self.has_execute_bit && metadata.is_executable() => FileMode::Executable,
            _ => FileMode::Regular,
        })
    }

    /// Reads the file as `git add` would store it. If storing it would need a clean filter, returns the
    /// [`FILTERED`] placeholder instead.
    fn capture(
        &self,
        worker: &Worker,
        thread_state: &mut ThreadState,
        name: &BStr,
        full_path: &Path,
        metadata: &Metadata,
        indexed: Option<&File>,
    ) -> Result<Option<File>> {
        let Some(mode) = self.mode(metadata, indexed) else { return Ok(None) };
        if mode == FileMode::Submodule {
            return self.nested(worker, full_path, indexed);
        }
        let conversions = match &mut thread_state.conversions {
            Some(conversions) => conversions,
            empty => empty.insert(Conversions::new(worker, self.index).map_err(unreadable)?),
        };
        // A file can be reread from disk later only if git would store its bytes exactly as they are.
        let mut is_unconverted = false;
        let read = if metadata.len() > MAX_FILE_BYTES as u64 {
            hash_large(worker, full_path, metadata.len())
        } else {
            read_small(full_path, metadata).and_then(|raw| {
                let converted = if mode.is_file() {
                    conversions.convert(worker, name, &raw, indexed)?
                } else {
                    None
                };
                is_unconverted = mode.is_file() && converted.is_none();
                let bytes = converted.unwrap_or(raw);
                Ok((blob_id(worker, &bytes)?, Captured::in_memory(bytes)))
            })
        };
        let (mut id, mut content) = match read {
            Err(error) if is_absent(&error) => return Ok(None),
            read => read.map_err(|error| failed(name, &error))?,
        };
        if let Some(indexed) = indexed
            && (indexed.id == id || is_lfs_pointer_to(worker, indexed, &content))
        {
            return Ok(Some(File::stored(mode, indexed.id)));
        }
        if mode.is_file()
            && conversions
                .is_filtered(worker, name, indexed)
                .map_err(|error| failed(name, &error))?
        {
            id = blob_id(worker, FILTERED).map_err(unreadable)?;
            content = Captured { is_filtered: true, ..Captured::in_memory(FILTERED.into()) };
        } else if is_unconverted
            && self.captured_bytes.load(Relaxed) + content.bytes.len() > MAX_IN_MEMORY_BYTES
        {
            (content.bytes, content.disk_path) = (Vec::new(), Some(full_path.into()));
        }
        self.attach_content(File::stored(mode, id), content).map(Some)
    }

    /// Attaches `content` to `file`, unless only names are being collected. Fails if the memory limit is
    /// exceeded.
    fn attach_content(&self, file: File, content: Captured) -> Result<File> {
        if self.detail == Detail::Names {
            return Ok(file);
        }
        if self.captured_bytes.fetch_add(content.bytes.len(), Relaxed) + content.bytes.len()
            > MAX_CAPTURED_BYTES
        {
            return Err(SourceError::Precondition(format!(
                "the uncommitted files hold more than the limit of {} GiB; add data and build output to .gitignore",
                MAX_CAPTURED_BYTES >> 30
            )));
        }
        Ok(File { captured: Some(Arc::new(content)), ..file })
    }

    /// Captures a folder that git treats as a single entry: a submodule, or any other nested repository.
    fn nested(
        &self,
        worker: &Worker,
        full_path: &Path,
        indexed: Option<&File>,
    ) -> Result<Option<File>> {
        let Some(repository) =
            Repository::nested(full_path)?.filter(|nested| nested.work_tree() == Some(full_path))
        else {
            // A submodule that was never checked out is unchanged.
            return Ok(indexed.filter(|file| file.mode == FileMode::Submodule).cloned());
        };
        let inner = worker.worker_for(&repository);
        let commit = inner.head()?.unwrap_or(inner.git.object_hash().null());
        let Some(work) = inner.fingerprint(self.detail)? else {
            return Ok(Some(File::stored(FileMode::Submodule, commit)));
        };
        let line = submodule_line(format_args!("{commit}-dirty-{work}")).into_bytes();
        let id = blob_id(worker, &line).map_err(unreadable)?;
        self.attach_content(File::stored(FileMode::Submodule, id), Captured::in_memory(line))
            .map(Some)
    }
}

/// Reads a file of at most `MAX_FILE_BYTES`. For a symlink, returns the path that it points to.
fn read_small(full_path: &Path, metadata: &Metadata) -> io::Result<Vec<u8>> {
    if metadata.is_symlink() {
        return Ok(fs::read_link(full_path)?.into_os_string().into_encoded_bytes());
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    fs::File::open(full_path)?.take(MAX_FILE_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Hashes a file that is too large to load, and keeps only its first bytes. The bytes are hashed as they
/// are on disk, without git's conversions, such as that of line endings.
fn hash_large(worker: &Worker, full_path: &Path, size: u64) -> io::Result<(ObjectId, Captured)> {
    let mut hasher = gix::hash::hasher(worker.git.object_hash());
    hasher.update(&gix::objs::encode::loose_header(Blob, size));
    let content = Captured::stream(worker, fs::File::open(full_path)?.take(size), |chunk| {
        hasher.update(chunk)
    })?;
    if content.size != size {
        return Err(io::Error::other("it shrank while it was read"));
    }
    Ok((
        hasher.try_finalize().map_err(io::Error::other)?,
        Captured { disk_path: Some(full_path.into()), ..content },
    ))
}

fn blob_id(worker: &Worker, bytes: &[u8]) -> io::Result<ObjectId> {
    gix::objs::compute_hash(worker.git.object_hash(), Blob, bytes).map_err(io::Error::other)
}

/// Returns whether `indexed` is the Git LFS pointer for `content`. A pointer consists of the content's
/// SHA-256 and size, so this can be checked without running the LFS filter.
fn is_lfs_pointer_to(worker: &Worker, indexed: &File, content: &Captured) -> bool {
    let Captured { sha256, size, .. } = content;
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{sha256}\nsize {size}\n");
    blob_id(worker, pointer.as_bytes()).is_ok_and(|id| id == indexed.id)
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn failed(name: &[u8], error: &io::Error) -> SourceError {
    SourceError::Unavailable(format!("cannot read {:?} in the work tree: {error}", name.as_bstr()))
}

//! How the files on disk differ from the index.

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
    trees::checked,
    unreadable,
    worker::Worker,
};

/// Past this, files are hashed and left on disk, as far as they can be.
const MAX_HELD_BYTES: usize = 32 << 20;
/// All that anyone sees of a file under a clean filter. Not even its hash leaves the machine.
const FILTERED: &[u8] = b"[This file is under a clean filter, so its content is not sent.]\n";
const MAX_CAPTURED_BYTES: usize = 1 << 30;

/// One path's step from the index to the work tree.
pub(super) struct Unstaged {
    pub(super) delta: Delta,
    /// Set where the index has no version to compare with, and says why.
    pub(super) kind: Option<ChangeKind>,
    /// The user told git not to look at this file, so `git add` would leave it out.
    pub(super) unwatched: bool,
}

/// How much is wanted of a file that differs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Want {
    Names,
    Content,
}

struct Disk<'a> {
    top: &'a Path,
    index: &'a Index,
    want: Want,
    has_symlinks: bool,
    has_execute_bit: bool,
    stat: stat::Options,
    is_sparse: bool,
    captured_bytes: AtomicUsize,
}

/// What each thread keeps from one file to the next.
#[derive(Default)]
struct Scratch {
    /// The last folder looked at, and whether it is one, with no symlink on the way.
    folder: Option<(Vec<u8>, bool)>,
    conversions: Option<Conversions>,
}

impl Worker {
    /// Every tracked file that differs from `index`, and every untracked one that is not ignored.
    pub(super) fn unstaged(&self, index: &Index, want: Want) -> Result<Vec<Unstaged>> {
        let file_system = self.git.filesystem_options().map_err(unreadable)?;
        let disk = Disk {
            top: self.work_tree()?,
            index,
            want,
            has_symlinks: file_system.symlink,
            has_execute_bit: file_system.executable_bit,
            stat: self.git.stat_options().map_err(unreadable)?,
            is_sparse: self.git.config_snapshot().boolean("core.sparseCheckout") == Some(true),
            captured_bytes: AtomicUsize::new(0),
        };
        let scratch = |_: &Worker| Ok(Scratch::default());
        let mut entries: Vec<_> = index.state.entries().iter().zip(&index.flags).collect();
        entries.dedup_by(|(a, _), (b, _)| {
            a.stage_raw() > 0 && a.path(&index.state) == b.path(&index.state)
        });
        let (mut tracked, untracked) = self.join(
            |worker| {
                worker.flat_map_with(&entries, scratch, |worker, scratch, (entry, flags)| {
                    disk.tracked(worker, scratch, entry, **flags)
                })
            },
            |worker| {
                worker.flat_map_with(
                    &worker.untracked_paths(index)?,
                    scratch,
                    |worker, scratch, path| disk.untracked(worker, scratch, path),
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

    /// The untracked files that are not ignored. The walk is our own, so that
    /// `status.showUntrackedFiles` cannot turn it off.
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
        entries.map(|entry| checked(entry.rela_path)).collect()
    }
}

impl Disk<'_> {
    fn tracked(
        &self,
        worker: &Worker,
        scratch: &mut Scratch,
        entry: &Entry,
        flags: Flags,
    ) -> Result<Option<Unstaged>> {
        let name = entry.path(&self.index.state);
        let (indexed, old) = (entry_file(entry), staged_file(entry));
        let skipped = flags.contains(Flags::SKIP_WORKTREE);
        let new = match self.look(scratch, name)? {
            None if skipped => return Ok(None),
            None => None,
            Some((_, metadata))
                if old.as_ref().is_some_and(|old| self.is_untouched(entry, old, &metadata)) =>
            {
                return Ok(None);
            }
            Some((place, metadata)) => {
                self.capture(worker, scratch, name, &place, &metadata, indexed.as_ref())?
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
        // In a sparse checkout, git too looks at a skipped file that is there after all.
        let unwatched = flags.contains(Flags::ASSUME_VALID) || (skipped && !self.is_sparse);
        Ok(Some(Unstaged { delta: Delta::new(checked(name.to_vec())?, old, new), kind, unwatched }))
    }

    fn untracked(
        &self,
        worker: &Worker,
        scratch: &mut Scratch,
        path: &RepoPath,
    ) -> Result<Option<Unstaged>> {
        let name = path.as_bytes().as_bstr();
        let mut new = None;
        if self.want == Want::Content {
            let Some((place, metadata)) = self.look(scratch, name)? else { return Ok(None) };
            let Some(file) = self.capture(worker, scratch, name, &place, &metadata, None)? else {
                return Ok(None);
            };
            new = Some(file);
        }
        let delta = Delta::new(path.clone(), None, new);
        Ok(Some(Unstaged { delta, kind: Some(ChangeKind::Untracked), unwatched: false }))
    }

    /// What is at `name`, unless the way there leads through a symlink.
    fn look(&self, scratch: &mut Scratch, name: &BStr) -> Result<Option<(PathBuf, Metadata)>> {
        let lstat = |name: &[u8]| {
            let place = self.top.join(gix::path::from_byte_slice(name).map_err(unreadable)?);
            match Metadata::from_path_no_follow(&place) {
                Ok(metadata) => Ok(Some((place, metadata))),
                Err(error) if is_absent(&error) => Ok(None),
                Err(error) => Err(failed(name, &error)),
            }
        };
        let folder = &name.as_bytes()[..name.rfind_byte(b'/').map_or(0, |slash| slash + 1)];
        if scratch.folder.as_ref().is_none_or(|(known, _)| known != folder) {
            let known = scratch.folder.take().filter(|(_, is_real)| *is_real).unwrap_or_default().0;
            let mut is_real = true;
            for slash in
                folder.find_iter("/").filter(|&slash| !known.starts_with(&folder[..=slash]))
            {
                checked(&folder[..slash])?;
                is_real = is_real
                    && lstat(&folder[..slash])?.is_some_and(|(_, metadata)| metadata.is_dir());
            }
            scratch.folder = Some((folder.to_vec(), is_real));
        }
        if scratch.folder.as_ref().is_some_and(|(_, is_real)| *is_real) {
            lstat(name)
        } else {
            Ok(None)
        }
    }

    /// Whether the index's record of the file's size and times can be believed.
    fn is_untouched(&self, entry: &Entry, old: &File, metadata: &Metadata) -> bool {
        // Fractions of a second, where git recorded them, catch a quick second edit.
        let options = stat::Options { use_nsec: entry.stat.mtime.nsecs != 0, ..self.stat };
        self.mode(metadata, Some(old)) == Some(old.mode)
            && old.mode != FileMode::Submodule
            // Git zeroes the size of an entry that it knows not to trust.
            && (entry.stat.size != 0 || entry.id.is_empty_blob())
            && Stat::from_fs(metadata).is_ok_and(|stat| {
                stat.matches(&entry.stat, options) && !stat.is_racy(self.index.state.timestamp(), options)
            })
    }

    /// The mode that `git add` would give it; `None` for a pipe, a socket or a device.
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

    /// The file as `git add` would store it, or a notice if that takes a filter.
    fn capture(
        &self,
        worker: &Worker,
        scratch: &mut Scratch,
        name: &BStr,
        place: &Path,
        metadata: &Metadata,
        indexed: Option<&File>,
    ) -> Result<Option<File>> {
        let Some(mode) = self.mode(metadata, indexed) else { return Ok(None) };
        if mode == FileMode::Submodule {
            return self.nested(worker, place, indexed);
        }
        let conversions = match &mut scratch.conversions {
            Some(conversions) => conversions,
            empty => empty.insert(Conversions::new(worker, self.index).map_err(unreadable)?),
        };
        // Only bytes that are stored as they lie can be read from the disk again.
        let mut is_as_it_lies = false;
        let read = if metadata.len() > MAX_FILE_BYTES as u64 {
            hash_large(worker, place, metadata.len())
        } else {
            read_small(place, metadata).and_then(|raw| {
                let converted = if mode.is_file() {
                    conversions.convert(worker, name, &raw, indexed)?
                } else {
                    None
                };
                is_as_it_lies = mode.is_file() && converted.is_none();
                let bytes = converted.unwrap_or(raw);
                Ok((blob_id(worker, &bytes)?, Captured::whole(bytes)))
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
            content = Captured { is_filtered: true, ..Captured::whole(FILTERED.into()) };
        } else if is_as_it_lies
            && self.captured_bytes.load(Relaxed) + content.bytes.len() > MAX_HELD_BYTES
        {
            (content.bytes, content.left_at) = (Vec::new(), Some(place.into()));
        }
        self.keep(File::stored(mode, id), content).map(Some)
    }

    fn keep(&self, file: File, content: Captured) -> Result<File> {
        if self.want == Want::Names {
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

    /// A folder where git sees one entry: a submodule, or any other repository.
    fn nested(
        &self,
        worker: &Worker,
        place: &Path,
        indexed: Option<&File>,
    ) -> Result<Option<File>> {
        let Some(repository) =
            Repository::nested(place)?.filter(|nested| nested.work_tree() == Some(place))
        else {
            // A submodule that was never checked out is unchanged.
            return Ok(indexed.filter(|file| file.mode == FileMode::Submodule).cloned());
        };
        let inner = worker.beside(&repository);
        let commit = inner.head()?.unwrap_or(inner.git.object_hash().null());
        let Some(work) = inner.fingerprint(self.want)? else {
            return Ok(Some(File::stored(FileMode::Submodule, commit)));
        };
        let line = submodule_line(format_args!("{commit}-dirty-{work}")).into_bytes();
        let id = blob_id(worker, &line).map_err(unreadable)?;
        self.keep(File::stored(FileMode::Submodule, id), Captured::whole(line)).map(Some)
    }
}

fn read_small(place: &Path, metadata: &Metadata) -> io::Result<Vec<u8>> {
    if metadata.is_symlink() {
        return Ok(fs::read_link(place)?.into_os_string().into_encoded_bytes());
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize + 1);
    fs::File::open(place)?.take(MAX_FILE_BYTES as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn hash_large(worker: &Worker, place: &Path, size: u64) -> io::Result<(ObjectId, Captured)> {
    let mut hasher = gix::hash::hasher(worker.git.object_hash());
    hasher.update(&gix::objs::encode::loose_header(Blob, size));
    let content =
        Captured::stream(worker, fs::File::open(place)?.take(size), |chunk| hasher.update(chunk))?;
    if content.size != size {
        return Err(io::Error::other("it shrank while it was read"));
    }
    Ok((
        hasher.try_finalize().map_err(io::Error::other)?,
        Captured { left_at: Some(place.into()), ..content },
    ))
}

fn blob_id(worker: &Worker, bytes: &[u8]) -> io::Result<ObjectId> {
    gix::objs::compute_hash(worker.git.object_hash(), Blob, bytes).map_err(io::Error::other)
}

/// A Git LFS pointer names its content's SHA-256, so no filter is needed to recognise it.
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

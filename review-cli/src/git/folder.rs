//! One tree object, and the ones that were read lately.

use std::{
    cmp::Ordering,
    collections::HashMap,
    ops::Range,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use gix::{
    ObjectId,
    bstr::ByteSlice,
    objs::tree::{EntryKind, EntryMode},
};
use review_core::change::{FileMode, RepoPath};

use super::file::File;

const CACHE_BYTES: usize = 16 << 20;
/// How nearly every entry starts.
const REGULAR: &[u8] = b"100644 ";

/// One tree object, with its entries in git's order.
#[derive(Default)]
pub(super) struct Folder {
    data: Vec<u8>,
    id_bytes: usize,
    slots: Vec<Slot>,
}

struct Slot {
    name: Range<u32>,
    /// `None` for a folder.
    mode: Option<FileMode>,
}

/// An entry of a [`Folder`].
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Child<'a> {
    pub(super) name: &'a [u8],
    /// `None` for a folder.
    pub(super) mode: Option<FileMode>,
    id: &'a [u8],
}

/// Recently parsed folders. Guidance is looked for where the diff just was.
#[derive(Default)]
pub(super) struct FolderCache(Mutex<Cached>);

#[derive(Default)]
struct Cached {
    folders: HashMap<ObjectId, Arc<Folder>>,
    /// The top folder of each commit.
    roots: HashMap<ObjectId, ObjectId>,
    bytes: usize,
}

impl Folder {
    pub(super) fn parse(data: Vec<u8>, id_bytes: usize) -> Option<Self> {
        let mut slots = Vec::with_capacity(data.len() / (id_bytes + 16));
        let mut at = 0;
        while at < data.len() {
            let (start, mode) = if data[at..].starts_with(REGULAR) {
                (at + REGULAR.len(), Some(FileMode::Regular))
            } else {
                let start = at + data[at..].iter().position(|&byte| byte == b' ')? + 1;
                (start, file_mode(EntryMode::from_bytes(&data[at..start])?.kind()))
            };
            let end = start + data[start..].iter().position(|&byte| matches!(byte, 0 | b'/'))?;
            at = end + 1 + id_bytes;
            if data[end] != 0 || at > data.len() {
                return None;
            }
            slots.push(Slot { name: start as u32..end as u32, mode });
        }
        let mut folder = Self { data, id_bytes, slots: Vec::new() };
        let order = |a: &Slot, b: &Slot| folder.child(a).order(&folder.child(b));
        if !slots.is_sorted_by(|a, b| order(a, b).is_lt()) {
            slots.sort_by(order);
            // With one name twice, a reviewer and a checkout could each get another file.
            slots.is_sorted_by(|a, b| order(a, b).is_lt()).then_some(())?;
        }
        folder.slots = slots;
        Some(folder)
    }

    /// Whether `name` is a file or a folder in it.
    pub(super) fn has(&self, name: &[u8]) -> bool {
        self.find(name, false).or_else(|| self.find(name, true)).is_some()
    }

    pub(super) fn children(&self) -> impl Iterator<Item = Child<'_>> {
        self.slots.iter().map(|slot| self.child(slot))
    }

    // This and `order` run for each entry of each tree, in a crate that is optimised for size.
    #[inline(always)]
    fn child(&self, slot: &Slot) -> Child<'_> {
        let (start, end) = (slot.name.start as usize, slot.name.end as usize);
        Child {
            name: &self.data[start..end],
            mode: slot.mode,
            id: &self.data[end + 1..][..self.id_bytes],
        }
    }

    pub(super) fn find(&self, name: &[u8], is_folder: bool) -> Option<Child<'_>> {
        let wanted = Child { name, mode: (!is_folder).then_some(FileMode::Regular), id: &[] };
        let at = self.slots.binary_search_by(|slot| self.child(slot).order(&wanted)).ok()?;
        Some(self.child(&self.slots[at]))
    }
}

impl Child<'_> {
    pub(super) fn id(&self) -> ObjectId {
        ObjectId::from_bytes_or_panic(self.id)
    }

    /// `None` for a folder.
    pub(super) fn file(&self) -> Option<File> {
        Some(File::stored(self.mode?, self.id()))
    }

    /// Git sorts a folder as if its name ended in a slash.
    #[inline(always)]
    pub(super) fn order(&self, other: &Self) -> Ordering {
        // The first byte settles most searches, without a call of `memcmp`.
        if self.name.first() != other.name.first() {
            return self.name.first().cmp(&other.name.first());
        }
        let shared = self.name.len().min(other.name.len());
        let next =
            |child: &Self| child.name.get(shared).copied().or(child.mode.is_none().then_some(b'/'));
        self.name[..shared].cmp(&other.name[..shared]).then_with(|| next(self).cmp(&next(other)))
    }
}

impl FolderCache {
    pub(super) fn folder(&self, id: ObjectId) -> Option<Arc<Folder>> {
        self.lock().folders.get(&id).cloned()
    }

    pub(super) fn root(&self, commit: ObjectId) -> Option<ObjectId> {
        self.lock().roots.get(&commit).copied()
    }

    pub(super) fn keep(&self, id: ObjectId, mut folder: Folder) -> Arc<Folder> {
        // Unpacking a delta leaves a buffer of more than twice the size.
        folder.data.shrink_to_fit();
        let folder = Arc::new(folder);
        self.with_room(folder.data.capacity()).folders.insert(id, Arc::clone(&folder));
        folder
    }

    pub(super) fn keep_root(&self, commit: ObjectId, root: ObjectId) {
        self.with_room(2 * size_of::<ObjectId>()).roots.insert(commit, root);
    }

    /// Whether what was read so far shows that `commit` has nothing at any of `paths`.
    pub(super) fn lacks(&self, commit: ObjectId, paths: &[RepoPath]) -> bool {
        let cached = self.lock();
        let Some(&root) = cached.roots.get(&commit) else { return false };
        let neighbours = paths.chunk_by(|a, b| split_name(a).0 == split_name(b).0);
        neighbours.into_iter().all(|paths| {
            let mut folder = cached.folders.get(&root);
            let above = split_name(&paths[0]).0.split(|&byte| byte == b'/');
            for name in above.filter(|name| !name.is_empty()) {
                match folder.map(|folder| folder.find(name, true)) {
                    Some(Some(child)) => folder = cached.folders.get(&child.id()),
                    Some(None) => return true,
                    None => return false,
                }
            }
            folder.is_some_and(|folder| !paths.iter().any(|path| folder.has(split_name(path).1)))
        })
    }

    /// What `commit` has at `path`, if the folders that were read so far show that.
    pub(super) fn find(&self, commit: ObjectId, path: &RepoPath) -> Option<Option<File>> {
        let (cached, (above, name)) = (self.lock(), split_name(path));
        let mut folder = cached.folders.get(cached.roots.get(&commit)?)?;
        for name in above.split(|&byte| byte == b'/').filter(|name| !name.is_empty()) {
            let Some(child) = folder.find(name, true) else { return Some(None) };
            folder = cached.folders.get(&child.id())?;
        }
        Some(folder.find(name, false).and_then(|child| child.file()))
    }

    fn with_room(&self, bytes: usize) -> MutexGuard<'_, Cached> {
        let mut cached = self.lock();
        if cached.bytes > CACHE_BYTES {
            *cached = Cached::default();
        }
        cached.bytes += bytes;
        cached
    }

    fn lock(&self) -> MutexGuard<'_, Cached> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The folder that `path` lies in, and its name there.
pub(super) fn split_name(path: &RepoPath) -> (&[u8], &[u8]) {
    let path = path.as_bytes();
    path.rfind_byte(b'/').map_or((b"", path), |slash| (&path[..slash], &path[slash + 1..]))
}

pub(super) fn file_mode(kind: EntryKind) -> Option<FileMode> {
    match kind {
        EntryKind::Tree => None,
        EntryKind::Blob => Some(FileMode::Regular),
        EntryKind::BlobExecutable => Some(FileMode::Executable),
        EntryKind::Link => Some(FileMode::Symlink),
        EntryKind::Commit => Some(FileMode::Submodule),
    }
}

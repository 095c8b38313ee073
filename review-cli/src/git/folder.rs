//! Parses git tree objects ("folders"), and caches the recently read ones.

use std::{
    cmp::Ordering,
    ops::Range,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use gix::{
    ObjectId,
    bstr::ByteSlice,
    hashtable::HashMap,
    objs::tree::{EntryKind, EntryMode},
};
use review_core::change::{FileMode, RepoPath};

use super::file::File;

/// The size limit of a `FolderCache`. A cache that has grown past it is emptied before the next insertion.
const CACHE_BYTES: usize = 16 << 20;
/// The mode prefix of a regular file's entry. Nearly every entry has it, so the parser checks it first.
const REGULAR: &[u8] = b"100644 ";

/// One tree object, with its entries in git's order.
#[derive(Default)]
pub(super) struct Folder {
    data: Vec<u8>,
    /// The length of an object id in bytes, which depends on the repository's hash function.
    id_bytes: usize,
    spans: Vec<EntrySpan>,
    /// The [`initial`] bits of all the entries. Most lookups are for names that are not there, such as
    /// `AGENTS.md`, and these bits answer many of them without a search.
    initials: u128,
}

/// The location of an entry's name in [`Folder::data`], and the entry's mode. The object id follows the name.
struct EntrySpan {
    name: Range<u32>,
    /// The file's mode, or `None` for a subfolder.
    mode: Option<FileMode>,
}

/// An entry of a [`Folder`].
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Child<'a> {
    pub(super) name: &'a [u8],
    /// The file's mode, or `None` for a subfolder.
    pub(super) mode: Option<FileMode>,
    id: &'a [u8],
}

/// A cache of recently parsed folders. It helps because the files with guidance for reviewers are looked up
/// in the same folders that were just read to compute the diff.
#[derive(Default)]
pub(super) struct FolderCache(Mutex<Cached>);

#[derive(Default)]
struct Cached {
    folders: HashMap<ObjectId, Arc<Folder>>,
    /// Maps each commit to its root tree.
    roots: HashMap<ObjectId, ObjectId>,
    bytes: usize,
}

impl Folder {
    /// Parses a tree object. Returns `None` if it is malformed.
    pub(super) fn parse(data: Vec<u8>, id_bytes: usize) -> Option<Self> {
        let mut spans = Vec::with_capacity(data.len() / (id_bytes + 16));
        let (mut at, mut initials) = (0, 0);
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
            initials |= initial(&data[start..end]);
            spans.push(EntrySpan { name: start as u32..end as u32, mode });
        }
        let mut folder = Self { data, id_bytes, spans: Vec::new(), initials };
        let order = |a: &EntrySpan, b: &EntrySpan| folder.child(a).order(&folder.child(b));
        if !spans.is_sorted_by(|a, b| order(a, b).is_lt()) {
            spans.sort_by(order);
            // Reject duplicate names, because a reviewer and a checkout could each pick a different file.
            spans.is_sorted_by(|a, b| order(a, b).is_lt()).then_some(())?;
        }
        folder.spans = spans;
        Some(folder)
    }

    /// Returns whether this folder contains a file or a subfolder called `name`.
    pub(super) fn has(&self, name: &[u8]) -> bool {
        self.initials & initial(name) != 0
            && self.find(name, false).or_else(|| self.find(name, true)).is_some()
    }

    pub(super) fn children(&self) -> impl Iterator<Item = Child<'_>> {
        self.spans.iter().map(|span| self.child(span))
    }

    fn child(&self, span: &EntrySpan) -> Child<'_> {
        let (start, end) = (span.name.start as usize, span.name.end as usize);
        Child {
            name: &self.data[start..end],
            mode: span.mode,
            id: &self.data[end + 1..][..self.id_bytes],
        }
    }

    pub(super) fn find(&self, name: &[u8], is_folder: bool) -> Option<Child<'_>> {
        let wanted = Child { name, mode: (!is_folder).then_some(FileMode::Regular), id: &[] };
        let at = self.spans.binary_search_by(|span| self.child(span).order(&wanted)).ok()?;
        Some(self.child(&self.spans[at]))
    }
}

impl Child<'_> {
    pub(super) fn id(&self) -> ObjectId {
        ObjectId::from_bytes_or_panic(self.id)
    }

    /// Returns the entry as a file, or `None` if it is a subfolder.
    pub(super) fn file(&self) -> Option<File> {
        Some(File::stored(self.mode?, self.id()))
    }

    /// Compares entries in git's order, in which a folder sorts as if its name ended in a slash.
    pub(super) fn order(&self, other: &Self) -> Ordering {
        // The first byte decides most comparisons, which avoids a call to `memcmp`.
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

    pub(super) fn insert(&self, id: ObjectId, mut folder: Folder) -> Arc<Folder> {
        // An object that was unpacked from a delta has a buffer of more than twice its size.
        folder.data.shrink_to_fit();
        let folder = Arc::new(folder);
        self.reserve(folder.data.capacity()).folders.insert(id, Arc::clone(&folder));
        folder
    }

    pub(super) fn insert_root(&self, commit: ObjectId, root: ObjectId) {
        self.reserve(2 * size_of::<ObjectId>()).roots.insert(commit, root);
    }

    /// Returns `true` if the cached folders prove that none of `paths` exists in `commit`. Returns `false` if
    /// one exists, or if a folder that is needed is not cached.
    pub(super) fn lacks(&self, commit: ObjectId, paths: &[RepoPath]) -> bool {
        let cached = self.lock();
        let Some(&root) = cached.roots.get(&commit) else { return false };
        let neighbours = paths.chunk_by(|a, b| split_name(a).0 == split_name(b).0);
        neighbours.into_iter().all(|paths| {
            let mut folder = cached.folders.get(&root);
            let parent = split_name(&paths[0]).0.split(|&byte| byte == b'/');
            for name in parent.filter(|name| !name.is_empty()) {
                match folder.map(|folder| folder.find(name, true)) {
                    Some(Some(child)) => folder = cached.folders.get(&child.id()),
                    Some(None) => return true,
                    None => return false,
                }
            }
            folder.is_some_and(|folder| !paths.iter().any(|path| folder.has(split_name(path).1)))
        })
    }

    /// Looks up `path` in `commit` using only cached folders. Returns `None` if a folder that is needed is
    /// not cached, and `Some(None)` if there is no such file.
    pub(super) fn find(&self, commit: ObjectId, path: &RepoPath) -> Option<Option<File>> {
        let (cached, (parent, name)) = (self.lock(), split_name(path));
        let mut folder = cached.folders.get(cached.roots.get(&commit)?)?;
        for name in parent.split(|&byte| byte == b'/').filter(|name| !name.is_empty()) {
            let Some(child) = folder.find(name, true) else { return Some(None) };
            folder = cached.folders.get(&child.id())?;
        }
        Some(folder.find(name, false).and_then(|child| child.file()))
    }

    /// Locks the cache and adds `bytes` to its size. The cache is emptied first if it is over its limit.
    fn reserve(&self, bytes: usize) -> MutexGuard<'_, Cached> {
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

/// Returns one bit that stands for the first byte of `name`.
fn initial(name: &[u8]) -> u128 {
    1 << (name.first().unwrap_or(&0) % 128)
}

/// Splits `path` into its parent folder and its file name.
pub(super) fn split_name(path: &RepoPath) -> (&[u8], &[u8]) {
    let path = path.as_bytes();
    path.rfind_byte(b'/').map_or((b"", path), |slash| (&path[..slash], &path[slash + 1..]))
}

/// Converts the kind of a tree entry to a file mode. Returns `None` for a subfolder.
pub(super) fn file_mode(kind: EntryKind) -> Option<FileMode> {
    match kind {
        EntryKind::Tree => None,
        EntryKind::Blob => Some(FileMode::Regular),
        EntryKind::BlobExecutable => Some(FileMode::Executable),
        EntryKind::Link => Some(FileMode::Symlink),
        EntryKind::Commit => Some(FileMode::Submodule),
    }
}

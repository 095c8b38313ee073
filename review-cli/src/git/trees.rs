//! Looks up paths in git trees, lists trees and compares them.

use std::{cmp::Ordering, sync::Arc};

use gix::{ObjectId, objs::Kind};
use review_core::{change::RepoPath, source::SourceError::Precondition};

use super::{
    Result,
    file::{Delta, File},
    folder::{Folder, split_name},
    unreadable,
    worker::{LastFolder, Worker},
};

/// The maximum number of paths in one walk. A few small trees that refer to each other repeatedly can expand
/// to billions of files.
const MAX_PATHS: usize = 1_000_000;
/// The maximum length of a folder's path. A walk fails if it reaches a folder with a longer path.
const MAX_PATH_BYTES: usize = 4096;

/// A folder that differs between two trees. `prefix` is its path, which is empty or ends in a slash.
struct FolderPair {
    prefix: Vec<u8>,
    old: Option<ObjectId>,
    new: Option<ObjectId>,
}

/// An entry that differs between two folders: a changed file, or a subfolder that still has to be compared.
enum Difference {
    File(Delta),
    Folder(FolderPair),
}

impl Worker {
    /// Returns the root tree of `commit`. `commit` may itself be a tree id, which is how the result of an
    /// automatic merge is identified.
    pub(super) fn root(&self, commit: Option<ObjectId>) -> Result<Option<ObjectId>> {
        let (Some(commit), cache) = (commit, self.repository.folders()) else { return Ok(None) };
        if let Some(root) = cache.root(commit) {
            return Ok(Some(root));
        }
        let root = match self.object(commit, Kind::Commit) {
            Err(_) if self.object(commit, Kind::Tree).is_ok() => commit,
            data => gix::objs::CommitRefIter::from_bytes(&data?, commit.kind())
                .tree_id()
                .map_err(unreadable)?,
        };
        cache.insert_root(commit, root);
        Ok(Some(root))
    }

    /// Returns the parsed tree object `id`, from the cache if possible. `None` gives an empty folder.
    pub(super) fn folder(&self, id: Option<ObjectId>) -> Result<Arc<Folder>> {
        let (Some(id), cache) = (id, self.repository.folders()) else { return Ok(Arc::default()) };
        cache.folder(id).map_or_else(|| Ok(cache.insert(id, self.parse_folder(id)?)), Ok)
    }

    fn parse_folder(&self, id: ObjectId) -> Result<Folder> {
        let malformed = || unreadable(format!("the tree {id} is malformed; run `git fsck`"));
        Folder::parse(self.object(id, Kind::Tree)?, id.as_bytes().len()).ok_or_else(malformed)
    }

    pub(super) fn find_file(
        &self,
        root: Option<ObjectId>,
        path: &RepoPath,
    ) -> Result<Option<File>> {
        let (folder, name) = self.parent_folder(root, path)?;
        Ok(folder.find(name, false).and_then(|child| child.file()))
    }

    /// Whether `path` is a file or a folder.
    pub(super) fn exists(&self, root: Option<ObjectId>, path: &RepoPath) -> Result<bool> {
        let (folder, name) = self.parent_folder(root, path)?;
        Ok(folder.has(name))
    }

    /// Returns the parent folder of `path`, and the last component of `path`. The folder is empty if it does
    /// not exist.
    fn parent_folder<'a>(
        &self,
        root: Option<ObjectId>,
        path: &'a RepoPath,
    ) -> Result<(Arc<Folder>, &'a [u8])> {
        let (parent, name) = split_name(path);
        let mut last = self.last_folder.borrow_mut();
        if (last.root, &*last.path) != (root, parent) {
            let folder = self.folder(self.find_folder(root, parent)?)?;
            *last = LastFolder { root, path: parent.into(), folder };
        }
        Ok((Arc::clone(&last.folder), name))
    }

    /// Returns the tree id of the folder at `path`, starting from the tree `at`.
    pub(super) fn find_folder(
        &self,
        mut at: Option<ObjectId>,
        path: &[u8],
    ) -> Result<Option<ObjectId>> {
        for name in path.split(|&byte| byte == b'/').filter(|name| !name.is_empty()) {
            at = self.folder(at)?.find(name, true).map(|child| child.id());
        }
        Ok(at)
    }

    /// Returns every file under `folder`, recursively. `prefix` is the folder's own path.
    pub(super) fn files(
        &self,
        prefix: &[u8],
        folder: Option<ObjectId>,
    ) -> Result<Vec<(RepoPath, File)>> {
        let added = self.descend(FolderPair { prefix: prefix.to_vec(), old: None, new: folder })?;
        Ok(added.into_iter().filter_map(|delta| Some((delta.path, delta.new?))).collect())
    }

    /// Returns the files that differ between two commits, sorted by path.
    pub(super) fn compare(
        &self,
        old: Option<ObjectId>,
        new: Option<ObjectId>,
    ) -> Result<Vec<Delta>> {
        if old == new {
            return Ok(Vec::new());
        }
        let mut deltas = self.descend(FolderPair {
            prefix: Vec::new(),
            old: self.root(old)?,
            new: self.root(new)?,
        })?;
        deltas.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(deltas)
    }

    /// Compares two folders recursively, one depth level at a time.
    fn descend(&self, top: FolderPair) -> Result<Vec<Delta>> {
        let (mut deltas, mut level) = (Vec::new(), vec![top]);
        let budget = PathBudget::default();
        while !level.is_empty() {
            self.fetch(level.iter().flat_map(|pair| [pair.old, pair.new]).flatten());
            let differences = self.flat_map(&level, |worker, pair| {
                let found = worker.differences(pair)?;
                budget.spend(found.len(), pair.prefix.len()).map(|()| found)
            })?;
            level.clear();
            for difference in differences {
                match difference {
                    Difference::File(delta) => deltas.push(delta),
                    Difference::Folder(pair) => level.push(pair),
                }
            }
        }
        Ok(deltas)
    }

    /// Compares the direct entries of two folders.
    fn differences(&self, pair: &FolderPair) -> Result<Vec<Difference>> {
        // Cache only the old side. Guidance files are later looked up in the trusted commit (usually the
        // base's tip), which has mostly the same folders.
        let old = self.folder(pair.old)?;
        let new = pair.new.map(|id| self.parse_folder(id)).transpose()?.unwrap_or_default();
        let (mut olds, mut news) = (old.children().peekable(), new.children().peekable());
        let mut found = Vec::new();
        loop {
            let (order, child) = match (olds.peek(), news.peek()) {
                (Some(old), Some(new)) if old == new => {
                    (_, _) = (olds.next(), news.next());
                    continue;
                }
                (Some(old), Some(new)) if old.order(new).is_le() => (old.order(new), *old),
                (_, Some(new)) => (Ordering::Greater, *new),
                (Some(old), None) => (Ordering::Less, *old),
                (None, None) => return Ok(found),
            };
            let (old, new) = (olds.next_if(|_| order.is_le()), news.next_if(|_| order.is_ge()));
            found.push(if child.mode.is_some() {
                let path = to_repo_path([&pair.prefix, child.name].concat())?;
                Difference::File(Delta::new(
                    path,
                    old.and_then(|old| old.file()),
                    new.and_then(|new| new.file()),
                ))
            } else {
                let prefix = [&pair.prefix, child.name, b"/"].concat();
                Difference::Folder(FolderPair {
                    prefix,
                    old: old.map(|old| old.id()),
                    new: new.map(|new| new.id()),
                })
            });
        }
    }
}

/// Counts the paths that a walk over trees has visited, to enforce [`MAX_PATHS`].
#[derive(Default)]
pub(super) struct PathBudget(std::sync::atomic::AtomicUsize);

impl PathBudget {
    /// Counts `paths` more entries in a folder whose path is `prefix_bytes` long. Fails if a limit is
    /// exceeded.
    pub(super) fn spend(&self, paths: usize, prefix_bytes: usize) -> Result<()> {
        if prefix_bytes > MAX_PATH_BYTES {
            return Err(Precondition(format!(
                "a folder's path is longer than the limit of {MAX_PATH_BYTES} bytes"
            )));
        }
        // Long paths cost more, so that the limit also bounds memory use.
        let cost = paths * (1 + prefix_bytes / 256);
        if self.0.fetch_add(cost, std::sync::atomic::Ordering::Relaxed) + cost > MAX_PATHS {
            return Err(Precondition(format!(
                "a tree has more files and folders than the limit of {MAX_PATHS}"
            )));
        }
        Ok(())
    }
}

pub(super) fn to_repo_path(path: impl Into<Vec<u8>>) -> Result<RepoPath> {
    RepoPath::new(path).map_err(unreadable)
}

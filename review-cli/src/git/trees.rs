//! Git's trees: looking a path up, listing and comparing.

use std::{cmp::Ordering, sync::Arc};

use gix::{ObjectId, objs::Kind};
use review_core::{change::RepoPath, source::SourceError::Precondition};

use super::{
    Result,
    file::{Delta, File},
    folder::{Folder, split_name},
    unreadable,
    worker::{Home, Worker},
};

/// A few small trees that name each other can stand for billions of files.
const MAX_PATHS: usize = 1_000_000;
const MAX_PATH_BYTES: usize = 4096;

/// A folder that differs between two trees. Its `prefix` is empty or ends in a slash.
struct Pair {
    prefix: Vec<u8>,
    old: Option<ObjectId>,
    new: Option<ObjectId>,
}

enum Difference {
    File(Delta),
    Folder(Pair),
}

impl Worker {
    /// The top folder of `commit`. A merge that was never committed is named by its tree.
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
        cache.keep_root(commit, root);
        Ok(Some(root))
    }

    pub(super) fn folder(&self, id: Option<ObjectId>) -> Result<Arc<Folder>> {
        let (Some(id), cache) = (id, self.repository.folders()) else { return Ok(Arc::default()) };
        cache.folder(id).map_or_else(|| Ok(cache.keep(id, self.parse_folder(id)?)), Ok)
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
        let (folder, name) = self.home(root, path)?;
        Ok(folder.find(name, false).and_then(|child| child.file()))
    }

    /// Whether `path` is a file or a folder.
    pub(super) fn exists(&self, root: Option<ObjectId>, path: &RepoPath) -> Result<bool> {
        let (folder, name) = self.home(root, path)?;
        Ok(folder.has(name))
    }

    /// The folder that `path` would lie in, and its name there.
    fn home<'a>(
        &self,
        root: Option<ObjectId>,
        path: &'a RepoPath,
    ) -> Result<(Arc<Folder>, &'a [u8])> {
        let (above, name) = split_name(path);
        let mut last = self.last_home.borrow_mut();
        if (last.root, &*last.path) != (root, above) {
            let folder = self.folder(self.find_folder(root, above)?)?;
            *last = Home { root, path: above.into(), folder };
        }
        Ok((Arc::clone(&last.folder), name))
    }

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

    /// Every file beneath `folder`, whose own path is `prefix`.
    pub(super) fn files(
        &self,
        prefix: &[u8],
        folder: Option<ObjectId>,
    ) -> Result<Vec<(RepoPath, File)>> {
        let added = self.descend(Pair { prefix: prefix.to_vec(), old: None, new: folder })?;
        Ok(added.into_iter().filter_map(|delta| Some((delta.path, delta.new?))).collect())
    }

    /// The files that differ between two commits, by path.
    pub(super) fn compare(
        &self,
        old: Option<ObjectId>,
        new: Option<ObjectId>,
    ) -> Result<Vec<Delta>> {
        if old == new {
            return Ok(Vec::new());
        }
        let mut deltas =
            self.descend(Pair { prefix: Vec::new(), old: self.root(old)?, new: self.root(new)? })?;
        deltas.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(deltas)
    }

    fn descend(&self, top: Pair) -> Result<Vec<Delta>> {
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

    fn differences(&self, pair: &Pair) -> Result<Vec<Difference>> {
        // Only the old side is worth keeping: the trusted commit shares most of it.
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
                let path = checked([&pair.prefix, child.name].concat())?;
                Difference::File(Delta::new(
                    path,
                    old.and_then(|old| old.file()),
                    new.and_then(|new| new.file()),
                ))
            } else {
                let prefix = [&pair.prefix, child.name, b"/"].concat();
                Difference::Folder(Pair {
                    prefix,
                    old: old.map(|old| old.id()),
                    new: new.map(|new| new.id()),
                })
            });
        }
    }
}

/// Bounds a walk over trees.
#[derive(Default)]
pub(super) struct PathBudget(std::sync::atomic::AtomicUsize);

impl PathBudget {
    pub(super) fn spend(&self, paths: usize, prefix_bytes: usize) -> Result<()> {
        if prefix_bytes > MAX_PATH_BYTES {
            return Err(Precondition(format!(
                "a folder's path is longer than the limit of {MAX_PATH_BYTES} bytes"
            )));
        }
        // Long names count for more, so that memory is bounded too.
        let cost = paths * (1 + prefix_bytes / 256);
        if self.0.fetch_add(cost, std::sync::atomic::Ordering::Relaxed) + cost > MAX_PATHS {
            return Err(Precondition(format!(
                "a tree has more files and folders than the limit of {MAX_PATHS}"
            )));
        }
        Ok(())
    }
}

pub(super) fn checked(path: impl Into<Vec<u8>>) -> Result<RepoPath> {
    RepoPath::new(path).map_err(unreadable)
}

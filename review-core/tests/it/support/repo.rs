use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex, MutexGuard},
};

use review_core::{
    async_trait,
    change::{CommitId, Diff, Entry, FileDiff, FileMode, Pins, RepoPath, Side, Sides},
    source::Change,
    source::{Blob, Snapshot, Source, SourceError, Tree},
    workspace::{ChangeKind, FileState, Manifest, ManifestEntry, Mismatch, MismatchKind, Step},
};

pub(crate) const TRUSTED: char = 'a';
pub(crate) const MERGE_BASE: char = 'b';
pub(crate) const HEAD: char = 'c';

/// The commit whose id is forty times `digit`.
pub(crate) fn commit(digit: char) -> CommitId {
    digit.to_string().repeat(40).parse().unwrap()
}

pub(crate) fn path(text: &str) -> RepoPath {
    text.parse().unwrap()
}

/// A source made of three file maps. Clones share them, so a test can edit a running review's.
#[derive(Clone, Default)]
pub(crate) struct Repo(Arc<Mutex<State>>);

type Amend = dyn Fn(&mut Change) + Send + Sync;

#[derive(Default)]
struct State {
    files: Files,
    /// The old name of each new one.
    renames: BTreeMap<RepoPath, RepoPath>,
    is_work_tree: bool,
    amendments: Vec<Arc<Amend>>,
}

#[derive(Clone, Default)]
struct Files {
    trees: HashMap<Tree, BTreeMap<RepoPath, Blob>>,
    unreadable: Vec<(Tree, RepoPath)>,
}

impl Repo {
    /// One edit: line 2 of `calc.py` now divides by a length.
    pub(crate) fn sample() -> Self {
        Self::default().edit(
            "calc.py",
            "def mean(xs):\n    return 0\n",
            "def mean(xs):\n    return sum(xs) / len(xs)\n",
        )
    }

    /// A file of any mode, in `trees` alone.
    pub(crate) fn put(
        self,
        trees: &[Tree],
        name: &str,
        mode: FileMode,
        bytes: impl AsRef<[u8]>,
    ) -> Self {
        for &tree in trees {
            let blob = Blob::new(mode, bytes.as_ref());
            self.state().files.trees.entry(tree).or_default().insert(path(name), blob);
        }
        self
    }

    /// A file that the change leaves alone.
    pub(crate) fn keep(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.put(&[Tree::Trusted, Tree::Old, Tree::New], name, FileMode::Regular, bytes)
    }

    /// A file that the base gained after the change branched off.
    pub(crate) fn trusted(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.put(&[Tree::Trusted], name, FileMode::Regular, bytes)
    }

    pub(crate) fn add(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.put(&[Tree::New], name, FileMode::Regular, bytes)
    }

    pub(crate) fn delete(self, name: &str, bytes: impl AsRef<[u8]>) -> Self {
        self.put(&[Tree::Trusted, Tree::Old], name, FileMode::Regular, bytes)
    }

    pub(crate) fn edit(self, name: &str, old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Self {
        self.delete(name, old).add(name, new)
    }

    pub(crate) fn rename(
        self,
        from: &str,
        to: &str,
        old: impl AsRef<[u8]>,
        new: impl AsRef<[u8]>,
    ) -> Self {
        self.state().renames.insert(path(to), path(from));
        self.delete(from, old).add(to, new)
    }

    /// Makes every read of this file fail.
    pub(crate) fn unreadable(self, tree: Tree, name: &str) -> Self {
        self.state().files.unreadable.push((tree, path(name)));
        self
    }

    /// Makes the new side uncommitted work, with a manifest.
    pub(crate) fn work_tree(self) -> Self {
        self.state().is_work_tree = true;
        self
    }

    /// Edits every later capture: its title, threads, dismissals and so on.
    pub(crate) fn with(self, amend: impl Fn(&mut Change) + Send + Sync + 'static) -> Self {
        self.state().amendments.push(Arc::new(amend));
        self
    }

    /// Writes to the new side, as a person or a repairer would.
    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        self.clone().add(name, bytes);
    }

    pub(crate) fn remove(&self, name: &str) {
        self.state().files.trees.entry(Tree::New).or_default().remove(&path(name));
    }

    pub(crate) fn change(&self) -> Change {
        let state = self.state();
        let diff = state.diff();
        let pins = Pins::new(commit(TRUSTED), commit(MERGE_BASE), commit(HEAD));
        let manifest = state.is_work_tree.then(|| state.manifest(&diff));
        let mut change = Change::new(pins, diff, Arc::new(state.files.clone()));
        change.manifest = manifest;
        let amendments = state.amendments.clone();
        drop(state);
        amendments.iter().for_each(|amend| amend(&mut change));
        change
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

#[async_trait]
impl Source for Repo {
    async fn capture(&self) -> Result<Change, SourceError> {
        Ok(self.change())
    }

    async fn drift(&self, captured: &Change) -> Result<Vec<Mismatch>, SourceError> {
        let now = self.change();
        if let (Some(then), Some(now)) = (&captured.manifest, &now.manifest) {
            return Ok(then.verify(now));
        }
        let (then, now) = (captured.diff.packet_sha256(), now.diff.packet_sha256());
        Ok(Vec::from_iter(
            (then != now).then(|| Mismatch::new(MismatchKind::Stale, "HEAD", then, now)),
        ))
    }
}

impl State {
    fn diff(&self) -> Diff {
        let files = &self.files;
        let names: BTreeSet<_> = files.names(Tree::Old).chain(files.names(Tree::New)).collect();
        let moved_away = |name| self.renames.values().any(|from| from == name);
        let changed = names.into_iter().filter(|name| !moved_away(*name)).filter_map(|name| {
            let old_name = self.renames.get(name).unwrap_or(name);
            let (old, new) = (files.get(Tree::Old, old_name), files.get(Tree::New, name));
            let entry = |name: &RepoPath, blob: &Blob| Entry::new(name.clone(), blob.mode);
            let sides = Sides::new(
                old.map(|blob| entry(old_name, blob)),
                new.map(|blob| entry(name, blob)),
            )?;
            let [old_bytes, new_bytes] = [old, new].map(|blob| blob.map_or(&[][..], |b| &b.bytes));
            (old != new || old_name != name).then(|| FileDiff::between(sides, old_bytes, new_bytes))
        });
        Diff::new(changed.collect())
    }

    fn manifest(&self, diff: &Diff) -> Manifest {
        let entry = |file: &FileDiff| {
            let blob = self.files.get(Tree::New, file.path());
            let kind = match (file.entry(Side::Old), blob) {
                (None, _) => ChangeKind::Untracked,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            let step = Step::new(kind, blob.map(|blob| FileState::of(blob.mode, &blob.bytes)));
            let mut entry = ManifestEntry::new(file.path().clone(), step.clone());
            entry.unstaged = Some(step);
            entry
        };
        let entries = diff.files().iter().map(entry).collect();
        Manifest::new(Some(commit('0')), Some(commit(MERGE_BASE)), entries).unwrap()
    }
}

impl Files {
    fn get(&self, tree: Tree, path: &RepoPath) -> Option<&Blob> {
        self.trees.get(&tree)?.get(path)
    }

    fn names(&self, tree: Tree) -> impl Iterator<Item = &RepoPath> {
        self.trees.get(&tree).into_iter().flat_map(BTreeMap::keys)
    }
}

#[async_trait]
impl Snapshot for Files {
    async fn read(
        &self,
        tree: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        if self.unreadable.contains(&(tree, path.clone())) {
            return Err(SourceError::Unavailable("the disk failed".into()));
        }
        match self.get(tree, path) {
            Some(blob) if blob.bytes.len() > limit => Err(SourceError::TooLarge { limit }),
            blob => Ok(blob.cloned()),
        }
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        let files = self.trees.get(&tree).into_iter().flatten();
        let within = files.filter(|(path, _)| folder.is_none_or(|folder| path.is_within(folder)));
        Ok(within.map(|(path, blob)| Entry::new(path.clone(), blob.mode)).collect())
    }
}

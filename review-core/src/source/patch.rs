//! A diff or a mailed series, on top of the files that it was made for.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use async_trait::async_trait;

use super::{
    Blob, Change, CommitDiff, MAX_FILE_BYTES, Memory, PatchError, PathFilter, Snapshot, Source,
    SourceError, Tree, VersionControl, Visitor,
};
use crate::{
    change::{
        CommitId, Content, Diff, Entry, FileDiff, FileMode, Mail, Pins, RepoPath, Side, Sides,
        with_unix_line_ends,
    },
    encoding,
    workspace::Mismatch,
};

/// How many bytes are compared, to place all hunks. A patch that needs more does not fit.
const MAX_EFFORT: usize = 256 << 20;

/// A diff, or a series of them as `git format-patch` writes it.
///
/// As a [`Source`] it is the diff alone. [`Patch::applied_to`] gives a reviewer the files too.
#[derive(Clone, Debug)]
pub struct Patch(Arc<[Mail]>);

impl Patch {
    /// Reads any form that [`Diff::parse`] does, also if it was saved with CRLF or as UTF-16.
    /// One that changes no file is refused, as it is more often a failed download than a change.
    pub fn parse(patch: impl AsRef<[u8]>) -> Result<Self, PatchError> {
        match Mail::parse_all(&with_unix_line_ends(&encoding::from_utf16(patch.as_ref())))? {
            mails if mails.is_empty() => Err(PatchError::Empty),
            mails => Ok(Self(mails.into())),
        }
    }

    /// The change that it makes to the old side of `base`, whose commits are `pins`.
    pub async fn applied_to(
        &self,
        base: Arc<dyn Snapshot>,
        pins: Pins,
    ) -> Result<Change, PatchError> {
        let mut work = Work { base: &*base, edits: BTreeMap::new(), effort: MAX_EFFORT };
        for Mail { files, copies, .. } in &*self.0 {
            // A copy is of the file as it was before this mail.
            let (copied, others): (Vec<_>, _) =
                files.iter().partition(|it| copies.contains(it.path()));
            for file in [copied, others].concat() {
                work.apply(file, copies.contains(file.path())).await?;
            }
        }
        let (diff, edits) = (work.diff().await?, work.edits);
        let edits = edits.into_iter().map(|(path, edit)| (path, edit.map(|edit| edit.content)));
        let (trusted, edits) = (Arc::clone(&base), edits.collect());
        Ok(self.change(
            pins,
            diff,
            Overlay { trusted, base, new: Tree::Old, edits, patch: self.clone() },
        ))
    }

    /// The diff alone, under the guidance and policy of `trusted`, whose commits are `pins`.
    pub fn alone(&self, trusted: Arc<dyn Snapshot>, pins: Pins) -> Result<Change, PatchError> {
        let Change { diff, snapshot: base, degraded, .. } =
            Memory::from_hunks(self.files().cloned())?.change();
        let overlay =
            Overlay { trusted, base, new: Tree::New, edits: BTreeMap::new(), patch: self.clone() };
        Ok(Change { degraded, ..self.change(pins, diff, overlay) })
    }

    /// Every path that it changes, by its old and its new name.
    pub fn paths(&self) -> Vec<RepoPath> {
        let entries = self.files().flat_map(FileDiff::entries);
        BTreeSet::from_iter(entries.map(|entry| entry.path.clone())).into_iter().collect()
    }

    fn files(&self) -> impl Iterator<Item = &FileDiff> {
        self.0.iter().flat_map(|mail| &mail.files)
    }

    fn change(&self, pins: Pins, diff: Diff, overlay: Overlay) -> Change {
        let commits = self.0.iter().rev().filter_map(|mail| mail.commit.clone()).collect();
        Change { commits, ..Change::new(pins, diff, Arc::new(overlay)) }
    }
}

#[async_trait]
impl Source for Patch {
    async fn capture(&self) -> Result<Change, SourceError> {
        Ok(self.alone(Arc::new(Memory::new()), Pins::default())?)
    }

    async fn drift(&self, _: &Change) -> Result<Vec<Mismatch>, SourceError> {
        Ok(Vec::new())
    }
}

/// The files that the series has touched so far. `None` is one that it removed.
struct Work<'a> {
    base: &'a dyn Snapshot,
    edits: BTreeMap<RepoPath, Option<Edited>>,
    effort: usize,
}

#[derive(Clone)]
struct Edited {
    /// What it was in the base.
    origin: Option<Entry>,
    content: File,
}

/// A file's content, or the patch's word that it is binary.
type File = Result<Blob, Box<FileDiff>>;

impl Work<'_> {
    async fn apply(&mut self, file: &FileDiff, is_copy: bool) -> Result<(), PatchError> {
        let misfit = || PatchError::Misfit(file.path().clone());
        let (old, new) = (file.entry(Side::Old), file.entry(Side::New));
        let before = match old {
            Some(old) => Some(self.take(&old.path).await?.ok_or_else(misfit)?),
            None => None,
        };
        if let Some(old) = old.filter(|_| is_copy) {
            self.edits.insert(old.path.clone(), before.clone());
        }
        let (origin, before) =
            before.map(|it| (it.origin.filter(|_| !is_copy), it.content)).unzip();
        let is_text = matches!(file.content(), Content::Text(_));
        let after = match &before {
            Some(Ok(blob)) if is_text => {
                Some(file.apply(&blob.bytes, &mut self.effort).ok_or_else(misfit)?)
            }
            None if is_text => Some(file.apply(b"", &mut self.effort).ok_or_else(misfit)?),
            _ => None,
        };
        let Some(new) = new else {
            // A deletion has to remove every line, or show none, as with `git diff
            // --irreversible-delete`.
            let is_whole = file.hunks().is_empty() || after.is_none_or(|rest| rest.is_empty());
            return is_whole.then_some(()).ok_or_else(misfit);
        };
        if self.take(&new.path).await?.is_some() {
            return Err(misfit());
        }
        // The file keeps its mode unless the patch changes it, as a plain diff states none.
        let mode = match (&before, old) {
            (Some(Ok(blob)), Some(old)) if old.mode == new.mode => blob.mode,
            _ => new.mode,
        };
        let content = match (after, before) {
            (Some(bytes), _) => Ok(Blob::new(mode, bytes)),
            // No later edit makes known what a binary patch has put there.
            (None, Some(Err(binary))) => Err(binary),
            (None, _) => Err(file.clone().into()),
        };
        self.edits.insert(new.path.clone(), Some(Edited { origin: origin.flatten(), content }));
        Ok(())
    }

    /// Removes the file at `path`, and returns it.
    async fn take(&mut self, path: &RepoPath) -> Result<Option<Edited>, SourceError> {
        if let Some(edited) = self.edits.insert(path.clone(), None) {
            return Ok(edited);
        }
        let blob = self.base.read(Tree::Old, path, MAX_FILE_BYTES).await?;
        let origin = |blob: &Blob| Some(Entry::new(path.clone(), blob.mode));
        Ok(blob.map(|blob| Edited { origin: origin(&blob), content: Ok(blob) }))
    }

    async fn diff(&self) -> Result<Diff, SourceError> {
        let edited = self.edits.iter().filter_map(|(path, edit)| Some((path, edit.as_ref()?)));
        let origins = edited.clone().filter_map(|(_, edit)| edit.origin.as_ref());
        let kept = BTreeSet::from_iter(origins.map(|origin| &origin.path));
        let read = |path| self.base.read(Tree::Old, path, MAX_FILE_BYTES);
        let mut files = Vec::new();
        for path in self.edits.keys().filter(|path| !kept.contains(path)) {
            if let Some(Blob { mode, bytes }) = read(path).await? {
                let sides = Sides::Deleted(Entry::new(path.clone(), mode));
                files.push(FileDiff::between(sides, &bytes, b""));
            }
        }
        for (path, Edited { origin, content }) in edited {
            let new = Entry::new(path.clone(), mode_of(content));
            let before = match origin {
                Some(origin) => read(&origin.path).await?.map(|blob| blob.bytes),
                None => None,
            };
            let is_in_place = origin.as_ref() == Some(&new);
            let sides = match origin.clone() {
                Some(old) => Sides::Changed { old, new },
                None => Sides::Added(new),
            };
            files.push(match content {
                Ok(after) if is_in_place && before.as_ref() == Some(&after.bytes) => continue,
                Ok(after) => FileDiff::between(sides, &before.unwrap_or_default(), &after.bytes),
                Err(binary) => FileDiff::new(sides, binary.content().clone()),
            });
        }
        Ok(Diff::new(files))
    }
}

fn mode_of(file: &File) -> FileMode {
    match file {
        Ok(blob) => blob.mode,
        Err(binary) => binary.entries().last().map_or(FileMode::Regular, |it| it.mode),
    }
}

/// The files of `base`, with `edits` on the new side.
struct Overlay {
    trusted: Arc<dyn Snapshot>,
    base: Arc<dyn Snapshot>,
    /// The tree of `base` that lies under the edits.
    new: Tree,
    edits: BTreeMap<RepoPath, Option<File>>,
    patch: Patch,
}

impl Overlay {
    fn under(&self, tree: Tree) -> (&dyn Snapshot, Tree) {
        match tree {
            Tree::Trusted => (&*self.trusted, tree),
            Tree::Old => (&*self.base, tree),
            Tree::New => (&*self.base, self.new),
        }
    }

    fn edited(&self, tree: Tree, folder: Option<&RepoPath>) -> Vec<(Entry, &File)> {
        let is_wanted =
            |path: &RepoPath| tree == Tree::New && folder.is_none_or(|it| path.is_within(it));
        let edits = self.edits.iter().filter(|(path, _)| is_wanted(path));
        let files = edits.filter_map(|(path, file)| Some((path, file.as_ref()?)));
        files.map(|(path, file)| (Entry::new(path.clone(), mode_of(file)), file)).collect()
    }
}

#[async_trait]
impl Snapshot for Overlay {
    async fn read(
        &self,
        tree: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        let (base, under) = self.under(tree);
        match self.edits.get(path).filter(|_| tree == Tree::New) {
            None => base.read(under, path, limit).await,
            Some(None) => Ok(None),
            Some(Some(Ok(blob))) if blob.bytes.len() > limit => {
                Err(SourceError::TooLarge { limit })
            }
            Some(Some(Ok(blob))) => Ok(Some(blob.clone())),
            Some(Some(Err(_))) => {
                Err(SourceError::Precondition("a binary patch is not applied".into()))
            }
        }
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        let (base, under) = self.under(tree);
        let mut entries = base.list(under, folder).await?;
        entries.retain(|entry| tree != Tree::New || !self.edits.contains_key(&entry.path));
        entries.extend(self.edited(tree, folder).into_iter().map(|(entry, _)| entry));
        Ok(entries)
    }

    async fn scan(
        &self,
        tree: Tree,
        folder: Option<&RepoPath>,
        wanted: PathFilter,
        visit: Visitor,
    ) -> Result<(), SourceError> {
        for (entry, file) in self.edited(tree, folder) {
            if let Ok(blob) = file
                && wanted(&entry.path)
                && visit(&entry, &blob.bytes).is_break()
            {
                return Ok(());
            }
        }
        let edited = BTreeSet::from_iter(self.edits.keys().filter(|_| tree == Tree::New).cloned());
        let untouched = move |path: &RepoPath| !edited.contains(path) && wanted(path);
        let (base, under) = self.under(tree);
        base.scan(under, folder, Arc::new(untouched), visit).await
    }

    fn as_version_control(&self) -> Option<&dyn VersionControl> {
        Some(self)
    }
}

#[async_trait]
impl VersionControl for Overlay {
    async fn commit_diff(&self, commit: &CommitId) -> Result<CommitDiff, SourceError> {
        let is_it = |mail: &&Mail| mail.commit.as_ref().is_some_and(|it| it.id == *commit);
        let files = self.patch.0.iter().filter(is_it).flat_map(|mail| mail.files.clone());
        let diff = Diff::new(files.collect());
        Ok(CommitDiff { against_parents: vec![diff], gap: None })
    }
}

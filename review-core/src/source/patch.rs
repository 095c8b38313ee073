//! Builds a change from a diff or a `git format-patch` series, optionally by applying it to existing files.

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

/// The maximum number of bytes to compare while searching for the positions of all hunks. A patch that needs
/// more comparisons is treated as not applying.
const MAX_COMPARED_BYTES: usize = 256 << 20;

/// A diff, or a series of diffs as `git format-patch` writes them.
///
/// When a `Patch` is used directly as a [`Source`], the reviewer sees only the diff. Use
/// [`Patch::applied_to`] to let the reviewer read the complete files too.
#[derive(Clone, Debug)]
pub struct Patch(Arc<[Mail]>);

impl Patch {
    /// Parses a patch in any format that [`Diff::parse`] accepts. The patch may have CRLF line endings or be
    /// encoded as UTF-16.
    ///
    /// A patch that changes no file is an error, because an empty patch is usually a failed download.
    pub fn parse(patch: impl AsRef<[u8]>) -> Result<Self, PatchError> {
        match Mail::parse_all(&with_unix_line_ends(&encoding::decode_utf16(patch.as_ref())))? {
            mails if mails.is_empty() => Err(PatchError::Empty),
            mails => Ok(Self(mails.into())),
        }
    }

    /// Applies the patch in memory to the old side of `base`, and returns the resulting change. `pins` holds
    /// the ids of the commits that `base` reads from.
    pub async fn applied_to(
        &self,
        base: Arc<dyn Snapshot>,
        pins: Pins,
    ) -> Result<Change, PatchError> {
        let mut patcher =
            Patcher { base: &*base, edits: BTreeMap::new(), comparison_budget: MAX_COMPARED_BYTES };
        for Mail { files, copies, .. } in &*self.0 {
            // Copies are applied first, because they copy a file as it was before this patch of the series.
            let (copied, others): (Vec<_>, _) =
                files.iter().partition(|it| copies.contains(it.path()));
            for file in [copied, others].concat() {
                patcher.apply(file, copies.contains(file.path())).await?;
            }
        }
        let (diff, edits) = (patcher.diff().await?, patcher.edits);
        let edits = edits.into_iter().map(|(path, edit)| (path, edit.map(|edit| edit.content)));
        let (trusted, edits) = (Arc::clone(&base), edits.collect());
        Ok(self.change(
            pins,
            diff,
            Overlay { trusted, base, new: Tree::Old, edits, patch: self.clone() },
        ))
    }

    /// Returns a change that has only the diff, without the complete files. Guidance and policy are read from
    /// the snapshot `trusted`. `pins` holds the ids of the commits that this snapshot reads from.
    pub fn alone(&self, trusted: Arc<dyn Snapshot>, pins: Pins) -> Result<Change, PatchError> {
        let Change { diff, snapshot: base, degraded, .. } =
            Memory::from_hunks(self.files().cloned())?.change();
        let overlay =
            Overlay { trusted, base, new: Tree::New, edits: BTreeMap::new(), patch: self.clone() };
        Ok(Change { degraded, ..self.change(pins, diff, overlay) })
    }

    /// Returns every path that the patch changes, including both paths of a renamed file.
    pub fn paths(&self) -> Vec<RepoPath> {
        let entries = self.files().flat_map(FileDiff::entries);
        BTreeSet::from_iter(entries.map(|entry| entry.path.clone())).into_iter().collect()
    }

    fn files(&self) -> impl Iterator<Item = &FileDiff> {
        self.0.iter().flat_map(|mail| &mail.files)
    }

    /// Builds a change from `diff` and the files in `overlay`, with the commits of this patch series.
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

/// Applies the patches of a series to `base`, in memory.
struct Patcher<'a> {
    base: &'a dyn Snapshot,
    /// The files that the series has touched so far. `None` marks a removed file.
    edits: BTreeMap<RepoPath, Option<Edited>>,
    /// The number of bytes that may still be compared to locate hunks.
    comparison_budget: usize,
}

/// A file after the patches that have been applied so far.
#[derive(Clone)]
struct Edited {
    /// The file's path and mode in the base. `None` for a file that the series added or created as a copy.
    origin: Option<Entry>,
    content: PatchedContent,
}

/// A file's content. Binary patches are not applied, so after one the content is unknown, and `Err` holds
/// that patch's diff instead.
type PatchedContent = Result<Blob, Box<FileDiff>>;

impl Patcher<'_> {
    /// Applies the diff of one file. If `is_copy` is set, the file at the old path remains.
    async fn apply(&mut self, file: &FileDiff, is_copy: bool) -> Result<(), PatchError> {
        let does_not_apply = || PatchError::DoesNotApply(file.path().clone());
        let (old, new) = (file.entry(Side::Old), file.entry(Side::New));
        let before = match old {
            Some(old) => Some(self.take(&old.path).await?.ok_or_else(does_not_apply)?),
            None => None,
        };
        if let Some(old) = old.filter(|_| is_copy) {
            self.edits.insert(old.path.clone(), before.clone());
        }
        let (origin, before) =
            before.map(|it| (it.origin.filter(|_| !is_copy), it.content)).unzip();
        let is_text = matches!(file.content(), Content::Text(_));
        let after = match &before {
            Some(Ok(blob)) if is_text => Some(
                file.apply(&blob.bytes, &mut self.comparison_budget).ok_or_else(does_not_apply)?,
            ),
            None if is_text => {
                Some(file.apply(b"", &mut self.comparison_budget).ok_or_else(does_not_apply)?)
            }
            _ => None,
        };
        let Some(new) = new else {
            // A deletion must remove every line of the file, or have no hunks at all.
            // `git diff --irreversible-delete` writes deletions without hunks.
            let is_complete = file.hunks().is_empty() || after.is_none_or(|rest| rest.is_empty());
            return is_complete.then_some(()).ok_or_else(does_not_apply);
        };
        if self.take(&new.path).await?.is_some() {
            return Err(does_not_apply());
        }
        // The file's mode is preserved unless the patch changes it, because a plain diff does not state a
        // mode.
        let mode = match (&before, old) {
            (Some(Ok(blob)), Some(old)) if old.mode == new.mode => blob.mode,
            _ => new.mode,
        };
        let content = match (after, before) {
            (Some(bytes), _) => Ok(Blob::new(mode, bytes)),
            // After a binary patch, the content stays unknown, whatever later patches do to the file.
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

    /// Returns the combined diff from the base to the patched files.
    async fn diff(&self) -> Result<Diff, SourceError> {
        let edited = self.edits.iter().filter_map(|(path, edit)| Some((path, edit.as_ref()?)));
        let origins = edited.clone().filter_map(|(_, edit)| edit.origin.as_ref());
        let surviving = BTreeSet::from_iter(origins.map(|origin| &origin.path));
        let read = |path| self.base.read(Tree::Old, path, MAX_FILE_BYTES);
        let mut files = Vec::new();
        for path in self.edits.keys().filter(|path| !surviving.contains(path)) {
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

fn mode_of(file: &PatchedContent) -> FileMode {
    match file {
        Ok(blob) => blob.mode,
        Err(binary) => binary.entries().last().map_or(FileMode::Regular, |it| it.mode),
    }
}

/// A snapshot that has the files of `base`, with `edits` applied to the new side.
struct Overlay {
    trusted: Arc<dyn Snapshot>,
    base: Arc<dyn Snapshot>,
    /// The tree of `base` from which the new side reads a file if `edits` does not have it.
    new: Tree,
    edits: BTreeMap<RepoPath, Option<PatchedContent>>,
    patch: Patch,
}

impl Overlay {
    /// Returns the snapshot and the tree from which the unedited files of `tree` are read.
    fn underlying(&self, tree: Tree) -> (&dyn Snapshot, Tree) {
        match tree {
            Tree::Trusted => (&*self.trusted, tree),
            Tree::Old => (&*self.base, tree),
            Tree::New => (&*self.base, self.new),
        }
    }

    /// Returns the edited files in `folder`. Only the new side has any.
    fn edited(&self, tree: Tree, folder: Option<&RepoPath>) -> Vec<(Entry, &PatchedContent)> {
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
        let (base, underlying) = self.underlying(tree);
        match self.edits.get(path).filter(|_| tree == Tree::New) {
            None => base.read(underlying, path, limit).await,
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
        let (base, underlying) = self.underlying(tree);
        let mut entries = base.list(underlying, folder).await?;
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
        let (base, underlying) = self.underlying(tree);
        base.scan(underlying, folder, Arc::new(untouched), visit).await
    }

    fn as_version_control(&self) -> Option<&dyn VersionControl> {
        Some(self)
    }
}

#[async_trait]
impl VersionControl for Overlay {
    async fn commit_diff(&self, commit: &CommitId) -> Result<CommitDiff, SourceError> {
        let is_wanted_commit =
            |mail: &&Mail| mail.commit.as_ref().is_some_and(|it| it.id == *commit);
        let files =
            self.patch.0.iter().filter(is_wanted_commit).flat_map(|mail| mail.files.clone());
        let diff = Diff::new(files.collect());
        Ok(CommitDiff { against_parents: vec![diff], gap: None })
    }
}

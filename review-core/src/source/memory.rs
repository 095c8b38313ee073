//! A change that is held in memory.

use std::{collections::BTreeMap, ops::Bound, sync::Arc};

use async_trait::async_trait;

use super::{Blob, Change, Snapshot, Source, SourceError, Tree};
use crate::{
    change::{Content, Diff, Entry, FileDiff, FileMode, ParseError, Pins, RepoPath, Side, Sides},
    workspace::Mismatch,
};

/// A [`Source`] that is a patch, or files that you supply.
///
/// ```
/// use review_core::source::Memory;
///
/// let files = Memory::new()
///     .edited("calc.py".parse()?, "return 0\n", "return sum(xs) / len(xs)\n")
///     .unchanged("main.py".parse()?, "print(mean([]))\n")
///     .trusted("REVIEW.md".parse()?, "Empty input must not crash.");
/// let patch = Memory::from_patch(files.change().diff.to_packet())?;
/// assert_eq!(patch.change().diff.files()[0].path().to_string(), "calc.py");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Memory {
    changed: BTreeMap<RepoPath, FileDiff>,
    trusted: Files,
    old: Files,
    new: Files,
    /// Whether a file that is not held may exist all the same.
    is_patch: bool,
}

type Files = BTreeMap<RepoPath, Arc<[u8]>>;

impl Memory {
    /// No files.
    pub fn new() -> Self {
        Self::default()
    }

    /// The change that `patch` describes, in any form that [`Diff::parse`] reads.
    ///
    /// A reviewer sees only its hunks, and the report says so. A series of patches that changes a
    /// file twice is refused, as its line numbers are of different versions.
    pub fn from_patch(patch: impl AsRef<[u8]>) -> Result<Self, PatchError> {
        Self::from_hunks(Diff::parse(patch.as_ref())?.into_files())
    }

    pub(super) fn from_hunks(
        files: impl IntoIterator<Item = FileDiff>,
    ) -> Result<Self, PatchError> {
        let mut memory = Self { is_patch: true, ..Self::default() };
        for mut file in files {
            if file.starts_inside_a_key() {
                let why = "it may show part of a private key, which only the whole file could mask";
                file = FileDiff::new(file.sides().clone(), Content::Unavailable(why.into()));
            }
            let path = file.path().clone();
            if memory.changed.insert(path.clone(), file).is_some() {
                return Err(PatchError::Repeated(path));
            }
        }
        Ok(memory)
    }

    /// Adds a file that the change adds.
    pub fn added(self, path: RepoPath, content: impl AsRef<[u8]>) -> Self {
        self.with(path, None, Some(content.as_ref()))
    }

    /// Adds a file that the change edits.
    pub fn edited(self, path: RepoPath, old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Self {
        self.with(path, Some(old.as_ref()), Some(new.as_ref()))
    }

    /// Adds a file that the change deletes.
    pub fn deleted(self, path: RepoPath, content: impl AsRef<[u8]>) -> Self {
        self.with(path, Some(content.as_ref()), None)
    }

    /// Adds a file that a reviewer can read, and that is no part of the change.
    pub fn unchanged(self, path: RepoPath, content: impl AsRef<[u8]>) -> Self {
        self.edited(path, content.as_ref(), content.as_ref())
    }

    /// Adds a file of guidance or policy. It must not come from the change's author.
    pub fn trusted(mut self, path: RepoPath, content: impl AsRef<[u8]>) -> Self {
        self.trusted.insert(path, content.as_ref().into());
        self
    }

    /// The change as it stands.
    pub fn change(&self) -> Change {
        let diff = Diff::new(self.changed.values().cloned().collect());
        let lacks_files = self
            .changed
            .keys()
            .any(|path| !self.new.contains_key(path) && !self.old.contains_key(path));
        let mut change = Change::new(Pins::default(), diff, Arc::new(self.clone()));
        change.degraded.extend(
            lacks_files.then(|| "only the patch was available, not the files around it".into()),
        );
        change
    }

    fn with(mut self, path: RepoPath, old: Option<&[u8]>, new: Option<&[u8]>) -> Self {
        let entry =
            |content: Option<_>| content.map(|_| Entry::new(path.clone(), FileMode::Regular));
        if let Some(sides) = Sides::new(entry(old), entry(new)).filter(|_| old != new) {
            let file = FileDiff::between(sides, old.unwrap_or_default(), new.unwrap_or_default());
            self.changed.insert(path.clone(), file);
        }
        for (files, content) in [(&mut self.old, old), (&mut self.new, new)] {
            match content {
                Some(content) => files.insert(path.clone(), content.into()),
                None => files.remove(&path),
            };
        }
        self
    }

    fn files(&self, tree: Tree) -> &Files {
        match tree {
            Tree::Trusted => &self.trusted,
            Tree::Old => &self.old,
            Tree::New => &self.new,
        }
    }

    /// Fails where "nothing is there" would be a guess.
    fn require_whole(&self, tree: Tree) -> Result<(), SourceError> {
        match self.is_patch && tree != Tree::Trusted {
            true => Err(SourceError::Precondition(
                "only the patch is available, not the files around it".into(),
            )),
            false => Ok(()),
        }
    }
}

/// Why a patch cannot be a [`Source`].
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PatchError {
    /// It cannot be read.
    #[error(transparent)]
    Unreadable(#[from] ParseError),
    /// It changes this file more than once.
    #[error("the patch changes {0} more than once; review its commits one by one, or their sum")]
    Repeated(RepoPath),
    /// It changes no file.
    #[error("the patch changes no file")]
    Empty,
    /// It was made for another version of this file.
    #[error("the patch does not fit {0}")]
    Misfit(RepoPath),
    /// A file that it changes could not be read.
    #[error("a file that the patch changes cannot be read: {0}")]
    Base(#[from] SourceError),
}

impl From<PatchError> for SourceError {
    fn from(error: PatchError) -> Self {
        match error {
            PatchError::Base(error @ Self::Unavailable(_)) => error,
            error => Self::Precondition(error.to_string()),
        }
    }
}

#[async_trait]
impl Source for Memory {
    async fn capture(&self) -> Result<Change, SourceError> {
        Ok(self.change())
    }

    async fn drift(&self, _: &Change) -> Result<Vec<Mismatch>, SourceError> {
        Ok(Vec::new())
    }
}

#[async_trait]
impl Snapshot for Memory {
    async fn read(
        &self,
        tree: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        let is_gone = || {
            let side = if tree == Tree::Old { Side::Old } else { Side::New };
            self.changed.get(path).is_some_and(|file| file.entry(side).is_none())
        };
        match self.files(tree).get(path) {
            Some(bytes) if bytes.len() > limit => Err(SourceError::TooLarge { limit }),
            Some(bytes) => Ok(Some(Blob::new(FileMode::Regular, &bytes[..]))),
            None if is_gone() => Ok(None),
            None => self.require_whole(tree).map(|()| None),
        }
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        self.require_whole(tree)?;
        // Guidance asks about each changed folder, so only the paths that start alike are read.
        let start = folder.map_or(Bound::Unbounded, Bound::Included);
        let paths = self
            .files(tree)
            .range::<RepoPath, _>((start, Bound::Unbounded))
            .map(|(path, _)| path)
            .take_while(|path| folder.is_none_or(|it| path.as_bytes().starts_with(it.as_bytes())))
            .filter(|path| folder.is_none_or(|folder| path.is_within(folder)));
        Ok(paths.map(|path| Entry::new(path.clone(), FileMode::Regular)).collect())
    }
}

//! A change that is held in memory.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;

use super::{Blob, Change, Snapshot, Source, SourceError, Tree};
use crate::{
    change::{
        Commit, CommitId, Content, Diff, Entry, FileDiff, FileMode, ParseError, Pins, RepoPath,
        Side, Sides, with_unix_line_ends,
    },
    encoding,
    finding::{Dismissal, Finding},
    ledger::Ledger,
    snapshot::FileMap,
    workspace::Mismatch,
};

/// A change that you hold in memory, as a diff or as files. It is a [`Source`], so it can be reviewed.
///
/// With whole files, a reviewer can read the code around the change:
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
///
/// # State from your database
///
/// A service that keeps its own state passes it in here, and stores
/// [`Outcome::open_findings`](crate::Outcome::open_findings) for the next push:
///
/// ```
/// use review_core::{Review, Verdict, change::Commit, finding::Dismissal, reviewer, source::Memory};
///
/// # struct MyTimer(std::time::Instant);
/// # #[review_core::async_trait]
/// # impl review_core::Timer for MyTimer {
/// #     fn now(&self) -> std::time::Duration { self.0.elapsed() }
/// #     async fn sleep(&self, duration: std::time::Duration) { tokio::time::sleep(duration).await }
/// # }
/// # let timer = MyTimer(std::time::Instant::now());
/// # let (base, head): (review_core::change::CommitId, review_core::change::CommitId) = ("a".repeat(40).parse()?, "b".repeat(40).parse()?);
/// # async fn my_model(_: String) -> std::io::Result<String> {
/// #     Ok(r#"[{"path": "calc.py", "quote": "1 / 0", "severity": "high", "body": "Divides by zero."}]"#.into())
/// # }
/// let review = Review::without_source(timer).reviewer(reviewer::from_fn("my-model", my_model));
/// let change = Memory::from_patch("--- calc.py\n+++ calc.py\n@@ -1 +1 @@\n-x = 1\n+x = 1 / 0\n")?
///     .title("Test the crash reporter")
///     .range(base, head.clone())
///     .commits([Commit::new(head, "Crash on purpose")]);
///
/// # tokio::runtime::Builder::new_current_thread().enable_time().build()?.block_on(async {
/// let first = review.with_source(change.clone()).run().await?;
/// let stored = first.open_findings();
/// assert_eq!(first.verdict, Some(Verdict::NeedsFixes));
///
/// // Later, a maintainer dismisses the finding.
/// let dismissal = Dismissal::new(&stored[0].id, stored[0].severity, "The crash is intended.");
/// let change = change.open_findings(stored).dismissals([dismissal]);
/// assert_eq!(review.with_source(change).run().await?.verdict, Some(Verdict::Pass));
/// # Ok::<(), Box<dyn std::error::Error>>(()) })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Memory {
    changed: BTreeMap<RepoPath, FileDiff>,
    trusted: FileMap,
    old: FileMap,
    new: FileMap,
    /// Whether the change came from a diff, so that the repository may have files that are not held here.
    is_patch: bool,
    pins: Pins,
    title: Option<String>,
    description: Option<String>,
    commits: Vec<Commit>,
    ledger: Ledger,
}

impl Memory {
    /// Creates a change without any files.
    pub fn new() -> Self {
        Self::default()
    }

    /// Creates the change that a unified diff describes. [`Diff::parse`] lists the accepted forms.
    ///
    /// A reviewer sees only the hunks of the diff, and the report says so.
    ///
    /// # Errors
    ///
    /// Fails if the diff changes no file, because an empty diff is usually a failed download. It also fails
    /// for a series of patches that changes one file twice, whose line numbers would be ambiguous.
    pub fn from_patch(patch: impl AsRef<[u8]>) -> Result<Self, PatchError> {
        let diff = Diff::parse(&with_unix_line_ends(&encoding::decode_utf16(patch.as_ref())))?;
        if diff.files().is_empty() {
            return Err(PatchError::Empty);
        }
        Self::from_hunks(diff.into_files())
    }

    /// Creates a change that has only these diffs, without the complete files. Fails if a path appears twice.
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
        self.with_file(path, None, Some(content.as_ref()))
    }

    /// Adds a file that the change edits.
    pub fn edited(self, path: RepoPath, old: impl AsRef<[u8]>, new: impl AsRef<[u8]>) -> Self {
        self.with_file(path, Some(old.as_ref()), Some(new.as_ref()))
    }

    /// Adds a file that the change deletes.
    pub fn deleted(self, path: RepoPath, content: impl AsRef<[u8]>) -> Self {
        self.with_file(path, Some(content.as_ref()), None)
    }

    /// Adds a file that a reviewer can read, but that is not part of the change.
    pub fn unchanged(self, path: RepoPath, content: impl AsRef<[u8]>) -> Self {
        self.edited(path, content.as_ref(), content.as_ref())
    }

    /// Adds a file of guidance or policy from the base branch. It must not come from the change's author.
    pub fn trusted(mut self, path: RepoPath, content: impl AsRef<[u8]>) -> Self {
        self.trusted.set(path, Some(content.as_ref()));
        self
    }

    /// Sets the title of the change, which the reviewer is shown.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: Some(title.into()), ..self }
    }

    /// Sets the description of the change, which the reviewer is shown.
    pub fn description(self, description: impl Into<String>) -> Self {
        Self { description: Some(description.into()), ..self }
    }

    /// Declares that the change is the complete diff from the commit `merge_base` to the commit `head`.
    ///
    /// An outcome can be [published](crate::publish::publish) only if it names these commits. Before it posts
    /// a pass, `publish` compares the commits and the changed paths with the pull request's. It does not
    /// compare the files' content.
    pub fn range(self, merge_base: CommitId, head: CommitId) -> Self {
        Self {
            pins: Pins { merge_base: Some(merge_base), head: Some(head), ..Pins::default() },
            ..self
        }
    }

    /// Adds the commits of the change, newest first. The reviewer is shown their messages.
    pub fn commits(mut self, commits: impl IntoIterator<Item = Commit>) -> Self {
        self.commits.extend(commits);
        self
    }

    /// Adds the findings that earlier reviews of this change have left open.
    ///
    /// An open finding keeps counting, even if the reviewer does not report it again. It stops counting when
    /// a verifier confirms that it is fixed, or when it is dismissed.
    ///
    /// If you publish outcomes, replace your stored findings only after publishing has succeeded. Until then,
    /// the pull request still has the old ones open.
    pub fn open_findings(mut self, findings: impl IntoIterator<Item = Finding>) -> Self {
        self.ledger.add_open(&Vec::from_iter(findings), None);
        self
    }

    /// Adds dismissals, oldest first. Pass only those from people who are allowed to dismiss a finding.
    pub fn dismissals(mut self, dismissals: impl IntoIterator<Item = Dismissal>) -> Self {
        self.ledger.dismissals.extend(dismissals);
        self
    }

    /// Returns the change in the form that [`Prompt::render`](crate::prompt::Prompt::render) takes.
    pub fn change(&self) -> Change {
        let diff = Diff::new(self.changed.values().cloned().collect());
        let lacks_files =
            self.changed.keys().any(|path| !self.new.contains(path) && !self.old.contains(path));
        let mut change = Change {
            title: self.title.clone(),
            description: self.description.clone(),
            commits: self.commits.clone(),
            ledger: self.ledger.clone(),
            ..Change::new(self.pins.clone(), diff, Arc::new(self.clone()))
        };
        change.degraded.extend(
            lacks_files.then(|| "only the patch was available, not the files around it".into()),
        );
        change
    }

    /// Sets the old and the new content of the file at `path`. `None` means that the file is absent on that
    /// side.
    fn with_file(mut self, path: RepoPath, old: Option<&[u8]>, new: Option<&[u8]>) -> Self {
        let entry =
            |content: Option<_>| content.map(|_| Entry::new(path.clone(), FileMode::Regular));
        if let Some(sides) = Sides::new(entry(old), entry(new)).filter(|_| old != new) {
            let file = FileDiff::between(sides, old.unwrap_or_default(), new.unwrap_or_default());
            self.changed.insert(path.clone(), file);
        }
        self.old.set(path.clone(), old);
        self.new.set(path, new);
        self
    }

    fn files(&self, tree: Tree) -> &FileMap {
        match tree {
            Tree::Trusted => &self.trusted,
            Tree::Old => &self.old,
            Tree::New => &self.new,
        }
    }

    /// Fails if only a patch is available for `tree`. In that case a file that is not stored here may still
    /// exist, so it must not be reported as absent.
    fn require_all_files(&self, tree: Tree) -> Result<(), SourceError> {
        match self.is_patch && tree != Tree::Trusted {
            true => Err(SourceError::Precondition(
                "only the patch is available, not the files around it".into(),
            )),
            false => Ok(()),
        }
    }
}

/// The reason why a patch cannot be used as a [`Source`].
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PatchError {
    /// The patch cannot be parsed.
    #[error(transparent)]
    Unreadable(#[from] ParseError),
    /// The patch changes this file more than once.
    #[error("the patch changes {0} more than once; review its commits one by one, or their sum")]
    Repeated(RepoPath),
    /// The patch changes no file.
    #[error("the patch changes no file")]
    Empty,
    /// The patch does not apply to this file, usually because it was made for another version of the file.
    #[error("the patch does not fit {0}")]
    DoesNotApply(RepoPath),
    /// A file that the patch changes could not be read.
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
        let is_absent_in_diff = || {
            let side = if tree == Tree::Old { Side::Old } else { Side::New };
            self.changed.get(path).is_some_and(|file| file.entry(side).is_none())
        };
        match self.files(tree).read(tree, path, limit).await? {
            None if !is_absent_in_diff() => self.require_all_files(tree).map(|()| None),
            blob => Ok(blob),
        }
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        self.require_all_files(tree)?;
        self.files(tree).list(tree, folder).await
    }
}

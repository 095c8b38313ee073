//! Sources, which provide the change to review.
//!
//! A [`Source`] captures a [`Change`]: a diff, with a [`Snapshot`] from which files can be read. Start with
//! [`Memory`] if you have the files or a diff in memory. Use [`Patch`] to apply a diff or a patch series to
//! existing files. Implement [`Source`] to read changes from somewhere else.

mod memory;
mod patch;

use std::{fmt, sync::Arc};

use async_trait::async_trait;

pub use memory::{Memory, PatchError};
pub use patch::Patch;

pub use crate::snapshot::{
    Blob, ChunkVisitor, CommitDiff, MAX_FILE_BYTES, PathFilter, Snapshot, SourceError, Tree,
    VersionControl, Visitor,
};
use crate::{
    change::{Commit, Diff, FileDiff, Issue, Pins, RepoPath, Tag, Thread},
    ledger::Ledger,
    workspace::{Manifest, Mismatch},
};

/// Provides a change to review, for example from a repository or a pull request.
#[async_trait]
pub trait Source: Send + Sync {
    /// Returns the change as it is now. For a very large change, the files may be left
    /// [deferred](crate::change::Content::Deferred), so that excluded files do not have to be diffed.
    ///
    /// The review-and-fix loop calls this once per round. Every call must return the same trusted commit (the
    /// tip of the base branch) and merge base as the first call.
    async fn capture(&self) -> Result<Change, SourceError>;

    /// Returns the ways in which the source has changed since `captured` was captured. The list is empty if
    /// the source is unchanged.
    ///
    /// Compare the source with the `pins` and the `manifest` of `captured`. Its `diff` is no longer the one
    /// that was captured, because the review edits the diff when it selects the files.
    async fn drift(&self, captured: &Change) -> Result<Vec<Mismatch>, SourceError>;

    /// Returns whether the work tree has a file at `path`, even if git ignores the file. The review-and-fix
    /// loop uses this to detect a repair that only makes git ignore a file. The default returns `false`.
    async fn is_on_disk(&self, _path: &RepoPath) -> Result<bool, SourceError> {
        Ok(false)
    }
}

// These impls cannot be generic over the source type, because they would overlap with
// `impl<F: Forge> Source for F`.
macro_rules! forward_source {
    ($($pointer:ty),*) => {$(
        #[async_trait]
        impl Source for $pointer {
            async fn capture(&self) -> Result<Change, SourceError> {
                (**self).capture().await
            }

            async fn drift(&self, captured: &Change) -> Result<Vec<Mismatch>, SourceError> {
                (**self).drift(captured).await
            }

            async fn is_on_disk(&self, path: &RepoPath) -> Result<bool, SourceError> {
                (**self).is_on_disk(path).await
            }
        }
    )*};
}

forward_source!(Box<dyn Source>, Arc<dyn Source>);

/// A change as a [`Source`] captured it. Later edits to the source do not affect it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Change {
    /// The commits that define the change: the trusted commit (the tip of the base branch), the merge base
    /// and the head.
    pub pins: Pins,
    /// Every changed file, including those that will be excluded.
    pub diff: Diff,
    /// The files of the trusted commit, and of the old and the new side of the diff.
    pub snapshot: Arc<dyn Snapshot>,
    /// The state of the work tree, if the new side is a work tree and not a commit.
    pub manifest: Option<Manifest>,
    /// If not empty, only these files and folders are reviewed.
    pub narrowed_to: Vec<RepoPath>,
    /// An id for the repository that is the same in every clone.
    pub repository: Option<String>,
    /// The display name of the base, such as `main`.
    pub base_name: Option<String>,
    /// The name of the head's branch.
    pub head_name: Option<String>,
    /// A pull request's title.
    pub title: Option<String>,
    /// A pull request's description.
    pub description: Option<String>,
    /// The issues that a pull request closes. The reviewer is shown them, so none may be confidential.
    pub issues: Vec<Issue>,
    /// The author's login, for `excluded_authors`.
    pub author: Option<String>,
    /// Whether the change comes from a fork, or `None` if the source has no forks. A fork's code is run only with
    /// [`Settings::prove_forks`](crate::Settings::prove_forks).
    pub is_from_a_fork: Option<bool>,
    /// The labels, for `excluded_labels`.
    pub labels: Vec<String>,
    /// The commits under review, newest first.
    pub commits: Vec<Commit>,
    /// The current commits, if a review-and-fix round has repaired the change. Only the checks read these.
    ///
    /// This is public only so that `review-cli` can set it.
    #[doc(hidden)]
    pub commits_after_repair: Option<Vec<Commit>>,
    /// The tags that are pushed with the change. Only the credential check reads these.
    pub tags: Vec<Tag>,
    /// Earlier discussion, shown to a single review as context.
    pub threads: Vec<Thread>,
    /// The record of earlier reviews: their findings, the dismissals, and their verdicts.
    pub ledger: Ledger,
    /// The source's reason to skip the review, such as `the pull request is a draft`. An unresolved finding
    /// from an earlier review can still make a skipped review fail.
    pub skip: Option<String>,
    /// The number of changed files that the source could not list. They count as unreviewed.
    pub unlisted_files: usize,
    /// Warnings for the user.
    pub warnings: Vec<String>,
    /// The information that the source could not provide, one message for each limitation. The report lists
    /// them, and the review can still pass.
    pub degraded: Vec<String>,
    /// The parts of the change that the source could not give to the checks, one sentence for each. They
    /// block the review, unless it is a single review with `allow_partial`.
    pub gaps: Vec<String>,
}

impl Change {
    /// Creates a change with no description, commit log or discussion.
    pub fn new(pins: Pins, diff: Diff, snapshot: Arc<dyn Snapshot>) -> Self {
        Self {
            pins,
            diff,
            snapshot,
            manifest: None,
            narrowed_to: Vec::new(),
            repository: None,
            base_name: None,
            head_name: None,
            title: None,
            description: None,
            issues: Vec::new(),
            author: None,
            is_from_a_fork: None,
            labels: Vec::new(),
            commits: Vec::new(),
            commits_after_repair: None,
            tags: Vec::new(),
            threads: Vec::new(),
            ledger: Ledger::default(),
            skip: None,
            unlisted_files: 0,
            warnings: Vec::new(),
            degraded: Vec::new(),
            gaps: Vec::new(),
        }
    }

    /// Returns the change's current commits, newest first. These are `commits_after_repair` if that is set,
    /// and `commits` otherwise.
    pub(crate) fn history(&self) -> &[Commit] {
        self.commits_after_repair.as_ref().unwrap_or(&self.commits)
    }

    /// Returns whether `file` is within `narrowed_to`. This is true for every file if `narrowed_to` is empty.
    pub(crate) fn covers(&self, file: &FileDiff) -> bool {
        let is_within = |named| file.entries().any(|entry| entry.path.is_within(named));
        self.narrowed_to.is_empty() || self.narrowed_to.iter().any(is_within)
    }
}

impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Change")
            .field("pins", &self.pins)
            .field("diff", &self.diff)
            .finish_non_exhaustive()
    }
}

//! Where changes come from.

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
    change::{Commit, Diff, FileDiff, Pins, RepoPath, Tag, Thread},
    ledger::Ledger,
    workspace::{Manifest, Mismatch},
};

/// Something that has a change to review: a repository, a pull request.
#[async_trait]
pub trait Source: Send + Sync {
    /// Captures the change as it is now. A very large change may leave its files
    /// [deferred](crate::change::Content::Deferred), so that excluded files are never diffed.
    ///
    /// The rounds call this once a round. The trusted commit and the merge base must stay
    /// those of the first call.
    async fn capture(&self) -> Result<Change, SourceError>;

    /// How the source differs from `captured` by now. Empty if it does not.
    async fn drift(&self, captured: &Change) -> Result<Vec<Mismatch>, SourceError>;

    /// Whether a work tree has a file at `path`, even one that git ignores. The rounds ask this, so
    /// that ignoring a file does not pass for repairing it.
    async fn is_on_disk(&self, _path: &RepoPath) -> Result<bool, SourceError> {
        Ok(false)
    }
}

// These cannot be generic over the source, as that would overlap with the impl for every forge.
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

/// A change as a [`Source`] captured it. Nothing in it can move.
#[derive(Clone)]
#[non_exhaustive]
pub struct Change {
    /// The commits that it lies between.
    pub pins: Pins,
    /// Every changed file, including those that will be excluded.
    pub diff: Diff,
    /// The files of the trusted commit and of both sides.
    pub snapshot: Arc<dyn Snapshot>,
    /// The state of the work tree, where the new side is not a commit.
    pub manifest: Option<Manifest>,
    /// If not empty, only these files and folders are reviewed.
    pub narrowed_to: Vec<RepoPath>,
    /// Tells this repository from others, wherever it is cloned.
    pub repository: Option<String>,
    /// What people call the base, such as `main`.
    pub base_name: Option<String>,
    /// What people call the head: its branch.
    pub head_name: Option<String>,
    /// A pull request's title.
    pub title: Option<String>,
    /// A pull request's description.
    pub description: Option<String>,
    /// The author's login, for `excluded_authors`.
    pub author: Option<String>,
    /// The labels, for `excluded_labels`.
    pub labels: Vec<String>,
    /// The commits under review, newest first.
    pub commits: Vec<Commit>,
    /// The same as they are by now, if a repair has moved the head. Only the checks read these.
    pub commits_after_repair: Option<Vec<Commit>>,
    /// The tags that are pushed with the change. Only the credential check reads these.
    pub tags: Vec<Tag>,
    /// Earlier discussion, shown to a single review as context.
    pub threads: Vec<Thread>,
    /// What earlier reviews have left behind: findings, dismissals and receipts.
    pub ledger: Ledger,
    /// Why the source thinks that this needs no review, such as `the pull request is a draft`. An open
    /// finding still fails it.
    pub skip: Option<String>,
    /// Files that changed but that the source could not even name. They are unreviewed.
    pub unlisted_files: usize,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// What the review has to do without.
    pub degraded: Vec<String>,
    /// The parts of the change that the source could not give to the checks, one sentence for each. They
    /// block the review, unless it is a single review with `allow_partial`.
    pub gaps: Vec<String>,
}

impl Change {
    /// A change with no description, log or discussion.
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
            author: None,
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

    /// The commits that a push would send, newest first.
    pub(crate) fn history(&self) -> &[Commit] {
        self.commits_after_repair.as_ref().unwrap_or(&self.commits)
    }

    /// Whether `file` is among the paths that were named, if any were.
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

//! What publishing needs of a forge.

use std::{collections::HashMap, error::Error, ops::Range, sync::Arc, time::Duration};

use async_trait::async_trait;

use super::{CheckRun, ReviewDraft};
use crate::{
    change::{CommitId, Hunk, RepoPath, Side},
    ledger::{History, Position},
};

/// One pull request on a forge. Each method maps to the forge's API, and decides nothing.
///
/// Only [`post_review`](Self::post_review) and [`reply`](Self::reply) are unsafe to repeat, and must not
/// retry by themselves. A post need not be atomic: if it is cut off, what it left must show in the
/// history, as a pending review or as threads.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Forge: Send + Sync {
    /// What it can take.
    fn limits(&self) -> Limits {
        Limits::default()
    }

    /// Our reviews, the threads and the comments. It fails if our reviews cannot be read: without
    /// them a rerun would be a second chance, and a retry a second review.
    async fn history(&self) -> Result<History, ForgeError>;

    /// Where the pull request stands now.
    async fn position(&self) -> Result<Position, ForgeError>;

    /// Whether `login` may push to the repository, and so dismiss a finding.
    async fn can_write(&self, login: &str) -> Result<bool, ForgeError>;

    /// Where comments can go while the pull request is at `position`.
    async fn anchors(&self, position: &Position) -> Result<Arc<Anchors>, ForgeError>;

    /// Posts `review` on `head`, its marker last if that takes several writes, and returns its id.
    async fn post_review(&self, head: &CommitId, review: &ReviewDraft) -> Result<u64, ForgeError>;

    /// Replaces the body of our review `id`.
    async fn edit_review(&self, id: u64, body: &str) -> Result<(), ForgeError>;

    /// Deletes our pending review `id`, with its comments. One that is gone already is no error.
    async fn discard_review(&self, id: u64) -> Result<(), ForgeError>;

    /// Ends the request for changes of our review `id`, and keeps its body.
    async fn withdraw_review(&self, id: u64, reason: &str) -> Result<(), ForgeError>;

    /// Reports `check` on `head`, in place of any earlier one of its name.
    async fn report_check(&self, head: &CommitId, check: &CheckRun) -> Result<(), ForgeError>;

    /// Resolves our thread `id`.
    async fn resolve_thread(&self, id: &str) -> Result<(), ForgeError>;

    /// Comments in `thread`, or else on the pull request itself.
    async fn reply(&self, thread: Option<&str>, body: &str) -> Result<(), ForgeError>;
}

/// What a [`Forge`] can take. The default sizes are GitHub's.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// What a review calls it.
    pub name: &'static str,
    /// The largest body of a review or a comment.
    pub max_body_bytes: usize,
    /// The most inline comments in one review.
    pub max_comments: usize,
    /// Whether a comment can span lines, and offer to replace them.
    pub has_suggestions: bool,
    /// Whether a suggestion has to say how many lines above its comment it replaces.
    pub counts_suggested_lines: bool,
    /// Whether posting a review also publishes whatever the account has pending.
    pub publishes_pending: bool,
    /// Whether a thread can be replied in and resolved. If not, answers go on the pull request.
    pub manages_threads: bool,
    /// Whether a review can be [edited](Forge::edit_review), and so folded away.
    pub edits_reviews: bool,
    /// Whether a push can make a thread's comments look [altered](crate::ledger::Comment::is_altered).
    /// Our reviews then vouch for the dismissals that they saw unaltered.
    pub pushes_alter_comments: bool,
    /// The unit of every wait that the forge does not dictate.
    pub pause: Duration,
    /// The longest wait for a rate limit to pass.
    pub patience: Duration,
}

/// The lines on which a forge takes a comment: each hunk's old and new range, by file.
#[derive(Debug, Default)]
pub struct Anchors(HashMap<RepoPath, Vec<[Range<u32>; 2]>>);

/// Why a [`Forge`]'s call failed. It displays as the adapter's own error.
#[derive(Debug, thiserror::Error)]
#[error("{inner}")]
pub struct ForgeError {
    kind: ForgeErrorKind,
    inner: Box<dyn Error + Send + Sync>,
}

/// What a [`ForgeError`] means for publishing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ForgeErrorKind {
    /// The forge saw nothing, and may later.
    Unreachable,
    /// There is no answer, or a server error. A write may still have happened, or a part of it.
    Unanswered,
    /// Nothing was written, and it can be tried after this long.
    RateLimited(Duration),
    /// An account cannot ask for changes on its own pull request.
    OwnPullRequest,
    /// The account has a pending review.
    PendingReview,
    /// The body is too long.
    TooLong,
    /// An anchor is refused, or anything else that a plainer review may get past.
    Invalid,
    /// Trying again will not help.
    Refused,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            name: "the forge",
            max_body_bytes: 65_000,
            // No more, because larger batches have met server errors and secondary rate limits.
            max_comments: 40,
            has_suggestions: true,
            counts_suggested_lines: false,
            publishes_pending: false,
            manages_threads: true,
            edits_reviews: true,
            pushes_alter_comments: false,
            pause: Duration::from_secs(1),
            patience: Duration::from_secs(5 * 60),
        }
    }
}

impl Anchors {
    /// Lets comments go on the lines of `hunks`, in the file `path`.
    pub fn insert(&mut self, path: RepoPath, hunks: &[Hunk]) {
        let ranges = hunks.iter().map(|hunk| [Side::Old, Side::New].map(|side| hunk.range(side)));
        self.0.insert(path, ranges.collect());
    }

    /// Whether one hunk shows both lines.
    pub(super) fn spans(&self, path: &RepoPath, side: Side, first: u32, last: u32) -> bool {
        let mut ranges = self
            .0
            .get(path)
            .into_iter()
            .flatten()
            .map(|hunk| &hunk[usize::from(side == Side::New)]);
        str::from_utf8(path.as_bytes()).is_ok()
            && ranges.any(|range| range.contains(&first) && range.contains(&last))
    }
}

impl ForgeError {
    /// An adapter's `error`, which is of this `kind`.
    pub fn new(kind: ForgeErrorKind, error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { kind, inner: error.into() }
    }

    /// What it means for publishing.
    pub fn kind(&self) -> ForgeErrorKind {
        self.kind
    }

    /// The adapter's own error.
    pub fn into_inner(self) -> Box<dyn Error + Send + Sync> {
        self.inner
    }
}

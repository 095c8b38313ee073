//! What the core needs of a forge.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Anchors, ForgeError, ForgeErrorKind, Limits, Pull};
use crate::{
    change::CommitId,
    ledger::{History, Position},
    publish::{CheckRun, ReviewDraft},
    source::{Change, SourceError},
};

/// One pull request on a forge. Each method maps to the forge's API, and decides nothing.
/// Every forge is also a [`Source`](crate::source::Source).
///
/// Only [`post_review`](Self::post_review) and [`reply`](Self::reply) are unsafe to repeat, and must not
/// retry by themselves. A post need not be atomic: if it is cut off, what it left must show in the
/// history, as a pending review or as threads.
///
/// A write that refuses by default is called only if the limits or the history call for it.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Forge: Send + Sync {
    /// What people call the pull request, such as `acme/shop#12`.
    fn name(&self) -> String;

    /// What it can take.
    fn limits(&self) -> Limits {
        Limits::default()
    }

    /// The pull request's metadata as it is now.
    async fn pull(&self) -> Result<Pull, ForgeError>;

    /// The commit that `branch` is at now. `None` if there is no such branch.
    async fn branch_tip(&self, branch: &str) -> Result<Option<CommitId>, ForgeError>;

    /// The code of `base...head`, for the head of `pull`: its pins, diff, snapshot and commits.
    /// `base` is the trusted commit.
    async fn code(&self, pull: &Pull, base: &CommitId) -> Result<Change, SourceError>;

    /// Our reviews, the threads and the comments. It fails if our reviews cannot be read: without
    /// them a rerun would be a second chance, and a retry a second review. Other accounts' reviews
    /// that have our marker go in [`foreign_reviews`](History::foreign_reviews).
    async fn history(&self) -> Result<History, ForgeError>;

    /// Where the pull request stands now.
    async fn position(&self) -> Result<Position, ForgeError> {
        Ok(self.pull().await?.position)
    }

    /// What `login` may do in the repository.
    async fn access(&self, login: &str) -> Result<Access, ForgeError>;

    /// The repository's other pull requests, open or closed, that share code with this one: their
    /// head is one of `commits`, or they contain the first of `commits`, which is this one's head.
    ///
    /// It takes a few requests, and returns at most [`MAX_OTHERS`](super::MAX_OTHERS). Credentials
    /// that may not list pull requests get [`Refused`](ForgeErrorKind::Refused).
    async fn others(&self, commits: &[CommitId]) -> Result<Vec<Box<dyn Forge>>, ForgeError>;

    /// Where comments can go while the pull request is at `position`.
    async fn anchors(&self, position: &Position) -> Result<Arc<Anchors>, ForgeError>;

    /// Posts `review` on `head`, its marker last if that takes several writes, and returns its id.
    async fn post_review(&self, head: &CommitId, review: &ReviewDraft) -> Result<u64, ForgeError>;

    /// Replaces the body of our review `id`.
    async fn edit_review(&self, _id: u64, _body: &str) -> Result<(), ForgeError> {
        Err(unsupported())
    }

    /// Deletes our pending review `id`, with its comments. One that is gone already is no error.
    async fn discard_review(&self, _id: u64) -> Result<(), ForgeError> {
        Err(unsupported())
    }

    /// Ends the request for changes of our review `id`, and keeps its body.
    async fn withdraw_review(&self, _id: u64, _reason: &str) -> Result<(), ForgeError> {
        Err(unsupported())
    }

    /// Shows the check `name` on `head` as running, until its result is reported.
    async fn start_check(&self, _head: &CommitId, _name: &str) -> Result<(), ForgeError> {
        Err(unsupported())
    }

    /// Reports `check` on `head`, in place of any earlier one of its name.
    async fn report_check(&self, head: &CommitId, check: &CheckRun) -> Result<(), ForgeError>;

    /// Resolves our thread `id`.
    async fn resolve_thread(&self, _id: &str) -> Result<(), ForgeError> {
        Err(unsupported())
    }

    /// Comments in `thread`, or else on the pull request itself.
    async fn reply(&self, thread: Option<&str>, body: &str) -> Result<(), ForgeError>;
}

/// What a person may do in a repository. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// They cannot push.
    None,
    /// They can push.
    Write,
    /// They administer or own the repository.
    Admin,
}

fn unsupported() -> ForgeError {
    ForgeError::new(ForgeErrorKind::Refused, "this forge cannot do that")
}

//! Why an outcome was not published.

use super::{ForgeError, ForgeErrorKind};
use crate::{
    report::{Blocker, Cause},
    workspace::Mismatch,
};

/// Why an outcome was not published, or not all of it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PublishError {
    /// The forge failed.
    #[error(transparent)]
    Forge(#[from] ForgeError),
    /// The outcome is not one that can be posted.
    #[error("{0}")]
    Unfit(&'static str),
    /// The pull request is no longer the one that was reviewed, so nothing was posted.
    #[error("the pull request changed after it was reviewed, so nothing was posted")]
    Moved(Vec<Mismatch>),
    /// The account has a draft review that is not ours to delete.
    #[error(
        "this account has a pending review on the pull request; submit or discard it, then post again"
    )]
    PendingReview,
    /// A pass was not posted, because a later run has failed the same change.
    #[error("a later run has failed this same change, so this pass was not posted")]
    Superseded,
}

/// A review that was asked for and is not there must not read as a pass.
impl From<PublishError> for Blocker {
    fn from(error: PublishError) -> Self {
        let mut blocker = Self::new(Cause::PublishFailed, format!("publishing failed: {error}"));
        match error {
            PublishError::Moved(mismatches) => return mismatches.into(),
            PublishError::Forge(error) => match error.kind() {
                ForgeErrorKind::RateLimited(wait) => {
                    (blocker.retryable, blocker.retry_after) = (true, Some(wait.as_secs()))
                }
                kind => {
                    blocker.retryable =
                        matches!(kind, ForgeErrorKind::Unreachable | ForgeErrorKind::Unanswered)
                }
            },
            _ => {}
        }
        blocker
    }
}

//! Defines the errors that publishing an outcome can return.

use super::{ForgeError, ForgeErrorKind};
use crate::{
    report::{Blocker, Cause},
    source::SourceError,
    workspace::Mismatch,
};

/// The reason why an outcome was not published, or was published only in part.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PublishError {
    /// A request to the forge failed.
    #[error(transparent)]
    Forge(#[from] ForgeError),
    /// The pull request's change could not be read, so the outcome could not be compared with it.
    #[error(transparent)]
    Source(#[from] SourceError),
    /// The outcome cannot be posted. The message gives the reason.
    #[error("{0}")]
    Unfit(&'static str),
    /// The pull request's head or base changed after the review, so nothing was posted.
    #[error("the pull request changed after it was reviewed, so nothing was posted")]
    Moved(Vec<Mismatch>),
    /// The account has an unsubmitted review that may be a person's draft, so it was not deleted.
    #[error(
        "this account has a pending review on the pull request; submit or discard it, then post again"
    )]
    PendingReview,
    /// A pass was not posted, because a later run has failed the same change.
    #[error("a later run has failed this same change, so this pass was not posted")]
    Superseded,
}

/// Converts a failure to publish into a `Blocker`, which fails the run, so that a run whose review was not
/// posted cannot look like a pass.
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
            PublishError::Source(SourceError::Unavailable(_)) => blocker.retryable = true,
            _ => {}
        }
        blocker
    }
}

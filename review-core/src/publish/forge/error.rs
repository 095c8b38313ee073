//! Defines the errors that a call to a forge can return.

use std::{error::Error, time::Duration};

use crate::snapshot::SourceError;

/// The error from a [`Forge`](super::Forge) method. It wraps the adapter's own error, and displays that
/// error's message.
#[derive(Debug, thiserror::Error)]
#[error("{inner}")]
pub struct ForgeError {
    kind: ForgeErrorKind,
    inner: Box<dyn Error + Send + Sync>,
}

/// The category of a [`ForgeError`], which tells the caller whether and how to retry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ForgeErrorKind {
    /// The request did not reach the forge. A later attempt may succeed.
    Unreachable,
    /// The forge did not respond, or returned a server error. A write may still have taken effect,
    /// completely or in part.
    Unanswered,
    /// A rate limit rejected the request, so nothing was written. The request can be retried after this
    /// duration.
    RateLimited(Duration),
    /// The review was rejected, because an account cannot request changes on its own pull request.
    OwnPullRequest,
    /// The review was rejected, because the account already has an unsubmitted review.
    PendingReview,
    /// The body of the review or comment is too long.
    TooLong,
    /// The forge rejected the content, such as the position of an inline comment. A review without inline
    /// comments may be accepted.
    Invalid,
    /// The forge refused the request, for example because the credentials lack a permission. Retrying will
    /// not help.
    Refused,
    /// The requested item does not exist, or the credentials cannot see it. Retrying will not help.
    NotFound,
}

impl ForgeError {
    /// Creates an error of the given `kind` that wraps the adapter's own `error`.
    pub fn new(kind: ForgeErrorKind, error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { kind, inner: error.into() }
    }

    /// Returns the category of the error.
    pub fn kind(&self) -> ForgeErrorKind {
        self.kind
    }

    /// Returns whether the error is permanent, so that retrying the same request later will not help.
    pub(crate) fn is_permanent(&self) -> bool {
        use ForgeErrorKind::{RateLimited, Unanswered, Unreachable};
        !matches!(self.kind, Unreachable | Unanswered | RateLimited(_))
    }

    /// Converts this error to a [`SourceError`], which blocks the review. `what` names the data that could not
    /// be read.
    pub fn to_source_error(&self, what: &str) -> SourceError {
        let message = format!("cannot read {what}: {self}");
        match self.kind {
            ForgeErrorKind::Refused => SourceError::Refused(message),
            _ => SourceError::Unavailable(message),
        }
    }

    /// Returns the adapter's own error.
    pub fn into_inner(self) -> Box<dyn Error + Send + Sync> {
        self.inner
    }
}

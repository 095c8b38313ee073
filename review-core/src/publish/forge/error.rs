//! How a call to a forge fails.

use std::{error::Error, time::Duration};

/// Why a [`Forge`](super::Forge)'s call failed. It displays as the adapter's own error.
#[derive(Debug, thiserror::Error)]
#[error("{inner}")]
pub struct ForgeError {
    kind: ForgeErrorKind,
    inner: Box<dyn Error + Send + Sync>,
}

/// What a [`ForgeError`] means for the caller.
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
    /// Trying again will not help, as when the credentials lack a permission.
    Refused,
    /// It does not exist, or the credentials cannot see it. Trying again will not help.
    NotFound,
}

impl ForgeError {
    /// An adapter's `error`, which is of this `kind`.
    pub fn new(kind: ForgeErrorKind, error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self { kind, inner: error.into() }
    }

    /// What it means for the caller.
    pub fn kind(&self) -> ForgeErrorKind {
        self.kind
    }

    /// Whether the forge gave an answer that trying again later will not change.
    pub(crate) fn is_refusal(&self) -> bool {
        use ForgeErrorKind::{RateLimited, Unanswered, Unreachable};
        !matches!(self.kind, Unreachable | Unanswered | RateLimited(_))
    }

    /// The adapter's own error.
    pub fn into_inner(self) -> Box<dyn Error + Send + Sync> {
        self.inner
    }
}

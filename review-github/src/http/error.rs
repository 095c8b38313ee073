//! The error type for requests to a forge's API.

use std::time::Duration;

use review_core::{
    publish::{ForgeError, ForgeErrorKind},
    source::SourceError,
};

use super::Failure;

/// An error from reading or writing through the API of a forge, such as GitHub. No variant contains a
/// credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name, URL, key, certificate or event is invalid. The message says what to fix.
    #[error("{0}")]
    Invalid(String),
    /// The forge rejected the token or the App's key, or a token provider failed.
    #[error("the credentials for the forge are not valid: {0}")]
    BadCredentials(String),
    /// No connection could be made, so the forge did not receive the request.
    #[error("the forge cannot be reached: {0}")]
    Unreachable(String),
    /// The request failed with a server error, a timeout or a lost connection. A write may still have been
    /// applied.
    #[error("the forge is unavailable: {0}")]
    Unavailable(String),
    /// The forge's rate limit was reached, and the client gave up waiting. See
    /// [`Builder::patience`](crate::Builder::patience).
    #[error("the forge's rate limit is spent; try again in {} seconds", retry_after.as_secs())]
    RateLimited {
        /// The time to wait before a retry.
        retry_after: Duration,
    },
    /// The forge understood the request and refused it. A 404 can also mean a missing permission.
    #[error("the forge answered {status}: {message}")]
    Refused {
        /// The HTTP status.
        status: u16,
        /// The error message from the forge.
        message: String,
    },
    /// The response does not match the API's description, or it exceeds a limit.
    #[error("the forge's reply cannot be used: {0}")]
    Unexpected(String),
}

impl Error {
    /// Returns whether the same request could succeed later without any changes.
    pub fn is_retryable(&self) -> bool {
        matches!(
            self,
            Self::Unreachable(_)
                | Self::Unavailable(_)
                | Self::RateLimited { .. }
                | Self::Refused { status: 409, .. }
        )
    }

    /// Returns `Ok(T::default())` if the forge refused the request with one of the `expected` HTTP statuses.
    /// Otherwise returns `Err(self)`.
    ///
    /// This is public only for `review-cli`, which has the clients for forges other than GitHub.
    #[doc(hidden)]
    pub fn default_on_status<T: Default>(self, expected: &[u16]) -> Result<T, Self> {
        match self {
            Self::Refused { status, .. } if expected.contains(&status) => Ok(T::default()),
            error => Err(error),
        }
    }

    /// Converts an error from reading a list that is known to exist. For such a list, a 404 means that a
    /// permission is missing, so it becomes `Refused` instead of `NotFound`.
    ///
    /// This is public only for `review-cli`, which has the clients for forges other than GitHub.
    #[doc(hidden)]
    pub fn into_listing_error(self) -> ForgeError {
        match self.kind() {
            ForgeErrorKind::NotFound => ForgeError::new(ForgeErrorKind::Refused, self),
            _ => self.into(),
        }
    }

    /// Converts this error to a [`SourceError`], which keeps the review from being completed. `what` names
    /// the data that could not be read.
    pub(crate) fn to_source_error(&self, what: &str) -> SourceError {
        ForgeError::from(self.clone()).to_source_error(what)
    }

    pub(super) fn kind(&self) -> ForgeErrorKind {
        match self {
            Self::Invalid(_) | Self::BadCredentials(_) => ForgeErrorKind::Refused,
            Self::Unreachable(_) => ForgeErrorKind::Unreachable,
            Self::Unavailable(_) | Self::Unexpected(_) => ForgeErrorKind::Unanswered,
            Self::RateLimited { retry_after } => ForgeErrorKind::RateLimited(*retry_after),
            // The wording of these messages varies, so match only a few key words.
            Self::Refused { status, message } => match (status, message.to_ascii_lowercase()) {
                (422, text) if text.contains("your own pull") => ForgeErrorKind::OwnPullRequest,
                (422, text) if text.contains("pending review") => ForgeErrorKind::PendingReview,
                (422, text) if text.contains("too long") => ForgeErrorKind::TooLong,
                (400 | 422, _) => ForgeErrorKind::Invalid,
                (404, _) => ForgeErrorKind::NotFound,
                // GitLab responds with 409 while another write to the same resource is in progress.
                (409, _) => ForgeErrorKind::Unanswered,
                (413, _) => ForgeErrorKind::TooLong,
                _ => ForgeErrorKind::Refused,
            },
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unreachable(cause) => Self::Unreachable(cause),
            Failure::Lost(cause) => Self::Unavailable(cause),
            Failure::Unusable(cause) => Self::Unexpected(cause),
            Failure::Certificate(cause) => Self::Invalid(cause),
        }
    }
}

impl From<Error> for ForgeError {
    fn from(error: Error) -> Self {
        Self::new(error.kind(), error)
    }
}

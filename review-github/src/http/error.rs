//! How a call to a forge's API fails.

use std::time::Duration;

use review_core::{
    publish::{ForgeError, ForgeErrorKind},
    source::SourceError,
};

use super::Failure;

/// Why something could not be read from a forge or posted to it. No variant holds a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A name, URL, key, certificate or event cannot be used. The text says what to fix.
    #[error("{0}")]
    Invalid(String),
    /// The forge does not accept the token or the App's key, or a provider has no token to give.
    #[error("the credentials for the forge are not valid: {0}")]
    BadCredentials(String),
    /// No connection could be made, so the forge saw nothing.
    #[error("the forge cannot be reached: {0}")]
    Unreachable(String),
    /// A server error, a timeout or a lost connection. A write may still have happened.
    #[error("the forge is unavailable: {0}")]
    Unavailable(String),
    /// A rate limit that outlasts the client's [patience](crate::Builder::patience).
    #[error("the forge's rate limit is spent; try again in {} seconds", retry_after.as_secs())]
    RateLimited {
        /// How long to wait.
        retry_after: Duration,
    },
    /// The forge understood the request and refused it. A 404 can also mean a missing permission.
    #[error("the forge answered {status}: {message}")]
    Refused {
        /// The HTTP status.
        status: u16,
        /// The forge's reasons.
        message: String,
    },
    /// A reply that the API's description does not allow, or one past a limit.
    #[error("the forge's reply cannot be used: {0}")]
    Unexpected(String),
}

impl Error {
    /// Whether the same call could succeed later with nothing fixed.
    pub fn is_retryable(&self) -> bool {
        matches!(
            self,
            Self::Unreachable(_)
                | Self::Unavailable(_)
                | Self::RateLimited { .. }
                | Self::Refused { status: 409, .. }
        )
    }

    /// `Ok` with the default value if the forge refused with one of the `expected` statuses, and
    /// this error otherwise.
    pub fn unless<T: Default>(self, expected: &[u16]) -> Result<T, Self> {
        match self {
            Self::Refused { status, .. } if expected.contains(&status) => Ok(T::default()),
            error => Err(error),
        }
    }

    /// This error as the failure to read a list that must exist, so that a 404 is a missing
    /// permission.
    pub fn listing(self) -> ForgeError {
        match self.kind() {
            ForgeErrorKind::NotFound => ForgeError::new(ForgeErrorKind::Refused, self),
            _ => self.into(),
        }
    }

    /// Says what could not be read, in the form that blocks a review.
    pub(crate) fn reading(&self, what: &str) -> SourceError {
        SourceError::Unavailable(format!("cannot read {what}: {self}"))
    }

    pub(super) fn kind(&self) -> ForgeErrorKind {
        match self {
            Self::Invalid(_) | Self::BadCredentials(_) => ForgeErrorKind::Refused,
            Self::Unreachable(_) => ForgeErrorKind::Unreachable,
            Self::Unavailable(_) | Self::Unexpected(_) => ForgeErrorKind::Unanswered,
            Self::RateLimited { retry_after } => ForgeErrorKind::RateLimited(*retry_after),
            // The wording varies, so only a few words are matched.
            Self::Refused { status, message } => match (status, message.to_ascii_lowercase()) {
                (422, said) if said.contains("your own pull") => ForgeErrorKind::OwnPullRequest,
                (422, said) if said.contains("pending review") => ForgeErrorKind::PendingReview,
                (422, said) if said.contains("too long") => ForgeErrorKind::TooLong,
                (400 | 422, _) => ForgeErrorKind::Invalid,
                (404, _) => ForgeErrorKind::NotFound,
                // GitLab answers so while another write to the same thing is under way.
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

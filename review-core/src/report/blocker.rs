//! Defines [`Blocker`], the error that stops a review from being completed.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BlockerCode, Cause};
use crate::{role::RoleName, secrets, snapshot::SourceError, text, workspace::Mismatch};

/// The reason why a review could not be completed. A review with a blocker never passes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{}: {message}", self.cause_in_words())]
#[non_exhaustive]
pub struct Blocker {
    /// The kind of failure.
    pub code: BlockerCode,
    /// A human-readable description of the failure.
    pub message: String,
    /// A machine-readable name for the failure, such as `timeout` or `unreviewed_files`.
    pub cause: String,
    /// Whether running the same review again later could succeed.
    pub retryable: bool,
    /// The number of seconds to wait before a retry, if a server specified it.
    pub retry_after: Option<u64>,
    /// For a `WORKSPACE_MISMATCH`, the differences between the expected and the actual code.
    pub mismatches: Vec<Mismatch>,
}

impl Blocker {
    /// Creates a blocker that is not retryable. Secrets in `message` are masked, and a very long message is
    /// truncated.
    pub fn new(cause: Cause, message: impl fmt::Display) -> Self {
        Self {
            code: cause.code(),
            message: text::cut(&secrets::mask(&message.to_string()), 4000).into_owned(),
            cause: cause.as_str().into(),
            retryable: false,
            retry_after: None,
            mismatches: Vec::new(),
        }
    }

    /// Returns the cause as an enum, or `None` if this release does not know the cause's name.
    pub fn cause(&self) -> Option<Cause> {
        Cause::ALL.iter().copied().find(|cause| cause.as_str() == self.cause)
    }

    /// Returns whether the only problem is that a reviewer gave no valid answer. This is false for failures
    /// that affect the entire run, such as an exhausted budget or a reviewer that tried to write.
    pub(crate) fn is_missing_answer(&self) -> bool {
        use Cause::{
            InvalidAnswer, NotCovered, ReplayMiss, ReviewerFailed, ReviewerUnavailable,
            SourceFailed, Timeout,
        };
        matches!(
            self.cause(),
            Some(
                Timeout
                    | ReviewerFailed
                    | ReviewerUnavailable
                    | NotCovered
                    | InvalidAnswer
                    | ReplayMiss
                    | SourceFailed
            )
        )
    }

    /// Creates a retryable blocker that says that the step named `what` took longer than `limit`.
    pub(crate) fn timeout(what: &str, limit: std::time::Duration) -> Self {
        Self::new(Cause::Timeout, format!("{what} did not finish within {limit:?}")).retryable()
    }

    /// Creates a retryable blocker for code that changed during the review. The message lists the first few
    /// `mismatches`, each formatted by `describe`.
    pub(crate) fn workspace_changed(
        mismatches: Vec<Mismatch>,
        describe: fn(&Mismatch) -> String,
    ) -> Self {
        const MAX_LISTED: usize = 10;
        let mut message = String::from("the code is no longer what the review began with");
        message.extend(mismatches.iter().take(MAX_LISTED).map(|it| format!("\n{}", describe(it))));
        if mismatches.len() > MAX_LISTED {
            message += &format!("\nand {} more", mismatches.len() - MAX_LISTED);
        }
        Self { mismatches, ..Self::new(Cause::WorkspaceChanged, message).retryable() }
    }

    /// Marks the failure as temporary, so that running the same review again could succeed.
    pub(crate) fn retryable(self) -> Self {
        Self { retryable: true, ..self }
    }

    /// Prefixes the message with the name of the `role` that failed, unless it is the default `reviewer`
    /// role.
    pub(crate) fn in_role(self, role: &str) -> Self {
        if role == RoleName::Reviewer.as_str() {
            self
        } else {
            Self { message: format!("{role}: {}", self.message), ..self }
        }
    }
}

impl From<Vec<Mismatch>> for Blocker {
    fn from(mismatches: Vec<Mismatch>) -> Self {
        Self::workspace_changed(mismatches, Mismatch::to_string)
    }
}

impl From<SourceError> for Blocker {
    fn from(error: SourceError) -> Self {
        Self {
            retryable: matches!(error, SourceError::Unavailable(_)),
            ..Self::new(Cause::SourceFailed, error)
        }
    }
}

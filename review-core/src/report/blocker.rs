use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{BlockerCode, Cause};
use crate::{role::RoleName, secrets, snapshot::SourceError, text, workspace::Mismatch};

/// Why a review did not fully happen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{}: {message}", self.cause_in_words())]
#[non_exhaustive]
pub struct Blocker {
    /// The kind of failure.
    pub code: BlockerCode,
    /// What happened, for people.
    pub message: String,
    /// What happened, as a word for programs, such as `timeout` or `unreviewed_files`.
    pub cause: String,
    /// Whether the same run could succeed later.
    pub retryable: bool,
    /// How many seconds to wait first, where a server said.
    pub retry_after: Option<u64>,
    /// Each difference behind a `WORKSPACE_MISMATCH`.
    pub mismatches: Vec<Mismatch>,
}

impl Blocker {
    /// A blocker that says `message`, with any secret masked. Running again will not clear it.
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

    /// Its cause. `None` if a later release named it.
    pub fn cause(&self) -> Option<Cause> {
        Cause::ALL.iter().copied().find(|cause| cause.as_str() == self.cause)
    }

    /// Whether a request got no usable answer, and nothing worse happened.
    pub(crate) fn is_only_unanswered(&self) -> bool {
        use Cause::{
            InvalidAnswer, NotCovered, ReplayMiss, ReviewerFailed, ReviewerUnavailable, Timeout,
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
            )
        )
    }

    pub(crate) fn timeout(what: &str, limit: std::time::Duration) -> Self {
        Self::new(Cause::Timeout, format!("{what} did not finish within {limit:?}")).retryable()
    }

    /// The code changed in these ways, of which the first few are told.
    pub(crate) fn moved(mismatches: Vec<Mismatch>, tell: fn(&Mismatch) -> String) -> Self {
        const SHOWN: usize = 10;
        let mut message = String::from("the code is no longer what the review began with");
        message.extend(mismatches.iter().take(SHOWN).map(|it| format!("\n{}", tell(it))));
        if mismatches.len() > SHOWN {
            message += &format!("\nand {} more", mismatches.len() - SHOWN);
        }
        Self { mismatches, ..Self::new(Cause::WorkspaceChanged, message).retryable() }
    }

    pub(crate) fn retryable(self) -> Self {
        Self { retryable: true, ..self }
    }

    /// Says whose failure it was, where several reviewers ran.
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
        Self::moved(mismatches, Mismatch::to_string)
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

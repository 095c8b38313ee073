//! The required format of an answer, the errors for an unusable answer, and helpers that clean an answer's
//! text.

use crate::{prompt::AnswerKind, secrets};

/// The size of the largest answer that is accepted: 4 MiB.
pub const MAX_ANSWER_BYTES: usize = 4 << 20;

/// The reason why an answer cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AnswerError {
    /// The answer is truncated, ambiguous or malformed.
    #[error("the answer is unusable: {0}")]
    Invalid(String),
    /// The reviewer reported that it could not examine the whole change.
    #[error("the reviewer could not cover the change: {0}")]
    NotCovered(String),
}

/// The format that the answer to a request must have.
#[derive(Clone, Debug)]
pub(crate) struct AnswerFormat {
    pub(crate) answer_kind: AnswerKind,
    /// The line that the answer must start with, if any. The prompt gives this line to the model, which
    /// repeats the line to confirm that it read everything.
    pub(crate) coverage_line: Option<String>,
}

pub(super) fn invalid(problem: impl Into<String>) -> AnswerError {
    AnswerError::Invalid(problem.into())
}

/// Trims `text` and masks its secrets. A reviewer with its own tools may have read a secret and quoted it.
pub(super) fn trim_and_mask(text: &str) -> String {
    secrets::mask(&secrets::mask_escaped(text.trim())).into_owned()
}

/// Trims and masks `text`, and returns `None` if it is absent or empty.
pub(super) fn clean_non_empty(text: Option<String>) -> Option<String> {
    text.map(|text| trim_and_mask(&text)).filter(|text| !text.is_empty())
}

//! What an answer must be, and why one cannot be used.

use crate::{prompt::AnswerKind, secrets};

/// The largest answer that is read: 4 MiB.
pub const MAX_ANSWER_BYTES: usize = 4 << 20;

/// Why an answer cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AnswerError {
    /// It is cut off, ambiguous or malformed.
    #[error("the answer is unusable: {0}")]
    Invalid(String),
    /// The reviewer said that it could not cover the change.
    #[error("the reviewer could not cover the change: {0}")]
    NotCovered(String),
}

/// What a request's answer must be.
#[derive(Clone, Debug)]
pub(crate) struct AnswerFormat {
    pub(crate) shape: AnswerKind,
    pub(crate) coverage_line: Option<String>,
}

pub(super) fn invalid(problem: impl Into<String>) -> AnswerError {
    AnswerError::Invalid(problem.into())
}

/// `text`, trimmed and masked: a reviewer that explores by itself may have seen a secret.
pub(super) fn clean(text: &str) -> String {
    secrets::mask(&secrets::mask_escaped(text.trim())).into_owned()
}

pub(super) fn present(text: Option<String>) -> Option<String> {
    text.map(|text| clean(&text)).filter(|text| !text.is_empty())
}

//! Why a reviewer has no answer, and how that blocks a review.

use std::time::Duration;

use super::AnswerError;
use crate::{
    report::{Blocker, Cause},
    workspace::Mismatch,
};

/// Why a [`Reviewer`](super::Reviewer) has no answer. Every one of these blocks the review.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReviewerError {
    /// It crashed, was refused or is set up wrongly. Running it again will not help.
    #[error("{0}")]
    Failed(String),
    /// It is overloaded, unreachable or too slow for now.
    #[error("{message}")]
    Unavailable {
        /// What happened.
        message: String,
        /// How long it asked to be left alone.
        retry_after: Option<Duration>,
    },
    /// It ran, but its answer is cut off, refused or absent.
    #[error("{0}")]
    Unusable(String),
    /// It tried to write or delegate, or its boundary cannot be verified.
    #[error("{0}")]
    Violation(String),
    /// The files that it was given changed.
    #[error("the reviewer's copy of the change was altered")]
    Mismatch(Vec<Mismatch>),
    /// The run has used more tokens than it may.
    #[error("the run used more than its limit of {0} tokens")]
    BudgetSpent(u64),
    /// The run costs more than it may.
    #[error("{0}")]
    OverCost(String),
}

impl From<ReviewerError> for Blocker {
    fn from(error: ReviewerError) -> Self {
        let cause = match error {
            ReviewerError::Failed(_) => Cause::ReviewerFailed,
            ReviewerError::Unusable(_) => Cause::InvalidAnswer,
            ReviewerError::Violation(_) => Cause::Violation,
            ReviewerError::BudgetSpent(_) => Cause::TokenBudget,
            ReviewerError::OverCost(_) => Cause::CostBudget,
            ReviewerError::Mismatch(mismatches) => return mismatches.into(),
            ReviewerError::Unavailable { retry_after, .. } => {
                let retry_after = retry_after.map(|wait| wait.as_secs_f64().ceil() as u64);
                return Self {
                    retry_after,
                    ..Self::new(Cause::ReviewerUnavailable, error).retryable()
                };
            }
        };
        Self::new(cause, error)
    }
}

impl From<AnswerError> for Blocker {
    fn from(error: AnswerError) -> Self {
        let is_invalid = matches!(error, AnswerError::Invalid(_));
        Self::new(if is_invalid { Cause::InvalidAnswer } else { Cause::NotCovered }, error)
    }
}

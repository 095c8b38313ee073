//! The errors of a reviewer, and their conversion to the [`Blocker`] that a report shows.

use std::time::Duration;

use super::AnswerError;
use crate::{
    report::{Blocker, Cause},
    snapshot::SourceError,
    workspace::Mismatch,
};

/// The reason why a [`Reviewer`](super::Reviewer) produced no answer. Every variant blocks the review: the
/// review is reported as incomplete, and cannot pass.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ReviewerError {
    /// The reviewer crashed, its request was rejected, or it is misconfigured. Running it again will not
    /// help.
    #[error("{0}")]
    Failed(String),
    /// The reviewer is temporarily overloaded, unreachable or too slow.
    #[error("{message}")]
    Unavailable {
        /// The error message.
        message: String,
        /// How long the server asked the client to wait before retrying.
        retry_after: Option<Duration>,
    },
    /// The reviewer ran, but it refused to answer, or its answer is truncated, malformed or missing.
    #[error("{0}")]
    Unusable(String),
    /// The reviewer tried to write or to start another agent, or it cannot be verified to have stayed
    /// read-only.
    #[error("{0}")]
    Violation(String),
    /// The files that the reviewer was given were modified during the review.
    #[error("the reviewer's copy of the change was altered")]
    Mismatch(Vec<Mismatch>),
    /// A file that the reviewer asked for could not be read from the source.
    #[error("a tool could not read the code: {0}")]
    Source(SourceError),
    /// The run exceeded its token limit, which is the value of the field.
    #[error("the run used more than its limit of {0} tokens")]
    BudgetSpent(u64),
    /// The run exceeded its cost limit, would exceed it, or cannot enforce it because the cost is unknown.
    /// The message says which.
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
            ReviewerError::Source(_) => return Self::new(Cause::SourceFailed, error).retryable(),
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

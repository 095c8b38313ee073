//! The ways in which a flow can fail.

use crate::{finding::Finding, report::Blocker, snapshot::SourceError};

/// Why nothing ran. Once a review has started, every failure is a
/// [`Blocker`](crate::report::Blocker) in its outcome instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// One of the operator's settings is wrong, or does not suit the flow.
    #[error("{0}")]
    Settings(String),
    /// A [`Host`](super::host::Host) cannot run the gate, for this reason.
    #[error(
        "the host cannot run the gate: {0}. No agent was started, and nothing was reviewed. Start \
         it afresh with the V1 or the V2 tools, or use a reviewer instead"
    )]
    Host(String),
    /// The source has no change to give.
    #[error(transparent)]
    Source(#[from] SourceError),
}

/// Why a run has no plan.
pub(super) enum PlanError {
    Refused(Error),
    Blocked(Blocker),
}

/// Why a review is blocked, and what it had found by then.
pub(super) struct Failure {
    pub(super) blocker: Box<Blocker>,
    /// The findings of the steps that were completed.
    pub(super) admitted: Vec<Finding>,
    /// What could be read in the answers of the step that failed. These are not grounded yet.
    pub(super) stated: Vec<Finding>,
    /// Whether no reviewer's output may be shown, because one left its boundary or the code has changed.
    pub(super) is_void: bool,
}

impl Failure {
    pub(super) fn void(blocker: Blocker) -> Self {
        Self { is_void: true, ..blocker.into() }
    }

    /// Adds the `findings` that the run had when it failed.
    pub(super) fn after(mut self, findings: &[Finding]) -> Self {
        self.admitted.extend_from_slice(findings);
        self
    }
}

impl From<Blocker> for Failure {
    fn from(blocker: Blocker) -> Self {
        Self { blocker: blocker.into(), admitted: Vec::new(), stated: Vec::new(), is_void: false }
    }
}

impl From<Blocker> for PlanError {
    fn from(blocker: Blocker) -> Self {
        Self::Blocked(blocker)
    }
}

impl From<Error> for PlanError {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<SourceError> for PlanError {
    fn from(error: SourceError) -> Self {
        match error {
            SourceError::Precondition(_) => Self::Refused(error.into()),
            error => Self::Blocked(error.into()),
        }
    }
}

//! The ways in which a flow (a single review, the gate or the review-and-fix rounds) can fail.

use crate::{finding::Finding, report::Blocker, snapshot::SourceError};

/// An error that prevented a review from starting. Once a review has started, every failure is reported as a
/// [`Blocker`](crate::report::Blocker) in its outcome instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// One of the operator's settings is wrong, or does not suit the kind of review that was started.
    #[error("{0}")]
    Settings(String),
    /// The [`Host`](super::host::Host) cannot run the gate. The string gives the reason.
    #[error(
        "the host cannot run the gate: {0}. No agent was started, and nothing was reviewed. Start \
         it afresh with the V1 or the V2 tools, or use a reviewer instead"
    )]
    Host(String),
    /// The source could not provide a change to review.
    #[error(transparent)]
    Source(#[from] SourceError),
}

/// The reason why a run could not build its review plan.
pub(super) enum PlanError {
    /// The configuration or the source is unusable. The flow returns this error, and no outcome.
    Refused(Error),
    /// A step failed or timed out. The flow returns a blocked outcome.
    Blocked(Blocker),
}

/// The reason why a review is blocked, with the findings that the review had produced by then.
pub(super) struct Failure {
    pub(super) blocker: Box<Blocker>,
    /// The findings of the steps that were completed.
    pub(super) completed_findings: Vec<Finding>,
    /// The findings that could be parsed from the answers of the failed step. They are not grounded yet,
    /// which means that their locations have not been checked against the code.
    pub(super) raw_findings: Vec<Finding>,
    /// Whether all reviewer output must be discarded. That is the case if a reviewer did something forbidden,
    /// or if the source may have changed during the review.
    pub(super) discards_output: bool,
}

impl Failure {
    /// Creates a failure after which no reviewer output is shown.
    pub(super) fn discarding_output(blocker: Blocker) -> Self {
        Self { discards_output: true, ..blocker.into() }
    }

    /// Adds the `findings` that the run had when it failed.
    pub(super) fn with_findings(mut self, findings: &[Finding]) -> Self {
        self.completed_findings.extend_from_slice(findings);
        self
    }
}

impl From<Blocker> for Failure {
    fn from(blocker: Blocker) -> Self {
        Self {
            blocker: blocker.into(),
            completed_findings: Vec::new(),
            raw_findings: Vec::new(),
            discards_output: false,
        }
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

//! The state of one run of a single review, the gate or the review-and-fix rounds: its reviewers, its
//! warnings and its time limit.

use std::sync::Arc;

use super::{
    Error, Review, dispatch::Dispatch, error::PlanError, plan::ReviewPlan, reviewers::Reviewers,
    trial,
};
use crate::{
    notes::Notes,
    proof::Runner,
    report::{Blocker, Cause, Flow},
    role::RoleName,
    source::{Change, Snapshot, SourceError},
    time::{Interruption, RunLimit},
    verdict::Threshold,
    workspace::Mismatch,
};

/// The state that the steps of a flow share while the flow runs.
pub(super) struct Run<'a> {
    pub(super) review: &'a Review,
    pub(super) flow: Flow,
    pub(super) reviewers: Reviewers<'a>,
    pub(super) notes: Notes,
    /// Whether the review went on although the checks could not read a part of the change.
    pub(super) has_gaps: bool,
    /// Interrupts the run when `max_time` has passed or the caller cancels it.
    pub(super) limit: Arc<RunLimit>,
    /// Runs tests on the current version of the change. It is set once the sandbox has passed its self-test.
    pub(super) runner: Option<Arc<Runner>>,
}

impl<'a> Run<'a> {
    /// Starts a run that may use `roles`. The run sends its requests to `host` if that is given, and
    /// otherwise to the reviewers configured in `review`.
    pub(super) async fn new(
        review: &'a Review,
        flow: Flow,
        roles: Vec<RoleName>,
        host: Option<Arc<dyn Dispatch>>,
    ) -> Result<Self, Error> {
        review.validate()?;
        let limit = RunLimit::start(&review.timer, review.settings.max_time, review.cancel.clone());
        let reviewers = Reviewers::new(review, flow, roles, host, Arc::clone(&limit)).await?;
        Ok(Self {
            review,
            flow,
            reviewers,
            notes: Notes::default(),
            has_gaps: false,
            limit,
            runner: None,
        })
    }

    /// Starts a run that ends in a verdict. If the operator asks for proofs, a prover and a verifier are added
    /// to `roles`.
    pub(super) async fn for_a_verdict(
        review: &'a Review,
        flow: Flow,
        mut roles: Vec<RoleName>,
        host: Option<Arc<dyn Dispatch>>,
    ) -> Result<Self, Error> {
        if review.sandbox.is_none() {
            return match review.settings.require_proof {
                true => Err(Error::Settings("require_proof needs proofs to be turned on".into())),
                false => Self::new(review, flow, roles, host).await,
            };
        }
        roles.extend((!roles.contains(&RoleName::Verifier)).then_some(RoleName::Verifier));
        roles.push(RoleName::Prover);
        let run = Self::new(review, flow, roles, host).await?;
        run.reviewers.require_prover()?;
        Ok(run)
    }

    /// Runs `work` within the `timeout` setting and the run's overall limit. `what` names the step in the
    /// timeout message.
    pub(super) async fn timed<T>(
        &self,
        what: &str,
        work: impl Future<Output = T>,
    ) -> Result<T, Blocker> {
        self.limit.deadline(self.review.settings.timeout).limit(what, work).await
    }

    /// Works like [`Self::timed`], but gives `work` a few more seconds after the run is interrupted. The
    /// steps that turn finished answers into a report use this, so that those answers are not lost.
    pub(super) async fn timed_with_grace<T>(
        &self,
        what: &str,
        work: impl Future<Output = T>,
    ) -> Result<T, Blocker> {
        let timeout = self.review.settings.timeout;
        self.limit
            .race_with_grace(timeout, work)
            .await
            .ok_or_else(|| Blocker::timeout(what, timeout))
    }

    /// Works like [`Self::timed`], but returns a timeout or an interruption as an `Error`. A preview, an
    /// estimate and a briefing use this, because they have no outcome in which to report a `Blocker`.
    pub(super) async fn timed_or_error<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.timed("reading the change", work).await.unwrap_or_else(|timeout| {
            let blocker = self.final_blocker(None).unwrap_or(timeout);
            Err(SourceError::Unavailable(blocker.message).into())
        })
    }

    /// Returns the reason why the run could not be completed, if any. `reported` is the reason that the run's
    /// steps gave.
    ///
    /// A step cannot tell its own timeout from an interruption of the whole run (by `max_time` or by
    /// cancelling), and some steps continue after a timeout with only a warning. This function therefore
    /// blocks an interrupted run, and names the real cause.
    pub(super) fn final_blocker(&self, reported: Option<Blocker>) -> Option<Blocker> {
        // Saving or loading a recording reports its timeout as `RecordingFailed`.
        let has_another_cause = reported
            .as_ref()
            .is_some_and(|it| !matches!(it.cause(), Some(Cause::Timeout | Cause::RecordingFailed)));
        match self.limit.interruption().filter(|_| !has_another_cause) {
            Some(Interruption::OutOfTime) => Some(
                Blocker::new(Cause::Timeout, "the run did not finish within max_time").retryable(),
            ),
            Some(Interruption::Cancelled) => {
                Some(Blocker::new(Cause::Cancelled, "the run was cancelled").retryable())
            }
            None => reported,
        }
    }

    /// Captures the change from the source, within the time limit.
    pub(super) async fn capture(&self) -> Result<Change, PlanError> {
        Ok(self.timed("capturing the change", self.review.source.capture()).await??)
    }

    /// Applies the policy and guidance of the trusted commit (the tip of the base branch) to `change`.
    pub(super) async fn plan(
        &mut self,
        change: Change,
        threshold: Threshold,
    ) -> Result<ReviewPlan, PlanError> {
        self.plan_with(None, change, threshold).await
    }

    /// Works like [`Self::plan`], but takes the policy and guidance from `draft` if it is given.
    pub(super) async fn plan_with(
        &mut self,
        draft: Option<&dyn Snapshot>,
        change: Change,
        threshold: Threshold,
    ) -> Result<ReviewPlan, PlanError> {
        let audience = self.reviewers.audience();
        // The future is boxed. Otherwise every enclosing future would reserve space for it for the whole run.
        let planning = Box::pin(trial::plan(self.review, draft, change, threshold, &audience));
        let what =
            draft.map_or("reading the trusted commit", |_| "reading the work tree's guidance");
        let plan = self.timed(what, planning).await??;
        self.notes.warnings.extend_from_slice(&plan.notes.warnings);
        Ok(plan)
    }

    /// Fails if the source has changed since the change was captured.
    pub(super) async fn require_unchanged_source(&self, plan: &ReviewPlan) -> Result<(), Blocker> {
        let mismatches = self
            .timed_with_grace("checking the workspace", self.review.source.drift(&plan.change))
            .await??;
        match self.flow {
            _ if mismatches.is_empty() => Ok(()),
            Flow::Single => Err(Blocker::workspace_changed(mismatches, Mismatch::in_words)),
            _ => Err(mismatches.into()),
        }
    }
}

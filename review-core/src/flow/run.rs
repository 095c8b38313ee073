//! The state of one run of any flow: its reviewers, its warnings and its time.

use std::{sync::Arc, time::Duration};

use super::{
    Error, Review, dispatch::Dispatch, error::PlanError, plan::ReviewPlan, reviewers::Reviewers,
};
use crate::{
    notes::Notes,
    report::{Blocker, Cause, Flow},
    role::RoleName,
    source::Change,
    time::{Interruption, RunLimit},
    verdict::Threshold,
    workspace::Mismatch,
};

pub(super) struct Run<'a> {
    pub(super) review: &'a Review,
    pub(super) flow: Flow,
    pub(super) reviewers: Reviewers<'a>,
    pub(super) notes: Notes,
    pub(super) limit: Arc<RunLimit>,
}

impl<'a> Run<'a> {
    /// Starts a run that may use `roles`. A `host` answers for them if there is one, and otherwise the
    /// review's own reviewers do.
    pub(super) async fn new(
        review: &'a Review,
        flow: Flow,
        roles: Vec<RoleName>,
        host: Option<Arc<dyn Dispatch>>,
    ) -> Result<Self, Error> {
        review.validate()?;
        let limit = RunLimit::start(&review.timer, review.settings.max_time, review.cancel.clone());
        let reviewers = Reviewers::new(review, flow, roles, host, Arc::clone(&limit)).await?;
        Ok(Self { review, flow, reviewers, notes: Notes::default(), limit })
    }

    /// Runs `work` within the operator's `timeout` and the run's limit. A blocker calls the step `what`.
    pub(super) async fn timed<T>(
        &self,
        what: &str,
        work: impl Future<Output = T>,
    ) -> Result<T, Blocker> {
        self.limit.deadline(self.review.settings.timeout).limit(what, work).await
    }

    /// Does what [`Self::timed`] does, but gives `work` a few seconds after an interruption. The steps
    /// that turn finished answers into a report use this.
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

    /// Returns the blocker that the run ends with, given the one that its steps have `reported`.
    ///
    /// An interrupted step sees only a timeout, and some steps go on after a timeout with a warning. So
    /// an interrupted run is blocked here, with the true cause.
    pub(super) fn final_blocker(&self, reported: Option<Blocker>) -> Option<Blocker> {
        let has_another_cause =
            reported.as_ref().is_some_and(|it| it.cause() != Some(Cause::Timeout));
        match self.limit.interruption().filter(|_| !has_another_cause) {
            Some(Interruption::OutOfTime(max_time)) => Some(out_of_time(max_time)),
            Some(Interruption::Cancelled) => {
                Some(Blocker::new(Cause::Cancelled, "the run was cancelled").retryable())
            }
            None => reported,
        }
    }

    pub(super) async fn capture(&self) -> Result<Change, PlanError> {
        Ok(self.timed("capturing the change", self.review.source.capture()).await??)
    }

    /// Applies the trusted commit's policy and guidance to `change`.
    pub(super) async fn plan(
        &mut self,
        change: Change,
        threshold: Threshold,
    ) -> Result<ReviewPlan, PlanError> {
        let audience = self.reviewers.audience();
        // Boxed, or a run would keep room for it at each level below, for as long as it lasts.
        let planning = Box::pin(ReviewPlan::new(None, change, self.review, threshold, &audience));
        let plan = self.timed("reading the trusted commit", planning).await??;
        self.notes.warnings.extend_from_slice(&plan.notes.warnings);
        Ok(plan)
    }

    /// Fails unless the source is still what was captured.
    pub(super) async fn guard(&self, plan: &ReviewPlan) -> Result<(), Blocker> {
        let mismatches = self
            .timed_with_grace("checking the workspace", self.review.source.drift(&plan.change))
            .await??;
        match self.flow {
            _ if mismatches.is_empty() => Ok(()),
            Flow::Single => Err(Blocker::moved(mismatches, Mismatch::in_words)),
            _ => Err(mismatches.into()),
        }
    }
}

fn out_of_time(max_time: Duration) -> Blocker {
    let message = format!("the whole run did not finish within max_time ({max_time:?})");
    Blocker::new(Cause::Timeout, message).retryable()
}

//! What one run of any flow keeps account of: its reviewers, its warnings and its time.

use std::{sync::Arc, time::Duration};

use super::{Error, Review, dispatch::Dispatch, error::Halt, plan::Plan, staff::Staff};
use crate::{
    notes::Notes,
    report::{Blocker, Flow},
    role::RoleName,
    source::Change,
    time::Deadline,
    verdict::Threshold,
    workspace::Mismatch,
};

pub(super) struct Run<'a> {
    pub(super) review: &'a Review,
    pub(super) flow: Flow,
    pub(super) staff: Staff<'a>,
    pub(super) notes: Notes,
    pub(super) started: Duration,
}

impl<'a> Run<'a> {
    /// A run that may call on `roles`. They go to a `host`, or else to the review's own reviewers.
    pub(super) fn new(
        review: &'a Review,
        flow: Flow,
        roles: Vec<RoleName>,
        host: Option<Arc<dyn Dispatch>>,
    ) -> Result<Self, Error> {
        review.validate()?;
        let staff = Staff::new(review, flow, roles, host)?;
        Ok(Self { review, flow, staff, notes: Notes::default(), started: review.timer.now() })
    }

    /// Runs `work` under the operator's timeout.
    pub(super) async fn timed<T>(
        &self,
        what: &str,
        work: impl Future<Output = T>,
    ) -> Result<T, Blocker> {
        Deadline::after(&self.review.timer, self.review.settings.timeout).limit(what, work).await
    }

    pub(super) async fn capture(&self) -> Result<Change, Halt> {
        Ok(self.timed("capturing the change", self.review.source.capture()).await??)
    }

    /// Applies the trusted commit's policy and guidance to `change`.
    pub(super) async fn plan(
        &mut self,
        change: Change,
        threshold: Threshold,
    ) -> Result<Plan, Halt> {
        let audience = self.staff.audience();
        // Boxed, or a run would keep room for it at each level below, for as long as it lasts.
        let planning = Box::pin(Plan::new(None, change, self.review, threshold, &audience));
        let plan = self.timed("reading the trusted commit", planning).await??;
        self.notes.warnings.extend_from_slice(&plan.notes.warnings);
        Ok(plan)
    }

    /// Fails unless the source is still what was captured.
    pub(super) async fn guard(&self, plan: &Plan) -> Result<(), Blocker> {
        let mismatches =
            self.timed("checking the workspace", self.review.source.drift(&plan.change)).await??;
        match self.flow {
            _ if mismatches.is_empty() => Ok(()),
            Flow::Single => Err(Blocker::moved(mismatches, Mismatch::in_words)),
            _ => Err(mismatches.into()),
        }
    }
}

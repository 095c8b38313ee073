//! One run of any flow, and the steps that every flow takes.
//!
//! Each step returns what the next one needs: a change, a [`Plan`], then [`Prompts`].

use std::{sync::Arc, time::Duration};

use super::{
    Error, Review,
    dispatch::Dispatch,
    ending::{Conclusion, Halt, Subject},
    plan::Plan,
    prompts::Prompts,
    staff::Staff,
};
use crate::{
    finding::{Finding, Withheld},
    guidance::Missing,
    ledger,
    notes::Notes,
    prompt::Assignment,
    report::{Blocker, Flow, Round},
    role::RoleName,
    source::Change,
    time::Deadline,
    triage::Bar,
    workspace::Mismatch,
};

/// Past this, the prompt does without what syntax would add.
const STUDY: Duration = Duration::from_secs(5 * 60);

pub(super) struct Run<'a> {
    pub(super) review: &'a Review,
    pub(super) flow: Flow,
    pub(super) staff: Staff<'a>,
    pub(super) notes: Notes,
    pub(super) so_far: SoFar,
    pub(super) started: Duration,
}

/// What the report has if the run halts now.
#[derive(Default)]
pub(super) struct SoFar {
    pub(super) subject: Subject,
    /// The checks' findings.
    pub(super) facts: Vec<Finding>,
    /// Those that were set aside.
    pub(super) withheld: Vec<Withheld>,
    /// What could be read of the reviewers'.
    pub(super) incomplete: Vec<Finding>,
    pub(super) rounds: Vec<Round>,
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
        let (notes, so_far) = Default::default();
        Ok(Self { review, flow, staff, notes, so_far, started: review.timer.now() })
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
    pub(super) async fn plan(&mut self, change: Change, bar: Bar) -> Result<Plan, Halt> {
        let audience = self.staff.audience();
        // Boxed, or a run would keep room for it at each level below, for as long as it lasts.
        let planning = Box::pin(Plan::new(change, self.review, bar, &audience));
        let plan = self.timed("reading the trusted commit", planning).await??;
        self.notes.warnings.extend_from_slice(&plan.notes.warnings);
        self.so_far.subject = plan.subject();
        (self.so_far.facts, self.so_far.withheld, self.so_far.incomplete) = Default::default();
        Ok(plan)
    }

    /// The conclusion of an earlier, whole review of the very same thing, if it still holds. The
    /// `identity` is of all else that decides this flow's verdict.
    pub(super) async fn reuse(&mut self, plan: &mut Plan, identity: &str) -> Option<Conclusion> {
        let fingerprint = plan.identify(identity, &self.staff.profiles());
        self.so_far.subject.fingerprint = Some(fingerprint);
        // Unread rules may have changed since, which no fingerprint would show.
        let knows_the_rules = plan.sources.missing() != Some(Missing::Unavailable);
        let receipt = ledger::repeatable(&plan.change.receipts, fingerprint).filter(|_| {
            !plan.settings.force && knows_the_rules && plan.require_guidance().is_ok()
        })?;
        let mut triage = plan.triage(&[]).await;
        let findings = triage.repeat(receipt)?;
        let mut subject = plan.subject();
        subject.omitted.retain(|omitted| omitted.excluded);
        let mut conclusion = Conclusion::new(subject, receipt.verdict, triage.finish(findings));
        conclusion.grounded.fixed.clear();
        Some(Conclusion { reused: Some(receipt.clone()), ..conclusion })
    }

    /// Concludes from the checks' `facts` and the earlier findings, where no reviewer has anything to read.
    pub(super) async fn without_a_model(
        &self,
        plan: &Plan,
        facts: Vec<Finding>,
    ) -> Result<Conclusion, Blocker> {
        self.guard(plan).await?;
        let mut triage = plan.triage(&[]).await;
        let findings = triage.admit(facts).await;
        let findings = triage.with_carried(findings);
        let verdict = plan.criteria.bar.verdict(&findings);
        Ok(Conclusion::new(plan.subject(), verdict, triage.finish(findings)))
    }

    /// Attests the reviewers, and lays out their prompts with room for the longest of `roles`.
    pub(super) async fn prepare(
        &mut self,
        mut plan: Plan,
        roles: &[Assignment<'_>],
    ) -> Result<Prompts, Blocker> {
        let deadline = Deadline::after(&self.review.timer, STUDY.min(plan.settings.timeout));
        let studying = Box::pin(plan.study(self.review.outline.as_ref()));
        let warning = deadline.limit("reading the syntax", studying).await;
        self.notes.warnings.extend(warning.unwrap_or_else(|late| Some(late.message)));
        let prompts = Prompts::new(plan, self.staff.window(), roles);
        self.so_far.subject = prompts.plan.subject();
        self.staff.attest().await?;
        Ok(prompts)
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

impl Deadline {
    /// Runs `work`, which a blocker calls `what`.
    pub(super) async fn limit<T>(
        &self,
        what: &str,
        work: impl Future<Output = T>,
    ) -> Result<T, Blocker> {
        self.race(work).await.ok_or_else(|| Blocker::timeout(what, self.limit))
    }
}

//! The steps that every flow takes before and after its reviewers.

use std::{collections::HashSet, ops::ControlFlow};

use super::{
    checking,
    ending::{Completion, FlowResult},
    error::Failure,
    grouper,
    identity::Identity,
    plan::{ReviewPlan, Skip, SkipKind},
    run::Run,
    verifier,
};
use crate::{
    change::RepoPath,
    finding::{Finding, Findings, Grounder, merge_by_id, regroup},
    guidance::Missing,
    ledger::{
        self, CarryError, EarlierFindings, IncrementalReview, Receipt,
        matching::{Matching, RunFindings},
    },
    report::{Blocker, Cause, Flow, Verdict},
    snapshot::{SourceError, Unavailable},
};

/// A change that is ready for its reviewers: its earlier findings are followed and its checks have run.
pub(super) struct PreparedChange<'a> {
    pub(super) plan: &'a ReviewPlan,
    pub(super) earlier: EarlierFindings<'a>,
    pub(super) identity: Option<Identity>,
    /// The earlier findings and those of the checks. They show even if the review is blocked.
    pub(super) checked: RunFindings,
    /// The checks' findings that reviewers are told of.
    pub(super) told: Vec<Finding>,
}

impl<'a> PreparedChange<'a> {
    /// Breaks with the ending of a run that needs no reviewer, or cannot have one. `flow` stands for the
    /// flow and its options. Without it, no earlier verdict is reused.
    pub(super) async fn begin(
        run: &mut Run<'_>,
        plan: &'a ReviewPlan,
        flow: Option<&str>,
    ) -> ControlFlow<Box<FlowResult>, Self> {
        let end = |ending| ControlFlow::Break(Box::new(ending));
        if let Some(Skip { kind: SkipKind::Outright, reason }) = &plan.skip {
            return end(FlowResult::new(
                Completion::Skipped(reason.clone()),
                Findings::default(),
                None,
            ));
        }
        let (head, protected) = (plan.head(), plan.settings.author_cannot_dismiss);
        let following =
            Box::pin(EarlierFindings::follow(&plan.change.ledger, &head, &plan.triage, protected));
        let (earlier, notes) = match run.timed("following the earlier findings", following).await {
            Ok(followed) => followed,
            Err(blocker) => return end(FlowResult::blocked(blocker)),
        };
        run.notes.extend(notes);
        let identity =
            flow.map(|flow| Identity::new(plan, run.review, flow, &run.reviewers.profiles()));
        let checked = RunFindings { sorted: earlier.findings(), reported: HashSet::new() };
        let prepared = Self { plan, earlier, identity, checked, told: Vec::new() };
        if let Some(receipt) = prepared.reusable() {
            return end(prepared
                .ending(Completion::Reused(receipt.clone()), prepared.checked.sorted.clone()));
        }

        let (prepared, failure) = prepared.with_checks(run).await;
        match (failure, &plan.skip) {
            (Some(failure), _) => end(prepared.blocked(run, failure).await),
            (None, Some(skip)) => end(prepared.skip(run, skip).await),
            (None, None) => ControlFlow::Continue(prepared),
        }
    }

    /// Returns the receipt of an earlier, whole review of the very same thing, if it still holds.
    fn reusable(&self) -> Option<&'a Receipt> {
        let plan = self.plan;
        // Unread rules may have changed since, which no fingerprint would show.
        let knows_the_rules =
            plan.sources.missing() != Some(Missing::Unavailable) && plan.require_rules().is_ok();
        let receipt = plan.change.ledger.repeatable(self.identity?.fingerprint)?;
        (plan.skip.is_none()
            && !plan.settings.force
            && knows_the_rules
            && self.earlier.agrees_with(receipt))
        .then_some(receipt)
    }

    /// Adds the checks' findings. Missing guidance blocks only now, so that those findings show.
    async fn with_checks(self, run: &mut Run<'_>) -> (Self, Option<Failure>) {
        let plan = self.plan;
        let is_chosen_skip = plan.skip.as_ref().is_some_and(|skip| skip.kind == SkipKind::Chosen);
        if is_chosen_skip
            && !self.checked.sorted.findings.iter().any(|it| plan.triage.is_from_a_check(it))
        {
            return (self, None);
        }
        let (stated, failure) = checking::check(run, plan).await;
        let told = checking::for_reviewers(plan, &stated);
        let RunFindings { mut sorted, reported } =
            self.matching(run, self.checked.clone(), stated).await.finish(&[]);
        let filter_failure = self.apply_filters(run, &mut sorted).await.err();
        let has_run = |finding: &Finding| failure.is_none() && checking::covers(plan, finding);
        let sorted = self.earlier.after_checks(sorted, &reported, has_run);
        let failure =
            plan.require_rules().err().filter(|_| !is_chosen_skip).or(failure).or(filter_failure);
        (
            Self { checked: RunFindings { sorted, reported }, told, ..self },
            failure.map(Failure::from),
        )
    }

    /// Ends a run in which no reviewer reads the change. The open findings still count.
    async fn skip(&self, run: &mut Run<'_>, skip: &Skip) -> FlowResult {
        let result = async {
            if run.flow == Flow::Gate || !self.checked.sorted.findings.is_empty() {
                run.guard(self.plan).await?;
            }
            verifier::recheck(run, self.plan, &self.earlier, self.checked.clone(), false).await
        };
        match result.await {
            Ok(tally) => self.ending(Completion::Skipped(skip.reason.clone()), tally.sorted),
            Err(failure) => self.blocked(run, failure).await,
        }
    }

    /// Returns the newest whole review by the same flow, reviewer, guidance and settings.
    pub(super) fn last_review(&self) -> Option<&'a Receipt> {
        self.plan.change.ledger.last_on(self.identity?.basis?)
    }

    /// Returns the files that the last review still answers for. The gate and a full review take files
    /// over only from a review of their own kind and of this very commit, which lets a dismissal take
    /// effect without a model.
    pub(super) async fn carry(&self, run: &mut Run<'_>) -> Option<IncrementalReview> {
        let (plan, head, last) = (self.plan, self.plan.head(), self.last_review()?);
        let is_the_same = head.revision == Some(last.revision())
            && last.reading.as_ref()?.full == plan.settings.full;
        let is_enough = is_the_same || (run.flow == Flow::Single && !plan.settings.full);
        let is_sure = plan.sources.missing() != Some(Missing::Unavailable)
            && head.is_listed
            && head.revision.is_some();
        // A failure that left no findings in the ledger would turn into a pass.
        let is_recorded = last.verdict == Verdict::Pass || !plan.change.ledger.entries.is_empty();
        if !is_enough || !is_sure || !is_recorded || plan.settings.force {
            return None;
        }
        let files = Vec::from_iter(plan.shown());
        let summarised = |path: &RepoPath| plan.selection.lockfiles.contains(&path.to_string());
        let doubt = match run
            .timed("comparing with the last review", ledger::carry(&head, last, &files, summarised))
            .await
        {
            Ok(Ok(incremental)) => return incremental,
            Ok(Err(CarryError::Source(SourceError::Precondition(_)))) => return None,
            Ok(Err(doubt)) => doubt.to_string(),
            Err(late) => late.message,
        };
        run.notes.warnings.push(format!(
            "every file is read again, though {} was reviewed before: {doubt}",
            last.head.short()
        ));
        None
    }

    /// Ends a run in which no reviewer has a file to read, or there is none.
    pub(super) async fn without_a_reviewer(
        &self,
        run: &mut Run<'_>,
        incremental: Option<&IncrementalReview>,
    ) -> Result<FlowResult, Failure> {
        run.guard(self.plan).await?;
        let tally =
            verifier::recheck(run, self.plan, &self.earlier, self.checked.clone(), false).await?;
        let coverage = self.plan.coverage(self.plan.selection.omitted.clone(), incremental);
        let recap =
            incremental.and(self.last_review()).and_then(|last| last.recap.as_deref().cloned());
        Ok(FlowResult { recap, ..self.ending(Completion::Reviewed(coverage), tally.sorted) })
    }

    /// Adds the findings that reviewers have `stated` to `tally`. Each is a known finding or a new one.
    pub(super) async fn admit(
        &self,
        run: &mut Run<'_>,
        tally: RunFindings,
        stated: Vec<Finding>,
    ) -> Result<RunFindings, Failure> {
        let matching = self.matching(run, tally, stated).await;
        let mut tally = match grouper::match_reports(run, self.plan, &matching).await {
            Ok(groups) => matching.finish(&groups),
            Err(failure) => return Err(failure.after(&matching.finish(&[]).sorted.findings)),
        };
        match self.apply_filters(run, &mut tally.sorted).await {
            Ok(()) => Ok(tally),
            Err(blocker) => Err(Failure::from(blocker).after(&tally.sorted.findings)),
        }
    }

    pub(super) async fn apply_filters(
        &self,
        run: &Run<'_>,
        findings: &mut Findings,
    ) -> Result<(), Blocker> {
        let applied =
            run.timed_with_grace("a filter", self.earlier.apply_filters(findings)).await?;
        applied.map_err(|problem| Blocker::new(Cause::FilterFailed, problem).retryable())
    }

    async fn matching(
        &self,
        run: &mut Run<'_>,
        mut tally: RunFindings,
        stated: Vec<Finding>,
    ) -> Matching<'_> {
        let ReviewPlan { change, packet, triage, .. } = self.plan;
        let mut grounder = Grounder::new(&change.diff, &*change.snapshot, *packet)
            .with_grammars(run.review.outline.as_deref());
        let grounding = triage.ground(stated.clone(), &mut grounder);
        let grounded = match run.timed_with_grace("reading the findings' files", grounding).await {
            Ok(grounded) => grounded,
            Err(late) => {
                run.notes.degrade(late.message);
                triage.ground(stated, &mut Grounder::new(&change.diff, &Unavailable, *packet)).await
            }
        };
        run.notes.extend(grounder.notes);
        tally.sorted.withheld.extend(grounded.withheld);
        Matching::new(&self.earlier, tally, grounded.findings)
    }

    pub(super) fn ending(&self, completion: Completion, sorted: Findings) -> FlowResult {
        FlowResult::new(completion, sorted, self.identity)
    }

    /// Ends a run that has failed. What its reviewers had found shows apart from what counts.
    pub(super) async fn blocked(&self, run: &mut Run<'_>, failure: Failure) -> FlowResult {
        let Failure { blocker, admitted, stated, is_void } = failure;
        let counting = &self.checked.sorted;
        let mut incomplete = Vec::new();
        if !is_void {
            let known = merge_by_id([admitted, counting.findings.clone()].concat());
            let tally = RunFindings { sorted: known.into(), reported: HashSet::new() };
            let mut found = self.matching(run, tally, stated).await.finish(&[]).sorted;
            // The run is blocked already, so a filter that fails only leaves more findings to show.
            let _ = self.apply_filters(run, &mut found).await;
            incomplete = regroup(found.findings);
            let shown =
                HashSet::<_>::from_iter(counting.findings.iter().map(|it| (&it.id, it.severity)));
            incomplete.retain(|finding| !shown.contains(&(&finding.id, finding.severity)));
        }
        self.ending(Completion::Blocked(*blocker, incomplete), counting.clone())
    }
}

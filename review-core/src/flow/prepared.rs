//! The steps that every flow (a single review, the gate or the review-and-fix rounds) takes before and after
//! its reviewers.

use std::{collections::HashSet, ops::ControlFlow};

use super::{
    checking,
    error::Failure,
    flow_result::{Completion, FlowResult},
    grouper,
    identity::Identity,
    plan::{ReviewPlan, Skip, SkipKind},
    proving,
    run::Run,
    verifier,
};
use crate::{
    change::RepoPath,
    finding::{Finding, Findings, Grounder, merge_by_id, regroup},
    guidance::Missing,
    ledger::{
        self, EarlierFindings, FullReviewNeeded, IncrementalReview, Receipt,
        matching::{Matching, RunFindings},
    },
    report::{Blocker, Cause, Flow, Verdict},
    snapshot::{SourceError, Unavailable},
};

/// A change that is ready for its reviewers. Its earlier findings have been located in the current code, and
/// its checks have run.
pub(super) struct PreparedChange<'a> {
    pub(super) plan: &'a ReviewPlan,
    pub(super) earlier: EarlierFindings<'a>,
    /// The hashes that decide whether an earlier review can be reused. `None` if the flow never reuses one.
    pub(super) identity: Option<Identity>,
    /// The findings of earlier reviews and of the checks. They are reported even if the review is blocked.
    pub(super) known_findings: RunFindings,
    /// The checks' findings that are listed in the reviewers' prompts.
    pub(super) findings_for_prompt: Vec<Finding>,
}

impl<'a> PreparedChange<'a> {
    /// Locates the earlier findings, and runs the checks and any earlier proofs. Returns `Break` with the flow's
    /// result if no reviewer should run, because the review is skipped, reused or blocked.
    ///
    /// `flow` identifies the flow and its options. If it is `None`, no earlier verdict is reused.
    pub(super) async fn begin(
        run: &mut Run<'_>,
        plan: &'a ReviewPlan,
        flow: Option<&str>,
    ) -> ControlFlow<Box<FlowResult>, Self> {
        let end = |flow_result| ControlFlow::Break(Box::new(flow_result));
        if let Some(Skip { kind: SkipKind::ByOperator, reason }) = &plan.skip {
            return end(FlowResult::new(
                Completion::Skipped(reason.clone()),
                Findings::default(),
                None,
            ));
        }
        let (current, protected) = (plan.current_change(), plan.settings.author_cannot_dismiss);
        let following = Box::pin(EarlierFindings::follow(
            &plan.change.ledger,
            &current,
            &plan.triage,
            protected,
        ));
        let (earlier, notes) = match run.timed("following the earlier findings", following).await {
            Ok(followed) => followed,
            Err(blocker) => return end(FlowResult::blocked(blocker)),
        };
        run.notes.extend(notes);
        let identity =
            flow.map(|flow| Identity::new(plan, run.review, flow, &run.reviewers.profiles()));
        let known_findings = RunFindings { sorted: earlier.findings(), reported: HashSet::new() };
        let prepared =
            Self { plan, earlier, identity, known_findings, findings_for_prompt: Vec::new() };
        if let Some(receipt) = prepared.reusable_receipt(run) {
            return end(prepared.flow_result(
                Completion::Reused(receipt.clone()),
                prepared.known_findings.sorted.clone(),
            ));
        }

        let (mut prepared, mut failure) = prepared.with_checks(run).await;
        if failure.is_none() {
            let earlier = &mut prepared.known_findings.sorted.findings;
            failure = Box::pin(proving::begin(run, plan, earlier)).await.err().map(Failure::from);
        }
        match (failure, &plan.skip) {
            (Some(failure), _) => end(prepared.blocked(run, failure).await),
            (None, Some(skip)) => end(prepared.skip(run, skip).await),
            (None, None) => ControlFlow::Continue(prepared),
        }
    }

    /// Returns the receipt (the stored verdict) of an earlier complete review with the same fingerprint (the
    /// hash of all inputs), if that verdict is still valid.
    fn reusable_receipt(&self, run: &Run<'_>) -> Option<&'a Receipt> {
        let plan = self.plan;
        // Guidance or policy that could not be read may have changed, and the fingerprint would not show
        // that.
        let rules_were_read =
            plan.sources.missing() != Some(Missing::Unavailable) && plan.require_rules().is_ok();
        let receipt = plan.change.ledger.reusable_receipt(self.identity?.fingerprint)?;
        (plan.skip.is_none()
            && !plan.settings.force
            && rules_were_read
            && !proving::has_work(run, plan, &self.known_findings.sorted.findings)
            && !plan.change.ledger.has_command_to_record(&self.known_findings.sorted)
            && !plan.change.ledger.newest_review_contradicts(receipt)
            && self.earlier.can_reuse(receipt))
        .then_some(receipt)
    }

    /// Runs the checks and adds their findings. Missing guidance blocks the review only after the checks have
    /// run, so that their findings are still reported.
    async fn with_checks(self, run: &mut Run<'_>) -> (Self, Option<Failure>) {
        let plan = self.plan;
        let is_skipped_by_rule =
            plan.skip.as_ref().is_some_and(|skip| skip.kind == SkipKind::BySourceOrPolicy);
        if is_skipped_by_rule
            && !self.known_findings.sorted.findings.iter().any(|it| plan.triage.is_from_a_check(it))
        {
            return (self, None);
        }
        let (raw_findings, failure) = checking::check(run, plan).await;
        let findings_for_prompt = checking::for_reviewers(plan, &raw_findings);
        let RunFindings { mut sorted, reported } =
            self.matching(run, self.known_findings.clone(), raw_findings).await.finish(&[]);
        let filter_failure = self.apply_filters(run, &mut sorted).await.err();
        let has_run = |finding: &Finding| failure.is_none() && checking::covers(plan, finding);
        let sorted = self.earlier.after_checks(sorted, &reported, has_run);
        let failure = plan
            .require_rules()
            .err()
            .filter(|_| !is_skipped_by_rule)
            .or(failure)
            .or(filter_failure);
        (
            Self { known_findings: RunFindings { sorted, reported }, findings_for_prompt, ..self },
            failure.map(Failure::from),
        )
    }

    /// Returns the result of a skipped review. The unresolved findings of earlier reviews still count towards
    /// the verdict, and a commit whose review was blocked stays blocked.
    async fn skip(&self, run: &mut Run<'_>, skip: &Skip) -> FlowResult {
        // A blocked review records no findings, and the author can usually add a label. The skip would
        // therefore let the author discard a review that had begun to find defects.
        let change = &self.plan.change;
        let is_by_policy = skip.kind == SkipKind::BySourceOrPolicy && change.skip.is_none();
        if is_by_policy && change.ledger.is_head_blocked {
            let message =
                format!("{}, but the last review of this commit was blocked", skip.reason);
            return self.blocked(run, Blocker::new(Cause::BlockedEarlier, message).into()).await;
        }
        let result = async {
            if run.flow == Flow::Gate || !self.known_findings.sorted.findings.is_empty() {
                run.require_unchanged_source(self.plan).await?;
            }
            verifier::recheck(run, self.plan, &self.earlier, self.known_findings.clone(), false)
                .await
        };
        match result.await {
            Ok(run_findings) => {
                self.flow_result(Completion::Skipped(skip.reason.clone()), run_findings.sorted)
            }
            Err(failure) => self.blocked(run, failure).await,
        }
    }

    /// Returns the receipt (the stored summary) of the newest complete review with the same flow, reviewer,
    /// guidance and settings.
    pub(super) fn last_review(&self) -> Option<&'a Receipt> {
        self.plan.change.ledger.last_review_with_basis(self.identity?.basis?)
    }

    /// Returns the files that need no new review, because the last review's results for them are still valid.
    ///
    /// Reusing the results for a file is called carrying it over. The gate, and a review with the `full`
    /// setting, normally read every file. They carry files over only from a review of the same kind and the
    /// same commit. That exception lets a rerun after a dismissal finish without calling a model.
    pub(super) async fn carry(&self, run: &mut Run<'_>) -> Option<IncrementalReview> {
        let (plan, current, last) = (self.plan, self.plan.current_change(), self.last_review()?);
        let is_same_review = current.revision == Some(last.revision())
            && last.reading.as_ref()?.full == plan.settings.full;
        let may_carry = is_same_review || (run.flow == Flow::Single && !plan.settings.full);
        let has_full_information = plan.sources.missing() != Some(Missing::Unavailable)
            && current.lists_every_file
            && current.revision.is_some();
        // If the last review failed but its findings are not in the ledger (the record of earlier reviews),
        // skipping the files that it read would turn the failure into a pass.
        let is_recorded = last.verdict == Verdict::Pass || !plan.change.ledger.entries.is_empty();
        if !may_carry || !has_full_information || !is_recorded || plan.settings.force {
            return None;
        }
        let files = Vec::from_iter(plan.shown());
        let summarised = |path: &RepoPath| plan.selection.lockfiles.contains(&path.to_string());
        let reason = match run
            .timed(
                "comparing with the last review",
                ledger::carry(&current, last, &files, summarised),
            )
            .await
        {
            Ok(Ok(incremental)) => return incremental,
            Ok(Err(FullReviewNeeded::Source(SourceError::Precondition(_)))) => return None,
            Ok(Err(reason)) => reason.to_string(),
            Err(timeout) => timeout.message,
        };
        run.notes.warnings.push(format!(
            "every file is read again, though {} was reviewed before: {reason}",
            last.head.short()
        ));
        None
    }

    /// Returns the result of a run that has no reviewer, or no file left for a reviewer to read.
    pub(super) async fn without_a_reviewer(
        &self,
        run: &mut Run<'_>,
        incremental: Option<&IncrementalReview>,
    ) -> Result<FlowResult, Failure> {
        run.require_unchanged_source(self.plan).await?;
        let run_findings =
            verifier::recheck(run, self.plan, &self.earlier, self.known_findings.clone(), false)
                .await?;
        let sorted = proving::prove(run, self.plan, run_findings.sorted).await?;
        let coverage = self.plan.coverage(self.plan.selection.omitted.clone(), incremental);
        let reused_details = incremental
            .and(self.last_review())
            .and_then(|last| last.reused_details.as_deref().cloned());
        Ok(FlowResult {
            reused_details,
            ..self.flow_result(Completion::Reviewed(coverage), sorted)
        })
    }

    /// Adds the `raw_findings` from reviewers to `run_findings`, and applies the configured `Filter`s. A
    /// finding that matches a known finding is merged with it.
    pub(super) async fn add_findings(
        &self,
        run: &mut Run<'_>,
        run_findings: RunFindings,
        raw_findings: Vec<Finding>,
    ) -> Result<RunFindings, Failure> {
        let matching = self.matching(run, run_findings, raw_findings).await;
        let mut run_findings = match grouper::match_reports(run, self.plan, &matching).await {
            Ok(groups) => matching.finish(&groups),
            Err(failure) => {
                return Err(failure.with_findings(&matching.finish(&[]).sorted.findings));
            }
        };
        match self.apply_filters(run, &mut run_findings.sorted).await {
            Ok(()) => Ok(run_findings),
            Err(blocker) => {
                Err(Failure::from(blocker).with_findings(&run_findings.sorted.findings))
            }
        }
    }

    /// Runs the configured `Filter`s, and moves the findings that they reject to `findings.withheld`, where
    /// they do not count towards the verdict. Fails if a filter fails or times out.
    pub(super) async fn apply_filters(
        &self,
        run: &Run<'_>,
        findings: &mut Findings,
    ) -> Result<(), Blocker> {
        let applied =
            run.timed_with_grace("a filter", self.earlier.apply_filters(findings)).await?;
        applied.map_err(|problem| Blocker::new(Cause::FilterFailed, problem).retryable())
    }

    /// Checks the locations of `raw_findings` against the code, and starts matching them to the known
    /// findings.
    async fn matching(
        &self,
        run: &mut Run<'_>,
        mut run_findings: RunFindings,
        raw_findings: Vec<Finding>,
    ) -> Matching<'_> {
        let ReviewPlan { change, packet, triage, .. } = self.plan;
        let mut grounder = Grounder::new(&change.diff, &*change.snapshot, *packet)
            .with_grammars(run.review.outline.as_deref());
        let grounding = triage.ground(raw_findings.clone(), &mut grounder);
        let grounded = match run.timed_with_grace("reading the findings' files", grounding).await {
            Ok(grounded) => grounded,
            Err(timeout) => {
                run.notes.degrade(timeout.message);
                triage
                    .ground(raw_findings, &mut Grounder::new(&change.diff, &Unavailable, *packet))
                    .await
            }
        };
        run.notes.extend(grounder.notes);
        run_findings.sorted.withheld.extend(grounded.withheld);
        Matching::new(&self.earlier, run_findings, grounded.findings)
    }

    pub(super) fn flow_result(&self, completion: Completion, sorted: Findings) -> FlowResult {
        FlowResult::new(completion, sorted, self.identity)
    }

    /// Returns the result of a run that has failed. The findings that its reviewers had produced are reported
    /// as incomplete, separately from the findings that count.
    pub(super) async fn blocked(&self, run: &mut Run<'_>, failure: Failure) -> FlowResult {
        let Failure { blocker, completed_findings, raw_findings, discards_output } = failure;
        let counting = &self.known_findings.sorted;
        let mut incomplete = Vec::new();
        if !discards_output {
            let known = merge_by_id([completed_findings, counting.findings.clone()].concat());
            let run_findings = RunFindings { sorted: known.into(), reported: HashSet::new() };
            let mut found = self.matching(run, run_findings, raw_findings).await.finish(&[]).sorted;
            // The run is already blocked. If a filter fails, the only effect is that more findings are shown.
            let _ = self.apply_filters(run, &mut found).await;
            incomplete = regroup(found.findings);
            let shown =
                HashSet::<_>::from_iter(counting.findings.iter().map(|it| (&it.id, it.severity)));
            incomplete.retain(|finding| !shown.contains(&(&finding.id, finding.severity)));
        }
        self.flow_result(Completion::Blocked(*blocker, incomplete), counting.clone())
    }
}

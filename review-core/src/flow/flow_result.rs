//! The result of a flow (a single review, the gate or the review-and-fix rounds), and its conversion to an
//! [`Outcome`].
//!
//! Every flow returns a [`FlowResult`]. Only [`FlowResult::outcome`] computes the verdict.

use std::collections::HashSet;

use super::{Error, Event, error::PlanError, identity::Identity, plan::ReviewPlan, run::Run};
use crate::{
    change::FileDiff,
    finding::FailOn,
    finding::{Finding, Findings, make_ids_unique, regroup, sort_for_reading},
    ledger::{ReadRecord, Receipt, ReusedDetails, ReviewInput},
    report::Flow,
    report::{Blocker, Cause, Coverage, GateDetails, Omitted, Outcome, Round},
    text,
    verdict::Extent,
    verdict::Threshold,
};

/// Everything that a flow has produced, before the verdict is computed.
pub(super) struct FlowResult {
    pub(super) completion: Completion,
    /// The findings, divided into those that count towards the verdict, those that are withheld (reported,
    /// but not counted) and those that are fixed.
    pub(super) sorted: Findings,
    pub(super) identity: Option<Identity>,
    pub(super) summary: String,
    pub(super) gate: Option<GateDetails>,
    pub(super) rounds: Vec<Round>,
    /// The summary and other details of an earlier review, if that review's results are reused for every
    /// file.
    pub(super) reused_details: Option<ReusedDetails>,
    /// Identifies what the reviewer was given, so that a later review can reuse the findings.
    pub(super) input: Option<ReviewInput>,
    /// Whether the reviewer's findings were taken from an earlier report.
    pub(super) findings_reused: bool,
}

/// The way in which a review ended.
pub(super) enum Completion {
    /// All reviewers have answered. The review can still be blocked if a file was left unreviewed.
    Reviewed(Coverage),
    /// A review-and-fix round was reviewed, but the loop could not continue. The blocker is `None` if a
    /// repair or a test run failed.
    Stopped(Coverage, Option<Blocker>),
    /// The verdict of an identical earlier review is reused.
    Reused(Receipt),
    /// The review was skipped. The string gives the reason.
    Skipped(String),
    /// The review was blocked. The findings are those that reviewers had produced by then.
    Blocked(Blocker, Vec<Finding>),
}

impl FlowResult {
    pub(super) fn new(
        completion: Completion,
        sorted: Findings,
        identity: Option<Identity>,
    ) -> Self {
        let reused_details = match &completion {
            Completion::Reused(receipt) => receipt.reused_details.as_deref().cloned(),
            _ => None,
        };
        let (summary, gate, rounds, input, findings_reused) = Default::default();
        Self {
            completion,
            sorted,
            identity,
            summary,
            gate,
            rounds,
            reused_details,
            input,
            findings_reused,
        }
    }

    pub(super) fn blocked(blocker: Blocker) -> Self {
        Self::new(Completion::Blocked(blocker, Vec::new()), Findings::default(), None)
    }

    /// Ends the run, computes the verdict and returns the outcome. `plan` is `None` if the run was blocked
    /// before the plan was built.
    pub(super) async fn outcome(self, run: Run<'_>, plan: Option<&ReviewPlan>) -> Outcome {
        let (review, flow) = (run.review, run.flow);
        let Self {
            completion,
            mut sorted,
            identity,
            summary,
            gate,
            rounds,
            reused_details,
            input,
            findings_reused,
        } = self;
        let unread = |reason, excluded| {
            plan.map(|it| empty_coverage(it, reason, excluded)).unwrap_or_default()
        };
        let (mut blocker, mut skipped, mut reused, mut incomplete) = (None, None, None, Vec::new());
        let (mut extent, mut coverage) = match completion {
            Completion::Reviewed(mut coverage) => {
                blocker = require_complete(&coverage).err();
                let may_be_partial = flow == Flow::Single
                    && review.settings.allow_partial
                    && !coverage.reviewed.is_empty();
                coverage
                    .degraded
                    .extend(blocker.take_if(|_| may_be_partial).map(|gap| gap.message));
                (if blocker.is_some() { Extent::Failed } else { Extent::Complete }, coverage)
            }
            Completion::Stopped(coverage, why) => {
                blocker = why;
                (Extent::Failed, coverage)
            }
            Completion::Reused(receipt) => {
                let excluded_files = |plan: &ReviewPlan| {
                    plan.selection.omitted.iter().filter(|it| it.excluded).cloned().collect()
                };
                let coverage = plan.map(|plan| plan.coverage(excluded_files(plan), None));
                (Extent::Reused(reused.insert(receipt).verdict), coverage.unwrap_or_default())
            }
            Completion::Skipped(reason) => {
                skipped = Some(reason);
                (Extent::Skipped, unread("the review was skipped", true))
            }
            Completion::Blocked(why, findings) => {
                (blocker, incomplete) = (Some(why), findings);
                (Extent::Failed, unread("the review was blocked", false))
            }
        };

        let blocker = run.final_blocker(blocker);
        if blocker.is_some() {
            (extent, skipped, reused) = (Extent::Failed, None, None);
        }

        sorted.withheld.extend(
            reused_details.iter().flat_map(|reused_details| reused_details.withheld.clone()),
        );
        let Findings { mut findings, withheld, fixed } = sorted.distinct();
        findings = regroup(findings);
        make_ids_unique(&mut findings, |_| false);
        sort_for_reading(&mut findings);
        sort_for_reading(&mut incomplete);
        let threshold =
            plan.map_or(Threshold::new(FailOn::Nothing), |it| it.triage.threshold.clone());
        let was_read = !coverage.reviewed.is_empty();
        let reading = plan.zip(identity.and_then(|it| it.basis)).filter(|_| was_read).and_then(
            |(plan, basis)| {
                let unread = coverage
                    .omitted
                    .iter()
                    .map(|it| &it.path)
                    .filter(|it| !plan.excluded.matches(it));
                ReadRecord::new(
                    basis,
                    plan.current_change().paths().len(),
                    &Vec::from_iter(unread),
                    plan.settings.full,
                )
            },
        );
        let Run { reviewers, mut notes, has_gaps, limit, .. } = run;
        let (reviewer, roles, total) = reviewers.finish(blocker.as_ref(), &mut notes).await;
        review.notify(Event::Finished);
        coverage.degraded = distinct([coverage.degraded, notes.degraded].concat());
        coverage.has_gaps = has_gaps;
        let mut outcome = Outcome {
            verdict: threshold.decide(&findings, extent),
            skipped,
            blocker,
            reviewer,
            scope: plan.map(ReviewPlan::scope).unwrap_or_default(),
            summary,
            findings,
            withheld,
            coverage,
            guidance: plan.map(|plan| plan.guidance.provenance()).unwrap_or_default(),
            warnings: distinct(notes.warnings),
            usage: total.of_run(limit.elapsed()),
            request_changes_threshold: plan
                .and_then(|plan| plan.settings.request_changes_threshold),
            fingerprint: identity.map(|identity| identity.fingerprint),
            reused,
            gate,
            rounds,
            incomplete_findings: incomplete,
            roles,
            fail_on: threshold.lowest_failing(),
            fixed,
            reading,
            findings_reused,
            input,
            ..Outcome::new(flow)
        };
        if let Some(reused_details) = reused_details {
            show_earlier_review(&mut outcome, reused_details);
        }
        if review.replay.is_none() {
            mark_as_resumed(&mut outcome);
        }
        outcome
    }
}

/// Copies into `outcome` the details of a reused review: its model, its summary, and whether its reviewer was
/// attested (shown to be read-only).
fn show_earlier_review(outcome: &mut Outcome, reused_details: ReusedDetails) {
    let reviewer = &mut outcome.reviewer;
    // If a verifier or another role ran in this run, its reviewer must be attested too.
    reviewer.attested = reused_details.attested
        && outcome.roles.iter().all(|role| role.reviewer.attested || role.sandbox.is_some());
    reviewer.model = reused_details.model.or(reviewer.model.take());
    outcome.summary = reused_details.summary;
    if reused_details.left_out > 0 {
        let more = text::count(reused_details.left_out, "more finding");
        outcome
            .warnings
            .push(format!("the earlier review withheld {more}, which its own report lists"));
    }
}

/// Marks `outcome` as resumed instead of replayed, if the run used a stored answer. Until this call, any
/// stored answer sets the flag `reviewer.replayed`.
///
/// In a run that replays no recordings, a stored answer can only come from the checkpoint of a blocked run.
/// The same reviewer gave that answer to the same prompt, so the outcome may be published, unlike a replay.
fn mark_as_resumed(outcome: &mut Outcome) {
    outcome.resumed = std::mem::take(&mut outcome.reviewer.replayed);
    outcome.roles.iter_mut().for_each(|role| role.reviewer.replayed = false);
}

impl PlanError {
    /// Ends a run that could not build its plan. Returns a blocked outcome or an error.
    pub(super) async fn outcome(self, run: Run<'_>) -> Result<Outcome, Error> {
        match self {
            Self::Blocked(blocker) => Ok(FlowResult::blocked(blocker).outcome(run, None).await),
            Self::Refused(error) => {
                run.review.notify(Event::Finished);
                Err(error)
            }
        }
    }
}

/// Fails if any changed file is neither reviewed nor excluded.
pub(super) fn require_complete(coverage: &Coverage) -> Result<(), Blocker> {
    let example = match coverage.omitted.iter().find(|omitted| !omitted.excluded) {
        Some(omitted) => format!("{}: {}", omitted.path, omitted.reason),
        None if coverage.unlisted > 0 => "the source could not list them all".into(),
        None => return Ok(()),
    };
    let files = text::count(coverage.unreviewed(), "file");
    Err(Blocker::new(
        Cause::UnreviewedFiles,
        format!(
            "{files} could not be reviewed ({example}). To leave a file out by choice, add it to excluded_paths"
        ),
    ))
}

/// Returns the `Coverage` (the lists of reviewed and omitted files) of a review in which no file was
/// reviewed. Every selected file is listed as omitted, with the given `reason` and `excluded` flag.
fn empty_coverage(plan: &ReviewPlan, reason: &str, excluded: bool) -> Coverage {
    let omit =
        |file: &FileDiff| Omitted { path: file.path().clone(), reason: reason.into(), excluded };
    plan.coverage(
        plan.selection.omitted.iter().cloned().chain(plan.files().map(omit)).collect(),
        None,
    )
}

/// Removes duplicate lines, and preserves the order.
fn distinct(mut lines: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    lines.retain(|line| seen.insert(line.clone()));
    lines
}

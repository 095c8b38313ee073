//! The single review, in which one reviewer reads the change. Also its preview and its cost estimate.
//!
//! A future is as large as its largest step, and a service may have thousands of reviews that wait for a model.
//! The large steps before and after that wait are therefore boxed, so that they take memory only while they run.

use std::ops::ControlFlow;

use tracing::Instrument as _;

use super::{
    Error, Estimate, Review, dry_run,
    error::{Failure, PlanError},
    flow_result::{Completion, FlowResult},
    plan::ReviewPlan,
    prepared::PreparedChange,
    prompts::{self, Extras, LATER_BRIEF_BYTES, Prompts},
    proving, reuse,
    run::Run,
    stage::Stage,
    verifier,
};
use crate::{
    finding::{Finding, Findings},
    guidance::Provenance,
    ledger::matching::RunFindings,
    prompt::{Assignment, Prompt},
    report::{Flow, Outcome},
    role::RoleName,
    source::Snapshot,
    verdict::Threshold,
};

/// The note for a review that has no reviewer. The report lists it under `degraded`, with the review's other
/// limitations.
const NO_MODEL: &str = "no model read this change: only the built-in checks ran (conflict markers, credentials, \
    bidirectional characters, lockfiles, compiled code)";

/// The extra instructions for a reviewer that reads the change again, when the `passes` setting is above 1.
const FURTHER_PASS: &str = "This change has been read before, and you look for what was missed. Go to the files, \
    functions and kinds of defect that the findings so far leave out. The bar is no lower than it was: if \
    nothing more is wrong, the list is empty. ";

/// The prompts that a single review would send, as [`Review::preview`] returns them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preview {
    /// One prompt for each part of the change. The list is empty if there is nothing to review.
    pub prompts: Vec<Prompt>,
    /// The origin of each layer of the guidance, lowest precedence first.
    pub guidance: Vec<Provenance>,
    /// Warnings for the user.
    pub warnings: Vec<String>,
    /// The information that the review would lack, one message for each limitation.
    pub degraded: Vec<String>,
    /// The skills (Markdown files of guidance) and rules that do not apply to this change, each with the
    /// reason.
    pub unused: Vec<String>,
    /// Whether the repository's policy cannot be read, which blocks reviews. [`Self::warnings`] has the reason.
    pub is_policy_unreadable: bool,
}

impl Review {
    /// Runs a single review: the built-in checks, and the reviewer if one was named.
    pub async fn run(&self) -> Result<Outcome, Error> {
        run(self, None).await
    }

    /// Runs a single review with the guidance and policy on the new side of `draft`, so that you can try them
    /// before they are merged. Files that the base branch's policy excludes are still not sent to the
    /// reviewer.
    ///
    /// The outcome is [marked](Outcome::work_tree_guidance) as a trial. It cannot be published, and it leaves
    /// no receipt (stored verdict). No later review reuses it or resumes from it.
    pub async fn run_with(&self, draft: &dyn Snapshot) -> Result<Outcome, Error> {
        let review = Self { checkpoints: None, resumes: false, ..self.clone() };
        let mut outcome = run(&review, Some(draft)).await?;
        outcome.work_tree_guidance = true;
        (outcome.fingerprint, outcome.reading, outcome.input) = (None, None, None);
        Ok(outcome)
    }

    /// Returns the estimated size and cost of a single review, or of one review-and-fix round. No reviewer is
    /// run.
    pub async fn estimate(&self) -> Result<Estimate, Error> {
        let mut run = start(self).await?;
        let threshold = Threshold::new(self.settings.fail_on);
        let (plan, check_findings) = dry_run::plan(&run, None, threshold).await?;
        let prompts = prompts_without_running(&mut run, &plan, &check_findings).await;
        // With `passes` above 1, the reviewer reads the change several times. Only two of these passes are
        // certain. A third runs only if the second finds something new.
        let passes = 0..self.settings.passes.min(2);
        let jobs = Vec::from_iter(passes.flat_map(|_| prompts.jobs(&Assignment::REVIEWER)));
        Ok(Estimate::forecast(&run, &prompts, &jobs))
    }

    /// Returns the prompts that a single review would send. No reviewer is run.
    pub async fn preview(&self) -> Result<Preview, Error> {
        preview(self, None).await
    }

    /// Works like [`Review::preview`], but uses the guidance and policy on the new side of `draft`, so that
    /// you can try them before they are merged. [`Review::run_with`] runs a review with them.
    pub async fn preview_with(&self, draft: &dyn Snapshot) -> Result<Preview, Error> {
        preview(self, Some(draft)).await
    }
}

/// Runs a single review. The guidance and policy come from `draft` if it is given, and otherwise from the
/// trusted commit (the tip of the base branch).
async fn run(review: &Review, draft: Option<&dyn Snapshot>) -> Result<Outcome, Error> {
    let work = async {
        review.require_known_roles(&[])?;
        let mut run = start(review).await?;
        let plan = match Box::pin(plan(&mut run, draft)).await {
            Ok(plan) => plan,
            Err(error) => return Box::pin(error.outcome(run)).await,
        };
        let flow_result = match Box::pin(PreparedChange::begin(&mut run, &plan, Some("single")))
            .await
        {
            ControlFlow::Break(flow_result) => *flow_result,
            ControlFlow::Continue(prepared) => Box::pin(reuse_or_review(&mut run, &prepared)).await,
        };
        Ok(Box::pin(flow_result.outcome(run, Some(&plan))).await)
    };
    work.instrument(tracing::info_span!("review", flow = "single")).await
}

/// Starts a run with the roles of a single review.
pub(super) async fn start(review: &Review) -> Result<Run<'_>, Error> {
    let roles = [RoleName::Reviewer]
        .into_iter()
        .chain(review.settings.verify.then_some(RoleName::Verifier));
    Run::for_a_verdict(review, Flow::Single, roles.collect(), None).await
}

async fn preview(review: &Review, draft: Option<&dyn Snapshot>) -> Result<Preview, Error> {
    let mut run = start(review).await?;
    let threshold = Threshold::new(review.settings.fail_on);
    let (plan, check_findings) = dry_run::plan(&run, draft, threshold).await?;
    let prompts = prompts_without_running(&mut run, &plan, &check_findings).await;
    Ok(Preview {
        prompts: prompts.jobs(&Assignment::REVIEWER).into_iter().map(|job| job.prompt).collect(),
        guidance: plan.guidance.provenance(),
        warnings: prompts.warnings(&run),
        is_policy_unreadable: plan.sources.policy_errors().is_some(),
        degraded: plan.notes.degraded,
        unused: plan.sources.unused,
    })
}

/// Builds the reviewer's prompts for a preview or an estimate.
async fn prompts_without_running<'a>(
    run: &mut Run<'_>,
    plan: &'a ReviewPlan,
    check_findings: &[Finding],
) -> Prompts<'a> {
    let brief = placeholder_brief(run);
    Prompts::new(
        run,
        plan,
        Extras { check_findings, ..Extras::default() },
        &[assignment_with_brief(&brief)],
    )
    .await
}

/// Returns filler text that reserves space in the prompts for the instructions of the second and later passes
/// (readings of the change). The text is empty if there is only one pass.
fn placeholder_brief(run: &Run<'_>) -> String {
    let has_passes = run.review.settings.passes > 1;
    "x".repeat(if has_passes { FURTHER_PASS.len() + LATER_BRIEF_BYTES + 100 } else { 0 })
}

/// Returns the reviewer's assignment, with `brief` as its extra instructions.
fn assignment_with_brief(brief: &str) -> Assignment<'_> {
    Assignment { brief, ..Assignment::REVIEWER }
}

/// Captures and plans the change. Adds two roles to the run if they may be needed: the verifier, which
/// rechecks earlier findings, and the grouper, which merges duplicate findings.
///
/// The plan is boxed, because the caller's future has space both for the result and for the plan taken from it.
async fn plan(
    run: &mut Run<'_>,
    draft: Option<&dyn Snapshot>,
) -> Result<Box<ReviewPlan>, PlanError> {
    let settings = &run.review.settings;
    if settings.verify {
        run.reviewers.require_model("verification")?;
    }
    let change = run.capture().await?;
    let ledger = &change.ledger;
    if ledger.cursor.is_some() || ledger.open_findings().next().is_some() {
        run.reviewers.add_role_if_priced(RoleName::Verifier);
    }
    if ledger.cursor.is_some() || !ledger.entries.is_empty() || settings.passes > 1 {
        run.reviewers.add_role_if_priced(RoleName::Grouper);
    }
    let threshold = Threshold::new(settings.fail_on);
    let plan = run.plan_with(draft, change, threshold).await?;
    run.notes.degraded.extend((!run.reviewers.has_model()).then(|| NO_MODEL.into()));
    Ok(Box::new(plan))
}

/// Reuses the findings of an earlier review of the same input if possible, and otherwise runs the reviewer.
async fn reuse_or_review(run: &mut Run<'_>, prepared: &PreparedChange<'_>) -> FlowResult {
    let input = reuse::input(run, prepared).await;
    let result = match input.as_ref().and_then(|input| reuse::find(run, prepared.plan, input)) {
        Some(kept) => Box::pin(reuse::flow_result(run, prepared, kept)).await,
        None => review(run, prepared).await,
    };
    let flow_result = match result {
        Ok(flow_result) => flow_result,
        Err(failure) => Box::pin(prepared.blocked(run, failure)).await,
    };
    FlowResult { input: flow_result.input.or(input), ..flow_result }
}

/// Runs the reviewer on the files that need a new review, and then any verifiers and provers.
async fn review(run: &mut Run<'_>, prepared: &PreparedChange<'_>) -> Result<FlowResult, Failure> {
    let plan = prepared.plan;
    if !run.reviewers.has_model() {
        return Box::pin(prepared.without_a_reviewer(run, None)).await;
    }
    let incremental = prepared.carry(run).await;
    if incremental.as_ref().is_some_and(|it| it.carried.len() == plan.files().count()) {
        return Box::pin(prepared.without_a_reviewer(run, incremental.as_ref())).await;
    }

    let extras = Extras {
        check_findings: &prepared.findings_for_prompt,
        incremental: incremental.as_ref(),
        ..Extras::default()
    };
    let brief = placeholder_brief(run);
    let prompts = Prompts::new(run, plan, extras, &[assignment_with_brief(&brief)]).await;
    let (summary, run_findings) = run_passes(run, prepared, &prompts).await?;
    let sorted = Box::pin(verify_and_prove(run, prepared, &prompts, run_findings)).await?;
    Ok(FlowResult {
        summary,
        ..prepared.flow_result(Completion::Reviewed(prompts.coverage), sorted)
    })
}

/// Runs any verifiers and provers on the new and the earlier findings.
async fn verify_and_prove(
    run: &mut Run<'_>,
    prepared: &PreparedChange<'_>,
    prompts: &Prompts<'_>,
    mut run_findings: RunFindings,
) -> Result<Findings, Failure> {
    let (plan, settings) = (prepared.plan, &prepared.plan.settings);
    if settings.verify {
        run_findings =
            verifier::verify(run, prompts, run_findings, |_| true, settings.timeout).await?;
    }
    // If no earlier review had these settings, the earlier findings may never have been verified, so every
    // one that blocks a merge is checked now.
    let checks_all = settings.verify && prepared.last_review().is_none();
    let run_findings =
        verifier::recheck(run, plan, &prepared.earlier, run_findings, checks_all).await?;
    proving::prove(run, plan, run_findings.sorted).await
}

/// Runs the reviewer up to `passes` times, and stops when a later pass finds nothing new. Returns the first
/// pass's summary and the findings of all passes.
async fn run_passes(
    run: &mut Run<'_>,
    prepared: &PreparedChange<'_>,
    prompts: &Prompts<'_>,
) -> Result<(String, RunFindings), Failure> {
    let (plan, limit) = (prepared.plan, prepared.plan.settings.timeout);
    let answer =
        Stage { name: "reviewing", plan, jobs: prompts.jobs(&Assignment::REVIEWER), limit }
            .reviews(run)
            .await?;
    let mut raw_findings = answer.findings.clone();
    let mut run_findings =
        Box::pin(prepared.add_findings(run, prepared.known_findings.clone(), answer.findings))
            .await?;
    for pass in 2..=plan.settings.passes {
        // The list of already reported findings also has those that do not count towards the verdict, such as
        // dismissed ones. Otherwise every pass would report them again.
        let brief =
            FURTHER_PASS.to_owned() + &prompts::already_reported(&raw_findings, LATER_BRIEF_BYTES);
        let stage = Stage {
            name: &format!("pass {pass}"),
            plan,
            jobs: prompts.jobs(&assignment_with_brief(&brief)),
            limit,
        };
        let further = stage
            .reviews(run)
            .await
            .map_err(|it| it.with_findings(&run_findings.sorted.findings))?
            .findings;
        raw_findings.extend_from_slice(&further);
        let known = run_findings.sorted.findings.len();
        run_findings = Box::pin(prepared.add_findings(run, run_findings, further)).await?;
        if run_findings.sorted.findings.len() <= known {
            break;
        }
    }
    Ok((answer.summary, run_findings))
}

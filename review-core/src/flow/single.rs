//! The single review.

use std::ops::ControlFlow;

use tracing::Instrument as _;

use super::{
    Error, Estimate, Review, checking,
    ending::{Completion, FlowResult},
    error::{Failure, PlanError},
    plan::ReviewPlan,
    prepared::PreparedChange,
    prompts::{self, Extras, LATER_BRIEF_BYTES, Prompts},
    reuse,
    run::Run,
    stage::Stage,
    trial, verifier,
};
use crate::{
    guidance::Provenance,
    ledger::matching::RunFindings,
    prompt::{Assignment, Prompt},
    report::{Flow, Outcome},
    role::RoleName,
    source::Snapshot,
    verdict::Threshold,
};

const NO_MODEL: &str = "no model read this change: only the built-in checks ran (conflict markers, credentials, \
    bidirectional characters, lockfiles, compiled code)";

const FURTHER_PASS: &str = "This change has been read before, and you look for what was missed. Go to the files, \
    functions and kinds of defect that the findings so far leave out. The bar is no lower than it was: if \
    nothing more is wrong, the list is empty. ";

/// What a single review would send, for looking at.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preview {
    /// One prompt for each part of the change. None if there is nothing to review.
    pub prompts: Vec<Prompt>,
    /// The layers of guidance, lowest first.
    pub guidance: Vec<Provenance>,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// What the review would have to do without.
    pub degraded: Vec<String>,
    /// The skills and rules that do not apply to this change, each with the reason.
    pub unused: Vec<String>,
}

impl Review {
    /// Runs a single review: the built-in checks, and the reviewer if one was named.
    pub async fn run(&self) -> Result<Outcome, Error> {
        run(self, None).await
    }

    /// [`Review::run`], under the guidance and policy on the new side of `draft`, to try them before they are
    /// merged. What the trusted commit excludes is still not sent to the reviewer.
    ///
    /// The outcome is [marked](Outcome::work_tree_guidance). It cannot be published, it has no receipt, and no
    /// later review reuses it or resumes from it.
    pub async fn run_with(&self, draft: &dyn Snapshot) -> Result<Outcome, Error> {
        let review = Self { checkpoints: None, resumes: false, ..self.clone() };
        let mut outcome = run(&review, Some(draft)).await?;
        outcome.work_tree_guidance = true;
        (outcome.fingerprint, outcome.reading, outcome.input) = (None, None, None);
        Ok(outcome)
    }

    /// Sizes a single review, or one round, and runs nothing.
    pub async fn estimate(&self) -> Result<Estimate, Error> {
        let mut run = start(self).await?;
        let plan = plan_without_running(&run, None).await?;
        let prompts = prompts_without_running(&mut run, &plan).await;
        // A second pass always runs, and a third only if that one adds something.
        let passes = 0..self.settings.passes.min(2);
        let jobs = Vec::from_iter(passes.flat_map(|_| prompts.jobs(&Assignment::REVIEWER)));
        Ok(Estimate::forecast(&run, &prompts, &jobs))
    }

    /// Renders a single review's prompts, and runs nothing.
    pub async fn preview(&self) -> Result<Preview, Error> {
        preview(self, None).await
    }

    /// [`Review::preview`], under the guidance and policy on the new side of `draft`, to try them
    /// before they are merged. [`Review::run_with`] runs a trial under them.
    pub async fn preview_with(&self, draft: &dyn Snapshot) -> Result<Preview, Error> {
        preview(self, Some(draft)).await
    }
}

/// Runs a single review under the trusted commit's guidance, or under that of `draft`.
async fn run(review: &Review, draft: Option<&dyn Snapshot>) -> Result<Outcome, Error> {
    let work = async {
        review.require_known_roles(&[])?;
        let mut run = start(review).await?;
        let plan = match plan(&mut run, draft).await {
            Ok(plan) => plan,
            Err(error) => return error.outcome(run).await,
        };
        let ending = match Box::pin(PreparedChange::begin(&mut run, &plan, Some("single"))).await {
            ControlFlow::Break(ending) => *ending,
            ControlFlow::Continue(prepared) => Box::pin(reuse_or_review(&mut run, &prepared)).await,
        };
        Ok(ending.outcome(run, Some(&plan)).await)
    };
    work.instrument(tracing::info_span!("review", flow = "single")).await
}

pub(super) async fn start(review: &Review) -> Result<Run<'_>, Error> {
    let roles = [RoleName::Reviewer]
        .into_iter()
        .chain(review.settings.verify.then_some(RoleName::Verifier));
    Run::new(review, Flow::Single, roles.collect(), None).await
}

async fn preview(review: &Review, draft: Option<&dyn Snapshot>) -> Result<Preview, Error> {
    let mut run = start(review).await?;
    let plan = plan_without_running(&run, draft).await?;
    let prompts = prompts_without_running(&mut run, &plan).await;
    Ok(Preview {
        prompts: prompts.jobs(&Assignment::REVIEWER).into_iter().map(|job| job.prompt).collect(),
        guidance: plan.guidance.provenance(),
        warnings: prompts.warnings(&run),
        degraded: plan.notes.degraded,
        unused: plan.sources.unused,
    })
}

async fn plan_without_running(
    run: &Run<'_>,
    draft: Option<&dyn Snapshot>,
) -> Result<ReviewPlan, Error> {
    let (review, audience) = (run.review, run.reviewers.audience());
    let threshold = Threshold::new(review.settings.fail_on);
    ReviewPlan::new(draft, review.source.capture().await?, review, threshold, &audience).await
}

async fn prompts_without_running<'a>(run: &mut Run<'_>, plan: &'a ReviewPlan) -> Prompts<'a> {
    let checked = &checking::for_a_preview(run.review, plan).await;
    let brief = longest_brief(run);
    Prompts::new(run, plan, Extras { checked, ..Extras::default() }, &[briefed(&brief)]).await
}

fn longest_brief(run: &Run<'_>) -> String {
    let has_passes = run.review.settings.passes > 1;
    "x".repeat(if has_passes { FURTHER_PASS.len() + LATER_BRIEF_BYTES + 100 } else { 0 })
}

fn briefed(brief: &str) -> Assignment<'_> {
    Assignment { brief, ..Assignment::REVIEWER }
}

async fn plan(run: &mut Run<'_>, draft: Option<&dyn Snapshot>) -> Result<ReviewPlan, PlanError> {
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
    let plan = match draft {
        Some(draft) => trial::plan(run, draft, change, threshold).await?,
        None => run.plan(change, threshold).await?,
    };
    run.notes.degraded.extend((!run.reviewers.has_model()).then(|| NO_MODEL.into()));
    Ok(plan)
}

async fn reuse_or_review(run: &mut Run<'_>, prepared: &PreparedChange<'_>) -> FlowResult {
    let input = reuse::input(run, prepared).await;
    let result = match input.as_ref().and_then(|input| reuse::find(run, prepared.plan, input)) {
        Some(kept) => reuse::ending(run, prepared, kept).await,
        None => review(run, prepared).await,
    };
    let ending = match result {
        Ok(ending) => ending,
        Err(failure) => prepared.blocked(run, failure).await,
    };
    FlowResult { input: ending.input.or(input), ..ending }
}

async fn review(run: &mut Run<'_>, prepared: &PreparedChange<'_>) -> Result<FlowResult, Failure> {
    let (plan, settings) = (prepared.plan, &prepared.plan.settings);
    if !run.reviewers.has_model() {
        return prepared.without_a_reviewer(run, None).await;
    }
    let incremental = prepared.carry(run).await;
    if incremental.as_ref().is_some_and(|it| it.carried.len() == plan.files().count()) {
        return prepared.without_a_reviewer(run, incremental.as_ref()).await;
    }

    let extras =
        Extras { checked: &prepared.told, incremental: incremental.as_ref(), ..Extras::default() };
    let brief = longest_brief(run);
    let prompts = Prompts::new(run, plan, extras, &[briefed(&brief)]).await;
    let (summary, mut tally) = passes(run, prepared, &prompts).await?;
    if settings.verify {
        tally = verifier::verify(run, &prompts, tally, |_| true, settings.timeout).await?;
    }
    // Findings from a review under other settings may never have had a verifier.
    let checks_all = settings.verify && prepared.last_review().is_none();
    let tally = verifier::recheck(run, plan, &prepared.earlier, tally, checks_all).await?;
    Ok(FlowResult {
        summary,
        ..prepared.ending(Completion::Reviewed(prompts.coverage), tally.sorted)
    })
}

/// Returns the first pass's summary, and the findings of all.
async fn passes(
    run: &mut Run<'_>,
    prepared: &PreparedChange<'_>,
    prompts: &Prompts<'_>,
) -> Result<(String, RunFindings), Failure> {
    let (plan, limit) = (prepared.plan, prepared.plan.settings.timeout);
    let answer =
        Stage { name: "reviewing", plan, jobs: prompts.jobs(&Assignment::REVIEWER), limit }
            .reviews(run)
            .await?;
    let mut stated = answer.findings.clone();
    let mut tally = prepared.admit(run, prepared.checked.clone(), answer.findings).await?;
    for pass in 2..=plan.settings.passes {
        // What was set aside is listed too, or each pass would find it again.
        let brief =
            FURTHER_PASS.to_owned() + &prompts::already_reported(&stated, LATER_BRIEF_BYTES);
        let stage = Stage {
            name: &format!("pass {pass}"),
            plan,
            jobs: prompts.jobs(&briefed(&brief)),
            limit,
        };
        let further =
            stage.reviews(run).await.map_err(|it| it.after(&tally.sorted.findings))?.findings;
        stated.extend_from_slice(&further);
        let known = tally.sorted.findings.len();
        tally = prepared.admit(run, tally, further).await?;
        if tally.sorted.findings.len() <= known {
            break;
        }
    }
    Ok((answer.summary, tally))
}

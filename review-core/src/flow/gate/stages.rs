//! Runs the gate's stages.

use std::{collections::HashSet, ops::ControlFlow, sync::Arc, time::Duration};

use tracing::Instrument as _;

use super::{Gate, previous, routing};
use crate::{
    finding::{Class, Finding, Kind, Severity},
    flow::{
        Error, Estimate, Review, Role, Route, checking,
        dispatch::Dispatch,
        ending::{Completion, FlowResult},
        error::{Failure, PlanError},
        grouper, host,
        plan::ReviewPlan,
        prepared::PreparedChange,
        prompts::{self, Extras, LATER_BRIEF_BYTES, Prompts},
        roles,
        run::Run,
        stage::Stage,
        verifier,
    },
    report::{Flow, GateDetails, Outcome},
    role::RoleName,
    source::Change,
    verdict::Threshold,
};

const STAGE_1: Duration = Duration::from_secs(30 * 60);
const VERIFICATION: Duration = Duration::from_secs(10 * 60);
const STAGE_2: Duration = Duration::from_secs(10 * 60);

impl Review {
    /// Runs the specialist gate.
    pub async fn gate(&self, gate: &Gate) -> Result<Outcome, Error> {
        run(start(self, gate, None).await?, gate).await
    }

    /// Runs the same gate on `host`'s own agents, in place of any reviewer. The host is admitted
    /// before the source is looked at.
    pub async fn gate_on(
        &self,
        host: impl host::Host + 'static,
        gate: &Gate,
    ) -> Result<Outcome, Error> {
        self.validate()?;
        run(start(self, gate, Some(host::connect(self, Arc::new(host)).await?)).await?, gate).await
    }

    /// Sizes the gate, and runs nothing.
    pub async fn estimate_gate(&self, gate: &Gate) -> Result<Estimate, Error> {
        let mut run = start(self, gate, None).await?;
        let change = Change { threads: Vec::new(), ..self.source.capture().await? };
        let plan = ReviewPlan::new(
            None,
            change,
            self,
            Threshold::gate(gate.rules.clone()),
            &run.reviewers.audience(),
        )
        .await?;
        let checked = checking::for_a_preview(self, &plan).await;
        let (prompts, mut roles) = lay_out(&mut run, &plan, gate, &checked).await;
        roles.extend(
            gate.simplifies().then(|| roles::simplifier(&prompts::already_reported([], 0))),
        );
        let jobs = Vec::from_iter(roles.iter().flat_map(|role| prompts.jobs(&role.assignment())));
        Ok(Estimate::forecast(&run, &prompts, &jobs))
    }
}

async fn start<'a>(
    review: &'a Review,
    gate: &Gate,
    host: Option<Arc<dyn Dispatch>>,
) -> Result<Run<'a>, Error> {
    let mut roles: Vec<_> = gate.role_names()?.iter().map(|name| RoleName::from(&**name)).collect();
    // A rule has to name a role that reports findings. A misspelt one would match nothing, and
    // quietly let its findings pass.
    let is_unknown = |name: &&str| {
        !roles.contains(&(*name).into()) && !review.checks.iter().any(|check| check.name() == *name)
    };
    if let Some(name) = gate.rules.roles().find(|name| {
        is_unknown(name) || matches!((*name).into(), RoleName::Verifier | RoleName::Grouper)
    }) {
        return Err(Error::Settings(format!("severity_rules: no role is called {name:?}")));
    }
    review.require_known_roles(&roles)?;
    if let Some(check) = review.checks.iter().find(|check| roles.contains(&check.name().into())) {
        return Err(Error::Settings(format!(
            "{} names both a check and a specialist",
            check.name()
        )));
    }
    roles::check_choice(&gate.chosen, &gate.extra_roles)?;
    // A host has an agent for each specialist and for the verifier, and no other.
    roles.retain(|role| host.is_none() || *role != RoleName::Grouper);
    Run::new(review, Flow::Gate, roles, host).await
}

async fn run(mut run: Run<'_>, gate: &Gate) -> Result<Outcome, Error> {
    let work = async {
        let (plan, last_pass) = match plan(&mut run, gate).await {
            Ok(planned) => planned,
            Err(error) => return error.outcome(run).await,
        };
        let earlier = gate.previous.as_ref().map_or(&[][..], |report| &report.findings);
        let identity = serde_json::to_string(&(
            "gate",
            &gate.extra_roles,
            &gate.chosen,
            &gate.rules,
            last_pass,
            earlier,
        ));
        let identity = identity.map_err(|error| Error::Settings(error.to_string()))?;
        let mut details = GateDetails::new(last_pass.map_or(1, |pass| pass.saturating_add(1)));
        details.ledger.extend(gate.previous.iter().flat_map(previous::recall));
        let ending = match Box::pin(PreparedChange::begin(&mut run, &plan, Some(&identity))).await {
            // A skip with findings has a report that the next pass can check.
            ControlFlow::Break(ending) => {
                let has_findings = matches!(ending.completion, Completion::Skipped(_))
                    && !ending.sorted.findings.is_empty();
                FlowResult { gate: has_findings.then_some(details), ..*ending }
            }
            ControlFlow::Continue(prepared) => {
                match Box::pin(review(&mut run, &prepared, gate, details)).await {
                    Ok(ending) => ending,
                    Err(failure) => prepared.blocked(&mut run, failure).await,
                }
            }
        };
        Ok(ending.outcome(run, Some(&plan)).await)
    };
    work.instrument(tracing::info_span!("review", flow = "gate")).await
}

/// Also returns the number of the previous pass.
async fn plan(run: &mut Run<'_>, gate: &Gate) -> Result<(ReviewPlan, Option<u32>), PlanError> {
    run.reviewers.require_model("the gate")?;
    let last_pass = gate.previous.as_ref().map(previous::pass).transpose()?;
    let mut change = Change { threads: Vec::new(), ..run.capture().await? };
    if let Some(report) = &gate.previous {
        previous::require_same_change(report, &change)?;
        change.ledger.entries.extend(previous::recall(report));
    }
    Ok((run.plan(change, Threshold::gate(gate.rules.clone())).await?, last_pass))
}

/// Returns the prompts, and the roles of stage 1 that the change calls for.
async fn lay_out<'a>(
    run: &mut Run<'_>,
    plan: &'a ReviewPlan,
    gate: &Gate,
    checked: &[Finding],
) -> (Prompts<'a>, Vec<Role>) {
    let routes = routing::routes(plan.files());
    let mut roles = roles::stage_1(&gate.extra_roles).unwrap_or_default();
    roles.retain(|role| match &gate.chosen[..] {
        [] => routes.contains(&role.route),
        chosen => chosen.contains(&role.name),
    });
    roles::introduce(&mut roles);
    let document = Some(routing::overview(plan.files(), packet_bytes(plan), plan.packet));
    let later =
        Role::new(RoleName::Simplifier.as_str(), Route::Always, "x".repeat(LATER_BRIEF_BYTES));
    let assignments = Vec::from_iter(roles.iter().chain([&later]).map(Role::assignment));
    let prompts =
        Prompts::new(run, plan, Extras { checked, document, ..Extras::default() }, &assignments)
            .await;
    (prompts, roles)
}

fn packet_bytes(plan: &ReviewPlan) -> usize {
    plan.change.diff.packet_chunks().map(|chunk| chunk.len()).sum()
}

/// Each stage ends with a check of the workspace, so the last one's is the final guard.
async fn review(
    run: &mut Run<'_>,
    prepared: &PreparedChange<'_>,
    gate: &Gate,
    mut details: GateDetails,
) -> Result<FlowResult, Failure> {
    let plan = prepared.plan;
    // The gate reads all of a commit or none of it.
    let incremental =
        prepared.carry(run).await.filter(|it| it.carried.len() == plan.files().count());
    if incremental.is_some() && gate.previous.is_none() {
        return prepared.without_a_reviewer(run, incremental.as_ref()).await;
    }
    let (prompts, roles) = lay_out(run, plan, gate, &prepared.told).await;
    let within = |limit: Duration| limit.min(plan.settings.timeout);
    details.packet_bytes = packet_bytes(plan);
    details.roles.extend(roles.iter().map(|role| role.name.clone()));

    let jobs = roles.iter().flat_map(|role| prompts.jobs(&role.assignment())).collect();
    let (stated, strengths) =
        specialists(run, Stage { name: "stage 1", plan, jobs, limit: within(STAGE_1) }).await?;
    let tally = prepared.admit(run, prepared.checked.clone(), stated).await?;
    let tally = grouper::join_specialists(run, plan, tally).await?;
    let tally = verifier::verify(run, &prompts, tally, |_| true, within(VERIFICATION)).await?;
    let checks_all = !prepared.earlier.follows_a_push();
    let mut tally = verifier::recheck(run, plan, &prepared.earlier, tally, checks_all).await?;
    details.strengths = strengths;

    let findings = &tally.sorted.findings;
    if gate.simplifies() && findings.iter().all(|finding| finding.class != Some(Class::Critical)) {
        let simplifier =
            roles::simplifier(&prompts::already_reported(findings, LATER_BRIEF_BYTES * 3 / 4));
        let stage = Stage {
            name: "stage 2",
            plan,
            jobs: prompts.jobs(&simplifier.assignment()),
            limit: within(STAGE_2),
        };
        let (mut stated, strengths) =
            specialists(run, stage).await.map_err(|it| it.after(findings))?;
        // The simplifier only advises, unless its finding is severe or the operator's rules name it.
        let is_named = gate.rules.roles().any(|role| role == simplifier.name);
        for advice in stated.iter_mut().filter(|it| it.severity < Severity::High && !is_named) {
            (advice.severity, advice.class) = (Severity::Low, Some(Class::Suggestion));
        }
        tally = prepared.admit(run, tally, stated).await?;
        tally = verifier::verify(
            run,
            &prompts,
            tally,
            |it| it.role == simplifier.name,
            within(VERIFICATION),
        )
        .await?;
        details.strengths.extend(strengths);
        details.roles.push(simplifier.name);
    }
    let mut seen = HashSet::new();
    details.strengths.retain(|strength| seen.insert(strength.clone()));
    if let Some(report) = &gate.previous {
        previous::compare(report, prepared, &mut tally.sorted.findings, &mut details);
    }
    Ok(FlowResult {
        gate: Some(details),
        ..prepared.ending(Completion::Reviewed(prompts.coverage), tally.sorted)
    })
}

/// Returns the specialists' findings, and what they say was done well. Nits are dropped. Whatever
/// would block a merge is a finding, however it is labelled.
async fn specialists(
    run: &mut Run<'_>,
    stage: Stage<'_>,
) -> Result<(Vec<Finding>, Vec<String>), Failure> {
    let threshold = &stage.plan.triage.threshold;
    let kind = |finding: &Finding| match &finding.assessment {
        Some(assessment) if !threshold.blocks(finding) => assessment.kind,
        _ => Kind::Issue,
    };
    let split = |stated: Vec<Finding>| {
        let (issues, others): (Vec<_>, Vec<_>) =
            stated.into_iter().partition(|it| kind(it) == Kind::Issue);
        (
            issues,
            others.into_iter().filter(|it| kind(it) == Kind::Strength).map(|it| it.body).collect(),
        )
    };
    match stage.reviews(run).await {
        Ok(answer) => Ok(split(answer.findings)),
        Err(failure) => Err(Failure { stated: split(failure.stated).0, ..failure }),
    }
}

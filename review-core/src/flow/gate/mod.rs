//! The specialist gate: stage 1, verification, stage 2, and the final guard.

mod grouping;
mod previous;
mod roles;
mod routing;

use std::{collections::HashSet, sync::Arc, time::Duration};

pub use roles::{Role, Route};

use super::{
    Error, Estimate, Review,
    dispatch::Dispatch,
    ending::{Conclusion, Halt},
    plan::Plan,
    prompts::{self, LATER_BRIEF_BYTES, Prompts},
    run::Run,
};
use crate::{
    finding::{Class, Finding},
    prompt::Assignment,
    report::{Blocker, Flow, GateDetails, Outcome},
    role::RoleName,
    source::Change,
    triage::{Bar, SeverityRules, Triage},
};

const STAGE_1: Duration = Duration::from_secs(30 * 60);
const VERIFICATION: Duration = Duration::from_secs(10 * 60);
const STAGE_2: Duration = Duration::from_secs(10 * 60);

/// How [`Review::gate`](super::Review::gate) runs.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    extra_roles: Vec<Role>,
    /// Empty unless the operator chose.
    chosen: Vec<String>,
    rules: SeverityRules,
    previous: Option<Outcome>,
}

impl Gate {
    /// The eight built-in specialists, and the built-in severity rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a specialist to stage 1.
    #[must_use]
    pub fn role(mut self, role: Role) -> Self {
        self.extra_roles.push(role);
        self
    }

    /// Calls on these specialists and no others, whatever the change touches. With no names, the
    /// change decides.
    #[must_use]
    pub fn only(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { chosen: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Replaces the severity rules.
    #[must_use]
    pub fn rules(self, rules: SeverityRules) -> Self {
        Self { rules, ..self }
    }

    /// Checks an earlier pass's Critical and Important findings again.
    #[must_use]
    pub fn previous(self, report: Outcome) -> Self {
        Self { previous: Some(report), ..self }
    }

    /// The names of all roles that it may call on, the verifier's and the grouper's included.
    pub fn role_names(&self) -> Result<Vec<String>, Error> {
        let specialists = roles::stage_1(&self.extra_roles)?.into_iter().map(|role| role.name);
        Ok(specialists
            .chain(
                [RoleName::Verifier, RoleName::Simplifier, RoleName::Grouper]
                    .map(|role| role.to_string()),
            )
            .collect())
    }

    fn simplifies(&self) -> bool {
        self.chosen.is_empty()
            || self.chosen.iter().any(|name| name == RoleName::Simplifier.as_str())
    }
}

pub(super) fn start<'a>(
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
    if let Some(name) = review
        .role_reviewers
        .keys()
        .find(|name| **name != RoleName::Reviewer && !roles.contains(name))
    {
        return Err(Error::Settings(format!("{name} has a reviewer, but no role is called that")));
    }
    if let Some(check) = review.checks.iter().find(|check| roles.contains(&check.name().into())) {
        return Err(Error::Settings(format!(
            "{} names both a check and a specialist",
            check.name()
        )));
    }
    roles::check_choice(&gate.chosen, &gate.extra_roles)?;
    // A host has an agent for each specialist and for the verifier, and no other.
    roles.retain(|role| host.is_none() || *role != RoleName::Grouper);
    Run::new(review, Flow::Gate, roles, host)
}

pub(super) async fn estimate(review: &Review, gate: &Gate) -> Result<Estimate, Error> {
    let run = start(review, gate, None)?;
    let change = Change { threads: Vec::new(), ..review.source.capture().await? };
    let mut plan = Plan::rehearse(change, review, &run.staff.audience(), None).await?;
    let (mut roles, _) = route(&mut plan, gate)?;
    let prompts = Prompts::new(plan, run.staff.window(), &assignments(&roles, &room_for_later()));
    roles.extend(gate.simplifies().then(|| roles::simplifier(&prompts::already_reported([], 0))));
    let jobs: Vec<_> = roles.iter().flat_map(|role| prompts.jobs(&role.assignment())).collect();
    Ok(run.forecast(&prompts.plan, &jobs))
}

pub(super) async fn run(run: &mut Run<'_>, gate: &Gate) -> Result<Conclusion, Halt> {
    run.staff.require_model("the gate")?;
    let last_pass = gate.previous.as_ref().map(previous::pass).transpose()?;
    let change = Change { threads: Vec::new(), ..run.capture().await? };
    if let Some(report) = &gate.previous {
        previous::require_same_change(report, &change)?;
    }
    let mut plan = run.plan(change, Bar::gate(gate.rules.clone())).await?;
    let details = |roles: &[Role], packet_bytes| GateDetails {
        pass: last_pass.map_or(1, |pass| pass.saturating_add(1)),
        packet_bytes,
        roles: roles.iter().map(|role| role.name.clone()).collect(),
        strengths: Vec::new(),
        previous: Vec::new(),
        churn: false,
    };
    if let Some(reason) = plan.skip_reason() {
        run.guard(&plan).await?;
        let gate = Some(details(&[], 0));
        return Ok(Conclusion { gate, ..run.check_only(plan, reason).await? });
    }
    let earlier = gate.previous.as_ref().map_or(&[][..], |report| &report.findings);
    let identity = serde_json::to_string(&(
        "gate",
        &gate.extra_roles,
        &gate.chosen,
        &gate.rules,
        last_pass,
        earlier,
    ))
    .map_err(|error| Error::Settings(error.to_string()))?;
    if let Some(conclusion) = run.reuse(&mut plan, &identity).await {
        return Ok(conclusion);
    }

    let facts = run.check(&mut plan).await?;
    // The gate reads all of a commit or none of it.
    let selected = plan.selected.clone();
    run.carry(&mut plan).await;
    if plan.is_all_carried() && earlier.is_empty() {
        return Ok(run.without_a_model(&plan, facts).await?);
    }
    (plan.selected, plan.revisit) = (selected, None);
    let (roles, packet_bytes) = route(&mut plan, gate)?;
    let prompts = run.prepare(plan, &assignments(&roles, &room_for_later())).await?;
    let mut details = details(&roles, packet_bytes);
    let (plan, mut triage) = (&prompts.plan, prompts.plan.triage(earlier).await);
    let mut findings =
        stages(run, gate, &prompts, &roles, facts, &mut triage, &mut details).await?;
    if let Some(report) = &gate.previous {
        previous::compare(report, plan, &triage, &mut findings, &mut details);
    }
    let conclusion = Conclusion::new(
        plan.subject(),
        plan.criteria.bar.verdict(&findings),
        triage.finish(findings),
    );
    Ok(Conclusion { gate: Some(details), ..conclusion })
}

/// Gives `plan` an overview. Returns the roles of stage 1 that it calls for, and its diff's size.
fn route(plan: &mut Plan, gate: &Gate) -> Result<(Vec<Role>, usize), Error> {
    let (routes, mut roles) = (routing::routes(plan.files()), roles::stage_1(&gate.extra_roles)?);
    roles.retain(|role| match &gate.chosen[..] {
        [] => routes.contains(&role.route),
        chosen => chosen.contains(&role.name),
    });
    roles::introduce(&mut roles);
    let packet_bytes = plan.change.diff.packet_chunks().map(|chunk| chunk.len()).sum();
    let overview = routing::overview(plan.files(), packet_bytes, plan.packet);
    plan.settings.context.push(overview);
    Ok((roles, packet_bytes))
}

fn room_for_later() -> Role {
    Role::new(RoleName::Simplifier.as_str(), Route::Always, "x".repeat(LATER_BRIEF_BYTES))
}

fn assignments<'a>(roles: &'a [Role], later: &'a Role) -> Vec<Assignment<'a>> {
    roles.iter().chain([later]).map(Role::assignment).collect()
}

/// Each stage ends with a check of the workspace, so the last one's is the final guard.
async fn stages(
    run: &mut Run<'_>,
    gate: &Gate,
    prompts: &Prompts,
    roles: &[Role],
    facts: Vec<Finding>,
    triage: &mut Triage<'_>,
    details: &mut GateDetails,
) -> Result<Vec<Finding>, Blocker> {
    let within = |limit: Duration| limit.min(prompts.plan.settings.timeout);
    let jobs = roles.iter().flat_map(|role| prompts.jobs(&role.assignment())).collect();
    let answer = run.review_stage("stage 1", prompts, jobs, within(STAGE_1)).await?;
    details.strengths = answer.strengths;
    let findings = triage.admit([facts, answer.findings].concat()).await;
    let findings = triage.with_carried(findings);
    let findings = grouping::group(run, prompts, triage, findings).await?;
    let mut findings = run.verify(prompts, triage, findings, within(VERIFICATION)).await?;

    if gate.simplifies() && findings.iter().all(|finding| finding.class != Some(Class::Critical)) {
        run.so_far.incomplete.clone_from(&findings);
        let simplifier =
            roles::simplifier(&prompts::already_reported(&findings, LATER_BRIEF_BYTES * 3 / 4));
        let answer = run
            .review_stage(
                "stage 2",
                prompts,
                prompts.jobs(&simplifier.assignment()),
                within(STAGE_2),
            )
            .await?;
        details.strengths.extend(answer.strengths);
        let late = triage.admit_advice(answer.findings).await;
        findings = triage.with_late(findings, late);
        // The simplifier's findings go last, so that none takes its id from a finding of stage 1.
        findings.sort_by_key(|finding| finding.role == simplifier.name);
        details.roles.push(simplifier.name);
    }
    let mut seen = HashSet::new();
    details.strengths.retain(|strength| seen.insert(strength.clone()));
    Ok(findings)
}

//! The specialist gate: stage 1, verification, stage 2, and the final guard.

mod previous;
mod roles;
mod routing;
mod rules;

use std::time::Duration;

pub(super) use roles::SIMPLIFIER;
pub use roles::{Role, Route};
pub use rules::{SeverityRule, SeverityRules};

use super::{
    Error,
    plan::Plan,
    run::{Halt, Run, join},
};
use crate::{
    change::Change,
    finding::{Answer, Class, Finding, assign_ids, merge_duplicates},
    prompt,
    report::{Blocker, GateDetails, Outcome, Verdict},
    text,
};

const STAGE_1: Duration = Duration::from_secs(30 * 60);
const VERIFICATION: Duration = Duration::from_secs(10 * 60);
const STAGE_2: Duration = Duration::from_secs(10 * 60);

/// How [`Review::gate`](super::Review::gate) runs.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    extra_roles: Vec<Role>,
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
}

pub(super) async fn run(run: &mut Run<'_>, gate: &Gate) -> Result<Verdict, Halt> {
    run.require_model("the gate")?;
    let roles = roles::stage_1(&gate.extra_roles)?;
    let last_pass = gate.previous.as_ref().map(previous::pass).transpose()?;
    run.attest().await?;

    let change = Change { threads: Vec::new(), ..run.capture().await? };
    if let Some(report) = &gate.previous {
        previous::require_same_change(report, &change)?;
    }
    let mut plan = run.plan(change).await?;
    if let Some(reason) = plan.skip_reason() {
        run.guard(&plan).await?;
        return Err(Halt::Skipped(reason));
    }
    let identity = serde_json::to_string(&("gate", &gate.extra_roles, &gate.rules, last_pass))
        .map_err(|error| Error::Settings(error.to_string()))?;
    if let Some(verdict) = run.reuse(&plan, &identity).await {
        return Ok(verdict);
    }

    let routes = routing::routes(plan.files());
    let roles: Vec<_> = roles.iter().filter(|role| routes.contains(&role.route)).collect();
    let assignments: Vec<_> = roles.iter().map(|role| role.assignment()).collect();
    plan.lay_out(run.profile().as_ref(), &assignments);
    run.expect(&plan);
    let mut details = GateDetails {
        pass: last_pass.map_or(1, |pass| pass.saturating_add(1)),
        roles: roles.iter().map(|role| role.name.clone()).collect(),
        strengths: Vec::new(),
        previous: Vec::new(),
        churn: false,
    };

    let findings = stages(run, gate, &plan, &assignments, &mut details).await;
    // No partial aggregate: a blocked gate shows nothing of what its specialists said.
    let mut findings = findings.inspect_err(|_| run.outcome.withheld.clear())?;
    if let Some(report) = &gate.previous {
        previous::compare(report, &plan, &mut findings, &mut details);
    }
    let verdict = if findings.iter().any(fails) { Verdict::NeedsFixes } else { Verdict::Pass };
    (run.outcome.findings, run.outcome.gate) = (findings, Some(details));
    run.cover();
    run.require_whole()?;
    Ok(verdict)
}

/// Each stage ends with a check of the workspace, so the last one's is the final guard.
async fn stages(
    run: &mut Run<'_>,
    gate: &Gate,
    plan: &Plan,
    assignments: &[prompt::Assignment<'_>],
    details: &mut GateDetails,
) -> Result<Vec<Finding>, Blocker> {
    let jobs = assignments.iter().flat_map(|&assignment| plan.jobs(assignment)).collect();
    let answer = run.review_stage("stage 1", plan, jobs, STAGE_1).await?;
    let fresh = classify(run, gate, plan, answer, details).await;

    // Findings that a single review left open have no class yet.
    let failed = |finding: &Finding| {
        finding.class.or(Some(gate.rules.classify(finding))) >= Some(Class::Important)
    };
    let mut open = run.still_open(plan, &fresh, failed).await;
    open.iter_mut()
        .for_each(|finding| finding.class = finding.class.or(Some(gate.rules.classify(finding))));
    let mut findings = join(fresh, open);
    if let Some(report) = &gate.previous {
        let earlier = previous::unsettled(report, plan, &findings).await;
        findings = join(findings, run.undismissed(plan, earlier));
    }
    let doubted = findings.extract_if(.., |finding| fails(finding)).collect();
    findings.extend(run.verify(plan, doubted, VERIFICATION).await?);
    if findings.iter().any(|finding| finding.class == Some(Class::Critical)) {
        return Ok(findings);
    }

    let simplifier = roles::simplifier(&already_reported(&findings));
    let answer =
        run.review_stage("stage 2", plan, plan.jobs(simplifier.assignment()), STAGE_2).await?;
    details.roles.push(simplifier.name);
    let late = classify(run, gate, plan, answer, details).await.into_iter().map(|finding| {
        match fails(&finding) {
            true => finding.unproven("it was raised after the verification stage".into()),
            false => finding,
        }
    });
    findings.extend(late);
    let mut findings = merge_duplicates(findings);
    assign_ids(&mut findings);
    Ok(findings)
}

async fn classify(
    run: &mut Run<'_>,
    gate: &Gate,
    plan: &Plan,
    mut answer: Answer,
    details: &mut GateDetails,
) -> Vec<Finding> {
    for strength in answer.strengths {
        if !details.strengths.contains(&strength) {
            details.strengths.push(strength);
        }
    }
    answer
        .findings
        .iter_mut()
        .for_each(|finding| finding.class = Some(gate.rules.classify(finding)));
    run.settle(plan, answer.findings, fails).await
}

fn fails(finding: &Finding) -> bool {
    finding.class >= Some(Class::Important)
}

fn already_reported(findings: &[Finding]) -> String {
    const SHOWN: usize = 20;
    findings
        .iter()
        .take(SHOWN)
        .map(|finding| format!("{}: {}\n", finding.location(), text::cut(&finding.body, 120)))
        .collect()
}

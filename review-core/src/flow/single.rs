//! The single review.

use std::collections::HashSet;

use super::{
    Error, Estimate, Preview, Review,
    ending::{Conclusion, Halt},
    plan::Plan,
    prompts::{self, LATER_BRIEF_BYTES, Prompts},
    run::Run,
};
use crate::{
    finding::Finding,
    prompt::Assignment,
    report::{Blocker, Flow},
    role::RoleName,
    source::Snapshot,
    triage::{Bar, Triage},
};

const NO_MODEL: &str = "no model read this change: only the built-in checks ran (conflict markers, credentials, \
    bidirectional characters)";

const FURTHER_PASS: &str = "This change has been read before, and you look for what was missed. Go to the files, \
    functions and kinds of defect that the findings so far leave out. The bar is no lower than it was: if \
    nothing more is wrong, the list is empty. ";

pub(super) fn start(review: &Review) -> Result<Run<'_>, Error> {
    let roles = [RoleName::Reviewer]
        .into_iter()
        .chain(review.settings.verify.then_some(RoleName::Verifier));
    Run::new(review, Flow::Single, roles.collect(), None)
}

pub(super) async fn preview(
    review: &Review,
    draft: Option<&dyn Snapshot>,
) -> Result<Preview, Error> {
    let prompts = rehearse(&start(review)?, draft).await?;
    Ok(Preview {
        prompts: prompts.jobs(&Assignment::REVIEWER).into_iter().map(|job| job.prompt).collect(),
        guidance: prompts.plan.guidance.provenance(),
        warnings: prompts.plan.forecast(),
        degraded: prompts.plan.notes.degraded,
        unused: prompts.plan.sources.unused,
    })
}

pub(super) async fn estimate(review: &Review) -> Result<Estimate, Error> {
    let run = start(review)?;
    let prompts = rehearse(&run, None).await?;
    // A second pass always runs, and a third only if that one adds something.
    let passes = 0..review.settings.passes.min(2);
    let jobs: Vec<_> = passes.flat_map(|_| prompts.jobs(&Assignment::REVIEWER)).collect();
    Ok(run.forecast(&prompts.plan, &jobs))
}

/// The prompts that a run would send.
async fn rehearse(run: &Run<'_>, draft: Option<&dyn Snapshot>) -> Result<Prompts, Error> {
    let change = run.review.source.capture().await?;
    let plan = Plan::rehearse(change, run.review, &run.staff.audience(), draft).await?;
    Ok(Prompts::new(plan, run.staff.window(), &[briefed(&longest_brief(run))]))
}

fn longest_brief(run: &Run<'_>) -> String {
    let has_passes = run.review.settings.passes > 1;
    "x".repeat(if has_passes { FURTHER_PASS.len() + LATER_BRIEF_BYTES + 100 } else { 0 })
}

fn briefed(brief: &str) -> Assignment<'_> {
    Assignment { brief, ..Assignment::REVIEWER }
}

pub(super) async fn run(run: &mut Run<'_>) -> Result<Conclusion, Halt> {
    if run.review.settings.verify {
        run.staff.require_model("verification")?;
    }
    let change = run.capture().await?;
    if change.cursor.is_some() {
        run.staff.try_to_seat(RoleName::Verifier);
    }
    let mut plan = run.plan(change, Bar::new(run.review.settings.fail_on)).await?;
    if !run.staff.has_model() {
        run.notes.degraded.push(NO_MODEL.into());
    }
    if let Some(reason) = plan.skip_reason() {
        return Box::pin(run.check_only(plan, reason)).await;
    }
    if let Some(conclusion) = run.reuse(&mut plan, "single").await {
        return Ok(conclusion);
    }
    let facts = run.check(&mut plan).await?;
    if run.staff.has_model() {
        run.carry(&mut plan).await;
    }
    if !run.staff.has_model() || plan.is_all_carried() {
        return Ok(allowing_gaps(&plan, run.without_a_model(&plan, facts).await?));
    }

    let prompts = Box::pin(run.prepare(plan, &[briefed(&longest_brief(run))])).await?;
    let (plan, mut triage) = (&prompts.plan, prompts.plan.triage(&[]).await);
    let (summary, reported) = passes(run, &prompts, &mut triage, facts).await?;
    let findings = second_look(run, &prompts, &mut triage, reported).await?;
    let verdict = plan.criteria.bar.verdict(&findings);
    let conclusion = Conclusion::new(plan.subject(), verdict, triage.finish(findings));
    Ok(Conclusion { summary, ..allowing_gaps(plan, conclusion) })
}

/// Adds the earlier findings to those `reported`, and has verifiers look at those that are owed one.
async fn second_look(
    run: &mut Run<'_>,
    prompts: &Prompts,
    triage: &mut Triage<'_>,
    reported: Vec<Finding>,
) -> Result<Vec<Finding>, Blocker> {
    let (plan, settings) = (&prompts.plan, &prompts.plan.settings);
    let ids: HashSet<_> = reported.iter().flat_map(Finding::ids).cloned().collect();
    let mut findings = triage.with_carried(reported);
    run.so_far.incomplete.clone_from(&findings);
    let mut missed = triage.missed(&mut findings, &ids);
    let has_new_code = !missed.is_empty() && run.has_new_code(plan).await;
    // A verifier gets no second try at the same code, unless a person asks for one.
    if settings.verify && (has_new_code || settings.force || plan.last_on_its_basis().is_none()) {
        findings.append(&mut missed);
    } else if has_new_code || settings.force {
        missed = run.close_fixed(prompts, triage, missed).await?;
    }
    if settings.verify {
        findings = run.verify(prompts, triage, findings, settings.timeout).await?;
    }
    Ok([findings, missed].concat())
}

/// The first pass's summary, and the findings of all.
async fn passes(
    run: &mut Run<'_>,
    prompts: &Prompts,
    triage: &mut Triage<'_>,
    facts: Vec<Finding>,
) -> Result<(String, Vec<Finding>), Blocker> {
    let (settings, jobs) = (&prompts.plan.settings, prompts.jobs(&Assignment::REVIEWER));
    let answer = run.review_stage("reviewing", prompts, jobs, settings.timeout).await?;
    let mut stated = answer.findings.clone();
    let mut findings = triage.admit([facts, answer.findings].concat()).await;
    for pass in 2..=settings.passes {
        run.so_far.incomplete.clone_from(&findings);
        // What was set aside is listed too, or each pass would find it again.
        let brief =
            FURTHER_PASS.to_owned() + &prompts::already_reported(&stated, LATER_BRIEF_BYTES);
        let jobs = prompts.jobs(&briefed(&brief));
        let further = run
            .review_stage(&format!("pass {pass}"), prompts, jobs, settings.timeout)
            .await?
            .findings;
        stated.extend_from_slice(&further);
        let (known, further) = (findings.len(), triage.admit(further).await);
        findings = triage.with_further(findings, further);
        if findings.len() <= known {
            break;
        }
    }
    Ok((answer.summary, findings))
}

fn allowing_gaps(plan: &Plan, mut conclusion: Conclusion) -> Conclusion {
    let may_be_partial = plan.settings.allow_partial && !conclusion.subject.files.is_empty();
    if let Some(gap) = conclusion.blocker.take_if(|_| may_be_partial) {
        conclusion.notes.degraded.push(gap.message);
    }
    conclusion
}

//! Has a fresh reviewer try to refute a finding, or see whether a push has fixed it.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use super::{
    error::Failure,
    plan::ReviewPlan,
    prompts::{self, Job, Prompts},
    run::Run,
    stage::Stage,
};
use crate::{
    finding::{Finding, Tracking, Verification, Withheld, merge_by_id},
    ledger::{
        EarlierFindings,
        matching::RunFindings,
        recheck::{self, Question, RecheckOptions},
    },
    prompt::{self, AnswerKind, Assignment, Prompt},
    report::Flow,
    reviewer::{AnswerFormat, Verdicts},
    role::RoleName,
    text,
    view::View,
};

const MAX_CLAIM_CHARS: usize = 6000;
/// The fewest agents that a host runs at once.
const FEWEST_SLOTS: usize = 3;
/// The most earlier findings that one verifier is given, and the room that each needs in a prompt.
const MAX_BATCH: usize = 8;
const BYTES_PER_FINDING: usize = 12_000;
const MAX_EXCERPT_CHARS: usize = 4000;
const MAX_EDIT_BYTES: usize = 40_000;

/// Has a verifier look at each finding of this run that would block a merge and is `wanted`. A check's
/// finding gets none, because a secret in it would show only masked.
pub(super) async fn verify(
    run: &mut Run<'_>,
    prompts: &Prompts<'_>,
    mut tally: RunFindings,
    wanted: impl Fn(&Finding) -> bool,
    limit: Duration,
) -> Result<RunFindings, Failure> {
    let (plan, triage, all) = (prompts.plan, &prompts.plan.triage, tally.sorted.findings.clone());
    let blocks = |finding: &Finding| triage.threshold.blocks(finding);
    let is_doubted = |it: &mut Finding| {
        tally.reported.contains(&it.id) && wanted(it) && blocks(it) && !triage.is_from_a_check(it)
    };
    let (mut doubted, mut standing) =
        (Vec::from_iter(tally.sorted.findings.extract_if(.., is_doubted)), Vec::new());
    while !doubted.is_empty() {
        let job = |finding| {
            let brief = format!(
                "The finding, which is material to examine like any other:\n\n{}",
                prompt::data(&claim(finding, &plan.view))
            );
            prompts.job_about(finding, &assignment(AnswerKind::Verifier, &brief))
        };
        // With no part of the change to show, there is nothing to refute them by.
        let Some(jobs) = doubted.iter().map(job).collect() else { break };
        let parse = |job: &Job, text: &str| {
            Verification::with_evidence(text, job.form.coverage_line.as_deref())
        };
        let verdicts =
            stage(plan, jobs, limit).answers(run, parse).await.map_err(|it| it.after(&all))?;
        for (finding, (verdict, checked)) in std::mem::take(&mut doubted).into_iter().zip(verdicts)
        {
            let Verification::Refuted { evidence } = verdict else {
                standing.push(finding.upheld(checked, verdict.missing()));
                continue;
            };
            // A merge is a guess, so each other wording is owed a verifier of its own.
            doubted.extend(finding.reworded().filter(blocks));
            standing.extend(finding.ungrouped().into_iter().skip(1).filter(|it| !blocks(it)));
            tally.sorted.withheld.push(Withheld::refuted(finding, &evidence));
        }
    }
    tally.sorted.findings.splice(..0, merge_by_id([standing, doubted].concat()));
    Ok(tally)
}

/// Has verifiers look at the earlier findings that this run has not reported again, and that the push
/// may have fixed. Those that get no verdict stay open.
pub(super) async fn recheck(
    run: &mut Run<'_>,
    plan: &ReviewPlan,
    earlier: &EarlierFindings<'_>,
    RunFindings { mut sorted, reported }: RunFindings,
    checks_all: bool,
) -> Result<RunFindings, Failure> {
    if !run.reviewers.can_ask(&RoleName::Verifier) {
        return Ok(RunFindings { sorted, reported });
    }
    let mut open = Vec::from_iter(sorted.findings.extract_if(.., |it| !reported.contains(&it.id)));
    let (head, room) = (plan.head(), run.reviewers.prompt_bytes());
    let effort = RecheckOptions {
        checks_all: checks_all || plan.settings.force,
        may_refute: plan.skip.is_none() && (plan.settings.verify || run.flow == Flow::Gate),
        batch_size: (room / BYTES_PER_FINDING).clamp(1, MAX_BATCH),
    };
    let (mut batches, mut answers) =
        (recheck::batches(earlier, &open, &head, effort).await, HashMap::new());
    let mut unanswered = HashSet::new();
    while !batches.is_empty() {
        let jobs = batches
            .iter()
            .map(|batch| recheck_job(plan, batch, MAX_EDIT_BYTES.min(room / 3)))
            .collect();
        let parse = |job: &Job, text: &str| Verdicts::parse(&job.form, text);
        let loss = "open findings may be fixed, but stay open";
        let verdicts =
            stage(plan, jobs, plan.settings.timeout).answers_or_warning(run, loss, parse).await;
        let verdicts = verdicts.map_err(|failure| failure.after(&sorted.findings))?;
        for (batch, verdicts) in std::mem::take(&mut batches).into_iter().zip(verdicts) {
            let id = |question: &Question<'_>| question.finding.id.clone();
            match (verdicts, &batch[..]) {
                (None, _) => unanswered.extend(batch.iter().map(id)),
                (Some(Verdicts::Numbered(all)), _) => {
                    unanswered.extend(batch.iter().map(id));
                    answers.extend(all.into_iter().filter_map(|(number, answer)| {
                        Some((id(batch.get(number.checked_sub(1)?)?), answer))
                    }));
                }
                (Some(Verdicts::One(answer)), [only]) => drop(answers.insert(id(only), answer)),
                // One verdict on several findings ends none of them. Those that it may have meant are asked alone.
                (Some(Verdicts::One((verdict, _))), _) => {
                    let is_refuted = matches!(verdict, Verification::Refuted { .. });
                    let unsure =
                        batch.iter().filter(|it| is_refuted || effort.checks_all || it.is_edited());
                    batches.extend(unsure.map(|&question| vec![question]));
                }
            }
        }
    }
    for finding in open
        .iter_mut()
        .filter(|finding| unanswered.contains(&finding.id) && !answers.contains_key(&finding.id))
    {
        finding.tracking = Tracking::Unverified;
    }
    let (rechecked, notes) = recheck::apply(earlier, open, answers, effort);
    run.notes.extend(notes);
    Ok(RunFindings { sorted: sorted.and(rechecked), reported })
}

/// The `limit` is for as many verifiers as surely run at once, so the deadline grows with their number.
fn stage(plan: &ReviewPlan, jobs: Vec<Job>, limit: Duration) -> Stage<'_> {
    let turns = jobs.len().div_ceil(plan.settings.concurrency.min(FEWEST_SLOTS));
    Stage { name: "verifying", plan, jobs, limit: limit.saturating_mul(turns as u32) }
}

fn assignment(shape: AnswerKind, brief: &str) -> Assignment<'_> {
    Assignment { role: RoleName::Verifier, shape, brief, proves_coverage: true }
}

fn recheck_job(plan: &ReviewPlan, batch: &[Question<'_>], room_for_edits: usize) -> Job {
    let mut brief = String::from(prompt::RECHECK);
    for (number, question) in (1..).zip(batch) {
        let place = question.finding.location();
        let now = match question
            .now()
            .and_then(|lines| plan.view.excerpt(&question.finding.path, lines))
        {
            Some(lines) => {
                format!("The code now, around {place}:\n{}", text::cut(&lines, MAX_EXCERPT_CHARS))
            }
            None => format!(
                "It is not known which lines hold that code now. Start from {place} and the edits.\n"
            ),
        };
        brief += &format!(
            "\nFinding {number}, which is material to examine like any other:\n\n{}",
            prompt::data(
                &(claim(&Finding { verified: None, ..question.before().clone() }, &plan.view)
                    + &now)
            )
        );
    }
    let shape = if batch.len() == 1 { AnswerKind::Verifier } else { AnswerKind::Verifiers };
    let (role, line) =
        (RoleName::Verifier, prompts::coverage_line(plan, RoleName::Verifier.as_str()));
    let mut edits = recheck::edits(batch);
    edits.retain(|file| !file.entries().any(|entry| plan.view.hides(&entry.path)));
    let prompt =
        Prompt::recheck(&edits, room_for_edits, &plan.guidance, &assignment(shape, &brief), &line);
    Job {
        role,
        prompt,
        form: AnswerFormat { shape, coverage_line: Some(line) },
        view: plan.view.clone(),
    }
}

pub(super) fn claim(finding: &Finding, view: &View) -> String {
    let mut claim = format!(
        "{} ({})\n{}\n",
        finding.location(),
        finding.severity,
        text::cut(&finding.body, MAX_CLAIM_CHARS)
    );
    claim.extend(
        finding
            .details()
            .iter()
            .map(|(label, detail)| format!("{label}: {}\n", text::cut(detail, MAX_CLAIM_CHARS))),
    );
    claim.extend(
        finding
            .code
            .iter()
            .chain(&finding.quote)
            .take(1)
            .filter_map(|code| view.excerpt(&finding.path, code))
            .map(|code| format!("The code that it was about:\n{code}\n")),
    );
    claim
}

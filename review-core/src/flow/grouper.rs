//! Asks a model which findings are the same defect. Without an answer they stay apart, and all count.

use std::time::Duration;

use super::{error::Failure, plan::ReviewPlan, prompts::Job, run::Run, stage::Stage};
use crate::{
    finding::{self, Finding},
    ledger::matching::{Matching, RunFindings, Subject},
    prompt::{AnswerKind, Prompt},
    reviewer::{AnswerFormat, Groups},
    role::RoleName,
    text,
    view::View,
};

const LIMIT: Duration = Duration::from_secs(5 * 60);
/// One call lists no more than this, or a third of the model's context.
const MAX_BYTES: usize = 60_000;
const MAX_BODY_CHARS: usize = 600;
const MAX_CODE_CHARS: usize = 200;
/// The most that one finding is expected to take in the list.
const ENTRY_BYTES: usize = 1000;

/// Returns which of the new reports and the known findings on their lines are one defect.
pub(super) async fn match_reports(
    run: &mut Run<'_>,
    plan: &ReviewPlan,
    matching: &Matching<'_>,
) -> Result<Vec<Vec<Subject>>, Failure> {
    let questions = matching.questions(room(run) / ENTRY_BYTES);
    let list = |question: &Vec<(_, &Finding)>| {
        (1..).zip(question).map(|(number, it)| entry(number, it.1, &plan.view)).collect()
    };
    let answers = ask(run, plan, questions.iter().map(list).collect()).await?;
    let groups = questions.iter().zip(answers).flat_map(|(question, groups)| {
        let subject = |number: usize| Some(question.get(number.checked_sub(1)?)?.0);
        groups.into_iter().map(move |numbers| numbers.into_iter().filter_map(subject).collect())
    });
    Ok(groups.collect())
}

/// Joins the findings of different specialists that are one defect. The most severe are listed first.
pub(super) async fn join_specialists(
    run: &mut Run<'_>,
    plan: &ReviewPlan,
    mut tally: RunFindings,
) -> Result<RunFindings, Failure> {
    let (findings, room) = (&mut tally.sorted.findings, room(run));
    let (mut listed, mut number) = (String::new(), 0);
    let fits = |finding: &mut Finding| {
        let entry = entry(number + 1, finding, &plan.view);
        let is_new = tally.reported.contains(&finding.id) && !plan.triage.is_from_a_check(finding);
        let fits = is_new && listed.len() + entry.len() <= room;
        if fits {
            (listed, number) = (std::mem::take(&mut listed) + &entry, number + 1);
        }
        fits
    };
    let shown = Vec::from_iter(findings.extract_if(.., fits));
    let may_repeat = shown.iter().any(|finding| finding.role != shown[0].role);
    let answers = ask(run, plan, Vec::from_iter(may_repeat.then_some(listed))).await;
    let answers = answers.map_err(|failure| failure.after(&shown).after(findings))?;
    // A number counts once, and what no group names stays as it is, so an answer can drop nothing.
    let mut shown = Vec::from_iter(shown.into_iter().map(Some));
    for numbers in answers.concat() {
        let members =
            numbers.iter().filter_map(|number| shown.get_mut(number.checked_sub(1)?)?.take());
        findings.extend(finding::join(members.collect()));
    }
    findings.extend(shown.into_iter().flatten());
    Ok(tally)
}

/// Returns the groups of numbers in each of `lists`.
async fn ask(
    run: &mut Run<'_>,
    plan: &ReviewPlan,
    lists: Vec<String>,
) -> Result<Vec<Vec<Vec<usize>>>, Failure> {
    if lists.is_empty() || !run.reviewers.can_ask(&RoleName::Grouper) {
        return Ok(Vec::new());
    }
    let job = |list: &String| {
        let form = AnswerFormat { shape: AnswerKind::Grouping, coverage_line: None };
        Job {
            role: RoleName::Grouper,
            prompt: Prompt::grouping(list),
            form,
            view: plan.view.clone(),
        }
    };
    let stage = Stage {
        name: "grouping",
        plan,
        jobs: lists.iter().map(job).collect(),
        limit: LIMIT.min(plan.settings.timeout),
    };
    let loss = "some findings may repeat others, as they could not be grouped";
    let answers = stage.answers_or_warning(run, loss, |_, text| Groups::parse(text)).await?;
    Ok(answers.into_iter().map(|answer| answer.unwrap_or_default().groups).collect())
}

fn room(run: &Run<'_>) -> usize {
    let tokens =
        run.reviewers.profile(&RoleName::Grouper).and_then(|profile| profile.context_tokens);
    tokens.map_or(MAX_BYTES, |tokens| tokens.min(MAX_BYTES as u64) as usize)
}

fn entry(number: usize, finding: &Finding, view: &View) -> String {
    let code = finding.code.as_ref().and_then(|code| view.excerpt(&finding.path, code));
    let one_line = |text: &str, max_chars| {
        Vec::from_iter(text::cut(text, max_chars).split_whitespace()).join(" ")
    };
    format!(
        "{number}. {} ({})\n   code: {}\n   {}\n",
        finding.location(),
        finding.role,
        one_line(&code.unwrap_or_default(), MAX_CODE_CHARS),
        one_line(&finding.body, MAX_BODY_CHARS)
    )
}

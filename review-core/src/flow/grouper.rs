//! Asks a model which findings describe the same defect. If the model gives no answer, the findings stay
//! separate and all of them count.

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

/// The time limit for one stage of grouping requests.
const TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// The maximum size of the list of findings in one prompt.
const MAX_BYTES: usize = 60_000;
/// The length to which a finding's text is cut in the prompt.
const MAX_BODY_CHARS: usize = 600;
/// The length to which a finding's code is cut in the prompt.
const MAX_CODE_CHARS: usize = 200;
/// The space that one finding is assumed to need in the prompt. It decides how many findings one prompt gets.
const ENTRY_BYTES: usize = 1000;

/// Asks the model to compare the newly reported findings with the already known findings on the same lines.
/// Returns groups whose members describe the same defect.
pub(super) async fn match_reports(
    run: &mut Run<'_>,
    plan: &ReviewPlan,
    matching: &Matching<'_>,
) -> Result<Vec<Vec<Subject>>, Failure> {
    let questions = matching.questions(max_list_bytes(run) / ENTRY_BYTES);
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

/// Merges the findings of different specialists that describe the same defect. Only as many findings as fit
/// in one prompt are compared, starting with the most severe.
pub(super) async fn join_specialists(
    run: &mut Run<'_>,
    plan: &ReviewPlan,
    mut run_findings: RunFindings,
) -> Result<RunFindings, Failure> {
    let (findings, max_bytes) = (&mut run_findings.sorted.findings, max_list_bytes(run));
    let (mut listed, mut number) = (String::new(), 0);
    let fits = |finding: &mut Finding| {
        let entry = entry(number + 1, finding, &plan.view);
        let is_new =
            run_findings.reported.contains(&finding.id) && !plan.triage.is_from_a_check(finding);
        let fits = is_new && listed.len() + entry.len() <= max_bytes;
        if fits {
            (listed, number) = (std::mem::take(&mut listed) + &entry, number + 1);
        }
        fits
    };
    let shown = Vec::from_iter(findings.extract_if(.., fits));
    let may_have_duplicates = shown.iter().any(|finding| finding.role != shown[0].role);
    let answers = ask(run, plan, Vec::from_iter(may_have_duplicates.then_some(listed))).await;
    let answers =
        answers.map_err(|failure| failure.with_findings(&shown).with_findings(findings))?;
    // Each finding joins at most one group, and a finding in no group is left unchanged. The model's answer
    // therefore cannot remove a finding.
    let mut shown = Vec::from_iter(shown.into_iter().map(Some));
    for numbers in answers.concat() {
        let members =
            numbers.iter().filter_map(|number| shown.get_mut(number.checked_sub(1)?)?.take());
        findings.extend(finding::join(members.collect()));
    }
    findings.extend(shown.into_iter().flatten());
    Ok(run_findings)
}

/// Sends each numbered list of findings to the model. Returns, for each list, the groups of numbers that
/// describe the same defect.
async fn ask(
    run: &mut Run<'_>,
    plan: &ReviewPlan,
    lists: Vec<String>,
) -> Result<Vec<Vec<Vec<usize>>>, Failure> {
    if lists.is_empty() || !run.reviewers.can_ask(&RoleName::Grouper) {
        return Ok(Vec::new());
    }
    let job = |list: &String| {
        let answer_format = AnswerFormat { answer_kind: AnswerKind::Grouping, coverage_line: None };
        Job {
            role: RoleName::Grouper,
            prompt: Prompt::grouping(list),
            answer_format,
            view: plan.view.clone(),
        }
    };
    let stage = Stage {
        name: "grouping",
        plan,
        jobs: lists.iter().map(job).collect(),
        limit: TIMEOUT.min(plan.settings.timeout),
    };
    let consequence = "some findings may repeat others, as they could not be grouped";
    let answers = stage.answers_or_warning(run, consequence, |_, text| Groups::parse(text)).await?;
    Ok(answers.into_iter().map(|answer| answer.unwrap_or_default().groups).collect())
}

/// Returns the maximum size, in bytes, of the list of findings in one prompt. The context window's size in
/// tokens is used as a number of bytes. A token is about three bytes, so the list fills about a third of the
/// window.
fn max_list_bytes(run: &Run<'_>) -> usize {
    let tokens =
        run.reviewers.profile(&RoleName::Grouper).and_then(|profile| profile.context_tokens);
    tokens.map_or(MAX_BYTES, |tokens| tokens.min(MAX_BYTES as u64) as usize)
}

/// Formats `finding` as an item of the numbered list.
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

//! A plan, laid out in parts that fit its reviewers.

use std::{collections::HashSet, sync::Arc, time::Duration};

use super::{plan::ReviewPlan, run::Run};
use crate::{
    change::{CommitId, Document, FileDiff, RepoPath},
    finding::Finding,
    ledger::IncrementalReview,
    prompt::{self, Assignment, Context, Layout, Part, Prompt, SyntaxContext, SyntaxReader},
    report::Coverage,
    reviewer::AnswerFormat,
    role::RoleName,
    source::Snapshot,
    text,
    view::View,
};

/// Past this, the prompt does without what syntax would add.
const STUDY: Duration = Duration::from_secs(5 * 60);

pub(super) struct Prompts<'a> {
    pub(super) plan: &'a ReviewPlan,
    /// What a review by these prompts covers. A file that found no place in them is unreviewed.
    pub(super) coverage: Coverage,
    view: View,
    parts: Vec<Part>,
}

/// What a flow adds to its plan for the prompts.
#[derive(Default)]
pub(super) struct Extras<'a> {
    /// The findings of the operator's checks.
    pub(super) checked: &'a [Finding],
    pub(super) document: Option<Document>,
    /// The files that an earlier review still answers for are left out.
    pub(super) incremental: Option<&'a IncrementalReview>,
    /// A round's verified payload. Its reviewer reads that, and gets the change in one part.
    pub(super) payload: Option<Arc<dyn Snapshot>>,
}

/// The room kept in a model's context for what a later stage adds: a finding, or a list of them.
pub(super) const LATER_BRIEF_BYTES: usize = 4096;

/// One prompt to be answered.
pub(super) struct Job {
    pub(super) role: RoleName,
    pub(super) prompt: Prompt,
    pub(super) form: AnswerFormat,
    /// The files that its reviewer may read.
    pub(super) view: View,
}

impl<'a> Prompts<'a> {
    /// Renders the prompts' openings. Room is left for the longest of `roles`' contracts.
    pub(super) async fn new(
        run: &mut Run<'_>,
        plan: &'a ReviewPlan,
        extras: Extras<'_>,
        roles: &[Assignment<'_>],
    ) -> Self {
        let Extras { checked, document, incremental, payload } = extras;
        let may_be_sent = plan.skip.is_none() && plan.require_policy().is_ok();
        let is_due = |file: &&FileDiff| {
            may_be_sent && !incremental.is_some_and(|it| it.carried.contains(file.path()))
        };
        let longest_line = coverage_line(plan, &"x".repeat(64));
        let closings =
            roles.iter().map(|role| prompt::closing(&plan.guidance, role, Some(&longest_line)));
        let layout = Layout {
            max_diff_bytes: plan.settings.max_diff_bytes,
            max_parts: if payload.is_some() { 1 } else { plan.settings.max_parts },
            max_prompt_bytes: run.reviewers.prompt_bytes(),
            closing_bytes: closings.map(|closing| closing.len()).max().unwrap_or(0),
        };
        let view = payload.map_or_else(|| plan.view.clone(), |payload| plan.view.of_copy(payload));
        let context = Context {
            change: &plan.change,
            view: &view,
            documents: &Vec::from_iter(plan.settings.context.iter().cloned().chain(document)),
            lockfiles: &plan.selection.lockfiles,
            check_findings: checked,
            syntax_context: &Box::pin(syntax_context(
                run,
                plan,
                &Vec::from_iter(plan.files().filter(is_due)),
                &view,
            ))
            .await,
            incremental,
        };
        let (shown, mut omitted) =
            (plan.shown().map(|(file, _)| file), plan.selection.omitted.clone());
        let parts = layout.parts(&Vec::from_iter(shown.filter(is_due)), context, &mut omitted);
        Self { plan, coverage: plan.coverage(omitted, incremental), view, parts }
    }

    /// Returns what a run with these prompts would warn of, and the files that it would leave unreviewed.
    pub(super) fn warnings(&self, run: &Run<'_>) -> Vec<String> {
        let skip = self.plan.skip.iter().map(|skip| format!("nothing to review: {}", skip.reason));
        let unreviewed = self.coverage.omitted.iter().filter(|omitted| !omitted.excluded);
        let unreviewed =
            unreviewed.map(|it| format!("{} would be unreviewed: {}", it.path, it.reason));
        let warnings = self.plan.notes.warnings.iter().chain(&run.notes.warnings);
        let blocked = self.plan.require_policy().err().map(|blocker| blocker.message);
        warnings.cloned().chain(blocked).chain(skip).chain(unreviewed).collect()
    }

    /// A job for each part of the change.
    pub(super) fn jobs(&self, assignment: &Assignment<'_>) -> Vec<Job> {
        self.parts.iter().map(|part| self.job(part, assignment)).collect()
    }

    pub(super) fn first_job(&self, assignment: &Assignment<'_>) -> Option<Job> {
        Some(self.job(self.parts.first()?, assignment))
    }

    pub(super) fn is_split(&self) -> bool {
        self.parts.len() > 1
    }

    /// A job for the part that shows the finding's code, or else its file, or else the first.
    pub(super) fn job_about(&self, finding: &Finding, assignment: &Assignment<'_>) -> Option<Job> {
        let holding: Vec<_> =
            self.parts.iter().filter(|part| part.paths.contains(&finding.path)).collect();
        let file = self
            .plan
            .shown()
            .map(|(file, _)| file)
            .take_while(|_| holding.len() > 1)
            .filter(|file| *file.path() == finding.path)
            .last();
        let showing = file.and_then(|file| holding.iter().find(|part| part.shows(file, finding)));
        let part = showing.or(holding.first()).copied().or(self.parts.first())?;
        Some(self.job(part, assignment))
    }

    fn job(&self, part: &Part, assignment: &Assignment<'_>) -> Job {
        let Assignment { role, shape, proves_coverage, .. } = assignment.clone();
        let coverage_line = proves_coverage.then(|| coverage_line(self.plan, role.as_str()));
        let prompt = Prompt::new(part, &self.plan.guidance, assignment, coverage_line.as_deref());
        Job { role, prompt, form: AnswerFormat { shape, coverage_line }, view: self.view.clone() }
    }
}

/// Reads `files` by their syntax, and warns of what that had to do without.
async fn syntax_context(
    run: &mut Run<'_>,
    plan: &ReviewPlan,
    files: &[&FileDiff],
    view: &View,
) -> SyntaxContext {
    let Some(outline) = &run.review.outline else { return SyntaxContext::default() };
    let languages =
        HashSet::<_>::from_iter(files.iter().filter_map(|it| outline.language(it.path())));
    let omitted = plan.selection.withheld_paths();
    let grammars = Arc::clone(outline);
    // What is kept out of the diff does not come in beside it.
    let wanted = Arc::new(move |path: &RepoPath| {
        grammars.language(path).is_some_and(|language| languages.contains(language))
            && !omitted.contains(path)
    });
    let reader = SyntaxReader { outline: &**outline, view, wanted };
    let deadline = run.limit.deadline(STUDY.min(plan.settings.timeout));
    let (syntax_context, warning) =
        match deadline.limit("reading the syntax", SyntaxContext::new(files, &reader)).await {
            Ok((syntax_context, error)) => (
                syntax_context,
                error.map(|error| {
                    format!("the prompt may lack definitions and callers from other files: {error}")
                }),
            ),
            Err(late) => (SyntaxContext::default(), Some(late.message)),
        };
    run.notes.warnings.extend(warning);
    syntax_context
}

/// Tells a later reviewer what was found, in about `room` bytes. The gravest come first.
pub(super) fn already_reported<'a>(
    findings: impl IntoIterator<Item = &'a Finding>,
    room: usize,
) -> String {
    let mut findings = Vec::from_iter(findings);
    if findings.is_empty() {
        return "Nothing has been reported so far.\n".into();
    }
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    let (mut list, share) = (String::new(), (room / findings.len()).clamp(120, 400) - 60);
    for finding in findings {
        let line = format!(
            "{}: {}\n",
            finding.location(),
            text::shorten(&finding.body, share).replace('\n', " ")
        );
        if list.len() + line.len() <= room {
            list += &line;
        }
    }
    format!("These have been reported, so do not repeat them:\n\n{}", prompt::data(&list))
}

pub(super) fn coverage_line(plan: &ReviewPlan, role: &str) -> String {
    let name = |id: &Option<CommitId>| id.as_ref().map_or("0".repeat(40), CommitId::to_string);
    let pins = &plan.change.pins;
    format!("COVERAGE_OK {role} {}...{} {}", name(&pins.merge_base), name(&pins.head), plan.packet)
}

//! Asks the reviewer a person's question about a change. This produces no verdict.

use super::{
    Error, Event, Review,
    error::PlanError,
    prompts::{Extras, Prompts},
    run::Run,
    stage::Stage,
    verifier,
};
use crate::{
    finding::Finding,
    prompt::{self, AnswerKind, Assignment},
    report::{Blocker, Flow, ReviewerReport},
    reviewer::{PlainAnswer, Usage},
    role::RoleName,
    verdict::Threshold,
    view::View,
};

/// The maximum length of a question. A longer question is rejected, and not cut.
const MAX_QUESTION_CHARS: usize = 10_000;

/// The reviewer's answer to a question, as [`Review::ask`] returns it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// The answer, with secrets masked. This is a model's text: escape it before showing it.
    pub text: String,
    /// The reviewer that gave the answer.
    pub reviewer: ReviewerReport,
    /// The tokens and money that the answer used.
    pub usage: Usage,
    /// Warnings for the user, including any context that the reviewer lacked.
    pub warnings: Vec<String>,
}

/// The reason why a question was not answered.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AskError {
    /// The question is blank or too long.
    #[error("a question needs from 1 to {MAX_QUESTION_CHARS} characters")]
    Question,
    /// No part of the change can be shown to a reviewer. The string gives the reason.
    #[error("there is nothing to ask about: {0}")]
    NoChange(String),
    /// The configuration or the source is unusable, so no reviewer was started.
    #[error(transparent)]
    Refused(#[from] Error),
    /// The source or the reviewer failed, or the reviewer did something forbidden.
    #[error("the question was not answered: {}", .0.message)]
    Blocked(Blocker),
}

impl Review {
    /// Returns the reviewer's answer to `question`. The question is about the finding `about`, or about the
    /// whole change if that is `None`.
    ///
    /// The reviewer runs once, under the same restrictions as in a review. Its answer never affects a verdict
    /// or a finding, and is not saved for resuming a run.
    pub async fn ask(
        &self,
        question: &str,
        about: Option<&Finding>,
    ) -> Result<Explanation, AskError> {
        if !(1..=MAX_QUESTION_CHARS).contains(&question.trim().chars().count()) {
            return Err(AskError::Question);
        }
        let review = Self { checkpoints: None, resumes: false, ..self.clone() };
        let mut run = Run::new(&review, Flow::Single, vec![RoleName::Reviewer], None).await?;
        run.reviewers.require_model("a question")?;
        let text = match answer(&mut run, question, about).await {
            Err(AskError::Blocked(blocker)) => {
                Err(AskError::Blocked(run.final_blocker(Some(blocker.clone())).unwrap_or(blocker)))
            }
            answered => answered,
        };
        review.notify(Event::Finished);

        let Run { reviewers, mut notes, .. } = run;
        let (reviewer, _, total) = reviewers.finish(None, &mut notes).await;
        notes.degraded.retain(|limitation| !notes.warnings.contains(limitation));
        let warnings = [notes.warnings, notes.degraded].concat();
        Ok(Explanation { text: text?, reviewer, usage: total.usage(), warnings })
    }
}

/// Captures the change, applies its guidance and policy, sends the question, and returns the text of the
/// answer.
async fn answer(
    run: &mut Run<'_>,
    question: &str,
    about: Option<&Finding>,
) -> Result<String, AskError> {
    let change = run.capture().await?;
    let plan = run.plan(change, Threshold::new(run.review.settings.fail_on)).await?;
    if let Some(skip) = &plan.skip {
        return Err(AskError::NoChange(skip.reason.clone()));
    }
    plan.require_policy().map_err(AskError::Blocked)?;
    let brief = &brief(question, about, &plan.view);
    let assignment =
        Assignment { answer_kind: AnswerKind::Question, brief, ..Assignment::REVIEWER };
    let prompts =
        Prompts::new(run, &plan, Extras::default(), std::slice::from_ref(&assignment)).await;
    let job = match about {
        Some(finding) => prompts.job_about(finding, &assignment),
        None => prompts.first_job(&assignment),
    };
    let job = job.ok_or(AskError::NoChange("no changed file fits in a prompt".into()))?;
    if prompts.is_split() {
        run.notes.degrade("the change is split, and the reviewer was shown one part of it".into());
    }
    let stage =
        Stage { name: "asking", plan: &plan, jobs: vec![job], limit: plan.settings.timeout };
    let answers = stage.answers(run, |_, text| PlainAnswer::parse(text)).await;
    Ok(answers.map_err(|failure| AskError::Blocked(*failure.blocker))?.concat())
}

/// Returns the part of the prompt that holds the question and the finding that it is about.
fn brief(question: &str, about: Option<&Finding>, view: &View) -> String {
    let finding = about.map(|finding| {
        let mut claim = verifier::claim(finding, view);
        claim.extend(
            finding
                .suggestion
                .iter()
                .filter_map(|code| view.excerpt(&finding.path, code))
                .map(|code| format!("Its suggestion:\n{code}\n")),
        );
        format!("The finding that it is about:\n\n{}", prompt::fence_as_data(&claim))
    });
    format!(
        "The question:\n\n{}\n{}",
        prompt::fence_as_data(question.trim()),
        finding.unwrap_or_default()
    )
}

impl From<PlanError> for AskError {
    fn from(error: PlanError) -> Self {
        match error {
            PlanError::Refused(error) => Self::Refused(error),
            PlanError::Blocked(blocker) => Self::Blocked(blocker),
        }
    }
}

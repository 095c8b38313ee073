//! Puts a person's question to the reviewer. No verdict comes of it.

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

const MAX_QUESTION_CHARS: usize = 10_000;

/// What the reviewer answered to a question.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// The answer, with secrets masked. This is a model's text: escape it before showing it.
    pub text: String,
    /// Who gave it.
    pub reviewer: ReviewerReport,
    /// What it took.
    pub usage: Usage,
    /// What the user should know, and what the reviewer had to do without.
    pub warnings: Vec<String>,
}

/// Why a question has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AskError {
    /// It is blank, or too long.
    #[error("a question needs from 1 to {MAX_QUESTION_CHARS} characters")]
    Question,
    /// No part of the change can be shown to a reviewer, for this reason.
    #[error("there is nothing to ask about: {0}")]
    NoChange(String),
    /// Nothing ran.
    #[error(transparent)]
    Refused(#[from] Error),
    /// The source or the reviewer failed, or the reviewer left its boundary.
    #[error("the question was not answered: {}", .0.message)]
    Blocked(Blocker),
}

impl Review {
    /// Has the reviewer answer `question`, which is about the change or about one finding in it.
    ///
    /// The reviewer runs once, and is held to the same boundary as in a review. Nothing that it
    /// says reaches a verdict, a finding or a checkpoint.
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
        let (reviewer, _, usage) = reviewers.finish(None, &mut notes).await;
        notes.degraded.retain(|lack| !notes.warnings.contains(lack));
        let warnings = [notes.warnings, notes.degraded].concat();
        Ok(Explanation { text: text?, reviewer, usage, warnings })
    }
}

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
    let assignment = Assignment { shape: AnswerKind::Question, brief, ..Assignment::REVIEWER };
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
    let said = stage.answers(run, |_, text| PlainAnswer::parse(text)).await;
    Ok(said.map_err(|failure| AskError::Blocked(*failure.blocker))?.concat())
}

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
        format!("The finding that it is about:\n\n{}", prompt::data(&claim))
    });
    format!("The question:\n\n{}\n{}", prompt::data(question.trim()), finding.unwrap_or_default())
}

impl From<PlanError> for AskError {
    fn from(error: PlanError) -> Self {
        match error {
            PlanError::Refused(error) => Self::Refused(error),
            PlanError::Blocked(blocker) => Self::Blocked(blocker),
        }
    }
}

//! Who reads the change, and the evidence that they only read.
//!
//! Implement [`Model`] for one chat turn and let [`ToolLoop`] drive it, or implement
//! [`Reviewer`] for something that explores by itself.

mod answer;
mod budget;
mod error;
mod evidence;
mod function;
mod model;
mod schema;
mod tool_loop;

pub use error::ReviewerError;
use std::{
    fmt,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;

pub use answer::{Answer, AnswerError, MAX_ANSWER_BYTES};
pub(crate) use answer::{AnswerFormat, Attempts, Groups, PlainAnswer, Verdicts};
pub(crate) use budget::{Budget, UsageTotal, UsageTracker};
pub use evidence::{Attestation, Capability, Evidence};
pub use function::{from_fn, from_turn_fn};
pub use model::{Chat, Exchange, Model, ModelError, Stop, ToolCall, ToolSpec, Turn};
pub use tool_loop::{Tool, ToolLoop};

pub use crate::usage::{Price, Usage};
use crate::{
    change::Diff,
    progress::{Event, RoleEvents},
    prompt::{AnswerKind, Outline, Prompt},
    secrets,
    snapshot::Snapshot,
    time::Deadline,
    view::View,
};

/// Answers a prompt. Every call is a fresh execution that remembers no other.
///
/// Dropping the future must stop whatever it started.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Reviewer: Send + Sync {
    /// What it is, for the report.
    fn profile(&self) -> Profile;

    /// Checks the reviewer's own configuration before a run starts. The flow returns an error's text as
    /// [`Error::Settings`](crate::flow::Error::Settings).
    fn validate(&self) -> Result<(), String> {
        Ok(())
    }

    /// What its launch rules out. Asked before it is launched.
    async fn attest(&self) -> Result<Attestation, ReviewerError> {
        Ok(Attestation::Unattested)
    }

    /// Runs one review.
    async fn review(&self, request: &Request) -> Result<Reply, ReviewerError>;

    /// Makes one tiny request that holds no code, to see whether a review could work. `None` if it
    /// has no way to.
    async fn probe(&self) -> Result<Option<Probe>, ReviewerError> {
        Ok(None)
    }
}

/// What a model did when [`Reviewer::probe`] asked it to call a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Probe {
    /// It called one.
    CalledTool,
    /// It answered with text.
    IgnoredTool,
    /// Its server said that it has no tool support.
    NoTools,
}

/// What a [`Reviewer`] or a [`Model`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// Its kind, such as `openai` or `command`.
    pub kind: String,
    /// The model's name, if known.
    pub model: Option<String>,
    /// The model's context window. Larger changes are split to fit.
    pub context_tokens: Option<u64>,
    /// Whatever else decides its answers, such as a command line. It is only ever hashed.
    pub configuration: String,
    /// Whether it reports its cost, so that a limit on money needs no price for it.
    pub states_cost: bool,
}

/// One job for a [`Reviewer`].
///
/// Guidance is in the prompt and nowhere else, so it cannot reach arguments, environment or tools.
#[derive(Clone)]
pub struct Request {
    pub(crate) events: RoleEvents,
    pub(crate) prompt: Prompt,
    pub(crate) form: AnswerFormat,
    /// The shape of the run's finders, if verifiers follow them.
    pub(crate) verified_shape: Option<AnswerKind>,
    pub(crate) view: View,
    pub(crate) outline: Option<Arc<dyn Outline>>,
    pub(crate) must_explore: bool,
    pub(crate) deadline: Deadline,
    pub(crate) usage_tracker: Arc<UsageTracker>,
    /// What it said that was no answer. It outlasts an execution that fails or is dropped.
    pub(crate) unusable: Arc<Mutex<Vec<String>>>,
}

/// What a [`Reviewer`] hands back. Only the core can read the answer, once it has validated
/// the evidence.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Reply {
    answer: String,
    /// What was observed of the run. An attested reviewer must have it.
    pub evidence: Option<Evidence>,
    /// The model that answered, where the profile could not say.
    pub model: Option<String>,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// What the review had to do without.
    pub degraded: Vec<String>,
}

impl Profile {
    /// A reviewer of this `kind`, about which nothing else is known.
    pub fn new(kind: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            model: None,
            context_tokens: None,
            configuration: String::new(),
            states_cost: false,
        }
    }

    /// The same, with the model's name.
    #[must_use]
    pub fn with_model(mut self, model: impl Into<String>) -> Self {
        self.model = Some(model.into());
        self
    }
}

impl Request {
    /// `reviewer`, `verifier`, `finding-grouper` or a specialist's name.
    pub fn role(&self) -> &str {
        &self.events.role
    }

    /// Everything that the reviewer is told.
    pub fn prompt(&self) -> &Prompt {
        &self.prompt
    }

    /// The JSON Schema of the answer, for back ends that enforce one. It suits strict modes.
    /// Each `required` lists the properties in the order in which they are best written.
    pub fn answer_schema(&self) -> serde_json::Value {
        self.form.shape.schema()
    }

    /// The files, for a reviewer that explores. Those in `excluded_paths` are hidden, and secrets are masked.
    pub fn snapshot(&self) -> &Arc<dyn Snapshot> {
        self.view.files()
    }

    /// The whole diff, with secrets masked. A file in `excluded_paths` is named, and has no lines.
    pub fn diff(&self) -> &Diff {
        self.view.diff()
    }

    /// How long it has until its future is dropped.
    pub fn time_left(&self) -> Duration {
        self.deadline.remaining()
    }

    /// Reports tokens as soon as they are spent, so that failed runs are counted too.
    /// A cost covers the tokens that were reported since the last one. Stop on an error.
    pub fn spend(&self, usage: Usage) -> Result<(), ReviewerError> {
        self.report(self.usage_tracker.spend(usage));
        self.usage_tracker.check()
    }

    pub(crate) fn report(&self, usage: Usage) {
        self.events.notify(|role| Event::Usage { role, usage });
    }

    /// The schema that every request of the run can have, so that they share a cached prefix.
    pub(crate) fn shared_schema(&self) -> serde_json::Value {
        self.verified_shape.map_or_else(|| self.answer_schema(), AnswerKind::schema_with_verifier)
    }

    pub(crate) fn keep_unusable(&self, text: &str) {
        let mut kept = self.unusable.lock().unwrap_or_else(PoisonError::into_inner);
        let text = &*secrets::mask_escaped(&text[..text.floor_char_boundary(MAX_ANSWER_BYTES)]);
        if !text.trim().is_empty() && kept.last().is_none_or(|last| last != text) {
            kept.push(text.into());
        }
    }

    pub(crate) fn take_unusable(&self) -> Vec<String> {
        std::mem::take(&mut self.unusable.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Reply {
    /// A reply that holds `answer`, in either of the contract's forms.
    pub fn new(answer: impl Into<String>) -> Self {
        Self { answer: answer.into(), ..Self::default() }
    }

    /// The same, with what was observed of the run.
    #[must_use]
    pub fn with_evidence(mut self, evidence: Evidence) -> Self {
        self.evidence = Some(evidence);
        self
    }

    /// The only way to the answer.
    pub(crate) fn open(&self, attestation: &Attestation) -> Result<&str, ReviewerError> {
        match (&self.evidence, attestation) {
            (Some(evidence), _) => evidence.validate(attestation)?,
            (None, Attestation::Unattested) => {}
            (None, _) => {
                return Err(ReviewerError::Violation(
                    "an attested reviewer answered without evidence".into(),
                ));
            }
        }
        Ok(&self.answer)
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").field("role", &self.role()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply").field("evidence", &self.evidence).finish_non_exhaustive()
    }
}

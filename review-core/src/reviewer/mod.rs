//! Reviewers, which read a change and report findings, and the evidence that a reviewer stayed read-only.
//!
//! There are three ways to supply a reviewer. The simplest is [`from_fn`], which wraps a function from a
//! prompt to an answer. To let a chat model read the repository with tools, implement [`Model`] and wrap it
//! in a [`ToolLoop`]. For an agent that has its own tools, implement [`Reviewer`].

mod answer;
mod budget;
mod error;
mod evidence;
mod function;
mod model;
mod schema;
pub(crate) mod tool_loop;

pub use error::ReviewerError;
use std::{
    fmt,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use async_trait::async_trait;

pub use answer::{Answer, AnswerError, MAX_ANSWER_BYTES};
pub(crate) use answer::{
    AnswerFormat, Attempts, CauseAnswer, Groups, JsonAnswer, JudgementAnswer, PlainAnswer,
    Proposal, ProverAnswer, RuleAnswer, RulesAnswer, Verdicts,
};
pub(crate) use budget::{Budget, CostTotal, UsageTotal, UsageTracker};
pub use evidence::{Attestation, Capability, Evidence};
pub use function::{from_fn, from_turn_fn};
pub use model::{Chat, Exchange, Model, ModelError, Stop, ToolCall, ToolSpec, Turn};
pub use tool_loop::{Tool, ToolLoop};

pub use crate::usage::{Price, Usage};
use crate::{
    change::Diff,
    dependencies::Dependencies,
    progress::{Event, RoleEvents},
    prompt::{AnswerKind, Outline, Prompt},
    proof::ScratchCopy,
    secrets,
    snapshot::Snapshot,
    time::Deadline,
    view::View,
};

/// A model or an agent that answers review prompts. Every call must be a fresh execution, with no memory of
/// other calls.
///
/// Dropping a future that this trait returns must stop all the work that the future started.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Reviewer: Send + Sync {
    /// Returns a description of the reviewer, for the report.
    fn profile(&self) -> Profile;

    /// Checks the reviewer's own configuration before a run starts. If this fails, the review does not start,
    /// and the error's text is returned as [`Error::Settings`](crate::flow::Error::Settings).
    fn validate(&self) -> Result<(), String> {
        Ok(())
    }

    /// Returns what the reviewer's setup guarantees, such as having only read-only tools. This is called
    /// before [`review`](Self::review). By default nothing is guaranteed.
    async fn attest(&self) -> Result<Attestation, ReviewerError> {
        Ok(Attestation::Unattested)
    }

    /// Returns whether the reviewer can be a prover, which needs tools that act on the sandbox. Only a
    /// [`ToolLoop`] has those, so override this only to forward the call to one.
    fn can_prove(&self) -> bool {
        false
    }

    /// Runs one review, and returns the reviewer's answer.
    async fn review(&self, request: &Request) -> Result<Reply, ReviewerError>;

    /// Sends one small request that contains no code, to test whether a review could work. Returns `None` if
    /// the reviewer does not support such a test.
    async fn probe(&self) -> Result<Option<Probe>, ReviewerError> {
        Ok(None)
    }
}

/// What a model did when [`Reviewer::probe`] asked it to call a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Probe {
    /// The model called a tool.
    CalledTool,
    /// The model answered with text instead of calling a tool.
    IgnoredTool,
    /// The server reported that the model does not support tools.
    NoTools,
}

/// A description of a [`Reviewer`] or a [`Model`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Profile {
    /// The kind of back end, such as `openai` or `command`.
    pub kind: String,
    /// The model's name, if known.
    pub model: Option<String>,
    /// The size of the model's context window, in tokens. Larger changes are split to fit.
    pub context_tokens: Option<u64>,
    /// Any other configuration that affects the answers, such as a command line. Only a hash of this text is
    /// used, so it is never shown or stored.
    pub configuration: String,
    /// Whether the back end reports the cost of its requests. If it does,
    /// [`Settings::max_cost`](crate::Settings::max_cost) works without a configured price for the model.
    pub states_cost: bool,
}

/// One job for a [`Reviewer`].
///
/// The repository's guidance appears only in the prompt, so it cannot affect a reviewer's arguments,
/// environment or tools.
#[derive(Clone)]
pub struct Request {
    pub(crate) events: RoleEvents,
    pub(crate) prompt: Prompt,
    pub(crate) answer_format: AnswerFormat,
    /// The kind of answer in which this run's reviewers report findings. It is set only if the run also has
    /// verifiers, which try to refute those findings. [`Self::shared_schema`] uses it.
    pub(crate) verified_answer_kind: Option<AnswerKind>,
    pub(crate) view: View,
    pub(crate) dependencies: Option<Arc<Dependencies>>,
    pub(crate) outline: Option<Arc<dyn Outline>>,
    /// Whether a model without tool support is an error. Otherwise such a model reviews the diff alone.
    pub(crate) requires_tools: bool,
    /// The copy in which the model may write files and run commands. Only a prover's request has one.
    pub(crate) scratch_copy: Option<Arc<ScratchCopy>>,
    pub(crate) deadline: Deadline,
    pub(crate) usage_tracker: Arc<UsageTracker>,
    /// The texts from the model that could not be used as its answer. They are stored here so that they
    /// remain available if the execution fails or is dropped.
    pub(crate) unusable: Arc<Mutex<Vec<String>>>,
}

/// The result that a [`Reviewer`] returns. The answer text is private: this crate reads the text only after
/// checking, from the `evidence`, that the reviewer stayed read-only.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Reply {
    answer: String,
    /// What the reviewer was observed to do. This is required if [`Reviewer::attest`] gave a guarantee.
    pub evidence: Option<Evidence>,
    /// The name of the model that answered, if it was not known in advance for the [`Profile`].
    pub model: Option<String>,
    /// Warnings to show to the user.
    pub warnings: Vec<String>,
    /// Messages that each name an input or a feature that the review had to do without, such as tools.
    pub degraded: Vec<String>,
}

impl Profile {
    /// Creates a profile that has only the `kind` of back end.
    pub fn new(kind: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            model: None,
            context_tokens: None,
            configuration: String::new(),
            states_cost: false,
        }
    }

    /// Sets the name of the model.
    #[must_use]
    pub fn with_model(mut self, model: impl Into<String>) -> Self {
        self.model = Some(model.into());
        self
    }
}

impl Request {
    /// Returns the role to perform: `reviewer`, `verifier` (tries to refute findings), `finding-grouper`
    /// (finds duplicate findings), `prover` (writes a test for a finding) or the name of a specialist (reviews one topic).
    pub fn role(&self) -> &str {
        &self.events.role
    }

    /// Returns the prompt, which contains all the instructions for the reviewer.
    pub fn prompt(&self) -> &Prompt {
        &self.prompt
    }

    /// Returns the JSON Schema of the answer, for back ends that can enforce one. The schema is compatible
    /// with the providers' strict modes. Each `required` array lists the properties in the order in which the
    /// model should write them.
    pub fn answer_schema(&self) -> serde_json::Value {
        self.answer_format.answer_kind.schema()
    }

    /// Returns the files of the change, for a reviewer that reads beyond the prompt. Files in
    /// `excluded_paths` are hidden, and secrets are masked.
    pub fn snapshot(&self) -> &Arc<dyn Snapshot> {
        self.view.files()
    }

    /// Returns the complete diff, with secrets masked. A file in `excluded_paths` is listed without its
    /// lines.
    pub fn diff(&self) -> &Diff {
        self.view.diff()
    }

    /// Returns the time until the request's deadline. At the deadline, the future that [`Reviewer::review`]
    /// returned is dropped.
    pub fn time_left(&self) -> Duration {
        self.deadline.remaining()
    }

    /// Records the tokens that the reviewer has used. Call this as soon as they are used, so that a review
    /// that fails later is counted too.
    ///
    /// If `usage` has a cost, that cost covers all the tokens recorded since the previous call that had a
    /// cost.
    ///
    /// # Errors
    ///
    /// Fails if the run has exceeded its token limit or its cost limit. The reviewer should then stop.
    pub fn spend(&self, usage: Usage) -> Result<(), ReviewerError> {
        self.report(self.usage_tracker.spend(usage));
        self.usage_tracker.check_after_spending()
    }

    /// Sends `usage` to the run's observers as a progress event. This does not charge the budget.
    pub(crate) fn report(&self, usage: Usage) {
        self.events.notify(|role| Event::Usage { role, usage });
    }

    /// Returns a schema that fits the answers of both the reviewers and the verifiers of this run. Using one
    /// schema for both lets their requests share a cached prompt prefix.
    pub(crate) fn shared_schema(&self) -> serde_json::Value {
        self.verified_answer_kind
            .map_or_else(|| self.answer_schema(), AnswerKind::schema_with_verifier)
    }

    /// Stores a `text` that could not be used as the answer, with its secrets masked. A blank text, or a
    /// repetition of the previous text, is skipped.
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
    /// Creates a reply from the text of the `answer`. The text may have the form that the prompt describes,
    /// or be JSON that matches [`Request::answer_schema`].
    pub fn new(answer: impl Into<String>) -> Self {
        Self { answer: answer.into(), ..Self::default() }
    }

    /// Sets the record of what the reviewer was observed to do.
    #[must_use]
    pub fn with_evidence(mut self, evidence: Evidence) -> Self {
        self.evidence = Some(evidence);
        self
    }

    /// Validates the evidence against `attestation`, and then returns the answer. There is no other access to
    /// the answer, so the validation cannot be skipped.
    pub(crate) fn validated_answer(
        &self,
        attestation: &Attestation,
    ) -> Result<&str, ReviewerError> {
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

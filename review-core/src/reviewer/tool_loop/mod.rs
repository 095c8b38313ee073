//! Runs a review with a [`Model`]: sends the prompt, answers the model's tool calls, and validates its
//! answer.

mod arguments;
mod backoff;
mod conversation;
mod dependency;
mod execution;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod references;
mod sandbox_tools;
mod search;
mod symbol;
mod toolbox;
mod tools;
mod truncation;

use std::sync::Arc;

use async_trait::async_trait;

use super::{
    Attestation, Chat, Model, ModelError, Probe, Profile, Reply, Request, Reviewer, ReviewerError,
    Stop,
};
use crate::prompt::Prompt;
use execution::Execution;
pub use toolbox::Tool;
use toolbox::Toolbox;

const DEFAULT_MAX_TURNS: usize = 20;

/// A [`Reviewer`] that lets a [`Model`] read, search and list the files of the change through tools.
///
/// This reviewer is guaranteed to be read-only, and says so in its `Attestation`. Apart from any [`Tool`]
/// that you add, the model has only `read_file`, `read_symbol`, `find_references`, `search` and `list_files`.
/// They cannot access anything outside the reviewed repository and its [dependencies](crate::dependencies).
/// Only in the role of a [prover](crate::proof) does it also have `write_file` and `run`, inside a sandbox.
///
/// Temporary failures are retried for up to five minutes. If an answer is unusable, the model is told why and
/// may correct it, at most twice. A valid finding from any attempt is included in the result.
#[derive(Clone, Debug)]
pub struct ToolLoop<M> {
    model: M,
    max_turns: usize,
    toolbox: Toolbox,
}

impl<M: Model> ToolLoop<M> {
    /// Creates a reviewer that gives `model` up to 20 turns. Turns for corrections do not count towards that
    /// limit.
    pub fn new(model: M) -> Self {
        Self { model, max_turns: DEFAULT_MAX_TURNS, toolbox: Toolbox::new() }
    }

    /// Sets the maximum number of turns. In the last turn the model must answer, and cannot call tools.
    #[must_use]
    pub fn max_turns(mut self, turns: usize) -> Self {
        self.max_turns = turns.max(1);
        self
    }

    /// Adds a tool that the model may call.
    #[must_use]
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.toolbox.add(Arc::new(tool));
        self
    }
}

#[async_trait]
impl<M: Model> Reviewer for ToolLoop<M> {
    fn profile(&self) -> Profile {
        let mut profile = self.model.profile();
        profile.configuration.extend(self.toolbox.custom_names().flat_map(|name| ["\n", name]));
        profile
    }

    fn validate(&self) -> Result<(), String> {
        self.toolbox.validate()
    }

    async fn attest(&self) -> Result<Attestation, ReviewerError> {
        self.toolbox.attest()
    }

    fn can_prove(&self) -> bool {
        true
    }

    async fn review(&self, request: &Request) -> Result<Reply, ReviewerError> {
        let (mut toolbox, mut request) = (self.toolbox.clone(), request.clone());
        dependency::offer(&mut toolbox.specs, &mut request).await;
        let mut execution = Execution::new(&self.model, &toolbox, &request, self.max_turns)?;
        let answer = execution.run().await?;
        Ok(execution.reply(answer))
    }

    async fn probe(&self) -> Result<Option<Probe>, ReviewerError> {
        let mut chat = Chat::new(Prompt::plain("Call `list_files` once, with no arguments."));
        chat.tools = self.toolbox.specs.to_vec();
        match self.model.turn(&chat).await {
            Ok(turn) if turn.stop == Stop::Interrupted => Err(ReviewerError::Unavailable {
                message: turn.stop_detail.unwrap_or_default(),
                retry_after: None,
            }),
            Ok(turn) if turn.stop == Stop::Refused => Err(ReviewerError::Unusable(format!(
                "the model refused the probe: {}",
                turn.stop_detail.unwrap_or_default()
            ))),
            Ok(turn) if turn.calls.is_empty() => Ok(Some(Probe::IgnoredTool)),
            Ok(_) => Ok(Some(Probe::CalledTool)),
            Err(ModelError::ToolsUnsupported) => Ok(Some(Probe::NoTools)),
            Err(error) => Err(ReviewerError::Failed(error.to_string())),
        }
    }
}

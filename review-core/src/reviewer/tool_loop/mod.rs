//! Drives a [`Model`] through a review.

mod arguments;
mod backoff;
mod conversation;
mod execution;
mod search;
mod shortening;
mod symbol;
mod toolbox;
mod tools;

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

/// Makes a [`Reviewer`] of a [`Model`], by letting it read, search and list the snapshot.
///
/// It is attested by construction: beside any [`Tool`] that you add, its four tools are all that exists,
/// and none of them can name anything outside the snapshot.
///
/// It rides out passing faults for five minutes, and sends an unusable answer back with the reason,
/// at most twice. A finding that was readable in any attempt stands.
#[derive(Clone, Debug)]
pub struct ToolLoop<M> {
    model: M,
    max_turns: usize,
    toolbox: Toolbox,
}

impl<M: Model> ToolLoop<M> {
    /// A reviewer that gives `model` up to 20 turns, and those that corrections take.
    pub fn new(model: M) -> Self {
        Self { model, max_turns: DEFAULT_MAX_TURNS, toolbox: Toolbox::new() }
    }

    /// The same, with another limit. The last turn is for the answer.
    #[must_use]
    pub fn max_turns(mut self, turns: usize) -> Self {
        self.max_turns = turns.max(1);
        self
    }

    /// The same, with one more tool.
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
        profile.configuration.extend(self.toolbox.own_names().flat_map(|name| ["\n", name]));
        profile
    }

    fn validate(&self) -> Result<(), String> {
        self.toolbox.validate()
    }

    async fn attest(&self) -> Result<Attestation, ReviewerError> {
        self.toolbox.attest()
    }

    async fn review(&self, request: &Request) -> Result<Reply, ReviewerError> {
        Execution::new(&self.model, &self.toolbox, request, self.max_turns)?.run().await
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

use std::{borrow::Cow, time::Duration};

use async_trait::async_trait;
use serde_json::Value;

use super::{Profile, Usage};
use crate::{
    progress::{Event, RoleEvents},
    prompt::Prompt,
};

/// One turn of a chat model. [`ToolLoop`](super::ToolLoop) makes a reviewer of it, and does
/// the retrying.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Model: Send + Sync {
    /// What it is, for the report.
    fn profile(&self) -> Profile;

    /// Sends `chat` once, and returns what the model said next.
    async fn turn(&self, chat: &Chat) -> Result<Turn, ModelError>;
}

/// A conversation so far.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Chat {
    /// The first message, from the user.
    pub prompt: Prompt,
    /// What followed, oldest first.
    pub exchanges: Vec<Exchange>,
    /// The tools to declare. Empty for a model that has no tool support.
    pub tools: Vec<ToolSpec>,
    /// Whether the model has to answer now. The tools stay declared, but may not be called.
    pub must_answer: bool,
    /// The JSON Schema of the answer. `None` for a model that cannot enforce one.
    pub schema: Option<Value>,
    /// How often the model has been told that its turn was no answer.
    pub corrections: usize,
    pub(crate) events: RoleEvents,
}

/// A model's turn, and what it got back.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exchange {
    /// The model's turn.
    pub turn: Turn,
    /// One result for each of its calls, in their order.
    pub results: Vec<String>,
    /// The user's message after a turn that neither called a tool nor answered.
    pub correction: Option<String>,
}

/// A tool that the model may call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolSpec {
    /// The tool's name: 1 to 64 letters, digits, underscores and hyphens.
    pub name: Cow<'static, str>,
    /// What it does, for the model.
    pub description: Cow<'static, str>,
    /// The JSON Schema of its arguments.
    pub parameters: Value,
}

/// What a model said in one turn.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Turn {
    /// Its text.
    pub text: String,
    /// The tools that it asked for.
    pub calls: Vec<ToolCall>,
    /// Why it stopped.
    pub stop: Stop,
    /// What the server said about that, such as a refusal's category.
    pub stop_detail: Option<String>,
    /// What the turn took. Zero input tokens means that the server did not say.
    pub usage: Usage,
    /// Whatever the adapter has to send back with this turn, such as signed reasoning.
    pub replay: Option<Value>,
}

/// A model's request to use a tool.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolCall {
    /// The id that its result must carry.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments, as the JSON text that the model wrote.
    pub arguments: String,
    /// Whether the server ran it, as one of its own tools.
    pub ran_on_server: bool,
}

/// Why a model stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// It finished its answer or its tool calls.
    #[default]
    Finished,
    /// It ran out of room.
    CutOff,
    /// It, or a filter, refused.
    Refused,
    /// A passing fault ended it, such as a lost connection or a malformed call. The turn is tried
    /// again.
    Interrupted,
    /// The context window filled. Older tool results are dropped, and the turn is tried again.
    WindowFull,
}

/// Why a turn did not happen.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// A rate limit, a server error or a lost connection. The turn is tried again.
    #[error("{message}")]
    Transient {
        /// What happened.
        message: String,
        /// How long the server asked to be left alone.
        retry_after: Option<Duration>,
    },
    /// The model cannot call tools. The turn is sent again without them.
    #[error("the model does not support tools")]
    ToolsUnsupported,
    /// The server cannot enforce a schema. The turn is sent again without one.
    #[error("the model does not support an answer schema")]
    SchemaUnsupported,
    /// Anything else, such as a bad key or an unknown model.
    #[error("{0}")]
    Rejected(String),
    /// The chat does not fit the context window. Older tool results are dropped, if there are any.
    #[error("{0}")]
    WindowFull(String),
    /// The server has never been reached. The turn is tried again, but only for some seconds.
    #[error("{0}")]
    Unreachable(String),
}

impl Chat {
    pub(crate) fn new(prompt: Prompt) -> Self {
        Self {
            prompt,
            exchanges: Vec::new(),
            tools: Vec::new(),
            must_answer: false,
            schema: None,
            corrections: 0,
            events: RoleEvents::default(),
        }
    }

    /// Tells the run's observer that `bytes` more of the turn have arrived.
    pub fn received(&self, bytes: usize) {
        self.events.notify(|role| Event::Received(role, bytes));
    }
}

impl Turn {
    /// A finished turn that says `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Sets the tokens and the cost that the turn took.
    #[must_use]
    pub fn with_usage(self, usage: Usage) -> Self {
        Self { usage, ..self }
    }

    /// A turn that only calls tools.
    pub fn calling(calls: Vec<ToolCall>) -> Self {
        Self { calls, ..Self::default() }
    }
}

impl ToolSpec {
    /// A tool whose arguments fit the JSON Schema `parameters`.
    pub fn new(
        name: impl Into<Cow<'static, str>>,
        description: impl Into<Cow<'static, str>>,
        parameters: Value,
    ) -> Self {
        Self { name: name.into(), description: description.into(), parameters }
    }
}

impl ToolCall {
    /// A call to the tool `name`.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        arguments: impl Into<String>,
    ) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into(), ran_on_server: false }
    }
}

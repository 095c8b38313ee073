//! The [`Model`] trait, and the provider-independent chat types that it uses.

use std::{borrow::Cow, time::Duration};

use async_trait::async_trait;
use serde_json::Value;

use super::{Profile, Usage};
use crate::{
    progress::{Event, RoleEvents},
    prompt::Prompt,
};

/// A chat model that produces one turn at a time. Wrap it in a [`ToolLoop`](super::ToolLoop) to get a
/// reviewer. The loop runs the tools and retries failed requests.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Model: Send + Sync {
    /// Returns a description of the model, for the report.
    fn profile(&self) -> Profile;

    /// Sends `chat` to the model once, without retrying, and returns the model's next turn.
    async fn turn(&self, chat: &Chat) -> Result<Turn, ModelError>;
}

/// A conversation so far.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Chat {
    /// The first message, from the user.
    pub prompt: Prompt,
    /// The model's turns so far and the responses to them, oldest first.
    pub exchanges: Vec<Exchange>,
    /// The tools to declare in the request to the model. Empty for a model that has no tool support.
    pub tools: Vec<ToolSpec>,
    /// Whether the model must answer in this turn. If so, still declare the tools, but do not let the model
    /// call them.
    pub must_answer: bool,
    /// The JSON Schema of the answer. `None` for a model that cannot enforce one.
    pub schema: Option<Value>,
    /// The number of times that the model has been asked to correct an unusable answer.
    pub corrections: usize,
    pub(crate) events: RoleEvents,
}

/// One turn of the model, and the response that the model was sent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exchange {
    /// The model's turn.
    pub turn: Turn,
    /// The result of each tool call in the turn, in the order of the calls.
    pub results: Vec<String>,
    /// The user message that asks for a correction. It is set if the turn had no tool call and no usable
    /// answer.
    pub correction: Option<String>,
}

/// A tool that the model may call.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ToolSpec {
    /// The tool's name: 1 to 64 letters, digits, underscores and hyphens.
    pub name: Cow<'static, str>,
    /// The description of the tool that the model is given.
    pub description: Cow<'static, str>,
    /// The JSON Schema of the tool's arguments.
    pub parameters: Value,
}

/// What a model said in one turn.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Turn {
    /// The text that the model wrote.
    pub text: String,
    /// The tool calls that the model made.
    pub calls: Vec<ToolCall>,
    /// The reason why the model stopped.
    pub stop: Stop,
    /// The server's details on why the model stopped, such as the category of a refusal.
    pub stop_detail: Option<String>,
    /// The tokens and the cost of the turn. Zero input tokens means that the server did not report its usage.
    pub usage: Usage,
    /// Provider-specific data that your [`Model`] must send back with this turn in later requests, such as
    /// signed reasoning blocks.
    pub replay: Option<Value>,
}

/// A model's request to use a tool.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolCall {
    /// The id of the call, which must be sent back with its result.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// The arguments, as the JSON text that the model wrote.
    pub arguments: String,
    /// Whether the provider's server already ran the call, as one of its own built-in tools.
    pub ran_on_server: bool,
}

/// Why a model stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// The model finished its answer or its tool calls.
    #[default]
    Finished,
    /// The model reached its limit on output tokens.
    CutOff,
    /// The model refused to answer, or a content filter stopped it.
    Refused,
    /// A temporary failure ended the turn, such as a lost connection or a malformed tool call. The turn is
    /// retried.
    Interrupted,
    /// The context window became full. Older tool results are dropped, and the turn is retried.
    WindowFull,
}

/// The reason why a request to a [`Model`] did not produce a turn.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// A rate limit, a server error or a lost connection. The turn is tried again.
    #[error("{message}")]
    Transient {
        /// The error message.
        message: String,
        /// How long the server asked the client to wait before retrying.
        retry_after: Option<Duration>,
    },
    /// The model cannot call tools. The request is sent again without tools.
    #[error("the model does not support tools")]
    ToolsUnsupported,
    /// The server cannot enforce a schema. The request is sent again without a schema.
    #[error("the model does not support an answer schema")]
    SchemaUnsupported,
    /// Any other error, such as an invalid API key or an unknown model. The turn is not retried.
    #[error("{0}")]
    Rejected(String),
    /// The chat does not fit the context window. Older tool results are dropped, if there are any.
    #[error("{0}")]
    WindowFull(String),
    /// No connection to the server has succeeded yet. The turn is retried, but only for about ten seconds.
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

    /// Reports to the run's observers that `bytes` more bytes of the model's response have arrived.
    pub fn received(&self, bytes: usize) {
        self.events.notify(|role| Event::Received(role, bytes));
    }
}

impl Turn {
    /// Creates a finished turn with this `text` and no tool calls.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Sets the tokens and the cost of the turn.
    #[must_use]
    pub fn with_usage(self, usage: Usage) -> Self {
        Self { usage, ..self }
    }

    /// Creates a finished turn with these tool `calls` and no text.
    pub fn calling(calls: Vec<ToolCall>) -> Self {
        Self { calls, ..Self::default() }
    }
}

impl ToolSpec {
    /// Creates the specification of a tool. `parameters` is the JSON Schema of its arguments.
    pub fn new(
        name: impl Into<Cow<'static, str>>,
        description: impl Into<Cow<'static, str>>,
        parameters: Value,
    ) -> Self {
        Self { name: name.into(), description: description.into(), parameters }
    }
}

impl ToolCall {
    /// Creates a call to the tool `name`. `arguments` is JSON text.
    pub fn new(
        id: impl Into<String>,
        name: impl Into<String>,
        arguments: impl Into<String>,
    ) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into(), ran_on_server: false }
    }
}

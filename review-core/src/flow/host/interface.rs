//! What a host implements.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::reviewer::{Profile, Request};

/// A runtime's sub-agent tools. Each method makes one call, and reports what it returned.
///
/// The gate stops its tasks before it returns. If its future is dropped instead, it cannot, and
/// stopping them is the host's duty.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Host: Send + Sync {
    /// What it is, for the report, and the context window of its agents.
    fn profile(&self) -> Profile {
        Profile::new("host")
    }

    /// The definitions of its tools, with deferred ones resolved. See [`Family::admit`](super::Family::admit).
    async fn tools(&self) -> Result<Vec<Value>, HostError>;

    /// Calls `spawn_agent`, and returns the agent's id (V1) or canonical path (V2).
    /// In V1, an error must mean that no agent started.
    async fn spawn(&self, spawn: Spawn<'_>) -> Result<String, HostError>;

    /// Calls `wait_agent`. In V1 it returns the `targets` that have ended. In V2 there are no
    /// targets, and what it returns is not read.
    async fn wait(&self, targets: &[String], timeout: Duration) -> Result<Vec<Agent>, HostError>;

    /// Calls `close_agent` (V1) or `interrupt_agent` (V2).
    async fn stop(&self, agent: &str) -> Result<(), HostError>;

    /// V2: calls `list_agents` for the whole tree. A partial list must be an error.
    async fn list(&self) -> Result<Vec<Agent>, HostError> {
        Err(HostError::Failed("this host cannot list its agents".into()))
    }

    /// V2: takes the envelopes that have been delivered since the last call.
    fn take_mail(&self) -> Vec<Envelope> {
        Vec::new()
    }

    /// V2: the canonical path of the agent that runs the gate.
    fn own_path(&self) -> &str {
        "/root"
    }
}

/// One agent to start.
#[derive(Clone, Copy, Debug)]
pub struct Spawn<'a> {
    pub(super) request: &'a Request,
    pub(super) task_name: Option<&'a str>,
}

/// An agent, as its host reports it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Agent {
    pub(super) id: String,
    pub(super) status: Status,
}

/// What an [`Agent`] is doing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// It is starting or working.
    Running,
    /// It ended its turn, with this final message. In V2 only an [`Envelope`] carries an answer.
    Completed(Option<String>),
    /// It failed, was shut down or is unknown, for this reason.
    Errored(String),
    /// It was interrupted.
    Interrupted,
}

/// A message from a V2 agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub(super) message_type: String,
    pub(super) sender: String,
    pub(super) payload: String,
}

/// Why a [`Host`]'s call failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HostError {
    /// The host said in so many words that it has no room for another agent.
    #[error("the host has no room for another agent")]
    AtCapacity,
    /// Anything else, ambiguous failures included.
    #[error("{0}")]
    Failed(String),
}

impl<'a> Spawn<'a> {
    /// Exactly the arguments for `spawn_agent`. The model and effort are left to be inherited.
    pub fn arguments(&self) -> Value {
        let (role, prompt) = (self.request.role(), self.request.prompt().to_string());
        match self.task_name {
            None => json!({"agent_type": role, "message": prompt}),
            Some(name) => json!({
                "task_name": name, "agent_type": role, "message": prompt, "fork_turns": "none",
            }),
        }
    }

    /// The job behind it: its files, and the place to report tokens.
    pub fn request(&self) -> &'a Request {
        self.request
    }
}

impl Agent {
    /// The agent with this id (V1) or canonical path (V2).
    pub fn new(id: impl Into<String>, status: Status) -> Self {
        Self { id: id.into(), status }
    }
}

impl Envelope {
    /// An envelope's `Message Type`, `Sender` and `Payload`. Only a `FINAL_ANSWER` is read.
    /// Its `Task name` is the recipient, and must not be given as the sender.
    pub fn new(
        message_type: impl Into<String>,
        sender: impl Into<String>,
        payload: impl Into<String>,
    ) -> Self {
        Self { message_type: message_type.into(), sender: sender.into(), payload: payload.into() }
    }
}

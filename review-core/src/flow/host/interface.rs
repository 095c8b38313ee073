//! The [`Host`] trait, and the types that its methods use.

use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};

use crate::reviewer::{Profile, Request};

/// The sub-agent tools of an agent runtime. Each method calls one tool, and returns the result. "V1" and "V2"
/// are the two supported [families](super::Family) of tools.
///
/// The gate stops its agents before it returns. If the gate's future is dropped instead, the host must stop
/// them.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Host: Send + Sync {
    /// Returns the host's description for the report, and the context window of its agents.
    fn profile(&self) -> Profile {
        Profile::new("host")
    }

    /// Returns the definitions of the host's tools. Tools that the host loads on demand must be included with
    /// their full schemas. [`Family::admit`](super::Family::admit) describes the format.
    async fn tools(&self) -> Result<Vec<Value>, HostError>;

    /// Calls `spawn_agent`, and returns the agent's id (V1) or its canonical path in the tree of agents, such
    /// as `/root/task` (V2). In V1, an error must mean that no agent started.
    async fn spawn(&self, spawn: Spawn<'_>) -> Result<String, HostError>;

    /// Calls `wait_agent`. In V1, this returns the agents among `targets` that have ended. In V2, `targets`
    /// is empty and the returned agents are ignored.
    async fn wait(&self, targets: &[String], timeout: Duration) -> Result<Vec<Agent>, HostError>;

    /// Calls `close_agent` (V1) or `interrupt_agent` (V2).
    async fn stop(&self, agent: &str) -> Result<(), HostError>;

    /// Calls `list_agents`, and returns every agent in the tree (V2 only). If the list is incomplete, this
    /// must return an error.
    async fn list(&self) -> Result<Vec<Agent>, HostError> {
        Err(HostError::Failed("this host cannot list its agents".into()))
    }

    /// Returns the messages that agents have sent since the last call (V2 only).
    fn take_mail(&self) -> Vec<Envelope> {
        Vec::new()
    }

    /// Returns the calling agent's address in the host's tree of agents, such as `/root` (V2 only). It is not
    /// a file path.
    fn own_path(&self) -> &str {
        "/root"
    }
}

/// A request to start one agent, which [`Host::spawn`] receives.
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

/// The state of an [`Agent`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The agent is starting or working.
    Running,
    /// The agent has finished. In V1, the string is its answer. In V2, the string is ignored, and the answer
    /// arrives in an [`Envelope`].
    Completed(Option<String>),
    /// The agent failed, was shut down or is unknown to the host. The string gives the reason.
    Errored(String),
    /// The agent was interrupted.
    Interrupted,
}

/// A message from a V2 agent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Envelope {
    pub(super) message_type: String,
    pub(super) sender: String,
    pub(super) payload: String,
}

/// An error from a call to a [`Host`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HostError {
    /// The host explicitly reported that it cannot run another agent at the moment.
    #[error("the host has no room for another agent")]
    AtCapacity,
    /// Any other failure, including one whose cause is unclear.
    #[error("{0}")]
    Failed(String),
}

impl<'a> Spawn<'a> {
    /// Returns the exact arguments to pass to `spawn_agent`. They name no model or reasoning effort, so the
    /// agent inherits those from the host.
    pub fn arguments(&self) -> Value {
        let (role, prompt) = (self.request.role(), self.request.prompt().to_string());
        match self.task_name {
            None => json!({"agent_type": role, "message": prompt}),
            Some(name) => json!({
                "task_name": name, "agent_type": role, "message": prompt, "fork_turns": "none",
            }),
        }
    }

    /// Returns the review request for the agent. Use it to read the files under review and to report token
    /// usage.
    pub fn request(&self) -> &'a Request {
        self.request
    }
}

impl Agent {
    /// Creates an agent from its id (V1) or canonical path (V2), and its status.
    pub fn new(id: impl Into<String>, status: Status) -> Self {
        Self { id: id.into(), status }
    }
}

impl Envelope {
    /// Creates an envelope from the `Message Type`, `Sender` and `Payload` fields of a message. Only messages
    /// of the type `FINAL_ANSWER` are used.
    ///
    /// Do not pass the message's `Task name` field as `sender`, because that field names the recipient.
    pub fn new(
        message_type: impl Into<String>,
        sender: impl Into<String>,
        payload: impl Into<String>,
    ) -> Self {
        Self { message_type: message_type.into(), sender: sender.into(), payload: payload.into() }
    }
}

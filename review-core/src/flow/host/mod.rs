//! Runs the gate on a host that has sub-agent tools of its own.
//!
//! Implement [`Host`] as a plain forwarder to those tools, and call
//! [`Review::gate_on`](super::Review::gate_on). The core does all scheduling and checking.
#![doc = include_str!("families.md")]

mod admission;
mod tree;
mod v1;
mod v2;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::{Value, json};

pub use admission::Family;

use super::{Error, Review, dispatch::Dispatch};
use crate::{
    report::{Blocker, Cause},
    reviewer::{Profile, Request},
    time::{Deadline, Timer},
};

/// The time for a call that is not under a stage's deadline, or that has to outlast it.
const CALL_LIMIT: Duration = Duration::from_secs(30);
const CLEANUP_ROUNDS: usize = 3;
const PAUSE: Duration = Duration::from_secs(1);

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

    /// The definitions of its tools, with deferred ones resolved. See [`Family::admit`].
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
    request: &'a Request,
    task_name: Option<&'a str>,
}

/// An agent, as its host reports it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Agent {
    id: String,
    status: Status,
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
    message_type: String,
    sender: String,
    payload: String,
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

/// Admits the host, without looking at the change or spawning anything.
pub(super) async fn connect(
    review: &Review,
    host: Arc<dyn Host>,
) -> Result<Arc<dyn Dispatch>, Error> {
    let link = Link { host, timer: Arc::clone(&review.timer) };
    let tools = link.call(link.host.tools()).await;
    let tools =
        tools.map_err(|error| Error::Host(format!("its tools could not be resolved: {error}")))?;
    let slots = review.settings.concurrency;
    Ok(match Family::admit(&tools)? {
        Family::V1 => Arc::new(v1::Scheduler::new(link, slots)),
        Family::V2 => Arc::new(v2::Scheduler::new(link, slots).await?),
    })
}

/// A host, none of whose calls can take for ever.
struct Link {
    host: Arc<dyn Host>,
    timer: Arc<dyn Timer>,
}

impl Link {
    async fn call<T>(
        &self,
        call: impl Future<Output = Result<T, HostError>>,
    ) -> Result<T, HostError> {
        let answer = Deadline::after(&self.timer, CALL_LIMIT).race(call).await;
        answer.unwrap_or_else(|| Err(HostError::Failed(format!("no answer in {CALL_LIMIT:?}"))))
    }

    /// May outlast the deadline: dropping the call would leave a task that nobody can name.
    /// `None` if it had to be dropped all the same.
    async fn spawn(
        &self,
        spawn: Spawn<'_>,
        deadline: &Deadline,
    ) -> Option<Result<String, HostError>> {
        let limit = deadline.remaining().saturating_add(CALL_LIMIT);
        Deadline::after(&self.timer, limit).race(self.host.spawn(spawn)).await
    }

    /// Keeps a host whose waits return at once, with no news, from being polled in a tight loop.
    async fn pace(&self, since: Duration, deadline: &Deadline) {
        const MIN_POLL: Duration = Duration::from_millis(100);
        let pause = (since + MIN_POLL).saturating_sub(self.timer.now());
        if !pause.is_zero() {
            self.timer.sleep(pause.min(deadline.remaining())).await;
        }
    }
}

/// Makes a call to `tool` that the stage cannot do without.
async fn within<T>(
    deadline: &Deadline,
    tool: &str,
    call: impl Future<Output = Result<T, HostError>>,
) -> Result<T, Blocker> {
    let answer = deadline.race(call).await.ok_or_else(|| late(deadline))?;
    answer.map_err(|error| failed(format!("{tool} failed: {error}")))
}

fn in_time(deadline: &Deadline) -> Result<(), Blocker> {
    if deadline.remaining().is_zero() { Err(late(deadline)) } else { Ok(()) }
}

fn late(deadline: &Deadline) -> Blocker {
    Blocker::timeout("the host's agents", deadline.limit)
}

fn failed(problem: impl std::fmt::Display) -> Blocker {
    Blocker::new(Cause::HostFailed, problem)
}

fn conflicting_answers() -> Blocker {
    crate::reviewer::AnswerError::Invalid("a second, different one followed it".into()).into()
}

/// The stage's failure, together with that of its cleanup.
fn after_cleanup(blocker: Blocker, cleanup: Result<(), String>) -> Blocker {
    let Err(problem) = cleanup else { return blocker };
    let first = crate::text::cut(&blocker.message, 2000);
    let message = format!("{first}; and then the cleanup could not be confirmed: {problem}");
    Blocker { code: blocker.code, ..Blocker::new(Cause::CleanupFailed, message) }
}

//! Runs the gate on a host: an agent runtime that has its own tools for starting sub-agents.
//!
//! Implement [`Host`] by forwarding each method to one of those tools, and pass it to
//! [`Review::gate_on`](super::Review::gate_on). This crate does all scheduling and validation.
#![doc = include_str!("families.md")]

mod admission;
mod client;
mod interface;
mod tree;
mod v1;
mod v2;

use std::sync::Arc;

use super::{Error, Review, dispatch::Dispatch};
pub use admission::Family;
use client::HostClient;
pub use interface::{Agent, Envelope, Host, HostError, Spawn, Status};

/// Validates the host's tools, and returns the scheduler for their family. This does not read the change or
/// start any agent.
pub(super) async fn connect(
    review: &Review,
    host: Arc<dyn Host>,
) -> Result<Arc<dyn Dispatch>, Error> {
    let client = HostClient { host, timer: Arc::clone(&review.timer) };
    let tools = client.call(client.host.tools()).await;
    let tools =
        tools.map_err(|error| Error::Host(format!("its tools could not be resolved: {error}")))?;
    let concurrency = review.settings.concurrency;
    Ok(match Family::admit(&tools)? {
        Family::V1 => Arc::new(v1::Scheduler::new(client, concurrency)),
        Family::V2 => Arc::new(v2::Scheduler::new(client, concurrency).await?),
    })
}

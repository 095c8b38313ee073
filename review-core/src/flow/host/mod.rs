//! Runs the gate on a host that has sub-agent tools of its own.
//!
//! Implement [`Host`] as a plain forwarder to those tools, and call
//! [`Review::gate_on`](super::Review::gate_on). The core does all scheduling and checking.
#![doc = include_str!("families.md")]

mod admission;
mod interface;
mod link;
mod tree;
mod v1;
mod v2;

use std::sync::Arc;

use super::{Error, Review, dispatch::Dispatch};
pub use admission::Family;
pub use interface::{Agent, Envelope, Host, HostError, Spawn, Status};
use link::Link;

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

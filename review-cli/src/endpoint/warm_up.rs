//! Lets one request write a shared prompt prefix to the server's cache before other requests with that prefix
//! are sent.
//!
//! A cache entry becomes readable only when the first response has begun. Requests that are sent at the same
//! time would each pay for writing the entry.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use review_core::change::Digest;
use tokio::sync::OwnedMutexGuard;

/// The longest time that a request waits for the cache. A longer wait costs more than the cache saves.
const MAX_WAIT: Duration = Duration::from_secs(60);

/// Whether a prefix is in the server's cache. The request that is writing the prefix holds the lock.
type IsCached = tokio::sync::Mutex<bool>;

/// The cache state of each prompt prefix that a request in flight uses.
#[derive(Debug, Default)]
pub(super) struct CacheWarmUp(Mutex<HashMap<Digest, Weak<IsCached>>>);

/// Permission to send a request. The first request with a given prefix writes the cache while the others
/// wait. If that request's ticket is dropped before its response has begun, the next waiting request takes
/// over.
pub(super) struct Ticket {
    /// The lock that makes other requests wait. Only the request that writes the cache has it.
    first: Option<OwnedMutexGuard<bool>>,
    /// Keeps the prefix's entry in [`CacheWarmUp`] alive.
    _in_flight: Arc<IsCached>,
}

impl CacheWarmUp {
    /// Waits until `prefix` is cached, or until no other request is writing it, for at most [`MAX_WAIT`].
    pub(super) async fn wait_for(&self, prefix: &str) -> Ticket {
        let (key, fresh) = (Digest::of(prefix), Arc::default());
        let state = {
            let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            known.retain(|_, state| state.strong_count() > 0);
            let state = known.entry(key).or_insert_with(|| Arc::downgrade(&fresh));
            state.upgrade().unwrap_or(fresh)
        };
        let guard = tokio::time::timeout(MAX_WAIT, Arc::clone(&state).lock_owned()).await;
        Ticket { first: guard.ok().filter(|is_cached| !**is_cached), _in_flight: state }
    }
}

impl Ticket {
    /// Marks the prefix as cached, and lets the waiting requests proceed. Call this when the response has
    /// begun.
    pub(super) fn release(&mut self) {
        if let Some(mut is_cached) = self.first.take() {
            *is_cached = true;
        }
    }
}

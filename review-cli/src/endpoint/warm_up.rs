//! Lets one request write a shared prefix to the server's cache before the others are sent.
//!
//! An entry can be read only once the first response has begun. Requests that leave together
//! would each pay to write it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError, Weak},
    time::Duration,
};

use review_core::change::Digest;
use tokio::sync::OwnedMutexGuard;

/// Past this, the wait costs more than the cache saves.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

type IsCached = tokio::sync::Mutex<bool>;

/// The prefixes of the requests that are under way.
#[derive(Debug, Default)]
pub(super) struct Prefixes(Mutex<HashMap<Digest, Weak<IsCached>>>);

/// Permission to send. If the first request drops its own before its response has begun, the next
/// takes its place.
pub(super) struct Ticket {
    first: Option<OwnedMutexGuard<bool>>,
    _under_way: Arc<IsCached>,
}

impl Prefixes {
    pub(super) async fn wait_for(&self, prefix: &str) -> Ticket {
        let (key, fresh) = (Digest::of(prefix), Arc::default());
        let state = {
            let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            known.retain(|_, state| state.strong_count() > 0);
            let state = known.entry(key).or_insert_with(|| Arc::downgrade(&fresh));
            state.upgrade().unwrap_or(fresh)
        };
        let guard = tokio::time::timeout(LONGEST_WAIT, Arc::clone(&state).lock_owned()).await;
        Ticket { first: guard.ok().filter(|is_cached| !**is_cached), _under_way: state }
    }
}

impl Ticket {
    /// The response has begun, so the others can go.
    pub(super) fn release(&mut self) {
        if let Some(mut is_cached) = self.first.take() {
            *is_cached = true;
        }
    }
}

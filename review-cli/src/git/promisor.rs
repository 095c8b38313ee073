//! A partial clone's promisor remotes, and what could not be fetched from them.

use std::{
    collections::HashSet,
    sync::{Mutex, MutexGuard, PoisonError},
};

use gix::ObjectId;

use super::program::Failure;

/// The remotes that have promised to supply a partial clone's missing objects.
#[derive(Default)]
pub(super) struct Promisors {
    /// The names of the remotes. The list is empty unless the repository is a partial clone.
    pub(super) remotes: Vec<String>,
    /// The lock is held during a fetch, so that two threads never fetch the same objects.
    failures: Mutex<Failures>,
}

/// The fetch failures since the change was captured. They are recorded so that each read does not retry them.
#[derive(Default)]
pub(super) struct Failures {
    /// The objects that no remote would supply. After too many refusals, this includes whole batches in which
    /// only some objects may be missing.
    pub(super) refused: HashSet<ObjectId>,
    /// A failure that prevents all fetching, such as an unreachable remote.
    pub(super) outage: Option<Failure>,
}

impl Promisors {
    pub(super) fn of(git: &gix::Repository) -> Self {
        let config = git.config_snapshot();
        let original = config.string("extensions.partialClone").map(|name| name.to_string());
        let is_promisor = |name: &String| {
            config.boolean(format!("remote.{name}.promisor").as_str()) == Some(true)
                || config.string(format!("remote.{name}.partialCloneFilter").as_str()).is_some()
                || original.as_ref() == Some(name)
        };
        let names = git.remote_names().into_iter().map(|name| name.to_string());
        Self { remotes: names.filter(is_promisor).collect(), failures: Mutex::default() }
    }

    pub(super) fn is_partial_clone(&self) -> bool {
        !self.remotes.is_empty()
    }

    /// Clears the recorded failures, so that a new review retries them. Does nothing if a fetch is in
    /// progress, to avoid waiting for it.
    pub(super) fn forget_failures(&self) {
        if let Ok(mut failures) = self.failures.try_lock() {
            *failures = Failures::default();
        }
    }

    pub(super) fn failures(&self) -> MutexGuard<'_, Failures> {
        self.failures.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

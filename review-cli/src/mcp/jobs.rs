//! Runs reviews in the background, so that they outlive the tool call that started them.
//!
//! Many clients cancel a call after a minute, and a review can take longer. The review continues, and the
//! next call for the same change waits for it instead of paying for a second review.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use review_core::{Outcome, change::Digest};
use tokio::{sync::watch, task::AbortHandle};

use super::progress::Progress;
use crate::app::Error;

/// The maximum number of reviews that are tracked. Starting another review evicts the oldest.
const MAX_JOBS: usize = 8;

type JobResult = Result<Arc<Outcome>, String>;

/// The most recent reviews, oldest first.
#[derive(Default)]
pub(super) struct Jobs(Mutex<Vec<Arc<Job>>>);

/// A running or finished review. A running review is aborted once it has been removed from [`Jobs`] and no
/// call is waiting for it.
pub(super) struct Job {
    key: Key,
    /// The latest progress message.
    pub(super) progress: watch::Receiver<String>,
    result: watch::Receiver<Option<JobResult>>,
    task: AbortHandle,
}

/// Identifies a review. Two calls with equal keys ask for the same review.
#[derive(PartialEq)]
pub(super) struct Key {
    /// Names the repository, and either the branch or the uncommitted work.
    pub(super) target: String,
    /// A hash that changes whenever the target's code, its guidance or a dismissal changes.
    pub(super) state: Digest,
    /// The hashes of the operator's context and lint files, which are read again for each review.
    pub(super) files: Vec<Digest>,
}

impl Jobs {
    /// Returns the review with this `key`, or calls `start` to start it. A new review replaces any older
    /// review with the same `key.target`.
    pub(super) fn join_or_start<F>(&self, key: Key, start: impl FnOnce(Progress) -> F) -> Arc<Job>
    where
        F: Future<Output = Result<Outcome, Error>> + Send + 'static,
    {
        let mut jobs = self.lock();
        if let Some(job) = jobs.iter().find(|job| job.key == key) {
            return Arc::clone(job);
        }
        jobs.retain(|job| job.key.target != key.target);
        if jobs.len() == MAX_JOBS {
            jobs.remove(0);
        }
        let (observer, progress) = Progress::channel();
        let (sender, result) = watch::channel(None);
        let review = start(observer);
        let task = tokio::spawn(async move {
            sender
                .send_replace(Some(review.await.map(Arc::new).map_err(|error| error.to_string())));
        });
        let job = Arc::new(Job { key, progress, result, task: task.abort_handle() });
        jobs.push(Arc::clone(&job));
        job
    }

    /// Waits for the outcome of `job`. A failed or incomplete review is removed once a call has received its
    /// result, so that the next call starts a new review.
    pub(super) async fn outcome(&self, job: &Arc<Job>) -> Result<Arc<Outcome>, Error> {
        let mut result = job.result.clone();
        let finished = result.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        let finished = finished.unwrap_or_else(|| Err("the review stopped unexpectedly".into()));
        if !finished.as_ref().is_ok_and(|outcome| outcome.is_whole()) {
            self.lock().retain(|other| !Arc::ptr_eq(other, job));
        }
        Ok(finished?)
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Arc<Job>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.task.abort();
    }
}

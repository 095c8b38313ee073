//! Reviews that outlive the tool call that started them.
//!
//! Many clients cancel a call after a minute, and a review can take longer. The review goes on, and
//! the next call for the same change waits for it instead of paying for another.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use review_core::{Outcome, change::Digest};
use tokio::{sync::watch, task::AbortHandle};

use super::progress::Progress;
use crate::app::Error;

/// Starting one more review than this forgets the oldest.
const MAX_JOBS: usize = 8;

type Finished = Result<Arc<Outcome>, String>;

/// The latest reviews, oldest first.
#[derive(Default)]
pub(super) struct Jobs(Mutex<Vec<Arc<Job>>>);

/// One review, running or finished. It stops once it is forgotten and no call waits for it.
pub(super) struct Job {
    key: Key,
    /// The latest progress message.
    pub(super) progress: watch::Receiver<String>,
    result: watch::Receiver<Option<Finished>>,
    task: AbortHandle,
}

/// Tells whether two calls ask for the same review.
#[derive(PartialEq)]
pub(super) struct Key {
    /// Names the repository, and the branch or the uncommitted work.
    pub(super) target: String,
    /// Changes whenever the target's code, its guidance or a dismissal does.
    pub(super) state: Digest,
    /// The contents of the operator's context and lint files, which are read for each review.
    pub(super) files: Vec<Digest>,
}

impl Jobs {
    /// Returns the review with this `key`, and calls `start` if there is none. A new review replaces
    /// that of an earlier state of the same target.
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

    /// Waits for the outcome of `job`. A review that was not whole is forgotten once a call has
    /// received it, so that the next call tries again.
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

use std::{fmt, pin::pin, sync::Arc, time::Duration};

use async_trait::async_trait;
use futures_util::future::{Either, select};

/// A monotonic clock. The core has no other, so a test can run on a virtual one.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Timer: Send + Sync {
    /// The time since some fixed moment.
    fn now(&self) -> Duration;

    /// Waits for `duration`.
    async fn sleep(&self, duration: Duration);
}

/// A moment that is fixed once, so that no progress or retry can put it off.
#[derive(Clone)]
pub(crate) struct Deadline {
    pub(crate) timer: Arc<dyn Timer>,
    pub(crate) limit: Duration,
    at: Duration,
}

impl Deadline {
    pub(crate) fn after(timer: &Arc<dyn Timer>, limit: Duration) -> Self {
        Self { timer: Arc::clone(timer), limit, at: timer.now().saturating_add(limit) }
    }

    pub(crate) fn remaining(&self) -> Duration {
        self.at.saturating_sub(self.timer.now())
    }

    /// Runs `work`, or drops it when time is up.
    pub(crate) async fn race<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        match select(pin!(work), self.timer.sleep(self.remaining())).await {
            Either::Left((done, _)) => Some(done),
            Either::Right(_) => None,
        }
    }
}

impl fmt::Debug for Deadline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deadline").field("at", &self.at).finish_non_exhaustive()
    }
}

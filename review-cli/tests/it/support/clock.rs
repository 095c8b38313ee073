//! Ways to let time pass in a test that also waits for real processes or sockets.
//!
//! A paused Tokio clock does not suit such a test: it jumps to the next timeout whenever the test waits.

use std::{
    future::pending,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use review_core::Timer;

/// A limit that no test reaches by waiting, however slow the machine is.
pub(crate) const HOUR: Duration = Duration::from_secs(3600);

/// Moves Tokio's clock forward at once.
pub(crate) async fn skip(duration: Duration) {
    tokio::time::pause();
    tokio::time::advance(duration).await;
    tokio::time::resume();
}

/// A timer on which the pause before a retry ends at once, and a deadline never comes.
#[derive(Clone, Default)]
pub(crate) struct NoPauses(Arc<Mutex<Duration>>);

impl NoPauses {
    /// Any longer sleep is taken for a deadline.
    const LONGEST_PAUSE: Duration = Duration::from_secs(45);

    pub(crate) fn has_paused(&self) -> bool {
        !self.now().is_zero()
    }
}

#[async_trait]
impl Timer for NoPauses {
    fn now(&self) -> Duration {
        *self.0.lock().unwrap()
    }

    async fn sleep(&self, duration: Duration) {
        if duration > Self::LONGEST_PAUSE {
            return pending().await;
        }
        *self.0.lock().unwrap() += duration;
    }
}

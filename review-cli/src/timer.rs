//! A timer that uses Tokio's clock.

use std::time::Duration;

use async_trait::async_trait;
use review_core::Timer;
use tokio::time::Instant;

/// A [`Timer`] that uses Tokio's monotonic clock. A review uses it for its timeouts.
#[derive(Clone, Copy, Debug)]
pub struct TokioTimer {
    origin: Instant,
}

impl TokioTimer {
    /// Creates a timer that counts from now.
    pub fn new() -> Self {
        Self { origin: Instant::now() }
    }
}

impl Default for TokioTimer {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Timer for TokioTimer {
    fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

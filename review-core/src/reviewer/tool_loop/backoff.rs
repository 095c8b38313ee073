//! Decides how long to wait after a temporary failure, and when to stop retrying.

use std::time::Duration;

use crate::{change::Digest, time::Deadline};

/// How long temporary failures are retried.
pub(super) const RETRY_PERIOD: Duration = Duration::from_secs(5 * 60);
/// How long to retry a server that has never responded. The period is short, because the address is more
/// likely to be wrong than the server is to be busy.
pub(super) const UNREACHABLE_RETRY_PERIOD: Duration = Duration::from_secs(10);
/// The wait before the first retry, before jitter shortens it. The wait doubles for each further retry.
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// The wait between retries stops doubling at this value. A server can still ask for a longer wait.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// Exponential backoff for the retries of one turn.
pub(super) struct Backoff<'a> {
    deadline: &'a Deadline,
    execution_id: &'a str,
    first_failure: Option<Duration>,
    wait: Duration,
}

impl<'a> Backoff<'a> {
    pub(super) fn new(deadline: &'a Deadline, execution_id: &'a str) -> Self {
        Self { deadline, execution_id, first_failure: None, wait: FIRST_WAIT }
    }

    /// Returns how long to wait before the next attempt. The wait is at least `retry_after`, if the server
    /// gave one. Returns `None` if the failures have lasted for `retry_period`, or if the wait would reach
    /// the deadline.
    pub(super) fn next(
        &mut self,
        retry_after: Option<Duration>,
        retry_period: Duration,
    ) -> Option<Duration> {
        let now = self.deadline.timer.now();
        let outage = now.saturating_sub(*self.first_failure.get_or_insert(now));
        // Vary the wait a little, so that requests that failed together do not retry together. The variation
        // is derived from a hash, because this crate has no source of randomness.
        let hash = Digest::of(format!("{} {}", self.execution_id, now.as_nanos())).short();
        let jitter = f64::from(u8::from_str_radix(&hash[..2], 16).unwrap_or(0)) / 255.0;
        let wait = match retry_after {
            Some(retry_after) => {
                retry_after.saturating_add(self.wait.mul_f64((1.0 + jitter) / 32.0))
            }
            None => self.wait.mul_f64((1.0 + jitter) / 2.0),
        };
        self.wait = LONGEST_WAIT.min(self.wait * 2);
        (outage < retry_period && wait < self.deadline.remaining()).then_some(wait)
    }
}

//! How long to wait after a passing fault, and when to give up.

use std::time::Duration;

use crate::{change::Digest, time::Deadline};

/// How long an outage is ridden out.
pub(super) const PATIENCE: Duration = Duration::from_secs(5 * 60);
/// The same for a server that has never answered, which is more likely misnamed than busy.
pub(super) const FIRST_CONTACT: Duration = Duration::from_secs(10);
const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// The faults of one turn.
pub(super) struct Backoff<'a> {
    deadline: &'a Deadline,
    execution: &'a str,
    first_fault: Option<Duration>,
    wait: Duration,
}

impl<'a> Backoff<'a> {
    pub(super) fn new(deadline: &'a Deadline, execution: &'a str) -> Self {
        Self { deadline, execution, first_fault: None, wait: FIRST_WAIT }
    }

    /// The time until the next try, if there is to be one. A server that has `asked` for a time
    /// gets at least that.
    pub(super) fn next(&mut self, asked: Option<Duration>, patience: Duration) -> Option<Duration> {
        let now = self.deadline.timer.now();
        let outage = now.saturating_sub(*self.first_fault.get_or_insert(now));
        // Jitter keeps executions that failed together from retrying together. It comes from a
        // hash, as the core has no randomness.
        let hash = Digest::of(format!("{} {}", self.execution, now.as_nanos())).short();
        let jitter = f64::from(u8::from_str_radix(&hash[..2], 16).unwrap_or(0)) / 255.0;
        let wait = match asked {
            Some(asked) => asked.saturating_add(self.wait.mul_f64((1.0 + jitter) / 32.0)),
            None => self.wait.mul_f64((1.0 + jitter) / 2.0),
        };
        self.wait = LONGEST_WAIT.min(self.wait * 2);
        (outage < patience && wait < self.deadline.remaining()).then_some(wait)
    }
}

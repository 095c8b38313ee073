//! Calls a host with time limits, and turns each failed call into a `Blocker` (the reason why a review could
//! not be completed).

use std::{sync::Arc, time::Duration};

use super::{Host, HostError, Spawn};
use crate::{
    report::{Blocker, Cause},
    time::{Deadline, Timer},
};

/// The time limit for a call to the host that the stage's deadline does not cover, such as listing the tools,
/// or stopping agents after the deadline.
const CALL_LIMIT: Duration = Duration::from_secs(30);

/// The number of attempts to stop the agents after a failure.
pub(super) const CLEANUP_ROUNDS: usize = 3;

/// The pause between two attempts to stop the agents.
pub(super) const CLEANUP_PAUSE: Duration = Duration::from_secs(1);

/// A host, with the timer that limits the duration of calls to it.
pub(super) struct HostClient {
    pub(super) host: Arc<dyn Host>,
    pub(super) timer: Arc<dyn Timer>,
}

impl HostClient {
    /// Awaits `call` for at most [`CALL_LIMIT`].
    pub(super) async fn call<T>(
        &self,
        call: impl Future<Output = Result<T, HostError>>,
    ) -> Result<T, HostError> {
        let answer = Deadline::after(&self.timer, CALL_LIMIT).race(call).await;
        answer.unwrap_or_else(|| Err(HostError::Failed(format!("no answer in {CALL_LIMIT:?}"))))
    }

    /// Starts an agent. Returns `None` if the host has not answered by [`CALL_LIMIT`] after the deadline.
    ///
    /// The call gets this extra time because abandoning it could leave an agent running whose id is unknown.
    pub(super) async fn spawn(
        &self,
        spawn: Spawn<'_>,
        deadline: &Deadline,
    ) -> Option<Result<String, HostError>> {
        let limit = deadline.remaining().saturating_add(CALL_LIMIT);
        Deadline::after(&self.timer, limit).race(self.host.spawn(spawn)).await
    }

    /// Sleeps until 100 ms after `since`, which is an earlier value of `Timer::now`. This prevents a busy
    /// loop if the host's `wait_agent` returns immediately without news.
    pub(super) async fn pace(&self, since: Duration, deadline: &Deadline) {
        /// The minimum time between the starts of two `wait_agent` calls, if the first reported nothing.
        const MIN_POLL: Duration = Duration::from_millis(100);
        let pause = (since + MIN_POLL).saturating_sub(self.timer.now());
        if !pause.is_zero() {
            self.timer.sleep(pause.min(deadline.remaining())).await;
        }
    }
}

/// Awaits a `call` to `tool` until the deadline. An error or a timeout blocks the review.
pub(super) async fn within<T>(
    deadline: &Deadline,
    tool: &str,
    call: impl Future<Output = Result<T, HostError>>,
) -> Result<T, Blocker> {
    let answer = deadline.race(call).await.ok_or_else(|| timeout_blocker(deadline))?;
    answer.map_err(|error| failed(format!("{tool} failed: {error}")))
}

/// Fails if the deadline has passed.
pub(super) fn require_time_left(deadline: &Deadline) -> Result<(), Blocker> {
    if deadline.remaining().is_zero() { Err(timeout_blocker(deadline)) } else { Ok(()) }
}

pub(super) fn timeout_blocker(deadline: &Deadline) -> Blocker {
    Blocker::timeout("the host's agents", deadline.limit)
}

/// Returns the blocker for a failure of the host or of one of its agents.
pub(super) fn failed(problem: impl std::fmt::Display) -> Blocker {
    Blocker::new(Cause::HostFailed, problem)
}

/// Returns the blocker for an agent that gave two different answers.
pub(super) fn conflicting_answers() -> Blocker {
    crate::reviewer::AnswerError::Invalid("a second, different one followed it".into()).into()
}

/// Returns the `blocker` that ended a stage. `cleanup` is the result of stopping the stage's agents
/// afterwards. If that failed too, the returned blocker reports both failures.
pub(super) fn after_cleanup(blocker: Blocker, cleanup: Result<(), String>) -> Blocker {
    let Err(problem) = cleanup else { return blocker };
    let first = crate::text::cut(&blocker.message, 2000);
    let message = format!("{first}; and then the cleanup could not be confirmed: {problem}");
    Blocker { code: blocker.code, ..Blocker::new(Cause::CleanupFailed, message) }
}

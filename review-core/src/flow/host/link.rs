//! Calls to a host that cannot take for ever, and the blockers for those that fail.

use std::{sync::Arc, time::Duration};

use super::{Host, HostError, Spawn};
use crate::{
    report::{Blocker, Cause},
    time::{Deadline, Timer},
};

/// The time for a call that is not under a stage's deadline, or that has to outlast it.
const CALL_LIMIT: Duration = Duration::from_secs(30);

pub(super) const CLEANUP_ROUNDS: usize = 3;

pub(super) const PAUSE: Duration = Duration::from_secs(1);

/// A host, none of whose calls can take for ever.
pub(super) struct Link {
    pub(super) host: Arc<dyn Host>,
    pub(super) timer: Arc<dyn Timer>,
}

impl Link {
    pub(super) async fn call<T>(
        &self,
        call: impl Future<Output = Result<T, HostError>>,
    ) -> Result<T, HostError> {
        let answer = Deadline::after(&self.timer, CALL_LIMIT).race(call).await;
        answer.unwrap_or_else(|| Err(HostError::Failed(format!("no answer in {CALL_LIMIT:?}"))))
    }

    /// May outlast the deadline: dropping the call would leave a task that nobody can name.
    /// `None` if it had to be dropped all the same.
    pub(super) async fn spawn(
        &self,
        spawn: Spawn<'_>,
        deadline: &Deadline,
    ) -> Option<Result<String, HostError>> {
        let limit = deadline.remaining().saturating_add(CALL_LIMIT);
        Deadline::after(&self.timer, limit).race(self.host.spawn(spawn)).await
    }

    /// Keeps a host whose waits return at once, with no news, from being polled in a tight loop.
    pub(super) async fn pace(&self, since: Duration, deadline: &Deadline) {
        const MIN_POLL: Duration = Duration::from_millis(100);
        let pause = (since + MIN_POLL).saturating_sub(self.timer.now());
        if !pause.is_zero() {
            self.timer.sleep(pause.min(deadline.remaining())).await;
        }
    }
}

/// Makes a call to `tool` that the stage cannot do without.
pub(super) async fn within<T>(
    deadline: &Deadline,
    tool: &str,
    call: impl Future<Output = Result<T, HostError>>,
) -> Result<T, Blocker> {
    let answer = deadline.race(call).await.ok_or_else(|| late(deadline))?;
    answer.map_err(|error| failed(format!("{tool} failed: {error}")))
}

pub(super) fn in_time(deadline: &Deadline) -> Result<(), Blocker> {
    if deadline.remaining().is_zero() { Err(late(deadline)) } else { Ok(()) }
}

pub(super) fn late(deadline: &Deadline) -> Blocker {
    Blocker::timeout("the host's agents", deadline.limit)
}

pub(super) fn failed(problem: impl std::fmt::Display) -> Blocker {
    Blocker::new(Cause::HostFailed, problem)
}

pub(super) fn conflicting_answers() -> Blocker {
    crate::reviewer::AnswerError::Invalid("a second, different one followed it".into()).into()
}

/// The stage's failure, together with that of its cleanup.
pub(super) fn after_cleanup(blocker: Blocker, cleanup: Result<(), String>) -> Blocker {
    let Err(problem) = cleanup else { return blocker };
    let first = crate::text::cut(&blocker.message, 2000);
    let message = format!("{first}; and then the cleanup could not be confirmed: {problem}");
    Blocker { code: blocker.code, ..Blocker::new(Cause::CleanupFailed, message) }
}

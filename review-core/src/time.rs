//! The [`Timer`] trait, and the deadlines that are measured with it.

use std::{
    fmt,
    pin::pin,
    sync::{Arc, OnceLock},
    time::Duration,
};

use async_trait::async_trait;
use futures_util::{
    FutureExt as _,
    future::{BoxFuture, Either, OptionFuture, Shared, pending, select},
};

/// How long a step that saves a run's results may continue after the run has been interrupted.
const GRACE_PERIOD: Duration = Duration::from_secs(5);

/// A monotonic clock. This crate measures every timeout on it, so a test can use a virtual clock.
///
/// `review_cli::TokioTimer` implements this trait for Tokio. If you depend only on this crate, write your
/// own:
///
/// ```
/// use std::time::{Duration, Instant};
///
/// struct TokioTimer(Instant);
///
/// #[review_core::async_trait]
/// impl review_core::Timer for TokioTimer {
///     fn now(&self) -> Duration {
///         self.0.elapsed()
///     }
///
///     async fn sleep(&self, duration: Duration) {
///         tokio::time::sleep(duration).await;
///     }
/// }
/// ```
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Timer: Send + Sync {
    /// Returns the time that has passed since any fixed moment, such as the timer's creation.
    fn now(&self) -> Duration;

    /// Waits for `duration`.
    async fn sleep(&self, duration: Duration);
}

/// A future that completes when the embedder wants its runs to stop.
pub(crate) type CancelSignal = Shared<BoxFuture<'static, ()>>;

/// Why a run was stopped before its end.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Interruption {
    /// The run has used up its `max_time`.
    OutOfTime,
    Cancelled,
}

/// The time limit and the cancel signal of a whole run.
pub(crate) struct RunLimit {
    timer: Arc<dyn Timer>,
    started: Duration,
    max_time: Option<Duration>,
    cancel: Option<CancelSignal>,
    /// The reason why the run was interrupted. It is set the first time that `max_time` or `cancel` stops a
    /// step.
    interruption: OnceLock<Interruption>,
}

/// The moment by which one step must finish. It is fixed when it is created, so a retry cannot extend it.
#[derive(Clone)]
pub(crate) struct Deadline {
    pub(crate) timer: Arc<dyn Timer>,
    /// The time that the step was given.
    pub(crate) limit: Duration,
    at: Duration,
    /// The time limit and the cancel signal of the whole run. Either can end the step before `at`.
    run: Option<Arc<RunLimit>>,
}

impl RunLimit {
    /// Starts the clock of a run.
    pub(crate) fn start(
        timer: &Arc<dyn Timer>,
        max_time: Option<Duration>,
        cancel: Option<CancelSignal>,
    ) -> Arc<Self> {
        let (timer, started) = (Arc::clone(timer), timer.now());
        Arc::new(Self { timer, started, max_time, cancel, interruption: OnceLock::new() })
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.timer.now().saturating_sub(self.started)
    }

    /// Returns why a step of the run was stopped, if one was.
    pub(crate) fn interruption(&self) -> Option<Interruption> {
        self.interruption.get().copied()
    }

    /// Returns a deadline that is `limit` from now. The deadline comes sooner if the run is cancelled or runs
    /// out of time.
    pub(crate) fn deadline(self: &Arc<Self>, limit: Duration) -> Deadline {
        Deadline { run: Some(Arc::clone(self)), ..Deadline::after(&self.timer, limit) }
    }

    /// Runs `work` for at most `limit`, and returns `None` if `work` had to be dropped. If the run is
    /// interrupted, `work` may continue for [`GRACE_PERIOD`], so that results that were already paid for can
    /// be saved. The future is boxed, like that of [`Deadline::race`].
    pub(crate) fn race_with_grace<T>(
        &self,
        limit: Duration,
        work: impl Future<Output = T>,
    ) -> impl Future<Output = Option<T>> {
        let grace_is_over = async {
            let interruption = self.wait_for_interruption().await;
            self.timer.sleep(GRACE_PERIOD).await;
            self.interruption.get_or_init(|| interruption);
        };
        let deadline = Deadline::after(&self.timer, limit);
        Box::pin(async move { deadline.race(run_until(grace_is_over, work)).await.flatten() })
    }

    /// Returns the time that the run has left. If the run is cancelled or out of time, records the
    /// interruption and returns zero.
    fn remaining(&self) -> Duration {
        let interruption = match self.max_time {
            _ if self.cancel.clone().and_then(|it| it.now_or_never()).is_some() => {
                Interruption::Cancelled
            }
            Some(max_time) if self.elapsed() >= max_time => Interruption::OutOfTime,
            max_time => return max_time.unwrap_or(Duration::MAX).saturating_sub(self.elapsed()),
        };
        self.interruption.get_or_init(|| interruption);
        Duration::ZERO
    }

    /// Waits until the run is out of time or is cancelled.
    async fn wait_for_interruption(&self) -> Interruption {
        let out_of_time = async {
            let Some(max_time) = self.max_time else { return pending().await };
            self.timer.sleep(max_time.saturating_sub(self.elapsed())).await;
            Interruption::OutOfTime
        };
        let cancelled = async {
            if OptionFuture::from(self.cancel.clone()).await.is_none() {
                pending().await
            }
        };
        run_until(cancelled, out_of_time).await.unwrap_or(Interruption::Cancelled)
    }
}

impl Deadline {
    /// Returns a deadline that is independent of any run's limit.
    pub(crate) fn after(timer: &Arc<dyn Timer>, limit: Duration) -> Self {
        Self { timer: Arc::clone(timer), limit, at: timer.now().saturating_add(limit), run: None }
    }

    pub(crate) fn remaining(&self) -> Duration {
        let own = self.at.saturating_sub(self.timer.now());
        self.run.as_ref().map_or(own, |run| own.min(run.remaining()))
    }

    /// Runs `work`. Returns `None`, and drops `work`, if the deadline comes first.
    ///
    /// The future is several times as large as `work`, so it is boxed. Otherwise every enclosing future would
    /// reserve that space for the whole run.
    pub(crate) fn race<T>(&self, work: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
        let passed = async {
            let own = self.timer.sleep(self.at.saturating_sub(self.timer.now()));
            let Some(run) = &self.run else { return own.await };
            if let Some(interruption) = run_until(own, run.wait_for_interruption()).await {
                run.interruption.get_or_init(|| interruption);
            }
        };
        Box::pin(run_until(passed, work))
    }
}

/// Runs `work`, and returns `None` if `stop` completes first. If both are ready, `work` wins.
async fn run_until<T>(stop: impl Future<Output = ()>, work: impl Future<Output = T>) -> Option<T> {
    match select(pin!(work), pin!(stop)).await {
        Either::Left((done, _)) => Some(done),
        Either::Right(_) => None,
    }
}

impl fmt::Debug for Deadline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Deadline").field("at", &self.at).finish_non_exhaustive()
    }
}

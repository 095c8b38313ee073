//! Provides a virtual clock, so that tests of timeouts and retries do not wait in real time.

use std::{
    collections::BTreeMap,
    future::poll_fn,
    pin::pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
    time::Duration,
};

use async_trait::async_trait;

use super::lock;
use crate::time::Timer;

/// A virtual clock for tests. Time advances only in [`run`](Self::run) and [`advance`](Self::advance). If
/// you use another executor, no deadline expires until you call `advance`. Clones share the same time.
#[derive(Clone, Debug, Default)]
pub struct Clock(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    now: Duration,
    /// The wakers of the sleeping tasks. The key is the wake-up time, followed by a serial number that
    /// orders sleeps by when they began.
    sleepers: BTreeMap<(Duration, u64), Waker>,
    serial: u64,
}

impl Clock {
    /// Creates a clock whose time is zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// Advances the clock by `duration`, and wakes the tasks whose sleep has ended.
    pub fn advance(&self, duration: Duration) {
        let mut state = lock(&self.0);
        state.now = state.now.saturating_add(duration);
        let due = Vec::from_iter(
            state.sleepers.range(..=(state.now, u64::MAX)).map(|(_, waker)| waker.clone()),
        );
        drop(state);
        due.into_iter().for_each(Waker::wake);
    }

    /// Runs `work` to completion on this thread, and returns its result. Whenever `work` cannot make
    /// progress, the clock jumps to the end of the next sleep.
    ///
    /// # Panics
    ///
    /// Panics if `work` is waiting for something other than this clock, and no sleep is pending.
    pub fn run<T>(&self, work: impl Future<Output = T>) -> T {
        let (mut work, is_woken) = (pin!(work), Arc::new(WakeFlag::default()));
        let waker = Waker::from(Arc::clone(&is_woken));
        loop {
            if let Poll::Ready(done) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
                return done;
            }
            if !is_woken.0.swap(false, Ordering::Relaxed) {
                let now = self.now();
                let next =
                    lock(&self.0).sleepers.keys().map(|&(due, _)| due).find(|&due| due > now);
                self.advance(
                    next.expect("the work waits for something that is not this clock") - now,
                );
            }
        }
    }
}

#[async_trait]
impl Timer for Clock {
    fn now(&self) -> Duration {
        lock(&self.0).now
    }

    async fn sleep(&self, duration: Duration) {
        let sleeper = {
            let mut state = lock(&self.0);
            state.serial += 1;
            Sleeper { clock: self, key: (state.now.saturating_add(duration), state.serial) }
        };
        poll_fn(|context| {
            let mut state = lock(&self.0);
            state.sleepers.insert(sleeper.key, context.waker().clone());
            if state.now >= sleeper.key.0 { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}

/// Unregisters a sleep when it is dropped, so that the clock does not jump to the end of a cancelled sleep.
struct Sleeper<'a> {
    clock: &'a Clock,
    key: (Duration, u64),
}

impl Drop for Sleeper<'_> {
    fn drop(&mut self) {
        lock(&self.clock.0).sleepers.remove(&self.key);
    }
}

/// A waker that only records that it was woken.
#[derive(Default)]
struct WakeFlag(AtomicBool);

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

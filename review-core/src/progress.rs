//! Events that report a run's progress.

use std::{fmt, sync::Arc, time::Duration};

use crate::usage::Usage;

/// Receives the [`Event`]s of a run. To use a closure, call [`Review::on_event`](crate::Review::on_event).
#[auto_impl::auto_impl(Box, Arc)]
pub trait Observer: Send + Sync {
    /// Handles one event. The run waits for this call, so it should return quickly.
    fn observe(&self, event: Event<'_>);
}

/// Something that happened in a run.
///
/// ```
/// use review_core::{Review, flow::Event};
///
/// # struct MyTimer(std::time::Instant);
/// # #[review_core::async_trait]
/// # impl review_core::Timer for MyTimer {
/// #     fn now(&self) -> std::time::Duration { self.0.elapsed() }
/// #     async fn sleep(&self, duration: std::time::Duration) { tokio::time::sleep(duration).await }
/// # }
/// # let timer = MyTimer(std::time::Instant::now());
/// let review = Review::without_source(timer).on_event(|event| {
///     if let Event::Usage { role, usage, .. } = event {
///         println!("{role} used {} tokens, which cost {:?}", usage.tokens(), usage.cost_usd);
///     }
/// });
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A stage (a set of requests that go to reviewers concurrently) is starting. The fields are its name and
    /// the number of requests that it will make.
    Stage(&'a str, usize),
    /// The reviewer for this role has answered.
    Answered(&'a str),
    /// The review-and-fix round with this number is starting. Rounds are counted from 1.
    Round(u32),
    /// A repair of this many findings is starting.
    Repairing(usize),
    /// The run is over.
    Finished,
    /// More of a model's response has arrived. The fields are the role and the number of bytes that arrived.
    Received(&'a str, usize),
    /// A model called one of its tools. The fields are the role and the tool's name.
    ToolCalled(&'a str, &'a str),
    /// A model was asked to correct an unusable answer. The fields are the role and the reason.
    Corrected(&'a str, &'a str),
    /// A reviewer has used more tokens or money. Adding up these events gives the total of the run.
    #[non_exhaustive]
    Usage {
        /// The role of the reviewer.
        role: &'a str,
        /// The tokens and the cost since the reviewer's previous `Usage` event.
        ///
        /// The cost is the amount that the provider reported. If there is none, the cost is computed from
        /// [`Settings::prices`](crate::Settings::prices). The cost is negative if a provider's final total is
        /// lower than the sum of the costs in the earlier events.
        usage: Usage,
    },
    /// A request failed for a temporary reason, and will be sent again.
    #[non_exhaustive]
    Retrying {
        /// The role of the reviewer.
        role: &'a str,
        /// The error message. It can contain a server's text, so escape it before you show it.
        message: &'a str,
        /// How long the run waits before it sends the request again.
        wait: Duration,
    },
}

/// An observer that calls a closure.
pub(crate) struct FnObserver<F>(pub(crate) F);

/// All observers of a review.
#[derive(Clone, Default)]
pub(crate) struct Observers(Vec<Arc<dyn Observer>>);

/// Sends the events of one role to the observers and to `tracing`.
#[derive(Clone, Default)]
pub(crate) struct RoleEvents {
    pub(crate) role: Arc<str>,
    pub(crate) observers: Observers,
}

impl<F: Fn(Event<'_>) + Send + Sync> Observer for FnObserver<F> {
    fn observe(&self, event: Event<'_>) {
        (self.0)(event);
    }
}

impl Observers {
    pub(crate) fn add(&mut self, observer: Arc<dyn Observer>) {
        self.0.push(observer);
    }

    pub(crate) fn notify(&self, event: Event<'_>) {
        self.0.iter().for_each(|observer| observer.observe(event));
    }
}

impl RoleEvents {
    /// Calls `event` with the role's name, and reports the resulting event. Text from a model or a server is
    /// not logged to `tracing`, because it may contain source code.
    pub(crate) fn notify<'a>(&'a self, event: impl FnOnce(&'a str) -> Event<'a>) {
        let event = event(&self.role);
        match event {
            Event::ToolCalled(role, tool) => tracing::debug!(role, tool, "tool call"),
            Event::Corrected(role, _) => tracing::info!(role, "correction"),
            Event::Retrying { role, wait, .. } => {
                tracing::warn!(role, wait_ms = wait.as_millis() as u64, "retry")
            }
            Event::Usage { role, usage } => {
                let Usage { input_tokens, cached_tokens, output_tokens, cost_usd, .. } = usage;
                tracing::debug!(role, input_tokens, cached_tokens, output_tokens, cost_usd, "usage")
            }
            _ => {}
        }
        self.observers.notify(event);
    }
}

impl fmt::Debug for RoleEvents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("role", &self.role).finish_non_exhaustive()
    }
}

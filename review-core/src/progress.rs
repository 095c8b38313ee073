use std::{fmt, sync::Arc, time::Duration};

/// Follows a run's progress.
#[auto_impl::auto_impl(Box, Arc)]
pub trait Observer: Send + Sync {
    /// Called as things happen. It should return quickly.
    fn observe(&self, event: Event<'_>);
}

/// Something that happened in a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// This many requests are about to be made.
    Stage(&'a str, usize),
    /// The reviewer with this role has answered.
    Answered(&'a str),
    /// This round is starting.
    Round(u32),
    /// This many findings are being repaired.
    Repairing(usize),
    /// The run is over.
    Finished,
    /// This many more bytes have come from the model with this role.
    Received(&'a str, usize),
    /// The model with this role called the tool of this name, which exists.
    ToolCalled(&'a str, &'a str),
    /// The model with this role was told that its answer is unusable, for this reason.
    Corrected(&'a str, &'a str),
    /// A reviewer has used these tokens.
    #[non_exhaustive]
    Spent {
        /// Whose they are.
        role: &'a str,
        /// All input, cached or not.
        input_tokens: u64,
        /// All output.
        output_tokens: u64,
    },
    /// A request met a passing fault, and will be sent again.
    #[non_exhaustive]
    Retrying {
        /// Whose request it is.
        role: &'a str,
        /// What happened. It holds a server's text.
        fault: &'a str,
        /// The time until then.
        wait: Duration,
    },
}

/// An observer, as one role's execution has it.
#[derive(Clone, Default)]
pub(crate) struct Listener {
    pub(crate) role: Arc<str>,
    pub(crate) observer: Option<Arc<dyn Observer>>,
}

impl Listener {
    /// Reports the event that `event` makes of the role. A trace gets none of a model's or a
    /// server's text, which may hold code.
    pub(crate) fn notify<'a>(&'a self, event: impl FnOnce(&'a str) -> Event<'a>) {
        let event = event(&self.role);
        match event {
            Event::ToolCalled(role, tool) => tracing::debug!(role, tool, "tool call"),
            Event::Corrected(role, _) => tracing::info!(role, "correction"),
            Event::Retrying { role, wait, .. } => {
                tracing::warn!(role, wait_ms = wait.as_millis() as u64, "retry")
            }
            Event::Spent { role, input_tokens, output_tokens } => {
                tracing::debug!(role, input_tokens, output_tokens, "usage")
            }
            _ => {}
        }
        if let Some(observer) = &self.observer {
            observer.observe(event);
        }
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("role", &self.role).finish_non_exhaustive()
    }
}

//! Shows the progress of a review on stderr.

use std::{
    io::IsTerminal as _,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use review_core::{
    flow::{Event, Observer},
    text,
};

use crate::command::output;

/// Prints a note on stderr when a request is retried, or when the model is asked to correct an unusable
/// answer. On a terminal it also shows a spinner, which is cleared when the run ends or this value is
/// dropped.
pub(crate) struct Progress {
    bar: ProgressBar,
    round: AtomicU64,
    tool_calls: AtomicU64,
    received_bytes: AtomicU64,
}

impl Progress {
    pub(crate) fn new() -> Self {
        let template = "{spinner} {prefix} {pos}/{len} ({elapsed}){msg}";
        let bar = match ProgressStyle::with_template(template) {
            Ok(style) if std::io::stderr().is_terminal() => {
                ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
            }
            _ => ProgressBar::hidden(),
        };
        Self { bar, round: 0.into(), tool_calls: 0.into(), received_bytes: 0.into() }
    }

    /// Restarts the progress bar for the phase named `stage`, which has `steps` steps.
    fn begin(&self, stage: &str, steps: usize) {
        self.bar.update(|state| {
            state.set_len(steps as u64);
            state.set_pos(0);
        });
        self.bar.set_prefix(match self.round.load(Relaxed) {
            0 => stage.into(),
            round => format!("round {round}: {stage}"),
        });
        if !self.bar.is_hidden() {
            self.bar.enable_steady_tick(Duration::from_millis(100));
        }
    }

    /// Adds `amount` to `counter`, and refreshes the totals that are shown next to the spinner.
    fn count(&self, counter: &AtomicU64, amount: usize) {
        counter.fetch_add(amount as u64, Relaxed);
        let (received_bytes, calls) =
            (HumanBytes(self.received_bytes.load(Relaxed)), self.tool_calls.load(Relaxed));
        self.bar.set_message(format!(", {received_bytes} received, tool calls: {calls}"));
    }

    fn note(&self, message: &str) {
        self.bar.suspend(|| output::inform(text::cut(message, 300)));
    }
}

impl Observer for Progress {
    fn observe(&self, event: Event<'_>) {
        match event {
            Event::Stage(name, requests) => self.begin(name, requests),
            Event::Answered(_) => self.bar.inc(1),
            Event::Round(number) => self.round.store(number.into(), Relaxed),
            Event::Repairing(findings) => self.begin("repairing", findings),
            Event::Received(_, bytes) => self.count(&self.received_bytes, bytes),
            Event::ToolCalled(..) => self.count(&self.tool_calls, 1),
            Event::Corrected(role, problem) => {
                self.note(&format!("{role}: sending its answer back, as {problem}"))
            }
            Event::Retrying { role, message, wait, .. } => self
                .note(&format!("{role}: trying again in {:.1} s: {message}", wait.as_secs_f64())),
            Event::Finished => self.bar.finish_and_clear(),
            _ => {}
        }
    }
}

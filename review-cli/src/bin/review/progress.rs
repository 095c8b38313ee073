use std::{io::IsTerminal as _, time::Duration};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use review_core::flow::{Event, Observer};

/// A spinner on stderr, which is cleared when the run ends or is dropped.
pub(crate) struct Progress(ProgressBar);

impl Progress {
    pub(crate) fn on_a_terminal() -> Option<Self> {
        if !std::io::stderr().is_terminal() {
            return None;
        }
        let style =
            ProgressStyle::with_template("{spinner} {prefix}{msg} {pos}/{len} ({elapsed})").ok()?;
        Some(Self(ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)))
    }

    fn begin(&self, what: String, steps: usize) {
        self.0.update(|state| {
            state.set_len(steps as u64);
            state.set_pos(0);
        });
        self.0.set_message(what);
        self.0.enable_steady_tick(Duration::from_millis(100));
    }
}

impl Observer for Progress {
    fn observe(&self, event: Event<'_>) {
        match event {
            Event::Stage(name, requests) => self.begin(name.into(), requests),
            Event::Answered(_) => self.0.inc(1),
            Event::Round(number) => self.0.set_prefix(format!("round {number}: ")),
            Event::Repairing(findings) => self.begin("repairing".into(), findings),
            Event::Finished => self.0.finish_and_clear(),
            _ => {}
        }
    }
}

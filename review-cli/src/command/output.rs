//! Reports go to stdout; warnings and errors go to stderr.

use std::{
    fmt::Display,
    io::{self, Write},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use crate::app::Format;
use anstyle::{AnsiColor, Style};
use review_core::{Outcome, text};

use crate::command::{exit::Exit, hints, terminal};

static HAS_RESULT: AtomicBool = AtomicBool::new(false);

/// From here on a failure exits as blocked: something ran, and its result may not have arrived.
pub(crate) fn begin_result() {
    HAS_RESULT.store(true, Relaxed);
}

pub(crate) fn has_result() -> bool {
    HAS_RESULT.load(Relaxed)
}

/// Prints `outcome`, and returns its exit code.
pub(crate) fn report(outcome: &Outcome, format: Option<Format>) -> Exit {
    let format = format.unwrap_or_default();
    notes(outcome, format);
    match format {
        Format::Text => styled(terminal::Report(outcome)),
        Format::Markdown => print(outcome.to_markdown()),
        Format::Sarif => print(outcome.to_sarif()),
        Format::Line => print(outcome.to_lines()),
        Format::Rdjson => print(outcome.to_rdjson()),
        Format::Gitlab => print(outcome.to_code_quality()),
        _ => print(outcome.to_json()),
    }?;
    Ok(outcome.exit_code())
}

/// What goes to stderr beside a report in `format`.
pub(crate) fn notes(outcome: &Outcome, format: Format) {
    begin_result();
    // The text report states degraded coverage itself, right below.
    let is_shown = |warning: &&String| {
        format == Format::Text
            && outcome.coverage.degraded.contains(warning)
            && io::IsTerminal::is_terminal(&io::stdout())
    };
    outcome.warnings.iter().filter(|warning| !is_shown(warning)).for_each(warn);
    if let Some(blocker) = outcome.blocker.as_ref().filter(|_| format != Format::Text) {
        let (headline, remedy) = (blocker.headline(), hints::with_flag(&blocker.what_to_do()));
        write_note(
            "error",
            AnsiColor::Red,
            &format!("{headline}.\n{}\n{remedy}", hints::with_flag(&blocker.message)),
        );
    }
    if outcome.findings_reused {
        inform("the reviewer was not asked, as an earlier review of the same code is reused");
    }
}

pub(crate) fn json(value: &impl serde::Serialize) -> Exit {
    print(text::harden_json(&serde_json::to_string_pretty(value)?))
}

/// The same as [`print()`], with its colours only where they are wanted.
pub(crate) fn styled(content: impl Display) -> Exit {
    write(anstream::stdout(), content.to_string())
}

/// Prints text that is already safe for a terminal.
pub(crate) fn print(content: impl Display) -> Exit {
    write(io::stdout().lock(), content)
}

pub(crate) fn inform(message: impl Display) {
    note("note", AnsiColor::Cyan, message);
}

pub(crate) fn warn(message: impl Display) {
    note("warning", AnsiColor::Yellow, message);
}

pub(crate) fn error(message: impl Display) {
    note("error", AnsiColor::Red, message);
}

fn note(label: &str, colour: AnsiColor, message: impl Display) {
    write_note(label, colour, &hints::with_flag(&message.to_string()));
}

fn write_note(label: &str, colour: AnsiColor, message: &str) {
    let style = Style::new().bold().fg_color(Some(colour.into()));
    // There is nowhere left to report a failure to write to stderr.
    let _ =
        writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", text::for_terminal(message));
}

/// A reader that stops early, as `head` does, changes no exit code.
fn write(mut out: impl Write, content: impl Display) -> Exit {
    match write!(out, "{content}").and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to stdout: {error}").into())
        }
        _ => Ok(0),
    }
}

pub(crate) fn warn_of_passes(config: &crate::app::Config, flow: &str) {
    if config.options.passes.is_some_and(|passes| passes > 1) {
        warn(format!("passes does not apply to {flow}"));
    }
}

//! Prints reports to stdout, and notes, warnings and errors to stderr.

use std::{
    fmt::Display,
    io::{self, Write},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use crate::app::Format;
use anstyle::{AnsiColor, Style};
use review_core::{Outcome, text};

use crate::command::{exit::Exit, hints, terminal};

/// The error of a command that was asked for HTML and has no HTML form.
pub(crate) const HTML_IS_UNSUPPORTED: &str = "the format html applies only to `review backtest` and `review stats`; choose another with --format";

/// Whether the command has done its work. `mark_result_produced` sets it.
static HAS_RESULT: AtomicBool = AtomicBool::new(false);

/// Records that the command has done its work. If an error occurs after this call, for example while printing
/// the result, the exit code is `BLOCKED` (3) instead of `NOTHING_RAN` (2).
pub(crate) fn mark_result_produced() {
    HAS_RESULT.store(true, Relaxed);
}

pub(crate) fn has_result() -> bool {
    HAS_RESULT.load(Relaxed)
}

/// Prints `outcome`, and returns its exit code.
pub(crate) fn report(outcome: &Outcome, format: Option<Format>) -> Exit {
    let format = format.unwrap_or_default();
    print_diagnostics(outcome, format);
    match format {
        Format::Text => styled(terminal::Report(outcome)),
        Format::Markdown => print(outcome.to_markdown()),
        Format::Sarif => print(outcome.to_sarif()),
        Format::Line => print(outcome.to_lines()),
        Format::Rdjson => print(outcome.to_rdjson()),
        Format::Gitlab => print(outcome.to_code_quality()),
        Format::Json => print(outcome.to_json()),
        Format::Html => Err(HTML_IS_UNSUPPORTED.into()),
    }?;
    Ok(outcome.exit_code())
}

/// Prints to stderr the messages that accompany a report in `format`: warnings, notes, and the reason why the
/// review did not finish, if any.
pub(crate) fn print_diagnostics(outcome: &Outcome, format: Format) {
    mark_result_produced();
    // On a terminal, skip the warnings about inputs that the review had to do without, because the text
    // report lists them under "Degraded coverage".
    let is_shown = |warning: &&String| {
        format == Format::Text
            && outcome.coverage.degraded.contains(warning)
            && io::IsTerminal::is_terminal(&io::stdout())
    };
    outcome.warnings.iter().filter(|warning| !is_shown(warning)).for_each(warn);
    if let Some(blocker) = outcome.blocker.as_ref().filter(|_| format != Format::Text) {
        let (headline, remedy) =
            (blocker.headline(), hints::append_flag_hint(&blocker.what_to_do()));
        write_note(
            "error",
            AnsiColor::Red,
            &format!("{headline}.\n{}\n{remedy}", hints::append_flag_hint(&blocker.message)),
        );
    }
    if outcome.findings_reused {
        inform("the reviewer was not asked, as an earlier review of the same code is reused");
    }
}

pub(crate) fn json(value: &impl serde::Serialize) -> Exit {
    print(text::harden_json(&serde_json::to_string_pretty(value)?))
}

/// Prints like [`print()`], but strips the colours unless stdout supports them.
pub(crate) fn styled(content: impl Display) -> Exit {
    write(anstream::stdout(), content.to_string())
}

/// Prints `content` to stdout. The caller must already have escaped any terminal control characters.
pub(crate) fn print(content: impl Display) -> Exit {
    write(io::stdout().lock(), content)
}

/// Prints `message` to stderr, with the label `note:`.
pub(crate) fn inform(message: impl Display) {
    note("note", AnsiColor::Cyan, message);
}

/// Prints like [`inform`], but appends no hint about a flag. Use this for a message that quotes a report or a
/// person, where a hint would look like a part of the quoted text.
pub(crate) fn inform_verbatim(message: impl Display) {
    write_note("note", AnsiColor::Cyan, &message.to_string());
}

pub(crate) fn warn(message: impl Display) {
    note("warning", AnsiColor::Yellow, message);
}

pub(crate) fn error(message: impl Display) {
    note("error", AnsiColor::Red, message);
}

fn note(label: &str, colour: AnsiColor, message: impl Display) {
    write_note(label, colour, &hints::append_flag_hint(&message.to_string()));
}

/// Prints `message` to stderr after a coloured `label`. Unlike `note`, it appends no hint about flags.
fn write_note(label: &str, colour: AnsiColor, message: &str) {
    let style = Style::new().bold().fg_color(Some(colour.into()));
    // Ignore a failure to write to stderr, because it cannot be reported anywhere.
    let _ =
        writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", text::for_terminal(message));
}

/// Writes `content` to `out`. A broken pipe is ignored, so that piping to `head` does not change the exit
/// code.
fn write(mut out: impl Write, content: impl Display) -> Exit {
    match write!(out, "{content}").and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot write to stdout: {error}").into())
        }
        _ => Ok(0),
    }
}

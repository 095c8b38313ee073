//! Parses reviewdog's diagnostic formats: rdjson (one JSON report) and rdjsonl (one diagnostic on each line).

use serde::Deserialize;
use serde_json::Value;

use super::diagnostic::{Diagnostic, Tools, lines};
use crate::finding::Severity;

/// An rdjson report. Its `source` and `severity` are the defaults for its diagnostics.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Report {
    source: Option<Source>,
    severity: Value,
    diagnostics: Option<Vec<Entry>>,
}

/// One diagnostic, in an rdjson report or on a line of rdjsonl.
#[derive(Deserialize)]
pub(super) struct Entry {
    message: String,
    location: Option<Location>,
    /// A name or a number, because the JSON form of a protocol buffer allows both for an enum.
    #[serde(default)]
    severity: Value,
    source: Option<Source>,
    code: Option<Code>,
}

/// The linter that produced a diagnostic.
#[derive(Deserialize)]
struct Source {
    name: Option<String>,
}

/// The id of the linter's rule, such as `F401`.
#[derive(Deserialize)]
struct Code {
    value: Option<String>,
}

#[derive(Deserialize)]
struct Location {
    path: String,
    range: Option<Range>,
}

#[derive(Default, Deserialize)]
struct Range {
    start: Option<Position>,
    end: Option<Position>,
}

#[derive(Default, Deserialize)]
struct Position {
    line: Option<u32>,
    column: Option<u32>,
}

impl Report {
    /// Returns each diagnostic with the name of its linter. A report without diagnostics gives only the name.
    pub(super) fn tools(self) -> Tools {
        let name = self.source.and_then(|source| source.name);
        let entries = self.diagnostics.into_iter().flatten();
        let mut tools: Tools =
            entries.map(|entry| entry.read(name.as_deref(), &self.severity)).collect();
        if tools.is_empty() {
            tools.push((name.unwrap_or_default(), Vec::new()));
        }
        tools
    }
}

impl Entry {
    /// Converts an rdjsonl entry, which has no enclosing report to supply defaults.
    pub(super) fn read_standalone(self) -> (String, Vec<Diagnostic>) {
        self.read(None, &Value::Null)
    }

    /// Returns the linter's name and the diagnostic. `tool` and `severity` are the report's defaults, which
    /// apply if the entry has none of its own.
    fn read(self, tool: Option<&str>, severity: &Value) -> (String, Vec<Diagnostic>) {
        let tool = self.source.and_then(|source| source.name).or(tool.map(Into::into));
        let diagnostic = self.location.map(|Location { path, range }| {
            let Range { start, end } = range.unwrap_or_default();
            let Position { line, column } = end.unwrap_or_default();
            let last = line.map(|line| line.saturating_sub(u32::from(column == Some(1))));
            Diagnostic {
                path,
                lines: lines(start.and_then(|start| start.line), last),
                severity: level(&self.severity).or(level(severity)).unwrap_or(Severity::Medium),
                rule: self.code.and_then(|code| code.value).filter(|rule| !rule.is_empty()),
                message: self.message,
            }
        });
        (tool.unwrap_or_default(), Vec::from_iter(diagnostic))
    }
}

/// Converts an rdjson severity, given as a name or a number. Returns `None` if it is missing or unknown.
fn level(stated: &Value) -> Option<Severity> {
    match stated.to_string().to_ascii_lowercase().trim_matches('"') {
        "error" | "1" => Some(Severity::High),
        "warning" | "2" => Some(Severity::Medium),
        "info" | "3" => Some(Severity::Low),
        _ => None,
    }
}

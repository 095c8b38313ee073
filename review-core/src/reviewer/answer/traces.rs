//! Findings that stand outside an answer's list, or in an answer that cannot be read whole.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{
    scan::{self, Scan},
    stated::Stated,
};
use crate::{finding::Severity, prompt::AnswerKind, text};

/// The keys by which an object is known for a finding, ours or in other words.
const KEYS: &str = "path file location line body description message title comment";
/// What a model calls a remark that is no defect.
const HARMLESS: &str = "none info informational note nit ok na";

#[derive(Default)]
pub(super) struct Traces {
    pub(super) readable: Vec<Stated>,
    pub(super) unreadable: Option<Unreadable>,
}

/// The gravest finding that cannot be read.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Unreadable {
    /// `Low` where it states none that is known.
    pub(super) severity: Severity,
    pub(super) excerpt: String,
}

impl Traces {
    /// Those in a whole answer, whose prose may quote any code from the change.
    pub(super) fn in_answer(text: &str, shape: AnswerKind) -> Self {
        static IN_DATA: LazyLock<Regex> = LazyLock::new(|| {
            let key = r#"(?:\{\s*["']?\w+["']?\s*:[^{}]*?,\s*["']?|(?m:^)[ \t-]*)severity"#;
            // Words such as `error` and `warning` are left out, because quoted logging code has them.
            let word = "low|medium|high|critical|major|severe|blocker";
            scan::pattern(&format!(r#"(?i){key}["']?\s*:\s*["']?({word})\b"#))
        });
        Self::new(text, shape, &IN_DATA)
    }

    /// Those in a text that is no answer, where any stated severity is one.
    pub(super) fn in_wreck(text: &str, shape: AnswerKind) -> Self {
        static ANYWHERE: LazyLock<Regex> =
            LazyLock::new(|| scan::pattern(r#"(?i)\bseverity["'*]*\s*:[\s"'*]*(\w+)"#));
        Self::new(text, shape, &ANYWHERE)
    }

    fn new(text: &str, shape: AnswerKind, severity: &Regex) -> Self {
        let mut traces = Self::default();
        let mut rest = traces.take_objects(text, shape);
        // JSON inside a JSON string.
        if rest.contains("\\\"") {
            rest = traces.take_objects(&rest.replace("\\\"", "\"").replace("\\n", "\n"), shape);
        }
        for found in severity.captures_iter(&rest) {
            let start = found.get(0).map_or(0, |found| found.start());
            traces.add_unreadable(
                &found[1],
                &rest[rest.floor_char_boundary(start.saturating_sub(60))..],
            );
        }
        traces
    }

    /// Reads the objects that have a severity or look like findings, and returns the other text.
    fn take_objects(&mut self, text: &str, shape: AnswerKind) -> String {
        let Ok(scan) = Scan::new(text, |value| is_finding(value) || severity(value).is_some())
        else {
            self.add_unreadable("", text);
            return String::new();
        };
        for (range, value) in &scan.values {
            self.add(value, Some(&text[range.clone()]), shape);
        }
        scan.prose()
    }

    /// Adds `value` and what is nested in it. Only its `source` shows a key that is there twice.
    fn add(&mut self, value: &Value, source: Option<&str>, shape: AnswerKind) {
        if is_finding(value) {
            let source = source.map_or_else(|| value.to_string(), String::from);
            match scan::from_json::<Stated>(&source) {
                Ok(stated) if stated.is_readable(shape) => self.readable.push(stated),
                _ => self.add_unreadable(severity(value).unwrap_or_default(), &source),
            }
        }
        let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
        fields
            .chain(value.as_array().into_iter().flatten())
            .for_each(|inner| self.add(inner, None, shape));
    }

    fn add_unreadable(&mut self, word: &str, source: &str) {
        let severity = super::severity::read(word).unwrap_or(Severity::Low);
        let is_graver = self.unreadable.as_ref().is_none_or(|known| known.severity < severity);
        if is_graver && !HARMLESS.split(' ').any(|harmless| word.eq_ignore_ascii_case(harmless)) {
            let excerpt = text::shorten(source.trim_start(), 200).replace('\n', " ");
            self.unreadable = Some(Unreadable { severity, excerpt });
        }
    }
}

/// It has a severity and says where and what, or has all of ours but the severity.
fn is_finding(value: &Value) -> bool {
    let keys = value.as_object().into_iter().flat_map(|fields| fields.keys());
    let known = keys.filter(|key| KEYS.split(' ').any(|known| key.eq_ignore_ascii_case(known)));
    match severity(value) {
        Some(word) => known.count() + usize::from(word.parse::<Severity>().is_ok()) >= 2,
        None => ["path", "line", "body"].iter().all(|key| value.get(key).is_some()),
    }
}

fn severity(finding: &Value) -> Option<&str> {
    let is_severity =
        |key: &str| ["severity", "priority"].iter().any(|name| key.eq_ignore_ascii_case(name));
    let (_, word) = finding.as_object()?.iter().find(|(key, _)| is_severity(key))?;
    Some(word.as_str().unwrap_or_default())
}

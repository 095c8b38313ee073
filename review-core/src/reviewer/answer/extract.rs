//! Extracts findings that appear outside an answer's list of findings, or in an answer that is malformed.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{
    raw_finding::RawFinding,
    scan::{self, Scan},
};
use crate::{finding::Severity, prompt::AnswerKind, text};

/// The keys that suggest that a JSON object is a finding: those that the prompt asks for, and common
/// synonyms.
const FINDING_KEYS: &str = "path file location line body description message title comment";
/// Severity words with which a model marks a remark that is not a defect.
const NON_DEFECT_WORDS: &str = "none info informational note nit ok na";

/// The findings that were extracted from a text.
#[derive(Default)]
pub(super) struct ExtractedFindings {
    /// The findings that could be parsed.
    pub(super) readable: Vec<RawFinding>,
    /// The most severe of the findings that could not be parsed.
    pub(super) unreadable: Option<Unreadable>,
}

/// Text that looks like a finding but cannot be parsed. Values are ordered by severity first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Unreadable {
    /// The severity that the text gives, or `Low` if it gives no recognised severity.
    pub(super) severity: Severity,
    pub(super) excerpt: String,
}

impl ExtractedFindings {
    /// Extracts the findings from part of a well-formed answer. The prose of such an answer may quote code
    /// from the change, so `severity: high` indicates a finding only if it is written like a field of a JSON
    /// object, or starts a line as in YAML.
    pub(super) fn from_well_formed(text: &str, answer_kind: AnswerKind) -> Self {
        static SEVERITY_FIELD: LazyLock<Regex> = LazyLock::new(|| {
            let key = r#"(?:\{\s*["']?\w+["']?\s*:[^{}]*?,\s*["']?|(?m:^)[ \t-]*)severity"#;
            // Words such as `error` and `warning` are left out, because quoted logging code has them.
            let word = "low|medium|high|critical|major|severe|blocker";
            scan::pattern(&format!(r#"(?i){key}["']?\s*:\s*["']?({word})\b"#))
        });
        Self::new(text, answer_kind, &SEVERITY_FIELD)
    }

    /// Extracts the findings from a malformed answer. Here every `severity: …` indicates a finding.
    pub(super) fn from_malformed(text: &str, answer_kind: AnswerKind) -> Self {
        static ANY_SEVERITY: LazyLock<Regex> =
            LazyLock::new(|| scan::pattern(r#"(?i)\bseverity["'*]*\s*:[\s"'*]*(\w+)"#));
        Self::new(text, answer_kind, &ANY_SEVERITY)
    }

    /// Extracts the findings that are JSON objects. Each match of the `severity` pattern in the remaining
    /// text counts as a finding that cannot be parsed.
    fn new(text: &str, answer_kind: AnswerKind, severity: &Regex) -> Self {
        let mut extracted = Self::default();
        let mut rest = extracted.take_objects(text, answer_kind);
        // Also look for JSON that is escaped inside a JSON string.
        if rest.contains("\\\"") {
            rest = extracted
                .take_objects(&rest.replace("\\\"", "\"").replace("\\n", "\n"), answer_kind);
        }
        for found in severity.captures_iter(&rest) {
            let start = found.get(0).map_or(0, |found| found.start());
            extracted.add_unreadable(
                &found[1],
                &rest[rest.floor_char_boundary(start.saturating_sub(60))..],
            );
        }
        extracted
    }

    /// Collects the findings from the JSON objects in `text` that have a severity or look like findings.
    /// Returns the text outside those objects.
    fn take_objects(&mut self, text: &str, answer_kind: AnswerKind) -> String {
        let Ok(scan) = Scan::new(text, |value| is_finding(value) || severity(value).is_some())
        else {
            self.add_unreadable("", text);
            return String::new();
        };
        for (range, value) in &scan.values {
            self.add(value, Some(&text[range.clone()]), answer_kind);
        }
        scan.prose()
    }

    /// Collects the findings in `value`, including nested ones. `source` is the original text of `value`. If
    /// `source` is given, the finding is parsed from `source`, because a duplicate key cannot be detected in
    /// a [`Value`].
    fn add(&mut self, value: &Value, source: Option<&str>, answer_kind: AnswerKind) {
        if is_finding(value) {
            let source = source.map_or_else(|| value.to_string(), String::from);
            match scan::from_json::<RawFinding>(&source) {
                Ok(raw) if raw.is_readable(answer_kind) => self.readable.push(raw),
                _ => self.add_unreadable(severity(value).unwrap_or_default(), &source),
            }
        }
        let fields = value.as_object().into_iter().flat_map(|fields| fields.values());
        fields
            .chain(value.as_array().into_iter().flatten())
            .for_each(|inner| self.add(inner, None, answer_kind));
    }

    /// Records `source` as the most severe finding that cannot be parsed. `word` is the severity that
    /// `source` gives. Does nothing if an equally or more severe finding is already recorded, or if `word` is
    /// one of [`NON_DEFECT_WORDS`].
    fn add_unreadable(&mut self, word: &str, source: &str) {
        let severity = super::severity::read(word).unwrap_or(Severity::Low);
        let is_more_severe = self.unreadable.as_ref().is_none_or(|known| known.severity < severity);
        if is_more_severe
            && !NON_DEFECT_WORDS.split(' ').any(|harmless| word.eq_ignore_ascii_case(harmless))
        {
            let excerpt = text::shorten(source.trim_start(), 200).replace('\n', " ");
            self.unreadable = Some(Unreadable { severity, excerpt });
        }
    }
}

/// Returns whether `value` looks like a finding. An object with a severity field needs two of
/// [`FINDING_KEYS`], or only one if the severity is a valid name. Any other object needs `path`, `line` and
/// `body`.
fn is_finding(value: &Value) -> bool {
    let keys = value.as_object().into_iter().flat_map(|fields| fields.keys());
    let known =
        keys.filter(|key| FINDING_KEYS.split(' ').any(|known| key.eq_ignore_ascii_case(known)));
    match severity(value) {
        Some(word) => known.count() + usize::from(word.parse::<Severity>().is_ok()) >= 2,
        None => ["path", "line", "body"].iter().all(|key| value.get(key).is_some()),
    }
}

/// Returns the `severity` or `priority` field of a JSON object. A field that is not a string gives an empty
/// string.
fn severity(finding: &Value) -> Option<&str> {
    let is_severity =
        |key: &str| ["severity", "priority"].iter().any(|name| key.eq_ignore_ascii_case(name));
    let (_, word) = finding.as_object()?.iter().find(|(key, _)| is_severity(key))?;
    Some(word.as_str().unwrap_or_default())
}

//! Splits an answer into its parts: the coverage line, the summary and the JSON value.
//!
//! The coverage line is a line that the prompt tells the model to repeat, to confirm that it read everything.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::{
    AnswerError,
    format::invalid,
    scan::{self, Scan, undecorated},
};

/// The line that the prompt tells the model to write before its summary.
const SUMMARY_BEGIN: &str = "REVIEW_SUMMARY_BEGIN";
/// The line that the prompt tells the model to write after its summary.
const SUMMARY_END: &str = "REVIEW_SUMMARY_END";

/// The parts of an answer's text.
pub(super) struct AnswerParts<'a> {
    /// The text between the [`SUMMARY_BEGIN`] and [`SUMMARY_END`] lines, if the answer has them.
    pub(super) summary: Option<&'a str>,
    /// All the text before the JSON value, including the summary.
    pub(super) before: &'a str,
    pub(super) json: &'a str,
    pub(super) after: &'a str,
}

impl<'a> AnswerParts<'a> {
    /// Splits `text` into its parts. Fails unless exactly one complete JSON value follows the summary. A
    /// second value, even an incomplete one, would make the answer ambiguous.
    pub(super) fn of(text: &'a str) -> Result<Self, AnswerError> {
        // Matches traces of JSON that did not parse: the start of a list or an object, a key of a finding or
        // a verdict, or an opening bracket at the very end of the text.
        static BROKEN_JSON: LazyLock<Regex> = LazyLock::new(|| {
            scan::pattern(r#"\[\s*\{|\{\s*"|"(?:path|severity|verdict)"\s*:|[\[{]\s*\z"#)
        });
        if text.trim().is_empty() {
            return Err(invalid("it is empty"));
        }
        let scan = Scan::new(text, |_| true)?;
        let prose = scan.prose();
        check_no_coverage_error(&prose)?;
        let (summary, summary_start, tail) = match (
            find_marker_line(&prose, SUMMARY_BEGIN)?,
            find_marker_line(&prose, SUMMARY_END)?,
        ) {
            (None, None) => (None, 0, 0),
            (Some(begin), Some(end)) if begin.end <= end.start => {
                (Some(&text[begin.end..end.start]), begin.start, end.end)
            }
            _ => {
                return Err(invalid(format!("it needs {SUMMARY_BEGIN}, and then {SUMMARY_END}")));
            }
        };
        if scan::has_unclosed_thinking(&[&prose[..summary_start], &prose[tail..]].concat()) {
            return Err(invalid("it is cut off inside its thinking"));
        }
        if let Some(broken) = BROKEN_JSON.find_at(&prose, tail) {
            scan::from_json::<Value>(&text[broken.start()..])?;
            return Err(invalid("its JSON is malformed"));
        }
        if !scan::all_fences_closed(&prose[tail..]) && !scan::all_fences_closed(&prose) {
            return Err(invalid("it is cut off inside a code block"));
        }
        let mut values = scan.values.iter().filter(|(range, _)| range.start >= tail);
        let range = match (values.next(), values.next()) {
            (Some((range, _)), None) => range.clone(),
            (None, _) => return Err(invalid("it has no JSON block")),
            _ => return Err(invalid("it has more than one JSON block")),
        };
        // The JSON must be the last thing on its line. If a sentence continues after it, the model is only
        // quoting JSON, and not answering.
        if text[range.end..].lines().next().is_some_and(|rest| !undecorated(rest).is_empty()) {
            return Err(invalid("its JSON stands inside a sentence"));
        }
        Ok(Self {
            summary,
            before: &text[..range.start],
            after: &text[range.end..],
            json: &text[range],
        })
    }

    /// Returns the lines before the JSON, except code fences and lines without letters or digits.
    pub(super) fn opening(&self) -> impl Iterator<Item = &'a str> {
        let has_content =
            |line: &&str| !line.trim_start().starts_with("```") && !undecorated(line).is_empty();
        self.before.lines().filter(has_content)
    }

    /// Checks that the answer repeats the `expected` coverage line, by which the model confirms that it read
    /// everything. Any line is accepted if `expected` is `None`. `stated` is the `coverage` field of the
    /// JSON. If that field is absent, the answer's first line is checked instead.
    pub(super) fn check_coverage(
        &self,
        stated: Option<&str>,
        expected: Option<&str>,
    ) -> Result<(), AnswerError> {
        check_no_coverage_error(stated.unwrap_or_default())?;
        let stated = stated.or(self.opening().next()).map(undecorated);
        if expected.is_none_or(|expected| stated.as_deref() == Some(expected)) {
            Ok(())
        } else {
            Err(invalid("it does not open with the coverage line that it was given"))
        }
    }
}

/// Fails if the reviewer reported that it could not examine the whole change. The reviewer reports this by
/// writing `FATAL_COVERAGE_ERROR`, either at the start of a line or followed by a role name and a colon.
pub(super) fn check_no_coverage_error(text: &str) -> Result<(), AnswerError> {
    static FATAL: LazyLock<Regex> = LazyLock::new(|| {
        let word = r"FATAL\\?_COVERAGE\\?_ERROR";
        scan::pattern(&format!(r"(?m)^[^\pL\pN\n]*{word}(.*)|{word}( [\w-]+:.*)"))
    });
    match FATAL.captures(text).and_then(|found| found.iter().flatten().last()) {
        Some(reason) => Err(AnswerError::NotCovered(undecorated(reason.as_str()))),
        None => Ok(()),
    }
}

/// Returns the byte range of the line that consists of `word`, ignoring case and Markdown decoration. Fails
/// if there are several such lines.
fn find_marker_line(prose: &str, word: &str) -> Result<Option<Range<usize>>, AnswerError> {
    let mut end = 0;
    let mut found = prose.split_inclusive('\n').filter_map(|line| {
        end += line.len();
        (line.len() >= word.len() && undecorated(line).eq_ignore_ascii_case(word))
            .then_some(end - line.len()..end)
    });
    match (found.next(), found.next()) {
        (only, None) => Ok(only),
        _ => Err(invalid(format!("it has more than one {word} line"))),
    }
}

//! Tells an answer's parts apart: the coverage line, the summary and the one JSON value.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::{
    AnswerError,
    form::invalid,
    scan::{self, Scan, undecorated},
};

const SUMMARY_BEGIN: &str = "REVIEW_SUMMARY_BEGIN";
const SUMMARY_END: &str = "REVIEW_SUMMARY_END";

pub(super) struct Layout<'a> {
    /// What stands between the markers, if there are any.
    pub(super) summary: Option<&'a str>,
    /// All that stands before the JSON.
    pub(super) before: &'a str,
    pub(super) json: &'a str,
    pub(super) after: &'a str,
}

impl<'a> Layout<'a> {
    /// Fails unless exactly one whole JSON value follows the summary. A second, even the start of
    /// one, would leave us to pick.
    pub(super) fn of(text: &'a str) -> Result<Self, AnswerError> {
        static BROKEN_JSON: LazyLock<Regex> = LazyLock::new(|| {
            scan::pattern(r#"\[\s*\{|\{\s*"|"(?:path|severity|verdict)"\s*:|[\[{]\s*\z"#)
        });
        if text.trim().is_empty() {
            return Err(invalid("it is empty"));
        }
        let scan = Scan::new(text, |_| true)?;
        let prose = scan.prose();
        refuse_fatal(&prose)?;
        let (summary, summary_start, tail) =
            match (marker(&prose, SUMMARY_BEGIN)?, marker(&prose, SUMMARY_END)?) {
                (None, None) => (None, 0, 0),
                (Some(begin), Some(end)) if begin.end <= end.start => {
                    (Some(&text[begin.end..end.start]), begin.start, end.end)
                }
                _ => {
                    return Err(invalid(format!(
                        "it needs {SUMMARY_BEGIN}, and then {SUMMARY_END}"
                    )));
                }
            };
        if scan::ends_in_thought(&[&prose[..summary_start], &prose[tail..]].concat()) {
            return Err(invalid("it is cut off inside its thinking"));
        }
        if let Some(broken) = BROKEN_JSON.find_at(&prose, tail) {
            scan::from_json::<Value>(&text[broken.start()..])?;
            return Err(invalid("its JSON is malformed"));
        }
        if !scan::fences_close(&prose[tail..]) && !scan::fences_close(&prose) {
            return Err(invalid("it is cut off inside a code block"));
        }
        let mut values = scan.values.iter().filter(|(range, _)| range.start >= tail);
        let range = match (values.next(), values.next()) {
            (Some((range, _)), None) => range.clone(),
            (None, _) => return Err(invalid("it has no JSON block")),
            _ => return Err(invalid("it has more than one JSON block")),
        };
        // The JSON has to end its line. If a sentence goes on after it, it is only being quoted.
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

    /// The lines before the JSON that say something.
    pub(super) fn opening(&self) -> impl Iterator<Item = &'a str> {
        let says_something =
            |line: &&str| !line.trim_start().starts_with("```") && !undecorated(line).is_empty();
        self.before.lines().filter(says_something)
    }

    /// Fails unless the `expected` line is the answer's first, or is `stated` in its JSON.
    pub(super) fn check_coverage(
        &self,
        stated: Option<&str>,
        expected: Option<&str>,
    ) -> Result<(), AnswerError> {
        refuse_fatal(stated.unwrap_or_default())?;
        let stated = stated.or(self.opening().next()).map(undecorated);
        if expected.is_none_or(|expected| stated.as_deref() == Some(expected)) {
            Ok(())
        } else {
            Err(invalid("it does not open with the coverage line that it was given"))
        }
    }
}

/// Fails if a line opens with the word for giving up, or has it with a role anywhere.
pub(super) fn refuse_fatal(text: &str) -> Result<(), AnswerError> {
    static FATAL: LazyLock<Regex> = LazyLock::new(|| {
        let word = r"FATAL\\?_COVERAGE\\?_ERROR";
        scan::pattern(&format!(r"(?m)^[^\pL\pN\n]*{word}(.*)|{word}( [\w-]+:.*)"))
    });
    match FATAL.captures(text).and_then(|found| found.iter().flatten().last()) {
        Some(reason) => Err(AnswerError::NotCovered(undecorated(reason.as_str()))),
        None => Ok(()),
    }
}

/// The one line that is `word`.
fn marker(prose: &str, word: &str) -> Result<Option<Range<usize>>, AnswerError> {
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

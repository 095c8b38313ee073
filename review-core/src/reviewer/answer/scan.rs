//! Finds the JSON in a model's text, whatever stands around it.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json_lenient::Deserializer;

use super::{AnswerError, MAX_ANSWER_BYTES, form::invalid};

/// How many brackets may turn out to open no JSON. Each may be read to the end of the text.
const MAX_FALSE_STARTS: usize = 64;
/// How many times over the text may be read, in values that lie inside others.
const MAX_PASSES: usize = 8;

/// A text, and the JSON lists and objects in it.
pub(super) struct Scan<'a> {
    pub(super) text: &'a str,
    pub(super) values: Vec<(Range<usize>, Value)>,
}

impl<'a> Scan<'a> {
    /// Collects the outermost values that `is_wanted`, and looks inside the others.
    pub(super) fn new(
        text: &'a str,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> Result<Self, AnswerError> {
        // An empty list counts only where it has a line to itself: `int[]` is prose.
        static START: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?m)(\{)\s*"|(\[)\s*\{|^[ \t`]*(?:json)?[ \t]*(\[)\s*\]"#));
        let (mut values, mut from, mut false_starts, mut read) = (Vec::new(), 0, 0, 0);
        while let Some(found) = START.captures_at(text, from) {
            let start = found.iter().flatten().last().map_or(from, |bracket| bracket.start());
            from = start + 1;
            let mut stream = lenient(&text[start..]).into_iter::<Value>();
            match stream.next() {
                Some(Ok(value)) if is_wanted(&value) => {
                    from = start + stream.byte_offset();
                    values.push((start..from, value));
                }
                Some(Ok(_)) => read += stream.byte_offset(),
                _ => false_starts += 1,
            }
            if false_starts > MAX_FALSE_STARTS || read > MAX_PASSES * text.len() {
                return Err(invalid("it is a tangle of broken JSON"));
            }
        }
        Ok(Self { text, values })
    }

    /// The text with each value blanked out, so that offsets hold for both.
    pub(super) fn prose(&self) -> String {
        let mut prose = String::with_capacity(self.text.len());
        for (range, _) in &self.values {
            prose.push_str(&self.text[prose.len()..range.start]);
            prose.extend(std::iter::repeat_n('\n', range.len()));
        }
        let rest = &self.text[prose.len()..];
        prose + rest
    }
}

/// Reads the JSON that `text` starts with. Trailing commas and raw line breaks pass.
pub(super) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, AnswerError> {
    T::deserialize(&mut lenient(text))
        .map_err(|error| invalid(format!("its JSON is malformed: {error}")))
}

fn lenient(text: &str) -> Deserializer<serde_json_lenient::de::SliceRead<'_>> {
    let mut reader =
        Deserializer::from_slice_with_options(text.as_bytes(), true, true, true, true, true);
    // A comment is an error, as what is commented out may be a finding.
    reader.set_allow_comments(false);
    reader
}

/// `text` without terminal codes, and without the closed blocks of thinking that it opens with.
pub(super) fn said(text: &str) -> Result<Cow<'_, str>, AnswerError> {
    static TERMINAL_CODE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))"));
    // Only at the start: a finding may quote these tags, and must not be taken for a thought.
    static THINKING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"(?is)\A[\s\u{{feff}}]*(?:[<\[]{THOUGHT}[>\]].*?[<\[]/{THOUGHT}[>\]]\s*)*"
        ))
    });
    if text.len() > MAX_ANSWER_BYTES {
        return Err(invalid(format!("it is longer than {MAX_ANSWER_BYTES} bytes")));
    }
    let start = |text: &str| THINKING.find(text).map_or(0, |thinking| thinking.end());
    Ok(match TERMINAL_CODE.replace_all(text, "") {
        Cow::Borrowed(text) => text[start(text)..].into(),
        Cow::Owned(mut text) => text.split_off(start(&text)).into(),
    })
}

const THOUGHT: &str = "(?:think|thinking|thought|reasoning)";

/// Whether `prose` opens a block of thinking that it does not close.
pub(super) fn ends_in_thought(prose: &str) -> bool {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r"(?i)(?:\A|\s)[<\[]{THOUGHT}[>\]]|[<\[]/{THOUGHT}[>\]]"))
    });
    TAG.find_iter(prose).last().is_some_and(|tag| !tag.as_str().contains('/'))
}

/// Whether every code block that `prose` opens is closed.
pub(super) fn fences_close(prose: &str) -> bool {
    let mut open = Vec::new();
    for line in prose.lines().map(str::trim) {
        let info = line.trim_start_matches('`');
        let ticks = line.len() - info.len();
        if info.is_empty() && open.last().is_some_and(|&opened| ticks >= opened) {
            open.pop();
        } else if ticks >= 3 && !info.contains('`') {
            open.push(ticks);
        }
    }
    open.is_empty()
}

/// A line without the emphasis, heading, quotation or escapes that Markdown put on it.
pub(super) fn undecorated(line: &str) -> String {
    line.trim_matches(|c: char| !c.is_alphanumeric()).replace("\\_", "_")
}

/// Compiles one of our own patterns.
pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

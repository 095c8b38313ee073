//! Finds the JSON values in a model's output, which may also contain prose, Markdown and thinking blocks.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json_lenient::Deserializer;

use super::{AnswerError, MAX_ANSWER_BYTES, format::invalid};

/// The maximum number of opening brackets that may turn out not to start valid JSON. The limit bounds the
/// work, because each failed parse may read to the end of the text.
const MAX_FALSE_STARTS: usize = 64;
/// Limits the work of `Scan::new` on deeply nested JSON. When `is_wanted` rejects a value, the values inside
/// it are parsed again. The scan fails once the rejected values add up to more than this many times the
/// length of the text.
const MAX_PASSES: usize = 8;

/// A text, and the JSON lists and objects in it.
pub(super) struct Scan<'a> {
    pub(super) text: &'a str,
    pub(super) values: Vec<(Range<usize>, Value)>,
}

impl<'a> Scan<'a> {
    /// Collects the outermost JSON values for which `is_wanted` returns true. An unwanted value is searched
    /// for nested values that are wanted.
    pub(super) fn new(
        text: &'a str,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> Result<Self, AnswerError> {
        // An empty list `[]` is treated as JSON only at the start of a line, so that `int[]` remains prose.
        static START: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?m)(\{)\s*"|(\[)\s*\{|^[ \t`]*(?:json)?[ \t]*(\[)\s*\]"#));
        let (mut values, mut from, mut false_starts, mut bytes_parsed) = (Vec::new(), 0, 0, 0);
        while let Some(found) = START.captures_at(text, from) {
            let start = found.iter().flatten().last().map_or(from, |bracket| bracket.start());
            from = start + 1;
            let mut stream = lenient_deserializer(&text[start..]).into_iter::<Value>();
            match stream.next() {
                Some(Ok(value)) if is_wanted(&value) => {
                    from = start + stream.byte_offset();
                    values.push((start..from, value));
                }
                Some(Ok(_)) => bytes_parsed += stream.byte_offset(),
                _ => false_starts += 1,
            }
            if false_starts > MAX_FALSE_STARTS || bytes_parsed > MAX_PASSES * text.len() {
                return Err(invalid("it is a tangle of broken JSON"));
            }
        }
        Ok(Self { text, values })
    }

    /// Returns the text with each JSON value replaced by as many newlines as it has bytes. Byte offsets in
    /// the result therefore match those in the original text.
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

/// Parses the JSON value at the start of `text`. Trailing commas and unescaped line breaks are accepted.
pub(super) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T, AnswerError> {
    T::deserialize(&mut lenient_deserializer(text))
        .map_err(|error| invalid(format!("its JSON is malformed: {error}")))
}

fn lenient_deserializer(text: &str) -> Deserializer<serde_json_lenient::de::SliceRead<'_>> {
    let mut reader =
        Deserializer::from_slice_with_options(text.as_bytes(), true, true, true, true, true);
    // Reject `//` and `/* */` comments in the JSON, because the commented-out text might be a finding.
    reader.set_allow_comments(false);
    reader
}

/// Returns `text` without terminal escape codes, and without the complete thinking blocks (such as
/// `<think>…</think>`) at its start. Fails if `text` exceeds [`MAX_ANSWER_BYTES`].
pub(super) fn answer_text(text: &str) -> Result<Cow<'_, str>, AnswerError> {
    static TERMINAL_CODE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))"));
    // Match only at the start of the text. A finding may quote these tags, and must not be removed as
    // thinking.
    static THINKING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(
            r"(?is)\A[\s\u{{feff}}]*(?:[<\[]{THINKING_TAG}[>\]].*?[<\[]/{THINKING_TAG}[>\]]\s*)*"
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

/// A pattern for the tag names with which models mark their thinking.
const THINKING_TAG: &str = "(?:think|thinking|thought|reasoning)";

/// Returns whether `prose` opens a thinking block and does not close it.
pub(super) fn has_unclosed_thinking(prose: &str) -> bool {
    static TAG: LazyLock<Regex> = LazyLock::new(|| {
        pattern(&format!(r"(?i)(?:\A|\s)[<\[]{THINKING_TAG}[>\]]|[<\[]/{THINKING_TAG}[>\]]"))
    });
    TAG.find_iter(prose).last().is_some_and(|tag| !tag.as_str().contains('/'))
}

/// Returns whether every code block that `prose` opens is closed.
pub(super) fn all_fences_closed(prose: &str) -> bool {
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

/// Removes Markdown decoration, such as emphasis, heading and quote markers, from both ends of `line`. Also
/// turns each `\_` into `_`.
pub(super) fn undecorated(line: &str) -> String {
    line.trim_matches(|c: char| !c.is_alphanumeric()).replace("\\_", "_")
}

/// Compiles a hard-coded regular expression. Panics if it is invalid.
pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

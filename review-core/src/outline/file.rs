//! A source file as a reviewer may be shown it.

use std::{fmt::Write as _, ops::RangeInclusive};

use super::{Definition, mentions};
use crate::{encoding, text};

const MAX_LINE_CHARS: usize = 500;
const MAX_COMMENT_LINES: u32 = 10;

/// The lines of a file that was read through the view.
pub(crate) struct SourceFile {
    text: String,
    /// Where each line starts, and where the last ends.
    starts: Vec<usize>,
}

impl SourceFile {
    pub(crate) fn new(bytes: &[u8]) -> Self {
        let text = encoding::escaped(bytes).into_owned();
        let ends = text.split_inclusive('\n').scan(0, |end, line| {
            *end += line.len();
            Some(*end)
        });
        Self { starts: [0].into_iter().chain(ends).collect(), text }
    }

    /// Line `number`, without its ending.
    pub(crate) fn line(&self, number: u32) -> Option<&str> {
        let index = number.checked_sub(1)? as usize;
        self.text[*self.starts.get(index)?..*self.starts.get(index + 1)?].lines().next()
    }

    /// Whether `word` stands in it, other than as part of a longer one.
    pub(crate) fn has_word(&self, word: &str) -> bool {
        let text = self.text.as_bytes();
        !word.is_empty()
            && memchr::memmem::find_iter(text, word)
                .any(|at| mentions::is_word(text, at..at + word.len()))
    }

    /// Those of `lines` that exist, each after its number.
    pub(crate) fn numbered(&self, lines: RangeInclusive<u32>) -> String {
        let mut out = String::new();
        for (number, line) in lines.map_while(|number| Some((number, self.line(number)?))) {
            let _ = writeln!(out, "{number} {}", text::cut(line, MAX_LINE_CHARS));
        }
        out
    }

    /// `definition` and the end of the comment above it. Past `max_lines`, only its start.
    pub(crate) fn excerpt(&self, definition: &Definition, max_lines: u32) -> String {
        let (first, last) = (*definition.lines.start(), *definition.lines.end());
        let is_comment = |number: &u32| {
            let line = self.line(*number).unwrap_or_default().trim_start();
            ["//", "/*", "*", "# "].iter().any(|mark| line.starts_with(mark))
        };
        let comment = (first.saturating_sub(MAX_COMMENT_LINES)..first).rev().take_while(is_comment);
        let top = comment.last().unwrap_or(first);
        if last.saturating_sub(first) < max_lines {
            return self.numbered(top..=last);
        }
        let end = first + max_lines / 2;
        format!("{}\\ lines {}-{last} are not shown\n", self.numbered(top..=end), end + 1)
    }
}

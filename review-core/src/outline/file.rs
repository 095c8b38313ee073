//! Formats numbered excerpts of a source file for a reviewer.

use std::{fmt::Write as _, ops::RangeInclusive};

use super::{Definition, mentions};
use crate::{encoding, text};

/// A line in an excerpt is cut to this many characters.
const MAX_LINE_CHARS: usize = 500;
/// The maximum number of comment lines that an excerpt shows above a definition.
const MAX_COMMENT_LINES: u32 = 10;

/// The text of a source file, indexed by line. This type does not mask secrets, so the content must be read
/// through a `View`, which does.
pub(crate) struct SourceFile {
    text: String,
    /// The byte offset at which each line starts, followed by the offset at which the last line ends.
    line_starts: Vec<usize>,
}

impl SourceFile {
    pub(crate) fn new(bytes: &[u8]) -> Self {
        let text = encoding::escaped(bytes).into_owned();
        let ends = text.split_inclusive('\n').scan(0, |end, line| {
            *end += line.len();
            Some(*end)
        });
        Self { line_starts: [0].into_iter().chain(ends).collect(), text }
    }

    /// Returns line `number`, counted from 1, without its line ending.
    pub(crate) fn line(&self, number: u32) -> Option<&str> {
        let index = number.checked_sub(1)? as usize;
        let line = &self.text[*self.line_starts.get(index)?..*self.line_starts.get(index + 1)?];
        Some(line.strip_suffix("\r\n").or(line.strip_suffix('\n')).unwrap_or(line))
    }

    /// Returns the byte offset at which line `number` starts.
    pub(crate) fn line_start(&self, number: u32) -> Option<usize> {
        self.line_starts.get(number.checked_sub(1)? as usize).copied()
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn line_count(&self) -> u32 {
        self.line_starts.len() as u32 - 1
    }

    /// Returns every line with its number.
    pub(crate) fn lines(&self) -> impl Iterator<Item = (u32, &str)> {
        (1..).zip(self.text.lines())
    }

    /// Returns whether the file contains `word` as a whole word.
    pub(crate) fn has_word(&self, word: &str) -> bool {
        self.occurrences(word).next().is_some()
    }

    /// Returns the line number, and the byte offset in that line, of each occurrence of the whole `word`.
    pub(crate) fn occurrences(&self, word: &str) -> impl Iterator<Item = (u32, usize)> {
        let text = self.text.as_bytes();
        let starts = memchr::memmem::find_iter(text, word).take_while(|_| !word.is_empty());
        starts.filter(|&at| mentions::is_word(text, at..at + word.len())).map(|at| {
            let number = self.line_starts.partition_point(|start| *start <= at);
            (number as u32, at - self.line_starts[number - 1])
        })
    }

    /// Formats `lines`, each prefixed with its line number. Lines beyond the end of the file are left out.
    pub(crate) fn numbered(&self, lines: RangeInclusive<u32>) -> String {
        let mut out = String::new();
        for (number, line) in lines.map_while(|number| Some((number, self.line(number)?))) {
            let _ = writeln!(out, "{number} {}", text::cut(line, MAX_LINE_CHARS));
        }
        out
    }

    /// Formats the numbered lines of `definition`, with up to [`MAX_COMMENT_LINES`] lines of the comment
    /// above it. If the definition is longer than `max_lines`, only its start is shown.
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

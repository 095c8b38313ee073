//! Finds the code that a reviewer quoted in a file, ignoring whitespace, diff signs and line numbers.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    ops::RangeInclusive,
};

use memchr::memmem;

use crate::{
    change::{Digest, Side, is_binary, without_nul},
    encoding,
    secrets::Masking,
    text::{self, CR_MARK},
};

/// An inclusive range of line numbers, counted from 1.
pub(crate) type Span = RangeInclusive<u32>;

/// A file in the form in which a reviewer saw it, with an index for finding quotes.
pub(super) struct Listing {
    pub(super) masking: Masking,
    /// The text of each line, with secrets masked and invisible characters written as escapes.
    shown: Vec<String>,
    /// The hash of each line before masking, so that replacing a masked secret changes a finding's id.
    contents: Vec<Digest>,
    /// For each line, the number of identical lines that come before it.
    copies_above: Vec<u32>,
    /// The text that is searched: all non-blank lines with normalized whitespace, each followed by a newline.
    joined: String,
    /// The offset in `joined` and the line number of each non-blank line.
    starts: Starts,
}

type Starts = Vec<(usize, u32)>;

impl Listing {
    pub(super) fn new(bytes: &[u8], masking: Masking) -> Self {
        let bytes = encoding::from_utf16_for(masking, bytes);
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let as_shown = |content: &str| -> Vec<String> {
            masking.text(content).lines().map(|line| text::visible(line).into_owned()).collect()
        };
        // The text of a binary file is shown without its NUL bytes.
        let legible = is_binary(bytes).then(|| without_nul(&masking.bytes(bytes)));
        let legible = legible.as_deref().unwrap_or(bytes);
        // A reviewer sees invalid UTF-8 as escapes. The searched text has U+FFFD there instead, because users
        // have stored finding ids that were derived from the form with U+FFFD.
        let (lossy, shown) =
            (String::from_utf8_lossy(legible), as_shown(&encoding::escaped(legible)));
        let replaced = matches!(lossy, Cow::Owned(_)).then(|| as_shown(&lossy));
        let content = String::from_utf8_lossy(bytes);
        let contents: Vec<_> =
            content.lines().map(|line| Digest::of(normalize_line(line))).collect();
        // Allocate the full capacity up front. Growing the map would rehash every key, causing cache misses.
        let mut seen = HashMap::with_capacity(contents.len());
        let copies_above = contents
            .iter()
            .map(|line| *seen.entry(line).and_modify(|count| *count += 1).or_insert(0))
            .collect();
        let (mut joined, mut starts) = (String::new(), Vec::new());
        for (number, line) in (1..)
            .zip(replaced.as_ref().unwrap_or(&shown).iter().map(|line| normalize_line(line)))
            .filter(|(_, line)| !line.is_empty())
        {
            starts.push((joined.len(), number));
            joined.extend([&line, "\n"]);
        }
        Self { masking, shown, contents, copies_above, joined, starts }
    }

    pub(super) fn len(&self) -> u32 {
        self.shown.len().min(self.contents.len()) as u32
    }

    pub(super) fn code(&self, span: &Span) -> String {
        self.shown[indexes(span)].join("\n")
    }

    /// Returns the lines before `span`, and those after it.
    pub(super) fn around(&self, span: &Span) -> (&[String], &[String]) {
        (&self.shown[..indexes(span).start], &self.shown[indexes(span).end..])
    }

    /// If the lines of `span` occur more than once in the file, returns a hash of the lines around `span`,
    /// which tells the occurrences apart.
    pub(super) fn neighbours_if_repeated(&self, span: &Span) -> Option<Digest> {
        let lines = &self.shown[indexes(span)];
        self.shown.windows(lines.len()).filter(|run| *run == lines).nth(1)?;
        Some(neighbours(&self.shown, indexes(span)))
    }

    /// Returns the hash from which a finding's id is derived. It covers the content of the lines in `span`,
    /// and the number of earlier lines that are identical to the first of them.
    pub(super) fn identity(&self, span: &Span) -> Digest {
        let copies_above = self.copies_above[*span.start() as usize - 1].to_string();
        Digest::of_fields(
            self.contents[indexes(span)].iter().map(Digest::to_string).chain([copies_above]),
        )
    }

    /// Returns a match of `needle` that overlaps the `stated` lines. Only that part of the file is searched.
    pub(super) fn find_at(&self, needle: &str, stated: &Span) -> Option<Span> {
        let reach = needle.lines().count().saturating_sub(1);
        let first =
            self.starts.partition_point(|(_, line)| line < stated.start()).saturating_sub(reach);
        let last = self.starts.partition_point(|(_, line)| line <= stated.end()) + reach;
        let offset =
            |index: usize| self.starts.get(index).map_or(self.joined.len(), |&(offset, _)| offset);
        let (from, to) = (offset(first), offset(last));
        let spans = memmem::find_iter(&self.joined.as_bytes()[from..to], needle)
            .map(|at| self.span(from + at, needle));
        spans.into_iter().find(|span| span.start() <= stated.end() && stated.start() <= span.end())
    }

    /// Returns the matches of `needle`. If some matches cover complete lines, only those are returned.
    pub(super) fn find_all(&self, needle: &str) -> Vec<Span> {
        let bytes = self.joined.as_bytes();
        let is_whole = |&at: &usize| {
            (at == 0 || bytes[at - 1] == b'\n') && bytes.get(at + needle.len()) == Some(&b'\n')
        };
        let (whole, partial): (Vec<_>, Vec<_>) =
            memmem::find_iter(bytes, needle).partition(is_whole);
        let mut spans: Vec<_> = if whole.is_empty() { partial } else { whole }
            .into_iter()
            .map(|at| self.span(at, needle))
            .collect();
        spans.dedup();
        spans
    }

    /// Returns the lines that a match of `needle` at offset `at` of `joined` covers.
    fn span(&self, at: usize, needle: &str) -> Span {
        let line_at =
            |offset| self.starts[self.starts.partition_point(|&(start, _)| start <= offset) - 1].1;
        line_at(at)..=line_at(at + needle.len() - 1)
    }
}

/// Returns a hash of the lines in `run` together with the two lines before and the two lines after them.
pub(super) fn neighbours(lines: &[impl AsRef<[u8]>], run: std::ops::Range<usize>) -> Digest {
    Digest::of_fields(&lines[run.start.saturating_sub(2)..lines.len().min(run.end + 2)])
}

/// Converts line numbers, counted from 1, to indexes, counted from 0.
fn indexes(span: &Span) -> std::ops::Range<usize> {
    *span.start() as usize - 1..*span.end() as usize
}

/// Returns the texts to search for on `side`, the most literal first. A reviewer may have copied `quote` from
/// a numbered diff, as in `12 +x = 1`. So the texts are the quote itself, the quote without diff signs, and
/// the quote without line numbers and diff signs. The same three texts follow, with each escape for invalid
/// UTF-8 (such as `\xE9`) replaced by U+FFFD.
pub(super) fn interpretations(quote: &str, side: Side) -> Vec<String> {
    let other_side = if side == Side::New { '-' } else { '+' };
    let unsigned = |numbered: bool| {
        let lines = quote.lines().map(|line| match line.trim_start() {
            line if numbered => line.trim_start_matches(|c: char| c.is_ascii_digit()).trim_start(),
            line => line,
        });
        let lines = lines.filter(|line| !line.starts_with(other_side));
        normalize_lines(lines.map(|line| line.strip_prefix(['+', '-', '=']).unwrap_or(line)))
    };
    let mut interpretations = vec![normalize_lines(quote.lines()), unsigned(false), unsigned(true)];
    interpretations.extend(
        interpretations.clone().iter().map(|interpretation| encoding::unescaped(interpretation)),
    );
    let mut seen = HashSet::new();
    interpretations.retain(|interpretation| seen.insert(interpretation.clone()));
    interpretations.retain(|interpretation| !interpretation.is_empty());
    interpretations
}

/// Normalizes the whitespace in `lines`, drops the blank ones and joins the rest with newlines.
pub(super) fn normalize_lines<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let lines = lines.map(|line| normalize_line(&text::visible(line)));
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

/// Trims `line` and collapses each run of whitespace into one space.
fn normalize_line(line: &str) -> String {
    let mut normalized = String::with_capacity(line.len() + 1);
    for word in line.trim_end().trim_end_matches(CR_MARK).split_whitespace() {
        normalized.push_str(word);
        normalized.push(' ');
    }
    normalized.pop();
    normalized
}

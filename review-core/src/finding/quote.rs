//! Finds quoted code in a file, whatever its indentation and diff prefixes.

use std::{
    borrow::Cow,
    collections::{HashMap, HashSet},
    ops::RangeInclusive,
};

use memchr::memmem;

use crate::{
    change::{Digest, Side},
    encoding,
    secrets::Masking,
    text::{self, CR_MARK},
};

pub(crate) type Span = RangeInclusive<u32>;

/// A file as a reviewer was shown it, indexed for searching.
pub(super) struct Listing {
    pub(super) masking: Masking,
    /// Each line, masked and with hidden characters spelled out.
    shown: Vec<String>,
    /// Each line's true content, so that replacing a masked secret changes an id.
    contents: Vec<Digest>,
    /// For each line, how many identical ones come before it.
    twins_above: Vec<u32>,
    /// The lines that are not blank, squeezed and joined.
    joined: String,
    /// Where each of those starts in `joined`, and its number.
    starts: Starts,
}

type Starts = Vec<(usize, u32)>;

impl Listing {
    pub(super) fn new(bytes: &[u8], masking: Masking) -> Self {
        let bytes = encoding::from_utf16(bytes);
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let as_shown = |content: &str| -> Vec<String> {
            masking.text(content).lines().map(|line| text::visible(line).into_owned()).collect()
        };
        // Quotes are searched for in the text with replacement characters, as stored ids are made
        // of that.
        let (content, shown) =
            (String::from_utf8_lossy(bytes), as_shown(&encoding::escaped(bytes)));
        let replaced = matches!(content, Cow::Owned(_)).then(|| as_shown(&content));
        let contents: Vec<_> = content.lines().map(|line| Digest::of(squeeze(line))).collect();
        // The map gets its full size at once: growing would read every key again, and miss the
        // cache.
        let mut seen = HashMap::with_capacity(contents.len());
        let twins_above = contents
            .iter()
            .map(|line| *seen.entry(line).and_modify(|count| *count += 1).or_insert(0))
            .collect();
        let (mut joined, mut starts) = (String::new(), Vec::new());
        for (number, line) in (1..)
            .zip(replaced.as_ref().unwrap_or(&shown).iter().map(|line| squeeze(line)))
            .filter(|(_, line)| !line.is_empty())
        {
            starts.push((joined.len(), number));
            joined.extend([&line, "\n"]);
        }
        Self { masking, shown, contents, twins_above, joined, starts }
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

    /// What tells the lines of `span` from others that are the same, if there are any.
    pub(super) fn neighbours_of_a_twin(&self, span: &Span) -> Option<Digest> {
        let lines = &self.shown[indexes(span)];
        self.shown.windows(lines.len()).filter(|run| *run == lines).nth(1)?;
        Some(neighbours(&self.shown, indexes(span)))
    }

    /// What an id is made of: the lines, and which of several identical ones they start at.
    pub(super) fn identity(&self, span: &Span) -> Digest {
        let twin = self.twins_above[*span.start() as usize - 1].to_string();
        Digest::of_fields(self.contents[indexes(span)].iter().map(Digest::to_string).chain([twin]))
    }

    /// The place where `needle` touches `stated`, found without reading the whole file.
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

    /// Every place that holds `needle`; only those where it is whole lines, if there are any.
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

    fn span(&self, at: usize, needle: &str) -> Span {
        let line_at =
            |offset| self.starts[self.starts.partition_point(|&(start, _)| start <= offset) - 1].1;
        line_at(at)..=line_at(at + needle.len() - 1)
    }
}

/// Stands for the two of `lines` on each side of `run`.
pub(super) fn neighbours(lines: &[impl AsRef<[u8]>], run: std::ops::Range<usize>) -> Digest {
    Digest::of_fields(&lines[run.start.saturating_sub(2)..lines.len().min(run.end + 2)])
}

fn indexes(span: &Span) -> std::ops::Range<usize> {
    *span.start() as usize - 1..*span.end() as usize
}

/// What `quote` could mean on `side`, most literal first: itself, without diff signs, and
/// without line numbers too.
pub(super) fn readings(quote: &str, side: Side) -> Vec<String> {
    let other_side = if side == Side::New { '-' } else { '+' };
    let unsigned = |numbered: bool| {
        let lines = quote.lines().map(|line| match line.trim_start() {
            line if numbered => line.trim_start_matches(|c: char| c.is_ascii_digit()).trim_start(),
            line => line,
        });
        let lines = lines.filter(|line| !line.starts_with(other_side));
        squeeze_all(lines.map(|line| line.strip_prefix(['+', '-', '=']).unwrap_or(line)))
    };
    let mut readings = vec![squeeze_all(quote.lines()), unsigned(false), unsigned(true)];
    readings.extend(readings.clone().iter().map(|reading| encoding::unescaped(reading)));
    let mut seen = HashSet::new();
    readings.retain(|reading| seen.insert(reading.clone()));
    readings.retain(|reading| !reading.is_empty());
    readings
}

pub(super) fn squeeze_all<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let lines = lines.map(|line| squeeze(&text::visible(line)));
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

fn squeeze(line: &str) -> String {
    let mut squeezed = String::with_capacity(line.len() + 1);
    for word in line.trim_end().trim_end_matches(CR_MARK).split_whitespace() {
        squeezed.push_str(word);
        squeezed.push(' ');
    }
    squeezed.pop();
    squeezed
}

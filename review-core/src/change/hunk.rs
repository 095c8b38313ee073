use std::ops::Range;

use super::Side;

pub(super) const NO_NEWLINE: &[u8] = b"\\ No newline at end of file\n";

/// A run of changed lines, with the unchanged lines around them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    pub(super) old: Range<u32>,
    pub(super) new: Range<u32>,
    /// The lines as the unified format has them, each with its sign and its newline.
    pub(super) body: Vec<u8>,
    pub(crate) surroundings: Surroundings,
}

/// The rest of the block that a hunk lies in: whole unchanged lines that touch the hunk.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Surroundings {
    pub(crate) before: Vec<u8>,
    pub(crate) after: Vec<u8>,
    /// Whether `before` starts with the line that opens the block.
    pub(crate) has_opener: bool,
    pub(crate) is_function: bool,
}

/// One line of a hunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line<'a> {
    /// Its number on the old side; `None` if it was added.
    pub old: Option<u32>,
    /// Its number on the new side; `None` if it was removed.
    pub new: Option<u32>,
    /// Its bytes, without the sign and the newline. A carriage return is kept.
    pub text: &'a [u8],
    /// Whether the file ends here with no newline.
    pub lacks_newline: bool,
}

impl Hunk {
    /// One with no lines yet, whose first would have these numbers.
    pub(super) fn empty(old: u32, new: u32) -> Self {
        Self {
            old: old..old,
            new: new..new,
            body: Vec::new(),
            surroundings: Surroundings::default(),
        }
    }

    /// Adds a line that has no newline in it.
    pub(super) fn push(&mut self, sign: u8, text: &[u8]) {
        self.old.end += u32::from(sign != b'+');
        self.new.end += u32::from(sign != b'-');
        self.body.extend([&[sign], text, b"\n"].into_iter().flatten());
    }

    /// The line numbers that it covers on one side, counted from 1.
    pub fn range(&self, side: Side) -> Range<u32> {
        match side {
            Side::Old => self.old.clone(),
            Side::New => self.new.clone(),
        }
    }

    /// Its lines, in order.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let (mut old, mut new) = (self.old.clone(), self.new.clone());
        let mut rest = &self.body[..];
        std::iter::from_fn(move || {
            let (line, after) = rest.split_at(memchr::memchr(b'\n', rest)? + 1);
            rest = after.strip_prefix(NO_NEWLINE).unwrap_or(after);
            let (&sign, text) = line[..line.len() - 1].split_first()?;
            Some(Line {
                old: if sign == b'+' { None } else { old.next() },
                new: if sign == b'-' { None } else { new.next() },
                text,
                lacks_newline: rest.len() < after.len(),
            })
        })
    }

    /// Adds the line that opens a hunk of these lines.
    pub(crate) fn push_header(out: &mut Vec<u8>, old: &Range<u32>, new: &Range<u32>) {
        for (lead, range) in [(&b"@@ -"[..], old), (b" +", new)] {
            out.extend_from_slice(lead);
            // An empty side is named by the line before it.
            push_number(out, range.start - u32::from(range.is_empty()), 0);
            if range.len() != 1 {
                out.push(b',');
                push_number(out, range.len() as u32, 0);
            }
        }
        out.extend_from_slice(b" @@\n");
    }

    pub(super) fn write_unified(&self, out: &mut Vec<u8>) {
        Self::push_header(out, &self.old, &self.new);
        out.extend_from_slice(&self.body);
    }
}

impl Line<'_> {
    /// Whether the change added or removed it.
    pub fn is_changed(&self) -> bool {
        self.old.is_none() || self.new.is_none()
    }

    pub(crate) fn sign(&self) -> u8 {
        match (self.old, self.new) {
            (None, _) => b'+',
            (_, None) => b'-',
            _ => b' ',
        }
    }

    /// Its number on one side.
    pub fn number(&self, side: Side) -> Option<u32> {
        match side {
            Side::Old => self.old,
            Side::New => self.new,
        }
    }
}

/// Right-aligned to `width`, and without `write!`, as it runs for every line of a diff.
pub(crate) fn push_number(out: &mut Vec<u8>, mut number: u32, width: usize) {
    let (mut digits, mut start) = ([b' '; 10], 10);
    while number > 0 || start == 10 {
        start -= 1;
        digits[start] = b'0' + (number % 10) as u8;
        number /= 10;
    }
    out.extend_from_slice(&digits[start.min(10 - width)..]);
}

/// The lines of `bytes`, each with its newline.
pub(crate) fn split_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = bytes;
    std::iter::from_fn(move || {
        let (line, after) =
            rest.split_at(memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1));
        rest = after;
        (!line.is_empty()).then_some(line)
    })
}

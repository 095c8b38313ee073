//! The hunks and lines of a diff.

use std::ops::Range;

use super::Side;

/// The line that a unified diff puts after a file's last line if that line has no newline.
pub(super) const NO_NEWLINE: &[u8] = b"\\ No newline at end of file\n";

/// A run of changed lines, with the unchanged lines around them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    pub(super) old: Range<u32>,
    pub(super) new: Range<u32>,
    /// The hunk's lines in the unified format. Each starts with `+`, `-` or a space, and ends with a newline.
    pub(super) body: Vec<u8>,
    pub(crate) surroundings: Surroundings,
}

/// The rest of the block that encloses a hunk, such as a function: the unchanged lines directly before and
/// after the hunk.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Surroundings {
    pub(crate) before: Vec<u8>,
    pub(crate) after: Vec<u8>,
    /// Whether the first line of `before`, if it has any lines, is the line that opens the block.
    pub(crate) has_opener: bool,
    /// Whether the enclosing block looks like a function.
    pub(crate) is_function: bool,
}

/// One line of a hunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line<'a> {
    /// The line number on the old side, or `None` if the line was added.
    pub old: Option<u32>,
    /// The line number on the new side, or `None` if the line was removed.
    pub new: Option<u32>,
    /// The line's bytes, without the leading `+`, `-` or space and without the newline. A carriage return is
    /// not removed.
    pub text: &'a [u8],
    /// Whether this is the last line of a file that does not end with a newline.
    pub lacks_newline: bool,
}

impl Hunk {
    /// Creates a hunk without lines that starts at the line numbers `old` and `new`.
    pub(super) fn empty(old: u32, new: u32) -> Self {
        Self {
            old: old..old,
            new: new..new,
            body: Vec::new(),
            surroundings: Surroundings::default(),
        }
    }

    /// Appends a line. `sign` is `+`, `-` or a space, and `text` must not contain a newline.
    pub(super) fn push(&mut self, sign: u8, text: &[u8]) {
        self.old.end += u32::from(sign != b'+');
        self.new.end += u32::from(sign != b'-');
        self.body.extend([&[sign], text, b"\n"].into_iter().flatten());
    }

    /// Returns the line numbers that the hunk covers on `side`. Lines are numbered from 1.
    pub fn range(&self, side: Side) -> Range<u32> {
        match side {
            Side::Old => self.old.clone(),
            Side::New => self.new.clone(),
        }
    }

    /// Returns the hunk's lines in order.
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

    /// Appends the `@@ -a,b +c,d @@` header for the line ranges `old` and `new` to `out`.
    fn push_header(out: &mut Vec<u8>, old: &Range<u32>, new: &Range<u32>) {
        for (lead, range) in [(&b"@@ -"[..], old), (b" +", new)] {
            out.extend_from_slice(lead);
            // For an empty range, the unified format gives the number of the line before it.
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
    /// Returns whether the change added or removed this line.
    pub fn is_changed(&self) -> bool {
        self.old.is_none() || self.new.is_none()
    }

    /// Returns the line's prefix in a unified diff: `+`, `-` or a space.
    pub(crate) fn sign(&self) -> u8 {
        match (self.old, self.new) {
            (None, _) => b'+',
            (_, None) => b'-',
            _ => b' ',
        }
    }

    /// Returns the line number on `side`, or `None` if the line exists only on the other side.
    pub fn number(&self, side: Side) -> Option<u32> {
        match side {
            Side::Old => self.old,
            Side::New => self.new,
        }
    }
}

/// Appends `number` in decimal, right-aligned to `width`. This avoids `write!` for speed, because it runs for
/// every line of a diff.
pub(crate) fn push_number(out: &mut Vec<u8>, mut number: u32, width: usize) {
    let (mut digits, mut start) = ([b' '; 10], 10);
    while number > 0 || start == 10 {
        start -= 1;
        digits[start] = b'0' + (number % 10) as u8;
        number /= 10;
    }
    out.extend_from_slice(&digits[start.min(10 - width)..]);
}

/// Splits `bytes` into lines. Each line includes its newline.
pub(crate) fn split_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = bytes;
    std::iter::from_fn(move || {
        let (line, after) =
            rest.split_at(memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1));
        rest = after;
        (!line.is_empty()).then_some(line)
    })
}

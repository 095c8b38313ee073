//! Reads git's unified format.

use std::{iter::Peekable, ops::Range};

use super::{
    BinaryKind, Content, Diff, Digest, Entry, FileDiff, FileMode, Hunk, RepoPath, Sides,
    hunk::{NO_NEWLINE, Surroundings, split_lines},
    path::unquote,
};

/// A patch that is not in git's unified format, or is cut short.
#[derive(Clone, Debug, thiserror::Error)]
#[error("line {line} of the diff: {problem}")]
pub struct ParseError {
    line: usize,
    problem: &'static str,
}

impl Diff {
    /// Reads the output of `git diff`, with its default `a/` and `b/` prefixes.
    pub fn parse(patch: &[u8]) -> Result<Self, ParseError> {
        let mut parser = Parser { lines: split_lines(patch).peekable(), read: 0 };
        let mut files = Vec::new();
        while parser.lines.peek().is_some() {
            files.push(parser.file()?);
        }
        Ok(Self::new(files))
    }
}

impl Hunk {
    /// Reads one file's hunks, from its first `@@` on.
    pub fn parse_all(patch: &[u8]) -> Result<Vec<Self>, ParseError> {
        let mut parser = Parser { lines: split_lines(patch).peekable(), read: 0 };
        let hunks = parser.hunks()?;
        match parser.take(b"") {
            Some(_) => Err(parser.error("expected `@@`")),
            None => Ok(hunks),
        }
    }
}

struct Parser<I: Iterator> {
    lines: Peekable<I>,
    read: usize,
}

impl<'a, I: Iterator<Item = &'a [u8]>> Parser<I> {
    fn error(&self, problem: &'static str) -> ParseError {
        ParseError { line: self.read.max(1), problem }
    }

    /// The rest of the next line, if it starts with `prefix`.
    fn take(&mut self, prefix: &[u8]) -> Option<&'a [u8]> {
        let line = &self.lines.next_if(|line| line.starts_with(prefix))?[prefix.len()..];
        self.read += 1;
        Some(line.strip_suffix(b"\n").unwrap_or(line))
    }

    fn file(&mut self) -> Result<FileDiff, ParseError> {
        let Some(names) = self.take(b"diff --git ") else {
            self.read += 1;
            return Err(self.error("expected `diff --git`"));
        };
        let mut old = shared_name(names.strip_suffix(b"\r").unwrap_or(names));
        let mut new = old.clone();
        let (mut old_mode, mut new_mode) = (Some(FileMode::Regular), Some(FileMode::Regular));
        let (mut blobs, mut binary) = (&b""[..], false);
        while let Some(line) = self.header_line() {
            let after = |prefix: &str| line.strip_prefix(prefix.as_bytes());
            let mode = |digits| {
                FileMode::from_octal(digits).map(Some).ok_or(self.error("unknown file mode"))
            };
            if let Some(digits) = after("old mode ") {
                old_mode = mode(digits)?;
            } else if let Some(digits) = after("new mode ") {
                new_mode = mode(digits)?;
            } else if let Some(digits) = after("new file mode ") {
                (old_mode, new_mode) = (None, mode(digits)?);
            } else if let Some(digits) = after("deleted file mode ") {
                (old_mode, new_mode) = (mode(digits)?, None);
            } else if let Some(name) = after("rename from ").or(after("copy from ")) {
                old = whole_name(name);
            } else if let Some(name) = after("rename to ").or(after("copy to ")) {
                new = whole_name(name);
            } else if let Some(index) = after("index ") {
                blobs = index;
                if let Some(space) = memchr::memchr(b' ', index) {
                    old_mode = mode(&index[space + 1..])?;
                    new_mode = old_mode;
                }
            } else if after("Binary files ").or(after("GIT binary patch")).is_some() {
                binary = true;
            } else if after("--- ").is_some() {
                self.take(b"+++ ").ok_or(self.error("`---` without `+++`"))?;
                if !self.lines.peek().is_some_and(|line| line.starts_with(b"@@ ")) {
                    return Err(self.error("a file's hunks are missing"));
                }
            } else if !binary && after("similarity ").or(after("dissimilarity ")).is_none() {
                return Err(self.error("unknown header"));
            }
        }
        let entry = |name: Option<Vec<u8>>, mode: Option<FileMode>| {
            let path = name.and_then(|name| RepoPath::new(name).ok());
            let path = path.ok_or(self.error("a file's name is unreadable"))?;
            Ok(mode.map(|mode| Entry::new(path, mode)))
        };
        let sides = Sides::new(entry(old, old_mode)?, entry(new, new_mode)?);
        let sides = sides.ok_or(self.error("a file is on neither side"))?;
        let content = if binary {
            Content::Binary { kind: BinaryKind::Unexamined, identity: Digest::of(blobs) }
        } else {
            Content::Text(self.hunks()?)
        };
        Ok(FileDiff::new(sides, content))
    }

    fn header_line(&mut self) -> Option<&'a [u8]> {
        let next = self.lines.peek()?;
        if next.starts_with(b"diff --git ") || next.starts_with(b"@@ ") {
            return None;
        }
        self.take(b"").map(|line| line.strip_suffix(b"\r").unwrap_or(line))
    }

    fn hunks(&mut self) -> Result<Vec<Hunk>, ParseError> {
        let mut hunks: Vec<Hunk> = Vec::new();
        while let Some(header) = self.take(b"@@ ") {
            let (old, new) = ranges(header).ok_or(self.error("a hunk's header is unreadable"))?;
            if hunks.last().is_some_and(|last| old.start < last.old.end || new.start < last.new.end)
            {
                return Err(self.error("hunks overlap"));
            }
            let body = self.body(old.len(), new.len())?;
            hunks.push(Hunk { old, new, body, surroundings: Surroundings::default() });
        }
        Ok(hunks)
    }

    /// Counts lines instead of looking for the next header, which content can imitate.
    fn body(&mut self, mut old: usize, mut new: usize) -> Result<Vec<u8>, ParseError> {
        let mut body = Vec::new();
        while old > 0 || new > 0 {
            let line = self.take(b"").ok_or(self.error("a hunk is cut short"))?;
            // With `diff.suppressBlankEmpty`, git drops the sign of an empty unchanged line.
            let line = if line.is_empty() { b" " } else { line };
            let left = match line[0] {
                b' ' => old.checked_sub(1).zip(new.checked_sub(1)),
                b'-' => old.checked_sub(1).zip(Some(new)),
                b'+' => Some(old).zip(new.checked_sub(1)),
                _ => None,
            };
            (old, new) = left.ok_or(self.error("a hunk's lines do not match its header"))?;
            body.extend_from_slice(line);
            body.push(b'\n');
            if self.take(b"\\").is_some() {
                body.extend_from_slice(NO_NEWLINE);
            }
        }
        Ok(body)
    }
}

fn ranges(header: &[u8]) -> Option<(Range<u32>, Range<u32>)> {
    let mut words = header.split(|&byte| byte == b' ');
    let mut range = |sign: char| {
        let span = str::from_utf8(words.next()?).ok()?.strip_prefix(sign)?;
        let (start, count) = span.split_once(',').unwrap_or((span, "1"));
        let (start, count): (u32, u32) = (start.parse().ok()?, count.parse().ok()?);
        let start = start.checked_add(u32::from(count == 0)).filter(|&start| start > 0)?;
        Some(start..start.checked_add(count)?)
    };
    range('-').zip(range('+'))
}

/// The name in `a/NAME b/NAME`. Only its being there twice says which space divides the two.
fn shared_name(names: &[u8]) -> Option<Vec<u8>> {
    let (old, new) = names.split_at(names.len() / 2);
    let (old, new) = (whole_name(old)?, whole_name(new.strip_prefix(b" ")?)?);
    let name = old.strip_prefix(b"a/")?;
    (new.strip_prefix(b"b/")? == name).then(|| name.to_vec())
}

fn whole_name(text: &[u8]) -> Option<Vec<u8>> {
    if text.starts_with(b"\"") {
        unquote(text).filter(|(_, rest)| rest.is_empty()).map(|(name, _)| name)
    } else {
        Some(text.to_vec())
    }
}

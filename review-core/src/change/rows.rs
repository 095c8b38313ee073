//! Prepares a file's diff for a reviewer: lists the rows to show, rewrites lines and masks secrets.

use std::{borrow::Cow, collections::BTreeMap};

use super::{Content, FileDiff, Hunk, Line, RepoPath, Side, hunk::NO_NEWLINE, split_lines};
use crate::{
    encoding,
    secrets::{self, Masking},
};

/// The note that tells the reviewer that a file is binary and that only its readable lines are shown.
const ONLY_TEXT_IS_SHOWN: &str = "it has NUL bytes, and only its text is shown";

/// One line that a reviewer is shown: a line of a hunk, or of the block that encloses the hunk.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(crate) line: Line<'a>,
    /// Whether the line belongs to the enclosing block and not to the hunk itself.
    pub(crate) is_surrounding: bool,
}

/// The masked form of a line that contains a secret.
pub(crate) struct MaskedLine {
    /// The text that a reviewer sees instead of the line.
    pub(crate) text: String,
    /// The kind of the secret, such as "GitHub token".
    pub(crate) kind: &'static str,
}

/// The masked lines of a file, keyed by their old and new line numbers.
pub(crate) type Masks = BTreeMap<(Option<u32>, Option<u32>), MaskedLine>;

impl RepoPath {
    /// Returns how secrets are masked in the file at this path.
    pub(crate) fn masking(&self) -> Masking {
        let is_in_envs =
            self.as_bytes().starts_with(b".envs/") && self.lowercase_name().starts_with('.');
        if is_in_envs { Masking::AllValues } else { Masking::for_name(&self.lowercase_name()) }
    }
}

impl Hunk {
    /// Returns the hunk's lines, with the lines of its enclosing block before and after them.
    pub(crate) fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let around = |text, first: u32| {
            split_lines(text).zip(first..).map(|(text, number): (&[u8], _)| {
                let text = text.strip_suffix(b"\n").unwrap_or(text);
                let line = Line { old: None, new: Some(number), text, lacks_newline: false };
                Row { line, is_surrounding: true }
            })
        };
        let (before, after) = (&self.surroundings.before[..], &self.surroundings.after[..]);
        around(before, self.new.start - split_lines(before).count() as u32)
            .chain(self.lines().map(|line| Row { line, is_surrounding: false }))
            .chain(around(after, self.new.end))
    }
}

impl FileDiff {
    /// Returns a copy in which each line has the text that `rewrite` returns for it. A line for which
    /// `rewrite` returns `None` is dropped. The remaining lines keep their line numbers.
    pub(crate) fn rewritten<'a>(
        &'a self,
        mut rewrite: impl FnMut(&Line<'a>) -> Option<Cow<'a, [u8]>>,
    ) -> Self {
        let mut hunks = Vec::new();
        for hunk in self.hunks() {
            let (mut run, mut next) =
                (Hunk::empty(hunk.old.start, hunk.new.start), (hunk.old.start, hunk.new.start));
            for line in hunk.lines() {
                next = (
                    next.0 + u32::from(line.old.is_some()),
                    next.1 + u32::from(line.new.is_some()),
                );
                match rewrite(&line) {
                    Some(text) => run.push(line.sign(), &text),
                    None if run.body.is_empty() => run = Hunk::empty(next.0, next.1),
                    None => hunks.push(std::mem::replace(&mut run, Hunk::empty(next.0, next.1))),
                }
            }
            hunks.push(run);
        }
        hunks.retain(|hunk| hunk.lines().any(|line| line.is_changed()));
        let mut file = Self::new(self.sides().clone(), Content::Text(hunks));
        (file.masked_lines, file.notes) = (self.masked_lines.clone(), self.notes.clone());
        file
    }

    /// Returns this diff with `note` added to the notes for the reviewer.
    pub(crate) fn with_note(mut self, note: String) -> Self {
        self.notes.push(note);
        self
    }

    /// Returns whether this is a binary file in which changed lines of readable text were found.
    pub(crate) fn has_legible_lines(&self) -> bool {
        !self.legible.is_empty()
    }

    /// Replaces a binary file's content with the readable lines that were found in it, if there are any.
    pub(crate) fn show_legible_lines(&mut self) {
        if self.has_legible_lines() {
            self.content = Content::Text(std::mem::take(&mut self.legible));
            self.notes.push(ONLY_TEXT_IS_SHOWN.into());
        }
    }

    /// Returns whether the file is binary, even after [`show_legible_lines`](Self::show_legible_lines) has
    /// turned its content into text.
    pub(crate) fn is_binary(&self) -> bool {
        matches!(self.content, Content::Binary { .. })
            || self.notes.iter().any(|note| note == ONLY_TEXT_IS_SHOWN)
    }

    /// Returns the total size of the hunks in bytes.
    pub(crate) fn size(&self) -> usize {
        self.hunks().iter().map(|hunk| hunk.body.len()).sum()
    }

    pub(crate) fn has_byte(&self, byte: u8) -> bool {
        self.hunks().iter().any(|hunk| memchr::memchr(byte, &hunk.body).is_some())
    }

    pub(crate) fn is_utf8(&self) -> bool {
        self.hunks().iter().all(|hunk| str::from_utf8(&hunk.body).is_ok())
    }

    /// Returns how secrets are masked in this file. If either the old or the new name is like `.env`, both
    /// sides are masked as an environment file.
    pub(crate) fn masking(&self) -> Masking {
        let mut maskings = self.entries().map(|entry| entry.path.masking());
        maskings.find(|it| *it == Masking::AllValues).unwrap_or(Masking::Secrets)
    }

    /// Returns a copy that has only the lines that exist on `side`.
    pub(crate) fn only_side(&self, side: Side) -> Self {
        self.rewritten(|line| line.number(side).map(|_| line.text.into()))
    }

    /// Returns a copy in which the secrets are masked. The copy has only the paths, modes and content. It
    /// drops everything that came from the complete files, such as the enclosing blocks.
    pub(crate) fn masked(&self) -> Self {
        let masks = self.masks();
        let masked = |hunk: &Hunk| {
            let mut masked = Hunk::empty(hunk.old.start, hunk.new.start);
            for line in hunk.lines() {
                let mask = masks.get(&(line.old, line.new));
                masked.push(line.sign(), mask.map_or(line.text, |it| it.text.as_bytes()));
                masked.body.extend(if line.lacks_newline { NO_NEWLINE } else { &[] });
            }
            masked
        };
        let content = match &self.content {
            Content::Text(hunks) => Content::Text(hunks.iter().map(masked).collect()),
            other => other.clone(),
        };
        Self::new(self.sides().clone(), content)
    }

    /// Returns the masked form of each line that contains a secret. This result is used both to build the
    /// model's prompt and to report leaked credentials, so the prompt and the report cannot disagree about a
    /// line.
    pub(crate) fn masks(&self) -> Masks {
        let mut texts = self
            .hunks()
            .iter()
            .flat_map(|hunk| [&hunk.surroundings.before, &hunk.body, &hunk.surroundings.after]);
        let masking = self.masking();
        if masking == Masking::Secrets
            && self.masked_lines.is_empty()
            && !texts.any(|text| secrets::may_mask(text))
        {
            return Masks::new();
        }
        let lines: Vec<_> = self.hunks().iter().flat_map(Hunk::rows).map(|row| row.line).collect();
        let known = |line: &Line<'_>| match self.masked_lines.get(line.text) {
            Some(masked) => format!("{masked}\n"),
            None => format!("{}\n", encoding::escaped(line.text)),
        };
        let text: String = lines.iter().map(known).collect();
        let masked = masking.text(&text);
        let masks = lines.iter().zip(masked.split('\n')).filter_map(|(line, shown)| {
            let kind = secrets::masked_kind(&encoding::escaped(line.text), shown)?;
            Some(((line.old, line.new), MaskedLine { text: shown.into(), kind }))
        });
        masks.collect()
    }

    /// Returns whether a hunk seems to start in the middle of a private key: the hunk is not at the top of
    /// the file, and its first line is a long run of base64.
    pub(crate) fn starts_inside_a_key(&self) -> bool {
        /// The minimum length of a full line of base64 in a private key, which usually has 64 characters.
        const MIN_LINE_BYTES: usize = 60;
        let is_key_line = |line: &Line<'_>| {
            let text = line.text.trim_ascii();
            text.len() >= MIN_LINE_BYTES
                && secrets::may_be_key_line(text)
                && text.split(u8::is_ascii_whitespace).count() <= 2
                && !text.iter().any(|byte| b".:(-_".contains(byte))
        };
        let below_the_top =
            self.hunks().iter().filter(|hunk| hunk.old.start.max(hunk.new.start) > 1);
        below_the_top.filter_map(|hunk| hunk.lines().next()).any(|first| is_key_line(&first))
    }

    /// Returns whether a hunk may show part of a private key or a value in a `.env` file.
    ///
    /// Such a secret can be recognised only from the complete file. If this returns `true` for a parsed
    /// patch, call [`mask_keys`](Self::mask_keys) or [`complete_from_content`](Self::complete_from_content)
    /// before the patch is reviewed.
    pub fn may_show_a_key(&self) -> bool {
        let mut lines = self.hunks().iter().flat_map(Hunk::lines);
        let is_env_file = self.masking() == Masking::AllValues;
        lines.any(|line| is_env_file || secrets::may_be_key_line(line.text))
    }
}

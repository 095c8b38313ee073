//! Builds a file's diff from its old and new content, and adds the context that only the complete file gives.

use std::{borrow::Cow, ops::Range};

use super::{
    BinaryKind, Content, Digest, FileDiff, FileMode, Hunk, Side, Sides,
    binary::{self, is_binary},
    classify,
    hunk::{NO_NEWLINE, Surroundings, split_lines},
    line_diff::{self, Edit},
};
use crate::{encoding, secrets::Masking};

/// The number of unchanged lines that are shown on each side of an edit, as in `git diff`.
const CONTEXT_LINES: usize = 3;
/// The maximum number of lines between a hunk and the start or end of its enclosing block.
const MAX_BLOCK_LINES: usize = 60;
/// The maximum size of the part of an enclosing block that precedes a hunk, and also of the part that follows
/// the hunk. A larger part is left out entirely.
const MAX_BLOCK_BYTES: usize = 4096;
/// The text that is in the note of every file that was decoded from UTF-16.
const UTF_16: &str = "UTF-16";

impl FileDiff {
    /// Creates the diff between a file's `old` and `new` content.
    ///
    /// Pass an empty slice for a side on which the file does not exist. UTF-16 content with a byte-order mark
    /// is decoded before it is compared. If the bytes of some lines spell words that decoding hides, those
    /// lines are repeated after the content, as a shell would read them.
    pub fn between(sides: Sides, old: &[u8], new: &[u8]) -> Self {
        let mut file = Self::new(sides, Content::Text(Vec::new()));
        let (identity, is_same) = (|| Digest::of_fields([old, new]), old == new);
        let new_bytes = new;
        let [old, new] = [old, new].map(|side| encoding::from_utf16_for(file.masking(), side));
        if [&old, &new].iter().any(|side| matches!(side, Cow::Owned(_))) {
            let name = |side: &Cow<'_, _>| {
                if matches!(side, Cow::Owned(_)) { UTF_16 } else { "not UTF-16" }
            };
            let was = file
                .entry(Side::Old)
                .and(file.entry(Side::New))
                .filter(|_| name(&old) != name(&new));
            file.notes
                .push(was.map_or(UTF_16.into(), |_| format!("{} -> {}", name(&old), name(&new))));
        }
        if let Some(last) = encoding::lines_before_shell_reading(new_bytes, &new) {
            file.notes.push(format!(
                "the file ends at line {last}, and is followed by some lines as a shell would read their bytes"
            ));
        }
        let (old, new) = (&*old, &*new);
        // If the change removes the "generated" notice (a comment such as `// @generated`), the file is
        // treated as hand-written.
        file.looked_generated = classify::has_generated_notice(old)
            && (file.entry(Side::New).is_none() || classify::has_generated_notice(new));
        if is_same {
            return file;
        }
        let has_compiled_name =
            classify::is_named_like_compiled_code(file.path()) && !binary::is_media(new);
        if is_binary(new) && (has_compiled_name || binary::is_compiled(new)) {
            file.compiled = Some(Digest::of(new));
        }
        // If text replaces a binary file, or a binary file replaces an LFS pointer, the old content is
        // ignored and all of the new content counts as added.
        let ignores_old_content = if is_binary(new) {
            binary::is_lfs_pointer(old)
        } else {
            is_binary(old) && !new.is_empty()
        };
        let old = if ignores_old_content { &[] } else { old };
        if !is_binary(old) && !is_binary(new) {
            file.content = Content::Text(file.compare_lines(old, new));
            return file;
        }
        let kind = if old.starts_with(b"#!") || new.starts_with(b"#!") {
            BinaryKind::Script
        } else if !old.is_empty() && !is_binary(old) {
            BinaryKind::WasText
        } else {
            BinaryKind::Data
        };
        if kind == BinaryKind::Data && !new.is_empty() {
            file.legible = file.embedded_text(old, new);
        }
        file.is_media = [old, new].iter().all(|side| side.is_empty() || binary::is_media(side));
        file.content = Content::Binary { kind, identity: identity() };
        file
    }

    /// Returns whether the old or the new content was decoded from UTF-16.
    pub(crate) fn is_utf16(&self) -> bool {
        self.notes.iter().any(|note| note.contains(UTF_16))
    }

    /// Returns the hash of the file's new content, if the change adds or replaces compiled code.
    pub(crate) fn compiled_code(&self) -> Option<Digest> {
        // With Git LFS, the diff shows only a pointer file, which contains the hash of the real content.
        let added = self.hunks().iter().flat_map(Hunk::lines).filter(|line| line.old.is_none());
        let mut lines = added.take_while(|_| classify::is_named_like_compiled_code(self.path()));
        self.compiled.or_else(|| {
            lines
                .find_map(|line| line.text.strip_prefix(b"oid sha256:"))
                .and_then(|hash| str::from_utf8(hash).ok()?.trim().parse().ok())
        })
    }

    fn compare_lines(&mut self, old: &[u8], new: &[u8]) -> Vec<Hunk> {
        self.record_masked_lines([old, new]);
        let (old_lines, new_lines) = (lines_of(old), lines_of(new));
        let edits = line_diff::edits(&old_lines, &new_lines);
        let mut hunks = group_into_hunks(&edits, &old_lines, &new_lines);
        add_enclosing_blocks(&mut hunks, &new_lines);
        hunks
    }

    /// Returns the changed lines of text inside a binary file.
    ///
    /// Files in a known binary format often contain harmless text, such as metadata. For such a file, text is
    /// returned only if the file is mostly text, is executable, or has no extension, which is typical of
    /// programs.
    fn embedded_text(&mut self, old: &[u8], new: &[u8]) -> Vec<Hunk> {
        let can_be_run =
            self.entry(Side::New).is_some_and(|entry| entry.mode == FileMode::Executable);
        let may_be_a_program = can_be_run || !self.path().lowercase_name().contains('.');
        let has_known_format = binary::has_known_format(new);
        if !binary::is_mostly_text(new) {
            let is_harmless = has_known_format && !may_be_a_program;
            return if is_harmless { Vec::new() } else { binary::legible_lines(old, new) };
        }
        let old_text = if binary::is_mostly_text(old) { old } else { &[] };
        if !has_known_format || new.len() <= binary::MAX_LEGIBLE_BYTES {
            // A shell ignores NUL bytes, and they would keep a secret from being recognised.
            let hunks =
                self.compare_lines(&binary::without_nul(old_text), &binary::without_nul(new));
            // Without NUL bytes, a secret in UTF-16 can run together with the bytes of the character before it.
            for (line, masked) in [old_text, new].map(|it| Masking::Secrets.lines_of(it)).concat() {
                let masked = encoding::escaped(&binary::without_nul(&masked)).into_owned();
                self.masked_lines.insert(binary::without_nul(&line), masked);
            }
            return hunks;
        }
        binary::legible_lines(old, new)
    }

    /// Completes a diff that was parsed from a patch, using the file's complete `new` content.
    ///
    /// This adds the information that [`FileDiff::between`] would have found:
    ///
    /// - It masks the secrets that a hunk shows only in part. This is required before a review whenever
    ///   [`may_show_a_key`](Self::may_show_a_key) returns `true`.
    /// - It records the block around each hunk, which gives the reviewer more context.
    /// - It detects a comment such as `// @generated`, which lets a generated file be excluded from the
    ///   review.
    pub fn complete_from_content(&mut self, new: &[u8]) {
        self.mask_keys(new);
        // The change itself may have added the "generated" notice. That is safe, because the file is excluded
        // from the review only if it also has the notice in the trusted commit (the tip of the base branch).
        self.looked_generated = classify::has_generated_notice(new);
        if let Content::Text(hunks) = &mut self.content {
            add_enclosing_blocks(hunks, &lines_of(new));
        }
    }

    /// Masks the secrets in a parsed patch that only the complete file reveals, such as the middle lines of a
    /// private key. `new` is the complete new content. Both sides of the diff are masked.
    ///
    /// Use this instead of [`complete_from_content`](Self::complete_from_content) if masking is all that you
    /// need.
    pub fn mask_keys(&mut self, new: &[u8]) {
        if self.may_show_a_key() {
            let old = reconstruct_old(self.hunks(), new);
            self.record_masked_lines([&old, new]);
        }
    }

    /// Records the masked form of every line that contains a secret, in the old and the new content.
    fn record_masked_lines(&mut self, sides: [&[u8]; 2]) {
        let masking = self.masking();
        for (line, masked) in sides.into_iter().flat_map(|side| masking.lines_of(side)) {
            self.masked_lines.insert(line, encoding::escaped(&masked).into());
        }
    }
}

fn lines_of(text: &[u8]) -> Vec<&[u8]> {
    let mut lines = Vec::with_capacity(memchr::memchr_iter(b'\n', text).count() + 1);
    lines.extend(split_lines(text));
    lines
}

/// Reconstructs the old content of a file by applying `hunks` in reverse to its `new` content.
fn reconstruct_old(hunks: &[Hunk], new: &[u8]) -> Vec<u8> {
    let lines = lines_of(new);
    let (mut old, mut at) = (Vec::new(), 0);
    for hunk in hunks {
        old.extend(lines.get(at..hunk.new.start as usize - 1).unwrap_or_default().concat());
        for line in hunk.lines().filter(|line| line.old.is_some()) {
            old.extend([line.text, b"\n"].concat());
        }
        at = hunk.new.end as usize - 1;
    }
    old.extend(lines.get(at..).unwrap_or_default().concat());
    old
}

/// Builds hunks from `edits`. Edits whose context lines would touch or overlap share a hunk.
fn group_into_hunks(edits: &[Edit], old: &[&[u8]], new: &[&[u8]]) -> Vec<Hunk> {
    let numbers = |range: Range<usize>| range.start as u32 + 1..range.end as u32 + 1;
    let runs = edits.chunk_by(|a, b| b.0.start - a.0.end <= 2 * CONTEXT_LINES);
    runs.map(|run| {
        let (first, last) = (&run[0], &run[run.len() - 1]);
        let lead = CONTEXT_LINES.min(first.0.start);
        let trail = CONTEXT_LINES.min(old.len() - last.0.end);
        let mut at = first.0.start - lead;
        let added = run.iter().flat_map(|(_, added)| &new[added.clone()]);
        let lines = old[at..last.0.end + trail].iter().chain(added);
        let mut body = Vec::with_capacity(lines.map(|line| line.len() + 1).sum());
        for (removed, added) in run {
            push_lines(&mut body, b' ', &old[at..removed.start]);
            push_lines(&mut body, b'-', &old[removed.clone()]);
            push_lines(&mut body, b'+', &new[added.clone()]);
            at = removed.end;
        }
        push_lines(&mut body, b' ', &old[at..at + trail]);
        Hunk {
            old: numbers(first.0.start - lead..last.0.end + trail),
            new: numbers(first.1.start - lead..last.1.end + trail),
            body,
            surroundings: Surroundings::default(),
        }
    })
    .collect()
}

/// Appends `lines` to a hunk's `body`, each prefixed with `sign` (`+`, `-` or a space).
fn push_lines(body: &mut Vec<u8>, sign: u8, lines: &[&[u8]]) {
    for line in lines {
        body.push(sign);
        body.extend_from_slice(line);
        if !line.ends_with(b"\n") {
            body.push(b'\n');
            body.extend_from_slice(NO_NEWLINE);
        }
    }
}

/// Stores the rest of the enclosing block in each hunk's `surroundings`. Blocks are found by indentation, so
/// this works for any language without a parser.
fn add_enclosing_blocks(hunks: &mut [Hunk], lines: &[&[u8]]) {
    let mut covered_until = 0;
    for index in 0..hunks.len() {
        let next = hunks.get(index + 1).map_or(lines.len(), |next| next.new.start as usize - 1);
        let hunk = &mut hunks[index];
        let (start, end) = (hunk.new.start as usize - 1, hunk.new.end as usize - 1);
        if covered_until > start || end > next || next > lines.len() {
            return;
        }
        let changed = hunk.lines().filter(|line| line.is_changed());
        let depth = changed.filter_map(|line| indent(line.text)).min().unwrap_or(0);
        let first_change = start + hunk.lines().take_while(|line| !line.is_changed()).count();
        let Some((top, outer, is_function)) = block_opener(lines, first_change, depth) else {
            covered_until = end;
            continue;
        };
        let reach = lines.len().min(end + MAX_BLOCK_LINES);
        let closer =
            (first_change..reach).find(|&at| indent(lines[at]).is_some_and(|i| i <= outer));
        let bottom =
            closer.map_or(reach, |at| at + usize::from(closes_block(lines[at]))).clamp(end, next);
        let small =
            |lines: &[&[u8]]| Some(lines.concat()).filter(|text| text.len() <= MAX_BLOCK_BYTES);
        hunk.surroundings = Surroundings {
            before: small(&lines[top.clamp(covered_until, start)..start]).unwrap_or_default(),
            after: small(&lines[end..bottom]).unwrap_or_default(),
            has_opener: top >= covered_until,
            is_function,
        };
        covered_until = bottom;
    }
}

/// Finds the first line of the function that contains `lines[at]`. If there is no such function, finds the
/// first line of the outermost block that starts within [`MAX_BLOCK_LINES`].
///
/// Only a line that is indented by fewer than `depth` bytes can open the block. Returns the opening line's
/// index, its indentation, and whether it opens a function.
fn block_opener(lines: &[&[u8]], at: usize, mut depth: usize) -> Option<(usize, usize, bool)> {
    /// A line that starts with one of these words does not open a function, even if it contains a `(`.
    const NON_FUNCTION_KEYWORDS: [&[u8]; 19] = [
        b"if", b"else", b"elif", b"for", b"while", b"loop", b"match", b"switch", b"case", b"try",
        b"except", b"with", b"let", b"where", b"import", b"from", b"require", b"const", b"var",
    ];
    let mut opener = None;
    for index in (at.saturating_sub(MAX_BLOCK_LINES)..at).rev() {
        let Some(outer) = indent(lines[index]).filter(|&outer| outer < depth) else { continue };
        let code = &lines[index][outer..];
        if closes_block(code) || code.starts_with(b"{") {
            continue;
        }
        let word = code.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').next();
        let is_signature =
            code.contains(&b'(') && !word.is_some_and(|word| NON_FUNCTION_KEYWORDS.contains(&word));
        (opener, depth) = (Some((index, outer, is_signature)), outer);
        if depth == 0 || is_signature {
            break;
        }
    }
    opener
}

/// Returns the number of leading whitespace bytes in `line`, or `None` if the line is blank.
fn indent(line: &[u8]) -> Option<usize> {
    line.iter().position(|byte| !byte.is_ascii_whitespace())
}

fn closes_block(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), [b'}' | b')' | b']', ..] | b"end" | b"fi" | b"done")
}

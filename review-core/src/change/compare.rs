//! Builds a file's diff from its two blobs.

use std::{borrow::Cow, ops::Range};

use super::{
    BinaryKind, Content, Digest, FileDiff, FileMode, Hunk, Side, Sides,
    binary::{self, is_binary},
    classify,
    hunk::{NO_NEWLINE, Surroundings, split_lines},
    line_diff::{self, Edit},
};
use crate::encoding;

/// Unchanged lines shown around an edit, as in `git diff`.
const CONTEXT_LINES: usize = 3;
/// How far from a hunk its enclosing block may begin or end.
const MAX_BLOCK_LINES: usize = 60;
const MAX_BLOCK_BYTES: usize = 4096;

impl FileDiff {
    /// Compares two blobs; an absent side is empty. UTF-16 with a byte-order mark is decoded.
    pub fn between(sides: Sides, old: &[u8], new: &[u8]) -> Self {
        let mut file = Self::new(sides, Content::Text(Vec::new()));
        let (identity, is_same) = (|| Digest::of_fields([old, new]), old == new);
        let (old, new) = (encoding::from_utf16(old), encoding::from_utf16(new));
        if [&old, &new].iter().any(|side| matches!(side, Cow::Owned(_))) {
            let name = |side: &Cow<'_, _>| {
                if matches!(side, Cow::Owned(_)) { "UTF-16" } else { "not UTF-16" }
            };
            let was = file
                .entry(Side::Old)
                .and(file.entry(Side::New))
                .filter(|_| name(&old) != name(&new));
            file.notes
                .push(was.map_or("UTF-16".into(), |_| format!("{} -> {}", name(&old), name(&new))));
        }
        let (old, new) = (&*old, &*new);
        // Taking the notice out makes it a file that people write.
        file.looked_generated = classify::has_generated_notice(old)
            && (file.entry(Side::New).is_none() || classify::has_generated_notice(new));
        if is_same {
            return file;
        }
        let is_named_so =
            classify::is_named_like_compiled_code(file.path()) && !binary::is_media(new);
        if is_binary(new) && (is_named_so || binary::is_compiled(new)) {
            file.compiled = Some(Digest::of(new));
        }
        // Text that replaces a binary can be read whole, as if it were new.
        let was_no_text = if is_binary(new) {
            binary::is_lfs_pointer(old)
        } else {
            is_binary(old) && !new.is_empty()
        };
        let old = if was_no_text { &[] } else { old };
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
            file.legible = file.text_within(old, new);
        }
        file.is_media = [old, new].iter().all(|side| side.is_empty() || binary::is_media(side));
        file.content = Content::Binary { kind, identity: identity() };
        file
    }

    /// Returns what stands for the compiled code that it adds or swaps, if it does.
    pub(crate) fn compiled_code(&self) -> Option<Digest> {
        // Git LFS stores the code elsewhere, and leaves its hash in the file.
        let added = self.hunks().iter().flat_map(Hunk::lines).filter(|line| line.old.is_none());
        let mut lines = added.take_while(|_| classify::is_named_like_compiled_code(self.path()));
        self.compiled.or_else(|| {
            lines
                .find_map(|line| line.text.strip_prefix(b"oid sha256:"))
                .and_then(|hash| str::from_utf8(hash).ok()?.trim().parse().ok())
        })
    }

    fn compare_lines(&mut self, old: &[u8], new: &[u8]) -> Vec<Hunk> {
        self.learn_secrets([old, new]);
        let (old_lines, new_lines) = (lines_of(old), lines_of(new));
        let edits = line_diff::edits(&old_lines, &new_lines);
        let mut hunks = group(&edits, &old_lines, &new_lines);
        surround(&mut hunks, &new_lines);
        hunks
    }

    /// The changed text of a binary file. A known format has text of its own, which is no code unless
    /// the file is little else, or can be run, or lacks an extension as programs do.
    fn text_within(&mut self, old: &[u8], new: &[u8]) -> Vec<Hunk> {
        let can_be_run =
            self.entry(Side::New).is_some_and(|entry| entry.mode == FileMode::Executable);
        let may_be_a_program = can_be_run || !self.path().lowercase_name().contains('.');
        let is_a_format = binary::has_known_format(new);
        if !binary::is_mostly_text(new) {
            let is_plain = is_a_format && !may_be_a_program;
            return if is_plain { Vec::new() } else { binary::legible_lines(old, new) };
        }
        let old_text = if binary::is_mostly_text(old) { old } else { &[] };
        if !is_a_format || new.len() <= binary::MAX_LEGIBLE_BYTES {
            return self.compare_lines(old_text, new);
        }
        binary::legible_lines(old, new)
    }

    /// Gives a parsed patch all that [`FileDiff::between`] learns from whole files.
    ///
    /// Of these, only [`mask_keys`](Self::mask_keys) cannot be done without. The others show the
    /// block around each hunk, and spare a generated file its review.
    pub fn study(&mut self, new: &[u8]) {
        self.mask_keys(new);
        // A notice that the change itself added does no harm: the trusted commit decides.
        self.looked_generated = classify::has_generated_notice(new);
        if let Content::Text(hunks) = &mut self.content {
            surround(hunks, &lines_of(new));
        }
    }

    /// Masks the lines of a parsed patch that lie inside a private key, on either side.
    pub fn mask_keys(&mut self, new: &[u8]) {
        if self.may_show_a_key() {
            let old = unpatch(self.hunks(), new);
            self.learn_secrets([&old, new]);
        }
    }

    fn learn_secrets(&mut self, sides: [&[u8]; 2]) {
        let masking = self.masking();
        self.masked_lines.extend(sides.into_iter().flat_map(|side| masking.lines_of(side)));
    }
}

fn lines_of(text: &[u8]) -> Vec<&[u8]> {
    let mut lines = Vec::with_capacity(memchr::memchr_iter(b'\n', text).count() + 1);
    lines.extend(split_lines(text));
    lines
}

/// The old file, from the `new` one and the hunks between them.
fn unpatch(hunks: &[Hunk], new: &[u8]) -> Vec<u8> {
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

fn group(edits: &[Edit], old: &[&[u8]], new: &[&[u8]]) -> Vec<Hunk> {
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

/// Finds each hunk's enclosing block by indentation, which needs no grammar.
fn surround(hunks: &mut [Hunk], lines: &[&[u8]]) {
    let mut shown = 0;
    for index in 0..hunks.len() {
        let next = hunks.get(index + 1).map_or(lines.len(), |next| next.new.start as usize - 1);
        let hunk = &mut hunks[index];
        let (start, end) = (hunk.new.start as usize - 1, hunk.new.end as usize - 1);
        if shown > start || end > next || next > lines.len() {
            return;
        }
        let changed = hunk.lines().filter(|line| line.is_changed());
        let depth = changed.filter_map(|line| indent(line.text)).min().unwrap_or(0);
        let first_change = start + hunk.lines().take_while(|line| !line.is_changed()).count();
        let Some((top, outer, is_function)) = block_opener(lines, first_change, depth) else {
            shown = end;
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
            before: small(&lines[top.clamp(shown, start)..start]).unwrap_or_default(),
            after: small(&lines[end..bottom]).unwrap_or_default(),
            has_opener: top >= shown,
            is_function,
        };
        shown = bottom;
    }
}

/// The index and indentation of the function that holds line `at`, or else of the outermost
/// block within reach, and which of the two it is.
fn block_opener(lines: &[&[u8]], at: usize, mut depth: usize) -> Option<(usize, usize, bool)> {
    const NO_FUNCTION: [&[u8]; 19] = [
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
            code.contains(&b'(') && !word.is_some_and(|word| NO_FUNCTION.contains(&word));
        (opener, depth) = (Some((index, outer, is_signature)), outer);
        if depth == 0 || is_signature {
            break;
        }
    }
    opener
}

/// `None` for a blank line.
fn indent(line: &[u8]) -> Option<usize> {
    line.iter().position(|byte| !byte.is_ascii_whitespace())
}

fn closes_block(line: &[u8]) -> bool {
    matches!(line.trim_ascii(), [b'}' | b')' | b']', ..] | b"end" | b"fi" | b"done")
}

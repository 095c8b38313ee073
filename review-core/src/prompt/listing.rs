//! Renders one file's diff with line numbers, as a reviewer sees it.

use std::{borrow::Cow, io::Write as _, ops::Range};

use super::{
    reindent::{self, Row},
    surrounding::SurroundingLines,
};
use crate::{
    change::{FileDiff, FileMode, Side, Sides, push_number},
    encoding,
    secrets::Masking,
    text::{self, CR_MARK},
};

/// Appended to the heading of each piece when a file's diff is split across prompts.
const PIECE_MARK: &str = ", in part";

/// The line that starts a run of consecutive lines. It needs no ranges, because every line has its number.
const RUN_MARK: &[u8] = b"@@\n";

/// The rendered diff of one file: a heading and numbered lines. Secrets in the lines are masked, and control
/// characters are escaped.
pub(super) struct Listing {
    pub(super) heading: String,
    pub(super) lines: String,
    /// Set if this listing is one piece of a larger listing that was split. The range says which rows of the
    /// larger listing this piece contains, counted from 0. These are not line numbers in the file.
    pub(super) piece: Option<Range<usize>>,
}

impl Listing {
    pub(super) fn new(file: &FileDiff, surrounding: &SurroundingLines) -> Self {
        let all_lines =
            || file.hunks().iter().flat_map(|hunk| hunk.lines()).filter(|line| !line.lacks_newline);
        let mixes_endings = file.has_byte(b'\r')
            && all_lines().any(|line| line.text.ends_with(b"\r"))
            && all_lines().any(|line| !line.text.ends_with(b"\r"));
        let ends = file
            .hunks()
            .last()
            .map(|hunk| hunk.range(Side::Old).end.max(hunk.range(Side::New).end));
        let last = ends.max(surrounding.lines.keys().next_back().copied()).unwrap_or(1);
        let mut writer = ListingWriter::new(surrounding, last.max(1).ilog10() as usize + 1);
        writer.out.reserve(file.size() + file.size() / 4);
        let (masks, mut unchanged) = (file.masks(), surrounding.lines.iter().peekable());
        for hunk in file.hunks() {
            let mut next = hunk.range(Side::New).start;
            let mut starts_a_run = true;
            while let Some((&number, text)) = unchanged.next_if(|(number, _)| **number < next) {
                writer.push_unchanged(number, text);
                starts_a_run = false;
            }
            for row in reindent::rows(hunk) {
                let place = next;
                next = row.line.new.map_or(next, |number| number.saturating_add(1));
                if !row.line.is_changed() && surrounding.hidden.contains(&place) {
                    continue;
                }
                if std::mem::take(&mut starts_a_run) || writer.next != place {
                    writer.start_run(place);
                }
                let masked = masks.get(&(row.line.old, row.line.new));
                let text = masked.map_or(row.line.text, |masked| masked.text.as_bytes());
                writer.push(&row, text, mixes_endings);
                writer.next = next;
            }
        }
        unchanged.for_each(|(&number, text)| writer.push_unchanged(number, text));
        writer.note_gap(u32::MAX);
        let mut lines = String::from_utf8(writer.out)
            .unwrap_or_else(|error| encoding::escaped(error.as_bytes()).into_owned());
        if let Cow::Owned(visible) = text::visible(&lines) {
            lines = visible;
        }
        Self { heading: heading(file), lines, piece: None }
    }

    /// Returns the number of bytes that [`Listing::push_block`] appends.
    pub(super) fn size(&self) -> usize {
        self.heading.len() + self.lines.len() + 2 * self.fence_bytes() + "diff\n\n\n\n".len()
    }

    /// Returns the number of backticks in the code fence: at least three, and more than any run of backticks
    /// in the listing.
    fn fence_bytes(&self) -> usize {
        text::longest_tick_run(&self.heading).max(text::longest_tick_run(&self.lines)).max(2) + 1
    }

    pub(super) fn is_piece(&self) -> bool {
        self.piece.is_some()
    }

    /// Appends the listing to `out`, inside a code fence that the listing's content cannot close.
    pub(super) fn push_block(&self, out: &mut String) {
        let fence = "`".repeat(self.fence_bytes());
        out.extend([&fence, "diff\n", &self.heading, "\n", &self.lines, &fence, "\n\n"]);
    }

    /// Splits the listing into pieces of at most `max_bytes`, between hunks where possible and otherwise
    /// between lines. A line that is too long for one piece is split too. Returns `None` if `max_bytes`
    /// leaves too little space after the heading.
    pub(super) fn split(self, max_bytes: usize) -> Option<Vec<Self>> {
        /// The minimum number of bytes that must be left for a piece's lines after its heading and code
        /// fence.
        const MIN_PIECE: usize = 16;
        if self.size() <= max_bytes {
            return Some(vec![self]);
        }
        let heading = format!("{}{PIECE_MARK}", self.heading);
        let overhead = self.size() - self.lines.len() + heading.len() - self.heading.len();
        // Reserve space for a `…` at the start of a piece and a newline at its end, which are needed if a
        // line is split.
        let step =
            max_bytes.checked_sub(overhead + "…\n".len()).filter(|&step| step >= MIN_PIECE)?;
        let (mut pieces, mut rest, mut mark, mut first) = (Vec::new(), &*self.lines, "", 0);
        while !rest.is_empty() {
            let window = &rest[..rest.floor_char_boundary(step)];
            let boundary =
                window.rfind("\n@@\n").filter(|&at| at > step / 4).or(window.rfind('\n'));
            let end =
                boundary.filter(|_| window.len() < rest.len()).map_or(window.len(), |at| at + 1);
            let ends_a_line = rest[..end].ends_with('\n');
            let lines = [mark, &rest[..end], if ends_a_line { "" } else { "\n" }].concat();
            let ended = rest[..end].matches('\n').count();
            let piece = Some(first..first + ended + usize::from(!ends_a_line));
            pieces.push(Self { heading: heading.clone(), lines, piece });
            first += ended;
            (rest, mark) = (&rest[end..], if ends_a_line { "" } else { "…" });
        }
        Some(pieces)
    }
}

/// Writes the lines of a listing.
struct ListingWriter<'a> {
    surrounding: &'a SurroundingLines,
    /// The width of the line number column.
    width: usize,
    out: Vec<u8>,
    /// The number, on the new side, of the line that would continue the current run of lines.
    next: u32,
}

impl<'a> ListingWriter<'a> {
    fn new(surrounding: &'a SurroundingLines, width: usize) -> Self {
        Self { surrounding, width, out: Vec::new(), next: 0 }
    }

    /// Marks the gap before a run that starts at `line` of the new side.
    fn start_run(&mut self, line: u32) {
        if self.note_gap(line) != Some(line.saturating_sub(1)) {
            self.out.extend_from_slice(RUN_MARK);
        }
    }

    /// Writes a note if the gap up to line `end` skips lines of the enclosing function or type. Returns the last
    /// line that the note names.
    fn note_gap(&mut self, end: u32) -> Option<u32> {
        let first = self.next;
        let cut = self.surrounding.blocks.iter().filter(|block| first > *block.start());
        let last = cut.map(|block| end.saturating_sub(1).min(*block.end())).max();
        let last = last.filter(|last| *last >= first)?;
        let _ = writeln!(self.out, "\\ lines {first}-{last} are not shown");
        Some(last)
    }

    /// Writes an unchanged line from outside the hunks. `number` is its line number after the change.
    fn push_unchanged(&mut self, number: u32, text: &str) {
        if self.next != number {
            self.start_run(number);
        }
        push_number(&mut self.out, number, self.width);
        self.out.extend([b"  ", text.as_bytes(), b"\n"].concat());
        self.next = number + 1;
    }

    /// Writes one row of a hunk, with `text` as its content. If `marks_endings` is set, a carriage return at
    /// the end of the line is shown as a visible symbol.
    fn push(&mut self, Row { line, old_line, note }: &Row<'_>, text: &[u8], marks_endings: bool) {
        if let Some(note) = note {
            let _ = writeln!(self.out, "\\ {note}");
        }
        let sign = if old_line.is_some() { b'~' } else { line.sign() };
        push_number(&mut self.out, line.new.or(line.old).unwrap_or(0), self.width);
        self.out.extend([b' ', sign]);
        self.out.extend_from_slice(text.strip_suffix(b"\r").unwrap_or(text));
        if marks_endings && text.ends_with(b"\r") {
            self.out.extend_from_slice(CR_MARK.encode_utf8(&mut [0; 4]).as_bytes());
        }
        self.out.push(b'\n');
        if line.lacks_newline {
            self.out.extend_from_slice(b"\\ No newline at end of file\n");
        }
    }
}

/// Returns the index, counted from 0, of the row that shows `line` of `side` in the listing of `file`. The
/// index assumes that the listing has only the hunks, without any `SurroundingLines`.
pub(super) fn position(file: &FileDiff, side: Side, line: u32) -> Option<usize> {
    let mut rows = file.hunks().iter().flat_map(|hunk| {
        let lines = reindent::rows(hunk).into_iter().flat_map(|Row { line, old_line, note }| {
            let number = line.number(side).or(old_line.and_then(|old_line| old_line.number(side)));
            [note.map(|_| None), Some(number), line.lacks_newline.then_some(None)]
        });
        [None].into_iter().chain(lines.flatten())
    });
    rows.position(|number| number == Some(line))
}

fn heading(file: &FileDiff) -> String {
    format!("file: {} ({})", file.path(), status(file))
}

/// Describes what happened to `file` in a few words, such as `added` or `renamed from a.rs`.
pub(super) fn status(file: &FileDiff) -> String {
    let mut notes = vec![match (file.sides(), file.renamed_from()) {
        (Sides::Added(_), _) => "added".into(),
        (Sides::Deleted(_), _) => "deleted".into(),
        (_, Some(old)) => format!("renamed from {old}"),
        (_, None) => "modified".into(),
    }];
    let mut kinds: Vec<_> = file.entries().map(|entry| entry.mode).collect();
    kinds.dedup();
    if kinds != [FileMode::Regular] {
        let name = |mode| match mode {
            FileMode::Regular => "regular file",
            FileMode::Executable => "executable",
            FileMode::Symlink => "symlink",
            FileMode::Submodule => "submodule",
        };
        notes.push(kinds.into_iter().map(name).collect::<Vec<_>>().join(" -> "));
    }
    notes.extend(
        (file.masking() == Masking::AllValues)
            .then(|| "every value is masked, whether or not it is secret".into()),
    );
    notes.extend_from_slice(&file.notes);
    notes.join(", ")
}

//! One file's diff, with line numbers, as a reviewer sees it.

use std::{borrow::Cow, io::Write as _, ops::Range};

use super::{
    around::Around,
    reindent::{self, Row},
};
use crate::{
    change::{FileDiff, FileMode, Hunk, Side, Sides, push_number},
    encoding,
    secrets::Masking,
    text::{self, CR_MARK},
};

const PIECE_MARK: &str = ", in part";

/// A heading and the numbered lines under it, safe to put in a fence.
pub(super) struct Listing {
    pub(super) heading: String,
    pub(super) lines: String,
    /// Which lines of the whole listing it has, if it is a piece of one.
    pub(super) piece: Option<Range<usize>>,
}

impl Listing {
    pub(super) fn new(file: &FileDiff, around: &Around) -> Self {
        let all_lines =
            || file.hunks().iter().flat_map(|hunk| hunk.lines()).filter(|line| !line.lacks_newline);
        let mixes_endings = file.has_byte(b'\r')
            && all_lines().any(|line| line.text.ends_with(b"\r"))
            && all_lines().any(|line| !line.text.ends_with(b"\r"));
        let ends = file
            .hunks()
            .last()
            .map(|hunk| hunk.range(Side::Old).end.max(hunk.range(Side::New).end));
        let last = ends.max(around.lines.keys().next_back().copied()).unwrap_or(1);
        let mut page = Page::new(around, last.max(1).ilog10() as usize + 1);
        page.out.reserve(file.size() + file.size() / 4);
        let (masks, mut unchanged) = (file.masks(), around.lines.iter().peekable());
        // How far the old numbers are ahead of the new ones, below the last hunk so far.
        let mut offset = 0;
        for hunk in file.hunks() {
            let (old, new) = (hunk.range(Side::Old), hunk.range(Side::New));
            offset = old.start.wrapping_sub(new.start);
            let mut follows_a_hunk = true;
            while let Some((&number, text)) = unchanged.next_if(|(number, _)| **number < new.start)
            {
                page.push_unchanged(number, offset, text);
                follows_a_hunk = false;
            }
            if follows_a_hunk || page.new.end != new.start {
                page.begin(old.start, new.start);
            }
            for row in reindent::rows(hunk) {
                let masked = masks.get(&(row.line.old, row.line.new));
                let text = masked.map_or(row.line.text, |masked| masked.text.as_bytes());
                page.push(&row, text, mixes_endings);
            }
            (page.old.end, page.new.end, offset) =
                (old.end, new.end, old.end.wrapping_sub(new.end));
        }
        unchanged.for_each(|(&number, text)| page.push_unchanged(number, offset, text));
        page.begin(u32::MAX, u32::MAX);
        let mut lines = String::from_utf8(page.out)
            .unwrap_or_else(|error| encoding::escaped(error.as_bytes()).into_owned());
        if let Cow::Owned(visible) = text::visible(&lines) {
            lines = visible;
        }
        Self { heading: heading(file), lines, piece: None }
    }

    /// The size of what [`Listing::push_block`] adds.
    pub(super) fn size(&self) -> usize {
        self.heading.len() + self.lines.len() + 2 * self.fence_bytes() + "diff\n\n\n\n".len()
    }

    fn fence_bytes(&self) -> usize {
        text::longest_tick_run(&self.heading).max(text::longest_tick_run(&self.lines)).max(2) + 1
    }

    pub(super) fn is_piece(&self) -> bool {
        self.piece.is_some()
    }

    /// Adds it to `out`, in a fence that it cannot close.
    pub(super) fn push_block(&self, out: &mut String) {
        let fence = "`".repeat(self.fence_bytes());
        out.extend([&fence, "diff\n", &self.heading, "\n", &self.lines, &fence, "\n\n"]);
    }

    /// Pieces of at most `room` bytes, cut between hunks where possible, else between lines.
    /// `None` if not even the heading fits.
    pub(super) fn split(self, room: usize) -> Option<Vec<Self>> {
        const MIN_PIECE: usize = 16;
        if self.size() <= room {
            return Some(vec![self]);
        }
        let heading = format!("{}{PIECE_MARK}", self.heading);
        let overhead = self.size() - self.lines.len() + heading.len() - self.heading.len();
        // Each piece may need a mark at its start and a newline at its end.
        let step = room.checked_sub(overhead + "…\n".len()).filter(|&step| step >= MIN_PIECE)?;
        let (mut pieces, mut rest, mut mark, mut first) = (Vec::new(), &*self.lines, "", 0);
        while !rest.is_empty() {
            let window = &rest[..rest.floor_char_boundary(step)];
            let boundary = window.rfind("\n@@ ").filter(|&at| at > step / 4).or(window.rfind('\n'));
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

/// Runs of consecutive lines, each under a header that counts them.
struct Page<'a> {
    around: &'a Around,
    /// That of a line's number.
    width: usize,
    out: Vec<u8>,
    /// The run that is being written, and the lines that it covers.
    run: Vec<u8>,
    old: Range<u32>,
    new: Range<u32>,
}

impl<'a> Page<'a> {
    fn new(around: &'a Around, width: usize) -> Self {
        Self { around, width, out: Vec::new(), run: Vec::new(), old: 0..0, new: 0..0 }
    }

    /// Ends the run, and begins one at these lines.
    fn begin(&mut self, old: u32, new: u32) {
        if !self.run.is_empty() {
            Hunk::push_header(&mut self.out, &self.old, &self.new);
            self.out.append(&mut self.run);
            let first = self.new.end;
            let cut = self.around.blocks.iter().filter(|block| first > *block.start());
            let last = cut.map(|block| (new - 1).min(*block.end())).max();
            if let Some(last) = last.filter(|last| *last >= first) {
                let _ = writeln!(self.out, "\\ lines {first}-{last} of this block are not shown");
            }
        }
        (self.old, self.new) = (old..old, new..new);
    }

    fn push_unchanged(&mut self, number: u32, offset: u32, text: &str) {
        if self.new.end != number {
            self.begin(number.wrapping_add(offset).max(1), number);
        }
        push_number(&mut self.run, number, self.width);
        self.run.extend([b"  ", text.as_bytes(), b"\n"].concat());
        (self.old.end, self.new.end) = (self.old.end.saturating_add(1), number + 1);
    }

    fn push(&mut self, Row { line, was, note }: &Row<'_>, text: &[u8], marks_endings: bool) {
        if let Some(note) = note {
            let _ = writeln!(self.run, "\\ {note}");
        }
        let sign = if was.is_some() { b'~' } else { line.sign() };
        push_number(&mut self.run, line.new.or(line.old).unwrap_or(0), self.width);
        self.run.extend([b' ', sign]);
        self.run.extend_from_slice(text.strip_suffix(b"\r").unwrap_or(text));
        if marks_endings && text.ends_with(b"\r") {
            self.run.extend_from_slice(CR_MARK.encode_utf8(&mut [0; 4]).as_bytes());
        }
        self.run.push(b'\n');
        if line.lacks_newline {
            self.run.extend_from_slice(b"\\ No newline at end of file\n");
        }
    }
}

/// Where `line` of `side` stands in `file`'s listing with nothing around it, counted from 0.
pub(super) fn position(file: &FileDiff, side: Side, line: u32) -> Option<usize> {
    let mut rows = file.hunks().iter().flat_map(|hunk| {
        let lines = reindent::rows(hunk).into_iter().flat_map(|Row { line, was, note }| {
            let number = line.number(side).or(was.and_then(|was| was.number(side)));
            [note.map(|_| None), Some(number), line.lacks_newline.then_some(None)]
        });
        [None].into_iter().chain(lines.flatten())
    });
    rows.position(|number| number == Some(line))
}

fn heading(file: &FileDiff) -> String {
    format!("file: {} ({})", file.path(), status(file))
}

/// What happened to `file`, in a few words.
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

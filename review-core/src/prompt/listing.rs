//! One file's diff, with line numbers, as a reviewer sees it.

use crate::{
    change::{FileDiff, FileMode, Side, Sides, split_lines},
    reviewer::secrets,
    text,
};

/// Ends a CRLF line, in a diff that has LF lines too.
pub(crate) const CR_MARK: char = '␍';

const PIECE_MARK: &str = ", in part";

/// A heading and the numbered lines under it, safe to put in a fence.
pub(super) struct Listing {
    pub(super) heading: String,
    pub(super) lines: String,
}

impl Listing {
    pub(super) fn new(file: &FileDiff, with_surroundings: bool) -> Self {
        let all_lines =
            || file.hunks().iter().flat_map(|hunk| hunk.lines()).filter(|line| !line.lacks_newline);
        let mixes_endings = all_lines().any(|line| line.text.ends_with(b"\r"))
            && all_lines().any(|line| !line.text.ends_with(b"\r"));
        let width =
            file.hunks().last().map_or(1, |hunk| hunk.range(Side::New).end.ilog10() as usize + 1);
        let mut out = Vec::new();
        let row = |out: &mut Vec<u8>, number: Option<u32>, sign: u8, line: &[u8]| {
            push_number(out, number, width);
            out.extend([b' ', sign]);
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            let line = file.masked_lines.get(line).map_or(line, String::as_bytes);
            out.extend_from_slice(line.strip_suffix(b"\r").unwrap_or(line));
            if mixes_endings && line.ends_with(b"\r") {
                out.extend_from_slice(CR_MARK.encode_utf8(&mut [0; 4]).as_bytes());
            }
            out.push(b'\n');
        };
        for hunk in file.hunks() {
            out.extend_from_slice(hunk.header().as_bytes());
            let range = hunk.range(Side::New);
            let (before, after) = match with_surroundings {
                true => (&hunk.surroundings.before[..], &hunk.surroundings.after[..]),
                false => Default::default(),
            };
            for (line, number) in
                split_lines(before).zip(range.start - split_lines(before).count() as u32..)
            {
                row(&mut out, Some(number), b'=', line);
            }
            for line in hunk.lines() {
                let sign = match (line.old, line.new) {
                    (None, _) => b'+',
                    (_, None) => b'-',
                    _ => b' ',
                };
                row(&mut out, line.new, sign, line.text);
                if line.lacks_newline {
                    out.extend_from_slice(b"\\ No newline at end of file\n");
                }
            }
            for (line, number) in split_lines(after).zip(range.end..) {
                row(&mut out, Some(number), b'=', line);
            }
        }
        let lines = String::from_utf8(out)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        Self { heading: heading(file), lines: text::visible(&secrets::mask(&lines)).into_owned() }
    }

    /// The size of [`Listing::block`].
    pub(super) fn size(&self) -> usize {
        let fence =
            text::longest_tick_run(&self.heading).max(text::longest_tick_run(&self.lines)).max(2)
                + 1;
        self.heading.len() + self.lines.len() + 2 * fence + "diff\n\n\n\n".len()
    }

    pub(super) fn is_piece(&self) -> bool {
        self.heading.ends_with(PIECE_MARK)
    }

    pub(super) fn block(&self) -> String {
        text::fenced("diff", &[&self.heading, "\n", &self.lines].concat()) + "\n"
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
        let (mut pieces, mut rest, mut mark) = (Vec::new(), &*self.lines, "");
        while !rest.is_empty() {
            let window = &rest[..rest.floor_char_boundary(step)];
            let boundary = window.rfind("\n@@ ").filter(|&at| at > step / 4).or(window.rfind('\n'));
            let end =
                boundary.filter(|_| window.len() < rest.len()).map_or(window.len(), |at| at + 1);
            let ends_a_line = rest[..end].ends_with('\n');
            let lines = [mark, &rest[..end], if ends_a_line { "" } else { "\n" }].concat();
            pieces.push(Self { heading: heading.clone(), lines });
            (rest, mark) = (&rest[end..], if ends_a_line { "" } else { "…" });
        }
        Some(pieces)
    }
}

/// The number and text of each added line, in both of the forms that a reviewer may be shown.
pub(crate) fn added_rows(file: &FileDiff) -> impl Iterator<Item = (u32, String)> {
    [false, true].into_iter().flat_map(|with_surroundings| {
        let added = |row: &str| {
            let (number, text) = row.trim_start().split_once(" +")?;
            Some((number.parse().ok()?, text.to_owned()))
        };
        Listing::new(file, with_surroundings).lines.lines().filter_map(added).collect::<Vec<_>>()
    })
}

fn heading(file: &FileDiff) -> String {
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
    format!("file: {} ({})", file.path(), notes.join(", "))
}

/// Right-aligned, and without `write!`, as it runs for every line of the diff.
fn push_number(out: &mut Vec<u8>, number: Option<u32>, width: usize) {
    let (mut digits, mut start) = ([b' '; 10], 10);
    let mut left = number.unwrap_or(0);
    while left > 0 {
        start -= 1;
        digits[start] = b'0' + (left % 10) as u8;
        left /= 10;
    }
    out.extend_from_slice(&digits[start.min(10 - width)..]);
}

//! Splits a change that is too large for one request.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use super::{
    Context,
    around::{self, Around},
    data,
    listing::{self, Listing},
    syntax_context::SyntaxContext,
};
use crate::{
    change::{FileDiff, RepoPath},
    finding::Finding,
    report::Omitted,
};

const LEGEND: &str = include_str!("legend.md");
/// The most that a part is told about the others.
const MAX_INDEX_BYTES: usize = 8000;

/// The files, or pieces of files, that one request covers.
#[derive(Debug)]
pub(crate) struct Part {
    pub(crate) paths: BTreeSet<RepoPath>,
    /// The files that it has only some lines of.
    pieces: Vec<(RepoPath, Range<usize>)>,
    /// Its context, which every role gets.
    pub(super) opening: Arc<str>,
}

/// The limits that parts have to keep.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Layout {
    pub(crate) max_diff_bytes: usize,
    pub(crate) max_parts: usize,
    /// What the model's context leaves for a whole prompt.
    pub(crate) max_prompt_bytes: usize,
    /// The most that follows a part's opening.
    pub(crate) closing_bytes: usize,
}

type Piece<'a> = (&'a FileDiff, Listing);

impl Part {
    /// Whether it has the piece of `file` in which `finding` starts.
    pub(crate) fn shows(&self, file: &FileDiff, finding: &Finding) -> bool {
        let position = finding.line.and_then(|line| listing::position(file, finding.side, line));
        let mut pieces = self.pieces.iter().filter(|(path, _)| path == file.path());
        position.is_some_and(|position| pieces.any(|(_, lines)| lines.contains(&position)))
    }
}

impl Layout {
    /// Lays `files` out in parts. Those that find no place are added to `omitted`, as unreviewed.
    pub(crate) fn parts(
        &self,
        files: &[&FileDiff],
        context: Context<'_>,
        omitted: &mut Vec<Omitted>,
    ) -> Vec<Part> {
        let list_bytes = MAX_INDEX_BYTES.min(self.max_prompt_bytes.min(self.max_diff_bytes) / 32);
        let listed = context.files(list_bytes);
        let known = omitted.len();
        let overhead = context.render(&listed, list_bytes / 2, omitted, known).len()
            + LEGEND.len()
            + self.closing_bytes;
        let for_model = self.max_prompt_bytes.saturating_sub(overhead);
        let mut room = self.max_diff_bytes.min(for_model);
        let listings: Vec<_> =
            files.iter().map(|&file| (file, Listing::new(file, &Around::default()))).collect();
        let index_bytes = MAX_INDEX_BYTES.min(room / 8);
        let packed = if size(&listings) <= room {
            vec![listings]
        } else {
            // Where there is a choice of size, the whole request stays inside the budget.
            let whole = self
                .max_diff_bytes
                .saturating_sub(overhead + index_bytes + 400)
                .max(self.max_diff_bytes / 2);
            room = whole.min(for_model.saturating_sub(index_bytes + 400));
            self.pack(listings, room, omitted)
        };

        // Files that packing left out share the index's room, as no other was kept for them.
        let (mut named, mut taken) = (known, 0);
        for left_out in &omitted[known..] {
            let bytes = left_out.path.to_string().len() + left_out.reason.len() + ": \n".len();
            if named > known && taken + bytes > index_bytes / 2 {
                break;
            }
            (named, taken) = (named + 1, taken + bytes);
        }
        let (head, index_bytes) = (
            context.render(&listed, list_bytes / 2, omitted, named),
            index_bytes.saturating_sub(taken),
        );
        let paths: Vec<BTreeSet<_>> = packed
            .iter()
            .map(|pieces| pieces.iter().map(|(file, _)| file.path().clone()).collect())
            .collect();
        let parts = packed.into_iter().enumerate().filter(|(_, pieces)| !pieces.is_empty());
        parts
            .map(|(index, pieces)| {
                let mut opening =
                    [&head, &*describe_others(index, &paths, index_bytes), LEGEND].concat();
                let cut = pieces.iter().filter_map(|(file, listing)| {
                    Some((file.path().clone(), listing.piece.clone()?))
                });
                let cut = cut.collect();
                push_diff(&mut opening, pieces, context.syntax_context, room);
                Part { paths: paths[index].clone(), pieces: cut, opening: opening.into() }
            })
            .collect()
    }

    fn pack<'a>(
        &self,
        listings: Vec<Piece<'a>>,
        room: usize,
        omitted: &mut Vec<Omitted>,
    ) -> Vec<Vec<Piece<'a>>> {
        let mut leave_out = |file: &FileDiff, reason: String| {
            omitted.push(Omitted { path: file.path().clone(), reason, excluded: false })
        };
        let mut files = Vec::new();
        for (file, listing) in listings {
            match listing.split(room) {
                Some(pieces) => {
                    files.push((file, pieces.iter().map(Listing::size).collect::<Vec<_>>(), pieces))
                }
                None => leave_out(
                    file,
                    "max_diff_bytes or the model's context is too small for any of it".into(),
                ),
            }
        }
        // Related files, such as a module and its test, go side by side.
        files.sort_by_cached_key(|(file, ..)| grouping_key(file.path()));

        let mut largest_first: Vec<_> = (0..files.len()).collect();
        largest_first
            .sort_by_cached_key(|&index| std::cmp::Reverse(files[index].1.iter().sum::<usize>()));
        let mut rank = vec![0; files.len()];
        largest_first.iter().enumerate().for_each(|(place, &index)| rank[index] = place);
        let fits_without = |dropped: usize| {
            let sizes = files
                .iter()
                .zip(&rank)
                .filter(|(_, rank)| **rank >= dropped)
                .flat_map(|((_, sizes, _), _)| sizes);
            let mut packer = Packer::new(room);
            sizes.filter(|&&size| packer.needs_another(size)).count() <= self.max_parts
        };
        let dropped =
            (0..files.len()).collect::<Vec<_>>().partition_point(|&dropped| !fits_without(dropped));

        let (mut parts, mut packer) = (Vec::<Vec<_>>::new(), Packer::new(room));
        for ((file, sizes, pieces), rank) in files.into_iter().zip(rank) {
            if rank < dropped {
                leave_out(
                    file,
                    format!(
                        "the change does not fit in max_parts ({}), and this is among its largest files",
                        self.max_parts
                    ),
                );
                continue;
            }
            for (size, piece) in sizes.into_iter().zip(pieces) {
                match (packer.needs_another(size), parts.last_mut()) {
                    (false, Some(part)) => part.push((file, piece)),
                    _ => parts.push(vec![(file, piece)]),
                }
            }
        }
        parts
    }
}

/// Fills one part after another.
struct Packer {
    room: usize,
    left: usize,
}

impl Packer {
    fn new(room: usize) -> Self {
        Self { room, left: 0 }
    }

    fn needs_another(&mut self, size: usize) -> bool {
        let is_full = size > self.left;
        self.left = if is_full { self.room } else { self.left }.saturating_sub(size);
        is_full
    }
}

fn size(pieces: &[Piece<'_>]) -> usize {
    pieces.iter().map(|(_, listing)| listing.size()).sum()
}

/// A path without the words that only say whether it is source or test.
fn grouping_key(path: &RepoPath) -> String {
    const NEUTRAL: [&str; 9] =
        ["src", "lib", "main", "test", "tests", "spec", "specs", "include", ""];
    let path = path.to_string_lossy().to_ascii_lowercase();
    let words = path.split(['/', '.', '_', '-']).filter(|word| !NEUTRAL.contains(word));
    // No path has a NUL, and it sorts first, so these compare word by word.
    Vec::from_iter(words).join("\0")
}

/// Adds the diff, with as much of the code around it as `room` leaves space for.
fn push_diff(
    out: &mut String,
    pieces: Vec<Piece<'_>>,
    syntax_context: &SyntaxContext,
    room: usize,
) {
    let used = size(&pieces);
    let mut spare = room.saturating_sub(used);
    let whole = pieces.iter().filter(|(_, listing)| !listing.is_piece()).map(|(file, _)| *file);
    let (arounds, related) = around::choose(&Vec::from_iter(whole), syntax_context, used, spare);
    spare -= related.len();
    out.reserve(used + related.len());
    let mut arounds = arounds.into_iter();
    for (file, mut listing) in pieces {
        let around = if listing.is_piece() { None } else { arounds.next() };
        if let Some(around) =
            around.filter(|around| !around.lines.is_empty() || !around.blocks.is_empty())
        {
            let wider = Listing::new(file, &around);
            if let Some(left) = (spare + listing.size()).checked_sub(wider.size()) {
                (spare, listing) = (left, wider);
            }
        }
        listing.push_block(out);
    }
    out.push_str(&related);
}

fn describe_others(this: usize, parts: &[BTreeSet<RepoPath>], max_bytes: usize) -> String {
    if parts.len() == 1 {
        return String::new();
    }
    let share = max_bytes / (parts.len() - 1);
    let mut index = String::new();
    for (number, paths) in (1..).zip(parts).filter(|&(number, _)| number != this + 1) {
        let mut line = format!("part {number}:");
        let mut named = 0;
        for name in paths.iter().map(|path| format!(" {path}")) {
            if line.len() + name.len() + 20 > share && named > 0 {
                line += &format!(" and {} more", paths.len() - named);
                break;
            }
            (line, named) = (line + &name, named + 1);
        }
        if index.len() + line.len() > max_bytes {
            index += "[the other parts are not listed]\n";
            break;
        }
        index += &(line + "\n");
    }
    format!(
        "## Part {} of {}\n\nThe change is split. Review the diff below; other reviewers have the rest, so do not report \
         as missing what may be there:\n\n{}\n",
        this + 1,
        parts.len(),
        data(&index)
    )
}

//! Splits a change that is too large for one request into parts, and renders the start of each part's prompt,
//! up to and including the diff.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use super::{
    Context,
    context::MAX_LISTED_PATHS,
    fence_as_data,
    listing::{self, Listing},
    surrounding::{self, SurroundingLines},
    syntax_context::SyntaxContext,
};
use crate::{
    change::{FileDiff, RepoPath},
    finding::Finding,
    report::Omitted,
};

/// The text that tells the model how to read the numbered diff.
const LEGEND: &str = include_str!("legend.md");
/// The maximum size of each file list in a prompt: the list of changed files, and the index of the files in
/// the other parts.
const MAX_INDEX_BYTES: usize = 8000;

/// The files, or pieces of files, that one request covers.
#[derive(Debug)]
pub(crate) struct Part {
    pub(crate) paths: BTreeSet<RepoPath>,
    /// The files that are split across several parts. Each range says which rows of the file's [`Listing`]
    /// (its rendered diff) are in this part.
    pieces: Vec<(RepoPath, Range<usize>)>,
    /// The rendered context, including the diff. Every role's prompt for this part starts with it.
    pub(super) opening: Arc<str>,
}

/// The size limits for splitting a change into parts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PartLimits {
    pub(crate) max_diff_bytes: usize,
    pub(crate) max_parts: usize,
    /// The maximum size of a complete prompt, which follows from the model's context window.
    pub(crate) max_prompt_bytes: usize,
    /// The space to reserve for the text after the diff: the guidance and the rules for the answer.
    pub(crate) closing_bytes: usize,
}

/// A changed file, and all or part of its rendered diff.
type Piece<'a> = (&'a FileDiff, Listing);

impl Part {
    /// Returns whether `file` is split across parts and this part contains the first line of `finding`.
    pub(crate) fn shows(&self, file: &FileDiff, finding: &Finding) -> bool {
        let position = finding.line.and_then(|line| listing::position(file, finding.side, line));
        let mut pieces = self.pieces.iter().filter(|(path, _)| path == file.path());
        position.is_some_and(|position| pieces.any(|(_, lines)| lines.contains(&position)))
    }
}

impl PartLimits {
    /// Distributes `files` over parts. Files that do not fit are added to `omitted` with `excluded: false`,
    /// so they count as unreviewed and make the review incomplete.
    pub(crate) fn parts(
        &self,
        files: &[&FileDiff],
        context: Context<'_>,
        omitted: &mut Vec<Omitted>,
    ) -> Vec<Part> {
        let list_bytes = MAX_INDEX_BYTES.min(self.max_prompt_bytes.min(self.max_diff_bytes) / 32);
        let listed = context.files(list_bytes);
        let already_omitted = omitted.len();
        let overhead = context.render(&listed, list_bytes / 2, omitted, already_omitted).len()
            + LEGEND.len()
            + self.closing_bytes;
        let model_bytes_left = self.max_prompt_bytes.saturating_sub(overhead);
        let mut max_bytes = self.max_diff_bytes.min(model_bytes_left);
        let listings: Vec<_> = files
            .iter()
            .map(|&file| (file, Listing::new(file, &SurroundingLines::default())))
            .collect();
        let index_bytes = MAX_INDEX_BYTES.min(max_bytes / 8);
        let packed = if size(&listings) <= max_bytes {
            vec![listings]
        } else {
            // The change must be split anyway. So size the parts to keep each complete prompt within
            // `max_diff_bytes`, but leave at least half of that limit for the diff.
            let preferred_bytes = self
                .max_diff_bytes
                .saturating_sub(overhead + index_bytes + 400)
                .max(self.max_diff_bytes / 2);
            max_bytes = preferred_bytes.min(model_bytes_left.saturating_sub(index_bytes + 400));
            self.pack(listings, max_bytes, omitted)
        };

        // No space was reserved for naming the files that `pack` left out, so their names take space from
        // `index_bytes`, which is meant for listing the files in the other parts.
        let (mut named, mut taken) = (already_omitted, 0);
        for left_out in &omitted[already_omitted..] {
            let bytes = left_out.path.to_string().len() + left_out.reason.len() + ": \n".len();
            if named > already_omitted && taken + bytes > index_bytes / 2 {
                break;
            }
            (named, taken) = (named + 1, taken + bytes);
        }
        // A list of the changed files would only repeat the headings of a diff that is shown in one piece.
        let is_repeated = packed.len() == 1
            && context.incremental.is_none()
            && packed[0].len() + named.min(MAX_LISTED_PATHS) >= context.change.diff.files().len();
        let listed = if is_repeated { &[][..] } else { &listed };
        let (head, index_bytes) = (
            context.render(listed, list_bytes / 2, omitted, named),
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
                push_diff(&mut opening, pieces, context.syntax_context, max_bytes);
                Part { paths: paths[index].clone(), pieces: cut, opening: opening.into() }
            })
            .collect()
    }

    /// Packs the listings into parts of at most `max_bytes` each, splitting a file if necessary. If more than
    /// `max_parts` parts would be needed, the largest files are moved to `omitted`.
    fn pack<'a>(
        &self,
        listings: Vec<Piece<'a>>,
        max_bytes: usize,
        omitted: &mut Vec<Omitted>,
    ) -> Vec<Vec<Piece<'a>>> {
        let mut leave_out = |file: &FileDiff, reason: String| {
            omitted.push(Omitted { path: file.path().clone(), reason, excluded: false })
        };
        let mut files = Vec::new();
        for (file, listing) in listings {
            match listing.split(max_bytes) {
                Some(pieces) => {
                    files.push((file, pieces.iter().map(Listing::size).collect::<Vec<_>>(), pieces))
                }
                None => leave_out(
                    file,
                    "max_diff_bytes or the model's context is too small for any of it".into(),
                ),
            }
        }
        // Sort related files next to each other, such as a module and its test.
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
            let mut packer = Packer::new(max_bytes);
            sizes.filter(|&&size| packer.starts_new_part(size)).count() <= self.max_parts
        };
        let dropped =
            (0..files.len()).collect::<Vec<_>>().partition_point(|&dropped| !fits_without(dropped));

        let (mut parts, mut packer) = (Vec::<Vec<_>>::new(), Packer::new(max_bytes));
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
                match (packer.starts_new_part(size), parts.last_mut()) {
                    (false, Some(part)) => part.push((file, piece)),
                    _ => parts.push(vec![(file, piece)]),
                }
            }
        }
        parts
    }
}

/// Decides where each new part starts, as pieces are added in order.
struct Packer {
    max_bytes: usize,
    bytes_left: usize,
}

impl Packer {
    fn new(max_bytes: usize) -> Self {
        Self { max_bytes, bytes_left: 0 }
    }

    /// Adds a piece of `size` bytes, and returns whether the piece starts a new part.
    fn starts_new_part(&mut self, size: usize) -> bool {
        let is_full = size > self.bytes_left;
        self.bytes_left =
            if is_full { self.max_bytes } else { self.bytes_left }.saturating_sub(size);
        is_full
    }
}

fn size(pieces: &[Piece<'_>]) -> usize {
    pieces.iter().map(|(_, listing)| listing.size()).sum()
}

/// Returns a sort key that is the same for a source file and its test. The key is the path without words such
/// as `src` and `test`.
fn grouping_key(path: &RepoPath) -> String {
    /// The words in which the paths of a source file and its test typically differ. The empty word comes from
    /// adjacent separators, as in `__tests__`.
    const IGNORED_WORDS: [&str; 9] =
        ["src", "lib", "main", "test", "tests", "spec", "specs", "include", ""];
    let path = path.to_string_lossy().to_ascii_lowercase();
    let words = path.split(['/', '.', '_', '-']).filter(|word| !IGNORED_WORDS.contains(word));
    // NUL cannot occur in a path and sorts before every other character, so the keys compare word by word.
    Vec::from_iter(words).join("\0")
}

/// Appends the diffs of `pieces` to `out`, with as much unchanged code (enclosing functions, definitions and
/// callers) as fits in `max_bytes`.
fn push_diff(
    out: &mut String,
    pieces: Vec<Piece<'_>>,
    syntax_context: &SyntaxContext,
    max_bytes: usize,
) {
    let used = size(&pieces);
    let mut spare = max_bytes.saturating_sub(used);
    let (split, unsplit): (Vec<_>, Vec<_>) = pieces.iter().partition(|(_, it)| it.is_piece());
    let [split, unsplit] = [split, unsplit].map(|it| Vec::from_iter(it.iter().map(|it| it.0)));
    let (surroundings_by_file, related) =
        surrounding::choose(&unsplit, &split, syntax_context, used, spare);
    spare -= related.len();
    out.reserve(used + related.len());
    let mut surroundings_by_file = surroundings_by_file.into_iter();
    for (file, mut listing) in pieces {
        let surrounding = if listing.is_piece() { None } else { surroundings_by_file.next() };
        if let Some(surrounding) = surrounding.filter(|it| !it.is_empty()) {
            let expanded = Listing::new(file, &surrounding);
            if let Some(left) = (spare + listing.size()).checked_sub(expanded.size()) {
                (spare, listing) = (left, expanded);
            }
        }
        listing.push_block(out);
    }
    out.push_str(&related);
}

/// Renders a section that lists the files in the other parts, for the prompt of the part at index `this`.
/// Returns an empty string if there is only one part.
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
        fence_as_data(&index)
    )
}

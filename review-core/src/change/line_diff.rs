//! Compares two lists of lines. The edits match those of `git diff`, except for very large changes, where
//! git's algorithm could take minutes and a faster approximation is used.

use std::{collections::HashMap, ops::Range};

use gix_imara_diff::{Algorithm, Diff, InternedInput};

/// The exact algorithm (`myers`) is fast enough if the changed region has at most this many lines.
const FEW_LINES: usize = 10_000;
/// In a region of more than `FEW_LINES` lines, the exact algorithm (`myers`) is still fast enough if at most
/// this many lines differ.
const FEW_DIFFERENCES: usize = 4000;
/// The maximum number of lines from each side that the approximation compares at once.
const WINDOW: usize = 500;

/// A range of old lines and the range of new lines that replaces it, as indexes from 0. Either may be empty.
pub(crate) type Edit = (Range<usize>, Range<usize>);

type Lines<'a> = &'a [&'a [u8]];

/// Returns the edits that turn `old` into `new`, in order.
pub(crate) fn edits(old: Lines<'_>, new: Lines<'_>) -> Vec<Edit> {
    if old == new {
        Vec::new()
    } else if old.is_empty() || new.is_empty() {
        vec![(0..old.len(), 0..new.len())]
    } else {
        approximate_edits_if_large(old, new).unwrap_or_else(|| myers(old, new))
    }
}

/// Runs git's default diff: Myers's algorithm, followed by the heuristic that aligns edits with indentation.
fn myers(old: Lines<'_>, new: Lines<'_>) -> Vec<Edit> {
    let mut input = InternedInput::default();
    input.reserve(old.len() as u32, new.len() as u32);
    input.update_before(old.iter().copied());
    input.update_after(new.iter().copied());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    let indexes = |lines: Range<u32>| lines.start as usize..lines.end as usize;
    diff.hunks().map(|hunk| (indexes(hunk.before), indexes(hunk.after))).collect()
}

/// Returns edits from `old` to `new` that are correct but may not be minimal. Returns `None` if the change is
/// small enough for the exact algorithm.
fn approximate_edits_if_large(old: Lines<'_>, new: Lines<'_>) -> Option<Vec<Edit>> {
    let size = |(removed, added): &Edit| removed.len() + added.len();
    let region = Some(trimmed(old, new, (0..old.len(), 0..new.len())))
        .filter(|region| size(region) > FEW_LINES)?;
    let (mut gaps, mut from) = (Vec::new(), (region.0.start, region.1.start));
    for (at_old, at_new) in
        anchors(old, new, &region).into_iter().chain([(region.0.end, region.1.end)])
    {
        gaps.extend(
            Some(trimmed(old, new, (from.0..at_old, from.1..at_new))).filter(|gap| size(gap) > 0),
        );
        from = (at_old + 1, at_new + 1);
    }
    let is_costly = gaps.iter().map(size).sum::<usize>() > FEW_DIFFERENCES;
    is_costly.then(|| gaps.into_iter().flat_map(|gap| diff_in_windows(old, new, gap)).collect())
}

/// Shrinks an edit by dropping the lines that its two sides have in common at the start and at the end.
fn trimmed(old: Lines<'_>, new: Lines<'_>, (removed, added): Edit) -> Edit {
    let (old_part, new_part) = (&old[removed.clone()], &new[added.clone()]);
    let head = old_part.iter().zip(new_part).take_while(|(a, b)| a == b).count();
    let tail = old_part[head..]
        .iter()
        .rev()
        .zip(new_part[head..].iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    (removed.start + head..removed.end - tail, added.start + head..added.end - tail)
}

/// Returns the old and new indexes of lines that are treated as unchanged, as in patience diff. They are the
/// longest sequence of lines that occur exactly once on each side and in the same order.
fn anchors(old: Lines<'_>, new: Lines<'_>, (removed, added): &Edit) -> Vec<(usize, usize)> {
    // For each line: its count on the old side, its count on the new side, and its index on the old side.
    let mut seen = HashMap::<_, (u8, u8, usize)>::with_capacity(removed.len());
    for at in removed.clone() {
        let (in_old, _, place) = seen.entry(old[at]).or_default();
        (*in_old, *place) = (in_old.saturating_add(1), at);
    }
    for line in &new[added.clone()] {
        seen.entry(line).and_modify(|(_, in_new, _)| *in_new = in_new.saturating_add(1));
    }
    let unique = |at: usize| {
        seen.get(new[at]).filter(|found| (found.0, found.1) == (1, 1)).map(|found| (found.2, at))
    };
    let pairs: Vec<_> = added.clone().filter_map(unique).collect();

    // Find the longest increasing subsequence. `ends[n]` is the last pair of the best sequence of length
    // `n + 1`, and `before[i]` is the pair that precedes pair `i` in its sequence.
    let (mut ends, mut before) = (Vec::<usize>::new(), Vec::with_capacity(pairs.len()));
    for (index, pair) in pairs.iter().enumerate() {
        let length = ends.partition_point(|&end| pairs[end].0 < pair.0);
        before.push(length.checked_sub(1).map(|shorter| ends[shorter]));
        match ends.get_mut(length) {
            Some(end) => *end = index,
            None => ends.push(index),
        }
    }
    let run = std::iter::successors(ends.last().copied(), |&index| before[index]);
    let mut run: Vec<_> = run.map(|index| pairs[index]).collect();
    run.reverse();
    run
}

/// Compares a large region in windows of at most [`WINDOW`] lines, which keeps the time linear.
fn diff_in_windows(old: Lines<'_>, new: Lines<'_>, (mut removed, mut added): Edit) -> Vec<Edit> {
    let mut edits = Vec::new();
    while !removed.is_empty() && !added.is_empty() && removed.len() + added.len() > 2 {
        let window = |lines: &Range<usize>| lines.start..lines.end.min(lines.start + WINDOW);
        let (old_part, new_part) = (window(&removed), window(&added));
        let shifted = |lines: Range<usize>, by: usize| lines.start + by..lines.end + by;
        let mut found: Vec<_> = myers(&old[old_part.clone()], &new[new_part.clone()])
            .into_iter()
            .map(|(before, after)| {
                (shifted(before, old_part.start), shifted(after, new_part.start))
            })
            .collect();
        // An edit at the end of the window may exist only because the window cut the lines off. So the next
        // window starts at that edit and compares it again.
        let is_at_window_end = |(a, b): &mut Edit| {
            (a.end, b.end) == (old_part.end, new_part.end)
                && (a.start - old_part.start) + (b.start - new_part.start) >= WINDOW
        };
        (removed.start, added.start) = found
            .pop_if(is_at_window_end)
            .map_or((old_part.end, new_part.end), |(a, b)| (a.start, b.start));
        edits.extend(found);
    }
    edits.extend(Some(trimmed(old, new, (removed, added))).filter(|(a, b)| a.len() + b.len() > 0));
    edits
}

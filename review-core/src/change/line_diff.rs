//! The line diff. Its edits are those of `git diff`, unless finding those could take minutes.

use std::{collections::HashMap, ops::Range};

use gix_imara_diff::{Algorithm, Diff, InternedInput};

/// Up to this many lines, or this many that differ, any algorithm is quick.
const FEW_LINES: usize = 10_000;
const FEW_DIFFERENCES: usize = 4000;
/// The most lines of each side that are compared at once.
const WINDOW: usize = 500;

/// Old lines that were replaced by new lines, as indexes from 0. Either range may be empty.
pub(crate) type Edit = (Range<usize>, Range<usize>);

type Lines<'a> = &'a [&'a [u8]];

/// The edits that turn `old` into `new`, in order.
pub(crate) fn edits(old: Lines<'_>, new: Lines<'_>) -> Vec<Edit> {
    if old == new {
        Vec::new()
    } else if old.is_empty() || new.is_empty() {
        vec![(0..old.len(), 0..new.len())]
    } else {
        edits_if_costly(old, new).unwrap_or_else(|| myers(old, new))
    }
}

/// Git's default: Myers's algorithm, with each edit slid to where the indentation suggests.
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

/// The edits from `old` to `new`, where the usual algorithm could be slow. They are right, but may
/// not be the fewest.
fn edits_if_costly(old: Lines<'_>, new: Lines<'_>) -> Option<Vec<Edit>> {
    let size = |(removed, added): &Edit| removed.len() + added.len();
    let whole = Some(trimmed(old, new, (0..old.len(), 0..new.len())))
        .filter(|whole| size(whole) > FEW_LINES)?;
    let (mut gaps, mut from) = (Vec::new(), (whole.0.start, whole.1.start));
    for (at_old, at_new) in
        anchors(old, new, &whole).into_iter().chain([(whole.0.end, whole.1.end)])
    {
        gaps.extend(
            Some(trimmed(old, new, (from.0..at_old, from.1..at_new))).filter(|gap| size(gap) > 0),
        );
        from = (at_old + 1, at_new + 1);
    }
    let is_costly = gaps.iter().map(size).sum::<usize>() > FEW_DIFFERENCES;
    is_costly.then(|| gaps.into_iter().flat_map(|gap| by_windows(old, new, gap)).collect())
}

/// `edit` without the lines that both sides start and end with.
fn trimmed(old: Lines<'_>, new: Lines<'_>, (removed, added): Edit) -> Edit {
    let (was, is) = (&old[removed.clone()], &new[added.clone()]);
    let head = was.iter().zip(is).take_while(|(a, b)| a == b).count();
    let tail =
        was[head..].iter().rev().zip(is[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    (removed.start + head..removed.end - tail, added.start + head..added.end - tail)
}

/// The longest run, in order, of the lines that each side has just once.
fn anchors(old: Lines<'_>, new: Lines<'_>, (removed, added): &Edit) -> Vec<(usize, usize)> {
    // How often each side has a line, and where the old one does.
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

    // The end of the best run of each length, and what comes before each pair in its run.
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

fn by_windows(old: Lines<'_>, new: Lines<'_>, (mut removed, mut added): Edit) -> Vec<Edit> {
    let mut edits = Vec::new();
    while !removed.is_empty() && !added.is_empty() && removed.len() + added.len() > 2 {
        let window = |lines: &Range<usize>| lines.start..lines.end.min(lines.start + WINDOW);
        let (was, is) = (window(&removed), window(&added));
        let shifted = |lines: Range<usize>, by: usize| lines.start + by..lines.end + by;
        let mut found: Vec<_> = myers(&old[was.clone()], &new[is.clone()])
            .into_iter()
            .map(|(before, after)| (shifted(before, was.start), shifted(after, is.start)))
            .collect();
        // The next window starts with any edit at this one's end, as the cut alone may have caused
        // it.
        let is_the_cut = |(a, b): &mut Edit| {
            (a.end, b.end) == (was.end, is.end)
                && (a.start - was.start) + (b.start - is.start) >= WINDOW
        };
        (removed.start, added.start) =
            found.pop_if(is_the_cut).map_or((was.end, is.end), |(a, b)| (a.start, b.start));
        edits.extend(found);
    }
    edits.extend(Some(trimmed(old, new, (removed, added))).filter(|(a, b)| a.len() + b.len() > 0));
    edits
}

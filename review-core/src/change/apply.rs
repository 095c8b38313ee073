//! Applies a file's hunks the way `git apply` does: a hunk applies where all of its context lines match, even
//! if those lines have moved.

use super::{FileDiff, Hunk, Line, split_lines};

/// The maximum distance, in lines, between the position in a hunk's header and the place where it applies.
const MAX_OFFSET: usize = 10_000;

impl FileDiff {
    /// Applies the hunks to the `old` content, and returns the new content.
    ///
    /// `budget` is the number of bytes that may still be compared, and is reduced by the work done. Returns
    /// `None` if a hunk does not apply or if the budget runs out.
    pub(crate) fn apply(&self, old: &[u8], budget: &mut usize) -> Option<Vec<u8>> {
        *budget = budget.checked_sub(old.len())?;
        let lines = Vec::from_iter(split_lines(old));
        let (mut new, mut next, mut offset) = (Vec::new(), 0, 0);
        for hunk in self.hunks() {
            let stated = hunk.old.start as usize - 1;
            let start = hunk.find(&lines, stated.saturating_add_signed(offset), next, budget)?;
            offset = start as isize - stated as isize;
            new.extend(lines[next..start].iter().copied().flatten());
            next = start;
            for line in hunk.lines() {
                match (line.old, line.new) {
                    (Some(_), Some(_)) => new.extend(lines[next]),
                    (None, _) => new.extend(line.text.iter().chain(line_ending(&line))),
                    (_, None) => {}
                }
                next += usize::from(line.old.is_some());
            }
        }
        new.extend(lines[next..].iter().copied().flatten());
        Some(new)
    }
}

impl Hunk {
    /// Returns the index in `lines` at which this hunk applies. The match nearest to `expected` wins, and no
    /// match may start before `min_start`. The bytes compared are subtracted from `budget`.
    fn find(
        &self,
        lines: &[&[u8]],
        expected: usize,
        min_start: usize,
        budget: &mut usize,
    ) -> Option<usize> {
        let all = Vec::from_iter(self.lines());
        let old = Vec::from_iter(all.iter().filter(|line| line.old.is_some()));
        let last = lines.len().checked_sub(old.len())?;
        // Git omits context only at the start or end of a file. So a hunk without leading context is tried
        // only at the start, and a hunk without trailing context only at the end.
        let (around, max_offset) = match (all.first()?.is_changed(), all.last()?.is_changed()) {
            (false, false) => (expected, MAX_OFFSET),
            (true, false) => (0, 0),
            (false, true) => (last, 0),
            (true, true) => (expected, 0),
        };
        let near = (0..=max_offset).flat_map(|by| [around.checked_sub(by), around.checked_add(by)]);
        for start in near.flatten() {
            let candidate = if (min_start..=last).contains(&start) { &lines[start..] } else { &[] };
            let same = candidate
                .iter()
                .zip(&old)
                .take_while(|(found, line)| is_same_line(found, line.text));
            let (count, bytes) =
                same.fold((0, 1), |(count, bytes), (it, _)| (count + 1, bytes + it.len()));
            *budget = budget.checked_sub(bytes)?;
            if count == old.len() && (min_start..=last).contains(&start) {
                return Some(start);
            }
        }
        None
    }
}

fn line_ending(line: &Line<'_>) -> &'static [u8] {
    if line.lacks_newline { b"" } else { b"\n" }
}

/// Compares two lines and ignores their line endings, because email does not preserve line endings.
fn is_same_line(found: &[u8], wanted: &[u8]) -> bool {
    fn without_ending(line: &[u8]) -> &[u8] {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line)
    }
    without_ending(found) == without_ending(wanted)
}

//! Applies a file's hunks as `git apply` does: where their context is whole, however far it moved.

use super::{FileDiff, Hunk, Line, split_lines};

/// How far from its stated line a hunk is looked for.
const MAX_OFFSET: usize = 10_000;

impl FileDiff {
    /// What its hunks make of `old`. `None` if one of them does not fit, or if that takes more
    /// than is left of `effort`, which counts bytes.
    pub(crate) fn apply(&self, old: &[u8], effort: &mut usize) -> Option<Vec<u8>> {
        *effort = effort.checked_sub(old.len())?;
        let lines = Vec::from_iter(split_lines(old));
        let (mut new, mut next, mut offset) = (Vec::new(), 0, 0);
        for hunk in self.hunks() {
            let stated = hunk.old.start as usize - 1;
            let start = hunk.find(&lines, stated.saturating_add_signed(offset), next, effort)?;
            offset = start as isize - stated as isize;
            new.extend(lines[next..start].iter().copied().flatten());
            next = start;
            for line in hunk.lines() {
                match (line.old, line.new) {
                    (Some(_), Some(_)) => new.extend(lines[next]),
                    (None, _) => new.extend(line.text.iter().chain(end_of(&line))),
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
    /// The index of its first line: the nearest to `expected` that is not before `least`.
    fn find(
        &self,
        lines: &[&[u8]],
        expected: usize,
        least: usize,
        effort: &mut usize,
    ) -> Option<usize> {
        let all = Vec::from_iter(self.lines());
        let old = Vec::from_iter(all.iter().filter(|line| line.old.is_some()));
        let last = lines.len().checked_sub(old.len())?;
        // A hunk with no context above or below is tried only at that end of the file, as git
        // leaves context out nowhere else.
        let (around, reach) = match (all.first()?.is_changed(), all.last()?.is_changed()) {
            (false, false) => (expected, MAX_OFFSET),
            (true, false) => (0, 0),
            (false, true) => (last, 0),
            (true, true) => (expected, 0),
        };
        let near = (0..=reach).flat_map(|by| [around.checked_sub(by), around.checked_add(by)]);
        for start in near.flatten() {
            let there = if (least..=last).contains(&start) { &lines[start..] } else { &[] };
            let same = there.iter().zip(&old).take_while(|(found, line)| is_same(found, line.text));
            let (count, bytes) =
                same.fold((0, 1), |(count, bytes), (it, _)| (count + 1, bytes + it.len()));
            *effort = effort.checked_sub(bytes)?;
            if count == old.len() && (least..=last).contains(&start) {
                return Some(start);
            }
        }
        None
    }
}

fn end_of(line: &Line<'_>) -> &'static [u8] {
    if line.lacks_newline { b"" } else { b"\n" }
}

/// Compares two lines without their ends, which mail does not keep.
fn is_same(found: &[u8], wanted: &[u8]) -> bool {
    fn bare(line: &[u8]) -> &[u8] {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line)
    }
    bare(found) == bare(wanted)
}

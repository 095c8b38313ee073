//! Where a forge takes an inline comment.

use std::{collections::HashMap, ops::Range};

use crate::change::{Diff, Hunk, RepoPath, Side};

/// The lines on which a forge takes a comment: each hunk's old and new range, by file.
#[derive(Debug, Default)]
pub struct Anchors(HashMap<RepoPath, Vec<[Range<u32>; 2]>>);

impl Anchors {
    /// Lets comments go on the lines of `hunks`, in the file `path`.
    pub fn insert(&mut self, path: RepoPath, hunks: &[Hunk]) {
        let ranges = hunks.iter().map(|hunk| [Side::Old, Side::New].map(|side| hunk.range(side)));
        self.0.insert(path, ranges.collect());
    }

    /// Whether one hunk shows both lines.
    pub(crate) fn spans(&self, path: &RepoPath, side: Side, first: u32, last: u32) -> bool {
        let mut ranges = self
            .0
            .get(path)
            .into_iter()
            .flatten()
            .map(|hunk| &hunk[usize::from(side == Side::New)]);
        str::from_utf8(path.as_bytes()).is_ok()
            && ranges.any(|range| range.contains(&first) && range.contains(&last))
    }
}

/// Lets comments go on every line that the diff shows.
impl From<&Diff> for Anchors {
    fn from(diff: &Diff) -> Self {
        let mut anchors = Self::default();
        diff.files().iter().for_each(|file| anchors.insert(file.path().clone(), file.hunks()));
        anchors
    }
}

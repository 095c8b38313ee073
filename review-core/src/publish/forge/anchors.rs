//! Records the lines on which a forge accepts an inline comment.

use std::{collections::HashMap, ops::Range};

use crate::change::{Diff, Hunk, RepoPath, Side};

/// The lines on which a forge accepts an inline comment. For each file, it stores the old and the new line
/// range of every hunk.
#[derive(Debug, Default)]
pub struct Anchors(HashMap<RepoPath, Vec<[Range<u32>; 2]>>);

impl Anchors {
    /// Allows comments on the lines of `hunks` in the file `path`. This replaces any hunks that were
    /// inserted for the file before.
    pub fn insert(&mut self, path: RepoPath, hunks: &[Hunk]) {
        let ranges = hunks.iter().map(|hunk| [Side::Old, Side::New].map(|side| hunk.range(side)));
        self.0.insert(path, ranges.collect());
    }

    /// Returns whether a comment can cover the lines `first` to `last`. Both lines must be in the same
    /// hunk, and the path must be valid UTF-8.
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

/// Allows comments on every line that the diff shows.
impl From<&Diff> for Anchors {
    fn from(diff: &Diff) -> Self {
        let mut anchors = Self::default();
        // Git takes a UTF-16 file for binary, so a forge shows no lines of it.
        for file in diff.files().iter().filter(|file| !file.is_utf16()) {
            anchors.insert(file.path().clone(), file.hunks());
        }
        anchors
    }
}

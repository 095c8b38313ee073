//! What a reviewer is told of a change that has been reviewed before.

use std::{collections::HashSet, fmt::Write as _};

use super::{around::Around, data, listing::Listing};
use crate::{
    change::{CommitId, FileDiff, RepoPath},
    secrets,
};

/// The files that an earlier review still answers for, and what has happened to the others.
#[derive(Debug)]
pub(crate) struct Revisit {
    pub(crate) from: CommitId,
    pub(crate) carried: HashSet<RepoPath>,
    /// From that review's new side to this one's.
    pub(crate) edits: Vec<FileDiff>,
}

impl Revisit {
    /// The edits take at most `room` bytes. The diff shows their result in any case.
    pub(super) fn render(&self, mut room: usize) -> String {
        let mut out = String::from(include_str!("revisit.md"));
        let mut left_out = String::new();
        for file in &self.edits {
            let mut block = String::new();
            Listing::new(file, &Around::default()).push_block(&mut block);
            match room.checked_sub(block.len()) {
                Some(rest) => (room, out) = (rest, out + &secrets::mask(&block)),
                None => left_out += &format!("{}\n", file.path()),
            }
        }
        if !left_out.is_empty() {
            let _ =
                writeln!(out, "The edits to these are too long to show:\n\n{}", data(&left_out));
        }
        out
    }
}

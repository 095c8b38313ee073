//! What a model is told of the edits since an earlier review.

use std::fmt::Write as _;

use super::{around::Around, data, listing::Listing};
use crate::{change::FileDiff, ledger::IncrementalReview, secrets};

/// The edits take at most `room` bytes. The diff shows their result in any case.
pub(super) fn render(incremental: &IncrementalReview, room: usize) -> String {
    String::from(include_str!("incremental.md")) + &edits(&incremental.edits, room)
}

/// Lists as many of `files` as fit in `room` bytes, and names the others.
pub(super) fn edits<'a>(files: impl IntoIterator<Item = &'a FileDiff>, mut room: usize) -> String {
    let (mut out, mut left_out) = (String::new(), String::new());
    for file in files {
        let mut block = String::new();
        Listing::new(file, &Around::default()).push_block(&mut block);
        match room.checked_sub(block.len()) {
            Some(rest) => (room, out) = (rest, out + &secrets::mask(&block)),
            None => left_out += &format!("{}\n", file.path()),
        }
    }
    if !left_out.is_empty() {
        let _ = writeln!(out, "The edits to these are too long to show:\n\n{}", data(&left_out));
    }
    out
}

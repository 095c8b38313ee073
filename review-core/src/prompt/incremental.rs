//! Renders the edits that were made since an earlier review.

use std::fmt::Write as _;

use super::{fence_as_data, listing::Listing, surrounding::SurroundingLines};
use crate::{change::FileDiff, ledger::IncrementalReview, secrets};

/// Renders the section about the edits since the earlier review. The edits take at most `max_bytes`. It is
/// safe to leave some edits out, because the prompt also has the diff of the whole change, which shows the
/// resulting code.
pub(super) fn render(incremental: &IncrementalReview, max_bytes: usize) -> String {
    String::from(include_str!("incremental.md")) + &edits(&incremental.edits, max_bytes)
}

/// Renders the diffs of as many `files` as fit in `max_bytes`, and lists the other files by name.
pub(super) fn edits<'a>(
    files: impl IntoIterator<Item = &'a FileDiff>,
    mut max_bytes: usize,
) -> String {
    let (mut out, mut left_out) = (String::new(), String::new());
    for file in files {
        let mut block = String::new();
        Listing::new(file, &SurroundingLines::default()).push_block(&mut block);
        match max_bytes.checked_sub(block.len()) {
            Some(rest) => (max_bytes, out) = (rest, out + &secrets::mask(&block)),
            None => left_out += &format!("{}\n", file.path()),
        }
    }
    if !left_out.is_empty() {
        let _ = writeln!(
            out,
            "The edits to these are too long to show:\n\n{}",
            fence_as_data(&left_out)
        );
    }
    out
}

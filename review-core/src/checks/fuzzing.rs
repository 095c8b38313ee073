//! The fuzzers' way into the parsers of this module.

use super::{
    credentials::{self, Credential},
    whole_file::Search,
};

/// Searches `bytes` as a file that is too large for memory, with windows so small that a short input fills
/// several. Panics if that misses or misplaces `token`, which is once in `bytes`, on a line of its own.
pub fn streamed_file(bytes: &[u8], chunk_bytes: usize, token: &str) {
    let line = |found: Vec<Credential>| {
        found.into_iter().find(|it| it.parts.iter().any(|part| part == token)).map(|it| it.line)
    };
    let mut search = Search::<144, 48>::default();
    bytes.chunks(chunk_bytes).for_each(|chunk| search.push(chunk));
    let streamed = line(search.finish());
    let whole = line(credentials::in_text(&String::from_utf8_lossy(bytes)));
    assert!(whole.is_none() || streamed == whole);
}

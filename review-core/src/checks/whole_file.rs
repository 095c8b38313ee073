//! Searches a file of any size for credentials. The file is streamed, and only a window of it is held in
//! memory.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, PoisonError},
};

use encoding_rs::{Decoder, Encoding, UTF_8};

use super::credentials::{self, Credential};
use crate::{
    change::RepoPath,
    secrets,
    snapshot::{Snapshot, SourceError, Tree},
};

/// The number of bytes of a file that are collected in memory before they are searched.
const WINDOW_BYTES: usize = 1 << 20;
/// The number of bytes by which consecutive windows overlap. It exceeds the size of the longest private key.
const OVERLAP_BYTES: usize = 32 << 10;

/// Returns the distinct credentials in the file at `path`.
pub(super) async fn search(
    snapshot: &dyn Snapshot,
    tree: Tree,
    path: &RepoPath,
) -> Result<Vec<Credential>, SourceError> {
    let search = Arc::new(Mutex::new(<Search>::default()));
    let shared = Arc::clone(&search);
    let visit = move |chunk: &[u8]| {
        let mut search = shared.lock().unwrap_or_else(PoisonError::into_inner);
        chunk.chunks(OVERLAP_BYTES).for_each(|chunk| search.push(chunk));
    };
    snapshot.version_control().stream(tree, path, Arc::new(visit)).await?;
    Ok(std::mem::take(&mut *search.lock().unwrap_or_else(PoisonError::into_inner)).finish())
}

/// The state of a search through one file, which arrives in chunks. `WINDOW` must be at least three times
/// `OVERLAP`.
#[derive(Default)]
pub(super) struct Search<const WINDOW: usize = WINDOW_BYTES, const OVERLAP: usize = OVERLAP_BYTES> {
    /// Whether the first two bytes have been checked for a byte-order mark.
    has_started: bool,
    /// For a UTF-16 file, the decoder and a second search of the bytes as they are. Decoding would hide a
    /// credential that was appended as ASCII.
    utf16: Option<(Decoder, Box<Self>)>,
    window: Vec<u8>,
    lines_before_window: u32,
    found: Vec<Credential>,
}

impl<const WINDOW: usize, const OVERLAP: usize> Search<WINDOW, OVERLAP> {
    pub(super) fn push(&mut self, chunk: &[u8]) {
        match &mut self.utf16 {
            Some((decoder, undecoded)) => {
                undecoded.push(chunk);
                let capacity = decoder.max_utf8_buffer_length(chunk.len()).unwrap_or_default();
                let mut text = String::with_capacity(capacity);
                _ = decoder.decode_to_string(chunk, &mut text, false);
                self.window.extend_from_slice(text.as_bytes());
            }
            None => self.window.extend_from_slice(chunk),
        }
        if !self.has_started && self.window.len() >= 2 {
            self.has_started = true;
            if let Some((encoding, _)) = Encoding::for_bom(&self.window).filter(|it| it.0 != UTF_8)
            {
                let undecoded = Self { has_started: true, ..Self::default() };
                self.utf16 = Some((encoding.new_decoder(), undecoded.into()));
                let start = std::mem::take(&mut self.window);
                self.push(&start);
            }
        }
        if self.window.len() >= WINDOW {
            let end = self.boundary_before(self.window.len());
            self.search_up_to(end);
            let start = self.boundary_before(end - OVERLAP);
            let lines = memchr::memchr_iter(b'\n', &self.window[..start]).count() as u32;
            self.lines_before_window = self.lines_before_window.saturating_add(lines);
            self.window.drain(..start);
        }
    }

    /// Returns an offset shortly before `limit` at which the window can be cut without splitting a token.
    fn boundary_before(&self, limit: usize) -> usize {
        let start = limit - OVERLAP;
        let bytes = &self.window[start..limit];
        let separator = || bytes.iter().rposition(|byte| b" \t\"',;<>\0".contains(byte));
        memchr::memrchr(b'\n', bytes).or_else(separator).map_or(limit, |at| start + at + 1)
    }

    fn search_up_to(&mut self, end: usize) {
        let bytes = &self.window[..end];
        if secrets::may_be_in(bytes) {
            for mut credential in credentials::in_text(&String::from_utf8_lossy(bytes)) {
                credential.line = credential.line.saturating_add(self.lines_before_window);
                self.found.push(credential);
            }
        }
    }

    pub(super) fn finish(mut self) -> Vec<Credential> {
        self.search_up_to(self.window.len());
        self.found.extend(self.utf16.into_iter().flat_map(|(_, undecoded)| undecoded.finish()));
        // A key at the edge of a window is found twice: once in part and once in full. Keep the full key.
        self.found.sort_by_key(|credential| std::cmp::Reverse(credential.parts.len()));
        let mut seen = HashSet::new();
        self.found.retain(|credential| {
            let before = seen.len();
            seen.extend(credential.parts.iter().cloned());
            seen.len() > before
        });
        self.found.sort_by_key(|credential| credential.line);
        self.found
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::change::Digest;

    fn found(bytes: &[u8]) -> Vec<(u32, Vec<String>)> {
        let mut search = <Search>::default();
        bytes.chunks(4097).for_each(|chunk| search.push(chunk));
        search.finish().into_iter().map(|found| (found.line, found.parts)).collect()
    }

    #[test]
    fn a_credential_at_the_edge_of_a_window_is_found_whole_and_once() {
        let token = format!("ghp_{}", &Digest::of("token").to_string()[..36]);
        let line = |seed| format!("{}{}", "QwER".repeat(8), &Digest::of([seed]).to_string()[..32]);
        let body = Vec::from_iter((0..8).map(line));
        let label = |word| format!("-----{word} PRIVATE KEY-----");
        let key = [label("BEGIN"), body.join("\n"), label("END")].join("\n");
        let first_edge = WINDOW_BYTES.next_multiple_of(4097);
        for (secret, before, filler) in [(&token, 20, " "), (&token, 20, "\n"), (&key, 300, "\n")] {
            let text = filler.repeat(first_edge - before) + secret + &filler.repeat(9999);
            let whole = credentials::in_text(&text).into_iter().map(|it| (it.line, it.parts));
            let whole = Vec::from_iter(whole);
            assert_eq!(found(text.as_bytes()), whole);
            assert_eq!(whole.len(), 1);
        }
        let utf16 = format!("\u{feff}\n{token}");
        let utf16 = Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes));
        assert_eq!(found(&utf16), [(2, vec![token.clone()])]);
        assert_eq!(found(&[b"\xff\xfe\n", token.as_bytes()].concat()), [(2, vec![token])]);
    }
}

//! Classifies binary files (files with a NUL byte), and extracts readable text from them.
//!
//! Most binary files are clearly not code. Any text inside them still matters, because a shell will run the
//! lines of text in any file.

use std::collections::HashSet;

use infer::MatcherType;

use super::{Hunk, split_lines};

/// The minimum number of printable bytes at the start of a line for the line to count as text. Megabytes of
/// random bytes are unlikely to contain such a line.
const MIN_TEXT_BYTES: usize = 12;
/// The maximum size of the text that [`legible_lines`] extracts from one file.
pub(super) const MAX_LEGIBLE_BYTES: usize = 16 << 10;
/// The maximum number of bytes that are extracted from one line.
const MAX_LINE_BYTES: usize = 500;

/// Returns whether `bytes` are binary by git's test: there is a NUL byte near the start.
pub(crate) fn is_binary(bytes: &[u8]) -> bool {
    memchr::memchr(0, &bytes[..bytes.len().min(8000)]).is_some()
}

/// Returns whether `bytes` start with the signature of an image, audio, video, font or PDF file.
pub(super) fn is_media(bytes: &[u8]) -> bool {
    use MatcherType::{Audio, Font, Image, Video};
    infer::get(bytes).is_some_and(|kind| {
        matches!(kind.matcher_type(), Image | Audio | Video | Font) || kind.extension() == "pdf"
    })
}

/// Returns whether `bytes` are machine code, bytecode or a zip archive of Java classes.
pub(super) fn is_compiled(bytes: &[u8]) -> bool {
    /// The `infer` crate's names for formats of compiled code. `dey` is optimized Android bytecode, and `bc`
    /// is LLVM bitcode.
    const FORMATS: [&str; 9] = ["elf", "exe", "dll", "mach", "wasm", "class", "dex", "dey", "bc"];
    let has = |text: &[u8]| memchr::memmem::find(bytes, text).is_some();
    infer::get(bytes).is_some_and(|kind| FORMATS.contains(&kind.extension()))
        || (bytes.starts_with(b"PK\x03\x04") && has(b".classPK"))
}

/// Returns whether `bytes` start with the signature of a known binary file format.
pub(super) fn has_known_format(bytes: &[u8]) -> bool {
    infer::get(bytes).is_some_and(|kind| kind.matcher_type() != MatcherType::Text)
}

/// Returns whether `bytes` are lines of text. NUL bytes are ignored, and up to one in twenty of the other
/// bytes may be a control character or invalid UTF-8.
pub(super) fn is_mostly_text(bytes: &[u8]) -> bool {
    let (mut text, mut other) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        let counted = chunk.valid().bytes().filter(|byte| *byte != 0);
        let controls = counted
            .clone()
            .filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace())
            .count();
        text += counted.count() - controls;
        other += controls + chunk.invalid().len();
        if 20 * other > bytes.len() {
            return false;
        }
    }
    text >= 19 * other && text > 1 && bytes.contains(&b'\n')
}

/// Returns `bytes` without NUL bytes, and without the byte-order mark of a damaged UTF-16 file.
pub(crate) fn without_nul(bytes: &[u8]) -> Vec<u8> {
    let bytes = match bytes {
        [0xff, 0xfe, rest @ ..] | [0xfe, 0xff, rest @ ..] => rest,
        _ => bytes,
    };
    bytes.iter().copied().filter(|byte| *byte != 0).collect()
}

/// Returns whether `bytes` are a pointer file, which Git LFS commits in place of the real content.
pub(super) fn is_lfs_pointer(bytes: &[u8]) -> bool {
    bytes.len() < 1024 && bytes.starts_with(b"version https://git-lfs.github.com/spec/")
}

/// Returns the lines of the binary file `new` that could be shell commands, as hunks of added lines. A line
/// qualifies if it starts with several printable words and no line of `old`, the previous content, starts
/// with the same text.
pub(super) fn legible_lines(old: &[u8], new: &[u8]) -> Vec<Hunk> {
    let known: HashSet<_> = split_lines(old).filter_map(words_at_start).collect();
    let lines = (1..)
        .zip(split_lines(new))
        .filter_map(|(number, line)| Some((number, words_at_start(line)?)));
    let (mut hunks, mut bytes_left) = (Vec::<Hunk>::new(), MAX_LEGIBLE_BYTES);
    for (number, words) in lines.filter(|(_, words)| !known.contains(words)) {
        let Some(left) = bytes_left.checked_sub(words.len() + "@@ -0,0 +1 @@\n".len()) else {
            break;
        };
        bytes_left = left;
        if hunks.last().is_none_or(|hunk| hunk.new.end != number) {
            hunks.push(Hunk::empty(1, number));
        }
        hunks.last_mut().into_iter().for_each(|hunk| hunk.push(b'+', &words));
    }
    hunks
}

/// Returns the printable start of `line`, if that start is long enough and has several words. NUL bytes are
/// removed first, because a shell ignores them too.
fn words_at_start(line: &[u8]) -> Option<Vec<u8>> {
    let is_printable = |byte: &u8| matches!(byte, b' '..=b'~' | b'\t');
    let start = line.iter().copied().filter(|byte| *byte != 0).take_while(is_printable);
    let start: Vec<_> = start.take(MAX_LINE_BYTES).collect();
    (start.len() >= MIN_TEXT_BYTES && start.trim_ascii().contains(&b' ')).then_some(start)
}

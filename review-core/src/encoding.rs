//! Converts a file's bytes to text. UTF-16 is recognised by its byte-order mark. No other encoding is
//! guessed.

use std::{borrow::Cow, fmt::Write as _};

use encoding_rs::{Encoding, UTF_8};

/// The length from which a run of ASCII bytes is very unlikely to be part of real UTF-16.
const MIN_ASCII_RUN_BYTES: usize = 24;

/// Converts `bytes` to UTF-8 if they are valid UTF-16 with a byte-order mark. Returns any other input
/// unchanged.
///
/// A shell runs a script even if the script starts with such a mark, and decoding would turn its commands
/// into unrelated characters. Bytes that already read as ASCII text are therefore not decoded.
pub(crate) fn from_utf16(bytes: &[u8]) -> Cow<'_, [u8]> {
    let marked = Encoding::for_bom(bytes).filter(|(encoding, _)| *encoding != UTF_8);
    let text =
        marked.filter(|(_, mark)| !has_ascii_text(&bytes[*mark..])).and_then(|(encoding, mark)| {
            encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..])
        });
    text.map_or(bytes.into(), |text| text.into_owned().into_bytes().into())
}

/// Returns whether `bytes` contain text with one byte for each character. In UTF-16, every ASCII character
/// has a zero byte, and only Asian scripts and some symbols give short runs of ASCII bytes by chance.
fn has_ascii_text(bytes: &[u8]) -> bool {
    let is_text = |run: &[u8]| {
        let letters = run.iter().filter(|byte| byte.is_ascii_lowercase()).count();
        run.len() >= MIN_ASCII_RUN_BYTES && run.contains(&b' ') && 2 * letters >= run.len()
    };
    let mut runs = bytes.split(|byte| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace());
    (!bytes.contains(&0) && bytes.contains(&b'\n')) || runs.any(is_text)
}

/// Returns `bytes` as text, writing each byte that is not valid UTF-8 as an escape such as `\xE9`. Unlike a
/// replacement character, the escape shows which byte it was.
pub(crate) fn escaped(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map(Cow::from).unwrap_or_else(|_| {
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            chunk.invalid().iter().for_each(|byte| _ = write!(text, "\\x{byte:02X}"));
        }
        text.into()
    })
}

/// Turns the `\xE9` escapes that [`escaped`] wrote into replacement characters (U+FFFD). Finding ids are
/// computed from the text with replacement characters.
pub(crate) fn unescaped(text: &str) -> String {
    let mut parts = text.split("\\x");
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte @ 0x80..) => bytes.extend([byte].iter().chain(&part.as_bytes()[2..])),
            _ => bytes.extend(b"\\x".iter().chain(part.as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

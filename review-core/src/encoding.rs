//! Converts a file's bytes to text. UTF-16 is recognised by its byte-order mark. No other encoding is
//! guessed.

use std::{borrow::Cow, fmt::Write as _};

use encoding_rs::{Encoding, UTF_8};

/// Converts `bytes` to UTF-8 if they are valid UTF-16 with a byte-order mark. Returns any other input
/// unchanged.
pub(crate) fn from_utf16(bytes: &[u8]) -> Cow<'_, [u8]> {
    let marked = Encoding::for_bom(bytes).filter(|(encoding, _)| *encoding != UTF_8);
    let text = marked.and_then(|(encoding, mark)| {
        encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..])
    });
    text.map_or(bytes.into(), |text| text.into_owned().into_bytes().into())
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

//! Masking keeps a file's lines, keeps JSON valid, and hides a token whatever text surrounds its line. A token
//! is also hidden in UTF-16, and found in a file that arrives in chunks.

#![no_main]

use review_core::fuzzing::{masked_file, masked_with_escapes, streamed_file, utf16_file};
use serde_json::Value;

/// The part of a GitHub token after its prefix.
const RANDOM_PART: &str = "R7kq2Zx9Lm4Vb8Nc1Wd6Ys3Tf5Hg0Ja2Ke7U";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let lines = |bytes: &[u8]| bytes.iter().filter(|byte| **byte == b'\n').count();
    for name in ["a.py", ".env"] {
        let masked = masked_file(name, bytes);
        assert_eq!(lines(&masked), lines(bytes));
        assert!(str::from_utf8(&masked).is_ok() || str::from_utf8(bytes).is_err());
    }
    in_other_forms(bytes);
    let Ok(text) = str::from_utf8(bytes) else { return };
    let masked = masked_with_escapes(text);
    if masked != text && serde_json::from_str::<Value>(text).is_ok() {
        serde_json::from_str::<Value>(&masked).expect("it is still JSON");
    }
    if !text.contains(RANDOM_PART) {
        let (before, after) = text.split_once('\n').unwrap_or((text, ""));
        let planted = format!("{before}\nghp_{RANDOM_PART}\n{after}");
        let masked = masked_file("a.py", planted.as_bytes());
        assert!(!String::from_utf8_lossy(&masked).contains(RANDOM_PART));
    }
});

/// Reads `bytes` as UTF-16, and as the text around a token. Their length chooses the byte order, the name of the
/// file and the size of a chunk.
fn in_other_forms(bytes: &[u8]) {
    let unit_bytes = [u16::to_le_bytes, u16::to_be_bytes][bytes.len() % 2];
    let utf16 = |text: &str| Vec::from_iter(text.encode_utf16().flat_map(unit_bytes));
    let name = ["a.py", ".env"][bytes.len() / 2 % 2];
    utf16_file(name, &[&utf16("\u{feff}")[..], &bytes[..bytes.len() / 2 * 2]].concat());

    let shows_token =
        |bytes: &[u8]| String::from_utf8_lossy(bytes).replace('\0', "").contains(RANDOM_PART);
    if shows_token(bytes) {
        return;
    }
    let token = format!("ghp_{RANDOM_PART}");
    let line = format!("\n{token}\n");
    assert!(!shows_token(&masked_file("a.py", &[bytes, &utf16(&line)].concat())));
    streamed_file(&[bytes, line.as_bytes(), bytes].concat(), 1 + bytes.len() % 48, &token);
}

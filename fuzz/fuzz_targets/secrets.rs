//! Masking keeps a file's lines, keeps JSON valid, and hides a token whatever text surrounds its line.

#![no_main]

use review_core::fuzzing::{masked_file, masked_with_escapes};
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

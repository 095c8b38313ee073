//! A repaired suggestion changes its code and holds no secret, and a quoted comment is no evidence of a fix.
//!
//! The first byte chooses the file. A `§` separates the suggestion, the code, the quote, and the lines above and
//! below.

#![no_main]

use review_core::fuzzing;
use review_fuzz::{choose, path, texts};

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((name, input)) = choose(&["a.py", "a.c", "a.json", "a.md"], input) else { return };
    let (path, texts) = (path(name), texts(input));
    fuzzing::suggestion(&path, texts);
    fuzzing::quoted_line(&path, texts[0], texts[1]);
});

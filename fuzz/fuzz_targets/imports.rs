//! The name resolver reads any text as source code, and places each import, binding and use on a line that
//! exists.

#![no_main]

use review_fuzz::path;

const NAMES: [&str; 10] =
    ["a.rs", "a.py", "a.go", "a.ts", "a.java", "a.cpp", "a.cs", "a.rb", "a.php", "a.kt"];

// The first byte chooses the language. The name that is looked up is `x`.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((choice, code)) = bytes.split_first() else { return };
    let name = NAMES[usize::from(choice.wrapping_sub(b'0')) % NAMES.len()];
    review_core::fuzzing::source_file(path(name), code, "x");
});

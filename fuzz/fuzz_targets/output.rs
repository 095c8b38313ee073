//! The patterns over a test's output keep its lines, and find nothing missing when both sides print the same.

#![no_main]

libfuzzer_sys::fuzz_target!(|output: &str| review_core::fuzzing::test_output(output));

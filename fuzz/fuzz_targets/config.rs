//! No YAML in the operator's settings sends a header to another endpoint than the one that it was meant for.

#![no_main]

libfuzzer_sys::fuzz_target!(|yaml: &str| review_cli::app::fuzzing::settings(yaml));

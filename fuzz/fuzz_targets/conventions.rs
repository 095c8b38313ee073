//! No file of conventions or attributes stops a review, or reaches its contract.

#![no_main]

use review_core::{Settings, fuzzing};
use review_fuzz::{answering, finish, is_sampled, path, run, sample, under_the_contract};

const NAMES: [&str; 6] = [
    "AGENTS.md",
    "CLAUDE.md",
    ".claude/rules/a.md",
    ".cursor/rules/a.mdc",
    ".github/instructions/a.instructions.md",
    ".gitattributes",
];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, bytes)) = bytes.split_first() else { return };
    let name = NAMES[usize::from(choice) % NAMES.len()];
    let source =
        || sample().trusted(path(name), bytes).trusted(path("docs/a.md"), "Be kind. @../AGENTS.md");
    match name {
        ".gitattributes" => _ = finish(fuzzing::selected_diff(&source().change())),
        _ => fuzzing::convention(bytes),
    }
    if !is_sampled(bytes) {
        return;
    }
    let review = answering(source(), under_the_contract);
    // So little room that most texts are cut into their sections.
    let mut settings = Settings::default();
    settings.max_convention_bytes = usize::from(choice) * 4;
    assert_eq!(run(review.settings(settings)).exit_code(), 0);
});

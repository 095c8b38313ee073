//! Whatever a changed file holds, it is accounted for, and a token in it reaches no prompt.

#![no_main]

use review_core::{fuzzing, source::Memory};
use review_fuzz::{CLEAN, finish, is_sampled, path, review};

const NAMES: [&str; 8] =
    ["a.py", "Cargo.lock", "package-lock.json", "go.sum", "a.ipynb", "a.csv", "a.png", "a.svg"];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, bytes)) = bytes.split_first() else { return };
    let name = path(NAMES[usize::from(choice) % NAMES.len()]);
    let token = ["ghp", "R7kq2Zx9Lm4Vb8Nc1Wd6Ys3Tf5Hg0Ja2Ke7U"].join("_");
    let source = match choice >> 6 {
        0 => Memory::new().added(name, [bytes, b"\n", token.as_bytes(), b"\n"].concat()),
        1 => Memory::new().added(name, bytes),
        2 => Memory::new().deleted(name, bytes),
        _ => Memory::new().edited(name, &bytes[..bytes.len() / 2], bytes),
    };
    let change = source.change();
    let is_planted = choice >> 6 == 0 && !bytes.windows(8).any(|it| it == &token.as_bytes()[4..12]);
    let shown = finish(fuzzing::selected_diff(&change));
    assert!(!is_planted || !String::from_utf8_lossy(&shown).contains(&token));
    if !is_sampled(bytes) {
        return;
    }
    let files = change.diff.files().len();
    let outcome = review(source, move |request| {
        assert!(!is_planted || !request.prompt().to_string().contains(&token));
        CLEAN.into()
    });
    assert_eq!(outcome.coverage.reviewed.len() + outcome.coverage.omitted.len(), files);
});

//! The symbols of any text are on lines that exist, and have names that the text contains.

#![no_main]

use review_cli::syntax::fuzzing::symbols;
use review_fuzz::path;

const NAMES: [&str; 10] =
    ["a.rs", "a.py", "a.go", "a.ts", "a.java", "a.cpp", "a.cs", "a.rb", "a.php", "a.c"];

// The first byte chooses the language.
libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((name, text)) = review_fuzz::choose(&NAMES, input) else { return };
    let Some((symbols, _)) = symbols(&path(name), text.as_bytes()) else { return };
    let lines = 1..=text.split('\n').count() as u32;
    assert!(symbols.definitions.is_sorted_by_key(|it| it.lines.start()));
    for definition in &symbols.definitions {
        assert!(lines.contains(definition.lines.start()) && lines.contains(definition.lines.end()));
        assert!(definition.lines.contains(&definition.signature_end), "{definition:?}");
        assert!(text.contains(&definition.name));
    }
    for (line, name) in symbols.uses.iter().chain(&symbols.fields) {
        assert!(lines.contains(line) && text.contains(name));
    }
    assert!(symbols.imports.is_sorted() && symbols.imports.iter().all(|it| lines.contains(it)));
});

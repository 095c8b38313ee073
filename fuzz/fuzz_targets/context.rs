//! Whatever a project's files hold, the related code and the facts for a prompt show nothing of an excluded file.
//!
//! The first byte chooses the project. A `§` separates the changed file's old text, its new text, and the texts
//! of two other files.

#![no_main]

use std::sync::{Arc, LazyLock};

use review_core::{
    async_trait,
    change::RepoPath,
    fuzzing,
    prompt::{Definition, DefinitionKind, Outline, Symbols},
    source::Memory,
};
use review_fuzz::{choose, finish, path, texts};

/// The changed file, and two other files.
const PROJECTS: [[&str; 3]; 11] = [
    ["src/a.rs", "src/lib.rs", "Cargo.toml"],
    ["p/a.go", "p/a_test.go", "go.mod"],
    ["p/a.go", ".gitignore", "go.mod"],
    ["p/A.java", "p/B.java", "test/p/ATest.java"],
    ["p/a.py", "p/b.py", "tests/test_a.py"],
    ["a.ts", "b.ts", "a.test.ts"],
    ["p/Cargo.toml", "Cargo.lock", "unused"],
    ["pyproject.toml", "uv.lock", "unused"],
    ["go.mod", "go.sum", "unused"],
    ["p/package.json", "yarn.lock", "unused"],
    ["Gemfile", "Gemfile.lock", "unused"],
];
/// Only the excluded file has this text.
const PRIVATE: &str = "Zq9Private7Xw";

static OUTLINE: LazyLock<Arc<dyn Outline>> = LazyLock::new(|| Arc::new(ByKeyword));

/// Finds symbols by keywords and indentation, which is many times faster than a real parser.
struct ByKeyword;

#[async_trait]
impl Outline for ByKeyword {
    fn language(&self, path: &RepoPath) -> Option<&'static str> {
        let languages = [
            (".rs", "rust"),
            (".go", "go"),
            (".java", "java"),
            (".py", "python"),
            (".ts", "javascript"),
        ];
        languages
            .into_iter()
            .find(|(end, _)| path.as_bytes().ends_with(end.as_bytes()))
            .map(|it| it.1)
    }

    async fn symbols(&self, _: &RepoPath, text: &[u8]) -> Option<Symbols> {
        let lines = Vec::from_iter(str::from_utf8(text).ok()?.lines());
        let indent = |line: &str| line.len() - line.trim_start().len();
        let mut symbols = Symbols::default();
        for (number, line) in (1..).zip(&lines) {
            let words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
            let mut words = words.filter(|word| !word.is_empty());
            let kind = match words.next() {
                Some("use" | "import" | "from") => {
                    symbols.imports.push(number);
                    continue;
                }
                Some("fn" | "func" | "def" | "function" | "void") => DefinitionKind::Function,
                Some("struct" | "class" | "type") => DefinitionKind::Type,
                Some("const") => DefinitionKind::Value,
                Some("int") => {
                    symbols.fields.extend(words.next().map(|name| (number, name.into())));
                    continue;
                }
                first => {
                    symbols
                        .uses
                        .extend(first.into_iter().chain(words).map(|it| (number, it.into())));
                    continue;
                }
            };
            let body = lines[number as usize..].iter().take_while(|it| indent(it) > indent(line));
            let (name, last) = (words.next().unwrap_or_default(), number + body.count() as u32);
            symbols.definitions.push(Definition::new(name, kind, number..=last));
        }
        Some(symbols)
    }
}

libfuzzer_sys::fuzz_target!(|input: &str| {
    let Some((&[changed, second, third], input)) = choose(&PROJECTS, input) else { return };
    let [old, new, second_text, third_text] = texts(input);
    let mut source = Memory::new()
        .edited(path(changed), old, new)
        .unchanged(path(second), second_text)
        .unchanged(path(third), third_text);
    // An excluded file silences the facts about missing names, so only an input that ends in `!` has one.
    let excluded = path(&changed.replacen('.', "2.", 1).replace("Gemfile", "unused2"));
    if input.ends_with('!') {
        source =
            source.unchanged(excluded.clone(), second_text.replace('\n', &format!(" {PRIVATE}\n")));
    }
    let related = finish(fuzzing::related_code(&source.change(), &OUTLINE, excluded));
    assert!(input.contains(PRIVATE) || !related.iter().any(|text| text.contains(PRIVATE)));
});

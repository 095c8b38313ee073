//! Source files as tree-sitter reads them, and the code and the facts that this brings into a prompt.

mod covering_tests;
mod languages;
mod limits;
mod prompts;
mod removed_lines;
mod shadowing;
mod undefined_imports;

use review_cli::syntax::TreeSitter;
use review_core::{
    change::RepoPath,
    prompt::{Outline, Symbols},
};

const EXTENSIONS: [&str; 12] =
    ["rs", "py", "go", "js", "ts", "tsx", "java", "c", "cc", "cs", "rb", "php"];

async fn read(path: &str, text: impl AsRef<[u8]>) -> Option<Symbols> {
    TreeSitter::new().symbols(&RepoPath::new(path).unwrap(), text.as_ref()).await
}

#[tokio::test]
async fn fields_and_imports_are_reported() {
    for (path, text) in [
        ("a.rs", "use b;\nstruct A { size: u8 }\n"),
        ("a.py", "import b\nclass A: size: int\n"),
        ("a.go", "package a; import \"b\"\ntype A struct { size int }\n"),
        ("a.ts", "import 'b';\ninterface A { size: number }\n"),
        ("a.java", "import b.B;\nclass A { int size; }\n"),
        ("a.c", "#include <b>\nstruct A { int size; };\n"),
        ("a.cs", "using B;\nclass A { int size; }\n"),
    ] {
        let symbols = read(path, text).await.unwrap();
        assert_eq!(
            (symbols.imports, symbols.fields),
            (vec![1], vec![(2, "size".into())]),
            "{path}"
        );
    }
}

/// A definition is written `Kind name first/signature_end/last`, and a use `line:name`.
async fn check(path: &str, text: impl AsRef<[u8]>, definitions: &str, uses: &str) {
    let symbols = read(path, text).await.unwrap();
    let defined: Vec<_> = symbols
        .definitions
        .iter()
        .map(|it| {
            format!(
                "{:?} {} {}/{}/{}",
                it.kind,
                it.name,
                it.lines.start(),
                it.signature_end,
                it.lines.end()
            )
        })
        .collect();
    let used: Vec<_> = symbols.uses.iter().map(|(line, name)| format!("{line}:{name}")).collect();
    assert_eq!((&*defined.join(", "), &*used.join(" ")), (definitions, uses), "{path}");
}

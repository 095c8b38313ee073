//! Decides which specialists a change needs.
//!
//! An unneeded specialist only costs tokens, but a missing specialist may let a defect through. In case of
//! doubt, the specialist is therefore included.

use crate::{
    change::{
        Digest, Document, FileDiff, FileMode, Hunk, RepoPath, Side,
        classify::{has_extension, has_folder, is_test},
    },
    flow::Route,
};

/// The file extensions of documentation.
const DOCUMENT_EXTENSIONS: &str = "md markdown rst adoc txt";
/// The file extensions of schema definitions.
const SCHEMA_EXTENSIONS: &str = "proto graphql gql thrift avsc avdl prisma xsd capnp fbs";
/// Keywords that start a type definition in some language.
#[rustfmt::skip]
const TYPE_WORDS: &[&str] = &[
    "class", "interface", "@interface", "type", "typedef", "typealias", "struct", "enum", "union",
    "trait", "protocol", "record", "object", "dataclass", "newtype", "data", "schema", "table",
    "defstruct", "@type", "TABLE", "TYPE", "SCHEMA",
];
/// Text that indicates a type definition wherever it appears in a line.
#[rustfmt::skip]
const TYPE_MARKS: &[&str] = &[
    "@dataclass", "#[derive(", "#[repr(", "#[serde(", "TypedDict(", "NamedTuple(", "NewType(",
    "namedtuple(", "TypeAlias", "Struct.new", "create_table", "z.object(", "Schema(", "struct{",
    "enum{",
];

/// Returns every `Route` (a kind of change, such as one that touches tests) that applies to at least one of
/// `files`.
pub(super) fn routes<'a>(files: impl Iterator<Item = &'a FileDiff>) -> Vec<Route> {
    let mut routes = vec![Route::Always];
    for file in files {
        let any = |test: fn(&RepoPath) -> bool| file.entries().any(|entry| test(&entry.path));
        let is_code = any(|path| !is_document(path))
            || file.entries().any(|entry| entry.mode != FileMode::Regular);
        let mut add = |route, applies: &dyn Fn() -> bool| {
            if !routes.contains(&route) && applies() {
                routes.push(route);
            }
        };
        add(Route::Code, &|| is_code);
        add(Route::Tests, &|| any(is_test));
        add(Route::Operational, &|| any(is_operational));
        add(Route::DocsOrComments, &|| {
            any(is_document)
                || any(is_prose)
                || any(is_in_docs)
                || file.hunks().iter().any(changes_comment)
        });
        add(Route::Types, &|| is_code && (any(is_schema) || file.hunks().iter().any(changes_type)));
    }
    routes
}

/// Returns a document for the specialists' prompts. It gives the size and the hash of the diff, and lists the
/// files by kind.
pub(super) fn overview<'a>(
    files: impl Iterator<Item = &'a FileDiff>,
    packet_bytes: usize,
    packet: Digest,
) -> Document {
    /// The maximum size of the list of paths for one kind of file.
    const MAX_NAMES_BYTES: usize = 400;
    let mut kinds =
        ["tests", "operational", "documents", "other code"].map(|kind| (kind, 0, String::new()));
    for path in files.map(FileDiff::path) {
        let kind = [is_test, is_operational, is_document].iter().position(|is| is(path));
        let (_, count, names) = &mut kinds[kind.unwrap_or(3)];
        *count += 1;
        if !names.ends_with(" …") {
            let name = format!(" {path}");
            *names += if names.len() + name.len() > MAX_NAMES_BYTES { " …" } else { &name };
        }
    }
    let mut text = format!("The whole diff has {packet_bytes} bytes, with SHA-256 {packet}.\n");
    text.extend(kinds.map(|(kind, count, names)| format!("{kind} ({count}):{names}\n")));
    Document::new("The files under review", text)
}

/// Returns whether the file controls the behaviour of a tool, even if it looks like documentation. `.review`
/// holds this project's review guidance, and `.pruefer` is a legacy folder for the same purpose.
fn is_operational(path: &RepoPath) -> bool {
    let name = path.lowercase_name();
    has_folder(
        path,
        "workflows hooks skills agents prompts bin .chezmoiscripts .ci .circleci .claude .codex .cursor .review .pruefer",
    ) || matches!(
        &*name,
        "skill.md"
            | "agents.md"
            | "claude.md"
            | "gemini.md"
            | "copilot-instructions.md"
            | "review.md"
            | "cmakelists.txt"
            | "dockerfile"
            | "makefile"
    ) || name.starts_with('.')
        || name.starts_with("requirements")
        || name.starts_with("constraints")
}

fn is_in_docs(path: &RepoPath) -> bool {
    has_folder(path, "doc docs")
}

/// Returns whether the file is named like documentation. Unlike `is_document`, this includes files that a
/// tool acts on, such as `AGENTS.md`.
fn is_prose(path: &RepoPath) -> bool {
    let name = path.lowercase_name();
    has_extension(path, DOCUMENT_EXTENSIONS) || name.ends_with(".mdx") || name.starts_with("readme")
}

/// Returns whether the file is plain documentation that no tool acts on. A script does not count as
/// documentation, even under `docs/`.
fn is_document(path: &RepoPath) -> bool {
    let is_passive = has_extension(path, DOCUMENT_EXTENSIONS)
        || matches!(&*path.lowercase_name(), "readme" | "license" | "changelog" | "notice");
    is_passive && !is_operational(path)
}

fn is_schema(path: &RepoPath) -> bool {
    let name = path.lowercase_name();
    has_extension(path, SCHEMA_EXTENSIONS)
        || ["schema", "openapi", "swagger"].iter().any(|word| name.contains(word))
        || name.ends_with(".d.ts")
}

/// Guesses whether `hunk` changes a comment, in any language.
fn changes_comment(hunk: &Hunk) -> bool {
    /// The opening and closing delimiters of block comments and docstrings. `=begin` is Ruby's.
    const BLOCKS: [(&str, &str); 5] =
        [("/*", "*/"), ("<!--", "-->"), ("\"\"\"", "\"\"\""), ("'''", "'''"), ("=begin", "=end")];
    let lines: Vec<_> =
        hunk.lines().map(|line| (String::from_utf8_lossy(line.text), line.is_changed())).collect();
    let changed =
        || lines.iter().filter(|(_, is_changed)| *is_changed).map(|(line, _)| line.trim());
    if changed().any(|code| has_comment_mark(code) || reads_as_prose(code)) {
        return true;
    }
    // A hunk may start inside a block comment, so a closing delimiter without an opening one is assumed to
    // end a comment.
    BLOCKS.iter().any(|&(opener, closer)| {
        let count = |mark| lines.iter().map(|(line, _)| line.matches(mark).count()).sum::<usize>();
        let mut inside = count(closer) > count(opener);
        (opener == closer && count(opener) % 2 == 1)
            || lines.iter().any(|(line, is_changed)| {
                let is_comment = inside || line.contains(opener) || line.contains(closer);
                inside = match opener == closer {
                    true => inside ^ (line.matches(opener).count() % 2 == 1),
                    false => (inside || line.contains(opener)) && !line.contains(closer),
                };
                is_comment && *is_changed
            })
    })
}

/// Guesses whether the trimmed line `code` contains a comment marker of any language, such as `//` or `#`.
fn has_comment_mark(code: &str) -> bool {
    /// Text that indicates a comment only at the start of a line.
    const OPENERS: [&str; 11] =
        ["* ", "--", ";", "%", "(* ", "{-", "' ", "! ", "REM ", "rem ", "#[doc"];
    /// Text that indicates a comment wherever it appears in a line.
    const ANYWHERE: [&str; 6] = [" #", "\t#", "# ", " -- ", "{#", "<%#"];
    /// Prefixes of lines that start with `#` but are code, and not comments.
    const DIRECTIVES: [&str; 9] =
        ["#!", "#[", "#include", "#define", "#if ", "#ifdef", "#ifndef", "#endif", "#pragma"];
    let is_hash_comment =
        code.starts_with('#') && !DIRECTIVES.iter().any(|name| code.starts_with(name));
    is_hash_comment
        || code == "*"
        || code.matches("//").count() > code.matches("://").count()
        || OPENERS.iter().any(|opener| code.starts_with(opener))
        || ANYWHERE.iter().any(|mark| code.contains(mark))
}

/// Returns whether `line` looks like a sentence. A hunk from the middle of a long block comment shows no
/// delimiter, so only its sentences reveal the comment.
fn reads_as_prose(line: &str) -> bool {
    line.split_whitespace().count() >= 5 && !line.contains(['=', '(', '{', '[', ';', '"', '|'])
}

/// Guesses from the indentation whether a changed line defines a type or is inside a type definition.
fn changes_type(hunk: &Hunk) -> bool {
    let above = String::from_utf8_lossy(&hunk.surroundings.before);
    let lines = hunk.lines().map(|line| (String::from_utf8_lossy(line.text), line.is_changed()));
    let includes_first_line = hunk.range(Side::New).start as usize <= above.lines().count() + 1;
    // The blocks that enclose the current line. Each entry has the indentation of the block's first line, and
    // whether that line defines a type.
    let mut openers: Vec<(usize, bool)> = Vec::new();
    above.lines().map(|line| (line.into(), false)).chain(lines).any(|(line, is_changed)| {
        let code = line.trim_start();
        let indent = line.len() - code.len();
        if code.is_empty()
            || code == "{"
            || code.starts_with(')')
            || (code.ends_with(':') && !code.contains(' ') && indent == 0)
        {
            return false;
        }
        openers.retain(|&(outer, _)| outer < indent);
        let is_in_a_type = openers.iter().any(|&(_, is_type)| is_type);
        let may_be_in_a_type = openers.is_empty() && indent > 0 && !includes_first_line;
        let defines = defines_type(code);
        openers.push((indent, defines || may_be_in_a_type));
        is_changed && (defines || is_in_a_type || may_be_in_a_type)
    })
}

/// Guesses whether the line `code` starts a type definition, such as `struct Point {`.
fn defines_type(code: &str) -> bool {
    let words: Vec<_> = code.split_whitespace().take(12).collect();
    let declares = |pair: &[&str]| {
        TYPE_WORDS.contains(&pair[0])
            && pair[1].starts_with(|c: char| c.is_alphabetic() || "{([_:\"`".contains(c))
    };
    let is_comment = code.starts_with(['/', '#', '*']);
    let is_alias = matches!(words[..], ["using", _, "=", ..]);
    is_alias
        || (!is_comment && words.windows(2).any(declares))
        || TYPE_MARKS.iter().any(|mark| code.contains(mark))
}

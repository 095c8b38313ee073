//! Which specialists a change calls for. A needless one costs tokens and a missing one costs a
//! defect, so every doubt is settled by including.

use super::Route;
use crate::change::{FileDiff, Hunk, RepoPath, Side, classify::has_extension};

const DOCUMENTS: &str = "md markdown rst adoc txt";
const SCHEMAS: &str = "proto graphql gql thrift avsc avdl prisma xsd capnp fbs";
const TYPE_WORDS: &str = "class interface type typedef typealias struct enum union trait protocol record dataclass \
    newtype data schema table TypedDict NamedTuple NewType defstruct TABLE TYPE Schema";

pub(super) fn routes<'a>(files: impl Iterator<Item = &'a FileDiff>) -> Vec<Route> {
    let mut routes = vec![Route::Always];
    for file in files {
        let any = |test: fn(&RepoPath) -> bool| file.entries().any(|entry| test(&entry.path));
        let is_code = any(|path| !is_document(path))
            || file.entries().any(|entry| entry.mode != crate::change::FileMode::Regular);
        let mut add = |route, applies: &dyn Fn() -> bool| {
            if !routes.contains(&route) && applies() {
                routes.push(route);
            }
        };
        add(Route::Code, &|| is_code);
        add(Route::Tests, &|| any(is_test));
        add(Route::Operational, &|| any(is_operational));
        add(Route::DocsOrComments, &|| {
            any(is_document) || any(is_in_docs) || file.hunks().iter().any(changes_comment)
        });
        add(Route::Types, &|| is_code && (any(is_schema) || file.hunks().iter().any(changes_type)));
    }
    routes
}

fn has_folder(path: &RepoPath, names: &str) -> bool {
    path.folders().any(|folder| names.split(' ').any(|name| name == folder.lowercase_name()))
}

fn is_test(path: &RepoPath) -> bool {
    let name = path.lowercase_name();
    has_folder(path, "test tests __tests__ spec")
        || name.starts_with("test_")
        || name.ends_with(".bats")
        || [".test.", ".spec.", "_test.", "_spec."].iter().any(|mark| name.contains(mark))
}

/// Files that tools obey, even where they look like prose.
fn is_operational(path: &RepoPath) -> bool {
    let name = path.lowercase_name();
    has_folder(
        path,
        "workflows hooks skills agents prompts bin .ci .circleci .claude .codex .cursor .review .pruefer",
    ) || matches!(
        &*name,
        "skill.md"
            | "agents.md"
            | "claude.md"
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

/// Passive prose. A script under `docs/` is still code.
fn is_document(path: &RepoPath) -> bool {
    let is_prose = has_extension(path, DOCUMENTS)
        || matches!(&*path.lowercase_name(), "readme" | "license" | "changelog" | "notice");
    is_prose && !is_operational(path)
}

fn is_schema(path: &RepoPath) -> bool {
    has_extension(path, SCHEMAS)
        || path.lowercase_name().contains("schema")
        || path.lowercase_name().ends_with(".d.ts")
}

fn changes_comment(hunk: &Hunk) -> bool {
    const OPENERS: [&str; 10] = ["//", "/*", "* ", "*/", "--", ";", "%", "<!--", "(*", "{-"];
    const ANYWHERE: [&str; 7] = [" //", ";//", "/*", " # ", " -- ", "\"\"\"", "'''"];
    const DIRECTIVES: [&str; 8] =
        ["#!", "#[", "#include", "#define", "#if", "#else", "#endif", "#pragma"];
    let mut in_block = false;
    hunk.lines().any(|line| {
        let code = String::from_utf8_lossy(line.text);
        let code = code.trim();
        let is_comment = in_block
            || OPENERS.iter().any(|opener| code.starts_with(opener))
            || ANYWHERE.iter().any(|mark| code.contains(mark))
            || (code.starts_with('#')
                && !DIRECTIVES.iter().any(|directive| code.starts_with(directive)));
        in_block ^= code.matches("\"\"\"").count() % 2 == 1;
        in_block = (in_block || code.starts_with("/*")) && !code.contains("*/");
        is_comment && line.is_changed()
    })
}

/// Whether a changed line defines a type or lies directly in one, going by indentation.
fn changes_type(hunk: &Hunk) -> bool {
    let above = String::from_utf8_lossy(&hunk.surroundings.before);
    let lines = hunk.lines().map(|line| (String::from_utf8_lossy(line.text), line.is_changed()));
    let sees_the_top = hunk.range(Side::New).start as usize <= above.lines().count() + 1;
    // The lines that enclose the current one: their indentation, and whether they define a type.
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
        let may_be_in_one = openers.is_empty() && indent > 0 && !sees_the_top;
        let defines = defines_type(code);
        openers.push((indent, defines || may_be_in_one));
        is_changed && (defines || is_in_a_type || may_be_in_one)
    })
}

fn defines_type(code: &str) -> bool {
    let is_keyword = |word: &str| TYPE_WORDS.split_whitespace().any(|known| known == word);
    let words: Vec<_> = code.split_whitespace().take(6).collect();
    let declares = |pair: &[&str]| {
        is_keyword(pair[0])
            && pair[1].starts_with(|c: char| {
                c.is_alphabetic() || matches!(c, '{' | '(' | '_' | ':' | '[')
            })
    };
    let is_comment = code.starts_with(['/', '#', '*']);
    !is_comment
        && (words.windows(2).any(declares)
            || [
                "@dataclass",
                "TypedDict(",
                "NamedTuple(",
                "NewType(",
                "namedtuple(",
                "z.object(",
                "Schema(",
            ]
            .iter()
            .any(|mark| code.contains(mark)))
}

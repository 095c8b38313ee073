//! The fuzzers' way into the parsers of this module.

use super::{
    CodeFile, Use, bindings,
    strings::{Context, Contexts},
    variables,
};
use crate::change::RepoPath;

/// Reads the imports and the nesting of the file at `path`, and the text around each use of `name`.
pub fn source_file(path: RepoPath, content: &[u8], name: &str) {
    let file = CodeFile::new(path, content);
    let line_count = file.source.line_count();
    assert!(file.imports().is_sorted_by_key(|import| *import.lines.end()));
    for import in file.imports() {
        assert!(!import.lines.is_empty() && *import.lines.end() <= line_count);
        assert!(file.is_import(*import.lines.start()) && file.is_import(*import.lines.end()));
    }
    for line in 1..=line_count {
        assert!(file.openers(line).all(|opener| opener < line));
        _ = file.type_header(line);
        if let Some(at) = Use::on_line(&file, line, name) {
            assert_eq!(Some(&*[at.before(), name, at.after()].concat()), file.source.line(line));
            assert!(at.qualifiers().into_iter().flatten().all(|word| !word.is_empty()));
            _ = (at.argument_count(), at.is_csharp_type(), variables::declared(at));
        }
    }
    assert!(file.uses_of(name).all(|at| at.line <= line_count));
    assert!(variables::local(&file, line_count, name).is_none_or(|it| it.line <= line_count));
    _ = (variables::field(&file, "A", name), file.may_declare(name));
    bindings_and_strings(&file);
}

/// Reads every binding and every string of `file`, whichever names it uses.
fn bindings_and_strings(file: &CodeFile) {
    for (name, places) in bindings::read(&file.source, file.language) {
        assert!(
            places
                .iter()
                .all(|it| file.source.line(it.line).is_some_and(|line| line.contains(&name)))
        );
    }
    // Nothing before the first mark that can open a string or a comment is part of one.
    let text = file.source.text();
    let contexts = Contexts::read(text, file.language);
    let code = text.find(['"', '\'', '`', '#', '/', '<']).unwrap_or(text.len());
    assert!((0..code).all(|offset| contexts.at(offset) == Context::Code));
}

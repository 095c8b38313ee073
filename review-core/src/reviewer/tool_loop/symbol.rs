//! The `read_symbol` tool, which shows the definitions of a name.

use std::{ops::Range, sync::Arc};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    arguments::{ToolError, Within},
    search::describe_gap,
};
use crate::{
    change::classify,
    encoding,
    outline::{
        Definition, DefinitionKind, Outline, SourceFile,
        mentions::{self, MentionKind},
    },
    snapshot::{MAX_FILE_BYTES, Snapshot},
    text,
};

/// The maximum number of files that are read to find definitions.
const MAX_FILES: usize = 16;
/// The maximum number of definitions whose code is shown. Further definitions are listed by location only.
const MAX_SHOWN: usize = 5;
/// A definition with more lines than this is shown only in part.
const MAX_LINES: u32 = 300;
/// The maximum number of definitions that are listed by location only.
const MAX_LISTED: usize = 20;
/// The maximum number of lines that are searched for the start of the block around a line.
const MAX_LINES_ABOVE: usize = 500;
/// The words that show that a line with brackets opens a type, as in `class Cart(val size: Int) {`.
const TYPE_KEYWORDS: [&str; 6] = ["class", "object", "trait", "interface", "enum", "struct"];

#[derive(Deserialize, JsonSchema)]
pub(super) struct Symbol {
    name: String,
    #[serde(flatten)]
    within: Within,
}

/// Runs a call to the `read_symbol` tool, and returns the text for the model.
pub(super) async fn read(
    snapshot: &dyn Snapshot,
    outline: Option<&dyn Outline>,
    Symbol { name, within }: Symbol,
) -> Result<String, ToolError> {
    // Use only the last word before any brackets, so that `Cart::total()` and `cart.total` both look up
    // `total`.
    let unbracketed = name.split(['(', '<']).next().unwrap_or_default();
    let name = mentions::words(unbracketed.as_bytes()).last().map(|word| &unbracketed[word]);
    let name = name.ok_or(ToolError::InvalidCall("`name` must be a name".into()))?;
    let (tree, folder) = within.tree_and_path()?;
    let (found, error) =
        mentions::find(snapshot, tree, folder.as_ref(), &[name], Arc::new(|_| true)).await;
    let mut gap = describe_gap(error, !found.is_empty())?;
    let mut files = Vec::from_iter(found);
    files.retain(|(_, mentions)| mentions.iter().any(|it| it.kind != MentionKind::Comment));
    files.sort_by_cached_key(|(path, mentions)| {
        (mentions.iter().map(|mention| mention.kind).min(), classify::is_test(path))
    });

    let (mut shown, mut others) = (Vec::new(), Vec::new());
    for (path, _) in files.iter().take(MAX_FILES) {
        let Some(blob) = snapshot.read(tree, path, MAX_FILE_BYTES).await? else { continue };
        let bytes = encoding::from_utf16(&blob.bytes);
        let source = SourceFile::new(&bytes);
        let symbols = match outline {
            Some(outline) => outline.symbols(path, &bytes).await,
            None => None,
        };
        let definitions = symbols.map_or_else(
            || definitions_by_indentation(&source, name),
            |symbols| symbols.definitions,
        );
        for definition in definitions
            .iter()
            .filter(|definition| definition.name.trim_end_matches(['?', '!']) == name)
        {
            match shown.len() < MAX_SHOWN {
                true => shown.push(format!("{path}\n{}", source.excerpt(definition, MAX_LINES))),
                false => others.push(format!("Also at {path}:{}", definition.lines.start())),
            }
        }
    }
    // The note comes first, because the end of a long result may be cut off.
    let unread = files.get(MAX_FILES..).unwrap_or_default();
    let may_define =
        unread.iter().flat_map(|(_, it)| it).any(|it| it.kind <= MentionKind::MayBeDeclared);
    if may_define || (shown.is_empty() && !unread.is_empty()) {
        let count = text::count(unread.len(), "more file");
        gap += &format!("Not read: {count} with this name. Give a `path` to look there.\n");
    }
    if shown.is_empty() {
        return Err(ToolError::InvalidCall(match folder {
            Some(folder) if snapshot.list(tree, Some(&folder)).await?.is_empty() => {
                format!("no such file or folder: {folder}")
            }
            _ => format!(
                "{gap}no definition of {} was found; `search` finds any text",
                text::cut(name, 100)
            ),
        }));
    }
    if others.len() > MAX_LISTED {
        others.truncate(MAX_LISTED);
        others.push("There are more. Give a `path` to see them.".into());
    }
    Ok(gap + &[shown, others].concat().join("\n"))
}

/// Guesses the definitions of `name` in a file that cannot be parsed. Each definition is a line that appears
/// to declare `name`, together with the more deeply indented lines that follow it.
fn definitions_by_indentation(source: &SourceFile, name: &str) -> Vec<Definition> {
    let declaring = source
        .occurrences(name)
        .filter(|&(line, start)| declares(source, line, start..start + name.len()));
    let mut lines =
        Vec::from_iter(declaring.map(|(line, _)| line).take(2 * (MAX_SHOWN + MAX_LISTED)));
    lines.dedup();
    let definition =
        |first| Definition::new(name, DefinitionKind::Function, first..=block_end(source, first));
    lines.into_iter().map(definition).collect()
}

/// Returns whether line `number` appears to declare the name at the byte range `name`.
fn declares(source: &SourceFile, number: u32, name: Range<usize>) -> bool {
    let Some(line) = source.line(number).filter(|line| name.end <= line.len()) else {
        return false;
    };
    let (before, code) = (line[..name.start].trim(), line.trim());
    match mentions::classify(line.as_bytes(), name) {
        // In the C family, these keywords also introduce a mere use of a type.
        MentionKind::Declared => {
            let is_tag = ["struct", "enum", "union"].iter().any(|it| before.ends_with(it));
            !is_tag || code.contains('{') || !code.contains([';', '*', ','])
        }
        // Inside a function, what looks like a signature is a call, unless it opens a body.
        MentionKind::MayBeDeclared => {
            let is_message = before.matches('[').count() > before.matches(']').count();
            !is_message && (code.ends_with(") {") || !is_in_a_function(source, number))
        }
        _ => false,
    }
}

/// Returns whether the nearest line above line `number` that is less indented opens code, and not a type or a
/// section of settings.
fn is_in_a_function(source: &SourceFile, number: u32) -> bool {
    let mut depth = source.line(number).and_then(statement_depth).unwrap_or(0);
    for line in (1..number).rev().take(MAX_LINES_ABOVE).filter_map(|number| source.line(number)) {
        if depth == 0 {
            break;
        }
        let Some(outer) = statement_depth(line).filter(|it| *it < depth && line.trim() != "{")
        else {
            continue;
        };
        let head = line.split('(').next().unwrap_or_default();
        if head.split_whitespace().any(|word| TYPE_KEYWORDS.contains(&word)) {
            break;
        } else if line.contains(['(', ')']) {
            return true;
        }
        depth = outer;
    }
    false
}

/// Returns the last line of the block that starts on line `first`.
fn block_end(source: &SourceFile, first: u32) -> u32 {
    let opening = source.line(first).unwrap_or_default();
    let (outer, mut last) = (opening.len() - opening.trim_start().len(), first);
    // Between braces, a label such as `fail:` may have any indentation.
    let mut is_open = opening.trim_end().ends_with('{');
    // The members of an Objective-C class are not indented.
    let ends_with_keyword = opening.starts_with("@interface");
    for (number, line) in (first + 1..).map_while(|number| Some((number, source.line(number)?))) {
        let code = line.trim();
        if ends_with_keyword && code.starts_with("@end") {
            return number;
        }
        let Some(depth) = statement_depth(line).filter(|_| !ends_with_keyword) else { continue };
        let is_bracket =
            code.starts_with(['{', '}', ')', ']']) || matches!(code, "end" | "fi" | "done");
        let is_label = is_open && code.ends_with(':') && !code.contains(' ');
        if !is_label && (depth < outer || (depth == outer && !is_bracket)) {
            break;
        }
        if depth == outer && !is_label {
            is_open = code.ends_with('{');
        }
        last = number;
    }
    last
}

/// Returns the indentation of `line`, or `None` if that says nothing about the block that the line is in. That
/// is so for an empty line, a comment and a directive such as `#ifdef`.
fn statement_depth(line: &str) -> Option<usize> {
    let code = line.trim_start();
    let is_aside = code.is_empty() || ["#", "//", "/*"].iter().any(|mark| code.starts_with(mark));
    (!is_aside).then(|| line.len() - code.len())
}

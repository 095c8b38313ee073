//! Analyses one changed file: which definitions enclose its changed lines, which names those lines use, and
//! which definitions they modify.

use std::collections::{BTreeSet, HashSet};

use super::reader::Parsed;
use crate::{
    change::{FileDiff, RepoPath, Side},
    outline::{Definition, DefinitionKind, mentions},
};

/// If a change is inside nested functions, the outermost function with at most this many lines is shown.
const MAX_OUTER_LINES: usize = 100;

/// The result of analysing one changed file.
pub(super) struct FileAnalysis<'a> {
    pub(super) path: &'a RepoPath,
    /// The definitions that enclose the changed lines, in file order. If both a function and a type enclose a
    /// line, only the function is listed.
    pub(super) blocks: Vec<Definition>,
    /// The names that the added lines use, each with the first added line that uses it. Names that do not
    /// occur in the removed lines come first, because their use is probably new.
    pub(super) uses: Vec<(u32, &'a str)>,
    /// The names of the existing definitions that the change modified or removed, each with the kind of edit.
    pub(super) edited: Vec<(Edit, &'a str)>,
}

/// How a definition was changed. The variants are ordered from most to least likely to break code that uses
/// the definition.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Edit {
    Removed,
    /// A constant or a variable was edited.
    Value,
    Signature,
    Body,
}

impl<'a> FileAnalysis<'a> {
    /// Analyses `file`. `parsed` is `None` if the file was deleted or could not be parsed.
    pub(super) fn new(file: &'a FileDiff, parsed: Option<&'a Parsed>) -> Self {
        let (mut added, mut changed_ranges, mut removed) =
            (BTreeSet::new(), Vec::new(), Vec::new());
        for hunk in file.hunks() {
            let mut next = hunk.range(Side::New).start;
            for line in hunk.lines() {
                match (line.old, line.new) {
                    (None, Some(number)) => {
                        added.insert(number);
                        changed_ranges.push((number, number));
                    }
                    (_, None) => {
                        removed.push(line.text);
                        changed_ranges.push((next.saturating_sub(1), next));
                    }
                    _ => {}
                }
                next = line.new.map_or(next, |number| number.saturating_add(1));
            }
        }
        changed_ranges.dedup();
        let old_words: HashSet<_> =
            removed.iter().flat_map(|line| mentions::words(line).map(|word| &line[word])).collect();
        let is_in_removed_lines = |name: &str| old_words.contains(name.as_bytes());
        let (definitions, uses) = parsed
            .map_or((&[][..], &[][..]), |Parsed { symbols, .. }| {
                (&symbols.definitions[..], &symbols.uses[..])
            });

        let (mut blocks, mut edited) = (BTreeSet::new(), BTreeSet::new());
        let (mut open, mut upcoming) = (Vec::<usize>::new(), (0..definitions.len()).peekable());
        changed_ranges.sort_unstable();
        for (first, last) in changed_ranges {
            open.extend(std::iter::from_fn(|| {
                upcoming.next_if(|&index| *definitions[index].lines.start() <= first)
            }));
            open.retain(|&index| *definitions[index].lines.end() >= first);
            let enclosing = open.iter().map(|&index| (index, &definitions[index]));
            let enclosing = enclosing.filter(|(_, definition)| *definition.lines.end() >= last);
            let mut functions =
                enclosing.clone().filter(|(_, it)| it.kind == DefinitionKind::Function);
            let outermost =
                functions.clone().find(|(_, it)| it.lines.size_hint().0 <= MAX_OUTER_LINES);
            let block = outermost.or(functions.next_back()).or(enclosing.clone().next_back());
            blocks.extend(block.map(|(index, _)| index));
            // `block` may be only a closure. Also include the innermost named function around the changed
            // lines, so that the function's signature is shown.
            if let Some((index, named)) = enclosing.rev().find(|(_, it)| !it.name.is_empty()) {
                blocks.extend((named.kind == DefinitionKind::Function).then_some(index));
                edited.insert(index);
            }
        }

        // Classifies the edit. A definition that is entirely new gives `None`, because no existing code uses
        // it.
        let edit = |definition: &'a Definition| {
            let is_redeclared = added
                .range(*definition.lines.start()..)
                .next()
                .is_some_and(|line| *line <= definition.signature_end);
            let edit = match definition.kind {
                _ if is_redeclared
                    && added.contains(definition.lines.end())
                    && !is_in_removed_lines(&definition.name) =>
                {
                    return None;
                }
                DefinitionKind::Value => Edit::Value,
                _ if is_redeclared => Edit::Signature,
                _ => Edit::Body,
            };
            Some((edit, &*definition.name))
        };
        let mut edited: Vec<_> =
            edited.into_iter().filter_map(|index| edit(&definitions[index])).collect();
        let defined: HashSet<_> = definitions.iter().map(|definition| &*definition.name).collect();
        let knows_new_definitions = parsed.is_some() || file.entry(Side::New).is_none();
        let removed_names = removed.iter().filter_map(|line| mentions::declared_name(line));
        edited.extend(
            removed_names
                .filter(|name| knows_new_definitions && !defined.contains(name))
                .map(|name| (Edit::Removed, name)),
        );

        let mut seen = HashSet::new();
        let uses = uses.iter().filter(|(line, name)| added.contains(line) && seen.insert(name));
        let mut uses: Vec<_> = uses.map(|(line, name)| (*line, &**name)).collect();
        uses.sort_by_key(|(_, name)| is_in_removed_lines(name));
        let blocks = blocks.into_iter().map(|index| definitions[index].clone()).collect();
        Self { path: file.path(), blocks, uses, edited }
    }
}

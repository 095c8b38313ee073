//! What one file's changed lines lie in, use and define.

use std::collections::{BTreeSet, HashSet};

use super::reader::Parsed;
use crate::{
    change::{FileDiff, RepoPath, Side},
    outline::{Definition, DefinitionKind, mentions},
};

/// Of functions within functions, the outermost is shown that is no longer than this.
const MAX_OUTER_LINES: usize = 100;

pub(super) struct Changed<'a> {
    pub(super) path: &'a RepoPath,
    /// The functions, or else the types, that hold its changed lines, in order.
    pub(super) blocks: Vec<Definition>,
    /// The names on its added lines, each with the first. Those that the removed lines lack lead.
    pub(super) uses: Vec<(u32, &'a str)>,
    /// What was there before, and is no longer the same.
    pub(super) edited: Vec<(Edit, &'a str)>,
}

/// What became of a definition, the likeliest to break its users first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Edit {
    Removed,
    Value,
    Signature,
    Body,
}

impl<'a> Changed<'a> {
    /// A deleted file is not `parsed`.
    pub(super) fn new(file: &'a FileDiff, parsed: Option<&'a Parsed>) -> Self {
        let (mut added, mut places, mut removed) = (BTreeSet::new(), Vec::new(), Vec::new());
        for hunk in file.hunks() {
            let mut next = hunk.range(Side::New).start;
            for line in hunk.lines() {
                match (line.old, line.new) {
                    (None, Some(number)) => {
                        added.insert(number);
                        places.push((number, number));
                    }
                    (_, None) => {
                        removed.push(line.text);
                        places.push((next.saturating_sub(1), next));
                    }
                    _ => {}
                }
                next = line.new.map_or(next, |number| number.saturating_add(1));
            }
        }
        places.dedup();
        let old_words: HashSet<_> =
            removed.iter().flat_map(|line| mentions::words(line).map(|word| &line[word])).collect();
        let was_there = |name: &str| old_words.contains(name.as_bytes());
        let (definitions, uses) = parsed
            .map_or((&[][..], &[][..]), |Parsed { symbols, .. }| {
                (&symbols.definitions[..], &symbols.uses[..])
            });

        let (mut blocks, mut edited) = (BTreeSet::new(), BTreeSet::new());
        let (mut open, mut waiting) = (Vec::<usize>::new(), (0..definitions.len()).peekable());
        places.sort_unstable();
        for (first, last) in places {
            open.extend(std::iter::from_fn(|| {
                waiting.next_if(|&index| *definitions[index].lines.start() <= first)
            }));
            open.retain(|&index| *definitions[index].lines.end() >= first);
            let around = open.iter().map(|&index| (index, &definitions[index]));
            let around = around.filter(|(_, definition)| *definition.lines.end() >= last);
            let mut functions =
                around.clone().filter(|(_, it)| it.kind == DefinitionKind::Function);
            let outermost =
                functions.clone().find(|(_, it)| it.lines.size_hint().0 <= MAX_OUTER_LINES);
            let block = outermost.or(functions.next_back()).or(around.clone().next_back());
            blocks.extend(block.map(|(index, _)| index));
            // A long function is named by its signature, even where a closure in it is shown whole.
            if let Some((index, named)) = around.rev().find(|(_, it)| !it.name.is_empty()) {
                blocks.extend((named.kind == DefinitionKind::Function).then_some(index));
                edited.insert(index);
            }
        }

        let edit = |definition: &'a Definition| {
            let is_redeclared = added
                .range(*definition.lines.start()..)
                .next()
                .is_some_and(|line| *line <= definition.signature_end);
            let edit = match definition.kind {
                _ if is_redeclared
                    && added.contains(definition.lines.end())
                    && !was_there(&definition.name) =>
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
        let is_known = parsed.is_some() || file.entry(Side::New).is_none();
        let gone = removed.iter().filter_map(|line| mentions::declared(line));
        edited.extend(
            gone.filter(|name| is_known && !defined.contains(name))
                .map(|name| (Edit::Removed, name)),
        );

        let mut seen = HashSet::new();
        let uses = uses.iter().filter(|(line, name)| added.contains(line) && seen.insert(name));
        let mut uses: Vec<_> = uses.map(|(line, name)| (*line, &**name)).collect();
        uses.sort_by_key(|(_, name)| was_there(name));
        let blocks = blocks.into_iter().map(|index| definitions[index].clone()).collect();
        Self { path: file.path(), blocks, uses, edited }
    }
}

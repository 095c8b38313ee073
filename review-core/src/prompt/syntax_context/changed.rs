//! Analyses one changed file: which definitions enclose its changed lines, which names those lines use, and
//! which declarations they edit or remove.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::{
    change::{FileDiff, RepoPath, Side, classify},
    outline::{Definition, DefinitionKind, mentions},
    resolve::{CodeFile, Codebase, Declaration, Kind, Language, Target, Use, is_several_words},
    snapshot::Tree,
    view::View,
};

/// If a change is inside nested functions, the outermost function with at most this many lines is shown.
const MAX_OUTER_LINES: usize = 100;

/// The result of analysing one changed file.
pub(super) struct FileAnalysis<'a> {
    pub(super) file: &'a FileDiff,
    /// The definitions that enclose the changed lines, in file order. If both a function and a type enclose a
    /// line, only the function is listed.
    pub(super) blocks: Vec<Definition>,
    /// The lines that open the types around the `blocks`.
    pub(super) type_headers: Vec<u32>,
    /// The names that the changed lines use, each with a line that uses it. Names that only one side of the
    /// change uses come first.
    pub(super) uses: Vec<(Side, u32, String)>,
    /// The declarations that the change added, edited or removed.
    pub(super) edited: Vec<(Edit, Target)>,
}

/// How a declaration was changed. The variants are ordered from most to least likely to break code that uses
/// the declaration.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Edit {
    Removed,
    /// A constant, a variable or a field was edited.
    Value,
    Signature,
    Body,
    Added,
}

/// Returns the old version of each of `files` that lost lines, by its new path. An old file is parsed only if
/// it may have lost a declaration.
pub(super) async fn read_old_files(
    files: &[&FileDiff],
    codebase: &Codebase<'_>,
    view: &View,
) -> HashMap<RepoPath, CodeFile> {
    let files = files.iter().filter(|file| {
        !classify::is_test_code(file.path()) && !file.changed_lines(Side::Old).is_empty()
    });
    let files: HashMap<_, _> =
        files.filter_map(|file| Some((&file.entry(Side::Old)?.path, *file))).collect();
    let paths = Vec::from_iter(files.keys().map(|path| (*path).clone()));
    let may_have_lost_a_name = |old: &CodeFile| {
        let (file, added) = (files[&old.path], changed_words(files[&old.path], Side::New));
        let lines = file.changed_lines(Side::Old).into_iter();
        let mut lines =
            lines.filter(|line| old.is_outside_functions(*line) && !old.is_import(*line));
        lines.any(|line| {
            words_before_parameters(old, line).any(|word| !added.contains(word.as_bytes()))
        })
    };
    let old_files = CodeFile::read(&**view.files(), Tree::Old, &paths).await;
    let (to_parse, mut old_files): (Vec<_>, Vec<_>) =
        old_files.into_iter().partition(may_have_lost_a_name);
    old_files.extend(codebase.parsed(to_parse).await);
    old_files.into_iter().map(|old| (files[&old.path].path().clone(), old)).collect()
}

impl<'a> FileAnalysis<'a> {
    /// Analyses `file`, given its `old` and `new` versions as far as they were read.
    pub(super) fn new(file: &'a FileDiff, old: Option<&CodeFile>, new: Option<&CodeFile>) -> Self {
        let mut analysis = Self {
            file,
            blocks: Vec::new(),
            type_headers: Vec::new(),
            uses: Vec::new(),
            edited: Vec::new(),
        };
        let new = new.filter(|new| new.symbols.is_some());
        if let Some(new) = new {
            analysis.find_blocks(new);
            analysis.find_uses(old, new);
        }
        // If the new version could not be parsed, it is unknown what it still declares.
        if let Some(old) = old.filter(|_| new.is_some() || file.entry(Side::New).is_none()) {
            analysis.find_removed(old, new);
        }
        analysis
    }

    pub(super) fn removed(&self) -> impl Iterator<Item = &Target> {
        self.edited.iter().filter(|(edit, _)| *edit == Edit::Removed).map(|(_, target)| target)
    }

    /// Finds the definitions around the changed lines, and how each was edited.
    fn find_blocks(&mut self, new: &CodeFile) {
        let definitions = new.symbols.as_ref().map_or(&[][..], |symbols| &symbols.definitions);
        let (mut blocks, mut edited) = (BTreeSet::new(), BTreeSet::new());
        let (mut open, mut upcoming) = (Vec::<usize>::new(), (0..definitions.len()).peekable());
        for (first, last) in changed_ranges(self.file) {
            open.extend(std::iter::from_fn(|| {
                upcoming.next_if(|&index| *definitions[index].lines.start() <= first)
            }));
            open.retain(|&index| *definitions[index].lines.end() >= first);
            let enclosing = open.iter().map(|&index| (index, &definitions[index]));
            let enclosing = enclosing.filter(|(_, definition)| *definition.lines.end() >= last);
            let mut functions =
                enclosing.clone().filter(|(_, it)| it.kind == DefinitionKind::Function);
            // Other code can call only the outermost named function.
            let named = enclosing.clone().rfind(|(_, it)| !it.name.is_empty());
            let callable = functions.clone().find(|(_, it)| !it.name.is_empty());
            edited.extend(callable.or(named).map(|(_, it)| (*it.lines.start(), &it.name)));
            let outermost =
                functions.clone().find(|(_, it)| it.lines.size_hint().0 <= MAX_OUTER_LINES);
            let block = outermost.or(functions.next_back()).or(enclosing.clone().next_back());
            blocks.extend(block.map(|(index, _)| index));
            // `block` may be only a closure. Also include the innermost named function around the changed
            // lines.
            blocks.extend(
                named.filter(|(_, it)| it.kind == DefinitionKind::Function).map(|(index, _)| index),
            );
        }
        self.blocks = blocks.into_iter().map(|index| definitions[index].clone()).collect();
        let headers =
            self.blocks.iter().filter_map(|it| new.enclosing_types(*it.lines.start()).next());
        self.type_headers = headers.map(|header| header.line).collect();
        self.type_headers.dedup();

        let added = BTreeSet::from_iter(self.file.changed_lines(Side::New));
        let old_words = changed_words(self.file, Side::Old);
        let old_lines =
            self.file.hunks().iter().flat_map(|hunk| hunk.lines()).filter(|it| it.new.is_none());
        let old_lines: HashSet<_> = old_lines.map(|line| bare_code(line.text)).collect();
        for declaration in new.declarations().into_iter().filter(|it| it.scope.is_none()) {
            let Definition { name, lines, signature_end, .. } = &declaration.definition;
            let is_redeclared =
                added.range(lines.start()..).next().is_some_and(|line| line <= signature_end);
            let is_edited_field = declaration.kind == Kind::Field && is_redeclared;
            // New spacing or a new comment does not change a field or a constant.
            let is_same = matches!(declaration.kind, Kind::Field | Kind::Value)
                && lines.start() == lines.end()
                && old_lines.contains(&bare_code(new.code(*lines.start()).as_bytes()));
            if is_same || (!is_edited_field && !edited.contains(&(*lines.start(), name))) {
                continue;
            }
            let edit = match declaration.kind {
                _ if is_redeclared
                    && added.contains(lines.end())
                    && !old_words.contains(name.as_bytes()) =>
                {
                    Edit::Added
                }
                Kind::Value | Kind::Field => Edit::Value,
                _ if is_redeclared => Edit::Signature,
                _ => Edit::Body,
            };
            self.edited
                .push((edit, Target { path: new.path.clone(), declaration: declaration.clone() }));
        }
    }

    /// Finds the names that the added lines use, and the names that only the removed lines used.
    fn find_uses(&mut self, old: Option<&CodeFile>, new: &CodeFile) {
        let added = HashSet::<_>::from_iter(self.file.changed_lines(Side::New));
        let [old_words, new_words] =
            [Side::Old, Side::New].map(|side| changed_words(self.file, side));
        let uses = new.symbols.iter().flat_map(|symbols| &symbols.uses);
        let uses = uses.filter(|(line, _)| added.contains(line));
        let added_uses =
            uses.filter_map(|(line, name)| Some((Side::New, Use::on_line(new, *line, name)?)));

        let old = old.filter(|old| old.path == new.path);
        let removed_uses = old.into_iter().flat_map(|old| {
            let lines = self.file.changed_lines(Side::Old).into_iter();
            lines.filter(|line| !old.is_import(*line)).flat_map(move |line| {
                let code = old.code(line);
                let words = mentions::words(code.as_bytes());
                let uses = words.filter_map(move |word| Use::on_line(old, line, &code[word]));
                uses.filter(|at| may_name_a_definition(*at, new)).map(|at| (Side::Old, at))
            })
        });
        let removed_uses = removed_uses.filter(|(_, at)| !new_words.contains(at.name.as_bytes()));

        let mut seen = HashSet::new();
        let uses = added_uses
            .chain(removed_uses)
            .filter(|(_, at)| seen.insert((at.name, at.qualifiers())));
        let mut uses = Vec::from_iter(uses.map(|(side, at)| (side, at.line, at.name.to_owned())));
        uses.sort_by_key(|(side, _, name)| {
            *side == Side::New && old_words.contains(name.as_bytes())
        });
        self.uses = uses;
    }

    /// Finds the declarations that `old` has and `new` lacks.
    fn find_removed(&mut self, old: &CodeFile, new: Option<&CodeFile>) {
        let mut seen = HashSet::new();
        for declaration in old.declarations().into_iter().filter(|it| it.scope.is_none()) {
            let Declaration { definition, owner, .. } = declaration;
            let kept = new.map_or(&[][..], |new| new.declarations_of(&definition.name));
            if seen.insert((&definition.name, owner)) && kept.iter().all(|it| it.owner != *owner) {
                let declaration = Declaration { is_removed: true, ..declaration.clone() };
                self.edited
                    .push((Edit::Removed, Target { path: self.file.path().clone(), declaration }));
            }
        }
    }
}

/// Returns whether a word on a removed line may be a function, a type or a constant, and not a variable or a
/// keyword. The old file is seldom parsed, so this goes by the text and by what the `new` file declares.
fn may_name_a_definition(at: Use<'_>, new: &CodeFile) -> bool {
    let Use { file, line, name, .. } = at;
    if at.after().starts_with('(') && !file.is_outside_functions(line) {
        return true;
    }
    let is_type_or_value = |it: &Declaration| matches!(it.kind, Kind::Type | Kind::Value);
    name.trim_start_matches('_').starts_with(char::is_uppercase)
        || new.declarations_of(name).iter().any(is_type_or_value)
        || file.imports().iter().any(|import| import.local == name && import.item.is_some())
        // These languages see the lower-case types and constants of other files without an import.
        || (matches!(file.language, Language::Go | Language::C)
            && is_several_words(name)
            && at.qualifiers().is_some_and(|qualifiers| qualifiers.is_empty()))
}

/// Returns the words of `line` that can be the name which the line declares: those before its parameters or its
/// value.
fn words_before_parameters(file: &CodeFile, line: u32) -> impl Iterator<Item = &str> {
    let code = file.code(line);
    // The first brackets of a Go method hold its receiver, and those of a Rust item its visibility.
    let skipped =
        ["func (", "pub("].iter().find_map(|start| code.strip_prefix(start)).unwrap_or(code);
    let head = if code.starts_with(['/', '*']) {
        ""
    } else {
        skipped.split(['(', '=']).next().unwrap_or_default()
    };
    mentions::words(head.as_bytes()).map(|word| &head[word])
}

/// Returns `line` without its spacing, and without a comment at its end.
fn bare_code(line: &[u8]) -> Vec<u8> {
    // After a quote, the mark of a comment may be part of a string. In Python, ` // ` divides.
    let starts_a_comment = |index: &usize| match &line[*index..] {
        [b' ' | b'\t', b'/', b'*', ..] => line.trim_ascii_end().ends_with(b"*/"),
        [b';' | b',', b' ', b'/', b'/', ..] | [b' ', b' ', b'#', b' ', ..] => true,
        _ => false,
    };
    let mut unquoted = (0..line.len()).take_while(|&index| !b"\"'`".contains(&line[index]));
    let end = unquoted.find(starts_a_comment).map_or(line.len(), |index| index + 1);
    line[..end].iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect()
}

/// Returns the first and the last line of each change, in order and on the new side. An added line is a range
/// of its own. Removed lines that nothing replaces give the two lines between which they stood.
fn changed_ranges(file: &FileDiff) -> Vec<(u32, u32)> {
    let mut ranges = Vec::new();
    for hunk in file.hunks() {
        let mut next = hunk.range(Side::New).start;
        let mut lines = hunk.lines().peekable();
        while let Some(line) = lines.next() {
            let ends_an_edit = lines.peek().is_none_or(|after| !after.is_changed());
            match (line.old, line.new) {
                (None, Some(number)) => ranges.push((number, number)),
                (_, None) if ends_an_edit => ranges.push((next.saturating_sub(1), next)),
                _ => {}
            }
            next = line.new.map_or(next, |number| number.saturating_add(1));
        }
    }
    ranges.sort_unstable();
    ranges.dedup();
    ranges
}

/// Returns the words of the added lines (for the new side) or of the removed lines (for the old side).
fn changed_words(file: &FileDiff, side: Side) -> HashSet<&[u8]> {
    let lines = file.hunks().iter().flat_map(|hunk| hunk.lines());
    let lines = lines.filter(|line| line.is_changed() && line.number(side).is_some());
    lines.flat_map(|line| mentions::words(line.text).map(move |word| &line.text[word])).collect()
}

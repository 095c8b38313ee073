//! Chooses unchanged code to show in the space that a diff leaves in a prompt. In order of priority, this is
//! the functions that contain the changed lines, the rest of small files, the definitions that the changed
//! lines use, and the code and the tests that use the changed definitions. While a changed function is cut, no
//! such definition or use is shown.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    ops::RangeInclusive,
};

use super::{
    sections,
    syntax_context::{ChangedFile, Relation, SMALL_FILE_LINES, SyntaxContext},
};
use crate::{
    change::{FileDiff, Side, classify},
    encoding,
    outline::{Definition, DefinitionKind},
    text,
};

/// All unchanged code may take this many bytes, plus a sixth of the size of the diff. The changed functions may
/// take all of it.
const MAX_BYTES: usize = 10 << 10;
/// Other unchanged code gets what the functions leave of this many bytes plus an eighth of the diff's size.
const OTHER_BYTES: usize = 4096;
/// Other unchanged code gets at least this many bytes, if the functions leave them of [`MAX_BYTES`].
const MIN_OTHER_BYTES: usize = 1536;
/// The estimated size of a "lines are not shown" note.
const HUNK_OVERHEAD_BYTES: usize = 40;
/// The estimated size of the number, the sign and the newline that a listing adds to a line.
const NUMBER_BYTES: usize = "1234  \n".len();
/// The maximum number of lines in the signature that is shown for an enclosing function or type.
const MAX_SIGNATURE_LINES: usize = 12;
/// The maximum number of unchanged lines that are added to show a complete function in a file of tests.
const MAX_TEST_LINES: usize = 20;
/// The maximum number of unchanged lines that are added to show all of a type or another definition that is
/// not a function. In a file that was not parsed, it limits the lines of the enclosing function that are
/// added before each hunk, and again after the hunk.
const MAX_OTHER_LINES: usize = 20;
/// The number of unchanged lines that are shown on each side of a change outside the changed functions.
const NEIGHBOUR_LINES: usize = 2;
/// A file is shown whole only if it has at most this many bytes, besides having few lines.
const SMALL_FILE_BYTES: usize = 3 << 10;
/// A gap of one or two lines is shown instead of a note, up to this size.
const MAX_TWO_LINES_BYTES: usize = 400;

/// The unchanged lines to show with one file's hunks.
#[derive(Default)]
pub(super) struct SurroundingLines {
    /// The text of each line, by its line number on the new side.
    pub(super) lines: BTreeMap<u32, String>,
    /// The line ranges of the functions or types that `lines` belong to. Where a line within these ranges is
    /// not shown, the listing says so.
    pub(super) blocks: Vec<RangeInclusive<u32>>,
    /// The unchanged lines at the edges of the hunks that are left out, by their numbers on the new side.
    pub(super) hidden: BTreeSet<u32>,
}

/// Returns the unchanged lines to show around each of `files`, and the text that follows the diff to show
/// facts and related code. Together they take at most about `max_bytes`. `diff_bytes` is the size of the
/// files' hunks. `split_files` are the files of which the prompt shows only a piece, and no unchanged code.
pub(super) fn choose(
    files: &[&FileDiff],
    split_files: &[&FileDiff],
    syntax_context: &SyntaxContext,
    diff_bytes: usize,
    max_bytes: usize,
) -> (Vec<SurroundingLines>, String) {
    let mut surroundings = Vec::from_iter(files.iter().map(|_| SurroundingLines::default()));
    let for_code = max_bytes.min(MAX_BYTES + diff_bytes / 6);
    let mut bytes_left = for_code;
    let are_functions_whole =
        add_functions(files, syntax_context, &mut surroundings, &mut bytes_left)
            && !split_files
                .iter()
                .filter_map(|it| syntax_context.file(it))
                .any(ChangedFile::has_functions);
    let used = for_code - bytes_left;

    let indexes: HashMap<_, _> =
        files.iter().enumerate().map(|(index, file)| (file.path(), index)).collect();
    let mut related =
        Vec::from_iter(syntax_context.related.iter().filter(|it| indexes.contains_key(&it.origin)));
    let facts = sections::facts(&related, max_bytes - used);
    let max_bytes = max_bytes - used - facts.len();

    let allowance = (OTHER_BYTES + diff_bytes / 8).saturating_sub(used).max(MIN_OTHER_BYTES);
    let allowance = allowance.min(bytes_left).min(max_bytes);
    let mut bytes_left = allowance;
    add_rest_of_files(files, syntax_context, &mut surroundings, &mut bytes_left);

    let mut seen = HashSet::new();
    related.retain(|related| {
        related.place.as_ref().is_some_and(|place @ (path, line)| {
            let is_shown = |&index: &usize| surroundings[index].shows(files[index], *line);
            !indexes.get(path).is_some_and(is_shown)
                && seen.insert((place, related.relation == Relation::TestCode))
        })
    });
    let excerpt_bytes = if are_functions_whole { bytes_left } else { 0 };
    let excerpts =
        sections::excerpts(&related, excerpt_bytes, max_bytes - (allowance - bytes_left));
    (surroundings, facts + &excerpts)
}

/// Adds the signatures of the definitions that enclose the changed lines, and then the bodies of the
/// functions among them, while `bytes_left` allows. Files of tests come last. Otherwise the bodies that need
/// the fewest extra lines come first. Returns whether every function is whole, apart from long tests.
fn add_functions(
    files: &[&FileDiff],
    syntax_context: &SyntaxContext,
    surroundings: &mut [SurroundingLines],
    bytes_left: &mut usize,
) -> bool {
    let mut functions = Vec::new();
    for (index, (file, surrounding)) in files.iter().zip(&mut *surroundings).enumerate() {
        let Some(changed) = syntax_context.file(file) else { continue };
        let is_test = classify::is_test_code(file.path());
        for block in changed.blocks.iter().flatten() {
            let signature = (*block.lines.start()..=block.signature_end).take(MAX_SIGNATURE_LINES);
            if surrounding.add(file, changed, signature, bytes_left) {
                surrounding.blocks.push(block.lines.clone());
            }
            let missing = surrounding.missing(file, block.lines.clone()).count();
            if block.kind == DefinitionKind::Function && (!is_test || missing <= MAX_TEST_LINES) {
                functions.push((is_test, missing, index, changed, block));
            }
        }
    }
    functions.sort_by_key(|&(is_test, missing, ..)| (is_test, missing));
    let mut are_whole = true;
    for (_, _, index, changed, block) in functions {
        are_whole &=
            surroundings[index].add(files[index], changed, block.lines.clone(), bytes_left);
    }
    are_whole
}

/// Adds, while `bytes_left` allows, the rest of each small file, the headers of the enclosing types, and the
/// rest of each short type or constant. A file that was not parsed gets its blocks by indentation.
fn add_rest_of_files(
    files: &[&FileDiff],
    syntax_context: &SyntaxContext,
    surroundings: &mut [SurroundingLines],
    bytes_left: &mut usize,
) {
    for (file, surrounding) in files.iter().zip(surroundings) {
        let changed = syntax_context.file(file);
        // A file with a note is shown in a shortened form, so its other lines do not fit in between.
        let small = changed.filter(|ChangedFile { source, .. }| {
            source.line_count() <= SMALL_FILE_LINES
                && source.text().len() <= SMALL_FILE_BYTES
                && file.notes.is_empty()
        });
        if small.is_some_and(|it| surrounding.add(file, it, 1..=it.source.line_count(), bytes_left))
        {
            continue;
        }
        if let Some(changed @ ChangedFile { blocks: Some(blocks), type_headers, .. }) = changed {
            surrounding.add(file, changed, type_headers.iter().copied(), bytes_left);
            for block in blocks {
                if surrounding.missing(file, block.lines.clone()).nth(MAX_OTHER_LINES).is_none() {
                    surrounding.add(file, changed, block.lines.clone(), bytes_left);
                }
            }
            surrounding.fill_short_gaps(file, changed);
            surrounding.hide_neighbours(file, changed);
        } else if *bytes_left > HUNK_OVERHEAD_BYTES {
            let indented = SurroundingLines::by_indentation(file);
            let bytes = lines_size(&indented.lines) + HUNK_OVERHEAD_BYTES * indented.blocks.len();
            if try_reserve(bytes_left, bytes) {
                *surrounding = indented;
            }
        }
    }
}

impl SurroundingLines {
    /// Returns whether the hunks are shown just as they are.
    pub(super) fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.blocks.is_empty() && self.hidden.is_empty()
    }

    /// Chooses the surrounding lines for a file that was not parsed. If the function that encloses a hunk is
    /// short, the rest of that function is chosen. Otherwise only the line that opens the enclosing block is
    /// chosen.
    fn by_indentation(file: &FileDiff) -> Self {
        let (mut surrounding, masks) = (Self::default(), file.masks());
        for hunk in file.hunks() {
            let (start, surroundings) = (hunk.range(Side::New).start, &hunk.surroundings);
            let rows = hunk.rows().filter(|row| row.is_surrounding);
            let rows = rows.filter_map(|row| Some((row.line.new?, row.line.text)));
            let (mut before, mut after): (Vec<_>, Vec<_>) =
                rows.partition(|(number, _)| *number < start);
            let is_near = surroundings.has_opener
                && is_short(before.iter().skip(1).map(|(_, line)| line.len()));
            if !is_near && (!surroundings.is_function || before.len() > MAX_OTHER_LINES) {
                before.truncate(usize::from(surroundings.has_opener));
                surrounding.blocks.extend(before.first().map(|(opener, _)| *opener..=start));
            }
            if !surroundings.is_function || after.len() > MAX_OTHER_LINES {
                after.clear();
            }
            for (number, line) in before.into_iter().chain(after) {
                let line = match masks.get(&(None, Some(number))) {
                    Some(masked) => masked.text.as_str().into(),
                    None => encoding::escaped(line),
                };
                surrounding.lines.insert(number, line.trim_end_matches('\r').into());
            }
        }
        surrounding
    }

    /// Returns whether `line` is already shown, either as a surrounding line or in a hunk of `file`.
    fn shows(&self, file: &FileDiff, line: u32) -> bool {
        self.lines.contains_key(&line)
            || (file.hunk_at(Side::New, line).is_some() && !self.hidden.contains(&line))
    }

    /// Hides the unchanged lines at the edges of each hunk that belong to something else, such as the end of the
    /// function above. They start at an empty line or another import, or after [`NEIGHBOUR_LINES`]. Nothing is
    /// hidden of a changed function, unless it is a test that is cut anyway.
    fn hide_neighbours(&mut self, file: &FileDiff, changed: &ChangedFile) {
        let is_test = classify::is_test_code(file.path());
        let mut needed = Vec::from_iter(changed.type_headers.iter().map(|&line| line..=line));
        for Definition { kind, lines, signature_end, .. } in changed.blocks.iter().flatten() {
            let is_whole = self.missing(file, lines.clone()).next().is_none();
            if is_whole || (*kind == DefinitionKind::Function && !is_test) {
                needed.push(lines.clone());
            } else {
                needed.extend([*lines.start()..=*signature_end, *lines.end()..=*lines.end()]);
            }
        }
        let is_needed = |line: &u32| needed.iter().any(|lines| lines.contains(line));
        for hunk in file.hunks() {
            let range = hunk.range(Side::New);
            let lines = Vec::from_iter(hunk.lines());
            let before = lines.iter().take_while(|line| !line.is_changed()).count() as u32;
            let after = lines.iter().rev().take_while(|line| !line.is_changed()).count() as u32;
            let inner = range.start + before..range.end - after;
            let is_boundary = |line: &u32| {
                let is_other_import = |import: &RangeInclusive<u32>| {
                    import.contains(line)
                        && (*import.end() < inner.start || *import.start() >= inner.end)
                };
                let is_empty = changed.source.line(*line).is_some_and(|it| it.trim().is_empty());
                is_empty || changed.imports.iter().any(is_other_import)
            };
            // Each edge is listed from the changed lines outwards, with the line beyond it.
            let edges = [
                (Vec::from_iter((range.start..inner.start).rev()), range.start.saturating_sub(1)),
                (Vec::from_iter(inner.end..range.end), range.end),
            ];
            for (edge, beyond) in edges {
                let own = edge.iter().rposition(is_needed).map_or(0, |index| index + 1);
                let near = edge.iter().take(NEIGHBOUR_LINES).skip(own);
                let kept = own + near.take_while(|line| !is_boundary(line)).count();
                if !self.lines.contains_key(&beyond) {
                    self.hidden.extend(&edge[kept..]);
                }
            }
        }
    }

    /// Returns those of `lines` that are not shown yet.
    fn missing(
        &self,
        file: &FileDiff,
        lines: impl Iterator<Item = u32>,
    ) -> impl Iterator<Item = u32> {
        lines.filter(|&line| !self.shows(file, line))
    }

    /// Shows each gap that is no longer than the note that would stand in its place.
    fn fill_short_gaps(&mut self, file: &FileDiff, changed: &ChangedFile) {
        let hunks = file.hunks().iter().map(|hunk| hunk.range(Side::New));
        let lines = self.lines.keys().map(|&line| line..line + 1);
        // The end of a block closes a gap too, because the listing notes the lines that are missing up to it.
        let ends = self.blocks.iter().map(|block| block.end() + 1..block.end() + 1);
        let mut shown = Vec::from_iter(hunks.chain(lines).chain(ends));
        shown.sort_by_key(|range| range.start);
        let mut next = shown.first().map_or(0, |range| range.end);
        for range in shown {
            let gap = next..range.start;
            if is_short(gap.clone().map_while(|line| changed.source.line(line)).map(str::len)) {
                self.add(file, changed, gap, &mut { usize::MAX });
            }
            next = next.max(range.end);
        }
    }

    /// Adds each of `lines` that is not shown yet, and returns `true`. If they do not all fit in
    /// `bytes_left`, adds none and returns `false`.
    fn add(
        &mut self,
        file: &FileDiff,
        changed: &ChangedFile,
        lines: impl Iterator<Item = u32>,
        bytes_left: &mut usize,
    ) -> bool {
        let missing = self.missing(file, lines);
        let missing: BTreeMap<_, _> = missing
            .map_while(|line| Some((line, text::visible(changed.source.line(line)?).into_owned())))
            .collect();
        let fits = missing.is_empty()
            || try_reserve(bytes_left, lines_size(&missing) + HUNK_OVERHEAD_BYTES);
        if fits {
            self.lines.extend(missing);
        }
        fits
    }
}

/// Returns whether lines of these `lengths` take no more room than the note that they are not shown.
fn is_short(lengths: impl Iterator<Item = usize>) -> bool {
    let lengths = Vec::from_iter(lengths.take(HUNK_OVERHEAD_BYTES).map(|it| it + NUMBER_BYTES));
    let max_bytes = if lengths.len() <= 2 { MAX_TWO_LINES_BYTES } else { HUNK_OVERHEAD_BYTES };
    lengths.iter().sum::<usize>() <= max_bytes
}

/// Estimates the rendered size of `lines`, including their line numbers.
fn lines_size(lines: &BTreeMap<u32, String>) -> usize {
    lines.values().map(|line| line.len() + NUMBER_BYTES).sum()
}

/// Subtracts `bytes` from `bytes_left` if there are enough, and returns whether there were.
fn try_reserve(bytes_left: &mut usize, bytes: usize) -> bool {
    bytes_left.checked_sub(bytes).map(|left| *bytes_left = left).is_some()
}

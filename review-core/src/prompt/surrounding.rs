//! Chooses unchanged code to show in the space that a diff leaves in a prompt. In order of priority, this is
//! the functions that contain the changed lines, the definitions that those lines use, and the callers of the
//! changed code.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::RangeInclusive,
};

use super::{
    fence_as_data,
    syntax_context::{ParsedChange, Related, Relation, SyntaxContext},
};
use crate::{
    change::{FileDiff, Side, classify},
    encoding,
    outline::DefinitionKind,
    text,
};

/// The unchanged code in a prompt may take this many bytes, plus a quarter of the size of the diff.
const BASE_ALLOWANCE_BYTES: usize = 10 << 10;
/// The estimated size of a hunk header plus a "lines are not shown" note.
const HUNK_OVERHEAD_BYTES: usize = 80;
/// The maximum number of lines in the signature that is shown for an enclosing function or type.
const MAX_SIGNATURE_LINES: usize = 12;
/// The maximum number of unchanged lines that are added to show a complete function.
const MAX_FUNCTION_LINES: usize = 150;
/// The maximum number of unchanged lines that are added to show all of a type or another definition that is
/// not a function. In a file that was not parsed, it limits the lines of the enclosing function that are
/// added before each hunk, and again after the hunk.
const MAX_OTHER_LINES: usize = 20;

/// The heading of the prompt's section for each kind of related code, in the order of the sections.
const HEADINGS: [(Relation, &str); 2] = [
    (Relation::Definition, "## Definitions that the changed lines use\n\n"),
    (Relation::Caller, "## Where changed names are used\n\n"),
];
/// The warning that follows each of the `HEADINGS` in the prompt.
const CAVEAT: &str = "Matched by name, so some may be missing or mistaken.\n\n";

/// The unchanged lines to show with one file's hunks.
#[derive(Default)]
pub(super) struct SurroundingLines {
    /// The text of each line, by its line number on the new side.
    pub(super) lines: BTreeMap<u32, String>,
    /// The line ranges of the functions or types that `lines` belong to. Where a line within these ranges is
    /// not shown, the listing says so.
    pub(super) blocks: Vec<RangeInclusive<u32>>,
}

/// Returns the unchanged lines to show around each of `files`, and the text that follows the diff to show
/// related definitions and callers. Together they take at most about `max_bytes`. `diff_bytes` is the size of
/// the files' hunks.
pub(super) fn choose(
    files: &[&FileDiff],
    syntax_context: &SyntaxContext,
    diff_bytes: usize,
    max_bytes: usize,
) -> (Vec<SurroundingLines>, String) {
    let mut surroundings_by_file: Vec<_> =
        files.iter().map(|_| SurroundingLines::default()).collect();
    let indexes: HashMap<_, _> =
        files.iter().enumerate().map(|(index, file)| (file.path(), index)).collect();
    let unshown = |surroundings_by_file: &[SurroundingLines]| -> Vec<&Related> {
        let is_shown = |related: &Related| {
            indexes
                .get(&related.path)
                .is_some_and(|&index| surroundings_by_file[index].shows(files[index], related.line))
        };
        let mut seen = HashSet::new();
        let for_these_files =
            syntax_context.related.iter().filter(|related| indexes.contains_key(&related.origin));
        for_these_files
            .filter(|related| !is_shown(related) && seen.insert((&related.path, related.line)))
            .collect()
    };

    // Code is added in three steps: the functions and types that enclose the changed lines, the definitions
    // that those lines use, and the callers. Each step reserves a share of the space for the later steps, but
    // no more than the later steps can use.
    let max_bytes = max_bytes.min(BASE_ALLOWANCE_BYTES + diff_bytes / 4);
    let reserved = related_size(unshown(&surroundings_by_file)).min(max_bytes * 2 / 5);
    let mut bytes_left = max_bytes - reserved;
    add_blocks(files, syntax_context, &mut surroundings_by_file, &mut bytes_left);
    bytes_left += reserved;

    let (related, mut sections) = (unshown(&surroundings_by_file), String::new());
    let with_relation =
        |relation| related.iter().copied().filter(move |related| related.relation == relation);
    let mut reserved = related_size(with_relation(Relation::Caller)).min(bytes_left / 3);
    for (relation, heading) in HEADINGS {
        let mut left = (bytes_left - reserved)
            .saturating_sub(heading.len() + CAVEAT.len() + HUNK_OVERHEAD_BYTES);
        let fitting = with_relation(relation)
            .filter(|related| try_reserve(&mut left, related.excerpt.len() + 1));
        let excerpts = Vec::from_iter(fitting.map(|related| &*related.excerpt)).join("\n");
        let section = format!("{heading}{CAVEAT}{}\n", fence_as_data(&excerpts));
        if !excerpts.is_empty() && try_reserve(&mut bytes_left, section.len()) {
            sections += &section;
        }
        reserved = 0;
    }
    (surroundings_by_file, sections)
}

/// Adds the functions and types that enclose the changed lines, while `bytes_left` allows. All the signatures
/// are added first. The bodies follow: first those outside test files, then those in test files. Within each
/// group, the bodies that need the fewest extra lines come first. Files that were not parsed come last.
fn add_blocks(
    files: &[&FileDiff],
    syntax_context: &SyntaxContext,
    surroundings_by_file: &mut [SurroundingLines],
    bytes_left: &mut usize,
) {
    let (mut completable, mut unparsed) = (Vec::new(), Vec::new());
    for (index, file) in files.iter().enumerate() {
        let Some(parsed) = syntax_context.file(file) else {
            unparsed.push(index);
            continue;
        };
        for block in &parsed.blocks {
            let signature = (*block.lines.start()..=block.signature_end).take(MAX_SIGNATURE_LINES);
            if surroundings_by_file[index].add(file, parsed, signature, bytes_left) {
                surroundings_by_file[index].blocks.push(block.lines.clone());
                let is_function = block.kind == DefinitionKind::Function;
                let max_lines = if is_function { MAX_FUNCTION_LINES } else { MAX_OTHER_LINES };
                let missing = block
                    .lines
                    .clone()
                    .filter(|&line| !surroundings_by_file[index].shows(file, line));
                let missing = missing.take(max_lines + 1).count();
                completable
                    .extend((missing <= max_lines).then_some((missing, index, parsed, block)));
            }
        }
    }
    completable.sort_by_cached_key(|&(missing, index, ..)| {
        (classify::is_test(files[index].path()), missing)
    });
    for (_, index, parsed, block) in completable {
        surroundings_by_file[index].add(files[index], parsed, block.lines.clone(), bytes_left);
    }
    for index in unparsed {
        if *bytes_left > HUNK_OVERHEAD_BYTES {
            let surrounding = SurroundingLines::by_indentation(files[index]);
            if try_reserve(
                bytes_left,
                lines_size(&surrounding.lines) + HUNK_OVERHEAD_BYTES * surrounding.blocks.len(),
            ) {
                surroundings_by_file[index] = surrounding;
            }
        }
    }
}

impl SurroundingLines {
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
            if !surroundings.is_function || before.len() > MAX_OTHER_LINES {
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
        self.lines.contains_key(&line) || file.hunk_at(Side::New, line).is_some()
    }

    /// Adds each of `lines` that is not shown yet, and returns `true`. If they do not all fit in
    /// `bytes_left`, adds none and returns `false`.
    fn add(
        &mut self,
        file: &FileDiff,
        parsed: &ParsedChange,
        lines: impl Iterator<Item = u32>,
        bytes_left: &mut usize,
    ) -> bool {
        let missing = lines.filter(|&line| !self.shows(file, line));
        let missing: BTreeMap<_, _> = missing
            .map_while(|line| Some((line, text::visible(parsed.source.line(line)?).into_owned())))
            .collect();
        let fits = missing.is_empty()
            || try_reserve(bytes_left, lines_size(&missing) + HUNK_OVERHEAD_BYTES);
        if fits {
            self.lines.extend(missing);
        }
        fits
    }
}

/// Estimates the rendered size of `lines`, including their line numbers.
fn lines_size(lines: &BTreeMap<u32, String>) -> usize {
    lines.values().map(|line| line.len() + "1234  \n".len()).sum()
}

/// Estimates the rendered size of the sections for the `related` code, including their headings.
fn related_size<'a>(related: impl IntoIterator<Item = &'a Related>) -> usize {
    let excerpts: usize = related.into_iter().map(|related| related.excerpt.len() + 1).sum();
    if excerpts == 0 { 0 } else { excerpts + 2 * (CAVEAT.len() + 2 * HUNK_OVERHEAD_BYTES) }
}

/// Subtracts `bytes` from `bytes_left` if there are enough, and returns whether there were.
fn try_reserve(bytes_left: &mut usize, bytes: usize) -> bool {
    bytes_left.checked_sub(bytes).map(|left| *bytes_left = left).is_some()
}

//! Spends a part's spare room on unchanged code: first the functions that hold the changed lines,
//! then the definitions that they use, then the callers of what changed.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::RangeInclusive,
};

use super::{
    data,
    syntax_context::{Related, Relation, Studied, SyntaxContext},
};
use crate::{
    change::{FileDiff, Side, classify},
    encoding,
    outline::DefinitionKind,
    text,
};

/// The spare room is this, and a quarter of what the diff takes.
const ALLOWANCE: usize = 10 << 10;
/// What a hunk header and the note of a cut take.
const CUT_BYTES: usize = 80;
const MAX_SIGNATURE_LINES: usize = 12;
/// The most unchanged lines that complete a function, and anything else.
const MAX_FUNCTION_LINES: usize = 150;
const MAX_OTHER_LINES: usize = 20;

const HEADINGS: [(Relation, &str); 2] = [
    (Relation::Definition, "## Definitions that the changed lines use\n\n"),
    (Relation::Caller, "## Where changed names are used\n\n"),
];
const CAVEAT: &str = "Matched by name, so some may be missing or mistaken.\n\n";

/// The unchanged lines to show with one file's hunks.
#[derive(Default)]
pub(super) struct Around {
    /// By their new numbers.
    pub(super) lines: BTreeMap<u32, String>,
    /// The blocks that they are of. What is missing within these is marked.
    pub(super) blocks: Vec<RangeInclusive<u32>>,
}

/// What to show around each of `files`, whose hunks take `used` bytes, and the sections that follow
/// the diff. They take about `room` bytes at most.
pub(super) fn choose(
    files: &[&FileDiff],
    syntax_context: &SyntaxContext,
    used: usize,
    room: usize,
) -> (Vec<Around>, String) {
    let mut arounds: Vec<_> = files.iter().map(|_| Around::default()).collect();
    let indexes: HashMap<_, _> =
        files.iter().enumerate().map(|(index, file)| (file.path(), index)).collect();
    let unshown = |arounds: &[Around]| -> Vec<&Related> {
        let is_shown = |related: &Related| {
            indexes
                .get(&related.path)
                .is_some_and(|&index| arounds[index].has(files[index], related.line))
        };
        let mut seen = HashSet::new();
        let ours =
            syntax_context.related.iter().filter(|related| indexes.contains_key(&related.origin));
        ours.filter(|related| !is_shown(related) && seen.insert((&related.path, related.line)))
            .collect()
    };

    // Each step leaves a share for the next, as far as that can use it.
    let room = room.min(ALLOWANCE + used / 4);
    let kept = size(unshown(&arounds)).min(room * 2 / 5);
    let mut spare = room - kept;
    add_blocks(files, syntax_context, &mut arounds, &mut spare);
    spare += kept;

    let (related, mut sections) = (unshown(&arounds), String::new());
    let of = |relation| related.iter().copied().filter(move |related| related.relation == relation);
    let mut kept = size(of(Relation::Caller)).min(spare / 3);
    for (relation, heading) in HEADINGS {
        let mut left = (spare - kept).saturating_sub(heading.len() + CAVEAT.len() + CUT_BYTES);
        let fitting = of(relation).filter(|related| spend(&mut left, related.excerpt.len() + 1));
        let excerpts = Vec::from_iter(fitting.map(|related| &*related.excerpt)).join("\n");
        let section = format!("{heading}{CAVEAT}{}\n", data(&excerpts));
        if !excerpts.is_empty() && spend(&mut spare, section.len()) {
            sections += &section;
        }
        kept = 0;
    }
    (arounds, sections)
}

/// Every signature first. Then whole blocks, the cheapest first, and those of tests last.
fn add_blocks(
    files: &[&FileDiff],
    syntax_context: &SyntaxContext,
    arounds: &mut [Around],
    spare: &mut usize,
) {
    let (mut wholes, mut unstudied) = (Vec::new(), Vec::new());
    for (index, file) in files.iter().enumerate() {
        let Some(studied) = syntax_context.file(file) else {
            unstudied.push(index);
            continue;
        };
        for block in &studied.blocks {
            let signature = (*block.lines.start()..=block.signature_end).take(MAX_SIGNATURE_LINES);
            if arounds[index].add(file, studied, signature, spare) {
                arounds[index].blocks.push(block.lines.clone());
                let is_function = block.kind == DefinitionKind::Function;
                let most = if is_function { MAX_FUNCTION_LINES } else { MAX_OTHER_LINES };
                let missing = block.lines.clone().filter(|&line| !arounds[index].has(file, line));
                let missing = missing.take(most + 1).count();
                wholes.extend((missing <= most).then_some((missing, index, studied, block)));
            }
        }
    }
    wholes.sort_by_cached_key(|&(missing, index, ..)| {
        (classify::is_test(files[index].path()), missing)
    });
    for (_, index, studied, block) in wholes {
        arounds[index].add(files[index], studied, block.lines.clone(), spare);
    }
    for index in unstudied {
        if *spare > CUT_BYTES {
            let around = Around::by_indentation(files[index]);
            if spend(spare, cost(&around.lines) + CUT_BYTES * around.blocks.len()) {
                arounds[index] = around;
            }
        }
    }
}

impl Around {
    /// For a file with no grammar: the rest of a short function, or else the line that opens the block.
    fn by_indentation(file: &FileDiff) -> Self {
        let (mut around, masks) = (Self::default(), file.masks());
        for hunk in file.hunks() {
            let (start, surroundings) = (hunk.range(Side::New).start, &hunk.surroundings);
            let rows = hunk.rows().filter(|row| row.is_surrounding);
            let rows = rows.filter_map(|row| Some((row.line.new?, row.line.text)));
            let (mut before, mut after): (Vec<_>, Vec<_>) =
                rows.partition(|(number, _)| *number < start);
            if !surroundings.is_function || before.len() > MAX_OTHER_LINES {
                before.truncate(usize::from(surroundings.has_opener));
                around.blocks.extend(before.first().map(|(opener, _)| *opener..=start));
            }
            if !surroundings.is_function || after.len() > MAX_OTHER_LINES {
                after.clear();
            }
            for (number, line) in before.into_iter().chain(after) {
                let line = match masks.get(&(None, Some(number))) {
                    Some(masked) => masked.text.as_str().into(),
                    None => encoding::escaped(line),
                };
                around.lines.insert(number, line.trim_end_matches('\r').into());
            }
        }
        around
    }

    fn has(&self, file: &FileDiff, line: u32) -> bool {
        self.lines.contains_key(&line) || file.hunk_at(Side::New, line).is_some()
    }

    /// Adds all of `lines` that are missing, or none if they do not fit.
    fn add(
        &mut self,
        file: &FileDiff,
        studied: &Studied,
        lines: impl Iterator<Item = u32>,
        spare: &mut usize,
    ) -> bool {
        let missing = lines.filter(|&line| !self.has(file, line));
        let missing: BTreeMap<_, _> = missing
            .map_while(|line| Some((line, text::visible(studied.source.line(line)?).into_owned())))
            .collect();
        let fits = missing.is_empty() || spend(spare, cost(&missing) + CUT_BYTES);
        if fits {
            self.lines.extend(missing);
        }
        fits
    }
}

fn cost(lines: &BTreeMap<u32, String>) -> usize {
    lines.values().map(|line| line.len() + "1234  \n".len()).sum()
}

fn size<'a>(related: impl IntoIterator<Item = &'a Related>) -> usize {
    let excerpts: usize = related.into_iter().map(|related| related.excerpt.len() + 1).sum();
    if excerpts == 0 { 0 } else { excerpts + 2 * (CAVEAT.len() + 2 * CUT_BYTES) }
}

/// Takes `bytes` from `spare`, if it has them.
fn spend(spare: &mut usize, bytes: usize) -> bool {
    spare.checked_sub(bytes).map(|left| *spare = left).is_some()
}

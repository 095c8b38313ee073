//! Distinguishes lines that were only re-indented from lines that were edited.

use std::collections::HashMap;

use crate::change::{Hunk, Line, Side, line_diff};

/// A run of more than this many changed lines is not checked for re-indentation, because diffing it again
/// could be slow.
const MAX_LINES: usize = 4000;

/// One line of a diff, as it is shown to a reviewer.
pub(super) struct Row<'a> {
    pub(super) line: Line<'a>,
    /// The removed line that differs from `line` at most in its indentation, if there is one. This row then
    /// represents both lines.
    pub(super) old_line: Option<Line<'a>>,
    /// A note that says by how much the indentation changed, for this row and the re-indented rows after it.
    /// The reviewer needs this because indentation affects behaviour in some languages.
    pub(super) note: Option<String>,
}

/// Returns the rows of `hunk`. The removed and added versions of a re-indented line are merged into one row.
pub(super) fn rows(hunk: &Hunk) -> Vec<Row<'_>> {
    let mut lines = Vec::with_capacity(hunk.range(Side::Old).len() + hunk.range(Side::New).len());
    lines.extend(hunk.lines());
    let mut rows = Vec::with_capacity(lines.len());
    for run in lines.chunk_by(|a, b| a.is_changed() == b.is_changed()) {
        let (removed, added) =
            run.split_at(run.iter().take_while(|line| line.new.is_none()).count());
        if run.len() <= MAX_LINES && has_reindented(removed, added) {
            push_paired_rows(removed, added, &mut rows);
        } else {
            rows.extend(run.iter().map(Row::plain));
        }
    }
    let mut last = None;
    for row in rows.iter_mut().filter(|row| !row.line.text.trim_ascii().is_empty()) {
        let shift = row.old_line.map(|old_line| describe_shift(old_line.text, row.line.text));
        if shift.is_some() && shift != last {
            row.note = shift.as_ref().map(|shift| format!("re-indented: {shift}"));
            last = shift;
        }
    }
    rows
}

impl<'a> Row<'a> {
    pub(super) fn plain(line: &Line<'a>) -> Self {
        Self { line: *line, old_line: None, note: None }
    }
}

/// Returns whether some line in `added` is a line from `removed` with different indentation.
fn has_reindented(removed: &[Line<'_>], added: &[Line<'_>]) -> bool {
    if removed.is_empty() || added.is_empty() || added.iter().any(|line| line.old.is_some()) {
        return false;
    }
    let depth = indentation(added[0].text);
    if removed.iter().chain(added).all(|line| indentation(line.text) == depth) {
        return false;
    }
    let old: HashMap<_, _> =
        removed.iter().map(|line| (without_indentation(line), line.text)).collect();
    // Ignore lines without letters or digits. A lone brace that matches at another indentation is usually a
    // coincidence.
    let mut with_words =
        added.iter().filter(|line| line.text.iter().any(u8::is_ascii_alphanumeric));
    with_words.any(|line| {
        old.get(&without_indentation(line)).is_some_and(|old_line| *old_line != line.text)
    })
}

/// Diffs `removed` against `added` while ignoring indentation, and appends the result to `rows`. Lines that
/// match become a single row.
fn push_paired_rows<'a>(removed: &[Line<'a>], added: &[Line<'a>], rows: &mut Vec<Row<'a>>) {
    let with_end = |(text, lacks_newline): (&[u8], _)| {
        if lacks_newline { text.to_vec() } else { [text, b"\n"].concat() }
    };
    let sides = [removed, added]
        .map(|lines| Vec::from_iter(lines.iter().map(without_indentation).map(with_end)));
    let [before, after] = sides.each_ref().map(|it| Vec::from_iter(it.iter().map(Vec::as_slice)));
    let end = (removed.len()..removed.len(), added.len()..added.len());
    let (mut old, mut new) = (0, 0);
    for (deleted, inserted) in line_diff::edits(&before, &after).into_iter().chain([end]) {
        let kept = removed[old..deleted.start].iter().zip(&added[new..inserted.start]);
        rows.extend(kept.map(|(old_line, line)| Row {
            line: *line,
            old_line: Some(*old_line),
            note: None,
        }));
        (old, new) = (deleted.end, inserted.end);
        rows.extend(removed[deleted].iter().chain(&added[inserted]).map(Row::plain));
    }
}

/// Returns the text of `line` without its indentation, and whether the line lacks a final newline.
fn without_indentation<'a>(line: &Line<'a>) -> (&'a [u8], bool) {
    (&line.text[indentation(line.text).len()..], line.lacks_newline)
}

fn indentation(text: &[u8]) -> &[u8] {
    &text[..text.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()]
}

/// Describes how the indentation changed from `old` to `new`, such as `+4 spaces`.
fn describe_shift(old: &[u8], new: &[u8]) -> String {
    let count =
        |text, blank| indentation(text).iter().filter(|&&byte| byte == blank).count() as i64;
    let shifts = [(b'\t', "tab"), (b' ', "space")].into_iter().filter_map(|(blank, name)| {
        let by = count(new, blank) - count(old, blank);
        (by != 0).then(|| format!("{by:+} {name}{}", if by.abs() == 1 { "" } else { "s" }))
    });
    Some(shifts.collect::<Vec<_>>().join(", "))
        .filter(|shifts| !shifts.is_empty())
        .unwrap_or("same depth".into())
}

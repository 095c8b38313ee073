//! Tells lines that were only re-indented from those that were edited.

use std::collections::HashMap;

use crate::change::{Hunk, Line, Side, line_diff};

/// A larger run of changed lines is shown as it is, as comparing it again could take long.
const MAX_LINES: usize = 4000;

/// A line as a reviewer is shown it.
pub(super) struct Row<'a> {
    pub(super) line: Line<'a>,
    /// The removed line that it stands for too, as the two differ only in their indentation.
    pub(super) was: Option<Line<'a>>,
    /// By how much this and the following such lines moved. In some languages that is the change.
    pub(super) note: Option<String>,
}

pub(super) fn rows(hunk: &Hunk) -> Vec<Row<'_>> {
    let mut lines = Vec::with_capacity(hunk.range(Side::Old).len() + hunk.range(Side::New).len());
    lines.extend(hunk.lines());
    let mut rows = Vec::with_capacity(lines.len());
    for run in lines.chunk_by(|a, b| a.is_changed() == b.is_changed()) {
        let (removed, added) =
            run.split_at(run.iter().take_while(|line| line.new.is_none()).count());
        if run.len() <= MAX_LINES && has_reindented(removed, added) {
            pair(removed, added, &mut rows);
        } else {
            rows.extend(run.iter().map(Row::plain));
        }
    }
    let mut last = None;
    for row in rows.iter_mut().filter(|row| !row.line.text.trim_ascii().is_empty()) {
        let shift = row.was.map(|was| shift(was.text, row.line.text));
        if shift.is_some() && shift != last {
            row.note = shift.as_ref().map(|shift| format!("re-indented: {shift}"));
            last = shift;
        }
    }
    rows
}

impl<'a> Row<'a> {
    pub(super) fn plain(line: &Line<'a>) -> Self {
        Self { line: *line, was: None, note: None }
    }
}

fn has_reindented(removed: &[Line<'_>], added: &[Line<'_>]) -> bool {
    if removed.is_empty() || added.is_empty() || added.iter().any(|line| line.old.is_some()) {
        return false;
    }
    let depth = indentation(added[0].text);
    if removed.iter().chain(added).all(|line| indentation(line.text) == depth) {
        return false;
    }
    let old: HashMap<_, _> = removed.iter().map(|line| (code(line), line.text)).collect();
    // A lone brace at another depth is chance, more often than not.
    let mut worded = added.iter().filter(|line| line.text.iter().any(u8::is_ascii_alphanumeric));
    worded.any(|line| old.get(&code(line)).is_some_and(|was| *was != line.text))
}

fn pair<'a>(removed: &[Line<'a>], added: &[Line<'a>], rows: &mut Vec<Row<'a>>) {
    let with_end = |(text, lacks_newline): (&[u8], _)| {
        if lacks_newline { text.to_vec() } else { [text, b"\n"].concat() }
    };
    let sides = [removed, added].map(|lines| Vec::from_iter(lines.iter().map(code).map(with_end)));
    let [before, after] = sides.each_ref().map(|it| Vec::from_iter(it.iter().map(Vec::as_slice)));
    let end = (removed.len()..removed.len(), added.len()..added.len());
    let (mut old, mut new) = (0, 0);
    for (gone, come) in line_diff::edits(&before, &after).into_iter().chain([end]) {
        let kept = removed[old..gone.start].iter().zip(&added[new..come.start]);
        rows.extend(kept.map(|(was, line)| Row { line: *line, was: Some(*was), note: None }));
        (old, new) = (gone.end, come.end);
        rows.extend(removed[gone].iter().chain(&added[come]).map(Row::plain));
    }
}

/// All of a line but its indentation.
fn code<'a>(line: &Line<'a>) -> (&'a [u8], bool) {
    (&line.text[indentation(line.text).len()..], line.lacks_newline)
}

fn indentation(text: &[u8]) -> &[u8] {
    &text[..text.iter().take_while(|byte| matches!(byte, b' ' | b'\t')).count()]
}

fn shift(old: &[u8], new: &[u8]) -> String {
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

//! Shortens a file's diff by leaving out content that nobody could review: bulk data, a notebook's outputs
//! and base64 blobs.
//!
//! Only content that cannot run as code is left out. The remaining lines retain their line numbers.

use std::{borrow::Cow, collections::HashMap, ops::RangeInclusive};

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{
    change::{FileDiff, Hunk, Line, Side, classify, data},
    snapshot::{MAX_FILE_BYTES, Snapshot},
    text,
};

/// The minimum total size of the changed data rows (such as CSV records) in a diff that counts as bulk data.
/// There must also be at least [`MIN_BULK_ROWS`] such rows, and they must make up nine tenths of the changed
/// lines.
const MIN_BULK_BYTES: usize = 64 << 10;
/// The minimum number of changed data rows in a diff that counts as bulk data.
const MIN_BULK_ROWS: usize = 200;
/// The maximum number of bulk data rows that are shown for each side of the diff.
const SAMPLE_ROWS: usize = 20;
/// The size limit for the bulk data rows that are shown for one side of the diff. The row that reaches the
/// limit is the last one shown.
const SAMPLE_BYTES: usize = 4096;
/// A JSON key that appears on at least this many lines of a diff is treated as a column of data, and not as a
/// setting.
const MIN_COLUMN_ROWS: usize = 100;
/// The minimum length of a run of base64 characters that counts as a blob.
const MIN_BLOB_BYTES: usize = 2000;
/// The number of bytes shown from the start of a blob, which is enough to recognize its format.
const BLOB_START_BYTES: usize = 24;

/// Returns a shortened diff of `file`, with a note that says what was left out. Returns `None` if there is
/// nothing to leave out.
pub(super) async fn abridged(file: &FileDiff, snapshot: &dyn Snapshot) -> Option<FileDiff> {
    let shorter = match classify::has_extension(file.path(), "ipynb") {
        true => without_outputs(file, snapshot).await,
        false => sampled(file),
    };
    without_blobs(shorter.as_ref().unwrap_or(file)).or(shorter)
}

/// Returns a diff of only those added lines of a lockfile that do not look like a package manager's output.
/// Returns `None` if there are no such lines.
pub(super) fn unusual_lockfile_lines(file: &FileDiff) -> Option<FileDiff> {
    let is_unusual = |line: &Line<'_>| line.old.is_none() && !data::is_lock_entry(line.text);
    lines(file).any(|line| is_unusual(&line)).then(|| {
        let unusual = file.rewritten(|line| is_unusual(line).then_some(line.text.into()));
        unusual.with_note("only the added lines that are unlike a lockfile's are shown".into())
    })
}

/// If `file` is bulk data, returns a diff with only the first few data rows and all other changed lines.
fn sampled(file: &FileDiff) -> Option<FileDiff> {
    let may_be_data = || {
        !classify::is_named_like_source(file.path())
            || classify::has_extension(file.path(), "json txt")
    };
    if file.size() < MIN_BULK_BYTES || !may_be_data() {
        return None;
    }
    let mut keys = HashMap::<_, usize>::new();
    lines(file)
        .filter_map(|line| data::json_key(line.text))
        .for_each(|key| *keys.entry(key).or_default() += 1);
    let is_row = |text| {
        data::is_row(text) || data::json_key(text).is_some_and(|key| keys[key] >= MIN_COLUMN_ROWS)
    };
    // `seen` holds the number of rows and their total size, for the old side and for the new side.
    let (mut seen, mut changed, mut left_out) = ([(0, 0); 2], 0, 0);
    let sample = file.rewritten(|line| {
        changed += usize::from(line.is_changed());
        if !line.is_changed() || !is_row(line.text) {
            return line.is_changed().then_some(line.text.into());
        }
        let (rows, bytes) = &mut seen[usize::from(line.new.is_some())];
        let is_shown = *rows < SAMPLE_ROWS && *bytes < SAMPLE_BYTES;
        (*rows, *bytes, left_out) =
            (*rows + 1, *bytes + line.text.len(), left_out + usize::from(!is_shown));
        is_shown.then_some(line.text.into())
    });
    let [(removed, removed_bytes), (added, added_bytes)] = seen;
    let is_bulk = removed + added >= MIN_BULK_ROWS.max(changed / 10 * 9)
        && removed_bytes + added_bytes >= MIN_BULK_BYTES;
    is_bulk.then(|| {
        sample.with_note(format!(
            "bulk data, of which {} are not shown",
            text::count(left_out, "changed row")
        ))
    })
}

/// Returns the diff of a Jupyter notebook without the cells' outputs, or `None` if nothing can be left out.
async fn without_outputs(file: &FileDiff, snapshot: &dyn Snapshot) -> Option<FileDiff> {
    let mut outputs = [Vec::new(), Vec::new()];
    for (side, outputs) in [Side::Old, Side::New].into_iter().zip(&mut outputs) {
        if let Some(entry) = file.entry(side) {
            *outputs = output_lines(
                &snapshot.read(side.into(), &entry.path, MAX_FILE_BYTES).await.ok()??.bytes,
            )?;
        }
    }
    let is_output = |line: &Line<'_>| {
        let (outputs, number) =
            line.new.map_or((&outputs[0], line.old.unwrap_or(0)), |number| (&outputs[1], number));
        let range = outputs.get(outputs.partition_point(|range| *range.end() < number));
        range.is_some_and(|range| range.contains(&number)) && data::is_plain_data(line.text)
    };
    let left_out = lines(file).filter(is_output).count();
    (left_out > 0).then(|| {
        let sources = file.rewritten(|line| (!is_output(line)).then_some(line.text.into()));
        sources.with_note(format!(
            "{} of the notebook's outputs are not shown",
            text::count(left_out, "line")
        ))
    })
}

/// Returns the ranges of lines that are entirely inside a cell's outputs or attachments, in ascending order.
fn output_lines(notebook: &[u8]) -> Option<Vec<RangeInclusive<u32>>> {
    #[derive(Deserialize)]
    struct Notebook<'a> {
        #[serde(borrow)]
        cells: Vec<Cell<'a>>,
    }
    #[derive(Deserialize)]
    struct Cell<'a> {
        #[serde(borrow)]
        attachments: Option<&'a RawValue>,
        outputs: Option<&'a RawValue>,
    }
    let json = str::from_utf8(notebook).ok()?.trim_start_matches('\u{feff}');
    let cells = serde_json::from_str::<Notebook<'_>>(json).ok()?.cells;
    let values =
        cells.iter().flat_map(|cell| [cell.attachments, cell.outputs]).flatten().map(RawValue::get);
    let mut spans: Vec<_> =
        values.map(|value| (value.as_ptr().addr() - json.as_ptr().addr(), value.len())).collect();
    spans.sort_unstable();
    let (mut at, mut line) = (0, 1);
    let mut line_at = |offset: usize| {
        line += memchr::memchr_iter(b'\n', &json.as_bytes()[at..offset]).count() as u32;
        at = offset;
        line
    };
    let ranges =
        spans.into_iter().map(|(start, length)| line_at(start) + 1..=line_at(start + length) - 1);
    Some(ranges.filter(|range| !range.is_empty()).collect())
}

/// Returns the diff with each long base64 blob truncated, or `None` if the diff has no blob.
fn without_blobs(file: &FileDiff) -> Option<FileDiff> {
    let is_base64 = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    // A blob must mix upper case, lower case and digits. This rules out hexadecimal and a repeated letter.
    let is_blob = |run: &[u8]| {
        let classes = [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit];
        run.len() >= MIN_BLOB_BYTES
            && is_base64(&run[0])
            && classes.iter().all(|class| run.iter().any(class))
    };
    let runs = |line: &Line<'_>| -> Vec<_> {
        let may_have_one = !file.masked_lines.contains_key(line.text);
        let mut end = 0;
        let runs =
            line.text.chunk_by(|a, b| is_base64(a) == is_base64(b)).take_while(|_| may_have_one);
        let runs = runs.map(|run| {
            end += run.len();
            end - run.len()..end
        });
        runs.filter(|run| is_blob(&line.text[run.clone()])).collect()
    };
    let is_long = |line: &Line<'_>| line.text.len() >= MIN_BLOB_BYTES;
    let long_lines =
        Some(file).filter(|file| file.size() >= MIN_BLOB_BYTES).map(lines)?.filter(is_long);
    let blobs = Some(long_lines.map(|line| runs(&line).len()).sum()).filter(|blobs| *blobs > 0)?;
    let shorter = file.rewritten(|line| {
        let (mut text, mut at) = (Vec::new(), 0);
        for run in Some(line).filter(|line| is_long(line)).map(runs).unwrap_or_default() {
            text.extend(&line.text[at..run.start + BLOB_START_BYTES]);
            text.extend(
                format!("[{} bytes of base64 are not shown]", run.len() - BLOB_START_BYTES).bytes(),
            );
            at = run.end;
        }
        Some(if at == 0 {
            line.text.into()
        } else {
            Cow::Owned([&text, &line.text[at..]].concat())
        })
    });
    Some(shorter.with_note(format!("{} cut short", text::count(blobs, "encoded blob"))))
}

fn lines(file: &FileDiff) -> impl Iterator<Item = Line<'_>> {
    file.hunks().iter().flat_map(Hunk::lines)
}

//! Finds the base64 lines of a PEM private key, starting from its `BEGIN` or `END` line.

use std::ops::Range;

/// The minimum length of a run of base64 that counts as a full line of a key.
const MIN_KEY_LINE_BYTES: usize = 40;

/// Returns the ranges of a key's base64. `label` is the range of the `PRIVATE KEY-----` text in the key's
/// `BEGIN` or `END` line. The search for base64 does not go back beyond the offset `from`.
pub(super) fn base64_ranges(bytes: &[u8], label: Range<usize>, from: usize) -> Vec<Range<usize>> {
    let opening = &bytes[label.start.saturating_sub(24)..label.start];
    match memchr::memmem::rfind(opening, b"-----").map(|at| &opening[at + 5..]) {
        Some(word) if word.starts_with(b"BEGIN") => {
            key_lines(bytes, line_ranges(bytes, label.end..bytes.len()))
        }
        // A hunk can start in the middle of a key and show only the `END` line, so search backwards.
        Some(word) if word.starts_with(b"END") => {
            let before = from.max(label.start.saturating_sub(8192))..label.start;
            let lines: Vec<_> = line_ranges(bytes, before).collect();
            key_lines(bytes, lines.into_iter().rev().skip(1))
        }
        _ => Vec::new(),
    }
}

/// Returns whether `line` contains `PRIVATE KEY`, or a run of mixed-case base64 as long as a line of a key.
pub(crate) fn may_be_key_line(line: &[u8]) -> bool {
    let is_mixed = |run: &[u8]| {
        run.iter().any(u8::is_ascii_uppercase) && run.iter().any(u8::is_ascii_lowercase)
    };
    base64_runs(line, 0..line.len())
        .any(|run| run.len() >= MIN_KEY_LINE_BYTES && is_mixed(&line[run]))
        || memchr::memmem::find(line, b"PRIVATE KEY").is_some()
}

/// Splits `range` into lines. A line ends at a newline, at `\n` in a string literal, or at a `-----BEGIN` or
/// `-----END` label.
fn line_ranges(bytes: &[u8], range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    // A line with more bytes than this is split into several ranges.
    const MAX_LINE: usize = 8192;
    let mut at = range.start;
    std::iter::from_fn(move || {
        let rest = bytes.get(at..range.end.min(at + MAX_LINE)).filter(|rest| !rest.is_empty())?;
        let ends = |&index: &usize| {
            matches!(
                rest[index..],
                [b'\n', ..] | [b'\\', b'n', ..] | [b'-', b'-', b'-', b'-', b'-', b'B' | b'E', ..]
            )
        };
        let line = at..at + (0..rest.len()).find(ends).unwrap_or(rest.len());
        at = line.end + 1 + usize::from(bytes.get(line.end) == Some(&b'\\'));
        Some(line)
    })
}

/// Returns the runs of base64 on `lines`, sorted by position. Stops when the lines no longer look like a key.
fn key_lines(bytes: &[u8], lines: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    // The maximum number of lines, such as headers and blank lines, before the first full line of base64.
    // Between two full lines of base64, at most two lines are allowed. Such lines may hold the quotes of a
    // string literal.
    const MAX_GAP: usize = 5;
    let (mut found, mut short, mut gap) = (Vec::new(), Vec::new(), 0);
    for line in lines {
        let is_pem_boundary = |window: &[u8]| matches!(window, b"-----" | b"----E" | b"----B");
        if bytes[line.clone()].windows(5).any(is_pem_boundary) {
            break;
        }
        let character_classes = |run: &Range<usize>| {
            let classes = [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit];
            classes.iter().filter(|class| bytes[run.clone()].iter().any(class)).count()
        };
        // A short run next to a parenthesis or a dot is a function or field name. The reviewer has to see
        // code, so it is not masked.
        let is_code = |run: &Range<usize>| {
            run.len() < MIN_KEY_LINE_BYTES
                && (matches!(bytes[..run.start], [.., b'(' | b'.'])
                    || matches!(bytes[run.end..], [b'(' | b'.', ..]))
        };
        let runs = base64_runs(bytes, line)
            .filter(|run| run.len() >= 8 && character_classes(run) > 1 && !is_code(run));
        let runs: Vec<_> = runs.collect();
        // About two in five of a key's characters are capital letters. A long name or URL has far fewer, so
        // the first line of a key must have at least one in five.
        let opens_a_key = |run: &Range<usize>| {
            character_classes(run) > 2
                && 5 * bytes[run.clone()].iter().filter(|byte| byte.is_ascii_uppercase()).count()
                    >= run.len()
        };
        if runs
            .iter()
            .any(|run| run.len() >= MIN_KEY_LINE_BYTES && (!found.is_empty() || opens_a_key(run)))
        {
            found.append(&mut short);
            found.extend(runs);
            gap = 0;
        } else if gap == MAX_GAP || (gap > 1 && !found.is_empty()) {
            break;
        } else {
            short.extend(runs);
            gap += 1;
        }
    }
    // Include the trailing short runs, because the last line of a key is shorter than the others.
    if !found.is_empty() {
        found.append(&mut short);
    }
    found.sort_by_key(|run| run.start);
    found
}

/// Returns the range of each run of base64 characters in `line`, which is a range of `bytes`.
fn base64_runs(bytes: &[u8], line: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut at = line.start;
    std::iter::from_fn(move || {
        // A leading `+` or `=` is probably an operator, so it is left out of the run and stays visible.
        let start = (at..line.end).find(|&at| bytes[at].is_ascii_alphanumeric())?;
        let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"/=+".contains(&byte);
        at = (start..line.end).find(|&at| !is_base64(bytes[at])).unwrap_or(line.end);
        Some(start..at)
    })
}

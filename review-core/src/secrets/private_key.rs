//! Finds the lines of a private key, from one of its labels.

use std::ops::Range;

/// The shortest run of base64 that is taken for a full line of a key.
const KEY_LINE: usize = 40;

/// Returns the base64 of the key whose `BEGIN` or `END` label ends in `label`. Nothing before `from`
/// is looked at.
pub(super) fn around(bytes: &[u8], label: Range<usize>, from: usize) -> Vec<Range<usize>> {
    let opening = &bytes[label.start.saturating_sub(24)..label.start];
    match memchr::memmem::rfind(opening, b"-----").map(|at| &opening[at + 5..]) {
        Some(word) if word.starts_with(b"BEGIN") => {
            key_lines(bytes, line_ranges(bytes, label.end..bytes.len()))
        }
        // A hunk can start in the middle of a key, and show only its end.
        Some(word) if word.starts_with(b"END") => {
            let before = from.max(label.start.saturating_sub(8192))..label.start;
            let lines: Vec<_> = line_ranges(bytes, before).collect();
            key_lines(bytes, lines.into_iter().rev().skip(1))
        }
        _ => Vec::new(),
    }
}

/// Whether `line` has a key's label, or a run of base64 as long as a line of one.
pub(crate) fn may_be_key_line(line: &[u8]) -> bool {
    let is_mixed = |run: &[u8]| {
        run.iter().any(u8::is_ascii_uppercase) && run.iter().any(u8::is_ascii_lowercase)
    };
    base64_runs(line, 0..line.len()).any(|run| run.len() >= KEY_LINE && is_mixed(&line[run]))
        || memchr::memmem::find(line, b"PRIVATE KEY").is_some()
}

/// The lines within `range`, ended by a newline or by `\n` in a string literal.
fn line_ranges(bytes: &[u8], range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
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

/// The base64 on `lines`, in order, for as long as they look like a key's.
fn key_lines(bytes: &[u8], lines: impl Iterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    // Headers and blank lines may come first; a string's quotes may stand between.
    const MAX_GAP: usize = 5;
    let (mut found, mut short, mut gap) = (Vec::new(), Vec::new(), 0);
    for line in lines {
        let is_armour = |window: &[u8]| matches!(window, b"-----" | b"----E" | b"----B");
        if bytes[line.clone()].windows(5).any(is_armour) {
            break;
        }
        let variety = |run: &Range<usize>| {
            let classes = [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit];
            classes.iter().filter(|class| bytes[run.clone()].iter().any(class)).count()
        };
        // A name that is called or selected is code, and the reviewer has to see it.
        let is_code = |run: &Range<usize>| {
            run.len() < KEY_LINE
                && (matches!(bytes[..run.start], [.., b'(' | b'.'])
                    || matches!(bytes[run.end..], [b'(' | b'.', ..]))
        };
        let runs = base64_runs(bytes, line)
            .filter(|run| run.len() >= 8 && variety(run) > 1 && !is_code(run));
        let runs: Vec<_> = runs.collect();
        // Two in five of a key's characters are capitals. A long name or address has far fewer.
        let opens_a_key = |run: &Range<usize>| {
            variety(run) > 2
                && 5 * bytes[run.clone()].iter().filter(|byte| byte.is_ascii_uppercase()).count()
                    >= run.len()
        };
        if runs.iter().any(|run| run.len() >= KEY_LINE && (!found.is_empty() || opens_a_key(run))) {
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
    // The last line of a key is short.
    if !found.is_empty() {
        found.append(&mut short);
    }
    found.sort_by_key(|run| run.start);
    found
}

fn base64_runs(bytes: &[u8], line: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let mut at = line.start;
    std::iter::from_fn(move || {
        // A leading `+` or `=` is more likely an operator, and has to stay one.
        let start = (at..line.end).find(|&at| bytes[at].is_ascii_alphanumeric())?;
        let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"/=+".contains(&byte);
        at = (start..line.end).find(|&at| !is_base64(bytes[at])).unwrap_or(line.end);
        Some(start..at)
    })
}

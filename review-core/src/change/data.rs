//! Recognises lines that are only data, such as CSV rows. The functions here look at a line's content and
//! never at the file name, so a change cannot hide code by choosing a name.
//!
//! A line is data only if neither a shell nor a script interpreter would run anything for it.

/// Returns whether `line` is free of function calls, shell substitutions, redirections and chained commands.
pub(crate) fn is_plain_data(line: &[u8]) -> bool {
    let (mut quote, mut at) = (None, 0);
    while let Some(rest) = line.get(at..).filter(|rest| !rest.is_empty()) {
        match (quote, rest) {
            (Some(open), [close, ..]) if open == *close => quote = None,
            (Some(b'"'), [b'`', ..] | [b'$', b'(' | b'{', ..] | [b'#' | b'@', b'{', ..]) => {
                return false;
            }
            (Some(b'"'), [b'\\', ..]) => at += 1,
            (Some(_), _) => {}
            (None, [open @ (b'"' | b'\''), ..]) => quote = Some(*open),
            // Operators are allowed in version ranges, such as `>= 1 || ^2`.
            (None, [b'|', b'|', more @ ..]) if is_version(more.trim_ascii_start()) => at += 1,
            (None, [b'<' | b'>', more @ ..]) if is_version(more.trim_ascii_start()) => {}
            (None, [b';' | b'&' | b'|' | b'`' | b'$' | b'\\' | b'<' | b'>', ..]) => return false,
            (None, [word, b'(', ..]) if word.is_ascii_alphabetic() || b"_]".contains(word) => {
                return false;
            }
            (None, _) => {}
        }
        at += 1;
    }
    quote.is_none()
}

/// Returns whether `line` is a CSV or TSV row, a JSON record, or only numbers.
pub(crate) fn is_row(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    if line.iter().all(|byte| b"0123456789.,;:+-/eE\"[]{} \t".contains(byte)) {
        return true;
    }
    // A CSV row has a comma after its first word. A TSV row has a tab after its first word, which must start
    // with a digit or a capital letter. In both cases the first word is unlike a command name.
    let is_shaped = match split_at_first(line, b", \t=") {
        (_, [b',', rest @ ..]) => !rest.is_empty(),
        ([first, ..], [b'\t', ..]) => first.is_ascii_digit() || first.is_ascii_uppercase(),
        _ => false,
    };
    (is_shaped || line.starts_with(b"{\"")) && is_plain_data(line)
}

/// Returns the quoted key if `line` is a JSON member, such as `"key": 1,`.
pub(crate) fn json_key(line: &[u8]) -> Option<&[u8]> {
    let (key, rest) = split_at_first(line.trim_ascii(), b":");
    (key.starts_with(b"\"") && !rest.is_empty() && is_plain_data(line)).then_some(key)
}

/// Returns whether `line` looks like a line that a package manager writes in a lockfile.
pub(crate) fn is_lock_entry(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    let (word, rest) = split_at_first(line, b" \t");
    let rest = rest.trim_ascii_start();
    let names_no_command = match (word, rest) {
        ([b'#', ..], _) => return true,
        ([] | [b'{' | b'[' | b']' | b'}' | b'-', ..], []) | ([.., b':' | b','], _) => {
            !word.contains(&b'=') || rest.is_empty()
        }
        (b"-" | b"{", _) | (_, [b'=', b' ', ..]) => word != b"{" || rest.contains(&b'='),
        (
            b"version" | b"resolved" | b"integrity" | b"uid" | b"provider" | b"SPEC" | b"BUNDLED"
            | b"RUBY",
            _,
        ) => true,
        (_, []) => !word.starts_with(b".") && !word.starts_with(b"/") && !word.ends_with(b".sh"),
        (_, [b'"' | b'(', version @ ..] | version) => is_version(version),
    };
    names_no_command && is_plain_data(line)
}

/// Returns whether `text` starts like a version or a version range, such as `1.2`, `^2` or `latest`.
fn is_version(text: &[u8]) -> bool {
    let start = text.iter().position(|byte| !b"^~<>=! v".contains(byte)).unwrap_or(text.len());
    matches!(&text[start..], [b'0'..=b'9' | b'*', ..])
        || text.starts_with(b"npm:")
        || text.starts_with(b"latest")
}

/// Splits `line` just before the first of the `separators` that is outside double quotes.
fn split_at_first<'a>(line: &'a [u8], separators: &[u8]) -> (&'a [u8], &'a [u8]) {
    let mut is_quoted = false;
    let at = line.iter().position(|byte| {
        is_quoted ^= *byte == b'"';
        !is_quoted && separators.contains(byte)
    });
    line.split_at(at.unwrap_or(line.len()))
}

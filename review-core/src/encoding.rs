//! Converts a file's bytes to text. UTF-16 is recognised by its byte-order mark. No other encoding is
//! guessed.

use std::{borrow::Cow, collections::HashSet, fmt::Write as _};

use encoding_rs::{Encoding, UTF_8, UTF_16BE};

use crate::secrets::Masking;

/// The line that [`from_utf16`] puts between a file's text and the lines that a shell reads differently.
const SHELL_HEADING: &str =
    "[The file ends here. A shell would read the bytes of some of its lines like this:]\n";

/// Converts `bytes` to UTF-8 if they are valid UTF-16 with a byte-order mark. Returns any other input
/// unchanged. Use this only for a file that `review` itself interprets, and [`from_utf16`] for code.
pub(crate) fn decode_utf16(bytes: &[u8]) -> Cow<'_, [u8]> {
    decode(bytes).map_or(bytes.into(), |(_, text)| text.into_owned().into_bytes().into())
}

/// Converts `bytes` as [`decode_utf16`] does, and appends what the conversion would hide.
///
/// A shell ignores the byte-order mark, and runs the bytes as ASCII. Decoding turns its commands into
/// unrelated characters: `rm` becomes `浲`. So a line whose bytes spell words that its text lacks is repeated
/// after the text, as a shell reads it. Chinese and Japanese text spells such words by chance, which costs
/// only a few extra lines.
///
/// The result has not been masked. If it will be, use [`from_utf16_for`].
pub(crate) fn from_utf16(bytes: &[u8]) -> Cow<'_, [u8]> {
    from_utf16_for(Masking::Secrets, bytes)
}

/// Works like [`from_utf16`], and ensures that each secret appears only where `masking` recognises it.
pub(crate) fn from_utf16_for(masking: Masking, bytes: &[u8]) -> Cow<'_, [u8]> {
    let Some((encoding, decoded)) = decode(bytes) else { return bytes.into() };
    let unit_bytes = if encoding == UTF_16BE { u16::to_be_bytes } else { u16::to_le_bytes };
    let (mut text, mut for_shell, mut seen) = (String::new(), String::new(), HashSet::new());
    let encode = |line: &str| Vec::from_iter(line.encode_utf16().flat_map(unit_bytes));
    // A secret of the text is not repeated. In the shell's reading, the characters around it are different, so
    // it might not be recognised there.
    let safe = without_secrets(masking, &decoded);
    for (line, safe_line) in decoded.split_inclusive('\n').zip(safe.split_inclusive('\n')) {
        if line.is_ascii() {
            text.push_str(line);
            continue;
        }
        let bytes = encode(safe_line);
        let reading = shell_reading(&bytes);
        if has_hidden_secret(masking, &bytes) {
            // The secret can be masked only in the shell's reading. The decoded characters would reveal it.
            text.extend(line.chars().map(|c| if c.is_ascii() { c } else { '\u{fffd}' }));
            _ = writeln!(for_shell, "{reading}");
            continue;
        }
        text.push_str(line);
        let hidden = hidden_words(&shell_reading(&encode(line)), line);
        if !hidden.is_empty() && seen.insert(hidden) {
            // A line of real text stays one line, so that a secret stays next to the name that marks it.
            let is_text = line.trim_end().contains(|c: char| c.is_ascii_graphic());
            _ = writeln!(
                for_shell,
                "{}",
                reading.replace('\n', if is_text { "\\n" } else { "\n" })
            );
        }
    }
    if !for_shell.is_empty() {
        text.extend([if text.ends_with('\n') { "" } else { "\n" }, SHELL_HEADING, &for_shell]);
    }
    text.into_bytes().into()
}

/// Returns the number of the file's own lines, if [`from_utf16`] has appended other lines when it converted
/// `bytes` to `text`. The heading does not show where the file ends, because the file may contain a copy of it.
pub(crate) fn lines_before_shell_reading(bytes: &[u8], text: &[u8]) -> Option<usize> {
    let count = |text: &[u8]| text.split_inclusive(|byte| *byte == b'\n').count();
    let own = count(decode(bytes)?.1.as_bytes());
    (own < count(text)).then_some(own)
}

/// Replaces the ASCII characters of each secret in `text` with a control character. All other characters
/// stay, because their bytes could be a command.
fn without_secrets(masking: Masking, text: &str) -> String {
    let mut bytes = Vec::from(text);
    for secret in masking.find(text.as_bytes()) {
        let ascii = bytes[secret.range].iter_mut().filter(|byte| byte.is_ascii_graphic());
        ascii.for_each(|byte| *byte = b'\x7f');
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn decode(bytes: &[u8]) -> Option<(&'static Encoding, Cow<'_, str>)> {
    let (encoding, mark) = Encoding::for_bom(bytes).filter(|(encoding, _)| *encoding != UTF_8)?;
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..])?;
    Some((encoding, text))
}

/// Returns the ASCII text in `bytes`. NUL bytes are dropped, as a shell drops them. Each run of other bytes
/// becomes one `·`.
fn shell_reading(bytes: &[u8]) -> String {
    let is_text = |byte: &u8| matches!(byte, b' '..=b'~' | b'\t' | b'\n');
    let bytes = Vec::from_iter(bytes.iter().copied().filter(|byte| *byte != 0));
    let mut reading = String::new();
    for run in bytes.trim_ascii_end().chunk_by(|a, b| is_text(a) == is_text(b)) {
        match is_text(&run[0]) {
            true => reading.extend(run.iter().copied().map(char::from)),
            false => reading.push('·'),
        }
    }
    reading
}

/// Returns the words of the shell's `reading` of a line that the line's `text` lacks.
fn hidden_words(reading: &str, text: &str) -> Vec<String> {
    let mut shown = words(text).peekable();
    words(reading).filter(|word| shown.next_if_eq(word).is_none()).map(Into::into).collect()
}

/// Returns the words of `text`, as a shell splits them, that could name a program. Such a word is plain
/// ASCII, and has at least two lower-case letters.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', '\t', '\r', '\n', ';', '&', '|', '(', ')', '<', '>', '`']).filter(|word| {
        word.bytes().all(|byte| byte.is_ascii_graphic())
            && word.bytes().filter(u8::is_ascii_lowercase).count() >= 2
    })
}

/// Returns whether the `bytes` of a line have a secret that decoding hides from `masking`, as when a script
/// has appended ASCII to a UTF-16 file.
fn has_hidden_secret(masking: Masking, bytes: &[u8]) -> bool {
    let masks = |masking: Masking, bytes| matches!(masking.bytes(bytes), Cow::Owned(_));
    let is_assignment =
        |line: &&[u8]| line.is_ascii() && !line.contains(&0) && line.contains(&b'=');
    let mut assignments = bytes.split(|byte| *byte == b'\n').filter(is_assignment);
    masks(Masking::Secrets, bytes) || assignments.any(|line| masks(masking, line))
}

/// Returns `bytes` as text, writing each byte that is not valid UTF-8 as an escape such as `\xE9`. Unlike a
/// replacement character, the escape shows which byte it was.
pub(crate) fn escaped(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map(Cow::from).unwrap_or_else(|_| {
        let mut text = String::with_capacity(bytes.len());
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            chunk.invalid().iter().for_each(|byte| _ = write!(text, "\\x{byte:02X}"));
        }
        text.into()
    })
}

/// Turns the `\xE9` escapes that [`escaped`] wrote into replacement characters (U+FFFD). Finding ids are
/// computed from the text with replacement characters.
pub(crate) fn unescaped(text: &str) -> String {
    let mut parts = text.split("\\x");
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        match part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte @ 0x80..) => bytes.extend([byte].iter().chain(&part.as_bytes()[2..])),
            _ => bytes.extend(b"\\x".iter().chain(part.as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

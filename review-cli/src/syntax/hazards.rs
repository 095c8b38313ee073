//! Detects input that must not be parsed, because a grammar would abort the process or could not be
//! interrupted.
//!
//! The checks look only at the raw bytes. A file that they reject is not parsed, so the lines that a reviewer
//! is shown around each edit are chosen by indentation instead.

use super::grammars::Grammar;

/// Returns whether parsing `text` with `grammar` would be unsafe.
pub(super) fn has_hazard(grammar: &Grammar, text: &[u8]) -> bool {
    if has_many_unclosed_brackets(text, b"([{", b")]}") {
        return true;
    }
    match grammar.language {
        "python" => text.split(|&byte| byte == b'\n').any(is_indented_too_far),
        "ruby" => may_overflow_heredocs(text),
        "java" => text
            .split(|&byte| byte == b';')
            .any(|statement| has_many_unclosed_brackets(statement, b"<", b">")),
        _ => false,
    }
}

/// Returns whether `line` is indented far enough to be unsafe. The Python grammar's scanner (its hand-written
/// lexer) can overflow its state buffer at 384 or more levels of indentation.
fn is_indented_too_far(line: &[u8]) -> bool {
    let indent = line.iter().take_while(|byte| byte.is_ascii_whitespace());
    indent.map(|&byte| if byte == b'\t' { 8 } else { 1 }).sum::<usize>() > 380
}

/// Returns whether `text` might overflow the Ruby scanner's state buffer.
///
/// The scanner stores all open literals and heredoc delimiters in one buffer, which can overflow while a
/// heredoc is open. Only a parse could tell which of them are open at the same time, so this function assumes
/// that all of them are.
fn may_overflow_heredocs(text: &[u8]) -> bool {
    // The longest heredoc delimiter that is accepted, in bytes. A longer one counts as an overflow.
    const MAX_WORD: usize = 250;
    // How many bytes of the scanner's state buffer are assumed to be usable.
    const BUFFER: usize = 1000;
    // How many bytes of the buffer one open literal, such as a string, is assumed to take.
    const LITERAL: usize = 5;
    let (mut words, mut literals) = (0, LITERAL);
    (0..text.len()).any(|start| {
        match &text[start..] {
            [b'#', b'{', ..] => literals += LITERAL,
            [b'<', b'<', b'-' | b'~', rest @ ..] | [b'<', b'<', rest @ ..] => {
                let word = rest.iter().take(MAX_WORD + 2);
                let is_in_word =
                    |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | 0x80..);
                let length = match rest.first() {
                    Some(quote @ (b'\'' | b'"' | b'`')) => {
                        word.skip(1).take_while(|&byte| byte != quote).count()
                    }
                    _ => word.take_while(is_in_word).count(),
                };
                words += match length {
                    0 => 0,
                    1..=MAX_WORD => length + 4,
                    _ => BUFFER,
                };
            }
            _ => {}
        }
        words > 0 && words + literals > BUFFER
    })
}

/// Returns whether `text` has thousands of unclosed brackets. The parser keeps two possible interpretations
/// of each one, and discards them at the end of the text. That takes quadratic time, and cannot be cancelled
/// because tree-sitter does not call its progress callback meanwhile.
fn has_many_unclosed_brackets(text: &[u8], opening: &[u8], closing: &[u8]) -> bool {
    let count = |brackets: &[u8]| text.iter().filter(|byte| brackets.contains(byte)).count();
    count(opening) > count(closing) + 2000
}

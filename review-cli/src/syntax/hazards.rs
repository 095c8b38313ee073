//! Texts that a grammar must not see, because it would abort the process or could not be stopped.
//!
//! Each check is of the bytes alone. A file that one of them refuses is shown by its indentation.

use super::grammars::Grammar;

pub(super) fn has_hazard(grammar: &Grammar, text: &[u8]) -> bool {
    if is_left_open(text, b"([{", b")]}") {
        return true;
    }
    match grammar.language {
        "python" => text.split(|&byte| byte == b'\n').any(is_indented_too_far),
        "ruby" => may_overflow_heredocs(text),
        "java" => {
            text.split(|&byte| byte == b';').any(|statement| is_left_open(statement, b"<", b">"))
        }
        _ => false,
    }
}

/// Python's scanner can overflow its saved state from 384 levels of indentation.
fn is_indented_too_far(line: &[u8]) -> bool {
    let indent = line.iter().take_while(|byte| byte.is_ascii_whitespace());
    indent.map(|&byte| if byte == b'\t' { 8 } else { 1 }).sum::<usize>() > 380
}

/// Ruby's scanner saves all open literals and heredoc words in one buffer, which it can overflow
/// while a heredoc is open. Only a parse could tell which are open at once, so all count.
fn may_overflow_heredocs(text: &[u8]) -> bool {
    const MAX_WORD: usize = 250;
    const BUFFER: usize = 1000;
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

/// Whether thousands of brackets are never closed. Each can have two readings, and giving up on
/// them at the end of the text is quadratic and reports no progress.
fn is_left_open(text: &[u8], opening: &[u8], closing: &[u8]) -> bool {
    let count = |brackets: &[u8]| text.iter().filter(|byte| brackets.contains(byte)).count();
    count(opening) > count(closing) + 2000
}

//! Splits source text into words and marks, and nests them by their brackets. Comments are left out.

use super::{language::Language, structure::is_word_char};

/// The maximum depth of nested brackets. A deeper bracket is read as an ordinary mark.
const MAX_DEPTH: usize = 64;
/// The marks of more than one character that must not be mistaken for their parts.
const LONG_MARKS: [&str; 22] = [
    "===", "!==", "...", "..=", "==", "!=", "<=", ">=", "=>", "->", ":=", "::", "..", "||", "&&",
    "+=", "-=", "*=", "/=", "|=", "&=", "=~",
];

/// A word, a mark, a string, or a pair of brackets with its content.
pub(super) struct Token<'a> {
    /// For a pair of brackets, this is the opening bracket.
    pub(super) text: &'a str,
    pub(super) line: u32,
    /// Whether no other token starts earlier on the same line.
    pub(super) starts_a_line: bool,
    /// The tokens between a pair of brackets.
    pub(super) inner: Vec<Token<'a>>,
}

impl Token<'_> {
    pub(super) fn is_word(&self) -> bool {
        self.text.starts_with(is_word_char)
    }

    pub(super) fn is_bracket(&self) -> bool {
        matches!(self.text, "(" | "[" | "{")
    }
}

/// Returns the tokens of `text` that are outside all brackets.
pub(super) fn read(mut text: &str, language: Language) -> Vec<Token<'_>> {
    let (mut tree, mut line, mut last_line) = (Tree::default(), 1, 0);
    while let Some(first) = text.chars().next() {
        let comment = comment_length(text, language);
        let (piece, rest) = text.split_at(comment.unwrap_or_else(|| length(text, first, language)));
        if comment.is_none() && !first.is_ascii_whitespace() {
            let starts_a_line = std::mem::replace(&mut last_line, line) != line;
            tree.add(Token { text: piece, line, starts_a_line, inner: Vec::new() });
        }
        line += piece.bytes().filter(|byte| *byte == b'\n').count() as u32;
        text = rest;
    }
    tree.close_down_to(0);
    tree.outermost
}

/// The tokens that have been read so far.
#[derive(Default)]
struct Tree<'a> {
    outermost: Vec<Token<'a>>,
    /// The brackets that are still open, the innermost last.
    open: Vec<Token<'a>>,
}

impl<'a> Tree<'a> {
    fn add(&mut self, token: Token<'a>) {
        let opening = match token.text {
            ")" => "(",
            "]" => "[",
            "}" => "{",
            _ if token.is_bracket() && self.open.len() < MAX_DEPTH => return self.open.push(token),
            _ => return self.push(token),
        };
        // A regular expression or a template may have a bracket without a partner.
        if let Some(depth) = self.open.iter().rposition(|it| it.text == opening) {
            self.close_down_to(depth);
        }
    }

    fn push(&mut self, token: Token<'a>) {
        self.open.last_mut().map_or(&mut self.outermost, |bracket| &mut bracket.inner).push(token);
    }

    fn close_down_to(&mut self, depth: usize) {
        while self.open.len() > depth
            && let Some(bracket) = self.open.pop()
        {
            self.push(bracket);
        }
    }
}

/// Returns the length of the comment at the start of `text`, if there is one.
fn comment_length(text: &str, language: Language) -> Option<usize> {
    let has_only_hashes = matches!(language, Language::Python | Language::Ruby);
    let end = match text.as_bytes() {
        [b'#', ..] if has_only_hashes || language == Language::Php => text.find('\n'),
        [b'/', b'/', ..] if !has_only_hashes => text.find('\n'),
        [b'/', b'*', ..] if !has_only_hashes => text[2..].find("*/").map(|at| at + 4),
        _ => return None,
    };
    Some(end.unwrap_or(text.len()))
}

/// Returns the length of the token or the spacing at the start of `text`, whose first character is `first`.
fn length(text: &str, first: char, language: Language) -> usize {
    let run = |is_part: fn(char) -> bool| text.find(|c| !is_part(c)).unwrap_or(text.len());
    match first {
        _ if is_word_char(first) => run(is_word_char),
        _ if first.is_ascii_whitespace() => run(|c| c.is_ascii_whitespace()),
        // In Rust, a single quote may start a lifetime.
        '\'' if language == Language::Rust => match text.as_bytes() {
            [_, b'\\', _, b'\'', ..] => 4,
            [_, _, b'\'', ..] => 3,
            _ => 1,
        },
        '"' | '\'' => string_length(text, language),
        // A JavaScript template is not skipped, because it can contain code.
        '`' if language == Language::Go => text[1..].find('`').map_or(text.len(), |at| at + 2),
        _ => LONG_MARKS.iter().find(|mark| text.starts_with(**mark)).map_or(1, |mark| mark.len()),
    }
}

/// Returns the length of the string at the start of `text`. Where strings cannot span lines, a string without
/// a closing quote ends with its line.
fn string_length(text: &str, language: Language) -> usize {
    let is_triple = text.starts_with("\"\"\"") || text.starts_with("'''");
    let (quote, content) = text.split_at(if is_triple { 3 } else { 1 });
    let spans_lines = is_triple || language == Language::Rust;
    let mut chars = content.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '\n' if !spans_lines => return quote.len() + at,
            _ if content[at..].starts_with(quote) => return at + 2 * quote.len(),
            _ => {}
        }
    }
    text.len()
}

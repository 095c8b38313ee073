//! Tells code from the text of strings and comments, and finds the code that is interpolated into strings.

use super::{
    language::Language,
    structure::{is_one_of, is_word_char},
};

/// How far before a Rust string the macro that formats it is looked for, in bytes.
const MACRO_REACH: usize = 200;

/// What a byte of source text is part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Context {
    Code,
    /// A comment, or the literal part of a string.
    Text,
    /// Code inside a string, such as `total` in Python's `f"{total} EUR"`.
    Interpolation,
}

/// The context of every byte of a source text, as the offsets at which the context changes.
pub(super) struct Contexts(Vec<(usize, Context)>);

impl Contexts {
    /// Reads `text`, which is taken to start outside any string or comment.
    pub(super) fn read(text: &str, language: Language) -> Self {
        let mut scanner = Scanner { text, language, open: Vec::new(), heredocs: Vec::new() };
        let (mut changes, mut at) = (Vec::new(), 0);
        while at < text.len() {
            let (length, context) = match scanner.open.last().copied() {
                Some(Open::Literal(literal)) => scanner.step_in_literal(at, literal),
                _ => scanner.step_in_code(at),
            };
            if changes.last().is_none_or(|(_, last)| *last != context) {
                changes.push((at, context));
            }
            at = text.ceil_char_boundary((at + length).min(text.len()));
        }
        Self(changes)
    }

    pub(super) fn at(&self, offset: usize) -> Context {
        let earlier = &self.0[..self.0.partition_point(|(start, _)| *start <= offset)];
        earlier.last().map_or(Context::Code, |(_, context)| *context)
    }
}

/// Something that has started and has not ended yet.
#[derive(Clone, Copy)]
enum Open<'a> {
    Literal(Literal<'a>),
    Interpolation,
    /// A bracket inside an interpolation.
    Bracket,
}

/// A string, or the format after the colon in `{total:>9}`.
#[derive(Clone, Copy)]
struct Literal<'a> {
    end: End<'a>,
    syntax: Syntax,
    escape: Escape,
}

/// What ends a [`Literal`].
#[derive(Clone, Copy)]
enum End<'a> {
    Mark(&'a str),
    MarkOrNewline(&'a str),
    /// A line that starts with this word.
    Heredoc(&'a str),
}

/// How a [`Literal`] marks an interpolation.
#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    None,
    /// A mark, such as `${`.
    Mark(&'static str),
    /// `{code}`, where `{{` is a literal brace.
    Brace,
    /// This many braces, as in C#'s `$$"""{{code}}"""`.
    Braces(usize),
    /// PHP's `{$code}`, `$name` and `$name->property`.
    Php,
    /// Rust's `{name}` and `{name:?}`.
    RustFormat,
}

/// How a [`Literal`] can contain its closing quote.
#[derive(Clone, Copy, PartialEq)]
enum Escape {
    None,
    Backslash,
    DoubledQuote,
}

/// The state of reading one text. Each step returns the length and the context of the bytes that it read.
struct Scanner<'a> {
    text: &'a str,
    language: Language,
    /// The innermost is last.
    open: Vec<Open<'a>>,
    /// The heredocs that start after the current line.
    heredocs: Vec<Literal<'a>>,
}

impl<'a> Scanner<'a> {
    fn step_in_code(&mut self, at: usize) -> (usize, Context) {
        use Language::{CSharp, Python, Ruby, Rust};
        let (language, rest) = (self.language, &self.text[at..]);
        let has_hash_comments = matches!(language, Python | Ruby);
        let has_formats = matches!(language, Python | CSharp)
            && matches!(self.open.last(), Some(Open::Interpolation));
        let context = if self.open.is_empty() { Context::Code } else { Context::Interpolation };
        let up_to = |mark: &str| rest.find(mark).unwrap_or(rest.len());
        match rest.as_bytes() {
            // Ruby also interpolates into literals without quotes, such as `/…/` and `%(…)`.
            [b'#', b'{', ..] if language == Ruby => {
                self.open.push(Open::Interpolation);
                return (2, Context::Text);
            }
            [b'#', ..] if has_hash_comments => return (up_to("\n"), Context::Text),
            [b'/', b'/', ..] if !has_hash_comments => return (up_to("\n"), Context::Text),
            [b'/', b'*', ..] if !has_hash_comments => return (up_to("*/") + 2, Context::Text),
            // In Rust, a single quote starts a character or a lifetime.
            [b'\'', b'\\', _, b'\'', ..] if language == Rust => return (4, Context::Text),
            [b'\'', _, b'\'', ..] if language == Rust => return (3, Context::Text),
            [b'\'', ..] if language == Rust => {}
            [b'"' | b'\'' | b'`', ..] => {
                let (length, literal) = self.string(at);
                self.open.push(Open::Literal(literal));
                return (length, Context::Text);
            }
            [b'<', b'<', ..] => {
                if let Some((length, literal)) = heredoc(rest, language) {
                    self.heredocs.push(literal);
                    return (length, Context::Text);
                }
            }
            [b'\n', ..] => self.open.extend(self.heredocs.drain(..).rev().map(Open::Literal)),
            [b'(' | b'[' | b'{', ..] if !self.open.is_empty() => self.open.push(Open::Bracket),
            [b')' | b']' | b'}', ..] => drop(self.open.pop()),
            [b':', ..] if has_formats => {
                let (end, syntax) = (End::MarkOrNewline("}"), Syntax::Braces(1));
                self.open.pop();
                self.open.push(Open::Literal(Literal { end, syntax, escape: Escape::None }));
            }
            _ => {}
        }
        (1, context)
    }

    fn step_in_literal(&mut self, at: usize, literal: Literal<'_>) -> (usize, Context) {
        let (before, rest) = self.text.split_at(at);
        let Literal { end, syntax, escape } = literal;
        let has_braces = matches!(syntax, Syntax::Brace | Syntax::RustFormat);
        let is_escaped = match rest.as_bytes() {
            [b'\\', b'{', ..] if has_braces => false,
            [b'\\', ..] => escape == Escape::Backslash,
            [b'"', b'"', ..] => escape == Escape::DoubledQuote,
            [b'{', b'{', ..] => has_braces,
            _ => false,
        };
        if is_escaped {
            return (2, Context::Text);
        }
        let closing = match end {
            End::Mark(mark) | End::MarkOrNewline(mark) if rest.starts_with(mark) => {
                Some(mark.len())
            }
            End::MarkOrNewline(_) if rest.starts_with('\n') => Some(0),
            End::Heredoc(word) if before.ends_with('\n') => {
                let line = rest.trim_start_matches([' ', '\t']);
                (first_word(line) == word).then(|| rest.len() - line.len() + word.len())
            }
            _ => None,
        };
        if let Some(length) = closing {
            self.open.pop();
            return (length, Context::Text);
        }
        let opening = match syntax {
            Syntax::Mark(mark) if rest.starts_with(mark) => mark.len(),
            Syntax::Brace if rest.starts_with('{') => 1,
            Syntax::Braces(needed) if rest.starts_with('{') => match leading(rest, '{') {
                braces if braces < needed => return (braces, Context::Text),
                braces => braces,
            },
            Syntax::Php if rest.starts_with("{$") => 1,
            Syntax::Php if rest.starts_with("${") => 2,
            Syntax::Php if rest.starts_with('$') => {
                let variable = 1 + first_word(&rest[1..]).len();
                let property = ["->", "?->"].iter().find_map(|arrow| {
                    Some(arrow.len() + first_word(rest[variable..].strip_prefix(arrow)?).len())
                });
                return (variable + property.unwrap_or(0), Context::Interpolation);
            }
            Syntax::RustFormat if rest.starts_with('{') => {
                let length = 1 + first_word(&rest[1..]).len();
                let is_name = rest[length..].starts_with(['}', ':']);
                return (length, if is_name { Context::Interpolation } else { Context::Text });
            }
            _ => return (1, Context::Text),
        };
        self.open.push(Open::Interpolation);
        (opening, Context::Text)
    }

    /// Describes the string whose opening quote is at `at`. Also returns the length of that quote.
    fn string(&self, at: usize) -> (usize, Literal<'a>) {
        use Language::{CSharp, Go, Other, Php, Python, Ruby, Rust, Script};
        let (language, (before, rest)) = (self.language, self.text.split_at(at));
        let is_prefix = |c: char| is_word_char(c) || "$@#".contains(c);
        let prefix = &before[before.trim_end_matches(is_prefix).len()..];
        let is_verbatim = language == CSharp && prefix.contains('@');
        let is_raw = language == Rust && is_one_of(prefix.trim_end_matches('#'), "r br cr");
        let is_triple = (rest.starts_with("\"\"\"") || rest.starts_with("'''"))
            && !(is_verbatim || matches!(language, Php | Ruby | Rust | Script));
        let quote = &rest[..if is_triple { 3 } else { 1 }];
        let syntax = match (language, quote) {
            (Python, _) if is_one_of(&prefix.to_ascii_lowercase(), "f fr rf t tr rt") => {
                Syntax::Brace
            }
            (CSharp, _) if prefix.contains('$') && is_triple => Syntax::Braces(prefix.len()),
            (CSharp, _) if prefix.contains('$') => Syntax::Brace,
            (Ruby, "\"" | "`") => Syntax::Mark("#{"),
            (Php, "\"" | "`") => Syntax::Php,
            (Script, "`") | (Other, "`" | "\"" | "\"\"\"") => Syntax::Mark("${"),
            (Rust, "\"") if is_in_a_macro(before) => Syntax::RustFormat,
            _ => Syntax::None,
        };
        let escape = match (language, quote) {
            _ if is_verbatim => Escape::DoubledQuote,
            _ if is_raw => Escape::None,
            (Go, "`") | (CSharp, "\"\"\"") => Escape::None,
            _ => Escape::Backslash,
        };
        let end = match (language, quote) {
            _ if is_raw && prefix.ends_with('#') => End::Mark("\"#"),
            _ if is_triple || is_verbatim => End::Mark(quote),
            (Php | Ruby | Rust, "\"") | (Go | Script, "`") => End::Mark(quote),
            _ => End::MarkOrNewline(quote),
        };
        (quote.len(), Literal { end, syntax, escape })
    }
}

/// Describes the heredoc that the start of `code` announces, as `<<~SQL` does, with the length of that mark.
fn heredoc(code: &str, language: Language) -> Option<(usize, Literal<'_>)> {
    let (label, syntax) = match language {
        Language::Ruby => (code[2..].trim_start_matches(['~', '-']), Syntax::Mark("#{")),
        Language::Php => (code.strip_prefix("<<<")?.trim_start_matches(' '), Syntax::Php),
        _ => return None,
    };
    let quote = usize::from(label.starts_with(['"', '\'']));
    let word = first_word(&label[quote..]);
    // In Ruby, `list <<item` appends to a list.
    let is_operator = code[2..].starts_with(|c: char| c.is_lowercase() || c.is_ascii_digit());
    let syntax = if label.starts_with('\'') { Syntax::None } else { syntax };
    let literal = Literal { end: End::Heredoc(word), syntax, escape: Escape::Backslash };
    let length = code.len() - label.len() + word.len() + 2 * quote;
    (!word.is_empty() && !is_operator).then_some((length, literal))
}

/// Returns whether the Rust statement at the end of `code` calls a macro, such as `format!`.
fn is_in_a_macro(code: &str) -> bool {
    let near = &code[code.ceil_char_boundary(code.len().saturating_sub(MACRO_REACH))..];
    near.rsplit(';').next().is_some_and(|statement| statement.contains("!("))
}

fn first_word(text: &str) -> &str {
    &text[..text.find(|c| !is_word_char(c)).unwrap_or(text.len())]
}

/// Returns the number of bytes at the start of `text` that are `mark`.
fn leading(text: &str, mark: char) -> usize {
    text.len() - text.trim_start_matches(mark).len()
}

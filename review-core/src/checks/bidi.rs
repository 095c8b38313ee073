//! Detects Unicode bidirectional control characters that could make code display differently from how it runs
//! (a "Trojan Source" attack). Ordinary uses in right-to-left text are allowed.

use crate::change::{RepoPath, classify::has_extension};

/// The extensions of documentation and translation files.
const PROSE_EXTENSIONS: &str = "md markdown mdx rst adoc txt po ftl arb xlf xliff strings";
/// The delimiters that end a string or a comment in common languages.
const CLOSING_DELIMITERS: [&str; 12] =
    ["\"", "'", "`", "*/", "*)", "-->", "-}", "#>", "#}", "=#", "]]", "%>"];

// The Unicode bidirectional controls. LRE and RLE open an embedding, LRO and RLO open an override, and PDF
// closes either. LRI, RLI and FSI open an isolate, and PDI closes it.
const LRE: char = '\u{202a}';
const RLE: char = '\u{202b}';
const PDF: char = '\u{202c}';
const LRO: char = '\u{202d}';
const RLO: char = '\u{202e}';
const LRI: char = '\u{2066}';
const RLI: char = '\u{2067}';
const FSI: char = '\u{2068}';
const PDI: char = '\u{2069}';
/// The maximum nesting of bidirectional control characters. Real text nests only a few levels, and the limit
/// keeps the time linear.
const MAX_DEPTH: usize = 8;

/// The kind of text in a file, which decides how strictly its bidirectional control characters are judged.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TextKind {
    Prose,
    Json,
    Code,
}

impl TextKind {
    pub(super) fn of(path: &RepoPath) -> Self {
        if has_extension(path, PROSE_EXTENSIONS) {
            Self::Prose
        } else if has_extension(path, "json") {
            Self::Json
        } else {
            Self::Code
        }
    }

    /// Returns whether `span`, the text between an opening and a closing control, may extend past the end of
    /// the string or comment in which it starts.
    fn span_may_escape(self, span: &str) -> bool {
        match self {
            Self::Prose => false,
            Self::Json => span.replace("\\\\", "").replace("\\\"", "").contains('"'),
            Self::Code => CLOSING_DELIMITERS.iter().any(|ending| span.contains(ending)),
        }
    }
}

/// Returns whether the bidirectional controls in `line` could disguise code.
///
/// A control is harmless if it is closed within the same string or comment, does not reverse the order of
/// letters, and switches to right-to-left only where there is right-to-left text.
pub(super) fn may_disguise(line: &str, text_kind: TextKind) -> bool {
    let expects_right_to_left = text_kind == TextKind::Prose || line.contains(is_right_to_left);
    let mut open = Vec::new();
    for (at, control) in line.char_indices() {
        match control {
            LRE | RLE | LRO | RLO | LRI | RLI | FSI if open.len() == MAX_DEPTH => return true,
            LRE | RLE | LRO | RLO | LRI | RLI | FSI => {
                open.push((control, at + control.len_utf8()))
            }
            PDF | PDI => {
                let Some((opener, start)) = open.pop() else { return true };
                let span = &line[start..at];
                let is_harmless = match (opener, control) {
                    (LRE, PDF) | (LRI | FSI, PDI) => true,
                    (LRO, PDF) => !span.contains(is_right_to_left),
                    // A right-to-left embedding also reorders the text between itself and the next embedding,
                    // so the span itself must contain right-to-left text.
                    (RLE, PDF) => text_kind == TextKind::Prose || span.contains(is_right_to_left),
                    // In a JSON translation file, the span may be just an ASCII placeholder such as `{name}`.
                    // Such a span is harmless, because swapping words would need further controls nested in
                    // the span.
                    (RLI, PDI) => {
                        expects_right_to_left || (text_kind == TextKind::Json && span.is_ascii())
                    }
                    _ => false,
                };
                if !is_harmless || text_kind.span_may_escape(span) {
                    return true;
                }
            }
            _ => {}
        }
    }
    !open.is_empty()
}

/// Returns whether `c` is a letter of Hebrew, Arabic or another right-to-left script.
fn is_right_to_left(c: char) -> bool {
    c.is_alphabetic()
        && matches!(c, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}'
            | '\u{10800}'..='\u{10fff}' | '\u{1e800}'..='\u{1efff}')
}

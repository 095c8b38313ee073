//! Reads the text around one use of a name: what qualifies the name, and how many arguments follow it.

use super::{
    code_file::CodeFile,
    language::Language,
    strings::{Context, Contexts},
    structure::{is_one_of, is_word_char},
};
use crate::outline::mentions::{self, MentionKind};

/// The maximum number of words before a name that are followed, as in `self.cart.items.len`.
const MAX_QUALIFIERS: usize = 6;
/// The maximum number of lines over which the arguments of a call are counted.
const MAX_ARGUMENT_LINES: u32 = 20;

/// One occurrence of a name in code.
#[derive(Clone, Copy)]
pub(crate) struct Use<'a> {
    pub(crate) file: &'a CodeFile,
    pub(crate) line: u32,
    /// The byte offset of the name in its line.
    start: usize,
    pub(crate) name: &'a str,
}

impl CodeFile {
    /// Returns one use of `name` for each line that has the name as code, and does not declare it.
    pub(crate) fn uses_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = Use<'a>> {
        let mut last = 0;
        let lines = self.source.occurrences(name).map(|(line, _)| line);
        let lines = lines.filter(move |line| std::mem::replace(&mut last, *line) != *line);
        lines
            .filter_map(move |line| Use::on_line(self, line, name))
            .filter(|at| !at.is_declaration())
    }
}

impl<'a> Use<'a> {
    /// Returns the first occurrence of `name` on `line` that is code, which may be interpolated into a string.
    pub(crate) fn on_line(file: &'a CodeFile, line: u32, name: &'a str) -> Option<Self> {
        let text = file.source.line(line).filter(|text| text.len() <= mentions::MAX_LINE_BYTES)?;
        let starts = text.match_indices(name).map(|(start, _)| start);
        let mut uses = starts
            .filter(|&start| mentions::is_word(text.as_bytes(), start..start + name.len()))
            .map(|start| Self { file, line, start, name });
        uses.find(|it| it.kind() != MentionKind::Comment && !it.is_in_text())
    }

    /// Returns how the line appears to use the name.
    fn kind(&self) -> MentionKind {
        mentions::classify(self.text().as_bytes(), self.start..self.start + self.name.len())
    }

    pub(crate) fn before(&self) -> &'a str {
        &self.text()[..self.start]
    }

    pub(crate) fn after(&self) -> &'a str {
        &self.text()[self.start + self.name.len()..]
    }

    /// Returns the words before the name, such as `["self", "cart"]` for `self.cart.total`. Returns `None` if
    /// they follow an expression, as in `carts[0].total`.
    pub(crate) fn qualifiers(&self) -> Option<Vec<&'a str>> {
        let separators: &[&str] = match self.file.language {
            Language::C => &["->", "::", "."],
            Language::Php => &["?->", "->", "::", "\\"],
            Language::Rust => &["::", "."],
            _ => &["?.", "!.", "&.", "::", "."],
        };
        let (mut before, mut line, mut words) = (self.before(), self.line, Vec::new());
        // Go breaks a chain of calls after the dot.
        if before.trim().is_empty() && self.file.language == Language::Go {
            let above = self.file.code(line - 1);
            if above.ends_with('.') && !above.contains("//") {
                (before, line) = (above, line - 1);
            }
        }
        while let Some(rest) = separators.iter().find_map(|mark| before.strip_suffix(mark)) {
            if before.ends_with("..") {
                break;
            }
            before = rest;
            if before.trim().is_empty() {
                line = line.saturating_sub(1);
                before = self.file.code(line);
            }
            before = before.strip_suffix("()").filter(|it| it.ends_with("super")).unwrap_or(before);
            let rest = before.trim_end_matches(|c| is_word_char(c) || "$#@".contains(c));
            let word = before[rest.len()..].trim_start_matches('$');
            if word.is_empty() || words.len() == MAX_QUALIFIERS {
                return None;
            }
            words.insert(0, word);
            before = rest;
        }
        Some(words)
    }

    /// Returns whether a variable could be meant. Some languages keep the names of variables apart from those
    /// of methods, macros or modules.
    pub(super) fn may_be_a_variable(&self) -> bool {
        let after = self.after();
        match self.file.language {
            Language::Php => self.before().ends_with('$'),
            Language::Java | Language::Ruby => !after.starts_with('('),
            Language::Rust => !["!(", "![", "!{", "::"].iter().any(|it| after.starts_with(it)),
            _ => true,
        }
    }

    /// Returns the number of arguments or parameters in the brackets after the name.
    pub(super) fn argument_count(&self) -> Option<usize> {
        let lines = (1..MAX_ARGUMENT_LINES).map(|offset| self.file.code(self.line + offset));
        let text = [self.after().strip_prefix('(')?].into_iter().chain(lines).flat_map(str::chars);
        let (mut depth, mut commas, mut last, mut is_quoted) = (0_usize, 0, ',', false);
        for c in text.filter(|c| !c.is_whitespace()) {
            match c {
                '"' => is_quoted = !is_quoted,
                _ if is_quoted => {}
                ')' if depth == 0 => return Some(commas + usize::from(last != ',')),
                '(' | '[' | '{' => depth += 1,
                ')' | ']' | '}' => depth = depth.saturating_sub(1),
                ',' if depth == 0 => commas += 1,
                // The commas of generic arguments cannot be told from the others.
                '<' if depth == 0 => return None,
                _ => {}
            }
            last = c;
        }
        None
    }

    /// Returns whether the name stands where C# expects a type, as in `Cart cart`, `new Cart` or `List<Cart>`.
    pub(super) fn is_csharp_type(&self) -> bool {
        let (before, after) = (self.before(), self.after());
        let next = after.strip_prefix(' ').and_then(|it| it.split(|c| !is_word_char(c)).next());
        let precedes_a_name = next
            .is_some_and(|it| !it.is_empty() && !is_one_of(it, "is as in and or switch when with"));
        let is_argument = before.ends_with('<') && after.starts_with(['>', ',']);
        self.file.language == Language::CSharp
            && (precedes_a_name || is_argument || before.ends_with("new "))
    }

    /// Returns whether the line declares the name with a keyword or as a signature, or only exports it.
    fn is_declaration(&self) -> bool {
        let Self { file, line, .. } = *self;
        let is_signature = self.after().starts_with(['(', '<'])
            && !self.before().contains(['=', '(', '.', '<', '@'])
            && !self.before().trim_end().ends_with(':')
            && file.is_outside_functions(line)
            && (file.language == Language::C || file.openers(line).next().is_some());
        // In C, `struct` also introduces a mere use of a type.
        let is_c_type = file.language == Language::C && !self.after().contains('{');
        let is_exported = file.openers(line).next().is_some_and(|it| file.code(it) == "export {");
        is_signature || is_exported || (self.kind() == MentionKind::Declared && !is_c_type)
    }

    fn text(&self) -> &'a str {
        self.file.source.line(self.line).unwrap_or_default()
    }

    /// Returns whether the name is in a comment or in the text of a string that starts on the same line.
    ///
    /// The line is read alone, so that a misread quote cannot hide the rest of the file. Only the whole file can
    /// show that the name is interpolated into a string of several lines.
    fn is_in_text(&self) -> bool {
        Contexts::read(self.text(), self.file.language).at(self.start) == Context::Text
            && !self.file.is_interpolated(self.line, self.start)
    }
}

/// Returns whether `name` has several words, like `apply_coupon` or `applyCoupon`. The standard library of a
/// language is far less likely to have such a name.
pub(crate) fn is_several_words(name: &str) -> bool {
    let starts_a_word = |pair: &[u8]| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase();
    name.trim_matches('_').contains('_') || name.as_bytes().windows(2).any(starts_a_word)
}

//! Repairs a model's suggestion so that it is an exact replacement for the finding's lines.
//!
//! Models often add code fences or diff signs, lose the indentation, or rewrite only part of a line. Such a
//! suggestion is repaired if its intent is clear, and is rejected otherwise.

use crate::{
    change::{RepoPath, classify},
    secrets,
    text::CR_MARK,
};

/// Words that are common in written advice and rare in code.
const PROSE_WORDS: [&str; 6] = ["the", "instead", "should", "must", "please", "rather"];
/// Verbs with which written advice often starts.
const VERBS: [&str; 27] = [
    "Close", "Escape", "Fix", "Increase", "Rename", "Set", "Wrap", "Add", "Avoid", "Call",
    "Change", "Check", "Consider", "Delete", "Do", "Drop", "Ensure", "Guard", "Handle", "Make",
    "Move", "Pass", "Remove", "Replace", "Return", "Use", "Validate",
];
/// The maximum length of texts whose similarity is computed. The computation takes quadratic time.
const MAX_COMPARED_BYTES: usize = 1000;

/// The reason why a suggestion cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Rejection {
    #[error("it is a sentence, and not code")]
    Sentence,
    #[error("it mixes code blocks with other text")]
    Fences,
    #[error("there is no telling whether it replaces the quoted part or the whole line")]
    Fragment,
    #[error("there is no telling how far its lines are meant to be indented")]
    Indentation,
    #[error("it changes nothing")]
    Unchanged,
    #[error("it only repeats the lines around its code")]
    Repetition,
    #[error("it holds a secret, or the mask of one")]
    Secret,
    #[error("its code is not on the lines that the reviewer named")]
    Misplaced,
    #[error("it would add a syntax error")]
    Syntax,
}

/// The code that a suggestion replaces, and its surroundings.
pub(super) struct Target<'a, Line> {
    /// The lines of the file before the code.
    pub(super) above: &'a [Line],
    /// The lines of the file after the code.
    pub(super) below: &'a [Line],
    /// The complete lines that the suggestion replaces.
    pub(super) code: &'a str,
    /// The part of `code` that the reviewer quoted.
    pub(super) quote: Option<&'a str>,
    pub(super) path: &'a RepoPath,
}

impl<Line: AsRef<[u8]>> Target<'_, Line> {
    /// Returns `suggestion` as complete, correctly indented lines that replace `self.code`.
    pub(super) fn repair(&self, suggestion: &str) -> Result<String, Rejection> {
        let suggestion = self.without_diff_signs(self.without_fence(suggestion)?);
        if !self.is_documentation() && is_sentence(&suggestion) && !is_sentence(self.code) {
            return Err(Rejection::Sentence);
        }
        let suggestion =
            self.without_neighbours(self.as_a_statement(self.as_whole_lines(suggestion)?))?;
        let suggestion = indented_like(self.code, suggestion).ok_or(Rejection::Indentation)?;
        let suggestion = self.with_trailing_comma(
            self.with_valid_indentation(self.without_neighbours(suggestion)?)?,
        );
        if !secrets::has_no_secret_or_mask(&suggestion) {
            return Err(Rejection::Secret);
        }
        if suggestion.lines().eq(self.code.lines()) {
            Err(Rejection::Unchanged)
        } else {
            Ok(suggestion)
        }
    }

    /// Returns whether the file is documentation, in which a suggestion may contain sentences and code
    /// fences.
    fn is_documentation(&self) -> bool {
        classify::is_documentation(self.path)
    }

    /// Fixes the indentation in Python, YAML and Makefiles, where a line must be aligned with one of the
    /// blocks around it. A misaligned suggestion is shifted to the indentation of the replaced code.
    fn with_valid_indentation(&self, suggestion: String) -> Result<String, Rejection> {
        let indentation_matters = classify::has_extension(self.path, "py pyi yml yaml mk")
            || self.path.lowercase_name().ends_with("makefile");
        let (code_indent, new_indent) =
            (indentation(self.code.as_bytes()), indentation(suggestion.as_bytes()));
        let mut above = self
            .above
            .iter()
            .rev()
            .map(|line| line.as_ref().trim_ascii_end())
            .filter(|line| !line.is_empty())
            .peekable();
        let previous = above.peek().copied().unwrap_or_default();
        let is_valid = match previous.ends_with(b":") {
            // The previous line opens a block. If the old code was inside that block, its indentation must be
            // kept, because the lines below it use the same indentation.
            true => {
                new_indent.len() > indentation(previous).len()
                    && code_indent.len() <= indentation(previous).len()
            }
            false => {
                new_indent.len() <= indentation(previous).len()
                    && above.any(|line| indentation(line) == new_indent)
            }
        };
        if !indentation_matters || code_indent == new_indent || is_valid {
            return Ok(suggestion);
        }
        let (code_indent, new_indent) =
            (&self.code[..code_indent.len()], &suggestion[..new_indent.len()]);
        let shifted = suggestion.lines().map(|line| match line.trim() {
            "" => Some(String::new()),
            _ => Some(format!("{code_indent}{}", line.strip_prefix(new_indent)?)),
        });
        Ok(shifted.collect::<Option<Vec<_>>>().ok_or(Rejection::Indentation)?.join("\n"))
    }

    /// In JSON, adds a trailing comma to the suggestion if the replaced code had one and it is still needed.
    fn with_trailing_comma(&self, suggestion: String) -> String {
        let next = self.below.iter().find_map(|line| line.as_ref().trim_ascii().first().copied());
        let is_comma_missing = classify::has_extension(self.path, "json")
            && self.code.trim_end().ends_with(',')
            && !suggestion.trim_end().ends_with([',', '{', '['])
            && !matches!(next, Some(b'}' | b']') | None);
        if is_comma_missing { format!("{},", suggestion.trim_end()) } else { suggestion }
    }

    /// If the suggestion is clearly just a new value for an assignment or a `return`, returns the complete
    /// statement with that value: for the code `n = len(a)`, the suggestion `len(b)` becomes `n = len(b)`.
    /// Otherwise returns the suggestion unchanged.
    fn as_a_statement(&self, suggestion: String) -> String {
        let (code, new) = (self.code, suggestion.trim());
        let Some((_, rest)) = code.split_once(" = ").or(code.split_once("return ")) else {
            return suggestion;
        };
        let value = rest.split(" #").next().unwrap_or(rest).trim_end().trim_end_matches(';');
        let is_a_value = ![code, new].iter().any(|it| it.contains('\n'))
            && first_token(new) != first_token(code)
            && first_token(new) == first_token(value)
            && !new.contains(" = ")
            && similarity(new, value) >= 0.5;
        let lead = &code[..code.len() - rest.len()];
        if is_a_value {
            [lead, new.trim_end_matches(';'), &rest[value.len()..]].concat()
        } else {
            suggestion
        }
    }

    /// Removes the Markdown code fence or backticks around the suggestion.
    fn without_fence(&self, suggestion: &str) -> Result<String, Rejection> {
        let is_fence =
            |line: &str| ["```", "~~~"].iter().any(|it| line.trim_start().starts_with(it));
        let lines =
            Vec::from_iter(suggestion.trim_end().lines().skip_while(|it| it.trim().is_empty()));
        let fences = Vec::from_iter((0..lines.len()).filter(|&index| is_fence(lines[index])));
        let ticked = suggestion.trim().strip_prefix('`').and_then(|it| it.strip_suffix('`'));
        let ticked = ticked.map(|it| it.trim_matches('`')).filter(|it| !it.contains(['`', '\n']));
        match (&fences[..], ticked) {
            _ if self.code.lines().any(is_fence) => Ok(suggestion.into()),
            (_, Some(code))
                if !self.is_documentation() && !self.code.contains('`') && !code.contains("${") =>
            {
                Ok(code.into())
            }
            ([], _) => Ok(suggestion.into()),
            (&[0, close], _) if close + 1 == lines.len() => Ok(lines[1..close].join("\n")),
            _ if self.is_documentation() => Ok(suggestion.into()),
            _ => Err(Rejection::Fences),
        }
    }

    /// If the suggestion is written as a diff that removes exactly the finding's code, returns only its added
    /// lines.
    fn without_diff_signs(&self, suggestion: String) -> String {
        let signed = |sign| suggestion.lines().filter_map(move |line| line.strip_prefix(sign));
        let is_a_diff = suggestion.lines().all(|line| line.starts_with(['-', '+']))
            && signed('+').next().is_some()
            && signed('-').map(str::trim).eq(self.code.lines().map(str::trim));
        if is_a_diff { Vec::from_iter(signed('+')).join("\n") } else { suggestion }
    }

    /// If the suggestion replaces only the quoted part of a line, adds the rest of that line around it.
    fn as_whole_lines(&self, suggestion: String) -> Result<String, Rejection> {
        let quote = self.quote.map(str::trim).filter(|quote| !quote.is_empty());
        let Some((quote, (before, after))) =
            quote.and_then(|it| Some((it, self.code.split_once(it)?)))
        else {
            return Ok(suggestion);
        };
        let (new, lead, tail) =
            (suggestion.trim(), before.trim(), after.trim().trim_end_matches(CR_MARK));
        if before
            .rsplit('\n')
            .take(1)
            .chain(after.split('\n').take(1))
            .all(|it| it.trim().is_empty())
        {
            return Ok(suggestion);
        }
        let starts_alike = |line: &str| first_token(line) == first_token(lead);
        let is_whole = match lead {
            "" => {
                new.is_empty()
                    || new.ends_with(tail)
                    || tail.starts_with(['#', '/'])
                    || new.lines().count() > quote.lines().count()
            }
            _ => new.is_empty() || suggestion.lines().any(starts_alike),
        };
        if is_whole {
            return Ok(suggestion);
        }
        let (similarity_to_quote, similarity_to_line) =
            (similarity(new, quote), similarity(new, self.code.trim()));
        let is_plain = !new.contains('\n') && !after.contains(quote);
        if similarity_to_quote > similarity_to_line
            && (similarity_to_quote >= 0.3 || new.contains(quote))
            && is_plain
        {
            Ok([before, new, after].concat())
        } else if similarity_to_line >= similarity_to_quote
            && (similarity_to_line >= 0.5 || suggestion.starts_with([' ', '\t']))
        {
            Ok(suggestion)
        } else {
            Err(Rejection::Fragment)
        }
    }

    /// Removes leading and trailing lines of the suggestion that only repeat the lines directly above or
    /// below the code.
    fn without_neighbours(&self, suggestion: String) -> Result<String, Rejection> {
        let (all, code_lines) =
            (Vec::from_iter(suggestion.lines()), Vec::from_iter(self.code.lines()));
        let are_same = |suggested: &[&str], existing: &[Line]| {
            let existing = existing.iter().map(|line| line.as_ref().trim_ascii_end());
            suggested.iter().any(|line| !line.trim().is_empty())
                && suggested.iter().map(|line| line.trim_end().as_bytes()).eq(existing)
        };
        // A line is kept if removing it would unbalance the brackets. For example, a `}` may close a block
        // that the suggestion itself opened.
        let imbalance =
            |lines: &[&str]| (bracket_balance(lines) - bracket_balance(&code_lines)).abs();
        let mut lines = &all[..];
        let leading = (1..=lines.len().min(self.above.len())).rev().find(|&count| {
            are_same(&lines[..count], &self.above[self.above.len() - count..])
                && !code_lines.starts_with(&lines[..count])
                && imbalance(&lines[count..]) <= imbalance(lines)
        });
        lines = &lines[leading.unwrap_or(0)..];
        let trailing = (1..=lines.len().min(self.below.len())).rev().find(|&count| {
            let (kept, end) = lines.split_at(lines.len() - count);
            are_same(end, &self.below[..count])
                && !code_lines.ends_with(end)
                && imbalance(kept) <= imbalance(lines)
        });
        lines = &lines[..lines.len() - trailing.unwrap_or(0)];
        match lines {
            _ if lines.len() == all.len() => Ok(suggestion),
            [] => Err(Rejection::Repetition),
            _ => Ok(lines.join("\n")),
        }
    }
}

/// Returns how similar two texts are, from 0 (nothing in common) to 1 (equal). Very long texts give 0.
fn similarity(a: &str, b: &str) -> f64 {
    if a.len().max(b.len()) <= MAX_COMPARED_BYTES {
        strsim::normalized_levenshtein(a, b)
    } else {
        0.0
    }
}

fn indentation(line: &[u8]) -> &[u8] {
    &line[..line.iter().take_while(|byte| b" \t".contains(byte)).count()]
}

/// Returns the number of opening brackets in `lines` minus the number of closing brackets.
fn bracket_balance(lines: &[&str]) -> isize {
    let step = |c| isize::from("([{".contains(c)) - isize::from(")]}".contains(c));
    lines.iter().flat_map(|line| line.chars()).map(step).sum()
}

/// Returns the first word of `line`, or its first character if the line starts with punctuation.
fn first_token(line: &str) -> &str {
    let line = line.trim_start();
    let end = line.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(line.len());
    &line[..end.max(line.chars().next().map_or(0, char::len_utf8))]
}

/// Returns whether the first line of `text` is written advice and not code. Strings and comments are ignored.
fn is_sentence(text: &str) -> bool {
    let line = text.trim().lines().next().unwrap_or_default();
    let unquoted = Vec::from_iter(line.split(['"', '`']).step_by(2)).join("x");
    let code = ["#", "//", "/*", "-- ", "('", " '"]
        .iter()
        .fold(&*unquoted, |code, mark| code.split(mark).next().unwrap_or(code));
    let words = Vec::from_iter(code.split_whitespace());
    let [first, _, ..] = words[..] else {
        return VERBS.contains(&text.trim().trim_end_matches('.'));
    };
    let is_capitalised =
        first.starts_with(char::is_uppercase) && first.chars().skip(1).all(char::is_lowercase);
    let reads_like_advice = (VERBS.contains(&first) && !code.contains(" = "))
        || (is_capitalised && words.len() > 2 && line.ends_with('.'))
        || (words.len() > 2
            && words[1..].iter().any(|word| PROSE_WORDS.contains(&word.trim_end_matches('.'))));
    first.chars().all(char::is_alphabetic)
        && !words[1].starts_with(['=', ':', '(', '{'])
        && !line.ends_with([';', '{', '}', ','])
        && reads_like_advice
}

/// Indents `suggestion` like the `code` that it replaces, because models often omit the indentation. Returns
/// `None` if the intended indentation is ambiguous.
fn indented_like(code: &str, suggestion: String) -> Option<String> {
    let is_not_blank = |line: &&str| !line.trim().is_empty();
    let first = code.lines().find(is_not_blank).unwrap_or_default();
    let indent = first.strip_suffix(first.trim_start_matches([' ', '\t'])).unwrap_or_default();
    let mut lines = suggestion.lines().filter(is_not_blank).peekable();
    if indent.is_empty() || lines.next().is_none_or(|line| line.starts_with([' ', '\t'])) {
        return Some(suggestion);
    }
    let is_indented = |line: &str| line.starts_with(indent);
    // If the later lines are already indented, it is unclear whether only the first line lost its indentation
    // or all lines did. The intent is also unclear when a later line of `code` is indented less than its
    // first line.
    if lines.peek().is_some() && lines.all(is_indented)
        || !code.lines().filter(is_not_blank).all(is_indented)
    {
        return None;
    }
    let parts = suggestion.split_inclusive('\n');
    let indented =
        String::from_iter(parts.flat_map(|it| [if is_not_blank(&it) { indent } else { "" }, it]));
    // If indenting would just reproduce the old code, then removing the indentation is the intended fix.
    Some(if indented.lines().eq(code.lines()) { suggestion } else { indented })
}

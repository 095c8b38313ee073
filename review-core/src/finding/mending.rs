//! Turns a model's suggestion into the whole lines that replace its code, where its meaning is plain.

use crate::{
    change::{RepoPath, classify},
    secrets,
    text::CR_MARK,
};

/// Words that are common in advice and rare in code.
const PROSE_WORDS: [&str; 6] = ["the", "instead", "should", "must", "please", "rather"];
const VERBS: [&str; 27] = [
    "Close", "Escape", "Fix", "Increase", "Rename", "Set", "Wrap", "Add", "Avoid", "Call",
    "Change", "Check", "Consider", "Delete", "Do", "Drop", "Ensure", "Guard", "Handle", "Make",
    "Move", "Pass", "Remove", "Replace", "Return", "Use", "Validate",
];
/// Longer texts are not compared for likeness, which takes quadratic time.
const MAX_COMPARED_BYTES: usize = 1000;

/// Why a suggestion is not offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Flaw {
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

/// The place that a suggestion is for.
pub(super) struct Site<'a, Line> {
    /// The lines before the code, and after it.
    pub(super) above: &'a [Line],
    pub(super) below: &'a [Line],
    /// The whole lines that it replaces.
    pub(super) code: &'a str,
    /// What the reviewer quoted of those.
    pub(super) quote: Option<&'a str>,
    pub(super) path: &'a RepoPath,
}

impl<Line: AsRef<[u8]>> Site<'_, Line> {
    pub(super) fn mend(&self, suggestion: &str) -> Result<String, Flaw> {
        let suggestion = self.without_diff_signs(self.without_fence(suggestion)?);
        if !self.is_documentation() && is_sentence(&suggestion) && !is_sentence(self.code) {
            return Err(Flaw::Sentence);
        }
        let suggestion =
            self.without_neighbours(self.as_a_statement(self.as_whole_lines(suggestion)?))?;
        let suggestion = indented_like(self.code, suggestion).ok_or(Flaw::Indentation)?;
        let suggestion =
            self.with_its_comma(self.at_a_valid_depth(self.without_neighbours(suggestion)?)?);
        if !secrets::is_unmasked(&suggestion) {
            return Err(Flaw::Secret);
        }
        if suggestion.lines().eq(self.code.lines()) { Err(Flaw::Unchanged) } else { Ok(suggestion) }
    }

    /// Sentences and code blocks belong in documentation.
    fn is_documentation(&self) -> bool {
        classify::is_documentation(self.path)
    }

    /// In Python, YAML and Makefiles, a line must be indented like some block that is still open. A
    /// suggestion that is not gets the indentation of the code that it replaces.
    fn at_a_valid_depth(&self, suggestion: String) -> Result<String, Flaw> {
        let is_syntax = classify::has_extension(self.path, "py pyi yml yaml mk")
            || self.path.lowercase_name().ends_with("makefile");
        let (ours, theirs) =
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
            // The first line of a block sets the depth for the lines below it.
            true => {
                theirs.len() > indentation(previous).len()
                    && ours.len() <= indentation(previous).len()
            }
            false => {
                theirs.len() <= indentation(previous).len()
                    && above.any(|line| indentation(line) == theirs)
            }
        };
        if !is_syntax || ours == theirs || is_valid {
            return Ok(suggestion);
        }
        let (ours, theirs) = (&self.code[..ours.len()], &suggestion[..theirs.len()]);
        let shifted = suggestion.lines().map(|line| match line.trim() {
            "" => Some(String::new()),
            _ => Some(format!("{ours}{}", line.strip_prefix(theirs)?)),
        });
        Ok(shifted.collect::<Option<Vec<_>>>().ok_or(Flaw::Indentation)?.join("\n"))
    }

    /// In JSON, an entry that lost the comma which its code ended in gets that back.
    fn with_its_comma(&self, suggestion: String) -> String {
        let next = self.below.iter().find_map(|line| line.as_ref().trim_ascii().first().copied());
        let is_lost = classify::has_extension(self.path, "json")
            && self.code.trim_end().ends_with(',')
            && !suggestion.trim_end().ends_with([',', '{', '['])
            && !matches!(next, Some(b'}' | b']') | None);
        if is_lost { format!("{},", suggestion.trim_end()) } else { suggestion }
    }

    /// Puts a suggestion that is plainly only the value of an assignment or a `return` back into it.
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
            && likeness(new, value) >= 0.5;
        let lead = &code[..code.len() - rest.len()];
        if is_a_value {
            [lead, new.trim_end_matches(';'), &rest[value.len()..]].concat()
        } else {
            suggestion
        }
    }

    fn without_fence(&self, suggestion: &str) -> Result<String, Flaw> {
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
            _ => Err(Flaw::Fences),
        }
    }

    /// A suggestion may be written as a diff that removes the code.
    fn without_diff_signs(&self, suggestion: String) -> String {
        let signed = |sign| suggestion.lines().filter_map(move |line| line.strip_prefix(sign));
        let is_a_diff = suggestion.lines().all(|line| line.starts_with(['-', '+']))
            && signed('+').next().is_some()
            && signed('-').map(str::trim).eq(self.code.lines().map(str::trim));
        if is_a_diff { Vec::from_iter(signed('+')).join("\n") } else { suggestion }
    }

    /// Puts a suggestion for the quoted part of a line back into that line.
    fn as_whole_lines(&self, suggestion: String) -> Result<String, Flaw> {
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
        let (to_part, to_line) = (likeness(new, quote), likeness(new, self.code.trim()));
        let is_plain = !new.contains('\n') && !after.contains(quote);
        if to_part > to_line && (to_part >= 0.3 || new.contains(quote)) && is_plain {
            Ok([before, new, after].concat())
        } else if to_line >= to_part && (to_line >= 0.5 || suggestion.starts_with([' ', '\t'])) {
            Ok(suggestion)
        } else {
            Err(Flaw::Fragment)
        }
    }

    /// Drops the lines at either end that the file already has in that very place.
    fn without_neighbours(&self, suggestion: String) -> Result<String, Flaw> {
        let (all, own) = (Vec::from_iter(suggestion.lines()), Vec::from_iter(self.code.lines()));
        let are_same = |ours: &[&str], theirs: &[Line]| {
            let theirs = theirs.iter().map(|line| line.as_ref().trim_ascii_end());
            ours.iter().any(|line| !line.trim().is_empty())
                && ours.iter().map(|line| line.trim_end().as_bytes()).eq(theirs)
        };
        // A closing bracket that the suggestion needs for a block of its own repeats nothing.
        let imbalance = |lines: &[&str]| (depth(lines) - depth(&own)).abs();
        let mut lines = &all[..];
        let leading = (1..=lines.len().min(self.above.len())).rev().find(|&count| {
            are_same(&lines[..count], &self.above[self.above.len() - count..])
                && !own.starts_with(&lines[..count])
                && imbalance(&lines[count..]) <= imbalance(lines)
        });
        lines = &lines[leading.unwrap_or(0)..];
        let trailing = (1..=lines.len().min(self.below.len())).rev().find(|&count| {
            let (kept, end) = lines.split_at(lines.len() - count);
            are_same(end, &self.below[..count])
                && !own.ends_with(end)
                && imbalance(kept) <= imbalance(lines)
        });
        lines = &lines[..lines.len() - trailing.unwrap_or(0)];
        match lines {
            _ if lines.len() == all.len() => Ok(suggestion),
            [] => Err(Flaw::Repetition),
            _ => Ok(lines.join("\n")),
        }
    }
}

/// Returns from 0 for texts with nothing in common to 1 for equal ones.
fn likeness(a: &str, b: &str) -> f64 {
    if a.len().max(b.len()) <= MAX_COMPARED_BYTES {
        strsim::normalized_levenshtein(a, b)
    } else {
        0.0
    }
}

fn indentation(line: &[u8]) -> &[u8] {
    &line[..line.iter().take_while(|byte| b" \t".contains(byte)).count()]
}

/// How many more brackets `lines` open than close.
fn depth(lines: &[&str]) -> isize {
    let step = |c| isize::from("([{".contains(c)) - isize::from(")]}".contains(c));
    lines.iter().flat_map(|line| line.chars()).map(step).sum()
}

fn first_token(line: &str) -> &str {
    let line = line.trim_start();
    let end = line.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(line.len());
    &line[..end.max(line.chars().next().map_or(0, char::len_utf8))]
}

/// Whether the first line reads as advice. Strings and comments in it do not count.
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
    let reads_so = (VERBS.contains(&first) && !code.contains(" = "))
        || (is_capitalised && words.len() > 2 && line.ends_with('.'))
        || (words.len() > 2
            && words[1..].iter().any(|word| PROSE_WORDS.contains(&word.trim_end_matches('.'))));
    first.chars().all(char::is_alphabetic)
        && !words[1].starts_with(['=', ':', '(', '{'])
        && !line.ends_with([';', '{', '}', ','])
        && reads_so
}

/// `suggestion` at the depth of the `code` that it replaces, since models often write from the
/// margin. `None` if there is no telling how deep its lines are meant to be.
fn indented_like(code: &str, suggestion: String) -> Option<String> {
    let filled = |line: &&str| !line.trim().is_empty();
    let first = code.lines().find(filled).unwrap_or_default();
    let indent = first.strip_suffix(first.trim_start_matches([' ', '\t'])).unwrap_or_default();
    let mut lines = suggestion.lines().filter(filled).peekable();
    if indent.is_empty() || lines.next().is_none_or(|line| line.starts_with([' ', '\t'])) {
        return Some(suggestion);
    }
    let is_deep = |line: &str| line.starts_with(indent);
    // Only the first line may have lost its indentation, or all of them.
    if lines.peek().is_some() && lines.all(is_deep) || !code.lines().filter(filled).all(is_deep) {
        return None;
    }
    let parts = suggestion.split_inclusive('\n');
    let deep = String::from_iter(parts.flat_map(|it| [if filled(&it) { indent } else { "" }, it]));
    // If that is the code itself, moving it to the margin is the fix.
    Some(if deep.lines().eq(code.lines()) { suggestion } else { deep })
}

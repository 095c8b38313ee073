//! Finds the values in environment files such as `.env`, so that they can be masked.
//!
//! Variable names are not masked. Commands are not masked either, because a shell may run the file and the
//! reviewer has to see what it would do.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::secret::{MASK_OPENING, Secret};

/// The kind of secret for a value in an environment file. The value is replaced with `[masked value]`.
pub(super) const VALUE: &str = "value";

/// The words in a file name that mark the file as a template, which has no real values.
const TEMPLATE_WORDS: [&str; 6] = ["example", "sample", "template", "dist", "tpl", "tmpl"];
/// The deployment stages that can follow `env.` in the name of an environment file, as in `env.prod`.
const STAGES: [&str; 7] = ["local", "dev", "development", "test", "staging", "prod", "production"];
/// The extensions of source files. A file such as `.env.js` is a program and not an environment file.
const SOURCE_EXTENSIONS: [&str; 11] =
    ["js", "cjs", "mjs", "jsx", "ts", "tsx", "py", "rb", "php", "go", "rs"];

/// The patterns for the start of an assignment, a shell expansion and the end of an unquoted value, in that
/// order.
static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        // Matches an assignment up to the start of its value. Commented-out assignments match too, because
        // they often contain an old secret.
        r#"^(?:\xEF\xBB\xBF)?[ \t]*(?:(?:#+[ \t]*)?(?:(?:export|set|SET)[ \t]+)?[\w.-]+[ \t]*=|"?[\w.-]+"?:[ \t])[ \t]*"#,
        // Matches a command substitution or a variable reference, which a shell would expand.
        r"\$\([^()]*\)|`[^`]* [^`]*`|\$\{[A-Za-z_]\w*\}",
        // Matches the end of an unquoted value: the start of a comment or of another command.
        r"[ \t]+(?:#|\|+ |&& |\.?/|[a-z][\w.-]* +(?:-|\S*/))|; ",
    ]
    .map(|pattern| Regex::new(&format!("(?-u){pattern}")).expect("these patterns are valid"))
});

/// Returns whether a file with this lower-case `name` contains the values of environment variables.
pub(super) fn is_env_file(name: &str) -> bool {
    let name = name.trim_end_matches('~');
    let words = || name.split(['.', '-', '_']);
    let has_env_name = [".env.", ".env-", ".env_", ".envrc."].iter().any(|it| name.starts_with(it))
        || name.strip_prefix("env.").is_some_and(|stage| STAGES.contains(&stage))
        || name.ends_with(".env")
        || name.contains(".env.")
        || matches!(name, ".envrc" | ".flaskenv" | ".dev.vars" | ".renviron");
    has_env_name
        && !words().any(|word| TEMPLATE_WORDS.contains(&word))
        && !words().next_back().is_some_and(|extension| SOURCE_EXTENSIONS.contains(&extension))
}

/// Returns the values in `file`, in order. A value that spans several lines gives one `Secret` for each line.
pub(super) fn values(file: &[u8]) -> Vec<Secret> {
    let (mut values, mut start, mut open_quote) = (Vec::new(), 0, None);
    for line in file.split(|&byte| byte == b'\n') {
        let (value, quote) = value_of(line.trim_ascii_end(), &mut open_quote);
        let at = start + value.start;
        for part in literal_parts(&line[value], quote) {
            values.push(Secret { range: at + part.start..at + part.end, kind: VALUE });
        }
        start += line.len() + 1;
    }
    values
}

/// Returns the range of the value on `line`, and the quote character that encloses the value, if any.
///
/// `open_quote` is the state between lines. It holds the quote character of a value that is not closed yet,
/// or a backslash if an unquoted value continues on the next line.
fn value_of(line: &[u8], open_quote: &mut Option<u8>) -> (Range<usize>, Option<u8>) {
    let [assignment, expansion, end_of_value] = &*PATTERNS;
    let is_comment = line.trim_ascii_start().starts_with(b"#");
    let (start, quote) = match (open_quote.take(), assignment.find(line)) {
        // A backslash at the end of a line continues a value without quotes.
        (Some(b'\\'), _) => {
            *open_quote = line.ends_with(b"\\").then_some(b'\\');
            return (0..line.len(), None);
        }
        (Some(quote), _) => (0, quote),
        (None, Some(name)) => match line[name.end()..] {
            // A line such as `dGVzdA==` is not an assignment. It is the last line of a base64 value whose
            // start is not visible.
            [b'='] | [b'=', b'"' | b'\''] => return (0..line.len(), None),
            // A line such as `dGVzdDE="` may end such a value too, or may open a value that starts on the next
            // line. Both are masked.
            [quote @ (b'"' | b'\'')] => {
                *open_quote = (!is_comment).then_some(quote);
                return (0..line.len(), None);
            }
            [quote @ (b'"' | b'\''), ..] => (name.end() + 1, quote),
            // Two backticks on one line enclose a command.
            [b'`', ref rest @ ..] if !rest.contains(&b'`') => (name.end() + 1, b'`'),
            _ => {
                *open_quote = (line.ends_with(b"\\") && !is_comment).then_some(b'\\');
                let expansions = Vec::from_iter(expansion.find_iter(line).map(|it| it.range()));
                let is_outside = |at: usize| {
                    expansions
                        .get(expansions.partition_point(|it| it.end <= at))
                        .is_none_or(|it| !it.contains(&at))
                };
                let end = end_of_value
                    .find_iter(line)
                    .find(|it| it.end() > name.end() && is_outside(it.start()));
                let end = end.map_or(line.len(), |end| end.start().max(name.end()));
                return (name.end()..end, None);
            }
        },
        // The line has no assignment. A single long word is taken to be part of a multi-line value. A short
        // word such as `fi`, or several words, is taken to be shell code.
        (None, None) => {
            let is_stray = !is_comment && line.len() > 8 && !line.trim_ascii().contains(&b' ');
            return (0..if is_stray { line.len() } else { 0 }, None);
        }
    };
    // The last quote on the line ends the value, because a password may itself contain a quote.
    let closes = |&at: &usize| line[at] == quote && !line[..at].ends_with(b"\\");
    let end = (start..line.len()).rfind(closes);
    *open_quote = (end.is_none() && !(is_comment && start > 0)).then_some(quote);
    (start..end.unwrap_or(line.len()), Some(quote))
}

/// Returns the parts of `value` to mask. Command substitutions, variable references and existing masks are
/// left out.
fn literal_parts(value: &[u8], quote: Option<u8>) -> Vec<Range<usize>> {
    let [_, expansion, _] = &*PATTERNS;
    let expansions =
        expansion.find_iter(value).filter(|_| quote != Some(b'\'')).map(|it| it.range());
    let (mut parts, mut at) = (Vec::new(), 0);
    for kept in expansions.chain(std::iter::once(value.len()..value.len())) {
        let part = &value[at..kept.start];
        let is_a_mask = part.starts_with(MASK_OPENING.as_bytes())
            && memchr::memchr(b']', part) == Some(part.len() - 1);
        parts.extend((!part.trim_ascii().is_empty() && !is_a_mask).then_some(at..kept.start));
        at = kept.end;
    }
    parts
}

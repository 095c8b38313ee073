//! Finds the values in files such as `.env`. The names of the variables stay readable.
//!
//! A shell may run such a file, so commands in it stay readable too.

use std::{ops::Range, sync::LazyLock};

use regex::bytes::Regex;

use super::secret::{MASK_OPENING, Secret};

pub(super) const VALUE: &str = "value";

/// Parts of a name that mark a file as a template, which holds no real values.
const TEMPLATES: [&str; 6] = ["example", "sample", "template", "dist", "tpl", "tmpl"];
const STAGES: [&str; 7] = ["local", "dev", "development", "test", "staging", "prod", "production"];
/// A file such as `.env.js` is a program.
const PROGRAMS: [&str; 11] =
    ["js", "cjs", "mjs", "jsx", "ts", "tsx", "py", "rb", "php", "go", "rs"];

static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    [
        // An assignment up to its value. One that is commented out often holds an older secret.
        r#"^(?:\xEF\xBB\xBF)?[ \t]*(?:(?:#+[ \t]*)?(?:(?:export|set|SET)[ \t]+)?[\w.-]+[ \t]*=|"?[\w.-]+"?:[ \t])[ \t]*"#,
        // What a shell would run or fill in.
        r"\$\([^()]*\)|`[^`]* [^`]*`|\$\{[A-Za-z_]\w*\}",
        // The end of a value without quotes: a comment, or a further command.
        r"[ \t]+(?:#|\|+ |&& |\.?/|[a-z][\w.-]* +(?:-|\S*/))|; ",
    ]
    .map(|pattern| Regex::new(&format!("(?-u){pattern}")).expect("these patterns are valid"))
});

/// Whether a file of this name, which is in lower case, holds the values of environment variables.
pub(super) fn is_env_file(name: &str) -> bool {
    let name = name.trim_end_matches('~');
    let words = || name.split(['.', '-', '_']);
    let is_named_so = [".env.", ".env-", ".env_", ".envrc."].iter().any(|it| name.starts_with(it))
        || name.strip_prefix("env.").is_some_and(|stage| STAGES.contains(&stage))
        || name.ends_with(".env")
        || name.contains(".env.")
        || matches!(name, ".envrc" | ".flaskenv" | ".dev.vars" | ".renviron");
    is_named_so
        && !words().any(|word| TEMPLATES.contains(&word))
        && !words().next_back().is_some_and(|extension| PROGRAMS.contains(&extension))
}

/// Returns the values in `file`, in order. One that spans lines has a part on each.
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

/// Returns the value on `line` and the quote that it is in. `open_quote` carries a quote over lines.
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
            // The last line of some base64, whose start is not at hand.
            [b'=' | b'"' | b'\''] | [b'=', b'"' | b'\''] => return (0..line.len(), None),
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
        // A single word is a stray part of a value, unless it is as short as `fi`. Several are a command.
        (None, None) => {
            let is_stray = !is_comment && line.len() > 8 && !line.trim_ascii().contains(&b' ');
            return (0..if is_stray { line.len() } else { 0 }, None);
        }
    };
    // The last quote ends it, because a password may hold a quote of its own.
    let closes = |&at: &usize| line[at] == quote && !line[..at].ends_with(b"\\");
    let end = (start..line.len()).rfind(closes);
    *open_quote = (end.is_none() && !(is_comment && start > 0)).then_some(quote);
    (start..end.unwrap_or(line.len()), Some(quote))
}

/// Returns the parts of `value` that are neither a command nor another variable, nor masked already.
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

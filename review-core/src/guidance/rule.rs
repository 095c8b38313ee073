//! Other tools' files of rules, which say in their frontmatter what they apply to.
//!
//! Cursor itself writes `globs: *.ts,*.tsx`, which is not YAML, so these are read line by line.

use super::{Globs, Unreadable, globs::split, markdown};

/// A tool's folder of rules.
pub(super) struct Format {
    pub(super) home: &'static str,
    pub(super) folder: &'static str,
    pub(super) endings: &'static [&'static str],
    /// Whether a package can have its own.
    pub(super) nests: bool,
    patterns_key: &'static str,
    /// Whether a rule with no patterns applies to all files, or waits to be asked for.
    applies_by_default: bool,
}

pub(super) const FORMATS: [Format; 3] = [
    Format {
        home: ".claude",
        folder: ".claude/rules",
        endings: &[".md"],
        nests: false,
        patterns_key: "paths",
        applies_by_default: true,
    },
    Format {
        home: ".github/instructions",
        folder: ".github/instructions",
        endings: &[".instructions.md"],
        nests: false,
        patterns_key: "applyTo",
        applies_by_default: false,
    },
    Format {
        home: ".cursor",
        folder: ".cursor/rules",
        endings: &[".mdc", ".md"],
        nests: true,
        patterns_key: "globs",
        applies_by_default: false,
    },
];

pub(super) enum Applies {
    Always,
    To(Vec<String>, Globs),
    Never(String),
}

impl Format {
    /// What the rule in `content` applies to, and its text.
    pub(super) fn parse<'a>(&self, content: &'a str) -> Result<(Applies, &'a str), Unreadable> {
        let (front, text) = markdown::frontmatter(content)?;
        let says =
            |key, word: &str| values(front, key).iter().any(|it| it.eq_ignore_ascii_case(word));
        let patterns = values(front, self.patterns_key);
        let applies = if says("excludeAgent", "code-review") {
            Applies::Never("it is not meant for code review".into())
        } else if says("alwaysApply", "true") || (patterns.is_empty() && self.applies_by_default) {
            Applies::Always
        } else if patterns.is_empty() {
            Applies::Never(format!("it has no {}", self.patterns_key))
        } else {
            // Negated patterns do not narrow the match. The reviewer is shown them, and can tell.
            let positive = patterns.iter().filter(|pattern| !pattern.starts_with('!')).cloned();
            let globs = Globs::new(&Vec::from_iter(positive))?;
            Applies::To(patterns, globs)
        };
        Ok((applies, text))
    }
}

/// The items of `key`, whether they are written bare, quoted, in brackets or one a line.
fn values(frontmatter: &str, key: &str) -> Vec<String> {
    let mut lines = frontmatter.lines();
    let first = lines.find_map(|line| {
        let (name, value) = line.split_once(':')?;
        name.trim_end().eq_ignore_ascii_case(key).then_some(value)
    });
    let further = lines.take_while(|line| !line.starts_with(char::is_alphabetic));
    let lines =
        first.into_iter().chain(further).map(|line| line.split(" #").next().unwrap_or(line));
    let value = Vec::from_iter(lines).join("\n");
    let value = value.trim().trim_start_matches(['|', '>']);
    let value = value.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or(value);
    let mut items = split(value);
    items.retain(|item| !matches!(item.as_str(), "null" | "~" | "-"));
    items
}

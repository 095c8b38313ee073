//! Parses the rule files of Claude Code, GitHub Copilot and Cursor. The frontmatter of a rule file says which
//! paths the rule applies to.
//!
//! The frontmatter is parsed line by line, because Cursor writes `globs: *.ts,*.tsx`, which is not valid
//! YAML.

use super::{Globs, Unreadable, globs::split, markdown};

/// The location and the frontmatter format of one tool's rule files.
pub(super) struct Format {
    /// The folder that is listed to find the rules, such as `.cursor`. It is either `folder` or the parent of
    /// `folder`, and it may be a symlink.
    pub(super) tool_folder: &'static str,
    /// The folder that contains the rule files.
    pub(super) folder: &'static str,
    /// The file name suffixes of rule files.
    pub(super) endings: &'static [&'static str],
    /// Whether subfolders of the repository can have their own folder of rules, in addition to the root.
    pub(super) allowed_in_packages: bool,
    /// The frontmatter key that lists the rule's path patterns.
    patterns_key: &'static str,
    /// Whether a rule without patterns applies to all files. If false, the tool uses such a rule only on
    /// request, and a review does not use it.
    applies_by_default: bool,
}

/// The rule files of Claude Code, GitHub Copilot and Cursor, in that order.
pub(super) const FORMATS: [Format; 3] = [
    Format {
        tool_folder: ".claude",
        folder: ".claude/rules",
        endings: &[".md"],
        allowed_in_packages: false,
        patterns_key: "paths",
        applies_by_default: true,
    },
    Format {
        tool_folder: ".github/instructions",
        folder: ".github/instructions",
        endings: &[".instructions.md"],
        allowed_in_packages: false,
        patterns_key: "applyTo",
        applies_by_default: false,
    },
    Format {
        tool_folder: ".cursor",
        folder: ".cursor/rules",
        endings: &[".mdc", ".md"],
        allowed_in_packages: true,
        patterns_key: "globs",
        applies_by_default: false,
    },
];

/// The files that a rule applies to.
pub(super) enum Applies {
    Always,
    /// The rule applies to the files that match some patterns. The first field has the patterns as written,
    /// and the second has them compiled.
    To(Vec<String>, Globs),
    /// The rule does not apply, for the given reason.
    Never(String),
}

impl Format {
    /// Parses a rule file. Returns the files that the rule applies to, and the text after the frontmatter.
    pub(super) fn parse<'a>(&self, content: &'a str) -> Result<(Applies, &'a str), Unreadable> {
        let (frontmatter, text) = markdown::frontmatter(content)?;
        let has_value = |key, word: &str| {
            values(frontmatter, key).iter().any(|it| it.eq_ignore_ascii_case(word))
        };
        let patterns = values(frontmatter, self.patterns_key);
        let applies = if has_value("excludeAgent", "code-review") {
            Applies::Never("it is not meant for code review".into())
        } else if has_value("alwaysApply", "true")
            || (patterns.is_empty() && self.applies_by_default)
        {
            Applies::Always
        } else if patterns.is_empty() {
            Applies::Never(format!("it has no {}", self.patterns_key))
        } else {
            // Negated patterns, such as `!*.test.ts`, are not used for matching. The prompt lists them, so
            // the reviewer can apply them.
            let positive = patterns.iter().filter(|pattern| !pattern.starts_with('!')).cloned();
            let globs = Globs::new(&Vec::from_iter(positive))?;
            Applies::To(patterns, globs)
        };
        Ok((applies, text))
    }
}

/// Returns the list items under `key`. The items may be unquoted, quoted, in brackets or on separate lines.
fn values(frontmatter: &str, key: &str) -> Vec<String> {
    let mut lines = frontmatter.lines();
    let first = lines.find_map(|line| {
        let (name, value) = line.split_once(':')?;
        name.trim_end().eq_ignore_ascii_case(key).then_some(value)
    });
    let continuation_lines = lines.take_while(|line| !line.starts_with(char::is_alphabetic));
    let lines = first
        .into_iter()
        .chain(continuation_lines)
        .map(|line| line.split(" #").next().unwrap_or(line));
    let value = Vec::from_iter(lines).join("\n");
    let value = value.trim().trim_start_matches(['|', '>']);
    let value = value.strip_prefix('[').and_then(|list| list.strip_suffix(']')).unwrap_or(value);
    let mut items = split(value);
    items.retain(|item| !matches!(item.as_str(), "null" | "~" | "-"));
    items
}

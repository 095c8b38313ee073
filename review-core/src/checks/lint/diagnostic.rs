//! The common form into which every linter report format is parsed.

use serde::Serialize;

use crate::{
    change::RepoPath,
    finding::{Finding, Severity},
    role::RoleName,
    text,
};

/// The maximum length of a linter's message in a finding.
pub(super) const MAX_MESSAGE_CHARS: usize = 2000;
/// The maximum number of characters of a linter's name that go into the name of its check.
const MAX_NAME_CHARS: usize = 48;

/// The reason why a linter's report cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LintError {
    /// The report is damaged or is not in a supported format. The value describes the problem.
    #[error("it is not SARIF or rdjson: {0}")]
    Unreadable(String),
    /// The report says that the linter did not finish. The value is the linter's name.
    #[error("it says that {0} failed, so its results are incomplete")]
    Incomplete(String),
}

/// One problem that a linter reported.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Diagnostic {
    /// The path as the linter wrote it: absolute, or relative to the folder in which the linter ran.
    pub(super) path: String,
    /// The first and the last line, or `None` if the diagnostic is about the entire file.
    pub(super) lines: Option<(u32, u32)>,
    pub(super) severity: Severity,
    pub(super) rule: Option<String>,
    pub(super) message: String,
}

/// The name and the diagnostics of each linter in a report.
pub(super) type Tools = Vec<(String, Vec<Diagnostic>)>;

impl Diagnostic {
    pub(super) fn finding(&self, path: &RepoPath) -> Finding {
        let rule = self.rule.iter().map(|rule| format!("{rule}: ")).collect::<String>();
        let body = rule + self.message.trim();
        let (line, last) = self.lines.unzip();
        let finding =
            Finding::new(path.clone(), line, self.severity, text::cut(&body, MAX_MESSAGE_CHARS));
        Finding { end_line: last.filter(|_| last > line), ..finding }
    }
}

impl From<serde_json::Error> for LintError {
    fn from(error: serde_json::Error) -> Self {
        unreadable(&text::cut(&error.to_string(), 200))
    }
}

pub(super) fn unreadable(problem: &str) -> LintError {
    LintError::Unreadable(problem.into())
}

/// Returns a valid first and last line, or `None` if `first` is missing or zero.
pub(super) fn lines(first: Option<u32>, last: Option<u32>) -> Option<(u32, u32)> {
    first.filter(|first| *first > 0).map(|first| (first, last.unwrap_or(first).max(first)))
}

/// Converts a linter's name into a check name: lower-case words joined by hyphens. The word `lint` is
/// appended if the name is empty or is reserved by this crate, like `reviewer` and `checks`.
pub(super) fn slug(name: &str) -> String {
    let name: String = name.chars().take(MAX_NAME_CHARS).map(|c| c.to_ascii_lowercase()).collect();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut words = Vec::from_iter(words);
    if !RoleName::from(&*words.join("-")).is_valid_custom_name() {
        words.push("lint");
    }
    words.join("-")
}

//! A linter's report, as a check.

mod diagnostic;
mod edits;
mod paths;
mod rdjson;
mod sarif;

pub use diagnostic::LintError;
use diagnostic::{Diagnostic, slug, unreadable};
use edits::Edits;
use paths::Paths;
use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::Deserialize as _;
use serde_json::Value;

use super::{Check, CheckError};
use crate::{
    change::{Digest, FileDiff},
    finding::{Finding, Severity},
    snapshot::Snapshot,
    text,
};

/// The most results on unchanged lines that are shown. Old code may have any number.
const MAX_ON_UNCHANGED_LINES: usize = 20;

/// What one linter found in the code under review. Its results on added lines become findings
/// under its name: an error is `high`, a warning `medium` and the rest `low`. An error on an
/// unchanged line that a deletion may have caused is shown too, below `high`, for the reviewer to judge.
///
/// ```
/// use review_core::checks::{Check, Lint};
///
/// let report = r#"{"source": {"name": "Ruff"}, "diagnostics": [{"message": "`os` is unused",
///     "code": {"value": "F401"}, "location": {"path": "a.py", "range": {"start": {"line": 1}}}}]}"#;
/// assert_eq!(Lint::parse(report)?[0].name(), "ruff");
/// # Ok::<(), review_core::checks::LintError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Lint {
    name: String,
    results: Vec<Diagnostic>,
    root: Option<String>,
}

impl Lint {
    /// Reads SARIF 2.1, rdjson or rdjsonl, and gives one check for each tool in it.
    pub fn parse(report: &str) -> Result<Vec<Self>, LintError> {
        let values = serde_json::Deserializer::from_str(report.trim_start_matches('\u{feff}'));
        let mut tools = BTreeMap::<_, Vec<_>>::new();
        for value in values.into_iter::<Value>() {
            let value = value?;
            let read = match ["runs", "diagnostics", "location", "reason", "source"]
                .map(|key| value.get(key).is_some())
            {
                [true, ..] => sarif::Log::deserialize(value)?.tools()?,
                [_, _, true, ..] => vec![rdjson::Entry::deserialize(value)?.alone()],
                [_, true, ..] | [.., true] => rdjson::Report::deserialize(value)?.tools(),
                [.., true, _] => {
                    return Err(unreadable("it is cargo's own JSON, which clippy-sarif converts"));
                }
                _ => return Err(unreadable("it has neither `runs` nor `diagnostics`")),
            };
            read.into_iter()
                .for_each(|(name, results)| tools.entry(slug(&name)).or_default().extend(results));
        }
        if tools.is_empty() {
            return Err(unreadable("it is empty, as a linter that crashed would leave it"));
        }
        Ok(tools.into_iter().map(|(name, results)| Self { name, results, root: None }).collect())
    }

    /// Names the repository's folder, so that absolute paths within it need no guessing.
    #[must_use]
    pub fn root(self, folder: &str) -> Self {
        Self { root: Some(format!("{}/", folder.replace('\\', "/").trim_end_matches('/'))), ..self }
    }
}

#[async_trait]
impl Check for Lint {
    fn name(&self) -> &str {
        &self.name
    }

    fn configuration(&self) -> String {
        Digest::of(serde_json::to_vec(&self.results).unwrap_or_default()).to_string()
    }

    async fn run(
        &self,
        files: &[&FileDiff],
        snapshot: &dyn Snapshot,
    ) -> Result<Vec<Finding>, CheckError> {
        let tree = Paths::new(&self.results, self.root.as_deref(), files, snapshot).await;
        let edits = Edits::new(files);
        let (mut findings, mut beside) = (Vec::new(), Vec::new());
        for result in &self.results {
            let places = tree.places(&result.path);
            let added = Vec::from_iter(places.iter().filter(|path| edits.has_added(path, result)));
            match (&added[..], places.first()) {
                ([], Some(first)) => {
                    let changed = places.iter().find(|path| edits.has_changed(path));
                    beside.extend(edits.after_a_deletion(changed.unwrap_or(first), result));
                }
                ([], None) => {}
                ([first, second, ..], _) if result.severity >= Severity::High => {
                    return Err(format!(
                        "its report names {}, which may be {first} or {second}; run the linter from the repository's root, or have it write absolute paths",
                        text::cut(&result.path, 200)
                    ).into());
                }
                ([path, ..], _) => {
                    let mut finding = result.finding(path);
                    if let Some(other) = places.iter().find(|it| it != path) {
                        finding.body += &format!(" (The linter's report may also mean {other}.)");
                    }
                    findings.push(finding);
                }
            }
        }
        beside.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        findings.extend(beside.into_iter().take(MAX_ON_UNCHANGED_LINES));
        Ok(findings)
    }
}

//! Turns a linter's report into a [`Check`].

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

/// The maximum number of findings on unchanged lines. Existing code may have any number of old problems.
const MAX_ON_UNCHANGED_LINES: usize = 20;

/// A [`Check`] that reports the results of one linter. Create it from the linter's report with
/// [`Lint::parse`].
///
/// Each result on an added line becomes a finding under the linter's name. An error is `high`, a warning is
/// `medium`, and anything else is `low`. A result on an unchanged line is reported only if a deletion may
/// have caused it. Its severity is then below `high`, because the problem may be older than the change.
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
    /// Parses a report in SARIF 2.1, rdjson or rdjsonl. Returns one check for each linter in the report.
    pub fn parse(report: &str) -> Result<Vec<Self>, LintError> {
        let values = serde_json::Deserializer::from_str(report.trim_start_matches('\u{feff}'));
        let mut tools = BTreeMap::<_, Vec<_>>::new();
        for value in values.into_iter::<Value>() {
            let value = value?;
            let read = match ["runs", "diagnostics", "location", "reason", "source"]
                .map(|key| value.get(key).is_some())
            {
                [true, ..] => sarif::Log::deserialize(value)?.tools()?,
                [_, _, true, ..] => vec![rdjson::Entry::deserialize(value)?.read_standalone()],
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

    /// Sets the absolute path of the repository's root folder. Absolute paths in the report that are inside
    /// this folder are then resolved exactly, instead of being matched to files by their last components.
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
        let paths = Paths::new(&self.results, self.root.as_deref(), files, snapshot).await;
        let edits = Edits::new(files);
        let (mut findings, mut on_unchanged_lines) = (Vec::new(), Vec::new());
        for result in &self.results {
            let candidates = paths.files_for(&result.path);
            let added =
                Vec::from_iter(candidates.iter().filter(|path| edits.has_added(path, result)));
            match (&added[..], candidates.first()) {
                ([], Some(first)) => {
                    let changed = candidates.iter().find(|path| edits.has_changed(path));
                    on_unchanged_lines
                        .extend(edits.after_a_deletion(changed.unwrap_or(first), result));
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
                    if let Some(other) = candidates.iter().find(|it| it != path) {
                        finding.body += &format!(" (The linter's report may also mean {other}.)");
                    }
                    findings.push(finding);
                }
            }
        }
        on_unchanged_lines.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        findings.extend(on_unchanged_lines.into_iter().take(MAX_ON_UNCHANGED_LINES));
        Ok(findings)
    }
}

//! Parses the parts of SARIF 2.1 that describe each result and its location.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::diagnostic::{Diagnostic, LintError, Tools, lines};
use crate::finding::Severity;

/// The maximum length of a chain of `uriBaseId` references. The limit guards against cycles.
const MAX_BASES: usize = 8;

/// A complete SARIF report.
#[derive(Deserialize)]
pub(super) struct Log {
    runs: Vec<Run>,
}

/// The output of one run of one linter.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Run {
    tool: Tool,
    /// The results, or `None` if the tool failed to produce any list of results.
    results: Option<Vec<Entry>>,
    invocations: Vec<Invocation>,
    artifacts: Vec<Artifact>,
    original_uri_base_ids: HashMap<String, File>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tool {
    driver: Component,
    extensions: Vec<Component>,
}

/// The linter itself or one of its plugins, with the rules that it defines.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Component {
    name: String,
    rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    id: Option<String>,
    default_configuration: Configuration,
    message_strings: HashMap<String, Message>,
}

#[derive(Default, Deserialize)]
struct Configuration {
    level: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Invocation {
    execution_successful: Option<bool>,
}

#[derive(Deserialize)]
struct Artifact {
    location: Option<File>,
}

/// One problem that the linter reported, which SARIF calls a `result`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    rule_id: Option<String>,
    rule_index: Option<i64>,
    rule: Rule,
    kind: Option<String>,
    level: Option<String>,
    message: Message,
    locations: Vec<Location>,
    suppressions: Option<Vec<Suppression>>,
    baseline_state: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    text: Option<String>,
    id: Option<String>,
    arguments: Vec<String>,
}

#[derive(Deserialize)]
struct Suppression {
    status: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Location {
    physical_location: Option<PhysicalLocation>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PhysicalLocation {
    artifact_location: File,
    region: Region,
}

/// A reference to a file or a folder, by URI or by an index into `Run::artifacts`. SARIF calls this an
/// `artifactLocation`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct File {
    uri: Option<String>,
    uri_base_id: Option<String>,
    index: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Region {
    start_line: Option<u32>,
    end_line: Option<u32>,
    end_column: Option<u32>,
}

impl Log {
    pub(super) fn tools(self) -> Result<Tools, LintError> {
        self.runs.iter().map(Run::tool).collect()
    }
}

impl Run {
    /// Returns the linter's name and its diagnostics. Fails if the report says that the linter did not
    /// finish.
    fn tool(&self) -> Result<(String, Vec<Diagnostic>), LintError> {
        let Tool { driver, extensions } = &self.tool;
        let has_failed = self.invocations.iter().any(|run| run.execution_successful == Some(false));
        let results = self.results.as_ref().filter(|_| !has_failed);
        let results =
            results.ok_or_else(|| LintError::Incomplete(super::diagnostic::slug(&driver.name)))?;
        let rules = extensions.iter().chain([driver]).flat_map(|component| &component.rules);
        let rules: HashMap<_, _> =
            rules.filter_map(|rule| Some((rule.id.as_ref()?, rule))).collect();
        let diagnostic = |entry: &Entry| {
            let id = entry.rule_id.as_ref().or(entry.rule.id.as_ref());
            let rule = id
                .and_then(|id| rules.get(id).copied())
                .or(item_at(&driver.rules, entry.rule_index));
            let level = entry
                .level
                .as_ref()
                .or(rule.and_then(|rule| rule.default_configuration.level.as_ref()));
            let PhysicalLocation { artifact_location, region } =
                entry.locations.first()?.physical_location.as_ref()?;
            // The end column is exclusive, so a region that ends in column 1 really ends on the line before.
            let last = region
                .end_line
                .map(|line| line.saturating_sub(u32::from(region.end_column == Some(1))));
            Some(Diagnostic {
                path: self.path(artifact_location)?,
                lines: lines(region.start_line, last),
                severity: match level.map(|level| level.to_ascii_lowercase()).as_deref() {
                    Some("error") => Severity::High,
                    Some("note" | "none") => Severity::Low,
                    _ => Severity::Medium,
                },
                rule: id.or(rule.and_then(|rule| rule.id.as_ref())).cloned(),
                message: entry.message.text(rule),
            })
        };
        Ok((
            driver.name.clone(),
            results.iter().filter(|entry| entry.is_active()).filter_map(diagnostic).collect(),
        ))
    }

    /// Returns the path of `file`, with its base folders prepended and its percent-encoding decoded.
    fn path(&self, file: &File) -> Option<String> {
        let file = if file.uri.is_some() {
            file
        } else {
            item_at(&self.artifacts, file.index)?.location.as_ref()?
        };
        let base = |file: &&File| self.original_uri_base_ids.get(file.uri_base_id.as_ref()?);
        let mut uri = String::new();
        for part in std::iter::successors(Some(file), base)
            .take(MAX_BASES)
            .filter_map(|file| file.uri.as_ref())
        {
            uri = if uri.is_empty() { part.clone() } else { format!("{part}/{uri}") };
            if uri.starts_with("file:") || uri.starts_with('/') {
                break;
            }
        }
        Some(
            percent_decode_str(uri.strip_prefix("file:").unwrap_or(&uri))
                .decode_utf8_lossy()
                .into(),
        )
    }
}

impl Entry {
    /// Returns whether the result is a problem that still exists and has not been suppressed.
    fn is_active(&self) -> bool {
        let is_accepted = |suppression: &Suppression| {
            matches!(suppression.status.as_deref(), None | Some("accepted"))
        };
        !matches!(self.kind.as_deref(), Some("pass" | "notApplicable" | "informational"))
            && self.baseline_state.as_deref() != Some("absent")
            && !self.suppressions.iter().flatten().any(is_accepted)
    }
}

impl Message {
    fn text(&self, rule: Option<&Rule>) -> String {
        let stored = || rule?.message_strings.get(self.id.as_ref()?)?.text.as_ref();
        let template = self.text.as_ref().or_else(stored).map_or("", |text| text);
        // Fill the placeholders (`{0}`, `{1}`, …) in a single pass, so that a placeholder inside an argument
        // is not expanded.
        let mut parts = template.split('{');
        let mut text = String::from(parts.next().unwrap_or_default());
        for part in parts {
            let filled = part.split_once('}').and_then(|(index, rest)| {
                Some((self.arguments.get(index.parse::<usize>().ok()?)?, rest))
            });
            match filled.filter(|_| text.len() < super::diagnostic::MAX_MESSAGE_CHARS) {
                Some((argument, rest)) => text.extend([argument, rest]),
                None => text.extend(["{", part]),
            }
        }
        text
    }
}

/// Returns the item at `index`. SARIF uses -1 for "no index", which gives `None`.
fn item_at<T>(items: &[T], index: Option<i64>) -> Option<&T> {
    items.get(usize::try_from(index?).ok()?)
}

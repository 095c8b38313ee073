//! A linter's report, as a check.

mod diagnostic;
mod rdjson;
mod sarif;

pub use diagnostic::LintError;
use diagnostic::{Diagnostic, slug, unreadable};
use std::collections::{BTreeMap, HashMap};

use async_trait::async_trait;
use serde::Deserialize as _;
use serde_json::Value;

use super::{Check, CheckError};
use crate::{
    change::{Digest, FileDiff, RepoPath, Side},
    finding::Finding,
    snapshot::{Snapshot, SourceError, Tree},
};

/// What one linter found in the code under review. Its results on added lines become findings
/// under its name: an error is `high`, a warning `medium` and the rest `low`.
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

    /// Which of the changed `files` the linter means by `stated`.
    async fn locate<'f>(
        &self,
        stated: &str,
        files: &HashMap<String, Vec<&'f FileDiff>>,
        snapshot: &dyn Snapshot,
    ) -> Option<&'f FileDiff> {
        let stated = stated.replace('\\', "/");
        let namesakes = files.get(&stated.rsplit('/').next()?.to_ascii_lowercase())?;
        let changed = |path: &str| {
            namesakes.iter().copied().find(|file| file.path().as_bytes() == path.as_bytes())
        };
        let parts = stated.split('/').fold(Vec::new(), |mut parts, part| {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                part => parts.push(part),
            }
            parts
        });
        let path = parts.join("/");
        if let Some(inside) =
            self.root.as_ref().and_then(|root| path.strip_prefix(root.trim_start_matches('/')))
        {
            return changed(inside);
        }
        // From another checkout, the longest end of the path that is a file here is the one meant.
        let is_absolute = stated.starts_with('/') || parts.first()?.ends_with(':');
        for skipped in 0..if is_absolute { parts.len() } else { 1 } {
            let end = parts[skipped..].join("/");
            if changed(&end).is_some() || exists(snapshot, &end).await {
                return changed(&end);
            }
        }
        // Failing that, it is the only changed file whose path ends so: a linter that ran in a
        // subfolder leaves that folder out.
        let end = format!("/{path}");
        let mut deeper =
            namesakes.iter().filter(|file| file.path().as_bytes().ends_with(end.as_bytes()));
        deeper.next().copied().filter(|_| deeper.next().is_none())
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
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for file in files.iter().filter(|file| file.entry(Side::New).is_some()) {
            by_name.entry(file.path().lowercase_name()).or_default().push(*file);
        }
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        self.results
            .iter()
            .for_each(|result| by_path.entry(&result.path).or_default().push(result));

        let mut findings = Vec::new();
        for (stated, results) in by_path {
            let Some(file) = self.locate(stated, &by_name, snapshot).await else { continue };
            let added = file.changed_lines(Side::New);
            let is_new = |result: &&Diagnostic| match result.lines {
                Some((first, last)) => added
                    .get(added.partition_point(|line| *line < first))
                    .is_some_and(|line| *line <= last),
                None => file.entry(Side::Old).is_none(),
            };
            findings.extend(
                results.into_iter().filter(is_new).map(|result| result.finding(file.path())),
            );
        }
        Ok(findings)
    }
}

async fn exists(snapshot: &dyn Snapshot, path: &str) -> bool {
    let Ok(path) = RepoPath::new(path) else { return false };
    matches!(
        snapshot.read(Tree::New, &path, 0).await,
        Ok(Some(_)) | Err(SourceError::TooLarge { .. })
    )
}

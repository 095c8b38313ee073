//! Tells whether a CI job may run a fork's code, and adds the tests of proofs to the work tree.

use std::collections::{BTreeMap, btree_map::Entry};

use review_core::{
    async_trait,
    change::RepoPath,
    proof::TestFile,
    source::{Change, Source, SourceError},
    workspace::Mismatch,
};
use serde_json::Value;

use super::{
    Config, Error,
    files::{read_text, variable},
    journal::{Edit, Journal},
};
use crate::git::Repository;

/// The variables from which the command takes a forge's token.
const TOKEN_VARIABLES: [&str; 4] = ["GITHUB_TOKEN", "GH_TOKEN", "GITLAB_TOKEN", "GITEA_TOKEN"];
/// The Actions events whose jobs get the repository's own token, even for a pull request from a fork.
const PRIVILEGED_EVENTS: [&str; 3] = ["pull_request_target", "issue_comment", "workflow_run"];
/// GitHub's size limit for an event payload.
pub(crate) const MAX_EVENT_BYTES: u64 = 25 << 20;

/// A source in a CI job that a fork may have started. A checkout does not say where its commits came from, so
/// its change counts as the fork's. A pull request says so itself.
pub(super) struct InAForksJob<S>(pub(super) S);

impl Config {
    /// Returns whether this process or its CI job holds a token for a forge. No forge tells reliably what a
    /// token may do, so every token counts as one that can write.
    pub(super) fn holds_a_forge_token(&self) -> Result<bool, Error> {
        let mut holds_a_token = self.options.github_app_key.is_some();
        for name in TOKEN_VARIABLES {
            holds_a_token |= variable(name)?.is_some();
        }
        let event = variable("GITHUB_EVENT_NAME")?;
        Ok(holds_a_token || event.is_some_and(|event| PRIVILEGED_EVENTS.contains(&&*event)))
    }
}

/// Returns whether this process runs in a CI job for a pull request from a fork, or for one whose origin the
/// job is not told.
pub(super) fn is_a_forks_job() -> Result<bool, Error> {
    if let Some(target) = variable("CI_MERGE_REQUEST_PROJECT_ID")? {
        return Ok(variable("CI_MERGE_REQUEST_SOURCE_PROJECT_ID")? != Some(target));
    }
    let event = variable("GITHUB_EVENT_NAME")?.unwrap_or_default();
    if !event.starts_with("pull_request") && !PRIVILEGED_EVENTS.contains(&&*event) {
        return Ok(false);
    }
    let Some(file) = variable("GITHUB_EVENT_PATH")? else { return Ok(true) };
    Ok(may_be_from_a_fork(&read_text(file.as_ref(), MAX_EVENT_BYTES)?))
}

/// Returns true unless the `payload` of an Actions event says that its commits are in the job's own repository.
pub(super) fn may_be_from_a_fork(payload: &str) -> bool {
    let payload: Value = serde_json::from_str(payload).unwrap_or_default();
    let name = |pointer| payload.pointer(pointer).and_then(Value::as_str);
    let head = name("/pull_request/head/repo/full_name")
        .or(name("/workflow_run/head_repository/full_name"));
    head.is_none() || head != name("/repository/full_name")
}

#[async_trait]
impl<S: Source> Source for InAForksJob<S> {
    async fn capture(&self) -> Result<Change, SourceError> {
        let mut change = self.0.capture().await?;
        change.is_from_a_fork.get_or_insert(true);
        Ok(change)
    }

    async fn drift(&self, captured: &Change) -> Result<Vec<Mismatch>, SourceError> {
        self.0.drift(captured).await
    }

    async fn is_on_disk(&self, path: &RepoPath) -> Result<bool, SourceError> {
        self.0.is_on_disk(path).await
    }
}

/// Adds the `files` of tests to the work tree, and changes no line that is there. If one file fails, none is
/// written. A test that is already there is left as it is.
pub(crate) fn apply_tests<'a>(
    repository: &Repository,
    files: impl IntoIterator<Item = &'a TestFile>,
) -> Result<(), Error> {
    let journal = Journal::lock(repository)?;
    journal.undo()?;
    let mut edits = BTreeMap::new();
    for file in files {
        let path = &file.path;
        let edit = match edits.entry(path) {
            Entry::Occupied(edit) => edit.into_mut(),
            Entry::Vacant(slot) => {
                let old = journal.read_if_present(path);
                let old = old.map_err(|error| format!("cannot write {path}: {error}"))?;
                slot.insert(Edit { path: path.clone(), new: old.clone().unwrap_or_default(), old })
            }
        };
        let new = file.added_to(&edit.new);
        match (file.appended, edit.old.is_some() || !edit.new.is_empty()) {
            (true, false) => {
                return Err(format!("the test is appended to {path}, which is gone").into());
            }
            (false, true) if new != edit.new => {
                return Err(
                    format!("the test is a new file, {path}, and another file is there").into()
                );
            }
            _ => edit.new = new,
        }
    }
    let changed = edits.into_values().filter(|edit| edit.old.as_ref() != Some(&edit.new));
    journal.apply(&Vec::from_iter(changed))
}

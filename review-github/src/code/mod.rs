//! Reads a pull request's code through the GitHub API, without a git clone.

mod changes;
mod commits;
mod patch;
mod snapshot;
mod trees;

use std::sync::Arc;

use commits::Commits;
pub(crate) use patch::Patch;
use review_core::{
    change::{Commit, CommitId, Pins},
    publish::{Anchors, Pull},
    source::{Change, SourceError},
};
use snapshot::ApiSnapshot;
use trees::Trees;

use crate::{api::Api, wire};

/// Reads the change `base...head` of pull request `number`. Also returns the anchors, which are the lines
/// that accept inline comments.
pub(crate) async fn read(
    api: &Api,
    number: u32,
    pull: &Pull,
    base: &CommitId,
) -> Result<(Change, Anchors), SourceError> {
    let head = &pull.position.head;
    let pages = api.pages::<wire::Comparison>(&format!("compare/{base}...{head}")).await;
    let pages = pages.map_err(|error| error.to_source_error("the merge base"))?;
    let merge_base = pages[0].merge_base_commit.sha.clone();

    let patch =
        Patch::fetch(api, number).await.map_err(|error| error.to_source_error("the diff"))?;
    let anchors = patch.anchors();
    let trees = Trees::new(api.clone(), base.clone(), merge_base.clone(), head.clone());
    let count = pull.changed_files.unwrap_or_default();
    let changes = changes::assemble(&trees, patch, &pages[0].files, count).await?;

    let snapshot = Arc::new(ApiSnapshot { trees, commits: Commits::new(&pages) });
    let mut pins = Pins::new(base.clone(), merge_base, head.clone());
    pins.targets_trusted = true;
    let mut change = Change::new(pins, changes.diff, snapshot);
    let total = pages[0].total_commits;
    let commits = pages.into_iter().flat_map(|page| page.commits).rev();
    change.commits = commits.map(|commit| Commit::new(commit.sha, commit.commit.message)).collect();
    let listed = change.commits.len();
    change.gaps.extend((listed < total).then(|| {
        format!("GitHub lists only {listed} of {total} commits, so the rest were not checked for credentials")
    }));
    change.unlisted_files = changes.unlisted;
    Ok((change, anchors))
}

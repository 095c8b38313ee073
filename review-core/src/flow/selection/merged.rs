//! Finds the changed files whose new content the base already has.
//!
//! After a stacked branch's parent is squash-merged, the branch still has the parent's commits. Their
//! files are in its diff, although merging them would change nothing.

use std::collections::HashSet;

use crate::{
    change::{Diff, RepoPath},
    snapshot::Tree,
    source::Change,
};

/// Returns the paths of `diff` that have the same content and mode on the new side and in the trusted commit,
/// or that are absent from both. A path that cannot be compared is not returned.
pub(super) async fn paths(diff: &Diff, change: &Change) -> HashSet<RepoPath> {
    let Change { pins, snapshot, skip, .. } = change;
    let mut same = HashSet::new();
    // `skip` is set for a pull request that is already merged. A user who forces a review of it wants its
    // files reviewed, although the base has them all.
    if !pins.targets_trusted || pins.trusted == pins.merge_base || skip.is_some() {
        return same;
    }
    for path in diff.files().iter().flat_map(|file| file.entries()).map(|entry| &entry.path) {
        let Ok(in_base) = snapshot.version_control().content_id(Tree::Trusted, path).await else {
            break;
        };
        if snapshot.version_control().content_id(Tree::New, path).await == Ok(in_base) {
            same.insert(path.clone());
        }
    }
    same
}

//! Finds the changed files whose new content was already merged or pushed, so that they need no second
//! review.
//!
//! There are two cases. If branch B is built on branch A, and A is squash-merged, B's diff still includes A's
//! files, although merging them would change nothing. And after a rebase, a branch has new commits, although
//! they edit most files exactly as the previously pushed commits did.

use std::collections::HashSet;

use crate::{
    change::{Diff, RepoPath},
    snapshot::{SourceError, Tree, VersionControl},
    source::Change,
};

/// Returns the paths of `diff` that have the same content and mode on the new side and in the trusted commit,
/// or that are absent from both. A path that cannot be compared is not returned.
pub(super) async fn in_base(diff: &Diff, change: &Change) -> HashSet<RepoPath> {
    let Change { pins, snapshot, skip, .. } = change;
    // `skip` is set if the source wants the review skipped, for example because the pull request is already
    // merged. A user who forces a review of a merged pull request wants its files reviewed, although the base
    // has them all.
    if !pins.targets_trusted || pins.trusted == pins.merge_base || skip.is_some() {
        return HashSet::new();
    }
    let files = &*snapshot.version_control();
    equal_paths(diff, &[[(files, Tree::Trusted), (files, Tree::New)]]).await
}

/// Returns the paths of `diff` that a forced push edits exactly as the replaced commits did: from the same
/// old content to the same new content. A path that cannot be compared is not returned.
pub(super) async fn already_pushed(diff: &Diff, change: &Change) -> HashSet<RepoPath> {
    let now = &*change.snapshot.version_control();
    let replaced = change.pins.replaces.as_ref();
    let Some(before) = replaced.and_then(|(start, tip)| now.at_revision(start, tip)) else {
        return HashSet::new();
    };
    let before = &*before.version_control();
    equal_paths(diff, &[Tree::Old, Tree::New].map(|tree| [(before, tree), (now, tree)])).await
}

/// One version of the repository's files: a snapshot's `VersionControl`, and which of its trees to read.
type Version<'a> = (&'a dyn VersionControl, Tree);

/// Returns the paths of `diff` that compare equal in each of `pairs`. A pair is two trees, which must have
/// the same file at the path. The comparison stops at the first path that cannot be read.
async fn equal_paths(diff: &Diff, pairs: &[[Version<'_>; 2]]) -> HashSet<RepoPath> {
    let mut equal = HashSet::new();
    for path in diff.paths() {
        match is_equal(path, pairs).await {
            Ok(is_equal) => equal.extend(is_equal.then(|| path.clone())),
            Err(_) => break,
        }
    }
    equal
}

async fn is_equal(path: &RepoPath, pairs: &[[Version<'_>; 2]]) -> Result<bool, SourceError> {
    for &[(left, left_tree), (right, right_tree)] in pairs {
        if left.content_id(left_tree, path).await? != right.content_id(right_tree, path).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

//! Builds the diff between the pinned commits, which are the commit ids that were fixed when the review
//! began. The diff comes from GitHub's patch. Files without a usable patch are diffed locally from their
//! blobs.
//!
//! GitHub's endpoints for a pull request's diff and file list always describe the current head, and cannot be
//! given a commit. An author could push a harmless commit while the diff and the list are fetched, and then
//! restore the original head. The diff and the file list are therefore both checked against the pinned
//! commits.

use review_core::{
    change::{Content, Diff, Entry, FileDiff, FileMode, Side, Sides},
    source::{MAX_FILE_BYTES, SourceError, Tree},
};

use super::{patch::Patch, trees::Trees};
use crate::wire::ListedFile;

/// The maximum number of files whose diff is computed from blobs. Each file costs up to two requests.
const MAX_REBUILT_FILES: usize = 300;
/// The maximum number of files that are fetched only to show more context around their hunks. Each file costs
/// one request.
const MAX_CONTEXT_FILES: usize = 25;
/// A file larger than this is not fetched just to show more context around its hunks.
const MAX_CONTEXT_FILE_BYTES: usize = 512 << 10;
/// The number of files at which GitHub truncates the file list of a comparison.
pub(super) const MAX_COMPARED_FILES: usize = 300;

/// The result of `assemble`.
pub(super) struct Changes {
    pub(super) diff: Diff,
    /// The number of changed files that are not in `diff` because GitHub did not list them or their names are
    /// invalid.
    pub(super) unlisted: usize,
}

/// Builds the pull request's diff from `patch`.
///
/// `compared` is the file list from GitHub's comparison of the pinned commits (the ids fixed when the review
/// began). `count` is the number of changed files that the pull request had at that time.
pub(super) async fn assemble(
    trees: &Trees,
    patch: Patch,
    compared: &[ListedFile],
    count: usize,
) -> Result<Changes, SourceError> {
    let (mut changed, count) = match patch {
        // An empty `compared` means that the pinned commits do not differ. Even a patch for another head then
        // cannot hide any change.
        Patch::Unified(diff) if compared.is_empty() || has_same_files(&diff, compared) => {
            (verify_hunks(diff, compared), count)
        }
        Patch::Unified(_) if compared.len() < MAX_COMPARED_FILES => {
            (diffs_from_list(trees, compared).await?, compared.len())
        }
        Patch::Unified(_) => (diffs_from_list(trees, compared).await?, count),
        Patch::Listed(listed) => (diffs_from_list(trees, &listed).await?, count),
    };
    let (mut rebuilds_left, mut context_reads_left) = (MAX_REBUILT_FILES, MAX_CONTEXT_FILES);
    for file in &mut changed {
        if !matches!(file.content(), Content::Text(_)) {
            let sides = file.sides().clone();
            let unavailable =
                |error: SourceError| FileDiff::new(sides, Content::Unavailable(error.to_string()));
            *file = rebuild(trees, file, &mut rebuilds_left).await.unwrap_or_else(unavailable);
        } else if matches!(file.sides(), Sides::Changed { .. }) && !file.hunks().is_empty() {
            // A hunk may show part of a secret that can only be masked with the complete file. Such a file is
            // always fetched, regardless of `MAX_CONTEXT_FILES`. If fetching fails, the file is not reviewed.
            if file.may_show_a_key() {
                match trees.read(Tree::New, file.path(), MAX_FILE_BYTES).await {
                    Ok(Some(blob)) => file.complete_from_content(&blob.bytes),
                    _ => {
                        let reason = "it may show part of a secret, and could not be read whole to mask that";
                        *file = FileDiff::new(
                            file.sides().clone(),
                            Content::Unavailable(reason.into()),
                        );
                    }
                }
            } else if context_reads_left > 0 {
                context_reads_left -= 1;
                // Ignore a failure here. The reviewer then only sees less context around each hunk.
                if let Ok(Some(blob)) =
                    trees.read(Tree::New, file.path(), MAX_CONTEXT_FILE_BYTES).await
                {
                    file.complete_from_content(&blob.bytes);
                }
            }
        }
    }
    Ok(Changes { unlisted: count.saturating_sub(changed.len()), diff: Diff::new(changed) })
}

/// Returns whether `diff` and `compared` list the same files, with the same old and new paths.
fn has_same_files(diff: &Diff, compared: &[ListedFile]) -> bool {
    let name = |entry: &Entry| entry.path.to_string_lossy().into_owned();
    let sides = |file: &FileDiff| [Side::Old, Side::New].map(|side| file.entry(side).map(name));
    let mut in_diff: Vec<_> = diff.files().iter().map(sides).collect();
    let mut in_comparison: Vec<_> =
        compared.iter().map(|file| file.names().map(|name| name.map(str::to_owned))).collect();
    in_diff.sort();
    in_comparison.sort();
    in_diff == in_comparison
}

/// Returns the files of `diff`. If `compared` lists a file with different hunks or without hunks, the file's
/// content is marked as unavailable, so that it is rebuilt from blobs.
fn verify_hunks(diff: Diff, compared: &[ListedFile]) -> Vec<FileDiff> {
    let check = |file: FileDiff| match compared
        .iter()
        .find(|listed| listed.path().as_ref() == Some(file.path()))
    {
        Some(listed) if listed.hunks().as_deref() != Some(file.hunks()) => {
            without_patch(file.sides().clone())
        }
        _ => file,
    };
    diff.into_files().into_iter().map(check).collect()
}

/// Creates a placeholder for a file that has no usable patch. `assemble` then rebuilds its diff from blobs.
fn without_patch(sides: Sides) -> FileDiff {
    FileDiff::new(sides, Content::Unavailable("GitHub sent no patch".into()))
}

/// Converts GitHub's file list to diffs. The list has no file modes, so the modes are read from the git
/// trees.
///
/// A file that does not match the trees of the commits under review is marked as unavailable, so that it is
/// rebuilt from blobs. A file with an invalid path is omitted, and the caller counts it in
/// `Changes::unlisted`.
async fn diffs_from_list(
    trees: &Trees,
    listed: &[ListedFile],
) -> Result<Vec<FileDiff>, SourceError> {
    let mut changed = Vec::with_capacity(listed.len());
    for file in listed {
        let (mut entries, mut matches_trees) = ([None, None], true);
        for ((name, tree), entry) in
            file.names().into_iter().zip([Tree::Old, Tree::New]).zip(&mut entries)
        {
            let Some(Ok(path)) = name.map(str::parse) else { continue };
            let stored = trees.find(tree, &path).await?;
            matches_trees &= stored
                .as_ref()
                .is_some_and(|at| tree == Tree::Old || file.sha.as_ref() == Some(&at.id));
            *entry = Some(Entry::new(path, stored.map_or(FileMode::Regular, |stored| stored.mode)));
        }
        let [old, new] = entries;
        if let (Some(old), None) = (&old, &new) {
            matches_trees &= trees.find(Tree::New, &old.path).await?.is_none();
        }
        changed.extend(Sides::new(old, new).map(|sides| match file.hunks() {
            Some(hunks) if matches_trees => FileDiff::new(sides, Content::Text(hunks)),
            _ => without_patch(sides),
        }));
    }
    Ok(changed)
}

/// Computes the diff of `file` from its blobs at the merge base and the head. `budget` is the number of files
/// whose blobs may still be fetched. It is reduced by one if this call fetches blobs.
async fn rebuild(
    trees: &Trees,
    file: &FileDiff,
    budget: &mut usize,
) -> Result<FileDiff, SourceError> {
    let mismatch_error =
        || SourceError::Unavailable("GitHub's patch does not match the pinned commits".into());
    let (mut stored, mut entries) = ([None, None], [None, None]);
    for (index, side) in [Side::Old, Side::New].into_iter().enumerate() {
        if let Some(entry) = file.entry(side) {
            let found = trees.find(side.into(), &entry.path).await?.ok_or_else(mismatch_error)?;
            entries[index] = Some(Entry::new(entry.path.clone(), found.mode));
            stored[index] = Some(found);
        }
    }
    let [old, new] = entries;
    if old == new && stored[0] == stored[1] {
        return Err(mismatch_error());
    }
    let sides = Sides::new(old, new).ok_or_else(mismatch_error)?;
    if matches!(&stored, [Some(old), Some(new)] if old.id == new.id) {
        return Ok(FileDiff::new(sides, Content::Text(Vec::new())));
    }
    *budget = budget.checked_sub(1).ok_or_else(|| {
        SourceError::Unavailable(format!(
            "GitHub sent no patch, and only {MAX_REBUILT_FILES} are rebuilt from blobs"
        ))
    })?;
    let mut contents = [Vec::new(), Vec::new()];
    for (stored, content) in stored.iter().zip(&mut contents) {
        if let Some(stored) = stored {
            *content = trees.content(stored, MAX_FILE_BYTES).await?;
        }
    }
    Ok(FileDiff::between(sides, &contents[0], &contents[1]))
}

impl ListedFile {
    /// Returns the old and the new path. An added file has no old path, and a removed file has no new path.
    fn names(&self) -> [Option<&str>; 2] {
        let name = Some(&*self.filename);
        match &*self.status {
            "added" => [None, name],
            "removed" => [name, None],
            _ => [self.previous_filename.as_deref().or(name), name],
        }
    }
}

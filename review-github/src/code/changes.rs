//! Turns GitHub's patch into the diff of the pinned commits, with its gaps filled from blobs.
//!
//! Neither the diff nor the file list of a pull request takes a commit. An author could push
//! something harmless while they are read and then push the head back, so both are checked
//! against what is pinned.

use review_core::{
    change::{Content, Diff, Entry, FileDiff, FileMode, Side, Sides},
    source::{MAX_FILE_BYTES, SourceError, Tree},
};

use super::{patch::Patch, trees::Trees};
use crate::wire::ListedFile;

/// Each costs up to two requests.
const MAX_REBUILT_FILES: usize = 300;
/// Each costs one request.
const MAX_STUDIED_FILES: usize = 25;
const MAX_STUDIED_BYTES: usize = 512 << 10;
/// Where GitHub cuts a comparison's list of files.
pub(super) const MAX_COMPARED_FILES: usize = 300;

pub(super) struct Changes {
    pub(super) diff: Diff,
    /// Files past the end of GitHub's list.
    pub(super) unlisted: usize,
}

/// `compared` are the files of the comparison of the pinned commits, and `count` is how many
/// files the pull request had at its pinned head.
pub(super) async fn assemble(
    trees: &Trees,
    patch: Patch,
    compared: &[ListedFile],
    count: usize,
) -> Result<Changes, SourceError> {
    let (mut changed, count) = match patch {
        // With nothing between the pinned commits, there is nothing that a patch could hide.
        Patch::Unified(diff) if compared.is_empty() || agrees(&diff, compared) => {
            (confirmed(diff, compared), count)
        }
        Patch::Unified(_) if compared.len() < MAX_COMPARED_FILES => {
            (from_list(trees, compared).await?, compared.len())
        }
        Patch::Unified(_) => (from_list(trees, compared).await?, count),
        Patch::Listed(listed) => (from_list(trees, &listed).await?, count),
    };
    let (mut to_rebuild, mut to_study) = (MAX_REBUILT_FILES, MAX_STUDIED_FILES);
    for file in &mut changed {
        if !matches!(file.content(), Content::Text(_)) {
            let sides = file.sides().clone();
            let unavailable =
                |error: SourceError| FileDiff::new(sides, Content::Unavailable(error.to_string()));
            *file = rebuild(trees, file, &mut to_rebuild).await.unwrap_or_else(unavailable);
        } else if matches!(file.sides(), Sides::Changed { .. }) && !file.hunks().is_empty() {
            // Masking is never rationed: a file that may show a key is read, or not reviewed.
            if file.may_show_a_key() {
                match trees.read(Tree::New, file.path(), MAX_FILE_BYTES).await {
                    Ok(Some(blob)) => file.study(&blob.bytes),
                    _ => {
                        let why = "it may show part of a secret, and could not be read whole to mask that";
                        *file =
                            FileDiff::new(file.sides().clone(), Content::Unavailable(why.into()));
                    }
                }
            } else if to_study > 0 {
                to_study -= 1;
                // This read may fail or be skipped: the reviewer then only sees less around each
                // hunk.
                if let Ok(Some(blob)) = trees.read(Tree::New, file.path(), MAX_STUDIED_BYTES).await
                {
                    file.study(&blob.bytes);
                }
            }
        }
    }
    Ok(Changes { unlisted: count.saturating_sub(changed.len()), diff: Diff::new(changed) })
}

/// Whether both name the same files, under the same old names.
fn agrees(diff: &Diff, compared: &[ListedFile]) -> bool {
    let name = |entry: &Entry| entry.path.to_string_lossy().into_owned();
    let sides = |file: &FileDiff| [Side::Old, Side::New].map(|side| file.entry(side).map(name));
    let mut ours: Vec<_> = diff.files().iter().map(sides).collect();
    let mut theirs: Vec<_> =
        compared.iter().map(|file| file.names().map(|name| name.map(str::to_owned))).collect();
    ours.sort();
    theirs.sort();
    ours == theirs
}

/// Keeps a file's lines only if the pinned comparison does not contradict them or lack them.
fn confirmed(diff: Diff, compared: &[ListedFile]) -> Vec<FileDiff> {
    let check = |file: FileDiff| match compared
        .iter()
        .find(|listed| listed.path().as_ref() == Some(file.path()))
    {
        Some(listed) if listed.hunks().as_deref() != Some(file.hunks()) => {
            missing(file.sides().clone())
        }
        _ => file,
    };
    diff.into_files().into_iter().map(check).collect()
}

fn missing(sides: Sides) -> FileDiff {
    FileDiff::new(sides, Content::Unavailable("GitHub sent no patch".into()))
}

/// A list has no modes, so they come from the trees. A file that these do not bear out is left
/// unavailable, and one with an impossible name is left out, to be counted as unlisted.
async fn from_list(trees: &Trees, listed: &[ListedFile]) -> Result<Vec<FileDiff>, SourceError> {
    let mut changed = Vec::with_capacity(listed.len());
    for file in listed {
        let (mut entries, mut is_pinned) = ([None, None], true);
        for ((name, tree), entry) in
            file.names().into_iter().zip([Tree::Old, Tree::New]).zip(&mut entries)
        {
            let Some(Ok(path)) = name.map(str::parse) else { continue };
            let stored = trees.find(tree, &path).await?;
            is_pinned &= stored
                .as_ref()
                .is_some_and(|at| tree == Tree::Old || file.sha.as_ref() == Some(&at.id));
            *entry = Some(Entry::new(path, stored.map_or(FileMode::Regular, |stored| stored.mode)));
        }
        let [old, new] = entries;
        if let (Some(old), None) = (&old, &new) {
            is_pinned &= trees.find(Tree::New, &old.path).await?.is_none();
        }
        changed.extend(Sides::new(old, new).map(|sides| match file.hunks() {
            Some(hunks) if is_pinned => FileDiff::new(sides, Content::Text(hunks)),
            _ => missing(sides),
        }));
    }
    Ok(changed)
}

async fn rebuild(
    trees: &Trees,
    file: &FileDiff,
    budget: &mut usize,
) -> Result<FileDiff, SourceError> {
    let moved =
        || SourceError::Unavailable("GitHub's patch does not match the pinned commits".into());
    let (mut stored, mut entries) = ([None, None], [None, None]);
    for (index, side) in [Side::Old, Side::New].into_iter().enumerate() {
        if let Some(entry) = file.entry(side) {
            let found = trees.find(side.into(), &entry.path).await?.ok_or_else(moved)?;
            entries[index] = Some(Entry::new(entry.path.clone(), found.mode));
            stored[index] = Some(found);
        }
    }
    let [old, new] = entries;
    if old == new && stored[0] == stored[1] {
        return Err(moved());
    }
    let sides = Sides::new(old, new).ok_or_else(moved)?;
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
    /// Its old and its new name, where it has them.
    fn names(&self) -> [Option<&str>; 2] {
        let name = Some(&*self.filename);
        match &*self.status {
            "added" => [None, name],
            "removed" => [name, None],
            _ => [self.previous_filename.as_deref().or(name), name],
        }
    }
}

//! Turns pairs of files into the hunks that `git diff` would show.

use std::borrow::Cow;

use gix_imara_diff::{Algorithm, InternedInput};
use review_core::{
    change::{Content, Diff, Edit, Entry, FileDiff, RepoPath, Sides},
    source::{MAX_FILE_BYTES, SourceError},
};

use super::{
    Result,
    file::{Delta, File},
    worker::Worker,
};

type Placed<'a> = Option<(&'a RepoPath, &'a File)>;

impl Worker {
    pub(super) fn diff(&self, deltas: &[Delta]) -> Result<Diff> {
        let files = self.flat_map(deltas, |worker, delta| {
            let old = delta
                .old
                .as_ref()
                .map(|file| (delta.renamed_from.as_ref().unwrap_or(&delta.path), file));
            let new = delta.new.as_ref().map(|file| (&delta.path, file));
            let files = match old.zip(new) {
                // As in git, a file that becomes a symlink is a deletion and an addition.
                Some(((_, before), (_, after))) if !before.is_same_type(after) => {
                    [worker.file_diff(old, None)?, worker.file_diff(None, new)?]
                }
                _ => [worker.file_diff(old, new)?, None],
            };
            Ok(files.into_iter().flatten())
        })?;
        Ok(Diff::new(files))
    }

    fn file_diff(&self, old: Placed<'_>, new: Placed<'_>) -> Result<Option<FileDiff>> {
        let entry = |side: Placed<'_>| side.map(|(path, file)| Entry::new(path.clone(), file.mode));
        let Some(sides) = Sides::new(entry(old), entry(new)) else { return Ok(None) };
        let ((before, whole_before), (after, whole_after)) =
            (self.comparable(old)?, self.comparable(new)?);
        let file = FileDiff::between(sides, &before, &after, edits);
        if (whole_before && whole_after) || file.hunks().is_empty() {
            return Ok(Some(file));
        }
        let id = |side: Placed<'_>| side.map_or("nothing".into(), |(_, file)| file.id.to_string());
        let reason = format!(
            "it is larger than {} MiB (from {} to {})",
            MAX_FILE_BYTES >> 20,
            id(old),
            id(new)
        );
        Ok(Some(FileDiff::new(file.sides().clone(), Content::Unavailable(reason))))
    }

    /// A side's bytes, and whether they are all of it. A file that is too large is stood in
    /// for by its start, which says whether it is binary, and its id, which tells it from others.
    fn comparable<'a>(&self, side: Placed<'a>) -> Result<(Cow<'a, [u8]>, bool)> {
        let Some((_, file)) = side else { return Ok((Cow::default(), true)) };
        match self.content(file, MAX_FILE_BYTES) {
            Err(SourceError::TooLarge { .. }) => {
                Ok(([self.sample(file)?, file.id.to_string().into_bytes()].concat().into(), false))
            }
            content => Ok((content?, true)),
        }
    }
}

/// Git's default: Myers, with hunks slid by indentation.
fn edits(old: &[u8], new: &[u8]) -> Vec<Edit> {
    let input = InternedInput::new(old, new);
    let mut diff = gix_imara_diff::Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    let lines = |range: std::ops::Range<u32>| range.start as usize..range.end as usize;
    diff.hunks().map(|hunk| (lines(hunk.before), lines(hunk.after))).collect()
}

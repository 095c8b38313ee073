//! Turns pairs of files into the hunks that `git diff` would show.

use std::borrow::Cow;

use review_core::{
    change::{Content, Diff, Digest, Entry, FileDiff, RepoPath, Sides},
    source::{MAX_FILE_BYTES, SourceError},
};

use super::{
    Result,
    file::{Delta, File},
    worker::Worker,
};

/// One side of a file's diff: the path and the file, or `None` if the file does not exist on that side.
type FileAtPath<'a> = Option<(&'a RepoPath, &'a File)>;

/// If a change's files total more than this, each file's diff is deferred until the review needs it.
const MAX_EAGER_BYTES: u64 = 32 << 20;
/// When a deferred diff is computed, a blob larger than this is read through the `git` program. gix would
/// memory-map the blob, which would then stay in this process's memory.
const MAX_MAPPED_BYTES: u64 = 1 << 20;

/// When a file's diff is computed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DiffTiming {
    /// The diff is computed while the change is captured.
    Immediate,
    /// The diff is not computed yet, because the change is very large.
    Deferred,
    /// The diff was deferred earlier, and is computed now because the review needs it.
    OnDemand,
}

impl Worker {
    pub(super) fn diff(&self, deltas: &[Delta]) -> Result<Diff> {
        let timing =
            if self.is_very_large(deltas)? { DiffTiming::Deferred } else { DiffTiming::Immediate };
        let files = self.flat_map(deltas, |worker, delta| {
            let old = delta
                .old
                .as_ref()
                .map(|file| (delta.renamed_from.as_ref().unwrap_or(&delta.path), file));
            let new = delta.new.as_ref().map(|file| (&delta.path, file));
            let files = match old.zip(new) {
                // As in git, a file that becomes a symlink is a deletion and an addition.
                Some(((_, before), (_, after))) if !before.is_same_type(after) => {
                    [worker.file_diff(old, None, timing)?, worker.file_diff(None, new, timing)?]
                }
                _ => [worker.file_diff(old, new, timing)?, None],
            };
            Ok(files.into_iter().flatten())
        })?;
        Ok(Diff::new(files))
    }

    /// Returns whether the files of `deltas` total more than [`MAX_EAGER_BYTES`].
    pub(super) fn is_very_large<'a>(
        &self,
        deltas: impl IntoIterator<Item = &'a Delta>,
    ) -> Result<bool> {
        let files: Vec<_> = deltas.into_iter().flat_map(Delta::files).collect();
        let sizes = self.flat_map(&files, |worker, file| Ok([worker.size(file)?]))?;
        Ok(sizes.iter().sum::<u64>() > MAX_EAGER_BYTES)
    }

    /// Diffs two versions of one file. If `timing` is `Deferred`, the result is a placeholder without hunks.
    /// Returns `None` if the file exists on neither side.
    pub(super) fn file_diff(
        &self,
        old: FileAtPath<'_>,
        new: FileAtPath<'_>,
        timing: DiffTiming,
    ) -> Result<Option<FileDiff>> {
        let entry =
            |side: FileAtPath<'_>| side.map(|(path, file)| Entry::new(path.clone(), file.mode));
        let Some(sides) = Sides::new(entry(old), entry(new)) else { return Ok(None) };
        let id =
            |side: FileAtPath<'_>| side.map_or("nothing".into(), |(_, file)| file.id.to_string());
        if new.is_some_and(|(_, file)| file.is_filtered()) {
            return Ok(Some(FileDiff::new(sides, Content::Filtered)));
        } else if timing == DiffTiming::Deferred {
            let bytes =
                old.iter().chain(&new).map(|(_, file)| self.size(file)).sum::<Result<_>>()?;
            let identity = Digest::of(format!("{} {}", id(old), id(new)));
            return Ok(Some(FileDiff::new(sides, Content::Deferred { bytes, identity })));
        }
        let ((before, is_before_complete), (after, is_after_complete)) =
            (self.comparable(old, timing)?, self.comparable(new, timing)?);
        let file = FileDiff::between(sides, &before, &after);
        if (is_before_complete && is_after_complete) || file.hunks().is_empty() {
            return Ok(Some(file));
        }
        let reason = format!(
            "it is larger than {} MiB (from {} to {})",
            MAX_FILE_BYTES >> 20,
            id(old),
            id(new)
        );
        Ok(Some(FileDiff::new(file.sides().clone(), Content::Unavailable(reason))))
    }

    /// Returns the bytes to diff for one side, and whether they are the complete file.
    ///
    /// A file that is too large is represented by its first bytes followed by its id. The first bytes show
    /// whether the file is binary, and the id distinguishes it from other files.
    fn comparable<'a>(
        &self,
        side: FileAtPath<'a>,
        timing: DiffTiming,
    ) -> Result<(Cow<'a, [u8]>, bool)> {
        let Some((_, file)) = side else { return Ok((Cow::default(), true)) };
        let content = match timing == DiffTiming::OnDemand
            && file.captured.is_none()
            && self.size(file)? > MAX_MAPPED_BYTES
        {
            true => self.read_through_git(file, MAX_FILE_BYTES).map(Cow::Owned),
            false => self.content(file, MAX_FILE_BYTES),
        };
        match content {
            Err(SourceError::TooLarge { .. }) => {
                Ok(([self.sample(file)?, file.id.to_string().into_bytes()].concat().into(), false))
            }
            content => Ok((content?, true)),
        }
    }
}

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

type Placed<'a> = Option<(&'a RepoPath, &'a File)>;

/// A change whose files hold more than this is compared only as far as its review needs.
const MAX_EAGER_BYTES: u64 = 32 << 20;
/// In such a change, a larger blob is read through `git`. Mapping it would keep it in our memory.
const MAX_MAPPED_BYTES: u64 = 1 << 20;

/// When files are compared.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pace {
    AtOnce,
    /// Not yet, because the change is very large.
    Deferred,
    /// Now, for one that was deferred.
    Late,
}

impl Worker {
    pub(super) fn diff(&self, deltas: &[Delta]) -> Result<Diff> {
        let pace = if self.is_very_large(deltas)? { Pace::Deferred } else { Pace::AtOnce };
        let files = self.flat_map(deltas, |worker, delta| {
            let old = delta
                .old
                .as_ref()
                .map(|file| (delta.renamed_from.as_ref().unwrap_or(&delta.path), file));
            let new = delta.new.as_ref().map(|file| (&delta.path, file));
            let files = match old.zip(new) {
                // As in git, a file that becomes a symlink is a deletion and an addition.
                Some(((_, before), (_, after))) if !before.is_same_type(after) => {
                    [worker.file_diff(old, None, pace)?, worker.file_diff(None, new, pace)?]
                }
                _ => [worker.file_diff(old, new, pace)?, None],
            };
            Ok(files.into_iter().flatten())
        })?;
        Ok(Diff::new(files))
    }

    pub(super) fn is_very_large<'a>(
        &self,
        deltas: impl IntoIterator<Item = &'a Delta>,
    ) -> Result<bool> {
        let files: Vec<_> = deltas.into_iter().flat_map(Delta::files).collect();
        let sizes = self.flat_map(&files, |worker, file| Ok([worker.size(file)?]))?;
        Ok(sizes.iter().sum::<u64>() > MAX_EAGER_BYTES)
    }

    pub(super) fn file_diff(
        &self,
        old: Placed<'_>,
        new: Placed<'_>,
        pace: Pace,
    ) -> Result<Option<FileDiff>> {
        let entry = |side: Placed<'_>| side.map(|(path, file)| Entry::new(path.clone(), file.mode));
        let Some(sides) = Sides::new(entry(old), entry(new)) else { return Ok(None) };
        let id = |side: Placed<'_>| side.map_or("nothing".into(), |(_, file)| file.id.to_string());
        if new.is_some_and(|(_, file)| file.is_filtered()) {
            return Ok(Some(FileDiff::new(sides, Content::Filtered)));
        } else if pace == Pace::Deferred {
            let bytes =
                old.iter().chain(&new).map(|(_, file)| self.size(file)).sum::<Result<_>>()?;
            let identity = Digest::of(format!("{} {}", id(old), id(new)));
            return Ok(Some(FileDiff::new(sides, Content::Deferred { bytes, identity })));
        }
        let ((before, whole_before), (after, whole_after)) =
            (self.comparable(old, pace)?, self.comparable(new, pace)?);
        let file = FileDiff::between(sides, &before, &after);
        if (whole_before && whole_after) || file.hunks().is_empty() {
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

    /// A side's bytes, and whether they are all of it. A file that is too large is stood in
    /// for by its start, which says whether it is binary, and its id, which tells it from others.
    fn comparable<'a>(&self, side: Placed<'a>, pace: Pace) -> Result<(Cow<'a, [u8]>, bool)> {
        let Some((_, file)) = side else { return Ok((Cow::default(), true)) };
        let content = match pace == Pace::Late
            && file.captured.is_none()
            && self.size(file)? > MAX_MAPPED_BYTES
        {
            true => self.streamed(file, MAX_FILE_BYTES).map(Cow::Owned),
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

//! Computes the diffs of deferred files. A file is deferred if the source listed it without a diff, because
//! the change was too large to diff all at once.

use std::slice;

use super::{Selector, degrade, is_lockfile};
use crate::{
    change::{Content, FileDiff},
    guidance::TrustedCommit,
    notes::Notes,
};

/// The maximum total size of the excluded files that are diffed so that the checks can read them. Excluded
/// files beyond this limit are only searched for credentials. Lockfiles are always diffed.
const MAX_CHECKED_BYTES: u64 = 16 << 20;

impl Selector<'_> {
    /// Diffs the deferred `files` one at a time, smallest first. Files to review are always diffed. Excluded
    /// files are diffed only up to [`MAX_CHECKED_BYTES`].
    pub(super) async fn compare_deferred(
        &mut self,
        files: &mut [FileDiff],
        trusted: &TrustedCommit<'_>,
        notes: &mut Notes,
    ) {
        let deferred = files.iter_mut().filter_map(|file| match *file.content() {
            Content::Deferred { bytes, .. } => Some((bytes, file)),
            _ => None,
        });
        let mut deferred: Vec<_> = deferred.filter(|(_, file)| !self.is_outside(file)).collect();
        deferred.sort_by_key(|(bytes, _)| *bytes);
        let (mut remaining_bytes, mut unchecked) = (MAX_CHECKED_BYTES, Vec::new());
        for (bytes, file) in deferred {
            let fits = bytes <= remaining_bytes || is_lockfile(file);
            if self.exclusion_reason(file).is_none() || fits {
                let compared = self.snapshot.version_control().compare(file).await;
                let unavailable =
                    |why| FileDiff::new(file.sides().clone(), Content::Unavailable(why));
                let compared = compared.unwrap_or_else(|error| unavailable(error.to_string()));
                self.attributes.read_notices(slice::from_ref(&compared), trusted).await;
                let is_excluded = self.exclusion_reason(&compared).is_some();
                if !is_excluded || fits {
                    remaining_bytes =
                        remaining_bytes.saturating_sub(if is_excluded { bytes } else { 0 });
                    *file = compared;
                    continue;
                }
            }
            unchecked.push(file.path().to_string());
        }
        let what = "excluded files were too large to diff, and were checked only for credentials";
        degrade(notes, what, &unchecked);
    }
}

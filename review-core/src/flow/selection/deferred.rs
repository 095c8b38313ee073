//! Diffs the files of a change that was too large to diff at once.

use std::slice;

use super::{Selector, degrade, is_lockfile};
use crate::{
    change::{Content, FileDiff},
    guidance::TrustedCommit,
    notes::Notes,
};

/// Of a change too large to diff at once, this much of what is excluded is diffed for the checks.
/// The rest is searched for credentials without a diff. Lockfiles are always diffed.
const MAX_CHECKED_BYTES: u64 = 16 << 20;

impl Selector<'_> {
    /// Diffs what the source left for later, one file at a time, and only as far as it is needed.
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
        let (mut room, mut unchecked) = (MAX_CHECKED_BYTES, Vec::new());
        for (bytes, file) in deferred {
            let fits = bytes <= room || is_lockfile(file);
            if self.choice(file).is_none() || fits {
                let compared = self.snapshot.version_control().compare(file).await;
                let unavailable =
                    |why| FileDiff::new(file.sides().clone(), Content::Unavailable(why));
                let compared = compared.unwrap_or_else(|error| unavailable(error.to_string()));
                self.marks.read_notices(slice::from_ref(&compared), trusted).await;
                let is_chosen = self.choice(&compared).is_some();
                if !is_chosen || fits {
                    room = room.saturating_sub(if is_chosen { bytes } else { 0 });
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

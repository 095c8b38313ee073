//! Fetches a pull request's code with git.

use std::sync::{Mutex, PoisonError};

use review_core::{
    change::{CommitId, Content, Diff},
    publish::{Forge, ForgeError, ForgeErrorKind},
    source::{Change, Source as _, SourceError},
};

use super::{TreeCache, api::Api};
use crate::git::fetch::FetchTarget;

/// The size limit for diffing a file only to place inline comments on it. It applies in a very large change,
/// where each file is diffed on demand (`Content::Deferred`). A file whose old and new versions together
/// exceed the limit gets no inline comments.
const MAX_COMMENTED_BYTES: u64 = 2 << 20;

/// Fetches a pull request's commits into the tree cache, and computes the diff locally.
pub(super) struct Checkout {
    pub(super) cache: TreeCache,
    /// The most recently captured change. Its diff is reused to place inline comments.
    last: Mutex<Option<Change>>,
}

impl Checkout {
    pub(super) fn new(cache: TreeCache) -> Self {
        Self { cache, last: Mutex::default() }
    }

    /// Fetches `base...head` and captures it as a change.
    pub(super) async fn code(
        &self,
        api: &Api,
        base: &CommitId,
        head: &CommitId,
    ) -> Result<Change, SourceError> {
        let (target, remote) = (FetchTarget::Range { base, head }, api.remote());
        let mut repository = self.cache.get_or_fetch(target, &remote).await;
        // Retry after a pause, because a commit that was pushed to a fork takes a moment to reach the base
        // repository.
        for pauses in [1, 4] {
            if repository.is_err() {
                tokio::time::sleep(api.rest.limits.pause * pauses).await;
                repository = self.cache.get_or_fetch(target, &remote).await;
            }
        }
        let source = repository?.commits().base(base.as_str()).head(head.as_str()).quiet();
        let change = source.capture().await?;
        *self.last.lock().unwrap_or_else(PoisonError::into_inner) = Some(change.clone());
        Ok(change)
    }

    /// Returns the diff at `head`, for placing inline comments. A file whose diff was deferred is diffed now,
    /// unless it exceeds [`MAX_COMMENTED_BYTES`]. The diff is empty if `head` is no longer the pull request's
    /// head.
    pub(super) async fn diff(
        &self,
        forge: &impl Forge,
        head: &CommitId,
    ) -> Result<Diff, ForgeError> {
        let failed = |error: SourceError| ForgeError::new(ForgeErrorKind::Unreachable, error);
        let is_at_head = |change: &Change| change.pins.head.as_ref() == Some(head);
        let last = self.last.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let change = match last.filter(is_at_head) {
            Some(change) => change,
            None => forge.capture().await.map_err(failed)?,
        };
        let mut files = Vec::new();
        for file in change.diff.files().iter().filter(|_| is_at_head(&change)) {
            files.push(match file.content() {
                Content::Deferred { bytes, .. } if *bytes <= MAX_COMMENTED_BYTES => {
                    change.snapshot.version_control().compare(file).await.map_err(failed)?
                }
                _ => file.clone(),
            });
        }
        Ok(Diff::new(files))
    }
}

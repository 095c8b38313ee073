//! A pull request's code, fetched with git.

use std::sync::{Mutex, PoisonError};

use review_core::{
    change::{CommitId, Content, Diff},
    publish::{Forge, ForgeError, ForgeErrorKind},
    source::{Change, Source as _, SourceError},
};

use super::{TreeCache, api::Api};
use crate::git::fetch::Wanted;

/// In a very large change, a larger file gets no inline comment.
const MAX_COMMENTED_BYTES: u64 = 2 << 20;

pub(super) struct Checkout {
    pub(super) cache: TreeCache,
    last: Mutex<Option<Change>>,
}

impl Checkout {
    pub(super) fn new(cache: TreeCache) -> Self {
        Self { cache, last: Mutex::default() }
    }

    /// The code of `base...head`.
    pub(super) async fn code(
        &self,
        api: &Api,
        base: &CommitId,
        head: &CommitId,
    ) -> Result<Change, SourceError> {
        let (wanted, remote) = (Wanted::Range { base, head }, api.remote());
        let mut repository = self.cache.hold(wanted, &remote).await;
        // A fork's commit reaches the base repository a moment after its push.
        for pauses in [1, 4] {
            if repository.is_err() {
                tokio::time::sleep(api.rest.limits.pause * pauses).await;
                repository = self.cache.hold(wanted, &remote).await;
            }
        }
        let source = repository?.commits().base(base.as_str()).head(head.as_str()).quiet();
        let change = source.capture().await?;
        *self.last.lock().unwrap_or_else(PoisonError::into_inner) = Some(change.clone());
        Ok(change)
    }

    /// The diff at `head`, as far as it can take comments. It is empty if the head has moved on.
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

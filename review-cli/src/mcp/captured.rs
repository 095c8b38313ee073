//! A change that is captured once, both to recognise it in a later call and to review it.

use async_trait::async_trait;
use review_core::{
    change::Digest,
    source::{Change, Source, SourceError},
    workspace::{Manifest, Mismatch},
};

use crate::git::GitSource;

/// A source that always gives the change as it was when [`Captured::new`] ran. So an edit that comes
/// later cannot get its verdict filed under the earlier [`state`](Captured::state).
pub(super) struct Captured {
    source: GitSource,
    /// A failure is left to the review, which reports its cause.
    change: Result<Change, SourceError>,
}

impl Captured {
    pub(super) async fn new(source: GitSource) -> Self {
        Self { change: source.capture().await, source }
    }

    /// Hashes the commits, the state of the work tree and the dismissals.
    pub(super) fn state(&self) -> Digest {
        let state = self.change.as_ref().map(|Change { pins, manifest, ledger, .. }| {
            (pins, manifest.as_ref().map(Manifest::snapshot_id), &ledger.dismissals)
        });
        Digest::of(format!("{state:?}"))
    }
}

#[async_trait]
impl Source for Captured {
    async fn capture(&self) -> Result<Change, SourceError> {
        self.change.clone()
    }

    async fn drift(&self, captured: &Change) -> Result<Vec<Mismatch>, SourceError> {
        self.source.drift(captured).await
    }
}

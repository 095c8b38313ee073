//! Captures a change once, so that the same data is used both to identify the change and to review it.

use async_trait::async_trait;
use review_core::{
    change::Digest,
    source::{Change, Source, SourceError},
    workspace::{Manifest, Mismatch},
};

use crate::git::GitSource;

/// A source that always returns the change as it was when [`CapturedSource::new`] ran. Reviews are looked up
/// by their [`state`](CapturedSource::state) hash. If the files were read again for the review, an edit in
/// between would store the new code's verdict under the old code's hash.
pub(super) struct CapturedSource {
    source: GitSource,
    /// The result of the capture. An error is stored too, so that the review can report its cause.
    change: Result<Change, SourceError>,
}

impl CapturedSource {
    pub(super) async fn new(source: GitSource) -> Self {
        Self { change: source.capture().await, source }
    }

    /// Returns a hash of the commits, the work tree's content and the user's dismissals of findings.
    pub(super) fn state(&self) -> Digest {
        let state = self.change.as_ref().map(|Change { pins, manifest, ledger, .. }| {
            (pins, manifest.as_ref().map(Manifest::snapshot_id), &ledger.dismissals)
        });
        Digest::of(format!("{state:?}"))
    }
}

#[async_trait]
impl Source for CapturedSource {
    async fn capture(&self) -> Result<Change, SourceError> {
        self.change.clone()
    }

    async fn drift(&self, captured: &Change) -> Result<Vec<Mismatch>, SourceError> {
        self.source.drift(captured).await
    }
}

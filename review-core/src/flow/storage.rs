//! The trait for storing recorded answers, and the time limit on storage operations.

use std::{io, time::Duration};

use async_trait::async_trait;

use crate::{change::Digest, time::RunLimit};

/// Stores answers under the SHA-256 of their prompt, for [`Review::record`](super::Review::record) and
/// [`Review::replay`](super::Review::replay).
///
/// `review_cli::RecordingFolder` stores them as files. An error from any method blocks the review.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Recordings: Send + Sync {
    /// Returns the answer to the prompt with this hash, or `None` if none is stored.
    async fn load(&self, prompt: Digest) -> io::Result<Option<String>>;

    /// Stores the answer to the prompt with this hash.
    async fn store(&self, prompt: Digest, answer: &str) -> io::Result<()>;

    /// Checks that answers can be stored. A run that records calls this before it pays for an answer.
    async fn prepare(&self) -> io::Result<()> {
        Ok(())
    }
}

/// Runs one `operation` on the recordings or the checkpoints. Returns a `TimedOut` error if it takes too
/// long.
pub(super) async fn within<T>(
    limit: &RunLimit,
    timeout: Duration,
    operation: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    limit.race_with_grace(timeout, operation).await.unwrap_or(Err(io::ErrorKind::TimedOut.into()))
}

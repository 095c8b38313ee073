//! Wraps a pull request's source for a run whose result decides whether the pull request can be merged.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use async_trait::async_trait;

use super::{Forge, ForgeError};
use crate::{
    ledger::PullState,
    source::{Change, Source, SourceError},
    workspace::Mismatch,
};

/// Wraps a pull request's [`Source`], so that the pull request cannot be merged because its review was
/// skipped, or while its review is still running.
#[must_use]
pub struct MergeGate {
    source: Arc<dyn Source>,
    forge: Arc<dyn Forge>,
    decided_by: Decider,
    has_started: AtomicBool,
}

/// The signal that allows or prevents the merge.
enum Decider {
    /// The exit code of the CI job.
    ExitCode,
    /// The check run with this name.
    Check(String),
}

impl MergeGate {
    /// Creates a source for a CI job whose exit code decides the merge.
    ///
    /// A draft or closed pull request is reviewed like an open one. If it were skipped, the job would
    /// succeed, and the pull request could then be marked as ready or reopened and merged without any
    /// review. A merged pull request is still skipped.
    pub fn by_exit_code(source: Arc<dyn Source>, forge: Arc<dyn Forge>) -> Self {
        Self { source, forge, decided_by: Decider::ExitCode, has_started: AtomicBool::new(false) }
    }

    /// Creates a source for a run that will [publish the check](super::PublishOptions::check_run) called
    /// `name`. The first time that this source reads the change, and if the pull request is open, it [marks
    /// the check as running](Forge::start_check).
    pub fn by_check(source: Arc<dyn Source>, forge: Arc<dyn Forge>, name: &str) -> Self {
        Self { decided_by: Decider::Check(name.into()), ..Self::by_exit_code(source, forge) }
    }

    async fn start_check(&self, name: &str) -> Result<(), ForgeError> {
        let position = self.forge.position().await?;
        // No result is reported for a skipped draft or closed pull request, so its check would show as
        // running forever.
        match position.state {
            PullState::Open => self.forge.start_check(&position.head, name).await,
            _ => Ok(()),
        }
    }
}

#[async_trait]
impl Source for MergeGate {
    async fn capture(&self) -> Result<Change, SourceError> {
        let mut warning = None;
        if let Decider::Check(name) = &self.decided_by
            && self.forge.limits().starts_checks
            && !self.has_started.swap(true, Ordering::Relaxed)
            && let Err(error) = self.start_check(name).await
        {
            warning = Some(format!("the check `{name}` could not be marked as running: {error}"));
        }
        let mut change = self.source.capture().await?;
        change.warnings.extend(warning);
        if matches!(self.decided_by, Decider::ExitCode) && change.skip.is_some() {
            let position = self.forge.position().await.map_err(|error| {
                SourceError::Unavailable(format!("cannot read the pull request again: {error}"))
            })?;
            change.skip.take_if(|_| position.state != PullState::Merged);
        }
        Ok(change)
    }

    async fn drift(&self, captured: &Change) -> Result<Vec<Mismatch>, SourceError> {
        self.source.drift(captured).await
    }
}

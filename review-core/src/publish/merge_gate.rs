//! The source for a run whose result can decide a merge.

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

/// Wraps a pull request's [`Source`], so that the pull request cannot be merged on a skipped review
/// or on one that is still running.
#[must_use]
pub struct MergeGate {
    source: Arc<dyn Source>,
    forge: Arc<dyn Forge>,
    decided_by: Decider,
    has_started: AtomicBool,
}

enum Decider {
    ExitCode,
    Check(String),
}

impl MergeGate {
    /// For a CI job whose own result decides the merge. A draft or a closed pull request is reviewed
    /// like an open one: it can be marked as ready or reopened with no new run, and the job's success
    /// would then stand for a review that never happened. A merged one is still skipped.
    pub fn by_exit_code(source: Arc<dyn Source>, forge: Arc<dyn Forge>) -> Self {
        Self { source, forge, decided_by: Decider::ExitCode, has_started: AtomicBool::new(false) }
    }

    /// For a run that will [publish the check](super::PublishOptions::check_run) called `name`. The
    /// first capture of an open pull request [marks that check as running](Forge::start_check).
    pub fn by_check(source: Arc<dyn Source>, forge: Arc<dyn Forge>, name: &str) -> Self {
        Self { decided_by: Decider::Check(name.into()), ..Self::by_exit_code(source, forge) }
    }

    async fn start_check(&self, name: &str) -> Result<(), ForgeError> {
        let position = self.forge.position().await?;
        // A skipped draft or closed pull request gets no result, so its check would run for ever.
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

//! Wraps a pull request's source for a run whose result decides whether the pull request can be merged.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering},
};

use async_trait::async_trait;

use super::{CheckRun, Forge, ForgeError, Published};
use crate::{
    change::CommitId,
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
    /// The commit on which the check was marked as running.
    running_on: OnceLock<CommitId>,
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
        Self {
            source,
            forge,
            decided_by: Decider::ExitCode,
            has_started: AtomicBool::new(false),
            running_on: OnceLock::new(),
        }
    }

    /// Creates a source for a run that will [publish the check](super::PublishOptions::check_run) called
    /// `name`. The first time that this source reads the change, and if the pull request is open, it [marks
    /// the check as running](Forge::start_check). Call [`end_check`](Self::end_check) when the run is over.
    pub fn by_check(source: Arc<dyn Source>, forge: Arc<dyn Forge>, name: &str) -> Self {
        Self { decided_by: Decider::Check(name.into()), ..Self::by_exit_code(source, forge) }
    }

    /// Fails the check that this source marked as running, unless the run has published a result on the same
    /// commit. Without this call, a run that ends early would leave the check running forever.
    ///
    /// `published` is the result of [`publish`](super::publish), or `None` if that call failed or was not made.
    pub async fn end_check(&self, published: Option<&Published>) -> Result<(), ForgeError> {
        let (Decider::Check(name), Some(head)) = (&self.decided_by, self.running_on.get()) else {
            return Ok(());
        };
        if published.is_some_and(|it| it.checked_commit.as_ref() == Some(head)) {
            return Ok(());
        }
        let check = CheckRun {
            name: name.clone(),
            conclusion: "failure",
            title: "The review ended without a result for this commit".into(),
            summary: "The run's log gives the reason.".into(),
        };
        self.forge.report_check(head, &check).await
    }

    async fn start_check(&self, name: &str) -> Result<(), ForgeError> {
        let position = self.forge.position().await?;
        // No result is reported for a skipped draft or closed pull request, so its check would show as
        // running forever.
        if position.state != PullState::Open {
            return Ok(());
        }
        // The commit is stored first, because a request that gets no answer may still take effect.
        self.forge.start_check(self.running_on.get_or_init(|| position.head), name).await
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
            let position = self
                .forge
                .position()
                .await
                .map_err(|error| error.to_source_error("the pull request again"))?;
            change.skip.take_if(|_| position.state != PullState::Merged);
        }
        Ok(change)
    }

    async fn drift(&self, captured: &Change) -> Result<Vec<Mismatch>, SourceError> {
        self.source.drift(captured).await
    }
}

//! Puts an outcome on its pull request, once: a pure [`Plan`], and the writes that carry it out.
//!
//! An adapter implements [`Forge`], and calls [`recall`] when it captures a change.

mod forge;
mod plan;
mod planner;
mod record;
mod render;
mod send;
mod tidy;
mod update;

use std::collections::HashMap;

pub use forge::*;
pub use plan::{CheckRun, InlineComment, Plan, PublishOptions, Published, Reply, ReviewDraft};
use planner::Planner;
pub(crate) use send::reply_once;

use crate::{
    ledger::{History, Position},
    report::{Blocker, Cause, Outcome},
    source::{Change, SourceError},
    time::Timer,
    workspace::Mismatch,
};

/// Why an outcome was not published, or not all of it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PublishError {
    /// The forge failed.
    #[error(transparent)]
    Forge(#[from] ForgeError),
    /// The outcome is not one that can be posted.
    #[error("{0}")]
    Unfit(&'static str),
    /// The pull request is no longer the one that was reviewed, so nothing was posted.
    #[error("the pull request changed after it was reviewed, so nothing was posted")]
    Moved(Vec<Mismatch>),
    /// The account has a draft review that is not ours to delete.
    #[error(
        "this account has a pending review on the pull request; submit or discard it, then post again"
    )]
    PendingReview,
    /// A pass was not posted, because a later run has failed the same change.
    #[error("a later run has failed this same change, so this pass was not posted")]
    Superseded,
}

/// Gives `change` its pull request's threads, and what our earlier reviews left there: receipts,
/// findings and dismissals.
pub async fn recall(forge: &dyn Forge, change: &mut Change) -> Result<(), SourceError> {
    let history = forge.history().await;
    let history = history.map_err(|error| {
        SourceError::Unavailable(format!("cannot read our earlier reviews: {error}"))
    })?;
    let mut access = HashMap::new();
    for login in history.dismissers() {
        access.insert(login, forge.can_write(login).await.map_err(|error| error.to_string()));
    }
    let dismissals = history.dismissals(&access);
    if let Some(id) = dismissals.lost_reviews.first() {
        return Err(SourceError::Unavailable(format!(
            "the record in our review {id} was edited away or needs a later release, so its findings are \
             unknown; someone with write access can go on without it by commenting `/review dismiss review-{id}`"
        )));
    }
    change.warnings.extend(dismissals.warnings);
    if let Some(failure) = &history.failure {
        let line = format!(
            "earlier threads, dismissals and edits to our reviews could not be read: {failure}"
        );
        change.warnings.push(line.clone());
        change.degraded.push(line);
    }
    change.dismissals = dismissals.findings;
    change.receipts = history.records().map(|(_, record)| record.receipt.clone()).collect();
    (change.open_findings, change.closed_findings) = (history.open(), history.closed());
    (change.cursor, change.pasts) = (Some(history.newest()), history.pasts());
    change.threads = history.threads.into_iter().map(|thread| thread.shown).collect();
    Ok(())
}

/// What [`publish`] would write. This only reads.
pub async fn plan(
    forge: &dyn Forge,
    outcome: &Outcome,
    options: &PublishOptions,
) -> Result<Plan, PublishError> {
    planner(forge, outcome, options).await?.plan()
}

/// Posts `outcome`, which may have been stored or made elsewhere, as one review. Findings that its
/// marker has no room for go ahead of it, in reviews that hold nothing else.
///
/// It is safe to call again after any failure, and then does only what is left. Calls for the same
/// pull request must not overlap, because forges have no idempotency key.
pub async fn publish(
    forge: &dyn Forge,
    timer: &dyn Timer,
    outcome: &Outcome,
    options: &PublishOptions,
) -> Result<Published, PublishError> {
    if outcome.reviewer.replayed {
        return Err(PublishError::Unfit(
            "a review that was replayed from a recording cannot be posted",
        ));
    }
    send::send(forge, timer, planner(forge, outcome, options).await?).await
}

async fn planner<'a>(
    forge: &dyn Forge,
    outcome: &'a Outcome,
    options: &'a PublishOptions,
) -> Result<Planner<'a>, PublishError> {
    if outcome.scope.uncommitted {
        return Err(PublishError::Unfit("a review of uncommitted work cannot be posted"));
    }
    let history = forge.history().await?;
    let position = position(forge, &history).await?;
    let moved = position.drift(outcome.scope.head.as_ref(), outcome.scope.base_name.as_deref());
    // Only a blocked run with no review goes on after a move: its failing check belongs on the old head.
    if !moved.is_empty() && (outcome.blocker.is_none() || planner::deserves_review(outcome)) {
        return Err(PublishError::Moved(moved));
    }
    let needs_anchors = planner::deserves_review(outcome) && !outcome.findings.is_empty();
    let anchors =
        if needs_anchors { forge.anchors(&position).await? } else { Anchors::default().into() };
    Ok(Planner { outcome, options, limits: forge.limits(), position, history, anchors })
}

/// Where the pull request stands, asking only if `history` did not say.
async fn position(forge: &dyn Forge, history: &History) -> Result<Position, ForgeError> {
    match &history.position {
        Some(position) => Ok(position.clone()),
        None => forge.position().await,
    }
}

/// A review that was asked for and is not there must not read as a pass.
impl From<PublishError> for Blocker {
    fn from(error: PublishError) -> Self {
        let mut blocker = Self::new(Cause::PublishFailed, format!("publishing failed: {error}"));
        match error {
            PublishError::Moved(mismatches) => return mismatches.into(),
            PublishError::Forge(error) => match error.kind() {
                ForgeErrorKind::RateLimited(wait) => {
                    (blocker.retryable, blocker.retry_after) = (true, Some(wait.as_secs()))
                }
                kind => {
                    blocker.retryable =
                        matches!(kind, ForgeErrorKind::Unreachable | ForgeErrorKind::Unanswered)
                }
            },
            _ => {}
        }
        blocker
    }
}

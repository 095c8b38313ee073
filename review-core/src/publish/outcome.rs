//! Reads the pull request, and plans or makes the writes for an outcome.

use super::{
    Anchors, Forge, Plan, PublishError, PublishOptions, Published, eligibility,
    planner::{self, Planner},
    recall, send,
};
use crate::{report::Outcome, time::Timer};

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
    if outcome.work_tree_guidance {
        return Err(PublishError::Unfit("a trial of the work tree's guidance cannot be posted"));
    }
    if outcome.scope.uncommitted {
        return Err(PublishError::Unfit("a review of uncommitted work cannot be posted"));
    }
    eligibility::require_fit(outcome)?;
    let history = forge.history().await?;
    let position = recall::position(forge, &history).await?;
    let moved = position.drift(outcome.scope.head.as_ref(), outcome.scope.base_name.as_deref());
    // Only a blocked run with no review goes on after a move: its failing check belongs on the old head.
    if !moved.is_empty() && (outcome.blocker.is_none() || planner::deserves_review(outcome)) {
        return Err(PublishError::Moved(moved));
    }
    eligibility::require_open_findings(forge, &history, outcome).await?;
    let needs_anchors = planner::deserves_review(outcome) && !outcome.findings.is_empty();
    let anchors =
        if needs_anchors { forge.anchors(&position).await? } else { Anchors::default().into() };
    let may_turn_green = options.check_run.is_some() && outcome.exit_code() == 0;
    let failing_elsewhere = if may_turn_green {
        recall::failing_elsewhere(forge, outcome, &position).await?
    } else {
        None
    };
    Ok(Planner {
        outcome,
        options,
        limits: forge.limits(),
        position,
        history,
        anchors,
        failing_elsewhere,
    })
}

//! Provides the two entry points for publishing an outcome: `plan` and `publish`.

use super::{
    Anchors, Forge, Plan, PublishError, PublishOptions, Published, eligibility, load,
    planner::{self, Planner},
    send,
};
use crate::{report::Outcome, time::Timer};

/// Returns the writes that [`publish`] would make for `outcome`. This function reads the pull request, but
/// writes nothing.
pub async fn plan(
    forge: &dyn Forge,
    outcome: &Outcome,
    options: &PublishOptions,
) -> Result<Plan, PublishError> {
    planner(forge, outcome, options).await?.plan()
}

/// Posts `outcome` on the pull request as one review, and returns what was done. The outcome may have been
/// loaded from storage or produced by another process. Each review stores its findings for later runs in a
/// hidden first line. Findings that do not fit there are stored in extra reviews, which are posted first.
///
/// After any failure, it is safe to call this function again. The second call makes only the writes that
/// are still missing. Calls for the same pull request must not run concurrently, because forges have no
/// idempotency key to prevent duplicates.
///
/// # Errors
///
/// Nothing is posted if the pull request has [moved](PublishError::Moved) since the review, or if the outcome
/// is [unfit](PublishError::Unfit), for example because it names no commit.
///
/// A review may have read the change from another source than `forge`, such as a
/// [`Memory`](crate::source::Memory). A passing verdict is then posted only if the review used the pull
/// request's merge base, and was given all changed files and every open finding that blocks a merge.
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

/// Checks that `outcome` can be posted, and reads everything from the forge that planning needs.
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
    eligibility::require_postable(outcome)?;
    let history = forge.history().await?;
    let position = load::position(forge, &history).await?;
    let moved = position.drift(outcome.scope.head.as_ref(), outcome.scope.base_name.as_deref());
    // If the head or base has changed since the review, publishing stops. The exception is a run that did not
    // finish and has no review to post, because its failing check should still be reported on the old head.
    if !moved.is_empty() && (outcome.blocker.is_none() || planner::has_review_to_post(outcome)) {
        return Err(PublishError::Moved(moved));
    }
    eligibility::require_matching_pass(forge, outcome).await?;
    let needs_anchors = planner::has_review_to_post(outcome) && !outcome.findings.is_empty();
    let anchors =
        if needs_anchors { forge.anchors(&position).await? } else { Anchors::default().into() };
    let may_pass_check = options.check_run.is_some() && outcome.exit_code() == 0;
    let failing_elsewhere = if may_pass_check {
        load::failing_elsewhere(forge, outcome, &position).await?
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

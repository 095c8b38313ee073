//! Plans a trial: a single review that uses unmerged guidance, so that a rule can be tried before it is
//! merged.

use super::{Error, Review, error::PlanError, plan::ReviewPlan, run::Run};
use crate::{
    guidance::TrustedCommit,
    source::{Change, Snapshot},
    verdict::Threshold,
};

/// Applies the policy and guidance of `draft` to `change`.
pub(super) async fn plan(
    run: &mut Run<'_>,
    draft: &dyn Snapshot,
    change: Change,
    threshold: Threshold,
) -> Result<ReviewPlan, PlanError> {
    let audience = run.reviewers.audience();
    let planning = Box::pin(async {
        let review = with_trusted_exclusions(run.review, &change).await?;
        ReviewPlan::new(Some(draft), change, &review, threshold, &audience).await
    });
    let plan = run.timed("reading the work tree's guidance", planning).await??;
    run.notes.warnings.extend_from_slice(&plan.notes.warnings);
    Ok(plan)
}

/// Returns a copy of `review` that also excludes the paths that the policy of the trusted commit (the tip of
/// the base branch) excludes.
///
/// The draft policy must not be able to remove an exclusion, because the work tree may be a checkout of
/// somebody else's branch.
async fn with_trusted_exclusions(review: &Review, change: &Change) -> Result<Review, Error> {
    let (mut review, mut narrowed) = (review.clone(), review.settings.clone());
    let mut rules =
        TrustedCommit::new(&*change.snapshot, change.pins.trusted.as_ref()).guidance_loader().await;
    let applied = rules.apply_policy(&mut narrowed).await;
    applied.map_err(|error| Error::Settings(format!("excluded_paths: {error}")))?;
    review.settings.excluded_paths = narrowed.excluded_paths;
    Ok(review)
}

//! Plans a single review under guidance that nobody has merged yet, to try a rule.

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

/// A work tree may be a checkout of somebody else's branch, so its policy cannot lift an exclusion.
async fn with_trusted_exclusions(review: &Review, change: &Change) -> Result<Review, Error> {
    let (mut review, mut narrowed) = (review.clone(), review.settings.clone());
    let mut rules =
        TrustedCommit::new(&*change.snapshot, change.pins.trusted.as_ref()).rules().await;
    let applied = rules.apply_policy(&mut narrowed).await;
    applied.map_err(|error| Error::Settings(format!("excluded_paths: {error}")))?;
    review.settings.excluded_paths = narrowed.excluded_paths;
    Ok(review)
}

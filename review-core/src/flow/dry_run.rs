//! Plans a review that will not be run, for a preview or an estimate.

use super::{Error, checking, plan::ReviewPlan, run::Run, trial};
use crate::{finding::Finding, report::Flow, source::Snapshot, verdict::Threshold};

/// Captures and plans the change. Also returns the checks' findings. The guidance and policy come from `draft`
/// if it is given.
pub(super) async fn plan(
    run: &Run<'_>,
    draft: Option<&dyn Snapshot>,
    threshold: Threshold,
) -> Result<(ReviewPlan, Vec<Finding>), Error> {
    let (review, audience) = (run.review, run.reviewers.audience());
    let work = Box::pin(async {
        let mut change = review.source.capture().await?;
        // The gate's reviewers are not shown earlier discussion.
        if run.flow == Flow::Gate {
            change.threads.clear();
        }
        let plan = trial::plan(review, draft, change, threshold, &audience).await?;
        let check_findings = checking::for_a_preview(review, &plan).await;
        Ok((plan, check_findings))
    });
    run.timed_or_error(work).await
}

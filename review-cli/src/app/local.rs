//! Runs a review in a local repository, and saves the results there.

use review_core::{Outcome, Review, flow};

use super::{Checkpoints, Reports, Store};
use crate::git::Repository;

/// Calls `flow`, a closure that runs `review` (with `Review::run` or `Review::gate`, for example). Saves the
/// data that `--resume` and the subcommands `dismiss`, `show`, `apply` and `ask` need. A failure to save adds
/// a warning to the outcome.
pub(crate) async fn run_and_save<F: Future<Output = Result<Outcome, flow::Error>>>(
    repository: &Repository,
    review: Review,
    flow: impl FnOnce(Review) -> F,
) -> Result<Outcome, flow::Error> {
    let checkpoints = Checkpoints::of(repository);
    let mut outcome = flow(review.checkpoints(checkpoints.clone())).await?;
    checkpoints.add_resume_advice(&mut outcome);
    if let Err(error) = Store::of(repository).record_findings(&outcome) {
        outcome.warnings.push(format!("`review dismiss` will not know these findings: {error}"));
    }
    Reports::of(repository).save_or_warn(&mut outcome);
    Ok(outcome)
}

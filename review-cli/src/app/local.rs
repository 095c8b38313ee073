//! A run in a local repository, and what it leaves there.

use review_core::{Outcome, Review, flow};

use super::{Checkpoints, Reports, Store};
use crate::git::Repository;

/// Runs `flow` on `review`, and keeps what `--resume`, `dismiss`, `show`, `apply` and `ask` need of
/// it. What cannot be kept is a warning.
pub async fn run_and_keep<F: Future<Output = Result<Outcome, flow::Error>>>(
    repository: &Repository,
    review: Review,
    flow: impl FnOnce(Review) -> F,
) -> Result<Outcome, flow::Error> {
    let checkpoints = Checkpoints::of(repository);
    let mut outcome = flow(review.checkpoints(checkpoints.clone())).await?;
    checkpoints.explain(&mut outcome);
    if let Err(error) = Store::of(repository).remember(&outcome) {
        outcome.warnings.push(format!("`review dismiss` will not know these findings: {error}"));
    }
    Reports::of(repository).keep_or_warn(&mut outcome);
    Ok(outcome)
}

//! What prompts will take, before they are sent.

use std::collections::HashSet;

use serde::Serialize;

use super::{
    prompts::{Job, Prompts},
    run::Run,
};
use crate::reviewer::Usage;

/// The first turn of each call that a review is sure to make, at four bytes a token.
///
/// Tool results, answers and a verifier for each failing finding come on top.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Estimate {
    /// How many parts the change is split into.
    pub parts: usize,
    /// How many reviewers are started.
    pub calls: usize,
    /// Their prompts together.
    pub input_tokens: u64,
    /// The part of that which repeats an earlier prompt's opening, and can come from a cache.
    pub cacheable_tokens: u64,
    /// What the prompts cost with that part cached, if every model has a price.
    pub cost_usd: Option<f64>,
    /// What the user should know.
    pub warnings: Vec<String>,
}

impl Estimate {
    /// The estimate for a person, of those of `jobs` that would be sent.
    pub(super) fn forecast(run: &Run<'_>, prompts: &Prompts<'_>, jobs: &[Job]) -> Self {
        let is_kept = |job: &Job| {
            run.reviewers
                .checkpoint_key(&job.role, &job.prompt)
                .and_then(|key| run.reviewers.resumed.get(key))
                .is_some()
        };
        let mut estimate = Self::of(run, jobs.iter().filter(|job| !is_kept(job)));
        let too_dear = run.reviewers.budget.afford(estimate.cost_usd.unwrap_or(0.0)).err();
        estimate.warnings = prompts
            .warnings(run)
            .into_iter()
            .chain(too_dear.map(|error| error.to_string()))
            .collect();
        estimate
    }

    pub(super) fn of<'j>(run: &Run<'_>, jobs: impl IntoIterator<Item = &'j Job>) -> Self {
        let mut estimate = Self { cost_usd: Some(0.0), ..Self::default() };
        let (mut openings, mut cached) = (HashSet::new(), HashSet::new());
        for job in jobs {
            // An opening is known by its address, as all prompts for one part share one string.
            let [opening, _] = job.prompt.parts();
            let model = run.reviewers.profile(&job.role).and_then(|profile| profile.model);
            let mut usage = Usage::new(job.prompt.len() as u64 / 4, 0);
            openings.insert(opening.as_ptr());
            if !cached.insert((opening.as_ptr(), model)) {
                usage.cached_tokens = opening.len() as u64 / 4;
            }
            estimate.calls += 1;
            estimate.input_tokens += usage.input_tokens;
            estimate.cacheable_tokens += usage.cached_tokens;
            let cost = estimate.cost_usd.zip(run.reviewers.price(&job.role));
            estimate.cost_usd = cost.map(|(sum, price)| sum + price.of(usage));
        }
        Self { parts: openings.len(), ..estimate }
    }
}

use std::sync::{Mutex, MutexGuard, PoisonError};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ReviewerError;

/// Tokens and money, as the back end reported them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Usage {
    /// All input, cached or not.
    pub input_tokens: u64,
    /// The part of the input that was read from a cache.
    pub cached_tokens: u64,
    /// All output.
    pub output_tokens: u64,
    /// The cost in US dollars, where the back end states it.
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// Uncached tokens of unknown cost.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }

    /// Input and output together.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

/// A run's token budget, shared by all of its reviewers.
#[derive(Debug)]
pub(crate) struct Meter {
    limit: u64,
    totals: Mutex<Totals>,
}

#[derive(Debug, Default)]
struct Totals {
    reported: Usage,
    /// Prompts that were sent. They bound the spending of reviewers that report none.
    estimated: u64,
}

impl Meter {
    pub(crate) fn new(limit: u64) -> Self {
        Self { limit, totals: Mutex::default() }
    }

    pub(crate) fn spend(&self, usage: Usage) -> Result<(), ReviewerError> {
        {
            let total = &mut self.totals().reported;
            total.input_tokens = total.input_tokens.saturating_add(usage.input_tokens);
            total.cached_tokens = total.cached_tokens.saturating_add(usage.cached_tokens);
            total.output_tokens = total.output_tokens.saturating_add(usage.output_tokens);
            if let Some(cost) = usage.cost_usd.filter(|cost| cost.is_finite()) {
                *total.cost_usd.get_or_insert(0.0) += cost;
            }
        }
        self.check()
    }

    pub(crate) fn check(&self) -> Result<(), ReviewerError> {
        if self.usage().tokens() > self.limit {
            Err(ReviewerError::BudgetSpent(self.limit))
        } else {
            Ok(())
        }
    }

    /// Books prompts of `bytes` bytes, or returns the total that would pass the limit.
    pub(crate) fn reserve(&self, bytes: usize) -> Result<(), u64> {
        let mut totals = self.totals();
        let expected =
            totals.estimated.max(totals.reported.tokens()).saturating_add(bytes as u64 / 4);
        totals.estimated = expected;
        if expected > self.limit { Err(expected) } else { Ok(()) }
    }

    pub(crate) fn usage(&self) -> Usage {
        self.totals().reported
    }

    fn totals(&self) -> MutexGuard<'_, Totals> {
        self.totals.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

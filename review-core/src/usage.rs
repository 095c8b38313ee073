//! Token counts, costs and model prices.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The tokens that one or more requests used, and their cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Usage {
    /// The number of input tokens, including those that were read from or written to a cache.
    pub input_tokens: u64,
    /// The number of input tokens that were read from a cache.
    pub cached_tokens: u64,
    /// The number of input tokens that were written to a cache.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    /// The number of output tokens.
    pub output_tokens: u64,
    /// The cost in US dollars, as reported by the back end or computed from the model's price. A report
    /// includes the cost only if it is known for every request.
    pub cost_usd: Option<f64>,
}

/// The prices of a model, in US dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Price {
    /// The price of input tokens that are not cached.
    pub input: f64,
    /// The price of input tokens that are read from a cache. Default: the same as `input`.
    pub cached: Option<f64>,
    /// The price of input tokens that are written to a cache. Default: 1.25 times `input`.
    pub cache_write: Option<f64>,
    /// The price of output tokens, including thinking tokens.
    pub output: f64,
}

impl Usage {
    /// Creates a usage with these token counts, no cached tokens and an unknown cost.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }

    /// Returns the sum of the input and output tokens.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    pub(crate) fn add(&mut self, more: Self) {
        for (total, more) in [
            (&mut self.input_tokens, more.input_tokens),
            (&mut self.cached_tokens, more.cached_tokens),
            (&mut self.cache_write_tokens, more.cache_write_tokens),
            (&mut self.output_tokens, more.output_tokens),
        ] {
            *total = total.saturating_add(more);
        }
        if let Some(cost) = more.cost_usd {
            *self.cost_usd.get_or_insert(0.0) += cost;
        }
    }
}

impl Price {
    /// Creates a price from the `input` and `output` prices. The cache prices have their defaults.
    pub fn new(input: f64, output: f64) -> Self {
        Self { input, cached: None, cache_write: None, output }
    }

    /// Returns the cost of the tokens in `usage`, in US dollars.
    pub fn of(self, usage: Usage) -> f64 {
        let through_cache = usage.cached_tokens.saturating_add(usage.cache_write_tokens);
        let tokens = [
            usage.input_tokens.saturating_sub(through_cache),
            usage.cached_tokens,
            usage.cache_write_tokens,
            usage.output_tokens,
        ];
        tokens.into_iter().zip(self.rates()).map(|(tokens, rate)| tokens as f64 * rate).sum::<f64>()
            / 1e6
    }

    pub(crate) fn is_valid(self) -> bool {
        self.rates().iter().all(|rate| rate.is_finite() && *rate >= 0.0)
    }

    /// Returns the prices of uncached input, cache reads, cache writes and output, in that order.
    fn rates(self) -> [f64; 4] {
        let Self { input, cached, cache_write, output } = self;
        [input, cached.unwrap_or(input), cache_write.unwrap_or(input * 1.25), output]
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

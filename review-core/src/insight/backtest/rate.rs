//! The statistics of a backtest: the interval around a rate, and the test that compares two rates.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The number of standard deviations that covers 95% of a normal distribution.
const Z_95: f64 = 1.959_963_985;

/// How often something happened in a sample.
///
/// ```
/// use review_core::insight::backtest::Rate;
///
/// assert_eq!(Rate::new(12, 15).to_string(), "12 of 15, 80% (55–93%)");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Rate {
    /// The number of cases in which it happened.
    pub count: usize,
    /// The number of cases in the sample.
    pub total: usize,
    /// The lower end of the 95% Wilson interval, from 0 to 1.
    pub low: f64,
    /// The upper end of that interval.
    pub high: f64,
}

impl Rate {
    /// Creates the rate of `count` in `total`. The interval of an empty sample is from 0 to 1.
    pub fn new(count: usize, total: usize) -> Self {
        let count = count.min(total);
        let (hits, misses, z2) = (count as f64, (total - count) as f64, Z_95 * Z_95);
        let spread = Z_95 * (hits * misses / (total.max(1) as f64) + z2 / 4.0).sqrt();
        let end = |spread: f64| (hits + z2 / 2.0 + spread) / (total as f64 + z2);
        let low = if count == 0 { 0.0 } else { end(-spread) };
        Self { count, total, low, high: if count == total { 1.0 } else { end(spread) } }
    }

    /// Returns `count / total`, or `None` for an empty sample.
    pub fn share(&self) -> Option<f64> {
        (self.total > 0).then(|| self.count as f64 / self.total as f64)
    }
}

impl FromIterator<bool> for Rate {
    fn from_iter<I: IntoIterator<Item = bool>>(sample: I) -> Self {
        let (count, total) = sample
            .into_iter()
            .fold((0, 0), |(count, total), it| (count + usize::from(it), total + 1));
        Self::new(count, total)
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Some(share) = self.share() else { return f.write_str("no cases") };
        let [share, low, high] = [share, self.low, self.high].map(|it| (it * 100.0).round());
        write!(f, "{} of {}, {share}% ({low}–{high}%)", self.count, self.total)
    }
}

/// Returns the two-sided p-value of McNemar's exact test. Two reviewers disagreed about some cases, `a` times
/// in one way and `b` times in the other. The result is the chance that tossing a coin for each of those
/// cases would give a split at least as uneven.
pub(super) fn p_value(a: usize, b: usize) -> f64 {
    let tosses = (a + b) as f64;
    // The terms are computed as logarithms, because 2 to the power of `tosses` can overflow.
    let (mut log_term, mut tail) = (-tosses * std::f64::consts::LN_2, 0.0);
    for heads in (0..=a.min(b)).map(|it| it as f64) {
        tail += log_term.exp();
        log_term += ((tosses - heads) / (heads + 1.0)).ln();
    }
    (2.0 * tail).min(1.0)
}

//! Sums up the results of each configuration, and compares configurations.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CaseResult, Rate, Status, rate::p_value};
use crate::{insight::cases::Case, report::RunUsage};

/// Two configurations are said to differ if chance would explain the difference less often than this.
const SIGNIFICANCE: f64 = 0.05;

/// A case, and the result that one configuration had on it.
pub(super) type Reviewed<'a> = (&'a Case, &'a CaseResult);

/// How well one configuration did. The rates cover only the reviews that finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Score {
    /// The name of the configuration.
    pub configuration: String,
    /// The regressions in which a finding names the defect.
    pub caught: Rate,
    /// The regressions in which such a finding also fails the review.
    pub stopped: Rate,
    /// The regressions that would have failed the review, for any finding.
    pub regressions_failed: Rate,
    /// The ordinary commits that would have failed the review.
    pub ordinary_failed: Rate,
    /// The mean number of findings in a finished review, if any finished.
    pub findings_per_review: Option<f64>,
    /// The reviews that did not finish, among those that ran.
    pub blocked: Rate,
    /// The number of those reviews for each cause, such as `timeout`.
    pub blocked_by_cause: BTreeMap<String, usize>,
    /// The number of regressions that were reviewed, but could not be judged.
    pub unjudged: usize,
    /// The number of cases that were not reviewed, because the money ran out.
    pub not_run: usize,
    /// What the reviews used, without the judge.
    pub spending: Spending,
}

/// The tokens, money and time that some requests used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Spending {
    /// The number of input and output tokens.
    pub tokens: u64,
    /// The sum of the costs that are known, in US dollars.
    pub known_cost_usd: f64,
    /// Whether some cost is unknown, and so is missing from that sum.
    pub has_unknown_cost: bool,
    /// The sum of the requests' times, in milliseconds. Requests that ran at the same time each count.
    pub elapsed_ms: u64,
}

/// A rate by which configurations are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Measure {
    /// The rate of regressions in which a finding names the defect.
    Caught,
    /// The rate of regressions in which a finding names the defect and also fails the review.
    Stopped,
    /// The rate of regressions that would have failed the review, for any finding.
    RegressionsFailed,
    /// The rate of ordinary commits that would have failed the review.
    OrdinaryFailed,
}

/// A comparison of two configurations by one measure, on the cases that both finished.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Comparison {
    /// What is compared.
    pub measure: Measure,
    /// The names of the two configurations.
    pub configurations: [String; 2],
    /// The number of cases that both finished.
    pub cases: usize,
    /// For each configuration, the number of those cases that the measure counts for it alone.
    pub only: [usize; 2],
    /// How often chance alone would give a difference this large, by McNemar's exact test.
    pub p_value: f64,
    /// The name of the better configuration, or `None` if this sample cannot tell the two apart.
    pub better: Option<String>,
}

impl Score {
    pub(super) fn new(configuration: &str, results: &[Reviewed<'_>]) -> Self {
        let rate = |measure: Measure| results.iter().filter_map(|&it| measure.of(it)).collect();
        let with_status = |status| results.iter().filter(move |(_, it)| it.status == status);
        let finished = Vec::from_iter(results.iter().filter(|(_, it)| it.is_finished()));
        let findings: usize = finished.iter().map(|(_, it)| it.findings.len()).sum();
        let mut blocked_by_cause = BTreeMap::new();
        for blocker in with_status(Status::Blocked).filter_map(|(_, it)| it.blocker.as_ref()) {
            *blocked_by_cause.entry(blocker.cause.clone()).or_default() += 1;
        }
        let (mut spending, blocked) = (Spending::default(), with_status(Status::Blocked).count());
        results.iter().for_each(|(_, result)| spending.add(result.usage));
        Self {
            configuration: configuration.into(),
            caught: rate(Measure::Caught),
            stopped: rate(Measure::Stopped),
            regressions_failed: rate(Measure::RegressionsFailed),
            ordinary_failed: rate(Measure::OrdinaryFailed),
            findings_per_review: (!finished.is_empty())
                .then(|| findings as f64 / finished.len() as f64),
            blocked: Rate::new(blocked, blocked + finished.len()),
            blocked_by_cause,
            unjudged: finished
                .iter()
                .filter(|(case, result)| case.is_regression() && result.caught.is_none())
                .count(),
            not_run: with_status(Status::NotRun).count(),
            spending,
        }
    }

    /// Returns the rate that `measure` names.
    pub fn rate(&self, measure: Measure) -> Rate {
        match measure {
            Measure::Caught => self.caught,
            Measure::Stopped => self.stopped,
            Measure::RegressionsFailed => self.regressions_failed,
            Measure::OrdinaryFailed => self.ordinary_failed,
        }
    }
}

impl Spending {
    /// Adds the `usage` of one run.
    pub fn add(&mut self, usage: RunUsage) {
        self.tokens = self.tokens.saturating_add(usage.total.tokens());
        self.known_cost_usd += usage.total.cost_usd.or(usage.cost_usd_at_least).unwrap_or(0.0);
        // A run that called no model has neither tokens nor a cost, and was free.
        self.has_unknown_cost |= usage.total.cost_usd.is_none()
            && (usage.total.tokens() > 0 || usage.cost_usd_at_least.is_some());
        self.elapsed_ms = self.elapsed_ms.saturating_add(usage.elapsed_ms);
    }

    /// Returns the total cost in US dollars. Returns `None` if a part of it is unknown, or if no usage was
    /// reported at all.
    pub fn cost_usd(&self) -> Option<f64> {
        let was_reported = self.tokens > 0 || self.known_cost_usd > 0.0;
        (was_reported && !self.has_unknown_cost).then_some(self.known_cost_usd)
    }
}

impl Measure {
    pub(super) const ALL: [Self; 4] =
        [Self::Caught, Self::Stopped, Self::RegressionsFailed, Self::OrdinaryFailed];

    /// Returns whether the measure counts this result, or `None` if the result is not in its sample.
    pub(super) fn of(self, (case, result): Reviewed<'_>) -> Option<bool> {
        let is_in_sample = case.is_regression() != (self == Self::OrdinaryFailed);
        let counts = match self {
            Self::Caught => result.caught?,
            Self::Stopped => result.stopped()?,
            Self::RegressionsFailed | Self::OrdinaryFailed => result.status == Status::Failed,
        };
        (is_in_sample && result.is_finished()).then_some(counts)
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Caught => "Regressions caught",
            Self::Stopped => "Regressions caught by a failing finding",
            Self::RegressionsFailed => "Regressions that would have failed",
            Self::OrdinaryFailed => "Ordinary commits that would have failed",
        })
    }
}

impl Comparison {
    /// Compares two configurations. Each comes with its results, in the same order of cases.
    pub(super) fn new(measure: Measure, sides: [(&str, &[Reviewed<'_>]); 2]) -> Self {
        let [(first, first_results), (second, second_results)] = sides;
        let pairs = first_results.iter().zip(second_results);
        let pairs = Vec::from_iter(pairs.filter_map(|(&a, &b)| measure.of(a).zip(measure.of(b))));
        let only = [(true, false), (false, true)]
            .map(|pair| pairs.iter().filter(|&&it| it == pair).count());
        let p_value = p_value(only[0], only[1]);
        let first_is_better = (only[0] > only[1]) != (measure == Measure::OrdinaryFailed);
        let better = if first_is_better { first } else { second };
        Self {
            measure,
            configurations: [first.into(), second.into()],
            cases: pairs.len(),
            only,
            p_value,
            better: (p_value < SIGNIFICANCE).then(|| better.into()),
        }
    }
}

//! Defines the report of a backtest, and its JSON form.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CaseResult, Comparison, Measure, Score, Spending, Status};
use crate::{
    change::CommitId,
    insight::cases::Case,
    text,
    versioned::{self, ReadError},
};

/// The statements that every report makes about how far it can be trusted.
const CAVEATS: [&str; 3] = [
    "Whether a finding names the real defect is a model's judgement. No person has checked these labels.",
    "If this code is public, the model may have seen it, and its fixes, in training.",
    "An ordinary commit is one that nobody fixed. It can still have a bug, so read why it failed.",
];

/// The result of a backtest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Report {
    /// The version of the JSON format.
    pub schema_version: u32,
    /// How well each configuration did.
    pub scores: Vec<Score>,
    /// The comparisons of every two configurations.
    pub comparisons: Vec<Comparison>,
    /// The cases that were scored.
    pub cases: Vec<CaseReport>,
    /// The blamed commits that were left out, because the judge did not think that they caused the bug.
    pub rejected: Vec<Case>,
    /// The blamed commits that were left out, because the judge gave no usable answer about them.
    pub unconfirmed: Vec<Case>,
    /// The newest commit of the history. It supplied the guidance, unless a configuration had its own.
    pub base: Option<CommitId>,
    /// The number of reviews that an earlier run had made.
    pub reused: usize,
    /// The name of the judge's model.
    pub judge: Option<String>,
    /// What the judge used.
    pub judge_spending: Spending,
    /// The address of the repository's web page. Commits are linked only if it is set.
    pub web_url: Option<String>,
    /// Sentences about how far the figures can be trusted.
    pub caveats: Vec<String>,
    /// Messages about problems that the reviews had, each once.
    pub warnings: Vec<String>,
}

/// A case and its results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CaseReport {
    /// The case.
    #[serde(flatten)]
    pub case: Case,
    /// One result for each configuration, in the order of the report's `scores`.
    pub results: Vec<CaseResult>,
}

/// The reason why a text is not a backtest's report.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReportError {
    /// The text is not JSON of the right shape.
    #[error("it is not a backtest's report: {0}")]
    Malformed(#[from] serde_json::Error),
    /// The report has a format that this release does not know.
    #[error("it was written by a later release")]
    LaterVersion,
}

impl CaseReport {
    /// Combines a case with its `results`, of which there is one for each configuration.
    pub fn new(case: Case, results: Vec<CaseResult>) -> Self {
        Self { case, results }
    }
}

impl Report {
    const VERSION: u32 = 1;

    /// Scores and compares the `configurations`, which are given by name. A result that a case lacks counts
    /// as not run.
    pub fn new(configurations: &[impl AsRef<str>], mut cases: Vec<CaseReport>) -> Self {
        for CaseReport { results, .. } in &mut cases {
            results.resize(configurations.len(), CaseResult::without_review(Status::NotRun, None));
        }
        let columns = Vec::from_iter(configurations.iter().enumerate().map(|(index, name)| {
            (name.as_ref(), Vec::from_iter(cases.iter().map(|it| (&it.case, &it.results[index]))))
        }));
        let mut comparisons = Vec::new();
        for (index, first) in columns.iter().enumerate() {
            for second in &columns[index + 1..] {
                let sides = [first, second].map(|(name, results)| (*name, &results[..]));
                comparisons.extend(Measure::ALL.map(|measure| Comparison::new(measure, sides)));
            }
        }
        Self {
            schema_version: Self::VERSION,
            scores: columns.iter().map(|(name, results)| Score::new(name, results)).collect(),
            comparisons,
            cases,
            rejected: Vec::new(),
            unconfirmed: Vec::new(),
            base: None,
            reused: 0,
            judge: None,
            judge_spending: Spending::default(),
            web_url: None,
            caveats: CAVEATS.map(Into::into).into(),
            warnings: Vec::new(),
        }
    }

    /// Returns whether every case was reviewed to the end and judged, with every configuration.
    pub fn is_complete(&self) -> bool {
        self.unconfirmed.is_empty()
            && self.scores.iter().all(|it| [it.blocked.count, it.unjudged, it.not_run] == [0; 3])
    }

    /// Returns the regressions that the first configuration reviewed, and did not catch.
    pub fn misses(&self) -> impl Iterator<Item = &Case> {
        let is_missed =
            |it: &&CaseReport| it.results.first().is_some_and(|it| it.caught == Some(false));
        self.cases.iter().filter(is_missed).map(|it| &it.case)
    }

    /// Returns the report as JSON.
    pub fn to_json(&self) -> String {
        text::harden_json(&serde_json::to_string_pretty(self).unwrap_or_default())
    }

    /// Returns the JSON Schema of the format that [`Self::to_json`] writes.
    pub fn json_schema() -> String {
        text::json_schema::<Self>()
    }

    /// Reads a report that [`Self::to_json`] wrote.
    pub fn from_json(json: &str) -> Result<Self, ReportError> {
        versioned::from_json(json, Self::VERSION).map_err(|error| match error {
            ReadError::Malformed(error) => ReportError::Malformed(error),
            ReadError::OtherVersion(_) => ReportError::LaterVersion,
        })
    }
}

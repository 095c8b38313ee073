//! The result of reviewing one case with one configuration.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    finding::Finding,
    report::{Blocker, Outcome, RunUsage},
    verdict::Verdict,
};

/// What one configuration of the reviewer made of one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CaseResult {
    /// How the review ended.
    pub status: Status,
    /// The findings of a review that finished.
    pub findings: Vec<ScoredFinding>,
    /// Whether a finding names the defect that the fix repaired. It is `None` for an ordinary commit, and for
    /// a regression that has not been judged.
    pub caught: Option<bool>,
    /// The judge's description of that defect. A review without findings needs no judge, and has none.
    pub defect: Option<String>,
    /// Why the review was blocked, or why it could not be judged.
    pub blocker: Option<Blocker>,
    /// Whether the review used guidance that did not exist in this form before the fix. The guidance may then
    /// have been written with this very bug in mind.
    pub guidance_is_newer_than_fix: bool,
    /// The tokens, money and time that the review used, without those of the judge.
    pub usage: RunUsage,
}

/// How the review of a case ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// The commit could have been merged. That includes a commit whose every file is excluded from review.
    Passed,
    /// The findings would have stopped the commit.
    Failed,
    /// The review did not finish.
    Blocked,
    /// The backtest ran out of money before it had reviewed the case.
    NotRun,
}

/// A finding, and what it meant for its case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ScoredFinding {
    /// The finding.
    #[serde(flatten)]
    pub finding: Finding,
    /// Whether the finding is severe enough to fail the review.
    pub fails_the_review: bool,
    /// Whether the judge said that the finding names the defect that the fix repaired.
    pub names_the_defect: bool,
}

/// A judge's comparison of a review's findings with the real fix.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Judgement {
    /// A description of the defect that the fix repaired.
    pub defect: Option<String>,
    /// The indexes, from 0, of the findings that name that defect.
    pub matches: Vec<usize>,
}

impl Judgement {
    /// Creates a judgement that the findings at the indexes `matches` name the `defect`.
    pub fn new(defect: Option<String>, matches: Vec<usize>) -> Self {
        Self { defect, matches }
    }
}

impl CaseResult {
    /// Creates the result of a review that has not been judged.
    pub fn new(outcome: &Outcome) -> Self {
        let status = match (&outcome.blocker, outcome.verdict) {
            (Some(_), _) => Status::Blocked,
            (None, Some(Verdict::NeedsFixes)) => Status::Failed,
            (None, Some(Verdict::Pass) | None) => Status::Passed,
        };
        let threshold = outcome.threshold();
        let findings = outcome.findings.iter().filter(|_| status != Status::Blocked);
        let findings = findings.map(|finding| ScoredFinding {
            finding: finding.clone(),
            fails_the_review: threshold.fails(finding),
            names_the_defect: false,
        });
        Self {
            findings: findings.collect(),
            usage: outcome.usage,
            ..Self::without_review(status, outcome.blocker.clone())
        }
    }

    /// Creates the result of a review that did not start.
    pub(crate) fn without_review(status: Status, blocker: Option<Blocker>) -> Self {
        Self {
            status,
            findings: Vec::new(),
            caught: None,
            defect: None,
            blocker,
            guidance_is_newer_than_fix: false,
            usage: RunUsage::default(),
        }
    }

    /// Records the `judgement` of a regression's findings. A review that did not finish stays unjudged.
    #[must_use]
    pub fn judged(mut self, judgement: Judgement) -> Self {
        for (index, scored) in self.findings.iter_mut().enumerate() {
            scored.names_the_defect = judgement.matches.contains(&index);
        }
        let caught = self.findings.iter().any(|it| it.names_the_defect);
        Self { caught: self.is_finished().then_some(caught), defect: judgement.defect, ..self }
    }

    /// Returns whether the review ended with a pass or a failure.
    pub fn is_finished(&self) -> bool {
        matches!(self.status, Status::Passed | Status::Failed)
    }

    /// Returns whether a finding that names the defect also fails the review, or `None` if the review has not
    /// been judged.
    pub fn stopped(&self) -> Option<bool> {
        let stops = |it: &ScoredFinding| it.names_the_defect && it.fails_the_review;
        self.caught.map(|_| self.findings.iter().any(stops))
    }
}

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SeverityRule, SeverityRules};
use crate::finding::{Class, FailOn, Finding, Severity};

/// A review's conclusion. There is no approval: a pass only says that nothing failing was found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    /// The review happened, and no finding fails it.
    Pass,
    /// A finding fails the review, or the review was blocked.
    NeedsFixes,
}

/// Says which findings fail a review, and gives the verdict for a list of findings.
///
/// ```
/// use review_core::{Verdict, finding::*, triage::Threshold};
///
/// let findings = [Finding::new("a.py".parse()?, Some(2), Severity::Medium, "Rounds down.")];
/// assert_eq!(Threshold::new(FailOn::AtLeast(Severity::High)).verdict(&findings), Verdict::Pass);
/// assert_eq!(Threshold::new(FailOn::AtLeast(Severity::Low)).verdict(&findings), Verdict::NeedsFixes);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Threshold {
    fail_on: FailOn,
    /// The gate goes by these rules in place of `fail_on`.
    rules: Option<SeverityRules>,
    request_changes: FailOn,
}

/// How much of a review happened.
#[derive(Clone, Copy)]
pub(crate) enum Extent {
    /// The review ran to its end.
    Complete,
    /// An earlier review of the same change ran to its end, with this verdict.
    Reused(Verdict),
    /// No reviewer was meant to read the change.
    Skipped,
    /// The review was blocked, or its repair or its tests failed.
    Failed,
}

impl Threshold {
    /// Creates the threshold of a single review, which goes by severity.
    pub fn new(fail_on: FailOn) -> Self {
        Self { fail_on, rules: None, request_changes: FailOn::Nothing }
    }

    /// Creates the threshold of the gate. A finding fails if `rules` class it as Critical or Important.
    pub fn gate(rules: SeverityRules) -> Self {
        Self { rules: Some(rules), ..Self::new(FailOn::Nothing) }
    }

    /// Returns whether `finding` fails the review.
    pub fn fails(&self, finding: &Finding) -> bool {
        self.fail_on.fails(finding.severity) || self.class(finding) >= Some(Class::Important)
    }

    /// Returns the verdict of a complete review that found `findings`.
    pub fn verdict(&self, findings: &[Finding]) -> Verdict {
        self.decide(findings, Extent::Complete).unwrap_or(Verdict::NeedsFixes)
    }

    /// Computes the verdict. Every way of ending a review goes through this function. A skipped
    /// review can fail, but it cannot pass: without a failing finding it has no verdict.
    pub(crate) fn decide(&self, findings: &[Finding], extent: Extent) -> Option<Verdict> {
        match extent {
            _ if findings.iter().any(|finding| self.fails(finding)) => Some(Verdict::NeedsFixes),
            Extent::Complete => Some(Verdict::Pass),
            Extent::Reused(verdict) => Some(verdict),
            Extent::Skipped => None,
            Extent::Failed => Some(Verdict::NeedsFixes),
        }
    }

    /// Returns whether `finding` blocks a merge, by failing the review or by a request for changes.
    pub(crate) fn blocks(&self, finding: &Finding) -> bool {
        self.fails(finding) || self.requests_changes(Some(finding.severity))
    }

    /// Returns whether a review asks for changes, given the `severity` of its worst finding.
    pub(crate) fn requests_changes(&self, severity: Option<Severity>) -> bool {
        severity.is_some_and(|severity| self.request_changes.fails(severity))
    }

    /// Also fails every finding from `severity` on. In the gate, such a finding is at least Important.
    pub(crate) fn failing_from(mut self, severity: Option<Severity>) -> Self {
        match &mut self.rules {
            Some(rules) => rules.important.extend(severity.map(|it| SeverityRule::new(it, None))),
            None => self.fail_on = self.fail_on.or_from(severity),
        }
        self
    }

    /// Also asks for changes on a pull request, from `severity` on.
    pub(crate) fn requesting_changes_from(self, severity: Option<Severity>) -> Self {
        Self { request_changes: FailOn::Nothing.or_from(severity), ..self }
    }

    /// Returns the lowest severity that fails. The gate has none, because it goes by class.
    pub(crate) fn lowest_failing(&self) -> Option<Severity> {
        self.fail_on.threshold()
    }

    /// Returns the gate's rules, or `None` in another flow.
    pub(crate) fn rules(&self) -> Option<&SeverityRules> {
        self.rules.as_ref()
    }

    /// Returns the finding's class in the gate, or `None` in another flow.
    pub(crate) fn class(&self, finding: &Finding) -> Option<Class> {
        self.rules().map(|rules| finding.class.unwrap_or_else(|| rules.classify(finding)))
    }

    /// Returns whether `finding` fails only because of the role that reported it.
    pub(crate) fn fails_by_role(&self, finding: &Finding) -> bool {
        self.fails(finding)
            && self.rules().is_some_and(|it| !it.fails_from_anyone(finding.severity))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

//! Defines the verdict, and the threshold that computes it from a review's findings.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{SeverityRule, SeverityRules};
use crate::finding::{Class, FailOn, Finding, Severity};

/// The conclusion of a review. A pass is not an approval: it only means that no finding failed the review.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    /// The review was completed, and no finding fails it.
    Pass,
    /// A finding fails the review, or the review was blocked.
    NeedsFixes,
}

/// Decides which findings fail a review, and computes the verdict for a list of findings.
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
    /// The rules that the gate (the review by several specialists) uses instead of `fail_on`. They are `None`
    /// in other kinds of review.
    rules: Option<SeverityRules>,
    /// The severities for which a posted review requests changes on the pull request.
    request_changes: FailOn,
}

/// How much of a review was carried out.
#[derive(Clone, Copy)]
pub(crate) enum Extent {
    /// The review was completed.
    Complete,
    /// An earlier complete review of the same change is reused. It had this verdict.
    Reused(Verdict),
    /// The review was deliberately skipped, so no reviewer read the change.
    Skipped,
    /// The review was blocked, or a repair or a test run failed in the review-and-repair loop.
    Failed,
}

impl Threshold {
    /// Creates the threshold for a single review. A finding fails if `fail_on` includes its severity.
    pub fn new(fail_on: FailOn) -> Self {
        Self { fail_on, rules: None, request_changes: FailOn::Nothing }
    }

    /// Creates the threshold for the gate. A finding fails if `rules` classify it as Critical or Important.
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

    /// Computes the verdict. Every review gets its verdict from this function, however the review ended. A
    /// skipped review can fail but cannot pass, so the result is `None` if it has no failing finding.
    pub(crate) fn decide(&self, findings: &[Finding], extent: Extent) -> Option<Verdict> {
        match extent {
            _ if findings.iter().any(|finding| self.fails(finding)) => Some(Verdict::NeedsFixes),
            Extent::Complete => Some(Verdict::Pass),
            Extent::Reused(verdict) => Some(verdict),
            Extent::Skipped => None,
            Extent::Failed => Some(Verdict::NeedsFixes),
        }
    }

    /// Returns whether `finding` blocks a merge, because it fails the review or makes the posted review
    /// request changes.
    pub(crate) fn blocks(&self, finding: &Finding) -> bool {
        self.fails(finding) || self.requests_changes(Some(finding.severity))
    }

    /// Returns whether a posted review requests changes, given the highest `severity` among its findings.
    pub(crate) fn requests_changes(&self, severity: Option<Severity>) -> bool {
        severity.is_some_and(|severity| self.request_changes.fails(severity))
    }

    /// Makes every finding of at least `severity` fail too. In the gate, such a finding becomes at least
    /// Important. `None` changes nothing.
    pub(crate) fn failing_from(mut self, severity: Option<Severity>) -> Self {
        match &mut self.rules {
            Some(rules) => rules.important.extend(severity.map(|it| SeverityRule::new(it, None))),
            None => self.fail_on = self.fail_on.tightened_to(severity),
        }
        self
    }

    /// Makes a posted review request changes if it has a finding of at least `severity`. With `None`, it
    /// never requests changes.
    pub(crate) fn requesting_changes_from(self, severity: Option<Severity>) -> Self {
        Self { request_changes: FailOn::Nothing.tightened_to(severity), ..self }
    }

    /// Returns the lowest severity that fails the review. Returns `None` if no severity fails, and for the
    /// gate, which decides by a finding's `Class` (Critical, Important or Suggestion).
    pub(crate) fn lowest_failing(&self) -> Option<Severity> {
        self.fail_on.threshold()
    }

    /// Returns the gate's rules, or `None` if this threshold is not for the gate.
    pub(crate) fn rules(&self) -> Option<&SeverityRules> {
        self.rules.as_ref()
    }

    /// Returns the class that the gate gives `finding`: Critical, Important or Suggestion. Returns `None` if
    /// this threshold is not for the gate.
    pub(crate) fn class(&self, finding: &Finding) -> Option<Class> {
        self.rules().map(|rules| finding.class.unwrap_or_else(|| rules.classify(finding)))
    }

    /// Returns whether `finding` fails only because of the role that reported it. For example, by default a
    /// `medium` finding fails the gate only if it comes from `security-reviewer`.
    pub(crate) fn fails_only_because_of_role(&self, finding: &Finding) -> bool {
        self.fails(finding)
            && self.rules().is_some_and(|it| !it.fails_for_every_role(finding.severity))
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

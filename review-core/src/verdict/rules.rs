//! Defines the rules by which the gate (the review by several specialists) classifies a finding as Critical,
//! Important or a Suggestion.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::finding::{Class, Finding, ImpactScope, Severity};

/// The rules by which the gate (the review by several specialists) classifies a finding as Critical,
/// Important or a Suggestion. When the rules are deserialized, a missing key gets its built-in value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SeverityRules {
    /// A finding that matches one of these rules is Critical or Important. It is Critical only if its
    /// reviewer marks it as blocking, gives it a scope in `blocking_scopes`, and lists verified assumptions
    /// and no unverified ones.
    pub critical: Vec<SeverityRule>,
    /// A finding that matches one of these rules, and none in `critical`, is Important. A finding that
    /// matches no rule in either list is a Suggestion.
    pub important: Vec<SeverityRule>,
    /// The areas of impact, such as users or security, in which a finding can be Critical.
    pub blocking_scopes: Vec<ImpactScope>,
}

/// One rule in [`SeverityRules`]. It matches findings by severity, and optionally by role.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SeverityRule {
    /// The lowest severity that the rule matches.
    pub severity: Severity,
    /// The role that must have reported the finding. Default: any role.
    pub role: Option<String>,
}

impl SeverityRule {
    /// Creates a rule that matches findings of at least `severity` from `role`, or from every role if
    /// `role` is `None`.
    pub fn new(severity: Severity, role: Option<&str>) -> Self {
        Self { severity, role: role.map(Into::into) }
    }
}

impl Default for SeverityRules {
    fn default() -> Self {
        use ImpactScope::{Data, Deployment, MergeGate, Security, Users};
        let security = Some("security-reviewer");
        Self {
            critical: vec![
                SeverityRule::new(Severity::Critical, None),
                SeverityRule::new(Severity::High, security),
            ],
            important: vec![
                SeverityRule::new(Severity::High, None),
                SeverityRule::new(Severity::Medium, security),
            ],
            blocking_scopes: vec![Users, Security, Data, Deployment, MergeGate],
        }
    }
}

impl SeverityRules {
    /// Returns the roles that the rules name.
    pub(crate) fn roles(&self) -> impl Iterator<Item = &str> {
        self.all_rules().filter_map(|rule| rule.role.as_deref())
    }

    /// Returns whether a finding of this severity fails the gate regardless of which role reports it.
    pub(super) fn fails_for_every_role(&self, severity: Severity) -> bool {
        self.all_rules().any(|rule| rule.role.is_none() && severity >= rule.severity)
    }

    fn all_rules(&self) -> impl Iterator<Item = &SeverityRule> {
        self.critical.iter().chain(&self.important)
    }

    /// Returns the class of `finding`, based on its severity, its role and the reviewer's assessment of it.
    ///
    /// ```
    /// use review_core::{finding::*, triage::SeverityRules};
    ///
    /// let mut finding = Finding::new("a.py".parse()?, Some(2), Severity::Medium, "Logs the token.");
    /// assert_eq!(SeverityRules::default().classify(&finding), Class::Suggestion);
    /// finding.role = "security-reviewer".into();
    /// assert_eq!(SeverityRules::default().classify(&finding), Class::Important);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn classify(&self, finding: &Finding) -> Class {
        let is_proven = finding.assessment.as_ref().is_some_and(|assessment| {
            assessment.blocking
                && assessment
                    .impact_scope
                    .is_some_and(|scope| self.blocking_scopes.contains(&scope))
                && !assessment.verified_assumptions.is_empty()
                && assessment.unverified_assumptions.is_empty()
        });
        self.classify_assuming(finding, is_proven)
    }

    /// Returns the class of `finding` without reading its assessment. The finding can be Critical only if
    /// `is_proven` is true.
    pub(crate) fn classify_assuming(&self, finding: &Finding, is_proven: bool) -> Class {
        let matches = |rules: &[SeverityRule]| {
            rules.iter().any(|rule| {
                finding.severity >= rule.severity
                    && rule.role.as_ref().is_none_or(|role| *role == finding.role)
            })
        };
        match (matches(&self.critical), matches(&self.important)) {
            (true, _) if is_proven => Class::Critical,
            (false, false) => Class::Suggestion,
            _ => Class::Important,
        }
    }
}

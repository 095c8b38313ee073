use serde::{Deserialize, Serialize};

use crate::finding::{Class, Finding, ImpactScope, Severity};

/// The table that turns a specialist's finding into Critical, Important or a Suggestion.
/// A key that its stored form leaves out keeps the built-in value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SeverityRules {
    /// A match is Critical if it is blocking, has a blocking scope, and rests on verified
    /// assumptions alone. Otherwise it is Important.
    pub critical: Vec<SeverityRule>,
    /// Any other match is Important. The rest are Suggestions.
    pub important: Vec<SeverityRule>,
    /// The scopes in which a finding can be Critical.
    pub blocking_scopes: Vec<ImpactScope>,
}

/// One row of [`SeverityRules`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct SeverityRule {
    /// Matches this severity and above.
    pub severity: Severity,
    /// Matches this role alone, or any.
    pub role: Option<String>,
}

impl SeverityRule {
    /// Matches `severity` and above, from `role` or from anyone.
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
    /// The roles that its rules name.
    pub(crate) fn roles(&self) -> impl Iterator<Item = &str> {
        self.rows().filter_map(|rule| rule.role.as_deref())
    }

    /// Whether a finding of this severity fails the gate, whoever reports it.
    pub(super) fn fails_from_anyone(&self, severity: Severity) -> bool {
        self.rows().any(|rule| rule.role.is_none() && severity >= rule.severity)
    }

    fn rows(&self) -> impl Iterator<Item = &SeverityRule> {
        self.critical.iter().chain(&self.important)
    }

    /// The class of `finding`, by its severity, its role and the case that was made for it.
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
        let is_proven = finding.assessment.as_ref().is_some_and(|case| {
            case.blocking
                && case.impact_scope.is_some_and(|scope| self.blocking_scopes.contains(&scope))
                && !case.verified_assumptions.is_empty()
                && case.unverified_assumptions.is_empty()
        });
        self.classify_if(finding, is_proven)
    }

    pub(crate) fn classify_if(&self, finding: &Finding, is_proven: bool) -> Class {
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

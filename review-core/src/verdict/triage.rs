//! Decides which reported findings count towards the verdict. A finding that does not count is called
//! withheld, and the report lists it with the reason.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;

use super::Threshold;
use crate::{
    change::Digest,
    finding::{Finding, Findings, Grounder, Placement, Withheld, WithheldCause, merge_identical},
    role::RoleName,
};

/// The error that a [`Filter`] returns when it cannot decide. The error blocks the review.
pub type FilterError = Box<dyn std::error::Error + Send + Sync>;

/// A custom rule that stops some findings from counting towards the verdict. Add it with
/// [`Review::filter`](crate::Review::filter).
///
/// Filters run before the verdict is computed. The findings that a filter stops from counting still appear in
/// the report, in [`Outcome::withheld`](crate::Outcome::withheld).
///
/// ```
/// use review_core::{async_trait, finding::Finding, triage::{Filter, FilterError}};
///
/// # struct Database;
/// # impl Database { async fn is_prototype(&self, _: &str) -> std::io::Result<bool> { Ok(false) } }
/// struct Prototypes(Database);
///
/// #[async_trait]
/// impl Filter for Prototypes {
///     fn name(&self) -> &str {
///         "prototypes"
///     }
///
///     async fn set_aside(&self, finding: &Finding) -> Result<Option<String>, FilterError> {
///         let is_prototype = self.0.is_prototype(&finding.path.to_string()).await?;
///         Ok(is_prototype.then(|| "this file is a prototype".into()))
///     }
/// }
/// ```
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Filter: Send + Sync {
    /// Returns the filter's name, which the report shows. Change the name whenever you change the rule.
    /// Otherwise a rerun can reuse a verdict that was reached under the old rule.
    fn name(&self) -> &str;

    /// Returns the reason why `finding` should not count, or `None` if it should count.
    ///
    /// One run can ask about the same finding several times. An error or a timeout blocks the review.
    async fn set_aside(&self, finding: &Finding) -> Result<Option<String>, FilterError>;
}

/// The findings that a `Filter` keeps from counting towards the verdict. Maps a hash of each finding to the
/// reason that the report gives.
#[derive(Default)]
pub(crate) struct Filtered(HashMap<Digest, String>);

impl Filtered {
    /// Returns the reason why a `Filter` keeps `finding` from counting. Returns `None` if no filter does, or
    /// if the filters were not run on this finding.
    pub(crate) fn reason(&self, finding: &Finding) -> Option<String> {
        (!self.0.is_empty()).then(|| self.0.get(&Self::key(finding)).cloned())?
    }

    fn key(finding: &Finding) -> Digest {
        let Finding { id, role, severity, body, .. } = finding;
        Digest::of_fields([id, role, &finding.location(), severity.as_str(), body])
    }
}

/// The rules that decide which findings count in one run.
pub(crate) struct Triage {
    pub(crate) threshold: Threshold,
    /// The role names that this run's checks put on their findings.
    pub(crate) checks: Vec<RoleName>,
    pub(crate) filters: Vec<Arc<dyn Filter>>,
}

impl Triage {
    /// Classifies each of the `reported` findings, locates it in the code, and gives it an id based on that
    /// code. A finding that cannot be located is withheld (it does not count towards the verdict), unless it
    /// blocks a merge.
    pub(crate) async fn ground(
        &self,
        reported: Vec<Finding>,
        grounder: &mut Grounder<'_>,
    ) -> Findings {
        let (mut findings, mut withheld) = (Vec::new(), Vec::new());
        for mut finding in reported {
            // A finding from a check is treated as proven, so it can be Critical without a reviewer's
            // assessment.
            finding.class = match self.threshold.rules().filter(|_| self.is_check(&finding.role)) {
                Some(rules) => Some(rules.classify_assuming(&finding, true)),
                None => self.threshold.class(&finding),
            };
            if !finding.is_historical()
                && let Placement::Missing(reason) = grounder.place(&mut finding).await
                && !self.threshold.blocks(&finding)
            {
                withheld.push(Withheld::new(finding, WithheldCause::Ungrounded, reason));
            } else {
                findings.push(finding);
            }
        }
        Findings { withheld, ..merge_identical(findings).into() }
    }

    /// Runs the filters on `findings`. If a finding has merged duplicates with a different text or location,
    /// the filters run on those duplicates too. The error message names the filter that failed.
    pub(crate) async fn run_filters(&self, findings: &[&Finding]) -> Result<Filtered, String> {
        let mut filtered = Filtered::default();
        for filter in &self.filters {
            let name = filter.name();
            for &group in findings {
                for finding in [group].into_iter().chain(&Vec::from_iter(group.reworded())) {
                    if filtered.reason(finding).is_some() {
                        continue;
                    }
                    let reason = filter.set_aside(finding).await;
                    let reason =
                        reason.map_err(|error| format!("the filter {name} failed: {error}"))?;
                    let entry =
                        |reason| (Filtered::key(finding), format!("set aside by {name}: {reason}"));
                    filtered.0.extend(reason.map(entry));
                }
            }
        }
        Ok(filtered)
    }

    /// Returns whether `role` names one of this run's checks, which produce findings without a model.
    pub(crate) fn is_check(&self, role: &str) -> bool {
        self.checks.iter().any(|check| check.as_str() == role)
    }

    /// Returns whether at least one of the roles that reported `finding` is a check.
    pub(crate) fn is_from_a_check(&self, finding: &Finding) -> bool {
        finding.roles().into_iter().any(|role| self.is_check(role))
    }
}

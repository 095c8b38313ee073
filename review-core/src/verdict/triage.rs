//! Sorts stated findings into those that count and those that do not.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;

use super::Threshold;
use crate::{
    change::Digest,
    finding::{Finding, Findings, Grounder, Placement, Withheld, WithheldCause, merge_identical},
    role::RoleName,
};

/// Why a [`Filter`] could not decide. It blocks the review.
pub type FilterError = Box<dyn std::error::Error + Send + Sync>;

/// A rule of your own that keeps some findings from counting. Add it with
/// [`Review::filter`](crate::Review::filter).
///
/// A filter acts before the verdict. The findings that it sets aside stay in the report, in
/// [`Outcome::withheld`](crate::Outcome::withheld).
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
    /// Returns the name that the report shows. A rerun reuses an earlier verdict unless this name
    /// has changed, so change the name whenever you change the rule.
    fn name(&self) -> &str;

    /// Returns the reason why `finding` should not count, or `None` if it should count.
    ///
    /// One run can ask about the same finding several times. An error or a timeout blocks the review.
    async fn set_aside(&self, finding: &Finding) -> Result<Option<String>, FilterError>;
}

/// The findings that the filters have set aside, each with the reason for the report.
#[derive(Default)]
pub(crate) struct Filtered(HashMap<Digest, String>);

impl Filtered {
    /// Returns why `finding` is set aside. A finding that the filters were not asked about counts.
    pub(crate) fn reason(&self, finding: &Finding) -> Option<String> {
        (!self.0.is_empty()).then(|| self.0.get(&Self::key(finding)).cloned())?
    }

    fn key(finding: &Finding) -> Digest {
        let Finding { id, role, severity, body, .. } = finding;
        Digest::of_fields([id, role, &finding.location(), severity.as_str(), body])
    }
}

/// The rules by which one run sorts its findings.
pub(crate) struct Triage {
    pub(crate) threshold: Threshold,
    /// The names under which this run's checks report.
    pub(crate) checks: Vec<RoleName>,
    pub(crate) filters: Vec<Arc<dyn Filter>>,
}

impl Triage {
    /// Gives each of the `stated` findings its class, its lines and the id that its code suggests.
    pub(crate) async fn ground(
        &self,
        stated: Vec<Finding>,
        grounder: &mut Grounder<'_>,
    ) -> Findings {
        let (mut findings, mut withheld) = (Vec::new(), Vec::new());
        for mut finding in stated {
            // A check's finding is proven as it stands, so it needs no assessment to be Critical.
            finding.class = match self.threshold.rules().filter(|_| self.is_check(&finding.role)) {
                Some(rules) => Some(rules.classify_if(&finding, true)),
                None => self.threshold.class(&finding),
            };
            if !finding.is_historical()
                && let Placement::Nowhere(reason) = grounder.place(&mut finding).await
                && !self.threshold.blocks(&finding)
            {
                withheld.push(Withheld::new(finding, WithheldCause::Ungrounded, reason));
            } else {
                findings.push(finding);
            }
        }
        Findings { withheld, ..merge_identical(findings).into() }
    }

    /// Asks the filters about `findings`, and about the other reports that were merged into them. The error
    /// names the filter that failed.
    pub(crate) async fn ask_filters(&self, findings: &[&Finding]) -> Result<Filtered, String> {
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

    pub(crate) fn is_check(&self, role: &str) -> bool {
        self.checks.iter().any(|check| check.as_str() == role)
    }

    /// Returns whether a check is among those who reported `finding`.
    pub(crate) fn is_from_a_check(&self, finding: &Finding) -> bool {
        finding.roles().into_iter().any(|role| self.is_check(role))
    }
}

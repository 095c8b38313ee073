//! Sorts stated findings into those that count and those that do not.

use std::sync::Arc;

use super::Threshold;
use crate::{
    finding::{Finding, Findings, Grounder, Placement, Withheld, WithheldCause, merge_identical},
    role::RoleName,
};

/// Sets findings aside by the embedder's own rule, before the verdict. They stay in the report.
#[auto_impl::auto_impl(Box, Arc)]
pub trait Filter: Send + Sync {
    /// Returns the name that the report shows. A rerun reuses an earlier verdict unless this name
    /// has changed, so change the name whenever you change the rule.
    fn name(&self) -> &str;

    /// Returns why `finding` does not count, or `None` if it does.
    fn set_aside(&self, finding: &Finding) -> Option<String>;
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

    /// Returns why a filter sets `finding` aside, if one does.
    pub(crate) fn filtered(&self, finding: &Finding) -> Option<String> {
        self.filters.iter().find_map(|filter| {
            Some(format!("set aside by {}: {}", filter.name(), filter.set_aside(finding)?))
        })
    }

    pub(crate) fn is_check(&self, role: &str) -> bool {
        self.checks.iter().any(|check| check.as_str() == role)
    }

    /// Returns whether a check is among those who reported `finding`.
    pub(crate) fn is_from_a_check(&self, finding: &Finding) -> bool {
        finding.roles().into_iter().any(|role| self.is_check(role))
    }
}

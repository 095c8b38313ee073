//! Paths in which a named check's findings do not count. They stay in the report.

use std::{collections::BTreeMap, sync::Arc};

use async_trait::async_trait;

use super::Error;
use crate::{
    checks::{BuiltIn, Check},
    finding::Finding,
    guidance::Globs,
    notes::Notes,
    settings::Settings,
    triage::{Filter, FilterError},
};

#[derive(Clone)]
pub(super) struct Exemptions(BTreeMap<String, Globs>);

impl Exemptions {
    /// Only checks can be named: a reviewer's findings are never exempt. Another name gets a
    /// warning and no error, as a linter may run in one place and not in another.
    pub(super) fn new(
        settings: &Settings,
        checks: &[Arc<dyn Check>],
        notes: &mut Notes,
    ) -> Result<Self, Error> {
        const MAX_WARNINGS: usize = 5;
        let others = checks[1..].iter().map(|check| check.name());
        let known = Vec::from_iter(BuiltIn::NAMES.into_iter().chain(others));
        let mut patterns = BTreeMap::<_, Vec<_>>::new();
        for (check, paths) in &settings.exempt_paths {
            let name = check.trim().to_ascii_lowercase().replace(['_', ' '], "-");
            patterns.entry(name).or_default().extend_from_slice(paths);
        }
        let mut exempt = BTreeMap::new();
        for (check, paths) in patterns {
            let globs = Globs::new(&paths)
                .map_err(|error| Error::Settings(format!("exempt_paths: {error}")))?;
            exempt.insert(check, globs);
        }
        let (exempt, unknown): (_, BTreeMap<_, _>) =
            exempt.into_iter().partition(|(check, _)| known.contains(&&**check));
        notes.warnings.extend(unknown.keys().take(MAX_WARNINGS).map(|check| {
            format!(
                "exempt_paths: no check of this run is called {check:?}; they are {}",
                known.join(", ")
            )
        }));
        Ok(Self(exempt))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn cover(&self, finding: &Finding) -> bool {
        self.0.get(check_of(finding)).is_some_and(|paths| paths.matches(&finding.path))
    }
}

#[async_trait]
impl Filter for Exemptions {
    fn name(&self) -> &str {
        "exempt_paths"
    }

    async fn set_aside(&self, finding: &Finding) -> Result<Option<String>, FilterError> {
        let reason = || format!("the path is exempt from the check {}", check_of(finding));
        Ok(self.cover(finding).then(reason))
    }
}

/// Returns the name of the check that reported `finding`, as `exempt_paths` spells it.
fn check_of(finding: &Finding) -> &str {
    BuiltIn::name_of(finding).unwrap_or(&finding.role)
}

//! The `exempt_paths` setting. A check's findings in an exempt path stay in the report, but do not count
//! towards the verdict.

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

/// The exempt paths of each check, by the name of the check.
#[derive(Clone)]
pub(super) struct Exemptions(BTreeMap<String, Globs>);

impl Exemptions {
    /// Reads `exempt_paths` from `settings`. Only checks can be named, because a reviewer's findings are
    /// never exempt.
    ///
    /// An unknown name causes a warning instead of an error, because a linter may be configured in one
    /// environment and not in another.
    pub(super) fn new(
        settings: &Settings,
        checks: &[Arc<dyn Check>],
        notes: &mut Notes,
    ) -> Result<Self, Error> {
        /// The maximum number of unknown check names that get a warning.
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

    /// Returns whether `finding` is in a path that is exempt from the check that reported it.
    pub(super) fn is_exempt(&self, finding: &Finding) -> bool {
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
        Ok(self.is_exempt(finding).then(reason))
    }
}

/// Returns the name of the check that reported `finding`, as `exempt_paths` spells it.
fn check_of(finding: &Finding) -> &str {
    BuiltIn::name_of(finding).unwrap_or(&finding.role)
}

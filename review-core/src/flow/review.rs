//! What the operator sets up before any flow runs.

use std::{collections::BTreeMap, fmt, sync::Arc};

use super::{CheckpointStore, Error, exemptions::Exemptions};
use crate::{
    change::Digest,
    checks::{BuiltIn, Check},
    guidance::Globs,
    progress::{Event, Observer},
    prompt::Outline,
    reviewer::Reviewer,
    role::RoleName,
    settings::Settings,
    source::Source,
    time::Timer,
    triage::Filter,
};

/// A source, a reviewer and the operator's settings, ready for any flow.
///
/// Flows run in the caller's task. Dropping one's future stops its reviewers.
#[derive(Clone)]
pub struct Review {
    pub(super) source: Arc<dyn Source>,
    pub(super) reviewer: Option<Arc<dyn Reviewer>>,
    pub(super) role_reviewers: BTreeMap<RoleName, Arc<dyn Reviewer>>,
    /// The built-in ones first.
    pub(super) checks: Vec<Arc<dyn Check>>,
    pub(super) filters: Vec<Arc<dyn Filter>>,
    pub(super) outline: Option<Arc<dyn Outline>>,
    pub(super) timer: Arc<dyn Timer>,
    pub(super) settings: Settings,
    pub(super) observer: Option<Arc<dyn Observer>>,
    pub(super) record: Option<Arc<dyn Recordings>>,
    pub(super) replay: Option<Arc<dyn Recordings>>,
    pub(super) checkpoints: Option<Arc<dyn CheckpointStore>>,
    pub(super) resumes: bool,
}

/// Answers kept by the SHA-256 of their prompt.
#[auto_impl::auto_impl(Box, Arc)]
pub trait Recordings: Send + Sync {
    /// The answer to the prompt with this hash, if there is one.
    fn load(&self, prompt: Digest) -> std::io::Result<Option<String>>;

    /// Keeps an answer.
    fn store(&self, prompt: Digest, answer: &str) -> std::io::Result<()>;

    /// Fails if no answer could be kept. A run that records calls it before it asks a reviewer.
    fn prepare(&self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Review {
    /// A review of `source` by the built-in checks alone, until a [`reviewer`](Self::reviewer)
    /// is named.
    pub fn new(source: impl Source + 'static, timer: impl Timer + 'static) -> Self {
        Self {
            source: Arc::new(source),
            reviewer: None,
            role_reviewers: BTreeMap::new(),
            checks: vec![Arc::new(BuiltIn)],
            filters: Vec::new(),
            outline: None,
            timer: Arc::new(timer),
            settings: Settings::default(),
            observer: None,
            record: None,
            replay: None,
            checkpoints: None,
            resumes: false,
        }
    }

    /// Names the reviewer that the code is sent to.
    #[must_use]
    pub fn reviewer(self, reviewer: impl Reviewer + 'static) -> Self {
        Self { reviewer: Some(Arc::new(reviewer)), ..self }
    }

    /// Gives `role` a reviewer of its own, in place of [that of the others](Self::reviewer). The
    /// roles are `reviewer`, `verifier`, `finding-grouper` and the names of the gate's specialists.
    #[must_use]
    pub fn reviewer_for(
        mut self,
        role: impl Into<String>,
        reviewer: impl Reviewer + 'static,
    ) -> Self {
        self.role_reviewers.insert(role.into().as_str().into(), Arc::new(reviewer));
        self
    }

    /// Runs `check` beside the built-in ones, in every flow.
    #[must_use]
    pub fn check(mut self, check: impl Check + 'static) -> Self {
        self.checks.push(Arc::new(check));
        self
    }

    /// Lets `filter` set findings aside, in every flow.
    #[must_use]
    pub fn filter(mut self, filter: impl Filter + 'static) -> Self {
        self.filters.push(Arc::new(filter));
        self
    }

    /// Chooses the code around the diff by `outline`, instead of by indentation.
    #[must_use]
    pub fn outline(self, outline: impl Outline + 'static) -> Self {
        Self { outline: Some(Arc::new(outline)), ..self }
    }

    /// Replaces the default settings.
    #[must_use]
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Reports progress to `observer`.
    #[must_use]
    pub fn observer(self, observer: impl Observer + 'static) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// Keeps every valid answer in `recordings`.
    #[must_use]
    pub fn record(self, recordings: impl Recordings + 'static) -> Self {
        Self { record: Some(Arc::new(recordings)), ..self }
    }

    /// Takes answers from `recordings`. A miss blocks, unless the run also records.
    #[must_use]
    pub fn replay(self, recordings: impl Recordings + 'static) -> Self {
        Self { replay: Some(Arc::new(recordings)), ..self }
    }

    /// Saves a blocked run's answers, and the texts that were none, in `store`.
    #[must_use]
    pub fn checkpoints(self, store: impl CheckpointStore + 'static) -> Self {
        Self { checkpoints: Some(Arc::new(store)), ..self }
    }

    /// Asks only for the answers that the last [checkpoint](Self::checkpoints) lacks. A run that
    /// takes any from there counts as replayed. The rounds cannot resume.
    #[must_use]
    pub fn resume(self) -> Self {
        Self { resumes: true, ..self }
    }

    pub(crate) fn clock(&self) -> &dyn Timer {
        &*self.timer
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        self.settings.validate().map_err(Error::Settings)?;
        Globs::new(&self.settings.excluded_paths)
            .map_err(|error| Error::Settings(format!("excluded_paths: {error}")))?;
        Exemptions::new(&self.settings, &self.checks, &mut Default::default())?;
        if self.reviewer.is_none() && !self.role_reviewers.is_empty() {
            return Err(Error::Settings("a role has a reviewer, and the others have none".into()));
        }
        match self
            .checks
            .iter()
            .skip(1)
            .map(|check| check.name())
            .find(|name| !RoleName::from(*name).is_free())
        {
            Some(name) => Err(Error::Settings(format!(
                "the check {name:?} needs an unused name of lower-case letters, digits and hyphens"
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn notify(&self, event: Event<'_>) {
        if let Some(observer) = &self.observer {
            observer.observe(event);
        }
    }
}

impl fmt::Debug for Review {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Review").field("settings", &self.settings).finish_non_exhaustive()
    }
}

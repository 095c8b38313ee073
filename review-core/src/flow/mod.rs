//! The three flows: a single review, the specialist gate, and review-and-fix rounds.
//!
//! All start from a [`Review`], and share its steps: capture the change, read the trusted
//! commit, run the checks, lay out the prompts, run the reviewers, validate, triage.

mod ask;
mod briefing;
mod carry;
mod checking;
mod checkpoint;
mod dispatch;
mod ending;
mod estimate;
mod exemptions;
mod gate;
pub mod host;
mod judgement;
mod mending;
mod plan;
mod prompts;
mod repairer;
mod rounds;
mod run;
mod selection;
mod since;
mod single;
mod staff;
mod stage;
mod verifier;

use std::{collections::BTreeMap, fmt, sync::Arc};

pub use ask::{AskError, Explanation};
pub use briefing::Briefing;
pub use checkpoint::{Checkpoint, CheckpointStore};
pub use estimate::Estimate;
pub use gate::{Gate, Role, Route};
pub use repairer::{RepairError, Repairer, TestRun};
pub use rounds::Rounds;
use tracing::Instrument as _;

pub use crate::progress::{Event, Observer};
use crate::{
    change::Digest,
    checks::{BuiltIn, Check},
    guidance::{Globs, Provenance},
    prompt::{Outline, Prompt},
    report::Outcome,
    reviewer::Reviewer,
    role::RoleName,
    settings::Settings,
    source::{Snapshot, Source, SourceError},
    time::Timer,
    triage::Filter,
};

/// A source, a reviewer and the operator's settings, ready for any flow.
///
/// Flows run in the caller's task. Dropping one's future stops its reviewers.
#[derive(Clone)]
pub struct Review {
    source: Arc<dyn Source>,
    reviewer: Option<Arc<dyn Reviewer>>,
    role_reviewers: BTreeMap<RoleName, Arc<dyn Reviewer>>,
    /// The built-in ones first.
    checks: Vec<Arc<dyn Check>>,
    filters: Vec<Arc<dyn Filter>>,
    outline: Option<Arc<dyn Outline>>,
    timer: Arc<dyn Timer>,
    settings: Settings,
    observer: Option<Arc<dyn Observer>>,
    record: Option<Arc<dyn Recordings>>,
    replay: Option<Arc<dyn Recordings>>,
    checkpoints: Option<Arc<dyn CheckpointStore>>,
    resumes: bool,
}

/// Why nothing ran. Once a review has started, every failure is a
/// [`Blocker`](crate::report::Blocker) in its outcome instead.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// One of the operator's settings is wrong, or does not suit the flow.
    #[error("{0}")]
    Settings(String),
    /// A [`Host`](host::Host) cannot run the gate, for this reason.
    #[error(
        "the host cannot run the gate: {0}. No agent was started, and nothing was reviewed. Start \
         it afresh with the V1 or the V2 tools, or use a reviewer instead"
    )]
    Host(String),
    /// The source has no change to give.
    #[error(transparent)]
    Source(#[from] SourceError),
}

/// What a single review would send, for looking at.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preview {
    /// One prompt for each part of the change. None if there is nothing to review.
    pub prompts: Vec<Prompt>,
    /// The layers of guidance, lowest first.
    pub guidance: Vec<Provenance>,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// What the review would have to do without.
    pub degraded: Vec<String>,
    /// The skills and rules that do not apply to this change, each with the reason.
    pub unused: Vec<String>,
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

    /// Sizes a single review, or one round, and runs nothing.
    pub async fn estimate(&self) -> Result<Estimate, Error> {
        single::estimate(self).await
    }

    /// Sizes the gate, and runs nothing.
    pub async fn estimate_gate(&self, gate: &Gate) -> Result<Estimate, Error> {
        gate::estimate(self, gate).await
    }

    /// Renders a single review's prompts, and runs nothing.
    pub async fn preview(&self) -> Result<Preview, Error> {
        single::preview(self, None).await
    }

    pub(crate) fn clock(&self) -> &dyn Timer {
        &*self.timer
    }

    /// [`Review::preview`], under the guidance and policy on the new side of `draft`, to try them
    /// before they are merged. No flow can run under those.
    pub async fn preview_with(&self, draft: &dyn Snapshot) -> Result<Preview, Error> {
        single::preview(self, Some(draft)).await
    }

    /// Runs a single review: the built-in checks, and the reviewer if one was named.
    pub async fn run(&self) -> Result<Outcome, Error> {
        let mut run = single::start(self)?;
        let result = single::run(&mut run).instrument(span("single")).await;
        run.finish(result)
    }

    /// Runs the specialist gate.
    pub async fn gate(&self, gate: &Gate) -> Result<Outcome, Error> {
        let mut run = gate::start(self, gate, None)?;
        let result = gate::run(&mut run, gate).instrument(span("gate")).await;
        run.finish(result)
    }

    /// Runs the same gate on `host`'s own agents, in place of any reviewer. The host is admitted
    /// before the source is looked at.
    pub async fn gate_on(
        &self,
        host: impl host::Host + 'static,
        gate: &Gate,
    ) -> Result<Outcome, Error> {
        self.validate()?;
        let mut run = gate::start(self, gate, Some(host::connect(self, Arc::new(host)).await?))?;
        let result = gate::run(&mut run, gate).instrument(span("gate")).await;
        run.finish(result)
    }

    /// Reviews and repairs in rounds, until one has no accepted finding.
    pub async fn rounds(&self, rounds: &Rounds) -> Result<Outcome, Error> {
        let mut run = rounds::start(self, rounds)?;
        let result = rounds::run(&mut run, rounds).instrument(span("rounds")).await;
        run.finish(result)
    }

    fn validate(&self) -> Result<(), Error> {
        self.settings.validate().map_err(Error::Settings)?;
        Globs::new(&self.settings.excluded_paths)
            .map_err(|error| Error::Settings(format!("excluded_paths: {error}")))?;
        exemptions::Exemptions::new(&self.settings, self, &mut Default::default())?;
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

    fn notify(&self, event: Event<'_>) {
        if let Some(observer) = &self.observer {
            observer.observe(event);
        }
    }
}

fn span(flow: &str) -> tracing::Span {
    tracing::info_span!("review", flow)
}

impl fmt::Debug for Review {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Review").field("settings", &self.settings).finish_non_exhaustive()
    }
}

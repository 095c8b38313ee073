//! Builds a [`Backtest`] from the operator's settings, and stores its results in the git directory.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use review_core::{
    flow::{Backtest, Configuration},
    insight::{
        backtest::Report,
        cases::{Case, CaseList},
    },
    source::Source as _,
};
use serde_yaml::Value;

use super::{
    Config, Error,
    config::{JUDGE, MAX_CONFIG_BYTES, entries, require_outside},
    files::{read_text, write_atomically},
};
use crate::{
    RecordingFolder,
    git::{History, Repository},
};

/// The size limit for reading the stored report.
const MAX_REPORT_BYTES: u64 = 256 << 20;

/// The operator's settings for one configuration of a backtest.
#[derive(Clone)]
pub(crate) struct Variant {
    pub(crate) name: String,
    pub(crate) config: Config,
    /// Whether to run the gate, instead of a single review.
    pub(crate) gate: bool,
    /// Whether to use the work tree's guidance, instead of the base branch's.
    pub(crate) work_tree_guidance: bool,
}

/// What earlier backtests have left behind. All work trees of a repository share it.
pub(crate) struct Results {
    /// The report of the last backtest.
    report: PathBuf,
    /// The regressions of all backtests.
    regressions: PathBuf,
    /// The reviews and the judgements.
    pub(crate) answers: RecordingFolder,
}

impl Variant {
    /// Creates a single review with the settings of `config` and today's guidance, named after its model.
    pub(crate) fn new(config: &Config) -> Self {
        let options = &config.options.reviewer;
        let name =
            options.model.clone().unwrap_or(options.reviewer.unwrap_or_default().to_string());
        Self { name, config: config.clone(), gate: false, work_tree_guidance: false }
    }

    /// Returns a copy of this configuration with the changes that the YAML `file` lists. Beside the
    /// operator's settings, the file may have a `name`, a `flow` and `work_tree_guidance`.
    pub(crate) fn changed_by(&self, file: &Path, repository: &Repository) -> Result<Self, Error> {
        require_outside(file, repository)?;
        let text = read_text(file, MAX_CONFIG_BYTES)?;
        let name = file.file_stem().unwrap_or_default().to_string_lossy().into();
        Ok(self
            .changed_by_yaml(name, &text)
            .map_err(|error| format!("{}: {error}", file.display()))?)
    }

    /// Works like [`Self::changed_by`] on a file's text. The copy is called `name`, unless `yaml` names it.
    pub(super) fn changed_by_yaml(&self, name: String, yaml: &str) -> Result<Self, Error> {
        let (mut variant, mut settings) = (Self { name, ..self.clone() }, Vec::new());
        for (key, value) in entries(serde_yaml::from_str(yaml)?) {
            let is = |word: &str| value.as_str().is_some_and(|it| it.eq_ignore_ascii_case(word));
            match (&*key, &value) {
                ("name", Value::String(name)) => variant.name.clone_from(name),
                ("name", _) => return Err("name must be a text; put it in quotes".into()),
                ("flow", _) if is("gate") || is("single") => variant.gate = is("gate"),
                ("flow", _) => return Err("flow must be single or gate".into()),
                ("work_tree_guidance", Value::Bool(is_set)) => variant.work_tree_guidance = *is_set,
                ("work_tree_guidance", _) => {
                    return Err(format!("{key} must be true or false").into());
                }
                ("max_cost" | "concurrency" | "format", _) => {
                    return Err(
                        format!("{key} is for the whole backtest, so give it as a flag").into()
                    );
                }
                _ => settings.push((key, value)),
            }
        }
        variant.config = self.config.overridden_by(settings)?;
        Ok(variant)
    }

    pub(crate) async fn configuration(
        &self,
        repository: &Repository,
    ) -> Result<Configuration, Error> {
        let Self { name, config, gate, work_tree_guidance } = self;
        let review = config.review_without_source(config.settings()?)?;
        let work_tree = match work_tree_guidance {
            true => Some(repository.uncommitted().quiet().capture().await?.snapshot),
            false => None,
        };
        Ok(
            with!(Configuration::new(name, review), gate: gate.then(|| config.gate()), guidance: work_tree),
        )
    }
}

impl Config {
    /// Creates a backtest on `history` that has no configuration yet. Its judge is the reviewer of the role
    /// `judge`, or else the main reviewer.
    pub(crate) fn backtest(&self, history: &History) -> Result<Backtest, Error> {
        let own_judge = self.role_reviewers(|role| role == JUDGE)?.pop().map(|it| it.reviewer);
        let judge = with!(self.review_without_source(self.settings()?)?, reviewer: own_judge);
        Ok(Backtest::new(judge, history.today()))
    }
}

impl Results {
    pub(crate) fn of(repository: &Repository) -> Self {
        let folder = repository.common_dir().join("review/backtest");
        Self {
            report: folder.join("report.json"),
            regressions: folder.join("regressions.json"),
            answers: RecordingFolder::new(folder),
        }
    }

    /// Keeps `report` as the last report, and adds its regressions to the known ones. The folder was created
    /// when the backtest began.
    pub(crate) fn save_report(&self, report: &Report) -> Result<(), Error> {
        let cases = self.regressions_with(Some(report))?;
        let cases = serde_json::json!(CaseList::new(cases, None)).to_string();
        for (file, json) in [(&self.regressions, cases), (&self.report, report.to_json())] {
            write_atomically(file, json.as_bytes())
                .map_err(|error| format!("{}: {error}", file.display()))?;
        }
        Ok(())
    }

    /// Returns the regressions of `report` and of all earlier backtests, each once.
    pub(crate) fn regressions_with(&self, report: Option<&Report>) -> Result<Vec<Case>, Error> {
        let reported =
            report.into_iter().flat_map(|report| &report.cases).map(|it| it.case.clone());
        let mut seen = HashSet::new();
        let is_new_regression =
            |case: &Case| case.is_regression() && seen.insert(case.commit.clone());
        Ok(reported.chain(self.stored_regressions()?).filter(is_new_regression).collect())
    }

    fn stored_regressions(&self) -> Result<Vec<Case>, Error> {
        if !self.regressions.exists() {
            return Ok(Vec::new());
        }
        let list =
            serde_json::from_str::<CaseList>(&read_text(&self.regressions, MAX_REPORT_BYTES)?);
        Ok(list.map_err(|error| format!("{}: {error}", self.regressions.display()))?.cases)
    }

    /// Returns the report of the last backtest, if one has run.
    pub(crate) fn last_report(&self) -> Result<Option<Report>, Error> {
        self.report.exists().then(|| Self::read_report(&self.report)).transpose()
    }

    /// Reads a backtest's report in JSON.
    pub(crate) fn read_report(file: &Path) -> Result<Report, Error> {
        let report = Report::from_json(&read_text(file, MAX_REPORT_BYTES)?);
        Ok(report.map_err(|error| format!("{}: {error}", file.display()))?)
    }
}

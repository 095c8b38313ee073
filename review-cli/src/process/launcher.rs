//! The steps that every reviewer program goes through before and after it runs: locating the program,
//! exporting the code and verifying the export.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use review_core::reviewer::{Profile, Reply, Request, ReviewerError};

use super::{
    CommandLine, Environment, Export, export::Exports, program::is_in_current_work_tree,
    runner::Job, scratch::ScratchFolder,
};

/// How long a reviewer program may print nothing before it is stopped, unless the operator sets another
/// limit.
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// The time limit for a run that only asks the program for information, such as `--help`.
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);
/// The size limit of a program's output. It is large because an agent's event stream includes every file that
/// the agent reads.
const MAX_STREAM_BYTES: usize = 64 << 20;
/// The smallest context window among the default models of Claude Code and Codex.
const AGENT_CONTEXT_TOKENS: u64 = 200_000;

/// Starts one reviewer program, with its settings.
#[derive(Debug)]
pub(super) struct Launcher {
    pub(super) line: CommandLine,
    pub(super) environment: Environment,
    pub(super) idle_timeout: Duration,
    /// The size of the model's context window, if the operator has set it.
    pub(super) context_tokens: Option<u64>,
    exports: Exports,
}

/// The job and the folders for one run of a reviewer program.
pub(super) struct Launch<'a> {
    /// The job to run. Its working folder is initially an empty folder.
    pub(super) job: Job,
    pub(super) export: &'a Export,
    /// The job's private `TMPDIR`.
    pub(super) temp_folder: PathBuf,
}

impl Launcher {
    pub(super) fn new(line: CommandLine, environment: Environment) -> Self {
        // Remove git's variables, because in a git hook they point to the real repository.
        let environment = environment.without(|name| name.starts_with("GIT_") || name == "OLDPWD");
        Self {
            line,
            environment,
            idle_timeout: DEFAULT_IDLE_TIMEOUT,
            context_tokens: None,
            exports: Exports::default(),
        }
    }

    pub(super) fn locate(&self) -> Result<PathBuf, ReviewerError> {
        self.line.locate(&self.environment).map_err(ReviewerError::Failed)
    }

    /// Returns the `Profile` of a Claude Code or Codex reviewer with these settings.
    pub(super) fn agent_profile(
        &self,
        kind: &str,
        model: Option<&str>,
        endpoint: Option<&str>,
        effort: Option<crate::Effort>,
    ) -> Profile {
        let mut profile = Profile::new(kind);
        profile.model = model.map(String::from);
        profile.context_tokens = self.context_tokens.or(Some(AGENT_CONTEXT_TOKENS));
        profile.configuration = format!("{}\n{}", self.line, endpoint.unwrap_or_default());
        profile.configuration.extend(effort.map(|effort| format!("\n{effort}")));
        profile
    }

    /// Runs the program with informational `arguments` such as `--help`, and returns its stdout.
    pub(super) async fn probe(&self, arguments: &[&str]) -> Result<String, ReviewerError> {
        let (name, program) = (self.line.name(), self.locate()?);
        // Refuse a program inside the work tree, unless the operator gave its absolute path. The diff is not
        // available here, so the change under review may have edited the program.
        if !Path::new(name).is_absolute() && is_in_current_work_tree(&program, &self.environment) {
            return Err(ReviewerError::Failed(format!(
                "`{name}` is {}, inside the work tree, where a change could replace it; install it elsewhere",
                program.display()
            )));
        }
        let (mut job, _, _scratch) = self.job(program)?;
        job.timeout = PROBE_TIMEOUT;
        job.args(arguments);
        let (exit, output) = job.output(b"").await?;
        exit.check().map(|()| output)
    }

    /// Runs the program with `help_arguments`, and fails unless its help text mentions each of `flags`.
    pub(super) async fn require_flags(
        &self,
        help_arguments: &[&str],
        flags: impl IntoIterator<Item = &str>,
    ) -> Result<(), ReviewerError> {
        let help = self.probe(help_arguments).await?;
        let words: Vec<_> = help.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').collect();
        let missing: Vec<_> = flags.into_iter().filter(|flag| !words.contains(flag)).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let version = self.probe(&["--version"]).await.unwrap_or_default();
        Err(ReviewerError::Failed(format!(
            "`{}` at version {} lacks {}, which a locked-down launch needs; update it",
            self.line.name(),
            version.lines().next().unwrap_or("unknown"),
            missing.join(", ")
        )))
    }

    /// Copies the code to a temporary folder (an `Export`), calls `run` to execute the program, and then
    /// checks that the copy is unchanged.
    pub(super) async fn review(
        &self,
        request: &Request,
        run: impl AsyncFnOnce(Launch<'_>) -> Result<Reply, ReviewerError>,
    ) -> Result<Reply, ReviewerError> {
        let program = self.locate()?;
        if let Some(path) = self.line.changed_file(&program, request.diff()) {
            return Err(ReviewerError::Failed(format!(
                "the reviewer's command uses {path}, which this change adds or edits; keep a trusted copy outside the \
                 work tree, and name that"
            )));
        }
        let (shared, exports_folder) =
            (self.exports.share(request), self.environment.temp_folder());
        let export = shared
            .get_or_try_init(|| {
                Export::write(&**request.snapshot(), request.diff(), &exports_folder)
            })
            .await?;
        let (mut job, temp_folder, _scratch) = self.job(program)?;
        (job.timeout, job.idle_timeout) = (request.time_left(), self.idle_timeout);

        let reply = run(Launch { job, export, temp_folder }).await;
        // Report the most serious error: first a forbidden action by the reviewer (`Violation`), then a
        // modified copy of the code, then any other failure.
        if !matches!(reply, Err(ReviewerError::Violation(_))) {
            export.verify().await?;
        }
        reply
    }

    /// Creates a job that runs in an empty folder. Also returns the job's `TMPDIR`, and the scratch folder
    /// that contains both folders and removes them when dropped.
    fn job(&self, program: PathBuf) -> Result<(Job, PathBuf, ScratchFolder), ReviewerError> {
        let parent = self.environment.temp_folder();
        let failed = |error: io::Error| {
            ReviewerError::Failed(format!(
                "could not make a folder in {}; check TMPDIR: {error}",
                parent.display()
            ))
        };
        let scratch = ScratchFolder::new(&parent).map_err(failed)?;
        let (empty, temp_folder) =
            (scratch.folder("run").map_err(failed)?, scratch.folder("tmp").map_err(failed)?);
        let mut job = Job::new(&self.line, program, &empty, self.environment.clone());
        job.max_output_bytes = MAX_STREAM_BYTES;
        job.set("TMPDIR", &temp_folder);
        // Stop git from discovering a repository. A change could arrange its files as a bare repository, and
        // git would then obey that repository's configuration.
        job.set("GIT_CONFIG_PARAMETERS", "'safe.bareRepository=explicit'");
        job.set("GIT_CEILING_DIRECTORIES", scratch.path().parent().unwrap_or(&parent));
        Ok((job, temp_folder, scratch))
    }
}

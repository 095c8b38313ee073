//! Claude Code, launched so that it can only read.

mod stream;

use std::{fs::File, io::Read as _, path::Path, time::Duration};

use async_trait::async_trait;
use review_core::reviewer::{Attestation, Profile, Reply, Request, Reviewer, ReviewerError};
use tokio::sync::OnceCell;

use super::{
    CommandLine, Environment,
    launcher::{Launch, Launcher},
};
use crate::Effort;
use stream::{PERMISSION_MODE, Stream};

const LOCKDOWN: [&[&str]; 11] = [
    &["--print"],
    &["--output-format", "stream-json"],
    &["--verbose"],
    &["--tools", "Read,Grep,Glob"],
    &["--restricted"],
    &["--safe-mode"],
    &["--setting-sources", ""],
    &["--strict-mcp-config"],
    &["--disable-slash-commands"],
    &["--permission-mode", PERMISSION_MODE],
    &["--no-session-persistence"],
];
/// The three that read, and the one that `--json-schema` adds.
const TOOLS: [&str; 4] = ["Glob", "Grep", "Read", "StructuredOutput"];
const MAX_TURNS: &str = "50";
const SWITCHES: [&str; 7] = [
    // Otherwise `@path` in a diff inlines that file, and no event shows it.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS",
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    // Compaction would replace the diff with a summary.
    "DISABLE_AUTO_COMPACT",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
];
/// Claude Code's variables for signing in and for limits. The others could tie the reviewer to
/// a session that started us, or turn features back on.
const KEPT_VARIABLES: [&str; 9] = [
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_CODE_OAUTH_",
    "CLAUDE_CODE_CLIENT_",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_SKIP_",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
    "CLAUDE_CODE_MAX_RETRIES",
];

/// Claude Code as an attested reviewer, on an [`Export`](super::Export).
///
/// Its launch offers only tools that read, and loads no settings, hooks, skills or instructions.
/// Its event stream is checked against that as it runs.
#[derive(Debug)]
pub struct Claude {
    launcher: Launcher,
    model: Option<String>,
    endpoint: Option<String>,
    effort: Option<Effort>,
    has_flags: OnceCell<()>,
}

impl Claude {
    /// The `claude` in `PATH`, signed in as `environment` has it.
    pub fn new(environment: Environment) -> Self {
        let is_kept = |name: &str| KEPT_VARIABLES.iter().any(|kept| name.starts_with(kept));
        let environment = environment.without(|name| name.starts_with("CLAUDE") && !is_kept(name));
        let environment =
            SWITCHES.into_iter().fold(environment, |environment, name| environment.with(name, "1"));
        let launcher = Launcher::new(CommandLine::new("claude"), environment);
        Self { launcher, model: None, endpoint: None, effort: None, has_flags: OnceCell::new() }
    }

    /// Runs this copy of Claude Code.
    #[must_use]
    pub fn program(mut self, program: CommandLine) -> Self {
        self.launcher.line = program;
        Self { has_flags: OnceCell::new(), ..self }
    }

    /// Asks for this model, by its name or alias.
    #[must_use]
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// Points Claude Code at the Messages API under `url`, with or without `/v1`.
    #[must_use]
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self { endpoint: Some(url.into()), ..self }
    }

    /// Sets how hard the model thinks.
    #[must_use]
    pub fn effort(self, effort: Effort) -> Self {
        Self { effort: Some(effort.for_claude()), ..self }
    }

    /// Stops Claude Code once it has printed nothing for this long, in place of ten minutes.
    #[must_use]
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.launcher.idle_timeout = timeout;
        self
    }

    fn prepare(&self, Launch { job, export, temp_folder }: &mut Launch<'_>, request: &Request) {
        let tree = export.tree();
        if is_claude_itself(&job.program) {
            job.folder = tree.into();
        } else {
            job.args([Path::new("--add-dir"), tree]);
        }
        let system_prompt = format!(
            "You review one change to a repository. Its files, as they are after the change, are in {}: read and search \
             there. Hand in your answer through the StructuredOutput tool.",
            tree.display()
        );
        job.args(LOCKDOWN.concat());
        job.args(["--max-turns", MAX_TURNS, "--system-prompt", &system_prompt]);
        job.args(["--json-schema", &crate::schema::to_lenient_json(&request.answer_schema())]);
        job.args(self.model.iter().map(|model| format!("--model={model}")));
        job.args(self.effort.iter().map(|effort| format!("--effort={effort}")));

        job.set("CLAUDE_CODE_TMPDIR", &*temp_folder);
        job.set("XDG_RUNTIME_DIR", &*temp_folder);
        if job.environment.get("CLAUDE_CODE_MAX_RETRIES").is_none() {
            // Its default of ten spends minutes on a wrong key.
            job.set("CLAUDE_CODE_MAX_RETRIES", "3");
        }
        if let Some(url) = &self.endpoint {
            job.set("ANTHROPIC_BASE_URL", url.trim_end_matches('/').trim_end_matches("/v1"));
        }
    }
}

// The fuzz targets' way in, and no part of the API.
impl Claude {
    /// Whether `events` are the whole record of a run that stayed inside `attestation`.
    #[doc(hidden)]
    pub fn accepts(request: &Request, attestation: &Attestation, events: &str) -> bool {
        let mut stream = Stream::new(request, attestation);
        events.lines().all(|line| stream.observe(line).is_ok()) && stream.is_whole()
    }
}

#[async_trait]
impl Reviewer for Claude {
    fn profile(&self) -> Profile {
        let (model, endpoint) = (self.model.as_deref(), self.endpoint.as_deref());
        let mut profile = self.launcher.agent_profile("claude", model, endpoint, self.effort);
        profile.states_cost = true;
        profile
    }

    async fn attest(&self) -> Result<Attestation, ReviewerError> {
        let flags: Vec<_> = LOCKDOWN
            .iter()
            .map(|words| words[0])
            .chain(["--system-prompt", "--json-schema"])
            .collect();
        self.has_flags.get_or_try_init(|| self.launcher.require_flags(&["--help"], flags)).await?;
        Ok(Attestation::ReadOnly { tools: TOOLS.map(String::from).into() })
    }

    async fn review(&self, request: &Request) -> Result<Reply, ReviewerError> {
        let attestation = self.attest().await?;
        let run = async |mut launch: Launch<'_>| {
            self.prepare(&mut launch, request);
            let mut stream = Stream::new(request, &attestation);
            let exit = launch
                .job
                .lines(request.prompt().to_string().as_bytes(), |line| stream.observe(line))
                .await?;
            stream.finish(&exit, &launch)
        };
        self.launcher.review(request, run).await
    }
}

/// Only Claude Code's own binary may start in the export. A script, `npx` or a version manager's
/// shim chooses what to run by the files in its folder.
fn is_claude_itself(program: &Path) -> bool {
    let Ok(real) = program.canonicalize() else { return false };
    let is_named = |path: &Path| path.file_stem().is_some_and(|name| name == "claude");
    let is_installed_version =
        real.parent().is_some_and(|folder| folder.ends_with("claude/versions"));
    let mut magic = [0; 4];
    (is_named(&real) || is_installed_version)
        && File::open(&real).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && matches!(
            &magic,
            b"\x7fELF" | b"\xcf\xfa\xed\xfe" | b"\xca\xfe\xba\xbe" | [b'M', b'Z', ..]
        )
}

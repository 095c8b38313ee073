//! Runs Claude Code as a reviewer that can only read files.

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

/// The flags that restrict Claude Code to reading, and stop it from loading any configuration.
const READ_ONLY_FLAGS: [&[&str]; 11] = [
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
/// The tools that Claude Code may use: three that read files, and `StructuredOutput`, which `--json-schema`
/// adds.
const TOOLS: [&str; 4] = ["Glob", "Grep", "Read", "StructuredOutput"];
/// The value for `--max-turns`, which limits how many turns the model takes in one run of Claude Code.
const MAX_TURNS: &str = "50";
/// The environment variables that are set to `1` to turn features off.
const DISABLING_VARIABLES: [&str; 7] = [
    // Without this, `@path` in a diff would insert that file into the prompt, and no event would show it.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS",
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    // Compaction would replace the diff with a summary.
    "DISABLE_AUTO_COMPACT",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
];
/// The name prefixes of the `CLAUDE*` variables that are passed to Claude Code. They configure authentication
/// and limits. Other such variables could attach the reviewer to a Claude Code session that started this
/// process, or turn features back on.
const ALLOWED_VARIABLE_PREFIXES: [&str; 9] = [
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

/// A reviewer that runs Claude Code on an [`Export`](super::Export), a temporary copy of the code.
///
/// Claude Code is started with read-only tools, and loads no settings, hooks, skills or instructions. Its
/// event stream is checked against these restrictions while it runs. So this reviewer counts as attested,
/// which means that there is evidence that it could not write files, run programs or start sub-agents.
#[derive(Debug)]
pub struct Claude {
    launcher: Launcher,
    model: Option<String>,
    endpoint: Option<String>,
    effort: Option<Effort>,
    /// Set once the program is known to support all required flags.
    flags_checked: OnceCell<()>,
}

impl Claude {
    /// Creates a reviewer that runs the `claude` on `PATH`. The `PATH` and the credentials come from
    /// `environment`.
    pub fn new(environment: Environment) -> Self {
        let is_allowed =
            |name: &str| ALLOWED_VARIABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        let environment =
            environment.without(|name| name.starts_with("CLAUDE") && !is_allowed(name));
        let environment = DISABLING_VARIABLES
            .into_iter()
            .fold(environment, |environment, name| environment.with(name, "1"));
        let launcher = Launcher::new(CommandLine::new("claude"), environment);
        Self { launcher, model: None, endpoint: None, effort: None, flags_checked: OnceCell::new() }
    }

    /// Sets the command that starts Claude Code, instead of the `claude` on `PATH`.
    #[must_use]
    pub fn program(mut self, program: CommandLine) -> Self {
        self.launcher.line = program;
        Self { flags_checked: OnceCell::new(), ..self }
    }

    /// Sets the model, by its name or alias.
    #[must_use]
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// Sets the base URL of the Messages API that Claude Code calls. The URL may end in `/v1` or omit it.
    #[must_use]
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self { endpoint: Some(url.into()), ..self }
    }

    /// Sets the model's reasoning effort.
    #[must_use]
    pub fn effort(self, effort: Effort) -> Self {
        Self { effort: Some(effort.for_claude()), ..self }
    }

    /// Sets the size of the model's context window, so that larger changes are split to fit. The default is
    /// 200,000 tokens.
    #[must_use]
    pub fn context_tokens(mut self, tokens: u64) -> Self {
        self.launcher.context_tokens = Some(tokens);
        self
    }

    /// Sets the maximum number of output tokens in one response of the model.
    #[must_use]
    pub fn max_output_tokens(mut self, tokens: u64) -> Self {
        self.launcher.environment =
            self.launcher.environment.with("CLAUDE_CODE_MAX_OUTPUT_TOKENS", tokens.to_string());
        self
    }

    /// Sets how long Claude Code may print nothing before it is stopped. The default is ten minutes.
    #[must_use]
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.launcher.idle_timeout = timeout;
        self
    }

    /// Sets the job's working folder, arguments and environment variables for `request`.
    fn prepare(&self, Launch { job, export, temp_folder }: &mut Launch<'_>, request: &Request) {
        let tree = export.tree();
        if is_native_claude_binary(&job.program) {
            job.folder = tree.into();
        } else {
            job.args([Path::new("--add-dir"), tree]);
        }
        let system_prompt = format!(
            "You review one change to a repository. Its files, as they are after the change, are in {}: read and search \
             there. Hand in your answer through the StructuredOutput tool.",
            tree.display()
        );
        job.args(READ_ONLY_FLAGS.concat());
        job.args(["--max-turns", MAX_TURNS, "--system-prompt", &system_prompt]);
        job.args(["--json-schema", &crate::schema::to_lenient_json(&request.answer_schema())]);
        job.args(self.model.iter().map(|model| format!("--model={model}")));
        job.args(self.effort.iter().map(|effort| format!("--effort={effort}")));

        job.set("CLAUDE_CODE_TMPDIR", &*temp_folder);
        job.set("XDG_RUNTIME_DIR", &*temp_folder);
        if job.environment.get("CLAUDE_CODE_MAX_RETRIES").is_none() {
            // With its default of ten retries, Claude Code takes minutes to fail on a wrong key.
            job.set("CLAUDE_CODE_MAX_RETRIES", "3");
        }
        if let Some(url) = &self.endpoint {
            job.set("ANTHROPIC_BASE_URL", url.trim_end_matches('/').trim_end_matches("/v1"));
        }
    }
}

impl Claude {
    /// Returns whether `events` is the complete event stream of a run that kept to the restrictions in
    /// `attestation`, such as its list of allowed tools.
    ///
    /// This function is public only for the fuzz targets.
    #[doc(hidden)]
    pub fn accepts(request: &Request, attestation: &Attestation, events: &str) -> bool {
        let mut stream = Stream::new(request, attestation);
        events.lines().all(|line| stream.observe(line).is_ok()) && stream.is_complete()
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
        let flags: Vec<_> = READ_ONLY_FLAGS
            .iter()
            .map(|words| words[0])
            .chain(["--system-prompt", "--json-schema"])
            .collect();
        self.flags_checked
            .get_or_try_init(|| self.launcher.require_flags(&["--help"], flags))
            .await?;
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

/// Returns whether `program` is Claude Code's native binary.
///
/// Only that binary may be started in the exported copy of the code. A script, `npx` or a version manager's
/// shim chooses what to run from files in its working folder, and the change under review controls those
/// files.
fn is_native_claude_binary(program: &Path) -> bool {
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

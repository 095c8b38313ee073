//! Runs Codex as a reviewer. Codex always has a shell tool, so the tightest possible restriction is to run
//! that shell in a read-only sandbox.

mod stream;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use async_trait::async_trait;
use fs_err as fs;
use review_core::reviewer::{Attestation, Profile, Reply, Request, Reviewer, ReviewerError};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::OnceCell;

use super::{
    CommandLine, Environment,
    launcher::{Launch, Launcher},
};
use crate::Effort;
use stream::Stream;

/// The flags for every `codex exec` run. They make Codex print JSON events, save no session, ignore the
/// user's configuration and rules, reject unknown settings, and run outside a git repository.
const FLAGS: [&str; 6] = [
    "--json",
    "--ephemeral",
    "--ignore-user-config",
    "--ignore-rules",
    "--strict-config",
    "--skip-git-repo-check",
];
/// The settings that are passed to Codex with `--config`.
const SETTINGS: [&str; 13] = [
    r#"approval_policy="never""#,
    // This setting is needed because disabling the `multi_agent` feature does not remove the `spawn_agent`
    // tool.
    "agents.enabled=false",
    r#"web_search="disabled""#,
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "skills.bundled.enabled=false",
    "tools.experimental_request_user_input.enabled=false",
    // Hides the API key from the commands that the model runs.
    r#"shell_environment_policy.inherit="core""#,
    r#"default_permissions="review""#,
    "analytics.enabled=false",
    "feedback.enabled=false",
    "check_for_update_on_startup=false",
    r#"otel.metrics_exporter="none""#,
];
/// The Codex features that a review does not need. Each is turned off with `--disable`.
const DISABLED_FEATURES: [&str; 9] = [
    "apps",
    "goals",
    "hooks",
    "image_generation",
    "plugins",
    "shell_snapshot",
    "sleep_tool",
    "tool_suggest",
    "view_image",
];

/// A reviewer that runs Codex in an empty folder, with read access to an [`Export`](super::Export), a
/// temporary copy of the code.
///
/// This reviewer is unattested, which means that it cannot be shown to have stayed read-only. Codex's events
/// list neither the tools that were offered nor every tool call.
#[derive(Debug)]
pub struct Codex {
    launcher: Launcher,
    model: Option<String>,
    endpoint: Option<String>,
    effort: Option<Effort>,
    /// The edited `Catalog` as JSON, once it has been read from Codex.
    catalog: OnceCell<String>,
}

/// Codex's list of models, which determines the tools that each model gets.
#[derive(Deserialize, Serialize)]
struct Catalog {
    models: Vec<Map<String, Value>>,
}

impl Codex {
    /// Creates a reviewer that runs the `codex` on `PATH`. The `PATH` and the credentials come from
    /// `environment`.
    pub fn new(environment: Environment) -> Self {
        let launcher = Launcher::new(CommandLine::new("codex"), environment);
        Self { launcher, model: None, endpoint: None, effort: None, catalog: OnceCell::new() }
    }

    /// Sets the command that starts Codex, instead of the `codex` on `PATH`.
    #[must_use]
    pub fn program(mut self, program: CommandLine) -> Self {
        self.launcher.line = program;
        Self { catalog: OnceCell::new(), ..self }
    }

    /// Sets the model.
    #[must_use]
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// Sets the base URL of the Responses API that Codex calls, such as `http://localhost:11434/v1`.
    ///
    /// The key is taken from `CODEX_API_KEY`, or else from `OPENAI_API_KEY`. If neither is set, no key is
    /// sent.
    #[must_use]
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self { endpoint: Some(url.into()), ..self }
    }

    /// Sets the model's reasoning effort.
    #[must_use]
    pub fn effort(self, effort: Effort) -> Self {
        Self { effort: Some(effort), ..self }
    }

    /// Sets the size of the model's context window, so that larger changes are split to fit. The default is
    /// 200,000 tokens.
    #[must_use]
    pub fn context_tokens(mut self, tokens: u64) -> Self {
        self.launcher.context_tokens = Some(tokens);
        self
    }

    /// Sets how long Codex may print nothing before it is stopped. The default is ten minutes.
    #[must_use]
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.launcher.idle_timeout = timeout;
        self
    }

    /// Checks that Codex supports the required flags, and returns its built-in model catalog as JSON. The
    /// catalog is edited to remove the tools that no flag can disable.
    async fn catalog(&self) -> Result<&String, ReviewerError> {
        let read = async || {
            let flags = [&FLAGS[..], &["--config", "--disable", "--output-schema"]].concat();
            self.launcher.require_flags(&["exec", "--help"], flags).await?;
            let bundled = self.launcher.probe(&["debug", "models", "--bundled"]).await?;
            let mut catalog: Catalog = serde_json::from_str(&bundled).map_err(|error| {
                ReviewerError::Failed(format!(
                    "Codex's list of models cannot be read; try another version: {error}"
                ))
            })?;
            for model in &mut catalog.models {
                model.retain(|field, _| field != "tool_mode" && field != "multi_agent_version");
                model.insert("apply_patch_tool_type".into(), Value::Null);
                model.insert("experimental_supported_tools".into(), json!([]));
                model.insert("supports_search_tool".into(), false.into());
            }
            Ok(json!(catalog).to_string())
        };
        self.catalog.get_or_try_init(read).await
    }

    /// Writes the catalog and the answer's schema to temporary files, and sets the job's arguments for
    /// `request`.
    fn prepare(
        &self,
        launch: &mut Launch<'_>,
        request: &Request,
        catalog: &str,
    ) -> std::io::Result<()> {
        let Launch { job, export, temp_folder } = launch;
        let (catalog_file, schema_file) =
            (temp_folder.join("models.json"), temp_folder.join("answer.json"));
        fs::write(&catalog_file, catalog)?;
        fs::write(&schema_file, crate::schema::to_json(&request.answer_schema()))?;

        let readable =
            [Path::new(":minimal"), export.tree(), &job.folder, &installation_path(&job.program)?]
                .map(|path| format!(r#"{}="read""#, toml_string(path.display())));
        let instructions = format!(
            "The repository's files, as they are after the change, are in {}. Read and search there, and write nothing.",
            export.tree().display()
        );
        let mut settings = SETTINGS.map(String::from).to_vec();
        settings.push(format!("permissions.review.filesystem={{{}}}", readable.join(",")));
        settings.push(format!("model_catalog_json={}", toml_string(catalog_file.display())));
        settings.push(format!("developer_instructions={}", toml_string(instructions)));
        settings.extend(
            self.effort.map(|effort| format!("model_reasoning_effort={}", toml_string(effort))),
        );
        if let Some(url) = &self.endpoint {
            let key = ["CODEX_API_KEY", "OPENAI_API_KEY"]
                .into_iter()
                .find(|name| job.environment.get(name).is_some());
            let key = key.map(|name| format!(",env_key={}", toml_string(name))).unwrap_or_default();
            let provider =
                r#"name="review",wire_api="responses",request_max_retries=3,stream_max_retries=1"#;
            settings.push(format!(
                "model_providers.review={{{provider},base_url={}{key}}}",
                toml_string(url)
            ));
            settings.push(r#"model_provider="review""#.into());
        }

        job.args(["exec"].into_iter().chain(FLAGS));
        job.args(settings.iter().flat_map(|setting| ["--config", setting]));
        job.args(DISABLED_FEATURES.into_iter().flat_map(|feature| ["--disable", feature]));
        job.args(self.model.iter().map(|model| format!("--model={model}")));
        job.args([Path::new("--output-schema"), &schema_file, Path::new("-")]);
        Ok(())
    }
}

impl Codex {
    /// Returns whether `events` is the event stream of a finished turn that shows no forbidden action, such
    /// as a file edit.
    ///
    /// This function is public only for the fuzz targets.
    #[doc(hidden)]
    pub fn accepts(request: &Request, events: &str) -> bool {
        let mut stream = Stream::new(request);
        events.lines().all(|line| stream.observe(line).is_ok()) && stream.is_complete
    }
}

#[async_trait]
impl Reviewer for Codex {
    fn profile(&self) -> Profile {
        self.launcher.agent_profile(
            "codex",
            self.model.as_deref(),
            self.endpoint.as_deref(),
            self.effort,
        )
    }

    async fn attest(&self) -> Result<Attestation, ReviewerError> {
        self.catalog().await.map(|_| Attestation::Unattested)
    }

    async fn review(&self, request: &Request) -> Result<Reply, ReviewerError> {
        let catalog = self.catalog().await?;
        let run = async |mut launch: Launch<'_>| {
            self.prepare(&mut launch, request, catalog).map_err(|error| {
                ReviewerError::Failed(format!("could not prepare Codex's launch: {error}"))
            })?;
            let mut stream = Stream::new(request);
            let exit = launch
                .job
                .lines(request.prompt().to_string().as_bytes(), |line| stream.observe(line))
                .await?;
            stream.finish(&exit, &launch)
        };
        self.launcher.review(request, run).await
    }
}

/// Returns the path of Codex's installation. The sandbox must be able to read it, because Codex starts its
/// own binary again inside the sandbox.
fn installation_path(program: &Path) -> std::io::Result<PathBuf> {
    let real = fs::canonicalize(program)?;
    // In an npm installation, the launcher and the package with the binary are both in the `@openai` folder.
    let is_package =
        |folder: &&Path| folder.ends_with("@openai") || folder.join("codex-package.json").is_file();
    Ok(real.ancestors().find(is_package).unwrap_or(&real).into())
}

/// Quotes `text` as a TOML string. JSON's escape sequences are also valid in TOML.
fn toml_string(text: impl ToString) -> String {
    Value::from(text.to_string()).to_string()
}

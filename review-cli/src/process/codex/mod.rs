//! Codex, with as little as it can be left with: a shell in a read-only sandbox.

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

const FLAGS: [&str; 6] = [
    "--json",
    "--ephemeral",
    "--ignore-user-config",
    "--ignore-rules",
    "--strict-config",
    "--skip-git-repo-check",
];
const SETTINGS: [&str; 13] = [
    r#"approval_policy="never""#,
    // Disabling the `multi_agent` feature leaves `spawn_agent` in place.
    "agents.enabled=false",
    r#"web_search="disabled""#,
    "project_doc_max_bytes=0",
    "skills.include_instructions=false",
    "skills.bundled.enabled=false",
    "tools.experimental_request_user_input.enabled=false",
    // Keeps the API key out of the shell.
    r#"shell_environment_policy.inherit="core""#,
    r#"default_permissions="review""#,
    "analytics.enabled=false",
    "feedback.enabled=false",
    "check_for_update_on_startup=false",
    r#"otel.metrics_exporter="none""#,
];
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

/// Codex as a reviewer, started in an empty folder and allowed to read an [`Export`](super::Export).
///
/// It is unattested: its events show neither the tools that were offered nor every call.
#[derive(Debug)]
pub struct Codex {
    launcher: Launcher,
    model: Option<String>,
    endpoint: Option<String>,
    effort: Option<Effort>,
    catalog: OnceCell<String>,
}

/// Codex's description of its models, which decides the tools that each gets.
#[derive(Deserialize, Serialize)]
struct Catalog {
    models: Vec<Map<String, Value>>,
}

impl Codex {
    /// The `codex` in `PATH`, signed in as `environment` has it.
    pub fn new(environment: Environment) -> Self {
        let launcher = Launcher::new(CommandLine::new("codex"), environment);
        Self { launcher, model: None, endpoint: None, effort: None, catalog: OnceCell::new() }
    }

    /// Runs this copy of Codex.
    #[must_use]
    pub fn program(mut self, program: CommandLine) -> Self {
        self.launcher.line = program;
        Self { catalog: OnceCell::new(), ..self }
    }

    /// Asks for this model.
    #[must_use]
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// Points Codex at the Responses API under `url`, such as `http://localhost:11434/v1`. The key
    /// is `CODEX_API_KEY`, else `OPENAI_API_KEY`, else none.
    #[must_use]
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self { endpoint: Some(url.into()), ..self }
    }

    /// Sets how hard the model thinks.
    #[must_use]
    pub fn effort(self, effort: Effort) -> Self {
        Self { effort: Some(effort), ..self }
    }

    /// Stops Codex once it has printed nothing for this long, in place of ten minutes.
    #[must_use]
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.launcher.idle_timeout = timeout;
        self
    }

    /// Checks the program, and returns its own catalog without the tools that no flag removes.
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
            [Path::new(":minimal"), export.tree(), &job.folder, &installation(&job.program)?]
                .map(|path| format!(r#"{}="read""#, quoted(path.display())));
        let whereabouts = format!(
            "The repository's files, as they are after the change, are in {}. Read and search there, and write nothing.",
            export.tree().display()
        );
        let mut settings = SETTINGS.map(String::from).to_vec();
        settings.push(format!("permissions.review.filesystem={{{}}}", readable.join(",")));
        settings.push(format!("model_catalog_json={}", quoted(catalog_file.display())));
        settings.push(format!("developer_instructions={}", quoted(whereabouts)));
        settings
            .extend(self.effort.map(|effort| format!("model_reasoning_effort={}", quoted(effort))));
        if let Some(url) = &self.endpoint {
            let key = ["CODEX_API_KEY", "OPENAI_API_KEY"]
                .into_iter()
                .find(|name| job.environment.get(name).is_some());
            let key = key.map(|name| format!(",env_key={}", quoted(name))).unwrap_or_default();
            let provider =
                r#"name="review",wire_api="responses",request_max_retries=3,stream_max_retries=1"#;
            settings.push(format!(
                "model_providers.review={{{provider},base_url={}{key}}}",
                quoted(url)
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

// The fuzz targets' way in, and no part of the API.
impl Codex {
    /// Whether `events` are the record of a finished turn that shows no misconduct.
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

/// What the sandbox has to read of Codex itself, which it starts again inside.
fn installation(program: &Path) -> std::io::Result<PathBuf> {
    let real = fs::canonicalize(program)?;
    // npm's launcher and the package that holds the binary share the scope's folder.
    let is_package =
        |folder: &&Path| folder.ends_with("@openai") || folder.join("codex-package.json").is_file();
    Ok(real.ancestors().find(is_package).unwrap_or(&real).into())
}

/// A TOML string. JSON's escapes are TOML's too.
fn quoted(text: impl ToString) -> String {
    Value::from(text.to_string()).to_string()
}

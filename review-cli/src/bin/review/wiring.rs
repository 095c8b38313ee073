//! Turns the operator's settings into a [`Review`].

use std::{path::Path, sync::Arc, time::Duration};

use review_cli::{
    RecordingFolder, TokioTimer,
    endpoint::{Anthropic, OpenAi},
    process::{Claude, Codex, Command, Environment},
};
use review_core::{
    Review, Settings,
    change::Document,
    flow::Gate,
    reviewer::{Reviewer, ToolLoop},
    source::Source,
};

use crate::{
    Failure,
    args::ReviewerKind,
    config::{Config, read_text, variable},
    progress::Progress,
};

const MAX_DOCUMENT_BYTES: u64 = 256 << 10;

/// Calls each builder method whose value is set.
macro_rules! with {
    ($builder:expr, $($method:ident: $value:expr),* $(,)?) => {{
        let builder = $builder;
        $(let builder = match $value {
            Some(value) => builder.$method(value),
            None => builder,
        };)*
        builder
    }};
}
pub(crate) use with;

impl Config {
    pub(crate) fn review(
        &self,
        source: impl Source + 'static,
        settings: Settings,
    ) -> Result<Review, Failure> {
        Ok(with!(Review::new(source, TokioTimer::new()).settings(settings),
            reviewer: self.reviewer()?,
            observer: Progress::on_a_terminal(),
            record: self.options.record.as_ref().map(RecordingFolder::new),
            replay: self.options.replay.as_ref().map(RecordingFolder::new),
        ))
    }

    pub(crate) fn gate(&self) -> Gate {
        Gate::new().rules(self.severity_rules.clone())
    }

    pub(crate) fn settings(&self) -> Result<Settings, Failure> {
        let options = &self.options;
        let mut settings = Settings::default();
        macro_rules! take {
            ($($name:ident),*) => { $(settings.$name = options.$name.unwrap_or(settings.$name);)* };
        }
        take!(
            guidance_mode,
            fail_on,
            max_diff_bytes,
            max_parts,
            max_convention_bytes,
            max_tokens,
            concurrency,
            allow_partial,
            verify
        );
        settings.guidance = options.guidance.clone().unwrap_or_default();
        settings.timeout = options.timeout.map_or(settings.timeout, Duration::from_secs);
        settings.request_changes_threshold = options.request_changes_threshold;
        settings.excluded_paths.clone_from(&options.excluded_paths);
        settings.excluded_labels.clone_from(&options.excluded_labels);
        settings.excluded_authors.clone_from(&options.excluded_authors);
        settings.context =
            options.context.iter().map(|file| document(file)).collect::<Result<_, _>>()?;
        Ok(settings)
    }

    /// The named reviewer; `None` for the built-in checks. Nothing is detected or guessed.
    pub(crate) fn reviewer(&self) -> Result<Option<Arc<dyn Reviewer>>, Failure> {
        let options = &self.options;
        if options.reviewer.is_none()
            && (options.command.is_some() || options.endpoint.is_some() || options.model.is_some())
        {
            return Err("--command, --endpoint and --model need --reviewer: command, openai, anthropic, claude or codex".into());
        }
        let kind = options.reviewer.unwrap_or_default();
        let needs = |what: &str| format!("--reviewer {kind} needs {what}");
        let idle_timeout = options.idle_timeout.map(Duration::from_secs);
        macro_rules! endpoint {
            ($model:ident, $key:literal) => {{
                let (name, key) = (options.model.clone().ok_or(needs("--model NAME"))?, variable($key)?);
                let model = match (&options.endpoint, &key) {
                    (Some(url), _) => $model::new(name)?.endpoint(url)?,
                    (None, Some(_)) => $model::new(name)?,
                    (None, None) => return Err(needs(concat!($key, ", or the --endpoint of a server that takes no key")).into()),
                };
                Arc::new(ToolLoop::new(with!(model.proxy_from_environment(),
                    api_key: key,
                    context_tokens: options.context_tokens,
                    max_output_tokens: options.max_output_tokens,
                    concurrency: options.concurrency,
                )))
            }};
        }
        macro_rules! agent {
            ($agent:ident) => {
                Arc::new(with!($agent::new(Environment::inherit()),
                    program: options.command.clone(),
                    model: &options.model,
                    endpoint: &options.endpoint,
                    idle_timeout: idle_timeout,
                ))
            };
        }
        Ok(Some(match kind {
            ReviewerKind::Checks => return Ok(None),
            ReviewerKind::Command => {
                let line = options.command.clone().ok_or(needs("--command CMD"))?;
                Arc::new(
                    with!(Command::new(line, Environment::inherit()), idle_timeout: idle_timeout),
                )
            }
            ReviewerKind::Openai => endpoint!(OpenAi, "OPENAI_API_KEY"),
            ReviewerKind::Anthropic => endpoint!(Anthropic, "ANTHROPIC_API_KEY"),
            ReviewerKind::Claude => agent!(Claude),
            ReviewerKind::Codex => agent!(Codex),
        }))
    }
}

/// Named without its folder, which must not reach a prompt or a manifest.
fn document(file: &Path) -> Result<Document, Failure> {
    Ok(Document::new(
        file.file_name().unwrap_or_default().to_string_lossy(),
        read_text(file, MAX_DOCUMENT_BYTES)?,
    ))
}

//! Creates reviewers from the operator's settings. A reviewer is never auto-detected.

use std::{sync::Arc, time::Duration};

use review_core::reviewer::{Reviewer, ToolLoop};

use super::{Config, Error, ReviewerKind, ReviewerOptions, credentials::Credentials};
use crate::{
    endpoint::{Anthropic, OpenAi},
    process::{Claude, Codex, Command, Environment},
};

impl Config {
    /// Creates the reviewer that `options` describe. Returns `None` if only the built-in checks are to run.
    pub(crate) fn reviewer(
        &self,
        options: &ReviewerOptions,
    ) -> Result<Option<Arc<dyn Reviewer>>, Error> {
        options.validate()?;
        let kind = options.kind();
        let missing_option = |what: &str| format!("--reviewer {kind} needs {what}");
        let idle_timeout = options.idle_timeout.map(Duration::from_secs);
        // An estimate sends nothing, and the built-in checks need no key.
        let credentials = match self.estimate_only || kind == ReviewerKind::Checks {
            true => Credentials::default(),
            false => Credentials::of(options)?,
        };
        if !self.allows_http() && !self.estimate_only {
            credentials.require_encryption(options)?;
        }
        // Creates a reviewer that calls a model's HTTP API. `$name` names its key variables in an error.
        macro_rules! endpoint {
            ($model:ident, $name:literal $(, $method:ident: $value:expr)*) => {{
                let mut model = $model::new(options.model.clone().ok_or(missing_option("--model NAME"))?)?;
                match &options.endpoint {
                    Some(url) => model = model.endpoint(url)?,
                    None if credentials.has_key() || !options.header.is_empty() || self.estimate_only => {}
                    None => return Err(missing_option(concat!($name, ", or the --endpoint of a server that takes no key")).into()),
                }
                for header in &options.header {
                    // The error must not quote the header, because its value is a secret.
                    let (name, value) = header.split_once(':').ok_or("--header takes 'NAME: VALUE'")?;
                    model = model.header(name, value)?;
                }
                if self.allows_http() {
                    model = model.allow_http();
                }
                Arc::new(ToolLoop::new(with!(model.proxy_from_environment(),
                    api_key: credentials.key,
                    effort: options.effort,
                    idle_timeout: idle_timeout,
                    context_tokens: options.context_tokens,
                    max_output_tokens: options.max_output_tokens,
                    concurrency: self.options.concurrency,
                    $($method: $value,)*
                )))
            }};
        }
        // Creates a reviewer that runs Claude Code or Codex.
        macro_rules! agent {
            ($agent:ident $(, $method:ident: $value:expr)*) => {
                Arc::new(with!($agent::new(credentials.environment(kind)),
                    program: options.command.clone(),
                    model: &options.model,
                    endpoint: &options.endpoint,
                    effort: options.effort,
                    idle_timeout: idle_timeout,
                    context_tokens: options.context_tokens,
                    $($method: $value,)*
                ))
            };
        }
        Ok(Some(match kind {
            ReviewerKind::Checks => return Ok(None),
            ReviewerKind::Command => {
                let line = options.command.clone().ok_or(missing_option("--command CMD"))?;
                Arc::new(with!(Command::new(line, Environment::inherit()),
                    idle_timeout: idle_timeout,
                    context_tokens: options.context_tokens,
                ))
            }
            ReviewerKind::Openai => endpoint!(OpenAi, "OPENAI_API_KEY", api: options.api),
            ReviewerKind::Anthropic => {
                endpoint!(Anthropic, "ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN", auth_token: credentials.auth_token)
            }
            ReviewerKind::Claude => agent!(Claude, max_output_tokens: options.max_output_tokens),
            ReviewerKind::Codex => agent!(Codex),
        }))
    }

    /// Creates a reviewer for each role, such as the verifier, that has its own settings in the configuration
    /// file, and whose name is `wanted`.
    pub(crate) fn role_reviewers(
        &self,
        wanted: fn(&str) -> bool,
    ) -> Result<Vec<RoleReviewer<'_>>, Error> {
        let mut reviewers = Vec::new();
        for (role, layer) in self.roles.iter().filter(|(role, _)| wanted(role)) {
            let mut options = self.options.reviewer.clone();
            if options.reviewer.is_none() {
                return Err("roles needs a --reviewer for the other roles".into());
            }
            // With `--reviewer checks`, no code may leave the machine, so the role settings are ignored.
            if options.reviewer == Some(ReviewerKind::Checks) {
                break;
            }
            options.overlay(layer)?;
            let reviewer =
                self.reviewer(&options).map_err(|error| format!("roles: {role}: {error}"))?;
            let reviewer = reviewer
                .ok_or(format!("roles: {role}: a role needs a model, and checks has none"))?;
            reviewers.push(RoleReviewer { role, options, reviewer });
        }
        Ok(reviewers)
    }

    /// Returns a warning for each option that is set for the main reviewer or for a role, and that this
    /// reviewer cannot use.
    pub(crate) fn unused_reviewer_options(&self) -> Vec<String> {
        let main = &self.options.reviewer;
        let mut warnings = main.unused();
        for (role, layer) in self.roles.iter().filter(|_| main.kind() != ReviewerKind::Checks) {
            let mut options = main.clone();
            if options.overlay(layer).is_ok() {
                let own = options.unused().into_iter().filter(|it| !main.unused().contains(it));
                warnings.extend(own.map(|warning| format!("roles: {role}: {warning}")));
            }
        }
        warnings
    }
}

/// A role, such as the verifier, that is configured with its own reviewer.
pub(crate) struct RoleReviewer<'a> {
    /// The name of the role.
    pub(crate) role: &'a str,
    /// The role's settings, including the settings inherited from the main reviewer.
    pub(crate) options: ReviewerOptions,
    /// The reviewer that was created from `options`.
    pub(crate) reviewer: Arc<dyn Reviewer>,
}

/// An option that is set, and that the selected reviewer cannot use.
struct Inapplicable {
    /// Whether the option is an error, and not only the subject of a warning.
    is_error: bool,
    message: String,
}

impl ReviewerOptions {
    fn kind(&self) -> ReviewerKind {
        self.reviewer.unwrap_or_default()
    }

    /// Fails if an option is set that shows a mistake in the choice of the reviewer.
    fn validate(&self) -> Result<(), Error> {
        if self.reviewer.is_none()
            && (self.command.is_some() || self.endpoint.is_some() || self.model.is_some())
        {
            return Err("--command, --endpoint and --model need --reviewer: command, openai, anthropic, claude or codex".into());
        }
        self.inapplicable().find(|it| it.is_error).map_or(Ok(()), |it| Err(it.message.into()))
    }

    /// Returns a warning for each option that the reviewer ignores. Returns none if the options are invalid,
    /// because the error then says what to correct.
    fn unused(&self) -> Vec<String> {
        self.inapplicable().filter(|_| self.validate().is_ok()).map(|it| it.message).collect()
    }

    fn inapplicable(&self) -> impl Iterator<Item = Inapplicable> {
        use ReviewerKind::{Anthropic, Checks, Claude, Codex, Command, Openai};
        let kind = self.kind();
        let is_endpoint = matches!(kind, Openai | Anthropic);
        let is_model = is_endpoint || matches!(kind, Claude | Codex);
        // Each row has a flag, whether the flag is set, and whether this reviewer uses it.
        let refused = [
            ("--api", self.api.is_some(), kind == Openai),
            ("--header", !self.header.is_empty(), is_endpoint),
            ("--api-key-env", self.api_key_env.is_some(), is_model),
            ("--effort", self.effort.is_some(), is_model),
        ];
        // Existing configurations may set these options for any reviewer, so they cannot become errors.
        let tolerated = [
            ("--command", self.command.is_some(), matches!(kind, Command | Claude | Codex)),
            ("--endpoint", self.endpoint.is_some(), is_model),
            ("--model", self.model.is_some(), is_model),
            ("--context-tokens", self.context_tokens.is_some(), kind != Checks),
            (
                "--max-output-tokens",
                self.max_output_tokens.is_some(),
                is_endpoint || kind == Claude,
            ),
        ];
        let rows = refused.map(|row| (row, kind != Checks)).into_iter();
        rows.chain(tolerated.map(|row| (row, false))).filter_map(
            move |((flag, is_set, is_used), is_error)| {
                let message = || format!("{flag} does not apply to --reviewer {kind}");
                (is_set && !is_used).then(|| Inapplicable { is_error, message: message() })
            },
        )
    }
}

//! Turns the operator's settings into reviewers. Nothing is detected or guessed.

use std::{sync::Arc, time::Duration};

use review_core::reviewer::{Reviewer, ToolLoop};

use super::{Config, Error, ReviewerKind, ReviewerOptions, credentials::Credentials};
use crate::{
    endpoint::{Anthropic, OpenAi},
    process::{Claude, Codex, Command, Environment},
};

impl Config {
    /// The reviewer that `options` name; `None` for the built-in checks.
    pub(crate) fn reviewer(
        &self,
        options: &ReviewerOptions,
    ) -> Result<Option<Arc<dyn Reviewer>>, Error> {
        options.check()?;
        let kind = options.reviewer.unwrap_or_default();
        let needs = |what: &str| format!("--reviewer {kind} needs {what}");
        let idle_timeout = options.idle_timeout.map(Duration::from_secs);
        // An estimate sends nothing, and the built-in checks need no key.
        let credentials = match self.estimates || kind == ReviewerKind::Checks {
            true => Credentials::default(),
            false => Credentials::of(options)?,
        };
        if !self.allows_http() && !self.estimates {
            credentials.require_encryption(options)?;
        }
        macro_rules! endpoint {
            ($model:ident, $name:literal $(, $method:ident: $value:expr)*) => {{
                let mut model = $model::new(options.model.clone().ok_or(needs("--model NAME"))?)?;
                match &options.endpoint {
                    Some(url) => model = model.endpoint(url)?,
                    None if credentials.has_key() || !options.header.is_empty() || self.estimates => {}
                    None => return Err(needs(concat!($name, ", or the --endpoint of a server that takes no key")).into()),
                }
                for header in &options.header {
                    // The error must not repeat it: it holds a secret.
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
        macro_rules! agent {
            ($agent:ident) => {
                Arc::new(with!($agent::new(credentials.environment(kind)),
                    program: options.command.clone(),
                    model: &options.model,
                    endpoint: &options.endpoint,
                    effort: options.effort,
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
            ReviewerKind::Openai => endpoint!(OpenAi, "OPENAI_API_KEY", api: options.api),
            ReviewerKind::Anthropic => {
                endpoint!(Anthropic, "ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN", auth_token: credentials.auth_token)
            }
            ReviewerKind::Claude => agent!(Claude),
            ReviewerKind::Codex => agent!(Codex),
        }))
    }

    /// The roles that have a reviewer of their own, each with its settings and that reviewer.
    pub(crate) fn role_reviewers(&self) -> Result<Vec<RoleReviewer<'_>>, Error> {
        let mut reviewers = Vec::new();
        for (role, layer) in &self.roles {
            let mut options = self.options.reviewer.clone();
            if options.reviewer.is_none() {
                return Err("roles needs a --reviewer for the other roles".into());
            }
            // With `--reviewer checks`, nothing leaves the machine.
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
}

/// A role that has a reviewer of its own.
pub(crate) struct RoleReviewer<'a> {
    /// Its name.
    pub(crate) role: &'a str,
    /// Its settings, with those that it inherits.
    pub(crate) options: ReviewerOptions,
    /// What they make.
    pub(crate) reviewer: Arc<dyn Reviewer>,
}

impl ReviewerOptions {
    /// Fails on a setting that the named reviewer would ignore.
    fn check(&self) -> Result<(), Error> {
        use ReviewerKind::{Anthropic, Checks, Command, Openai};
        let kind = self.reviewer.unwrap_or_default();
        if self.reviewer.is_none()
            && (self.command.is_some() || self.endpoint.is_some() || self.model.is_some())
        {
            return Err("--command, --endpoint and --model need --reviewer: command, openai, anthropic, claude or codex".into());
        }
        let ignored = [
            ("--api", self.api.is_some() && kind != Openai),
            ("--header", !self.header.is_empty() && !matches!(kind, Openai | Anthropic)),
            ("--api-key-env", self.api_key_env.is_some() && kind == Command),
            ("--effort", self.effort.is_some() && kind == Command),
        ];
        match ignored.into_iter().find(|(_, is_ignored)| *is_ignored && kind != Checks) {
            Some((flag, _)) => Err(format!("{flag} does not apply to --reviewer {kind}").into()),
            None => Ok(()),
        }
    }
}

//! Decides which credentials a reviewer gets.

use reqwest::Url;
use review_github::http;

use super::{Error, ReviewerKind, ReviewerOptions, files::variable};
use crate::process::Environment;

/// The dummy API key that Claude Code gets when a role has its own endpoint but no key. Without any key,
/// Claude Code would send its stored login to the endpoint.
const PLACEHOLDER_KEY: &str = "no-key";
/// The name prefixes of the environment variables that Claude Code and Codex authenticate with.
const AGENT_CREDENTIAL_PREFIXES: [&str; 7] = [
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_CUSTOM_HEADERS",
    "CLAUDE_CODE_OAUTH_",
    "CODEX_ACCESS_TOKEN",
    "CODEX_API_KEY",
    "OPENAI_API_KEY",
];

/// The credentials of one reviewer. This type does not implement `Debug`, because it contains secrets.
#[derive(Default)]
pub(super) struct Credentials {
    pub(super) key: Option<String>,
    /// A bearer token from `ANTHROPIC_AUTH_TOKEN`. Only the `anthropic` reviewer uses it.
    pub(super) auth_token: Option<String>,
    /// Whether Claude Code or Codex may use the user's own credentials: those in this process's environment,
    /// and the login that the program has stored.
    is_inherited: bool,
}

impl Credentials {
    /// Reads the key from the variable that `options.api_key_env` names. If that option is not set, reads the
    /// provider's usual variables, such as `OPENAI_API_KEY`. The usual variables are not read for a role
    /// (such as the verifier) that is configured with its own endpoint.
    pub(super) fn of(options: &ReviewerOptions) -> Result<Self, Error> {
        if let Some(name) = &options.api_key_env {
            return Ok(Self { key: Some(key_from_variable(name)?), ..Self::default() });
        } else if options.has_own_endpoint {
            return Ok(Self::default());
        }
        let (key, auth_token) = match options.reviewer.unwrap_or_default() {
            ReviewerKind::Openai => (variable("OPENAI_API_KEY")?, None),
            ReviewerKind::Codex => {
                (variable("CODEX_API_KEY")?.or(variable("OPENAI_API_KEY")?), None)
            }
            ReviewerKind::Anthropic => {
                let key = variable("ANTHROPIC_API_KEY")?;
                // If both a key and a token are set, send the token only to a custom endpoint. Such a token
                // is meant for a proxy, and Anthropic's own API would reject it.
                let should_send_token = key.is_none() || options.endpoint.is_some();
                (key, variable("ANTHROPIC_AUTH_TOKEN")?.filter(|_| should_send_token))
            }
            _ => (None, None),
        };
        Ok(Self { key, auth_token, is_inherited: true })
    }

    pub(super) fn has_key(&self) -> bool {
        self.key.is_some() || self.auth_token.is_some()
    }

    /// Fails if a credential would cross a network unencrypted.
    pub(super) fn require_encryption(&self, options: &ReviewerOptions) -> Result<(), Error> {
        let (endpoint, may_use_login) =
            match (options.reviewer.unwrap_or_default(), &options.endpoint) {
                (ReviewerKind::Checks | ReviewerKind::Command, _) => return Ok(()),
                (ReviewerKind::Claude, None) => (variable("ANTHROPIC_BASE_URL")?, true),
                (ReviewerKind::Codex, None) => (variable("OPENAI_BASE_URL")?, true),
                (kind, endpoint) => {
                    (endpoint.clone(), kind == ReviewerKind::Claude && self.is_inherited)
                }
            };
        let Some(url) = endpoint.and_then(|url| Url::parse(&url).ok()).filter(http::is_unencrypted)
        else {
            return Ok(());
        };
        if self.has_key()
            || may_use_login
            || !options.header.is_empty()
            || http::may_hold_credential(&url)
        {
            return Err(format!(
                "{} is plain HTTP, which would expose its key; use HTTPS, give it no key, or allow plain HTTP",
                url.origin().ascii_serialization()
            )
            .into());
        }
        Ok(())
    }

    /// Returns the environment for running Claude Code or Codex, in which the agent finds these credentials
    /// and no others.
    pub(super) fn environment(&self, kind: ReviewerKind) -> Environment {
        if self.is_inherited {
            return Environment::inherit();
        }
        let is_credential =
            |name: &str| AGENT_CREDENTIAL_PREFIXES.iter().any(|it| name.starts_with(it));
        let environment = Environment::inherit().without(is_credential);
        match (kind, self.key.as_deref()) {
            (ReviewerKind::Claude, key) => {
                environment.with("ANTHROPIC_API_KEY", key.unwrap_or(PLACEHOLDER_KEY))
            }
            (_, Some(key)) => environment.with("CODEX_API_KEY", key),
            (_, None) => environment,
        }
    }
}

fn key_from_variable(name: &str) -> Result<String, Error> {
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') && !name.is_empty();
    let key = if is_name { variable(name)? } else { None };
    // Users may pass the key itself instead of a variable's name by mistake. So the error quotes `name` only
    // if it looks like a typical variable name.
    let is_upper_case_name = is_name && !name.contains(char::is_lowercase);
    key.filter(|key| !key.trim().is_empty()).ok_or_else(|| match is_upper_case_name {
        true => format!("api_key_env names {name}, which is not set").into(),
        false => {
            "api_key_env must be the name of a variable that is set, and not the key itself".into()
        }
    })
}

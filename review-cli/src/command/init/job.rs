//! Helpers shared by the GitHub, GitLab and Gitea CI files that `review init` writes.

use std::path::Path;

use clap::{ArgMatches, Args as _};
use reqwest::Url;
use review_github::http;

use crate::app::{Config, Options, ReviewerKind};

use super::secrets::may_hold_secret;
use crate::command::{
    create::create,
    exit::{Exit, Failure},
    output,
    unused::is_flag,
};

/// Stands in for the repository and commit that `review` is installed from, until the user fills them in.
pub(super) const RELEASE_PLACEHOLDER: &str = "OWNER/REPO@COMMIT";
/// The setup step that is printed if the written CI file still has placeholders for the release to install.
pub(super) const SET_RELEASE_STEP: &str =
    "Replace OWNER/REPO and COMMIT in it with where `review` itself is, and a release's commit.";
/// The path of the GitLab job's file.
pub(super) const GITLAB_FILE: &str = ".gitlab/review.yml";
/// The name of the CI secret that contains the endpoint's URL, when the URL is not safe to commit.
pub(super) const ENDPOINT_SECRET: &str = "REVIEW_ENDPOINT";
/// The endpoint that is used until [`ENDPOINT_SECRET`] is set. It is not a valid URL, so the job fails
/// without sending anything.
pub(super) const ENDPOINT_PLACEHOLDER: &str = "REVIEW_ENDPOINT-is-not-set";

/// Returns whether the endpoint's URL may contain a key, in which case the URL must come from a CI secret.
pub(super) fn has_secret_endpoint(config: &Config) -> bool {
    config.options.reviewer.endpoint.as_ref().is_some_and(|url| may_hold_secret(url, true))
}

/// Returns the kind of reviewer for a CI job, and the name of the variable that contains its API key.
pub(super) fn reviewer(config: &Config) -> Result<(ReviewerKind, Option<&'static str>), Failure> {
    let kind = config.options.reviewer.reviewer.unwrap_or(ReviewerKind::Anthropic);
    let key = match kind {
        ReviewerKind::Anthropic => Some("ANTHROPIC_API_KEY"),
        ReviewerKind::Openai => Some("OPENAI_API_KEY"),
        ReviewerKind::Checks => None,
        _ => {
            return Err(format!(
                "a runner has no `{kind}` to review with: use --reviewer anthropic, openai or checks"
            )
            .into());
        }
    };
    Ok((kind, key))
}

/// Returns the settings that a job gets besides its reviewer, model and endpoint, by their names in the
/// configuration file.
pub(super) fn settings(config: &Config) -> impl Iterator<Item = (&'static str, String)> {
    let options = &config.options.reviewer;
    let api = options.api.filter(|_| options.reviewer == Some(ReviewerKind::Openai));
    let of_the_model = [
        ("api", api.map(|api| api.to_string())),
        ("effort", options.effort.map(|effort| effort.to_string())),
        ("context_tokens", options.context_tokens.map(|tokens| tokens.to_string())),
        ("max_output_tokens", options.max_output_tokens.map(|tokens| tokens.to_string())),
    ];
    let settings = of_the_model.into_iter().filter(|_| has_model(config));
    let allow_http = ("allow_http", config.allows_http().then(|| "true".into()));
    settings.chain([allow_http]).filter_map(|(name, value)| Some((name, value?)))
}

/// Returns the [`settings`] as the YAML entries of environment variables.
pub(super) fn variables(config: &Config) -> impl Iterator<Item = String> {
    settings(config).map(|(name, value)| format!("REVIEW_{}: \"{value}\"", name.to_uppercase()))
}

/// Warns about each of the `flags` that the job does not get. `is_github` says whether the job is for GitHub.
pub(super) fn warn_of_unwritten_flags(flags: &ArgMatches, is_github: bool, config: &Config) {
    let is_written = |id: &str| match id {
        "reviewer" | "allow_http" => true,
        "model" | "endpoint" => has_model(config),
        "github_app" => is_github,
        _ => settings(config).any(|(name, _)| name == id),
    };
    for option in Options::augment_args(clap::Command::new("review")).get_arguments() {
        let (id, flag) = (option.get_id().as_str(), option.get_long().unwrap_or_default());
        if is_flag(flags, id) && !is_written(id) {
            output::warn(format!(
                "--{flag} is not written into the CI file; if the job needs it, add it there"
            ));
        }
    }
}

/// Returns the setup step for an endpoint that the job probably cannot use as it is. The step does not quote
/// the URL, which may hold a key.
pub(super) fn endpoint_step(config: &Config) -> Option<String> {
    let endpoint = config.options.reviewer.endpoint.as_ref().filter(|_| has_model(config))?;
    let url = Url::parse(endpoint).ok()?;
    if http::is_loopback(&url) {
        Some("Make sure that the job can reach the model. The endpoint is on localhost, which in a job means the job's own machine or container. Unless the model runs there, delete the file, and run this again with another --endpoint.".into())
    } else if http::is_unencrypted(&url) && !config.allows_http() {
        Some("Decide whether the model's server needs a key. The endpoint is plain HTTP, so the job refuses to send it one. If the server needs no key, skip the next step. Otherwise delete the file, and run this again with an HTTPS endpoint or with --allow-http.".into())
    } else {
        None
    }
}

fn has_model(config: &Config) -> bool {
    config.options.reviewer.reviewer != Some(ReviewerKind::Checks)
}

/// Returns the `OWNER/REPO@COMMIT` from which the CI job installs `review`. This is `named` if given, or else
/// the release that this binary was built from.
pub(super) fn release(named: Option<&str>) -> Option<&str> {
    named.or(option_env!("REVIEW_RELEASE_ACTION"))
}

/// Returns `template` with its `cargo install` line pointing at `release`.
pub(super) fn with_release(template: &str, release: Option<&str>) -> Result<String, Failure> {
    let (repository, commit) =
        workflow_safe_value("action", release.unwrap_or(RELEASE_PLACEHOLDER))?
            .split_once('@')
            .ok_or(format!("--action must be like {RELEASE_PLACEHOLDER}"))?;
    Ok(template.replace("OWNER/REPO' --rev 'COMMIT", &format!("{repository}' --rev '{commit}")))
}

/// Writes `file`, and prints the remaining setup `steps`. Fails if the file exists with different content.
pub(super) fn write(
    file: &Path,
    content: &str,
    steps: impl IntoIterator<Item = Option<String>>,
) -> Exit {
    let name = file.display();
    if !create(file, content)? && std::fs::read(file).ok().as_deref() != Some(content.as_bytes()) {
        return Err(
            format!("{name} exists, and was left alone. Move it away, and run this again").into()
        );
    }
    let steps =
        steps.into_iter().flatten().zip(1..).map(|(step, number)| format!("  {number}. {step}\n"));
    output::print(format!("Wrote {name}. An admin has to:\n{}", String::from_iter(steps)))
}

/// Returns `value` if it is safe to put in a workflow file. Fails if `value` may contain a secret, or has
/// characters that YAML or the CI system would interpret.
pub(super) fn workflow_safe_value<'a>(name: &str, value: &'a str) -> Result<&'a str, Failure> {
    if may_hold_secret(value, true) {
        return Err(format!("--{name} may hold a secret, which a workflow must not hold").into());
    }
    let is_plain = value.starts_with(char::is_alphanumeric)
        && !value.ends_with(':')
        && value.chars().all(|c| c.is_alphanumeric() || "-_./:@+=?&%".contains(c));
    is_plain
        .then_some(value)
        .ok_or(format!("the value of --{name} cannot go into a workflow; use only letters, digits and -_./:@+=?&%").into())
}

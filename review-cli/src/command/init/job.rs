//! What the CI files of `review init` have in common.

use std::path::Path;

use crate::app::{Config, ReviewerKind};

use super::{create::create, secrets::may_hold_secret};
use crate::command::{
    exit::{Exit, Failure},
    output,
};

pub(super) const UNKNOWN_RELEASE: &str = "OWNER/REPO@COMMIT";
pub(super) const NAME_THE_RELEASE: &str =
    "Replace OWNER/REPO and COMMIT in it with where `review` itself is, and a release's commit.";
/// Where the GitLab job is written.
pub(super) const GITLAB_FILE: &str = ".gitlab/review.yml";
/// The CI system's secret that holds an endpoint which cannot be written into a file.
pub(super) const ENDPOINT_SECRET: &str = "REVIEW_ENDPOINT";
/// Stands in for that secret until it is set. It is no URL, so the job fails and sends nothing.
pub(super) const MISSING_ENDPOINT: &str = "REVIEW_ENDPOINT-is-not-set";

/// Whether the endpoint's URL may hold a key, so that it must come from the CI system's secrets.
pub(super) fn has_secret_endpoint(config: &Config) -> bool {
    config.options.reviewer.endpoint.as_ref().is_some_and(|url| may_hold_secret(url, true))
}

/// The reviewer, and the variable that holds its key.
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

/// This project's repository and commit: those `named`, else the release that this binary is.
pub(super) fn release(named: Option<&str>) -> Option<&str> {
    named.or(option_env!("REVIEW_RELEASE_ACTION"))
}

/// Returns `template` with its `cargo install` line pointing at `release`.
pub(super) fn installing(template: &str, release: Option<&str>) -> Result<String, Failure> {
    let (repository, commit) = plain("action", release.unwrap_or(UNKNOWN_RELEASE))?
        .split_once('@')
        .ok_or(format!("--action must be like {UNKNOWN_RELEASE}"))?;
    Ok(template.replace("OWNER/REPO' --rev 'COMMIT", &format!("{repository}' --rev '{commit}")))
}

/// Writes `file`, and lists the `steps` that are left.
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

/// `value`, if it is only text to both YAML and a CI system.
pub(super) fn plain<'a>(name: &str, value: &'a str) -> Result<&'a str, Failure> {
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

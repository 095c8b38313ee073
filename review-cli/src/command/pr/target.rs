//! Determines which pull request `review pr` reviews, and which forge hosts it.

use std::sync::Arc;

use crate::{
    app::{Config, MAX_EVENT_BYTES, read_text, variable},
    forge::{Kind, SetupError, Site},
    git::Repository,
    github::origin,
};
use review_core::{
    change::CommitId,
    publish::{Forge, MergeGate},
    source::Source,
};
use review_github::{PullRequestId, webhook::Event};

use crate::command::{args::PrArgs, exit::Failure};

const NO_PULL_REQUEST_ERROR: &str =
    "name the pull request, by its number, as OWNER/REPO#N or by its URL";

/// The pull request to review.
pub(super) struct Target {
    pub(super) source: Arc<dyn Source>,
    pub(super) forge: Arc<dyn Forge>,
    pub(super) trigger: Trigger,
    /// The same object as `source`, if this run decides whether the pull request can be merged.
    pub(super) merge_gate: Option<Arc<MergeGate>>,
}

/// The event that started the CI job. The default value means that no CI event selected the pull request.
#[derive(Default)]
pub(super) struct Trigger {
    /// The commit that the CI job's result is attached to.
    pub(super) head: Option<CommitId>,
    /// Whether a comment started the job.
    pub(super) is_comment: bool,
    /// Whether that comment is one that a review posted.
    pub(super) is_own_comment: bool,
}

impl Target {
    pub(super) fn find(
        args: &PrArgs,
        local_repository: Option<&Repository>,
        config: &Config,
    ) -> Result<Self, Failure> {
        let target = match config.site(args.pull_request.as_deref())? {
            Some(site) => Self::on_site(site, args, local_repository, config)?,
            None => Self::on_github(args, local_repository, config)?,
        };
        target.with_merge_gate(args, config)
    }

    /// Wraps the source in a [`MergeGate`] if this run's exit code or check run decides whether the pull
    /// request can be merged. The wrapper keeps a review that is still running, or that was skipped, from
    /// counting as a pass.
    fn with_merge_gate(self, args: &PrArgs, config: &Config) -> Result<Self, Failure> {
        // A job that a comment starts is not attached to any commit of the pull request, so it cannot block a
        // merge.
        if self.trigger.is_comment {
            return Ok(self);
        }
        let check = args.check_run.as_deref().filter(|_| args.post);
        // GitLab cannot require an individual check, so there the job's exit code always decides.
        let exit_code_decides_merge = is_any_set(&["GITLAB_CI", "CI_MERGE_REQUEST_IID"])?
            || (check.is_none() && is_any_set(&["CI", "GITHUB_EVENT_NAME"])?);
        let (source, forge) = (Arc::clone(&self.source), Arc::clone(&self.forge));
        let gate = match check {
            _ if exit_code_decides_merge => MergeGate::by_exit_code(source, forge),
            Some(name) if !config.estimate_only => MergeGate::by_check(source, forge, name),
            _ => return Ok(self),
        };
        let gate = Arc::new(gate);
        Ok(Self { source: gate.clone(), merge_gate: Some(gate), ..self })
    }

    fn on_github(
        args: &PrArgs,
        local_repository: Option<&Repository>,
        config: &Config,
    ) -> Result<Self, Failure> {
        let auth = config.github_credentials()?;
        if args.post && auth.is_none() {
            return Err(
                "--post needs credentials: set GITHUB_TOKEN or GH_TOKEN, or name a --github-app"
                    .into(),
            );
        }
        let github = config.github(auth)?;
        let origin = || Some(origin(local_repository?, &github)?.to_string());
        let (name, trigger) = match &args.pull_request {
            Some(name) => (qualified_name(name, "GitHub", origin)?, Trigger::default()),
            None => actions_event()?,
        };
        let id: PullRequestId = name.parse()?;
        if let Some(host) = id.host().filter(|host| !github.serves(host)) {
            return Err(format!(
                "the pull request is on {host}: name that site's API with --github-api"
            )
            .into());
        }
        let pull_request = github.pull_request(id).earlier_accounts(earlier_accounts(args)?);
        let source = Arc::new(config.tree_cache()?.source(pull_request.clone()));
        Ok(Self { source, forge: Arc::new(pull_request), trigger, merge_gate: None })
    }

    /// Finds the pull request on a GitLab or Gitea `site`.
    fn on_site(
        site: Site,
        args: &PrArgs,
        local_repository: Option<&Repository>,
        config: &Config,
    ) -> Result<Self, Failure> {
        let kind = site.kind();
        if args.post && !site.has_token() {
            let name = kind.to_string().to_uppercase();
            return Err(format!("--post needs credentials: set {name}_TOKEN").into());
        }
        let origin = || site.repository(&local_repository?.origin_url()?);
        let (name, trigger) = match &args.pull_request {
            Some(name) => (qualified_name(name, &kind.to_string(), origin)?, Trigger::default()),
            None if kind == Kind::Gitlab => gitlab_pipeline()?,
            None => actions_event()?,
        };
        let site = site.earlier_accounts(earlier_accounts(args)?);
        let forge =
            site.pull_request(&name, config.tree_cache()?).map_err(|error| match error {
                SetupError::OtherSite(_) => {
                    format!("{error}: name its site's API with --forge-api")
                }
                _ => error.to_string(),
            })?;
        Ok(Self { source: Arc::new(Arc::clone(&forge)), forge, trigger, merge_gate: None })
    }
}

fn is_any_set(variables: &[&str]) -> Result<bool, Failure> {
    let values = variables.iter().map(|name| variable(name)).collect::<Result<Vec<_>, _>>()?;
    Ok(values.iter().any(Option::is_some))
}

/// Returns the accounts that posted this tool's reviews before the current account did. They come from
/// `--earlier-account`, or else from `REVIEW_EARLIER_ACCOUNT`, which has one login on each line.
fn earlier_accounts(args: &PrArgs) -> Result<Vec<String>, Failure> {
    if !args.earlier_accounts.is_empty() {
        return Ok(args.earlier_accounts.clone());
    }
    let logins = variable("REVIEW_EARLIER_ACCOUNT")?.unwrap_or_default();
    Ok(logins.split_whitespace().map(Into::into).collect())
}

/// Expands a bare pull request number to `OWNER/REPO#N`, using the repository of the `origin` remote. Any
/// other name is returned unchanged.
fn qualified_name(
    name: &str,
    forge: &str,
    origin: impl FnOnce() -> Option<String>,
) -> Result<String, Failure> {
    let Ok(number) = name.trim_start_matches(['#', '!']).parse::<u32>() else {
        return Ok(name.into());
    };
    let repository = origin().ok_or(format!(
        "a number needs a clone whose origin is on the {forge} site in use; name another site with \
         --forge-api or --github-api, or name the pull request as OWNER/REPO#{number}"
    ))?;
    Ok(format!("{repository}#{number}"))
}

/// Reads the pull request from the event that started an Actions workflow. Gitea and Forgejo use GitHub's
/// event format.
fn actions_event() -> Result<(String, Trigger), Failure> {
    let (Some(name), Some(file)) = (variable("GITHUB_EVENT_NAME")?, variable("GITHUB_EVENT_PATH")?)
    else {
        return Err(NO_PULL_REQUEST_ERROR.into());
    };
    let event = Event::parse(&name, read_text(file.as_ref(), MAX_EVENT_BYTES)?.as_bytes())?;
    let Event { pull_request, head, is_own_comment, .. } = event
        .ok_or(format!("the {name} event is not about a pull request; name one as OWNER/REPO#N"))?;
    Ok((
        pull_request.to_string(),
        Trigger { head, is_comment: name.ends_with("_comment"), is_own_comment },
    ))
}

/// Reads the merge request from the variables of a GitLab pipeline.
fn gitlab_pipeline() -> Result<(String, Trigger), Failure> {
    let project = variable("CI_MERGE_REQUEST_PROJECT_PATH")?;
    let (project, number) = project
        .zip(variable("CI_MERGE_REQUEST_IID")?)
        .ok_or("this is no merge request's pipeline; name one as GROUP/PROJECT!N or by its URL")?;
    // In a merged-results pipeline, `CI_COMMIT_SHA` is a merge commit that GitLab created, and
    // `CI_MERGE_REQUEST_SOURCE_BRANCH_SHA` is the merge request's real head.
    let head = variable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA")?.or(variable("CI_COMMIT_SHA")?);
    let head = head.map(|head| head.parse()).transpose()?;
    Ok((format!("{project}!{number}"), Trigger { head, ..Trigger::default() }))
}

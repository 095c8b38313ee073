//! Which pull request `review pr` is about, and on which forge.

use std::sync::Arc;

use crate::{
    app::{Config, read_text, variable},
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

/// GitHub's own limit for a payload.
const MAX_EVENT_BYTES: u64 = 25 << 20;
const UNNAMED: &str = "name the pull request, by its number, as OWNER/REPO#N or by its URL";

pub(super) struct Target {
    pub(super) source: Arc<dyn Source>,
    pub(super) forge: Arc<dyn Forge>,
    pub(super) trigger: Trigger,
}

/// What started the CI job, if one did.
#[derive(Default)]
pub(super) struct Trigger {
    /// The commit that the job's result stands for.
    pub(super) head: Option<CommitId>,
    pub(super) is_comment: bool,
}

impl Target {
    pub(super) fn find(
        args: &PrArgs,
        here: Option<&Repository>,
        config: &Config,
    ) -> Result<Self, Failure> {
        let target = match config.site(args.pull_request.as_deref())? {
            Some(site) => Self::on_site(site, args, here, config)?,
            None => Self::on_github(args, here, config)?,
        };
        target.guarding_the_merge(args, config)
    }

    /// Wraps the source in a [`MergeGate`] if this run's exit code or its check can decide a merge.
    fn guarding_the_merge(self, args: &PrArgs, config: &Config) -> Result<Self, Failure> {
        // The job that a comment starts belongs to no commit of the pull request.
        if self.trigger.is_comment {
            return Ok(self);
        }
        let check = args.check_run.as_deref().filter(|_| args.post);
        // On GitLab a check cannot be required by itself, so the job's result always counts.
        let job_decides = is_any_set(&["GITLAB_CI", "CI_MERGE_REQUEST_IID"])?
            || (check.is_none() && is_any_set(&["CI", "GITHUB_EVENT_NAME"])?);
        let (source, forge) = (Arc::clone(&self.source), Arc::clone(&self.forge));
        let gate = match check {
            _ if job_decides => MergeGate::by_exit_code(source, forge),
            Some(name) if !config.estimates => MergeGate::by_check(source, forge, name),
            _ => return Ok(self),
        };
        Ok(Self { source: Arc::new(gate), ..self })
    }

    fn on_github(
        args: &PrArgs,
        here: Option<&Repository>,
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
        let origin = || Some(origin(here?, &github)?.to_string());
        let (name, trigger) = match &args.pull_request {
            Some(name) => (in_full(name, "GitHub", origin)?, Trigger::default()),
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
        Ok(Self { source, forge: Arc::new(pull_request), trigger })
    }

    fn on_site(
        site: Site,
        args: &PrArgs,
        here: Option<&Repository>,
        config: &Config,
    ) -> Result<Self, Failure> {
        let kind = site.kind();
        if args.post && !site.has_token() {
            let name = kind.to_string().to_uppercase();
            return Err(format!("--post needs credentials: set {name}_TOKEN").into());
        }
        let origin = || site.repository(&here?.origin_url()?);
        let (name, trigger) = match &args.pull_request {
            Some(name) => (in_full(name, &kind.to_string(), origin)?, Trigger::default()),
            None if kind == Kind::Gitlab => pipeline()?,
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
        Ok(Self { source: Arc::new(Arc::clone(&forge)), forge, trigger })
    }
}

fn is_any_set(variables: &[&str]) -> Result<bool, Failure> {
    let values = variables.iter().map(|name| variable(name)).collect::<Result<Vec<_>, _>>()?;
    Ok(values.iter().any(Option::is_some))
}

/// The logins of `--earlier-account`, else those in `REVIEW_EARLIER_ACCOUNT`, one on each line.
fn earlier_accounts(args: &PrArgs) -> Result<Vec<String>, Failure> {
    if !args.earlier_accounts.is_empty() {
        return Ok(args.earlier_accounts.clone());
    }
    let logins = variable("REVIEW_EARLIER_ACCOUNT")?.unwrap_or_default();
    Ok(logins.split_whitespace().map(Into::into).collect())
}

/// A bare number is a pull request of `origin`.
fn in_full(
    name: &str,
    forge: &str,
    origin: impl FnOnce() -> Option<String>,
) -> Result<String, Failure> {
    let Ok(number) = name.trim_start_matches(['#', '!']).parse::<u32>() else {
        return Ok(name.into());
    };
    let repository = origin().ok_or(format!(
        "a number needs a clone whose origin is on the {forge} site in use; name it as OWNER/REPO#{number}"
    ))?;
    Ok(format!("{repository}#{number}"))
}

/// The pull request of a workflow's event. Gitea's and Forgejo's have the form of GitHub's.
fn actions_event() -> Result<(String, Trigger), Failure> {
    let (Some(name), Some(file)) = (variable("GITHUB_EVENT_NAME")?, variable("GITHUB_EVENT_PATH")?)
    else {
        return Err(UNNAMED.into());
    };
    let event = Event::parse(&name, read_text(file.as_ref(), MAX_EVENT_BYTES)?.as_bytes())?;
    let Event { pull_request, head, .. } = event
        .ok_or(format!("the {name} event is not about a pull request; name one as OWNER/REPO#N"))?;
    Ok((pull_request.to_string(), Trigger { head, is_comment: name.ends_with("_comment") }))
}

fn pipeline() -> Result<(String, Trigger), Failure> {
    let project = variable("CI_MERGE_REQUEST_PROJECT_PATH")?;
    let (project, number) = project
        .zip(variable("CI_MERGE_REQUEST_IID")?)
        .ok_or("this is no merge request's pipeline; name one as GROUP/PROJECT!N or by its URL")?;
    // A merged-results pipeline runs on a commit of GitLab's making, and names the head beside it.
    let head = variable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA")?.or(variable("CI_COMMIT_SHA")?);
    let head = head.map(|head| head.parse()).transpose()?;
    Ok((format!("{project}!{number}"), Trigger { head, is_comment: false }))
}

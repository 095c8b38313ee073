//! Turns the operator's settings into a forge's client. A pull request's URL can say which kind
//! of forge is meant, and never where a token goes.

use review_github::{Auth, GitHub, PullRequestId};

use super::{
    Config, Error, ForgeKind, Options,
    files::{read_text, user_folder, variable},
};
use crate::forge::{Kind, Site, TreeCache};

const MAX_KEY_BYTES: u64 = 64 << 10;

impl Config {
    /// The GitLab or Gitea that the pull request `name` is on, or that of the CI job. `None` for GitHub.
    pub(crate) fn site(&self, name: Option<&str>) -> Result<Option<Site>, Error> {
        let job = job()?;
        let Some(kind) = self.forge_kind(name, job.as_ref().map(|(kind, _)| *kind))? else {
            return Ok(None);
        };
        let Options { forge, forge_api, .. } = &self.options;
        let named = forge_api.clone().filter(|api| Kind::of_api(api).is_none_or(|of| of == kind));
        let api = named
            .or(job.filter(|(of, _)| *of == kind).and_then(|(_, api)| api))
            .or((*forge == Some(ForgeKind::Gitlab) && forge_api.is_none())
                .then(|| "https://gitlab.com".into()));
        let (token, version) = (token_name(kind), if kind == Kind::Gitlab { 4 } else { 1 });
        let api = api.ok_or(format!(
            "name {kind}'s API, as in --forge-api https://HOST/api/v{version}; {token} goes nowhere else"
        ))?;
        let token = variable(token)?.filter(|token| !token.trim().is_empty());
        let site = Site::new(kind, &api)?.proxy_from_environment();
        let site = if self.allows_http() { site.allow_http() } else { site };
        Ok(Some(with!(site, token: token.as_deref())))
    }

    fn forge_kind(&self, name: Option<&str>, job: Option<Kind>) -> Result<Option<Kind>, Error> {
        let Options { forge, forge_api, .. } = &self.options;
        let on_github = name.and_then(|name| name.parse::<PullRequestId>().ok());
        let is_on_github = on_github.is_some_and(|id| id.host().is_some());
        let by_api = forge_api.as_deref().map(Kind::of_api);
        Ok(match (forge, by_api, name.and_then(Kind::of_pull_request)) {
            (Some(ForgeKind::Github), ..) => None,
            (Some(ForgeKind::Gitlab), ..) => Some(Kind::Gitlab),
            (Some(ForgeKind::Gitea), ..) => Some(Kind::Gitea),
            (None, Some(None), _) => return Err("say which --forge is at --forge-api".into()),
            (None, ..) if is_on_github => None,
            (None, by_api, by_name) => by_name
                .or(by_api.flatten())
                .or(job)
                .or_else(|| name.is_some_and(|name| name.contains('!')).then_some(Kind::Gitlab)),
        })
    }

    /// The configured App's credentials, else a token from the environment.
    pub(crate) fn github_credentials(&self) -> Result<Option<Auth>, Error> {
        match (&self.options.github_app, &self.options.github_app_key) {
            // This error repeats no path, because the key itself is easily given in its place.
            (Some(_), Some(key)) if !key.exists() => {
                Err("--github-app-key must be the path of the App's PEM file, and no file is there"
                    .into())
            }
            (Some(id), Some(key)) => Ok(Some(Auth::app(id, &read_text(key, MAX_KEY_BYTES)?)?)),
            (None, None) => {
                Ok(variable("GITHUB_TOKEN")?.or(variable("GH_TOKEN")?).map(Auth::token))
            }
            _ => Err("--github-app and --github-app-key go together".into()),
        }
    }

    /// A client for the configured GitHub. It is anonymous without `auth`.
    pub(crate) fn github(&self, auth: Option<Auth>) -> Result<GitHub, Error> {
        let builder =
            GitHub::builder(auth.unwrap_or_else(Auth::anonymous)).proxy_from_environment();
        let builder = if self.allows_http() { builder.allow_http() } else { builder };
        let Options { github_api, forge, forge_api, .. } = &self.options;
        let named = forge_api.clone().filter(|_| *forge == Some(ForgeKind::Github));
        let api = github_api.clone().or(named).or(variable("GITHUB_API_URL")?);
        Ok(with!(builder, api_url: api, login: &self.options.github_login).build()?)
    }

    /// Where pull requests' trees are kept.
    pub(crate) fn tree_cache(&self) -> Result<TreeCache, Error> {
        let default =
            user_folder("XDG_CACHE_HOME", ".cache").map(|folder| folder.join("review/trees"));
        let folder = self
            .options
            .cache_dir
            .clone()
            .or(default)
            .ok_or("there is no home folder: name a --cache-dir")?;
        Ok(with!(TreeCache::new(folder), max_bytes: self.options.cache_max_bytes))
    }
}

fn token_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Gitlab => "GITLAB_TOKEN",
        Kind::Gitea => "GITEA_TOKEN",
    }
}

/// The forge whose CI job this is, and its API. Gitea's runner uses GitHub's names.
fn job() -> Result<Option<(Kind, Option<String>)>, Error> {
    let either = |first, second| Ok::<_, Error>(variable(first)?.or(variable(second)?));
    Ok(if either("GITLAB_CI", "CI_MERGE_REQUEST_IID")?.is_some() {
        Some((Kind::Gitlab, either("CI_API_V4_URL", "CI_SERVER_URL")?))
    } else if either("GITEA_ACTIONS", "FORGEJO_ACTIONS")?.is_some() {
        Some((Kind::Gitea, either("GITHUB_API_URL", "GITHUB_SERVER_URL")?))
    } else {
        None
    })
}

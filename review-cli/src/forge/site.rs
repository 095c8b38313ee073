//! A forge's server, and the names of its pull requests.

use std::{fmt, time::Duration};

use reqwest::Url;
use review_core::publish::Limits;
use secrecy::SecretString;

use super::{PullRequest, TreeCache, api::Api};
use crate::http;

/// The software that a [`Site`] runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// GitLab.
    #[cfg(feature = "gitlab")]
    Gitlab,
    /// Gitea or Forgejo.
    #[cfg(feature = "gitea")]
    Gitea,
}

/// One server, and the token for it. Nothing else is ever sent that token.
#[derive(Clone)]
#[must_use]
pub struct Site {
    pub(super) kind: Kind,
    /// Where its pages and repositories are, without a final slash.
    pub(super) root: String,
    pub(super) token: Option<SecretString>,
    pub(super) pause: Duration,
    pub(super) allows_proxy: bool,
}

/// Why a site or a pull request cannot be named that way.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The API's URL is not HTTP, or has more than a host and a path.
    #[error("{0}'s API must be a URL like https://HOST{path}, with no credentials or query", path = .0.dialect().api)]
    BadApi(Kind),
    /// It is neither a short name nor a pull request's URL.
    #[error("{0} names a request as OWNER/REPO{sign}N or https://HOST/OWNER/REPO{page}N", sign = .0.dialect().sign, page = .0.dialect().page)]
    BadName(Kind),
    /// The URL is not on this site, which is given.
    #[error("the pull request is not on {0}")]
    OtherSite(String),
}

/// How a forge spells things.
pub(super) struct Dialect {
    pub(super) name: &'static str,
    pub(super) api: &'static str,
    /// What stands between a repository and a number, in a name and in a URL.
    pub(super) sign: char,
    page: &'static str,
    has_subgroups: bool,
}

impl Kind {
    const ALL: &[Self] = &[
        #[cfg(feature = "gitlab")]
        Self::Gitlab,
        #[cfg(feature = "gitea")]
        Self::Gitea,
    ];

    /// The kind whose API `url` is, by the end of its path.
    pub fn of_api(url: &str) -> Option<Self> {
        let url = url.trim().trim_end_matches('/');
        Self::ALL.iter().copied().find(|kind| url.ends_with(kind.dialect().api))
    }

    /// The kind that has pull requests at a `url` like this.
    pub fn of_pull_request(url: &str) -> Option<Self> {
        let url = Url::parse(url.trim()).ok()?;
        Self::ALL.iter().copied().find(|kind| kind.split_page(url.path()).is_some())
    }

    pub(super) fn dialect(self) -> Dialect {
        match self {
            #[cfg(feature = "gitlab")]
            Self::Gitlab => Dialect {
                name: "GitLab",
                api: "/api/v4",
                sign: '!',
                page: "/-/merge_requests/",
                has_subgroups: true,
            },
            #[cfg(feature = "gitea")]
            Self::Gitea => Dialect {
                name: "Gitea",
                api: "/api/v1",
                sign: '#',
                page: "/pulls/",
                has_subgroups: false,
            },
        }
    }

    /// What stands before the number in a pull request's `path`, and the number. A tab may follow it.
    fn split_page(self, path: &str) -> Option<(&str, u32)> {
        let page = self.dialect().page;
        let mut starts =
            (0..path.len()).rev().filter(|&at| path.as_bytes()[at..].starts_with(page.as_bytes()));
        starts
            .find_map(|at| Some((&path[..at], number(path[at + page.len()..].split('/').next()?)?)))
    }

    fn is_repository(self, path: &str) -> bool {
        let is_name = |name: &str| {
            !matches!(name, "" | "." | "..")
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        let depth = path.split('/').count();
        path.split('/').all(is_name) && (depth == 2 || depth > 2 && self.dialect().has_subgroups)
    }
}

impl Site {
    /// The server whose API is at `url`, which may be under a sub-path. The site's own URL will do too.
    pub fn new(kind: Kind, url: &str) -> Result<Self, SetupError> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && (url.username(), url.password(), url.query()) == ("", None, None)
        };
        let url = Url::parse(url.trim()).ok().filter(is_plain).ok_or(SetupError::BadApi(kind))?;
        let address = http::address(&url);
        let address = address.trim_end_matches('/');
        let root = address.strip_suffix(kind.dialect().api).unwrap_or(address).into();
        Ok(Self { kind, root, token: None, pause: Limits::default().pause, allows_proxy: false })
    }

    /// Signs in with `token`. Without one, it can read a public pull request's code, and no more.
    pub fn token(self, token: &str) -> Self {
        Self { token: Some(token.trim().into()), ..self }
    }

    /// The unit of every wait that the server does not dictate. Default: a second.
    pub fn pause(self, pause: Duration) -> Self {
        Self { pause, ..self }
    }

    /// Obeys `HTTPS_PROXY` and its kin for the API, as git does for the code.
    pub fn proxy_from_environment(self) -> Self {
        Self { allows_proxy: true, ..self }
    }

    /// The software that it runs.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Whether it signs in.
    pub fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// Whether the token would cross a network unencrypted.
    pub fn is_exposed(&self) -> bool {
        self.token.is_some() && self.root.starts_with("http:") && !self.is_local()
    }

    /// The pull request called `name`: `OWNER/REPO#N`, `GROUP/PROJECT!N`, or its URL on this site.
    /// Nothing is fetched yet.
    pub fn pull_request(&self, name: &str, cache: TreeCache) -> Result<PullRequest, SetupError> {
        let (name, bad_name) = (name.trim(), SetupError::BadName(self.kind));
        let url = Url::parse(name).ok();
        let (repository, number) = match &url {
            Some(url) => {
                let (path, number) = self.kind.split_page(url.path()).ok_or(bad_name.clone())?;
                let repository = self.repository_at(url.host_str().unwrap_or_default(), path);
                (repository.ok_or(SetupError::OtherSite(self.root.clone()))?, number)
            }
            None => {
                let (repository, digits) = name.split_once(['#', '!']).ok_or(bad_name.clone())?;
                (repository, number(digits).ok_or(bad_name.clone())?)
            }
        };
        if !self.kind.is_repository(repository) {
            return Err(bad_name);
        }
        Ok(PullRequest::new(Api::new(self.clone(), repository.into(), number), cache))
    }

    /// What the repository that git knows as `remote` is called, if it is on this site.
    pub fn repository(&self, remote: &str) -> Option<String> {
        let url = gix::Url::try_from(remote).ok()?;
        let path = str::from_utf8(&url.path).ok()?.trim_end_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path);
        let repository = match url.scheme {
            // SSH knows nothing of a sub-path.
            gix::url::Scheme::Ssh => self.is_on(url.host()?).then(|| path.trim_start_matches('/')),
            _ => self.repository_at(url.host()?, path),
        };
        repository.filter(|path| self.kind.is_repository(path)).map(Into::into)
    }

    fn repository_at<'a>(&self, host: &str, path: &'a str) -> Option<&'a str> {
        let root = Url::parse(&self.root).ok().filter(|_| self.is_on(host))?;
        path.strip_prefix(root.path().trim_end_matches('/'))?.strip_prefix('/')
    }

    /// A server on this machine is taken to stand in for any, as a tunnel does.
    fn is_on(&self, host: &str) -> bool {
        self.is_local() || self.host().eq_ignore_ascii_case(host)
    }

    fn is_local(&self) -> bool {
        http::is_this_machine(&self.host())
    }

    fn host(&self) -> String {
        Url::parse(&self.root)
            .ok()
            .and_then(|url| url.host_str().map(Into::into))
            .unwrap_or_default()
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.dialect().name)
    }
}

impl fmt::Debug for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Site({} at {})", self.kind, self.root)
    }
}

fn number(digits: &str) -> Option<u32> {
    digits.parse().ok().filter(|&number| number > 0)
}

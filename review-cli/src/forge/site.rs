//! A forge's server, and the names of its pull requests.

use std::{fmt, sync::Arc, time::Duration};

use reqwest::Url;
use review_core::publish::{Forge, Limits};
use review_github::http::{self, Rest};
use secrecy::SecretString;

use super::{Kind, TreeCache, api::Api, checkout::Checkout, kind::number};

/// One server, and the token for it. Nothing else is ever sent that token.
#[derive(Clone)]
#[must_use]
pub struct Site {
    kind: Kind,
    /// Where its pages and repositories are.
    root: Url,
    token: Option<SecretString>,
    pause: Duration,
    allows_proxy: bool,
    allows_http: bool,
    earlier_accounts: Vec<String>,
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
    /// The token would cross a network unencrypted, and [`Site::allow_http`] was not called.
    #[error(
        "{0}'s API is plain HTTP, which would expose its token; use HTTPS, or allow plain HTTP"
    )]
    PlainHttp(Kind),
}

impl Site {
    /// The server whose API is at `url`, which may be under a sub-path. The site's own URL will do too.
    pub fn new(kind: Kind, url: &str) -> Result<Self, SetupError> {
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https")
                && (url.username(), url.password(), url.query()) == ("", None, None)
        };
        let mut root =
            Url::parse(url.trim()).ok().filter(is_plain).ok_or(SetupError::BadApi(kind))?;
        let path = root.path().trim_end_matches('/').to_owned();
        root.set_path(path.strip_suffix(kind.dialect().api).unwrap_or(&path));
        let pause = Limits::default().pause;
        Ok(Self {
            kind,
            root,
            token: None,
            pause,
            allows_proxy: false,
            allows_http: false,
            earlier_accounts: Vec::new(),
        })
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

    /// Sends the token to another machine over plain HTTP, where anyone on the network can read it.
    pub fn allow_http(self) -> Self {
        Self { allows_http: true, ..self }
    }

    /// Names the `logins` that reviews were posted as before. Their open findings then count even if
    /// those accounts no longer have write access.
    pub fn earlier_accounts(self, logins: Vec<String>) -> Self {
        Self { earlier_accounts: logins, ..self }
    }

    /// The software that it runs.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Whether it signs in.
    pub(crate) fn has_token(&self) -> bool {
        self.token.is_some()
    }

    /// Whether the token would cross a network unencrypted.
    pub fn is_exposed(&self) -> bool {
        self.token.is_some() && http::is_unencrypted(&self.root)
    }

    /// The pull request called `name`: `OWNER/REPO#N`, `GROUP/PROJECT!N`, or its URL on this site.
    /// Nothing is fetched yet.
    pub fn pull_request(&self, name: &str, cache: TreeCache) -> Result<Arc<dyn Forge>, SetupError> {
        // Both the API and git get the token from here.
        if self.is_exposed() && !self.allows_http {
            return Err(SetupError::PlainHttp(self.kind));
        }
        let (name, bad_name) = (name.trim(), SetupError::BadName(self.kind));
        let url = Url::parse(name).ok();
        let (repository, number) = match &url {
            Some(url) => {
                let (path, number) = self.kind.split_page(url.path()).ok_or(bad_name.clone())?;
                let repository = self.repository_at(url.host_str().unwrap_or_default(), path);
                (repository.ok_or(SetupError::OtherSite(self.address()))?, number)
            }
            None => {
                let (repository, digits) = name.split_once(['#', '!']).ok_or(bad_name.clone())?;
                (repository, number(digits).ok_or(bad_name.clone())?)
            }
        };
        if !self.kind.is_repository(repository) {
            return Err(bad_name);
        }
        let (api, checkout) = (self.api(repository, number), Checkout::new(cache));
        Ok(match self.kind {
            #[cfg(feature = "gitlab")]
            Kind::Gitlab => Arc::new(super::gitlab::Gitlab::new(api, checkout)),
            #[cfg(feature = "gitea")]
            Kind::Gitea => Arc::new(super::gitea::Gitea::new(api, checkout)),
        })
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

    fn api(&self, repository: &str, number: u32) -> Api {
        let (dialect, mut limits, mut base) =
            (self.kind.dialect(), Limits::default(), self.root.clone());
        (limits.name, limits.pause, limits.starts_checks) = (dialect.name, self.pause, true);
        base.set_path(&format!("{}{}", self.root.path().trim_end_matches('/'), dialect.api));
        Api {
            rest: Arc::new(
                Rest::new(base, limits, self.allows_proxy).allowing_http(self.allows_http),
            ),
            token: self.token.clone(),
            home: format!("{}/{repository}", self.address()),
            repository: repository.into(),
            number,
            earlier_accounts: self.earlier_accounts.clone(),
        }
    }

    fn repository_at<'a>(&self, host: &str, path: &'a str) -> Option<&'a str> {
        let below_root = path.strip_prefix(self.root.path().trim_end_matches('/'))?;
        below_root.strip_prefix('/').filter(|_| self.is_on(host))
    }

    /// A server on this machine is taken to stand in for any, as a tunnel does.
    fn is_on(&self, host: &str) -> bool {
        http::is_loopback(&self.root)
            || self.root.host_str().is_some_and(|own| own.eq_ignore_ascii_case(host))
    }

    fn address(&self) -> String {
        http::address(&self.root).trim_end_matches('/').into()
    }
}

impl fmt::Debug for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Site({} at {})", self.kind, self.address())
    }
}

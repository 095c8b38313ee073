//! Calls to one site about one pull request: the token, failures, pages, and when to try again.

use std::time::Duration;

use base64::{Engine as _, engine::general_purpose::STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{
    Method, Url,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
};
use review_core::{
    publish::{ForgeError, ForgeErrorKind, Limits},
    text,
};
use secrecy::ExposeSecret as _;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use super::{Kind, Site};
use crate::{
    git::fetch::Remote,
    http::{Failure, Http},
};

const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const ATTEMPTS: u32 = 3;
const MAX_MESSAGE_CHARS: usize = 500;
/// A longer list is an error, never a shorter list.
pub(super) const MAX_PAGES: u32 = 200;

pub(super) type Result<T, E = Error> = std::result::Result<T, E>;

pub(super) struct Api {
    pub(super) site: Site,
    pub(super) repository: String,
    pub(super) number: u32,
    http: Http,
}

/// Why a call failed. No variant holds the token.
#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Http(#[from] Failure),
    #[error("{forge} answered {status}: {message}")]
    Status { forge: Kind, status: u16, message: String, retry_after: Option<Duration> },
    #[error("the server's reply cannot be used: {0}")]
    Unexpected(String),
    /// It was not sent, and the kind says what may be instead.
    #[error("{1}")]
    Unfit(ForgeErrorKind, &'static str),
}

impl Api {
    pub(super) fn new(site: Site, repository: String, number: u32) -> Self {
        let mut http = Http::new(IDLE_TIMEOUT);
        http.allows_proxy = site.allows_proxy;
        Self { site, repository, number, http }
    }

    /// The repository's page.
    pub(super) fn home(&self) -> String {
        format!("{}/{}", self.site.root, self.repository)
    }

    /// It is on the site by construction: no reply can say where the token goes.
    pub(super) fn remote(&self) -> Remote {
        let basic = |token| STANDARD.encode(format!("oauth2:{token}"));
        let header = self.token().map(|token| format!("Authorization: Basic {}", basic(token)));
        Remote { url: self.home() + ".git", header }
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.repeatable(Method::GET, path, Value::Null).await
    }

    /// `None` where the server says that there is no such thing.
    pub(super) async fn find<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        self.get(path).await.map(Some).or_else(|error| error.unless(404).map(|()| None))
    }

    /// Every page of the list at `path`, which ends in a query. A page can be short and yet not the last.
    pub(super) async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for page in 1..=MAX_PAGES {
            match self.get::<Vec<T>>(&format!("{path}&page={page}")).await? {
                page if page.is_empty() => return Ok(items),
                page => items.extend(page),
            }
        }
        Err(Error::too_many_pages())
    }

    /// A write that does no harm if it is made twice.
    pub(super) async fn write(&self, method: Method, path: &str, body: Value) -> Result<()> {
        self.repeatable::<IgnoredAny>(method, path, body).await.map(drop)
    }

    /// A write that is never sent again, whatever happens to it.
    pub(super) async fn post_once(&self, path: &str, body: Value) -> Result<()> {
        self.once::<IgnoredAny>(Method::POST, path, &body).await.map(drop)
    }

    /// A call that does no harm if it is made twice, and so is tried again.
    pub(super) async fn repeatable<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Value,
    ) -> Result<T> {
        let mut attempt = 0;
        loop {
            attempt += 1;
            let error = match self.once(method.clone(), path, &body).await {
                Err(error) if attempt < ATTEMPTS => error,
                result => return result,
            };
            let wait = match error.kind() {
                ForgeErrorKind::RateLimited(wait) if wait <= Limits::default().patience => wait,
                ForgeErrorKind::Unreachable | ForgeErrorKind::Unanswered => {
                    self.site.pause * attempt
                }
                _ => return Err(error),
            };
            tokio::time::sleep(wait).await;
        }
    }

    /// `path` is under the API's own prefix, unless it starts with a slash.
    pub(super) async fn once<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<T> {
        let Site { kind, root, .. } = &self.site;
        let prefix =
            if path.starts_with('/') { String::new() } else { format!("{}/", kind.dialect().api) };
        let url = Url::parse(&format!("{root}{prefix}{path}"));
        let url = url.map_err(|error| Error::Unexpected(error.to_string()))?;
        let json = (!body.is_null()).then(|| body.to_string());
        let mut response = self.http.send(method, url, self.headers()?, json).await?;
        let bytes = response.bytes().await?;
        if response.status.is_success() {
            let json = if bytes.is_empty() { b"null" } else { &bytes[..] };
            return serde_json::from_slice(json)
                .map_err(|error| Error::Unexpected(self.quote(&error.to_string())));
        }
        let said: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let said = ["message", "error_description", "error"].map(|key| &said[key]);
        let message = match said.into_iter().find(|said| !said.is_null()) {
            _ if response.status.is_redirection() => {
                "a redirect, which is not followed; has the site or the repository moved?".into()
            }
            Some(Value::String(said)) => self.quote(said),
            Some(said) => self.quote(&said.to_string()),
            None => response.status.canonical_reason().unwrap_or_default().into(),
        };
        let status = response.status.as_u16();
        let retry_after =
            (status == 429).then(|| response.retry_after.unwrap_or(self.site.pause * 60));
        Err(Error::Status { forge: *kind, status, message, retry_after })
    }

    /// A server's words, made fit for a message.
    pub(super) fn quote(&self, said: &str) -> String {
        let token = self.token().filter(|token| !token.is_empty());
        let said = token.map_or(said.into(), |token| said.replace(token, "[token]"));
        text::cut(&text::visible(&said).replace('\n', " "), MAX_MESSAGE_CHARS).into()
    }

    fn token(&self) -> Option<&str> {
        self.site.token.as_ref().map(|token| token.expose_secret())
    }

    fn headers(&self) -> Result<HeaderMap> {
        let Some(token) = self.token() else { return Ok(HeaderMap::new()) };
        let mut value = HeaderValue::try_from(format!("Bearer {token}"))
            .map_err(|_| Error::refused("the token holds a line break or a control character"))?;
        value.set_sensitive(true);
        Ok(HeaderMap::from_iter([(AUTHORIZATION, value)]))
    }
}

impl Error {
    pub(super) const fn refused(why: &'static str) -> Self {
        Self::Unfit(ForgeErrorKind::Refused, why)
    }

    pub(super) fn too_many_pages() -> Self {
        Self::Unexpected(format!("a list has more than {MAX_PAGES} pages"))
    }

    pub(super) fn status(&self) -> Option<u16> {
        if let Self::Status { status, .. } = self { Some(*status) } else { None }
    }

    /// Fails with this error, unless it has the `expected` status.
    pub(super) fn unless(self, expected: u16) -> Result<()> {
        if self.status() == Some(expected) { Ok(()) } else { Err(self) }
    }

    fn kind(&self) -> ForgeErrorKind {
        match self {
            Self::Http(Failure::Unreachable(_)) => ForgeErrorKind::Unreachable,
            Self::Http(_) | Self::Unexpected(_) => ForgeErrorKind::Unanswered,
            Self::Unfit(kind, _) => *kind,
            Self::Status { retry_after: Some(wait), .. } => ForgeErrorKind::RateLimited(*wait),
            Self::Status { status, message, .. } => match status {
                422 if message.contains("your own pull") => ForgeErrorKind::OwnPullRequest,
                400 | 422 => ForgeErrorKind::Invalid,
                413 => ForgeErrorKind::TooLong,
                409 | 500.. => ForgeErrorKind::Unanswered,
                _ => ForgeErrorKind::Refused,
            },
        }
    }
}

impl From<Error> for ForgeError {
    fn from(error: Error) -> Self {
        Self::new(error.kind(), error)
    }
}

/// `text` as one segment of a path, or one value in a query.
pub(super) fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED).to_string()
}

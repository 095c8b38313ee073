//! Calls to a forge's JSON API: the token, redirects, failures, and when to try again.

use std::time::{Duration, SystemTime};

use reqwest::{
    Method, Url,
    header::{AUTHORIZATION, HeaderMap, HeaderValue},
};
use review_core::{publish::Limits, text};
use secrecy::{ExposeSecret as _, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{
    sync::Mutex,
    time::{Instant, sleep, sleep_until},
};

use super::{Error, Http, Response};

const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_REPLY_BYTES: usize = 64 << 20;
const MAX_MESSAGE_CHARS: usize = 500;
const MAX_REDIRECTS: usize = 5;
const ATTEMPTS: u32 = 3;

/// The API of one server. It sends nothing, and so no token, to any other origin.
pub struct Rest {
    /// The URL that paths start from.
    pub base: Url,
    /// How long to wait between attempts, and for a rate limit.
    pub limits: Limits,
    /// What every call is sent with.
    pub(crate) headers: HeaderMap,
    http: Http,
    next_write: Mutex<Instant>,
}

/// One request. It is tried up to three times, unless it is sent only [`once`](Self::once).
#[must_use]
pub struct Call {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Option<Value>,
    is_paced: bool,
    attempts: u32,
}

/// A successful reply.
pub struct RestResponse {
    pub(crate) bytes: Vec<u8>,
    /// The URL of the next page, from the `Link` header.
    pub(crate) next: Option<String>,
    token: Option<SecretString>,
}

impl Call {
    /// A request with no body.
    pub fn new(method: Method, url: Url) -> Self {
        let headers = HeaderMap::new();
        Self { method, url, headers, body: None, is_paced: false, attempts: ATTEMPTS }
    }

    /// A `GET`.
    pub fn get(url: Url) -> Self {
        Self::new(Method::GET, url)
    }

    /// A request with a JSON `body`.
    pub fn with_body(method: Method, url: Url, body: Value) -> Self {
        Self { body: Some(body), ..Self::new(method, url) }
    }

    /// Never sends it again, whatever happens to it.
    pub fn once(self) -> Self {
        Self { attempts: 1, ..self }
    }

    pub(crate) fn accepting(mut self, media_type: &'static str) -> Self {
        self.headers.insert("accept", HeaderValue::from_static(media_type));
        self
    }

    /// Leaves a pause after the last paced call, as GitHub's secondary limits ask of writes.
    pub(crate) fn paced(self) -> Self {
        Self { is_paced: true, ..self }
    }
}

impl RestResponse {
    /// Reads the body as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(&self.bytes).map_err(|error| self.unexpected(&error.to_string()))
    }

    /// The `data` of a GraphQL reply. Errors come with status 200, and partial data is not used.
    pub fn graphql_data<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let reply: Value = self.json()?;
        if let Some(error) = reply["errors"].get(0) {
            return Err(self.unexpected(error["message"].as_str().unwrap_or("a GraphQL error")));
        }
        T::deserialize(&reply["data"]).map_err(|error| self.unexpected(&error.to_string()))
    }

    fn unexpected(&self, said: &str) -> Error {
        Error::Unexpected(quote(said, self.token.as_ref()))
    }
}

impl Rest {
    /// The API at `base`. Nothing is sent yet.
    pub fn new(base: Url, limits: Limits, allows_proxy: bool) -> Self {
        let mut http = Http::new(IDLE_TIMEOUT, MAX_REPLY_BYTES);
        http.allows_proxy = allows_proxy;
        Self { base, limits, headers: HeaderMap::new(), http, next_write: Instant::now().into() }
    }

    /// Sets whether a token may go over plain HTTP to another machine. By default it may not.
    #[must_use]
    pub fn allowing_http(mut self, allows_http: bool) -> Self {
        self.http.allows_http = allows_http;
        self
    }

    /// `path`, already encoded and with any query, under the API's own prefix.
    pub fn url(&self, path: &str) -> Url {
        let (path, query) =
            path.split_once('?').map_or((path, None), |(path, query)| (path, Some(query)));
        let mut url = self.base.clone();
        url.set_path(&format!("{}/{path}", self.base.path().trim_end_matches('/')));
        url.set_query(query);
        url
    }

    /// The GraphQL endpoint. It lies beside a versioned prefix such as `/api/v3`, not under it.
    pub fn graphql_url(&self) -> Url {
        let is_versioned =
            matches!(self.base.path().trim_end_matches('/').rsplit('/').next(), Some("v3" | "v4"));
        self.url(if is_versioned { "../graphql" } else { "graphql" })
    }

    /// Sends `call`, with `token` as its bearer.
    pub async fn send(
        &self,
        call: &Call,
        token: Option<&SecretString>,
    ) -> Result<RestResponse, Error> {
        let mut failures = 0;
        loop {
            failures += 1;
            let error = match self.attempt(call, token).await {
                Err(error) if error.is_retryable() && failures < call.attempts => error,
                result => return result,
            };
            sleep(self.limits.retry_delay(error.kind(), failures).ok_or(error)?).await;
        }
    }

    async fn attempt(
        &self,
        call: &Call,
        token: Option<&SecretString>,
    ) -> Result<RestResponse, Error> {
        if call.is_paced {
            let mut next_write = self.next_write.lock().await;
            sleep_until(*next_write).await;
            *next_write = Instant::now() + self.limits.pause;
        }
        let mut response = self.follow_redirects(call, token).await?;
        let bytes = response.bytes().await?;
        let is_graphql_limit = call.url == self.graphql_url() && is_graphql_limit(&bytes);
        if response.status.is_success() && !is_graphql_limit {
            let next = response.header("link").and_then(next_page);
            return Ok(RestResponse { next, bytes, token: token.cloned() });
        }
        let message = match reasons(&bytes) {
            _ if response.status.is_redirection() => {
                "a redirect that is not followed; has the site or the repository moved?".into()
            }
            Some(reasons) => reasons,
            None => response.status.canonical_reason().unwrap_or_default().into(),
        };
        let status = if is_graphql_limit { 429 } else { response.status.as_u16() };
        Err(self.failure(status, &response, quote(&message, token)))
    }

    /// Follows a redirect only within the origin, and only if it does not turn a write into a read.
    async fn follow_redirects(
        &self,
        call: &Call,
        token: Option<&SecretString>,
    ) -> Result<Response, Error> {
        let is_own = |url: &Url| url.origin() == self.base.origin();
        if !is_own(&call.url) {
            return Err(Error::Unexpected("it links to another server".into()));
        }
        let mut headers = self.headers.clone();
        headers.extend(call.headers.clone());
        if let Some(token) = token.map(|token| token.expose_secret()) {
            let mut value = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| {
                Error::BadCredentials("the token holds a line break or a control character".into())
            })?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let (mut url, mut redirects) = (call.url.clone(), 0);
        loop {
            let (method, body) = (call.method.clone(), call.body.as_ref().map(Value::to_string));
            let response = self.http.send(method, url.clone(), headers.clone(), body).await?;
            let may_follow = match response.status.as_u16() {
                301..=303 => call.method == Method::GET,
                status => matches!(status, 307 | 308),
            };
            match response.header("location").and_then(|target| url.join(target).ok()) {
                Some(target) if may_follow && is_own(&target) && redirects < MAX_REDIRECTS => {
                    (url, redirects) = (target, redirects + 1);
                }
                _ => return Ok(response),
            }
        }
    }

    fn failure(&self, status: u16, response: &Response, mut message: String) -> Error {
        if matches!(status, 403 | 429) {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            let reset = response
                .header("x-ratelimit-reset")
                .filter(|_| response.header("x-ratelimit-remaining") == Some("0"))
                .and_then(|seconds| seconds.parse().ok().map(Duration::from_secs));
            let is_unannounced =
                status == 429 || message.to_ascii_lowercase().contains("secondary rate");
            let wait = response
                .retry_after
                .or(reset.map(|reset| reset.saturating_sub(now).saturating_add(self.limits.pause)))
                .or(is_unannounced.then(|| self.limits.pause.saturating_mul(60)));
            if let Some(retry_after) = wait {
                return Error::RateLimited { retry_after };
            }
            let needed = response.header("x-accepted-github-permissions");
            message.extend(needed.map(|needed| format!(" (it needs {needed})")));
        }
        match status {
            401 => Error::BadCredentials(format!("{status} {message}")),
            500.. => Error::Unavailable(format!("{status} {message}")),
            _ => Error::Refused { status, message },
        }
    }
}

/// A server's words on one line, cut short and without the token.
fn quote(said: &str, token: Option<&SecretString>) -> String {
    let token = token.map(|token| token.expose_secret()).filter(|token| !token.is_empty());
    let said = token.map_or(said.into(), |token| said.replace(token, "[token]"));
    text::visible(&said).replace('\n', " ").chars().take(MAX_MESSAGE_CHARS).collect()
}

/// An error reply's message, and then its `errors`, which are strings or objects.
fn reasons(body: &[u8]) -> Option<String> {
    let body: Value = serde_json::from_slice(body).ok()?;
    let message = ["message", "error_description", "error"].iter().find_map(|key| body.get(key));
    let message = message.map(|said| said.as_str().map_or_else(|| said.to_string(), Into::into));
    let details = body["errors"].as_array().into_iter().flatten().filter_map(|error| {
        error.as_str().or(error["message"].as_str()).or(error["code"].as_str())
    });
    Some(Vec::from_iter(message.as_deref().into_iter().chain(details)).join(": "))
}

/// GitHub's GraphQL reports its primary limit with status 200, under two names.
fn is_graphql_limit(body: &[u8]) -> bool {
    #[derive(serde::Deserialize)]
    struct Failed {
        errors: Vec<Value>,
    }
    let is_limit =
        |error: &Value| matches!(error["type"].as_str(), Some("RATE_LIMITED" | "RATE_LIMIT"));
    serde_json::from_slice::<Failed>(body).is_ok_and(|failed| failed.errors.iter().any(is_limit))
}

fn next_page(links: &str) -> Option<String> {
    let mut links = links.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, relation)| relation.contains("rel=\"next\"")).map(|(url, _)| url.into())
}

//! One HTTP exchange with GitHub: headers, limits, failures, and when to try again.

use std::time::{Duration, SystemTime};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
pub(crate) use reqwest::Method;
use reqwest::{
    StatusCode, Url,
    header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderValue, LINK},
    redirect::Policy,
};
use review_core::text;
use rustls::{ClientConfig, RootCertStore, crypto::CryptoProvider};
use rustls_platform_verifier::BuilderVerifierExt as _;
use secrecy::{ExposeSecret as _, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::{
    sync::Mutex,
    time::{Instant, sleep, sleep_until},
};

use crate::Error;

const API_VERSION: &str = "2022-11-28";
const MAX_REPLY_BYTES: usize = 64 << 20;
const MAX_MESSAGE_CHARS: usize = 500;
const MAX_REDIRECTS: usize = 5;
const ATTEMPTS: u32 = 3;

pub(crate) struct Transport {
    http: reqwest::Client,
    pub(crate) api: Url,
    pub(crate) graphql: Url,
    pub(crate) pacing: Pacing,
    next_write: Mutex<Instant>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Pacing {
    /// The gap between writes, and the unit of every wait that GitHub does not dictate.
    pub(crate) pause: Duration,
    /// The longest wait for a rate limit.
    pub(crate) patience: Duration,
}

pub(crate) struct Call {
    method: Method,
    url: Url,
    accept: &'static str,
    body: Option<Value>,
    is_write: bool,
    attempts: u32,
}

pub(crate) struct Reply {
    pub(crate) bytes: Vec<u8>,
    pub(crate) next: Option<String>,
}

impl Call {
    pub(crate) fn get(url: Url) -> Self {
        let accept = "application/vnd.github+json";
        Self { method: Method::GET, url, accept, body: None, is_write: false, attempts: ATTEMPTS }
    }

    pub(crate) fn delete(url: Url) -> Self {
        Self { method: Method::DELETE, ..Self::get(url) }.writing()
    }

    pub(crate) fn with_body(method: Method, url: Url, body: Value) -> Self {
        Self { method, body: Some(body), ..Self::get(url) }
    }

    pub(crate) fn accepting(self, accept: &'static str) -> Self {
        Self { accept, ..self }
    }

    /// Keeps its distance from other writes, as GitHub's secondary limits ask.
    pub(crate) fn writing(self) -> Self {
        Self { is_write: true, ..self }
    }

    /// Is never sent again, whatever happens to it.
    pub(crate) fn once(self) -> Self {
        Self { attempts: 1, ..self }
    }
}

impl Reply {
    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(&self.bytes)
            .map_err(|error| Error::Unexpected(one_line(&error.to_string())))
    }
}

impl Pacing {
    /// How long to wait after the `attempt`th failure; `None` where waiting does not help.
    fn wait(self, error: &Error, attempt: u32) -> Option<Duration> {
        match error {
            Error::RateLimited { retry_after } => {
                Some(retry_after.saturating_mul(attempt).min(self.patience))
                    .filter(|wait| wait >= retry_after)
            }
            _ => error.is_retryable().then(|| self.pause.saturating_mul(attempt)),
        }
    }
}

impl Transport {
    pub(crate) fn new(
        api: Url,
        graphql: Url,
        pacing: Pacing,
        use_proxy: bool,
    ) -> Result<Self, Error> {
        let failed = |error: &dyn std::error::Error| {
            Error::Invalid(format!("cannot set up HTTPS: {}", causes(error)))
        };
        let same_origin = Policy::custom(|attempt| match attempt.previous() {
            [first, rest @ ..]
                if rest.len() < MAX_REDIRECTS && first.origin() == attempt.url().origin() =>
            {
                attempt.follow()
            }
            _ => attempt.stop(),
        });
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("review-github/", env!("CARGO_PKG_VERSION")))
            .tls_backend_preconfigured(tls(&api).map_err(|error| failed(&error))?)
            .redirect(same_origin)
            .connect_timeout(Duration::from_secs(15))
            .timeout(Duration::from_secs(120));
        if !use_proxy || is_loopback(&api) {
            http = http.no_proxy();
        }
        let http = http.build().map_err(|error| failed(&error))?;
        Ok(Self { http, api, graphql, pacing, next_write: Mutex::new(Instant::now()) })
    }

    /// `path`, already encoded and with any query, under the API's own prefix.
    pub(crate) fn url(&self, path: &str) -> Url {
        let (path, query) =
            path.split_once('?').map_or((path, None), |(path, query)| (path, Some(query)));
        let mut url = self.api.clone();
        url.set_path(&format!("{}/{path}", self.api.path().trim_end_matches('/')));
        url.set_query(query);
        url
    }

    pub(crate) async fn send(
        &self,
        call: &Call,
        bearer: Option<&SecretString>,
    ) -> Result<Reply, Error> {
        let mut attempt = 0;
        loop {
            attempt += 1;
            let error = match self.exchange(call, bearer).await {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            match self.pacing.wait(&error, attempt) {
                Some(wait) if attempt < call.attempts => sleep(wait).await,
                _ => return Err(error),
            }
        }
    }

    async fn exchange(&self, call: &Call, bearer: Option<&SecretString>) -> Result<Reply, Error> {
        let mut request = self
            .http
            .request(call.method.clone(), call.url.clone())
            .header(ACCEPT, call.accept)
            .header("x-github-api-version", API_VERSION);
        if let Some(bearer) = bearer {
            let mut value = HeaderValue::try_from(format!("Bearer {}", bearer.expose_secret()))
                .map_err(|_| {
                    Error::BadCredentials(
                        "the token holds a line break or a control character".into(),
                    )
                })?;
            value.set_sensitive(true);
            request = request.header(AUTHORIZATION, value);
        }
        if let Some(body) = &call.body {
            request = request.json(body);
        }
        if call.is_write {
            let mut next_write = self.next_write.lock().await;
            sleep_until(*next_write).await;
            *next_write = Instant::now() + self.pacing.pause;
        }

        let mut response = request.send().await.map_err(lost)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(lost)? {
            if bytes.len() + chunk.len() > MAX_REPLY_BYTES {
                return Err(Error::Unexpected(format!(
                    "it is larger than {} MiB",
                    MAX_REPLY_BYTES >> 20
                )));
            }
            bytes.extend_from_slice(&chunk);
        }
        let (status, headers) = (response.status(), response.headers());
        let is_graphql_limit = call.url == self.graphql && is_graphql_limit(&bytes);
        if status.is_success() && !is_graphql_limit {
            return Ok(Reply { next: next_page(headers), bytes });
        }
        let mut message =
            reasons(&bytes).unwrap_or_else(|| status.canonical_reason().unwrap_or_default().into());
        if let Some(bearer) =
            bearer.map(|bearer| bearer.expose_secret()).filter(|bearer| !bearer.is_empty())
        {
            message = message.replace(bearer, "[token]");
        }
        let status = if is_graphql_limit { StatusCode::TOO_MANY_REQUESTS } else { status };
        Err(self.failure(status, headers, one_line(&message)))
    }

    fn failure(&self, status: StatusCode, headers: &HeaderMap, mut message: String) -> Error {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let seconds = |name| header(name)?.parse().ok().map(Duration::from_secs);
        if matches!(status.as_u16(), 403 | 429) {
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
            let reset = seconds("x-ratelimit-reset")
                .filter(|_| header("x-ratelimit-remaining") == Some("0"));
            let is_unannounced =
                status == 429 || message.to_ascii_lowercase().contains("secondary rate");
            let wait = seconds("retry-after")
                .or(reset.map(|reset| reset.saturating_sub(now).saturating_add(self.pacing.pause)))
                .or(is_unannounced.then(|| self.pacing.pause.saturating_mul(60)));
            if let Some(retry_after) = wait {
                return Error::RateLimited { retry_after };
            }
            message.extend(
                header("x-accepted-github-permissions")
                    .map(|needed| format!(" (it needs {needed})")),
            );
        }
        match status.as_u16() {
            401 => Error::BadCredentials(message),
            500.. => Error::Unavailable(format!("{} {message}", status.as_u16())),
            status => Error::Refused { status, message },
        }
    }
}

/// `text` as part of a path or a query. Slashes stay, as in a branch's name.
pub(crate) fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'/');
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(crate) fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host.parse::<std::net::IpAddr>().is_ok_and(|address| address.is_loopback())
}

/// A server's words, made fit for a message.
pub(crate) fn one_line(message: &str) -> String {
    text::visible(message).replace('\n', " ").chars().take(MAX_MESSAGE_CHARS).collect()
}

/// Uses the process's choice of cryptography if it has made one, and never makes it.
fn tls(api: &Url) -> Result<ClientConfig, rustls::Error> {
    #[allow(deprecated, reason = "ring's successor is a large C build")]
    let fallback = || rustls::crypto::ring::default_provider().into();
    let provider = CryptoProvider::get_default().map_or_else(fallback, Clone::clone);
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    if api.scheme() == "http" {
        return Ok(config.with_root_certificates(RootCertStore::empty()).with_no_client_auth());
    }
    Ok(config.with_platform_verifier()?.with_no_client_auth())
}

fn lost(error: reqwest::Error) -> Error {
    let kind = if error.is_connect() { Error::Unreachable } else { Error::Unavailable };
    kind(causes(&error.without_url()))
}

fn causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// `message`, and `errors`, which holds strings or objects.
fn reasons(body: &[u8]) -> Option<String> {
    let body: Value = serde_json::from_slice(body).ok()?;
    let errors = body["errors"].as_array().into_iter().flatten();
    let details = errors.filter_map(|error| {
        error.as_str().or(error["message"].as_str()).or(error["code"].as_str())
    });
    Some(body["message"].as_str().into_iter().chain(details).collect::<Vec<_>>().join(": "))
}

/// GraphQL reports its primary limit with status 200, under two names.
fn is_graphql_limit(body: &[u8]) -> bool {
    #[derive(serde::Deserialize)]
    struct Failed {
        errors: Vec<Value>,
    }
    let is_limit =
        |error: &Value| matches!(error["type"].as_str(), Some("RATE_LIMITED" | "RATE_LIMIT"));
    serde_json::from_slice::<Failed>(body).is_ok_and(|failed| failed.errors.iter().any(is_limit))
}

fn next_page(headers: &HeaderMap) -> Option<String> {
    let mut links =
        headers.get(LINK)?.to_str().ok()?.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, relation)| relation.contains("rel=\"next\"")).map(|(url, _)| url.into())
}

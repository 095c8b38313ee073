//! One HTTP request, and its body as it arrives.

use std::{
    error::Error,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, SystemTime},
};

use reqwest::{
    Client, Method, StatusCode, Url,
    header::{CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER},
    redirect,
};
use rustls_platform_verifier::BuilderVerifierExt as _;
use tokio::sync::OnceCell;

use super::{address, certificate, is_loopback, is_unencrypted};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Each of a model's tokens comes in an envelope of some hundred bytes.
const MAX_STREAM_BYTES: usize = 64 << 20;

/// A client for one server. It follows no redirect and repeats no request.
#[derive(Clone, Debug)]
pub struct Http {
    /// Whether it obeys `HTTPS_PROXY` and the like. Loopback never goes through a proxy.
    pub allows_proxy: bool,
    /// Whether it sends a sensitive header over plain HTTP to another machine.
    pub allows_http: bool,
    /// How long the server may be silent.
    pub idle_timeout: Duration,
    max_body_bytes: usize,
    client: Arc<OnceCell<Client>>,
    has_connected: Arc<AtomicBool>,
}

/// A response whose body has yet to be read.
pub struct Response {
    /// Its status.
    pub status: StatusCode,
    /// What `Retry-After` asks for, whether it gives seconds or a date.
    pub retry_after: Option<Duration>,
    /// Whether the body is a stream of server-sent events.
    pub is_stream: bool,
    /// The [`address`] that was called.
    pub address: String,
    inner: reqwest::Response,
    idle_timeout: Duration,
    max_bytes: usize,
    received: usize,
}

/// Why there is no reply, or not all of it.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// No connection was ever made, so the address may be wrong.
    #[error("{0}")]
    Unreachable(String),
    /// The server may have acted on the request.
    #[error("{0}")]
    Lost(String),
    /// Sending it again will not help.
    #[error("{0}")]
    Unusable(String),
    /// The server's TLS certificate cannot be trusted, so nothing was sent. The text has the remedy.
    #[error("{0}")]
    Certificate(String),
}

impl Http {
    /// A client that reads at most `max_body_bytes` of a body, or 64 MiB of a stream.
    pub fn new(idle_timeout: Duration, max_body_bytes: usize) -> Self {
        Self {
            allows_proxy: false,
            allows_http: false,
            idle_timeout,
            max_body_bytes,
            client: Arc::default(),
            has_connected: Arc::default(),
        }
    }

    /// A client with the same settings, to use after the server or `allows_proxy` has changed.
    pub fn renewed(&self) -> Self {
        Self {
            allows_proxy: self.allows_proxy,
            allows_http: self.allows_http,
            ..Self::new(self.idle_timeout, self.max_body_bytes)
        }
    }

    /// Sends a request, and waits for the head of its response.
    pub async fn send(
        &self,
        method: Method,
        url: Url,
        headers: HeaderMap,
        json: Option<String>,
    ) -> Result<Response, Failure> {
        let address = address(&url);
        if !self.may_send(&url, &headers) {
            return Err(Failure::Unusable(format!(
                "{address} is plain HTTP, so no credential is sent to it unless that is allowed"
            )));
        }
        let client = self.client.get_or_try_init(async || self.build_client(&url)).await;
        let client = client?;
        let request = match (client.request(method, url), json) {
            (request, Some(json)) => request.header(CONTENT_TYPE, "application/json").body(json),
            (request, None) => request,
        };
        let sent = tokio::time::timeout(self.idle_timeout, request.headers(headers).send()).await;
        let inner = match sent.map_err(|_| silent(&address, self.idle_timeout))? {
            Err(error) if let Some(problem) = certificate::explain(&error) => {
                return Err(Failure::Certificate(format!(
                    "the TLS certificate of {address} was rejected: {problem}"
                )));
            }
            Err(error) if error.is_connect() && !self.has_connected.load(Ordering::Relaxed) => {
                return Err(Failure::Unreachable(lost(&address, error).to_string()));
            }
            sent => sent.map_err(|error| lost(&address, error))?,
        };
        self.has_connected.store(true, Ordering::Relaxed);
        let kind =
            inner.headers().get(CONTENT_TYPE).map(|kind| kind.as_bytes().to_ascii_lowercase());
        let is_stream = kind.is_some_and(|kind| kind.starts_with(b"text/event-stream"));
        Ok(Response {
            status: inner.status(),
            retry_after: retry_after(inner.headers(), SystemTime::now()),
            is_stream,
            address,
            inner,
            idle_timeout: self.idle_timeout,
            max_bytes: if is_stream { MAX_STREAM_BYTES } else { self.max_body_bytes },
            received: 0,
        })
    }

    fn may_send(&self, url: &Url, headers: &HeaderMap) -> bool {
        self.allows_http || !is_unencrypted(url) || !headers.values().any(HeaderValue::is_sensitive)
    }

    /// Uses the process's choice of cryptography if it has made one, and never makes it.
    fn build_client(&self, url: &Url) -> Result<Client, Failure> {
        let address = address(url);
        let unusable = |error: &dyn Error| {
            Failure::Unusable(format!("{address} cannot be reached: {}", causes(error)))
        };
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but its successor is a large C build"
        )]
        let ring = || Arc::new(rustls::crypto::ring::default_provider());
        let provider = rustls::crypto::CryptoProvider::get_default().cloned().unwrap_or_else(ring);
        let tls = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| unusable(&error))?;
        let tls = match url.scheme() {
            "https" => tls.with_platform_verifier().map_err(|error| {
                Failure::Certificate(format!(
                    "the TLS certificate of {address} cannot be checked: {error}. {}",
                    certificate::HOW_TO_TRUST
                ))
            })?,
            _ => tls.with_root_certificates(rustls::RootCertStore::empty()),
        };
        let builder = Client::builder()
            .tls_backend_preconfigured(tls.with_no_client_auth())
            .user_agent(concat!("review/", env!("CARGO_PKG_VERSION")))
            // A redirect would take the credentials and the code to a host that nobody named.
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        let uses_proxy = self.allows_proxy && !is_loopback(url);
        let builder = if uses_proxy { builder } else { builder.no_proxy() };
        builder.build().map_err(|error| unusable(&error))
    }
}

impl Response {
    /// The value of the header `name`, if it is text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.inner.headers().get(name)?.to_str().ok()
    }

    /// The next bytes of the body, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let chunk = tokio::time::timeout(self.idle_timeout, self.inner.chunk()).await;
        let chunk = chunk.map_err(|_| silent(&self.address, self.idle_timeout))?;
        let chunk = chunk.map_err(|error| lost(&self.address, error))?;
        self.received += chunk.as_ref().map_or(0, |chunk| chunk.len());
        if self.received > self.max_bytes {
            let message = format!("{} sent more than {} MiB", self.address, self.max_bytes >> 20);
            return Err(Failure::Unusable(message));
        }
        Ok(chunk.map(Vec::from))
    }

    /// The rest of the body.
    pub async fn bytes(&mut self) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            bytes.extend(chunk);
        }
        Ok(bytes)
    }
}

fn lost(address: &str, error: reqwest::Error) -> Failure {
    Failure::Lost(format!("no answer from {address}: {}", causes(&error.without_url())))
}

fn silent(address: &str, idle_timeout: Duration) -> Failure {
    Failure::Lost(format!("{address} was silent for {idle_timeout:?}, which is the idle timeout"))
}

fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => {
            Some(httpdate::parse_http_date(text).ok()?.duration_since(now).unwrap_or_default())
        }
    }
}

fn causes(error: &dyn Error) -> String {
    std::iter::successors(Some(error), |&error| error.source())
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_crosses_a_network_unencrypted_only_if_that_is_allowed() {
        let mut token = HeaderValue::from_static("Bearer dummy");
        token.set_sensitive(true);
        let signed = HeaderMap::from_iter([(reqwest::header::AUTHORIZATION, token)]);
        let url = |text| Url::parse(text).unwrap();
        let mut http = Http::new(Duration::ZERO, 0);
        assert!(!http.may_send(&url("HTTP://git.invalid"), &signed));
        assert!(http.may_send(&url("http://git.invalid"), &HeaderMap::new()));
        assert!(http.may_send(&url("https://git.invalid"), &signed));
        assert!(http.may_send(&url("http://[::1]:3000"), &signed));
        http.allows_http = true;
        assert!(http.renewed().may_send(&url("http://git.invalid"), &signed));
    }

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = httpdate::parse_http_date("Sun, 01 Mar 2026 10:00:00 GMT").unwrap();
        let read = |text| {
            retry_after(&HeaderMap::from_iter([(RETRY_AFTER, HeaderValue::from_static(text))]), now)
        };
        assert_eq!(read("7"), Some(Duration::from_secs(7)));
        assert_eq!(read("0.5"), Some(Duration::from_millis(500)));
        assert_eq!(read("Sun, 01 Mar 2026 10:01:30 GMT"), Some(Duration::from_secs(90)));
        assert_eq!(read("Sun, 01 Mar 2026 09:00:00 GMT"), Some(Duration::ZERO));
        assert_eq!(["-1", "NaN", "1e99", "soon"].map(read), [None; 4]);
    }
}

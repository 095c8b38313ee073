//! Sends a single HTTP request and reads the response body in chunks.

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
/// The maximum size of a stream of server-sent events. The limit is high because a model sends each token in
/// an event of a few hundred bytes.
const MAX_STREAM_BYTES: usize = 64 << 20;

/// An HTTP client for one server. It does not follow redirects or retry requests.
#[derive(Clone, Debug)]
pub struct Http {
    /// Whether to use proxy environment variables such as `HTTPS_PROXY`. Requests to loopback addresses never
    /// use a proxy.
    pub allows_proxy: bool,
    /// Whether a sensitive header, such as a token, may be sent over plain HTTP to another machine.
    pub allows_http: bool,
    /// The maximum time to wait for the response's headers or for the next chunk of the body.
    pub idle_timeout: Duration,
    max_body_bytes: usize,
    client: Arc<OnceCell<Client>>,
    /// Whether the server has ever responded. After that, a connection error is reported as `Lost` and not as
    /// `Unreachable`.
    has_connected: Arc<AtomicBool>,
}

/// An HTTP response whose body has not been read yet.
pub struct Response {
    /// The HTTP status code.
    pub status: StatusCode,
    /// The delay from the `Retry-After` header, which may be given in seconds or as a date.
    pub retry_after: Option<Duration>,
    /// Whether the body is a stream of server-sent events.
    pub is_stream: bool,
    /// The request's URL without the query, as returned by [`address`].
    pub address: String,
    inner: reqwest::Response,
    idle_timeout: Duration,
    max_bytes: usize,
    received: usize,
}

/// The error for a request that received no response or an incomplete response.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// This client has never connected to the server, so the address may be wrong.
    #[error("{0}")]
    Unreachable(String),
    /// The connection failed or timed out. The server may have processed the request.
    #[error("{0}")]
    Lost(String),
    /// The request cannot be sent, or the response is too large. A retry will not help.
    #[error("{0}")]
    Unusable(String),
    /// The server's TLS certificate is not trusted, so nothing was sent. The message says how to fix this.
    #[error("{0}")]
    Certificate(String),
}

impl Http {
    /// Creates a client that reads at most `max_body_bytes` of a response body. Streams of server-sent events
    /// have a separate limit of 64 MiB.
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

    /// Creates a client with the same settings and no connection state. Use this after changing the server or
    /// `allows_proxy`.
    pub fn renewed(&self) -> Self {
        Self {
            allows_proxy: self.allows_proxy,
            allows_http: self.allows_http,
            ..Self::new(self.idle_timeout, self.max_body_bytes)
        }
    }

    /// Sends a request, and waits for the status and the headers of the response.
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
        #[cfg(feature = "fuzzing")]
        if let Some(server) = super::fuzzing::SERVER.get() {
            return Ok(self.response(server(&method, &url, &headers), address));
        }
        let client = self.client.get_or_try_init(async || self.build_client(&url)).await;
        let client = client?;
        let request = match (client.request(method, url), json) {
            (request, Some(json)) => request.header(CONTENT_TYPE, "application/json").body(json),
            (request, None) => request,
        };
        let sent = tokio::time::timeout(self.idle_timeout, request.headers(headers).send()).await;
        let inner = match sent.map_err(|_| idle_timeout_failure(&address, self.idle_timeout))? {
            Err(error) if let Some(problem) = certificate::explain(&error) => {
                return Err(Failure::Certificate(format!(
                    "the TLS certificate of {address} was rejected: {problem}"
                )));
            }
            Err(error) if error.is_connect() && !self.has_connected.load(Ordering::Relaxed) => {
                return Err(Failure::Unreachable(connection_failure(&address, error).to_string()));
            }
            sent => sent.map_err(|error| connection_failure(&address, error))?,
        };
        self.has_connected.store(true, Ordering::Relaxed);
        Ok(self.response(inner, address))
    }

    fn response(&self, inner: reqwest::Response, address: String) -> Response {
        let kind =
            inner.headers().get(CONTENT_TYPE).map(|kind| kind.as_bytes().to_ascii_lowercase());
        let is_stream = kind.is_some_and(|kind| kind.starts_with(b"text/event-stream"));
        Response {
            status: inner.status(),
            retry_after: retry_after(inner.headers(), SystemTime::now()),
            is_stream,
            address,
            inner,
            idle_timeout: self.idle_timeout,
            max_bytes: if is_stream { MAX_STREAM_BYTES } else { self.max_body_bytes },
            received: 0,
        }
    }

    /// Returns false if the request would send a credential unencrypted and that is not allowed.
    fn may_send(&self, url: &Url, headers: &HeaderMap) -> bool {
        self.allows_http || !is_unencrypted(url) || !headers.values().any(HeaderValue::is_sensitive)
    }

    /// Builds the `reqwest` client. It uses the process's default rustls crypto provider if one is installed,
    /// and `ring` otherwise. It never installs a default, because that is the application's choice.
    fn build_client(&self, url: &Url) -> Result<Client, Failure> {
        let address = address(url);
        let unusable = |error: &dyn Error| {
            Failure::Unusable(format!("{address} cannot be reached: {}", error_chain(error)))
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
            // A redirect could send the credentials and the code to a host that the operator did not
            // configure.
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        let uses_proxy = self.allows_proxy && !is_loopback(url);
        let builder = if uses_proxy { builder } else { builder.no_proxy() };
        builder.build().map_err(|error| unusable(&error))
    }
}

impl Response {
    /// Returns the value of the header `name`, if it is present and is valid text.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.inner.headers().get(name)?.to_str().ok()
    }

    /// Reads the next chunk of the body. Returns `None` at the end of the body.
    pub async fn chunk(&mut self) -> Result<Option<Vec<u8>>, Failure> {
        let chunk = tokio::time::timeout(self.idle_timeout, self.inner.chunk()).await;
        let chunk = chunk.map_err(|_| idle_timeout_failure(&self.address, self.idle_timeout))?;
        let chunk = chunk.map_err(|error| connection_failure(&self.address, error))?;
        self.received += chunk.as_ref().map_or(0, |chunk| chunk.len());
        if self.received > self.max_bytes {
            let message = format!("{} sent more than {} MiB", self.address, self.max_bytes >> 20);
            return Err(Failure::Unusable(message));
        }
        Ok(chunk.map(Vec::from))
    }

    /// Reads the rest of the body.
    pub async fn bytes(&mut self) -> Result<Vec<u8>, Failure> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            bytes.extend(chunk);
        }
        Ok(bytes)
    }
}

fn connection_failure(address: &str, error: reqwest::Error) -> Failure {
    Failure::Lost(format!("no answer from {address}: {}", error_chain(&error.without_url())))
}

fn idle_timeout_failure(address: &str, idle_timeout: Duration) -> Failure {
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

/// Joins the messages of `error` and of all its causes with colons.
fn error_chain(error: &dyn Error) -> String {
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
        let authenticated = HeaderMap::from_iter([(reqwest::header::AUTHORIZATION, token)]);
        let url = |text| Url::parse(text).unwrap();
        let mut http = Http::new(Duration::ZERO, 0);
        assert!(!http.may_send(&url("HTTP://git.invalid"), &authenticated));
        assert!(http.may_send(&url("http://git.invalid"), &HeaderMap::new()));
        assert!(http.may_send(&url("https://git.invalid"), &authenticated));
        assert!(http.may_send(&url("http://[::1]:3000"), &authenticated));
        http.allows_http = true;
        assert!(http.renewed().may_send(&url("http://git.invalid"), &authenticated));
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

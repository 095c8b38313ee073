//! One JSON request, for either API. The key lives here and nowhere else.

use std::{
    error::Error,
    fmt,
    net::IpAddr,
    sync::Arc,
    time::{Duration, SystemTime},
};

use reqwest::{
    Client, Response, Url,
    header::{HeaderMap, HeaderValue, RETRY_AFTER},
    redirect,
};
use review_core::reviewer::ModelError;
use rustls_platform_verifier::BuilderVerifierExt as _;
use secrecy::{ExposeSecret as _, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{OnceCell, Semaphore};

use super::{
    SetupError,
    failure::{Failure, Features},
};

const DEFAULT_CONCURRENCY: usize = 8;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_BODY_BYTES: usize = 16 << 20;
/// A shorter key is a placeholder such as `ollama`. Masking it would garble the answer.
const SHORTEST_REAL_KEY: usize = 8;
const MASK: &str = "[API key]";

/// What tells one API's requests from the other's.
pub(super) struct Api {
    pub(super) default_endpoint: &'static str,
    /// Makes the request's path of the endpoint's, which has no final slash.
    pub(super) path: fn(&str) -> String,
    /// The header that carries the key, and what precedes the key in it.
    pub(super) key_header: (&'static str, &'static str),
    pub(super) headers: &'static [(&'static str, &'static str)],
}

pub(super) struct Http {
    api: &'static Api,
    url: Url,
    key: Option<SecretString>,
    allows_proxy: bool,
    slots: Semaphore,
    client: OnceCell<Client>,
}

impl Http {
    pub(super) fn new(api: &'static Api) -> Result<Self, SetupError> {
        Ok(Self {
            api,
            url: request_url(api, api.default_endpoint)?,
            key: None,
            allows_proxy: false,
            slots: Semaphore::new(DEFAULT_CONCURRENCY),
            client: OnceCell::new(),
        })
    }

    pub(super) fn set_endpoint(&mut self, endpoint: &str) -> Result<(), SetupError> {
        self.url = request_url(self.api, endpoint)?;
        self.client.take();
        Ok(())
    }

    pub(super) fn set_key(&mut self, key: &str) {
        self.key = Some(key.trim()).filter(|key| !key.is_empty()).map(SecretString::from);
    }

    pub(super) fn set_concurrency(&mut self, requests: usize) {
        self.slots = Semaphore::new(requests.clamp(1, Semaphore::MAX_PERMITS));
    }

    pub(super) fn allow_proxy(&mut self) {
        self.allows_proxy = true;
        self.client.take();
    }

    pub(super) fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// The URL without its query, where some gateways want a key.
    pub(super) fn address(&self) -> String {
        self.url.origin().ascii_serialization() + self.url.path()
    }

    /// Sends `body` once, which uses `features`.
    pub(super) async fn post<T: DeserializeOwned>(
        &self,
        body: &Value,
        features: Features,
    ) -> Result<T, ModelError> {
        let _slot = self.slots.acquire().await;
        let client = self.client.get_or_try_init(async || self.build_client()).await;
        let client = client
            .map_err(|error| self.rejected(format!("cannot be reached: {}", causes(&*error))))?;
        let mut request = client.post(self.url.clone()).json(body);
        for &(name, value) in self.api.headers {
            request = request.header(name, value);
        }
        if let Some(key) = &self.key {
            let (name, prefix) = self.api.key_header;
            let mut value = HeaderValue::from_str(&[prefix, key.expose_secret()].concat())
                .map_err(|_| {
                    ModelError::Rejected(
                        "the API key holds a line break or control character".into(),
                    )
                })?;
            value.set_sensitive(true);
            request = request.header(name, value);
        }

        let response = request.send().await.map_err(|error| self.lost(error))?;
        let (status, retry_after) =
            (response.status(), retry_after(response.headers(), SystemTime::now()));
        let bytes = self.read(response).await?;
        let mut reply = serde_json::from_slice(&bytes)
            .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(&bytes)));
        // Gateways report some failures with a 200.
        let has_failed = !status.is_success() || !reply["error"].is_null();
        if let Some(key) = self.key.as_ref().map(|key| key.expose_secret())
            && (has_failed || key.len() >= SHORTEST_REAL_KEY)
        {
            mask(&mut reply, key);
        }
        if has_failed {
            let failure = Failure { status, retry_after, reply, had_key: self.key.is_some() };
            return Err(failure.into_error(&self.address(), features));
        }
        T::deserialize(reply).map_err(|error| {
            let error = super::failure::excerpt(&error.to_string());
            self.rejected(format!(
                "does not answer as this API should; check the endpoint ({error})"
            ))
        })
    }

    async fn read(&self, mut response: Response) -> Result<Vec<u8>, ModelError> {
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(|error| self.lost(error))? {
            if bytes.len() + chunk.len() > MAX_BODY_BYTES {
                return Err(self.rejected(format!("sent more than {} MiB", MAX_BODY_BYTES >> 20)));
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    }

    /// Uses the process's choice of cryptography if it has made one, and never makes it.
    fn build_client(&self) -> Result<Client, Box<dyn Error + Send + Sync>> {
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but its successor is a large C build"
        )]
        let ring = || Arc::new(rustls::crypto::ring::default_provider());
        let provider = rustls::crypto::CryptoProvider::get_default().cloned().unwrap_or_else(ring);
        let tls = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?;
        let tls = match self.url.scheme() {
            "https" => tls.with_platform_verifier()?,
            _ => tls.with_root_certificates(rustls::RootCertStore::empty()),
        };
        let builder = Client::builder()
            .tls_backend_preconfigured(tls.with_no_client_auth())
            .user_agent(concat!("review/", env!("CARGO_PKG_VERSION")))
            // A redirect would take the key and the code to a host that nobody named.
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        Ok(if self.allows_proxy && !is_this_machine(self.host()) {
            builder
        } else {
            builder.no_proxy()
        }
        .build()?)
    }

    fn lost(&self, error: reqwest::Error) -> ModelError {
        let message =
            format!("no answer from {}: {}", self.address(), causes(&error.without_url()));
        ModelError::Transient { message, retry_after: None }
    }

    fn rejected(&self, what: String) -> ModelError {
        ModelError::Rejected(format!("{} {what}", self.address()))
    }
}

impl fmt::Debug for Http {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Http").field("address", &self.address()).finish_non_exhaustive()
    }
}

fn request_url(api: &Api, endpoint: &str) -> Result<Url, SetupError> {
    let url = Url::parse(endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or(SetupError::NotHttp)?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(SetupError::CredentialsInUrl);
    }
    url.set_path(&(api.path)(url.path().trim_end_matches('/')));
    Ok(url)
}

fn is_this_machine(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host == "localhost"
        || address.is_ok_and(|address| address.is_loopback() || address.is_unspecified())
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

/// Works on decoded strings, so that no JSON escape can hide the key.
fn mask(value: &mut Value, key: &str) {
    match value {
        Value::String(text) if text.contains(key) => *text = text.replace(key, MASK),
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, key)),
        Value::Object(fields) => {
            fields.retain(|name, _| key.len() < SHORTEST_REAL_KEY || !name.contains(key));
            fields.values_mut().for_each(|field| mask(field, key));
        }
        _ => {}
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

    #[test]
    fn only_local_hosts_bypass_a_proxy() {
        assert!(["localhost", "127.0.0.1", "[::1]", "0.0.0.0"].into_iter().all(is_this_machine));
        assert!(!["localhost.example", "192.0.2.1"].into_iter().any(is_this_machine));
    }
}

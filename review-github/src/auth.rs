//! Authenticates with GitHub using a token, a GitHub App or a custom token provider.

use std::{
    collections::HashMap,
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use base64::{Engine as _, engine::general_purpose::URL_SAFE_NO_PAD};
use reqwest::Method;
use ring::{rand::SystemRandom, rsa::KeyPair, signature::RSA_PKCS1_SHA256};
use rustls::pki_types::{PrivateKeyDer, pem::PemObject as _};
use secrecy::{ExposeSecret as _, SecretString};
use serde::Deserialize;
use serde_json::json;
use tokio::{sync::Mutex, time::Instant};

use crate::{
    Error, RepositoryName,
    http::{Call, Rest},
};

/// The age at which an installation token is replaced. A token expires after an hour, and the margin leaves
/// time for a request to wait for a rate limit.
const TOKEN_REFRESH_AGE: Duration = Duration::from_secs(45 * 60);

/// The credentials of a [`GitHub`](crate::GitHub) client.
#[derive(Clone)]
pub struct Auth(Kind);

/// A custom source of access tokens, such as a secrets vault. Pass it to [`Auth::provider`].
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait TokenProvider: Send + Sync {
    /// Returns a token that is currently valid for `repository`. This method is called before every request,
    /// so it should cache its tokens.
    async fn token(
        &self,
        repository: &RepositoryName,
    ) -> Result<String, Box<dyn std::error::Error + Send + Sync>>;
}

#[derive(Clone)]
enum Kind {
    Anonymous,
    Token(SecretString),
    App(Arc<App>),
    Provider(Arc<dyn TokenProvider>),
}

/// The credentials of a GitHub App, with a cache of its installation tokens.
struct App {
    id: String,
    key: KeyPair,
    tokens: Mutex<HashMap<RepositoryName, InstallationToken>>,
}

#[derive(Clone)]
struct InstallationToken {
    token: SecretString,
    login: String,
    issued: Instant,
}

impl Auth {
    /// Creates credentials for anonymous access. An anonymous client can read public repositories, but not
    /// their review threads.
    pub fn anonymous() -> Self {
        Self(Kind::Anonymous)
    }

    /// Creates credentials from a personal access token or a workflow's `GITHUB_TOKEN`.
    pub fn token(token: impl AsRef<str>) -> Self {
        Self(Kind::Token(token.as_ref().trim().into()))
    }

    /// Creates credentials for a GitHub App from its id and its RSA private key in PEM format (PKCS#1 or
    /// PKCS#8).
    ///
    /// The client requests a separate token for each repository, and replaces each token before it expires.
    ///
    /// # Errors
    ///
    /// Fails if `private_key` is not an unencrypted RSA key in PEM format.
    pub fn app(id: impl Into<String>, private_key: &str) -> Result<Self, Error> {
        let key = match PrivateKeyDer::from_pem_slice(
            private_key.trim_start_matches('\u{feff}').as_bytes(),
        ) {
            Ok(PrivateKeyDer::Pkcs1(der)) => KeyPair::from_der(der.secret_pkcs1_der()).ok(),
            Ok(PrivateKeyDer::Pkcs8(der)) => KeyPair::from_pkcs8(der.secret_pkcs8_der()).ok(),
            _ => None,
        };
        let key = key.ok_or_else(|| {
            Error::Invalid("the App's key is not an unencrypted RSA key in PEM form".into())
        })?;
        Ok(Self(Kind::App(Arc::new(App { id: id.into(), key, tokens: Mutex::default() }))))
    }

    /// Creates credentials that get their tokens from `provider`.
    pub fn provider(provider: impl TokenProvider + 'static) -> Self {
        Self(Kind::Provider(Arc::new(provider)))
    }

    pub(crate) fn is_anonymous(&self) -> bool {
        matches!(self.0, Kind::Anonymous)
    }

    /// Returns the bearer token for requests about `repository`, or `None` for anonymous access.
    pub(crate) async fn bearer(
        &self,
        rest: &Rest,
        repository: &RepositoryName,
    ) -> Result<Option<SecretString>, Error> {
        Ok(Some(match &self.0 {
            Kind::Anonymous => return Ok(None),
            Kind::Token(token) => token.clone(),
            Kind::App(app) => app.installation_token(rest, repository).await?.token,
            Kind::Provider(provider) => provider
                .token(repository)
                .await
                .map_err(|error| Error::BadCredentials(error.to_string()))?
                .into(),
        }))
    }

    /// Removes the App's cached token for `repository`, after GitHub has rejected the token. Returns whether
    /// a token was removed, in which case a retry will use a new token.
    pub(crate) async fn invalidate_token(&self, repository: &RepositoryName) -> bool {
        match &self.0 {
            Kind::App(app) => app.tokens.lock().await.remove(repository).is_some(),
            _ => false,
        }
    }

    /// Returns the login that the App posts as. Returns `None` if these are not App credentials, or if no
    /// token for `repository` is cached.
    pub(crate) async fn app_login(&self, repository: &RepositoryName) -> Option<String> {
        let Kind::App(app) = &self.0 else { return None };
        app.tokens.lock().await.get(repository).map(|cached| cached.login.clone())
    }
}

impl App {
    /// Returns the cached token for `repository`, or requests a new token if there is no recent one.
    async fn installation_token(
        &self,
        rest: &Rest,
        repository: &RepositoryName,
    ) -> Result<InstallationToken, Error> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
            app_slug: String,
        }
        #[derive(Deserialize)]
        struct Issued {
            token: String,
        }

        let mut tokens = self.tokens.lock().await;
        tokens.retain(|_, cached| cached.issued.elapsed() < TOKEN_REFRESH_AGE);
        if let Some(cached) = tokens.get(repository) {
            return Ok(cached.clone());
        }
        let (jwt, issued) = (self.jwt()?, Instant::now());
        let find_installation = Call::get(rest.url(&format!("repos/{repository}/installation")));
        let installation: Installation = match rest.send(&find_installation, Some(&jwt)).await {
            Err(Error::Refused { status: 404, .. }) => {
                return Err(Error::BadCredentials(format!(
                    "the App is not installed on {repository}"
                )));
            }
            reply => reply?.json()?,
        };
        let url = rest.url(&format!("app/installations/{}/access_tokens", installation.id));
        let create_token =
            Call::with_body(Method::POST, url, json!({ "repositories": [repository.name()] }));
        let Issued { token } = rest.send(&create_token, Some(&jwt)).await?.json()?;
        let installation_token = InstallationToken {
            token: token.into(),
            login: format!("{}[bot]", installation.app_slug),
            issued,
        };
        tokens.insert(repository.clone(), installation_token.clone());
        Ok(installation_token)
    }

    /// Creates the signed JWT that authenticates the App.
    ///
    /// To tolerate clock skew, the issue time is one minute in the past, and the expiry is one minute less
    /// than GitHub's maximum of ten minutes.
    fn jwt(&self) -> Result<SecretString, Error> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let claims = json!({ "iat": now.saturating_sub(60), "exp": now + 9 * 60, "iss": self.id });
        let parts = [json!({ "alg": "RS256", "typ": "JWT" }), claims];
        let message = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.key.public().modulus_len()];
        self.key
            .sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), message.as_bytes(), &mut signature)
            .map_err(|_| Error::BadCredentials("the App's key cannot sign".into()))?;
        Ok(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)).into())
    }
}

/// Returns the HTTP header that git must send to authenticate with `token`.
pub(crate) fn git_header(token: &SecretString) -> String {
    let pair = format!("x-access-token:{}", token.expose_secret());
    format!("Authorization: Basic {}", base64::engine::general_purpose::STANDARD.encode(pair))
}

impl fmt::Debug for Auth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.0 {
            Kind::Anonymous => "Auth::anonymous",
            Kind::Token(_) => "Auth::token",
            Kind::App(_) => "Auth::app",
            Kind::Provider(_) => "Auth::provider",
        })
    }
}

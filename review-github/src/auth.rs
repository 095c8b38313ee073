//! Who we are to GitHub.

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

/// An installation token lasts an hour. The rest is room for waiting out a rate limit.
const TOKEN_LIFE: Duration = Duration::from_secs(45 * 60);

/// The credentials of a [`GitHub`](crate::GitHub) client.
#[derive(Clone)]
pub struct Auth(Kind);

/// An embedder's own source of tokens, such as a vault.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait TokenProvider: Send + Sync {
    /// A token that is valid now for `repository`. It is asked before every request, so it
    /// should keep what it fetches.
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

struct App {
    id: String,
    key: KeyPair,
    grants: Mutex<HashMap<RepositoryName, Grant>>,
}

#[derive(Clone)]
struct Grant {
    token: SecretString,
    login: String,
    issued: Instant,
}

impl Auth {
    /// No credentials: public repositories can be read, without their threads.
    pub fn anonymous() -> Self {
        Self(Kind::Anonymous)
    }

    /// A personal access token, or a workflow's `GITHUB_TOKEN`.
    pub fn token(token: impl AsRef<str>) -> Self {
        Self(Kind::Token(token.as_ref().trim().into()))
    }

    /// A GitHub App, by its id and its RSA key as PEM (PKCS#1 or PKCS#8). Each repository gets a
    /// token of its own, which is replaced before it expires.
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
        Ok(Self(Kind::App(Arc::new(App { id: id.into(), key, grants: Mutex::default() }))))
    }

    /// Tokens from `provider`.
    pub fn provider(provider: impl TokenProvider + 'static) -> Self {
        Self(Kind::Provider(Arc::new(provider)))
    }

    pub(crate) fn is_anonymous(&self) -> bool {
        matches!(self.0, Kind::Anonymous)
    }

    pub(crate) async fn bearer(
        &self,
        rest: &Rest,
        repository: &RepositoryName,
    ) -> Result<Option<SecretString>, Error> {
        Ok(Some(match &self.0 {
            Kind::Anonymous => return Ok(None),
            Kind::Token(token) => token.clone(),
            Kind::App(app) => app.grant(rest, repository).await?.token,
            Kind::Provider(provider) => provider
                .token(repository)
                .await
                .map_err(|error| Error::BadCredentials(error.to_string()))?
                .into(),
        }))
    }

    /// Drops a token that GitHub has refused. Returns whether another can be had.
    pub(crate) async fn forget(&self, repository: &RepositoryName) -> bool {
        match &self.0 {
            Kind::App(app) => app.grants.lock().await.remove(repository).is_some(),
            _ => false,
        }
    }

    /// The login that an App posts as, once it has had a token.
    pub(crate) async fn app_login(&self, repository: &RepositoryName) -> Option<String> {
        let Kind::App(app) = &self.0 else { return None };
        app.grants.lock().await.get(repository).map(|grant| grant.login.clone())
    }
}

impl App {
    async fn grant(&self, rest: &Rest, repository: &RepositoryName) -> Result<Grant, Error> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
            app_slug: String,
        }
        #[derive(Deserialize)]
        struct Issued {
            token: String,
        }

        let mut grants = self.grants.lock().await;
        grants.retain(|_, grant| grant.issued.elapsed() < TOKEN_LIFE);
        if let Some(grant) = grants.get(repository) {
            return Ok(grant.clone());
        }
        let (jwt, issued) = (self.jwt()?, Instant::now());
        let find = Call::get(rest.url(&format!("repos/{repository}/installation")));
        let installation: Installation = match rest.send(&find, Some(&jwt)).await {
            Err(Error::Refused { status: 404, .. }) => {
                return Err(Error::BadCredentials(format!(
                    "the App is not installed on {repository}"
                )));
            }
            reply => reply?.json()?,
        };
        let url = rest.url(&format!("app/installations/{}/access_tokens", installation.id));
        let issue =
            Call::with_body(Method::POST, url, json!({ "repositories": [repository.name()] }));
        let Issued { token } = rest.send(&issue, Some(&jwt)).await?.json()?;
        let grant =
            Grant { token: token.into(), login: format!("{}[bot]", installation.app_slug), issued };
        grants.insert(repository.clone(), grant.clone());
        Ok(grant)
    }

    /// Dated a minute back and a minute short of the ten allowed, for clocks that are off.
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

/// The header with which git presents `token` over HTTPS.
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

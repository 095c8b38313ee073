//! Signed calls on one repository: REST, its pages, and GraphQL.

use reqwest::Url;
use review_core::change::CommitId;
use secrecy::SecretString;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::GitHub;
use crate::{
    Error, RepositoryName,
    transport::{Call, Method, Pacing, Reply, Transport, encode, is_loopback, one_line},
    wire,
};

/// A list of more pages than this is an error, never a shorter list.
pub(crate) const MAX_PAGES: usize = 100;

/// A [`GitHub`] client with the repository that its paths and tokens are for.
#[derive(Clone)]
pub(crate) struct Api {
    pub(super) github: GitHub,
    pub(crate) repository: RepositoryName,
}

impl Api {
    fn transport(&self) -> &Transport {
        &self.github.0.transport
    }

    pub(crate) fn pacing(&self) -> Pacing {
        self.transport().pacing
    }

    pub(crate) fn is_anonymous(&self) -> bool {
        self.github.0.auth.is_anonymous()
    }

    /// Whether `url` is on the API's own site, and so may be shown the token.
    pub(crate) fn is_own_site(&self, url: &Url) -> bool {
        url.scheme() == self.transport().api.scheme()
            && url.host_str().is_some_and(|host| self.github.is_on(host))
    }

    pub(crate) fn is_local(&self) -> bool {
        is_loopback(&self.transport().api)
    }

    pub(crate) fn url(&self, path: &str) -> Url {
        self.transport().url(&format!("repos/{}/{path}", self.repository))
    }

    pub(crate) async fn bearer(&self) -> Result<Option<SecretString>, Error> {
        self.github.0.auth.bearer(self.transport(), &self.repository).await
    }

    pub(crate) async fn send(&self, call: &Call) -> Result<Reply, Error> {
        match self.transport().send(call, self.bearer().await?.as_ref()).await {
            // A 401 did nothing, so even a call that is sent only once may follow it.
            Err(Error::BadCredentials(_)) if self.github.0.auth.forget(&self.repository).await => {
                self.transport().send(call, self.bearer().await?.as_ref()).await
            }
            result => result,
        }
    }

    pub(crate) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        self.send(&Call::get(self.url(path))).await?.json()
    }

    /// Every page of the list at `path`.
    pub(crate) async fn pages<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, Error> {
        let mut url = self.url(&format!("{path}?per_page=100"));
        let mut pages = Vec::new();
        while pages.len() < MAX_PAGES {
            let reply = self.send(&Call::get(url)).await?;
            pages.push(reply.json()?);
            let Some(next) = reply.next else { return Ok(pages) };
            let next = Url::parse(&next)
                .ok()
                .filter(|next| next.origin() == self.transport().api.origin());
            url =
                next.ok_or_else(|| Error::Unexpected("a list continues on another server".into()))?;
        }
        Err(too_many_pages())
    }

    pub(crate) async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>, Error> {
        Ok(self.pages::<Vec<T>>(path).await?.into_iter().flatten().collect())
    }

    pub(crate) async fn query<T: DeserializeOwned>(
        &self,
        query: &str,
        variables: Value,
    ) -> Result<T, Error> {
        self.data(&self.operation(query, variables)).await
    }

    pub(crate) fn operation(&self, operation: &str, variables: Value) -> Call {
        let body = json!({ "query": operation, "variables": variables });
        Call::with_body(Method::POST, self.transport().graphql.clone(), body)
    }

    /// Sends a GraphQL operation. Errors come with status 200, and partial data is not used.
    pub(crate) async fn data<T: DeserializeOwned>(&self, call: &Call) -> Result<T, Error> {
        #[derive(Deserialize)]
        struct Envelope {
            #[serde(default)]
            data: Value,
            #[serde(default)]
            errors: Vec<Value>,
        }
        let envelope: Envelope = self.send(call).await?.json()?;
        if let Some(error) = envelope.errors.first() {
            return Err(Error::Unexpected(one_line(
                error["message"].as_str().unwrap_or("a GraphQL error"),
            )));
        }
        serde_json::from_value(envelope.data)
            .map_err(|error| Error::Unexpected(one_line(&error.to_string())))
    }

    pub(super) fn tip_call(&self, branch: &str) -> Call {
        Call::get(self.url(&format!("git/ref/heads/{}", encode(branch))))
    }

    /// Where `branch` is now, which a pull request's `base.sha` does not say.
    pub(crate) async fn tip(&self, branch: &str) -> Result<CommitId, Error> {
        Ok(self.send(&self.tip_call(branch)).await?.json::<wire::Ref>()?.object.sha)
    }

    pub(crate) async fn can_write(&self, login: &str) -> Result<bool, Error> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
        }
        let login = encode(login).replace('/', "%2F");
        match self.get::<Access>(&format!("collaborators/{login}/permission")).await {
            Ok(access) => Ok(matches!(&*access.permission, "admin" | "maintain" | "write")),
            Err(error) if error.has_status(404) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Who we post as, found without GraphQL. `/user` refuses an installation's token.
    pub(crate) async fn login(&self) -> Result<String, Error> {
        let shared = &self.github.0;
        if let Some(login) =
            shared.auth.app_login(&self.repository).await.or_else(|| shared.login.clone())
        {
            return Ok(login);
        }
        Ok(self.send(&Call::get(self.transport().url("user"))).await?.json::<wire::User>()?.login)
    }
}

pub(crate) fn too_many_pages() -> Error {
    Error::Unexpected(format!("a list has more than {MAX_PAGES} pages"))
}

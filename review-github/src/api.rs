//! Signed calls on one repository: REST, its pages, and GraphQL.

use std::sync::Arc;

use reqwest::{Method, Url};
use review_core::change::CommitId;
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    Auth, Error, RepositoryName,
    http::{Call, Rest, RestResponse, encode_path},
    wire,
};

/// A list of more pages than this is an error, never a shorter list.
pub(crate) const MAX_PAGES: usize = 100;

/// A GitHub server, and who we are there.
pub(crate) struct Server {
    pub(crate) rest: Rest,
    pub(crate) auth: Auth,
    pub(crate) login: Option<String>,
}

/// A server with the repository that its paths and tokens are for.
#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) server: Arc<Server>,
    pub(crate) repository: RepositoryName,
}

impl Server {
    /// Whether this is the API of the site at `host`.
    pub(crate) fn is_on(&self, host: &str) -> bool {
        let own = self.rest.base.host_str().unwrap_or_default();
        own.eq_ignore_ascii_case(host)
            || own.strip_prefix("api.").is_some_and(|site| site.eq_ignore_ascii_case(host))
    }
}

impl Api {
    pub(crate) fn url(&self, path: &str) -> Url {
        self.server.rest.url(&format!("repos/{}/{path}", self.repository))
    }

    pub(crate) async fn bearer(&self) -> Result<Option<SecretString>, Error> {
        self.server.auth.bearer(&self.server.rest, &self.repository).await
    }

    pub(crate) async fn send(&self, call: &Call) -> Result<RestResponse, Error> {
        let Server { rest, auth, .. } = &*self.server;
        match rest.send(call, self.bearer().await?.as_ref()).await {
            // A 401 did nothing, so even a call that is sent only once may follow it.
            Err(Error::BadCredentials(_)) if auth.forget(&self.repository).await => {
                rest.send(call, self.bearer().await?.as_ref()).await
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
            url = next.parse().map_err(|_| Error::Unexpected("a page's link is no URL".into()))?;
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
        self.send(&self.operation(query, variables)).await?.graphql_data()
    }

    pub(crate) fn operation(&self, operation: &str, variables: Value) -> Call {
        let body = json!({ "query": operation, "variables": variables });
        Call::with_body(Method::POST, self.server.rest.graphql_url(), body)
    }

    /// Where `branch` is now, which a pull request's `base.sha` does not say. `adjust` can keep
    /// the call from being repeated.
    pub(crate) async fn tip(
        &self,
        branch: &str,
        adjust: fn(Call) -> Call,
    ) -> Result<CommitId, Error> {
        let call = adjust(Call::get(self.url(&format!("git/ref/heads/{}", encode_path(branch)))));
        Ok(self.send(&call).await?.json::<wire::Ref>()?.object.sha)
    }

    /// Who we post as, found without GraphQL. `/user` refuses an installation's token.
    pub(crate) async fn login(&self) -> Result<String, Error> {
        let Server { rest, auth, login } = &*self.server;
        match auth.app_login(&self.repository).await.or_else(|| login.clone()) {
            Some(login) => Ok(login),
            None => Ok(self.send(&Call::get(rest.url("user"))).await?.json::<wire::User>()?.login),
        }
    }
}

pub(crate) fn too_many_pages() -> Error {
    Error::Unexpected(format!("a list has more than {MAX_PAGES} pages"))
}

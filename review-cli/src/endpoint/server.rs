//! Sends requests to a model's server. This file has the logic that all three protocols share.

use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use reqwest::{
    Method, Url,
    header::{HeaderMap, HeaderValue},
};
use review_core::reviewer::{Chat, ModelError, Profile, Stop, Turn};
use review_github::http::{self, Http};
use tokio::sync::Semaphore;

use super::{
    SetupError,
    credentials::Credentials,
    dialect::{Dialect, Protocol},
    failure::{Failure, excerpt, transport_error},
    reply::{ModelResponse, ResponseError},
    warm_up::{CacheWarmUp, Ticket},
    wire::ModelRequest,
};
use crate::{Effort, schema};

/// The default limit on concurrent requests to one server.
const DEFAULT_CONCURRENCY: usize = 8;
/// How long a server may send nothing before the request fails, unless the operator sets another limit.
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const MAX_REPLY_BYTES: usize = 16 << 20;

/// The settings and the connection state for one model on one server. Clones share the connections, the limit
/// on concurrent requests, and what has been learned about the request features that the server accepts.
#[derive(Clone)]
pub(super) struct Server {
    pub(super) model: String,
    pub(super) context_tokens: Option<u64>,
    pub(super) max_output_tokens: Option<u64>,
    pub(super) effort: Option<Effort>,
    pub(super) credentials: Credentials,
    pub(super) http: Http,
    pub(super) request_permits: Arc<Semaphore>,
    url: Url,
    /// The request features that the server is assumed to accept, given the requests that it has rejected so
    /// far. `None` until a rejection has changed that assumption.
    learned_dialect: Arc<Mutex<Option<Dialect>>>,
    cache_warm_up: Arc<CacheWarmUp>,
}

impl Server {
    pub(super) fn new(model: String, url: &str) -> Result<Self, SetupError> {
        if model.trim().is_empty() {
            return Err(SetupError::NoModel);
        }
        Ok(Self {
            model,
            context_tokens: None,
            max_output_tokens: None,
            effort: None,
            credentials: Credentials::default(),
            http: Http::new(DEFAULT_IDLE_TIMEOUT, MAX_REPLY_BYTES),
            request_permits: Arc::new(Semaphore::new(DEFAULT_CONCURRENCY)),
            url: parse_endpoint(url)?,
            learned_dialect: Arc::default(),
            cache_warm_up: Arc::default(),
        })
    }

    pub(super) fn set_endpoint(&mut self, url: &str) -> Result<(), SetupError> {
        self.url = parse_endpoint(url)?;
        self.reset_cached_state();
        Ok(())
    }

    /// Discards the connections, and what is known about the server's supported features and its prompt
    /// cache. These may not be valid after a setting has changed.
    pub(super) fn reset_cached_state(&mut self) {
        self.http = self.http.renewed();
        self.learned_dialect = Arc::default();
        self.cache_warm_up = Arc::default();
    }

    /// Returns the path of the endpoint's URL, without a trailing slash.
    pub(super) fn path(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }

    /// Returns whether the endpoint's host is `domain` or one of its subdomains.
    pub(super) fn is_in_domain(&self, domain: &str) -> bool {
        let rest = self.url.host_str().and_then(|host| host.strip_suffix(domain));
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }

    /// Returns whether the endpoint is OpenAI's own service or Azure OpenAI.
    pub(super) fn is_openai(&self) -> bool {
        [
            "api.openai.com",
            "openai.azure.com",
            "services.ai.azure.com",
            "cognitiveservices.azure.com",
        ]
        .into_iter()
        .any(|domain| self.is_in_domain(domain))
    }

    /// Returns whether the endpoint is one of Azure's older deployment URLs, which support neither bearer
    /// authentication nor the Responses API.
    pub(super) fn is_azure_deployment(&self) -> bool {
        self.path().contains("/openai/deployments/")
    }

    /// Returns whether the model's name suggests a Claude model, whichever server hosts it.
    pub(super) fn is_claude(&self) -> bool {
        let name = self.model.to_ascii_lowercase();
        ["claude", "opus", "sonnet", "haiku"].iter().any(|word| name.contains(word))
    }

    /// Describes this model and its settings. `context_tokens` is the context window to assume if the
    /// operator has set none.
    pub(super) fn profile(
        &self,
        kind: &str,
        protocol: Protocol,
        context_tokens: Option<u64>,
    ) -> Profile {
        let mut profile = Profile::new(kind).with_model(&self.model);
        profile.context_tokens = self.context_tokens.or(context_tokens);
        profile.configuration = http::address(&self.url(protocol));
        profile.configuration.extend(self.effort.map(|effort| format!("\n{effort}")));
        profile.states_cost = self.is_in_domain("openrouter.ai");
        profile
    }

    /// Sends `chat`, and returns the model's next turn. The request uses the features in
    /// `self.learned_dialect`, or those in `initial` if nothing has been learned yet. If the server rejects a
    /// feature, the request is sent again without it.
    pub(super) async fn turn(&self, chat: &Chat, mut initial: Dialect) -> Result<Turn, ModelError> {
        let has_credential = !self.credentials.is_empty() || http::may_hold_credential(&self.url);
        if has_credential && http::is_unencrypted(&self.url) && !self.http.allows_http {
            return Err(ModelError::Rejected(format!(
                "{} is plain HTTP, which would expose its key; use HTTPS, or allow plain HTTP",
                http::address(&self.url)
            )));
        }
        let mut ticket = None;
        if chat.exchanges.is_empty() {
            ticket = Some(self.cache_warm_up.wait_for(chat.prompt.parts()[0]).await);
        }
        let _permit = self.request_permits.acquire().await;
        initial.default_output =
            initial.default_output.filter(|_| self.max_output_tokens.is_none());
        let mut dialect = self.learned_dialect().clone().unwrap_or(initial);
        let mut is_simplified = false;
        loop {
            let request = ModelRequest {
                chat,
                dialect: &dialect,
                model: &self.model,
                effort: self.effort,
                max_output_tokens: self.max_output_tokens,
                is_openai: self.is_openai(),
                is_claude: self.is_claude(),
            };
            let (has_schema, is_last_turn) = (request.schema().is_some(), request.forbids_calls());
            match self.send(request, &mut ticket).await? {
                Ok(turn) => {
                    if is_simplified {
                        *self.learned_dialect() = Some(dialect);
                    }
                    return Ok(turn);
                }
                Err(failure) if dialect.adapt(&failure) => {
                    *self.learned_dialect() = Some(dialect.clone())
                }
                // The server rejected the request for the final answer. Giving up would waste the earlier
                // turns, so retry with one feature fewer, even though the error names no feature. That is
                // only a guess, so the simpler dialect is stored only after it has worked.
                Err(failure)
                    if is_last_turn
                        && failure.is_invalid_request()
                        && dialect.simplify_last_turn() =>
                {
                    is_simplified = true;
                }
                Err(failure) => return Err(failure.into_error(!chat.tools.is_empty(), has_schema)),
            }
        }
    }

    /// Sends one request. The inner error is a rejection by the server, which a request with other features
    /// may avoid. The outer error is any other failure.
    async fn send(
        &self,
        request: ModelRequest<'_>,
        ticket: &mut Option<Ticket>,
    ) -> Result<Result<Turn, Failure>, ModelError> {
        let (protocol, chat) = (request.dialect.protocol, request.chat);
        let json = schema::to_json(&request.body());
        let mut response = self
            .http
            .send(Method::POST, self.url(protocol), self.headers(protocol)?, Some(json))
            .await
            .map_err(transport_error)?;
        let on_output = |bytes| {
            ticket.iter_mut().for_each(Ticket::release);
            chat.received(bytes);
        };
        let ModelResponse { mut turn, error: response_error } =
            ModelResponse::read(&mut response, protocol.assembler(), on_output).await;
        self.credentials.mask_turn(&mut turn, chat.prompt.parts());
        let turn = protocol.turn(turn, chat.exchanges.len());
        let error = match response_error {
            Some(ResponseError::Transport(error)) => error,
            Some(ResponseError::Server(mut body)) => {
                self.credentials.mask_error(&mut body);
                let failure = Failure::new(&response, &body, !self.credentials.is_empty());
                if !matches!(turn, Ok(Some(_))) {
                    return Ok(Err(failure));
                }
                failure.into_error(false, false)
            }
            None => {
                let address = response.address;
                let turn = turn.map_err(|error| {
                    let error = excerpt(&error.to_string());
                    ModelError::Rejected(format!(
                        "{address} does not answer as this API should; check the endpoint ({error})"
                    ))
                })?;
                let message = format!("{address} sent a reply with no turn in it");
                let turn = turn
                    .ok_or(ModelError::Transient { message, retry_after: response.retry_after })?;
                ticket.iter_mut().for_each(Ticket::release);
                return Ok(Ok(turn));
            }
        };
        // Return a partial turn as interrupted instead of discarding it. It was paid for, and may contain a
        // finding or a forbidden tool call.
        match (turn, error) {
            (Ok(Some(mut turn)), ModelError::Transient { message, .. }) => {
                (turn.stop, turn.stop_detail) = (Stop::Interrupted, Some(message));
                Ok(Ok(turn))
            }
            (_, error) => Err(error),
        }
    }

    fn url(&self, protocol: Protocol) -> Url {
        let mut url = self.url.clone();
        url.set_path(&protocol.path(self.path()));
        url
    }

    fn headers(&self, protocol: Protocol) -> Result<HeaderMap, ModelError> {
        let mut headers = HeaderMap::new();
        let key_header = if protocol == Protocol::Messages {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
            Some("x-api-key")
        } else {
            self.is_azure_deployment().then_some("api-key")
        };
        self.credentials.add_to_headers(&mut headers, key_header)?;
        Ok(headers)
    }

    fn learned_dialect(&self) -> MutexGuard<'_, Option<Dialect>> {
        self.learned_dialect.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Server");
        fields.field("model", &self.model).field("address", &http::address(&self.url));
        fields.finish_non_exhaustive()
    }
}

fn parse_endpoint(endpoint: &str) -> Result<Url, SetupError> {
    let url = Url::parse(endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    match url.ok_or(SetupError::NotHttp)? {
        url if !url.username().is_empty() || url.password().is_some() => {
            Err(SetupError::CredentialsInUrl)
        }
        url => Ok(url),
    }
}

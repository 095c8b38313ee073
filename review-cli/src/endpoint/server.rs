//! A model at an address. It does all that the three wires have in common.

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
    dialect::{Dialect, Wire},
    failure::{Failure, excerpt, unanswered},
    reply::{Fault, ModelResponse},
    warm_up::{Prefixes, Ticket},
    wire::Ask,
};
use crate::{Effort, schema};

const DEFAULT_CONCURRENCY: usize = 8;
const DEFAULT_IDLE_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const MAX_REPLY_BYTES: usize = 16 << 20;

/// Clones share the connections, the limit on concurrent requests and the learnt dialect.
#[derive(Clone)]
pub(super) struct Server {
    pub(super) model: String,
    pub(super) context_tokens: Option<u64>,
    pub(super) max_output_tokens: Option<u64>,
    pub(super) effort: Option<Effort>,
    pub(super) credentials: Credentials,
    pub(super) http: Http,
    pub(super) slots: Arc<Semaphore>,
    url: Url,
    /// What its refusals have taught so far.
    learnt: Arc<Mutex<Option<Dialect>>>,
    prefixes: Arc<Prefixes>,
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
            slots: Arc::new(Semaphore::new(DEFAULT_CONCURRENCY)),
            url: parse(url)?,
            learnt: Arc::default(),
            prefixes: Arc::default(),
        })
    }

    pub(super) fn set_endpoint(&mut self, url: &str) -> Result<(), SetupError> {
        self.url = parse(url)?;
        self.forget();
        Ok(())
    }

    /// Forgets what held for earlier settings.
    pub(super) fn forget(&mut self) {
        self.http = self.http.renewed();
        self.learnt = Arc::default();
        self.prefixes = Arc::default();
    }

    /// The endpoint's path, without a final slash.
    pub(super) fn path(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }

    /// Whether its host is `domain`, or lies within it.
    pub(super) fn is_at(&self, domain: &str) -> bool {
        let rest = self.url.host_str().and_then(|host| host.strip_suffix(domain));
        rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    }

    /// Whether it is OpenAI's own service, or Azure's copy of it.
    pub(super) fn is_openai(&self) -> bool {
        [
            "api.openai.com",
            "openai.azure.com",
            "services.ai.azure.com",
            "cognitiveservices.azure.com",
        ]
        .into_iter()
        .any(|domain| self.is_at(domain))
    }

    /// Azure's older URLs, which take neither a bearer nor the Responses API.
    pub(super) fn is_azure_deployment(&self) -> bool {
        self.path().contains("/openai/deployments/")
    }

    pub(super) fn is_claude(&self) -> bool {
        let name = self.model.to_ascii_lowercase();
        ["claude", "opus", "sonnet", "haiku"].iter().any(|word| name.contains(word))
    }

    pub(super) fn profile(&self, kind: &str, wire: Wire, context_tokens: Option<u64>) -> Profile {
        let mut profile = Profile::new(kind).with_model(&self.model);
        profile.context_tokens = self.context_tokens.or(context_tokens);
        profile.configuration = http::address(&self.url(wire));
        profile.configuration.extend(self.effort.map(|effort| format!("\n{effort}")));
        profile.states_cost = self.is_at("openrouter.ai");
        profile
    }

    /// Sends `chat` in the dialect that was learnt, or else in the `first`.
    pub(super) async fn turn(&self, chat: &Chat, mut first: Dialect) -> Result<Turn, ModelError> {
        let has_credential = !self.credentials.is_empty() || http::may_hold_credential(&self.url);
        if has_credential && http::is_unencrypted(&self.url) && !self.http.allows_http {
            return Err(ModelError::Rejected(format!(
                "{} is plain HTTP, which would expose its key; use HTTPS, or allow plain HTTP",
                http::address(&self.url)
            )));
        }
        let mut ticket = None;
        if chat.exchanges.is_empty() {
            ticket = Some(self.prefixes.wait_for(chat.prompt.parts()[0]).await);
        }
        let _slot = self.slots.acquire().await;
        first.default_output = first.default_output.filter(|_| self.max_output_tokens.is_none());
        let mut dialect = self.learnt().clone().unwrap_or(first);
        let mut is_simplified = false;
        loop {
            let ask = Ask {
                chat,
                dialect: &dialect,
                model: &self.model,
                effort: self.effort,
                max_output_tokens: self.max_output_tokens,
                is_openai: self.is_openai(),
                is_claude: self.is_claude(),
            };
            let (has_schema, is_last_turn) = (ask.schema().is_some(), ask.forbids_calls());
            match self.send(ask, &mut ticket).await? {
                Ok(turn) => {
                    if is_simplified {
                        *self.learnt() = Some(dialect);
                    }
                    return Ok(turn);
                }
                Err(failure) if dialect.adapt(&failure) => *self.learnt() = Some(dialect.clone()),
                // The earlier turns are paid for, so the last turn is simplified however the server
                // words its refusal. The guess is remembered once it has worked.
                Err(failure)
                    if is_last_turn
                        && failure.refuses_the_form()
                        && dialect.simplify_last_turn() =>
                {
                    is_simplified = true;
                }
                Err(failure) => return Err(failure.into_error(!chat.tools.is_empty(), has_schema)),
            }
        }
    }

    async fn send(
        &self,
        ask: Ask<'_>,
        ticket: &mut Option<Ticket>,
    ) -> Result<Result<Turn, Failure>, ModelError> {
        let (wire, chat) = (ask.dialect.wire, ask.chat);
        let json = schema::to_json(&ask.body());
        let mut response = self
            .http
            .send(Method::POST, self.url(wire), self.headers(wire)?, Some(json))
            .await
            .map_err(unanswered)?;
        let on_output = |bytes| {
            ticket.iter_mut().for_each(Ticket::release);
            chat.received(bytes);
        };
        let ModelResponse { mut turn, fault } =
            ModelResponse::read(&mut response, wire.assembler(), on_output).await;
        self.credentials.mask_turn(&mut turn, chat.prompt.parts());
        let turn = wire.turn(turn, chat.exchanges.len());
        let error = match fault {
            Some(Fault::Lost(error)) => error,
            Some(Fault::Said(mut said)) => {
                self.credentials.mask_error(&mut said);
                let failure = Failure::new(&response, &said, !self.credentials.is_empty());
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
        // A partial turn is handed on as interrupted: it was paid for, and may hold a finding or a
        // forbidden call.
        match (turn, error) {
            (Ok(Some(mut turn)), ModelError::Transient { message, .. }) => {
                (turn.stop, turn.stop_detail) = (Stop::Interrupted, Some(message));
                Ok(Ok(turn))
            }
            (_, error) => Err(error),
        }
    }

    fn url(&self, wire: Wire) -> Url {
        let mut url = self.url.clone();
        url.set_path(&wire.path(self.path()));
        url
    }

    fn headers(&self, wire: Wire) -> Result<HeaderMap, ModelError> {
        let mut headers = HeaderMap::new();
        let key_header = if wire == Wire::Messages {
            headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
            Some("x-api-key")
        } else {
            self.is_azure_deployment().then_some("api-key")
        };
        self.credentials.sign(&mut headers, key_header)?;
        Ok(headers)
    }

    fn learnt(&self) -> MutexGuard<'_, Option<Dialect>> {
        self.learnt.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Server");
        fields.field("model", &self.model).field("address", &http::address(&self.url));
        fields.finish_non_exhaustive()
    }
}

fn parse(endpoint: &str) -> Result<Url, SetupError> {
    let url = Url::parse(endpoint).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    match url.ok_or(SetupError::NotHttp)? {
        url if !url.username().is_empty() || url.password().is_some() => {
            Err(SetupError::CredentialsInUrl)
        }
        url => Ok(url),
    }
}

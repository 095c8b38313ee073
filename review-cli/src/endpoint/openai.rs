//! The client for OpenAI's APIs and for compatible servers.

use std::{fmt, str::FromStr};

use async_trait::async_trait;
use review_core::reviewer::{Chat, Model, ModelError, Profile, Turn};

use super::{
    SetupError,
    dialect::{DEFAULT_OUTPUT_TOKENS, Dialect, Protocol},
    server::Server,
};

/// The smallest context window among OpenAI's current models.
const OPENAI_CONTEXT_TOKENS: u64 = 128_000;

/// A model that is called through one of OpenAI's APIs. Ollama, vLLM and most gateways also serve these APIs.
///
/// Clones share the connections and the [`concurrency`](Self::concurrency) limit.
#[derive(Clone, Debug)]
pub struct OpenAi {
    server: Server,
    api: Option<Api>,
}

/// Selects one of OpenAI's two APIs. See [`OpenAi::api`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Api {
    /// The Chat Completions API, which nearly every server supports.
    Chat,
    /// The Responses API, which OpenAI's current models need in order to call tools.
    Responses,
}

impl OpenAi {
    /// Creates a client for `model` at `https://api.openai.com/v1`. Fails if `model` is blank.
    pub fn new(model: impl Into<String>) -> Result<Self, SetupError> {
        Ok(Self { server: Server::new(model.into(), "https://api.openai.com/v1")?, api: None })
    }

    /// Sets the server's base URL, such as `http://localhost:11434/v1`.
    pub fn endpoint(mut self, url: impl AsRef<str>) -> Result<Self, SetupError> {
        self.server.set_endpoint(url.as_ref())?;
        Ok(self)
    }

    /// Sets the API to use.
    ///
    /// By default, the client uses Responses for OpenAI and Azure, and Chat Completions for other servers. It
    /// then switches once if the server asks for the other API. Calling this method disables the switch.
    #[must_use]
    pub fn api(mut self, api: Api) -> Self {
        self.server.reset_cached_state();
        Self { api: Some(api), ..self }
    }

    builders!();

    fn initial_protocol(&self) -> Protocol {
        let server = &self.server;
        match self.api {
            Some(Api::Chat) => Protocol::Chat,
            Some(Api::Responses) => Protocol::Responses,
            None if server.path().ends_with("/responses") => Protocol::Responses,
            None if server.path().ends_with("/chat/completions") => Protocol::Chat,
            None if server.is_openai() && !server.is_azure_deployment() => Protocol::Responses,
            None => Protocol::Chat,
        }
    }
}

#[async_trait]
impl Model for OpenAi {
    fn profile(&self) -> Profile {
        let window = self.server.is_openai().then_some(OPENAI_CONTEXT_TOKENS);
        self.server.profile("openai", self.initial_protocol(), window)
    }

    async fn turn(&self, chat: &Chat) -> Result<Turn, ModelError> {
        // Claude requires an output limit, and a gateway's default limit may be too small for thinking.
        let output = self.server.is_claude().then_some(DEFAULT_OUTPUT_TOKENS);
        let may_switch = self.api.is_none() && !self.server.is_azure_deployment();
        self.server.turn(chat, Dialect::new(self.initial_protocol(), may_switch, output)).await
    }
}

impl fmt::Display for Api {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Chat => "chat",
            Self::Responses => "responses",
        })
    }
}

impl FromStr for Api {
    type Err = SetupError;

    fn from_str(word: &str) -> Result<Self, SetupError> {
        match &*word.trim().to_ascii_lowercase() {
            "chat" => Ok(Self::Chat),
            "responses" => Ok(Self::Responses),
            _ => Err(SetupError::UnknownApi),
        }
    }
}

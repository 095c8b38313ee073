use std::{fmt, str::FromStr};

use async_trait::async_trait;
use review_core::reviewer::{Chat, Model, ModelError, Profile, Turn};

use super::{
    SetupError,
    dialect::{DEFAULT_OUTPUT_TOKENS, Dialect, Wire},
    server::Server,
};

/// The smallest window among OpenAI's current models.
const OPENAI_CONTEXT_TOKENS: u64 = 128_000;

/// A model behind one of OpenAI's APIs, which Ollama, vLLM and most gateways serve too.
///
/// A clone shares the connections and the [`concurrency`](Self::concurrency) limit of the original.
#[derive(Clone, Debug)]
pub struct OpenAi {
    server: Server,
    api: Option<Api>,
}

/// OpenAI's two APIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Api {
    /// Chat Completions, which nearly every server has.
    Chat,
    /// Responses, which OpenAI's current models need in order to call tools.
    Responses,
}

impl OpenAi {
    /// `model` at `https://api.openai.com/v1`.
    pub fn new(model: impl Into<String>) -> Result<Self, SetupError> {
        Ok(Self { server: Server::new(model.into(), "https://api.openai.com/v1")?, api: None })
    }

    /// Uses the server whose base URL is `url`, such as `http://localhost:11434/v1`.
    pub fn endpoint(mut self, url: impl AsRef<str>) -> Result<Self, SetupError> {
        self.server.set_endpoint(url.as_ref())?;
        Ok(self)
    }

    /// Uses this API and no other. By default it is Responses at OpenAI and Azure, and Chat
    /// elsewhere, until the server asks for the other.
    #[must_use]
    pub fn api(mut self, api: Api) -> Self {
        self.server.forget();
        Self { api: Some(api), ..self }
    }

    builders!();

    fn first_wire(&self) -> Wire {
        let server = &self.server;
        match self.api {
            Some(Api::Chat) => Wire::Chat,
            Some(Api::Responses) => Wire::Responses,
            None if server.path().ends_with("/responses") => Wire::Responses,
            None if server.path().ends_with("/chat/completions") => Wire::Chat,
            None if server.is_openai() && !server.is_azure_deployment() => Wire::Responses,
            None => Wire::Chat,
        }
    }
}

#[async_trait]
impl Model for OpenAi {
    fn profile(&self) -> Profile {
        let window = self.server.is_openai().then_some(OPENAI_CONTEXT_TOKENS);
        self.server.profile("openai", self.first_wire(), window)
    }

    async fn turn(&self, chat: &Chat) -> Result<Turn, ModelError> {
        // Claude needs a limit, and a gateway's own may leave no room for thinking.
        let output = self.server.is_claude().then_some(DEFAULT_OUTPUT_TOKENS);
        let may_switch = self.api.is_none() && !self.server.is_azure_deployment();
        self.server.turn(chat, Dialect::new(self.first_wire(), may_switch, output)).await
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

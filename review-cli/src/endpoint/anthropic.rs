use async_trait::async_trait;
use review_core::reviewer::{Chat, Model, ModelError, Profile, Turn};

use super::{
    SetupError, credentials,
    dialect::{DEFAULT_OUTPUT_TOKENS, Dialect, Wire},
    server::Server,
};

/// A model behind Anthropic's Messages API, with prompt caching.
///
/// A clone shares the connections and the [`concurrency`](Self::concurrency) limit of the original.
#[derive(Clone, Debug)]
pub struct Anthropic {
    server: Server,
}

impl Anthropic {
    /// `model` at `https://api.anthropic.com`, with 64,000 tokens for output, or what it takes.
    pub fn new(model: impl Into<String>) -> Result<Self, SetupError> {
        Ok(Self { server: Server::new(model.into(), "https://api.anthropic.com")? })
    }

    /// Uses the server whose base URL is `url`, with or without `/v1`.
    pub fn endpoint(mut self, url: impl AsRef<str>) -> Result<Self, SetupError> {
        self.server.set_endpoint(url.as_ref())?;
        Ok(self)
    }

    /// Sends `token` as a bearer, as proxies want it. It is masked like the key.
    #[must_use]
    pub fn auth_token(mut self, token: impl Into<String>) -> Self {
        self.server.credentials.bearer = credentials::secret(&token.into());
        self
    }

    builders!();
}

#[async_trait]
impl Model for Anthropic {
    fn profile(&self) -> Profile {
        self.server.profile("anthropic", Wire::Messages, Some(window(&self.server.model)))
    }

    async fn turn(&self, chat: &Chat) -> Result<Turn, ModelError> {
        self.server
            .turn(chat, Dialect::new(Wire::Messages, false, Some(DEFAULT_OUTPUT_TOKENS)))
            .await
    }
}

/// A million tokens from Claude 4.6 on. A name that shows no such version gets the older window.
fn window(model: &str) -> u64 {
    let name = model.split_once("claude-").map_or("", |(_, name)| name);
    // A longer number is a date.
    let mut numbers = name.split(['-', '.']).filter_map(|word| word.parse::<u8>().ok());
    if (numbers.next(), numbers.next()) >= (Some(4), Some(6)) { 1_000_000 } else { 200_000 }
}

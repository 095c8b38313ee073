//! The client for Anthropic's Messages API.

use async_trait::async_trait;
use review_core::reviewer::{Chat, Model, ModelError, Profile, Turn};

use super::{
    SetupError, credentials,
    dialect::{DEFAULT_OUTPUT_TOKENS, Dialect, Protocol},
    server::Server,
};

/// A model that is called through Anthropic's Messages API, with prompt caching.
///
/// Clones share the connections and the [`concurrency`](Self::concurrency) limit.
#[derive(Clone, Debug)]
pub struct Anthropic {
    server: Server,
}

impl Anthropic {
    /// Creates a client for `model` at `https://api.anthropic.com`. Fails if `model` is blank.
    ///
    /// The output limit defaults to 64,000 tokens, and is lowered automatically if the server rejects it.
    pub fn new(model: impl Into<String>) -> Result<Self, SetupError> {
        Ok(Self { server: Server::new(model.into(), "https://api.anthropic.com")? })
    }

    /// Sets the server's base URL. The URL may end in `/v1` or omit it.
    pub fn endpoint(mut self, url: impl AsRef<str>) -> Result<Self, SetupError> {
        self.server.set_endpoint(url.as_ref())?;
        Ok(self)
    }

    /// Sets a token to send as `Authorization: Bearer`, as many proxies require. Like the API key, the token
    /// is masked in responses.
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
        self.server.profile(
            "anthropic",
            Protocol::Messages,
            Some(context_window(&self.server.model)),
        )
    }

    async fn turn(&self, chat: &Chat) -> Result<Turn, ModelError> {
        self.server
            .turn(chat, Dialect::new(Protocol::Messages, false, Some(DEFAULT_OUTPUT_TOKENS)))
            .await
    }
}

/// Returns the context window of `model` in tokens: a million for Claude 4.6 and later, and 200,000 for any
/// other name.
fn context_window(model: &str) -> u64 {
    let name = model.split_once("claude-").map_or("", |(_, name)| name);
    // Parsing as `u8` skips dates such as `20250514`.
    let mut numbers = name.split(['-', '.']).filter_map(|word| word.parse::<u8>().ok());
    if (numbers.next(), numbers.next()) >= (Some(4), Some(6)) { 1_000_000 } else { 200_000 }
}

//! Models behind an HTTP API. [`ToolLoop`](review_core::reviewer::ToolLoop) makes a reviewer of
//! either, and does the retrying.
//!
//! ```
//! use review_cli::endpoint::OpenAi;
//! use review_core::reviewer::ToolLoop;
//!
//! let model = OpenAi::new("qwen3-coder")?.endpoint("http://localhost:11434/v1")?.context_tokens(32_768);
//! let reviewer = ToolLoop::new(model);
//! # Ok::<(), review_cli::endpoint::SetupError>(())
//! ```

/// The builders that both APIs have.
macro_rules! builders {
    () => {
        /// Sends `key` with each request, and masks it in whatever comes back. A blank key is none.
        #[must_use]
        pub fn api_key(mut self, key: impl Into<String>) -> Self {
            self.server.credentials.key = super::credentials::secret(&key.into());
            self
        }

        /// Sends this header with each request, in place of any of ours by that name. Its value is
        /// a secret, and is masked like the key.
        pub fn header(mut self, name: &str, value: &str) -> Result<Self, SetupError> {
            self.server.credentials.add_header(name, value)?;
            Ok(self)
        }

        /// Sets how hard the model thinks, in place of the server's default.
        #[must_use]
        pub fn effort(mut self, effort: crate::Effort) -> Self {
            self.server.effort = Some(effort);
            self
        }

        /// Sends a request again once its server has been silent for this long, in place of ten
        /// minutes.
        #[must_use]
        pub fn idle_timeout(mut self, timeout: std::time::Duration) -> Self {
            self.server.http.idle_timeout = timeout;
            self
        }

        /// States the model's context window, so that larger changes are split to fit.
        #[must_use]
        pub fn context_tokens(mut self, tokens: u64) -> Self {
            self.server.context_tokens = Some(tokens);
            self
        }

        /// Limits the output of one turn. An answer that reaches the limit blocks the review.
        #[must_use]
        pub fn max_output_tokens(mut self, tokens: u64) -> Self {
            self.server.max_output_tokens = Some(tokens);
            self.server.forget();
            self
        }

        /// Allows this many requests at once, in place of 8.
        #[must_use]
        pub fn concurrency(mut self, requests: usize) -> Self {
            use tokio::sync::Semaphore;
            self.server.slots = Semaphore::new(requests.clamp(1, Semaphore::MAX_PERMITS)).into();
            self
        }

        /// Sends the key and the headers to another machine over plain HTTP, where anyone on the network
        /// can read them. Without this, such a request is refused before it is sent.
        #[must_use]
        pub fn allow_http(mut self) -> Self {
            self.server.http.allows_http = true;
            self
        }

        /// Obeys `HTTPS_PROXY` and its kin, except for an endpoint on this machine.
        #[must_use]
        pub fn proxy_from_environment(mut self) -> Self {
            self.server.http.allows_proxy = true;
            self.server.forget();
            self
        }
    };
}

mod anthropic;
mod credentials;
mod dialect;
mod failure;
mod openai;
mod reply;
mod server;
mod warm_up;
mod wire;

pub use anthropic::Anthropic;
pub use openai::{Api, OpenAi};

/// A model that cannot be set up as asked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The model's name is blank.
    #[error("the model's name is empty")]
    NoModel,
    /// The endpoint is not a web address.
    #[error("the endpoint must be an http:// or https:// URL, such as http://localhost:11434/v1")]
    NotHttp,
    /// The endpoint holds a user name or password, which errors and logs would show.
    #[error("the endpoint's URL holds credentials; pass them as the API key instead")]
    CredentialsInUrl,
    /// A header's name or value holds a character that HTTP does not allow.
    #[error("a header needs a name of letters, digits and hyphens, and a value on one line")]
    BadHeader,
    /// A word that is not an [`Api`].
    #[error("the API must be chat or responses")]
    UnknownApi,
}

//! Clients for models that are served over HTTP: [`OpenAi`] for OpenAI-compatible servers, and [`Anthropic`].
//!
//! Wrap a client in a [`ToolLoop`](review_core::reviewer::ToolLoop) to get a reviewer. The `ToolLoop` also
//! retries failed requests.
//!
//! ```
//! use review_cli::endpoint::OpenAi;
//! use review_core::reviewer::ToolLoop;
//!
//! let model = OpenAi::new("qwen3-coder")?.endpoint("http://localhost:11434/v1")?.context_tokens(32_768);
//! let reviewer = ToolLoop::new(model);
//! # Ok::<(), review_cli::endpoint::SetupError>(())
//! ```

/// Defines the builder methods that [`OpenAi`] and [`Anthropic`] have in common.
macro_rules! builders {
    () => {
        /// Sets the API key. The key is masked wherever it appears in a response. A blank key is treated as
        /// no key.
        #[must_use]
        pub fn api_key(mut self, key: impl Into<String>) -> Self {
            self.server.credentials.key = super::credentials::secret(&key.into());
            self
        }

        /// Adds a header to every request, replacing any built-in header of the same name. The value is
        /// treated as a secret, and is masked like the API key.
        pub fn header(mut self, name: &str, value: &str) -> Result<Self, SetupError> {
            self.server.credentials.add_header(name, value)?;
            Ok(self)
        }

        /// Sets the model's reasoning effort. By default, the server decides.
        #[must_use]
        pub fn effort(mut self, effort: crate::Effort) -> Self {
            self.server.effort = Some(effort);
            self
        }

        /// Sets how long the server may send nothing before the request fails with a retryable error. The
        /// default is ten minutes.
        #[must_use]
        pub fn idle_timeout(mut self, timeout: std::time::Duration) -> Self {
            self.server.http.idle_timeout = timeout;
            self
        }

        /// Sets the size of the model's context window, so that larger changes are split to fit.
        #[must_use]
        pub fn context_tokens(mut self, tokens: u64) -> Self {
            self.server.context_tokens = Some(tokens);
            self
        }

        /// Sets the maximum number of output tokens in one response of the model. If an answer is cut off at
        /// this limit, the review ends as blocked (unfinished).
        #[must_use]
        pub fn max_output_tokens(mut self, tokens: u64) -> Self {
            self.server.max_output_tokens = Some(tokens);
            self.server.reset_cached_state();
            self
        }

        /// Sets the maximum number of concurrent requests. The default is 8.
        #[must_use]
        pub fn concurrency(mut self, requests: usize) -> Self {
            use tokio::sync::Semaphore;
            self.server.request_permits =
                Semaphore::new(requests.clamp(1, Semaphore::MAX_PERMITS)).into();
            self
        }

        /// Allows the key and the headers to be sent to another machine over plain HTTP, where anyone on the
        /// network can read them. By default, such a request fails before it is sent.
        #[must_use]
        pub fn allow_http(mut self) -> Self {
            self.server.http.allows_http = true;
            self
        }

        /// Uses the proxy in `HTTPS_PROXY` and related environment variables, unless the endpoint is on this
        /// machine.
        #[must_use]
        pub fn proxy_from_environment(mut self) -> Self {
            self.server.http.allows_proxy = true;
            self.server.reset_cached_state();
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

/// An invalid setting for an [`OpenAi`] or [`Anthropic`] client.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SetupError {
    /// The model's name is blank.
    #[error("the model's name is empty")]
    NoModel,
    /// The endpoint is not an HTTP or HTTPS URL.
    #[error("the endpoint must be an http:// or https:// URL, such as http://localhost:11434/v1")]
    NotHttp,
    /// The endpoint's URL contains a user name or password, which errors and logs would reveal.
    #[error("the endpoint's URL holds credentials; pass them as the API key instead")]
    CredentialsInUrl,
    /// A header's name or value contains a character that HTTP does not allow.
    #[error("a header needs a name of letters, digits and hyphens, and a value on one line")]
    BadHeader,
    /// The text is not the name of an [`Api`].
    #[error("the API must be chat or responses")]
    UnknownApi,
}

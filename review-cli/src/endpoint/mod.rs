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
            self.http.set_key(&key.into());
            self
        }

        /// States the model's context window, so that larger changes are split to fit.
        #[must_use]
        pub fn context_tokens(mut self, tokens: u64) -> Self {
            self.context_tokens = Some(tokens);
            self
        }

        /// Limits the output of one turn. An answer that reaches the limit blocks the review.
        #[must_use]
        pub fn max_output_tokens(mut self, tokens: u64) -> Self {
            self.max_output_tokens = Some(tokens);
            self
        }

        /// Allows this many requests at once, in place of 8.
        #[must_use]
        pub fn concurrency(mut self, requests: usize) -> Self {
            self.http.set_concurrency(requests);
            self
        }

        /// Obeys `HTTPS_PROXY` and its kin, except for an endpoint on this machine.
        #[must_use]
        pub fn proxy_from_environment(mut self) -> Self {
            self.http.allow_proxy();
            self
        }
    };
}

mod anthropic;
mod failure;
mod http;
mod openai;

pub use anthropic::Anthropic;
pub use openai::OpenAi;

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
}

fn model_name(name: String) -> Result<String, SetupError> {
    if name.trim().is_empty() { Err(SetupError::NoModel) } else { Ok(name) }
}

//! Reviewers that are plain functions.

use std::fmt::Display;

use async_trait::async_trait;
use futures_util::TryFutureExt as _;

use super::{Chat, Model, ModelError, Profile, Reviewer, ToolLoop, Turn};

/// Creates a reviewer from a function that takes a prompt and returns a model's answer. `name` is the model's
/// name, for the report. The crate's front page has an example.
///
/// The model has no tools, so it sees only the prompt, and the report says so. If its answer cannot be read,
/// the function is called again with a prompt that asks for a correction. If the function returns an error,
/// the review is reported as incomplete and cannot pass. To report token usage or to have a request retried,
/// use [`from_turn_fn`].
pub fn from_fn<F, A, E>(name: &str, ask: F) -> impl Reviewer + use<F, A, E>
where
    F: Fn(String) -> A + Send + Sync,
    A: Future<Output = Result<String, E>> + Send,
    E: Display,
{
    from_turn_fn(name, move |prompt| {
        ask(prompt).map_ok(Turn::new).map_err(|error| ModelError::Rejected(error.to_string()))
    })
}

/// Creates a reviewer like [`from_fn`], from a function that also reports token usage and the kind of any
/// error.
///
/// The [`Turn`] carries the request's usage, which is needed for the token and cost limits and for the
/// report. A [`ModelError::Transient`] is retried for up to five minutes.
///
/// ```
/// use review_core::reviewer::{self, ModelError, Turn, Usage};
///
/// # struct Response { status: u16, text: String, tokens_in: u64, tokens_out: u64 }
/// # async fn post(_: String) -> Response { Response { status: 200, text: "[]".into(), tokens_in: 0, tokens_out: 0 } }
/// let reviewer = reviewer::from_turn_fn("my-model", async |prompt| {
///     let response = post(prompt).await;
///     match response.status {
///         200 => Ok(Turn::new(response.text).with_usage(Usage::new(response.tokens_in, response.tokens_out))),
///         429 | 500.. => Err(ModelError::Transient { message: response.text, retry_after: None }),
///         _ => Err(ModelError::Rejected(response.text)),
///     }
/// });
/// ```
pub fn from_turn_fn<F, A>(name: &str, ask: F) -> impl Reviewer + use<F, A>
where
    F: Fn(String) -> A + Send + Sync,
    A: Future<Output = Result<Turn, ModelError>> + Send,
{
    ToolLoop::new(FnModel { name: name.into(), ask })
}

/// A [`Model`] without tool support that passes the prompt to the function `ask`.
struct FnModel<F> {
    name: String,
    ask: F,
}

#[async_trait]
impl<F, A> Model for FnModel<F>
where
    F: Fn(String) -> A + Send + Sync,
    A: Future<Output = Result<Turn, ModelError>> + Send,
{
    fn profile(&self) -> Profile {
        Profile::new("function").with_model(&self.name)
    }

    async fn turn(&self, chat: &Chat) -> Result<Turn, ModelError> {
        if !chat.tools.is_empty() {
            return Err(ModelError::ToolsUnsupported);
        }
        (self.ask)(chat.prompt.to_string()).await
    }
}

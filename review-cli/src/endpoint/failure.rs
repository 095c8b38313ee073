//! Interprets a server's error response, and converts it to a [`ModelError`].

use std::time::Duration;

use review_core::reviewer::ModelError;
use review_github::http::{self, Response};
use serde_json::Value;

/// The maximum number of characters of a server's text that an error message quotes.
const EXCERPT_CHARS: usize = 500;
/// Phrases with which servers say that a feature is unsupported. The last two are command-line options that
/// vLLM and llama.cpp mention in their errors.
const UNSUPPORTED_PHRASES: [&str; 11] = [
    "not support",
    "n't support",
    "unsupported",
    "unavailable",
    "unrecognized",
    "not permitted",
    "not allowed",
    "no endpoints found",
    "cannot use",
    "enable-auto-tool-choice",
    "--jinja",
];
/// Phrases with which servers say that a request exceeds the context window.
const TOO_LONG_PHRASES: [&str; 9] = [
    "context_length",
    "context length",
    "context window",
    "contextwindow",
    "context size",
    "context limit",
    "is too long",
    "too many tokens",
    "maximum number of tokens",
];

/// An error response from the server.
pub(super) struct Failure {
    status: u64,
    retry_after: Option<Duration>,
    /// The message for the user: the address, the status, some advice and the server's error text.
    message: String,
    /// The text in which known phrases are searched for: the server's error text and the error's type, code
    /// and parameter, in lower case.
    search_text: String,
}

impl Failure {
    /// Interprets the error body `reply`. Secrets in `reply` must already be masked.
    pub(super) fn new(response: &Response, reply: &Value, had_key: bool) -> Self {
        // Gemini wraps its error in a list.
        let reply = reply.get(0).filter(|first| first["error"].is_object()).unwrap_or(reply);
        let error = &reply["error"];
        let server_text = [&error["message"], error, &reply["message"], reply]
            .into_iter()
            .find_map(Value::as_str);
        let server_text = excerpt(&server_text.map_or_else(|| reply.to_string(), String::from));
        let labels = ["type", "code", "param"].map(|name| error[name].as_str().unwrap_or_default());
        let labels = labels.join(" ").to_lowercase();
        let is_labelled = |words: &[&str]| words.iter().any(|word| labels.contains(word));
        let code =
            error["code"].as_u64().or(error["code"].as_str().and_then(|code| code.parse().ok()));
        let status = match code {
            _ if !response.status.is_success() => response.status.as_u16().into(),
            Some(code @ 400..600) => code,
            _ if is_labelled(&["overloaded", "server_error", "api_error", "rate_limit"]) => 503,
            _ if is_labelled(&["invalid", "policy", "permission", "authentication", "context"]) => {
                400
            }
            // The server accepted the request and began to stream, so an error of an unknown type is treated
            // as a server error.
            _ if response.is_stream => 502,
            _ => 400,
        };
        let advice = match status {
            300..=399 => " (redirects are not followed; name the final URL as the endpoint)",
            401 | 403 if had_key => " (check the API key)",
            401 | 403 => " (no API key is set)",
            404 => " (check the endpoint and the model's name)",
            _ => "",
        };
        Self {
            status,
            retry_after: response.retry_after,
            message: format!("{} answered {status}{advice}: {server_text}", response.address),
            search_text: format!("{} {labels}", server_text.to_lowercase()),
        }
    }

    /// Returns whether the status can indicate a problem with the request, and the error mentions one of
    /// `phrases`.
    pub(super) fn complains_about(&self, phrases: &[&str]) -> bool {
        matches!(self.status, 400 | 404 | 422 | 500 | 501) && self.mentions(phrases)
    }

    /// Returns whether the server rejected the request as invalid, for any reason other than its length.
    pub(super) fn is_invalid_request(&self) -> bool {
        let is_invalid =
            matches!(self.status, 400 | 422 | 501) || self.complains_about(&UNSUPPORTED_PHRASES);
        is_invalid && !self.mentions(&TOO_LONG_PHRASES)
    }

    /// Returns whether the error says that something is unsupported, and contains one of `words` as a
    /// separate word.
    pub(super) fn says_unsupported(&self, words: &[&str]) -> bool {
        let mut text_words = self.search_text.split(|c: char| !c.is_alphanumeric() && c != '_');
        self.complains_about(&UNSUPPORTED_PHRASES) && text_words.any(|word| words.contains(&word))
    }

    /// Returns whether the error tells the client to use OpenAI's Responses API.
    pub(super) fn suggests_responses_api(&self) -> bool {
        self.complains_about(&["/responses", "responses api", "responses endpoint"])
    }

    /// Classifies the failure. `has_tools` and `has_schema` say what the failed request contained.
    pub(super) fn into_error(self, has_tools: bool, has_schema: bool) -> ModelError {
        let schema_words = [
            "response_format",
            "output_config",
            "output format",
            "text.format",
            "json_schema",
            "grammar",
            "structured output",
            "response mime type",
            "response_mime_type",
            "json mode",
        ];
        // `tool_words` omits "tool call", because an error about one call does not mean that tools are
        // unsupported.
        let tool_words = ["tools", "tool use", "tool choice", "tool calling", "function calling"];
        // Do not report tools as unsupported if the model might accept them through another API or at another
        // reasoning effort.
        let is_conditional = self.suggests_responses_api()
            || self.mentions(&["effort", "chat/completions", "chat completions"]);
        // "Request too large" comes with status 429 but is not retried, because the request alone exceeds the
        // per-minute rate limit.
        let is_too_large = self.status == 413 || self.mentions(&["request too large"]);
        if is_too_large || self.complains_about(&TOO_LONG_PHRASES) {
            ModelError::WindowFull(self.message)
        } else if has_schema && self.complains_about(&schema_words) && !self.mentions(&["effort"]) {
            ModelError::SchemaUnsupported
        } else if has_tools
            && self.complains_about(&tool_words)
            && self.mentions(&UNSUPPORTED_PHRASES)
            && !is_conditional
        {
            ModelError::ToolsUnsupported
        } else if matches!(self.status, 408 | 409 | 429 | 500 | 502..)
            // A 429 for an exhausted quota is not retried, because waiting does not help.
            && !self.mentions(&["insufficient_quota"])
        {
            ModelError::Transient { message: self.message, retry_after: self.retry_after }
        } else {
            ModelError::Rejected(self.message)
        }
    }

    fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.search_text.contains(phrase))
    }
}

/// Returns the start of a server's text, on one line.
pub(super) fn excerpt(text: &str) -> String {
    text.trim()
        .chars()
        .take(EXCERPT_CHARS)
        .map(|c| if c.is_whitespace() { ' ' } else { c })
        .collect()
}

/// Creates an error that the caller may retry.
pub(super) fn transient_error(message: String) -> ModelError {
    ModelError::Transient { message, retry_after: None }
}

/// Converts a failure to get a response over HTTP to a [`ModelError`].
pub(super) fn transport_error(failure: http::Failure) -> ModelError {
    match failure {
        http::Failure::Unreachable(message) => ModelError::Unreachable(message),
        http::Failure::Lost(message) => transient_error(message),
        http::Failure::Unusable(message) | http::Failure::Certificate(message) => {
            ModelError::Rejected(message)
        }
    }
}

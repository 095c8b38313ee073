//! What a server's refusal means for the review.

use std::time::Duration;

use review_core::reviewer::ModelError;
use review_github::http::{self, Response};
use serde_json::Value;

const EXCERPT_CHARS: usize = 500;
/// How servers say that they lack a feature. The last two are vLLM's and llama.cpp's switches.
const LACKS: [&str; 11] = [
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
const TOO_LONG: [&str; 9] = [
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

/// An error reply.
pub(super) struct Failure {
    status: u64,
    retry_after: Option<Duration>,
    /// For people: the address, the status, advice and the server's words.
    message: String,
    /// The server's words, with its error's type, code and parameter, in lower case.
    clues: String,
}

impl Failure {
    /// `reply` must be masked already.
    pub(super) fn new(response: &Response, reply: &Value, had_key: bool) -> Self {
        // Gemini wraps its error in a list.
        let reply = reply.get(0).filter(|first| first["error"].is_object()).unwrap_or(reply);
        let error = &reply["error"];
        let said = [&error["message"], error, &reply["message"], reply]
            .into_iter()
            .find_map(Value::as_str);
        let said = excerpt(&said.map_or_else(|| reply.to_string(), String::from));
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
            // An unlabelled error in a stream is the server's fault, as the request was accepted.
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
            message: format!("{} answered {status}{advice}: {said}", response.address),
            clues: format!("{} {labels}", said.to_lowercase()),
        }
    }

    /// Whether it may be about something in the request, and names one of `phrases`.
    pub(super) fn objects_to(&self, phrases: &[&str]) -> bool {
        matches!(self.status, 400 | 404 | 422 | 500 | 501) && self.mentions(phrases)
    }

    /// Whether the server calls the request invalid, for any reason other than its length.
    pub(super) fn refuses_the_form(&self) -> bool {
        let is_invalid = matches!(self.status, 400 | 422 | 501) || self.objects_to(&LACKS);
        is_invalid && !self.mentions(&TOO_LONG)
    }

    /// Whether it says that one of `words`, standing alone, is not supported.
    pub(super) fn lacks(&self, words: &[&str]) -> bool {
        let mut clues = self.clues.split(|c: char| !c.is_alphanumeric() && c != '_');
        self.objects_to(&LACKS) && clues.any(|clue| words.contains(&clue))
    }

    /// Whether it sends us to OpenAI's Responses API.
    pub(super) fn names_responses(&self) -> bool {
        self.objects_to(&["/responses", "responses api", "responses endpoint"])
    }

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
        // The words `tool call` are left out: a complaint about one is a fault, not a missing
        // feature.
        let tool_words = ["tools", "tool use", "tool choice", "tool calling", "function calling"];
        // A model is never left without tools that it would take on another API, or at another
        // effort.
        let is_conditional = self.names_responses()
            || self.mentions(&["effort", "chat/completions", "chat completions"]);
        // This 429 is not retried: the request is larger than a whole minute's rate limit.
        let never_fits = self.status == 413 || self.mentions(&["request too large"]);
        if never_fits || self.objects_to(&TOO_LONG) {
            ModelError::WindowFull(self.message)
        } else if has_schema && self.objects_to(&schema_words) && !self.mentions(&["effort"]) {
            ModelError::SchemaUnsupported
        } else if has_tools
            && self.objects_to(&tool_words)
            && self.mentions(&LACKS)
            && !is_conditional
        {
            ModelError::ToolsUnsupported
        } else if matches!(self.status, 408 | 409 | 429 | 500 | 502..)
            // The 429 for an empty account is not retried, as waiting does not fill it.
            && !self.mentions(&["insufficient_quota"])
        {
            ModelError::Transient { message: self.message, retry_after: self.retry_after }
        } else {
            ModelError::Rejected(self.message)
        }
    }

    fn mentions(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.clues.contains(phrase))
    }
}

/// The start of a server's text, on one line.
pub(super) fn excerpt(text: &str) -> String {
    text.trim()
        .chars()
        .take(EXCERPT_CHARS)
        .map(|c| if c.is_whitespace() { ' ' } else { c })
        .collect()
}

pub(super) fn passing(message: String) -> ModelError {
    ModelError::Transient { message, retry_after: None }
}

pub(super) fn unanswered(failure: http::Failure) -> ModelError {
    match failure {
        http::Failure::Unreachable(message) => ModelError::Unreachable(message),
        http::Failure::Lost(message) => passing(message),
        http::Failure::Unusable(message) | http::Failure::Certificate(message) => {
            ModelError::Rejected(message)
        }
    }
}

//! What a server's refusal means for the review.

use std::time::Duration;

use reqwest::StatusCode;
use review_core::reviewer::ModelError;
use serde_json::Value;

const EXCERPT_CHARS: usize = 500;
/// How servers say that they lack a feature. The last two are vLLM's and llama.cpp's switches.
const LACKS: [&str; 10] = [
    "not support",
    "n't support",
    "unsupported",
    "unavailable",
    "unrecognized",
    "not permitted",
    "no endpoints found",
    "cannot use",
    "enable-auto-tool-choice",
    "--jinja",
];

/// The optional parts of an API that a request used.
#[derive(Clone, Copy)]
pub(super) struct Features {
    pub(super) tools: bool,
    pub(super) schema: bool,
}

/// An error reply, with the key already masked.
pub(super) struct Failure {
    pub(super) status: StatusCode,
    pub(super) retry_after: Option<Duration>,
    pub(super) reply: Value,
    pub(super) had_key: bool,
}

impl Failure {
    pub(super) fn into_error(self, address: &str, features: Features) -> ModelError {
        let error = &self.reply["error"];
        let said = [&error["message"], error, &self.reply["message"], &self.reply]
            .into_iter()
            .find_map(Value::as_str);
        let said = excerpt(&said.map_or_else(|| self.reply.to_string(), String::from));
        let status = match error["code"].as_u64() {
            Some(code) if self.status.is_success() => code,
            _ => self.status.as_u16().into(),
        };

        let lowercase = said.to_lowercase();
        let mentions = |words: &[&str]| words.iter().any(|word| lowercase.contains(word));
        if matches!(status, 400 | 404 | 422 | 500 | 501) {
            let schema_words =
                ["response_format", "output_config", "output format", "json_schema", "grammar"];
            if features.schema && (mentions(&schema_words) || mentions(&["structured output"])) {
                return ModelError::SchemaUnsupported;
            }
            // A complaint about one message's tool call is a fault, not a missing feature.
            let tool_words =
                ["tools", "tool use", "tool choice", "tool calling", "function calling"];
            if features.tools && mentions(&tool_words) && mentions(&LACKS) {
                return ModelError::ToolsUnsupported;
            }
        }

        let advice = match status {
            300..=399 => " (redirects are not followed; name the final URL as the endpoint)",
            401 | 403 if self.had_key => " (check the API key)",
            401 | 403 => " (no API key is set)",
            404 => " (check the endpoint and the model's name)",
            _ => "",
        };
        let message = format!("{address} answered {status}{advice}: {said}");
        // An empty account gets a 429 too, and waiting does not fill it.
        if matches!(status, 408 | 409 | 429 | 500..) && error["code"] != "insufficient_quota" {
            ModelError::Transient { message, retry_after: self.retry_after }
        } else {
            ModelError::Rejected(message)
        }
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

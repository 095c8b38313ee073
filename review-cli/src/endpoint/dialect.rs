//! Tracks which optional request features a server supports.
//!
//! The first request uses every feature. Each time the server rejects a request, a feature that the review
//! does not need is turned off, and the request is sent again.

use super::failure::Failure;

/// The default output limit. It leaves space for thinking, which counts as output. Every current Claude model
/// accepts this limit.
pub(super) const DEFAULT_OUTPUT_TOKENS: u64 = 64_000;
/// [`Dialect::adapt`] does not lower the output limit below this value.
const MIN_OUTPUT_TOKENS: u64 = 4000;

/// The fields of a chat message that contain the model's thinking, as named by Ollama, DeepSeek, OpenRouter
/// and LiteLLM.
pub(super) const REASONING_FIELDS: [&str; 4] =
    ["reasoning", "reasoning_content", "reasoning_details", "thinking_blocks"];

/// The form of request that one server is assumed to accept.
#[derive(Clone, Debug)]
pub(super) struct Dialect {
    pub(super) protocol: Protocol,
    /// Whether it is still allowed to switch between OpenAI's Chat Completions and Responses APIs.
    pub(super) may_switch: bool,
    /// The output limit to send if the operator has set none.
    pub(super) default_output: Option<u64>,
    /// The features that have been turned off for this server.
    refused: Vec<Feature>,
}

/// The HTTP API that a request uses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Protocol {
    /// OpenAI's Chat Completions API.
    Chat,
    /// OpenAI's Responses API.
    Responses,
    /// Anthropic's Messages API.
    Messages,
}

/// An optional part of a request, which only some servers support.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Feature {
    /// Asking for token usage at the end of a stream.
    StreamUsage,
    /// Streaming the response.
    Stream,
    /// Sending the output limit under the usual name for this kind of server: `max_completion_tokens` for
    /// OpenAI, and `max_tokens` for others. Without this feature, the two names are swapped.
    UsualLimitName,
    /// Marking the parts of the prompt that the server should cache.
    CacheBreakpoints,
    /// Asking the Responses API for encrypted reasoning, which is sent back in later turns.
    EncryptedReasoning,
    /// Sending the model's thinking back in later Chat Completions requests.
    ReplayedReasoning,
    /// Sending the answer's JSON Schema together with the tool declarations in the last turn, in which the
    /// model must answer instead of calling a tool.
    LastTurnSchema,
    /// Sending `tool_choice: none` to forbid tool calls in the turn in which the model must answer.
    ToolChoice,
}

impl Dialect {
    pub(super) fn new(protocol: Protocol, may_switch: bool, default_output: Option<u64>) -> Self {
        Self { protocol, may_switch, default_output, refused: Vec::new() }
    }

    pub(super) fn supports(&self, feature: Feature) -> bool {
        !self.refused.contains(&feature)
    }

    /// Turns off `LastTurnSchema`, or `ToolChoice` if `LastTurnSchema` is already off. Only the turn in which
    /// the model must answer uses these features. Returns `false` if both are already off, in which case the
    /// request has the form that the server accepted in earlier turns.
    pub(super) fn simplify_last_turn(&mut self) -> bool {
        let next = [Feature::LastTurnSchema, Feature::ToolChoice]
            .into_iter()
            .find(|&it| self.supports(it));
        self.refused.extend(next);
        next.is_some()
    }

    /// Changes the dialect to avoid what `failure` complains about. Returns whether anything changed, so that
    /// the request is worth sending again. The number of possible changes is finite, so the retries always
    /// end.
    pub(super) fn adapt(&mut self, failure: &Failure) -> bool {
        let other = match self.protocol {
            Protocol::Chat if failure.suggests_responses_api() => Some(Protocol::Responses),
            // Azure also serves other vendors' models, which may not support the Responses API.
            Protocol::Responses if failure.says_unsupported(&["responses", "operation"]) => {
                Some(Protocol::Chat)
            }
            _ => None,
        };
        if let Some(other) = other.filter(|_| self.may_switch) {
            (self.protocol, self.may_switch) = (other, false);
            return true;
        }
        let is_chat = self.protocol == Protocol::Chat;
        let objections = [
            (
                Feature::StreamUsage,
                is_chat && failure.complains_about(&["stream_options", "include_usage"]),
            ),
            (
                Feature::Stream,
                failure.says_unsupported(&["stream", "streaming"])
                    || failure.complains_about(&["verified to stream"]),
            ),
            (
                Feature::UsualLimitName,
                is_chat && failure.complains_about(&["max_completion_tokens"]),
            ),
            (
                Feature::CacheBreakpoints,
                failure.complains_about(&["cache_control", "prompt_cache"]),
            ),
            (
                Feature::EncryptedReasoning,
                failure.complains_about(&["encrypted content", "encrypted_content"]),
            ),
            (Feature::ReplayedReasoning, is_chat && failure.says_unsupported(&REASONING_FIELDS)),
        ];
        let mut objections = objections.into_iter();
        if let Some((feature, _)) =
            objections.find(|&(feature, is_named)| is_named && self.supports(feature))
        {
            self.refused.push(feature);
            return true;
        }
        let lower = self.default_output.map(|tokens| tokens / 2);
        let is_too_high =
            failure.complains_about(&["max_tokens", "max_completion_tokens", "maximum tokens"]);
        if is_too_high && lower >= Some(MIN_OUTPUT_TOKENS) {
            self.default_output = lower;
            return true;
        }
        false
    }
}

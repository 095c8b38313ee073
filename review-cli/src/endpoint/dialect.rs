//! What one server takes. It starts as the most that we would like, and each refusal takes
//! something away that the review can do without.

use super::failure::Failure;

/// Room for thinking, which counts as output. Every current Claude takes this much.
pub(super) const DEFAULT_OUTPUT_TOKENS: u64 = 64_000;
const LEAST_OUTPUT_TOKENS: u64 = 4000;

/// The fields of a chat message that hold thinking, as named by Ollama, DeepSeek, OpenRouter and LiteLLM.
pub(super) const REASONING: [&str; 4] =
    ["reasoning", "reasoning_content", "reasoning_details", "thinking_blocks"];

#[derive(Clone, Debug)]
pub(super) struct Dialect {
    pub(super) wire: Wire,
    /// Whether the other of OpenAI's two APIs may still be tried.
    pub(super) may_switch: bool,
    /// The output limit to send if the operator has set none.
    pub(super) default_output: Option<u64>,
    refused: Vec<Extra>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Wire {
    /// OpenAI's Chat Completions.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
}

/// A part of a request that only some servers take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Extra {
    StreamUsage,
    Stream,
    /// The name that this kind of server usually has for the output limit.
    UsualLimitName,
    CacheMarks,
    EncryptedReasoning,
    ReplayedReasoning,
    /// The answer's schema in the last turn, where the tools are still declared.
    LastTurnSchema,
    /// `tool_choice: none` in the last turn.
    ToolChoice,
}

impl Dialect {
    pub(super) fn new(wire: Wire, may_switch: bool, default_output: Option<u64>) -> Self {
        Self { wire, may_switch, default_output, refused: Vec::new() }
    }

    pub(super) fn takes(&self, extra: Extra) -> bool {
        !self.refused.contains(&extra)
    }

    /// Gives up one of the two things that only the last turn's request has. Returns `false` once
    /// both are gone, and the request has the form that the server accepted in earlier turns.
    pub(super) fn simplify_last_turn(&mut self) -> bool {
        let next =
            [Extra::LastTurnSchema, Extra::ToolChoice].into_iter().find(|&it| self.takes(it));
        self.refused.extend(next);
        next.is_some()
    }

    /// Gives up what `failure` objects to, and says whether the request is worth sending again.
    /// Only so much can be given up, so the retries end.
    pub(super) fn adapt(&mut self, failure: &Failure) -> bool {
        let other = match self.wire {
            Wire::Chat if failure.names_responses() => Some(Wire::Responses),
            // Azure serves other makers' models too.
            Wire::Responses if failure.lacks(&["responses", "operation"]) => Some(Wire::Chat),
            _ => None,
        };
        if let Some(other) = other.filter(|_| self.may_switch) {
            (self.wire, self.may_switch) = (other, false);
            return true;
        }
        let is_chat = self.wire == Wire::Chat;
        let objections = [
            (
                Extra::StreamUsage,
                is_chat && failure.objects_to(&["stream_options", "include_usage"]),
            ),
            (
                Extra::Stream,
                failure.lacks(&["stream", "streaming"])
                    || failure.objects_to(&["verified to stream"]),
            ),
            (Extra::UsualLimitName, is_chat && failure.objects_to(&["max_completion_tokens"])),
            (Extra::CacheMarks, failure.objects_to(&["cache_control", "prompt_cache"])),
            (
                Extra::EncryptedReasoning,
                failure.objects_to(&["encrypted content", "encrypted_content"]),
            ),
            (Extra::ReplayedReasoning, is_chat && failure.lacks(&REASONING)),
        ];
        let mut objections = objections.into_iter();
        if let Some((extra, _)) =
            objections.find(|&(extra, is_named)| is_named && self.takes(extra))
        {
            self.refused.push(extra);
            return true;
        }
        let lower = self.default_output.map(|tokens| tokens / 2);
        let is_too_high =
            failure.objects_to(&["max_tokens", "max_completion_tokens", "maximum tokens"]);
        if is_too_high && lower >= Some(LEAST_OUTPUT_TOKENS) {
            self.default_output = lower;
            return true;
        }
        false
    }
}

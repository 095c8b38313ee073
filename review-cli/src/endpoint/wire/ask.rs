//! What a request is made of, and the parts that the three APIs build alike.

use review_core::reviewer::{Chat, Exchange};
use serde_json::{Value, json};

use crate::{
    Effort,
    endpoint::dialect::{Dialect, Extra, Wire},
};

#[derive(Clone, Copy)]
pub(crate) struct Ask<'a> {
    pub(crate) chat: &'a Chat,
    pub(in crate::endpoint) dialect: &'a Dialect,
    pub(crate) model: &'a str,
    pub(crate) effort: Option<Effort>,
    pub(crate) max_output_tokens: Option<u64>,
    pub(crate) is_openai: bool,
    pub(crate) is_claude: bool,
}

impl<'a> Ask<'a> {
    /// The schema to send. Only Anthropic and OpenAI get it while a tool may be called: other
    /// servers enforce it with a grammar, which leaves no way to call one.
    pub(crate) fn schema(self) -> Option<&'a Value> {
        let is_makers = self.dialect.wire == Wire::Messages || self.is_openai;
        let is_sent = match self.forbids_calls() {
            true => self.dialect.takes(Extra::LastTurnSchema),
            false => is_makers || self.chat.tools.is_empty(),
        };
        self.chat.schema.as_ref().filter(|_| is_sent)
    }

    /// Whether the request sets `tool_choice` to `none`.
    pub(super) fn sends_tool_choice(self) -> bool {
        self.forbids_calls() && self.dialect.takes(Extra::ToolChoice)
    }

    /// Whether the request declares tools that may no longer be called. Claude is told so only after
    /// a correction, because its cache misses when the choice of tool changes.
    pub(crate) fn forbids_calls(self) -> bool {
        let is_claude = self.dialect.wire == Wire::Messages || self.is_claude;
        self.chat.must_answer
            && !self.chat.tools.is_empty()
            && (!is_claude || self.chat.corrections > 0)
    }

    pub(super) fn output_tokens(self) -> Option<u64> {
        self.max_output_tokens.or(self.dialect.default_output)
    }

    /// The prompt's parts as blocks of this type. All roles share the first.
    pub(super) fn prompt_blocks(self, kind: &str) -> Vec<Value> {
        let parts = self.chat.prompt.parts().into_iter().filter(|part| !part.trim().is_empty());
        parts.map(|part| json!({"type": kind, "text": part})).collect()
    }

    /// Claude allows four cache breakpoints. Two end the prompt's parts. Two follow the
    /// conversation: one to read the last turn's entry, one to write.
    pub(super) fn mark_for_claude<'b>(self, blocks: impl IntoIterator<Item = &'b mut Value>) {
        for block in blocks.into_iter().filter(|_| self.dialect.takes(Extra::CacheMarks)) {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
    }

    /// Each exchange, and whether it is one of the two that end in a breakpoint.
    pub(super) fn exchanges(self) -> impl Iterator<Item = (&'a Exchange, bool)> {
        let exchanges = &self.chat.exchanges;
        exchanges
            .iter()
            .enumerate()
            .map(|(index, exchange)| (exchange, index + 2 >= exchanges.len()))
    }

    /// Ends the shared prefix with a breakpoint, and keys the request by it. OpenAI matches a
    /// prefix only at a breakpoint, and routes by the key.
    pub(super) fn mark_for_openai(self, prompt: &mut [Value], body: &mut Value) {
        if let ([shared, _], true) = (prompt, self.dialect.takes(Extra::CacheMarks)) {
            shared["prompt_cache_breakpoint"] = json!({"mode": "explicit"});
            let key = review_core::change::Digest::of(self.chat.prompt.parts()[0]);
            body["prompt_cache_key"] = key.to_string().into();
        }
    }
}

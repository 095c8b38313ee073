//! The inputs of a request to a model, and the logic for building it that the three protocols share.

use review_core::reviewer::{Chat, Exchange};
use serde_json::{Value, json};

use crate::{
    Effort,
    endpoint::dialect::{Dialect, Feature, Protocol},
};

/// Everything that is needed to build the body of one request.
#[derive(Clone, Copy)]
pub(crate) struct ModelRequest<'a> {
    pub(crate) chat: &'a Chat,
    pub(in crate::endpoint) dialect: &'a Dialect,
    pub(crate) model: &'a str,
    pub(crate) effort: Option<Effort>,
    pub(crate) max_output_tokens: Option<u64>,
    pub(crate) is_openai: bool,
    pub(crate) is_claude: bool,
}

impl<'a> ModelRequest<'a> {
    /// Returns the answer's schema, if this request should include it.
    ///
    /// While the model may still call a tool, only Anthropic and OpenAI get the schema. Other servers enforce
    /// a schema with a grammar, which makes tool calls impossible.
    pub(crate) fn schema(self) -> Option<&'a Value> {
        let is_anthropic_or_openai = self.dialect.protocol == Protocol::Messages || self.is_openai;
        let is_sent = match self.forbids_calls() {
            true => self.dialect.supports(Feature::LastTurnSchema),
            false => is_anthropic_or_openai || self.chat.tools.is_empty(),
        };
        self.chat.schema.as_ref().filter(|_| is_sent)
    }

    /// Returns whether the request sets `tool_choice` to `none`.
    pub(super) fn sends_tool_choice(self) -> bool {
        self.forbids_calls() && self.dialect.supports(Feature::ToolChoice)
    }

    /// Returns whether the request declares tools but forbids calling them, because the model must answer
    /// now. For Claude, calls are forbidden only once the model has been asked to correct an unusable answer,
    /// because changing `tool_choice` invalidates Claude's cache.
    pub(crate) fn forbids_calls(self) -> bool {
        let is_claude = self.dialect.protocol == Protocol::Messages || self.is_claude;
        self.chat.must_answer
            && !self.chat.tools.is_empty()
            && (!is_claude || self.chat.corrections > 0)
    }

    pub(super) fn output_tokens(self) -> Option<u64> {
        self.max_output_tokens.or(self.dialect.default_output)
    }

    /// Returns the prompt's two parts as content blocks of type `kind`, leaving out a blank part. The first
    /// part is the same for every role (such as each specialist) that reviews the same code, so the server
    /// can cache it.
    pub(super) fn prompt_blocks(self, kind: &str) -> Vec<Value> {
        let parts = self.chat.prompt.parts().into_iter().filter(|part| !part.trim().is_empty());
        parts.map(|part| json!({"type": kind, "text": part})).collect()
    }

    /// Adds a cache breakpoint to each of `blocks`.
    ///
    /// Claude allows four breakpoints in a request. Two go at the ends of the prompt's two parts. The other
    /// two go on the last two exchanges (a model's turn and the reply to it): one breakpoint reads the
    /// previous turn's cache entry, and the other writes a new entry.
    pub(super) fn add_claude_cache_breakpoints<'b>(
        self,
        blocks: impl IntoIterator<Item = &'b mut Value>,
    ) {
        for block in blocks.into_iter().filter(|_| self.dialect.supports(Feature::CacheBreakpoints))
        {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
    }

    /// Returns each earlier turn of the model with the reply to it. The flag is true for the last two, which
    /// get a cache breakpoint.
    pub(super) fn exchanges(self) -> impl Iterator<Item = (&'a Exchange, bool)> {
        let exchanges = &self.chat.exchanges;
        exchanges
            .iter()
            .enumerate()
            .map(|(index, exchange)| (exchange, index + 2 >= exchanges.len()))
    }

    /// Adds a cache breakpoint after the prompt's shared prefix, and uses the prefix's hash as the request's
    /// cache key. OpenAI matches a prefix only at a breakpoint, and routes requests by the key.
    pub(super) fn add_openai_cache_breakpoint(self, prompt: &mut [Value], body: &mut Value) {
        if let ([shared, _], true) = (prompt, self.dialect.supports(Feature::CacheBreakpoints)) {
            shared["prompt_cache_breakpoint"] = json!({"mode": "explicit"});
            let key = review_core::change::Digest::of(self.chat.prompt.parts()[0]);
            body["prompt_cache_key"] = key.to_string().into();
        }
    }
}

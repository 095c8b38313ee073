//! The three APIs' requests and replies. Nothing here does I/O.

mod chat;
mod messages;
mod responses;

use review_core::reviewer::{Chat, Exchange, Turn};
use serde_json::{Map, Value, json};

use super::{
    dialect::{Dialect, Extra},
    server::Server,
};

const OUT_OF_ROOM: &str = "it reached `max_output_tokens`, or the end of its window";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Wire {
    /// OpenAI's Chat Completions.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
}

/// All that a request is made of.
#[derive(Clone, Copy)]
pub(super) struct Ask<'a> {
    pub(super) server: &'a Server,
    pub(super) chat: &'a Chat,
    pub(super) dialect: &'a Dialect,
}

/// Puts a stream's events together into the reply that would have come without streaming.
pub(super) trait Assembler: Send {
    fn add(&mut self, event: Value) -> Step;

    fn finish(self: Box<Self>) -> Value;
}

/// What an event says of its turn.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Step {
    /// The model has not read the prompt yet, or this is only a sign of life.
    Waiting,
    Output,
    /// The model has stopped. Its usage may follow.
    Stopped,
    Ended,
}

impl Wire {
    /// The request's path, from an endpoint's that may already be that.
    pub(super) fn path(self, base: &str) -> String {
        let openai = base.trim_end_matches("/chat/completions").trim_end_matches("/responses");
        match self {
            Self::Chat => format!("{openai}/chat/completions"),
            Self::Responses => format!("{openai}/responses"),
            Self::Messages => {
                format!(
                    "{}/v1/messages",
                    base.trim_end_matches("/v1/messages").trim_end_matches("/v1")
                )
            }
        }
    }

    pub(super) fn assembler(self) -> Box<dyn Assembler> {
        match self {
            Self::Chat => Box::<chat::Stream>::default(),
            Self::Responses => Box::<responses::Stream>::default(),
            Self::Messages => Box::<messages::Stream>::default(),
        }
    }

    /// The turn with this index in its chat. `None` if the reply has none.
    pub(super) fn turn(self, reply: Value, index: usize) -> serde_json::Result<Option<Turn>> {
        match self {
            _ if reply.is_null() => Ok(None),
            Self::Chat => chat::turn(reply, index),
            Self::Responses => responses::turn(reply),
            Self::Messages => messages::turn(reply),
        }
    }
}

impl<'a> Ask<'a> {
    pub(super) fn body(self) -> Value {
        let mut body = match self.dialect.wire {
            Wire::Chat => chat::body(self),
            Wire::Responses => responses::body(self),
            Wire::Messages => messages::body(self),
        };
        body["model"] = self.server.model.as_str().into();
        body["stream"] = self.dialect.takes(Extra::Stream).into();
        body
    }

    /// The schema to send. Only Anthropic and OpenAI get it while a tool may be called: other
    /// servers enforce it with a grammar, which leaves no way to call one.
    pub(super) fn schema(self) -> Option<&'a Value> {
        let is_makers = self.dialect.wire == Wire::Messages || self.server.is_openai();
        self.chat
            .schema
            .as_ref()
            .filter(|_| is_makers || self.chat.tools.is_empty() || self.forbids_calls())
    }

    /// Whether `tool_choice` is `none`. Claude gets that only after a correction, because its cache
    /// misses when the choice of tool changes.
    fn forbids_calls(self) -> bool {
        let is_claude = self.dialect.wire == Wire::Messages || self.server.is_claude();
        self.chat.must_answer
            && !self.chat.tools.is_empty()
            && (!is_claude || self.chat.corrections > 0)
    }

    fn output_tokens(self) -> Option<u64> {
        self.server.max_output_tokens.or(self.dialect.default_output)
    }

    /// The prompt's parts as blocks of this type. All roles share the first.
    fn prompt_blocks(self, kind: &str) -> Vec<Value> {
        let parts = self.chat.prompt.parts().into_iter().filter(|part| !part.trim().is_empty());
        parts.map(|part| json!({"type": kind, "text": part})).collect()
    }

    /// Claude allows four cache breakpoints. Two end the prompt's parts. Two follow the
    /// conversation: one to read the last turn's entry, one to write.
    fn mark_for_claude<'b>(self, blocks: impl IntoIterator<Item = &'b mut Value>) {
        for block in blocks.into_iter().filter(|_| self.dialect.takes(Extra::CacheMarks)) {
            block["cache_control"] = json!({"type": "ephemeral"});
        }
    }

    /// Each exchange, and whether it is one of the two that end in a breakpoint.
    fn exchanges(self) -> impl Iterator<Item = (&'a Exchange, bool)> {
        let exchanges = &self.chat.exchanges;
        exchanges
            .iter()
            .enumerate()
            .map(|(index, exchange)| (exchange, index + 2 >= exchanges.len()))
    }

    /// Ends the shared prefix with a breakpoint, and keys the request by it. OpenAI matches a
    /// prefix only at a breakpoint, and routes by the key.
    fn mark_for_openai(self, prompt: &mut [Value], body: &mut Value) {
        if let ([shared, _], true) = (prompt, self.dialect.takes(Extra::CacheMarks)) {
            shared["prompt_cache_breakpoint"] = json!({"mode": "explicit"});
            let key = review_core::change::Digest::of(self.chat.prompt.parts()[0]);
            body["prompt_cache_key"] = key.to_string().into();
        }
    }
}

/// What a turn said, for sending it back. Servers refuse an empty message.
fn said(turn: &Turn) -> &str {
    if turn.text.trim().is_empty() && turn.calls.is_empty() { "(nothing)" } else { &turn.text }
}

/// Adds `more` to the text under `name`, if it is text.
fn append(fields: &mut Map<String, Value>, name: &str, more: &Value) {
    match (fields.get_mut(name), more) {
        (Some(Value::String(text)), Value::String(more)) => text.push_str(more),
        (_, Value::String(_)) => drop(fields.insert(name.into(), more.clone())),
        _ => {}
    }
}

fn count(usage: &Value, pointer: &str) -> u64 {
    usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0)
}

fn text<'v>(value: &'v Value, name: &str) -> &'v str {
    value[name].as_str().unwrap_or_default()
}

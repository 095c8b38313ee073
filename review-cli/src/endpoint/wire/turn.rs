//! What the three APIs share in reading a model's turn and in sending it back.

use review_core::reviewer::Turn;
use serde_json::{Map, Value};

pub(super) const OUT_OF_ROOM: &str = "it reached `max_output_tokens`, or the end of its window";

/// Puts a stream's events together into the reply that would have come without streaming.
pub(crate) trait Assembler: Send {
    fn add(&mut self, event: Value) -> Delta;

    fn finish(self: Box<Self>) -> Value;
}

/// What an event says of its turn.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Delta {
    /// The model has not read the prompt yet, or this is only a sign of life.
    Waiting,
    Output,
    /// The model has stopped. Its usage may follow.
    Stopped,
    Ended,
}

/// What a turn said, for sending it back. Servers refuse an empty message.
pub(super) fn said(turn: &Turn) -> &str {
    if turn.text.trim().is_empty() && turn.calls.is_empty() { "(nothing)" } else { &turn.text }
}

/// Adds `more` to the text under `name`, if it is text.
pub(super) fn append(fields: &mut Map<String, Value>, name: &str, more: &Value) {
    match (fields.get_mut(name), more) {
        (Some(Value::String(text)), Value::String(more)) => text.push_str(more),
        (_, Value::String(_)) => drop(fields.insert(name.into(), more.clone())),
        _ => {}
    }
}

pub(super) fn count(usage: &Value, pointer: &str) -> u64 {
    usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0)
}

pub(super) fn text<'v>(value: &'v Value, name: &str) -> &'v str {
    value[name].as_str().unwrap_or_default()
}

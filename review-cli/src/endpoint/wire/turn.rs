//! Helpers that the three protocols share for reading a model's turn and for sending it back in later
//! requests.

use review_core::reviewer::Turn;
use serde_json::{Map, Value};

/// The reason that is shown to the user when a model's answer was cut off for its length.
pub(super) const OUTPUT_LIMIT_REACHED: &str =
    "it reached `max_output_tokens`, or the end of its window";

/// Assembles a stream's events into the response that the server would have sent without streaming.
pub(crate) trait Assembler: Send {
    fn add(&mut self, event: Value) -> StreamStatus;

    fn finish(self: Box<Self>) -> Value;
}

/// The state of the model's turn, according to one stream event.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum StreamStatus {
    /// The event has no output. The model has not read the prompt yet, or the event is only a keep-alive.
    Waiting,
    /// The event contains output from the model.
    Output,
    /// The model has stopped. An event with the token usage may still follow.
    Stopped,
    /// The response is complete.
    Ended,
}

/// Returns the text of an earlier turn, to send back in later requests. An empty turn gets a placeholder,
/// because servers reject an empty message.
pub(super) fn text_to_replay(turn: &Turn) -> &str {
    if turn.text.trim().is_empty() && turn.calls.is_empty() { "(nothing)" } else { &turn.text }
}

/// Appends `more` to the string field `name`. Does nothing if `more` is not a string.
pub(super) fn append(fields: &mut Map<String, Value>, name: &str, more: &Value) {
    match (fields.get_mut(name), more) {
        (Some(Value::String(text)), Value::String(more)) => text.push_str(more),
        (_, Value::String(_)) => drop(fields.insert(name.into(), more.clone())),
        _ => {}
    }
}

/// Returns the number at the JSON `pointer`, or 0 if there is none.
pub(super) fn count(usage: &Value, pointer: &str) -> u64 {
    usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0)
}

/// Returns the string field `name`, or an empty string if there is none.
pub(super) fn text<'v>(value: &'v Value, name: &str) -> &'v str {
    value[name].as_str().unwrap_or_default()
}

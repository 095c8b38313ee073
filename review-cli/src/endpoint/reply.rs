//! Reads a response by its content type, as one JSON value or as a stream of events.

use review_core::reviewer::ModelError;
use review_github::http::Response;
use serde_json::Value;
use sse_core::{SseDecoder, SseEvent};

use super::{
    failure::{passing, unanswered},
    wire::{Assembler, Delta},
};

/// A whole turn comes again in the last event of some streams.
const MAX_EVENT_BYTES: usize = 16 << 20;

/// What a server sent, in the form that it has when it is not streamed.
pub(super) struct ModelResponse {
    /// Null if the model said nothing.
    pub(super) turn: Value,
    pub(super) fault: Option<Fault>,
}

pub(super) enum Fault {
    /// The server's error, not yet masked.
    Said(Value),
    Lost(ModelError),
}

impl ModelResponse {
    /// Calls `on_output` with the size of each piece of the model's output.
    pub(super) async fn read(
        response: &mut Response,
        mut assembler: Box<dyn Assembler>,
        mut on_output: impl FnMut(usize) + Send,
    ) -> Self {
        if !response.is_stream {
            return match json(response).await {
                // Gateways report some failures with a 200.
                Ok(reply) if !response.status.is_success() || !reply["error"].is_null() => {
                    let turn =
                        if response.status.is_success() { reply.clone() } else { Value::Null };
                    Self { turn, fault: Some(Fault::Said(reply)) }
                }
                Ok(turn) => Self { turn, fault: None },
                Err(error) => Self { turn: Value::Null, fault: Some(Fault::Lost(error)) },
            };
        }
        let mut has_output = false;
        let mut add = |event: Value, bytes: usize| {
            let step = assembler.add(event);
            if step != Delta::Waiting {
                has_output = true;
                on_output(bytes);
            }
            step
        };
        let mut fault = events(response, &mut add).await.err();
        if !response.status.is_success() && !matches!(fault, Some(Fault::Said(_))) {
            fault = Some(Fault::Said("".into()));
        }
        Self { turn: if has_output { assembler.finish() } else { Value::Null }, fault }
    }
}

async fn json(response: &mut Response) -> Result<Value, ModelError> {
    let bytes = response.bytes().await.map_err(unanswered)?;
    Ok(serde_json::from_slice(&bytes).unwrap_or_else(|_| match bytes.trim_ascii() {
        [] if response.status.is_success() => Value::Null,
        text => String::from_utf8_lossy(text).into(),
    }))
}

/// Fails unless the stream says that the turn is over: one that just ends may lack a finding.
async fn events(
    response: &mut Response,
    add: &mut (impl FnMut(Value, usize) -> Delta + Send),
) -> Result<(), Fault> {
    let address = response.address.clone();
    let broken = |what: &str| Fault::Lost(passing(format!("the stream from {address} {what}")));
    let mut decoder =
        MAX_EVENT_BYTES.try_into().map_or_else(|_| SseDecoder::new(), SseDecoder::with_limit);
    let mut has_stopped = false;
    loop {
        let chunk = response.chunk().await.map_err(|failure| Fault::Lost(unanswered(failure)))?;
        // Some servers leave out the blank line after their last event.
        let mut bytes = chunk.as_deref().unwrap_or(b"\n\n");
        while let Some(event) = decoder.next(&mut bytes) {
            let event = event.map_err(|_| broken("has an event that is too large"))?;
            let SseEvent::Message(message) = event else { continue };
            let event: Value = match message.data.trim() {
                "[DONE]" => return Ok(()),
                "" => continue,
                _ if message.event == "ping" => continue,
                data => serde_json::from_str(data)
                    .map_err(|_| broken("has an event that is not JSON"))?,
            };
            let errors = [&event, &event["response"], &event["choices"][0]];
            if let Some(error) = errors.into_iter().find(|holder| !holder["error"].is_null()) {
                return Err(Fault::Said(error.clone()));
            } else if event["type"] == "error" || message.event == "error" {
                return Err(Fault::Said(Value::from_iter([("error", event)])));
            }
            match add(event, message.data.len()) {
                Delta::Ended => return Ok(()),
                step => has_stopped |= step == Delta::Stopped,
            }
        }
        if chunk.is_none() {
            return if has_stopped { Ok(()) } else { Err(broken("ended before the turn did")) };
        }
    }
}

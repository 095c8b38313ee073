//! Reads an HTTP response, either as one JSON value or as a stream of server-sent events.

use review_core::reviewer::ModelError;
use review_github::http::Response;
use serde_json::Value;
use sse_core::{SseDecoder, SseEvent};

use super::{
    failure::{transient_error, transport_error},
    wire::{Assembler, StreamStatus},
};

/// The size limit of one event. It is large because some streams repeat the entire turn in their last event.
const MAX_EVENT_BYTES: usize = 16 << 20;

/// A server's response. A streamed response is assembled into the JSON that a non-streamed response would
/// have.
pub(super) struct ModelResponse {
    /// The model's turn, or null if the model produced no output.
    pub(super) turn: Value,
    /// The error, if there was one. A response can have both a partial turn and an error.
    pub(super) error: Option<ResponseError>,
}

pub(super) enum ResponseError {
    /// The server sent this error. Secrets in it are not masked yet.
    Server(Value),
    /// The connection failed, or the stream was malformed or incomplete.
    Transport(ModelError),
}

impl ModelResponse {
    /// Reads `response` to its end. Calls `on_output` with the size in bytes of each streamed piece of the
    /// model's output.
    pub(super) async fn read(
        response: &mut Response,
        mut assembler: Box<dyn Assembler>,
        mut on_output: impl FnMut(usize) + Send,
    ) -> Self {
        if !response.is_stream {
            return match read_json(response).await {
                // Gateways report some failures with status 200.
                Ok(reply) if !response.status.is_success() || !reply["error"].is_null() => {
                    let turn =
                        if response.status.is_success() { reply.clone() } else { Value::Null };
                    Self { turn, error: Some(ResponseError::Server(reply)) }
                }
                Ok(turn) => Self { turn, error: None },
                Err(error) => {
                    Self { turn: Value::Null, error: Some(ResponseError::Transport(error)) }
                }
            };
        }
        let mut has_output = false;
        let mut add = |event: Value, bytes: usize| {
            let status = assembler.add(event);
            if status != StreamStatus::Waiting {
                has_output = true;
                on_output(bytes);
            }
            status
        };
        let mut error = read_events(response, &mut add).await.err();
        if !response.status.is_success() && !matches!(error, Some(ResponseError::Server(_))) {
            error = Some(ResponseError::Server("".into()));
        }
        Self { turn: if has_output { assembler.finish() } else { Value::Null }, error }
    }
}

/// Reads the whole body as JSON. A body that is not JSON becomes a JSON string, except that the empty body of
/// a successful response becomes null.
async fn read_json(response: &mut Response) -> Result<Value, ModelError> {
    let bytes = response.bytes().await.map_err(transport_error)?;
    Ok(serde_json::from_slice(&bytes).unwrap_or_else(|_| match bytes.trim_ascii() {
        [] if response.status.is_success() => Value::Null,
        text => String::from_utf8_lossy(text).into(),
    }))
}

/// Passes each event of the stream to `add`. Fails unless the stream marks the end of the turn, because a
/// truncated stream could be missing a finding.
async fn read_events(
    response: &mut Response,
    add: &mut (impl FnMut(Value, usize) -> StreamStatus + Send),
) -> Result<(), ResponseError> {
    let address = response.address.clone();
    let stream_error = |what: &str| {
        ResponseError::Transport(transient_error(format!("the stream from {address} {what}")))
    };
    let mut decoder =
        MAX_EVENT_BYTES.try_into().map_or_else(|_| SseDecoder::new(), SseDecoder::with_limit);
    let mut has_stopped = false;
    loop {
        let chunk = response
            .chunk()
            .await
            .map_err(|failure| ResponseError::Transport(transport_error(failure)))?;
        // At the end of the body, add the blank line that some servers omit after their last event.
        let mut bytes = chunk.as_deref().unwrap_or(b"\n\n");
        while let Some(event) = decoder.next(&mut bytes) {
            let event = event.map_err(|_| stream_error("has an event that is too large"))?;
            let SseEvent::Message(message) = event else { continue };
            let event: Value = match message.data.trim() {
                "[DONE]" => return Ok(()),
                "" => continue,
                _ if message.event == "ping" => continue,
                data => serde_json::from_str(data)
                    .map_err(|_| stream_error("has an event that is not JSON"))?,
            };
            let errors = [&event, &event["response"], &event["choices"][0]];
            if let Some(error) = errors.into_iter().find(|holder| !holder["error"].is_null()) {
                return Err(ResponseError::Server(error.clone()));
            } else if event["type"] == "error" || message.event == "error" {
                return Err(ResponseError::Server(Value::from_iter([("error", event)])));
            }
            match add(event, message.data.len()) {
                StreamStatus::Ended => return Ok(()),
                status => has_stopped |= status == StreamStatus::Stopped,
            }
        }
        if chunk.is_none() {
            return if has_stopped {
                Ok(())
            } else {
                Err(stream_error("ended before the turn did"))
            };
        }
    }
}

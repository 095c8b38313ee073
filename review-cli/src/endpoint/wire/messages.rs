//! Builds requests and parses responses for Anthropic's Messages API.

use review_core::reviewer::{Exchange, Stop, ToolCall, Turn, Usage};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    ModelRequest,
    turn::{Assembler, OUTPUT_LIMIT_REACHED, StreamStatus, append, count, text, text_to_replay},
    usage,
};
use crate::endpoint::failure::excerpt;

/// Builds the JSON body of a Messages request.
pub(super) fn body(request: ModelRequest<'_>) -> Value {
    let mut prompt = request.prompt_blocks("text");
    request.add_claude_cache_breakpoints(&mut prompt);
    let mut messages = vec![json!({"role": "user", "content": prompt})];
    for (Exchange { turn, results, correction, .. }, is_recent) in request.exchanges() {
        let results = turn.calls.iter().zip(results);
        let mut blocks: Vec<_> = results
            .map(|(call, result)| json!({"type": "tool_result", "tool_use_id": call.id, "content": result}))
            .chain(correction.iter().map(|text| json!({"type": "text", "text": text})))
            .collect();
        request.add_claude_cache_breakpoints(blocks.last_mut().filter(|_| is_recent));
        messages.push(json!({"role": "assistant", "content": assistant_message(turn)}));
        messages.push(json!({"role": "user", "content": blocks}));
    }

    let mut body = json!({"max_tokens": request.output_tokens(), "messages": messages});
    if !request.chat.tools.is_empty() {
        let tools = request.chat.tools.iter();
        body["tools"] = tools
            .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}))
            .collect();
    }
    if request.sends_tool_choice() {
        body["tool_choice"] = json!({"type": "none"});
    }
    if let Some(schema) = request.schema() {
        body["output_config"]["format"] = json!({"type": "json_schema", "schema": schema});
    }
    if let Some(effort) = request.effort {
        body["output_config"]["effort"] = effort.for_claude().as_str().into();
    }
    body
}

/// Returns the content blocks of an earlier turn, to send back in later requests.
///
/// The content of a block is never edited, so that the signatures of thinking blocks stay valid. The API
/// rejects blank text and a message with only thinking, so blank text blocks are dropped and placeholder text
/// is added where needed.
fn assistant_message(turn: &Turn) -> Vec<Value> {
    let blocks = turn.replay.iter().filter_map(Value::as_array).flatten();
    let is_blank =
        |block: &&Value| block["type"] == "text" && text(block, "text").trim().is_empty();
    let mut blocks: Vec<_> = blocks.filter(|block| !is_blank(block)).cloned().collect();
    if turn.calls.is_empty() && !blocks.iter().any(|block| block["type"] == "text") {
        blocks.push(json!({"type": "text", "text": text_to_replay(turn)}));
    }
    blocks
}

/// Parses a response as the model's turn. Returns `None` if the response has no `content`.
pub(super) fn turn(reply: Value) -> serde_json::Result<Option<Turn>> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Message {
        content: Option<Vec<Value>>,
        stop_reason: Option<String>,
        stop_details: Value,
        usage: Value,
    }
    let Message { content, stop_reason, stop_details, usage } = Message::deserialize(reply)?;
    let Some(content) = content else { return Ok(None) };
    let mut turn = Turn::default();
    for block in &content {
        match text(block, "type") {
            "text" => turn.text.push_str(text(block, "text")),
            // This also matches `server_tool_use` and `mcp_tool_use`, which the server runs itself. The
            // request offers no such tool, so the call is passed on for `review_core` to see that a forbidden
            // tool was used.
            kind if kind.ends_with("tool_use") => {
                let mut call = ToolCall::new(
                    text(block, "id"),
                    text(block, "name"),
                    block["input"].to_string(),
                );
                call.ran_on_server = kind != "tool_use";
                turn.calls.push(call);
            }
            _ => {}
        }
    }
    (turn.stop, turn.stop_detail) = match stop_reason.as_deref() {
        Some("end_turn" | "tool_use") => (Stop::Finished, None),
        Some("refusal") => {
            let details = ["category", "explanation"].map(|name| stop_details[name].as_str());
            let details = Vec::from_iter(details.into_iter().flatten()).join(": ");
            (Stop::Refused, Some(excerpt(&details)).filter(|details| !details.is_empty()))
        }
        Some("schema_enforcement_failed") => {
            (Stop::Interrupted, Some("the server could not hold the model to the schema".into()))
        }
        Some("model_context_window_exceeded") => (Stop::WindowFull, None),
        Some("max_tokens") => (Stop::CutOff, Some(OUTPUT_LIMIT_REACHED.into())),
        other => (Stop::CutOff, other.map(excerpt)),
    };

    // The total input is the sum of three counts, because `input_tokens` excludes tokens that were written to
    // or read from the cache.
    let input @ [_, written, read] =
        ["/input_tokens", "/cache_creation_input_tokens", "/cache_read_input_tokens"]
            .map(|name| count(&usage, name));
    turn.usage =
        Usage::new(input.into_iter().fold(0, u64::saturating_add), count(&usage, "/output_tokens"));
    (turn.usage.cached_tokens, turn.usage.cache_write_tokens) = (read, written);
    turn.usage.cost_usd = usage::cost(&usage);
    turn.replay = Some(content.into());
    Ok(Some(turn))
}

/// Assembles the events of a streamed response.
#[derive(Default)]
pub(super) struct Stream {
    blocks: std::collections::BTreeMap<u64, Map<String, Value>>,
    message: Map<String, Value>,
    usage: Map<String, Value>,
}

impl Assembler for Stream {
    fn add(&mut self, event: Value) -> StreamStatus {
        let fields = |value: &Value| value.as_object().cloned().unwrap_or_default();
        // Ignore counts of zero, because some gateways send zero in later events for counts that they
        // reported earlier.
        let counts = |usage: &Value| {
            fields(usage).into_iter().filter(|(_, count)| !count.is_null() && *count != 0)
        };
        let (index, delta) = (event["index"].as_u64().unwrap_or(0), &event["delta"]);
        match text(&event, "type") {
            "message_start" => self.usage.extend(counts(&event["message"]["usage"])),
            "content_block_start" => {
                drop(self.blocks.insert(index, fields(&event["content_block"])))
            }
            "content_block_delta" => {
                let block =
                    self.blocks.entry(index).or_insert_with(|| fields(&json!({"type": "text"})));
                for name in ["text", "thinking", "signature", "partial_json"] {
                    append(block, name, &delta[name]);
                }
            }
            "message_delta" => {
                self.usage.extend(counts(&event["usage"]));
                self.message
                    .extend(fields(delta).into_iter().filter(|(_, value)| !value.is_null()));
                if delta["stop_reason"].is_string() {
                    return StreamStatus::Stopped;
                }
            }
            "message_stop" => return StreamStatus::Ended,
            _ => return StreamStatus::Waiting,
        }
        StreamStatus::Output
    }

    fn finish(mut self: Box<Self>) -> Value {
        let blocks = self.blocks.into_values().map(|mut block| {
            let json = block.remove("partial_json");
            let input =
                json.and_then(|json| serde_json::from_str::<Map<_, _>>(json.as_str()?).ok());
            block.extend(input.map(|input| ("input".into(), input.into())));
            Value::from(block)
        });
        self.message.insert("content".into(), blocks.collect());
        self.message.insert("usage".into(), self.usage.into());
        self.message.into()
    }
}

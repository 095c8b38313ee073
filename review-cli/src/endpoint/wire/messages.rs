//! Anthropic's Messages.

use review_core::reviewer::{Exchange, Stop, ToolCall, Turn, Usage};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    Ask,
    turn::{Assembler, Delta, OUT_OF_ROOM, append, count, said, text},
    usage,
};
use crate::endpoint::failure::excerpt;

pub(super) fn body(ask: Ask<'_>) -> Value {
    let mut prompt = ask.prompt_blocks("text");
    ask.mark_for_claude(&mut prompt);
    let mut messages = vec![json!({"role": "user", "content": prompt})];
    for (Exchange { turn, results, correction, .. }, is_recent) in ask.exchanges() {
        let results = turn.calls.iter().zip(results);
        let mut blocks: Vec<_> = results
            .map(|(call, result)| json!({"type": "tool_result", "tool_use_id": call.id, "content": result}))
            .chain(correction.iter().map(|text| json!({"type": "text", "text": text})))
            .collect();
        ask.mark_for_claude(blocks.last_mut().filter(|_| is_recent));
        messages.push(json!({"role": "assistant", "content": assistant(turn)}));
        messages.push(json!({"role": "user", "content": blocks}));
    }

    let mut body = json!({"max_tokens": ask.output_tokens(), "messages": messages});
    if !ask.chat.tools.is_empty() {
        let tools = ask.chat.tools.iter();
        body["tools"] = tools
            .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}))
            .collect();
    }
    if ask.sends_tool_choice() {
        body["tool_choice"] = json!({"type": "none"});
    }
    if let Some(schema) = ask.schema() {
        body["output_config"]["format"] = json!({"type": "json_schema", "schema": schema});
    }
    if let Some(effort) = ask.effort {
        body["output_config"]["effort"] = effort.for_claude().as_str().into();
    }
    body
}

/// A turn's blocks as they came, so that signed thinking is untouched. Blank text is dropped, and
/// thinking never stands alone, because the API refuses both.
fn assistant(turn: &Turn) -> Vec<Value> {
    let blocks = turn.replay.iter().filter_map(Value::as_array).flatten();
    let is_blank =
        |block: &&Value| block["type"] == "text" && text(block, "text").trim().is_empty();
    let mut blocks: Vec<_> = blocks.filter(|block| !is_blank(block)).cloned().collect();
    if turn.calls.is_empty() && !blocks.iter().any(|block| block["type"] == "text") {
        blocks.push(json!({"type": "text", "text": said(turn)}));
    }
    blocks
}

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
            // `server_tool_use` and `mcp_tool_use` too: we offered none, so the core must see them.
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
        Some("max_tokens") => (Stop::CutOff, Some(OUT_OF_ROOM.into())),
        other => (Stop::CutOff, other.map(excerpt)),
    };

    // The input is the sum of three counts: `input_tokens` leaves out what passed the cache.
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

#[derive(Default)]
pub(super) struct Stream {
    blocks: std::collections::BTreeMap<u64, Map<String, Value>>,
    message: Map<String, Value>,
    usage: Map<String, Value>,
}

impl Assembler for Stream {
    fn add(&mut self, event: Value) -> Delta {
        let fields = |value: &Value| value.as_object().cloned().unwrap_or_default();
        // A zero is ignored, because some gateways repeat the first counts as zero.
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
                    return Delta::Stopped;
                }
            }
            "message_stop" => return Delta::Ended,
            _ => return Delta::Waiting,
        }
        Delta::Output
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

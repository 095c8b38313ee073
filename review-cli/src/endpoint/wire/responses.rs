//! OpenAI's Responses. Nothing is stored at the server, so each request has the whole conversation.

use review_core::reviewer::{Exchange, Stop, ToolCall, Turn};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    Ask,
    turn::{Assembler, Delta, OUT_OF_ROOM, said, text},
    usage,
};
use crate::endpoint::{dialect::Extra, failure::excerpt};

pub(super) fn body(ask: Ask<'_>) -> Value {
    let (mut body, mut prompt) = (json!({"store": false}), ask.prompt_blocks("input_text"));
    ask.mark_for_openai(&mut prompt, &mut body);
    let mut input = vec![json!({"role": "user", "content": prompt})];
    for Exchange { turn, results, correction, .. } in &ask.chat.exchanges {
        input.extend(assistant(turn));
        input.extend(turn.calls.iter().zip(results).map(|(call, result)| {
            json!({"type": "function_call_output", "call_id": call.id, "output": result})
        }));
        input.extend(correction.iter().map(|text| json!({"role": "user", "content": text})));
    }
    body["input"] = input.into();

    if !ask.chat.tools.is_empty() {
        // Tools are not strict, which is the default here and would make every argument required.
        let tools = ask.chat.tools.iter().map(|tool| {
            json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false})
        });
        body["tools"] = tools.collect();
    }
    if ask.sends_tool_choice() {
        body["tool_choice"] = "none".into();
    }
    if let Some(schema) = ask.schema() {
        body["text"]["format"] =
            json!({"type": "json_schema", "name": "review", "strict": true, "schema": schema});
    }
    if let Some(tokens) = ask.output_tokens() {
        body["max_output_tokens"] = tokens.into();
    }
    if let Some(effort) = ask.effort {
        body["reasoning"]["effort"] = effort.as_str().into();
    }
    if ask.dialect.takes(Extra::EncryptedReasoning) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    body
}

/// A turn's items, in their order. Only reasoning keeps its id: the others would be looked up.
fn assistant(turn: &Turn) -> Vec<Value> {
    let message = |text: &str| json!({"role": "assistant", "content": text});
    let mut calls = turn.calls.iter().map(|call| {
        json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments})
    });
    let mut items = Vec::new();
    for item in turn.replay.iter().filter_map(Value::as_array).flatten() {
        match text(item, "type") {
            "reasoning"
                if item["encrypted_content"].is_string() || item["content"][0].is_object() =>
            {
                let fields = ["type", "id", "summary", "content", "encrypted_content"].into_iter();
                let fields = fields.filter(|name| !item[name].is_null());
                items.push(fields.map(|name| (name, item[name].clone())).collect());
            }
            "message" if !parts(item, "text").trim().is_empty() => {
                let mut message = message(&parts(item, "text"));
                if item["phase"].is_string() {
                    message["phase"] = item["phase"].clone();
                }
                items.push(message);
            }
            kind if kind.ends_with("_call") => items.extend(calls.next()),
            _ => {}
        }
    }
    // What was said is added if no item holds it: a turn from the other API has no items, and
    // reasoning must be followed by something.
    if !said(turn).trim().is_empty() && !items.iter().any(|item| item["role"] == "assistant") {
        items.push(message(said(turn)));
    }
    items.extend(calls);
    items
}

pub(super) fn turn(reply: Value) -> serde_json::Result<Option<Turn>> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Response {
        output: Option<Vec<Value>>,
        status: Option<String>,
        incomplete_details: Value,
        usage: Value,
    }
    let Response { output, status, incomplete_details, usage } = Response::deserialize(reply)?;
    let Some(output) = output else { return Ok(None) };
    let (mut turn, mut texts, mut refusal) = (Turn::default(), Vec::new(), String::new());
    for item in &output {
        match text(item, "type") {
            "message" => {
                texts.push(parts(item, "text"));
                refusal += &parts(item, "refusal");
            }
            // The server's own tools too: we offered none, so the core must see them.
            kind if kind.ends_with("_call") => {
                let is_ours = matches!(kind, "function_call" | "custom_tool_call");
                let name = if is_ours { text(item, "name") } else { kind };
                let mut call = ToolCall::new(text(item, "call_id"), name, text(item, "arguments"));
                call.ran_on_server = !is_ours;
                turn.calls.push(call);
            }
            _ => {}
        }
    }
    turn.text = texts.join("\n");
    (turn.stop, turn.stop_detail) = match (status.as_deref(), text(&incomplete_details, "reason")) {
        _ if !refusal.is_empty() => (Stop::Refused, Some(excerpt(&refusal))),
        (_, reason @ "content_filter") => (Stop::Refused, Some(reason.into())),
        (_, "max_output_tokens") => (Stop::CutOff, Some(OUT_OF_ROOM.into())),
        (None | Some("completed"), "") => (Stop::Finished, None),
        (Some(status), "") if status != "incomplete" => {
            (Stop::Interrupted, Some(excerpt(&format!("the response's status is {status}"))))
        }
        (_, reason) => (Stop::CutOff, Some(excerpt(reason)).filter(|reason| !reason.is_empty())),
    };
    turn.usage = usage::openai(&usage, "input", "output");
    turn.replay = Some(output.into());
    Ok(Some(turn))
}

/// The text under `name` in each part of a message.
fn parts(message: &Value, name: &str) -> String {
    message["content"].as_array().into_iter().flatten().map(|part| text(part, name)).collect()
}

#[derive(Default)]
pub(super) struct Stream {
    items: Vec<Value>,
    /// Text that no finished item holds yet.
    unfinished: String,
    response: Map<String, Value>,
}

impl Assembler for Stream {
    fn add(&mut self, event: Value) -> Delta {
        match text(&event, "type").strip_prefix("response.") {
            None | Some("created" | "queued" | "in_progress") => return Delta::Waiting,
            Some("output_text.delta") => self.unfinished += text(&event, "delta"),
            Some("output_item.done") => {
                if event["item"]["type"] == "message" {
                    self.unfinished.clear();
                }
                self.items.push(event["item"].clone());
            }
            Some(status @ ("completed" | "incomplete" | "failed")) => {
                self.response = event["response"].as_object().cloned().unwrap_or_default();
                if self.response.get("status").is_none_or(|stated| stated == "completed") {
                    self.response.insert("status".into(), status.into());
                }
                return Delta::Ended;
            }
            Some(_) => {}
        }
        Delta::Output
    }

    /// The output is that of the last event, else that of the events before it. Some servers send
    /// it in only one of these places.
    fn finish(mut self: Box<Self>) -> Value {
        self.response.entry("status").or_insert("in_progress".into());
        if self.response.get("output").is_none_or(|output| output[0].is_null()) {
            if !self.unfinished.is_empty() {
                self.items.push(json!({"type": "message", "content": [{"text": self.unfinished}]}));
            }
            self.response.insert("output".into(), self.items.into());
        }
        self.response.into()
    }
}

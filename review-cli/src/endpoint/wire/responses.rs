//! Builds requests and parses responses for OpenAI's Responses API. The server is told to store nothing, so
//! each request contains the entire conversation.

use review_core::reviewer::{Exchange, Stop, ToolCall, Turn};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    ModelRequest,
    turn::{Assembler, OUTPUT_LIMIT_REACHED, StreamStatus, text, text_to_replay},
    usage,
};
use crate::endpoint::{dialect::Feature, failure::excerpt};

/// Builds the JSON body of a request to the Responses API.
pub(super) fn body(request: ModelRequest<'_>) -> Value {
    let (mut body, mut prompt) = (json!({"store": false}), request.prompt_blocks("input_text"));
    request.add_openai_cache_breakpoint(&mut prompt, &mut body);
    let mut input = vec![json!({"role": "user", "content": prompt})];
    for Exchange { turn, results, correction, .. } in &request.chat.exchanges {
        input.extend(assistant_message(turn));
        input.extend(turn.calls.iter().zip(results).map(|(call, result)| {
            json!({"type": "function_call_output", "call_id": call.id, "output": result})
        }));
        input.extend(correction.iter().map(|text| json!({"role": "user", "content": text})));
    }
    body["input"] = input.into();

    if !request.chat.tools.is_empty() {
        // Turn strict mode off. It is the default in this API, and would make every argument required.
        let tools = request.chat.tools.iter().map(|tool| {
            json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": tool.parameters, "strict": false})
        });
        body["tools"] = tools.collect();
    }
    if request.sends_tool_choice() {
        body["tool_choice"] = "none".into();
    }
    if let Some(schema) = request.schema() {
        body["text"]["format"] =
            json!({"type": "json_schema", "name": "review", "strict": true, "schema": schema});
    }
    if let Some(tokens) = request.output_tokens() {
        body["max_output_tokens"] = tokens.into();
    }
    if let Some(effort) = request.effort {
        body["reasoning"]["effort"] = effort.as_str().into();
    }
    if request.dialect.supports(Feature::EncryptedReasoning) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    body
}

/// Returns the items of an earlier turn in their original order, to send back in later requests. Only
/// reasoning items keep their id, because the server would try to look up the id of any other item.
fn assistant_message(turn: &Turn) -> Vec<Value> {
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
            "message" if !content_text(item, "text").trim().is_empty() => {
                let mut message = message(&content_text(item, "text"));
                if item["phase"].is_string() {
                    message["phase"] = item["phase"].clone();
                }
                items.push(message);
            }
            kind if kind.ends_with("_call") => items.extend(calls.next()),
            _ => {}
        }
    }
    // Add the turn's text if no item contains it. This is needed in two cases: a turn that was received
    // before a switch from Chat Completions has no items, and the API rejects a reasoning item that nothing
    // follows.
    if !text_to_replay(turn).trim().is_empty()
        && !items.iter().any(|item| item["role"] == "assistant")
    {
        items.push(message(text_to_replay(turn)));
    }
    items.extend(calls);
    items
}

/// Parses a response as the model's turn. Returns `None` if the response has no `output`.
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
                texts.push(content_text(item, "text"));
                refusal += &content_text(item, "refusal");
            }
            // This also matches calls of the server's built-in tools. The request offers no such tool, so the
            // call is passed on for `review_core` to see that a forbidden tool was used.
            kind if kind.ends_with("_call") => {
                let is_client_tool = matches!(kind, "function_call" | "custom_tool_call");
                let name = if is_client_tool { text(item, "name") } else { kind };
                let mut call = ToolCall::new(text(item, "call_id"), name, text(item, "arguments"));
                call.ran_on_server = !is_client_tool;
                turn.calls.push(call);
            }
            _ => {}
        }
    }
    turn.text = texts.join("\n");
    (turn.stop, turn.stop_detail) = match (status.as_deref(), text(&incomplete_details, "reason")) {
        _ if !refusal.is_empty() => (Stop::Refused, Some(excerpt(&refusal))),
        (_, reason @ "content_filter") => (Stop::Refused, Some(reason.into())),
        (_, "max_output_tokens") => (Stop::CutOff, Some(OUTPUT_LIMIT_REACHED.into())),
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

/// Concatenates the field `name` of all of a message's content parts.
fn content_text(message: &Value, name: &str) -> String {
    message["content"].as_array().into_iter().flatten().map(|part| text(part, name)).collect()
}

/// Assembles the events of a streamed response.
#[derive(Default)]
pub(super) struct Stream {
    items: Vec<Value>,
    /// Streamed text that is not yet part of a finished item.
    unfinished: String,
    response: Map<String, Value>,
}

impl Assembler for Stream {
    fn add(&mut self, event: Value) -> StreamStatus {
        match text(&event, "type").strip_prefix("response.") {
            None | Some("created" | "queued" | "in_progress") => return StreamStatus::Waiting,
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
                return StreamStatus::Ended;
            }
            Some(_) => {}
        }
        StreamStatus::Output
    }

    /// Takes the output from the final event if it is there, or else from the earlier events. Some servers
    /// send the output in only one of these places.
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

//! Writes what the model says in each protocol, whole or as a stream.

use axum::{
    Json,
    body::Body,
    http::StatusCode,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt as _, stream};
use serde_json::{Value, json};

use super::{Billing, Delivery, Ending, Received, Say};

const OUTPUT_TOKENS: u64 = 20;

impl Received {
    /// A count that the core does not take for a shortened prompt.
    fn plausible_tokens(&self) -> u64 {
        let text = self.text();
        let words =
            text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).count();
        (words.max(text.len() / 4) as u64).next_multiple_of(4) + 1
    }
}

impl Say {
    pub(super) fn respond(&self, request: &Received, serial: usize) -> Response {
        let input = self.input_tokens.unwrap_or_else(|| request.plausible_tokens());
        let streams = request.body["stream"] == true && self.delivery != Delivery::Json;
        let mut response = match (&self.raw, request.path.rsplit('/').next().unwrap()) {
            (Some((status, body)), _) => {
                let status = StatusCode::from_u16(*status).unwrap();
                (status, [("content-type", "application/json")], body.clone()).into_response()
            }
            (_, "completions") if streams => self.stream(chunks(self.completion(serial, input)), 2),
            (_, "completions") => Json(self.completion(serial, input)).into_response(),
            (_, "messages") if streams => {
                self.stream(message_events(self.message(request, serial, input)), 3)
            }
            (_, "messages") => Json(self.message(request, serial, input)).into_response(),
            (_, "responses") if streams => self.stream(self.response_events(serial, input), 1),
            (_, "responses") => {
                let mut events = self.response_events(serial, input);
                let mut response = events.pop().unwrap()["response"].take();
                response["output"] =
                    events.iter().filter_map(|event| event.get("item").cloned()).collect();
                Json(response).into_response()
            }
            _ => StatusCode::NOT_FOUND.into_response(),
        };
        for (name, value) in &self.headers {
            response.headers_mut().insert(*name, value.parse().unwrap());
        }
        response
    }

    /// The last `closing` of `events` are those that end the turn.
    fn stream(&self, mut events: Vec<Value>, closing: usize) -> Response {
        if self.delivery != Delivery::AsAsked {
            events.truncate(events.len() - closing);
        }
        let rest = stream::pending().take(usize::from(self.delivery == Delivery::Stalled));
        let body = stream::iter([frames(&events)]).chain(rest).map(Ok::<_, std::io::Error>);
        ([("content-type", "text/event-stream")], Body::from_stream(body)).into_response()
    }

    fn numbered_calls(&self, serial: usize) -> impl Iterator<Item = (String, &String, &Value)> {
        let calls = self.calls.iter().enumerate();
        calls.map(move |(index, (name, arguments))| {
            (format!("call_{serial}_{index}"), name, arguments)
        })
    }

    /// One of a protocol's words for: answered, called a tool, cut off, refused.
    fn reason(&self, [answered, called, cut_off, refused]: [&'static str; 4]) -> &'static str {
        match self.ending {
            Ending::Finished if self.calls.is_empty() => answered,
            Ending::Finished => called,
            Ending::CutOff => cut_off,
            Ending::Refused => refused,
        }
    }

    fn usage(&self, input: u64, input_name: &str, output_name: &str) -> Value {
        let mut usage = json!({input_name: input, output_name: OUTPUT_TOKENS, "total_tokens": input + OUTPUT_TOKENS});
        let details = format!("{output_name}_details");
        match self.billing {
            Billing::Plain => {}
            Billing::OpenAi { thinking } => {
                usage[output_name] = (OUTPUT_TOKENS + thinking).into();
                usage["total_tokens"] = (input + OUTPUT_TOKENS + thinking).into();
                usage[details]["reasoning_tokens"] = thinking.into();
            }
            Billing::Gemini { thinking } => {
                usage["total_tokens"] = (input + OUTPUT_TOKENS + thinking).into();
            }
            Billing::Xai { thinking } => {
                usage["total_tokens"] = (input + OUTPUT_TOKENS + thinking).into();
                usage[details]["reasoning_tokens"] = thinking.into();
            }
            Billing::OpenRouter { upstream, fee, has_own_key } => {
                usage["cost"] = (fee + upstream.filter(|_| !has_own_key).unwrap_or(0.0)).into();
                usage["is_byok"] = has_own_key.into();
                usage["cost_details"]["upstream_inference_cost"] = upstream.into();
            }
        }
        usage
    }

    fn completion(&self, serial: usize, input: u64) -> Value {
        let mut message = json!({"role": "assistant", "content": Some(&self.text).filter(|text| !text.is_empty())});
        if !self.calls.is_empty() {
            let calls = self.numbered_calls(serial).map(|(id, name, arguments)| {
                json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments.to_string()}})
            });
            message["tool_calls"] = calls.collect();
        }
        let reason = self.reason(["stop", "tool_calls", "length", "content_filter"]);
        json!({
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": self.usage(input, "prompt_tokens", "completion_tokens"),
        })
    }

    fn message(&self, request: &Received, serial: usize, input: u64) -> Value {
        let text = (!self.text.is_empty()).then(|| json!({"type": "text", "text": self.text}));
        let calls = self.numbered_calls(serial);
        let calls = calls.map(
            |(id, name, input)| json!({"type": "tool_use", "id": id, "name": name, "input": input}),
        );
        json!({
            "id": format!("msg_{serial}"),
            "type": "message",
            "role": "assistant",
            "model": request.body["model"],
            "content": text.into_iter().chain(calls).collect::<Value>(),
            "stop_reason": self.reason(["end_turn", "tool_use", "max_tokens", "refusal"]),
            "usage": {"input_tokens": input, "output_tokens": OUTPUT_TOKENS},
        })
    }

    /// A tool's name may be `namespace.name`, and a string as its arguments makes it a custom tool.
    fn response_events(&self, serial: usize, input: u64) -> Vec<Value> {
        let text = (!self.text.is_empty()).then(|| {
            let content = json!([{"type": "output_text", "text": self.text}]);
            json!({"type": "message", "role": "assistant", "id": format!("msg_{serial}"), "content": content})
        });
        let calls = self.numbered_calls(serial).map(|(id, name, arguments)| {
            let mut call = match arguments {
                Value::String(input) => json!({"type": "custom_tool_call", "call_id": id, "name": name, "input": input}),
                _ => json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string()}),
            };
            if let Some((namespace, name)) = name.split_once('.') {
                (call["namespace"], call["name"]) = (namespace.into(), name.into());
            }
            call
        });
        let id = format!("resp_{serial}");
        let usage = self.usage(input, "input_tokens", "output_tokens");
        let mut events = vec![json!({"type": "response.created", "response": {"id": id}})];
        events.extend(
            text.into_iter()
                .chain(calls)
                .map(|item| json!({"type": "response.output_item.done", "item": item})),
        );
        events.push(match self.reason(["", "", "max_output_tokens", "content_filter"]) {
            "" => json!({"type": "response.completed", "response": {"id": id, "usage": usage}}),
            reason => json!({"type": "response.incomplete", "response": {"id": id, "incomplete_details": {"reason": reason}}}),
        });
        events
    }
}

fn message_events(mut message: Value) -> Vec<Value> {
    let (content, stop_reason) =
        (std::mem::replace(&mut message["content"], json!([])), message["stop_reason"].take());
    message["usage"]["output_tokens"] = 1.into();
    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, mut block) in content.as_array().unwrap().iter().cloned().enumerate() {
        let (kind, field, whole) = if block["type"] == "text" {
            ("text_delta", "text", std::mem::replace(&mut block["text"], json!("")))
        } else {
            let input = std::mem::replace(&mut block["input"], json!({}));
            ("input_json_delta", "partial_json", input.to_string().into())
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events.extend(pieces(&whole).into_iter().map(|piece| {
            json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, field: piece}})
        }));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let usage = json!({"output_tokens": OUTPUT_TOKENS});
    events.push(
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": usage}),
    );
    events.push(json!({"type": "message_stop"}));
    events
}

fn chunks(completion: Value) -> Vec<Value> {
    let choice = &completion["choices"][0];
    let mut deltas = vec![json!({"role": "assistant"})];
    deltas.extend(
        pieces(&choice["message"]["content"]).into_iter().map(|piece| json!({"content": piece})),
    );
    for (index, call) in
        choice["message"]["tool_calls"].as_array().into_iter().flatten().enumerate()
    {
        let function = &call["function"];
        deltas.push(json!({"tool_calls": [{"index": index, "id": call["id"], "function": {"name": function["name"]}}]}));
        let arguments = pieces(&function["arguments"]).into_iter();
        deltas.extend(arguments.map(
            |piece| json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]}),
        ));
    }
    let mut chunks =
        Vec::from_iter(deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]})));
    chunks.push(json!({"choices": [{"delta": {}, "finish_reason": choice["finish_reason"]}]}));
    chunks.push(json!({"choices": [], "usage": completion["usage"]}));
    chunks
}

/// Short enough to split any secret.
fn pieces(text: &Value) -> Vec<String> {
    let chars: Vec<_> = text.as_str().unwrap_or_default().chars().collect();
    chars.chunks(7).map(String::from_iter).collect()
}

pub(super) fn frames(events: &[Value]) -> String {
    let frame = |event: &Value| match event["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    events.iter().map(frame).collect()
}

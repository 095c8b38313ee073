//! Builds requests and parses responses for OpenAI's Chat Completions API and for compatible servers.

use review_core::reviewer::{Exchange, Stop, ToolCall, Turn};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    ModelRequest,
    turn::{Assembler, OUTPUT_LIMIT_REACHED, StreamStatus, append, text, text_to_replay},
    usage,
};
use crate::endpoint::{
    dialect::{Feature, REASONING_FIELDS},
    failure::excerpt,
};

/// Builds the JSON body of a Chat Completions request.
pub(super) fn body(request: ModelRequest<'_>) -> Value {
    let ModelRequest { chat, dialect, .. } = request;
    let uses_cache_breakpoints = dialect.supports(Feature::CacheBreakpoints);
    let (mut body, mut blocks) = (json!({}), request.prompt_blocks("text"));
    let prompt: Value = if uses_cache_breakpoints && request.is_claude {
        request.add_claude_cache_breakpoints(&mut blocks);
        blocks.into()
    } else if uses_cache_breakpoints && request.is_openai {
        request.add_openai_cache_breakpoint(&mut blocks, &mut body);
        blocks.into()
    } else {
        chat.prompt.to_string().into()
    };
    let mut messages = vec![json!({"role": "user", "content": prompt})];
    for (Exchange { turn, results, correction, .. }, is_recent) in request.exchanges() {
        messages.push(assistant_message(turn, dialect.supports(Feature::ReplayedReasoning)));
        messages.extend(turn.calls.iter().zip(results).map(
            |(call, result)| json!({"role": "tool", "tool_call_id": call.id, "content": result}),
        ));
        messages.extend(correction.iter().map(|text| json!({"role": "user", "content": text})));
        if let Some(last) =
            messages.last_mut().filter(|_| is_recent && uses_cache_breakpoints && request.is_claude)
        {
            let mut block = json!({"type": "text", "text": last["content"].take()});
            request.add_claude_cache_breakpoints([&mut block]);
            last["content"] = json!([block]);
        }
    }
    body["messages"] = messages.into();

    if !chat.tools.is_empty() {
        let tools = chat.tools.iter().map(|tool| {
            let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
            json!({"type": "function", "function": function})
        });
        body["tools"] = tools.collect();
    }
    if request.sends_tool_choice() {
        body["tool_choice"] = "none".into();
    }
    if let Some(schema) = request.schema() {
        let format = json!({"name": "review", "strict": true, "schema": schema});
        body["response_format"] = json!({"type": "json_schema", "json_schema": format});
    }
    if let Some(tokens) = request.output_tokens() {
        // OpenAI gets the newer field `max_completion_tokens` and other servers get the older `max_tokens`,
        // unless the server has rejected that choice. OpenAI's reasoning models reject the older name, and
        // Ollama ignores the newer name.
        let uses_new_name = request.is_openai == dialect.supports(Feature::UsualLimitName);
        body[if uses_new_name { "max_completion_tokens" } else { "max_tokens" }] = tokens.into();
    }
    if let Some(effort) = request.effort {
        body["reasoning_effort"] = effort.as_str().into();
    }
    if dialect.supports(Feature::Stream) && dialect.supports(Feature::StreamUsage) {
        body["stream_options"] = json!({"include_usage": true});
    }
    body
}

/// Converts an earlier turn of the model to the message that is sent back in later requests.
fn assistant_message(turn: &Turn, with_reasoning: bool) -> Value {
    let replay = turn.replay.as_ref().unwrap_or(&Value::Null);
    let mut message = json!({"role": "assistant", "content": text_to_replay(turn)});
    let calls = turn.calls.iter().enumerate().map(|(index, call)| {
        // Send malformed arguments back as `{}`, because servers parse the earlier calls and would reject the
        // request.
        let is_object = serde_json::from_str::<Map<_, _>>(&call.arguments).is_ok();
        let function =
            json!({"name": call.name, "arguments": if is_object { &call.arguments } else { "{}" }});
        let mut call = json!({"id": call.id, "type": "function", "function": function});
        // Gemini puts its signed reasoning in this field, and expects it back.
        if let extra @ Value::Object(_) = &replay["tool_calls"][index]["extra_content"] {
            call["extra_content"] = extra.clone();
        }
        call
    });
    if !turn.calls.is_empty() {
        message["tool_calls"] = calls.collect();
    }
    for field in
        REASONING_FIELDS.into_iter().filter(|field| with_reasoning && !replay[field].is_null())
    {
        message[field] = replay[field].clone();
    }
    message
}

/// Parses a response. `index` is the turn's position in the chat, and is used to generate missing call ids.
pub(super) fn turn(reply: Value, index: usize) -> serde_json::Result<Option<Turn>> {
    #[derive(Deserialize)]
    struct Completion {
        choices: Option<Vec<Choice>>,
        #[serde(default)]
        usage: Value,
    }
    #[derive(Deserialize)]
    struct Choice {
        message: Option<Map<String, Value>>,
        finish_reason: Option<String>,
        native_finish_reason: Option<String>,
    }
    let Completion { choices, usage } = Completion::deserialize(reply)?;
    let mut choices = choices.unwrap_or_default();
    let Some(choice) = choices.pop() else { return Ok(None) };
    if !choices.is_empty() {
        return Err(serde::de::Error::custom("it has more than one choice"));
    }
    let message = Value::from(choice.message.unwrap_or_default());
    let mut turn = Turn::new(content(&message["content"]));
    // Treat the deprecated `function_call` field as a tool call. The request declares no functions in that
    // old form, but the caller must still learn that the model tried to call one.
    let legacy =
        message["function_call"].is_object().then(|| json!({"function": message["function_call"]}));
    for (position, call) in
        message["tool_calls"].as_array().into_iter().flatten().chain(&legacy).enumerate()
    {
        let id = Some(text(call, "id")).filter(|id| !id.is_empty());
        let id = id.map_or_else(|| format!("call_{index}_{position}"), String::from);
        let arguments = match &call["function"]["arguments"] {
            Value::String(text) => text.clone(),
            Value::Null => String::new(),
            object => object.to_string(),
        };
        turn.calls.push(ToolCall::new(id, text(&call["function"], "name"), arguments));
    }

    let reason = choice.finish_reason.unwrap_or_default().to_ascii_lowercase();
    let native = choice.native_finish_reason.unwrap_or_default().to_ascii_lowercase();
    let refusal = text(&message, "refusal");
    (turn.stop, turn.stop_detail) = match &*reason {
        _ if !refusal.is_empty() => (Stop::Refused, Some(excerpt(refusal))),
        "content_filter" | "refusal" => (Stop::Refused, Some(reason)),
        _ if reason == "error" || reason.contains("malformed") || native.contains("malformed") => (
            Stop::Interrupted,
            Some(excerpt(&format!("the model's turn ended with {reason} {native}"))),
        ),
        "" | "stop" | "tool_calls" | "function_call" | "eos" | "eos_token" | "end_turn"
        | "stop_sequence" | "tool_use" => (Stop::Finished, None),
        "model_length" | "model_context_window_exceeded" => (Stop::WindowFull, None),
        "length" => (Stop::CutOff, Some(OUTPUT_LIMIT_REACHED.into())),
        other => (Stop::CutOff, Some(excerpt(other))),
    };
    turn.usage = usage::openai(&usage, "prompt", "completion");
    turn.replay = Some(message);
    Ok(Some(turn))
}

/// Returns the text of a message's `content`, which is either a string or a list of parts.
fn content(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().map(|part| text(part, "text")).collect(),
        content => content.as_str().unwrap_or_default().into(),
    }
}

/// Assembles the events of a streamed response.
#[derive(Default)]
pub(super) struct Stream {
    message: Map<String, Value>,
    calls: Vec<Call>,
    choice: Map<String, Value>,
    usage: Value,
}

/// A tool call that is being assembled from stream events.
#[derive(Default)]
struct Call {
    index: Option<u64>,
    id: String,
    function: Map<String, Value>,
    extra_content: Value,
}

impl Assembler for Stream {
    fn add(&mut self, mut event: Value) -> StreamStatus {
        if let Some(usage) = event.get_mut("usage").filter(|usage| usage.is_object()) {
            self.usage = usage.take();
        }
        let choice = &event["choices"][0];
        let delta = choice.get("delta").or(choice.get("message"));
        for (name, value) in delta.and_then(Value::as_object).into_iter().flatten() {
            match (&**name, value) {
                ("content", value) => append(&mut self.message, name, &content(value).into()),
                ("tool_calls", Value::Array(calls)) => {
                    calls.iter().for_each(|call| self.add_call(call))
                }
                ("function_call", Value::Object(_)) => self.add_call(&json!({"function": value})),
                (_, Value::Array(blocks)) => {
                    blocks.iter().for_each(|block| self.add_block(name, block))
                }
                _ => append(&mut self.message, name, value),
            }
        }
        let mut status =
            if choice.is_object() { StreamStatus::Output } else { StreamStatus::Waiting };
        // Prefer any other finish reason to `stop`, which some gateways send before or after the real reason.
        for name in ["finish_reason", "native_finish_reason"] {
            if !text(choice, name).is_empty() {
                if self.choice.get(name).is_none_or(|known| known == "stop") {
                    self.choice.insert(name.into(), choice[name].clone());
                }
                status = StreamStatus::Stopped;
            }
        }
        status
    }

    fn finish(mut self: Box<Self>) -> Value {
        let calls = self.calls.into_iter().map(|Call { id, function, extra_content, .. }| {
            json!({"id": id, "function": function, "extra_content": extra_content})
        });
        self.message.insert("tool_calls".into(), calls.collect());
        self.choice.insert("message".into(), self.message.into());
        json!({"choices": [self.choice], "usage": self.usage})
    }
}

impl Stream {
    /// Adds a streamed piece to the tool call that it continues. A new id starts a new call even if the index
    /// is unchanged, because Gemini gives every call the same index or no index.
    fn add_call(&mut self, piece: &Value) {
        let (index, id, function) =
            (piece["index"].as_u64(), text(piece, "id"), &piece["function"]);
        let name = text(function, "name");
        let continues = |call: &Call| match id {
            "" => call.index == index && (name.is_empty() || index.is_some()),
            id => call.id == id && call.index == index,
        };
        let mut recent = self.calls.iter().enumerate().rev().take(64);
        let position = recent.find(|(_, call)| continues(call)).map(|(position, _)| position);
        let position = position.unwrap_or_else(|| {
            self.calls.push(Call { index, id: id.into(), ..Call::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[position];
        if call.function.get("name") != function.get("name") {
            append(&mut call.function, "name", &function["name"]);
        }
        match &function["arguments"] {
            object @ Value::Object(_) => {
                drop(call.function.insert("arguments".into(), object.clone()))
            }
            more => append(&mut call.function, "arguments", more),
        }
        if piece["extra_content"].is_object() {
            call.extra_content = piece["extra_content"].clone();
        }
    }

    /// Adds a streamed piece to the last thinking block, or starts a new block. A block is complete once it
    /// has a signature or encrypted data.
    fn add_block(&mut self, name: &str, piece: &Value) {
        let Value::Array(blocks) = self.message.entry(name).or_insert(json!([])) else { return };
        let is_open = |block: &&mut Value| {
            ["type", "index"].iter().all(|field| block[field] == piece[field])
                && ["signature", "data"].iter().all(|field| text(block, field).is_empty())
        };
        let Some(Value::Object(block)) = blocks.last_mut().filter(is_open) else {
            return blocks.push(piece.clone());
        };
        for (field, value) in piece.as_object().into_iter().flatten() {
            // LiteLLM repeats the complete text together with the signature. Do not append that copy.
            let is_duplicate =
                !text(piece, "signature").is_empty() && block.get(field) == Some(value);
            match &**field {
                "text" | "thinking" | "summary" if !is_duplicate => append(block, field, value),
                _ if !value.is_null() => drop(block.insert(field.clone(), value.clone())),
                _ => {}
            }
        }
    }
}

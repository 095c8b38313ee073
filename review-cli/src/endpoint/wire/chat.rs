//! OpenAI's Chat Completions, as its imitators speak it too.

use review_core::reviewer::{Exchange, Stop, ToolCall, Turn};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    Ask,
    turn::{Assembler, Delta, OUT_OF_ROOM, append, said, text},
    usage,
};
use crate::endpoint::{
    dialect::{Extra, REASONING},
    failure::excerpt,
};

pub(super) fn body(ask: Ask<'_>) -> Value {
    let Ask { chat, dialect, .. } = ask;
    let is_marked = dialect.takes(Extra::CacheMarks);
    let (mut body, mut blocks) = (json!({}), ask.prompt_blocks("text"));
    let prompt: Value = if is_marked && ask.is_claude {
        ask.mark_for_claude(&mut blocks);
        blocks.into()
    } else if is_marked && ask.is_openai {
        ask.mark_for_openai(&mut blocks, &mut body);
        blocks.into()
    } else {
        chat.prompt.to_string().into()
    };
    let mut messages = vec![json!({"role": "user", "content": prompt})];
    for (Exchange { turn, results, correction, .. }, is_recent) in ask.exchanges() {
        messages.push(assistant(turn, dialect.takes(Extra::ReplayedReasoning)));
        messages.extend(turn.calls.iter().zip(results).map(
            |(call, result)| json!({"role": "tool", "tool_call_id": call.id, "content": result}),
        ));
        messages.extend(correction.iter().map(|text| json!({"role": "user", "content": text})));
        if let Some(last) = messages.last_mut().filter(|_| is_recent && is_marked && ask.is_claude)
        {
            let mut block = json!({"type": "text", "text": last["content"].take()});
            ask.mark_for_claude([&mut block]);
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
    if ask.sends_tool_choice() {
        body["tool_choice"] = "none".into();
    }
    if let Some(schema) = ask.schema() {
        let format = json!({"name": "review", "strict": true, "schema": schema});
        body["response_format"] = json!({"type": "json_schema", "json_schema": format});
    }
    if let Some(tokens) = ask.output_tokens() {
        // OpenAI gets the new name and other servers the old, until one objects: OpenAI's reasoning
        // models refuse the old name, and Ollama ignores the new one.
        let is_new = ask.is_openai == dialect.takes(Extra::UsualLimitName);
        body[if is_new { "max_completion_tokens" } else { "max_tokens" }] = tokens.into();
    }
    if let Some(effort) = ask.effort {
        body["reasoning_effort"] = effort.as_str().into();
    }
    if dialect.takes(Extra::Stream) && dialect.takes(Extra::StreamUsage) {
        body["stream_options"] = json!({"include_usage": true});
    }
    body
}

fn assistant(turn: &Turn, with_reasoning: bool) -> Value {
    let replay = turn.replay.as_ref().unwrap_or(&Value::Null);
    let mut message = json!({"role": "assistant", "content": said(turn)});
    let calls = turn.calls.iter().enumerate().map(|(index, call)| {
        // Malformed arguments go back as `{}`, because servers parse earlier calls and would fail.
        let is_object = serde_json::from_str::<Map<_, _>>(&call.arguments).is_ok();
        let function =
            json!({"name": call.name, "arguments": if is_object { &call.arguments } else { "{}" }});
        let mut call = json!({"id": call.id, "type": "function", "function": function});
        // Gemini's signed reasoning.
        if let extra @ Value::Object(_) = &replay["tool_calls"][index]["extra_content"] {
            call["extra_content"] = extra.clone();
        }
        call
    });
    if !turn.calls.is_empty() {
        message["tool_calls"] = calls.collect();
    }
    for field in REASONING.into_iter().filter(|field| with_reasoning && !replay[field].is_null()) {
        message[field] = replay[field].clone();
    }
    message
}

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
    // An old-style `function_call` counts as a call too. We declare no such function, but must see
    // the attempt.
    let legacy =
        message["function_call"].is_object().then(|| json!({"function": message["function_call"]}));
    for (place, call) in
        message["tool_calls"].as_array().into_iter().flatten().chain(&legacy).enumerate()
    {
        let id = Some(text(call, "id")).filter(|id| !id.is_empty());
        let id = id.map_or_else(|| format!("call_{index}_{place}"), String::from);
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
        "length" => (Stop::CutOff, Some(OUT_OF_ROOM.into())),
        other => (Stop::CutOff, Some(excerpt(other))),
    };
    turn.usage = usage::openai(&usage, "prompt", "completion");
    turn.replay = Some(message);
    Ok(Some(turn))
}

fn content(content: &Value) -> String {
    match content {
        Value::Array(parts) => parts.iter().map(|part| text(part, "text")).collect(),
        content => content.as_str().unwrap_or_default().into(),
    }
}

#[derive(Default)]
pub(super) struct Stream {
    message: Map<String, Value>,
    calls: Vec<Call>,
    choice: Map<String, Value>,
    usage: Value,
}

#[derive(Default)]
struct Call {
    index: Option<u64>,
    id: String,
    function: Map<String, Value>,
    extra_content: Value,
}

impl Assembler for Stream {
    fn add(&mut self, mut event: Value) -> Delta {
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
        let mut step = if choice.is_object() { Delta::Output } else { Delta::Waiting };
        // Any other reason wins over `stop`, which some gateways add before or after the real one.
        for name in ["finish_reason", "native_finish_reason"] {
            if !text(choice, name).is_empty() {
                if self.choice.get(name).is_none_or(|known| known == "stop") {
                    self.choice.insert(name.into(), choice[name].clone());
                }
                step = Delta::Stopped;
            }
        }
        step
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
    /// Adds a piece to its call. A new id starts a new call even under the same index, as Gemini
    /// gives every call the same index, or none.
    fn add_call(&mut self, piece: &Value) {
        let (index, id, function) =
            (piece["index"].as_u64(), text(piece, "id"), &piece["function"]);
        let name = text(function, "name");
        let continues = |call: &Call| match id {
            "" => call.index == index && (name.is_empty() || index.is_some()),
            id => call.id == id && call.index == index,
        };
        let mut recent = self.calls.iter().enumerate().rev().take(64);
        let place = recent.find(|(_, call)| continues(call)).map(|(place, _)| place);
        let place = place.unwrap_or_else(|| {
            self.calls.push(Call { index, id: id.into(), ..Call::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[place];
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

    /// Joins the pieces of a block of thinking. Its signature, or its encrypted data, ends it.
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
            // Text that is repeated whole beside the signature, as by LiteLLM, is not appended.
            let is_repeat = !text(piece, "signature").is_empty() && block.get(field) == Some(value);
            match &**field {
                "text" | "thinking" | "summary" if !is_repeat => append(block, field, value),
                _ if !value.is_null() => drop(block.insert(field.clone(), value.clone())),
                _ => {}
            }
        }
    }
}

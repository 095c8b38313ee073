use async_trait::async_trait;
use review_core::reviewer::{
    Chat, Exchange, Model, ModelError, Profile, Stop, ToolCall, Turn, Usage,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    SetupError,
    failure::Features,
    http::{Api, Http},
};

static API: Api = Api {
    default_endpoint: "https://api.openai.com/v1",
    path: |base| format!("{}/chat/completions", base.trim_end_matches("/chat/completions")),
    key_header: ("authorization", "Bearer "),
    headers: &[],
};

/// The smallest window among OpenAI's current models.
const OPENAI_CONTEXT_TOKENS: u64 = 128_000;

/// A model behind OpenAI's chat completions API, which Ollama, vLLM and llama.cpp serve too.
#[derive(Debug)]
pub struct OpenAi {
    http: Http,
    model: String,
    context_tokens: Option<u64>,
    max_output_tokens: Option<u64>,
}

impl OpenAi {
    /// `model` at `https://api.openai.com/v1`.
    pub fn new(model: impl Into<String>) -> Result<Self, SetupError> {
        let model = super::model_name(model.into())?;
        Ok(Self { http: Http::new(&API)?, model, context_tokens: None, max_output_tokens: None })
    }

    /// Uses the server whose base URL is `url`, such as `http://localhost:11434/v1`.
    pub fn endpoint(mut self, url: impl AsRef<str>) -> Result<Self, SetupError> {
        self.http.set_endpoint(url.as_ref())?;
        Ok(self)
    }

    builders!();

    fn is_run_by_openai(&self) -> bool {
        self.http.host() == "api.openai.com" || self.http.host().ends_with(".openai.azure.com")
    }

    fn body(&self, chat: &Chat) -> (Value, Features) {
        let mut messages = vec![json!({"role": "user", "content": chat.prompt.to_string()})];
        messages.extend(chat.exchanges.iter().flat_map(exchange_messages));
        let mut body = json!({"model": self.model, "messages": messages});

        let has_tools = !chat.tools.is_empty();
        if has_tools {
            let tools = chat.tools.iter().map(|tool| {
                let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
                json!({"type": "function", "function": function})
            });
            body["tools"] = tools.collect();
            if chat.must_answer {
                body["tool_choice"] = "none".into();
            }
        }
        // Other servers enforce a schema with a grammar, which leaves no way to call a tool.
        let schema = chat
            .schema
            .as_ref()
            .filter(|_| !has_tools || chat.must_answer || self.is_run_by_openai());
        if let Some(schema) = schema {
            let format = json!({"name": "review", "strict": true, "schema": schema});
            body["response_format"] = json!({"type": "json_schema", "json_schema": format});
        }
        if let Some(tokens) = self.max_output_tokens {
            // OpenAI's reasoning models refuse the old name, and Ollama ignores the new one.
            body[if self.is_run_by_openai() { "max_completion_tokens" } else { "max_tokens" }] =
                tokens.into();
        }
        (body, Features { tools: has_tools, schema: schema.is_some() })
    }
}

#[async_trait]
impl Model for OpenAi {
    fn profile(&self) -> Profile {
        let mut profile = Profile::new("openai").with_model(&self.model);
        profile.context_tokens =
            self.context_tokens.or(self.is_run_by_openai().then_some(OPENAI_CONTEXT_TOKENS));
        profile.configuration = self.http.address();
        profile
    }

    async fn turn(&self, chat: &Chat) -> Result<Turn, ModelError> {
        let (body, features) = self.body(chat);
        let Completion { choices: [choice], usage } = self.http.post(&body, features).await?;
        let mut turn = choice.into_turn(chat.exchanges.len());
        let count = |pointer| usage.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
        turn.usage = Usage::new(count("/prompt_tokens"), count("/completion_tokens"));
        turn.usage.cached_tokens = count("/prompt_tokens_details/cached_tokens");
        turn.usage.cost_usd = usage["cost"].as_f64();
        Ok(turn)
    }
}

fn exchange_messages(Exchange { turn, results, .. }: &Exchange) -> impl Iterator<Item = Value> {
    let results = turn.calls.iter().zip(results);
    let results = results
        .map(|(call, result)| json!({"role": "tool", "tool_call_id": call.id, "content": result}));
    turn.replay.clone().into_iter().chain(results)
}

#[derive(Deserialize)]
struct Completion {
    choices: [Choice; 1],
    #[serde(default)]
    usage: Value,
}

#[derive(Deserialize)]
struct Choice {
    message: Message,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    content: Option<Content>,
    refusal: Option<String>,
    tool_calls: Option<Vec<Call>>,
    /// The call of the API's first version. We declare no such function, but must see the attempt.
    function_call: Option<Function>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Parts(Vec<Value>),
}

#[derive(Deserialize)]
struct Call {
    id: Option<String>,
    function: Function,
    /// Gemini's signed reasoning, which it wants back.
    extra_content: Option<Value>,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    #[serde(default)]
    arguments: Value,
}

impl Choice {
    fn into_turn(self, turn_index: usize) -> Turn {
        let Message { content, refusal, tool_calls, function_call, mut rest } = self.message;
        let mut turn = Turn::new(match content {
            Some(Content::Text(text)) => text,
            Some(Content::Parts(parts)) => {
                parts.iter().filter_map(|part| part["text"].as_str()).collect()
            }
            None => String::new(),
        });
        turn.stop = match self.finish_reason.as_deref() {
            _ if refusal.is_some_and(|refusal| !refusal.is_empty()) => Stop::Refused,
            Some("content_filter" | "refusal") => Stop::Refused,
            None
            | Some(
                "" | "stop" | "tool_calls" | "function_call" | "eos" | "eos_token" | "end_turn",
            ) => Stop::Finished,
            Some(_) => Stop::CutOff,
        };

        let legacy = function_call.map(|function| Call { id: None, function, extra_content: None });
        let mut replayed_calls = Vec::new();
        for (index, call) in tool_calls.into_iter().flatten().chain(legacy).enumerate() {
            let id = call
                .id
                .filter(|id| !id.is_empty())
                .unwrap_or_else(|| format!("call_{turn_index}_{index}"));
            let arguments = match call.function.arguments {
                Value::String(text) if !text.trim().is_empty() => text,
                Value::String(_) | Value::Null => "{}".into(),
                object => object.to_string(),
            };
            let function = json!({"name": call.function.name, "arguments": arguments});
            let mut replayed = json!({"id": id, "type": "function", "function": function});
            if let Some(extra) = call.extra_content {
                replayed["extra_content"] = extra;
            }
            replayed_calls.push(replayed);
            turn.calls.push(ToolCall::new(id, call.function.name, arguments));
        }

        let mut replay =
            json!({"role": "assistant", "content": turn.text, "tool_calls": replayed_calls});
        for field in ["reasoning_content", "reasoning_details"] {
            if let Some(reasoning) = rest.remove(field).filter(|reasoning| !reasoning.is_null()) {
                replay[field] = reasoning;
            }
        }
        turn.replay = Some(replay);
        turn
    }
}

use async_trait::async_trait;
use review_core::reviewer::{
    Chat, Exchange, Model, ModelError, Profile, Stop, ToolCall, Turn, Usage,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    SetupError,
    failure::Features,
    http::{Api, Http},
};

static API: Api = Api {
    default_endpoint: "https://api.anthropic.com",
    path: |base| {
        format!("{}/v1/messages", base.trim_end_matches("/v1/messages").trim_end_matches("/v1"))
    },
    key_header: ("x-api-key", ""),
    headers: &[("anthropic-version", "2023-06-01")],
};

const DEFAULT_CONTEXT_TOKENS: u64 = 200_000;
/// The API demands a limit. This one is short enough for a request that is not streamed.
const DEFAULT_OUTPUT_TOKENS: u64 = 16_000;

/// A model behind Anthropic's Messages API, with prompt caching.
#[derive(Debug)]
pub struct Anthropic {
    http: Http,
    model: String,
    context_tokens: Option<u64>,
    max_output_tokens: Option<u64>,
}

impl Anthropic {
    /// `model` at `https://api.anthropic.com`, with a window of 200,000 tokens and 16,000 for output.
    pub fn new(model: impl Into<String>) -> Result<Self, SetupError> {
        let model = super::model_name(model.into())?;
        Ok(Self { http: Http::new(&API)?, model, context_tokens: None, max_output_tokens: None })
    }

    /// Uses the server whose base URL is `url`, with or without `/v1`.
    pub fn endpoint(mut self, url: impl AsRef<str>) -> Result<Self, SetupError> {
        self.http.set_endpoint(url.as_ref())?;
        Ok(self)
    }

    builders!();

    /// The API allows four cache breakpoints. Two end the prompt's parts, the first of which all
    /// roles share. Two follow the conversation: one to read the last turn's entry, one to write.
    fn body(&self, chat: &Chat) -> Value {
        let parts = chat.prompt.parts().into_iter().filter(|part| !part.trim().is_empty());
        let prompt: Vec<_> =
            parts.map(|part| cached(json!({"type": "text", "text": part}))).collect();
        let mut messages = vec![json!({"role": "user", "content": prompt})];
        for (index, Exchange { turn, results, .. }) in chat.exchanges.iter().enumerate() {
            let results = turn.calls.iter().zip(results);
            let mut results: Vec<_> = results
                .map(|(call, result)| json!({"type": "tool_result", "tool_use_id": call.id, "content": result}))
                .collect();
            if let Some(last) = results.last_mut().filter(|_| index + 2 >= chat.exchanges.len()) {
                *last = cached(last.take());
            }
            messages.push(json!({"role": "assistant", "content": turn.replay}));
            messages.push(json!({"role": "user", "content": results}));
        }

        let max_tokens = self.max_output_tokens.unwrap_or(DEFAULT_OUTPUT_TOKENS);
        let mut body = json!({"model": self.model, "max_tokens": max_tokens, "messages": messages});
        if !chat.tools.is_empty() {
            let tools = chat.tools.iter();
            body["tools"] = tools
                .map(|tool| json!({"name": tool.name, "description": tool.description, "input_schema": tool.parameters}))
                .collect();
            if chat.must_answer {
                body["tool_choice"] = json!({"type": "none"});
            }
        }
        if let Some(schema) = &chat.schema {
            body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}});
        }
        body
    }
}

#[async_trait]
impl Model for Anthropic {
    fn profile(&self) -> Profile {
        let mut profile = Profile::new("anthropic").with_model(&self.model);
        profile.context_tokens = Some(self.context_tokens.unwrap_or(DEFAULT_CONTEXT_TOKENS));
        profile.configuration = self.http.address();
        profile
    }

    async fn turn(&self, chat: &Chat) -> Result<Turn, ModelError> {
        let features = Features { tools: !chat.tools.is_empty(), schema: chat.schema.is_some() };
        Ok(self.http.post::<Message>(&self.body(chat), features).await?.into_turn())
    }
}

fn cached(mut block: Value) -> Value {
    block["cache_control"] = json!({"type": "ephemeral"});
    block
}

#[derive(Deserialize)]
struct Message {
    content: Vec<Value>,
    stop_reason: Option<String>,
    #[serde(default)]
    usage: Value,
}

impl Message {
    fn into_turn(mut self) -> Turn {
        let mut turn = Turn::default();
        for block in &self.content {
            let field = |name| block[name].as_str().unwrap_or_default();
            match field("type") {
                "text" => turn.text.push_str(field("text")),
                // `server_tool_use` and `mcp_tool_use` too: we offered none, so the core must see them.
                kind if kind.ends_with("tool_use") => {
                    turn.calls.push(ToolCall::new(
                        field("id"),
                        field("name"),
                        block["input"].to_string(),
                    ));
                }
                _ => {}
            }
        }
        turn.stop = match self.stop_reason.as_deref() {
            Some("end_turn" | "tool_use") => Stop::Finished,
            Some("refusal") => Stop::Refused,
            _ => Stop::CutOff,
        };

        // `input_tokens` is only what was neither read from the cache nor written to it.
        let count = |name| self.usage[name].as_u64().unwrap_or(0);
        let input =
            ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"].map(count);
        turn.usage =
            Usage::new(input.into_iter().fold(0, u64::saturating_add), count("output_tokens"));
        turn.usage.cached_tokens = count("cache_read_input_tokens");

        // Signed thinking has to come back untouched, but a blank text block is refused.
        self.content
            .retain(|block| !block["text"].as_str().is_some_and(|text| text.trim().is_empty()));
        turn.replay = Some(self.content.into());
        turn
    }
}

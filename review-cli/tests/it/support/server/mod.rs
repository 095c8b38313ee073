//! A scripted model on loopback. The request's path picks the protocol: OpenAI Chat Completions,
//! Anthropic Messages or OpenAI Responses. It streams where it is asked to, in small pieces.
//!
//! It runs on a thread of its own, so it serves blocking tests too.

#[cfg(all(feature = "cli", target_os = "linux"))]
pub(crate) mod tls;
mod wire;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    Router,
    body::Bytes,
    extract::DefaultBodyLimit,
    http::{HeaderMap, StatusCode, Uri},
    response::IntoResponse as _,
};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::fake_github::serve_on_loopback;

/// Stops when dropped.
pub(crate) struct ModelServer {
    origin: String,
    received: Arc<Mutex<Vec<Received>>>,
    _stop: oneshot::Sender<()>,
}

#[derive(Clone, Debug)]
pub(crate) struct Received {
    pub(crate) path: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Value,
    pub(crate) raw: String,
    /// The positions of the earlier requests whose response had not begun when this request arrived.
    pub(crate) unanswered: BTreeSet<usize>,
}

/// What the model does with one request.
#[derive(Clone, Debug, Default)]
pub(crate) struct Say {
    text: String,
    calls: Vec<(String, Value)>,
    ending: Ending,
    input_tokens: Option<u64>,
    billing: Billing,
    raw: Option<(u16, String)>,
    headers: Vec<(&'static str, String)>,
    delay: Duration,
    delivery: Delivery,
}

/// How a service states what a turn used, in OpenAI's two protocols.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) enum Billing {
    #[default]
    Plain,
    /// This many tokens of thinking are part of the output count.
    OpenAi { thinking: u64 },
    /// Thinking shows only in the total.
    Gemini { thinking: u64 },
    /// Thinking shows in the total and in the details, but not in the output count.
    Xai { thinking: u64 },
    /// The provider's charge is stated, and is part of `cost` unless the user has their own key.
    OpenRouter { upstream: Option<f64>, fee: f64, has_own_key: bool },
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Ending {
    #[default]
    Finished,
    CutOff,
    Refused,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Delivery {
    #[default]
    AsAsked,
    Json,
    /// A stream that ends where the text does, before any event says that the turn is over.
    Dropped,
    /// The same, but the connection stays open.
    Stalled,
}

impl ModelServer {
    /// Follows `script`, and repeats its last step from then on.
    pub(crate) fn start(script: impl IntoIterator<Item = Say>) -> Self {
        let script: Vec<_> = script.into_iter().collect();
        let position = Mutex::new(0..);
        Self::answering(move |_| {
            script[position.lock().unwrap().next().unwrap().min(script.len() - 1)].clone()
        })
    }

    /// Asks `model` about each request.
    pub(crate) fn answering(model: impl Fn(&Received) -> Say + Send + Sync + 'static) -> Self {
        let received = Arc::new(Mutex::new(Vec::new()));
        let (log, model) = (Arc::clone(&received), Arc::new(model));
        let waiting = Arc::new(Mutex::new(BTreeSet::new()));
        let handle = move |uri: Uri, headers: HeaderMap, body: Bytes| async move {
            let raw = String::from_utf8_lossy(&body).into();
            let Ok(body) = serde_json::from_slice(&body) else {
                return StatusCode::NOT_FOUND.into_response();
            };
            let unanswered = waiting.lock().unwrap().clone();
            let request = Received { path: uri.path().into(), headers, body, raw, unanswered };
            let serial = {
                let mut log = log.lock().unwrap();
                log.push(request.clone());
                log.len()
            };
            let say = model(&request);
            waiting.lock().unwrap().insert(serial - 1);
            tokio::time::sleep(say.delay).await;
            waiting.lock().unwrap().remove(&(serial - 1));
            say.respond(&request, serial)
        };
        let app = Router::new().fallback(handle).layer(DefaultBodyLimit::disable());

        let (origin, stop) = serve_on_loopback(app);
        Self { origin, received, _stop: stop }
    }

    /// The endpoint, ending in `/v1`.
    pub(crate) fn url(&self) -> String {
        format!("{}/v1", self.origin)
    }

    pub(crate) fn requests(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }
}

impl Received {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// Every string in the conversation, one after another.
    pub(crate) fn text(&self) -> String {
        fn collect(value: &Value, text: &mut String) {
            match value {
                Value::String(string) => text.extend([string, "\n"]),
                Value::Array(items) => items.iter().for_each(|item| collect(item, text)),
                Value::Object(fields) => fields.values().for_each(|field| collect(field, text)),
                _ => {}
            }
        }
        let mut text = String::new();
        for field in ["system", "instructions", "messages", "input"] {
            collect(&self.body[field], &mut text);
        }
        text
    }

    /// The coverage line that the prompt demands, or nothing in a single review.
    pub(crate) fn coverage_line(&self) -> String {
        let text = self.text();
        text.lines().rfind(|line| line.starts_with("COVERAGE_OK ")).unwrap_or_default().into()
    }

    /// The names of the tools on offer, sorted.
    pub(crate) fn tools(&self) -> Vec<String> {
        fn collect(tools: &Value, names: &mut Vec<String>) {
            for tool in tools.as_array().into_iter().flatten() {
                if tool["tools"].is_array() {
                    collect(&tool["tools"], names);
                } else {
                    let name = [&tool["function"]["name"], &tool["name"], &tool["type"]]
                        .into_iter()
                        .find_map(Value::as_str);
                    names.extend(name.map(String::from));
                }
            }
        }
        let mut names = Vec::new();
        collect(&self.body["tools"], &mut names);
        self.body["input"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|item| collect(&item["tools"], &mut names));
        names.sort();
        names
    }
}

impl Say {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A valid answer to `request`, in the form that it asks for.
    pub(crate) fn findings(request: &Received, findings: Value) -> Self {
        let answer = json!({"coverage": request.coverage_line(), "summary": "Read it.", "findings": findings});
        if request.tools().iter().any(|tool| tool == "StructuredOutput") {
            Self::call("StructuredOutput", answer)
        } else {
            Self::text(answer.to_string())
        }
    }

    pub(crate) fn call(tool: &str, arguments: Value) -> Self {
        Self::default().and_call(tool, arguments)
    }

    pub(crate) fn and_call(mut self, tool: &str, arguments: Value) -> Self {
        self.calls.push((tool.into(), arguments));
        self
    }

    /// An error in the shape that all three protocols share.
    pub(crate) fn error(status: u16, message: &str) -> Self {
        Self::raw(
            status,
            json!({"type": "error", "error": {"type": "api_error", "message": message}}),
        )
    }

    /// Exactly this status and body.
    pub(crate) fn raw(status: u16, body: impl ToString) -> Self {
        Self { raw: Some((status, body.to_string())), ..Self::default() }
    }

    /// Exactly these events.
    pub(crate) fn events(events: &[Value]) -> Self {
        Self::raw(200, wire::frames(events))
            .header("content-type", "text/event-stream; charset=utf-8")
    }

    pub(crate) fn delivered(self, delivery: Delivery) -> Self {
        Self { delivery, ..self }
    }

    pub(crate) fn cut_off(self) -> Self {
        Self { ending: Ending::CutOff, ..self }
    }

    pub(crate) fn refused(self) -> Self {
        Self { ending: Ending::Refused, ..self }
    }

    /// Claims to have read this many tokens.
    pub(crate) fn counting(self, input_tokens: u64) -> Self {
        Self { input_tokens: Some(input_tokens), ..self }
    }

    pub(crate) fn billed(self, billing: Billing) -> Self {
        Self { billing, ..self }
    }

    pub(crate) fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub(crate) fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }
}

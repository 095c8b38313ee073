//! What the fake answers.

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Answer {
    pub(super) status: u16,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) json: Option<Value>,
    pub(super) bytes: Vec<u8>,
}

impl Answer {
    pub fn json(status: u16, json: Value) -> Self {
        Self { status, headers: Vec::new(), bytes: json.to_string().into(), json: Some(json) }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::json(
            status,
            json!({ "message": message, "documentation_url": "", "status": status.to_string() }),
        )
    }

    pub fn unprocessable(reason: &str) -> Self {
        Self::json(
            422,
            json!({ "message": "Unprocessable Entity", "errors": [reason], "documentation_url": "" }),
        )
    }

    pub fn bad_gateway() -> Self {
        Self::raw(502, "<html>Bad gateway</html>".into())
    }

    pub fn primary_limit(seconds: u64) -> Self {
        let reset = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + seconds;
        let answer =
            Self::error(403, "API rate limit exceeded").header("x-ratelimit-remaining", "0");
        answer.header("x-ratelimit-reset", reset.to_string())
    }

    pub fn secondary_limit() -> Self {
        Self::error(403, "You have exceeded a secondary rate limit.")
    }

    pub fn header(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub(super) fn raw(status: u16, bytes: Vec<u8>) -> Self {
        Self { status, headers: Vec::new(), json: None, bytes }
    }
}

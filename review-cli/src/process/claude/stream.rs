//! Parses Claude Code's event stream, to get the answer and to check that the run stayed read-only.

use review_core::reviewer::{Attestation, Evidence, Reply, Request, ReviewerError, Usage};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::process::{launcher::Launch, runner::Exit};

/// The permission mode in which Claude Code denies any tool call that would need the user's approval.
pub(super) const PERMISSION_MODE: &str = "dontAsk";

/// The state of one run, built up from its events.
pub(super) struct Stream<'a> {
    request: &'a Request,
    attestation: &'a Attestation,
    evidence: Evidence,
    model: Option<String>,
    has_started: bool,
    /// Whether a line looked like an event but could not be parsed. Such a line could hide a forbidden
    /// action, such as a write.
    has_unreadable_event: bool,
    last_message_id: Option<String>,
    last_error: Option<String>,
    /// The usage that has been charged to the request so far.
    spent: Usage,
    end: Option<ResultEvent>,
}

/// The fields that all events have. Only events of a relevant kind are then parsed in full, so that file
/// contents in tool results are never decoded.
#[derive(Deserialize)]
struct EventHeader {
    #[serde(rename = "type")]
    kind: String,
    subtype: Option<String>,
    parent_tool_use_id: Option<IgnoredAny>,
}

/// The `init` event, which describes the session's configuration.
#[derive(Deserialize)]
struct Init {
    session_id: Option<String>,
    model: Option<String>,
    tools: Vec<String>,
    mcp_servers: Vec<IgnoredAny>,
    #[serde(default)]
    skills: Vec<IgnoredAny>,
    #[serde(rename = "permissionMode")]
    permission_mode: String,
}

/// The `assistant` event, which contains a message from the model.
#[derive(Deserialize)]
struct Assistant {
    message: Message,
    error: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    id: Option<String>,
    #[serde(default)]
    content: Vec<Block>,
    usage: Option<Tokens>,
}

#[derive(Deserialize)]
struct Block {
    #[serde(rename = "type")]
    kind: String,
    name: Option<String>,
}

/// The token counts in the `usage` field of an event.
#[derive(Default, Deserialize)]
struct Tokens {
    input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_read_input_tokens: Option<u64>,
    output_tokens: Option<u64>,
}

/// A tool call that Claude Code's permission system denied.
#[derive(Deserialize)]
struct Denial {
    tool_name: String,
    #[serde(default)]
    tool_input: Value,
}

/// The `result` event, which ends a run.
#[derive(Deserialize)]
struct ResultEvent {
    subtype: String,
    is_error: bool,
    terminal_reason: Option<String>,
    stop_reason: Option<String>,
    api_error_status: Option<u16>,
    result: Option<String>,
    #[serde(default)]
    errors: Vec<String>,
    structured_output: Option<Value>,
    usage: Option<Tokens>,
    total_cost_usd: Option<f64>,
    #[serde(default)]
    permission_denials: Vec<Denial>,
    #[serde(default)]
    subagent_stats: Value,
}

impl<'a> Stream<'a> {
    /// Returns whether every event of the run has been read, from `init` to `result`.
    pub(super) fn is_complete(&self) -> bool {
        self.has_started && !self.has_unreadable_event && self.end.is_some()
    }

    pub(super) fn new(request: &'a Request, attestation: &'a Attestation) -> Self {
        Self {
            request,
            attestation,
            evidence: Evidence::new("not started"),
            model: None,
            has_started: false,
            has_unreadable_event: false,
            last_message_id: None,
            last_error: None,
            spent: Usage::default(),
            end: None,
        }
    }

    /// Processes one line of output. Returns an error if the run must be stopped.
    pub(super) fn observe(&mut self, line: &str) -> Result<(), ReviewerError> {
        if !line.trim_start().starts_with('{') {
            return Ok(());
        }
        let result = self.read(line).unwrap_or_else(|_| {
            self.has_unreadable_event = true;
            Ok(())
        });
        self.evidence.validate(self.attestation).and(result)
    }

    /// Parses and handles one event. The outer error means that the event is malformed, and the inner error
    /// means that the run must be stopped.
    fn read(&mut self, line: &str) -> serde_json::Result<Result<(), ReviewerError>> {
        let header: EventHeader = serde_json::from_str(line)?;
        if header.parent_tool_use_id.is_some() {
            self.evidence.depth = 1;
        }
        Ok(match (&*header.kind, header.subtype.as_deref().unwrap_or_default()) {
            ("system", "init") => self.on_init(serde_json::from_str(line)?),
            ("system", "task_started") => {
                self.evidence.descendants += 1;
                Ok(())
            }
            ("system", "hook_started" | "hook_response") => violation("ran a hook"),
            ("system", "permission_denied") => {
                self.evidence.tools_used.push(serde_json::from_str::<Denial>(line)?.tool_name);
                Ok(())
            }
            ("system", "compact_boundary") => Err(ReviewerError::Failed(
                "Claude Code ran out of context, and shortened the prompt".into(),
            )),
            ("assistant", _) => self.on_assistant(serde_json::from_str(line)?),
            ("result", _) => self.on_result(serde_json::from_str(line)?),
            _ => Ok(()),
        })
    }

    fn on_init(&mut self, init: Init) -> Result<(), ReviewerError> {
        if std::mem::replace(&mut self.has_started, true) {
            return violation("started a second session");
        }
        self.evidence.execution_id = init.session_id.unwrap_or_default();
        self.evidence.tools_offered = init.tools;
        self.model = init.model;
        if !init.mcp_servers.is_empty() {
            violation("loaded an MCP server")
        } else if !init.skills.is_empty() {
            violation("loaded a skill")
        } else if init.permission_mode != PERMISSION_MODE {
            violation(&format!("ran in the permission mode {:?}", init.permission_mode))
        } else {
            Ok(())
        }
    }

    fn on_assistant(
        &mut self,
        Assistant { message, error }: Assistant,
    ) -> Result<(), ReviewerError> {
        let calls = message.content.into_iter().filter(|block| block.kind.ends_with("tool_use"));
        self.evidence.tools_used.extend(calls.map(|call| call.name.unwrap_or(call.kind)));
        self.last_error = error;
        // Count a message's usage only once. Each of its blocks arrives as a separate event that repeats the
        // usage.
        if std::mem::replace(&mut self.last_message_id, message.id) == self.last_message_id {
            return Ok(());
        }
        self.spend(message.usage.unwrap_or_default().into())
    }

    fn on_result(&mut self, mut end: ResultEvent) -> Result<(), ReviewerError> {
        if end.subagent_stats["spawned"].as_u64().is_some_and(|count| count > 0) {
            self.evidence.descendants += 1;
        }
        for Denial { tool_name, tool_input } in std::mem::take(&mut end.permission_denials) {
            let path = ["file_path", "path", "pattern"]
                .into_iter()
                .find_map(|field| tool_input[field].as_str());
            self.evidence.denied_reads.push(path.unwrap_or(&tool_name).into());
            self.evidence.tools_used.push(tool_name);
        }
        let total = Usage::from(end.usage.take().unwrap_or_default());
        let mut uncounted = Usage::new(
            total.input_tokens.saturating_sub(self.spent.input_tokens),
            total.output_tokens.saturating_sub(self.spent.output_tokens),
        );
        uncounted.cached_tokens = total.cached_tokens.saturating_sub(self.spent.cached_tokens);
        uncounted.cache_write_tokens =
            total.cache_write_tokens.saturating_sub(self.spent.cache_write_tokens);
        uncounted.cost_usd = end.total_cost_usd;
        let spent = self.spend(uncounted);
        if self.end.replace(end).is_some() { violation("gave a second result") } else { spent }
    }

    /// Adds `usage` to this run's total, and charges it to the review's budget.
    fn spend(&mut self, usage: Usage) -> Result<(), ReviewerError> {
        self.spent.input_tokens = self.spent.input_tokens.saturating_add(usage.input_tokens);
        self.spent.cached_tokens = self.spent.cached_tokens.saturating_add(usage.cached_tokens);
        self.spent.cache_write_tokens =
            self.spent.cache_write_tokens.saturating_add(usage.cache_write_tokens);
        self.spent.output_tokens = self.spent.output_tokens.saturating_add(usage.output_tokens);
        self.request.spend(usage)
    }

    /// Returns the reply of a run that has exited, or the reason why the run failed.
    pub(super) fn finish(
        self,
        exit: &Exit,
        Launch { job, export, .. }: &Launch<'_>,
    ) -> Result<Reply, ReviewerError> {
        let Some(end) = self.end else { return Err(exit.failure("ended without a result")) };
        // Check `is_error` too, because a failure to reach the model still has the subtype `success`.
        if end.is_error || end.subtype != "success" {
            let details = job.output_tail(
                end.result.clone().unwrap_or_else(|| end.errors.join("; ")).as_bytes(),
            );
            return Err(end.failure(self.last_error.as_deref(), &details));
        }
        exit.check()?;
        if !self.has_started || self.has_unreadable_event {
            violation("answered without a readable record of its run")?;
        }
        // A model that ignored the schema may still have given a valid answer as plain text.
        let answer = end
            .structured_output
            .map(|answer| answer.to_string())
            .or(end.result)
            .unwrap_or_default();
        if answer.trim().is_empty() {
            return Err(ReviewerError::Unusable("Claude Code finished without an answer".into()));
        }
        let mut reply = export
            .reply(&job.environment.mask(&answer, &self.request.prompt().to_string()))
            .with_evidence(self.evidence);
        reply.model = self.model;
        Ok(reply)
    }
}

impl ResultEvent {
    /// Classifies a failed run. `model_error` is the `error` field of the last `assistant` event, and
    /// `details` is the text to show to the user.
    fn failure(&self, model_error: Option<&str>, details: &str) -> ReviewerError {
        let reason = self.terminal_reason.as_deref().unwrap_or(&self.subtype);
        let message = format!("Claude Code stopped ({reason}): {details}");
        let has_no_answer = self.stop_reason.as_deref() == Some("refusal")
            || model_error == Some("max_output_tokens")
            || self.subtype == "error_max_structured_output_retries";
        match (self.api_error_status, model_error) {
            _ if has_no_answer => ReviewerError::Unusable(message),
            (Some(401 | 403), _) | (_, Some("authentication_failed")) => ReviewerError::Failed(
                format!("{message}\nSign in with `claude auth login`, or set ANTHROPIC_API_KEY."),
            ),
            (Some(408 | 429 | 500..), _) | (_, Some("rate_limit" | "server_error")) => {
                ReviewerError::Unavailable { message, retry_after: None }
            }
            _ => ReviewerError::Failed(message),
        }
    }
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        let input = [
            tokens.input_tokens,
            tokens.cache_creation_input_tokens,
            tokens.cache_read_input_tokens,
        ];
        let input = input.into_iter().flatten().fold(0, u64::saturating_add);
        let mut usage = Self::new(input, tokens.output_tokens.unwrap_or(0));
        usage.cached_tokens = tokens.cache_read_input_tokens.unwrap_or(0);
        usage.cache_write_tokens = tokens.cache_creation_input_tokens.unwrap_or(0);
        usage
    }
}

/// Returns the error for a run that broke the read-only restrictions. `what` says what Claude Code did.
fn violation(what: &str) -> Result<(), ReviewerError> {
    Err(ReviewerError::Violation(format!("Claude Code {what}")))
}

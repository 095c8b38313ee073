//! Parses Codex's event stream, to get the answer and to detect forbidden actions, such as a file edit. The
//! events reveal only some of those actions.

use review_core::reviewer::{Evidence, Reply, Request, ReviewerError, Usage};
use serde_json::Value;

use crate::process::{launcher::Launch, runner::Exit};

/// Phrases that identify a temporary error. Codex reports errors only as text. The phrases that end in `5`
/// match any 5xx status.
const TEMPORARY_ERROR_PHRASES: [&str; 6] =
    ["status: 429", "status 429", "status: 5", "status 5", "stream disconnected", "high demand"];

/// The state of one run, built up from its events.
pub(super) struct Stream<'a> {
    request: &'a Request,
    thread: String,
    answer: Option<String>,
    error: Option<String>,
    pub(super) is_complete: bool,
}

impl<'a> Stream<'a> {
    pub(super) fn new(request: &'a Request) -> Self {
        Self { request, thread: String::new(), answer: None, error: None, is_complete: false }
    }

    /// Processes one line of output. Returns an error if the run must be stopped.
    pub(super) fn observe(&mut self, line: &str) -> Result<(), ReviewerError> {
        let event: Value = serde_json::from_str(line).unwrap_or_default();
        let text = |pointer| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let violation = |what| Err(ReviewerError::Violation(format!("Codex {what}")));
        match (text("/type"), text("/item/type")) {
            (_, "collab_tool_call") => return violation("called a sub-agent"),
            (_, "file_change") => return violation("tried to change a file"),
            (_, "mcp_tool_call" | "web_search") => {
                return violation("used a tool that its launch does not offer");
            }
            (_, "command_execution") if text("/item/status") == "failed" => {
                return check_failed_command(text("/item/aggregated_output"));
            }
            ("thread.started", _) => self.thread = text("/thread_id").into(),
            ("item.completed", "agent_message") => self.answer = Some(text("/item/text").into()),
            // This event does not end the run, because Codex also sends it before each retry.
            ("error", _) => self.error = Some(text("/message").into()),
            ("turn.failed", _) => {
                (self.error, self.is_complete) = (Some(text("/error/message").into()), false)
            }
            ("turn.completed", _) => {
                self.is_complete = true;
                let count = |name| event["usage"][name].as_u64().unwrap_or(0);
                let mut usage = Usage::new(count("input_tokens"), count("output_tokens"));
                usage.cached_tokens = count("cached_input_tokens");
                return self.request.spend(usage);
            }
            _ => {}
        }
        Ok(())
    }

    /// Returns the reply of a run that has exited, or the reason why the run failed.
    pub(super) fn finish(
        self,
        exit: &Exit,
        Launch { job, export, .. }: &Launch<'_>,
    ) -> Result<Reply, ReviewerError> {
        if !self.is_complete {
            let Some(error) = self.error else {
                return Err(exit.failure("ended without finishing its turn"));
            };
            let message = format!("Codex stopped: {}", job.output_tail(error.as_bytes()));
            return Err(if error.contains("Incomplete response") {
                ReviewerError::Unusable(message)
            } else if error.contains("status 401") {
                ReviewerError::Failed(format!(
                    "{message}\nSign in with `codex login`, or set CODEX_API_KEY."
                ))
            } else if TEMPORARY_ERROR_PHRASES.iter().any(|phrase| error.contains(phrase)) {
                ReviewerError::Unavailable { message, retry_after: None }
            } else {
                ReviewerError::Failed(message)
            });
        }
        exit.check()?;
        let answer = self
            .answer
            .ok_or_else(|| ReviewerError::Unusable("Codex finished without an answer".into()))?;
        Ok(export
            .reply(&job.environment.mask(&answer, &self.request.prompt().to_string()))
            .with_evidence(Evidence::new(self.thread)))
    }
}

/// Checks the output of a shell command that the model ran and that failed. Returns an error only if the
/// sandbox is broken or the command tried to write. Other failures are left for the model to handle.
fn check_failed_command(output: &str) -> Result<(), ReviewerError> {
    if let Some(reason) = output.lines().next().filter(|line| line.starts_with("bwrap: ")) {
        Err(ReviewerError::Failed(format!(
            "Codex's sandbox cannot start a command, so it can read no file ({reason}). Name Codex's own program \
             rather than a wrapper, and check that this system allows user namespaces"
        )))
    } else if output.contains(": Read-only file system") {
        Err(ReviewerError::Violation("Codex ran a command that tried to write".into()))
    } else {
        Ok(())
    }
}

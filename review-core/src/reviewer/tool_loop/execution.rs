//! Runs one request against a model, from sending the prompt until the model gives a usable answer.

use std::sync::atomic::{AtomicU64, Ordering};

use super::{
    backoff::{Backoff, RETRY_PERIOD, UNREACHABLE_RETRY_PERIOD},
    conversation::Conversation,
    toolbox::{self, Toolbox},
    truncation::{InputStatus, SMALLEST_WINDOW},
};
use crate::{
    progress::Event,
    prompt::Prompt,
    reviewer::{
        AnswerError, Attempts, Attestation, Capability, Chat, Evidence, Model, ModelError,
        ProverAnswer, Reply, Request, ReviewerError, Stop, Turn, Usage,
    },
    secrets, text,
};

/// The maximum number of tool calls that are run for one turn. The model is told that further calls were not
/// run.
const MAX_CALLS_PER_TURN: usize = 16;
/// How many times the model is asked to correct an unusable answer before the review fails.
const MAX_CORRECTIONS: usize = 2;
/// The advice that is added to errors about a context window that is too small.
const CONTEXT_ADVICE: &str =
    "Raise its context length, or set `context_tokens` to it so that the change is split";
/// To find out whether the server truncated a prompt, `was_input_truncated` may send extra requests and
/// compare their token counts. This instruction keeps the responses to those requests short.
const SAY_OK: &str = "\nBefore anything else, reply with the one word OK.\n";

/// The serial number of the next execution, which makes execution ids unique within the process.
static NEXT_SERIAL: AtomicU64 = AtomicU64::new(1);

/// The state of one request to a model, across all of its turns.
pub(super) struct Execution<'a> {
    model: &'a dyn Model,
    toolbox: &'a Toolbox,
    request: &'a Request,
    attestation: Attestation,
    conversation: Conversation<'a>,
    attempts: Attempts<'a>,
    evidence: Evidence,
    /// The number of remaining turns in which the model may call tools.
    turns_left: usize,
    /// Whether the server's token counts are missing or fake. If so, a truncated prompt cannot be detected.
    has_unreliable_counts: bool,
    /// Set if the server was found to report the same number of input tokens for every request. The value is
    /// that number.
    constant_count: Option<u64>,
    /// Set once older tool results were dropped to fit the context window. The text describes the most recent
    /// overflow. From then on, the model may not call any more tools.
    overflow: Option<String>,
}

/// The model's turn, or a message saying that the conversation does not fit in the context window.
type TurnOrOverflow = Result<Turn, String>;

impl<'a> Execution<'a> {
    pub(super) fn new(
        model: &'a dyn Model,
        toolbox: &'a Toolbox,
        request: &'a Request,
        max_turns: usize,
    ) -> Result<Self, ReviewerError> {
        let serial = NEXT_SERIAL.fetch_add(1, Ordering::Relaxed);
        let mut conversation =
            Conversation::new(request, &model.profile(), toolbox.specs_for(request));
        conversation.chat.must_answer = max_turns == 1;
        Ok(Self {
            model,
            toolbox,
            request,
            attestation: toolbox.attest()?,
            conversation,
            attempts: Attempts::new(&request.answer_format),
            evidence: Evidence::new(format!("loop-{serial}-{}", request.prompt.sha256().short())),
            turns_left: max_turns - 1,
            has_unreliable_counts: false,
            constant_count: None,
            overflow: None,
        })
    }

    /// Runs the model's turns and its tool calls until the model gives a usable answer, and returns that answer.
    pub(super) async fn run(&mut self) -> Result<String, ReviewerError> {
        loop {
            let turn = self.next_complete_turn().await?;
            let problem = if !turn.calls.is_empty() {
                if !self.conversation.chat.must_answer {
                    // The future is boxed, so that it takes no memory while the model is awaited.
                    Box::pin(self.run_tool_calls(turn)).await?;
                    continue;
                }
                "it calls a tool, and no call is left".into()
            } else if toolbox::is_call_as_text(&turn.text) {
                self.attempts.record(&turn.text, true);
                "it writes a tool call as text, where nothing runs it".into()
            } else {
                match self.accept(&turn.text) {
                    Ok(answer) => return Ok(answer),
                    Err(AnswerError::Invalid(problem)) => problem,
                    // The model said that it could not examine the whole change. That is a deliberate answer,
                    // so do not ask for a correction.
                    Err(AnswerError::NotCovered(_)) => return Ok(turn.text),
                }
            };
            self.correct(turn, &problem)?;
        }
    }

    /// Validates the answer `text`, and returns the answer to reply with.
    fn accept(&mut self, text: &str) -> Result<String, AnswerError> {
        let answer = self.attempts.accept(text)?;
        match self.provers_obstacle() {
            Some(obstacle) => ProverAnswer::with_obstacle(&answer, obstacle),
            None => Ok(answer),
        }
    }

    /// If the model is a prover, returns what kept it from trying all that it wanted to.
    fn provers_obstacle(&self) -> Option<&str> {
        let copy = self.request.scratch_copy.as_ref()?;
        let is_full = self.overflow.is_some() || self.conversation.bytes_left() == 0;
        copy.obstacle()
            .or(is_full.then_some("the prover's context window filled"))
            .or((self.turns_left == 0).then_some("the prover used all of its turns"))
    }

    /// Asks the model to correct the `problem` with its `turn`. Fails if the model has used up its
    /// corrections.
    fn correct(&mut self, turn: Turn, problem: &str) -> Result<(), ReviewerError> {
        self.request.keep_unusable(&turn.text);
        if self.conversation.chat.corrections == MAX_CORRECTIONS {
            return Err(match turn.calls.is_empty() {
                true => ReviewerError::Unusable(format!(
                    "the answer is unusable after {MAX_CORRECTIONS} corrections: {problem}"
                )),
                false => ReviewerError::Failed(self.why_unanswered()),
            });
        }
        let chat = &mut self.conversation.chat;
        // Disable tool calls for the last correction, because some servers enforce the answer schema only
        // when the model cannot call tools.
        chat.must_answer |= chat.corrections + 1 == MAX_CORRECTIONS;
        let problem = text::cut(problem, 500);
        self.request.events.notify(|role| Event::Corrected(role, &problem));
        self.conversation.correct(turn, &text::visible(&problem));
        Ok(())
    }

    /// Returns the error message for a model that kept calling tools instead of answering. The message
    /// explains why no more tool calls were allowed.
    fn why_unanswered(&self) -> String {
        const KEPT_CALLING: &str = "The model was asked for its answer, and kept calling tools";
        match &self.overflow {
            Some(overflow) => format!("{overflow}. {KEPT_CALLING}. {CONTEXT_ADVICE}"),
            None if self.turns_left == 0 => {
                "the model used all of its turns without answering".into()
            }
            None if self.conversation.bytes_left() == 0 => {
                format!("there was no room for more tool results. {KEPT_CALLING}")
            }
            None => "the model called a tool when it was asked to correct its answer".into(),
        }
    }

    /// Runs the tool calls in `turn`, and adds their results to the conversation.
    async fn run_tool_calls(&mut self, turn: Turn) -> Result<(), ReviewerError> {
        let (mut results, mut bytes_left) = (Vec::new(), self.conversation.bytes_left());
        for (index, call) in turn.calls.iter().enumerate() {
            if self.conversation.chat.tools.iter().any(|tool| tool.name == call.name) {
                self.request.events.notify(|role| Event::ToolCalled(role, &call.name));
            }
            let result = if index < MAX_CALLS_PER_TURN && bytes_left > 0 {
                self.toolbox.run(call, self.request, bytes_left, &mut self.evidence).await?
            } else {
                "Not run: over the limit for tool calls.".into()
            };
            bytes_left = bytes_left.saturating_sub(result.len());
            results.push(result);
        }
        self.turns_left = self.turns_left.saturating_sub(1);
        self.conversation.add_results(turn, results, self.turns_left == 0);
        Ok(())
    }

    /// Returns the next turn in which neither the input nor the output was truncated. If the input does not
    /// fit in the context window, drops older tool results and tries again.
    async fn next_complete_turn(&mut self) -> Result<Turn, ReviewerError> {
        loop {
            let overflow = match self.send(None).await? {
                Ok(turn) if self.was_input_truncated(turn.usage.input_tokens).await? => {
                    self.record_findings(&turn.text, false);
                    let (reported_tokens, bytes) =
                        (turn.usage.input_tokens, self.conversation.bytes());
                    format!(
                        "the server shortened the prompt: it counted {reported_tokens} tokens for {bytes} bytes"
                    )
                }
                Ok(turn) if turn.stop == Stop::Finished => return Ok(turn),
                Ok(turn) => {
                    self.request.keep_unusable(&turn.text);
                    let detail = turn.stop_detail.map(|detail| format!(" ({detail})"));
                    let what = match turn.stop {
                        Stop::Refused => "the model refused to answer",
                        _ => "the model's answer was cut off",
                    };
                    return Err(ReviewerError::Unusable(
                        what.to_owned() + &detail.unwrap_or_default(),
                    ));
                }
                Err(overflow) => overflow,
            };
            if !self.conversation.shrink() {
                return Err(ReviewerError::Failed(format!("{overflow}. {CONTEXT_ADVICE}")));
            }
            self.overflow = Some(overflow);
        }
    }

    /// Returns whether the server truncated the input, judging by the number of input tokens that it
    /// reported. If that number is inconclusive, this may send up to two test requests.
    async fn was_input_truncated(&mut self, reported_tokens: u64) -> Result<bool, ReviewerError> {
        if reported_tokens == 0 || self.constant_count == Some(reported_tokens) {
            self.has_unreliable_counts = true;
            return Ok(false);
        }
        let first_token_count = self.conversation.first_token_count();
        match self.conversation.check_token_count(reported_tokens) {
            InputStatus::Complete => return Ok(false),
            // The token counts for the first request and for this request are both smaller than any real
            // context window, so the counts are fake.
            _ if first_token_count
                .is_some_and(|first| first.max(reported_tokens) < SMALLEST_WINDOW) =>
            {
                self.has_unreliable_counts = true;
                return Ok(false);
            }
            // The conversation has grown, but the token count has not. Either the window is full, or the
            // count is fake.
            _ if first_token_count == Some(reported_tokens) => {
                return Ok(!self.is_constant_count(reported_tokens).await?);
            }
            InputStatus::Truncated => return Ok(true),
            InputStatus::PossiblyTruncated if self.has_unreliable_counts => return Ok(false),
            // Assume truncation. The chat has earlier turns, so a wrong guess only drops older tool results
            // and does not fail the review.
            InputStatus::PossiblyTruncated if !self.conversation.chat.exchanges.is_empty() => {
                return Ok(true);
            }
            InputStatus::PossiblyTruncated => {}
        }
        // Send a slightly longer prompt. If the count grows, nothing was truncated. If it does not grow, the
        // input was truncated, unless the server reports the same count for a tiny prompt too.
        let longer = Chat {
            prompt: self.conversation.chat.prompt.followed_by(SAY_OK),
            ..self.conversation.chat.clone()
        };
        if !self
            .send(Some(longer))
            .await?
            .is_ok_and(|turn| turn.usage.input_tokens <= reported_tokens)
        {
            return Ok(false);
        }
        Ok(!self.is_constant_count(reported_tokens).await?)
    }

    /// Sends a tiny request, and returns whether the server reports `reported_tokens` for it too. If so, the
    /// server's counts are fake.
    async fn is_constant_count(&mut self, reported_tokens: u64) -> Result<bool, ReviewerError> {
        let tiny = self.send(Some(Chat::new(Prompt::plain(SAY_OK)))).await?;
        let is_constant_count = tiny.is_ok_and(|turn| turn.usage.input_tokens == reported_tokens);
        if is_constant_count {
            (self.constant_count, self.has_unreliable_counts) = (Some(reported_tokens), true);
        }
        Ok(is_constant_count)
    }

    /// Sends the conversation, or `test_chat` if it is given. Temporary failures are retried with a backoff.
    async fn send(&mut self, test_chat: Option<Chat>) -> Result<TurnOrOverflow, ReviewerError> {
        let (request, execution) = (self.request, self.evidence.execution_id.clone());
        let mut backoff = Backoff::new(&request.deadline, &execution);
        loop {
            request.usage_tracker.check_before_request()?;
            let sent = self.model.turn(test_chat.as_ref().unwrap_or(&self.conversation.chat)).await;
            let (message, retry_after, retry_period) = match sent {
                Ok(turn) => {
                    self.record_turn(&turn)?;
                    match turn.stop {
                        Stop::Interrupted | Stop::WindowFull => {
                            self.record_findings(&turn.text, false)
                        }
                        _ => return Ok(Ok(turn)),
                    }
                    if turn.stop == Stop::WindowFull {
                        return Ok(Err("the model's window filled before it had answered".into()));
                    }
                    (
                        turn.stop_detail.unwrap_or("the model's turn broke off".into()),
                        None,
                        RETRY_PERIOD,
                    )
                }
                Err(ModelError::Transient { message, retry_after }) => {
                    (message, retry_after, RETRY_PERIOD)
                }
                Err(ModelError::Unreachable(message)) => (message, None, UNREACHABLE_RETRY_PERIOD),
                Err(ModelError::WindowFull(message)) => return Ok(Err(message)),
                Err(error) if test_chat.is_none() => {
                    self.disable_unsupported(error)?;
                    continue;
                }
                Err(error) => return Err(ReviewerError::Failed(error.to_string())),
            };
            let Some(wait) = backoff.next(retry_after, retry_period) else {
                return Err(ReviewerError::Unavailable { message, retry_after });
            };
            let message = secrets::mask(&message);
            request.events.notify(|role| Event::Retrying { role, message: &message, wait });
            request.deadline.timer.sleep(wait).await;
        }
    }

    /// Disables the feature (tools or the answer schema) that `error` reports as unsupported. Fails for any
    /// other error, or if the review cannot continue without the feature.
    fn disable_unsupported(&mut self, error: ModelError) -> Result<(), ReviewerError> {
        let chat = &mut self.conversation.chat;
        match error {
            ModelError::ToolsUnsupported if self.request.scratch_copy.is_some() => {
                Err(ReviewerError::Failed("proofs need a model that supports tools".into()))
            }
            ModelError::ToolsUnsupported if self.request.requires_tools => {
                Err(ReviewerError::Failed("the rounds need a model that supports tools".into()))
            }
            ModelError::ToolsUnsupported if !chat.tools.is_empty() && chat.exchanges.is_empty() => {
                chat.tools.clear();
                chat.schema = chat.schema.as_ref().map(|_| self.request.answer_schema());
                Ok(())
            }
            ModelError::SchemaUnsupported if chat.schema.take().is_some() => Ok(()),
            error => Err(ReviewerError::Failed(error.to_string())),
        }
    }

    /// Records a turn's usage, its tool calls, and any findings that accompany the calls. This is done for
    /// every turn, even one that is later discarded. Fails if a call violates the read-only guarantee.
    fn record_turn(&mut self, turn: &Turn) -> Result<(), ReviewerError> {
        let estimate = Usage::new(self.conversation.bytes() / 4, turn.text.len() as u64 / 4);
        self.request.report(self.request.usage_tracker.spend_turn(turn.usage, estimate));
        let toolbox = self.toolbox;
        // A call to a nonexistent tool with a read-only name is a harmless mistake, so it is left out of
        // `tools_used`, where it could count as a violation. A prover is meant to write and to run inside the
        // sandbox, so its evidence covers only what could act outside it.
        let is_prover = self.request.scratch_copy.is_some();
        let relevant_calls = turn.calls.iter().filter(|call| {
            call.ran_on_server
                || toolbox.has(&call.name)
                || (!is_prover && Capability::of_invented(&call.name) != Capability::Observe)
        });
        self.evidence.tools_used.extend(relevant_calls.map(|call| call.name.clone()));
        self.evidence.validate(&self.attestation)?;
        if !turn.calls.is_empty() {
            let is_complete = turn.stop == Stop::Finished;
            let invented = turn.calls.iter().filter(|call| !toolbox.has(&call.name));
            invented.for_each(|call| self.record_findings(&call.arguments, is_complete));
            self.record_findings(&turn.text, is_complete);
        }
        Ok(())
    }

    /// Records the findings in a `text` that is not the final answer, so that they are not lost.
    fn record_findings(&mut self, text: &str, is_complete: bool) {
        if self.attempts.record(text, is_complete) {
            self.request.keep_unusable(text);
        }
    }

    /// Builds the reply from the `answer`, the evidence and any warnings.
    pub(super) fn reply(mut self, answer: String) -> Reply {
        let Conversation { chat, dropped, .. } = self.conversation;
        let outside_the_sandbox = chat.tools.iter().filter(|tool| self.toolbox.has(&tool.name));
        self.evidence.tools_offered = outside_the_sandbox.map(|it| it.name.to_string()).collect();
        let mut reply = Reply::new(answer).with_evidence(self.evidence);
        if chat.tools.is_empty() {
            reply
                .degraded
                .push("the model does not support tools, so it saw the diff alone".into());
        }
        if self.has_unreliable_counts {
            reply.warnings.push(
                "the model reported no token counts, or always the same, so a shortened prompt would go unnoticed".into(),
            );
        }
        if dropped > 0 {
            let dropped = text::count(dropped, "older tool result");
            reply
                .warnings
                .push(format!("the model's window filled, so it answered without {dropped}"));
        }
        reply
    }
}

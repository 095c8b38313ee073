//! One review by a model, from its prompt to an answer that can be read.

use std::sync::atomic::{AtomicU64, Ordering};

use super::{
    backoff::{Backoff, FIRST_CONTACT, PATIENCE},
    conversation::Conversation,
    shortening::{Count, SMALLEST_WINDOW},
    toolbox::{self, Toolbox},
};
use crate::{
    progress::Event,
    prompt::Prompt,
    reviewer::{
        AnswerError, Attempts, Attestation, Capability, Chat, Evidence, Model, ModelError, Reply,
        Request, ReviewerError, Stop, Turn, Usage,
    },
    text,
};

const MAX_CALLS_PER_TURN: usize = 16;
const MAX_CORRECTIONS: usize = 2;
const SHORTER: &str =
    "Raise its context length, or set `context_tokens` to it so that the change is split";
const SAY_OK: &str = "\nBefore anything else, reply with the one word OK.\n";

static EXECUTIONS: AtomicU64 = AtomicU64::new(1);

pub(super) struct Execution<'a> {
    model: &'a dyn Model,
    toolbox: &'a Toolbox,
    request: &'a Request,
    attestation: Attestation,
    conversation: Conversation<'a>,
    attempts: Attempts<'a>,
    evidence: Evidence,
    /// The turns that may still call tools.
    turns_left: usize,
    /// Whether the server's token counts are absent, or the same for any text.
    is_uncounted: bool,
    /// The token count that the server has been shown to report for any text.
    constant_count: Option<u64>,
    /// Why tool results were last dropped, which also ended the model's tool calls.
    overflow: Option<String>,
}

/// A turn, or the server's word that the conversation does not fit.
type Sent = Result<Turn, String>;

impl<'a> Execution<'a> {
    pub(super) fn new(
        model: &'a dyn Model,
        toolbox: &'a Toolbox,
        request: &'a Request,
        max_turns: usize,
    ) -> Result<Self, ReviewerError> {
        let serial = EXECUTIONS.fetch_add(1, Ordering::Relaxed);
        let mut conversation = Conversation::new(request, &model.profile(), toolbox.specs.to_vec());
        conversation.chat.must_answer = max_turns == 1;
        Ok(Self {
            model,
            toolbox,
            request,
            attestation: toolbox.attest()?,
            conversation,
            attempts: Attempts::new(&request.form),
            evidence: Evidence::new(format!("loop-{serial}-{}", request.prompt.sha256().short())),
            turns_left: max_turns - 1,
            is_uncounted: false,
            constant_count: None,
            overflow: None,
        })
    }

    pub(super) async fn run(mut self) -> Result<Reply, ReviewerError> {
        loop {
            let turn = self.whole_turn().await?;
            let problem = if !turn.calls.is_empty() {
                if !self.conversation.chat.must_answer {
                    self.explore(turn).await?;
                    continue;
                }
                "it calls a tool, and no call is left".into()
            } else if toolbox::is_call_as_text(&turn.text) {
                self.attempts.note(&turn.text, true);
                "it writes a tool call as text, where nothing runs it".into()
            } else {
                match self.attempts.accept(&turn.text) {
                    Ok(answer) => return Ok(self.reply(answer)),
                    Err(AnswerError::Invalid(problem)) => problem,
                    // Giving up is an answer, and no slip.
                    Err(AnswerError::NotCovered(_)) => return Ok(self.reply(turn.text)),
                }
            };
            self.correct(turn, &problem)?;
        }
    }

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
        // With tools off, more servers can enforce the schema.
        chat.must_answer |= chat.corrections + 1 == MAX_CORRECTIONS;
        let problem = text::cut(problem, 500);
        self.request.events.notify(|role| Event::Corrected(role, &problem));
        self.conversation.correct(turn, &text::visible(&problem));
        Ok(())
    }

    /// Says what ended the tool calls of a model that kept calling tools instead of answering.
    fn why_unanswered(&self) -> String {
        const KEPT_CALLING: &str = "The model was asked for its answer, and kept calling tools";
        match &self.overflow {
            Some(overflow) => format!("{overflow}. {KEPT_CALLING}. {SHORTER}"),
            None if self.turns_left == 0 => {
                "the model used all of its turns without answering".into()
            }
            None if self.conversation.room() == 0 => {
                format!("there was no room for more tool results. {KEPT_CALLING}")
            }
            None => "the model called a tool when it was asked to correct its answer".into(),
        }
    }

    async fn explore(&mut self, turn: Turn) -> Result<(), ReviewerError> {
        let (mut results, mut room) = (Vec::new(), self.conversation.room());
        for (index, call) in turn.calls.iter().enumerate() {
            if self.toolbox.has(&call.name) {
                self.request.events.notify(|role| Event::ToolCalled(role, &call.name));
            }
            let result = if index < MAX_CALLS_PER_TURN && room > 0 {
                self.toolbox.run(call, self.request, room, &mut self.evidence).await?
            } else {
                "Not run: over the limit for tool calls.".into()
            };
            room = room.saturating_sub(result.len());
            results.push(result);
        }
        self.turns_left = self.turns_left.saturating_sub(1);
        self.conversation.add_results(turn, results, self.turns_left == 0);
        Ok(())
    }

    /// The next turn for which the model read all of its input and finished its output.
    async fn whole_turn(&mut self) -> Result<Turn, ReviewerError> {
        loop {
            let overflow = match self.send(None).await? {
                Ok(turn) if self.was_shortened(turn.usage.input_tokens).await? => {
                    self.set_aside(&turn.text, false);
                    let (counted, bytes) = (turn.usage.input_tokens, self.conversation.bytes());
                    format!(
                        "the server shortened the prompt: it counted {counted} tokens for {bytes} bytes"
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
                return Err(ReviewerError::Failed(format!("{overflow}. {SHORTER}")));
            }
            self.overflow = Some(overflow);
        }
    }

    async fn was_shortened(&mut self, counted: u64) -> Result<bool, ReviewerError> {
        if counted == 0 || self.constant_count == Some(counted) {
            self.is_uncounted = true;
            return Ok(false);
        }
        let first_count = self.conversation.first_count();
        match self.conversation.judge(counted) {
            Count::Whole => return Ok(false),
            // The first count was already too small for any window, so these counts are made up.
            _ if first_count.is_some_and(|first| first.max(counted) < SMALLEST_WINDOW) => {
                self.is_uncounted = true;
                return Ok(false);
            }
            // The conversation has grown and its count has not. Either the window is full, or the
            // count is made up.
            _ if first_count == Some(counted) => return Ok(!self.is_constant(counted).await?),
            Count::Shortened => return Ok(true),
            Count::Doubtful if self.is_uncounted => return Ok(false),
            // Dropping tool results settles this doubt at no risk.
            Count::Doubtful if !self.conversation.chat.exchanges.is_empty() => return Ok(true),
            Count::Doubtful => {}
        }
        // An honest count grows with the text. One that stays put for a tiny text too is made up.
        let longer = Chat {
            prompt: self.conversation.chat.prompt.followed_by(SAY_OK),
            ..self.conversation.chat.clone()
        };
        if !self.send(Some(longer)).await?.is_ok_and(|turn| turn.usage.input_tokens <= counted) {
            return Ok(false);
        }
        Ok(!self.is_constant(counted).await?)
    }

    /// Finds out whether the server reports `counted` tokens for a tiny request too.
    async fn is_constant(&mut self, counted: u64) -> Result<bool, ReviewerError> {
        let tiny = self.send(Some(Chat::new(Prompt::plain(SAY_OK)))).await?;
        let is_constant = tiny.is_ok_and(|turn| turn.usage.input_tokens == counted);
        if is_constant {
            (self.constant_count, self.is_uncounted) = (Some(counted), true);
        }
        Ok(is_constant)
    }

    /// Sends the conversation, or `other`, until it meets no passing fault.
    async fn send(&mut self, other: Option<Chat>) -> Result<Sent, ReviewerError> {
        let (request, execution) = (self.request, self.evidence.execution_id.clone());
        let mut backoff = Backoff::new(&request.deadline, &execution);
        loop {
            request.usage_tracker.check()?;
            let sent = self.model.turn(other.as_ref().unwrap_or(&self.conversation.chat)).await;
            let (fault, retry_after, patience) = match sent {
                Ok(turn) => {
                    self.witness(&turn)?;
                    match turn.stop {
                        Stop::Interrupted | Stop::WindowFull => self.set_aside(&turn.text, false),
                        _ => return Ok(Ok(turn)),
                    }
                    if turn.stop == Stop::WindowFull {
                        return Ok(Err("the model's window filled before it had answered".into()));
                    }
                    (
                        turn.stop_detail.unwrap_or("the model's turn broke off".into()),
                        None,
                        PATIENCE,
                    )
                }
                Err(ModelError::Transient { message, retry_after }) => {
                    (message, retry_after, PATIENCE)
                }
                Err(ModelError::Unreachable(message)) => (message, None, FIRST_CONTACT),
                Err(ModelError::WindowFull(message)) => return Ok(Err(message)),
                Err(error) if other.is_none() => {
                    self.do_without(error)?;
                    continue;
                }
                Err(error) => return Err(ReviewerError::Failed(error.to_string())),
            };
            let Some(wait) = backoff.next(retry_after, patience) else {
                return Err(ReviewerError::Unavailable { message: fault, retry_after });
            };
            request.events.notify(|role| Event::Retrying { role, fault: &fault, wait });
            request.deadline.timer.sleep(wait).await;
        }
    }

    /// Takes the feature that `error` is about out of the chat, if the review can do without it.
    fn do_without(&mut self, error: ModelError) -> Result<(), ReviewerError> {
        let chat = &mut self.conversation.chat;
        match error {
            ModelError::ToolsUnsupported if self.request.must_explore => {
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

    /// Books a turn, whatever becomes of it: its cost, its calls, and the findings beside them.
    fn witness(&mut self, turn: &Turn) -> Result<(), ReviewerError> {
        let likely = Usage::new(self.conversation.bytes() / 4, turn.text.len() as u64 / 4);
        self.request.report(self.request.usage_tracker.spend_turn(turn.usage, likely));
        let toolbox = self.toolbox;
        // Any other tool does not exist here, so asking for it is only a slip.
        let telling = turn.calls.iter().filter(|call| {
            call.ran_on_server
                || toolbox.has(&call.name)
                || Capability::of_invented(&call.name) != Capability::Observe
        });
        self.evidence.tools_used.extend(telling.map(|call| call.name.clone()));
        self.evidence.validate(&self.attestation)?;
        if !turn.calls.is_empty() {
            let is_whole = turn.stop == Stop::Finished;
            let invented = turn.calls.iter().filter(|call| !toolbox.has(&call.name));
            invented.for_each(|call| self.set_aside(&call.arguments, is_whole));
            self.set_aside(&turn.text, is_whole);
        }
        Ok(())
    }

    /// Keeps the findings in a text that is not the answer.
    fn set_aside(&mut self, text: &str, is_whole: bool) {
        if self.attempts.note(text, is_whole) {
            self.request.keep_unusable(text);
        }
    }

    fn reply(mut self, answer: String) -> Reply {
        let Conversation { chat, dropped, .. } = self.conversation;
        self.evidence.tools_offered = chat.tools.iter().map(|tool| tool.name.to_string()).collect();
        let mut reply = Reply::new(answer).with_evidence(self.evidence);
        if chat.tools.is_empty() {
            reply
                .degraded
                .push("the model does not support tools, so it saw the diff alone".into());
        }
        if self.is_uncounted {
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

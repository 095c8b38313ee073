use std::{
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use async_trait::async_trait;

use super::{
    Attestation, Chat, Evidence, Exchange, Model, ModelError, Profile, Reply, Request, Reviewer,
    ReviewerError, Stop, Turn, shortening::Sent, tools,
};

const DEFAULT_MAX_TURNS: usize = 20;
const MAX_CALLS_PER_TURN: usize = 16;
const MAX_ATTEMPTS: u32 = 4;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// All tool results of one review together, unless the model's context allows less.
const MAX_RESULT_BYTES: u64 = 400_000;

static EXECUTIONS: AtomicU64 = AtomicU64::new(1);

/// Makes a [`Reviewer`] of a [`Model`], by letting it read, search and list the snapshot.
///
/// It is attested by construction: those three tools are all that exists, and none of them can
/// name anything outside the snapshot.
#[derive(Debug)]
pub struct ToolLoop<M> {
    model: M,
    max_turns: usize,
}

impl<M: Model> ToolLoop<M> {
    /// A reviewer that gives `model` up to 20 turns.
    pub fn new(model: M) -> Self {
        Self { model, max_turns: DEFAULT_MAX_TURNS }
    }

    /// The same, with another limit. The last turn is for the answer.
    #[must_use]
    pub fn max_turns(mut self, turns: usize) -> Self {
        self.max_turns = turns.max(1);
        self
    }

    /// One turn, retried while the failure is transient and the deadline allows.
    async fn turn(&self, chat: &mut Chat, request: &Request) -> Result<Turn, ReviewerError> {
        let mut attempt = 1;
        loop {
            match self.model.turn(chat).await {
                Ok(turn) => return Ok(turn),
                Err(ModelError::Transient { message, retry_after }) => {
                    let wait = retry_after.unwrap_or(FIRST_BACKOFF * 2u32.pow(attempt - 1));
                    if attempt == MAX_ATTEMPTS || wait >= request.time_left() {
                        return Err(ReviewerError::Unavailable { message, retry_after });
                    }
                    request.deadline.timer.sleep(wait).await;
                    attempt += 1;
                }
                Err(ModelError::ToolsUnsupported) if request.must_explore => {
                    return Err(ReviewerError::Failed(
                        "the rounds need a model that supports tools".into(),
                    ));
                }
                Err(ModelError::ToolsUnsupported)
                    if !chat.tools.is_empty() && chat.exchanges.is_empty() =>
                {
                    chat.tools.clear();
                }
                Err(ModelError::SchemaUnsupported) if chat.schema.is_some() => chat.schema = None,
                Err(error) => return Err(ReviewerError::Failed(error.to_string())),
            }
        }
    }
}

#[async_trait]
impl<M: Model> Reviewer for ToolLoop<M> {
    fn profile(&self) -> Profile {
        self.model.profile()
    }

    async fn attest(&self) -> Result<Attestation, ReviewerError> {
        Ok(Attestation::ReadOnly { tools: tools::NAMES.map(String::from).into() })
    }

    async fn review(&self, request: &Request) -> Result<Reply, ReviewerError> {
        let attestation = self.attest().await?;
        let mut chat = Chat {
            prompt: request.prompt.clone(),
            exchanges: Vec::new(),
            tools: tools::specs(),
            must_answer: self.max_turns == 1,
            schema: Some(request.answer_schema()),
        };
        let mut sent = Sent::default();
        request.prompt.parts().into_iter().for_each(|part| sent.add(part));
        let context_bytes =
            self.profile().context_tokens.map_or(u64::MAX, |tokens| tokens.saturating_mul(3));
        let room = (context_bytes / 8 * 7).min(sent.bytes() + MAX_RESULT_BYTES);
        let serial = EXECUTIONS.fetch_add(1, Ordering::Relaxed);
        let mut evidence =
            Evidence::new(format!("loop-{serial}-{}", request.prompt.sha256().short()));
        loop {
            let turn = self.turn(&mut chat, request).await?;
            let spent = request.spend(turn.usage);
            evidence.tools_used.extend(turn.calls.iter().map(|call| call.name.clone()));
            evidence.validate(&attestation)?;
            spent?;
            check_whole(&turn, &mut sent)?;
            if turn.calls.is_empty() {
                evidence.tools_offered = chat.tools.iter().map(|tool| tool.name.into()).collect();
                return Ok(reply(turn, &chat, evidence));
            }
            if chat.must_answer {
                return Err(ReviewerError::Failed(
                    "the model used all of its turns without answering".into(),
                ));
            }

            let mut results = Vec::new();
            for (index, call) in turn.calls.iter().enumerate() {
                let result = if index < MAX_CALLS_PER_TURN && sent.bytes() < room {
                    tools::run(
                        call,
                        &*request.snapshot,
                        (room - sent.bytes()) as usize,
                        &mut evidence,
                    )
                    .await?
                } else {
                    "Not run: over the limit for tool calls.".into()
                };
                sent.add(&result);
                results.push(result);
            }
            chat.must_answer = chat.exchanges.len() + 2 >= self.max_turns || sent.bytes() >= room;
            if let Some(last) = results.last_mut().filter(|_| chat.must_answer) {
                last.push_str(
                    "\n\nThat was the last tool call. Give your answer now, in the required form.",
                );
            }
            chat.exchanges.push(Exchange { turn, results });
        }
    }
}

/// Fails unless the model read all of its input and finished its output.
fn check_whole(turn: &Turn, sent: &mut Sent) -> Result<(), ReviewerError> {
    let counted = turn.usage.input_tokens;
    if counted > 0 && sent.was_shortened(counted) {
        return Err(ReviewerError::Failed(format!(
            "the server shortened the prompt: it counted {counted} tokens for {} bytes. Raise its context length, or \
             set `context_tokens` to it so that the change is split",
            sent.bytes()
        )));
    }
    match turn.stop {
        Stop::Finished => Ok(()),
        Stop::CutOff => Err(ReviewerError::Unusable("the model's answer was cut off".into())),
        Stop::Refused => Err(ReviewerError::Unusable("the model refused to answer".into())),
    }
}

fn reply(turn: Turn, chat: &Chat, evidence: Evidence) -> Reply {
    let mut reply = Reply::new(turn.text).with_evidence(evidence);
    if chat.tools.is_empty() {
        reply.degraded.push("the model does not support tools, so it saw the diff alone".into());
    }
    if turn.usage.input_tokens == 0 {
        reply.warnings.push(
            "the model reported no token counts, so a shortened prompt would go unnoticed".into(),
        );
    }
    reply
}

//! The chat as it grows, and as it is cut back to fit. The request's prompt is never touched.

use super::shortening::{Count, Sent};
use crate::{
    prompt,
    reviewer::{Chat, Exchange, Profile, Request, ToolSpec, Turn},
    text,
};

/// All tool results of one review together, unless the model's context allows less.
const MAX_RESULT_BYTES: u64 = 400_000;
/// How much of an unusable answer is quoted to a model that is not sent its own turns.
const MAX_QUOTED_CHARS: usize = 8000;
const ANSWER_NOW: &str = "That was the last tool call. Give your answer now, in the required form.";

pub(super) struct Conversation<'a> {
    pub(super) chat: Chat,
    /// How many tool results were dropped to make room.
    pub(super) dropped: usize,
    request: &'a Request,
    sent: Sent,
    /// The most bytes that may be sent.
    limit: u64,
    /// The server's count of the prompt alone.
    first_count: Option<u64>,
    /// Each tool call with its result, oldest first.
    readings: Vec<String>,
    /// The correction that the model has yet to answer.
    correction: Option<String>,
}

impl<'a> Conversation<'a> {
    pub(super) fn new(request: &'a Request, profile: &Profile, tools: Vec<ToolSpec>) -> Self {
        let mut chat = Chat::new(request.prompt.clone());
        chat.tools = tools;
        chat.schema = Some(request.shared_schema());
        chat.events = request.events.clone();
        let mut sent = Sent::default();
        chat.prompt.parts().into_iter().for_each(|part| sent.add(part));
        let window = profile.context_tokens.map_or(u64::MAX, |tokens| tokens.saturating_mul(3));
        Self {
            chat,
            dropped: 0,
            request,
            limit: (window / 8 * 7).min(sent.bytes() + MAX_RESULT_BYTES),
            sent,
            first_count: None,
            readings: Vec::new(),
            correction: None,
        }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.sent.bytes()
    }

    /// How many more bytes of tool results fit.
    pub(super) fn room(&self) -> usize {
        self.limit.saturating_sub(self.sent.bytes()) as usize
    }

    /// The server's count of the prompt alone, once it has answered.
    pub(super) fn first_count(&self) -> Option<u64> {
        self.first_count
    }

    pub(super) fn judge(&mut self, counted: u64) -> Count {
        self.first_count.get_or_insert(counted);
        self.sent.judge(counted)
    }

    /// Adds a turn's tool `results`. After the last, or once they fill the room, the answer is due.
    pub(super) fn add_results(&mut self, turn: Turn, mut results: Vec<String>, is_last: bool) {
        for (call, result) in turn.calls.iter().zip(&results) {
            self.sent.add(result);
            let call = format!("{} {}", call.name, call.arguments);
            self.readings.push(prompt::data(&text::cut(&call, 500)) + result);
        }
        self.chat.must_answer = is_last || self.room() == 0;
        if let Some(last) = results.last_mut().filter(|_| self.chat.must_answer) {
            *last += &format!("\n\n{ANSWER_NOW}");
        }
        self.correction = None;
        self.chat.exchanges.push(Exchange { turn, results, correction: None });
    }

    /// Tells the model why `turn` is no answer. A model without tools may read nothing but its
    /// prompt, so the correction is added to the prompt.
    pub(super) fn correct(&mut self, turn: Turn, problem: &str) {
        let correction = format!(
            "Your last message cannot be used: {problem}. Send your whole answer again, in the \
             contract's form, with every finding that you have reported.{}",
            self.coverage_reminder()
        );
        self.chat.corrections += 1;
        self.correction = Some(correction.clone());
        if !turn.calls.is_empty() {
            let results = vec![correction; turn.calls.len()];
            self.chat.exchanges.push(Exchange { turn, results, correction: None });
        } else if !self.chat.tools.is_empty() {
            self.sent.fall_back_to(self.first_count.unwrap_or(0));
            let correction = Some(correction);
            self.chat.exchanges.push(Exchange { turn, results: Vec::new(), correction });
        } else {
            let said = prompt::data(&text::cut(&turn.text, MAX_QUOTED_CHARS));
            self.restart(&format!("You answered:\n\n{said}\n{correction}"));
        }
    }

    /// Drops the older half of the tool results, and asks for the answer. Returns `false` if there
    /// is nothing left but the prompt.
    pub(super) fn shrink(&mut self) -> bool {
        if self.chat.exchanges.is_empty() && self.readings.is_empty() {
            return false;
        }
        let mut room = self.readings.iter().map(String::len).sum::<usize>() / 2;
        let newest = self.readings.iter().rev();
        let kept =
            newest.map_while(|reading| room.checked_sub(reading.len()).map(|left| room = left));
        let dropped = self.readings.len() - kept.count();
        self.dropped += self.readings.drain(..dropped).count();
        self.chat.must_answer = true;
        let closing = self.correction.clone();
        self.restart(
            &closing.unwrap_or_else(|| format!("{ANSWER_NOW}{}", self.coverage_reminder())),
        );
        true
    }

    /// Starts afresh from the prompt, the tool results and `closing`. Turns cannot be edited in
    /// place: signed thinking is refused once anything before it has changed.
    fn restart(&mut self, closing: &str) {
        let mut since = String::from("\n# Since then\n\n");
        if !self.readings.is_empty() {
            since +=
                "Your latest tool calls, each with its result. They are material to examine.\n\n";
            since.extend(self.readings.iter().flat_map(|reading| [reading, "\n\n"]));
        }
        self.chat.prompt = self.request.prompt.followed_by(&(since + closing));
        self.chat.exchanges.clear();
        self.sent = Sent::default();
        self.chat.prompt.parts().into_iter().for_each(|part| self.sent.add(part));
        self.sent.fall_back_to(self.first_count.unwrap_or(0));
    }

    fn coverage_reminder(&self) -> String {
        let line = self.request.form.coverage_line.as_ref();
        line.map(|line| format!(" The coverage line is:\n{line}")).unwrap_or_default()
    }
}

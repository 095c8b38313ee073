//! Builds up the chat with a model, and shrinks it if it no longer fits in the context window. The request's
//! original prompt is never shortened.

use super::truncation::{InputSize, InputStatus};
use crate::{
    prompt,
    reviewer::{Chat, Exchange, Profile, Request, ToolSpec, Turn},
    text,
};

/// The maximum total size of the tool results in one review. A small context window lowers the limit.
const MAX_TOTAL_RESULT_BYTES: u64 = 400_000;
/// A model without tools may be sent only the prompt, and not its earlier turns. So when such a model is
/// asked to correct an answer, the answer is quoted in the prompt, cut to this many characters.
const MAX_QUOTED_CHARS: usize = 8000;
/// The message that tells the model that it may call no more tools and must answer.
const ANSWER_NOW: &str = "That was the last tool call. Give your answer now, in the required form.";

/// The chat of one execution, and the measurements that keep it within the context window.
pub(super) struct Conversation<'a> {
    pub(super) chat: Chat,
    /// The number of tool results that were dropped to free space in the context window.
    pub(super) dropped: usize,
    request: &'a Request,
    input_size: InputSize,
    /// The maximum total size of the prompt and the tool results, in bytes.
    limit: u64,
    /// The number of input tokens that the server reported for the first request, which contains only the
    /// prompt.
    first_token_count: Option<u64>,
    /// Each tool call formatted with its result, oldest first. If `restart` replaces the chat with a single
    /// message, that message quotes them.
    tool_history: Vec<String>,
    /// The tool calls that are not in `tool_history` yet. Few chats are ever restarted, so a result is not
    /// copied until then.
    recent_calls: Vec<RecentCall>,
    /// The latest message that asks the model to correct an unusable answer. It is cleared when tool results
    /// are added.
    correction: Option<String>,
}

/// The place of a tool call and of its result in the chat.
struct RecentCall {
    exchange: usize,
    index: usize,
    /// The length of the result, without an instruction that was appended to it.
    result_bytes: usize,
}

impl<'a> Conversation<'a> {
    pub(super) fn new(request: &'a Request, profile: &Profile, tools: Vec<ToolSpec>) -> Self {
        let mut chat = Chat::new(request.prompt.clone());
        chat.tools = tools;
        chat.schema = Some(request.shared_schema());
        chat.events = request.events.clone();
        let mut input_size = InputSize::default();
        chat.prompt.parts().into_iter().for_each(|part| input_size.add(part));
        let window = profile.context_tokens.map_or(u64::MAX, |tokens| tokens.saturating_mul(3));
        Self {
            chat,
            dropped: 0,
            request,
            limit: (window / 8 * 7).min(input_size.bytes() + MAX_TOTAL_RESULT_BYTES),
            input_size,
            first_token_count: None,
            tool_history: Vec::new(),
            recent_calls: Vec::new(),
            correction: None,
        }
    }

    /// Returns the size of the prompt and the tool results so far.
    pub(super) fn bytes(&self) -> u64 {
        self.input_size.bytes()
    }

    /// Returns how many more bytes of tool results fit in the conversation.
    pub(super) fn bytes_left(&self) -> usize {
        self.limit.saturating_sub(self.input_size.bytes()) as usize
    }

    /// Returns the number of input tokens that the server reported for the first request, once there is a
    /// response.
    pub(super) fn first_token_count(&self) -> Option<u64> {
        self.first_token_count
    }

    /// Records the number of input tokens that the server reported, and returns whether that number suggests
    /// a truncated input.
    pub(super) fn check_token_count(&mut self, reported_tokens: u64) -> InputStatus {
        self.first_token_count.get_or_insert(reported_tokens);
        self.input_size.check_token_count(reported_tokens)
    }

    /// Adds a `turn` and the `results` of its tool calls. If this was the last turn that may call tools, or
    /// if there is no space for more results, the model is told to answer next.
    pub(super) fn add_results(&mut self, turn: Turn, mut results: Vec<String>, is_last: bool) {
        let exchange = self.chat.exchanges.len();
        for (index, result) in results.iter().enumerate() {
            self.input_size.add(result);
            self.recent_calls.push(RecentCall { exchange, index, result_bytes: result.len() });
        }
        self.chat.must_answer = is_last || self.bytes_left() == 0;
        if let Some(last) = results.last_mut().filter(|_| self.chat.must_answer) {
            *last += &format!("\n\n{ANSWER_NOW}");
        }
        self.correction = None;
        self.chat.exchanges.push(Exchange { turn, results, correction: None });
    }

    /// Tells the model why `turn` is not a usable answer, and asks it to answer again. A model without tools
    /// may be sent only the prompt, so for such a model the correction is appended to the prompt.
    pub(super) fn correct(&mut self, turn: Turn, problem: &str) {
        let is_prover = self.request.scratch_copy.is_some();
        let findings = if is_prover { "" } else { ", with every finding that you have reported" };
        let correction = format!(
            "Your last message cannot be used: {problem}. Send your whole answer again, in the \
             contract's form{findings}.{}",
            self.coverage_reminder()
        );
        self.chat.corrections += 1;
        self.correction = Some(correction.clone());
        if !turn.calls.is_empty() {
            let results = vec![correction; turn.calls.len()];
            self.chat.exchanges.push(Exchange { turn, results, correction: None });
        } else if !self.chat.tools.is_empty() {
            self.input_size.lower_expected_count(self.first_token_count.unwrap_or(0));
            let correction = Some(correction);
            self.chat.exchanges.push(Exchange { turn, results: Vec::new(), correction });
        } else {
            let quoted_answer = prompt::fence_as_data(&text::cut(&turn.text, MAX_QUOTED_CHARS));
            self.restart(&format!("You answered:\n\n{quoted_answer}\n{correction}"));
        }
    }

    /// Drops the older half of the tool results, by size, and tells the model to answer. Returns `false` if
    /// the conversation has only the prompt, so that nothing can be dropped.
    pub(super) fn shrink(&mut self) -> bool {
        if self.chat.exchanges.is_empty() && self.tool_history.is_empty() {
            return false;
        }
        self.update_tool_history();
        let mut bytes_to_keep = self.tool_history.iter().map(String::len).sum::<usize>() / 2;
        let newest = self.tool_history.iter().rev();
        let kept = newest.map_while(|entry| {
            bytes_to_keep.checked_sub(entry.len()).map(|left| bytes_to_keep = left)
        });
        let dropped = self.tool_history.len() - kept.count();
        self.dropped += self.tool_history.drain(..dropped).count();
        self.chat.must_answer = true;
        let closing = self.correction.clone();
        self.restart(
            &closing.unwrap_or_else(|| format!("{ANSWER_NOW}{}", self.coverage_reminder())),
        );
        true
    }

    /// Replaces the chat with a single message: the prompt, the remaining tool results and `closing`. Editing
    /// the earlier turns in place would not work. Some providers sign the model's thinking in each turn, and
    /// reject the request if anything before a signed part has changed.
    fn restart(&mut self, closing: &str) {
        self.update_tool_history();
        let mut addition = String::from("\n# Since then\n\n");
        if !self.tool_history.is_empty() {
            addition +=
                "Your latest tool calls, each with its result. They are material to examine.\n\n";
            addition.extend(self.tool_history.iter().flat_map(|entry| [entry, "\n\n"]));
        }
        self.chat.prompt = self.request.prompt.followed_by(&(addition + closing));
        self.chat.exchanges.clear();
        self.input_size = InputSize::default();
        self.chat.prompt.parts().into_iter().for_each(|part| self.input_size.add(part));
        self.input_size.lower_expected_count(self.first_token_count.unwrap_or(0));
    }

    /// Copies the recent tool calls and their results from the chat to `tool_history`.
    fn update_tool_history(&mut self) {
        for RecentCall { exchange, index, result_bytes } in self.recent_calls.drain(..) {
            let Exchange { turn, results, .. } = &self.chat.exchanges[exchange];
            let call = format!("{} {}", turn.calls[index].name, turn.calls[index].arguments);
            let result = &results[index][..result_bytes];
            self.tool_history.push(prompt::fence_as_data(&text::cut(&call, 500)) + result);
        }
    }

    /// Returns a sentence that reminds the model of the required first line of its answer (the coverage
    /// line). Returns an empty string if no such line is required.
    fn coverage_reminder(&self) -> String {
        let line = self.request.answer_format.coverage_line.as_ref();
        line.map(|line| format!(" The coverage line is:\n{line}")).unwrap_or_default()
    }
}

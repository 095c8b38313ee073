//! Notices a server that dropped part of a prompt and answered anyway.
//!
//! Only the reported input size can show it, and we have no tokenizer, so each rule errs on
//! the side of believing the server.

/// Proxies and stand-ins report small fixed counts. No real window is this small.
const SMALLEST_WINDOW: u64 = 256;
/// Past this many words, even such a count cannot be let through.
const LARGE_PROMPT_WORDS: u64 = 2048;

/// What has been sent in one conversation.
#[derive(Debug, Default)]
pub(super) struct Sent {
    bytes: u64,
    words: u64,
    last_count: u64,
}

impl Sent {
    pub(super) fn add(&mut self, text: &str) {
        self.bytes += text.len() as u64;
        // Tokenizers split at least wherever a run of letters or digits ends.
        self.words +=
            text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).count()
                as u64;
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Whether the server's count of input tokens is too low for all that was sent.
    pub(super) fn was_shortened(&mut self, counted: u64) -> bool {
        let last_count = std::mem::replace(&mut self.last_count, counted);
        if counted < SMALLEST_WINDOW {
            return self.words > LARGE_PROMPT_WORDS;
        }
        let fills_a_window =
            counted.is_power_of_two() || counted.saturating_add(1).is_power_of_two();
        counted < self.words || counted < last_count || (fills_a_window && counted < self.bytes / 3)
    }
}

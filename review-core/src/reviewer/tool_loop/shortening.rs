//! Notices a server that dropped part of a prompt and answered anyway.
//!
//! Only the reported input size can show it, and we have no tokenizer. So a count is held against
//! the least that any tokenizer would make of the text.

/// A smaller count is taken for made up, as proxies and stand-ins report. No real window is so
/// small.
pub(super) const SMALLEST_WINDOW: u64 = 256;
/// Past this many words, even such a count cannot be let through.
const LARGE_PROMPT_WORDS: u64 = 2048;

/// What has been sent in one conversation.
#[derive(Debug, Default)]
pub(super) struct Sent {
    bytes: u64,
    chars: u64,
    /// Runs of letters and digits. No token spans two.
    words: u64,
    /// What tokenizers cut text into before they look anything up.
    pieces: u64,
    /// The server's count of the conversation so far.
    last_count: u64,
}

/// What a count of input tokens says of the text that it is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Count {
    Whole,
    Shortened,
    /// It could be right, but it is the very size of a window.
    Doubtful,
}

#[derive(Clone, Copy, PartialEq)]
enum Run {
    Letters,
    Digits(u8),
    Signs { is_alone: bool },
    Space,
}

impl Sent {
    pub(super) fn add(&mut self, text: &str) {
        self.bytes += text.len() as u64;
        let mut run = Run::Space;
        for c in text.chars() {
            let is_in_word = matches!(run, Run::Letters | Run::Digits(_));
            self.chars += 1;
            self.words += u64::from(c.is_alphanumeric() && !is_in_word);
            let is_new;
            (run, is_new) = match run {
                Run::Digits(length @ ..3) if c.is_numeric() => (Run::Digits(length + 1), false),
                _ if c.is_numeric() => (Run::Digits(1), true),
                // One sign can join the word after it, as in `.len` or `_id`.
                Run::Letters | Run::Signs { is_alone: true } if c.is_alphabetic() => {
                    (Run::Letters, false)
                }
                _ if c.is_alphabetic() => (Run::Letters, true),
                _ if c.is_whitespace() => (Run::Space, is_in_word && c == '\n'),
                Run::Signs { .. } => (Run::Signs { is_alone: false }, false),
                _ => (Run::Signs { is_alone: run != Run::Space }, true),
            };
            self.pieces += u64::from(is_new);
        }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Expects only about `count` from now on: servers drop old thinking when the user speaks.
    pub(super) fn fall_back_to(&mut self, count: u64) {
        self.last_count = count - count / 50;
    }

    pub(super) fn judge(&mut self, counted: u64) -> Count {
        let last_count = std::mem::replace(&mut self.last_count, counted);
        if counted < SMALLEST_WINDOW {
            return if self.words > LARGE_PROMPT_WORDS { Count::Shortened } else { Count::Whole };
        }
        // The least stays below one token for four characters, which is how some gateways estimate.
        let least = (self.pieces * 9 / 10).min(self.chars * 10 / 42).max(self.words);
        let fills_a_window =
            counted.is_power_of_two() || counted.saturating_add(1).is_power_of_two();
        if counted < least.max(last_count) {
            Count::Shortened
        } else if fills_a_window && (counted < self.bytes / 2 || counted == last_count) {
            Count::Doubtful
        } else {
            Count::Whole
        }
    }
}

//! Detects a server that silently truncated the prompt and answered anyway.
//!
//! The only sign of truncation is the number of input tokens that the server reports. This crate has no
//! tokenizer, so it compares that number with a lower bound on the tokens that any tokenizer would produce.

/// The smallest plausible context window, in tokens. A smaller token count is assumed to be a fake value,
/// which proxies and mock servers often report.
pub(super) const SMALLEST_WINDOW: u64 = 256;
/// If a prompt has more words than this, a reported token count below [`SMALLEST_WINDOW`] is treated as
/// truncation, and not as a harmless fake value.
const LARGE_PROMPT_WORDS: u64 = 2048;

/// Measurements of the text that has been sent in one conversation.
#[derive(Debug, Default)]
pub(super) struct InputSize {
    bytes: u64,
    chars: u64,
    /// The number of runs of letters and digits. No token spans two such runs.
    words: u64,
    /// The approximate number of pieces that a tokenizer first splits the text into. Each piece then becomes
    /// at least one token. For example, `cart.len()` has the pieces `cart`, `.len` and `()`.
    pieces: u64,
    /// The number of input tokens that the server reported for the previous request. A conversation grows, so
    /// a lower count for the next request indicates truncation.
    last_token_count: u64,
}

/// What the server's count of input tokens says about whether the input was truncated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum InputStatus {
    Complete,
    Truncated,
    /// The count is plausible, but it equals a typical context window size (a power of two, or one less).
    PossiblyTruncated,
}

/// `InputSize::add` reads text as runs of similar characters. This is the kind of the current run. `Digits`
/// has the run's length, because tokenizers split numbers after three digits. `is_alone` is true if the run
/// is one symbol with no space before it. Tokenizers join such a symbol to the word after it, so `.len` in
/// `cart.len` is one piece.
#[derive(Clone, Copy, PartialEq)]
enum CharRun {
    Letters,
    Digits(u8),
    Symbols { is_alone: bool },
    Space,
}

impl InputSize {
    /// Adds the bytes, characters, words and pieces of `text` to the totals.
    pub(super) fn add(&mut self, text: &str) {
        self.bytes += text.len() as u64;
        let mut run = CharRun::Space;
        for c in text.chars() {
            let is_in_word = matches!(run, CharRun::Letters | CharRun::Digits(_));
            self.chars += 1;
            self.words += u64::from(c.is_alphanumeric() && !is_in_word);
            let is_new;
            (run, is_new) = match run {
                CharRun::Digits(length @ ..3) if c.is_numeric() => {
                    (CharRun::Digits(length + 1), false)
                }
                _ if c.is_numeric() => (CharRun::Digits(1), true),
                // A single symbol can join the word after it, as in `.len` or `_id`.
                CharRun::Letters | CharRun::Symbols { is_alone: true } if c.is_alphabetic() => {
                    (CharRun::Letters, false)
                }
                _ if c.is_alphabetic() => (CharRun::Letters, true),
                _ if c.is_whitespace() => (CharRun::Space, is_in_word && c == '\n'),
                CharRun::Symbols { .. } => (CharRun::Symbols { is_alone: false }, false),
                _ => (CharRun::Symbols { is_alone: run != CharRun::Space }, true),
            };
            self.pieces += u64::from(is_new);
        }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Makes the next `check_token_count` accept a count as low as 98% of `count`, even if the previous
    /// request had more tokens. The count can legitimately fall after a new user message, because servers
    /// then drop the model's earlier thinking.
    pub(super) fn lower_expected_count(&mut self, count: u64) {
        self.last_token_count = count - count / 50;
    }

    /// Records the number of input tokens that the server reported, and returns whether that number suggests
    /// a truncated input.
    pub(super) fn check_token_count(&mut self, reported_tokens: u64) -> InputStatus {
        let last_token_count = std::mem::replace(&mut self.last_token_count, reported_tokens);
        if reported_tokens < SMALLEST_WINDOW {
            return if self.words > LARGE_PROMPT_WORDS {
                InputStatus::Truncated
            } else {
                InputStatus::Complete
            };
        }
        // Keep the lower bound below one token per four characters, because some proxies estimate the count
        // that way instead of counting real tokens.
        let lower_bound = (self.pieces * 9 / 10).min(self.chars * 10 / 42).max(self.words);
        let fills_a_window = reported_tokens.is_power_of_two()
            || reported_tokens.saturating_add(1).is_power_of_two();
        if reported_tokens < lower_bound.max(last_token_count) {
            InputStatus::Truncated
        } else if fills_a_window
            && (reported_tokens < self.bytes / 2 || reported_tokens == last_token_count)
        {
            InputStatus::PossiblyTruncated
        } else {
            InputStatus::Complete
        }
    }
}

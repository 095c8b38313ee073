//! The fuzzers' way into the parsers of this module.

use super::markdown::FittedText;

/// Shortens the Markdown in `text` to `max_bytes`.
pub fn fitted_text(text: &str, max_bytes: usize) {
    let fitted = FittedText::new(text, max_bytes);
    assert!(fitted.text.len() <= max_bytes, "{:?}", fitted.text);
    if text.len() <= max_bytes {
        assert!(fitted.text == text && fitted.describe_omitted().is_none());
    }
}

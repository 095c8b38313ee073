//! The fuzzers' way into the parsers of this module.

use super::{
    markdown::{self, FittedText},
    rule::FORMATS,
};

/// Shortens the Markdown in `text` to `max_bytes`.
pub fn fitted_text(text: &str, max_bytes: usize) {
    let fitted = FittedText::new(text, max_bytes);
    assert!(fitted.text.len() <= max_bytes, "{:?}", fitted.text);
    if text.len() <= max_bytes {
        assert!(fitted.text == text && fitted.describe_omitted().is_none());
    }
}

/// Reads `bytes` as a file of conventions, and as a rule file of each tool.
pub fn convention(bytes: &[u8]) {
    let Ok(text) = markdown::read(bytes, usize::MAX) else { return };
    assert!(markdown::imports(&text).is_empty() || text.contains('@'));
    for format in &FORMATS {
        assert!(format.parse(&text).map_or(true, |(_, body)| text.contains(body)));
    }
}

//! Decodes escape sequences in text, so that a secret is found even if some of its characters are escaped.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

/// Matches an ASCII character that is escaped as in JSON, C, a URL or HTML, or punctuation that is escaped as
/// in Markdown. Repeated backslashes are accepted, because Markdown inside JSON doubles them.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let hex = r"(?:\\+u00|\\+x|%)([0-7][0-9a-fA-F])|&#[xX]0*([0-7]?[0-9a-fA-F]);";
    Regex::new(&format!(r"{hex}|&#0*([0-9]{{2,3}});|\\+([[:punct:]&&[^\\]])|\\\\"))
        .expect("this pattern is valid")
});

/// A text with its escapes decoded, and a map from the decoded bytes back to the original text.
pub(crate) struct Unescaped {
    bytes: Vec<u8>,
    /// Pairs of (byte offset in the decoded text, byte offset in the original). The first pair is `(0, 0)`,
    /// and each escape adds a pair for its end. For example, `a%20b` decodes to `a b` and adds `(2, 4)`.
    offsets: Vec<(usize, usize)>,
}

impl Unescaped {
    pub(crate) fn new(text: &str) -> Self {
        let (mut bytes, mut offsets, mut at) = (Vec::with_capacity(text.len()), vec![(0, 0)], 0);
        for escape in ESCAPE.captures_iter(text) {
            let group = |index| escape.get(index).map(|group| group.as_str());
            let byte = match (group(1).or(group(2)), group(3), group(4)) {
                (Some(hex), ..) => u8::from_str_radix(hex, 16).ok(),
                (_, Some(decimal), _) => decimal.parse().ok().filter(u8::is_ascii),
                (.., punctuation) => punctuation.unwrap_or("\\").bytes().next(),
            };
            let (Some(byte), whole) = (byte, escape.get_match()) else { continue };
            bytes.extend_from_slice(&text.as_bytes()[at..whole.start()]);
            bytes.push(byte);
            at = whole.end();
            offsets.push((bytes.len(), at));
        }
        bytes.extend_from_slice(&text.as_bytes()[at..]);
        Self { bytes, offsets }
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Returns the part of the original text that was decoded into `range`.
    pub(crate) fn source_of(&self, range: Range<usize>) -> Range<usize> {
        let source = |at: usize| {
            let (decoded, original) =
                self.offsets[self.offsets.partition_point(|it| it.0 <= at) - 1];
            original + (at - decoded)
        };
        source(range.start)..source(range.end)
    }
}

//! What every way of finding a secret returns.

use std::ops::Range;

/// A mask is this, the kind of the secret, and a closing bracket.
pub(super) const MASK_OPENING: &str = "[masked ";

/// A secret's place in a text. None spans a newline, so masking keeps line numbers.
pub(crate) struct Secret {
    pub(crate) range: Range<usize>,
    pub(crate) kind: &'static str,
}

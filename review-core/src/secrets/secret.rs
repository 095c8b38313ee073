//! The type that all secret detectors return.

use std::ops::Range;

/// The start of every mask. The kind of the secret and a closing bracket follow, as in `[masked password]`.
pub(super) const MASK_OPENING: &str = "[masked ";

/// The position and kind of a secret in a text. The range never includes a newline, so masking preserves line
/// numbers.
pub(crate) struct Secret {
    pub(crate) range: Range<usize>,
    pub(crate) kind: &'static str,
}

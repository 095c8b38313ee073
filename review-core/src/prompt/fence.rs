//! Marks untrusted text in a prompt as data, so that the model does not take it for instructions.

use crate::{secrets, text};

/// Returns untrusted `content` in a code fence that the content cannot close. The content is also sanitized
/// with [`sanitize`].
pub(crate) fn fence_as_data(content: &str) -> String {
    text::fenced("text", &sanitize(content))
}

/// Masks the secrets in `content`, and escapes its control characters.
pub(super) fn sanitize(content: &str) -> String {
    text::visible(&secrets::mask(content)).into_owned()
}

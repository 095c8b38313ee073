//! Keeps outside text from reading as instructions.

use crate::{secrets, text};

/// Text from a change, a person or a model, as data that cannot close its own fence.
pub(crate) fn data(content: &str) -> String {
    text::fenced("text", &safe(content))
}

pub(super) fn safe(content: &str) -> String {
    text::visible(&secrets::mask(content)).into_owned()
}

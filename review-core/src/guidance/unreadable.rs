//! Why a file of guidance or policy cannot be read.

/// A skill, a policy or a setting that cannot be read. It names the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub(super) String);

/// A file's text, without a byte-order mark.
pub(super) fn decode(bytes: &[u8], limit: usize) -> Result<&str, Unreadable> {
    if bytes.len() > limit {
        return Err(Unreadable(format!("it is larger than the limit of {limit} bytes")));
    }
    // A text with a NUL is refused too, as UTF-16 without a byte-order mark can pass for UTF-8.
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    Ok(text
        .ok_or(Unreadable("it is not UTF-8 text; save it as UTF-8".into()))?
        .trim_start_matches('\u{feff}'))
}

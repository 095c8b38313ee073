//! The error for a guidance or policy file that cannot be read, and the decoding of those files.

/// The error for a skill, a policy or a setting that cannot be read. The message states the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub(super) String);

/// Decodes `bytes` as UTF-8 and removes any byte-order mark. Fails if there are more than `limit` bytes.
pub(super) fn decode(bytes: &[u8], limit: usize) -> Result<&str, Unreadable> {
    if bytes.len() > limit {
        return Err(Unreadable(format!("it is larger than the limit of {limit} bytes")));
    }
    // Reject text that contains NUL, because UTF-16 without a byte-order mark can also be valid UTF-8.
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    Ok(text
        .ok_or(Unreadable("it is not UTF-8 text; save it as UTF-8".into()))?
        .trim_start_matches('\u{feff}'))
}

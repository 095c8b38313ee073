//! Finds secrets in UTF-16 that cannot be decoded as a whole file: it is damaged, has no byte-order mark, or
//! was appended to a file in another encoding.

use super::secret::Secret;

/// The byte that stands for any character that is not ASCII.
const OTHER: u8 = 0x80;

/// Returns whether `bytes` have ASCII characters with a NUL byte on each side, as UTF-16 does.
pub(super) fn may_be_in(bytes: &[u8]) -> bool {
    memchr::memchr_iter(0, bytes)
        .any(|at| matches!(bytes[at..], [0, b'!'..=b'~', 0, b'!'..=b'~', 0, ..]))
}

/// Reads `bytes` as UTF-16 in both byte orders and from both alignments, and returns the secrets that
/// `find_in_text` finds in those readings.
///
/// Only the ASCII characters of a secret are returned. Any other character may be the result of a wrong
/// reading, and its bytes may include a newline, which masking must keep.
pub(super) fn find(bytes: &[u8], find_in_text: impl Fn(&[u8]) -> Vec<Secret>) -> Vec<Secret> {
    let mut secrets = Vec::new();
    if !may_be_in(bytes) {
        return secrets;
    }
    for unit in [u16::from_le_bytes, u16::from_be_bytes] {
        for offset in [0, 1] {
            let (pairs, _) = bytes[offset..].as_chunks();
            let text = Vec::from_iter(pairs.iter().map(|pair| as_one_byte(unit(*pair))));
            for Secret { range, kind } in find_in_text(&text) {
                let mut start = offset + 2 * range.start;
                for run in text[range].split(|byte| *byte == OTHER) {
                    let end = start + 2 * run.len();
                    secrets.extend((start < end).then_some(Secret { range: start..end, kind }));
                    start = end + 2;
                }
            }
        }
    }
    secrets
}

/// Returns the byte that stands for a UTF-16 code `unit`. A byte-order mark becomes a space.
fn as_one_byte(unit: u16) -> u8 {
    match unit {
        0..0x80 => unit as u8,
        0xfeff => b' ',
        _ => OTHER,
    }
}

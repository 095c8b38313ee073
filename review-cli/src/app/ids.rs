//! Ids as people type them.

use std::collections::BTreeSet;

use super::Error;

/// The one of `ids` that is, or starts with, what was `typed`.
pub(super) fn complete<'a>(
    typed: &str,
    ids: impl IntoIterator<Item = &'a str>,
) -> Result<Option<String>, Error> {
    const SHOWN: usize = 5;
    let prefix = typed.trim().to_ascii_lowercase();
    if prefix.is_empty() {
        return Err("the id is empty; copy one from a report".into());
    }
    let matching: BTreeSet<_> = ids.into_iter().filter(|id| id.starts_with(&prefix)).collect();
    // A whole id wins over the ids that extend it. It sorts before them.
    match matching.first() {
        Some(&first) if first != prefix && matching.len() > 1 => {
            let some = Vec::from_iter(matching.into_iter().take(SHOWN)).join(", ");
            Err(format!("several ids start with {prefix}, such as {some}; type more of it").into())
        }
        only => Ok(only.map(|&id| id.into())),
    }
}

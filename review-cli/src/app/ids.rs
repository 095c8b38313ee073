//! Expands an abbreviated id that the user typed.

use std::collections::BTreeSet;

use super::Error;

/// Returns the id in `ids` that equals or starts with `typed`, or `None` if no id matches. Fails if `typed`
/// is empty or ambiguous.
pub(super) fn complete<'a>(
    typed: &str,
    ids: impl IntoIterator<Item = &'a str>,
) -> Result<Option<String>, Error> {
    const MAX_EXAMPLES: usize = 5;
    let prefix = typed.trim().to_ascii_lowercase();
    if prefix.is_empty() {
        return Err("the id is empty; copy one from a report".into());
    }
    let matching: BTreeSet<_> = ids.into_iter().filter(|id| id.starts_with(&prefix)).collect();
    // An exact match is preferred to longer ids with the same prefix. An exact match always sorts first.
    match matching.first() {
        Some(&first) if first != prefix && matching.len() > 1 => {
            let examples = Vec::from_iter(matching.into_iter().take(MAX_EXAMPLES)).join(", ");
            Err(format!("several ids start with {prefix}, such as {examples}; type more of it")
                .into())
        }
        only => Ok(only.map(|&id| id.into())),
    }
}

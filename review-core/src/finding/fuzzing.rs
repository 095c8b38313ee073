//! The fuzzers' way into the parsers of this module.

use super::repair::Target;
use crate::{change::RepoPath, secrets};

/// Repairs `suggestion`, which replaces `code` between the lines `above` and `below` in the file at `path`.
pub fn suggestion(path: &RepoPath, [suggestion, code, quote, above, below]: [&str; 5]) {
    let [above, below] = [above, below].map(|text| Vec::from_iter(text.lines()));
    let target = Target { above: &above, below: &below, code, quote: Some(quote), path };
    if let Ok(repaired) = target.repair(suggestion) {
        assert!(!repaired.lines().eq(code.lines()) && secrets::has_no_secret_or_mask(&repaired));
    }
}

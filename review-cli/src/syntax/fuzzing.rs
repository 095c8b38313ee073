//! The fuzzers' way into the parsers of this module.

use review_core::{change::RepoPath, prompt::Symbols};

use super::{count_errors, grammars::Grammar, parse, walk};

/// Returns the symbols and the number of syntax errors in `text`. It runs on this thread, where a panic is not
/// caught.
pub fn symbols(path: &RepoPath, text: &[u8]) -> Option<(Symbols, usize)> {
    let grammar = Grammar::of(path)?;
    let tree = parse(grammar, text, &|| false)?;
    Some((walk::symbols(grammar, &tree, text, &|| false)?, count_errors(&tree)))
}

//! The fuzzers' way into the parsers of this module.

use super::references::References;
use crate::publish::forge::{ClosingSyntax, Pull};

/// Returns the issues that `text` closes as a commit message, and those that it closes as a description.
pub fn closed_issues(text: &str, syntax: ClosingSyntax, pull: &Pull) -> [Vec<u32>; 2] {
    let references = References { syntax, pull };
    [references.in_text(text), references.in_markdown(text)]
}

//! Gives each finding an id of its own.
//!
//! Grounding derives an id from the finding's code. Users store ids in dismissals, so the way that
//! they are derived must not change.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Finding;
use crate::change::Digest;

const COMMON_WORDS: &str = "a an and are as at be but by can for from has if in is it not of on or so that the this to when will with";
const STEM_LETTERS: usize = 5;

/// Renames the findings that share an id with each other, or whose id `is_taken`.
///
/// None of them keeps the shared id. It would go to whichever came first, and a dismissal of one
/// finding could then cover another.
pub(crate) fn assign_ids(findings: &mut [Finding], is_taken: impl Fn(&str) -> bool) {
    let mut counts = HashMap::<_, usize>::new();
    findings.iter().for_each(|finding| *counts.entry(finding.id.clone()).or_default() += 1);
    for finding in findings.iter_mut().filter(|it| counts[&it.id] > 1 || is_taken(&it.id)) {
        let stems = stems(&finding.body);
        finding.id = Digest::of_fields([&finding.id].into_iter().chain(&stems)).short();
    }
    make_ids_unique(findings, is_taken);
}

/// Renames each finding whose id `is_taken`, or is that of a finding before it.
pub(crate) fn make_ids_unique(findings: &mut [Finding], is_taken: impl Fn(&str) -> bool) {
    let mut seen = HashSet::new();
    for finding in findings {
        while is_taken(&finding.id) || !seen.insert(finding.id.clone()) {
            finding.id = Digest::of_fields([&finding.id, &finding.body]).short();
        }
    }
}

fn stems(body: &str) -> BTreeSet<String> {
    let body = body.to_lowercase();
    let words = body.split(|c: char| !c.is_alphanumeric() && c != '_');
    let stem = |word: &str| match word.chars().all(char::is_alphabetic) {
        true => word.chars().take(STEM_LETTERS).collect(),
        false => word.into(),
    };
    let is_common = |word: &str| word.is_empty() || COMMON_WORDS.split(' ').any(|it| it == word);
    words.filter(|word| !is_common(word)).map(stem).collect()
}

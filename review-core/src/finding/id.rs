//! Makes the ids of findings unique.
//!
//! A finding first gets an id that is derived from its code (see the `ground` module), so two findings can
//! share an id. Users store ids in dismissals, so the way in which ids are derived must not change.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::Finding;
use crate::change::Digest;

/// The space-separated words that are ignored when an id is derived from a finding's wording.
const COMMON_WORDS: &str = "a an and are as at be but by can for from has if in is it not of on or so that the this to when will with";
/// The number of leading letters that make up a word's stem: `divides` and `divided` both give `divid`.
const STEM_LETTERS: usize = 5;

/// Gives a new id to each finding that shares its id with another finding, or whose id `is_taken`. The new id
/// is derived from the old id and the finding's wording.
///
/// If several findings share an id, all of them get new ids, even the first. Otherwise the id would go to
/// whichever finding came first, and a dismissal of one finding could later apply to another.
pub(crate) fn assign_ids(findings: &mut [Finding], is_taken: impl Fn(&str) -> bool) {
    let mut counts = HashMap::<_, usize>::new();
    findings.iter().for_each(|finding| *counts.entry(finding.id.clone()).or_default() += 1);
    for finding in findings.iter_mut().filter(|it| counts[&it.id] > 1 || is_taken(&it.id)) {
        let stems = stems(&finding.body);
        finding.id = Digest::of_fields([&finding.id].into_iter().chain(&stems)).short();
    }
    make_ids_unique(findings, is_taken);
}

/// Gives a new id to each finding whose id `is_taken` or is used by an earlier finding in the slice.
pub(crate) fn make_ids_unique(findings: &mut [Finding], is_taken: impl Fn(&str) -> bool) {
    let mut seen = HashSet::new();
    for finding in findings {
        while is_taken(&finding.id) || !seen.insert(finding.id.clone()) {
            finding.id = Digest::of_fields([&finding.id, &finding.body]).short();
        }
    }
}

/// Returns the stems of the significant words in `body`. Hashing these keeps an id stable under small changes
/// of wording.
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

//! Makes one finding of several reports of the same defect.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap},
};

use super::{Echo, Finding};
use crate::change::Digest;

/// How many distinct findings on one line a new one is compared with.
const MAX_COMPARISONS: usize = 32;

/// The gravest report leads, and the others' wording is kept, so a wrong merge loses nothing.
pub(crate) fn merge_duplicates(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| Reverse((finding.class, finding.severity)));
    let mut merged: Vec<(Finding, BTreeSet<String>)> = Vec::new();
    let mut on_line: HashMap<_, Vec<usize>> = HashMap::new();
    for finding in findings {
        let words = telling_words(&finding.body);
        let neighbours =
            on_line.entry((finding.path.clone(), finding.side, finding.line)).or_default();
        let is_same = |&&index: &&usize| {
            let (other, other_words) = &merged[index];
            // Two specialists who point at the very same code need less in common than one
            // reviewer who chose to report twice.
            let needed = if other.role != finding.role && other.id == finding.id { 30 } else { 70 };
            let shared = words.intersection(other_words).count();
            other.body == finding.body
                || (shared > 1
                    && 100 * shared >= needed * (words.len() + other_words.len() - shared))
        };
        match neighbours.iter().take(MAX_COMPARISONS).find(is_same) {
            Some(&index) => absorb(&mut merged[index].0, finding),
            None => {
                neighbours.push(merged.len());
                merged.push((finding, words));
            }
        }
    }
    merged.into_iter().map(|(finding, _)| finding).collect()
}

fn absorb(leader: &mut Finding, other: Finding) {
    leader.severity = leader.severity.max(other.severity);
    if (&leader.role, &leader.body) != (&other.role, &other.body) {
        leader.also.push(Echo { role: other.role, body: other.body });
    }
}

/// Numbers the findings that point at the very same code, so that no two share an id.
pub(crate) fn assign_ids(findings: &mut [Finding]) {
    let mut seen: HashMap<String, usize> = HashMap::new();
    for finding in findings {
        let earlier = *seen.entry(finding.id.clone()).and_modify(|count| *count += 1).or_default();
        if earlier > 0 {
            finding.id = Digest::of_fields([&finding.id, &earlier.to_string()]).short();
        }
    }
}

pub(crate) fn sort_for_reading(findings: &mut [Finding]) {
    findings.sort_by(|a, b| {
        (b.class, b.severity, &a.path, a.line).cmp(&(a.class, a.severity, &b.path, b.line))
    });
}

/// The words of a body that carry meaning, cut to a rough stem.
fn telling_words(body: &str) -> BTreeSet<String> {
    const COMMON: &str = "a an and are as at be but by can for from has if in is it not of on or so that the this to when will with";
    let body = body.to_lowercase();
    let words = body.split(|c: char| !c.is_alphanumeric() && c != '_');
    let words =
        words.filter(|word| !word.is_empty() && !COMMON.split(' ').any(|common| common == *word));
    words
        .map(|word| {
            if word.chars().all(char::is_alphabetic) {
                word.chars().take(5).collect()
            } else {
                word.into()
            }
        })
        .collect()
}

//! Makes one finding of several reports of the same defect.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap, HashSet, hash_map::Entry},
};

use super::{Echo, Finding, is_same_text, words};
use crate::change::Digest;

/// How many distinct findings on one line a new one is compared with.
const MAX_COMPARISONS: usize = 32;

/// Merges the reports on one line that say much the same. The gravest leads, and the others'
/// wording is kept, so a wrong merge loses nothing.
pub(crate) fn merge_duplicates(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| Reverse((finding.class, finding.severity)));
    let mut merged: Vec<(Finding, BTreeSet<String>)> = Vec::new();
    let mut on_line: HashMap<_, Vec<usize>> = HashMap::new();
    for finding in findings {
        let words = words::telling(&finding.body);
        // Findings in the history merge only under one id, as any two credentials there read alike.
        let own_id = finding.is_historical().then(|| finding.id.clone());
        let neighbours =
            on_line.entry((finding.path.clone(), finding.side, finding.line, own_id)).or_default();
        let is_same = |&&index: &&usize| {
            let (other, other_words) = &merged[index];
            // Two specialists who point at the very same code need less in common than one
            // reviewer who chose to report twice.
            let needed = if other.role != finding.role && other.id == finding.id { 30 } else { 70 };
            let shared = words.intersection(other_words).count();
            is_same_text(&other.body, &finding.body)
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

/// Makes one finding of those that share an id, whatever they say.
pub(crate) fn merge_by_id(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| Reverse((finding.class, finding.severity)));
    let (mut merged, mut places) = (Vec::new(), HashMap::new());
    for finding in findings {
        match places.entry(finding.id.clone()) {
            Entry::Occupied(place) => absorb(&mut merged[*place.get()], finding),
            Entry::Vacant(place) => {
                place.insert(merged.len());
                merged.push(finding);
            }
        }
    }
    merged
}

fn absorb(leader: &mut Finding, other: Finding) {
    leader.severity = leader.severity.max(other.severity);
    let Finding { id, role, body, severity, class, assessment, also, .. } = other;
    for mut echo in [Echo { role, body, id: None, severity, class, assessment, place: None }]
        .into_iter()
        .chain(also)
    {
        echo.id = echo.id.or(Some(id.clone())).filter(|id| *id != leader.id);
        let repeats = |role: &str, body: &str, id: &Option<String>| {
            (&*echo.role, &echo.id) == (role, id) && is_same_text(&echo.body, body)
        };
        let mut known = leader.also.iter().take(MAX_COMPARISONS);
        if !repeats(&leader.role, &leader.body, &None)
            && !known.any(|known| repeats(&known.role, &known.body, &known.id))
        {
            leader.also.push(echo);
        }
    }
}

/// Tells findings on the very same code apart by their words. None of them keeps the shared id:
/// it would go to whichever came first, and a dismissal of one could then hit another.
pub(crate) fn assign_ids(findings: &mut [Finding]) {
    let mut counts: HashMap<String, usize> = HashMap::new();
    findings.iter().for_each(|finding| *counts.entry(finding.id.clone()).or_default() += 1);
    findings.iter_mut().filter(|finding| counts[&finding.id] > 1).for_each(name_by_words);
    make_ids_unique(findings);
}

/// Adds what a finding says to the id that its code gave it.
pub(crate) fn name_by_words(finding: &mut Finding) {
    let words = words::telling(&finding.body);
    finding.id = Digest::of_fields([&finding.id].into_iter().chain(&words)).short();
}

/// The first to have an id keeps it.
pub(crate) fn make_ids_unique(findings: &mut [Finding]) {
    let mut taken = HashSet::new();
    for finding in findings {
        while !taken.insert(finding.id.clone()) {
            finding.id = Digest::of_fields([&finding.id, &finding.body]).short();
        }
    }
}

pub(crate) fn sort_for_reading(findings: &mut [Finding]) {
    findings.sort_by(|a, b| {
        (b.class, b.severity, &a.path, a.line).cmp(&(a.class, a.severity, &b.path, b.line))
    });
}

//! Makes one finding of several reports of the same defect. The most severe report leads, and the
//! others are kept under [`Finding::also`].

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    hash::Hash,
};

use super::{Duplicate, Finding, Tracking};
use crate::text::is_same_text;

/// How many of a finding's wordings a further one is compared with.
const MAX_COMPARISONS: usize = 32;

/// Merges the reports that have the same text and start on the same line.
pub(crate) fn merge_identical(findings: Vec<Finding>) -> Vec<Finding> {
    let key = |it: &Finding| {
        // All credentials in the history are described in the same words, so their ids must match too.
        let id = it.is_historical().then(|| it.id.clone());
        (it.path.clone(), it.side, it.line, it.body.clone(), id)
    };
    sets_by(findings, key).filter_map(merge).collect()
}

/// Merges the reports that have the same id, whatever they say.
pub(crate) fn merge_by_id(findings: Vec<Finding>) -> Vec<Finding> {
    sets_by(findings, |it| it.id.clone()).filter_map(merge).collect()
}

/// Joins the findings that an earlier review showed as one group.
pub(crate) fn regroup(findings: Vec<Finding>) -> Vec<Finding> {
    let leaders = HashSet::<_>::from_iter(findings.iter().map(|it| it.id.clone()));
    let key = |it: &Finding| {
        it.group.clone().filter(|leader| leaders.contains(leader)).unwrap_or(it.id.clone())
    };
    sets_by(findings, key).filter_map(join).collect()
}

/// Makes one group of `members`. Each member keeps its own id and place, so that it can be followed
/// and verified alone.
pub(crate) fn join(mut members: Vec<Finding>) -> Option<Finding> {
    members.sort_by_key(|it| (Reverse((it.class, it.severity)), it.group.is_some()));
    members.into_iter().reduce(|mut leader, member| {
        // The report has one such mark for a group, so it must not hide an edit to a member's code.
        leader.tracking = leader.tracking.max(member.tracking);
        let place = member.place();
        leader.severity = leader.severity.max(member.severity);
        leader.also.extend(member.into_duplicates().map(|duplicate| Duplicate {
            place: duplicate.place.or_else(|| Some(place.clone())),
            ..duplicate
        }));
        leader
    })
}

fn merge(reports: Vec<Finding>) -> Option<Finding> {
    reports.into_iter().reduce(|mut leader, other| {
        leader.severity = leader.severity.max(other.severity);
        // A report from this run says where the defect is, which an edit may have left in doubt.
        if leader.tracking == Tracking::Unverified && other.tracking == Tracking::Exact {
            leader.tracking = Tracking::Approximate;
        }
        leader.group = leader.group.or(other.group.clone());
        for mut duplicate in other.into_duplicates() {
            duplicate.id.take_if(|id| *id == leader.id);
            let repeats = |role: &str, body: &str, id: &Option<String>| {
                (&*duplicate.role, &duplicate.id) == (role, id)
                    && is_same_text(&duplicate.body, body)
            };
            let mut known = leader.also.iter().take(MAX_COMPARISONS);
            if !repeats(&leader.role, &leader.body, &None)
                && !known.any(|known| repeats(&known.role, &known.body, &known.id))
            {
                leader.also.push(duplicate);
            }
        }
        leader
    })
}

/// Collects the findings that have the same `key`, with the most severe first.
fn sets_by<K: Hash + Eq>(
    mut findings: Vec<Finding>,
    key: impl Fn(&Finding) -> K,
) -> impl Iterator<Item = Vec<Finding>> {
    findings.sort_by_key(|finding| Reverse((finding.class, finding.severity)));
    let (mut sets, mut indexes) = (Vec::<Vec<_>>::new(), HashMap::new());
    for finding in findings {
        let index = *indexes.entry(key(&finding)).or_insert(sets.len());
        sets.resize_with(sets.len().max(index + 1), Vec::new);
        sets[index].push(finding);
    }
    sets.into_iter()
}

impl Finding {
    /// Returns this finding without the reports that were grouped with it, followed by each of those
    /// reports as a finding of its own.
    pub fn ungrouped(&self) -> Vec<Self> {
        let (grouped, also): (Vec<_>, _) =
            self.also.iter().cloned().partition(|duplicate| duplicate.place.is_some());
        let member = |duplicate| Self { group: Some(self.id.clone()), ..self.restated(duplicate) };
        let members = merge_by_id(grouped.into_iter().map(member).collect());
        [Self { also, ..self.clone() }].into_iter().chain(members).collect()
    }

    /// Returns this finding's own report, followed by those that were merged into it.
    fn into_duplicates(self) -> impl Iterator<Item = Duplicate> {
        let Self { id, role, body, severity, class, assessment, also, .. } = self;
        let own = Duplicate { role, body, id: None, severity, class, assessment, place: None };
        let all = [own].into_iter().chain(also);
        all.map(move |it| Duplicate { id: it.id.or_else(|| Some(id.clone())), ..it })
    }
}

pub(crate) fn sort_for_reading(findings: &mut [Finding]) {
    findings.sort_by(|a, b| {
        (b.class, b.severity, &a.path, a.line).cmp(&(a.class, a.severity, &b.path, b.line))
    });
}

//! Decides whether a new report is a finding that is known already.
//!
//! It is the same finding only if its text is the same, or the `finding-grouper` says so. The grouper
//! is asked only about findings that share a line. In doubt, the report is a new finding.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    earlier::EarlierFindings,
    entry::Status,
    follow::{Code, indexes},
};
use crate::{
    change::{Digest, RepoPath, Side},
    finding::{Finding, Findings, Tracking, assign_ids, merge_by_id},
    text::is_same_text,
};

/// How many known findings on the same lines a new report is compared with.
const MAX_CANDIDATES: usize = 32;

/// The findings of a run so far.
#[derive(Clone, Default)]
pub(crate) struct RunFindings {
    pub(crate) sorted: Findings,
    /// The ids that a reviewer or a check has reported in this run. The other findings are earlier ones.
    pub(crate) reported: HashSet<String>,
}

/// New reports, and the known findings that each of them could be.
pub(crate) struct Matching<'a> {
    earlier: &'a EarlierFindings<'a>,
    tally: RunFindings,
    /// The findings that count come before those that are set aside, so a match prefers them.
    known: Vec<Finding>,
    reports: Vec<Report>,
}

struct Report {
    finding: Finding,
    /// The id of the known finding that it is.
    same_as: Option<String>,
    /// The indexes of the known findings that only the grouper can tell it from.
    candidates: Vec<usize>,
}

/// A finding that the grouper is shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    Known(usize),
    New(usize),
}

type Line<'a> = (&'a RepoPath, Side, Option<usize>);

impl<'a> Matching<'a> {
    /// Compares the grounded `reports` with the findings in `tally` and the dismissed ones.
    pub(crate) fn new(
        earlier: &'a EarlierFindings<'a>,
        tally: RunFindings,
        mut reports: Vec<Finding>,
    ) -> Self {
        let triage = earlier.triage;
        assign_ids(&mut reports, |_| false);
        // A finding that fails only by its role gets an id of that role. Otherwise the dismissal of
        // another role's advice on the same code would cover it.
        for report in reports
            .iter_mut()
            .filter(|it| triage.threshold.fails_by_role(it) && !it.is_historical())
        {
            report.id = Digest::of_fields([&report.id, &report.role]).short();
        }

        // A dismissal holds for the code that the person saw.
        let set_aside = earlier.followed.iter().filter(|it| {
            let is_open = it.entry.status != Status::Closed
                && earlier.set_aside(vec![it.finding.clone()]).withheld.is_empty();
            !is_open && it.code != Code::Left && it.has_same_code()
        });
        let known = tally.sorted.findings.iter().flat_map(Finding::ungrouped);
        let known = Vec::from_iter(known.chain(set_aside.map(|it| it.finding.clone())));
        let (mut by_line, mut by_id) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        for (index, finding) in known.iter().enumerate() {
            lines(finding).for_each(|line| by_line.entry(line).or_default().push(index));
            by_id.extend(finding.ids().map(|id| (id, index)));
        }
        let unplaced = (0..known.len())
            .filter(|&at| known[at].line.is_none() && known[at].tracking != Tracking::Exact);
        let unplaced = Vec::from_iter(unplaced.take(MAX_CANDIDATES));

        let compare = |finding: Finding| {
            let may_be = |index: &usize| {
                let known = &known[*index];
                match triage.is_from_a_check(&finding) || triage.is_from_a_check(known) {
                    // A check uses the same words for every secret, and a secret's line is stored masked.
                    true => {
                        known.ids().any(|id| *id == finding.id)
                            || (!finding.is_historical()
                                && earlier.get(&known.id).is_some_and(|it| {
                                    it.code == Code::Unchanged && it.push.is_some()
                                }))
                    }
                    false => {
                        !triage.threshold.fails_by_role(&finding) || known.role == finding.role
                    }
                }
            };
            let on_its_lines = lines(&finding)
                .filter_map(|line| by_line.get(&line))
                .flat_map(|all| all.iter().take(MAX_CANDIDATES));
            let mut candidates =
                Vec::from_iter(BTreeSet::from_iter(on_its_lines.copied().filter(may_be)));
            let elsewhere =
                by_id.get(&finding.id).into_iter().chain(&unplaced).copied().filter(may_be);
            let same = candidates.iter().copied().chain(elsewhere).find(|&index| {
                finding.is_historical()
                    || known[index].wordings().any(|it| is_same_text(it, &finding.body))
            });
            let is_undecided = same.is_none() && !triage.is_from_a_check(&finding);
            candidates.retain(|&index| is_undecided && !triage.is_from_a_check(&known[index]));
            candidates.truncate(MAX_CANDIDATES);
            Report { same_as: same.map(|index| known[index].id.clone()), finding, candidates }
        };
        let reports = reports.into_iter().map(compare).collect();
        Self { earlier, tally, known, reports }
    }

    /// Returns the lists that the grouper is to be shown, one for each call. Each has a report's
    /// candidates beside it, and is closed once it has `size` findings.
    pub(crate) fn questions(&self, size: usize) -> Vec<Vec<(Subject, &Finding)>> {
        let mut lists = Vec::<BTreeSet<_>>::new();
        for (index, report) in
            self.reports.iter().enumerate().filter(|(_, it)| !it.candidates.is_empty())
        {
            let mut list = lists.pop_if(|list| list.len() < size).unwrap_or_default();
            list.extend(
                report.candidates.iter().copied().map(Subject::Known).chain([Subject::New(index)]),
            );
            lists.push(list);
        }
        let with_finding = |subject| match subject {
            Subject::Known(index) => (subject, &self.known[index]),
            Subject::New(index) => (subject, &self.reports[index].finding),
        };
        lists.into_iter().map(|list| list.into_iter().map(with_finding).collect()).collect()
    }

    /// Adds the reports to the tally. `groups` are the findings that the grouper takes for one defect.
    pub(crate) fn finish(self, groups: &[Vec<Subject>]) -> RunFindings {
        let Self { earlier, tally: RunFindings { sorted, mut reported }, known, mut reports } =
            self;
        for group in groups {
            for &subject in group {
                let Subject::New(index) = subject else { continue };
                let Report { same_as, candidates, .. } = &mut reports[index];
                let same = candidates.iter().find(|&&it| group.contains(&Subject::Known(it)));
                *same_as = same_as.take().or(same.map(|&index| known[index].id.clone()));
            }
        }
        let (mut fresh, mut new) = (Vec::new(), Vec::new());
        for Report { finding, same_as, .. } in reports {
            match same_as {
                Some(id) => fresh.push(Finding { id, ..finding }),
                None if finding.is_historical() => fresh.push(finding),
                None => new.push(finding),
            }
        }
        let taken = HashSet::<_>::from_iter(known.iter().flat_map(Finding::ids));
        let is_earlier = |id: &str| {
            earlier
                .get(id)
                .is_some_and(|it| it.code != Code::Left || earlier.dismissal(&it.finding).is_some())
        };
        assign_ids(&mut new, |id| taken.contains(&id.to_owned()) || is_earlier(id));
        fresh.extend(new);

        // Among reports of equal severity, the first of this run leads, and an earlier run's comes last.
        let Findings { findings, withheld, fixed } = sorted;
        let findings = findings.iter().flat_map(Finding::ungrouped);
        let (first, last): (Vec<_>, Vec<_>) = findings.partition(|it| reported.contains(&it.id));
        let fresh = earlier.set_aside(merge_by_id(fresh));
        let all = fresh.findings.iter().chain(fresh.withheld.iter().map(|it| &it.finding));
        reported.extend(all.map(|finding| finding.id.clone()));
        let findings = merge_by_id([first, fresh.findings, last].concat());
        let withheld = [fresh.withheld, withheld].concat();
        RunFindings { sorted: Findings { findings, withheld, fixed }, reported }
    }
}

/// Returns the lines of `finding`. One that is about a whole file has a single line without a number.
fn lines(finding: &Finding) -> impl Iterator<Item = Line<'_>> {
    let numbers = indexes(finding.line, finding.end_line);
    let whole_file = numbers.is_none().then_some(None);
    let all = numbers.into_iter().flatten().map(Some).chain(whole_file);
    all.map(|line| (&finding.path, finding.side, line))
}

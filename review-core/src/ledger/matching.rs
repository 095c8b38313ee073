//! Decides whether a newly reported finding (a "report") is the same as a finding that is already known.
//!
//! The two are the same only if they have the same text, or if the grouper says so. The grouper is the
//! model in the `finding-grouper` role. It is asked only about findings that share a line. If there is any
//! doubt, the report is treated as a new finding.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{
    earlier::EarlierFindings,
    entry::Status,
    follow::{CodeState, indexes},
};
use crate::{
    change::{Digest, RepoPath, Side},
    finding::{Finding, Findings, Tracking, assign_ids, merge_by_id},
    text::is_same_text,
};

/// The maximum number of known findings on the same lines that a new report is compared with.
const MAX_CANDIDATES: usize = 32;

/// The findings that a run has collected so far.
#[derive(Clone, Default)]
pub(crate) struct RunFindings {
    /// The findings, divided into those that count, those that are withheld and those that are fixed.
    pub(crate) sorted: Findings,
    /// The ids of the findings that a reviewer or a check has reported in this run. All other findings come
    /// from earlier reviews.
    pub(crate) reported: HashSet<String>,
}

/// A comparison of new reports with the known findings. Create it with `new`, ask the grouper the
/// `questions`, and pass the answers to `finish`.
pub(crate) struct Matching<'a> {
    earlier: &'a EarlierFindings<'a>,
    run_findings: RunFindings,
    /// The findings that a report can match. Findings that count towards the verdict come first, so that a
    /// report matches one of them in preference to a dismissed or filtered finding.
    known: Vec<Finding>,
    reports: Vec<Report>,
}

/// A newly reported finding, and the known findings that it may duplicate.
struct Report {
    finding: Finding,
    /// The id of the known finding that this report duplicates, once that is decided.
    same_as: Option<String>,
    /// The indexes in `Matching::known` of the findings that this report may duplicate. The grouper (a model
    /// that finds duplicates) has to decide.
    candidates: Vec<usize>,
}

/// Identifies a finding that is shown to the grouper, by its index in `Matching::known` or
/// `Matching::reports`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Subject {
    Known(usize),
    New(usize),
}

/// A file, a side of the diff and a line index. The index is `None` for a finding about the entire file.
type Line<'a> = (&'a RepoPath, Side, Option<usize>);

impl<'a> Matching<'a> {
    /// Compares the new `reports` with `run_findings` and with the earlier findings that do not count towards
    /// the verdict, such as dismissed ones. The reports must already be grounded, which means located in the
    /// code.
    pub(crate) fn new(
        earlier: &'a EarlierFindings<'a>,
        run_findings: RunFindings,
        mut reports: Vec<Finding>,
    ) -> Self {
        let triage = earlier.triage;
        assign_ids(&mut reports, |_| false);
        // Some findings fail the review only because of the role that reported them: by default, a medium
        // finding fails a gate review only if it comes from `security-reviewer`. The role is hashed into the
        // id of such a finding. Otherwise the finding could share its id with another role's harmless finding
        // on the same code, and dismissing that one would dismiss both.
        for report in reports
            .iter_mut()
            .filter(|it| triage.threshold.fails_only_because_of_role(it) && !it.is_historical())
        {
            report.id = Digest::of_fields([&report.id, &report.role]).short();
        }

        // A dismissal applies only to the code that the person saw. So a report can match a dismissed (or
        // otherwise withheld) finding only while that finding's code is the same.
        let set_aside = earlier.followed.iter().filter(|it| {
            let is_open = it.entry.status != Status::Closed
                && earlier.set_aside(vec![it.finding.clone()]).withheld.is_empty();
            !is_open && it.code != CodeState::Left && it.has_same_code()
        });
        let known = run_findings.sorted.findings.iter().flat_map(Finding::ungrouped);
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
            let could_match = |index: &usize| {
                let known = &known[*index];
                match triage.is_from_a_check(&finding) || triage.is_from_a_check(known) {
                    // Equal text proves little if a finding comes from a check (a rule that needs no model).
                    // For example, the check for leaked secrets uses the same message for every secret, and
                    // the secret's line is stored masked. So the ids must match, or a diff must show that the
                    // code is unchanged.
                    true => {
                        known.ids().any(|id| *id == finding.id)
                            || (!finding.is_historical()
                                && earlier.get(&known.id).is_some_and(|it| {
                                    it.code == CodeState::Unchanged && it.push.is_some()
                                }))
                    }
                    false => {
                        !triage.threshold.fails_only_because_of_role(&finding)
                            || known.role == finding.role
                    }
                }
            };
            let on_its_lines = lines(&finding)
                .filter_map(|line| by_line.get(&line))
                .flat_map(|all| all.iter().take(MAX_CANDIDATES));
            let mut candidates =
                Vec::from_iter(BTreeSet::from_iter(on_its_lines.copied().filter(could_match)));
            let elsewhere =
                by_id.get(&finding.id).into_iter().chain(&unplaced).copied().filter(could_match);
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
        Self { earlier, run_findings, known, reports }
    }

    /// Returns the lists of findings to show to the grouper, one list for each call. A report is always in
    /// the same list as its candidates. No further report is added to a list that has `size` findings.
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

    /// Adds the reports to the run's findings, and returns the result. `groups` is the grouper's answer:
    /// each group lists findings that describe the same defect.
    pub(crate) fn finish(self, groups: &[Vec<Subject>]) -> RunFindings {
        let Self {
            earlier,
            run_findings: RunFindings { sorted, mut reported },
            known,
            mut reports,
        } = self;
        for group in groups {
            for &subject in group {
                let Subject::New(index) = subject else { continue };
                let Report { same_as, candidates, .. } = &mut reports[index];
                let same = candidates.iter().find(|&&it| group.contains(&Subject::Known(it)));
                *same_as = same_as.take().or(same.map(|&index| known[index].id.clone()));
            }
        }
        let (mut reported_now, mut new) = (Vec::new(), Vec::new());
        for Report { finding, same_as, .. } in reports {
            match same_as {
                Some(id) => reported_now.push(Finding { id, ..finding }),
                None if finding.is_historical() => reported_now.push(finding),
                None => new.push(finding),
            }
        }
        let taken = HashSet::<_>::from_iter(known.iter().flat_map(Finding::ids));
        assign_ids(&mut new, |id| taken.contains(&id.to_owned()) || earlier.reserves(id));
        reported_now.extend(new);

        // When reports of equal severity are merged, the first in the list supplies the merged finding's
        // text. So the order is: reports from earlier in this run, then the new reports, then findings from
        // earlier runs.
        let Findings { findings, withheld, fixed } = sorted;
        let findings = findings.iter().flat_map(Finding::ungrouped);
        let (first, last): (Vec<_>, Vec<_>) = findings.partition(|it| reported.contains(&it.id));
        let reported_now = earlier.set_aside(merge_by_id(reported_now));
        let all =
            reported_now.findings.iter().chain(reported_now.withheld.iter().map(|it| &it.finding));
        reported.extend(all.map(|finding| finding.id.clone()));
        let mut findings = merge_by_id([first, reported_now.findings, last].concat());
        let mut withheld = [reported_now.withheld, withheld].concat();
        // A new report shows one place where the defect is. It does not show that an earlier push left no
        // copy elsewhere, so an approximate finding stays approximate.
        for finding in findings.iter_mut().chain(withheld.iter_mut().map(|it| &mut it.finding)) {
            let before = earlier.get(&finding.id).map(|it| it.finding.tracking);
            finding.tracking = finding.tracking.max(before.unwrap_or_default());
        }
        RunFindings { sorted: Findings { findings, withheld, fixed }, reported }
    }
}

/// Returns each line that `finding` covers. A finding about an entire file yields one item, which has no
/// line index.
fn lines(finding: &Finding) -> impl Iterator<Item = Line<'_>> {
    let numbers = indexes(finding.line, finding.end_line);
    let whole_file = numbers.is_none().then_some(None);
    let all = numbers.into_iter().flatten().map(Some).chain(whole_file);
    all.map(|line| (&finding.path, finding.side, line))
}

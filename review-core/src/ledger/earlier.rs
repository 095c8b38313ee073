//! The ledger as one run sees it: which earlier findings are open at the head, and what sets a
//! finding aside.

use std::collections::{HashMap, HashSet};

use super::{
    entry::{Entry, Ledger, Status},
    follow::{Code, Followed, follow},
    head::CurrentChange,
    receipt::Receipt,
};
use crate::{
    finding::{
        Dismissal, FailOn, Finding, Findings, Fixed, Severity, Tracking, Withheld, WithheldCause,
        make_ids_unique, merge_identical,
    },
    notes::Notes,
    verdict::{Filtered, Triage, Verdict},
};

/// The earlier findings, followed to the head.
pub(crate) struct EarlierFindings<'a> {
    pub(super) triage: &'a Triage,
    pub(super) followed: Vec<Followed<'a>>,
    /// The index in `followed` for each id.
    by_id: HashMap<String, usize>,
    dismissals: HashMap<&'a str, Vec<&'a Dismissal>>,
    /// The severities that the pull request's author cannot dismiss.
    protected: FailOn,
    /// The earlier findings that a filter sets aside.
    filtered: Filtered,
}

impl<'a> EarlierFindings<'a> {
    /// Follows the findings of `ledger` to `head`. An open entry comes before any other with its id.
    pub(crate) async fn follow(
        ledger: &'a Ledger,
        head: &CurrentChange<'_>,
        triage: &'a Triage,
        protected: FailOn,
    ) -> (Self, Notes) {
        let mut entries = Vec::from_iter(&ledger.entries);
        let (mut ids, mut wordings) = (HashSet::new(), HashSet::new());
        entries.sort_by_key(|entry| entry.status != Status::Open);
        entries.retain(|Entry { finding, status, .. }| {
            let is_first = ids.insert(&finding.id);
            wordings.insert((&finding.id, &finding.body, &finding.path))
                && (is_first || *status == Status::Open)
        });
        let (mut followed, mut notes) = follow(&entries, head).await;
        let mut by_id = HashMap::new();
        for (index, Followed { finding, .. }) in followed.iter_mut().enumerate() {
            finding.class = triage.threshold.class(finding);
            make_ids_unique(std::slice::from_mut(finding), |id| by_id.contains_key(id));
            by_id.extend(finding.ids().map(|id| (id.clone(), index)));
        }
        let mut dismissals = HashMap::<_, Vec<_>>::new();
        ledger.dismissals.iter().for_each(|it| dismissals.entry(&*it.id).or_default().push(it));

        // If a filter fails, these findings count for now. `apply_filters` asks again, and reports the failure.
        let findings = Vec::from_iter(followed.iter().map(|it| &it.finding));
        let filtered = triage.ask_filters(&findings).await.unwrap_or_default();
        let earlier = Self { triage, followed, by_id, dismissals, protected, filtered };
        let ignored = ledger.dismissals.iter().filter(|dismissal| {
            let finding = earlier.get(&dismissal.id).map(|it| &it.finding);
            dismissal.is_by_author
                && finding.is_some_and(|it| {
                    protected.fails(it.severity) && earlier.dismissal(it).is_none()
                })
        });
        notes.warnings.extend(ignored.map(|Dismissal { id, severity, .. }| {
            format!("the author's dismissal of {id} was ignored: a {severity} finding takes another person or an admin")
        }));
        let hidden = earlier.followed.iter().filter(|Followed { entry, finding, code, .. }| {
            head.excluded.matches(&finding.path)
                && entry.status != Status::Closed
                && *code != Code::Left
                && !triage.is_from_a_check(finding)
                && earlier.withhold(finding).is_none()
        });
        notes.warnings.extend(hidden.map(|Followed { finding, .. }| {
            let place = finding.location();
            format!("{place} is excluded, so no verifier can see a fix there: only a dismissal or a revert can end its finding")
        }));
        (earlier, notes)
    }

    /// Returns whether a push is known that could have fixed each open finding. That is not so in a
    /// rerun, after a mere merge of the base, or if an earlier commit cannot be read.
    pub(crate) fn follows_a_push(&self) -> bool {
        let mut counting = self
            .followed
            .iter()
            .filter(|it| it.entry.status == Status::Open && self.withhold(&it.finding).is_none());
        counting.all(|it| it.push.as_ref().is_some_and(|push| !push.is_empty()))
    }

    /// Returns the earlier findings as they stand before any reviewer, check or verifier has run.
    pub(crate) fn findings(&self) -> Findings {
        let (mut open, mut left) = (Vec::new(), Vec::new());
        for followed in self.followed.iter().filter(|it| it.entry.status != Status::Closed) {
            let mut finding = followed.finding.clone();
            match followed.code {
                Code::Left => left.push(Withheld::new(
                    finding,
                    WithheldCause::Left,
                    "its code has left the change",
                )),
                Code::Unchanged => open.push(finding),
                Code::Edited | Code::Rewritten => {
                    finding.tracking = Tracking::Unverified;
                    open.push(finding);
                }
            }
        }
        self.set_aside(open).and(Findings { withheld: left, ..Findings::default() })
    }

    /// Withholds the counting findings that a filter sets aside. If a filter fails, nothing is changed.
    pub(crate) async fn apply_filters(&self, all: &mut Findings) -> Result<(), String> {
        if self.triage.filters.is_empty() {
            return Ok(());
        }
        let filtered = self.triage.ask_filters(&Vec::from_iter(&all.findings)).await?;
        let counting = std::mem::take(&mut all.findings);
        *all = self.set_aside_with(counting, &filtered).and(std::mem::take(all));
        Ok(())
    }

    /// Withholds those of `findings` that a dismissal or a resolved thread covers, and the earlier findings
    /// that a filter covers. New findings still need [`Self::apply_filters`].
    pub(crate) fn set_aside(&self, findings: Vec<Finding>) -> Findings {
        self.set_aside_with(findings, &self.filtered)
    }

    fn set_aside_with(&self, findings: Vec<Finding>, filtered: &Filtered) -> Findings {
        let (mut sorted, mut others) = (Findings::default(), Vec::new());
        for finding in findings {
            let Some(withheld) = self.withhold_with(&finding, filtered) else {
                sorted.findings.push(finding);
                continue;
            };
            // A report that was merged into it has to be set aside in its own right.
            others.extend(
                finding.reworded().filter(|other| self.withhold_with(other, filtered).is_none()),
            );
            sorted.withheld.push(withheld);
        }
        sorted.and(merge_identical(others).into())
    }

    fn withhold(&self, finding: &Finding) -> Option<Withheld> {
        self.withhold_with(finding, &self.filtered)
    }

    fn withhold_with(&self, finding: &Finding, filtered: &Filtered) -> Option<Withheld> {
        if let Some(dismissal) = self.dismissal(finding) {
            return Some(Withheld::dismissed(finding.clone(), dismissal));
        }
        // Anyone can resolve a thread, so that hides only a finding which blocks nothing.
        let resolved = self.get(&finding.id).and_then(|followed| followed.entry.resolved);
        let (cause, reason) = match resolved >= Some(finding.severity)
            && !self.triage.threshold.blocks(finding)
        {
            true => {
                (WithheldCause::Resolved, "it blocks nothing, and its thread was resolved".into())
            }
            false => (WithheldCause::Filtered, filtered.reason(finding)?),
        };
        Some(Withheld::new(finding.clone(), cause, reason))
    }

    /// Returns the newest dismissal that covers `finding`.
    pub(crate) fn dismissal(&self, finding: &Finding) -> Option<&'a Dismissal> {
        let covers = |dismissal: &&Dismissal| {
            finding.severity <= dismissal.severity
                && !(dismissal.is_by_author && self.protected.fails(finding.severity))
        };
        self.dismissals.get(&*finding.id)?.iter().copied().rfind(covers)
    }

    /// Ends the earlier findings of the checks, where the check `has_run` again on their file without
    /// reporting them.
    pub(crate) fn after_checks(
        &self,
        mut findings: Findings,
        reported: &HashSet<String>,
        has_run: impl Fn(&Finding) -> bool,
    ) -> Findings {
        let is_over = |finding: &Finding| {
            finding.roles().into_iter().all(|role| self.triage.is_check(role))
                && !finding.is_historical()
                && !reported.contains(&finding.id)
                && has_run(finding)
        };
        let set_aside = findings
            .withheld
            .extract_if(.., |it| it.cause != Some(WithheldCause::Left) && is_over(&it.finding));
        let mut over = Vec::from_iter(set_aside.map(|withheld| withheld.finding));
        over.extend(findings.findings.extract_if(.., |finding| is_over(finding)));
        findings.fixed.extend(over.into_iter().map(|finding| Fixed {
            evidence: Some(format!("{} no longer reports it", finding.role)),
            finding: self.get(&finding.id).map_or(finding, |it| it.entry.finding.clone()),
            fix: None,
            watched: Vec::new(),
        }));
        findings
    }

    /// Returns whether `receipt` still says all there is to say. It does not if a finding has ended or
    /// come back, if a verifier has yet to see a push, or if a later review has found more in the same code.
    pub(crate) fn agrees_with(&self, receipt: &Receipt) -> bool {
        let is_as_recorded = |it: &Followed<'_>| match it.entry.status {
            Status::Open if it.code != Code::Left && self.withhold(&it.finding).is_some() => true,
            Status::Open => {
                it.code == Code::Unchanged && it.push.as_ref().is_none_or(|push| push.is_empty())
            }
            Status::Closed => true,
            Status::Fixed { .. } | Status::Left => false,
        };
        let open = self.findings().findings;
        let gravest: Option<Severity> = open.iter().map(|finding| finding.severity).max();
        self.followed.iter().all(is_as_recorded)
            && gravest <= receipt.gravest
            && (receipt.verdict != Verdict::Pass
                || self.triage.threshold.verdict(&open) == Verdict::Pass)
    }

    /// Returns the earlier finding that has `id`, or has a report with that id merged into it.
    pub(super) fn get(&self, id: &str) -> Option<&Followed<'a>> {
        self.by_id.get(id).map(|&index| &self.followed[index])
    }
}

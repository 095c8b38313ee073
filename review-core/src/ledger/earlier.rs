//! Applies the ledger (the stored results of earlier reviews) to the current run. This module decides which
//! earlier findings are still open at the head, and which findings are withheld (set aside, so that they do
//! not count towards the verdict).

use std::collections::{HashMap, HashSet};

use super::{
    entry::{Entry, Ledger, Status},
    follow::{CodeState, FollowedFinding, follow},
    head::CurrentChange,
    receipt::Receipt,
};
use crate::{
    finding::{
        Dismissal, FailOn, Finding, Findings, Fixed, Severity, Tracking, Withheld, WithheldCause,
        make_ids_unique, merge_identical,
    },
    notes::Notes,
    text::is_same_text,
    verdict::{Filtered, Triage, Verdict},
};

/// The findings of earlier reviews, located at the head, with the dismissals and filters that apply to
/// them.
pub(crate) struct EarlierFindings<'a> {
    pub(super) triage: &'a Triage,
    pub(super) followed: Vec<FollowedFinding<'a>>,
    /// Maps a finding's id to its index in `followed`.
    by_id: HashMap<String, usize>,
    dismissals: HashMap<&'a str, Vec<&'a Dismissal>>,
    /// The ids of the findings that had ended before this run.
    ended: HashSet<&'a str>,
    /// The severities that the pull request's author cannot dismiss.
    protected: FailOn,
    /// The earlier findings that one of the configured `Filter`s keeps from counting towards the verdict.
    filtered: Filtered,
}

impl<'a> EarlierFindings<'a> {
    /// Locates the findings of `ledger` at `head`. If several entries have the same id, open entries are
    /// preferred.
    pub(crate) async fn follow(
        ledger: &'a Ledger,
        head: &CurrentChange<'_>,
        triage: &'a Triage,
        protected: FailOn,
    ) -> (Self, Notes) {
        let mut entries = Vec::from_iter(&ledger.entries);
        let (mut ids, mut wordings) = (HashSet::new(), HashMap::<_, Vec<&str>>::new());
        entries.sort_by_key(|entry| entry.status != Status::Open);
        entries.retain(|Entry { finding, status, .. }| {
            let is_first = ids.insert(&finding.id);
            // A marker cuts a long text short, so a report and a pull request can store different lengths of it.
            let known = wordings.entry((&finding.id, &finding.path)).or_default();
            let is_repeat = known.iter().any(|body| is_same_text(body, &finding.body));
            known.push(&finding.body);
            is_first || (*status == Status::Open && !is_repeat)
        });
        let (mut followed, mut notes) = follow(&entries, head, triage).await;
        let mut by_id = HashMap::new();
        for (index, FollowedFinding { finding, .. }) in followed.iter_mut().enumerate() {
            finding.class = triage.threshold.class(finding);
            make_ids_unique(std::slice::from_mut(finding), |id| by_id.contains_key(id));
            by_id.extend(finding.ids().map(|id| (id.clone(), index)));
        }
        let mut dismissals = HashMap::<_, Vec<_>>::new();
        ledger.dismissals.iter().for_each(|it| dismissals.entry(&*it.id).or_default().push(it));

        // If a `Filter` returns an error, treat every finding as unfiltered for now. `apply_filters` runs the
        // filters again later, and reports the failure.
        let findings = Vec::from_iter(followed.iter().map(|it| &it.finding));
        let filtered = triage.run_filters(&findings).await.unwrap_or_default();
        let ended = entries.iter().filter(|it| it.has_ended()).map(|it| &*it.finding.id).collect();
        let earlier = Self { triage, followed, by_id, dismissals, ended, protected, filtered };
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
        let in_excluded_files =
            earlier.followed.iter().filter(|FollowedFinding { entry, finding, code, .. }| {
                head.excluded.matches(&finding.path)
                    && entry.status != Status::Closed
                    && *code != CodeState::Left
                    && !triage.is_from_a_check(finding)
                    && earlier.withhold(finding).is_none()
            });
        notes.warnings.extend(in_excluded_files.map(|FollowedFinding { finding, .. }| {
            let place = finding.location();
            format!("{place} is excluded, so no verifier can see a fix there: only a dismissal or a revert can end its finding")
        }));
        (earlier, notes)
    }

    /// Returns whether the author is known to have edited the change since each open finding was last seen.
    /// Only then could the findings have been fixed. Withheld findings, such as dismissed ones, are ignored.
    /// The result is false in a rerun of the same commit, after a push that only merges the base, and if an
    /// earlier commit cannot be read.
    pub(crate) fn was_edited_since_last_seen(&self) -> bool {
        let mut counting = self
            .followed
            .iter()
            .filter(|it| it.entry.status == Status::Open && self.withhold(&it.finding).is_none());
        counting.all(|it| it.push.as_ref().is_some_and(|push| !push.is_empty()))
    }

    /// Returns the earlier findings at the start of the run, divided into those that count towards the
    /// verdict and those that are withheld. No reviewer, check or verifier has looked at them yet.
    pub(crate) fn findings(&self) -> Findings {
        let (mut open, mut left) = (Vec::new(), Vec::new());
        for followed in self.followed.iter().filter(|it| it.entry.status != Status::Closed) {
            let mut finding = followed.finding.clone();
            match followed.code {
                CodeState::Left => left.push(Withheld::new(
                    finding,
                    WithheldCause::Left,
                    "its code has left the change",
                )),
                CodeState::Unchanged => open.push(finding),
                CodeState::Edited | CodeState::Rewritten => {
                    finding.tracking = Tracking::Unverified;
                    open.push(finding);
                }
            }
        }
        self.set_aside(open).and(Findings { withheld: left, ..Findings::default() })
    }

    /// Runs the configured `Filter`s on `all.findings`. Each finding that a filter matches moves to
    /// `all.withheld`, where it does not count towards the verdict. If a filter fails, returns its error and
    /// leaves `all` unchanged.
    pub(crate) async fn apply_filters(&self, all: &mut Findings) -> Result<(), String> {
        if self.triage.filters.is_empty() {
            return Ok(());
        }
        let filtered = self.triage.run_filters(&Vec::from_iter(&all.findings)).await?;
        let counting = std::mem::take(&mut all.findings);
        *all = self.set_aside_with(counting, &filtered).and(std::mem::take(all));
        Ok(())
    }

    /// Divides `findings` into those that count towards the verdict and those that are withheld. A finding is
    /// withheld if it is dismissed, if its thread is resolved and it does not block a merge, or if it is an
    /// earlier finding that a `Filter` has matched. The filters are not run here, so new findings still need
    /// [`Self::apply_filters`].
    pub(crate) fn set_aside(&self, findings: Vec<Finding>) -> Findings {
        self.set_aside_with(findings, &self.filtered)
    }

    /// Like `set_aside`, but takes the filters' results from `filtered`.
    fn set_aside_with(&self, findings: Vec<Finding>, filtered: &Filtered) -> Findings {
        let (mut sorted, mut others) = (Findings::default(), Vec::new());
        for finding in findings {
            let Some(withheld) = self.withhold_with(&finding, filtered) else {
                sorted.findings.push(finding);
                continue;
            };
            // Findings that looked like duplicates may have been merged into the withheld finding. Merging is
            // a guess, so each duplicate with its own text or location still counts towards the verdict,
            // unless there is a reason to withhold it too.
            others.extend(
                finding.reworded().filter(|other| self.withhold_with(other, filtered).is_none()),
            );
            sorted.withheld.push(withheld);
        }
        sorted.and(merge_identical(others).into())
    }

    /// Returns `finding` with the reason to withhold it, or `None` if the finding counts.
    fn withhold(&self, finding: &Finding) -> Option<Withheld> {
        self.withhold_with(finding, &self.filtered)
    }

    /// Like `withhold`, but takes the filters' results from `filtered`.
    fn withhold_with(&self, finding: &Finding, filtered: &Filtered) -> Option<Withheld> {
        if let Some(dismissal) = self.dismissal(finding) {
            return Some(Withheld::dismissed(finding.clone(), dismissal));
        }
        // Anyone can resolve a thread, so resolving withholds a finding only if the finding does not block
        // a merge.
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

    /// Returns the newest dismissal that applies to `finding`.
    pub(crate) fn dismissal(&self, finding: &Finding) -> Option<&'a Dismissal> {
        let covers = |dismissal: &&Dismissal| dismissal.covers(finding, self.protected);
        self.dismissals.get(&*finding.id)?.iter().copied().rfind(covers)
    }

    /// Marks as fixed each earlier finding that came from a check (a rule that needs no model), if that check
    /// no longer reports it. `reported` contains the ids that were reported in this run. `has_run` tells
    /// whether a finding's check has run again on the finding's file.
    pub(crate) fn after_checks(
        &self,
        mut findings: Findings,
        reported: &HashSet<String>,
        has_run: impl Fn(&Finding) -> bool,
    ) -> Findings {
        let is_fixed = |finding: &Finding| {
            finding.roles().into_iter().all(|role| self.triage.is_check(role))
                && !finding.is_historical()
                && !reported.contains(&finding.id)
                && has_run(finding)
        };
        let set_aside = findings
            .withheld
            .extract_if(.., |it| it.cause != Some(WithheldCause::Left) && is_fixed(&it.finding));
        let mut fixed = Vec::from_iter(set_aside.map(|withheld| withheld.finding));
        fixed.extend(findings.findings.extract_if(.., |finding| is_fixed(finding)));
        findings.fixed.extend(fixed.into_iter().map(|finding| Fixed {
            evidence: Some(format!("{} no longer reports it", finding.role)),
            finding: self.get(&finding.id).map_or(finding, |it| it.entry.finding.clone()),
            fix: None,
            watched: Vec::new(),
        }));
        findings
    }

    /// Returns whether the earlier review that `receipt` summarises is still up to date, so that its verdict
    /// can be reused. It is out of date if a finding has ended or was reopened, if a verifier still has to
    /// check whether new edits fixed a finding, or if a later review found something more severe in the same
    /// code.
    pub(crate) fn can_reuse(&self, receipt: &Receipt) -> bool {
        let is_as_recorded = |it: &FollowedFinding<'_>| match it.entry.status {
            Status::Open if it.code != CodeState::Left && self.withhold(&it.finding).is_some() => {
                true
            }
            Status::Open => {
                it.code == CodeState::Unchanged
                    && it.push.as_ref().is_none_or(|push| push.is_empty())
            }
            Status::Closed => true,
            Status::Fixed { .. } | Status::Left => false,
        };
        let open = self.findings().findings;
        let highest_severity: Option<Severity> = open.iter().map(|finding| finding.severity).max();
        self.followed.iter().all(is_as_recorded)
            && highest_severity <= receipt.highest_severity
            && (receipt.verdict != Verdict::Pass
                || self.triage.threshold.verdict(&open) == Verdict::Pass)
    }

    /// Returns whether a new finding must not get this `id`. An id is derived from code, so a finding on a copy
    /// of a line could otherwise take over the id of the finding on the original, and with it the dismissal.
    pub(super) fn reserves(&self, id: &str) -> bool {
        match self.get(id) {
            Some(it) => it.code != CodeState::Left || self.dismissal(&it.finding).is_some(),
            None => self.ended.contains(id) && self.dismissals.contains_key(id),
        }
    }

    /// Returns the earlier finding that has this `id`. The id of a duplicate that was merged into the finding
    /// also matches.
    pub(super) fn get(&self, id: &str) -> Option<&FollowedFinding<'a>> {
        self.by_id.get(id).map(|&index| &self.followed[index])
    }
}

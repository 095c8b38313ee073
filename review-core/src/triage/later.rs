//! What a later review of a pull request makes of the findings of the one before.

use std::collections::HashSet;

use super::{Triage, earlier::restates};
use crate::{
    change::RepoPath,
    finding::Finding,
    report::{Fix, Fixed, Receipt, Verdict},
};

impl<'a> Triage<'a> {
    /// For a review that reads only `files`, and leaves the rest to an `earlier` one.
    pub(crate) fn reading_only(
        self,
        files: impl Iterator<Item = &'a RepoPath>,
        earlier: &'a Receipt,
    ) -> Self {
        Self { partly: Some((files.collect(), earlier)), ..self }
    }

    /// Whether all that held up the merge at `earlier` still does, outside the files that are read
    /// again. Otherwise leaving a file out could turn red to green.
    pub(crate) fn keeps(&self, earlier: &Receipt, is_reread: impl Fn(&RepoPath) -> bool) -> bool {
        let is_lost = |finding: &Finding| {
            earlier.lists(&finding.id)
                && self.criteria.bar.holds(finding)
                && !(self.is_fact(finding) || is_reread(&finding.path))
                && self.dismissal(finding).is_none()
        };
        let is_recorded = earlier.verdict == Verdict::Pass || !self.earlier.is_empty();
        is_recorded && !self.earlier.gone().any(is_lost)
    }

    /// Takes out those that hold up the merge only because an earlier review had them.
    pub(crate) fn missed(
        &self,
        findings: &mut Vec<Finding>,
        reported: &HashSet<String>,
    ) -> Vec<Finding> {
        let is_missed = |finding: &mut Finding| {
            self.criteria.bar.holds(finding)
                && !self.is_fact(finding)
                && !finding.ids().any(|id| reported.contains(id))
        };
        findings.extract_if(.., is_missed).collect()
    }

    /// `finding`, and each other wording of it that would hold up the merge.
    pub(crate) fn claims(&self, finding: &Finding) -> impl Iterator<Item = Finding> {
        let others = finding.reworded().filter(|other| self.criteria.bar.holds(other));
        [finding.clone()].into_iter().chain(others)
    }

    pub(crate) fn close(&mut self, finding: Finding, fix: Fix) {
        self.fixed.push(Fixed { finding, fix: Some(fix) });
    }

    /// A finding below the bar lasts until a reviewer reads its file again.
    pub(super) fn was_not_reread(&self, finding: &Finding) -> bool {
        self.partly.as_ref().is_some_and(|(files, earlier)| {
            !files.contains(&finding.path) && earlier.lists(&finding.id) && !self.is_fact(finding)
        })
    }

    /// A resolved thread hides only what holds nothing up, because anyone can resolve one.
    pub(super) fn is_resolved(&self, finding: &Finding) -> bool {
        let resolved = self.change.pasts.get(&finding.id).and_then(|past| past.resolved);
        resolved >= Some(finding.severity) && !self.criteria.bar.holds(finding)
    }

    /// Those that were closed, and those of the last review whose code went without a successor.
    pub(super) fn all_fixed(&self, findings: &[Finding]) -> Vec<Fixed> {
        let Some(last) = self.change.receipts.last() else { return self.fixed.clone() };
        let ids: HashSet<_> = findings.iter().flat_map(Finding::ids).collect();
        let new = Vec::from_iter(findings.iter().filter(|it| !self.earlier.has(&it.id)));
        let gone = self.earlier.gone().filter(|gone| {
            last.lists(&gone.id)
                && !ids.contains(&gone.id)
                && !self.set_aside.contains_key(&gone.id)
                && !new.iter().any(|new| restates(new, gone))
        });
        let gone = gone.map(|finding| Fixed { finding: finding.clone(), fix: None });
        self.fixed.iter().cloned().chain(gone).collect()
    }
}

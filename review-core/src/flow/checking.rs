//! Runs the checks, also where no reviewer has anything to read.

use super::{
    ending::{Conclusion, Halt},
    plan::Plan,
    run::Run,
};
use crate::{
    checks::history,
    finding::Finding,
    report::{Blocker, Cause},
    role::RoleName,
};

impl Run<'_> {
    /// The checks' findings, as stated. From here on they show, whatever else happens, so this is
    /// also where missing guidance blocks.
    pub(super) async fn check(&mut self, plan: &mut Plan) -> Result<Vec<Finding>, Blocker> {
        let change = &plan.change;
        // The built-in checks read excluded files too, as those are pushed and merged all the same.
        let covered = Vec::from_iter(change.diff.files().iter().filter(|file| change.covers(file)));
        let (selected, is_skipped) = (Vec::from_iter(plan.files()), plan.skip_reason().is_some());
        let (mut stated, mut failure) = (Vec::new(), None);
        for check in &self.review.checks {
            let (name, what) = (check.name(), format!("the check {}", check.name()));
            let files = match RoleName::from(name) {
                RoleName::Checks => &covered,
                _ if is_skipped => continue,
                _ => &selected,
            };
            let found = self.timed(&what, check.run(files, &*plan.view)).await;
            match found.and_then(|found| found.map_err(|error| failed(&what, error))) {
                Ok(found) => stated.extend(found.into_iter().map(|fact| fact.stated_by(name))),
                Err(blocker) => failure = failure.or(Some(blocker)),
            }
        }

        let (what, mut notes) = ("the check of the history", Default::default());
        let leaks = history::leaks(change, |leak| plan.exemptions.cover(leak), &mut notes);
        match self.timed(what, leaks).await.and_then(|leaks| Ok(leaks?)) {
            Ok(leaks) => stated.extend(leaks),
            Err(blocker) => failure = failure.or(Some(blocker)),
        }
        self.notes.extend(notes);

        let is_told = |fact: &&Finding| {
            fact.role != RoleName::Checks.as_str() && !plan.exemptions.cover(fact)
        };
        plan.facts = stated.iter().filter(is_told).cloned().collect();
        if !stated.is_empty() {
            let mut triage = plan.triage(&[]).await;
            self.so_far.facts = triage.admit(stated.clone()).await;
            self.so_far.withheld = triage.finish(Vec::new()).0.withheld;
        }
        plan.require_guidance()?;
        failure.map_or(Ok(stated), Err)
    }

    /// Ends a run that has nothing for a reviewer, for this `reason`. It has a verdict only if the
    /// built-in checks hold up the merge, or did so before and must now let it go.
    pub(super) async fn check_only(
        &mut self,
        mut plan: Plan,
        reason: String,
    ) -> Result<Conclusion, Halt> {
        if plan.chosen_skip().is_some() {
            return Err(Halt::Skipped(reason));
        }
        let facts = self.check(&mut plan).await?;
        let holds = self.so_far.facts.iter().any(|fact| plan.criteria.bar.holds(fact));
        let held =
            plan.change.open_findings.iter().any(|open| open.role == RoleName::Checks.as_str());
        if !holds && !held {
            return Err(Halt::Skipped(reason));
        }
        self.guard(&plan).await?;
        self.notes.warnings.push(format!("only the built-in checks ran: {reason}"));
        let identity = format!("checks of {}", serde_json::json!(self.flow));
        if let Some(conclusion) = self.reuse(&mut plan, &identity).await {
            return Ok(conclusion);
        }
        plan.basis = None;
        Ok(self.without_a_model(&plan, facts).await?)
    }
}

fn failed(what: &str, error: impl std::fmt::Display) -> Blocker {
    Blocker::new(Cause::CheckFailed, format!("{what} failed: {error}"))
}

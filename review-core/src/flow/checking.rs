//! Runs the checks.

use super::{Review, plan::ReviewPlan, run::Run};
use crate::{
    change::Content,
    checks::{BuiltIn, history},
    finding::Finding,
    report::{Blocker, Cause, Flow},
    role::RoleName,
};

/// Returns the checks' findings as they state them, and the first failure among the checks.
pub(super) async fn check(run: &mut Run<'_>, plan: &ReviewPlan) -> (Vec<Finding>, Option<Blocker>) {
    let change = &plan.change;
    // The built-in checks read excluded files too, as those are pushed and merged all the same.
    let covered = Vec::from_iter(change.diff.files().iter().filter(|file| change.covers(file)));
    let (selected, mut stated, mut failure) = (Vec::from_iter(plan.files()), Vec::new(), None);
    for check in &run.review.checks {
        let (name, what) = (check.name(), format!("the check {}", check.name()));
        let files = match RoleName::from(name) {
            RoleName::Checks => &covered,
            _ if plan.skip.is_some() => continue,
            _ => &selected,
        };
        let failed = |error| Blocker::new(Cause::CheckFailed, format!("{what} failed: {error}"));
        match run
            .timed(&what, check.run(files, &*change.snapshot))
            .await
            .and_then(|it| it.map_err(failed))
        {
            Ok(found) => stated.extend(found.into_iter().map(|finding| finding.stated_by(name))),
            Err(blocker) => failure = failure.or(Some(blocker)),
        }
    }

    let compiled = plan.selection.compiled.iter();
    stated.extend(compiled.map(|(path, content)| BuiltIn::compiled_code(path, *content)));

    let omitted = &plan.selection.omitted;
    let is_unreviewed = |path: &_| omitted.iter().any(|it| !it.excluded && it.path == *path);
    let search = history::search(change, |leak| plan.exemptions.cover(leak), is_unreviewed);
    let mut gaps = change.gaps.clone();
    match run.timed("the check of the history", Box::pin(search)).await.and_then(|it| Ok(it?)) {
        Ok(searched) => {
            stated.extend(searched.findings);
            gaps.extend(searched.gaps);
            run.notes.degraded.extend(searched.degraded);
        }
        Err(blocker) => failure = failure.or(Some(blocker)),
    }
    if plan.settings.allow_partial && run.flow == Flow::Single {
        run.notes.degraded.extend(gaps);
    } else if !gaps.is_empty() {
        failure = failure.or(Some(Blocker::new(Cause::CheckFailed, gaps.join("\n"))));
    }
    (stated, failure)
}

/// Returns whether the check that reported `finding` has seen all that the change does to its file.
pub(super) fn covers(plan: &ReviewPlan, finding: &Finding) -> bool {
    let Some(file) = plan.change.diff.file(&finding.path) else {
        return plan.change.unlisted_files == 0;
    };
    match RoleName::from(&*finding.role) {
        RoleName::Checks => {
            let is_read = match file.content() {
                Content::Text(_) => true,
                Content::Binary { .. } => {
                    matches!(BuiltIn::name_of(finding), Some("credentials" | "compiled-code"))
                }
                // Such a file is searched for credentials alone.
                Content::Deferred { .. } => BuiltIn::name_of(finding) == Some("credentials"),
                _ => false,
            };
            plan.change.covers(file) && is_read
        }
        _ => {
            plan.skip.is_none() && !plan.selection.omitted.iter().any(|it| it.path == finding.path)
        }
    }
}

/// Returns those of the `stated` findings that reviewers are told of: the ones from the operator's checks.
pub(super) fn for_reviewers(plan: &ReviewPlan, stated: &[Finding]) -> Vec<Finding> {
    let is_told =
        |it: &&Finding| it.role != RoleName::Checks.as_str() && !plan.exemptions.cover(it);
    stated.iter().filter(is_told).cloned().collect()
}

/// Returns the same for a preview or an estimate, which passes over a check that fails.
pub(super) async fn for_a_preview(review: &Review, plan: &ReviewPlan) -> Vec<Finding> {
    let (files, mut stated) = (Vec::from_iter(plan.files()), Vec::new());
    for check in review.checks[1..].iter().filter(|_| plan.skip.is_none()) {
        let found = check.run(&files, &*plan.change.snapshot).await;
        stated.extend(found.into_iter().flatten().map(|finding| finding.stated_by(check.name())));
    }
    for_reviewers(plan, &stated)
}

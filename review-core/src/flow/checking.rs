//! Runs the checks, which are rules that produce findings without a model.

use super::{Review, plan::ReviewPlan, run::Run};
use crate::{
    change::Content,
    checks::{BuiltIn, history},
    finding::Finding,
    report::{Blocker, Cause, Flow},
    role::RoleName,
};

/// Runs the checks. If the review is skipped, only the built-in checks run. Returns the findings as the
/// checks reported them, before they are located in the code. If any checks failed, also returns the first
/// failure.
pub(super) async fn check(run: &mut Run<'_>, plan: &ReviewPlan) -> (Vec<Finding>, Option<Blocker>) {
    let change = &plan.change;
    // The built-in checks also read excluded files, because those files are still pushed and merged.
    let covered = Vec::from_iter(change.diff.files().iter().filter(|file| change.covers(file)));
    let (selected, mut raw_findings, mut failure) =
        (Vec::from_iter(plan.files()), Vec::new(), None);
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
            Ok(found) => {
                raw_findings.extend(found.into_iter().map(|finding| finding.attributed_to(name)))
            }
            Err(blocker) => failure = failure.or(Some(blocker)),
        }
    }

    let compiled = plan.selection.compiled.iter();
    raw_findings.extend(compiled.map(|(path, content)| BuiltIn::compiled_code(path, *content)));

    let omitted = &plan.selection.omitted;
    let is_unreviewed = |path: &_| omitted.iter().any(|it| !it.excluded && it.path == *path);
    let search = history::search(change, |leak| plan.exemptions.is_exempt(leak), is_unreviewed);
    let mut gaps = change.gaps.clone();
    match run.timed("the check of the history", Box::pin(search)).await.and_then(|it| Ok(it?)) {
        Ok(searched) => {
            raw_findings.extend(searched.findings);
            gaps.extend(searched.gaps);
            run.notes.degraded.extend(searched.degraded);
        }
        Err(blocker) => failure = failure.or(Some(blocker)),
    }
    if plan.settings.allow_partial && run.flow == Flow::Single {
        run.has_gaps |= !gaps.is_empty();
        run.notes.degraded.extend(gaps);
    } else if !gaps.is_empty() {
        failure = failure.or(Some(Blocker::new(Cause::CheckFailed, gaps.join("\n"))));
    }
    (raw_findings, failure)
}

/// Returns whether the check that reported `finding` has examined every edit to the finding's file in this
/// run.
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
                // A file that was too large to diff is searched only for credentials.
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

/// Returns the findings to list in the reviewers' prompts. These are the findings of the checks that were
/// added with `Review::check`, unless the `exempt_paths` setting exempts the finding's path from its check.
pub(super) fn for_reviewers(plan: &ReviewPlan, raw_findings: &[Finding]) -> Vec<Finding> {
    let is_for_prompt =
        |it: &&Finding| it.role != RoleName::Checks.as_str() && !plan.exemptions.is_exempt(it);
    raw_findings.iter().filter(is_for_prompt).cloned().collect()
}

/// Runs the operator's checks for a preview or an estimate, and returns the findings to list in the prompts.
/// A check that fails is ignored.
pub(super) async fn for_a_preview(review: &Review, plan: &ReviewPlan) -> Vec<Finding> {
    let (files, mut raw_findings) = (Vec::from_iter(plan.files()), Vec::new());
    for check in review.checks[1..].iter().filter(|_| plan.skip.is_none()) {
        let found = check.run(&files, &*plan.change.snapshot).await;
        raw_findings
            .extend(found.into_iter().flatten().map(|finding| finding.attributed_to(check.name())));
    }
    for_reviewers(plan, &raw_findings)
}

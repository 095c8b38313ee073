//! Review and repair, in rounds.

use std::{fmt, sync::Arc, time::Duration};

use super::{
    Error, Event, Review,
    ending::{Conclusion, Halt},
    judgement,
    plan::Plan,
    prompts::Prompts,
    repairer::{Repairer, failing_tests, repair_and_test},
    run::Run,
};
use crate::{
    change::{CommitId, Diff},
    finding::{FailOn, Finding, Severity},
    prompt::{Assignment, Shape},
    report::{Blocker, Cause, Decision, Flow, Round, Ruled, Verdict},
    role::RoleName,
    source::Change,
    triage::Bar,
    workspace::{Mismatch, MismatchKind, Payload},
};

const REVIEWER: Assignment<'static> =
    Assignment { role: RoleName::Reviewer, shape: Shape::Review, brief: "", proves_coverage: true };

const NO_REPAIR: &str = "the repair changed nothing";

/// How [`Review::rounds`](super::Review::rounds) runs.
#[derive(Clone)]
pub struct Rounds {
    pub(super) repairer: Arc<dyn Repairer>,
    max_rounds: u32,
    /// `None` until the operator sets it.
    fail_on: Option<FailOn>,
    pub(super) repair_timeout: Duration,
}

impl Rounds {
    /// The most rounds that any run has.
    pub const LIMIT: u32 = 10;

    /// Up to ten rounds, in which `repairer` judges every finding.
    ///
    /// A fresh reviewer nearly always has one more `low` finding. So these are repaired in the first
    /// round and beside graver ones, but alone they fail nothing, unless [`fail_on`](Self::fail_on) says so.
    pub fn new(repairer: impl Repairer + 'static) -> Self {
        Self {
            repairer: Arc::new(repairer),
            max_rounds: Self::LIMIT,
            fail_on: None,
            repair_timeout: Duration::from_secs(30 * 60),
        }
    }

    /// Lowers the limit of ten.
    #[must_use]
    pub fn max_rounds(self, max_rounds: u32) -> Self {
        Self { max_rounds, ..self }
    }

    /// Rejects lower findings in the operator's name, before the repairer judges the rest.
    #[must_use]
    pub fn fail_on(self, fail_on: FailOn) -> Self {
        Self { fail_on: Some(fail_on), ..self }
    }

    /// The time for each judgement, repair and test run. Default: 30 minutes.
    #[must_use]
    pub fn repair_timeout(self, repair_timeout: Duration) -> Self {
        Self { repair_timeout, ..self }
    }

    fn bar(&self) -> Bar {
        Bar::new(self.fail_on.unwrap_or(FailOn::AtLeast(Severity::Low)))
    }

    /// Whether the change may pass with these `accepted` findings unrepaired.
    fn can_leave<'a>(&self, plan: &Plan, accepted: impl IntoIterator<Item = &'a Finding>) -> bool {
        self.fail_on.is_none()
            && plan.team_fail_on != Some(Severity::Low)
            && accepted.into_iter().all(|finding| finding.severity == Severity::Low)
    }
}

pub(super) fn start<'a>(review: &'a Review, rounds: &Rounds) -> Result<Run<'a>, Error> {
    let run = Run::new(review, Flow::Rounds, vec![RoleName::Reviewer], None)?;
    run.staff.require_model("a review-and-fix loop")?;
    if !(1..=Rounds::LIMIT).contains(&rounds.max_rounds) {
        return Err(Error::Settings(format!("max_rounds must be from 1 to {}", Rounds::LIMIT)));
    }
    Ok(run)
}

pub(super) async fn run(run: &mut Run<'_>, rounds: &Rounds) -> Result<Conclusion, Halt> {
    let first = Change { threads: Vec::new(), ..run.capture().await? };
    let mut plan = run.plan(first.clone(), rounds.bar()).await?;
    if let Some(reason) = plan.skip_reason() {
        return run.check_only(plan, reason).await;
    }
    let (mut number, mut payload) = (0, None);
    loop {
        number += 1;
        run.review.notify(Event::Round(number));
        let facts = run.check(&mut plan).await?;
        let verified = payload.insert(transport(run, &plan, payload.as_ref()).await?);
        plan.view = Arc::new(verified.clone());
        let (prompts, mut conclusion) = round(run, plan, facts, rounds, number, verified).await?;
        let accepted = &conclusion.grounded.findings;
        if accepted.is_empty() {
            if number == 1
                && let Some(why) =
                    failing_tests(run.review, &*rounds.repairer, rounds.repair_timeout).await
            {
                return Ok(ended(conclusion, number, &why));
            }
            let is_uncommitted = conclusion.subject.scope.uncommitted;
            conclusion.notes.warnings.extend(
                is_uncommitted.then(|| "this pass covers edits that are not committed yet".into()),
            );
            return Ok(conclusion);
        }
        if number == rounds.max_rounds {
            let message = format!(
                "round {number} still has accepted findings, and no further repair was made"
            );
            return Ok(Conclusion {
                blocker: Some(Blocker::new(Cause::RoundLimit, message)),
                ..conclusion
            });
        }
        match repair(run, &prompts.plan, &first, rounds, accepted).await {
            Ok(repaired) => plan = repaired,
            // The last round's findings stay in the report, as a repair has been made for them.
            Err(Halt::Blocked(blocker)) => {
                return Ok(Conclusion { blocker: Some(blocker), ..conclusion });
            }
            Err(Halt::Skipped(ending))
                if ending == NO_REPAIR && rounds.can_leave(&prompts.plan, accepted) =>
            {
                conclusion.subject.fail_on = Some(Severity::Medium);
                return Ok(Conclusion { verdict: Verdict::Pass, ..conclusion });
            }
            Err(Halt::Skipped(ending)) => return Ok(ended(conclusion, number, &ending)),
            Err(refusal) => return Err(refusal),
        }
        run.notes.degraded.clear();
    }
}

/// A failure, after round `number`. Any lines of `why` after the first are a program's output.
fn ended(mut conclusion: Conclusion, number: u32, why: &str) -> Conclusion {
    let brief = why.lines().next().unwrap_or_default().trim_end_matches(':');
    conclusion.notes.warnings.push(format!("the loop ended after round {number}: {brief}"));
    let stop = if why.contains('\n') { "" } else { "." };
    let summary = format!("The loop ended after round {number}: {why}{stop}");
    Conclusion { summary, verdict: Verdict::NeedsFixes, ..conclusion }
}

/// Builds and verifies a round's payload: from what earlier rounds hold, or failing that, once more
/// from nothing. Both happen before any reviewer starts.
async fn transport(run: &Run<'_>, plan: &Plan, earlier: Option<&Payload>) -> Result<Payload, Halt> {
    let manifest = plan.change.manifest.clone().ok_or(Error::Settings(
        "a review-and-fix loop needs a work tree, not commits, as its source".into(),
    ))?;
    let manifest = manifest.with_context(&plan.settings.context);
    let mut mismatches = Vec::new();
    for earlier in [earlier, None] {
        let transfer =
            Payload::transfer(manifest.clone(), Arc::clone(&plan.change.snapshot), earlier);
        let payload = run.timed("transferring the snapshot", transfer).await?;
        mismatches = payload.verify(&plan.change.diff);
        if mismatches.is_empty() {
            return Ok(payload);
        }
    }
    Err(Blocker::from(mismatches).into())
}

/// Reviews and judges. The conclusion's findings are the accepted ones.
async fn round(
    run: &mut Run<'_>,
    mut plan: Plan,
    facts: Vec<Finding>,
    rounds: &Rounds,
    number: u32,
    payload: &Payload,
) -> Result<(Prompts, Conclusion), Blocker> {
    let whole = plan.subject();
    plan.settings.max_parts = 1;
    let prompts = run.prepare(plan, &[REVIEWER]).await?;
    let plan = &prompts.plan;
    if !run.staff.is_attested() || run.review.replay.is_some() {
        let message = "the rounds need a live reviewer that is attested read-only, so this one was not launched; use a model's endpoint, or Claude Code";
        return Err(Blocker::new(Cause::UnattestedReviewer, message));
    }
    whole.require_whole()?;
    if plan.files().count() < whole.files.len() {
        let message = "the change does not fit one reviewer, and the rounds do not split it: raise max_diff_bytes or name fewer paths";
        return Err(Blocker::new(Cause::ChangeTooLarge, message));
    }
    let answer = run
        .review_stage("reviewing", &prompts, prompts.jobs(&REVIEWER), plan.settings.timeout)
        .await?;
    let mut triage = plan.triage(&[]).await;
    let findings = triage.admit([facts, answer.findings].concat()).await;
    run.so_far.incomplete.clone_from(&findings);

    let mut decisions = judgement::judge(run, plan, rounds, &findings).await?;
    let accepted =
        findings.iter().zip(&mut decisions).filter(|(_, it)| it.decision == Ruled::Accept);
    let accepted = Vec::from_iter(accepted);
    if (number > 1 || rounds.max_rounds == 1)
        && rounds.can_leave(plan, accepted.iter().map(|(finding, _)| *finding))
    {
        for (finding, decision) in accepted {
            *decision = Decision::reject(
                finding,
                "only low findings are left, which start no further round",
            );
        }
    }
    let accepted = triage.with_decisions(findings.clone(), &decisions);
    run.so_far.rounds.push(Round {
        number,
        snapshot_id: payload.manifest().snapshot_id(),
        execution_id: run.staff.last_execution.clone(),
        blobs_transferred: payload.transferred,
        findings,
        decisions,
    });
    let conclusion =
        Conclusion::new(whole, plan.criteria.bar.verdict(&accepted), triage.finish(accepted));
    Ok((prompts, Conclusion { summary: answer.summary, ..conclusion }))
}

/// The plan for the next round. It is skipped, with the reason, if there is to be none.
async fn repair(
    run: &mut Run<'_>,
    before: &Plan,
    first: &Change,
    rounds: &Rounds,
    accepted: &[Finding],
) -> Result<Plan, Halt> {
    let repairing = repair_and_test(run.review, &*rounds.repairer, rounds.repair_timeout, accepted);
    let evidence = repairing.await.map_err(Halt::Skipped)?;
    let now = run
        .timed("capturing the change", run.review.source.capture())
        .await?
        .map_err(Blocker::from)?;
    let pinned = |Change { pins, .. }: &Change| {
        [&pins.trusted, &pins.merge_base]
            .map(|id| id.as_ref().map_or("no commit", CommitId::as_str))
            .join(" and ")
    };
    if pinned(&now) != pinned(first) {
        let moved = Mismatch::new(MismatchKind::Stale, "baseline", pinned(first), pinned(&now));
        return Err(Blocker::from(vec![moved]).into());
    }
    // Only the code, and what the source could not capture, is taken over.
    // A repair's commit messages would tell of earlier findings.
    let commits_after_repair = Some(now.history().to_vec());
    let Change { pins, diff, snapshot, manifest, degraded, .. } = now;
    let change =
        Change { pins, diff, snapshot, manifest, degraded, commits_after_repair, ..first.clone() };
    let mut plan = run.plan(change, rounds.bar()).await?;
    plan.settings.context.extend(evidence);
    // A file that leaves the change gets a warning. Reverting it is a repair and making git ignore
    // it is not, but from here they look alike.
    let has = |plan: &Plan, finding: &Finding| plan.change.diff.file(&finding.path).is_some();
    let left = accepted.iter().filter(|finding| has(before, finding) && !has(&plan, finding));
    run.notes.warnings.extend(left.map(|Finding { path, .. }| {
        format!("after a repair, {path} is no longer part of the change, and is not reviewed again")
    }));
    let content = |plan: &Plan| Diff::new(plan.files().cloned().collect()).packet_sha256();
    // For a built-in check's finding, any new diff or commit is a repair: the checks also read
    // excluded files and the history.
    let whole = |plan: &Plan| (plan.packet, plan.change.pins.head.clone());
    let may_mend_a_check = accepted.iter().any(|finding| finding.role == RoleName::Checks.as_str())
        && whole(&plan) != whole(before);
    if plan.skip_reason().is_some() {
        Err(Halt::Skipped("the repair emptied the change".into()))
    } else if content(&plan) == content(before) && !may_mend_a_check {
        Err(Halt::Skipped(NO_REPAIR.into()))
    } else {
        Ok(plan)
    }
}

impl fmt::Debug for Rounds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rounds").field("max_rounds", &self.max_rounds).finish_non_exhaustive()
    }
}

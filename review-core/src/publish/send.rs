//! Carries a plan out. Only posting a review or a reply is unsafe to repeat.

use std::time::Duration;

use super::{
    CheckRun, Forge, ForgeError, ForgeErrorKind, PlannedReply, PublishError, Published,
    planner::{Form, Planner},
};
use crate::{
    change::CommitId,
    ledger::{History, OwnReview, ReviewState},
    time::Timer,
};

/// How often a review is sent into a server error or a rate limit.
const MAX_FAILURES: u32 = 3;
/// When to look for a review whose post got no answer, in pauses. GitHub works on a request for
/// ten seconds at most.
const LOOKS: [u32; 2] = [2, 10];

struct Sender<'a> {
    forge: &'a dyn Forge,
    timer: &'a dyn Timer,
    planner: Planner<'a>,
    head: CommitId,
    done: Published,
}

pub(super) async fn send<'a>(
    forge: &'a dyn Forge,
    timer: &'a dyn Timer,
    planner: Planner<'a>,
) -> Result<Published, PublishError> {
    let plan = planner.plan()?;
    let head = planner.head().clone();
    let mut sender = Sender { forge, timer, planner, head, done: Published::default() };
    let posted = if plan.review.is_some() { sender.post_review().await } else { Ok(()) };
    let Sender { head, mut done, planner, .. } = sender;
    if let Err(error) = posted {
        // The check fails, or an earlier success on this commit would stand. The first error says more.
        if let Some(check) = plan.check_run {
            let title = "The review could not be posted".into();
            let _ = forge
                .report_check(&head, &CheckRun { conclusion: "failure", title, ..check })
                .await;
        }
        return Err(error);
    }
    if let (Some(why), Some(receipt)) =
        (&planner.history.cannot_block, planner.outcome.receipt_including_skips())
        && planner.reaches_threshold(&receipt)
    {
        done.warnings.push(format!("the review comments instead of requesting changes: {why}"));
    }
    if let Some(check) = &plan.check_run {
        forge.report_check(&head, check).await?;
    }
    for id in plan.dismiss {
        match forge
            .withdraw_review(id, &format!("No finding blocks {} any more.", head.short()))
            .await
        {
            Ok(()) => done.dismissed += 1,
            Err(error) => done.warnings.push(format!(
                "our earlier request for changes, review {id}, was not dismissed: {error}"
            )),
        }
    }
    let mut resolve = plan.resolve;
    for (index, reply) in plan.replies.iter().enumerate() {
        if let Err(error) = reply_once(forge, timer, reply).await {
            done.warnings.push(format!("a comment was not posted: {error}"));
            // A thread that lacks its word stays unresolved, or it would never get it.
            resolve.retain(|id| {
                !plan.replies[index..].iter().any(|it| it.thread.as_ref() == Some(id))
            });
            break;
        }
    }
    for review in planner.history.reviews.iter().filter(|review| plan.fold.contains(&review.id)) {
        let Some(body) = planner.folded(review) else { continue };
        if let Err(error) = forge.edit_review(review.id, &body).await {
            done.warnings.push(format!("our older reviews were not folded: {error}"));
            break;
        }
    }
    for id in &resolve {
        if let Err(error) = forge.resolve_thread(id).await {
            done.warnings.push(format!("threads were not resolved: {error}"));
            break;
        }
        done.resolved += 1;
    }
    Ok(done)
}

/// Posts `reply`, and once more if the first try is shown to have left nothing.
pub(crate) async fn reply_once(
    forge: &dyn Forge,
    timer: &dyn Timer,
    PlannedReply { thread, body }: &PlannedReply,
) -> Result<(), ForgeError> {
    let (limits, thread) = (forge.limits(), thread.as_deref());
    let Err(error) = forge.reply(thread, body).await else { return Ok(()) };
    let wait = match error.kind() {
        ForgeErrorKind::Unanswered => Some(limits.pause.saturating_mul(LOOKS.iter().sum())),
        kind => limits.retry_delay(kind, 1),
    };
    let Some(wait) = wait else { return Err(error) };
    timer.sleep(wait).await;
    let is_there = |history: &History| {
        history.conversation().any(|(comment, within)| {
            comment.is_ours
                && within.map(|it| &*it.id) == thread
                && comment.body.lines().next() == body.lines().next()
        })
    };
    match forge.history().await? {
        history if is_there(&history) => Ok(()),
        history if history.failure.is_none() => forge.reply(thread, body).await,
        _ => Err(error),
    }
}

impl Sender<'_> {
    async fn post_review(&mut self) -> Result<(), PublishError> {
        use ForgeErrorKind::{Invalid, OwnPullRequest, PendingReview, TooLong, Unanswered};
        let limits = self.planner.limits;
        let (mut form, mut failures, mut may_discard) = (Form::fullest(limits), 0, true);
        loop {
            let overflow = self.planner.overflow(form);
            let is_overflow = overflow.is_some();
            let Some(draft) = overflow.or_else(|| self.planner.review(form)) else { break };
            // What a cut-off post left pending is discarded, or it would go out with this one.
            if limits.publishes_pending {
                self.discard_pending().await?;
            }
            let error = match self.forge.post_review(&self.head, &draft).await {
                Ok(id) if is_overflow => {
                    let posted = OwnReview::new(id, ReviewState::Commented, "", Some(&draft.body));
                    self.planner.history.reviews.push(posted);
                    continue;
                }
                Ok(id) => {
                    self.done.review = Some(id);
                    break;
                }
                Err(error) => error,
            };
            let kind = error.kind();
            let is_objection = matches!(kind, OwnPullRequest | PendingReview | TooLong | Invalid);
            failures += u32::from(!is_objection);
            let goes_on = is_objection || kind == Unanswered;
            let wait = limits.retry_delay(kind, failures).filter(|_| failures < MAX_FAILURES);
            match if goes_on { Some(Duration::ZERO) } else { wait } {
                Some(wait) => self.timer.sleep(wait).await,
                None => return Err(error.into()),
            }
            if let Some(id) =
                self.look_for_review(if kind == Unanswered { &LOOKS } else { &[1] }).await?
            {
                self.done.review = Some(id);
                // Refused comments move into the body: GitHub has been seen to keep that without them.
                return if is_objection {
                    self.move_comments_into_body(id, form).await
                } else {
                    Ok(())
                };
            }
            match kind {
                Unanswered if failures == MAX_FAILURES => return Err(error.into()),
                // The last try has no comments, which can be what the forge chokes on.
                Unanswered => form.inline &= failures + 1 < MAX_FAILURES,
                _ if !is_objection => {}
                PendingReview
                    if std::mem::take(&mut may_discard) && self.discard_pending().await? => {}
                PendingReview => return Err(PublishError::PendingReview),
                OwnPullRequest if draft.requests_changes => {
                    form.may_block = false;
                    self.done.warnings.push("an account cannot request changes on its own pull request, so the review comments".into());
                }
                TooLong if form.max_bytes > limits.max_body_bytes / 8 => form.max_bytes /= 2,
                _ if !draft.comments.is_empty() => {
                    form.inline = false;
                    self.done.warnings.push(format!(
                        "the findings are in the review's body, not inline: {error}"
                    ));
                }
                _ => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Reads the pull request again after each of `pauses`, until our review is there. If it is
    /// not, the outcome must still be fit to post.
    async fn look_for_review(&mut self, pauses: &[u32]) -> Result<Option<u64>, PublishError> {
        for &pause in pauses {
            self.timer.sleep(self.planner.limits.pause.saturating_mul(pause)).await;
            self.planner.history = self.forge.history().await?;
            if let Some(review) = self.planner.posted() {
                return Ok(Some(review.id));
            }
        }
        let position = super::recall::position(self.forge, &self.planner.history).await?;
        match position.drift(Some(&self.head), Some(&self.planner.position.base_name)) {
            moved if moved.is_empty() => Ok(None),
            moved => Err(PublishError::Moved(moved)),
        }
    }

    async fn move_comments_into_body(&mut self, id: u64, form: Form) -> Result<(), PublishError> {
        // The record must be what it would have been without the review that now holds it.
        self.planner.history.reviews.retain(|review| review.id != id);
        let Some(draft) = self.planner.review(Form { inline: false, ..form }) else {
            return Ok(());
        };
        Ok(self.forge.edit_review(id, &draft.body).await?)
    }

    /// Returns whether there was any. One without our marker may be a person's draft, and is an error.
    async fn discard_pending(&mut self) -> Result<bool, PublishError> {
        let reviews = &mut self.planner.history.reviews;
        let pending: Vec<_> =
            reviews.extract_if(.., |review| review.state == ReviewState::Pending).collect();
        if !pending.iter().all(|review| review.has_marker()) {
            return Err(PublishError::PendingReview);
        }
        for review in &pending {
            self.forge.discard_review(review.id).await?;
        }
        Ok(!pending.is_empty())
    }
}

//! Makes the writes in a plan. Posting a review or a reply twice would create a duplicate, so after a
//! failed post the pull request is read again before retrying. All other writes are safe to retry.

use std::time::Duration;

use super::{
    CheckRun, Forge, ForgeError, ForgeErrorKind, PlannedReply, PublishError, Published,
    planner::{Planner, ReviewFormat},
};
use crate::{
    change::CommitId,
    ledger::{History, OwnReview, ReviewState},
    time::Timer,
};

/// Posting a review is given up after this many network errors, server errors or rate limits.
const MAX_FAILURES: u32 = 3;
/// If posting a review gets no response, the pull request is polled to see whether the review exists. These
/// are the waits before each poll, as multiples of `Limits::pause`. GitHub processes a request for at most
/// ten seconds, so the review exists by the last poll or not at all.
const POLL_PAUSES: [u32; 2] = [2, 10];

/// Posts the review of one outcome, with retries and fallbacks.
struct Sender<'a> {
    forge: &'a dyn Forge,
    timer: &'a dyn Timer,
    planner: Planner<'a>,
    head: CommitId,
    published: Published,
}

/// Makes the writes that `planner` plans, and returns what was done.
pub(super) async fn send<'a>(
    forge: &'a dyn Forge,
    timer: &'a dyn Timer,
    planner: Planner<'a>,
) -> Result<Published, PublishError> {
    let plan = planner.plan()?;
    let head = planner.head().clone();
    let mut sender = Sender { forge, timer, planner, head, published: Published::default() };
    let posted = if plan.review.is_some() { sender.post_review().await } else { Ok(()) };
    let Sender { head, mut published, planner, .. } = sender;
    if let Err(error) = posted {
        // Report the check as failed, because otherwise an earlier success on this commit would remain. An
        // error from this call is ignored, because the posting error is more informative.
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
        published
            .warnings
            .push(format!("the review comments instead of requesting changes: {why}"));
    }
    if let Some(check) = &plan.check_run {
        forge.report_check(&head, check).await?;
        published.checked_commit = Some(head.clone());
    }
    for id in plan.dismiss {
        match forge
            .withdraw_review(id, &format!("No finding blocks {} any more.", head.short()))
            .await
        {
            Ok(()) => published.dismissed += 1,
            Err(error) => published.warnings.push(format!(
                "our earlier request for changes, review {id}, was not dismissed: {error}"
            )),
        }
    }
    let mut resolve = plan.resolve;
    for (index, reply) in plan.replies.iter().enumerate() {
        if let Err(error) = reply_once(forge, timer, reply).await {
            published.warnings.push(format!("a comment was not posted: {error}"));
            // Do not resolve the threads whose closing reply was not posted. Later runs skip resolved
            // threads, so the reply would never be posted.
            resolve.retain(|id| {
                !plan.replies[index..].iter().any(|it| it.thread.as_ref() == Some(id))
            });
            break;
        }
    }
    for review in planner.history.reviews.iter().filter(|review| plan.fold.contains(&review.id)) {
        let Some(body) = planner.collapsed_body(review) else { continue };
        if let Err(error) = forge.edit_review(review.id, &body).await {
            published.warnings.push(format!("our older reviews were not folded: {error}"));
            break;
        }
    }
    for id in &resolve {
        if let Err(error) = forge.resolve_thread(id).await {
            published.warnings.push(format!("threads were not resolved: {error}"));
            break;
        }
        published.resolved += 1;
    }
    Ok(published)
}

/// Posts `reply`. After a temporary error, it retries once, but only if the pull request's history shows
/// that the first attempt posted nothing.
pub(crate) async fn reply_once(
    forge: &dyn Forge,
    timer: &dyn Timer,
    PlannedReply { thread, body }: &PlannedReply,
) -> Result<(), ForgeError> {
    let (limits, thread) = (forge.limits(), thread.as_deref());
    let Err(error) = forge.reply(thread, body).await else { return Ok(()) };
    let wait = match error.kind() {
        ForgeErrorKind::Unanswered => Some(limits.pause.saturating_mul(POLL_PAUSES.iter().sum())),
        kind => limits.retry_delay(kind, 1),
    };
    let Some(wait) = wait else { return Err(error) };
    timer.sleep(wait).await;
    let is_posted = |history: &History| {
        history.all_comments().any(|(comment, within)| {
            comment.is_ours
                && within.map(|it| &*it.id) == thread
                && comment.body.lines().next() == body.lines().next()
        })
    };
    match forge.history().await? {
        history if is_posted(&history) => Ok(()),
        history if history.failure.is_none() => forge.reply(thread, body).await,
        _ => Err(error),
    }
}

impl Sender<'_> {
    /// Posts any overflow reviews (which store the findings that do not fit in the main review's hidden
    /// record), and then the main review. If the forge rejects a review, it is sent again in a simpler
    /// format.
    async fn post_review(&mut self) -> Result<(), PublishError> {
        use ForgeErrorKind::{Invalid, OwnPullRequest, PendingReview, TooLong, Unanswered};
        let limits = self.planner.limits;
        let (mut format, mut failures, mut may_discard) =
            (ReviewFormat::with_all_features(limits), 0, true);
        loop {
            let overflow = self.planner.overflow(format);
            let is_overflow = overflow.is_some();
            let Some(draft) = overflow.or_else(|| self.planner.review(format)) else { break };
            // Discard any pending review that an interrupted post left behind. Otherwise the forge would
            // publish it together with this review.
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
                    self.published.review = Some(id);
                    break;
                }
                Err(error) => error,
            };
            let kind = error.kind();
            let is_rejection = matches!(kind, OwnPullRequest | PendingReview | TooLong | Invalid);
            failures += u32::from(!is_rejection);
            let skips_backoff = is_rejection || kind == Unanswered;
            let wait = limits.retry_delay(kind, failures).filter(|_| failures < MAX_FAILURES);
            match if skips_backoff { Some(Duration::ZERO) } else { wait } {
                Some(wait) => self.timer.sleep(wait).await,
                None => return Err(error.into()),
            }
            if let Some(id) = self
                .find_posted_review(if kind == Unanswered { &POLL_PAUSES } else { &[1] })
                .await?
            {
                self.published.review = Some(id);
                // GitHub sometimes rejects the inline comments but still posts the review's body. In that
                // case, edit the body to include the findings.
                return if is_rejection {
                    self.move_comments_into_body(id, format).await
                } else {
                    Ok(())
                };
            }
            match kind {
                Unanswered if failures == MAX_FAILURES => return Err(error.into()),
                // Make the last attempt without inline comments, because they may be what causes the server
                // error.
                Unanswered => format.inline &= failures + 1 < MAX_FAILURES,
                _ if !is_rejection => {}
                PendingReview
                    if std::mem::take(&mut may_discard) && self.discard_pending().await? => {}
                PendingReview => return Err(PublishError::PendingReview),
                OwnPullRequest if draft.requests_changes => {
                    format.may_block = false;
                    self.published.warnings.push("an account cannot request changes on its own pull request, so the review comments".into());
                }
                TooLong if format.max_bytes > limits.max_body_bytes / 8 => format.max_bytes /= 2,
                _ if !draft.comments.is_empty() => {
                    format.inline = false;
                    self.published.warnings.push(format!(
                        "the findings are in the review's body, not inline: {error}"
                    ));
                }
                _ => return Err(error.into()),
            }
        }
        Ok(())
    }

    /// Checks whether the review was posted despite an error, and returns its id if so. The pull request is
    /// read again after each of `pauses`, which are multiples of `Limits::pause`. If the review is not there
    /// and the head or base has changed, fails with `Moved`.
    async fn find_posted_review(&mut self, pauses: &[u32]) -> Result<Option<u64>, PublishError> {
        for &pause in pauses {
            self.timer.sleep(self.planner.limits.pause.saturating_mul(pause)).await;
            self.planner.history = self.forge.history().await?;
            if let Some(review) = self.planner.posted_review() {
                return Ok(Some(review.id));
            }
        }
        let position = super::load::position(self.forge, &self.planner.history).await?;
        match position.drift(Some(&self.head), Some(&self.planner.position.base_name)) {
            moved if moved.is_empty() => Ok(None),
            moved => Err(PublishError::Moved(moved)),
        }
    }

    /// Edits the posted review `id`, so that its body contains the findings that were meant to be inline
    /// comments.
    async fn move_comments_into_body(
        &mut self,
        id: u64,
        format: ReviewFormat,
    ) -> Result<(), PublishError> {
        // Remove the posted review from the history first. A review's marker (hidden record) omits the
        // findings that the history already has. The edit overwrites the old marker, so its findings would
        // otherwise be lost.
        self.planner.history.reviews.retain(|review| review.id != id);
        let Some(draft) = self.planner.review(ReviewFormat { inline: false, ..format }) else {
            return Ok(());
        };
        Ok(self.forge.edit_review(id, &draft.body).await?)
    }

    /// Discards the account's pending reviews, and returns whether there were any. Fails if a pending review
    /// lacks our bot's hidden marker line, because it may be a person's draft.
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

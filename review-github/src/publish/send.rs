//! Carries a plan out. Only the review's own `POST` is unsafe to repeat.

use review_core::change::{CommitId, Side};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{
    CheckRun, InlineComment, Published, ReviewDraft,
    plan::{Form, MAX_BODY_BYTES, Planner},
};
use crate::{
    Error, PullRequest,
    history::History,
    transport::{Call, Method},
};

const RESOLVE: &str = include_str!("resolve.graphql");
/// How often a review is sent into a server error or a rate limit.
const MAX_FAILURES: u32 = 3;
/// When to look for a review whose `POST` got no answer, in pauses. GitHub works on a request
/// for ten seconds at most.
const LOOKS: [u32; 2] = [2, 10];

struct Sender<'a> {
    pull_request: &'a PullRequest,
    planner: Planner<'a>,
    head: CommitId,
    done: Published,
}

/// What a 422 on a review was about. GitHub's wording varies, so only a few words are matched.
#[derive(PartialEq)]
enum Objection {
    OwnPullRequest,
    Pending,
    TooLong,
    /// An anchor, or anything else that a plainer review may get past.
    Other,
}

pub(super) async fn send<'a>(
    pull_request: &'a PullRequest,
    planner: Planner<'a>,
) -> Result<Published, Error> {
    let plan = planner.plan(Form::default())?;
    let head = planner.outcome.scope.head.as_ref().unwrap_or(&planner.position.head).clone();
    let mut sender = Sender { pull_request, planner, head, done: Published::default() };
    if plan.review.is_some()
        && let Err(error) = sender.post_review().await
    {
        // Otherwise an earlier success on this commit would stand. The first error says more.
        if let Some(check_run) = plan.check_run {
            let title = "The review could not be posted".into();
            let _ = sender
                .create_check_run(&CheckRun { conclusion: "failure", title, ..check_run })
                .await;
        }
        return Err(error);
    }
    if let Some(check_run) = &plan.check_run {
        sender.create_check_run(check_run).await?;
    }
    for id in plan.dismiss {
        sender.dismiss(id).await;
    }
    for id in &plan.resolve {
        if let Err(error) = pull_request.api.graphql::<Value>(RESOLVE, json!({ "id": id })).await {
            sender
                .done
                .warnings
                .push(format!("threads were not resolved, which takes `contents: write`: {error}"));
            break;
        }
        sender.done.resolved += 1;
    }
    Ok(sender.done)
}

impl Sender<'_> {
    async fn post_review(&mut self) -> Result<(), Error> {
        let pacing = self.pull_request.api.pacing();
        let (mut form, mut failures, mut may_discard) = (Form::default(), 0, true);
        while let Some(draft) = self.planner.review(form) {
            let error = match self.post(&draft).await {
                Ok(id) => {
                    self.done.review = Some(id);
                    break;
                }
                Err(error) => error,
            };
            let objection = Objection::of(&error);
            let is_unanswered = matches!(error, Error::Unavailable(_) | Error::Unexpected(_));
            if objection.is_none() && !is_unanswered {
                failures += 1;
                sleep(
                    pacing
                        .wait(&error, failures)
                        .filter(|_| failures < MAX_FAILURES)
                        .ok_or(error.clone())?,
                )
                .await;
            }
            if let Some(id) =
                self.look_for_review(if is_unanswered { &LOOKS } else { &[1] }).await?
            {
                self.done.review = Some(id);
                // GitHub has been seen to keep the body of a review whose comments it refused.
                return if objection.is_some() {
                    self.move_comments_into_body(id, form).await
                } else {
                    Ok(())
                };
            }
            match objection {
                None if is_unanswered => {
                    failures += 1;
                    if failures == MAX_FAILURES {
                        return Err(error);
                    }
                    // Many comments at once can be what GitHub chokes on.
                    form.inline &= failures + 1 < MAX_FAILURES;
                }
                None => {}
                Some(Objection::Pending) if std::mem::take(&mut may_discard) => {
                    self.discard_pending().await?
                }
                Some(Objection::Pending) => return Err(Error::PendingReview),
                Some(Objection::OwnPullRequest) if draft.requests_changes => {
                    form.may_block = false;
                    self.warn("an account cannot request changes on its own pull request, so the review comments");
                }
                Some(Objection::TooLong) if form.max_bytes > MAX_BODY_BYTES / 8 => {
                    form.max_bytes /= 2
                }
                Some(_) if !draft.comments.is_empty() => {
                    form.inline = false;
                    self.warn(&format!(
                        "the findings are in the review's body, not inline: {error}"
                    ));
                }
                Some(_) => return Err(error),
            }
        }
        Ok(())
    }

    async fn post(&self, draft: &ReviewDraft) -> Result<u64, Error> {
        #[derive(Deserialize)]
        struct Created {
            id: u64,
        }
        let comments: Vec<_> = draft.comments.iter().map(comment_json).collect();
        let body = json!({ "commit_id": self.head, "event": draft.event(), "body": draft.body, "comments": comments });
        let call = self.write(Method::POST, "", body).once();
        Ok(self.pull_request.api.send(&call).await?.json::<Created>()?.id)
    }

    /// Reads the pull request again after each of `pauses`, until our review is there. If it is
    /// not, the outcome must still be fit to post.
    async fn look_for_review(&mut self, pauses: &[u32]) -> Result<Option<u64>, Error> {
        let api = &self.pull_request.api;
        for &pause in pauses {
            sleep(api.pacing().pause.saturating_mul(pause)).await;
            self.planner.history = History::fetch(api, self.pull_request.id.number()).await?;
            if let Some(review) = self.planner.posted() {
                return Ok(Some(review.id));
            }
        }
        let position = self.pull_request.position(&mut self.planner.history).await?;
        match position.drift(Some(&self.head), Some(&self.planner.position.base_name)) {
            moved if moved.is_empty() => Ok(None),
            moved => Err(Error::Moved(moved)),
        }
    }

    async fn move_comments_into_body(&mut self, id: u64, form: Form) -> Result<(), Error> {
        // The record must be what it would have been without the review that now holds it.
        self.planner.history.reviews.retain(|review| review.id != id);
        let Some(draft) = self.planner.review(Form { inline: false, ..form }) else {
            return Ok(());
        };
        let call = self.write(Method::PUT, &format!("/{id}"), json!({ "body": draft.body }));
        self.pull_request.api.send(&call).await.map(drop)
    }

    /// A pending review without our marker may be a person's draft.
    async fn discard_pending(&self) -> Result<(), Error> {
        let mut ours = self.planner.history.reviews.iter();
        let id = ours
            .find(|review| review.is_pending() && review.record.is_ok())
            .ok_or(Error::PendingReview)?
            .id;
        let api = &self.pull_request.api;
        match api
            .send(&Call::delete(
                api.url(&format!("pulls/{}/reviews/{id}", self.pull_request.id.number())),
            ))
            .await
        {
            Err(error) if !error.has_status(404) => Err(error),
            _ => Ok(()),
        }
    }

    /// The newest run of a name is the one that counts, so a repeat does no harm.
    async fn create_check_run(&self, run: &CheckRun) -> Result<(), Error> {
        let body = json!({
            "name": run.name, "head_sha": self.head, "status": "completed", "conclusion": run.conclusion,
            "output": { "title": run.title, "summary": run.summary },
        });
        let api = &self.pull_request.api;
        api.send(&Call::with_body(Method::POST, api.url("check-runs"), body).writing())
            .await
            .map(drop)
    }

    async fn dismiss(&mut self, id: u64) {
        let body = json!({ "message": format!("A later review passed {}.", self.head.short()) });
        match self
            .pull_request
            .api
            .send(&self.write(Method::PUT, &format!("/{id}/dismissals"), body))
            .await
        {
            Ok(_) => self.done.dismissed += 1,
            Err(error) => self.warn(&format!(
                "our earlier request for changes, review {id}, was not dismissed: {error}"
            )),
        }
    }

    fn write(&self, method: Method, below_reviews: &str, body: Value) -> Call {
        let PullRequest { api, id, .. } = self.pull_request;
        Call::with_body(
            method,
            api.url(&format!("pulls/{}/reviews{below_reviews}", id.number())),
            body,
        )
        .writing()
    }

    fn warn(&mut self, warning: &str) {
        self.done.warnings.push(warning.into());
    }
}

impl Objection {
    fn of(error: &Error) -> Option<Self> {
        let Error::Refused { status: 422, message } = error else { return None };
        let message = message.to_ascii_lowercase();
        let known = [
            ("your own pull", Self::OwnPullRequest),
            ("pending review", Self::Pending),
            ("too long", Self::TooLong),
        ];
        Some(
            known
                .into_iter()
                .find(|(words, _)| message.contains(words))
                .map_or(Self::Other, |(_, found)| found),
        )
    }
}

fn comment_json(comment: &InlineComment) -> Value {
    let side = if comment.side == Side::Old { "LEFT" } else { "RIGHT" };
    let mut json = json!({ "path": comment.path.to_string_lossy(), "side": side, "line": comment.line, "body": comment.body });
    if let Some(start) = comment.start_line {
        (json["start_line"], json["start_side"]) = (start.into(), side.into());
    }
    json
}

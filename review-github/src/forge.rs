//! A pull request as a [`Forge`].

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use review_core::{
    Outcome, Timer,
    change::{CommitId, Side},
    ledger::{History, Position},
    publish::{
        self, Anchors, CheckRun, Forge, ForgeError, ForgeErrorKind, InlineComment, Limits, Plan,
        PublishOptions, Published, ReviewDraft,
    },
};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    Error, PullRequest, history,
    transport::{Call, Method},
};

const REPLY: &str = include_str!("reply.graphql");
const RESOLVE: &str = include_str!("resolve.graphql");

impl PullRequest {
    /// What [`publish`](Self::publish) would write. This only reads.
    pub async fn plan(&self, outcome: &Outcome, options: &PublishOptions) -> Result<Plan, Error> {
        Ok(publish::plan(self, outcome, options).await?)
    }

    /// Posts `outcome`, which may have been stored or made elsewhere, as at most one review.
    ///
    /// It is safe to call again after any failure, and then does only what is left. GitHub has
    /// no idempotency key, so calls for the same pull request must not overlap.
    pub async fn publish(
        &self,
        outcome: &Outcome,
        options: &PublishOptions,
    ) -> Result<Published, Error> {
        Ok(publish::publish(self, &TokioClock(Instant::now()), outcome, options).await?)
    }

    fn write(&self, method: Method, below_reviews: &str, body: Value) -> Call {
        let url = self.api.url(&format!("pulls/{}/reviews{below_reviews}", self.id.number()));
        Call::with_body(method, url, body).writing()
    }

    async fn send(&self, call: Call) -> Result<(), ForgeError> {
        Ok(self.api.send(&call).await.map(drop)?)
    }
}

#[async_trait]
impl Forge for PullRequest {
    fn limits(&self) -> Limits {
        let (mut limits, pacing) = (Limits::default(), self.api.pacing());
        (limits.pause, limits.patience) = (pacing.pause, pacing.patience);
        limits.name = "GitHub";
        limits
    }

    async fn history(&self) -> Result<History, ForgeError> {
        Ok(history::fetch(&self.api, self.id.number()).await?)
    }

    async fn position(&self) -> Result<Position, ForgeError> {
        Ok(self.pull().await?.position())
    }

    async fn can_write(&self, login: &str) -> Result<bool, ForgeError> {
        Ok(self.api.can_write(login).await?)
    }

    async fn anchors(&self, position: &Position) -> Result<Arc<Anchors>, ForgeError> {
        Ok(self.anchors_at(position).await?)
    }

    async fn post_review(&self, head: &CommitId, review: &ReviewDraft) -> Result<u64, ForgeError> {
        #[derive(Deserialize)]
        struct Created {
            id: u64,
        }
        let comments: Vec<_> = review.comments.iter().map(comment_json).collect();
        let event = if review.requests_changes { "REQUEST_CHANGES" } else { "COMMENT" };
        let body =
            json!({ "commit_id": head, "event": event, "body": review.body, "comments": comments });
        Ok(self.api.send(&self.write(Method::POST, "", body).once()).await?.json::<Created>()?.id)
    }

    async fn edit_review(&self, id: u64, body: &str) -> Result<(), ForgeError> {
        self.send(self.write(Method::PUT, &format!("/{id}"), json!({ "body": body }))).await
    }

    async fn discard_review(&self, id: u64) -> Result<(), ForgeError> {
        let url = self.api.url(&format!("pulls/{}/reviews/{id}", self.id.number()));
        match self.api.send(&Call::delete(url)).await {
            Err(error) if !error.has_status(404) => Err(error.into()),
            _ => Ok(()),
        }
    }

    async fn withdraw_review(&self, id: u64, reason: &str) -> Result<(), ForgeError> {
        self.send(self.write(
            Method::PUT,
            &format!("/{id}/dismissals"),
            json!({ "message": reason }),
        ))
        .await
    }

    async fn report_check(&self, head: &CommitId, check: &CheckRun) -> Result<(), ForgeError> {
        let body = json!({
            "name": check.name, "head_sha": head, "status": "completed", "conclusion": check.conclusion,
            "output": { "title": check.title, "summary": check.summary },
        });
        self.send(Call::with_body(Method::POST, self.api.url("check-runs"), body).writing()).await
    }

    async fn reply(&self, thread: Option<&str>, body: &str) -> Result<(), ForgeError> {
        let Some(id) = thread else {
            let url = self.api.url(&format!("issues/{}/comments", self.id.number()));
            let call = Call::with_body(Method::POST, url, json!({ "body": body }));
            return self.send(call.writing().once()).await;
        };
        let call = self.api.operation(REPLY, json!({ "id": id, "body": body }));
        Ok(self.api.data::<Value>(&call.writing().once()).await.map(drop)?)
    }

    async fn resolve_thread(&self, id: &str) -> Result<(), ForgeError> {
        let call = self.api.operation(RESOLVE, json!({ "id": id })).writing();
        let resolved = self.api.data::<Value>(&call).await;
        resolved.map(drop).map_err(|error| {
            ForgeError::new(
                ForgeErrorKind::Refused,
                format!("that takes `contents: write`: {error}"),
            )
        })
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

struct TokioClock(Instant);

#[async_trait]
impl Timer for TokioClock {
    fn now(&self) -> Duration {
        self.0.elapsed()
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

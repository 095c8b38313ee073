//! A pull request as a [`Source`] and a [`Forge`], over any adapter.

use std::{
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use async_trait::async_trait;
use review_core::{
    change::{CommitId, Content, Diff},
    ledger::{History, Position},
    publish::{self, Anchors, CheckRun, Forge, ForgeError, ForgeErrorKind, Limits, ReviewDraft},
    source::Change,
    source::{Source, SourceError},
    workspace::Mismatch,
};

use super::{
    Kind, TreeCache,
    adapter::{Adapter, Pull, State},
    api::{Api, Error},
    snapshot::{Fetched, Files},
};
use crate::git::fetch::Wanted;

/// In a very large change, a larger file gets no inline comment.
const MAX_COMMENTED_BYTES: u64 = 2 << 20;

/// A pull request or merge request: the [`Source`] of a review, and the [`Forge`] that its outcome
/// is [published](review_core::publish::publish) on. Clones share what has been fetched.
#[derive(Clone)]
pub struct PullRequest {
    api: Arc<Api>,
    adapter: Arc<dyn Adapter>,
    cache: TreeCache,
    reviews_drafts: bool,
    last: Arc<Mutex<Option<Change>>>,
}

impl PullRequest {
    pub(super) fn new(api: Api, cache: TreeCache) -> Self {
        let api = Arc::new(api);
        let adapter: Arc<dyn Adapter> = match api.site.kind {
            #[cfg(feature = "gitlab")]
            Kind::Gitlab => Arc::new(super::gitlab::Gitlab::new(Arc::clone(&api))),
            #[cfg(feature = "gitea")]
            Kind::Gitea => Arc::new(super::gitea::Gitea::new(Arc::clone(&api))),
        };
        Self { api, adapter, cache, reviews_drafts: false, last: Arc::default() }
    }

    /// Does not skip a draft. Use it where nothing runs again when a draft is marked as ready,
    /// so that the skip would stand as a pass.
    #[must_use]
    pub fn even_as_a_draft(self) -> Self {
        Self { reviews_drafts: true, ..self }
    }

    async fn pull(&self) -> Result<Pull, Error> {
        let mut pull = self.adapter.pull().await?;
        if self.reviews_drafts && pull.state == State::Draft {
            pull.state = State::Open;
        }
        Ok(pull)
    }

    async fn take(&self) -> Result<Change, SourceError> {
        let pull = self.pull().await.map_err(|error| match error.status() {
            Some(404) => SourceError::Precondition(format!(
                "{self} does not exist, or these credentials cannot see it"
            )),
            Some(300..=403) => SourceError::Precondition(format!("cannot read {self}: {error}")),
            _ => reading("the pull request", &error),
        })?;
        let mut change = self.code(&pull).await?;
        publish::recall(self, &mut change).await?;
        change.skip = match pull.state {
            State::Open => None,
            State::Draft => Some("the pull request is a draft".into()),
            State::Closed | State::Merged => Some("the pull request is closed".into()),
        };
        change.repository = Some(self.api.repository.to_ascii_lowercase());
        (change.title, change.description) = (Some(pull.title), pull.description);
        (change.author, change.labels) = (pull.author, pull.labels);
        Ok(change)
    }

    /// The commits and the diff.
    async fn code(&self, pull: &Pull) -> Result<Change, SourceError> {
        let tip =
            self.adapter.tip(pull).await.map_err(|error| reading("the base branch", &error))?;
        // Once merged, the head is part of the base branch, and would be its own merge base.
        let tip = tip.filter(|_| pull.state != State::Merged);
        let is_over = matches!(pull.state, State::Closed | State::Merged);
        let base = tip.as_ref().or(pull.parted_at.as_ref().filter(|_| is_over));
        let base = base.ok_or(SourceError::Unavailable("the base branch is gone".into()))?;

        let (wanted, remote) = (Wanted::Range { base, head: &pull.head }, self.api.remote());
        let mut held = self.cache.hold(wanted, async { Ok(remote.clone()) }).await;
        // A fork's commit reaches the base repository a moment after its push.
        for pauses in [1, 4] {
            if held.is_err() {
                tokio::time::sleep(self.api.site.pause * pauses).await;
                held = self.cache.hold(wanted, async { Ok(remote.clone()) }).await;
            }
        }
        let held = held?;
        let source = held.repository.commits().base(base.as_str()).head(pull.head.as_str()).quiet();
        let mut change = source.capture().await?;

        let fetched = Fetched { held, cache: self.cache.clone(), remote };
        change.snapshot = Arc::new(Files::new(fetched, change.snapshot));
        change.base_name = Some(pull.base_name.clone());
        change.head_name = Some(pull.head_name.clone());
        change.degraded.extend(tip.is_none().then(|| {
            "the pull request is over, so guidance comes from where it left its base".into()
        }));
        *self.last.lock().unwrap_or_else(PoisonError::into_inner) = Some(change.clone());
        Ok(change)
    }

    /// The diff at `head`, as far as it can take comments. It is empty if the head has moved on.
    async fn diff(&self, head: &CommitId) -> Result<Diff, ForgeError> {
        let failed = |error: SourceError| ForgeError::new(ForgeErrorKind::Unreachable, error);
        let is_at_head = |change: &Change| change.pins.head.as_ref() == Some(head);
        let last = self.last.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let change = match last.filter(is_at_head) {
            Some(change) => change,
            None => self.code(&self.pull().await?).await.map_err(failed)?,
        };
        let mut files = Vec::new();
        for file in change.diff.files().iter().filter(|_| is_at_head(&change)) {
            files.push(match file.content() {
                Content::Deferred { bytes, .. } if *bytes <= MAX_COMMENTED_BYTES => {
                    change.snapshot.compare(file).await.map_err(failed)?
                }
                _ => file.clone(),
            });
        }
        Ok(Diff::new(files))
    }
}

#[async_trait]
impl Source for PullRequest {
    async fn capture(&self) -> Result<Change, SourceError> {
        self.take().await
    }

    async fn drift(&self, captured: &Change) -> Result<Vec<Mismatch>, SourceError> {
        let pull = self.pull().await.map_err(|error| reading("the pull request again", &error))?;
        Ok(pull.position().drift(captured.pins.head.as_ref(), captured.base_name.as_deref()))
    }
}

#[async_trait]
impl Forge for PullRequest {
    fn limits(&self) -> Limits {
        let (mut limits, site) = (self.adapter.limits(), &self.api.site);
        (limits.name, limits.pause) = (site.kind.dialect().name, site.pause);
        limits
    }

    async fn history(&self) -> Result<History, ForgeError> {
        let mut history = History::default();
        match self.api.site.token {
            Some(_) => history = self.adapter.history().await?,
            None => {
                history.failure = Some("without a token, nothing can be told to be ours".into())
            }
        }
        let pull = self.pull().await?;
        (history.position, history.author) = (Some(pull.position()), pull.author);
        Ok(history)
    }

    async fn position(&self) -> Result<Position, ForgeError> {
        Ok(self.pull().await?.position())
    }

    async fn can_write(&self, login: &str) -> Result<bool, ForgeError> {
        Ok(self.adapter.can_write(login).await?)
    }

    async fn anchors(&self, position: &Position) -> Result<Arc<Anchors>, ForgeError> {
        let mut anchors = Anchors::default();
        for file in self.diff(&position.head).await?.files() {
            anchors.insert(file.path().clone(), file.hunks());
        }
        Ok(anchors.into())
    }

    async fn post_review(&self, head: &CommitId, review: &ReviewDraft) -> Result<u64, ForgeError> {
        let diff =
            if review.comments.is_empty() { Diff::default() } else { self.diff(head).await? };
        Ok(self.adapter.post_review(head, review, &diff).await?)
    }

    async fn edit_review(&self, id: u64, body: &str) -> Result<(), ForgeError> {
        Ok(self.adapter.edit_review(id, body).await?)
    }

    async fn discard_review(&self, id: u64) -> Result<(), ForgeError> {
        Ok(self.adapter.discard_review(id).await?)
    }

    async fn withdraw_review(&self, id: u64, reason: &str) -> Result<(), ForgeError> {
        Ok(self.adapter.withdraw_review(id, reason).await?)
    }

    async fn report_check(&self, head: &CommitId, check: &CheckRun) -> Result<(), ForgeError> {
        Ok(self.adapter.report_check(head, check).await?)
    }

    async fn resolve_thread(&self, id: &str) -> Result<(), ForgeError> {
        Ok(self.adapter.resolve_thread(id).await?)
    }

    async fn reply(&self, thread: Option<&str>, body: &str) -> Result<(), ForgeError> {
        Ok(self.adapter.reply(thread, body).await?)
    }
}

/// Its short name, such as `acme/shop!7`.
impl fmt::Display for PullRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Api { site, repository, number, .. } = &*self.api;
        write!(f, "{repository}{}{number}", site.kind.dialect().sign)
    }
}

impl fmt::Debug for PullRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PullRequest({self})")
    }
}

fn reading(what: &str, error: &Error) -> SourceError {
    SourceError::Unavailable(format!("cannot read {what}: {error}"))
}

//! What a forge's adapter maps: metadata, comments and a status.

use async_trait::async_trait;
use review_core::{
    change::{CommitId, Diff},
    ledger::{History, Position},
    publish::{CheckRun, Limits, ReviewDraft},
};

use super::api::{Error, Result};

/// The methods that [`Forge`](review_core::publish::Forge) has too mean what they do there. Those
/// with a default are called only if the limits or the history offer them.
#[async_trait]
pub(super) trait Adapter: Send + Sync {
    fn limits(&self) -> Limits;

    async fn pull(&self) -> Result<Pull>;

    /// Where the base branch of `pull` is now. `None` if it is gone.
    async fn tip(&self, pull: &Pull) -> Result<Option<CommitId>> {
        Ok(pull.tip.clone())
    }

    /// It is called only with a token, and need not say what [`pull`](Self::pull) does.
    async fn history(&self) -> Result<History>;

    async fn can_write(&self, login: &str) -> Result<bool>;

    /// `diff` has each line that is commented on.
    async fn post_review(&self, head: &CommitId, review: &ReviewDraft, diff: &Diff) -> Result<u64>;

    async fn report_check(&self, head: &CommitId, check: &CheckRun) -> Result<()>;

    async fn reply(&self, thread: Option<&str>, body: &str) -> Result<()>;

    async fn edit_review(&self, _id: u64, _body: &str) -> Result<()> {
        Err(UNSUPPORTED)
    }

    async fn discard_review(&self, _id: u64) -> Result<()> {
        Err(UNSUPPORTED)
    }

    async fn withdraw_review(&self, _id: u64, _reason: &str) -> Result<()> {
        Err(UNSUPPORTED)
    }

    async fn resolve_thread(&self, _id: &str) -> Result<()> {
        Err(UNSUPPORTED)
    }
}

const UNSUPPORTED: Error = Error::refused("this forge cannot do that");

/// A pull request's metadata.
pub(super) struct Pull {
    pub(super) state: State,
    pub(super) head: CommitId,
    pub(super) head_name: String,
    pub(super) base_name: String,
    /// Where the base branch is now, if the same reply says.
    pub(super) tip: Option<CommitId>,
    /// The merge base, as the forge last worked it out.
    pub(super) parted_at: Option<CommitId>,
    pub(super) title: String,
    pub(super) description: Option<String>,
    pub(super) author: Option<String>,
    pub(super) labels: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum State {
    Open,
    Draft,
    Closed,
    Merged,
}

impl Pull {
    pub(super) fn position(&self) -> Position {
        let mut position = Position::new(self.head.clone(), &self.base_name);
        position.is_ready = self.state == State::Open;
        position
    }
}

//! Implements [`Source`] for every [`Forge`], so that all forges share the same rules for reading a pull
//! request.

use async_trait::async_trait;

use super::{Forge, ForgeErrorKind, Pull, issues::load_issues, load::load_ledger};
use crate::{
    change::CommitId,
    ledger::PullState,
    source::{Change, Source, SourceError},
    workspace::Mismatch,
};

#[async_trait]
impl<F: Forge> Source for F {
    async fn capture(&self) -> Result<Change, SourceError> {
        let pull = self.pull().await.map_err(|error| match error.kind() {
            ForgeErrorKind::NotFound => SourceError::Precondition(format!(
                "{} does not exist, or these credentials cannot see it",
                self.name()
            )),
            ForgeErrorKind::Refused | ForgeErrorKind::Invalid => {
                SourceError::Precondition(format!("cannot read {}: {error}", self.name()))
            }
            _ => error.to_source_error("the pull request"),
        })?;
        let (trusted, degraded) = trusted_commit(self, &pull).await?;
        let mut change = self.code(&pull, &trusted).await?;
        change.degraded.extend(degraded.map(String::from));
        change.skip = match pull.position.state {
            PullState::Open => None,
            PullState::Draft => Some("the pull request is a draft".into()),
            PullState::Closed | PullState::Merged => Some("the pull request is closed".into()),
        };
        change.repository = pull.repository.as_ref().map(|name| name.to_ascii_lowercase());
        change.base_name = Some(pull.position.base_name.clone());
        let history =
            self.history().await.map_err(|error| error.to_source_error("our earlier reviews"))?;
        load_ledger(self, &history, &mut change).await?;
        load_issues(self, &pull, &history.comments, &mut change).await;
        change.threads = history.threads.into_iter().map(|thread| thread.shown).collect();
        change.head_name = pull.head_name;
        (change.title, change.description) = (pull.title, pull.description);
        (change.author, change.labels) = (pull.author, pull.labels);
        change.is_from_a_fork = Some(pull.is_from_a_fork);
        Ok(change)
    }

    async fn drift(&self, captured: &Change) -> Result<Vec<Mismatch>, SourceError> {
        let position = self.position().await;
        let position = position.map_err(|error| error.to_source_error("the pull request again"))?;
        Ok(position.drift(captured.pins.head.as_ref(), captured.base_name.as_deref()))
    }
}

/// Returns the trusted commit. The guidance is read from this commit, and the head is compared with it. This
/// is normally the tip of the base branch. If it is another commit, a sentence that explains why is also
/// returned, for the report.
async fn trusted_commit(
    forge: &dyn Forge,
    Pull { position, old_base, .. }: &Pull,
) -> Result<(CommitId, Option<&'static str>), SourceError> {
    // After a merge the base branch contains the head, so the diff would be empty and the change
    // would supply its own guidance.
    if position.state == PullState::Merged {
        let unknown = SourceError::Unavailable("the merged pull request's base is unknown".into());
        let why = "the pull request is merged, so guidance comes from its old base";
        return Ok((old_base.clone().ok_or(unknown)?, Some(why)));
    }
    let tip = forge.branch_tip(&position.base_name).await;
    match (tip.map_err(|error| error.to_source_error("the base branch"))?, old_base) {
        (Some(tip), _) => Ok((tip, None)),
        (None, Some(old_base)) if position.state == PullState::Closed => {
            let why = "the base branch is gone, so guidance comes from the pull request's old base";
            Ok((old_base.clone(), Some(why)))
        }
        (None, _) => Err(SourceError::Unavailable("the base branch is gone".into())),
    }
}

//! A pull request as a [`Source`].

mod changes;
mod commits;
mod patch;
mod snapshot;

use std::{
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use async_trait::async_trait;
use commits::Commits;
use patch::Patch;
use reqwest::Url;
use review_core::{
    change::{Commit, CommitId, Pins},
    ledger::Position,
    publish::{self, Anchors},
    source::Change,
    source::{Source, SourceError},
    workspace::Mismatch,
};
use snapshot::Files;

use crate::{Error, PullRequestId, auth, client::Api, wire};

/// A pull request: the [`Source`] of a review, and where its outcome is
/// [published](Self::publish). It needs no clone.
///
/// Review one clone of it and publish on another; they share what has been fetched.
#[derive(Clone)]
pub struct PullRequest {
    pub(crate) api: Api,
    pub(crate) id: PullRequestId,
    captured: Arc<Mutex<Option<Captured>>>,
}

/// How git can fetch from a pull request's base repository.
#[derive(Clone)]
#[non_exhaustive]
pub struct Remote {
    /// The base repository's `clone_url`.
    pub url: String,
    /// The value for `http.extraHeader`. It holds the token, so keep it out of arguments and files.
    pub header: Option<String>,
}

/// What the last capture learnt that later calls would otherwise fetch again.
#[derive(Clone)]
struct Captured {
    head: CommitId,
    base_name: String,
    anchors: Arc<Anchors>,
    clone_url: Option<String>,
}

impl PullRequest {
    pub(crate) fn new(api: Api, id: PullRequestId) -> Self {
        Self { api, id, captured: Arc::default() }
    }

    /// Its name.
    pub fn id(&self) -> &PullRequestId {
        &self.id
    }

    /// Where git finds `refs/pull/N/head`, even after a fork is deleted.
    pub async fn remote(&self) -> Result<Remote, Error> {
        let url = match self.captured() {
            Some(captured) => captured.clone_url,
            None => self.pull().await?.base.repo.and_then(|repository| repository.clone_url),
        };
        let url =
            url.ok_or_else(|| Error::Unexpected("the repository has no `clone_url`".into()))?;
        let header = match Url::parse(&url) {
            Ok(parsed) if self.api.is_own_site(&parsed) => {
                self.api.bearer().await?.as_ref().map(auth::git_header)
            }
            // A server on this machine may keep its repositories in a folder.
            Ok(parsed) if self.api.is_local() && parsed.scheme() == "file" => None,
            Err(_) if self.api.is_local() && url.starts_with('/') => None,
            _ => {
                return Err(Error::Unexpected(
                    "the repository's `clone_url` is on another site".into(),
                ));
            }
        };
        Ok(Remote { url, header })
    }

    pub(crate) async fn pull(&self) -> Result<wire::Pull, Error> {
        self.api.get(&format!("pulls/{}", self.id.number())).await
    }

    /// Where comments can go while the pull request is at `position`.
    pub(crate) async fn anchors_at(&self, position: &Position) -> Result<Arc<Anchors>, Error> {
        match self
            .captured()
            .filter(|was| was.head == position.head && was.base_name == position.base_name)
        {
            Some(captured) => Ok(captured.anchors),
            None => Ok(Arc::new(Patch::fetch(&self.api, self.id.number()).await?.anchors())),
        }
    }

    fn captured(&self) -> Option<Captured> {
        self.captured.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The commits and the diff.
    async fn read_code(&self, pull: &wire::Pull) -> Result<Change, SourceError> {
        let (api, head, mut degraded) = (&self.api, &pull.head.sha, Vec::new());
        let trusted = match api.tip(&pull.base.name).await {
            Err(error) if error.has_status(404) && pull.skip().is_some() => {
                degraded.push(
                    "the base branch is gone, so guidance comes from where it last stood".into(),
                );
                pull.base.sha.clone()
            }
            tip => tip.map_err(|error| error.reading("the base branch"))?,
        };
        // A merged one is compared with its old base, or its head would be its own merge base.
        let base = if pull.merged { &pull.base.sha } else { &trusted };
        let pages = api.pages::<wire::Comparison>(&format!("compare/{base}...{head}")).await;
        let pages = pages.map_err(|error| error.reading("the merge base"))?;
        let merge_base = pages[0].merge_base_commit.sha.clone();

        let patch =
            Patch::fetch(api, self.id.number()).await.map_err(|error| error.reading("the diff"))?;
        *self.captured.lock().unwrap_or_else(PoisonError::into_inner) = Some(Captured {
            head: head.clone(),
            base_name: pull.base.name.clone(),
            anchors: Arc::new(patch.anchors()),
            clone_url: pull.base.repo.as_ref().and_then(|repository| repository.clone_url.clone()),
        });
        let commits = Commits::new(api.clone(), &pages);
        let files =
            Files::new(api.clone(), trusted.clone(), merge_base.clone(), head.clone(), commits);
        let changes = changes::assemble(&files, patch, &pages[0].files, pull.changed_files).await?;

        let mut change = Change::new(
            Pins::new(trusted, merge_base, head.clone()),
            changes.diff,
            Arc::new(files),
        );
        let commits = pages.into_iter().flat_map(|page| page.commits).rev();
        change.commits =
            commits.map(|commit| Commit::new(commit.sha, commit.commit.message)).collect();
        (change.unlisted_files, change.degraded) = (changes.unlisted, degraded);
        Ok(change)
    }
}

#[async_trait]
impl Source for PullRequest {
    async fn capture(&self) -> Result<Change, SourceError> {
        let pull = self.pull().await.map_err(|error| match error {
            Error::Refused { status: 404, .. } => SourceError::Precondition(format!(
                "{} does not exist, or these credentials cannot see it",
                self.id
            )),
            Error::Refused { .. } | Error::BadCredentials(_) => {
                SourceError::Precondition(format!("cannot read {}: {error}", self.id))
            }
            _ => error.reading("the pull request"),
        })?;
        let mut change = self.read_code(&pull).await?;
        publish::recall(self, &mut change).await?;
        change.skip = pull.skip().map(str::to_owned);
        change.repository = Some(self.id.repository().to_string().to_ascii_lowercase());
        (change.base_name, change.head_name) = (Some(pull.base.name), Some(pull.head.name));
        (change.title, change.description) = (Some(pull.title), pull.body);
        change.author = pull.user.map(|user| user.login);
        change.labels = pull.labels.into_iter().map(|label| label.name).collect();
        Ok(change)
    }

    async fn drift(&self, captured: &Change) -> Result<Vec<Mismatch>, SourceError> {
        let pull = self.pull().await.map_err(|error| error.reading("the pull request again"))?;
        Ok(pull.position().drift(captured.pins.head.as_ref(), captured.base_name.as_deref()))
    }
}

impl fmt::Debug for PullRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PullRequest({})", self.id)
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote").field("url", &self.url).finish_non_exhaustive()
    }
}

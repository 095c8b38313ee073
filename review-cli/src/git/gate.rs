//! Prepares a gate review, the strict review by several specialist reviewers. It requires a clean work tree,
//! and a base that is neither guessed nor out of date.

use std::sync::Arc;

use gix::{ObjectId, bstr::ByteSlice};
use review_core::{
    change::CommitId,
    source::SourceError::{self, Precondition},
};

use super::{
    Escalation, GitSource, Repository, Result, base::Base, escalation::retry_denial,
    ids::object_id, program::Failure, summarize_paths, unreadable, worker::Worker,
};

/// Advice that is appended to the error when `origin` cannot be reached.
const OFFLINE_HINT: &str = "a commit id as the base needs no network";
/// The limitation that is reported when the base is `GateBase::DefaultBranch`.
const NO_PULL_REQUEST: &str = "no PR base, fell back to default branch";

/// Specifies the base of a gate review, the strict review of commits by several specialist reviewers. Pass it
/// to [`Repository::gate`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GateBase {
    /// A commit id or a branch name. A commit id needs no network, but a branch is fetched from `origin`.
    Named(String),
    /// The current default branch of `origin`. Because this is a fallback, the report lists it as a
    /// limitation. The review can still pass.
    DefaultBranch,
    /// The branch that an open pull request is to be merged into.
    PullRequest {
        /// The branch's name on `origin`.
        branch: String,
        /// The branch's tip as the forge reports it. The fetched tip must be the same commit.
        tip: CommitId,
    },
}

impl Repository {
    /// Checks that nothing is uncommitted, resolves `base` to a commit, and returns a source for the commits
    /// since that base.
    ///
    /// If `HEAD` later moves or the work tree stops being clean, the source's `drift` method reports that. If
    /// a sandbox or the network denies the fetch of the base branch, the fetch is retried once through
    /// `escalation`. Every error is a [`SourceError::Precondition`].
    pub async fn gate(
        &self,
        base: GateBase,
        escalation: Option<Arc<dyn Escalation>>,
    ) -> Result<GitSource> {
        self.require_clean().await?;
        let degraded =
            Vec::from_iter((base == GateBase::DefaultBranch).then(|| NO_PULL_REQUEST.into()));
        let origin = Origin { repository: self, escalation: escalation.as_deref() };
        let (name, tip) = origin.pin(base).await.map_err(into_precondition)?;
        Ok(self.gated(Base::new(name, tip), degraded))
    }

    /// Fails if any file is staged, edited or untracked. The error lists those files.
    pub async fn require_clean(&self) -> Result<()> {
        let paths = self.work(Worker::uncommitted_paths).await.map_err(into_precondition)?;
        if paths.is_empty() {
            return Ok(());
        }
        Err(Precondition(format!(
            "the work tree has uncommitted changes: {}. The gate covers only commits, so commit or stash them, \
             or review the work tree",
            summarize_paths(&paths, 50)
        )))
    }
}

/// Network access to the remote `origin`.
struct Origin<'a> {
    repository: &'a Repository,
    escalation: Option<&'a dyn Escalation>,
}

impl Origin<'_> {
    /// Resolves `base` to its name and its commit, fetching the branch if there is one.
    async fn pin(&self, base: GateBase) -> Result<(String, ObjectId)> {
        let (branch, reported) = match base {
            GateBase::Named(name) => {
                let id = name.clone();
                match self.repository.work(move |worker| worker.commit_by_id(&id)).await? {
                    Some(commit) => return Ok((name, commit)),
                    None => (name, None),
                }
            }
            GateBase::DefaultBranch => (self.default_branch().await?, None),
            GateBase::PullRequest { branch, tip } => (branch, Some(object_id(&tip))),
        };
        let fetched = self.fetch(&branch).await?;
        match reported {
            Some(reported) if reported != fetched => Err(Precondition(format!(
                "the pull request's base {branch} is at {reported}, but origin's {branch} is at {fetched}; \
                 try again if it just moved, or check that origin is the pull request's repository"
            ))),
            _ => Ok((branch, fetched)),
        }
    }

    /// Asks the remote for its default branch, because the local `origin/HEAD` may date from the initial
    /// clone.
    async fn default_branch(&self) -> Result<String> {
        let listing = self
            .run_git("find origin's default branch", &["ls-remote", "--symref", "origin", "HEAD"])
            .await?;
        let branch = listing
            .lines()
            .find_map(|line| line.strip_prefix(b"ref: refs/heads/")?.strip_suffix(b"\tHEAD"));
        let branch = branch.and_then(|name| name.to_str().ok()).map(String::from);
        branch.ok_or(Precondition("origin names no default branch; name a base".into()))
    }

    /// Fetches `branch` from `origin`, and returns its tip.
    async fn fetch(&self, branch: &str) -> Result<ObjectId> {
        let reference = format!("refs/heads/{branch}");
        if branch.starts_with(['-', '+'])
            || gix::validate::reference::branch_name(reference.as_str().into()).is_err()
        {
            return Err(Precondition(format!(
                "the base {branch:?} is neither a commit id nor a branch's name"
            )));
        }
        let arguments =
            ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "origin", &reference];
        self.run_git(&format!("fetch the branch {branch:?} from origin"), &arguments).await?;

        let branch = branch.to_owned();
        self.repository
            .work(move |worker| {
                // Look for this branch's line, because an editor that fetches in the background also writes
                // `FETCH_HEAD`.
                let fetched = fs_err::read(worker.repository.git_dir().join("FETCH_HEAD"))
                    .map_err(unreadable)?;
                let branch_label = format!("\tbranch '{branch}' of ");
                let id = fetched
                    .lines()
                    .find(|line| line.contains_str(&branch_label))
                    .and_then(|line| line.split_once_str("\t"));
                let (id, _) =
                    id.ok_or(Precondition("another fetch ran at the same time; try again".into()))?;
                worker.resolve("base", &id.to_str_lossy())
            })
            .await
    }

    /// Runs a `git` command that contacts `origin`, and returns its output. `purpose` is used in error
    /// messages.
    async fn run_git(&self, purpose: &str, arguments: &[&str]) -> Result<Vec<u8>> {
        if self.repository.origin_url().is_none() {
            return Err(Precondition(format!(
                "cannot {purpose}: there is no such remote; {OFFLINE_HINT}"
            )));
        }
        let (git, operation) =
            (self.repository.program().args(arguments), format!("git {}", arguments.join(" ")));
        retry_denial(self.escalation, &operation, || git.run(), Failure::is_denial).await.map_err(
            |failure| {
                let advice = match failure {
                    Failure::BadCredentials => {
                        "renew them until `git fetch origin` works without asking"
                    }
                    Failure::MissingRef => {
                        "give the branch's name as it is on origin, with no `origin/` before it"
                    }
                    _ => "run `git fetch origin` to see more",
                };
                Precondition(format!("cannot {purpose}: {failure}; {advice} ({OFFLINE_HINT})"))
            },
        )
    }
}

impl Worker {
    /// Resolves `name` as a full or abbreviated commit id. Returns `None` if `name` must be treated as a
    /// branch name.
    fn commit_by_id(&self, name: &str) -> Result<Option<ObjectId>> {
        if name.parse::<CommitId>().is_ok() {
            return self.resolve("base", name).map(Some);
        }
        let is_abbreviation = name.len() >= 7
            && name.bytes().all(|byte| byte.is_ascii_hexdigit())
            && ["refs", "refs/tags", "refs/heads", "refs/remotes", "refs/remotes/origin"]
                .iter()
                .all(|folder| self.tip(&format!("{folder}/{name}")).is_none());
        Ok(is_abbreviation.then(|| self.resolve("base", name).ok()).flatten())
    }
}

/// Converts any error to a `Precondition` error, which tells the caller that the review never started.
fn into_precondition(error: SourceError) -> SourceError {
    Precondition(error.to_string())
}

//! The gate's preconditions: a clean work tree, and a base that is neither guessed nor stale.

use std::sync::Arc;

use gix::{ObjectId, bstr::ByteSlice};
use review_core::{
    change::CommitId,
    source::SourceError::{self, Precondition},
};

use super::{
    Escalation, GitSource, Repository, Result, base::Base, escalation::retry_denial,
    ids::object_id, program::Failure, some_of, unreadable, worker::Worker,
};

const OFFLINE: &str = "a commit id as the base needs no network";
const NO_PULL_REQUEST: &str = "no PR base, fell back to default branch";

/// Where the gate's base comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum GateBase {
    /// A commit id, which needs no network, or a branch, which is fetched from `origin`.
    Named(String),
    /// The branch that `origin` now calls its default. The review reports degraded coverage.
    DefaultBranch,
    /// The branch that an open pull request is to be merged into.
    PullRequest {
        /// Its name on `origin`.
        branch: String,
        /// Its tip as the forge reports it, which the fetch must agree with.
        tip: CommitId,
    },
}

impl Repository {
    /// Checks that nothing is uncommitted, pins `base`, and gives the commits since then.
    ///
    /// The source drifts when `HEAD` moves or the work tree stops being clean. A fetch that a
    /// sandbox or the transport denies is tried once more through `escalation`. Every error is a
    /// [`SourceError::Precondition`].
    pub async fn gate(
        &self,
        base: GateBase,
        escalation: Option<Arc<dyn Escalation>>,
    ) -> Result<GitSource> {
        self.require_clean().await?;
        let degraded =
            Vec::from_iter((base == GateBase::DefaultBranch).then(|| NO_PULL_REQUEST.into()));
        let origin = Origin { repository: self, escalation: escalation.as_deref() };
        let (name, tip) = origin.pin(base).await.map_err(before_review)?;
        Ok(self.gated(Base::new(name, tip), degraded))
    }

    /// Fails, with the list, if anything is staged, edited or untracked.
    pub async fn require_clean(&self) -> Result<()> {
        let paths = self.work(Worker::uncommitted_paths).await.map_err(before_review)?;
        if paths.is_empty() {
            return Ok(());
        }
        Err(Precondition(format!(
            "the work tree has uncommitted changes: {}. The gate covers only commits, so commit or stash them, \
             or review the work tree",
            some_of(&paths, 50)
        )))
    }
}

struct Origin<'a> {
    repository: &'a Repository,
    escalation: Option<&'a dyn Escalation>,
}

impl Origin<'_> {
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

    /// Asks the remote: the local `origin/HEAD` is only as fresh as the clone.
    async fn default_branch(&self) -> Result<String> {
        let listing = self
            .ask("find origin's default branch", &["ls-remote", "--symref", "origin", "HEAD"])
            .await?;
        let branch = listing
            .lines()
            .find_map(|line| line.strip_prefix(b"ref: refs/heads/")?.strip_suffix(b"\tHEAD"));
        let branch = branch.and_then(|name| name.to_str().ok()).map(String::from);
        branch.ok_or(Precondition("origin names no default branch; name a base".into()))
    }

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
        self.ask(&format!("fetch the branch {branch:?} from origin"), &arguments).await?;

        let branch = branch.to_owned();
        self.repository
            .work(move |worker| {
                // An editor that fetches in the background writes this file too.
                let fetched = fs_err::read(worker.repository.git_dir().join("FETCH_HEAD"))
                    .map_err(unreadable)?;
                let ours = format!("\tbranch '{branch}' of ");
                let id = fetched
                    .lines()
                    .find(|line| line.contains_str(&ours))
                    .and_then(|line| line.split_once_str("\t"));
                let (id, _) =
                    id.ok_or(Precondition("another fetch ran at the same time; try again".into()))?;
                worker.resolve("base", &id.to_str_lossy())
            })
            .await
    }

    async fn ask(&self, purpose: &str, arguments: &[&str]) -> Result<Vec<u8>> {
        if self.repository.origin_url().is_none() {
            return Err(Precondition(format!(
                "cannot {purpose}: there is no such remote; {OFFLINE}"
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
                Precondition(format!("cannot {purpose}: {failure}; {advice} ({OFFLINE})"))
            },
        )
    }
}

impl Worker {
    /// The commit that `name` is the id of. `None` if it has to be a branch's name.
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

fn before_review(error: SourceError) -> SourceError {
    Precondition(error.to_string())
}

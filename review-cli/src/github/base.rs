//! Finds the base for a gate review (see `Repository::gate`) by looking up the current branch's open pull
//! request.

use gix::bstr::ByteSlice;
use review_github::{Error, GitHub, RepositoryName};

use crate::git::{Escalation, GateBase, Repository, escalation::retry_denial};

/// The reason why the pull request's base could not be looked up. The lookup never falls back to a guess.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LookupError {
    /// `HEAD` is detached, so there is no branch to find a pull request for.
    #[error("HEAD is detached, so there is no pull request to take the base from")]
    Detached,
    /// There is no `origin`, or it is not a repository on the GitHub site that the client uses.
    #[error(
        "origin is not a repository on the GitHub site in use, so no pull request can be looked up"
    )]
    NotOnGitHub,
    /// GitHub answered that the branch has no open pull request.
    #[error("the branch {0:?} has no open pull request")]
    NoPullRequest(String),
    /// GitHub rejected the credentials, or they have no access to the repository.
    #[error("bad credentials: GitHub did not accept them for {0}")]
    BadCredentials(RepositoryName),
    /// A sandbox or the network prevented the request from reaching GitHub, and no `Escalation` lifted the
    /// restriction.
    #[error("a sandbox or the network denied the lookup of the pull request ({0})")]
    Denied(String),
    /// The lookup failed for another reason.
    #[error("the pull request could not be looked up: {0}")]
    Failed(Error),
}

/// Returns the base of the open pull request from the current branch into `origin`, for use with
/// [`Repository::gate`]. If a sandbox or the network denies the lookup, it is retried once through
/// `escalation`. Other failures are not retried.
pub async fn pull_request_base(
    repository: &Repository,
    github: &GitHub,
    escalation: Option<&dyn Escalation>,
) -> Result<GateBase, LookupError> {
    let branch = repository.branch().ok_or(LookupError::Detached)?;
    let origin = origin(repository, github).ok_or(LookupError::NotOnGitHub)?;
    let fork = push_url(repository, &branch).await.and_then(|url| repository_name(github, &url));
    let owner = fork.as_ref().unwrap_or(&origin).owner();

    let operation = format!("look up the open pull request of {origin} from {owner}:{branch}");
    let look_up = || github.open_pull_request(&origin, owner, &branch);
    match retry_denial(escalation, &operation, look_up, |error| {
        matches!(error, Error::Unreachable(_))
    })
    .await
    {
        Ok(Some(open)) => Ok(GateBase::PullRequest { branch: open.base, tip: open.base_tip }),
        Ok(None) => Err(LookupError::NoPullRequest(branch)),
        Err(Error::BadCredentials(_) | Error::Refused { status: 403 | 404, .. }) => {
            Err(LookupError::BadCredentials(origin))
        }
        Err(Error::Unreachable(cause)) => Err(LookupError::Denied(cause)),
        Err(error) => Err(LookupError::Failed(error)),
    }
}

/// Returns the owner and name of the remote `origin`, if it is on the GitHub site that `github` uses.
pub fn origin(repository: &Repository, github: &GitHub) -> Option<RepositoryName> {
    repository_name(github, &repository.origin_url()?)
}

/// Returns the URL of the remote that `branch` is pushed to, which may be a fork.
async fn push_url(repository: &Repository, branch: &str) -> Option<String> {
    let ask = async |arguments: &[&str]| {
        let output = repository.program().args(arguments).run().await.ok()?;
        Some(output.trim().to_str().ok()?.to_owned())
    };
    let remote =
        ask(&["for-each-ref", "--format=%(push:remotename)", &format!("refs/heads/{branch}")])
            .await?;
    ask(&["config", "--get", &format!("remote.{remote}.url")]).await
}

/// Parses the owner and name from a remote's `url`, if it is on the GitHub site that `github` uses.
fn repository_name(github: &GitHub, url: &str) -> Option<RepositoryName> {
    let url = gix::Url::try_from(url).ok()?;
    let host = url.host().unwrap_or_default();
    let path = url.path.to_str().ok()?.trim_end_matches('/');
    let mut names = path.strip_suffix(".git").unwrap_or(path).rsplit('/');
    let (name, owner) = (names.next()?, names.next()?);
    format!("{owner}/{name}")
        .parse()
        .ok()
        .filter(|_| github.serves(host.strip_prefix("ssh.").unwrap_or(host)))
}

//! Finds out which commits the destination of a push already has.

use gix::{ObjectId, bstr::ByteSlice as _, remote::Direction};

use super::{Repository, Result, program::Failure};

/// What is known of the remote that a commit is about to be pushed to.
#[derive(Clone, Debug)]
pub(super) struct Push {
    pub(super) remote: String,
    /// Commits that the remote has. The remote also has all of their ancestors.
    pub(super) known: Vec<ObjectId>,
    /// The commit that the pushed ref currently points to on the remote, if the ref exists and this clone has
    /// that commit.
    pub(super) replaced: Option<ObjectId>,
    pub(super) warnings: Vec<String>,
}

impl Push {
    /// Gathers what is known about a push of `revision` to `remote`. `url` is the push URL, if known.
    /// `replaced` is the commit that the pushed ref currently points to on the remote.
    pub(super) async fn to(
        repository: &Repository,
        remote: &str,
        url: Option<&str>,
        revision: &str,
        replaced: Option<ObjectId>,
    ) -> Result<Self> {
        let (name, revision) = (remote.to_owned(), revision.to_owned());
        let tips = repository.work(move |worker| {
            let replaced = replaced.and_then(|id| worker.resolve("ref", &id.to_string()).ok());
            Ok((
                worker.references().remote_tips(&name)?,
                worker.resolve("head", &revision)?,
                replaced,
            ))
        });
        let (mut known, head, replaced) = tips.await?;
        let mut warnings = Vec::new();
        // Remote-tracking branches describe only the URL that the remote is fetched from.
        let other_url = url.filter(|url| !is_fetched_from(repository, remote, url));
        if known.is_empty() || other_url.is_some() {
            match shared_commits(repository, other_url.unwrap_or(remote), head).await? {
                Ok(commits) => known = commits,
                Err(failure) => warnings.push(format!(
                    "the remote could not be asked what it has, as {failure}; {}",
                    match known.is_empty() {
                        true => "the whole history counts as new until the remote is fetched",
                        false => "what was last fetched from it counts as pushed",
                    }
                )),
            }
        }
        known.extend(replaced);
        Ok(Self { remote: remote.into(), known, replaced, warnings })
    }
}

/// Returns whether `url` is the fetch URL of `remote`.
fn is_fetched_from(repository: &Repository, remote: &str, url: &str) -> bool {
    let git = repository.local();
    let remote = git.try_find_remote(remote).and_then(Result::ok);
    remote
        .is_some_and(|remote| remote.url(Direction::Fetch).is_some_and(|it| it.to_bstring() == url))
}

/// Asks `remote` which commits it shares with this repository. No objects are fetched. The inner error is a
/// failure to query the remote.
async fn shared_commits(
    repository: &Repository,
    remote: &str,
    head: ObjectId,
) -> Result<Result<Vec<ObjectId>, Failure>> {
    let listing =
        repository.program().args(["ls-remote", "--heads", "--tags", "--refs", "--", remote]);
    let tips = match listing.run().await {
        Ok(listing) => ids(&listing),
        Err(failure) => return Ok(Err(failure)),
    };
    let listed = tips.len();
    let mut shared = local_commits(repository, tips).await?;
    // Some of the remote's tips are missing locally, so their ancestors are unknown. Let git negotiate the
    // common commits. If an older git or server cannot negotiate, more commits are reviewed than necessary.
    if shared.len() < listed {
        let tip = format!("--negotiation-tip={head}");
        let negotiation =
            ["fetch", "--negotiate-only", "--no-recurse-submodules", &tip, "--", remote];
        let common = repository.program().args(negotiation).run().await.unwrap_or_default();
        shared.extend(local_commits(repository, ids(&common)).await?);
    }
    Ok(Ok(shared))
}

/// Parses the object id at the start of each line of `output`.
pub(super) fn ids(output: &[u8]) -> Vec<ObjectId> {
    output.lines().filter_map(|line| ObjectId::from_hex(line.fields().next()?).ok()).collect()
}

/// Resolves each of `ids` to a commit, following tags. Ids that this repository lacks are skipped.
async fn local_commits(repository: &Repository, ids: Vec<ObjectId>) -> Result<Vec<ObjectId>> {
    let commits = repository.work(move |worker| {
        let ids = ids.into_iter().filter(|id| id.kind() == worker.git.object_hash());
        let commit = |id| Some(worker.git.find_object(id).ok()?.peel_to_commit().ok()?.id);
        Ok(ids.filter_map(commit).collect())
    });
    commits.await
}

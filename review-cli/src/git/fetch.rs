//! Fetches as little of a forge's repository as a review needs.

use std::{fmt, io, path::Path};

use gix::ObjectId;
use review_core::{
    change::{CommitId, Digest},
    source::SourceError,
};

use super::{
    Repository,
    ids::object_id,
    program::{self, Git},
    unreadable,
    worker::Worker,
};

/// The environment variable through which `git` receives the authorization header.
const HEADER_VARIABLE: &str = "REVIEW_FETCH_HEADER";
/// The history depths to try, in order. The last is the value that git uses for the complete history.
const DEPTHS: [u32; 5] = [8, 64, 512, 4096, i32::MAX as u32];

/// The URL to fetch from, and its authorization header. It does not implement `Debug`, because the header
/// contains a token.
#[derive(Clone)]
pub(crate) struct Remote {
    pub(crate) url: String,
    pub(crate) header: Option<String>,
}

/// What to fetch into a cache entry.
#[derive(Clone, Copy)]
pub(crate) enum FetchTarget<'a> {
    /// The files of one commit. The string is the reference or id to request, and it must resolve to that
    /// commit.
    Tree(&'a str, &'a CommitId),
    /// Both commits, and their history back to their merge base.
    Range { base: &'a CommitId, head: &'a CommitId },
}

/// The reason why a commit or a range of commits could not be fetched into the cache.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Git(#[from] program::Failure),
    #[error(transparent)]
    Source(#[from] SourceError),
    #[error("{0} is another commit by now; run the review again")]
    OtherCommit(String),
    #[error("it is larger than the cache's limit of {0} bytes")]
    TooLarge(u64),
}

impl FetchTarget<'_> {
    /// Returns the name of this target's cache entry.
    pub(super) fn key(self) -> String {
        match self {
            Self::Tree(_, commit) => commit.to_string(),
            Self::Range { base, head } => Digest::of(format!("{base}...{head}")).to_string(),
        }
    }

    /// Creates a bare repository in the folder `into`, and fetches this target into it.
    pub(super) async fn fetch(self, remote: &Remote, into: &Path) -> Result<(), Failure> {
        let (Self::Tree(_, commit) | Self::Range { head: commit, .. }) = self;
        fs_err::create_dir(into)?;
        let git = Git::new(into, into);
        let format =
            format!("--object-format=sha{}", if commit.as_str().len() == 40 { 1 } else { 256 });
        let init = git.clone().env("GIT_DEFAULT_REF_FORMAT", "files");
        init.args(["init", "--bare", "--quiet", "--template=", &format]).run().await?;
        match self {
            Self::Tree(name, _) => {
                remote.fetch(&git, 1).args([format!("{name}:refs/fetched")]).run().await?;
                let fetched = git.args(["rev-parse", "--verify", "refs/fetched"]).run().await?;
                let is_wanted = fetched.trim_ascii() == commit.as_str().as_bytes();
                is_wanted.then_some(()).ok_or(Failure::OtherCommit(name.into()))
            }
            Self::Range { base, head } => {
                let specs = [format!("{base}:refs/base"), format!("{head}:refs/head")];
                let (base, head) = (object_id(base), object_id(head));
                for depth in DEPTHS {
                    remote.fetch(&git, depth).args(&specs).run().await?;
                    let fetched = Repository::open(into)?;
                    if fetched.work(move |worker| worker.has_range(base, head)).await? {
                        break;
                    }
                }
                Ok(())
            }
        }
    }
}

impl fmt::Display for FetchTarget<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tree(_, commit) => f.write_str(commit.short()),
            Self::Range { base, head } => write!(f, "{}...{}", base.short(), head.short()),
        }
    }
}

impl Remote {
    /// Builds the `git fetch` command. The authorization header is sent only to this URL, and no credential
    /// helper stores it. It is passed in an environment variable, so the token does not appear in the
    /// arguments.
    fn fetch(&self, git: &Git, depth: u32) -> Git {
        let settings = ["credential.helper=", "http.followRedirects=false", "fetch.unpackLimit=1"];
        let mut git = git.clone().args(settings.into_iter().flat_map(|setting| ["-c", setting]));
        if let Some(header) = &self.header {
            let setting = format!("--config-env=http.{}.extraHeader={HEADER_VARIABLE}", self.url);
            git = git.env(HEADER_VARIABLE, header).args([setting]);
        }
        // Bypass proxies for a loopback server, because a proxy would receive the token unencrypted.
        if self.url.parse().is_ok_and(|url| review_github::http::is_loopback(&url)) {
            git = git.env("no_proxy", "*").env("NO_PROXY", "*");
        }
        git.args([
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
        ])
        .args([&format!("--depth={depth}"), "--", &self.url])
    }
}

impl Worker {
    /// Returns whether enough history has been fetched to compute `base...head` correctly.
    ///
    /// In a shallow history, a path through a merge can lead to a common ancestor that is older than the true
    /// merge base. So two things must hold. The history that only `head` has must be complete. The history
    /// that only `base` has must go back to the commit time of the common ancestor.
    fn has_range(&self, base: ObjectId, head: ObjectId) -> super::Result<bool> {
        let Some(boundary) = self.git.shallow_commits().map_err(unreadable)? else {
            return Ok(true);
        };
        let Some(common) = self.git.merge_base(base, head).map_err(unreadable)? else {
            return Ok(false);
        };
        let time = |commit: ObjectId| -> super::Result<_> {
            let commit = self.git.find_commit(commit).map_err(unreadable)?;
            Ok(commit.time().map_err(unreadable)?.seconds)
        };
        let merge_base_time = time(common.detach())?;
        for (tip, other) in [(head, base), (base, head)] {
            for info in self.git.rev_walk([tip]).with_hidden([other]).all().map_err(unreadable)? {
                let id = info.map_err(unreadable)?.id;
                if boundary.contains(&id) && (tip == head || time(id)? >= merge_base_time) {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }
}

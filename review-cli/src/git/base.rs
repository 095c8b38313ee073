//! Finds the base of a change: the branch or commit that the change is compared with. The base's tip is the
//! trusted commit, from which the guidance (instructions for reviewers) and the review policy are read.
//!
//! Any remote may be a contributor's fork, whose default branch contains the change itself. A remote
//! therefore counts as the project's only if the user has said so, either by naming it `origin` or
//! `upstream`, or by making the local default branch track it. The change cannot influence which commit is
//! trusted.

use gix::{ObjectId, refs::FullName, remote::Direction};
use review_core::source::SourceError::Precondition;

use super::{Result, worker::Worker};

/// The usual names of a default branch, in the order in which they are tried.
const USUAL_BRANCHES: [&str; 2] = ["main", "master"];
/// The usual name of the remote that `origin` was forked from.
const UPSTREAM: &str = "upstream";

/// The branch or commit that a change is compared with. Its tip supplies the guidance and the policy.
#[derive(Clone, Debug)]
pub(super) struct Base {
    pub(super) name: String,
    pub(super) tip: ObjectId,
    /// The default branch of the remote `upstream`. It is set only if this base is a fork's default branch
    /// and has commits that `upstream` lacks. The commits on `upstream`'s branch are left out of the change,
    /// but that branch supplies no guidance.
    pub(super) forked_from: Option<Box<Base>>,
    pub(super) warnings: Vec<String>,
}

impl Base {
    pub(super) fn new(name: String, tip: ObjectId) -> Self {
        Self { name, tip, forked_from: None, warnings: Vec::new() }
    }

    /// Returns the tips whose history is not part of the change.
    pub(super) fn tips(&self) -> Vec<ObjectId> {
        [self.tip].into_iter().chain(self.forked_from.as_ref().map(|it| it.tip)).collect()
    }
}

impl Worker {
    /// Resolves the base that the user named.
    pub(super) fn named_base(&self, name: &str) -> Result<Base> {
        let tip = self.resolve("base", name)?;
        let warnings = Vec::from_iter(self.behind_warning(name, tip));
        Ok(Base { warnings, ..Base::new(name.into(), tip) })
    }

    /// Returns the project's default branch on a remote, or else the local `main` or `master`.
    pub(super) fn default_base(&self) -> Result<Base> {
        let local = USUAL_BRANCHES.into_iter().map(|branch| format!("refs/heads/{branch}"));
        let mut base =
            self.shared_default().or_else(|| self.first_existing(local)).ok_or(Precondition(
                "no base was found: there is no remote default branch, main or master. If this clone has only one \
                 branch, run `git fetch origin BRANCH:BRANCH` for the branch to compare with, and name a base"
                    .into(),
            ))?;
        let name = &base.name;
        base.warnings.push(match &base.forked_from {
            Some(upstream) => format!(
                "no base was named, so this is measured from {name}, without the commits of {}; \
                 for a change to that branch, name a base",
                upstream.name
            ),
            None => format!("no base was named, so this is measured from {name}"),
        });
        Ok(base)
    }

    /// Returns the default base. Adds a warning if the default branch of a remote, such as a possible fork,
    /// already has some of the commits between that base and `head`.
    pub(super) fn default_base_for(&self, head: ObjectId) -> Result<Base> {
        let mut base = self.default_base()?;
        for remote in self.git.remote_names().into_iter().map(|name| name.to_string()) {
            let branches =
                [self.default_branches(&remote), self.default_branches("origin")].concat();
            let names = branches.iter().map(|branch| format!("refs/remotes/{remote}/{branch}"));
            let Some(other) = self.first_existing(names).filter(|it| it.tip != base.tip) else {
                continue;
            };
            let Ok(Some(common)) = self.git.merge_base(other.tip, head) else { continue };
            if !base.tips().into_iter().any(|tip| self.is_ancestor(common.detach(), tip)) {
                let name = other.name;
                let branch = name.get(remote.len() + 1..).unwrap_or_default();
                base.warnings.push(format!(
                    "{name} has some of these commits, which are reviewed because {remote} may be a \
                     fork; if it is the project itself, run \
                     `git branch --set-upstream-to {name} {branch}`, or name a base"
                ));
            }
        }
        Ok(base)
    }

    /// Returns the project's default branch on a remote. This is the branch on `origin`, unless `origin`
    /// lacks it or is a fork that is merely behind `upstream`. In those cases it is the branch on `upstream`.
    pub(super) fn shared_default(&self) -> Option<Base> {
        let origin = self.origin().unwrap_or("origin".into());
        let branches = self.default_branches(&origin);
        let own = self.first_existing(branches.iter().flat_map(|branch| {
            self.same_name_tracking_branch(branch)
                .into_iter()
                .chain([format!("refs/remotes/{origin}/{branch}")])
        }));
        match (own, self.upstream_default()) {
            (Some(own), Some(upstream)) if own.tip == upstream.tip => Some(own),
            (Some(own), Some(upstream)) if self.is_ancestor(own.tip, upstream.tip) => {
                Some(upstream)
            }
            (Some(own), upstream) => Some(Base { forked_from: upstream.map(Box::new), ..own }),
            (None, upstream) => upstream,
        }
    }

    /// Returns the project's default branch for a push to `remote`. A push to `upstream` ignores the fork's
    /// default branch.
    pub(super) fn project_default(&self, remote: &str) -> Option<Base> {
        if remote == UPSTREAM { self.upstream_default() } else { self.shared_default() }
    }

    /// Returns the default branch of the remote `upstream`, as it was last fetched.
    fn upstream_default(&self) -> Option<Base> {
        // `git remote add` records no default branch, but a fork usually keeps that branch's name.
        let branches =
            self.recorded_default(UPSTREAM).into_iter().chain(self.default_branches("origin"));
        self.first_existing(branches.map(|branch| format!("refs/remotes/{UPSTREAM}/{branch}")))
    }

    /// Returns the default branch of `remote`, as it was last fetched.
    pub(super) fn remote_default(&self, remote: &str) -> Option<Base> {
        let branches = self.default_branches(remote).into_iter();
        self.first_existing(branches.map(|branch| format!("refs/remotes/{remote}/{branch}")))
    }

    /// Returns the name `origin` if that remote exists, or else the name of the repository's only remote.
    pub(super) fn origin(&self) -> Option<String> {
        let remotes = self.git.remote_names();
        let mut names = remotes.iter().map(ToString::to_string);
        names.find(|name| name == "origin" || remotes.len() == 1)
    }

    /// Returns the possible names of the default branch of `remote`, most likely first.
    fn default_branches(&self, remote: &str) -> Vec<String> {
        self.recorded_default(remote).into_iter().chain(USUAL_BRANCHES.map(Into::into)).collect()
    }

    /// Returns the branch that `refs/remotes/<remote>/HEAD` points to.
    fn recorded_default(&self, remote: &str) -> Option<String> {
        let prefix = format!("refs/remotes/{remote}/");
        Some(self.references().target(&format!("{prefix}HEAD"))?.strip_prefix(&prefix)?.into())
    }

    /// Returns the remote-tracking branch that the local `branch` tracks, if both have the same branch name.
    fn same_name_tracking_branch(&self, branch: &str) -> Option<String> {
        let name = self.tracking_branch(branch)?.as_bstr().to_string();
        (name.strip_prefix("refs/remotes/")?.split_once('/')?.1 == branch).then_some(name)
    }

    /// Returns the remote-tracking branch that the local `branch` is configured to track.
    fn tracking_branch(&self, branch: &str) -> Option<FullName> {
        let local = FullName::try_from(format!("refs/heads/{branch}")).ok()?;
        self.git.branch_remote_tracking_ref_name(local.as_ref(), Direction::Fetch)?.ok()
    }

    /// Returns a base for the first reference in `full_names` that exists.
    fn first_existing(&self, mut full_names: impl Iterator<Item = String>) -> Option<Base> {
        let (tip, full_name) = full_names.find_map(|name| Some((self.tip(&name)?, name)))?;
        let name = FullName::try_from(full_name.as_str()).ok()?.shorten().to_string();
        Some(Base {
            warnings: Vec::from_iter(self.behind_warning(&full_name, tip)),
            ..Base::new(name, tip)
        })
    }

    /// Returns a warning if `name` is a local branch that is behind the branch that it tracks.
    fn behind_warning(&self, name: &str, tip: ObjectId) -> Option<String> {
        let name = name.strip_prefix("refs/heads/").unwrap_or(name);
        let upstream = self.tracking_branch(name)?;
        let ahead = self.tip(&upstream.as_bstr().to_string()).filter(|ahead| *ahead != tip)?;
        let behind = self.git.rev_walk([ahead]).with_hidden([tip]).all().ok()?.count();
        let upstream = upstream.shorten();
        let commits = if behind == 1 { "commit" } else { "commits" };
        (behind > 0).then(|| {
            format!(
                "{name} is {behind} {commits} behind {upstream}, so its guidance may be out of date; \
                 update it, or compare with the upstream, {upstream}"
            )
        })
    }
}

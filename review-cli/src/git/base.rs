//! Finds the base of a change, whose tip supplies the guidance and the policy.
//!
//! Any remote may be a contributor's fork, whose default branch holds the change itself. So a remote
//! counts as the project's only if the user has said so: by calling it `origin` or `upstream`, or by
//! making the local default branch follow it. The change has no say in which commit is trusted.

use gix::{ObjectId, refs::FullName, remote::Direction};
use review_core::source::SourceError::Precondition;

use super::{Result, worker::Worker};

const USUAL_BRANCHES: [&str; 2] = ["main", "master"];
/// The usual name of the remote that `origin` was forked from.
const UPSTREAM: &str = "upstream";

/// The commit whose guidance and policy are obeyed.
#[derive(Clone, Debug)]
pub(super) struct Base {
    pub(super) name: String,
    pub(super) tip: ObjectId,
    /// The default branch of `upstream`, if this base is a fork with commits of its own. It supplies no
    /// guidance, but its commits are no part of a change.
    pub(super) forked_from: Option<Box<Base>>,
    pub(super) warnings: Vec<String>,
}

impl Base {
    pub(super) fn new(name: String, tip: ObjectId) -> Self {
        Self { name, tip, forked_from: None, warnings: Vec::new() }
    }

    /// The commits that are no part of a change, each with its ancestors.
    pub(super) fn tips(&self) -> Vec<ObjectId> {
        [self.tip].into_iter().chain(self.forked_from.as_ref().map(|it| it.tip)).collect()
    }
}

impl Worker {
    pub(super) fn named_base(&self, name: &str) -> Result<Base> {
        let tip = self.resolve("base", name)?;
        let warnings = Vec::from_iter(self.lag(name, tip));
        Ok(Base { warnings, ..Base::new(name.into(), tip) })
    }

    /// The project's default branch as a remote has it, else a local `main` or `master`.
    pub(super) fn default_base(&self) -> Result<Base> {
        let local = USUAL_BRANCHES.into_iter().map(|branch| format!("refs/heads/{branch}"));
        let mut base =
            self.shared_default().or_else(|| self.first_of(local)).ok_or(Precondition(
                "no base was found: there is no remote default branch, main or master; name a base"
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

    /// The default base, with a warning if another remote's default branch has commits of `head`.
    pub(super) fn default_base_for(&self, head: ObjectId) -> Result<Base> {
        let mut base = self.default_base()?;
        for remote in self.git.remote_names().into_iter().map(|name| name.to_string()) {
            let branches =
                [self.default_branches(&remote), self.default_branches("origin")].concat();
            let names = branches.iter().map(|branch| format!("refs/remotes/{remote}/{branch}"));
            let Some(other) = self.first_of(names).filter(|it| it.tip != base.tip) else {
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

    /// The project's default branch as a remote has it. That is `upstream`'s if `origin` is a fork
    /// that has only fallen behind.
    pub(super) fn shared_default(&self) -> Option<Base> {
        let origin = self.origin().unwrap_or("origin".into());
        let branches = self.default_branches(&origin);
        let own = self.first_of(branches.iter().flat_map(|branch| {
            self.followed(branch).into_iter().chain([format!("refs/remotes/{origin}/{branch}")])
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

    /// The project's default branch, for a push to `remote`. A fork has no say in a push to `upstream`.
    pub(super) fn project_default(&self, remote: &str) -> Option<Base> {
        if remote == UPSTREAM { self.upstream_default() } else { self.shared_default() }
    }

    fn upstream_default(&self) -> Option<Base> {
        // `git remote add` records no default branch, but a fork usually keeps that branch's name.
        let branches =
            self.recorded_default(UPSTREAM).into_iter().chain(self.default_branches("origin"));
        self.first_of(branches.map(|branch| format!("refs/remotes/{UPSTREAM}/{branch}")))
    }

    /// The default branch of `remote`, as it was last fetched.
    pub(super) fn remote_default(&self, remote: &str) -> Option<Base> {
        let branches = self.default_branches(remote).into_iter();
        self.first_of(branches.map(|branch| format!("refs/remotes/{remote}/{branch}")))
    }

    /// The remote `origin`, or else the repository's only remote.
    pub(super) fn origin(&self) -> Option<String> {
        let remotes = self.git.remote_names();
        let mut names = remotes.iter().map(ToString::to_string);
        names.find(|name| name == "origin" || remotes.len() == 1)
    }

    /// What the default branch of `remote` may be called, likeliest first.
    fn default_branches(&self, remote: &str) -> Vec<String> {
        self.recorded_default(remote).into_iter().chain(USUAL_BRANCHES.map(Into::into)).collect()
    }

    /// The branch that the `HEAD` of `remote` names.
    fn recorded_default(&self, remote: &str) -> Option<String> {
        let prefix = format!("refs/remotes/{remote}/");
        Some(self.references().target(&format!("{prefix}HEAD"))?.strip_prefix(&prefix)?.into())
    }

    /// The remote's branch of the same name that the local `branch` follows.
    fn followed(&self, branch: &str) -> Option<String> {
        let name = self.tracking_branch(branch)?.as_bstr().to_string();
        (name.strip_prefix("refs/remotes/")?.split_once('/')?.1 == branch).then_some(name)
    }

    /// The remote-tracking branch that the local `branch` is configured to follow.
    fn tracking_branch(&self, branch: &str) -> Option<FullName> {
        let local = FullName::try_from(format!("refs/heads/{branch}")).ok()?;
        self.git.branch_remote_tracking_ref_name(local.as_ref(), Direction::Fetch)?.ok()
    }

    fn first_of(&self, mut full_names: impl Iterator<Item = String>) -> Option<Base> {
        let (tip, full_name) = full_names.find_map(|name| Some((self.tip(&name)?, name)))?;
        let name = FullName::try_from(full_name.as_str()).ok()?.shorten().to_string();
        Some(Base { warnings: Vec::from_iter(self.lag(&full_name, tip)), ..Base::new(name, tip) })
    }

    /// A warning, if `name` is a local branch that its upstream has left behind.
    fn lag(&self, name: &str, tip: ObjectId) -> Option<String> {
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

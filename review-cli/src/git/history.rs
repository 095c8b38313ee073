//! Revisions, bases and logs.

use std::collections::HashMap;

use gix::{
    ObjectId,
    refs::{Category, FullName},
    remote::Direction,
    revision::walk::{CommitTimeOrder, Sorting},
};
use review_core::{
    change::{Commit, CommitId},
    source::SourceError::Precondition,
};

use super::{Result, ids::commit_id, unreadable, worker::Worker};

const USUAL_BRANCHES: [&str; 2] = ["main", "master"];
/// The most commits that are reviewed one by one.
const MAX_COMMITS: usize = 1000;
/// The most commits in a change's log, and the most bytes in their messages together.
const MAX_LOG_COMMITS: usize = 100_000;
const MAX_LOG_BYTES: usize = 128 << 20;

/// The commit whose guidance and policy are obeyed.
#[derive(Clone, Debug)]
pub(super) struct Base {
    pub(super) name: String,
    pub(super) tip: ObjectId,
    pub(super) warnings: Vec<String>,
}

impl Worker {
    /// `None` on a branch that has no commit yet.
    pub(super) fn head(&self) -> Result<Option<ObjectId>> {
        let head = self.git.head().and_then(gix::Head::try_into_peeled_id).map_err(unreadable)?;
        Ok(head.map(gix::Id::detach))
    }

    /// The commit that the user calls `revision`, in the `role` of base or head.
    pub(super) fn resolve(&self, role: &str, revision: &str) -> Result<ObjectId> {
        // A name that is both a tag and a branch is refused. Git would take the tag, and tags
        // arrive with any fetch, so one could pose as the base.
        let tip = |kind: &str| self.tip(&format!("refs/{kind}/{revision}"));
        if let Some(tag) = tip("tags")
            && let Some(kind) = ["heads", "remotes"]
                .into_iter()
                .find(|kind| tip(kind).is_some_and(|tip| tip != tag))
        {
            return Err(Precondition(format!(
                "the {role} {revision:?} is both a tag and a branch; say refs/{kind}/{revision} or refs/tags/{revision}"
            )));
        }
        let commit =
            self.git.rev_parse_single(revision).and_then(|id| id.object()?.peel_to_commit());
        commit.map(|commit| commit.id).map_err(|_| {
            let advice = match self.tip(&format!("refs/remotes/origin/{revision}")) {
                Some(_) => format!("did you mean origin/{revision}?"),
                None if self.is_shallow() => {
                    "this clone is shallow, so fetch it, or run `git fetch --unshallow`".into()
                }
                None => "check the name, or fetch it".into(),
            };
            Precondition(format!("the {role} {revision:?} does not resolve to a commit; {advice}"))
        })
    }

    pub(super) fn named_base(&self, name: &str) -> Result<Base> {
        let tip = self.resolve("base", name)?;
        Ok(Base { name: name.into(), tip, warnings: self.lag(name, tip).into_iter().collect() })
    }

    /// The default branch as a remote has it, else a local `main` or `master`.
    pub(super) fn default_base(&self) -> Result<Base> {
        let local = USUAL_BRANCHES.into_iter().map(|branch| format!("refs/heads/{branch}"));
        let mut base =
            self.shared_default().or_else(|| self.first_of(local)).ok_or(Precondition(
                "no base was found: there is no remote default branch, main or master; name a base"
                    .into(),
            ))?;
        base.warnings.push(format!("no base was named, so this is measured from {}", base.name));
        Ok(base)
    }

    /// The default branch as its upstream or `origin` has it.
    pub(super) fn shared_default(&self) -> Option<Base> {
        let remotes = self.git.remote_names();
        let remote = remotes
            .first()
            .filter(|_| remotes.len() == 1)
            .map_or("origin".into(), ToString::to_string);
        let branches = self.default_branches(&remote);
        let shared = branches.iter().flat_map(|branch| {
            self.upstream(branch).into_iter().chain([format!("refs/remotes/{remote}/{branch}")])
        });
        self.first_of(shared)
    }

    /// The default branch of `remote`, as it was last fetched.
    pub(super) fn remote_default(&self, remote: &str) -> Option<Base> {
        let branches = self.default_branches(remote).into_iter();
        self.first_of(branches.map(|branch| format!("refs/remotes/{remote}/{branch}")))
    }

    /// Where the branches of `remote` were when last seen.
    pub(super) fn remote_tips(&self, remote: &str) -> Result<Vec<ObjectId>> {
        let references = self.git.references().map_err(unreadable)?;
        let branches = references.remote_branches().map_err(unreadable)?.flatten();
        let prefix = format!("refs/remotes/{remote}/");
        let own = branches.filter(|branch| branch.name().as_bstr().starts_with(prefix.as_bytes()));
        Ok(own.filter_map(|mut branch| Some(branch.peel_to_commit().ok()?.id)).collect())
    }

    /// What the default branch of `remote` may be called, likeliest first.
    fn default_branches(&self, remote: &str) -> Vec<String> {
        let prefix = format!("refs/remotes/{remote}/");
        let head = self.git.try_find_reference(&format!("{prefix}HEAD")).ok().flatten();
        let target = head.and_then(|head| Some(head.target().try_name()?.as_bstr().to_string()));
        let named = target.and_then(|target| Some(target.strip_prefix(&prefix)?.to_owned()));
        named.into_iter().chain(USUAL_BRANCHES.map(Into::into)).collect()
    }

    /// The remote's branch of the same name that the local `branch` follows.
    fn upstream(&self, branch: &str) -> Option<String> {
        let local = self.git.try_find_reference(&format!("refs/heads/{branch}")).ok()??;
        let name = local.remote_tracking_ref_name(Direction::Fetch)?.ok()?.as_bstr().to_string();
        (name.strip_prefix("refs/remotes/")?.split_once('/')?.1 == branch).then_some(name)
    }

    fn first_of(&self, mut full_names: impl Iterator<Item = String>) -> Option<Base> {
        let (tip, full_name) = full_names.find_map(|name| Some((self.tip(&name)?, name)))?;
        let name = FullName::try_from(full_name.as_str()).ok()?.shorten().to_string();
        Some(Base { name, tip, warnings: self.lag(&full_name, tip).into_iter().collect() })
    }

    /// Fails for a shallow clone's oldest commits, which would seem to have no parent.
    pub(super) fn parents(&self, commit: ObjectId) -> Result<Vec<ObjectId>> {
        let shallow = self.git.shallow_commits().map_err(unreadable)?;
        if shallow.is_some_and(|cut| cut.contains(&commit)) {
            return Err(Precondition("this clone is shallow; run `git fetch --unshallow`".into()));
        }
        let commit = self.git.find_commit(commit).map_err(unreadable)?;
        Ok(commit.parent_ids().map(gix::Id::detach).collect())
    }

    /// The commits of `base..head`, each after its parents.
    pub(super) fn stack(&self, base: ObjectId, head: ObjectId) -> Result<Vec<ObjectId>> {
        let walk = self.git.rev_walk([head]).with_hidden([base]).all().map_err(unreadable)?;
        let parents = walk.take(MAX_COMMITS + 1).map(|info| info.map(|it| (it.id, it.parent_ids)));
        let mut parents: HashMap<_, _> = parents.collect::<Result<_, _>>().map_err(unreadable)?;
        if parents.len() > MAX_COMMITS {
            return Err(Precondition(format!("there are over {MAX_COMMITS} commits; name a base")));
        }
        let (mut stack, mut open) = (Vec::new(), vec![(head, false)]);
        while let Some((commit, is_ready)) = open.pop() {
            if is_ready {
                stack.push(commit);
            } else if let Some(parents) = parents.remove(&commit) {
                open.push((commit, true));
                open.extend(parents.into_iter().rev().map(|parent| (parent, false)));
            }
        }
        Ok(stack)
    }

    pub(super) fn merge_base(&self, base: &Base, head: ObjectId) -> Result<ObjectId> {
        let name = &base.name;
        match self.git.merge_base(base.tip, head).map_err(unreadable)? {
            Some(id) => Ok(id.detach()),
            None if self.is_shallow() => Err(Precondition(format!(
                "this clone is too shallow to show where the change left {name}; run `git fetch --unshallow`"
            ))),
            None => Err(Precondition(format!(
                "{name} and the change share no history; name another base"
            ))),
        }
    }

    /// The commits of `head` and of none `before` it, newest first. `gaps` is told of what is left out.
    pub(super) fn log(
        &self,
        before: &[ObjectId],
        head: Option<ObjectId>,
        gaps: &mut Vec<String>,
    ) -> Result<Vec<Commit>> {
        let Some(head) = head else { return Ok(Vec::new()) };
        let walk = self.git.rev_walk([head]).with_hidden(before.iter().copied());
        let walk = walk
            .sorting(Sorting::ByCommitTime(CommitTimeOrder::NewestFirst))
            .all()
            .map_err(unreadable)?;
        let (mut commits, mut bytes) = (Vec::new(), 0);
        for info in walk {
            self.proceed()?;
            if commits.len() == MAX_LOG_COMMITS || bytes > MAX_LOG_BYTES {
                gaps.push(format!(
                    "only the newest {} commits were checked for credentials, as the limit is \
                     {MAX_LOG_COMMITS} commits or {} MiB of messages; name a base that is nearer",
                    commits.len(),
                    MAX_LOG_BYTES >> 20
                ));
                break;
            }
            let commit = self.commit(info.map_err(unreadable)?.id)?;
            bytes += commit.message.len();
            commits.push(commit);
        }
        Ok(commits)
    }

    pub(super) fn commit(&self, id: ObjectId) -> Result<Commit> {
        let commit = self.git.find_commit(id).map_err(unreadable)?;
        let message = String::from_utf8_lossy(commit.message_raw_sloppy());
        Ok(Commit::new(commit_id(id)?, message.trim_end()))
    }

    /// Where the first parents of `commit` end: the same in every complete clone.
    pub(super) fn first_commit(&self, mut commit: ObjectId) -> Result<CommitId> {
        for info in self.git.rev_walk([commit]).first_parent_only().all().map_err(unreadable)? {
            self.proceed()?;
            commit = info.map_err(unreadable)?.id;
        }
        commit_id(commit)
    }

    pub(super) fn tip(&self, full_name: &str) -> Option<ObjectId> {
        let mut reference = self.git.try_find_reference(full_name).ok()??;
        // The name must match whole: gix searches onward, such as under `refs/tags/`.
        (reference.name().as_bstr() == full_name)
            .then(|| reference.peel_to_id().ok())?
            .map(gix::Id::detach)
    }

    fn is_shallow(&self) -> bool {
        self.git.is_shallow().unwrap_or(false)
    }

    /// A warning, if `name` is a local branch that its upstream has left behind.
    fn lag(&self, name: &str, tip: ObjectId) -> Option<String> {
        let branch = self.git.try_find_reference(name).ok()??;
        (name != "HEAD" && branch.name().category() == Some(Category::LocalBranch)).then_some(())?;
        let upstream = branch.remote_tracking_ref_name(Direction::Fetch)?.ok()?;
        let ahead = self.tip(&upstream.as_bstr().to_string()).filter(|ahead| *ahead != tip)?;
        let behind = self.git.rev_walk([ahead]).with_hidden([tip]).all().ok()?.count();
        let (name, upstream) = (branch.name().shorten(), upstream.shorten());
        let commits = if behind == 1 { "commit" } else { "commits" };
        (behind > 0).then(|| {
            format!(
                "{name} is {behind} {commits} behind {upstream}, so its guidance may be out of date; \
                 update it, or compare with the upstream, {upstream}"
            )
        })
    }
}

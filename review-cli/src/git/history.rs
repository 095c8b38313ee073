//! Resolves revisions and walks the commit history.

use std::collections::HashMap;

use gix::{
    ObjectId,
    revision::walk::{CommitTimeOrder, Sorting},
};
use review_core::{
    change::{Commit, CommitId},
    source::SourceError::Precondition,
};

use super::{
    Result, base::Base, ids::commit_id, references::References, unreadable, worker::Worker,
};

/// The maximum number of commits that can be reviewed one by one.
const MAX_COMMITS: usize = 1000;
/// The maximum number of commits in a change's log.
const MAX_LOG_COMMITS: usize = 100_000;
/// The maximum total size of the commit messages in a change's log.
const MAX_LOG_BYTES: usize = 128 << 20;

impl Worker {
    pub(super) fn references(&self) -> References<'_> {
        self.repository.references(&self.git)
    }

    /// Returns the commit that is checked out, or `None` on a branch that has no commit yet.
    pub(super) fn head(&self) -> Result<Option<ObjectId>> {
        self.references().head()
    }

    /// Resolves a `revision` that the user gave to a commit. `role`, such as "base" or "head", describes the
    /// revision in error messages.
    pub(super) fn resolve(&self, role: &str, revision: &str) -> Result<ObjectId> {
        // Refuse a name that is both a tag and a branch. Git would choose the tag, and any fetch can bring in
        // new tags, so a tag could impersonate the base branch.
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
        self.deepen_revision(revision);
        self.references().commit(revision).ok_or_else(|| {
            let advice = match self.tip(&format!("refs/remotes/origin/{revision}")) {
                Some(_) => format!("did you mean origin/{revision}?"),
                None if let Some(branch) = revision.strip_prefix("origin/") => format!(
                    "check the name, or run `git fetch origin {branch}:refs/remotes/{revision}`"
                ),
                None if self.is_shallow() => {
                    format!(
                        "this clone is shallow; for a branch, run `git fetch origin {revision}:{revision}`, \
                         and for a commit, run `git fetch --unshallow`"
                    )
                }
                None => format!("check the name; for a branch, run `git fetch origin {revision}:{revision}`"),
            };
            Precondition(format!("the {role} {revision:?} does not resolve to a commit; {advice}"))
        })
    }

    /// Returns the parents of `commit`. Fails if this is a shallow clone that lacks one of them.
    pub(super) fn parents(&self, commit: ObjectId) -> Result<Vec<ObjectId>> {
        let commit = self.git.find_commit(commit).map_err(unreadable)?;
        let parents = Vec::from_iter(commit.parent_ids().map(gix::Id::detach));
        if self.is_shallow() && !parents.iter().all(|parent| self.git.has_object(parent)) {
            return Err(Precondition("this clone is shallow; run `git fetch --unshallow`".into()));
        }
        Ok(parents)
    }

    /// Whether `commit` is `tip` or one of its ancestors.
    pub(super) fn is_ancestor(&self, commit: ObjectId, tip: ObjectId) -> bool {
        self.git.merge_base(commit, tip).is_ok_and(|common| common.is_some_and(|it| it == commit))
    }

    /// Returns the commits that are reachable from `head` but not from `base`, with parents before their
    /// children.
    pub(super) fn stack(&self, base: &Base, head: ObjectId) -> Result<Vec<ObjectId>> {
        let walk = self.git.rev_walk([head]).with_hidden(base.tips()).all().map_err(unreadable)?;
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

    /// Returns the commits that are reachable from `head` but not from `hidden_tips`, newest first. If a
    /// limit or a shallow clone cuts the log short, an explanation is added to `gaps`.
    pub(super) fn log(
        &self,
        hidden_tips: &[ObjectId],
        head: Option<ObjectId>,
        gaps: &mut Vec<String>,
    ) -> Result<Vec<Commit>> {
        let Some(head) = head else { return Ok(Vec::new()) };
        let walk = self.git.rev_walk([head]).with_hidden(hidden_tips.iter().copied());
        let walk = walk
            .sorting(Sorting::ByCommitTime(CommitTimeOrder::NewestFirst))
            .all()
            .map_err(unreadable)?;
        let (mut commits, mut ids, mut bytes) = (Vec::new(), Vec::new(), 0);
        for info in walk {
            self.check_cancelled()?;
            if commits.len() == MAX_LOG_COMMITS || bytes > MAX_LOG_BYTES {
                gaps.push(format!(
                    "only the newest {} commits were checked for credentials, as the limit is \
                     {MAX_LOG_COMMITS} commits or {} MiB of messages; name a base that is nearer",
                    commits.len(),
                    MAX_LOG_BYTES >> 20
                ));
                break;
            }
            let id = info.map_err(unreadable)?.id;
            let commit = self.commit(id)?;
            bytes += commit.message.len();
            commits.push(commit);
            ids.push(id);
        }
        if self.is_cut_off(&ids, hidden_tips)? {
            gaps.push(
                "this shallow clone lacks the change's older commits, so they were not checked for \
                 credentials; run `git fetch --unshallow`"
                    .into(),
            );
        }
        Ok(commits)
    }

    pub(super) fn commit(&self, id: ObjectId) -> Result<Commit> {
        let commit = self.git.find_commit(id).map_err(unreadable)?;
        let message = String::from_utf8_lossy(commit.message_raw_sloppy());
        Ok(Commit::new(commit_id(id)?, message.trim_end()))
    }

    /// Returns the root commit that is reached by following first parents from `commit`. It is the same in
    /// every complete clone, so it identifies the repository.
    pub(super) fn first_commit(&self, mut commit: ObjectId) -> Result<CommitId> {
        for info in self.git.rev_walk([commit]).first_parent_only().all().map_err(unreadable)? {
            self.check_cancelled()?;
            commit = info.map_err(unreadable)?.id;
        }
        commit_id(commit)
    }

    /// Returns what the reference `full_name`, such as `refs/heads/main`, points to, following any tags.
    pub(super) fn tip(&self, full_name: &str) -> Option<ObjectId> {
        self.references().tip(full_name)
    }
}

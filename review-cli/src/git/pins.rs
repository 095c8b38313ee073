//! Pins a change: decides, once, which commit its diff starts from and which commit supplies its guidance.

use std::{collections::BTreeSet, fs};

use gix::ObjectId;
use review_core::change::CommitId;

use super::{Result, base::Base, push::Push, unreadable, worker::Worker};

/// The commits and related details that are fixed when a change is first captured.
#[derive(Clone, Debug, Default)]
pub(super) struct Pinned {
    /// The commit that supplies the guidance and the policy.
    pub(super) trusted: Option<ObjectId>,
    /// The old side of the diff: a commit, or the tree that results from an automatic merge.
    pub(super) old: Option<ObjectId>,
    /// The commits whose history is left out of the change's log. `None` if the change has no log, as with
    /// purely uncommitted work.
    pub(super) hidden_tips: Option<Vec<ObjectId>>,
    /// Whether the change is meant to be merged into `trusted`, having branched off at `old`. If so, a file
    /// is not reviewed when `trusted` already has the file's new content.
    pub(super) targets_trusted: bool,
    /// For a forced push, the range of commits that it replaces: the merge base of the remote's old tip and
    /// the new head, followed by that old tip.
    pub(super) replaces: Option<(ObjectId, ObjectId)>,
    pub(super) base_name: Option<String>,
    pub(super) warnings: Vec<String>,
    /// The head commit at the time of the first capture.
    pub(super) first_head: Option<ObjectId>,
    /// The repository's root commit. Manifests and reports use it to identify the repository.
    pub(super) first_commit: Option<CommitId>,
}

impl Worker {
    /// Pins the change from the merge base of `base` and `head` up to `head`.
    pub(super) fn pin_branch(&self, base: Base, head: ObjectId) -> Result<Pinned> {
        self.deepen_range(base.tip, head);
        let mut boundary = vec![self.merge_base(&base, head)?];
        let upstream = base.forked_from.as_ref().and_then(|it| self.merge_base(it, head).ok());
        boundary.extend(upstream.filter(|commit| *commit != boundary[0]));
        let boundary = self.without_ancestors(boundary)?;
        Ok(Pinned {
            old: self.auto_merge(&boundary).or(boundary.first().copied()),
            trusted: Some(base.tip),
            hidden_tips: Some(base.tips()),
            targets_trusted: true,
            base_name: Some(base.name),
            warnings: base.warnings,
            ..Pinned::default()
        })
    }

    /// Pins the change from the first parent of `commit` to `commit`. The guidance and the policy come from
    /// the tip of `base`. If there is no base, or its tip is `commit` itself, they come from the parent, so
    /// that a commit never sets the rules for its own review.
    pub(super) fn pin_commit(&self, base: Option<&Base>, commit: ObjectId) -> Result<Pinned> {
        let parents = self.parents(commit)?;
        let parent = parents.first().copied();
        Ok(Pinned {
            trusted: base.map(|base| base.tip).filter(|tip| *tip != commit).or(parent),
            old: parent,
            hidden_tips: Some(parents[..parents.len().min(1)].to_vec()),
            base_name: Some("its parent".into()),
            warnings: Vec::from_iter((parents.len() > 1).then(|| {
                "this commit is a merge, so all that it brings to its first parent is reviewed"
                    .into()
            })),
            ..Pinned::default()
        })
    }

    /// Pins one commit of a range that is reviewed commit by commit. A merge is compared with git's automatic
    /// result, because the commits that it brings in are not this commit's own work.
    pub(super) fn pin_step(&self, base: &Base, commit: ObjectId) -> Result<Pinned> {
        let (pinned, parents) = (self.pin_commit(Some(base), commit)?, self.parents(commit)?);
        let old = self.auto_merge(&parents).or(pinned.old);
        Ok(Pinned { old, hidden_tips: Some(parents), warnings: Vec::new(), ..pinned })
    }

    /// Pins uncommitted work, which is compared with `head`.
    pub(super) fn pin_work(&self, head: Option<ObjectId>) -> Pinned {
        Pinned { trusted: head, old: head, ..Pinned::default() }
    }

    /// Pins staged work, which is compared with `head`. During a merge, it is compared with git's automatic
    /// result instead, so that only the manual edits are reviewed.
    pub(super) fn pin_index(&self, head: Option<ObjectId>) -> Pinned {
        let mut pinned = self.pin_work(head);
        let Ok(merged) = fs::read_to_string(self.repository.git_dir().join("MERGE_HEAD")) else {
            return pinned;
        };
        let merged = merged.lines().filter_map(|line| line.parse().ok());
        let tree = self.auto_merge(&Vec::from_iter(head.into_iter().chain(merged)));
        pinned.old = tree.or(head);
        pinned.base_name = tree.map(|_| "git's own result of the merge".into());
        pinned.warnings.push(match tree {
            Some(_) => "a merge is under way, so only what differs from git's own result is reviewed".into(),
            None => "git could not repeat the merge that is under way, so all that it brings in is reviewed".into(),
        });
        pinned
    }

    /// Pins a push. The change consists of the commits of `head` that are not on the remote, on the project's
    /// default branch, or on `base` if one was named. Unless it is named as `base`, a local branch such as
    /// `main` never counts as already pushed, because it may contain unreviewed commits.
    pub(super) fn pin_push(
        &self,
        base: Option<Base>,
        push: &Push,
        head: ObjectId,
    ) -> Result<Pinned> {
        let configured =
            self.git.config_snapshot().string("review.base").map(|name| name.to_string());
        let configured = configured.filter(|_| base.is_none()).map(|name| self.named_base(&name));
        let base = base.or(configured.transpose()?);
        let (mut known, mut warnings) = (push.known.clone(), push.warnings.clone());
        known.extend(base.as_ref().map(|base| base.tip));
        let is_related = |project: &Base| self.merge_base(project, head).is_ok();
        let project = self.project_default(&push.remote);
        // A first push to an empty remote publishes the whole history, so all of it is checked.
        if !push.known.is_empty() {
            known.extend(project.iter().flat_map(Base::tips));
        }

        let (mut added, mut parents) = (BTreeSet::new(), BTreeSet::from([head]));
        for info in
            self.git.rev_walk([head]).with_hidden(known.clone()).all().map_err(unreadable)?
        {
            self.check_cancelled()?;
            let info = info.map_err(unreadable)?;
            parents.extend(info.parent_ids.iter().copied());
            added.insert(info.id);
        }
        let boundary =
            self.without_ancestors(Vec::from_iter(parents.difference(&added).copied()))?;
        // Guidance comes from the project's default branch. The previous tip of the pushed branch may contain
        // guidance that was never merged, and so may the default branch of a fork.
        let base = base
            .or_else(|| project.clone().filter(is_related))
            .or_else(|| self.remote_default(&push.remote))
            .or(project);
        warnings.extend((base.is_none() && !boundary.is_empty()).then(|| {
            "no default branch is known, so the repository's guidance and policy are not used; run \
             `git remote set-head REMOTE --auto`, or `git config review.base REV`"
                .into()
        }));
        let merge_base = base.as_ref().and_then(|base| self.merge_base(base, head).ok());
        // A push may extend a branch on the remote that is never merged into the base, as a backport to a
        // release branch does. Content that is right in the base can be wrong on that branch, so a file must
        // be reviewed even if the base has the same content.
        let continues_a_branch = |commit| push.replaced.is_some() || push.known.contains(&commit);
        let replaces = push.replaced.and_then(|tip| {
            let start = self.git.merge_base(tip, head).ok()??.detach();
            (start != tip).then_some((start, tip))
        });
        Ok(Pinned {
            targets_trusted: merge_base
                .is_some_and(|it| boundary == [it] && !continues_a_branch(it)),
            replaces,
            trusted: base.map(|base| base.tip),
            old: self.auto_merge(&boundary).or(boundary.first().copied()),
            hidden_tips: Some(known),
            base_name: Some("what the remote has".into()),
            warnings,
            ..Pinned::default()
        })
    }

    /// Returns `commits` without those that are an ancestor of another commit in the list.
    fn without_ancestors(&self, mut commits: Vec<ObjectId>) -> Result<Vec<ObjectId>> {
        if commits.len() > 1 {
            let mut older = Vec::new();
            for commit in &commits {
                older.extend(
                    self.git
                        .find_commit(*commit)
                        .map_err(unreadable)?
                        .parent_ids()
                        .map(gix::Id::detach),
                );
            }
            // A shallow clone lacks the parents of its oldest commits.
            older.retain(|parent| self.git.has_object(parent));
            let walk = self.git.rev_walk(commits).with_hidden(older).all().map_err(unreadable)?;
            commits = walk.map(|info| Ok(info.map_err(unreadable)?.id)).collect::<Result<_>>()?;
        }
        Ok(commits)
    }
}

//! Repeats a merge, to tell what git did from what the merger did.

use std::process::Stdio;

use gix::ObjectId;

use super::{program::Git, worker::Worker};

const MAX_MERGED: usize = 32;

impl Worker {
    /// The tree that git makes of several `commits` by itself, conflict markers and all.
    pub(super) fn auto_merge(&self, commits: &[ObjectId]) -> Option<ObjectId> {
        let [first, between @ .., last] = commits else { return None };
        (commits.len() <= MAX_MERGED).then_some(())?;
        let git = self.without_drivers();
        let merge = |ours: ObjectId, theirs: &ObjectId| {
            let options = ["--write-tree", "--no-messages", "--allow-unrelated-histories"];
            let merge = git.clone().args(["merge-tree"]).args(options);
            printed_id(&merge.args([ours.to_string(), theirs.to_string()]))
        };
        // Git merges only two at a time, and only commits.
        let ours = between.iter().try_fold(*first, |ours, theirs| {
            let [tree, ours, theirs] =
                [merge(ours, theirs)?, ours, *theirs].map(|id| id.to_string());
            let commit =
                ["commit-tree", "--no-gpg-sign", "-m", "Merge", "-p", &ours, "-p", &theirs, &tree];
            printed_id(&git.clone().args(commit))
        });
        merge(ours?, last)
    }

    /// A `git` that runs no merge driver or filter. Those are programs, and the change's attributes
    /// would choose among them.
    fn without_drivers(&self) -> Git {
        let mut git = self.repository.program().env("REVIEW_NO_DRIVER", "false");
        if !self.repository.may_fetch {
            git = git.without_fetching();
        }
        for section in self.git.config_snapshot().sections_by_name("merge").into_iter().flatten() {
            let name = section.header().subsection_name();
            git = git.args(
                name.map(|name| format!("--config-env=merge.{name}.driver=REVIEW_NO_DRIVER")),
            );
        }
        for role in ["AUTHOR", "COMMITTER"] {
            for (field, value) in [("NAME", "review"), ("EMAIL", "review"), ("DATE", "@0 +0000")] {
                git = git.env(format!("GIT_{role}_{field}"), value);
            }
        }
        // Git before 2.40 ignores this, and then takes every driver's file for a conflict.
        let no_attributes = ObjectId::empty_tree(self.git.object_hash()).to_string();
        git.env("GIT_ATTR_SOURCE", no_attributes).args(["-c", "merge.renormalize=false"])
    }
}

/// A merge with conflicts prints its tree, and fails.
fn printed_id(git: &Git) -> Option<ObjectId> {
    let output = git.command().stderr(Stdio::null()).output().ok()?;
    ObjectId::from_hex(output.stdout.split(|&byte| byte == b'\n').next()?).ok()
}

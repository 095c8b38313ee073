//! Recomputes a merge, to separate git's automatic result from the edits of the person who merged.

use std::process::Stdio;

use gix::ObjectId;

use super::{program::Git, worker::Worker};

/// The maximum number of commits that `auto_merge` combines into one tree.
const MAX_MERGED: usize = 32;

impl Worker {
    /// Returns the tree that git produces by merging `commits` automatically, including any conflict markers.
    /// Returns `None` if there are fewer than two commits or too many, or if git fails.
    pub(super) fn auto_merge(&self, commits: &[ObjectId]) -> Option<ObjectId> {
        let [first, between @ .., last] = commits else { return None };
        (commits.len() <= MAX_MERGED).then_some(())?;
        let git = self.without_drivers();
        let merge = |ours: ObjectId, theirs: &ObjectId| {
            let options = ["--write-tree", "--no-messages", "--allow-unrelated-histories"];
            let merge = git.clone().args(["merge-tree"]).args(options);
            printed_id(&merge.args([ours.to_string(), theirs.to_string()]))
        };
        // `git merge-tree` takes exactly two commits, so each intermediate result is turned into a commit.
        let ours = between.iter().try_fold(*first, |ours, theirs| {
            let [tree, ours, theirs] =
                [merge(ours, theirs)?, ours, *theirs].map(|id| id.to_string());
            let commit =
                ["commit-tree", "--no-gpg-sign", "-m", "Merge", "-p", &ours, "-p", &theirs, &tree];
            printed_id(&git.clone().args(commit))
        });
        merge(ours?, last)
    }

    /// Returns a `git` command that runs no merge driver or filter. Each configured driver is replaced by the
    /// program `false`. Drivers and filters are programs, and the change's own `.gitattributes` would choose
    /// which of them run.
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
        // Git before 2.40 ignores `GIT_ATTR_SOURCE`, and then reports a conflict in every file that has a
        // merge driver.
        let no_attributes = ObjectId::empty_tree(self.git.object_hash()).to_string();
        git.env("GIT_ATTR_SOURCE", no_attributes).args(["-c", "merge.renormalize=false"])
    }
}

/// Runs `git` and parses the first line of its output as an object id. The exit code is ignored, because a
/// merge with conflicts fails but still prints its tree.
fn printed_id(git: &Git) -> Option<ObjectId> {
    let output = git.command().stderr(Stdio::null()).output().ok()?;
    ObjectId::from_hex(output.stdout.split(|&byte| byte == b'\n').next()?).ok()
}

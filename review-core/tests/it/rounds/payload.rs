//! What a round's reviewer reads has been verified.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use review_core::{
    async_trait,
    change::{Diff, Entry, RepoPath},
    report::BlockerCode,
    reviewer::{
        Attestation, Profile, Reply, Request, Reviewer, ReviewerError, ToolCall, ToolLoop, Turn,
    },
    source::Change,
    source::{Blob, Snapshot, SourceError, Tree},
    workspace::MismatchKind,
};
use serde_json::json;

use super::{never, run, work};
use crate::support::*;

/// Serves other bytes for `calc.py` at the reads that `is_stale` picks.
struct Flaky {
    files: Arc<dyn Snapshot>,
    reads: AtomicUsize,
    is_stale: fn(usize) -> bool,
}

#[async_trait]
impl Snapshot for Flaky {
    async fn read(
        &self,
        tree: Tree,
        name: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        let blob = self.files.read(tree, name, limit).await?;
        let is_calc = tree == Tree::New && *name == path("calc.py");
        let is_stale = is_calc && (self.is_stale)(self.reads.fetch_add(1, Ordering::Relaxed));
        Ok(blob.map(|blob| if is_stale { Blob::new(blob.mode, "STALE") } else { blob }))
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        self.files.list(tree, folder).await
    }
}

fn flaky(is_stale: fn(usize) -> bool) -> Repo {
    work().with(move |change| {
        let files = Arc::clone(&change.snapshot);
        change.snapshot = Arc::new(Flaky { files, reads: AtomicUsize::new(0), is_stale });
    })
}

#[test]
fn a_payload_is_verified_before_launch_with_one_second_try() {
    assert_eq!(run(review(&flaky(|read| read < 1), Script::clean()), &never()).exit_code(), 0);
    let only_calc = |change: &mut Change| change.diff = Diff::new(change.diff.files()[..1].into());
    let fewer = Repo::sample().work_tree().change().manifest;
    for (repo, kind, subject) in [
        (flaky(|read| read < 2), MismatchKind::Stale, "calc.py"),
        (work().unreadable(Tree::New, "calc.py"), MismatchKind::Unverifiable, "calc.py"),
        (work().with(only_calc), MismatchKind::Missing, "other.py"),
        (
            work().delete("z.py", "z\n").with(|c| c.diff = work().change().diff),
            MismatchKind::Missing,
            "z.py",
        ),
        (work().with(move |c| c.manifest.clone_from(&fewer)), MismatchKind::Extra, "other.py"),
    ] {
        let script = Script::clean();
        let outcome = run(review(&repo, script.clone()), &never());
        assert_blocked(&outcome, BlockerCode::WorkspaceMismatch, "workspace_changed");
        let found = outcome.blocker.unwrap().mismatches.remove(0);
        assert_eq!((found.kind, &*found.subject, script.seen().len()), (kind, subject, 0));
    }
}

#[test]
fn the_reviewers_tools_are_served_from_the_verified_payload() {
    let call = |tool, arguments: serde_json::Value| ToolCall::new("1", tool, arguments.to_string());
    let calls = vec![
        call("read_file", json!({"path": "calc.py"})),
        call("search", json!({"pattern": "return"})),
        call("read_file", json!({"path": "calc.py", "side": "old"})),
        call("search", json!({"pattern": "return", "side": "old"})),
        call("list_files", json!({})),
    ];
    let model = ScriptedModel::new([Turn::calling(calls), Turn::new("")].map(Ok));
    run(review(&flaky(|read| read > 0), ToolLoop::new(model.clone())), &never());
    let results = model.chats().remove(1).exchanges.remove(0).results;
    let expected = ["len(xs)", "len(xs)", "return 0", "return 0", "other.py"];
    results.iter().zip(expected).for_each(|(result, part)| assert_has(result, part));
}

/// Reads the six bytes of `other.py` under limits around that size.
struct Measures;

#[async_trait]
impl Reviewer for Measures {
    fn profile(&self) -> Profile {
        Profile::new("measures")
    }

    async fn attest(&self) -> Result<Attestation, ReviewerError> {
        Ok(Attestation::ReadOnly { tools: Vec::new() })
    }

    async fn review(&self, request: &Request) -> Result<Reply, ReviewerError> {
        let mut fits = Vec::new();
        for limit in [5, 6, 7] {
            fits.push(request.snapshot().read(Tree::New, &path("other.py"), limit).await.is_ok());
        }
        Err(ReviewerError::Failed(format!("{fits:?}")))
    }
}

#[test]
fn a_payload_keeps_to_a_readers_limit() {
    let outcome = run(review(&work(), Measures), &never());
    assert_eq!(outcome.blocker.unwrap().message, "[false, true, true]");
}

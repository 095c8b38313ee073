//! A change held in memory, for testing reviewers without git.

use std::sync::Arc;

use review_cli::TokioTimer;
use review_core::{
    Outcome, Review, Settings, Verdict, async_trait,
    change::{CommitId, Diff, Entry, FileDiff, FileMode, Pins, RepoPath, Sides},
    report::BlockerCode,
    reviewer::Reviewer,
    source::Change,
    source::{Blob, Snapshot, Source, SourceError, Tree},
    workspace::Mismatch,
};
use serde_json::{Value, json};

use super::clock::NoPauses;

/// Files in the order given. Unlike in the core's `Memory`, they have any mode, and may be such
/// that no real tree could hold them together.
#[derive(Clone, Default)]
pub(crate) struct Memory {
    files: Vec<File>,
}

#[derive(Clone)]
struct File {
    entry: Entry,
    bytes: Vec<u8>,
    is_added: bool,
}

impl Memory {
    /// Adds `src/half.rs`, whose caller is already there.
    pub(crate) fn small() -> Self {
        Self::default()
            .adding("src/half.rs", "pub fn half(n: u32) -> u32 {\n    n / 0\n}\n")
            .keeping("src/caller.rs", FileMode::Regular, "fn unchanged_caller() { half(4); }\n")
    }

    /// The defect in [`Memory::small`].
    pub(crate) fn defect() -> Value {
        json!([{
            "path": "src/half.rs", "line": 2, "end_line": null, "severity": "high",
            "body": "Divides by zero.", "quote": "n / 0", "suggestion": null,
        }])
    }

    pub(crate) fn adding(self, path: &str, text: impl Into<Vec<u8>>) -> Self {
        let mut memory = self.keeping(path, FileMode::Regular, text);
        memory.files.last_mut().unwrap().is_added = true;
        memory
    }

    /// A file that is on both sides.
    pub(crate) fn keeping(
        mut self,
        path: impl Into<Vec<u8>>,
        mode: FileMode,
        bytes: impl Into<Vec<u8>>,
    ) -> Self {
        let entry = Entry::new(RepoPath::new(path).unwrap(), mode);
        self.files.push(File { entry, bytes: bytes.into(), is_added: false });
        self
    }

    pub(crate) fn diff(&self) -> Diff {
        let added = self.files.iter().filter(|file| file.is_added).map(|file| {
            FileDiff::between(Sides::new(None, Some(file.entry.clone())).unwrap(), b"", &file.bytes)
        });
        Diff::new(added.collect())
    }

    pub(crate) async fn review(self, reviewer: impl Reviewer + 'static) -> Outcome {
        self.review_with(reviewer, |_| {}).await
    }

    pub(crate) async fn review_on(
        self,
        timer: NoPauses,
        reviewer: impl Reviewer + 'static,
    ) -> Outcome {
        Review::new(self, timer).reviewer(reviewer).run().await.unwrap()
    }

    pub(crate) async fn review_with(
        self,
        reviewer: impl Reviewer + 'static,
        adjust: impl FnOnce(&mut Settings),
    ) -> Outcome {
        let mut settings = Settings::default();
        adjust(&mut settings);
        Review::new(self, TokioTimer::new())
            .reviewer(reviewer)
            .settings(settings)
            .run()
            .await
            .unwrap()
    }

    fn tree(&self, tree: Tree) -> impl Iterator<Item = &File> {
        self.files.iter().filter(move |file| tree == Tree::New || !file.is_added)
    }
}

#[async_trait]
impl Source for Memory {
    async fn capture(&self) -> Result<Change, SourceError> {
        let commit = |digit: &str| digit.repeat(40).parse::<CommitId>().unwrap();
        Ok(Change::new(
            Pins::new(commit("a"), commit("a"), commit("b")),
            self.diff(),
            Arc::new(self.clone()),
        ))
    }

    async fn drift(&self, _: &Change) -> Result<Vec<Mismatch>, SourceError> {
        Ok(Vec::new())
    }
}

#[async_trait]
impl Snapshot for Memory {
    async fn read(
        &self,
        tree: Tree,
        path: &RepoPath,
        limit: usize,
    ) -> Result<Option<Blob>, SourceError> {
        match self.tree(tree).find(|file| file.entry.path == *path) {
            Some(file) if file.bytes.len() > limit => Err(SourceError::TooLarge { limit }),
            file => Ok(file.map(|file| Blob::new(file.entry.mode, &*file.bytes))),
        }
    }

    async fn list(&self, tree: Tree, folder: Option<&RepoPath>) -> Result<Vec<Entry>, SourceError> {
        let entries = self.tree(tree).map(|file| file.entry.clone());
        Ok(entries
            .filter(|entry| folder.is_none_or(|folder| entry.path.is_within(folder)))
            .collect())
    }
}

#[track_caller]
pub(crate) fn assert_passed(outcome: &Outcome) {
    assert_eq!((&outcome.blocker, outcome.verdict), (&None, Some(Verdict::Pass)));
}

/// Asserts that the review happened, and found [`Memory::defect`].
#[track_caller]
pub(crate) fn assert_found_defect(outcome: &Outcome) {
    assert_eq!((&outcome.blocker, outcome.verdict), (&None, Some(Verdict::NeedsFixes)));
    assert_eq!(
        outcome.findings.iter().map(|finding| finding.location()).collect::<Vec<_>>(),
        ["src/half.rs:2"]
    );
}

#[track_caller]
pub(crate) fn assert_blocked(outcome: &Outcome, code: BlockerCode, words: &str) {
    let blocker =
        outcome.blocker.as_ref().unwrap_or_else(|| panic!("not blocked by {words:?}: {outcome:?}"));
    assert!(
        blocker.code == code && blocker.message.contains(words),
        "expected {code} with {words:?}, got {blocker}"
    );
    assert_eq!((outcome.verdict, &*outcome.findings), (Some(Verdict::NeedsFixes), &[][..]));
}

//! What is under review: pinned commits, the diff, and what people said about it.

pub(crate) mod classify;
mod compare;
mod diff;
mod hunk;
mod id;
mod parse;
mod path;

use std::{fmt, sync::Arc};

pub use compare::Edit;
pub(crate) use compare::is_binary;
pub use diff::{BinaryKind, Content, Diff, Entry, FileDiff, FileMode, Side, Sides};
pub(crate) use hunk::split_lines;
pub use hunk::{Hunk, Line};
pub use id::{CommitId, Digest, InvalidId};
pub use parse::ParseError;
pub(crate) use path::unquote;
pub use path::{InvalidPath, RepoPath};

use crate::{
    finding::{Dismissal, Finding},
    report::Receipt,
    source::Snapshot,
    workspace::Manifest,
};

/// A change as a [`Source`](crate::source::Source) captured it. Nothing in it can move.
#[derive(Clone)]
#[non_exhaustive]
pub struct Change {
    /// The commits that it lies between.
    pub pins: Pins,
    /// Every changed file, including those that will be excluded.
    pub diff: Diff,
    /// The files of the trusted commit and of both sides.
    pub snapshot: Arc<dyn Snapshot>,
    /// The state of the work tree, where the new side is not a commit.
    pub manifest: Option<Manifest>,
    /// If not empty, only these files and folders are reviewed.
    pub narrowed_to: Vec<RepoPath>,
    /// Tells this repository from others, wherever it is cloned.
    pub repository: Option<String>,
    /// What people call the base, such as `main`.
    pub base_name: Option<String>,
    /// What people call the head: its branch.
    pub head_name: Option<String>,
    /// A pull request's title.
    pub title: Option<String>,
    /// A pull request's description.
    pub description: Option<String>,
    /// The author's login, for `excluded_authors`.
    pub author: Option<String>,
    /// The labels, for `excluded_labels`.
    pub labels: Vec<String>,
    /// The commits under review, newest first.
    pub commits: Vec<Commit>,
    /// Earlier discussion, shown to a single review as context.
    pub threads: Vec<Thread>,
    /// Our earlier findings that nobody has settled. Each keeps counting while its
    /// [`code`](Finding::code) is still there.
    pub open_findings: Vec<Finding>,
    /// Findings that a person with the right to do so has dismissed.
    pub dismissals: Vec<Dismissal>,
    /// Receipts of our earlier reviews, oldest first. They must come from a place that the
    /// change's author cannot write to: a matching one stands in for a new review.
    pub receipts: Vec<Receipt>,
    /// How far the source's own record of reviews had come, in its own numbering. It is handed
    /// back in the outcome, so that a publisher can tell what is newer than the run.
    pub cursor: Option<u64>,
    /// Why the source thinks that this needs no review, such as `the pull request is a draft`.
    pub skip: Option<String>,
    /// Files that changed but that the source could not even name. They are unreviewed.
    pub unlisted_files: usize,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// What the review has to do without.
    pub degraded: Vec<String>,
}

/// The commits of a review. All are `None` only in a repository that has no commit yet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pins {
    /// The base's tip: the one commit whose guidance and policy are obeyed.
    pub trusted: Option<CommitId>,
    /// The old side of the diff.
    pub merge_base: Option<CommitId>,
    /// The new side of the diff, or the `HEAD` beneath a work tree.
    pub head: Option<CommitId>,
}

/// One commit in a change's log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Commit {
    /// Its id.
    pub id: CommitId,
    /// Its whole message.
    pub message: String,
}

/// An earlier discussion on a line of a pull request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Thread {
    /// The file that it is on.
    pub path: RepoPath,
    /// The line that it is on, or was on.
    pub line: Option<u32>,
    /// Whether someone marked it as settled.
    pub resolved: bool,
    /// Whether its code has changed since.
    pub outdated: bool,
    /// Author and text of each comment, oldest first.
    pub comments: Vec<(String, String)>,
    /// Whether it has comments that were not fetched.
    pub truncated: bool,
}

/// Unchanged material that supports a review: a specification, a plan, a test log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Document {
    /// What to call it. It is part of a manifest's identity, so it should name no local folder.
    pub name: String,
    /// Its content.
    pub text: String,
}

impl Change {
    /// A change with no description, log or discussion.
    pub fn new(pins: Pins, diff: Diff, snapshot: Arc<dyn Snapshot>) -> Self {
        Self {
            pins,
            diff,
            snapshot,
            manifest: None,
            narrowed_to: Vec::new(),
            repository: None,
            base_name: None,
            head_name: None,
            title: None,
            description: None,
            author: None,
            labels: Vec::new(),
            commits: Vec::new(),
            threads: Vec::new(),
            open_findings: Vec::new(),
            dismissals: Vec::new(),
            receipts: Vec::new(),
            cursor: None,
            skip: None,
            unlisted_files: 0,
            warnings: Vec::new(),
            degraded: Vec::new(),
        }
    }
}

impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Change")
            .field("pins", &self.pins)
            .field("diff", &self.diff)
            .finish_non_exhaustive()
    }
}

impl Pins {
    /// The range `trusted...head`, whose old side is `merge_base`.
    pub fn new(trusted: CommitId, merge_base: CommitId, head: CommitId) -> Self {
        Self { trusted: Some(trusted), merge_base: Some(merge_base), head: Some(head) }
    }
}

impl Commit {
    /// The commit `id`, described by `message`.
    pub fn new(id: CommitId, message: impl Into<String>) -> Self {
        Self { id, message: message.into() }
    }
}

impl Thread {
    /// An open, current thread with no comments yet.
    pub fn new(path: RepoPath, line: Option<u32>) -> Self {
        Self {
            path,
            line,
            resolved: false,
            outdated: false,
            comments: Vec::new(),
            truncated: false,
        }
    }
}

impl Document {
    /// A document called `name`.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }
}

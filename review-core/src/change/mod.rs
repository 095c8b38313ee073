//! The types that describe a change under review: its commits, its diff and the discussion about it.
//!
//! Start with [`Diff`], which holds a [`FileDiff`] for each changed file. [`Diff::parse`] reads a diff from a
//! patch, and [`FileDiff::between`] computes one from a file's old and new content. [`Pins`] names the
//! commits that the review compares, and [`RepoPath`] is the type of every path in a repository.

mod apply;
mod binary;
pub(crate) mod classify;
mod compare;
pub(crate) mod data;
mod diff;
mod header;
mod hunk;
mod id;
pub(crate) mod line_diff;
pub(crate) mod lockfile;
mod mime;
mod parse;
mod path;
mod rows;
mod side;
mod svn;

use serde::{Deserialize, Serialize};
pub use side::Side;

pub(crate) use binary::{is_binary, without_nul};
pub use diff::{BinaryKind, Content, Diff, Entry, FileDiff, FileMode, Sides};
pub use hunk::{Hunk, Line};
pub(crate) use hunk::{push_number, split_lines};
pub use id::{CommitId, Digest, InvalidId};
pub(crate) use mime::with_unix_line_ends;
pub(crate) use parse::Mail;
pub use parse::ParseError;
pub(crate) use path::unquote;
pub use path::{InvalidPath, RepoPath};

/// The commits that a review uses, resolved to ids once so that a moving branch cannot affect the review.
///
/// A field is `None` if there is no such commit, for example in a repository that has no commits yet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pins {
    /// The tip of the base branch. Instructions for the reviewer and the repository's review policy are read
    /// only from this commit, so that a change cannot alter the rules for its own review.
    pub trusted: Option<CommitId>,
    /// The commit that is the old side of the diff.
    pub merge_base: Option<CommitId>,
    /// The commit that is the new side of the diff. For uncommitted changes, this is the work tree's `HEAD`.
    pub head: Option<CommitId>,
    /// Whether the change will be merged into the `trusted` commit, and the change's `Snapshot` can read all
    /// of that commit's files. If so, a file is not reviewed when `trusted` already has the file's new
    /// content.
    pub targets_trusted: bool,
    /// For a forced push, the range of commits that the push overwrites, as (last commit in common with
    /// `head`, old tip of the branch). A file is not reviewed again if the overwritten commits made exactly
    /// the same edit to it as this change.
    pub replaces: Option<(CommitId, CommitId)>,
}

/// One commit in a change's log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Commit {
    /// The commit's id.
    pub id: CommitId,
    /// The complete commit message.
    pub message: String,
}

/// A tag that is pushed with a change.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tag {
    /// The id of the tag's own object.
    pub id: CommitId,
    /// The tag's name.
    pub name: String,
    /// The text that the tag publishes: its message, or the blob that it points to.
    pub text: String,
}

impl Tag {
    /// Creates a tag from the id of its object, its name and the text that it publishes.
    pub fn new(id: CommitId, name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { id, name: name.into(), text: text.into() }
    }
}

/// An earlier discussion on a line of a pull request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Thread {
    /// The path of the file that the thread is about.
    pub path: RepoPath,
    /// The line that the thread is attached to. For an outdated thread, this is the original line.
    pub line: Option<u32>,
    /// Whether someone marked the thread as resolved.
    pub resolved: bool,
    /// Whether the code has changed since the thread was started.
    pub outdated: bool,
    /// The author and the text of each comment, oldest first.
    pub comments: Vec<(String, String)>,
    /// Whether the thread has more comments than were fetched.
    pub truncated: bool,
}

/// An issue that a change says it closes. It tells the reviewer what was asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Issue {
    /// The issue's number in its repository.
    pub number: u32,
    /// The issue's title.
    pub title: String,
    /// The issue's description.
    pub body: String,
}

/// A document that gives the reviewer background and is not part of the change, such as a specification, a
/// plan or a test log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Document {
    /// The name under which the document is shown. The name goes into the hash that identifies the reviewed
    /// work tree (see `Manifest`), so it should not contain a path that is specific to one machine.
    pub name: String,
    /// The document's content.
    pub text: String,
}

impl Pins {
    /// Creates the set of commits for a review of the range `trusted...head`, where `merge_base` is the old
    /// side of the diff.
    pub fn new(trusted: CommitId, merge_base: CommitId, head: CommitId) -> Self {
        let [trusted, merge_base, head] = [trusted, merge_base, head].map(Some);
        Self { trusted, merge_base, head, targets_trusted: false, replaces: None }
    }
}

impl Commit {
    /// Creates a commit from its id and its message.
    pub fn new(id: CommitId, message: impl Into<String>) -> Self {
        Self { id, message: message.into() }
    }
}

impl Thread {
    /// Creates a thread that is not resolved, is not outdated and has no comments.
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

impl Issue {
    /// Creates an issue from its number, its title and its description.
    pub fn new(number: u32, title: impl Into<String>, body: impl Into<String>) -> Self {
        Self { number, title: title.into(), body: body.into() }
    }
}

impl Document {
    /// Creates a document from its name and its content.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into() }
    }
}

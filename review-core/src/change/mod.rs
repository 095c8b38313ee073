//! What is under review: pinned commits, the diff, and what people said about it.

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

pub(crate) use binary::is_binary;
pub use diff::{BinaryKind, Content, Diff, Entry, FileDiff, FileMode, Sides};
pub use hunk::{Hunk, Line};
pub(crate) use hunk::{push_number, split_lines};
pub use id::{CommitId, Digest, InvalidId};
pub(crate) use mime::with_unix_line_ends;
pub(crate) use parse::Mail;
pub use parse::ParseError;
pub(crate) use path::unquote;
pub use path::{InvalidPath, RepoPath};

/// The commits of a review. One is `None` where there is none, as before a first commit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pins {
    /// The base's tip: the one commit whose guidance and policy are obeyed.
    pub trusted: Option<CommitId>,
    /// The old side of the diff.
    pub merge_base: Option<CommitId>,
    /// The new side of the diff, or the `HEAD` beneath a work tree.
    pub head: Option<CommitId>,
    /// Whether the change is to be merged into the trusted commit, and the snapshot has all of that
    /// commit's files. A file that the commit already has in its new form is then not reviewed again.
    pub targets_trusted: bool,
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
    /// The tag `name`, whose object `id` holds `text`.
    pub fn new(id: CommitId, name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { id, name: name.into(), text: text.into() }
    }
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
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Document {
    /// What to call it. It is part of a manifest's identity, so it should name no local folder.
    pub name: String,
    /// Its content.
    pub text: String,
}

impl Pins {
    /// The range `trusted...head`, whose old side is `merge_base`.
    pub fn new(trusted: CommitId, merge_base: CommitId, head: CommitId) -> Self {
        let [trusted, merge_base, head] = [trusted, merge_base, head].map(Some);
        Self { trusted, merge_base, head, targets_trusted: false }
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

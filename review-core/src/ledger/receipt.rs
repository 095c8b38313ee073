//! Defines the receipt, which summarises a review so that a later run can reuse its verdict.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{head::Revision, reuse::ReusedDetails};
use crate::{
    change::{CommitId, Digest, RepoPath},
    finding::Severity,
    verdict::Verdict,
};

/// The number of hex digits that a `ReadRecord` stores of each unread path's hash. A short hash is enough,
/// because a collision only causes a file to be reviewed again.
const PATH_DIGITS: usize = 6;
/// The maximum number of unread paths that a `ReadRecord` can list.
const MAX_UNREAD_PATHS: usize = 1500;

/// A summary of a review. A later run with the same fingerprint can reuse the verdict without reviewing
/// again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Receipt {
    /// The commit that was reviewed.
    pub head: CommitId,
    /// The commit on the old side of the reviewed diff. It equals `head` if there was no such commit.
    pub merge_base: CommitId,
    /// The kind of review that ran.
    pub flow: Flow,
    /// The kind of reviewer.
    pub reviewer: String,
    /// A hash of the change, the kind of review, the reviewer, the guidance and the settings.
    pub fingerprint: Digest,
    /// The verdict of the review.
    pub verdict: Verdict,
    /// Whether the review [was complete](crate::Outcome::is_whole). Only a complete review can be reused.
    pub whole: bool,
    /// The number of findings that counted towards the verdict.
    pub findings: usize,
    /// The highest severity among the findings that counted.
    #[serde(rename = "gravest")]
    pub highest_severity: Option<Severity>,
    /// Whether the review was deliberately skipped. If so, only earlier findings and findings from checks
    /// counted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) skipped: bool,
    /// The data that lets a later review skip the files that this review read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reading: Option<ReadRecord>,
    /// The details that a later report shows when it reuses this review. Receipts from earlier releases do
    /// not have them.
    #[serde(default, rename = "recap", skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub(crate) reused_details: Option<Box<ReusedDetails>>,
}

/// The way in which a change is reviewed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Flow {
    /// A single reviewer reads the change.
    Single,
    /// Several specialist reviewers read the change, and then verifiers check their findings.
    Gate,
    /// The change is reviewed and repaired repeatedly, in rounds.
    Rounds,
}

/// A record of which files a review read, so that a later review can skip them. It stores no file contents.
/// The later review compares the contents at the two reviews' commits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReadRecord {
    /// A hash of the kind of review, the reviewer, the guidance and the settings.
    pub(crate) basis: Digest,
    /// The number of changed paths in the reviewed change.
    pub(crate) paths: usize,
    /// The concatenated short hashes of the paths that the reviewer did not read. Paths that the settings or
    /// the policy exclude are not listed, because a change to those rules also changes the `basis` hash.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    unread: String,
    /// Whether the run was told to read every file, and not only the files changed since the last review.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) full: bool,
}

impl Receipt {
    pub(crate) fn revision(&self) -> Revision {
        Revision { merge_base: self.merge_base.clone(), head: self.head.clone() }
    }

    /// Returns whether both reviews have the same verdict, number of findings and highest severity.
    pub(crate) fn has_same_result(&self, other: &Self) -> bool {
        (self.verdict, self.findings, self.highest_severity)
            == (other.verdict, other.findings, other.highest_severity)
    }

    /// Returns whether this review may withdraw an earlier request for changes. That is true for a complete
    /// review and for a skipped review, because both take every open finding into account.
    pub(crate) fn can_withdraw(&self) -> bool {
        self.whole || self.skipped
    }
}

impl ReadRecord {
    /// Creates a record. Returns `None` if there are too many `unread` paths to store in a review's hidden
    /// record.
    pub(crate) fn new(
        basis: Digest,
        paths: usize,
        unread: &[&RepoPath],
        full: bool,
    ) -> Option<Self> {
        let hashes = || unread.iter().map(|path| hash(path)).collect();
        (unread.len() <= MAX_UNREAD_PATHS).then(|| Self { basis, paths, unread: hashes(), full })
    }

    /// Returns a function that tells whether the review left a path unread. A hash collision can make the
    /// function return true for a path that was read.
    pub(crate) fn was_unread(&self) -> impl Fn(&RepoPath) -> bool {
        let hashes: HashSet<_> = self.unread.as_bytes().chunks(PATH_DIGITS).collect();
        move |path| hashes.contains(hash(path).as_bytes())
    }
}

/// Returns the first `PATH_DIGITS` hex digits of the hash of `path`.
fn hash(path: &RepoPath) -> String {
    format!("{:.PATH_DIGITS$}", Digest::of(path.as_bytes()).short())
}

//! What a review leaves behind so that a rerun need not repeat it.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{head::Revision, recap::ReusedDetails};
use crate::{
    change::{CommitId, Digest, RepoPath},
    finding::Severity,
    verdict::Verdict,
};

/// The length of a path's hash. It can be short, as a collision only costs a needless review.
const PATH_DIGITS: usize = 6;
const MAX_UNREAD_PATHS: usize = 1500;

/// Enough of a review to repeat its verdict without repeating the review.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Receipt {
    /// The commit that was reviewed.
    pub head: CommitId,
    /// The old side of its diff, or `head` if there was none.
    pub merge_base: CommitId,
    /// The flow that ran.
    pub flow: Flow,
    /// The kind of reviewer.
    pub reviewer: String,
    /// The identity of the change, flow, reviewer, guidance and settings together.
    pub fingerprint: Digest,
    /// The verdict.
    pub verdict: Verdict,
    /// Whether it [was whole](crate::Outcome::is_whole). Only then can it stand in for a review.
    pub whole: bool,
    /// How many findings counted.
    pub findings: usize,
    /// The severity of the gravest.
    pub gravest: Option<Severity>,
    /// Whether no reviewer was meant to read the change, so that only earlier findings and checks counted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) skipped: bool,
    /// What a later review can take over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) reading: Option<ReadRecord>,
    /// What a report that reuses this review shows of it. Receipts from earlier releases have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub(crate) recap: Option<Box<ReusedDetails>>,
}

/// The three ways to review.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Flow {
    /// One reviewer.
    Single,
    /// Specialists, then verifiers.
    Gate,
    /// Review and repair, in rounds.
    Rounds,
}

/// What lets a later review leave out the files that this one read. It holds no file's content: that
/// is compared at the two reviews' commits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReadRecord {
    /// The identity of the flow, reviewer, guidance and settings.
    pub(crate) basis: Digest,
    /// How many paths had changed.
    pub(crate) paths: usize,
    /// A short hash of each path that was left out, for a reason that the basis does not hold.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    unread: String,
    /// Whether a full review was asked for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) full: bool,
}

impl Receipt {
    pub(crate) fn revision(&self) -> Revision {
        Revision { merge_base: self.merge_base.clone(), head: self.head.clone() }
    }

    /// Returns whether that review knew of every open finding, so that it could end a request for changes.
    pub(crate) fn can_withdraw(&self) -> bool {
        self.whole || self.skipped
    }
}

impl ReadRecord {
    /// `None` if so much is `unread` that a marker has no room for it.
    pub(crate) fn new(
        basis: Digest,
        paths: usize,
        unread: &[&RepoPath],
        full: bool,
    ) -> Option<Self> {
        let hashes = || unread.iter().map(|path| hash(path)).collect();
        (unread.len() <= MAX_UNREAD_PATHS).then(|| Self { basis, paths, unread: hashes(), full })
    }

    /// Tells whether a path may have been left out.
    pub(crate) fn left_out(&self) -> impl Fn(&RepoPath) -> bool {
        let hashes: HashSet<_> = self.unread.as_bytes().chunks(PATH_DIGITS).collect();
        move |path| hashes.contains(hash(path).as_bytes())
    }
}

fn hash(path: &RepoPath) -> String {
    format!("{:.PATH_DIGITS$}", Digest::of(path.as_bytes()).short())
}

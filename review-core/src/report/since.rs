//! What a review of a pull request takes over from the reviews before it.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    change::{CommitId, Digest, RepoPath},
    finding::{Finding, Severity},
};

/// The length of a path's hash. It can be short, as a collision only costs a needless review.
const PATH_DIGITS: usize = 6;
const MAX_UNREAD_PATHS: usize = 1500;

/// The files that no reviewer read in this run, because they are as an earlier whole review had them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Carried {
    /// The head of that review.
    pub from: CommitId,
    /// The files. They are among those that count as reviewed.
    pub files: Vec<String>,
}

/// A finding of the last review that no longer counts, because the code has changed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Fixed {
    /// The finding.
    #[serde(flatten)]
    pub finding: Finding,
    /// What fixed it, if its own code is still there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
}

/// New code that a verifier quoted as a finding's fix. If it goes, the finding counts again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Fix {
    /// The file that it is in.
    #[serde(flatten)]
    pub path: RepoPath,
    /// The quote.
    pub code: String,
}

/// What lets a later review leave out the files that this one read. It holds no file's content: that
/// is compared at the two reviews' commits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reading {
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

/// What the ledger knows of an earlier finding, beside the finding.
#[derive(Clone, Debug)]
pub(crate) struct Past {
    /// The merge base and the head at which it was last recorded.
    pub(crate) raised_at: [CommitId; 2],
    pub(crate) fix: Option<Fix>,
    /// The gravest of its threads that a person has resolved.
    pub(crate) resolved: Option<Severity>,
}

impl Reading {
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

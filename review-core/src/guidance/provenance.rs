//! Where guidance came from, and why some is missing.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Mode;
use crate::change::CommitId;

/// Where a layer of guidance came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Provenance {
    /// Who wrote it.
    pub origin: Origin,
    /// Its file, in the reviewed repository.
    pub path: Option<String>,
    /// The commit that the file was read at.
    pub commit: Option<CommitId>,
    /// Its size.
    pub bytes: usize,
    /// How it meets the layers below it.
    pub mode: Mode,
    /// Whether it is in the prompt: not if a later layer replaced it.
    pub active: bool,
    /// The only roles that get it. Empty for all.
    pub roles: Vec<String>,
    /// Why it applies.
    pub reason: String,
}

/// Who wrote a layer of guidance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Origin {
    /// This library.
    Default,
    /// Whoever runs the review.
    Operator,
    /// The reviewed repository.
    Repository,
}

/// Why a review had to do without some of the repository's guidance or policy.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Missing {
    /// A file is broken or past a limit, and would be so again.
    Unusable,
    /// Storage or the network failed. Such a review never stands in for another.
    Unavailable,
}

impl Provenance {
    pub(super) fn new(origin: Origin, bytes: usize, mode: Mode, reason: impl Into<String>) -> Self {
        Self {
            origin,
            path: None,
            commit: None,
            bytes,
            mode,
            active: true,
            roles: Vec::new(),
            reason: reason.into(),
        }
    }
}

impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.path, &self.commit) {
            (Some(path), Some(commit)) => write!(f, "{path} at {}", commit.short())?,
            (Some(path), None) => f.write_str(path)?,
            (None, _) => self.origin.serialize(&mut *f)?,
        }
        write!(f, " ({} bytes, ", self.bytes)?;
        self.mode.serialize(&mut *f)?;
        f.write_str(if self.active { ")" } else { ", replaced)" })
    }
}

//! Types that record where guidance came from, and why some guidance is missing.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Mode;
use crate::change::CommitId;

/// The source of one layer of guidance, and how the review used the layer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Provenance {
    /// Who wrote the layer.
    pub origin: Origin,
    /// The path of the layer's file, if the layer came from the reviewed repository.
    pub path: Option<String>,
    /// The commit that the file was read at.
    pub commit: Option<CommitId>,
    /// The size of the layer, in bytes.
    pub bytes: usize,
    /// Whether the layer is appended to the earlier layers or replaces them.
    pub mode: Mode,
    /// Whether the layer is used in prompts. This is false if a later layer replaced it.
    pub active: bool,
    /// The roles that receive the layer. If this is empty, all roles receive it.
    pub roles: Vec<String>,
    /// Why the layer applies to the change.
    pub reason: String,
}

/// Who wrote a layer of guidance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Origin {
    /// The guidance is built into this library.
    Default,
    /// The guidance comes from the operator, who runs the review and chooses its settings.
    Operator,
    /// The guidance comes from a file in the reviewed repository.
    Repository,
}

/// The reason why a review could not use some of the repository's guidance or policy.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Missing {
    /// A file is invalid or exceeds a limit. A rerun would have the same problem.
    Unusable,
    /// A file could not be fetched because storage or the network failed. A later run never reuses the result
    /// of such a review.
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

//! The arguments that the built-in tools share, and how a call of one can fail.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    change::{RepoPath, Side},
    snapshot::{SourceError, Tree},
};

pub(super) const MAX_LINE_CHARS: usize = 500;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Within {
    /// A folder or file to stay within. Default: everything.
    path: Option<String>,
    #[serde(flatten)]
    version: Version,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Version {
    /// After the change (default) or before it.
    #[schemars(with = "Option<String>", extend("enum" = ["new", "old"]))]
    pub(super) side: Option<Side>,
}

pub(super) enum Failure {
    /// The model's mistake. It is told, and may try again.
    Told(String),
    Outside(String),
    Source(SourceError),
}

impl From<SourceError> for Failure {
    fn from(error: SourceError) -> Self {
        match error {
            SourceError::TooLarge { .. } | SourceError::Precondition(_) => {
                Self::Told(error.to_string())
            }
            error => Self::Source(error),
        }
    }
}

impl Within {
    pub(super) fn place(&self) -> Result<(Tree, Option<RepoPath>), Failure> {
        Ok((self.version.side.unwrap_or_default().into(), inside(self.path.as_deref())?))
    }
}

/// `None` for the root.
pub(super) fn inside(path: Option<&str>) -> Result<Option<RepoPath>, Failure> {
    match path.map(|path| path.trim_start_matches("./")) {
        None | Some("" | ".") => Ok(None),
        Some(path) => RepoPath::new(path.trim_end_matches('/'))
            .map(Some)
            .map_err(|_| Failure::Outside(path.into())),
    }
}

//! The arguments that the built-in tools share, and the error type of a tool call.

use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    change::{RepoPath, Side},
    proof::SandboxError,
    snapshot::{SourceError, Tree},
};

/// `search` cuts each line that it shows to this many characters. `read_file` allows four times as many.
pub(super) const MAX_LINE_CHARS: usize = 500;

// The arguments that restrict a tool to one path and to one side of the change. The doc comments on the
// fields of the argument structs are sent to the model.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Within {
    /// A folder or file to stay within.
    path: Option<String>,
    #[serde(flatten)]
    version: Version,
}

// The argument that selects the code before or after the change.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Version {
    /// Default: new.
    #[schemars(with = "Option<String>", extend("enum" = ["new", "old"]))]
    pub(super) side: Option<Side>,
}

/// The reason why a tool call failed.
pub(super) enum ToolError {
    /// The model made a mistake in the call. The model is shown this message, and may try again.
    InvalidCall(String),
    /// The model asked for this path, which is outside the repository.
    OutsideRepository(String),
    /// The files could not be read. This ends the review.
    Source(SourceError),
    /// The sandbox failed. This ends the prover's attempt, so that the prover cannot take the failure for a
    /// result.
    Sandbox(SandboxError),
}

impl From<SourceError> for ToolError {
    fn from(error: SourceError) -> Self {
        match error {
            SourceError::TooLarge { .. } | SourceError::Precondition(_) => {
                Self::InvalidCall(error.to_string())
            }
            error => Self::Source(error),
        }
    }
}

impl Within {
    /// Returns the tree and the path that the arguments select. The path is `None` for the repository's root.
    pub(super) fn tree_and_path(&self) -> Result<(Tree, Option<RepoPath>), ToolError> {
        Ok((self.version.side.unwrap_or_default().into(), parse_path(self.path.as_deref())?))
    }
}

/// Parses the arguments of a tool call. An empty text counts as `{}`.
pub(super) fn parse<T: DeserializeOwned>(json: &str) -> Result<T, ToolError> {
    serde_json::from_str(if json.trim().is_empty() { "{}" } else { json })
        .map_err(|error| ToolError::InvalidCall(format!("unreadable arguments: {error}")))
}

/// Parses a path that a model gave. Returns `None` for the repository's root, and fails if the path is
/// outside the repository.
pub(super) fn parse_path(path: Option<&str>) -> Result<Option<RepoPath>, ToolError> {
    match path.map(|path| path.trim_start_matches("./")) {
        None | Some("" | ".") => Ok(None),
        Some(path) => RepoPath::new(path.trim_end_matches('/'))
            .map(Some)
            .map_err(|_| ToolError::OutsideRepository(path.into())),
    }
}

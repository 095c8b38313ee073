//! Converts a report to and from JSON.

use super::Outcome;
use crate::{
    text,
    versioned::{self, ReadError},
};

/// The error for a JSON report that cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReportError {
    /// The text is not a valid report, or the report's verdict contradicts its other fields.
    #[error("not a report: {0}")]
    Malformed(String),
    /// The report has a schema version that this release does not support.
    #[error("the report has schema version {0}, which needs a later release")]
    UnknownVersion(u32),
}

impl Outcome {
    /// Serializes the report as pretty-printed JSON.
    pub fn to_json(&self) -> String {
        text::harden_json(&serde_json::to_string_pretty(self).unwrap_or_default())
    }

    /// Parses a report that was written by [`to_json`](Self::to_json).
    ///
    /// # Errors
    ///
    /// Fails if the JSON is not a report, has an unknown schema version, or has a verdict that contradicts
    /// its other fields.
    pub fn from_json(json: &str) -> Result<Self, ReportError> {
        let outcome: Self =
            versioned::from_json(json, Self::VERSION).map_err(|error| match error {
                ReadError::Malformed(error) => ReportError::Malformed(error.to_string()),
                ReadError::OtherVersion(version) => ReportError::UnknownVersion(version),
            })?;
        match outcome.contradiction() {
            Some(contradiction) => Err(ReportError::Malformed(contradiction.into())),
            None => Ok(outcome),
        }
    }

    /// Returns the JSON Schema of the report format.
    pub fn json_schema() -> String {
        text::json_schema::<Self>()
    }
}

//! The stored form of a report.

use serde::Deserialize;

use super::Outcome;
use crate::text;

/// A stored report that cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReportError {
    /// It is not a report, or it contradicts itself.
    #[error("not a report: {0}")]
    Malformed(String),
    /// A later release wrote it.
    #[error("the report has schema version {0}, which needs a later release")]
    UnknownVersion(u32),
}

impl Outcome {
    /// The stored form.
    pub fn to_json(&self) -> String {
        text::harden_json(&serde_json::to_string_pretty(self).unwrap_or_default())
    }

    /// Reads the stored form.
    pub fn from_json(json: &str) -> Result<Self, ReportError> {
        #[derive(Deserialize)]
        struct Versioned {
            schema_version: u32,
        }
        let json = json.trim_start_matches('\u{feff}');
        let malformed = |error: serde_json::Error| ReportError::Malformed(error.to_string());
        let outcome: Self =
            match serde_json::from_str::<Versioned>(json).map_err(malformed)?.schema_version {
                Self::VERSION => serde_json::from_str(json).map_err(malformed)?,
                version => return Err(ReportError::UnknownVersion(version)),
            };
        match outcome.contradiction() {
            Some(contradiction) => Err(ReportError::Malformed(contradiction.into())),
            None => Ok(outcome),
        }
    }

    /// The JSON Schema of the stored form.
    pub fn json_schema() -> String {
        text::json_schema::<Self>()
    }
}

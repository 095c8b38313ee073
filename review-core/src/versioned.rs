//! Reads a JSON document that states the version of its format in `schema_version`.

use serde::{Deserialize, de::DeserializeOwned};

/// The reason why a versioned document cannot be read.
pub(crate) enum ReadError {
    /// The text is not JSON of the right shape.
    Malformed(serde_json::Error),
    /// The document has this version, and not the expected one.
    OtherVersion(u32),
}

/// Parses `json`, which may start with a byte order mark. The version is checked first, so that a document
/// from a later release is not reported as malformed.
pub(crate) fn from_json<T: DeserializeOwned>(json: &str, version: u32) -> Result<T, ReadError> {
    #[derive(Deserialize)]
    struct Versioned {
        schema_version: u32,
    }
    let json = json.trim_start_matches('\u{feff}');
    let Versioned { schema_version } = serde_json::from_str(json).map_err(ReadError::Malformed)?;
    if schema_version != version {
        return Err(ReadError::OtherVersion(schema_version));
    }
    serde_json::from_str(json).map_err(ReadError::Malformed)
}

//! Commit ids and content hashes.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// A commit's full object id, SHA-1 or SHA-256. Unlike a branch name, it cannot move.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct CommitId(String);

/// A SHA-256 hash that identifies some content.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Digest([u8; 32]);

/// The error for text that is not a valid [`CommitId`] or [`Digest`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("expected {0} hexadecimal digits")]
pub struct InvalidId(&'static str);

impl CommitId {
    /// Returns the id in lower-case hexadecimal.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the first ten digits of the id, for display.
    pub fn short(&self) -> &str {
        &self.0[..10]
    }
}

impl Digest {
    /// Returns the hash of `bytes`. It is the same hash that `sha256sum` prints.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// Returns the hash of the concatenated `chunks`. Use it for content that is too large to hold in memory.
    pub fn of_chunks(chunks: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut hasher = Sha256::new();
        chunks.into_iter().for_each(|chunk| hasher.update(chunk));
        Self(hasher.finalize().into())
    }

    /// Returns the hash of a list of fields. Each field is prefixed with its length, so `["ab", "c"]` and
    /// `["a", "bc"]` have different hashes.
    pub(crate) fn of_fields(fields: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut hasher = Sha256::new();
        for field in fields {
            hasher.update((field.as_ref().len() as u64).to_le_bytes());
            hasher.update(field);
        }
        Self(hasher.finalize().into())
    }

    /// Returns the first twelve hexadecimal digits of the hash.
    pub(crate) fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }
}

impl FromStr for CommitId {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        if matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            Ok(Self(text.to_ascii_lowercase()))
        } else {
            Err(InvalidId("40 or 64"))
        }
    }
}

impl FromStr for Digest {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes).map_err(|_| InvalidId("64"))?;
        Ok(Self(bytes))
    }
}

impl fmt::Display for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Digest({self})")
    }
}

/// Implements the conversions to and from `String` that serde uses for an id type.
macro_rules! stored_as_text {
    ($($id:ty),*) => {$(
        impl TryFrom<String> for $id {
            type Error = InvalidId;

            fn try_from(text: String) -> Result<Self, InvalidId> {
                text.parse()
            }
        }

        impl From<$id> for String {
            fn from(id: $id) -> Self {
                id.to_string()
            }
        }
    )*};
}

stored_as_text!(CommitId, Digest);

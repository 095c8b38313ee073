//! The two sides of a diff.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One side of a diff.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    /// The merge base.
    Old,
    /// The code under review.
    #[default]
    New,
}

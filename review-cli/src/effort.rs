//! The reasoning effort that a model is asked to use.

use std::{fmt, str::FromStr};

/// How much reasoning a model is asked to do. Each model supports only some of these levels, and its server
/// reports which.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the providers' own names")]
pub enum Effort {
    None,
    Minimal,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

/// The error for a string that is not the name of an [`Effort`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the effort must be none, minimal, low, medium, high, xhigh or max")]
#[non_exhaustive]
pub struct UnknownEffort;

impl Effort {
    /// Returns the name that providers' APIs use for this level.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Minimal => "minimal",
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Xhigh => "xhigh",
            Self::Max => "max",
        }
    }
}

#[cfg(any(feature = "endpoints", feature = "process"))]
impl Effort {
    /// Returns the nearest level that Claude supports. Claude has no level below `low`.
    pub(crate) fn for_claude(self) -> Self {
        if matches!(self, Self::None | Self::Minimal) { Self::Low } else { self }
    }
}

impl FromStr for Effort {
    type Err = UnknownEffort;

    fn from_str(word: &str) -> Result<Self, UnknownEffort> {
        let all = [
            Self::None,
            Self::Minimal,
            Self::Low,
            Self::Medium,
            Self::High,
            Self::Xhigh,
            Self::Max,
        ];
        let known =
            all.into_iter().find(|effort| word.trim().eq_ignore_ascii_case(effort.as_str()));
        known.ok_or(UnknownEffort)
    }
}

impl fmt::Display for Effort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

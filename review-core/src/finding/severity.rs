use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How much a defect matters, from least to most.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// No harm yet, or very little.
    Low,
    /// It works, but worse.
    Medium,
    /// A wrong result, a crash or a broken build, and whatever worked before and now fails.
    High,
    /// Loses data, breaches security or causes an outage.
    Critical,
}

/// Which findings make a review `NEEDS_FIXES`. A blocker always does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&str")]
pub enum FailOn {
    /// Those of this severity or above.
    AtLeast(Severity),
    /// None.
    Nothing,
}

/// A word that is not a severity.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0:?} is not a severity (low, medium, high or critical)")]
pub struct UnknownSeverity(String);

impl Severity {
    pub(crate) const ALL: [Self; 4] = [Self::Low, Self::Medium, Self::High, Self::Critical];

    /// Its name, in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Low => "low",
            Self::Medium => "medium",
            Self::High => "high",
            Self::Critical => "critical",
        }
    }
}

impl FailOn {
    /// Whether a finding of `severity` fails the review.
    pub fn fails(self, severity: Severity) -> bool {
        self.threshold().is_some_and(|threshold| severity >= threshold)
    }

    /// What this fails, and also everything from `severity` on.
    pub(crate) fn or_from(self, severity: Option<Severity>) -> Self {
        self.threshold().into_iter().chain(severity).min().map_or(Self::Nothing, Self::AtLeast)
    }

    pub(crate) fn threshold(self) -> Option<Severity> {
        match self {
            Self::AtLeast(threshold) => Some(threshold),
            Self::Nothing => None,
        }
    }
}

impl FromStr for Severity {
    type Err = UnknownSeverity;

    fn from_str(word: &str) -> Result<Self, UnknownSeverity> {
        let known = Self::ALL
            .into_iter()
            .find(|severity| word.trim().eq_ignore_ascii_case(severity.as_str()));
        known.ok_or_else(|| UnknownSeverity(word.chars().take(40).collect()))
    }
}

impl FromStr for FailOn {
    type Err = UnknownSeverity;

    fn from_str(word: &str) -> Result<Self, UnknownSeverity> {
        if word.trim().eq_ignore_ascii_case("none") {
            Ok(Self::Nothing)
        } else {
            word.parse().map(Self::AtLeast)
        }
    }
}

impl From<FailOn> for &str {
    fn from(fail_on: FailOn) -> Self {
        fail_on.threshold().map_or("none", Severity::as_str)
    }
}

impl TryFrom<String> for FailOn {
    type Error = UnknownSeverity;

    fn try_from(word: String) -> Result<Self, UnknownSeverity> {
        word.parse()
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

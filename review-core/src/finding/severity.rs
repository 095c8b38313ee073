//! The severity of a finding, and the severity at which a review fails.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How serious a defect is. The variants are ordered from least to most severe.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// The defect causes little or no harm so far.
    Low,
    /// The code works, but less well than it should.
    Medium,
    /// The defect causes a wrong result, a crash or a broken build, or breaks something that worked before.
    High,
    /// The defect loses data, breaches security or causes an outage.
    Critical,
}

/// The setting that decides which findings give a review the verdict `NEEDS_FIXES`. A review that could not
/// be completed gets that verdict regardless of this setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&str")]
pub enum FailOn {
    /// A finding of this severity or a higher one fails the review.
    AtLeast(Severity),
    /// No finding fails the review.
    Nothing,
}

/// The error for text that is not the name of a [`Severity`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0:?} is not a severity (low, medium, high or critical)")]
pub struct UnknownSeverity(String);

impl Severity {
    pub(crate) const ALL: [Self; 4] = [Self::Low, Self::Medium, Self::High, Self::Critical];

    /// Returns the severity's name in lower case.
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
    /// Returns whether a finding of this `severity` fails the review.
    pub fn fails(self, severity: Severity) -> bool {
        self.threshold().is_some_and(|threshold| severity >= threshold)
    }

    /// Returns the stricter of this setting and "fail at `severity` or higher". `None` leaves the setting as
    /// it is.
    pub(crate) fn tightened_to(self, severity: Option<Severity>) -> Self {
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

//! Defines a case of a backtest.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::change::CommitId;

/// A commit to review in a backtest, and what later happened to it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Case {
    /// Whether the commit is a regression, and how that is known.
    pub kind: Kind,
    /// The commit to review. It is compared with its first parent.
    pub commit: CommitId,
    /// For a regression, the later commit that fixed or reverted it.
    pub fix: Option<CommitId>,
    /// For an ordinary commit, the regression of a similar size that it was chosen for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paired_with: Option<CommitId>,
    /// The first line of the commit's message.
    #[serde(default)]
    pub subject: String,
    /// The words that link the fix to the commit, so that a person can check the link.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub evidence: String,
}

/// Whether a [`Case`] is a regression, and how that is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// A later commit's message names this commit as the cause of a bug.
    Named,
    /// A later commit reverts this commit.
    Reverted,
    /// This commit wrote lines that a later bug fix removed. That is weaker evidence, so a backtest uses the
    /// case only if a model confirms that the commit caused the bug.
    Blamed,
    /// Nobody is known to have fixed this commit.
    Ordinary,
}

impl Case {
    /// Creates a case with no subject and no evidence. A regression needs a `fix`.
    pub fn new(kind: Kind, commit: CommitId, fix: Option<CommitId>) -> Self {
        let (subject, evidence) = Default::default();
        Self { kind, commit, fix, paired_with: None, subject, evidence }
    }

    /// Returns whether the commit is known to have caused a bug.
    pub fn is_regression(&self) -> bool {
        self.kind != Kind::Ordinary
    }
}

impl Kind {
    pub(super) const ALL: [Self; 4] = [Self::Named, Self::Reverted, Self::Blamed, Self::Ordinary];
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

//! What can become of a finding: it counts, it is withheld, or it is fixed.

use std::{collections::HashSet, fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Finding, Place, Severity};
use crate::{change::RepoPath, secrets, text};

/// Findings, sorted by what became of them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Findings {
    /// The findings that count towards the verdict.
    pub findings: Vec<Finding>,
    /// The findings that were set aside.
    pub withheld: Vec<Withheld>,
    /// Earlier findings that have been fixed.
    pub fixed: Vec<Fixed>,
}

/// A finding that does not count, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Withheld {
    /// The finding.
    #[serde(flatten)]
    pub finding: Finding,
    /// Who or what set it aside, in words for people.
    pub reason: String,
    /// What set it aside, for programs. Reports from older releases do not say.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<WithheldCause>,
    /// The dismissal, if a person dismissed the finding.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dismissal: Option<Dismissal>,
}

/// What set a [`Withheld`] finding aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum WithheldCause {
    /// The file or the code that it quotes does not exist, and it is too mild to block a merge.
    Ungrounded,
    /// A person dismissed it.
    Dismissed,
    /// A verifier showed that it is wrong.
    Refuted,
    /// The judge of a review-and-fix loop rejected it.
    Rejected,
    /// A filter or `exempt_paths` matched it.
    Filtered,
    /// A person resolved its thread, and it is too mild to block a merge.
    Resolved,
    /// Its code is no longer part of the change.
    Left,
}

/// An earlier finding that a verifier or a check has found to be fixed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Fixed {
    /// The finding, where it was last seen.
    #[serde(flatten)]
    pub finding: Finding,
    /// The new code that the verifier quoted as the fix, if it quoted any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
    /// What the verifier or the check said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
    /// The lines that the fix depends on. If a later push edits them, a verifier is asked again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) watched: Vec<Place>,
}

/// A line of new code that a verifier quoted as the fix for a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Fix {
    /// The file that holds the line.
    #[serde(flatten)]
    pub path: RepoPath,
    /// The line.
    pub code: String,
}

/// A verifier's verdict on a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verification {
    /// The failure can happen.
    Confirmed,
    /// The failure cannot happen.
    Refuted {
        /// What in the code shows that.
        evidence: String,
    },
    /// The answer depends on something that the verifier could not check.
    Unproven {
        /// What the verifier could not check.
        missing: String,
    },
}

/// A person's decision that a finding should not count.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Dismissal {
    /// The finding's id.
    pub id: String,
    /// The severity that the person saw. The dismissal does not cover a more severe report.
    pub severity: Severity,
    /// The person's reason.
    pub reason: String,
    /// The person's login, if it is known.
    pub by: Option<String>,
    /// Whether the finding is wrong, or is right and accepted.
    #[serde(default)]
    pub kind: DismissalKind,
    /// When the comment was written, in the forge's own form. It is empty for a local dismissal.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) at: String,
    /// Whether it comes from the pull request's author, who is not an admin.
    #[serde(skip)]
    pub(crate) is_by_author: bool,
}

/// Why a person dismissed a finding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DismissalKind {
    /// The finding is a false alarm.
    #[default]
    Wrong,
    /// The finding is right, and the person accepts the risk.
    Accepted,
}

impl Findings {
    /// Adds `more` to each of the three lists.
    pub(crate) fn and(mut self, more: Self) -> Self {
        self.findings.extend(more.findings);
        self.withheld.extend(more.withheld);
        self.fixed.extend(more.fixed);
        self
    }

    /// Lists each id once. A finding that counts is not also listed as withheld or fixed.
    pub(crate) fn distinct(mut self) -> Self {
        let mut listed =
            HashSet::<_>::from_iter(self.findings.iter().flat_map(Finding::ids).cloned());
        self.withheld.retain(|it| {
            it.cause == Some(WithheldCause::Ungrounded) || listed.insert(it.finding.id.clone())
        });
        self.fixed.retain(|fixed| listed.insert(fixed.finding.id.clone()));
        self
    }
}

impl From<Vec<Finding>> for Findings {
    fn from(findings: Vec<Finding>) -> Self {
        Self { findings, ..Self::default() }
    }
}

impl Withheld {
    pub(crate) fn new(finding: Finding, cause: WithheldCause, reason: impl Into<String>) -> Self {
        Self { finding, reason: reason.into(), cause: Some(cause), dismissal: None }
    }

    pub(crate) fn refuted(finding: Finding, evidence: &str) -> Self {
        Self::new(finding, WithheldCause::Refuted, format!("refuted by a verifier: {evidence}"))
    }

    pub(crate) fn dismissed(finding: Finding, dismissal: &Dismissal) -> Self {
        let Dismissal { by, kind, reason, .. } = dismissal;
        let by = by.as_deref().unwrap_or("a person");
        let reason = format!("dismissed by {by} as {kind}: {reason}");
        let dismissal = Some(dismissal.clone());
        Self { dismissal, ..Self::new(finding, WithheldCause::Dismissed, reason) }
    }
}

impl Fix {
    pub(crate) fn new(path: RepoPath, line: &str) -> Self {
        const MAX_CHARS: usize = 600;
        Self { path, code: text::cut(&secrets::mask(line.trim()), MAX_CHARS).into() }
    }
}

impl Verification {
    /// Returns what the verifier could not check, if it says that there is anything.
    pub(crate) fn missing(self) -> Option<String> {
        if let Self::Unproven { missing } = self { Some(missing) } else { None }
    }
}

impl Dismissal {
    /// Dismisses the finding `id`, which was reported at `severity`, as wrong.
    pub fn new(id: impl Into<String>, severity: Severity, reason: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            severity,
            reason: reason.into(),
            by: None,
            kind: DismissalKind::Wrong,
            at: String::new(),
            is_by_author: false,
        }
    }
}

impl FromStr for DismissalKind {
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        match &*word.to_ascii_lowercase() {
            "wrong" => Ok(Self::Wrong),
            "accepted" => Ok(Self::Accepted),
            _ => Err("the kind of a dismissal is `wrong` or `accepted`"),
        }
    }
}

impl fmt::Display for DismissalKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

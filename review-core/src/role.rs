use std::{fmt, sync::Arc};

/// Who reports a finding, or answers a request.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RoleName {
    /// The one reviewer of a single review or a round.
    Reviewer,
    Verifier,
    /// Says which of the gate's findings are one.
    Grouper,
    /// The built-in checks.
    Checks,
    /// The gate's specialist of stage 2.
    Simplifier,
    /// Any other specialist, or an embedder's check.
    Named(Arc<str>),
}

impl RoleName {
    /// The names of the gate's built-in specialists of stage 1.
    const SPECIALISTS: [&str; 7] = [
        "code-reviewer",
        "security-reviewer",
        "adversarial-reviewer",
        "pr-test-analyzer",
        "comment-analyzer",
        "silent-failure-hunter",
        "type-design-analyzer",
    ];

    /// Returns every built-in role that a model answers for.
    pub(crate) fn built_in() -> impl Iterator<Item = Self> {
        let others = [Self::Reviewer, Self::Verifier, Self::Grouper, Self::Simplifier];
        others.into_iter().chain(Self::SPECIALISTS.map(Self::from))
    }

    pub(crate) fn as_str(&self) -> &str {
        match self {
            Self::Reviewer => "reviewer",
            Self::Verifier => "verifier",
            Self::Grouper => "finding-grouper",
            Self::Checks => "checks",
            Self::Simplifier => "code-simplifier",
            Self::Named(name) => name,
        }
    }

    /// Whether an embedder may give this name to a specialist or a check.
    pub(crate) fn is_free(&self) -> bool {
        let is_word =
            |name: &str| name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        matches!(self, Self::Named(name) if (1..=64).contains(&name.len()) && is_word(name))
    }
}

impl From<&str> for RoleName {
    fn from(name: &str) -> Self {
        let known = [Self::Reviewer, Self::Verifier, Self::Grouper, Self::Checks, Self::Simplifier];
        known
            .into_iter()
            .find(|role| role.as_str() == name)
            .unwrap_or_else(|| Self::Named(name.into()))
    }
}

impl fmt::Display for RoleName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

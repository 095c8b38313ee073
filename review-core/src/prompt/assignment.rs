//! Who a prompt is for, and what they have to answer.

use crate::role::RoleName;

/// Who a prompt is for.
#[derive(Clone, Debug)]
pub(crate) struct Assignment<'a> {
    pub(crate) role: RoleName,
    pub(crate) shape: AnswerKind,
    pub(crate) brief: &'a str,
    pub(crate) proves_coverage: bool,
}

/// The kinds of answer that a contract can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AnswerKind {
    Review,
    Specialist,
    Verifier,
    /// A verdict for each of several findings.
    Verifiers,
    /// Which findings are one.
    Grouping,
    /// Prose, for a person who asked.
    Question,
}

impl Assignment<'_> {
    /// That of a single review.
    pub(crate) const REVIEWER: Self = Self {
        role: RoleName::Reviewer,
        shape: AnswerKind::Review,
        brief: "",
        proves_coverage: false,
    };
}

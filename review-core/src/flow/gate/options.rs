//! What the operator can choose about the gate.

use crate::{
    flow::{Error, Role, roles},
    report::Outcome,
    role::RoleName,
    verdict::SeverityRules,
};

/// How [`Review::gate`](crate::Review::gate) runs.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    pub(super) extra_roles: Vec<Role>,
    /// Empty unless the operator chose.
    pub(super) chosen: Vec<String>,
    pub(super) rules: SeverityRules,
    pub(super) previous: Option<Outcome>,
}

impl Gate {
    /// The eight built-in specialists, and the built-in severity rules.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a specialist to stage 1.
    #[must_use]
    pub fn role(mut self, role: Role) -> Self {
        self.extra_roles.push(role);
        self
    }

    /// Calls on these specialists and no others, whatever the change touches. With no names, the
    /// change decides.
    #[must_use]
    pub fn only(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { chosen: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Replaces the severity rules.
    #[must_use]
    pub fn rules(self, rules: SeverityRules) -> Self {
        Self { rules, ..self }
    }

    /// Checks an earlier pass's Critical and Important findings again.
    #[must_use]
    pub fn previous(self, report: Outcome) -> Self {
        Self { previous: Some(report), ..self }
    }

    /// The names of all roles that it may call on, the verifier's and the grouper's included.
    pub fn role_names(&self) -> Result<Vec<String>, Error> {
        roles::names(&self.extra_roles)
    }

    pub(super) fn simplifies(&self) -> bool {
        self.chosen.is_empty()
            || self.chosen.iter().any(|name| name == RoleName::Simplifier.as_str())
    }
}

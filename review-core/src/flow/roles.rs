//! The gate's specialists: the built-in roles, the operator's extra roles, and their instructions.

use serde::Serialize;

use super::Error;
use crate::{
    prompt::{AnswerKind, Assignment},
    role::RoleName,
    text,
};

/// A specialist of the gate, which is a reviewer that looks for one kind of defect.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Role {
    pub(super) name: String,
    /// The instructions that tell the specialist what to look for.
    brief: String,
    pub(super) route: Route,
}

/// The kind of change for which the gate runs a [`Role`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Route {
    /// Every change.
    Always,
    /// Changes that touch any file other than plain documentation.
    Code,
    /// Changes that touch tests.
    Tests,
    /// Changes that touch workflows, hooks, skills or other files that control tools.
    Operational,
    /// Changes that touch documentation or comments.
    DocsOrComments,
    /// Changes that add or edit a type or a schema.
    Types,
}

impl Role {
    /// Creates a specialist that runs for the changes that match `route`. `brief` tells it what to look for.
    /// `name` may contain only lower-case letters, digits and hyphens.
    pub fn new(name: impl Into<String>, route: Route, brief: impl Into<String>) -> Self {
        Self { name: name.into(), brief: brief.into(), route }
    }

    pub(super) fn assignment(&self) -> Assignment<'_> {
        Assignment {
            role: self.name.as_str().into(),
            answer_kind: AnswerKind::Specialist,
            brief: &self.brief,
            requires_coverage_line: true,
        }
    }
}

/// Returns the specialists of the gate's first stage: the built-in roles in the order in which they start,
/// followed by `extra`. Fails if an extra role has an invalid or duplicate name.
pub(super) fn stage_1(extra: &[Role]) -> Result<Vec<Role>, Error> {
    macro_rules! built_in {
        ($($name:literal: $route:ident),*) => {
            vec![$(Role::new($name, Route::$route, include_str!(concat!("briefs/", $name, ".md")))),*]
        };
    }
    let mut roles = built_in![
        "code-reviewer": Always,
        "security-reviewer": Always,
        "adversarial-reviewer": Always,
        "pr-test-analyzer": Code,
        "comment-analyzer": DocsOrComments,
        "silent-failure-hunter": Code,
        "type-design-analyzer": Types
    ];
    for role in extra {
        let name = &*role.name;
        if !RoleName::from(name).is_valid_custom_name()
            || roles.iter().any(|known| known.name == name)
        {
            return Err(Error::Settings(format!(
                "the role {name:?} needs an unused name of lower-case letters, digits and hyphens"
            )));
        }
        roles.push(role.clone());
    }
    Ok(roles)
}

/// Returns the names of all roles that a gate with these `extra` specialists may use.
pub(super) fn names(extra: &[Role]) -> Result<Vec<String>, Error> {
    let others =
        [RoleName::Verifier, RoleName::Simplifier, RoleName::Grouper].map(|it| it.to_string());
    Ok(stage_1(extra)?.into_iter().map(|role| role.name).chain(others).collect())
}

/// Validates the specialists that the operator has `chosen`. Fails if a name is unknown, or if the simplifier
/// is the only choice.
pub(super) fn check_choice(chosen: &[String], extra: &[Role]) -> Result<(), Error> {
    let known: Vec<_> = stage_1(extra)?.into_iter().map(|role| role.name).collect();
    let simplifier = RoleName::Simplifier.as_str();
    if let Some(name) = chosen.iter().find(|name| !known.contains(name) && *name != simplifier) {
        let known = known.join(", ");
        Err(Error::Settings(format!(
            "no specialist is called {name:?}; they are {known} and {simplifier}"
        )))
    } else if !chosen.is_empty() && chosen.iter().all(|name| name == simplifier) {
        Err(Error::Settings(format!(
            "{simplifier} only advises, so the gate needs another specialist too"
        )))
    } else {
        Ok(())
    }
}

/// Extends each role's instructions (its `brief`) with a list of the other `roles`. The list describes a role
/// by the first line of that role's instructions.
pub(super) fn describe_other_roles(roles: &mut [Role]) {
    /// The length to which the description of one role is shortened.
    const MAX_LINE_CHARS: usize = 150;
    let line = |Role { name, brief, .. }: &Role| {
        let first_line = brief.trim().lines().next().unwrap_or_default();
        format!("- {name}: {}\n", text::shorten(first_line, MAX_LINE_CHARS))
    };
    let lines: Vec<_> = roles.iter().map(line).collect();
    for (index, role) in roles.iter_mut().enumerate().filter(|_| lines.len() > 1) {
        role.brief = format!(
            "{}\n\nThese specialists read the same change, and share the guidance with you. Leave to each what \
             is plainly its part, but report any grave defect that you see:\n\n{}",
            role.brief.trim(),
            [&lines[..index], &lines[index + 1..]].concat().concat()
        );
    }
}

/// Returns the specialist of the gate's second stage, which suggests simplifications. `already_reported`
/// lists the findings that it should not repeat.
pub(super) fn simplifier(already_reported: &str) -> Role {
    let brief = format!("{}\n{already_reported}", include_str!("briefs/code-simplifier.md"));
    Role::new(RoleName::Simplifier.as_str(), Route::Always, brief)
}

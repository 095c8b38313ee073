use serde::Serialize;

use super::Error;
use crate::{
    prompt::{AnswerKind, Assignment},
    role::RoleName,
    text,
};

/// A specialist of the gate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Role {
    pub(super) name: String,
    brief: String,
    pub(super) route: Route,
}

/// The changes that a [`Role`] is called for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Route {
    /// All.
    Always,
    /// Those that touch anything but passive documents.
    Code,
    /// Those that touch tests.
    Tests,
    /// Those that touch workflows, hooks, skills or other files that steer tools.
    Operational,
    /// Those that touch documents or comments.
    DocsOrComments,
    /// Those that add or edit a type or a schema.
    Types,
}

impl Role {
    /// A specialist whose `name` has lower-case letters, digits and hyphens, and whose `brief`
    /// says what to look for.
    pub fn new(name: impl Into<String>, route: Route, brief: impl Into<String>) -> Self {
        Self { name: name.into(), brief: brief.into(), route }
    }

    pub(super) fn assignment(&self) -> Assignment<'_> {
        Assignment {
            role: self.name.as_str().into(),
            shape: AnswerKind::Specialist,
            brief: &self.brief,
            proves_coverage: true,
        }
    }
}

/// The built-in roles in the order in which they start, then `extra`.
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
        if !RoleName::from(name).is_free() || roles.iter().any(|known| known.name == name) {
            return Err(Error::Settings(format!(
                "the role {name:?} needs an unused name of lower-case letters, digits and hyphens"
            )));
        }
        roles.push(role.clone());
    }
    Ok(roles)
}

/// Returns the names of all roles that a gate with these `extra` specialists may call on.
pub(super) fn names(extra: &[Role]) -> Result<Vec<String>, Error> {
    let others =
        [RoleName::Verifier, RoleName::Simplifier, RoleName::Grouper].map(|it| it.to_string());
    Ok(stage_1(extra)?.into_iter().map(|role| role.name).chain(others).collect())
}

/// Fails unless the operator's choice names only specialists, and one of stage 1 if any.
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

/// Tells each of `roles` what the others cover, by the first line of their briefs.
pub(super) fn introduce(roles: &mut [Role]) {
    const MAX_LINE_CHARS: usize = 150;
    let line = |Role { name, brief, .. }: &Role| {
        let remit = brief.trim().lines().next().unwrap_or_default();
        format!("- {name}: {}\n", text::shorten(remit, MAX_LINE_CHARS))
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

pub(super) fn simplifier(already_reported: &str) -> Role {
    let brief = format!("{}\n{already_reported}", include_str!("briefs/code-simplifier.md"));
    Role::new(RoleName::Simplifier.as_str(), Route::Always, brief)
}

//! A finding, and its parts.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Severity;
use crate::{
    change::{CommitId, Digest, RepoPath, Side},
    role::RoleName,
    secrets,
    text::is_same_text,
};

/// One defect.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Finding {
    /// Follows the code that the finding is about, not its line number or its wording.
    pub id: String,
    /// The file; the new name of a renamed one, on either side.
    #[serde(flatten)]
    pub path: RepoPath,
    /// Its first line, if it has one.
    pub line: Option<u32>,
    /// Its last line, if it spans several.
    pub end_line: Option<u32>,
    /// The side that `line` counts on.
    pub side: Side,
    /// How much it matters.
    pub severity: Severity,
    /// What is wrong. This is a model's text: escape it before showing it.
    pub body: String,
    /// Whether `line` is in the diff, and can take an inline comment.
    pub inline: bool,
    /// Who reported it: `reviewer`, `checks` or one of the gate's specialists.
    pub role: String,
    /// The gate's class. Other flows have none.
    pub class: Option<Class>,
    /// The code that the reviewer said it meant.
    pub quote: Option<String>,
    /// The whole lines that it was tied to, with secrets masked.
    pub code: Option<String>,
    /// Text to replace exactly those lines.
    pub suggestion: Option<String>,
    /// Other reports of the same defect.
    pub also: Vec<Duplicate>,
    /// A specialist's case for it.
    pub assessment: Option<Assessment>,
    /// What its reviewer or a verifier could not check.
    pub missing_verification: Option<String>,
    /// Why a verifier let it stand. `None` if none looked at it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verified: Option<String>,
    /// The commit that it lies in, if it is about the history and not the code under review. It
    /// lasts while that commit is part of the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<CommitId>,
    /// Stands for the lines around its code, if it has a suggestion and that code stands in its
    /// file more than once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) neighbours: Option<Digest>,
    /// How well its place is known, if an earlier review reported it.
    #[serde(default, skip_serializing_if = "Tracking::is_exact")]
    pub(crate) tracking: Tracking,
    /// The id of the finding that an earlier review showed it as a part of.
    #[serde(skip)]
    pub(crate) group: Option<String>,
}

/// Another report of a [`Finding`], merged into it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Duplicate {
    /// Who made it.
    pub role: String,
    /// Its wording.
    pub body: String,
    /// Its own id, where that is not the finding's.
    pub id: Option<String>,
    /// Its own severity.
    pub severity: Severity,
    /// Its own class.
    pub class: Option<Class>,
    /// Its own case.
    pub assessment: Option<Assessment>,
    /// Its own place, if it was a finding of its own before it was grouped with this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<Place>,
}

/// Lines of a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Place {
    /// The file.
    #[serde(flatten)]
    pub path: RepoPath,
    /// Its first line, if it has one.
    pub line: Option<u32>,
    /// Its last line, if it spans several.
    pub end_line: Option<u32>,
    /// The side that `line` counts on.
    pub side: Side,
    /// Whether `line` is in the diff.
    pub inline: bool,
    /// The whole lines that it was tied to, with secrets masked.
    pub code: Option<String>,
}

/// How well the place of an earlier finding is known after a push.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Tracking {
    /// The finding is on its code.
    #[default]
    Exact,
    /// Its code was rewritten, and the defect may now lie on other lines.
    Approximate,
    /// A verifier has yet to look at the push, so the next run asks one again.
    Unverified,
}

/// The label that a specialist gives to what it reports.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Issue,
    Nit,
    Strength,
}

/// What a finding means for a merge, in the gate.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    /// Advice.
    Suggestion,
    /// Fails the gate.
    Important,
    /// Fails the gate, as a proven blocker.
    Critical,
}

/// The evidence that the gate asks a specialist for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Assessment {
    /// Whether the specialist would block the merge for it.
    pub blocking: bool,
    /// Whom it hurts.
    pub impact_scope: Option<ImpactScope>,
    /// What the specialist checked.
    pub verified_assumptions: Vec<String>,
    /// What it relies on and did not check.
    pub unverified_assumptions: Vec<String>,
    /// Why it matters.
    pub why: Option<String>,
    /// How to mend it.
    pub fix: Option<String>,
    #[serde(skip)]
    pub(crate) kind: Kind,
}

/// Whom a defect hurts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ImpactScope {
    /// People who use the product.
    Users,
    /// Confidentiality, integrity or access control.
    Security,
    /// Stored data.
    Data,
    /// Releases and running systems.
    Deployment,
    /// A check that merges rest on.
    MergeGate,
    /// One machine.
    Local,
    /// Tools that only developers run.
    DeveloperWorkflow,
    /// Logs and metrics.
    Observability,
}

impl Finding {
    /// A finding that is not yet tied to any code.
    pub fn new(
        path: RepoPath,
        line: Option<u32>,
        severity: Severity,
        body: impl Into<String>,
    ) -> Self {
        Self {
            id: String::new(),
            path,
            line,
            end_line: None,
            side: Side::New,
            severity,
            body: body.into(),
            inline: false,
            role: RoleName::Reviewer.to_string(),
            class: None,
            quote: None,
            code: None,
            suggestion: None,
            also: Vec::new(),
            assessment: None,
            missing_verification: None,
            verified: None,
            commit: None,
            neighbours: None,
            tracking: Tracking::Exact,
            group: None,
        }
    }

    /// `path:line`, for people.
    pub fn location(&self) -> String {
        let mut location = self.path.to_string();
        location.extend(self.line.map(|line| format!(":{line}")));
        location.extend(self.end_line.map(|line| format!("-{line}")));
        if self.side == Side::Old {
            location.push_str(" (old side)");
        }
        location
    }

    /// Everyone who reported it, each once.
    pub fn roles(&self) -> Vec<&str> {
        let mut roles = vec![&*self.role];
        for duplicate in &self.also {
            if !roles.contains(&&*duplicate.role) {
                roles.push(&duplicate.role);
            }
        }
        roles
    }

    /// Whether it has its place and its id from a commit, so that no code grounds it.
    pub(crate) fn is_historical(&self) -> bool {
        self.commit.is_some() && !self.id.is_empty()
    }

    /// Its id, and those of the reports that were merged into it.
    pub(crate) fn ids(&self) -> impl Iterator<Item = &String> {
        [&self.id].into_iter().chain(self.also.iter().filter_map(|duplicate| duplicate.id.as_ref()))
    }

    /// The merged reports that say something else, each as a finding again. A merge is a guess,
    /// so what sets the finding aside may not hold for them.
    pub(crate) fn reworded(&self) -> impl Iterator<Item = Self> {
        let differs = |duplicate: &&Duplicate| {
            duplicate.place.is_some() || !is_same_text(&duplicate.body, &self.body)
        };
        self.also.iter().filter(differs).map(|duplicate| self.restated(duplicate.clone()))
    }

    /// Returns a report that was merged into this finding, as a finding of its own.
    pub(super) fn restated(&self, duplicate: Duplicate) -> Self {
        let Duplicate { role, body, id, severity, class, assessment, place } = duplicate;
        let here = match place {
            Some(Place { path, line, end_line, side, inline, code }) => {
                let (tracking, new) = (self.tracking, Self::new(path, line, severity, ""));
                Self { end_line, side, inline, code, tracking, ..new }
            }
            None => Self { also: Vec::new(), suggestion: None, verified: None, ..self.clone() },
        };
        Self {
            id: id.unwrap_or_else(|| self.id.clone()),
            role,
            body,
            severity,
            class,
            assessment,
            ..here
        }
    }

    /// Returns the lines that it is on.
    pub(crate) fn place(&self) -> Place {
        let Self { line, end_line, side, inline, .. } = *self;
        Place { path: self.path.clone(), line, end_line, side, inline, code: self.code.clone() }
    }

    /// Returns its text, followed by the texts of the reports that were merged into it.
    pub(crate) fn wordings(&self) -> impl Iterator<Item = &str> {
        [&*self.body].into_iter().chain(self.also.iter().map(|duplicate| &*duplicate.body))
    }

    /// Returns the finding after a verifier has let it stand. If the verifier could not check
    /// something, the finding still counts, but not as Critical.
    pub(crate) fn upheld(self, evidence: Option<String>, missing: Option<String>) -> Self {
        let (class, verified) = match missing {
            Some(_) => (self.class.min(Some(Class::Important)), evidence),
            None => (self.class, evidence.or(Some("it gave no evidence".into()))),
        };
        Self { class, verified, missing_verification: missing, ..self }
    }

    /// The same as `role`'s own statement, with no secret in its text and no class of its choosing.
    pub(crate) fn stated_by(self, role: &str) -> Self {
        let masked = |text: String| secrets::mask(&text).into_owned();
        Self {
            role: role.into(),
            class: None,
            body: masked(self.body),
            quote: self.quote.map(masked),
            suggestion: self.suggestion.filter(|code| secrets::is_unmasked(code)),
            ..self
        }
    }
}

impl Tracking {
    pub(crate) fn is_exact(&self) -> bool {
        *self == Self::Exact
    }
}

impl ImpactScope {
    pub(crate) const ALL: [Self; 8] = [
        Self::Users,
        Self::Security,
        Self::Data,
        Self::Deployment,
        Self::MergeGate,
        Self::Local,
        Self::DeveloperWorkflow,
        Self::Observability,
    ];

    /// Its name in answers and reports.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Users => "users",
            Self::Security => "security",
            Self::Data => "data",
            Self::Deployment => "deployment",
            Self::MergeGate => "merge-gate",
            Self::Local => "local",
            Self::DeveloperWorkflow => "developer-workflow",
            Self::Observability => "observability",
        }
    }
}

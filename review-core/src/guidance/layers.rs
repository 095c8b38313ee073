//! The layers of guidance, and what each role is told of them.

use std::{collections::BTreeMap, str::FromStr};

use super::{Mode, Origin, Provenance, Skill, Unreadable};
use crate::{change::Digest, role::RoleName};

/// The layers, lowest first. Each keeps its origin, so that any sentence can be traced.
///
/// A review loads them from the trusted commit. To lay them yourself:
///
/// ```
/// use review_core::guidance::{Guidance, Mode, Skill};
///
/// let skill = Skill::parse(b"---\nroles: [security-reviewer]\n---\nEvery query is parameterised.")?;
/// let guidance = Guidance::new("Money is never a float.", Mode::Replace).with_skill("sql.md", &skill);
/// assert_eq!(guidance.text_for("reviewer").trim(), "Money is never a float.");
/// assert!(guidance.text_for("security-reviewer").contains("parameterised"));
/// assert_eq!(guidance.provenance().iter().filter(|layer| layer.active).count(), 2);
/// # Ok::<(), review_core::guidance::Unreadable>(())
/// ```
#[derive(Clone, Debug)]
pub struct Guidance {
    layers: Vec<(Provenance, String)>,
}

impl Guidance {
    /// The built-in layer, and the operator's over it.
    pub fn new(operator: &str, mode: Mode) -> Self {
        let mut guidance = Self { layers: Vec::new() };
        let default = include_str!("default.md");
        guidance.push(
            Provenance::new(Origin::Default, default.len(), Mode::Append, "it is built in"),
            default,
        );
        guidance.push(
            Provenance::new(Origin::Operator, operator.len(), mode, "the operator set it"),
            operator,
        );
        guidance
    }

    /// Lays `skill`, from the file `path`, over the others. Whether its `paths` apply is for the
    /// caller to judge.
    #[must_use]
    pub fn with_skill(mut self, path: &str, skill: &Skill) -> Self {
        // One role's skill cannot take the others' guidance away.
        let mode = if skill.roles.is_empty() { skill.mode } else { Mode::Append };
        let layer =
            Provenance::new(Origin::Repository, skill.text.len(), mode, "the caller added it");
        self.push(
            Provenance { path: Some(path.into()), roles: skill.roles.clone(), ..layer },
            &skill.text,
        );
        self
    }

    /// All that `role` is told: the layers for every role, then its own. A verifier looks for
    /// nothing, so it does not get the built-in layer.
    pub fn text_for(&self, role: &str) -> String {
        let is_finder = RoleName::from(role) != RoleName::Verifier;
        self.compose(|layer| {
            layer.roles.is_empty() && (is_finder || layer.origin != Origin::Default)
        }) + &self.compose(|layer| layer.roles.iter().any(|named| named.eq_ignore_ascii_case(role)))
    }

    /// An empty layer does nothing, whatever its mode.
    pub(super) fn push(&mut self, provenance: Provenance, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        if provenance.mode == Mode::Replace {
            self.layers.iter_mut().for_each(|(below, _)| below.active = false);
        }
        self.layers.push((provenance, text.trim().replace("\r\n", "\n")));
    }

    /// Where each layer came from, lowest first.
    pub fn provenance(&self) -> Vec<Provenance> {
        self.layers.iter().map(|(provenance, _)| provenance.clone()).collect()
    }

    /// Everything that decides what any role is told.
    pub(crate) fn identity(&self) -> Digest {
        let active = self.layers.iter().filter(|(layer, _)| layer.active);
        Digest::of_fields(active.flat_map(|(layer, text)| [layer.roles.join("\n"), text.clone()]))
    }

    /// The most of the repository's text that any role is told.
    pub(super) fn repository_bytes(&self) -> usize {
        let ours = self.layers.iter().filter(|(layer, _)| layer.origin == Origin::Repository);
        let mut by_role = BTreeMap::<_, usize>::new();
        let mut shared = 0;
        for (layer, text) in ours {
            shared += if layer.roles.is_empty() { text.len() } else { 0 };
            for role in &layer.roles {
                *by_role.entry(role.to_ascii_lowercase()).or_default() += text.len();
            }
        }
        shared + by_role.into_values().max().unwrap_or(0)
    }

    fn compose(&self, wanted: impl Fn(&Provenance) -> bool) -> String {
        let layers = self.layers.iter().filter(|(layer, _)| layer.active && wanted(layer));
        layers.flat_map(|(_, text)| [text, "\n\n"]).collect()
    }
}

impl Default for Guidance {
    /// The built-in layer alone.
    fn default() -> Self {
        Self::new("", Mode::Append)
    }
}

impl FromStr for Mode {
    type Err = Unreadable;

    fn from_str(word: &str) -> Result<Self, Unreadable> {
        match &*word.trim().to_ascii_lowercase() {
            "append" => Ok(Self::Append),
            "replace" => Ok(Self::Replace),
            _ => Err(Unreadable(format!("{word:?} is not a mode (append or replace)"))),
        }
    }
}

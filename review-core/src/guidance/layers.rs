//! The layers of guidance, and what each role is told of them.

use std::{collections::BTreeMap, str::FromStr};

use super::{Globs, Mode, Origin, Provenance, Unreadable};
use crate::{change::Digest, role::RoleName};

/// What a reviewer is told to look for: the built-in guidance, then the operator's, then the repository's.
///
/// Each of those texts is a layer, and each layer remembers where it came from. A [`Review`](crate::Review)
/// loads the guidance by itself. To load it without a review, call [`Guidance::from_files`].
#[derive(Clone, Debug)]
pub struct Guidance {
    layers: Vec<(Provenance, String)>,
    /// The paths that the operator or the policy excludes. A prompt leaves them out.
    pub(crate) excluded: Globs,
    pub(super) warnings: Vec<String>,
}

impl Guidance {
    /// Creates guidance without any from a repository. The `operator`'s text follows the built-in guidance,
    /// or replaces it, as `mode` says.
    pub fn new(operator: &str, mode: Mode) -> Self {
        let mut guidance =
            Self { layers: Vec::new(), excluded: Globs::default(), warnings: Vec::new() };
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

    /// Returns a sentence for each file that was broken, cut short or partly ignored.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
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

//! Stores the layers of guidance, and combines them into the text for each reviewer role. A layer is one text
//! from one source, such as the built-in guidance or a file in the repository.

use std::{
    collections::BTreeMap,
    str::FromStr,
    sync::{Arc, LazyLock},
};

use super::{Globs, Mode, Origin, Provenance, Unreadable};
use crate::{change::Digest, role::RoleName};

/// What a reviewer is told to look for: the built-in guidance, then the guidance from the operator (who runs
/// the review and chooses its settings), then the repository's.
///
/// Each of those texts is a layer, and each layer remembers where it came from. A [`Review`](crate::Review)
/// loads the guidance by itself. To load it without a review, call [`Guidance::from_files`].
#[derive(Clone, Debug)]
pub struct Guidance {
    layers: Vec<(Provenance, Arc<str>)>,
    /// The paths that the operator or the policy excludes. A prompt leaves them out.
    pub(crate) excluded: Globs,
    pub(super) warnings: Vec<String>,
}

impl Guidance {
    /// Creates guidance that has no layers from a repository. `mode` decides whether the `operator` text is
    /// appended to the built-in guidance or replaces it.
    pub fn new(operator: &str, mode: Mode) -> Self {
        // All reviews share one copy of the built-in text.
        static BUILT_IN: LazyLock<Guidance> = LazyLock::new(Guidance::built_in);
        let mut guidance = BUILT_IN.clone();
        guidance.push(
            Provenance::new(Origin::Operator, operator.len(), mode, "the operator set it"),
            operator,
        );
        guidance
    }

    fn built_in() -> Self {
        let mut guidance =
            Self { layers: Vec::new(), excluded: Globs::default(), warnings: Vec::new() };
        let default = include_str!("default.md");
        guidance.push(
            Provenance::new(Origin::Default, default.len(), Mode::Append, "it is built in"),
            default,
        );
        guidance
    }

    /// Returns the guidance text for `role`: first the layers for all roles, then the layers that name
    /// `role`.
    ///
    /// The `verifier` role does not get the built-in layer, because a verifier checks existing findings and
    /// does not look for new defects.
    pub fn text_for(&self, role: &str) -> String {
        let looks_for_defects = !matches!(role.into(), RoleName::Verifier | RoleName::Prover);
        self.compose(|layer| {
            layer.roles.is_empty() && (looks_for_defects || layer.origin != Origin::Default)
        }) + &self.compose(|layer| layer.roles.iter().any(|named| named.eq_ignore_ascii_case(role)))
    }

    /// Adds a layer on top of the existing layers. A layer with empty text is ignored, even in `Replace`
    /// mode.
    pub(super) fn push(&mut self, provenance: Provenance, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        if provenance.mode == Mode::Replace {
            self.layers.iter_mut().for_each(|(earlier, _)| earlier.active = false);
        }
        self.layers.push((provenance, text.trim().replace("\r\n", "\n").into()));
    }

    /// Returns where each layer came from, in the order in which the layers were added.
    pub fn provenance(&self) -> Vec<Provenance> {
        self.layers.iter().map(|(provenance, _)| provenance.clone()).collect()
    }

    /// Returns a sentence for each file that was broken, cut short or partly ignored.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Returns the origin and the text of each layer, except those that a later layer replaced.
    pub(crate) fn active_layers(&self) -> impl Iterator<Item = &(Provenance, Arc<str>)> {
        self.layers.iter().filter(|(layer, _)| layer.active)
    }

    /// Returns a hash of the text and the roles of each layer, except those that a later layer replaced.
    pub(crate) fn identity(&self) -> Digest {
        Digest::of_fields(
            self.active_layers()
                .flat_map(|(layer, text)| [layer.roles.join("\n"), text.to_string()]),
        )
    }

    /// Returns the largest number of bytes of repository guidance that any one role receives.
    pub(super) fn repository_bytes(&self) -> usize {
        let repository_layers =
            self.layers.iter().filter(|(layer, _)| layer.origin == Origin::Repository);
        let mut by_role = BTreeMap::<_, usize>::new();
        let mut shared = 0;
        for (layer, text) in repository_layers {
            shared += if layer.roles.is_empty() { text.len() } else { 0 };
            for role in &layer.roles {
                *by_role.entry(role.to_ascii_lowercase()).or_default() += text.len();
            }
        }
        shared + by_role.into_values().max().unwrap_or(0)
    }

    /// Concatenates the text of the active layers for which `wanted` returns true.
    fn compose(&self, wanted: impl Fn(&Provenance) -> bool) -> String {
        let layers = self.layers.iter().filter(|(layer, _)| layer.active && wanted(layer));
        layers.flat_map(|(_, text)| [&**text, "\n\n"]).collect()
    }
}

impl Default for Guidance {
    /// Creates guidance that contains only the built-in layer.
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

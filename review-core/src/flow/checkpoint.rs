//! What a blocked run leaves behind, so that its answers need not be paid for twice.

use std::{collections::BTreeMap, io};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{change::Digest, reviewer::Profile};

/// Stores the [`Checkpoint`] of the last blocked run, so that a later run can
/// [resume](super::Review::resume) it.
///
/// A resumed run trusts the stored answers, so the author of a change must not be able to write here.
/// A store holds one checkpoint, so give each change its own store.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait CheckpointStore: Send + Sync {
    /// Returns the checkpoint that was saved last, or the default if none was saved.
    async fn load(&self) -> io::Result<Checkpoint>;

    /// Replaces the stored checkpoint.
    async fn save(&self, checkpoint: &Checkpoint) -> io::Result<()>;
}

/// The validated output of a blocked run: at most 32 MiB of answers, and 8 texts that were none.
///
/// Its serialised form has only the answers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    answers: BTreeMap<Digest, Saved>,
    #[serde(skip)]
    unusable: Vec<(String, String)>,
    #[serde(skip)]
    bytes: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Saved {
    pub(super) text: String,
    /// What that answer had to do without.
    pub(super) degraded: Vec<String>,
}

impl Checkpoint {
    const MAX_BYTES: usize = 32 << 20;
    const MAX_UNUSABLE: usize = 8;

    /// How many answers a resumed run would not ask for.
    pub fn answers(&self) -> usize {
        self.answers.len()
    }

    /// The role and the raw text of each attempt that could not be used, oldest first.
    pub fn unusable(&self) -> impl Iterator<Item = (&str, &str)> {
        self.unusable.iter().map(|(role, text)| (&**role, &**text))
    }

    /// An answer is kept by its prompt and its model, so that one model's never stands in for
    /// another's.
    pub(super) fn key(prompt: Digest, profile: &Profile) -> Digest {
        let model = profile.model.as_ref().unwrap_or(&profile.configuration);
        Digest::of_fields([&prompt.to_string(), &profile.kind, model])
    }

    pub(super) fn get(&self, key: Digest) -> Option<&Saved> {
        self.answers.get(&key)
    }

    pub(super) fn add(&mut self, key: Digest, answer: Saved) {
        self.bytes += answer.text.len();
        if self.bytes <= Self::MAX_BYTES {
            self.answers.insert(key, answer);
        }
    }

    pub(super) fn add_unusable(&mut self, role: &str, text: String) {
        if self.unusable.len() == Self::MAX_UNUSABLE {
            self.unusable.remove(0);
        }
        self.unusable.push((role.into(), text));
    }

    /// Saves a blocked run's output. A run that got to its end removes what it has overtaken, so
    /// that no older answer can bring back an older verdict.
    pub(super) async fn store(
        &self,
        store: &dyn CheckpointStore,
        is_blocked: bool,
    ) -> io::Result<()> {
        if self.answers.is_empty() && self.unusable.is_empty() {
            return Ok(());
        }
        if is_blocked {
            return store.save(self).await;
        }
        match store.load().await {
            Ok(last) if !last.answers.keys().any(|key| self.answers.contains_key(key)) => Ok(()),
            _ => store.save(&Self::default()).await,
        }
    }
}

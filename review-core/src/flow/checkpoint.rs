//! Saves the answers of a blocked run, so that a resumed run does not pay for them again.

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

/// The responses that a blocked run received, saved so that the run can be resumed.
///
/// A checkpoint holds at most 32 MiB of valid answers, and the last 8 responses that could not be parsed.
/// Only the valid answers are serialized.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    answers: BTreeMap<Digest, SavedAnswer>,
    /// The role and the text of each response that could not be parsed.
    #[serde(skip)]
    unusable: Vec<(String, String)>,
    /// The total size of the answers passed to `add`, including those that did not fit.
    #[serde(skip)]
    bytes: usize,
}

/// One answer in a checkpoint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SavedAnswer {
    pub(super) text: String,
    /// The limitations under which the reviewer gave this answer, one message for each. A resumed run reports
    /// them again.
    pub(super) degraded: Vec<String>,
}

impl Checkpoint {
    /// The maximum total size of the saved answers. Answers beyond it are not saved.
    const MAX_BYTES: usize = 32 << 20;
    /// The number of unparsable responses that are kept. The oldest is dropped first.
    const MAX_UNUSABLE: usize = 8;

    /// Returns the number of saved answers, which a resumed run does not have to request again.
    pub fn answers(&self) -> usize {
        self.answers.len()
    }

    /// Returns the role and the raw text of each response that could not be parsed, oldest first.
    pub fn unusable(&self) -> impl Iterator<Item = (&str, &str)> {
        self.unusable.iter().map(|(role, text)| (&**role, &**text))
    }

    /// Returns the key under which an answer is saved. The key includes the model as well as the prompt, so
    /// that one model's answer is never reused for another model.
    pub(super) fn key(prompt: Digest, profile: &Profile) -> Digest {
        let model = profile.model.as_ref().unwrap_or(&profile.configuration);
        Digest::of_fields([&prompt.to_string(), &profile.kind, model])
    }

    pub(super) fn get(&self, key: Digest) -> Option<&SavedAnswer> {
        self.answers.get(&key)
    }

    pub(super) fn add(&mut self, key: Digest, answer: SavedAnswer) {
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

    /// Saves this checkpoint if the run is blocked.
    ///
    /// If the run completed instead, the checkpoint in `store` is cleared if it answers any prompt that this
    /// run also answered. Otherwise a resumed run could use the older answer and restore an outdated verdict.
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

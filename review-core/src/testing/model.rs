use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use super::lock;
use crate::reviewer::{Chat, Model, ModelError, Profile, Turn};

/// A model that plays its turns in order, and then repeats the last. It remembers each chat, and
/// clones share that.
#[derive(Clone, Debug)]
pub struct ScriptedModel {
    /// What it says that it is.
    pub profile: Profile,
    turns: Arc<[Result<Turn, ModelError>]>,
    chats: Arc<Mutex<Vec<Chat>>>,
}

impl ScriptedModel {
    /// One that plays `turns`.
    pub fn new(turns: impl IntoIterator<Item = Result<Turn, ModelError>>) -> Self {
        let profile = Profile::new("scripted");
        Self { profile, turns: turns.into_iter().collect(), chats: Arc::default() }
    }

    /// One that says each of `texts`.
    pub fn saying(texts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(texts.into_iter().map(|text| Ok(Turn::new(text))))
    }

    /// What it was sent, oldest first.
    pub fn chats(&self) -> Vec<Chat> {
        lock(&self.chats).clone()
    }
}

#[async_trait]
impl Model for ScriptedModel {
    fn profile(&self) -> Profile {
        self.profile.clone()
    }

    async fn turn(&self, chat: &Chat) -> Result<Turn, ModelError> {
        let mut chats = lock(&self.chats);
        let turn = self.turns.get(chats.len()).or(self.turns.last()).cloned();
        chats.push(chat.clone());
        turn.unwrap_or(Err(ModelError::Rejected("its script is empty".into())))
    }
}

//! Provides a model that returns prepared responses, for tests.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;

use super::lock;
use crate::reviewer::{Chat, Model, ModelError, Profile, Turn};

/// A model for tests that returns prepared responses in order. When they run out, it keeps returning the
/// last one. It records every chat that it receives. Clones share the recorded chats and the position in
/// the script.
///
/// Some prompts, such as those for verifiers and specialists, ask the model to repeat a line that starts with
/// `COVERAGE_OK`. Write [`COVERAGE_LINE`](Self::COVERAGE_LINE) in a response, and the model puts that line in
/// its place.
#[derive(Clone, Debug)]
pub struct ScriptedModel {
    /// The profile that [`Model::profile`] returns.
    pub profile: Profile,
    turns: Arc<[Result<Turn, ModelError>]>,
    chats: Arc<Mutex<Vec<Chat>>>,
}

impl ScriptedModel {
    /// A placeholder for the line that the prompt asks the model to repeat.
    pub const COVERAGE_LINE: &str = "{coverage line}";

    /// Creates a model that returns each of `turns` in order.
    pub fn new(turns: impl IntoIterator<Item = Result<Turn, ModelError>>) -> Self {
        let profile = Profile::new("scripted");
        Self { profile, turns: turns.into_iter().collect(), chats: Arc::default() }
    }

    /// Creates a model that responds with each of `texts` in order.
    pub fn saying(texts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::new(texts.into_iter().map(|text| Ok(Turn::new(text))))
    }

    /// Returns the chats that the model has received, oldest first.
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
        let mut turn = turn.unwrap_or(Err(ModelError::Rejected("its script is empty".into())))?;
        let prompt = chat.prompt.to_string();
        let line = prompt.lines().rfind(|line| line.starts_with("COVERAGE_OK"));
        turn.text = turn.text.replace(Self::COVERAGE_LINE, line.unwrap_or_default());
        Ok(turn)
    }
}

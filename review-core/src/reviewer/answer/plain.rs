//! Parses a model's free-text answer to a person's question.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{AnswerError, format::clean_non_empty, format::invalid, scan};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct PlainAnswer {
    answer: String,
}

impl PlainAnswer {
    /// Returns the answer with its secrets masked. The answer is either `text` itself or, if the model
    /// followed the response schema, the `answer` field of the JSON object in `text`.
    pub(crate) fn parse(text: &str) -> Result<String, AnswerError> {
        let text = scan::answer_text(text)?;
        if scan::has_unclosed_thinking(&text) {
            return Err(invalid("it is cut off inside its thinking"));
        }
        let unfenced =
            text.trim().trim_start_matches("```json").trim_start_matches('`').trim_start();
        let is_wrapped = unfenced
            .strip_prefix('{')
            .is_some_and(|rest| rest.trim_start().starts_with("\"answer\""));
        let answer =
            if is_wrapped { scan::from_json::<Self>(unfenced)?.answer } else { text.into_owned() };
        clean_non_empty(Some(answer)).ok_or(invalid("it is empty"))
    }
}

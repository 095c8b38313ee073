//! The answer to a person's question.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{AnswerError, form::invalid, form::present, scan};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct PlainAnswer {
    answer: String,
}

impl PlainAnswer {
    /// The text itself, or what a response schema has wrapped, with secrets masked.
    pub(crate) fn parse(text: &str) -> Result<String, AnswerError> {
        let text = scan::said(text)?;
        if scan::ends_in_thought(&text) {
            return Err(invalid("it is cut off inside its thinking"));
        }
        let unfenced =
            text.trim().trim_start_matches("```json").trim_start_matches('`').trim_start();
        let is_wrapped = unfenced
            .strip_prefix('{')
            .is_some_and(|rest| rest.trim_start().starts_with("\"answer\""));
        let answer =
            if is_wrapped { scan::from_json::<Self>(unfenced)?.answer } else { text.into_owned() };
        present(Some(answer)).ok_or(invalid("it is empty"))
    }
}

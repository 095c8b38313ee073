//! Parses the answer of the grouper, the role that decides which findings describe the same defect.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{AnswerError, layout::AnswerParts, scan};

// Each group lists the findings that describe one defect.
#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct Groups {
    /// The findings' numbers, from 1.
    pub(crate) groups: Vec<Vec<usize>>,
}

impl Groups {
    pub(crate) fn parse(text: &str) -> Result<Self, AnswerError> {
        let text = scan::answer_text(text)?;
        match AnswerParts::of(&text)?.json {
            list if list.starts_with('[') => Ok(Self { groups: scan::from_json(list)? }),
            object => scan::from_json(object),
        }
    }
}

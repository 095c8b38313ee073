//! The JSON Schemas of answers, from the structs that read them.

use schemars::JsonSchema;
use serde_json::Value;

use super::{
    AnswerKind, Groups, PlainAnswer,
    stated::{Claim, Stated},
    verification::{Verdict, VerdictList},
};
use crate::reviewer::schema::strict;

/// An answer in one object. A model writes fields in this order: grounds first, then judgement.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "answers are read leniently, by their parts")]
struct Object<Parts> {
    coverage: String,
    #[serde(flatten)]
    parts: Parts,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "answers are read leniently, by their parts")]
struct Findings<Finding> {
    summary: String,
    findings: Vec<Finding>,
}

impl AnswerKind {
    pub(crate) fn schema(self) -> Value {
        match self {
            Self::Review => strict::<Object<Findings<Claim>>>(),
            Self::Specialist => strict::<Object<Findings<Stated>>>(),
            Self::Verifier => strict::<Object<Verdict>>(),
            Self::Verifiers => strict::<Object<VerdictList>>(),
            Self::Grouping => strict::<Groups>(),
            Self::Question => strict::<PlainAnswer>(),
        }
    }

    /// One schema for these finders and their verifiers. Providers cache the schema with the
    /// prompt, so with two the verifiers would pay for the change again.
    pub(crate) fn schema_with_verifier(self) -> Value {
        let (mut schema, verifier) = (self.schema(), strict::<Verdict>());
        for name in verifier["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
        {
            schema["properties"][name] = match &verifier["properties"][name] {
                text if text["type"] == "string" => {
                    serde_json::json!({"anyOf": [text, {"type": "null"}]})
                }
                nullable => nullable.clone(),
            };
            schema["required"]
                .as_array_mut()
                .into_iter()
                .for_each(|required| required.push(name.into()));
        }
        schema
    }
}

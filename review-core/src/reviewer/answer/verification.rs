//! Parses the answer of a verifier, which is a reviewer that tries to refute a finding.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{
    AnswerError, AnswerFormat, format::clean_non_empty, format::invalid, layout::AnswerParts,
    raw_finding::StringOrList, scan,
};
use crate::finding::Verification;

// A verifier's verdict on one finding, as the model wrote it.
#[derive(Deserialize, JsonSchema)]
pub(super) struct Verdict {
    // This field is not called `reasoning`, because some providers refuse to fill in a field with that name.
    #[schemars(with = "String")]
    evidence: Option<StringOrList>,
    #[schemars(with = "String", extend("enum" = ["confirmed", "refuted", "needs-verification"]))]
    verdict: Option<String>,
    #[schemars(with = "Option<String>")]
    missing_verification: Option<StringOrList>,
}

// A verdict, and the number of the finding that it is about.
#[derive(Deserialize, JsonSchema)]
struct Numbered {
    finding: usize,
    #[serde(flatten)]
    verdict: Verdict,
}

// Exists only to generate the schema of an answer about several findings.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "answers are read leniently, by their parts")]
pub(super) struct VerdictList {
    verdicts: Vec<Numbered>,
}

/// The answer of a verifier that may have been given several findings. Each verdict is paired with the
/// verifier's own description of what it checked, if it gave one.
pub(crate) enum Verdicts {
    /// Verdicts that each have the number of their finding, counted from 1.
    Numbered(Vec<(usize, (Verification, Option<String>))>),
    /// A single verdict without a finding number.
    One((Verification, Option<String>)),
}

impl Verification {
    /// Parses a verifier's answer.
    ///
    /// `coverage_line` is the line that the prompt told the verifier to repeat, to confirm that it read
    /// everything. If it is given, the answer must start with that line.
    pub fn parse(text: &str, coverage_line: Option<&str>) -> Result<Self, AnswerError> {
        Ok(Self::with_evidence(text, coverage_line)?.0)
    }

    /// Parses a verifier's answer like [`Self::parse`], and also returns the verifier's account of what it
    /// checked.
    pub(crate) fn with_evidence(
        text: &str,
        coverage_line: Option<&str>,
    ) -> Result<(Self, Option<String>), AnswerError> {
        #[derive(Deserialize)]
        struct Object {
            coverage: Option<String>,
            reasoning: Option<String>,
            #[serde(flatten)]
            verdict: Verdict,
        }
        let text = scan::answer_text(text)?;
        let parts = AnswerParts::of(&text)?;
        if parts.before.contains("\"verdict\"") {
            return Err(invalid("it has more than one verdict"));
        }
        let Object { coverage, reasoning, verdict } = scan::from_json(parts.json)?;
        parts.check_coverage(coverage.as_deref(), coverage_line)?;
        verdict.read(reasoning)
    }
}

impl Verdicts {
    /// Parses an answer that has one verdict or a list of verdicts. In a list, "refuted" verdicts are sorted
    /// first. The caller keeps the last verdict for each finding, so a finding with conflicting verdicts is
    /// not refuted.
    pub(crate) fn parse(format: &AnswerFormat, text: &str) -> Result<Self, AnswerError> {
        let (answer_text, expected) = (scan::answer_text(text)?, format.coverage_line.as_deref());
        let parts = AnswerParts::of(&answer_text)?;
        let json: Value = scan::from_json(parts.json)?;
        let list = if json.is_array() { &json } else { &json["verdicts"] };
        if !list.is_array() {
            return Verification::with_evidence(text, expected).map(Self::One);
        }
        if parts.before.contains("\"verdict\"") {
            return Err(invalid("it has verdicts outside its list"));
        }
        parts.check_coverage(json["coverage"].as_str(), expected)?;
        let list =
            Vec::<Numbered>::deserialize(list).map_err(|error| invalid(error.to_string()))?;
        let read = list.into_iter().map(|it| Ok((it.finding, it.verdict.read(None)?)));
        let mut all = read.collect::<Result<Vec<_>, AnswerError>>()?;
        all.sort_by_key(|(_, (verdict, _))| !matches!(verdict, Verification::Refuted { .. }));
        Ok(Self::Numbered(all))
    }
}

impl Verdict {
    /// Validates the verdict, and returns it with its evidence. `reasoning` is used if there is no evidence.
    fn read(
        self,
        reasoning: Option<String>,
    ) -> Result<(Verification, Option<String>), AnswerError> {
        let mut missing = StringOrList::list(self.missing_verification);
        missing.retain(|text| {
            !["none", "null", "n/a"].iter().any(|word| text.eq_ignore_ascii_case(word))
        });
        let word = self.verdict.unwrap_or_default().trim().to_ascii_lowercase();
        let evidence = clean_non_empty(Some(StringOrList::list(self.evidence).join(" ")))
            .or(clean_non_empty(reasoning));
        let verification = match (&*word.replace(['_', ' '], "-"), missing.is_empty()) {
            ("confirmed", true) => Ok(Verification::Confirmed),
            ("refuted", true) => evidence
                .clone()
                .map(|evidence| Verification::Refuted { evidence })
                .ok_or(invalid("it refutes without evidence")),
            ("needs-verification", false) => {
                Ok(Verification::Unproven { missing: missing.join("; ") })
            }
            ("needs-verification", true) => {
                Err(invalid("it does not say which verification is missing"))
            }
            ("confirmed" | "refuted", false) => {
                Err(invalid("it is certain, and yet names missing verification"))
            }
            _ => Err(invalid("its verdict is not confirmed, refuted or needs-verification")),
        };
        Ok((verification?, evidence))
    }
}

//! A verifier's answer.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{
    AnswerError, AnswerFormat, form::invalid, form::present, layout::Layout, scan, stated::Texts,
};
use crate::finding::Verification;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Verdict {
    // Not `reasoning`: some providers refuse to fill a field of that name.
    #[schemars(with = "String")]
    evidence: Option<Texts>,
    #[schemars(with = "String", extend("enum" = ["confirmed", "refuted", "needs-verification"]))]
    verdict: Option<String>,
    #[schemars(with = "Option<String>")]
    missing_verification: Option<Texts>,
}

#[derive(Deserialize, JsonSchema)]
struct Numbered {
    finding: usize,
    #[serde(flatten)]
    verdict: Verdict,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "answers are read leniently, by their parts")]
pub(super) struct VerdictList {
    verdicts: Vec<Numbered>,
}

/// The answer of a verifier that may have been given several findings. Each verdict comes with what the
/// verifier says that it checked.
pub(crate) enum Verdicts {
    /// Verdicts by the findings' numbers, from 1.
    Numbered(Vec<(usize, (Verification, Option<String>))>),
    /// A verdict that names no finding.
    One((Verification, Option<String>)),
}

impl Verification {
    /// Reads a verifier's answer, which has to open with `coverage_line` if there is one.
    pub fn parse(text: &str, coverage_line: Option<&str>) -> Result<Self, AnswerError> {
        Ok(Self::with_evidence(text, coverage_line)?.0)
    }

    /// The same, and what the verifier says it checked.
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
        let text = scan::said(text)?;
        let layout = Layout::of(&text)?;
        if layout.before.contains("\"verdict\"") {
            return Err(invalid("it has more than one verdict"));
        }
        let Object { coverage, reasoning, verdict } = scan::from_json(layout.json)?;
        layout.check_coverage(coverage.as_deref(), coverage_line)?;
        verdict.read(reasoning)
    }
}

impl Verdicts {
    /// Reads the answer to `form`. If it has two verdicts on one finding, a refutation comes first.
    pub(crate) fn parse(form: &AnswerFormat, text: &str) -> Result<Self, AnswerError> {
        let (said, expected) = (scan::said(text)?, form.coverage_line.as_deref());
        let layout = Layout::of(&said)?;
        let json: Value = scan::from_json(layout.json)?;
        let list = if json.is_array() { &json } else { &json["verdicts"] };
        if !list.is_array() {
            return Verification::with_evidence(text, expected).map(Self::One);
        }
        if layout.before.contains("\"verdict\"") {
            return Err(invalid("it has verdicts outside its list"));
        }
        layout.check_coverage(json["coverage"].as_str(), expected)?;
        let list =
            Vec::<Numbered>::deserialize(list).map_err(|error| invalid(error.to_string()))?;
        let read = list.into_iter().map(|it| Ok((it.finding, it.verdict.read(None)?)));
        let mut all = read.collect::<Result<Vec<_>, AnswerError>>()?;
        all.sort_by_key(|(_, (verdict, _))| !matches!(verdict, Verification::Refuted { .. }));
        Ok(Self::Numbered(all))
    }
}

impl Verdict {
    fn read(
        self,
        reasoning: Option<String>,
    ) -> Result<(Verification, Option<String>), AnswerError> {
        let mut missing = Texts::list(self.missing_verification);
        missing.retain(|text| {
            !["none", "null", "n/a"].iter().any(|word| text.eq_ignore_ascii_case(word))
        });
        let word = self.verdict.unwrap_or_default().trim().to_ascii_lowercase();
        let evidence = present(Some(Texts::list(self.evidence).join(" "))).or(present(reasoning));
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

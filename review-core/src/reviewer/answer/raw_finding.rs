//! Deserializes a finding as a model writes it, and converts it to a [`Finding`].

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AnswerKind, format::clean_non_empty, severity};
use crate::{
    change::{RepoPath, Side, unquote},
    finding::{Assessment, Finding, ImpactScope, Kind, Severity},
    secrets,
};

// A finding as the model wrote it, before it is validated.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "a finding")]
pub(super) struct RawFinding {
    #[serde(flatten)]
    common: CommonFields,
    #[serde(flatten)]
    specialist: SpecialistFields,
}

// The `schemars` attributes make the schema stricter than the parser. For example, the schema asks for a line
// number, but the parser also accepts a range such as "2-4".
/// What every reviewer states. The schema asks for less than is read.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub(super) struct CommonFields {
    path: String,
    #[schemars(with = "Option<u32>")]
    line: Option<LineSpec>,
    #[schemars(with = "Option<u32>")]
    end_line: Option<LineSpec>,
    #[schemars(with = "String", extend("enum" = ["new", "old"]))]
    side: Option<Value>,
    quote: Option<String>,
    body: String,
    #[schemars(with = "Vec<String>")]
    unverified_assumptions: Option<Value>,
    #[schemars(extend("enum" = Severity::ALL.map(Severity::as_str)))]
    severity: String,
    suggestion: Option<String>,
}

// A specialist is one of the several reviewers that `Review::gate` runs. Only specialists are asked for these
// fields.
/// What a specialist adds.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
struct SpecialistFields {
    #[schemars(with = "Vec<String>")]
    verified_assumptions: Option<StringOrList>,
    why: Option<String>,
    fix: Option<String>,
    #[schemars(with = "String", extend("enum" = KINDS.map(|(name, _)| name)))]
    kind: Option<String>,
    #[schemars(with = "String", extend("enum" = ImpactScope::ALL.map(ImpactScope::as_str)))]
    impact_scope: Option<String>,
    #[schemars(with = "bool")]
    blocking: Option<bool>,
}

/// The values that a specialist may write in a finding's `kind` field, each with its parsed form.
const KINDS: [(&str, Kind); 3] =
    [("issue", Kind::Issue), ("nit", Kind::Nit), ("strength", Kind::Strength)];

/// A line or a range of lines, in any form that models use: `2`, `[2, 4]`, `"2-4"` or `"L2"`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "a line must be a whole number")]
enum LineSpec {
    Number(u32),
    Range([u32; 2]),
    Text(String),
}

/// A list of strings, which a model may also write as a single string.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a list of strings")]
pub(super) enum StringOrList {
    One(String),
    Many(Vec<String>),
}

impl RawFinding {
    pub(super) fn severity(&self) -> Option<Severity> {
        severity::read(&self.common.severity)
    }

    /// Returns whether this finding is valid, so that `into_finding` would succeed.
    pub(super) fn is_readable(&self, answer_kind: AnswerKind) -> bool {
        self.clone().into_finding(answer_kind).is_ok()
    }

    /// Validates and converts the finding. The error is a phrase that completes "finding 3 …", such as "has
    /// no body".
    pub(super) fn into_finding(self, answer_kind: AnswerKind) -> Result<Finding, String> {
        let Self { common, specialist } = self;
        let severity = severity::read(&common.severity)
            .map_or_else(|| common.severity.parse(), Ok)
            .map_err(|error| format!("is malformed: {error}"))?;
        let body = clean_non_empty(Some(common.body)).ok_or("has no body")?;
        let quoted =
            unquote(common.path.as_bytes()).and_then(|(bytes, _)| RepoPath::new(bytes).ok());
        let path = quoted
            .or_else(|| RepoPath::sanitized(&secrets::mask(&common.path)))
            .ok_or("has no path")?;
        let ([first, last], [_, end]) =
            (LineSpec::read(common.line)?, LineSpec::read(common.end_line)?);
        let mut finding = Finding::new(path, (first > 0).then_some(first), severity, body);
        finding.end_line = Some(end.max(last)).filter(|&end| 0 < first && first < end);
        finding.quote = clean_non_empty(common.quote);
        // Mask any secret in the suggested code. A suggestion that this changes cannot be applied, so a later
        // step drops it with a warning.
        finding.suggestion = common
            .suggestion
            .filter(|text| !text.is_empty())
            .map(|text| secrets::mask(&text).into());
        let side = common.side.as_ref().and_then(Value::as_str).unwrap_or_default();
        if ["old", "left", "removed"].iter().any(|word| side.trim().eq_ignore_ascii_case(word)) {
            finding.side = Side::Old;
        }
        let unverified = common.unverified_assumptions.map(StringOrList::deserialize).transpose();
        if answer_kind != AnswerKind::Specialist {
            let unverified = StringOrList::list(unverified.unwrap_or_default());
            finding.missing_verification = (!unverified.is_empty()).then(|| unverified.join("; "));
        } else {
            let scopes = ImpactScope::ALL.map(|scope| (scope.as_str(), scope));
            finding.assessment = Some(Assessment {
                blocking: specialist.blocking.unwrap_or(false),
                impact_scope: clean_non_empty(specialist.impact_scope)
                    .map(|word| parse_choice("impact_scope", &word, &scopes))
                    .transpose()?,
                verified_assumptions: StringOrList::list(specialist.verified_assumptions),
                unverified_assumptions: StringOrList::list(
                    unverified
                        .map_err(|_| "has unverified_assumptions that are not a list of strings")?,
                ),
                why: clean_non_empty(specialist.why),
                fix: clean_non_empty(specialist.fix),
                kind: specialist
                    .kind
                    .map_or(Ok(Kind::Issue), |word| parse_choice("kind", &word, &KINDS))?,
            });
        }
        Ok(finding)
    }
}

/// Returns the value in `choices` whose name matches `word`, ignoring case, separators and a plural `s`.
/// `field` is used in the error message.
fn parse_choice<T: Copy>(field: &str, word: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let stem = |word: &str| {
        word.to_lowercase().replace([' ', '-', '_'], "").trim().trim_end_matches('s').to_owned()
    };
    let wanted = stem(word);
    choices.iter().find(|(name, _)| stem(name) == wanted).map(|&(_, it)| it).ok_or_else(|| {
        let names = Vec::from_iter(choices.iter().map(|&(name, _)| name));
        format!("has an unknown {field}, which must be one of: {}", names.join(", "))
    })
}

impl LineSpec {
    /// Returns the first and the last line. Both are zero if the model gave no line.
    fn read(raw: Option<Self>) -> Result<[u32; 2], &'static str> {
        match raw {
            None => Ok([0; 2]),
            Some(Self::Number(number)) => Ok([number; 2]),
            Some(Self::Range(range)) => Ok(range),
            Some(Self::Text(text)) => {
                let (first, last) = text.split_once(['-', '–']).unwrap_or((&text, &text));
                let number = |text: &str| text.trim().trim_start_matches('L').parse().ok();
                let range = number(first).zip(number(last));
                range.map(Into::into).ok_or("has a line that is not a number")
            }
        }
    }
}

impl StringOrList {
    /// Returns the strings, trimmed and masked, without the empty ones.
    pub(super) fn list(raw: Option<Self>) -> Vec<String> {
        let texts = match raw {
            None => Vec::new(),
            Some(Self::One(text)) => vec![text],
            Some(Self::Many(texts)) => texts,
        };
        texts.into_iter().filter_map(|text| clean_non_empty(Some(text))).collect()
    }
}

//! A finding as a model writes it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AnswerKind, form::present, severity};
use crate::{
    change::{RepoPath, Side, unquote},
    finding::{Assessment, Finding, ImpactScope, Kind, Severity},
    secrets,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(expecting = "a finding")]
pub(super) struct Stated {
    #[serde(flatten)]
    claim: Claim,
    #[serde(flatten)]
    case: Case,
}

/// What every reviewer states. The schema asks for less than is read.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub(super) struct Claim {
    path: String,
    #[schemars(with = "Option<u32>")]
    line: Option<Lines>,
    #[schemars(with = "Option<u32>")]
    end_line: Option<Lines>,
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

/// What a specialist adds.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
struct Case {
    #[schemars(with = "Vec<String>")]
    verified_assumptions: Option<Texts>,
    why: Option<String>,
    fix: Option<String>,
    #[schemars(with = "String", extend("enum" = KINDS.map(|(name, _)| name)))]
    kind: Option<String>,
    #[schemars(with = "String", extend("enum" = ImpactScope::ALL.map(ImpactScope::as_str)))]
    impact_scope: Option<String>,
    #[schemars(with = "bool")]
    blocking: Option<bool>,
}

const KINDS: [(&str, Kind); 3] =
    [("issue", Kind::Issue), ("nit", Kind::Nit), ("strength", Kind::Strength)];

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "a line must be a whole number")]
enum Lines {
    Number(u32),
    Range([u32; 2]),
    Text(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a list of strings")]
pub(super) enum Texts {
    One(String),
    Many(Vec<String>),
}

impl Stated {
    pub(super) fn severity(&self) -> Option<Severity> {
        severity::read(&self.claim.severity)
    }

    pub(super) fn is_readable(&self, shape: AnswerKind) -> bool {
        self.clone().into_finding(shape).is_ok()
    }

    pub(super) fn into_finding(self, shape: AnswerKind) -> Result<Finding, String> {
        let Self { claim, case } = self;
        let severity = severity::read(&claim.severity)
            .map_or_else(|| claim.severity.parse(), Ok)
            .map_err(|error| format!("is malformed: {error}"))?;
        let body = present(Some(claim.body)).ok_or("has no body")?;
        let quoted =
            unquote(claim.path.as_bytes()).and_then(|(bytes, _)| RepoPath::new(bytes).ok());
        let path = quoted
            .or_else(|| RepoPath::sanitized(&secrets::mask(&claim.path)))
            .ok_or("has no path")?;
        let ([first, last], [_, end]) = (Lines::read(claim.line)?, Lines::read(claim.end_line)?);
        let mut finding = Finding::new(path, (first > 0).then_some(first), severity, body);
        finding.end_line = Some(end.max(last)).filter(|&end| 0 < first && first < end);
        finding.quote = present(claim.quote);
        // A suggestion that holds a mask is dropped later, with a warning.
        finding.suggestion = claim
            .suggestion
            .filter(|text| !text.is_empty())
            .map(|text| secrets::mask(&text).into());
        let side = claim.side.as_ref().and_then(Value::as_str).unwrap_or_default();
        if ["old", "left", "removed"].iter().any(|word| side.trim().eq_ignore_ascii_case(word)) {
            finding.side = Side::Old;
        }
        let unverified = claim.unverified_assumptions.map(Texts::deserialize).transpose();
        if shape != AnswerKind::Specialist {
            let unverified = Texts::list(unverified.unwrap_or_default());
            finding.missing_verification = (!unverified.is_empty()).then(|| unverified.join("; "));
        } else {
            let scopes = ImpactScope::ALL.map(|scope| (scope.as_str(), scope));
            finding.assessment = Some(Assessment {
                blocking: case.blocking.unwrap_or(false),
                impact_scope: present(case.impact_scope)
                    .map(|word| choose("impact_scope", &word, &scopes))
                    .transpose()?,
                verified_assumptions: Texts::list(case.verified_assumptions),
                unverified_assumptions: Texts::list(
                    unverified
                        .map_err(|_| "has unverified_assumptions that are not a list of strings")?,
                ),
                why: present(case.why),
                fix: present(case.fix),
                kind: case.kind.map_or(Ok(Kind::Issue), |word| choose("kind", &word, &KINDS))?,
            });
        }
        Ok(finding)
    }
}

/// What `word` names among `choices`, whatever its case, separators and number.
fn choose<T: Copy>(field: &str, word: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let stem = |word: &str| {
        word.to_lowercase().replace([' ', '-', '_'], "").trim().trim_end_matches('s').to_owned()
    };
    let wanted = stem(word);
    choices.iter().find(|(name, _)| stem(name) == wanted).map(|&(_, it)| it).ok_or_else(|| {
        let names = Vec::from_iter(choices.iter().map(|&(name, _)| name));
        format!("has an unknown {field}, which must be one of: {}", names.join(", "))
    })
}

impl Lines {
    /// The first and the last line, which are zero where none is stated.
    fn read(stated: Option<Self>) -> Result<[u32; 2], &'static str> {
        match stated {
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

impl Texts {
    pub(super) fn list(stated: Option<Self>) -> Vec<String> {
        let texts = match stated {
            None => Vec::new(),
            Some(Self::One(text)) => vec![text],
            Some(Self::Many(texts)) => texts,
        };
        texts.into_iter().filter_map(|text| present(Some(text))).collect()
    }
}

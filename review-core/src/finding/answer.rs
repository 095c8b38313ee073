//! Reads a reviewer's answer. What cannot be read whole is an error, never "no findings".

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Assessment, Finding, ImpactScope, Severity};
use crate::{
    change::{RepoPath, unquote},
    reviewer::secrets,
};

/// The largest answer that is read: 4 MiB.
pub const MAX_ANSWER_BYTES: usize = 4 << 20;

const SUMMARY_BEGIN: &str = "REVIEW_SUMMARY_BEGIN";
const SUMMARY_END: &str = "REVIEW_SUMMARY_END";
const FATAL: &str = "FATAL_COVERAGE_ERROR";

/// A reviewer's answer, before its findings are tied to the code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// Its prose.
    pub summary: String,
    /// Its findings, as stated.
    pub findings: Vec<Finding>,
    pub(crate) strengths: Vec<String>,
}

/// Why an answer cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AnswerError {
    /// It is cut off, ambiguous or malformed.
    #[error("the answer is unusable: {0}")]
    Invalid(String),
    /// The reviewer said that it could not cover the change.
    #[error("the reviewer could not cover the change: {0}")]
    NotCovered(String),
}

/// A verifier's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Ruling {
    Confirmed,
    Refuted { reasoning: String },
    NeedsVerification { missing: String },
}

/// The form that a request's answer must have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Review,
    Specialist,
    Verifier,
}

impl Answer {
    /// Reads either form of a single review's answer.
    pub fn parse(text: &str) -> Result<Self, AnswerError> {
        Self::parse_as(Shape::Review, text, None)
    }

    pub(crate) fn parse_as(
        shape: Shape,
        text: &str,
        coverage: Option<&str>,
    ) -> Result<Self, AnswerError> {
        #[derive(Deserialize)]
        struct Object {
            coverage: Option<String>,
            summary: String,
            findings: Vec<Stated>,
        }
        let text = Opened::new(text, coverage)?;
        let (summary, stated) = if let Some(json) = text.sole_object() {
            let object: Object = from_json(&json)?;
            text.check_coverage(object.coverage.as_deref())?;
            refuse_fatal(&object.summary)?;
            (object.summary, object.findings)
        } else {
            text.check_coverage(None)?;
            let (begin, end) = (text.only_line(SUMMARY_BEGIN)?, text.only_line(SUMMARY_END)?);
            let summary = text
                .lines
                .get(begin + 1..end)
                .ok_or(invalid("its summary ends before it begins"))?;
            (summary.join("\n"), from_json(&only_json_block(&text.lines[end + 1..])?)?)
        };
        let mut answer = Self { summary: clean(&summary), ..Self::default() };
        for (number, stated) in (1..).zip(stated) {
            stated
                .add_to(&mut answer, shape)
                .map_err(|problem| invalid(format!("finding {number} {problem}")))?;
        }
        Ok(answer)
    }
}

impl Ruling {
    pub(crate) fn parse(text: &str, coverage: Option<&str>) -> Result<Self, AnswerError> {
        #[derive(Deserialize)]
        struct Object {
            coverage: Option<String>,
            verdict: String,
            reasoning: Option<String>,
            missing_verification: Option<Texts>,
        }
        let text = Opened::new(text, coverage)?;
        let object: Object = from_json(&only_json_block(&text.lines)?)?;
        text.check_coverage(object.coverage.as_deref())?;
        let missing = Texts::list(object.missing_verification).join("; ");
        match (&*object.verdict.trim().to_ascii_lowercase(), missing.is_empty()) {
            ("confirmed", true) => Ok(Self::Confirmed),
            ("refuted", true) => {
                let reasoning =
                    present(object.reasoning).ok_or(invalid("it refutes without reasoning"))?;
                Ok(Self::Refuted { reasoning })
            }
            ("needs-verification", false) => Ok(Self::NeedsVerification { missing }),
            ("needs-verification", true) => {
                Err(invalid("it does not say which verification is missing"))
            }
            ("confirmed" | "refuted", false) => {
                Err(invalid("it is certain, and yet names missing verification"))
            }
            _ => Err(invalid("its verdict is unknown")),
        }
    }
}

/// An answer's lines, after the coverage line if it had the right one.
struct Opened<'a> {
    lines: Vec<&'a str>,
    expected: Option<&'a str>,
    led_with_coverage: bool,
}

impl<'a> Opened<'a> {
    fn new(text: &'a str, expected: Option<&'a str>) -> Result<Self, AnswerError> {
        if text.len() > MAX_ANSWER_BYTES {
            return Err(invalid(format!("it is longer than {MAX_ANSWER_BYTES} bytes")));
        }
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            return Err(invalid("it is empty"));
        }
        refuse_fatal(text)?;
        let mut lines = text.lines().peekable();
        let led_with_coverage = lines.next_if(|line| Some(line.trim()) == expected).is_some();
        Ok(Self { lines: lines.collect(), expected, led_with_coverage })
    }

    /// The JSON of an answer that is one object and nothing else, fenced or not.
    fn sole_object(&self) -> Option<String> {
        let whole = self.lines.join("\n");
        let whole = whole.trim();
        let unfenced = whole
            .strip_prefix("```json")
            .or(whole.strip_prefix("```"))
            .and_then(|rest| rest.strip_suffix("```"));
        let json = unfenced.unwrap_or(whole).trim();
        let has_markers = self.lines.iter().any(|line| line.trim() == SUMMARY_BEGIN);
        (json.starts_with('{') && !has_markers).then(|| json.to_owned())
    }

    fn check_coverage(&self, in_object: Option<&str>) -> Result<(), AnswerError> {
        refuse_fatal(in_object.unwrap_or_default())?;
        let Some(expected) = self.expected else { return Ok(()) };
        if in_object.map_or(self.led_with_coverage, |stated| stated.trim() == expected) {
            Ok(())
        } else {
            Err(invalid("it does not open with the coverage line that it was given"))
        }
    }

    fn only_line(&self, marker: &str) -> Result<usize, AnswerError> {
        let mut found = self.lines.iter().enumerate().filter(|(_, line)| line.trim() == marker);
        match (found.next(), found.next()) {
            (Some((index, _)), None) => Ok(index),
            (None, _) => Err(invalid(format!("it has no {marker} line"))),
            _ => Err(invalid(format!("it has more than one {marker} line"))),
        }
    }
}

fn refuse_fatal(text: &str) -> Result<(), AnswerError> {
    let is_markup = |c: char| c.is_whitespace() || "`*_>#-".contains(c);
    match text.lines().find_map(|line| line.trim_matches(is_markup).strip_prefix(FATAL)) {
        Some(reason) => Err(AnswerError::NotCovered(reason.trim().into())),
        None => Ok(()),
    }
}

/// The one JSON value in `lines`. A second, fenced or not, would leave us to pick.
fn only_json_block(lines: &[&str]) -> Result<String, AnswerError> {
    const KEYS: [&str; 3] = ["\"path\":", "\"severity\"", "\"verdict\""];
    let is_json = |text: &str| text.trim_start().starts_with(['[', '{']);
    let (mut blocks, mut outside) = (Vec::new(), String::new());
    let mut rest = lines;
    while let Some((line, after)) = rest.split_first() {
        rest = after;
        let info = line.trim().trim_start_matches('`');
        let fence = line.trim().len() - info.len();
        if fence < 3 {
            outside.extend([line, "\n"]);
            continue;
        }
        let closes = |line: &&str| {
            line.trim().len() >= fence && line.trim().bytes().all(|byte| byte == b'`')
        };
        let end =
            rest.iter().position(closes).ok_or(invalid("it is cut off inside a code block"))?;
        let block = rest[..end].join("\n");
        rest = &rest[end + 1..];
        if info.trim().eq_ignore_ascii_case("json") || is_json(&block) {
            blocks.push(block);
        } else {
            outside.push_str(&block);
        }
    }
    // The start of another value is enough: the answer may have been cut off there.
    let squeezed: String = outside.split_whitespace().collect();
    let has_more = squeezed.ends_with(['[', '{'])
        || ["[{", "{\""].iter().chain(&KEYS).any(|sign| squeezed.contains(sign));
    match (blocks.pop(), blocks.is_empty()) {
        (None, _) if is_json(&outside) => Ok(outside),
        (None, _) => Err(invalid("it has no JSON block")),
        (Some(block), true) if !has_more => Ok(block),
        _ => Err(invalid("it has more than one JSON block")),
    }
}

#[derive(Deserialize)]
struct Stated {
    path: String,
    line: Option<LineNumber>,
    end_line: Option<LineNumber>,
    severity: String,
    body: String,
    quote: Option<String>,
    suggestion: Option<String>,
    kind: Option<String>,
    blocking: Option<bool>,
    impact_scope: Option<String>,
    verified_assumptions: Option<Texts>,
    unverified_assumptions: Option<Texts>,
    why: Option<String>,
    fix: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a line must be a whole number")]
enum LineNumber {
    Number(u32),
    Text(String),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of strings")]
enum Texts {
    One(String),
    Many(Vec<String>),
}

impl Stated {
    fn add_to(self, answer: &mut Answer, shape: Shape) -> Result<(), String> {
        let severity: Severity =
            self.severity.parse().map_err(|error| format!("is malformed: {error}"))?;
        let body = present(Some(self.body)).ok_or("has no body")?;
        let quoted = unquote(self.path.as_bytes()).and_then(|(bytes, _)| RepoPath::new(bytes).ok());
        let path = quoted
            .or_else(|| RepoPath::sanitized(&secrets::mask(&self.path)))
            .ok_or("has no path")?;
        let mut finding = Finding::new(path, LineNumber::read(self.line)?, severity, body);
        finding.end_line = LineNumber::read(self.end_line)?
            .filter(|&end| finding.line.is_some_and(|line| line < end));
        finding.quote = present(self.quote);
        // With a secret masked out of it, a suggestion would no longer be the code that was meant.
        finding.suggestion =
            self.suggestion.filter(|text| !text.is_empty() && secrets::is_unmasked(text));
        if shape == Shape::Specialist {
            let scope = |word: String| {
                ImpactScope::ALL.into_iter().find(|scope| word.eq_ignore_ascii_case(scope.as_str()))
            };
            let blocking = self.blocking.unwrap_or(false);
            finding.assessment = Some(Assessment {
                blocking,
                impact_scope: present(self.impact_scope)
                    .map(|word| scope(word).ok_or("has an unknown impact_scope"))
                    .transpose()?,
                verified_assumptions: Texts::list(self.verified_assumptions),
                unverified_assumptions: Texts::list(self.unverified_assumptions),
                why: present(self.why),
                fix: present(self.fix),
            });
            // A label must not be a way to drop a grave finding.
            let is_grave = blocking || severity >= Severity::High;
            match &*self.kind.map_or("issue".into(), |kind| kind.trim().to_ascii_lowercase()) {
                "issue" => {}
                "nit" | "strength" if is_grave => {}
                "nit" => return Ok(()),
                "strength" => {
                    answer.strengths.push(finding.body);
                    return Ok(());
                }
                _ => return Err("has an unknown kind".into()),
            }
        }
        answer.findings.push(finding);
        Ok(())
    }
}

impl LineNumber {
    fn read(stated: Option<Self>) -> Result<Option<u32>, &'static str> {
        let number = match stated {
            None => 0,
            Some(Self::Number(number)) => number,
            Some(Self::Text(text)) => {
                text.trim().parse().map_err(|_| "has a line that is not a number")?
            }
        };
        Ok(Some(number).filter(|&number| number > 0))
    }
}

impl Texts {
    fn list(stated: Option<Self>) -> Vec<String> {
        let texts = match stated {
            None => Vec::new(),
            Some(Self::One(text)) => vec![text],
            Some(Self::Many(texts)) => texts,
        };
        texts.into_iter().filter_map(|text| present(Some(text))).collect()
    }
}

impl Shape {
    /// Strict modes want every property required, so the optional ones are nullable.
    pub(crate) fn schema(self) -> Value {
        let object = |properties: Vec<(&str, Value)>| {
            let required: Vec<_> = properties.iter().map(|(name, _)| *name).collect();
            let properties = Value::from_iter(properties);
            json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
        };
        let text = || json!({"type": "string"});
        let nullable = |kind| json!({"type": [kind, "null"]});
        let one_of = |words: &[&str]| json!({"type": "string", "enum": words});
        let list = |items| json!({"type": "array", "items": items});
        if self == Self::Verifier {
            return object(vec![
                ("coverage", text()),
                ("reasoning", text()),
                ("verdict", one_of(&["confirmed", "refuted", "needs-verification"])),
                ("missing_verification", nullable("string")),
            ]);
        }
        let mut finding = vec![
            ("path", text()),
            ("line", nullable("integer")),
            ("end_line", nullable("integer")),
            ("quote", nullable("string")),
            ("body", text()),
            ("severity", one_of(&Severity::ALL.map(Severity::as_str))),
            ("suggestion", nullable("string")),
        ];
        if self == Self::Specialist {
            finding.extend([
                ("kind", one_of(&["issue", "nit", "strength"])),
                ("blocking", json!({"type": "boolean"})),
                ("impact_scope", one_of(&ImpactScope::ALL.map(ImpactScope::as_str))),
                ("verified_assumptions", list(text())),
                ("unverified_assumptions", list(text())),
                ("why", nullable("string")),
                ("fix", nullable("string")),
            ]);
        }
        object(vec![("coverage", text()), ("summary", text()), ("findings", list(object(finding)))])
    }
}

fn from_json<T: DeserializeOwned>(json: &str) -> Result<T, AnswerError> {
    serde_json::from_str(json).map_err(|error| invalid(format!("its JSON is malformed: {error}")))
}

fn invalid(problem: impl Into<String>) -> AnswerError {
    AnswerError::Invalid(problem.into())
}

/// A reviewer that explores by itself may have seen a secret, and may repeat it.
fn clean(text: &str) -> String {
    secrets::mask(text.trim()).into_owned()
}

fn present(text: Option<String>) -> Option<String> {
    text.map(|text| clean(&text)).filter(|text| !text.is_empty())
}

//! Reads a reviewer's answer. What has one meaning is read, whatever its form. The rest is an
//! error, never "no findings".

mod attempts;
mod form;
mod groups;
mod layout;
mod plain;
mod prose;
mod scan;
mod schema;
mod severity;
mod stated;
mod traces;
mod verification;

pub(crate) use form::AnswerFormat;
pub use form::{AnswerError, MAX_ANSWER_BYTES};
use form::{clean, invalid};
use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Map, Value};

pub(crate) use attempts::Attempts;
pub(crate) use groups::Groups;
use layout::Layout;
pub(crate) use plain::PlainAnswer;
use stated::Stated;
use traces::{Traces, Unreadable};
pub(crate) use verification::Verdicts;

use crate::{
    finding::{Finding, Severity},
    prompt::AnswerKind,
};

/// What the other keys are called that a model puts findings under.
const FINDINGS: &str = "finding issue bug defect problem error vulnerabilit";

/// A reviewer's answer, before its findings are tied to the code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Answer {
    /// Its prose.
    pub summary: String,
    /// Its findings, as stated.
    pub findings: Vec<Finding>,
}

impl Answer {
    /// Reads a single review's answer, in any form that has one meaning.
    ///
    /// ```
    /// use review_core::{finding::Verification, reviewer::Answer};
    ///
    /// let answer = Answer::parse(r#"<think>Hm.</think> Here it is:
    ///     [{"path": "a.py", "line": "2-4", "severity": "High", "body": "Divides by zero.",}]"#)?;
    /// assert_eq!(answer.findings[0].location(), "a.py:2-4");
    /// assert!(Answer::parse("Looks good to me!").is_err());
    ///
    /// let verdict = Verification::parse(r#"{"verdict": "confirmed"}"#, None)?;
    /// assert_eq!(verdict, Verification::Confirmed);
    /// # Ok::<(), review_core::reviewer::AnswerError>(())
    /// ```
    pub fn parse(text: &str) -> Result<Self, AnswerError> {
        Self::parse_as(&AnswerFormat { shape: AnswerKind::Review, coverage_line: None }, text)
    }

    /// Reads a specialist's answer, which has to open with `coverage_line` if there is one.
    pub fn parse_specialist(text: &str, coverage_line: Option<&str>) -> Result<Self, AnswerError> {
        let coverage_line = coverage_line.map(String::from);
        Self::parse_as(&AnswerFormat { shape: AnswerKind::Specialist, coverage_line }, text)
    }

    pub(crate) fn parse_as(form: &AnswerFormat, text: &str) -> Result<Self, AnswerError> {
        let Written { summary, findings } = Written::read(form, text)?;
        Ok(Self::new(form.shape, &summary, findings))
    }

    /// The findings that can be read in a text that is no answer.
    pub(crate) fn parse_leniently(shape: AnswerKind, text: &str) -> Self {
        Self::new(shape, "", Written::parse_leniently(shape, text).readable)
    }

    fn new(shape: AnswerKind, summary: &str, readable: Vec<Stated>) -> Self {
        let findings = readable.into_iter().filter_map(|stated| stated.into_finding(shape).ok());
        Self { summary: clean(summary), findings: findings.collect() }
    }
}

/// An answer as it was written. Each of its findings is readable.
struct Written {
    summary: String,
    findings: Vec<Stated>,
}

impl Written {
    fn read(form: &AnswerFormat, text: &str) -> Result<Self, AnswerError> {
        #[derive(Default, Deserialize)]
        struct Object {
            coverage: Option<String>,
            summary: Option<String>,
            findings: Vec<Stated>,
            #[serde(flatten)]
            rest: Map<String, Value>,
        }
        let (text, expected) = (scan::said(text)?, form.coverage_line.as_deref());
        let layout = Layout::of(&text)?;
        let is_list = layout.json.starts_with('[');
        let Object { coverage, summary, mut findings, rest } = match is_list {
            true => Object { findings: scan::from_json(layout.json)?, ..Object::default() },
            false => scan::from_json(layout.json)?,
        };
        let (has_summary, summary) = (summary.is_some(), summary.unwrap_or_default());
        layout::refuse_fatal(&summary)?;
        layout.check_coverage(coverage.as_deref(), expected)?;
        for (number, stated) in (1..).zip(&findings) {
            let read = stated.clone().into_finding(form.shape);
            read.map_err(|problem| invalid(format!("finding {number} {problem}")))?;
        }
        let opening = layout.opening().filter(|line| !line.contains("COVERAGE_OK"));
        let opening = opening.collect::<Vec<_>>().join("\n");
        // A bare `[]` after prose needs the summary's markers, as it may be an example in an answer
        // that was cut off.
        if is_list && findings.is_empty() && layout.summary.is_none() && !opening.is_empty() {
            return Err(invalid("it has no REVIEW_SUMMARY_BEGIN line"));
        }

        // An empty list is refused beside another key that may hold findings which cannot be read,
        // as a finding counts wherever it stands.
        let is_suspect = |(key, value): &(&String, &Value)| {
            let names_findings =
                FINDINGS.split(' ').any(|word| key.to_ascii_lowercase().contains(word));
            let is_something =
                value[0] != Value::Null || value.is_object() || value.as_str() > Some("");
            let is_read = || !Traces::in_answer(&value.to_string(), form.shape).readable.is_empty();
            findings.is_empty() && (names_findings || !has_summary) && is_something && !is_read()
        };
        if let Some((key, _)) = rest.iter().find(is_suspect) {
            return Err(invalid(format!("it has no findings, but something under {key:?}")));
        }
        layout::refuse_fatal(&Value::from(rest).to_string())?;
        for part in [layout.before, layout.json, layout.after] {
            let traces = Traces::in_answer(part, form.shape);
            if let Some(Unreadable { excerpt, .. }) = traces.unreadable {
                return Err(invalid(format!(
                    "it has a malformed finding outside its list: {excerpt}"
                )));
            }
            add_new(&mut findings, traces.readable);
        }
        let summary = layout.summary.map(|lines| lines.replace("\r\n", "\n")).unwrap_or(summary);
        Ok(Self { summary: if summary.is_empty() { opening } else { summary }, findings })
    }

    fn parse_leniently(shape: AnswerKind, text: &str) -> Traces {
        match Self::read(&AnswerFormat { shape, coverage_line: None }, text) {
            Ok(whole) => Traces { readable: whole.findings, unreadable: None },
            Err(_) => {
                scan::said(text).map(|plain| Traces::in_wreck(&plain, shape)).unwrap_or_default()
            }
        }
    }
}

/// Adds those of `more` that are not in `findings` yet, and returns how many.
fn add_new(findings: &mut Vec<Stated>, more: impl IntoIterator<Item = Stated>) -> usize {
    let (mut more, before) = (more.into_iter().peekable(), findings.len());
    if more.peek().is_some() {
        let mut known: HashSet<_> = findings.iter().cloned().collect();
        findings.extend(more.filter(|stated| known.insert(stated.clone())));
    }
    findings.len() - before
}

fn gravest(findings: &[Stated]) -> Option<Severity> {
    findings.iter().filter_map(Stated::severity).max()
}

//! What one execution has said so far. A later attempt can add to it, and take nothing back.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::{
    AnswerError, AnswerFormat, AnswerKind, Groups, PlainAnswer, Verdicts, Written, add_new,
    form::invalid,
    gravest, prose, scan,
    stated::Stated,
    traces::{Traces, Unreadable},
};
use crate::finding::Verification;

pub(crate) struct Attempts<'a> {
    form: &'a AnswerFormat,
    standing: Vec<Stated>,
    /// The gravest finding that was begun, and could not be read.
    owed: Option<Unreadable>,
    /// The strongest verdict by which a verifier let its finding stand.
    upheld: Option<Upheld>,
    /// Whether an answer has been sent back.
    was_refused: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Upheld {
    Unproven,
    Confirmed,
}

impl<'a> Attempts<'a> {
    pub(crate) fn new(form: &'a AnswerFormat) -> Self {
        Self { form, standing: Vec::new(), owed: None, upheld: None, was_refused: false }
    }

    /// Keeps what can be read in `text`, which is not the answer. Returns whether that is news.
    ///
    /// If the text `is_whole`, the model has it in its conversation, and owes what cannot be read.
    pub(crate) fn note(&mut self, text: &str, is_whole: bool) -> bool {
        let known = self.standing.len();
        let unreadable = self.read(text).filter(|_| is_whole);
        self.owed = self.owed.take().max(unreadable);
        self.standing.len() > known
    }

    /// The answer that `text` gives, with all that stands from earlier attempts. It is one text, so
    /// that a recording of it gives the same verdict.
    pub(crate) fn accept(&mut self, text: &str) -> Result<String, AnswerError> {
        let answer = match self.form.shape {
            AnswerKind::Verifier => self.verification(text),
            AnswerKind::Verifiers => self.verifications(text),
            AnswerKind::Grouping => return Groups::parse(text).map(|_| text.into()),
            AnswerKind::Question => return PlainAnswer::parse(text).map(|_| text.into()),
            AnswerKind::Review | AnswerKind::Specialist => self.review(text),
        };
        if answer.is_err() {
            self.was_refused = true;
            self.note(text, true);
        }
        answer
    }

    fn review(&self, text: &str) -> Result<String, AnswerError> {
        let Written { summary, mut findings } = Written::read(self.form, text)?;
        if let Some(owed) =
            self.owed.as_ref().filter(|owed| gravest(&findings) < Some(owed.severity))
        {
            return Err(invalid(format!(
                "it leaves out, or lowers, an earlier finding that could not be read: {}",
                owed.excerpt
            )));
        }
        // Only a first answer is questioned about its prose, so a model that stands by it is not blocked.
        let said = [&scan::said(text)?, "\n", &summary].concat();
        if !self.was_refused
            && let Some(line) = prose::unlisted_defect(&said, gravest(&findings))
        {
            return Err(invalid(format!(
                "it says {line:?} outside its list, where nothing counts. If that is a defect, list it"
            )));
        }
        if add_new(&mut findings, self.standing.iter().cloned()) == 0 {
            return Ok(text.into());
        }
        let coverage = &self.form.coverage_line;
        Ok(json!({"coverage": coverage, "summary": summary, "findings": findings}).to_string())
    }

    fn verification(&self, text: &str) -> Result<String, AnswerError> {
        let (verdict, missing) =
            match (Verification::parse(text, self.form.coverage_line.as_deref())?, self.upheld) {
                (Verification::Confirmed, _)
                | (_, None)
                | (Verification::Unproven { .. }, Some(Upheld::Unproven)) => return Ok(text.into()),
                (_, Some(Upheld::Confirmed)) => ("confirmed", None),
                (Verification::Refuted { .. }, Some(Upheld::Unproven)) => {
                    ("needs-verification", Some("the verifier was in doubt before it refuted this"))
                }
            };
        let coverage = &self.form.coverage_line;
        Ok(json!({"coverage": coverage, "verdict": verdict, "missing_verification": missing})
            .to_string())
    }

    /// An unreadable attempt does not show which findings it upheld. If it upheld any, the answer ends none.
    fn verifications(&self, text: &str) -> Result<String, AnswerError> {
        Verdicts::parse(self.form, text)?;
        let nothing = json!({"coverage": self.form.coverage_line, "verdicts": []});
        Ok(if self.upheld.is_some() { nothing.to_string() } else { text.into() })
    }

    /// Returns the gravest finding in `text` that cannot be read.
    fn read(&mut self, text: &str) -> Option<Unreadable> {
        static VERDICT: LazyLock<Regex> = LazyLock::new(|| {
            scan::pattern(r#"(?i)verdict["'*]*\s*:[\s"'*]*(?:(confirmed)|needs.verification)"#)
        });
        if matches!(self.form.shape, AnswerKind::Verifier | AnswerKind::Verifiers) {
            let said = scan::said(text).ok()?;
            let verdicts = VERDICT.captures_iter(&said);
            let verdicts =
                verdicts.map(|found| found.get(1).map_or(Upheld::Unproven, |_| Upheld::Confirmed));
            self.upheld = self.upheld.max(verdicts.max());
            return None;
        }
        let Traces { readable, unreadable } = Written::parse_leniently(self.form.shape, text);
        add_new(&mut self.standing, readable);
        unreadable
    }
}

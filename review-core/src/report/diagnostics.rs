//! The report as a flat list of diagnostics: for editors, reviewdog and GitLab.

use serde_json::{Value, json};

use super::Outcome;
use crate::{
    change::{Digest, RepoPath, Side},
    finding::{Finding, Severity},
    text,
};

/// What every format for tools says of a finding.
pub(super) struct Diagnostic<'a> {
    pub(super) finding: &'a Finding,
    /// Its first and last line. These formats have no old side, so such a finding is at the top.
    pub(super) lines: [u32; 2],
    pub(super) message: String,
    /// What replaces those lines, up to the last one's end.
    pub(super) replacement: Option<String>,
}

impl Outcome {
    /// One `path:line: severity: text [id]` for each finding, as editors read a compiler's output.
    /// A review that did not fully happen says so in a last line.
    pub fn to_lines(&self) -> String {
        let findings = self.diagnostics().map(|Diagnostic { finding, lines, message, .. }| {
            let Finding { path, severity, id, .. } = finding;
            format!("{path}:{}: {severity}: {} [{id}]", lines[0], one_line(&message))
        });
        let gap = self.gap().map(|gap| format!("review: error: {}", one_line(&gap)));
        let trial = self.trial_notice().map(|notice| format!("review: warning: {notice}"));
        findings.chain(gap).chain(trial).map(|line| text::for_terminal(&line) + "\n").collect()
    }

    /// The report in reviewdog's Diagnostic Format. reviewdog posts it as Markdown, so its text is
    /// inert in that. A review that did not fully happen has an error with no location.
    pub fn to_rdjson(&self) -> String {
        let findings = self.diagnostics().map(|Diagnostic { finding, lines, message, replacement }| {
            let range = json!({"start": {"line": lines[0]}, "end": {"line": lines[1]}});
            let suggestion = replacement.filter(|code| super::finding::is_harmless(code));
            json!({
                "message": text::for_markdown(&message),
                "location": {"path": finding.path.to_string_lossy(), "range": range},
                "severity": match finding.severity {
                    Severity::Low => "INFO",
                    Severity::Medium => "WARNING",
                    Severity::High | Severity::Critical => "ERROR",
                },
                "code": {"value": finding.id},
                "suggestions": Vec::from_iter(suggestion.map(|code| json!({"range": range, "text": code}))),
            })
        });
        let gap =
            self.gap().map(|gap| json!({"message": text::for_markdown(&gap), "severity": "ERROR"}));
        let trial =
            self.trial_notice().map(|notice| json!({"message": notice, "severity": "WARNING"}));
        let diagnostics = Value::from_iter(findings.chain(gap).chain(trial));
        pretty(&json!({"source": {"name": "review"}, "diagnostics": diagnostics}))
    }

    /// The report as GitLab's Code Quality artifact. A review that did not fully happen has a
    /// `blocker` entry, as GitLab shows whatever a list omits as fixed.
    pub fn to_code_quality(&self) -> String {
        let entry = |description: &str, fingerprint: &str, severity, path: &str, line: u32| {
            json!({
                "description": one_line(description),
                "check_name": "review",
                "fingerprint": fingerprint,
                "severity": severity,
                "location": {"path": path, "lines": {"begin": line}},
            })
        };
        let findings = self.diagnostics().map(|Diagnostic { finding, lines, message, .. }| {
            let severity = match finding.severity {
                Severity::Low => "info",
                Severity::Medium => "minor",
                Severity::High => "major",
                Severity::Critical => "critical",
            };
            entry(&message, &finding.id, severity, &finding.path.to_string_lossy(), lines[0])
        });
        let gap = self.gap().map(|gap| {
            let unreviewed = self.coverage.omitted.iter().find(|omitted| !omitted.excluded);
            let path = unreviewed.map(|omitted| &omitted.path).map(RepoPath::to_string_lossy);
            // The fingerprint is of the whole report, as GitLab hides an entry that the target
            // branch has too.
            let fingerprint = Digest::of(self.to_json()).short();
            entry(&gap, &fingerprint, "blocker", path.as_deref().unwrap_or("."), 1)
        });
        let trial = self.trial_notice().map(|notice| {
            entry(notice, &Digest::of(self.to_json() + notice).short(), "info", ".", 1)
        });
        pretty(&findings.chain(gap).chain(trial).collect())
    }

    pub(super) fn diagnostics(&self) -> impl Iterator<Item = Diagnostic<'_>> {
        let counting = self.findings.iter().map(|finding| Diagnostic::of(finding, ""));
        let incomplete = self.incomplete_findings.iter();
        counting.chain(incomplete.map(|it| Diagnostic::of(it, "From an incomplete review: ")))
    }

    /// Whether it repeats an earlier review's verdict, without all of that review's findings.
    pub(super) fn is_short(&self) -> bool {
        self.reused.as_ref().is_some_and(|earlier| earlier.findings > self.findings.len())
    }

    /// Why its findings must not be taken for all there are, where it is no pass.
    fn gap(&self) -> Option<String> {
        match &self.blocker {
            Some(blocker) => Some(blocker.explanation()),
            None => (self.is_short() && self.exit_code() != 0).then(|| self.headline()),
        }
    }
}

impl<'a> Diagnostic<'a> {
    fn of(finding: &'a Finding, caveat: &str) -> Self {
        let line = finding.line.filter(|_| finding.side == Side::New);
        let place = if line.is_some() { String::new() } else { finding.location() + ": " };
        Self {
            finding,
            lines: [line.unwrap_or(1), line.and(finding.end_line).or(line).unwrap_or(1)],
            message: [caveat, &place, &finding.body].concat(),
            replacement: line.and(finding.replacement()).map(|lines| lines.join("\n")),
        }
    }
}

fn one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

pub(super) fn pretty(json: &Value) -> String {
    text::harden_json(&format!("{json:#}"))
}

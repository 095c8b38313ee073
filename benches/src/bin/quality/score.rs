//! Compares a report with the known defects.

use std::{fmt, ops::AddAssign, path::PathBuf};

use review_core::{Outcome, change::Side, finding::Finding};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Case {
    pub(crate) name: String,
    pub(crate) repository: PathBuf,
    pub(crate) base: String,
    pub(crate) head: String,
    pub(crate) defects: Vec<Defect>,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Defect {
    pub(crate) path: String,
    /// Its first and last line at the head.
    pub(crate) lines: [u32; 2],
}

#[derive(Default)]
pub(crate) struct Score {
    changes: usize,
    pub(crate) defects: usize,
    pub(crate) found: usize,
    pub(crate) findings: usize,
    clean_changes: usize,
    findings_on_clean: usize,
    pub(crate) tokens: u64,
    /// Reviews that did not fully happen. Their defects count as missed.
    pub(crate) unfinished: usize,
}

impl Score {
    pub(crate) fn of(case: &Case, outcome: &Outcome, slack: u32) -> Self {
        let findings = if outcome.is_whole() { &outcome.findings[..] } else { &[] };
        let is_clean = usize::from(case.defects.is_empty());
        Self {
            changes: 1,
            defects: case.defects.len(),
            found: found(&case.defects, findings, slack),
            findings: findings.len(),
            clean_changes: is_clean,
            findings_on_clean: is_clean * findings.len(),
            tokens: outcome.usage.total.tokens(),
            unfinished: usize::from(!outcome.is_whole()),
        }
    }
}

/// A finding counts for one defect at most, however many lines it spans.
fn found(defects: &[Defect], findings: &[Finding], slack: u32) -> usize {
    let mut unused: Vec<_> = findings.iter().filter(|finding| finding.side == Side::New).collect();
    unused.sort_by_key(|finding| finding.end_line.or(finding.line));
    let mut defects: Vec<_> = defects.iter().collect();
    defects.sort_by_key(|defect| defect.lines[1]);
    defects.retain(|Defect { path, lines: [first, last] }| {
        let is_on_it = |finding: &&Finding| {
            finding.path.as_bytes() == path.as_bytes()
                && finding.line.is_some_and(|line| {
                    line <= last.saturating_add(slack)
                        && finding.end_line.unwrap_or(line) >= first.saturating_sub(slack)
                })
        };
        unused.iter().position(is_on_it).map(|place| unused.remove(place)).is_some()
    });
    defects.len()
}

impl AddAssign for Score {
    fn add_assign(&mut self, other: Self) {
        self.changes += other.changes;
        self.defects += other.defects;
        self.found += other.found;
        self.findings += other.findings;
        self.clean_changes += other.clean_changes;
        self.findings_on_clean += other.findings_on_clean;
        self.tokens += other.tokens;
        self.unfinished += other.unfinished;
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { changes, defects, found, findings, clean_changes, findings_on_clean, .. } =
            *self;
        let per = |count: usize, total: usize| count as f64 / total.max(1) as f64;
        writeln!(f, "recall: {found} of {defects} defects ({:.0}%)", 100.0 * per(found, defects))?;
        writeln!(
            f,
            "findings per change: {:.2} over all {changes}, {:.2} over the {clean_changes} clean",
            per(findings, changes),
            per(findings_on_clean, clean_changes)
        )?;
        writeln!(f, "tokens, as the reviewer reported them: {}", self.tokens)?;
        write!(f, "unfinished reviews, scored as finding nothing: {}", self.unfinished)
    }
}

#[cfg(test)]
mod tests {
    use review_core::finding::Severity;

    use super::*;

    #[test]
    fn a_finding_counts_once_and_only_on_a_defects_lines() {
        let defects = [[10, 11], [20, 20]].map(|lines| Defect { path: "a.rs".into(), lines });
        let count = |places: &[(&str, u32, Option<u32>)]| {
            let finding = |&(path, line, end_line): &(&str, _, _)| {
                let mut finding =
                    Finding::new(path.parse().unwrap(), Some(line), Severity::Low, "");
                finding.end_line = end_line;
                finding
            };
            found(&defects, &places.iter().map(finding).collect::<Vec<_>>(), 1)
        };
        assert_eq!(count(&[("a.rs", 9, None), ("a.rs", 21, None)]), 2);
        assert_eq!(count(&[("a.rs", 8, None), ("a.rs", 13, None), ("b.rs", 20, None)]), 0);
        assert_eq!(count(&[("a.rs", 10, None), ("a.rs", 11, None)]), 1);
        assert_eq!(count(&[("a.rs", 1, Some(99))]), 1);
        assert_eq!(count(&[("a.rs", 1, Some(99)), ("a.rs", 10, None)]), 2);
    }
}

//! Puts findings' suggestions into a file.

use std::ops::Range;

use super::{Finding, mending::Site, quote::neighbours};
use crate::{
    change::split_lines,
    encoding, secrets,
    text::{self, CR_MARK},
};

const BOM: &[u8] = "\u{feff}".as_bytes();

/// Why a finding's suggestion cannot be applied. It holds the finding's id.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SuggestionError {
    /// It has none.
    #[error("{0} has no suggestion")]
    Missing(String),
    /// Its lines are gone, or are not as the finding shows them.
    #[error("the code of {0} is not what was reviewed; review it again")]
    Changed(String),
    /// Its lines have moved, and others look the same.
    #[error("the code of {0} stands in several places, and has moved; review it again")]
    Ambiguous(String),
    /// The file holds it already.
    #[error("the suggestion of {0} is applied already")]
    AppliedPolicy(String),
    /// Two of them replace the same line.
    #[error("{0} and {1} replace the same lines; apply one, and review again")]
    Overlap(String, String),
    /// The finding has too little of its code to know it again.
    #[error("the code of {0} is very long, or holds a masked secret; edit it by hand")]
    Abridged(String),
    /// It would break the code, for the reason that follows the id.
    #[error("the suggestion of {0} cannot be applied: {1}; edit it by hand")]
    Unusable(String, String),
    /// The file is UTF-16.
    #[error("the file of {0} is UTF-16; edit it by hand")]
    Encoding(String),
}

/// `content` with the suggestions of all `findings` in place of their code, wherever that is by now.
/// All other bytes stay, and new lines end as the ones that they replace.
pub fn apply_suggestions(content: &[u8], findings: &[Finding]) -> Result<Vec<u8>, SuggestionError> {
    if let Some(first) = findings.first().filter(|_| *encoding::from_utf16(content) != *content) {
        return Err(SuggestionError::Encoding(first.id.clone()));
    }
    let (mark, text) = content.split_at(if content.starts_with(BOM) { BOM.len() } else { 0 });
    let lines = Vec::from_iter(split_lines(text).map(Line::of));
    let mut edits = Vec::new();
    for finding in findings {
        edits.push((Edit::locate(finding, &lines)?, &finding.id));
    }
    edits.sort_by_key(|(edit, _)| edit.old.start);
    if let Some([(_, first), (_, second)]) =
        edits.windows(2).find(|pair| pair[0].0.old.end > pair[1].0.old.start)
    {
        return Err(SuggestionError::Overlap((*first).clone(), (*second).clone()));
    }

    let (mut out, mut next) = (mark.to_vec(), 0);
    for (Edit { old, new }, _) in edits {
        lines[next..old.start].iter().for_each(|line| line.write(&mut out));
        // New lines take the nearest line end at or above them, as a file's last line may have
        // none.
        let mut ends = lines[..=old.start].iter().rev().map(|line| line.end);
        let usual = ends.find(|end| !end.is_empty()).unwrap_or(b"\n");
        for (count, text) in (1..).zip(&new) {
            let end = if count == new.len() { lines[old.end - 1].end } else { usual };
            Line { text: text.as_bytes(), end }.write(&mut out);
        }
        next = old.end;
    }
    lines[next..].iter().for_each(|line| line.write(&mut out));
    Ok(out)
}

struct Line<'a> {
    text: &'a [u8],
    end: &'a [u8],
}

/// The lines that replace those at the indexes `old`.
struct Edit {
    old: Range<usize>,
    new: Vec<String>,
}

impl<'a> Line<'a> {
    fn of(line: &'a [u8]) -> Self {
        let text = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
        Self { text, end: &line[text.len()..] }
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.text.iter().chain(self.end));
    }
}

impl AsRef<[u8]> for Line<'_> {
    fn as_ref(&self) -> &[u8] {
        self.text
    }
}

impl Edit {
    fn locate(finding: &Finding, lines: &[Line<'_>]) -> Result<Self, SuggestionError> {
        let id = || finding.id.clone();
        let (Some(new), Some(code), Some(line)) =
            (finding.replacement(), &finding.code, finding.line)
        else {
            return Err(SuggestionError::Missing(id()));
        };
        let (found, applied) = (runs(lines, &Vec::from_iter(code.split('\n'))), runs(lines, &new));
        // Code that stands in the file twice must also have its old neighbours, or one twin would
        // pass for the other after lines move.
        let stated = found.iter().find(|run| run.start + 1 == line as usize).filter(|run| {
            finding.neighbours.is_none_or(|around| around == neighbours(lines, Range::clone(run)))
        });
        let old = match (stated, &found[..]) {
            (Some(run), _) => run,
            (None, [run]) if finding.neighbours.is_none() => run,
            _ if applied.iter().any(|run| run.start + 1 == line as usize) => {
                return Err(SuggestionError::AppliedPolicy(id()));
            }
            (None, []) if text::before_cut(code) != code || !secrets::is_unmasked(code) => {
                return Err(SuggestionError::Abridged(id()));
            }
            (None, []) => return Err(SuggestionError::Changed(id())),
            _ => return Err(SuggestionError::Ambiguous(id())),
        };
        // Code that lies inside its own suggestion is mended already: one that only adds lines
        // keeps it.
        if applied.iter().any(|run| run.start <= old.start && old.end <= run.end) {
            return Err(SuggestionError::AppliedPolicy(id()));
        }
        // A stored report may come from a release that did not mend suggestions.
        let (above, below) = (&lines[..old.start], &lines[old.end..]);
        let site =
            Site { above, below, code, quote: finding.quote.as_deref(), path: &finding.path };
        match site.mend(&new.join("\n")) {
            Ok(mended) if mended == new.join("\n") => {
                Ok(Self { old: old.clone(), new: new.into_iter().map(Into::into).collect() })
            }
            Ok(mended) => {
                Ok(Self { old: old.clone(), new: mended.lines().map(Into::into).collect() })
            }
            Err(flaw) => Err(SuggestionError::Unusable(id(), flaw.to_string())),
        }
    }
}

/// Where `wanted` stands in `lines`.
fn runs(lines: &[Line<'_>], wanted: &[&str]) -> Vec<Range<usize>> {
    let is_wanted = |run: &[Line<'_>]| {
        run.iter().map(|line| line.text).eq(wanted.iter().map(|it| it.as_bytes()))
    };
    let runs = lines.windows(wanted.len().max(1)).enumerate().filter(|(_, run)| is_wanted(run));
    runs.map(|(start, run)| start..start + run.len()).collect()
}

impl Finding {
    /// The lines of its suggestion, without their ends.
    pub(crate) fn replacement(&self) -> Option<Vec<&str>> {
        let lines = self.suggestion.as_ref()?.lines();
        Some(lines.map(|line| line.trim_end_matches(CR_MARK)).collect())
    }
}

//! Applies the suggestions of findings to a file's content.

use std::ops::Range;

use super::{Finding, quote::neighbours, repair::Target};
use crate::{
    change::split_lines,
    encoding, secrets,
    text::{self, CR_MARK},
};

/// The byte-order mark of UTF-8.
const BOM: &[u8] = "\u{feff}".as_bytes();

/// The reason why a finding's suggestion cannot be applied. The first value of each variant is the finding's
/// id.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SuggestionError {
    /// The finding has no suggestion.
    #[error("{0} has no suggestion")]
    Missing(String),
    /// The finding's lines have been removed or edited since the review.
    #[error("the code of {0} is not what was reviewed; review it again")]
    Changed(String),
    /// The finding's lines have moved, and the file has identical lines elsewhere.
    #[error("the code of {0} stands in several places, and has moved; review it again")]
    Ambiguous(String),
    /// The file already contains the suggestion.
    #[error("the suggestion of {0} is applied already")]
    Applied(String),
    /// The suggestions of these two findings replace the same line.
    #[error("{0} and {1} replace the same lines; apply one, and review again")]
    Overlap(String, String),
    /// The finding's code cannot be matched with the file, because it was truncated or contains a masked
    /// secret.
    #[error("the code of {0} is very long, or holds a masked secret; edit it by hand")]
    Abridged(String),
    /// The suggestion would break the code. The second value is the reason.
    #[error("the suggestion of {0} cannot be applied: {1}; edit it by hand")]
    Unusable(String, String),
    /// The file is encoded in UTF-16, which is not supported.
    #[error("the file of {0} is UTF-16; edit it by hand")]
    Encoding(String),
}

/// Returns the file `content` with the code of each finding replaced by the finding's suggestion.
///
/// The code is found even if it has moved since the review. All other bytes are preserved, and the new lines
/// get the same line endings as the lines that they replace. If any suggestion cannot be applied, this
/// returns an error and applies none.
pub fn apply_suggestions(content: &[u8], findings: &[Finding]) -> Result<Vec<u8>, SuggestionError> {
    if let Some(first) = findings.first().filter(|_| *encoding::decode_utf16(content) != *content) {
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
        // Use the line ending of the first replaced line. The last line of a file may have no ending, so fall
        // back to the lines above.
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

/// A line of the file, split into its text and its line ending.
struct Line<'a> {
    text: &'a [u8],
    end: &'a [u8],
}

/// A replacement of the lines at the indexes `old` with the lines `new`.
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
    /// Finds the finding's code in `lines`, and returns the edit that applies its suggestion.
    fn locate(finding: &Finding, lines: &[Line<'_>]) -> Result<Self, SuggestionError> {
        let id = || finding.id.clone();
        let (Some(new), Some(code), Some(line)) =
            (finding.replacement(), &finding.code, finding.line)
        else {
            return Err(SuggestionError::Missing(id()));
        };
        let (found, applied) =
            (occurrences(lines, &Vec::from_iter(code.split('\n'))), occurrences(lines, &new));
        // If the code occurred more than once when it was reviewed, the lines around it must match too.
        // Otherwise another occurrence could have moved to the finding's line and be replaced by mistake.
        let stated = found.iter().find(|run| run.start + 1 == line as usize).filter(|run| {
            finding.neighbours.is_none_or(|around| around == neighbours(lines, Range::clone(run)))
        });
        let old = match (stated, &found[..]) {
            (Some(run), _) => run,
            (None, [run]) if finding.neighbours.is_none() => run,
            _ if applied.iter().any(|run| run.start + 1 == line as usize) => {
                return Err(SuggestionError::Applied(id()));
            }
            (None, [])
                if text::before_cut(code) != code || !secrets::has_no_secret_or_mask(code) =>
            {
                return Err(SuggestionError::Abridged(id()));
            }
            (None, []) => return Err(SuggestionError::Changed(id())),
            _ => return Err(SuggestionError::Ambiguous(id())),
        };
        // A suggestion that only adds lines still contains the old code. So if the code was found inside a
        // copy of the suggestion, the suggestion has already been applied.
        if applied.iter().any(|run| run.start <= old.start && old.end <= run.end) {
            return Err(SuggestionError::Applied(id()));
        }
        // Repair the suggestion again, because a stored report may come from a release that did not repair
        // suggestions.
        let (above, below) = (&lines[..old.start], &lines[old.end..]);
        let target =
            Target { above, below, code, quote: finding.quote.as_deref(), path: &finding.path };
        match target.repair(&new.join("\n")) {
            Ok(repaired) if repaired == new.join("\n") => {
                Ok(Self { old: old.clone(), new: new.into_iter().map(Into::into).collect() })
            }
            Ok(repaired) => {
                Ok(Self { old: old.clone(), new: repaired.lines().map(Into::into).collect() })
            }
            Err(rejection) => Err(SuggestionError::Unusable(id(), rejection.to_string())),
        }
    }
}

/// Returns the range of indexes of each occurrence of `wanted` in `lines`.
fn occurrences(lines: &[Line<'_>], wanted: &[&str]) -> Vec<Range<usize>> {
    let is_wanted = |run: &[Line<'_>]| {
        run.iter().map(|line| line.text).eq(wanted.iter().map(|it| it.as_bytes()))
    };
    let occurrences =
        lines.windows(wanted.len().max(1)).enumerate().filter(|(_, run)| is_wanted(run));
    occurrences.map(|(start, run)| start..start + run.len()).collect()
}

impl Finding {
    /// Returns the lines of the finding's suggestion, without line endings.
    pub(crate) fn replacement(&self) -> Option<Vec<&str>> {
        let lines = self.suggestion.as_ref()?.lines();
        Some(lines.map(|line| line.trim_end_matches(CR_MARK)).collect())
    }
}

//! Decides which of a linter's results the change may have caused.

use std::collections::{HashMap, HashSet};

use super::diagnostic::Diagnostic;
use crate::{
    change::{FileDiff, Hunk, RepoPath, Side},
    finding::{Finding, Severity},
};

/// A summary of what a change added and removed.
pub(super) struct Edits<'a> {
    files: HashMap<&'a RepoPath, FileEdits>,
    /// The identifiers that the change may have removed. One kind occurs on a file's removed lines but not on
    /// its added lines. The other kind is the first word of a deleted or renamed file's old name, such as
    /// `cart` for `src/cart.py`.
    removed_names: HashSet<&'a [u8]>,
}

/// A summary of the edits to one file.
struct FileEdits {
    is_new: bool,
    added_lines: Vec<u32>,
    /// Whether a hunk removes more lines than it adds.
    has_a_deletion: bool,
}

impl<'a> Edits<'a> {
    pub(super) fn new(changed: &[&'a FileDiff]) -> Self {
        let (mut files, mut removed_names) = (HashMap::new(), HashSet::new());
        for file in changed {
            let names_on = |side| {
                let lines = file.hunks().iter().flat_map(Hunk::lines);
                let lines = lines.filter(|line| line.is_changed() && line.number(side).is_some());
                HashSet::<_>::from_iter(lines.flat_map(|line| identifiers(line.text)))
            };
            removed_names.extend(names_on(Side::Old).difference(&names_on(Side::New)));
            let gone = file
                .entry(Side::Old)
                .filter(|old| file.entry(Side::New).is_none_or(|new| new.path != old.path));
            let file_name =
                gone.and_then(|old| old.path.as_bytes().rsplit(|&byte| byte == b'/').next());
            removed_names.extend(file_name.and_then(|name| identifiers(name).next()));
            let shrinks = |hunk: &Hunk| hunk.range(Side::Old).len() > hunk.range(Side::New).len();
            let edited = FileEdits {
                is_new: file.entry(Side::Old).is_none(),
                added_lines: file.changed_lines(Side::New),
                has_a_deletion: file.hunks().iter().any(shrinks),
            };
            files.extend(file.entry(Side::New).map(|entry| (&entry.path, edited)));
        }
        Self { files, removed_names }
    }

    pub(super) fn has_changed(&self, path: &RepoPath) -> bool {
        self.files.contains_key(path)
    }

    /// Returns whether the change added any line that the linter's `result` covers. For a result about an
    /// entire file, returns whether the change added the file.
    pub(super) fn has_added(&self, path: &RepoPath, result: &Diagnostic) -> bool {
        self.files.get(path).is_some_and(|FileEdits { is_new, added_lines, .. }| {
            match result.lines {
                Some((first, last)) => added_lines
                    .get(added_lines.partition_point(|line| *line < first))
                    .is_some_and(|line| *line <= last),
                None => *is_new,
            }
        })
    }

    /// Returns a finding for a `result` on unchanged lines, if a deletion may have caused the result. The
    /// problem could also predate the change, so the severity is always below `high`.
    pub(super) fn after_a_deletion(&self, path: &RepoPath, result: &Diagnostic) -> Option<Finding> {
        let quoted = result.message.split(['`', '\'', '"', '‘', '’']).skip(1).step_by(2);
        // Go's tools do not quote the name, but put it at the end of the message, as in `undefined: helper`.
        let quoted = quoted
            .chain(result.message.rsplit_once(": ").map(|it| it.1).filter(|it| !it.contains(' ')));
        let mentions_removed_name = quoted
            .flat_map(|it| identifiers(it.as_bytes()))
            .any(|it| self.removed_names.contains(it));
        let is_an_error = result.severity >= Severity::High;
        let severity = match self.files.get(path) {
            _ if mentions_removed_name && is_an_error => Severity::Medium,
            Some(file) if mentions_removed_name || (is_an_error && file.has_a_deletion) => {
                Severity::Low
            }
            _ => return None,
        };
        let finding = result.finding(path);
        let body = format!(
            "{} (This line did not change, but a deletion may be the cause.)",
            finding.body
        );
        Some(Finding { severity, body, ..finding })
    }
}

/// Returns the words in `text` that could be identifiers.
fn identifiers(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    words.filter(|word| word.first().is_some_and(|first| !first.is_ascii_digit()))
}

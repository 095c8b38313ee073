//! Tells which of a linter's results a change may have caused.

use std::collections::{HashMap, HashSet};

use super::diagnostic::Diagnostic;
use crate::{
    change::{FileDiff, Hunk, RepoPath, Side},
    finding::{Finding, Severity},
};

pub(super) struct Edits<'a> {
    files: HashMap<&'a RepoPath, Edited>,
    /// The names that a file's removed lines had, and that its added lines lack, and those of files that are gone.
    lost_names: HashSet<&'a [u8]>,
}

struct Edited {
    is_new: bool,
    added_lines: Vec<u32>,
    /// Whether a hunk removes more lines than it adds.
    has_a_deletion: bool,
}

impl<'a> Edits<'a> {
    pub(super) fn new(changed: &[&'a FileDiff]) -> Self {
        let (mut files, mut lost_names) = (HashMap::new(), HashSet::new());
        for file in changed {
            let names_on = |side| {
                let lines = file.hunks().iter().flat_map(Hunk::lines);
                let lines = lines.filter(|line| line.is_changed() && line.number(side).is_some());
                HashSet::<_>::from_iter(lines.flat_map(|line| names(line.text)))
            };
            lost_names.extend(names_on(Side::Old).difference(&names_on(Side::New)));
            let gone = file
                .entry(Side::Old)
                .filter(|old| file.entry(Side::New).is_none_or(|new| new.path != old.path));
            let file_name =
                gone.and_then(|old| old.path.as_bytes().rsplit(|&byte| byte == b'/').next());
            lost_names.extend(file_name.and_then(|name| names(name).next()));
            let shrinks = |hunk: &Hunk| hunk.range(Side::Old).len() > hunk.range(Side::New).len();
            let edited = Edited {
                is_new: file.entry(Side::Old).is_none(),
                added_lines: file.changed_lines(Side::New),
                has_a_deletion: file.hunks().iter().any(shrinks),
            };
            files.extend(file.entry(Side::New).map(|entry| (&entry.path, edited)));
        }
        Self { files, lost_names }
    }

    pub(super) fn has_changed(&self, path: &RepoPath) -> bool {
        self.files.contains_key(path)
    }

    /// Whether the change added one of the lines of `result`, or the whole file that it is about.
    pub(super) fn has_added(&self, path: &RepoPath, result: &Diagnostic) -> bool {
        self.files.get(path).is_some_and(|Edited { is_new, added_lines, .. }| match result.lines {
            Some((first, last)) => added_lines
                .get(added_lines.partition_point(|line| *line < first))
                .is_some_and(|line| *line <= last),
            None => *is_new,
        })
    }

    /// Returns a finding for a `result` on unchanged lines, if a deletion may have caused it. It may
    /// as well be older than the change, so it is never `high`.
    pub(super) fn after_a_deletion(&self, path: &RepoPath, result: &Diagnostic) -> Option<Finding> {
        let quoted = result.message.split(['`', '\'', '"', '‘', '’']).skip(1).step_by(2);
        // Go's tools end a message with the name, as in `undefined: helper`.
        let quoted = quoted
            .chain(result.message.rsplit_once(": ").map(|it| it.1).filter(|it| !it.contains(' ')));
        let names_a_loss =
            quoted.flat_map(|it| names(it.as_bytes())).any(|it| self.lost_names.contains(it));
        let is_an_error = result.severity >= Severity::High;
        let severity = match self.files.get(path) {
            _ if names_a_loss && is_an_error => Severity::Medium,
            Some(file) if names_a_loss || (is_an_error && file.has_a_deletion) => Severity::Low,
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

fn names(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let words = text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_');
    words.filter(|word| word.first().is_some_and(|first| !first.is_ascii_digit()))
}

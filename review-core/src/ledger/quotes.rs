//! Finds the edits that a verifier quotes as evidence that a finding was fixed.

use super::{
    head::CurrentChange,
    push::{Push, PushedFile, without_space},
};
use crate::{
    change::{Hunk, Line, RepoPath, Side, Sides, line_diff::Edit},
    encoding,
    finding::{Finding, Fix, Place},
};

/// A verifier proves a fix by quoting an edited line in its evidence. A line of at least this length counts
/// as quoted wherever it appears in the evidence. A shorter line must be between backticks, because it could
/// appear in prose by chance.
const MIN_QUOTED_CHARS: usize = 8;
/// In files with these extensions, a `#` at the start of a line begins a preprocessor directive, and not a
/// comment.
const PREPROCESSOR_EXTENSIONS: &str = "c cc cpp cs cu cxx glsl h hh hlsl hpp hxx inl m mm swift";

/// A verifier's evidence, without white space.
struct Evidence(String);

impl Evidence {
    fn new(text: &str) -> Self {
        Self(without_space(text))
    }

    /// Returns the pieces of text that are between backticks.
    fn spans(&self) -> impl Iterator<Item = &str> {
        self.0.split('`').skip(1).step_by(2)
    }

    /// Returns whether `text` is exactly one of the pieces between backticks.
    fn has_span(&self, text: &str) -> bool {
        self.spans().any(|span| span == text)
    }

    /// Returns whether the evidence quotes the code on `line` of the file at `path`. A line that contains one
    /// of `quoted_parts` counts as quoted too.
    fn quotes(&self, path: &RepoPath, line: &str, quoted_parts: &[&str]) -> bool {
        let code = without_space(before_comment(path, line));
        code.chars().any(char::is_alphanumeric)
            && ((code.len() >= MIN_QUOTED_CHARS && self.0.contains(&code))
                || self.has_span(&code)
                || quoted_parts.iter().any(|part| code.contains(part)))
    }
}

/// Finds the edits in `push` that `evidence` quotes. Returns a pair for each edit. The first item is the
/// quoted line, or `None` unless the edit added that line. The second item is the edit's location.
pub(super) fn quoted_edits(push: &Push, evidence: &str) -> Vec<(Option<Fix>, Place)> {
    let evidence = Evidence::new(evidence);
    // The verifier may quote only part of a line. Part of an added line proves an edit only if the old file
    // did not contain that text, and part of a removed line only if the new file does not.
    let parts_not_in = |lines: &[String]| {
        let text = String::from_iter(lines.iter().map(|line| without_space(line) + "\n"));
        let parts = evidence.spans().filter(|span| span.len() >= MIN_QUOTED_CHARS);
        Vec::from_iter(parts.filter(|part| !text.contains(part)))
    };
    let mut quoted = Vec::new();
    for file in &push.files {
        let Some(diff) = &file.diff else { continue };
        let is_named = |path: &RepoPath| evidence.has_span(&without_space(&path.to_string()));
        if has_file_level_edit(file) && diff.entries().any(|entry| is_named(&entry.path)) {
            quoted.push((None, place(&file.path, [None; 2])));
        }
        let is_quoted = |line: &str, parts: &[&str]| evidence.quotes(&file.path, line, parts);
        let (added_parts, removed_parts) = (parts_not_in(&file.old), parts_not_in(&file.new));
        for (removed, added) in code_edits(file) {
            let fix = file.new[added.clone()].iter().find(|line| is_quoted(line, &added_parts));
            if fix.is_none()
                && !file.old[removed.clone()].iter().any(|it| is_quoted(it, &removed_parts))
            {
                continue;
            }
            // A deletion has no lines in the new file, so its location is the line before it and the line
            // after it.
            let lines = match added.is_empty() {
                true => [added.start.max(1), added.start + 1],
                false => [added.start + 1, added.end],
            };
            let lines =
                lines.map(|line| Some(line.min(file.new.len()) as u32).filter(|&line| line > 0));
            quoted.push((
                fix.map(|code| Fix::new(file.path.clone(), code)),
                place(&file.path, lines),
            ));
        }
    }
    quoted
}

/// Finds the lines of the change's diff that `evidence` quotes, and returns them in the same form as
/// `quoted_edits`. This is for a `finding` whose earlier commit is unknown or cannot be read. Any line that
/// the change adds or removes may then be the fix, except for the code that the finding is about.
pub(super) fn quoted_changes(
    head: &CurrentChange<'_>,
    finding: &Finding,
    evidence: &str,
) -> Vec<(Option<Fix>, Place)> {
    let evidence = Evidence::new(evidence);
    let own_code = without_space(finding.code.as_deref().unwrap_or_default());
    let is_changed = |line: &Line<'_>| line.old.is_none() || line.new.is_none();
    let mut quoted = Vec::new();
    for file in head.diff.files().iter().filter(|file| !head.excluded.matches(file.path())) {
        let path = file.path();
        for line in file.hunks().iter().flat_map(Hunk::lines).filter(is_changed) {
            let code = encoding::escaped(line.text);
            let is_own_code = own_code.contains(&without_space(before_comment(path, &code)));
            if !is_own_code && evidence.quotes(path, &code, &[]) {
                let fix = line.new.map(|_| Fix::new(path.clone(), &code));
                quoted.push((fix, place(path, [line.new; 2])));
            }
        }
    }
    quoted
}

/// Returns the location of `lines`, a first and a last line, on the new side of the file at `path`.
fn place(path: &RepoPath, [line, end_line]: [Option<u32>; 2]) -> Place {
    Place { path: path.clone(), line, end_line, side: Side::New, inline: false, code: None }
}

/// Returns whether the push changed `file` in a way that has no lines to quote: it renamed or deleted the
/// file, changed its mode, or touched an empty or binary file. A verifier cites such an edit by the file's
/// path.
pub(super) fn has_file_level_edit(file: &PushedFile) -> bool {
    file.diff.as_ref().is_some_and(|diff| match diff.sides() {
        _ if diff.hunks().is_empty() => true,
        Sides::Changed { old, new } => old != new,
        Sides::Deleted(_) => true,
        Sides::Added(_) => false,
    })
}

/// Returns the part of `line` before anything that looks like a comment in a common language. Quoting a
/// comment does not prove a fix. Removing too much is safe, because the only effect is that a finding stays
/// open. The file's `path` decides whether a leading `#` starts a comment.
fn before_comment<'a>(path: &RepoPath, line: &'a str) -> &'a str {
    let is_preprocessed = path
        .lowercase_name()
        .rsplit_once('.')
        .is_some_and(|(_, extension)| PREPROCESSOR_EXTENSIONS.split(' ').any(|it| it == extension));
    let line = line.trim_start();
    if ["* ", "-- ", "; "].iter().any(|mark| line.starts_with(mark)) {
        return "";
    }
    let is_directive = (is_preprocessed && line.starts_with('#'))
        || ["#[", "#!", "#include", "#define", "#pragma"].iter().any(|it| line.starts_with(it));
    let from = usize::from(is_directive);
    let comment = ["#", "//", "/*", "<!--"].iter().filter_map(|mark| line[from..].find(mark)).min();
    comment.map_or(line, |at| &line[..from + at])
}

/// For the fuzzers: panics if `evidence` could prove a fix by quoting `line` after that was made a comment.
#[cfg(feature = "fuzzing")]
pub fn quoted_line(path: &RepoPath, evidence: &str, line: &str) {
    let evidence = Evidence::new(evidence);
    let parts = Vec::from_iter(evidence.spans());
    _ = evidence.quotes(path, line, &parts);
    assert!(!evidence.quotes(path, &format!("// {line}"), &parts));
}

/// Returns the edits that add or remove more than blank lines.
pub(super) fn code_edits(file: &PushedFile) -> impl Iterator<Item = &Edit> {
    file.edits.iter().filter(|(removed, added)| {
        file.old[removed.clone()]
            .iter()
            .chain(&file.new[added.clone()])
            .any(|line| !line.trim().is_empty())
    })
}

//! Chooses which open findings from earlier reviews a verifier checks again, and applies the verifier's
//! verdicts.

use std::collections::HashMap;

use super::{
    earlier::EarlierFindings,
    entry::Status,
    follow::FollowedFinding,
    head::CurrentChange,
    push::{Push, PushedFile, Pushes, without_space},
};
use crate::{
    change::{FileDiff, RepoPath, Side, Sides, line_diff::Edit},
    finding::{Finding, Findings, Fix, Fixed, Place, Tracking, Verification, Withheld},
    notes::Notes,
};

/// The maximum number of extra verifier calls, per push, for findings whose own code was not edited.
const MAX_CALLS_FOR_UNCHANGED: usize = 4;
/// A verifier proves a fix by quoting an edited line in its evidence. A line of at least this length counts
/// as quoted wherever it appears in the evidence. A shorter line must be between backticks, because it could
/// appear in prose by chance.
const MIN_QUOTED_CHARS: usize = 8;
/// The maximum number of edits that are stored as the fix of one finding, out of those that the verifier
/// quoted. A later change to any of them reopens the finding.
const MAX_WATCHED_EDITS: usize = 8;
/// In files with these extensions, a `#` at the start of a line begins a preprocessor directive, and not a
/// comment.
const PREPROCESSOR_EXTENSIONS: &str = "c cc cpp cs cu cxx glsl h hh hlsl hpp hxx inl m mm swift";

/// The settings for checking earlier findings again.
#[derive(Clone, Copy)]
pub(crate) struct RecheckOptions {
    /// Whether every finding that blocks a merge is checked, regardless of what the push edited.
    pub(crate) checks_all: bool,
    /// Whether a verifier may end a finding by showing that it was wrong. Otherwise a verifier can end a
    /// finding only by showing that it was fixed.
    pub(crate) may_refute: bool,
    /// How many findings one verifier is given.
    pub(crate) batch_size: usize,
}

/// An open finding to ask a verifier about, with the context that the verifier needs.
#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    pub(crate) finding: &'a Finding,
    followed: &'a FollowedFinding<'a>,
}

/// A verifier's verdict on a finding, and the verifier's description of what it checked.
pub(crate) type Answer = (Verification, Option<String>);

impl<'a> Question<'a> {
    /// Returns whether the finding's code was edited, or the finding had ended and is being reopened.
    pub(crate) fn is_edited(&self) -> bool {
        self.followed.is_edited() || self.followed.entry.status != Status::Open
    }

    /// Returns the finding as it was when it was last seen.
    pub(crate) fn before(&self) -> &'a Finding {
        &self.followed.entry.finding
    }

    /// Returns the finding's lines at the head and the lines around them, if its location is known.
    pub(crate) fn now(&self) -> Option<&'a str> {
        self.followed.excerpt.as_deref()
    }

    /// Returns the number of lines between the finding and the nearest edit in its file, or `None` if the
    /// file was not edited. An edit to the file as a whole, such as a rename, counts as being at line 0.
    fn distance(&self) -> Option<usize> {
        let file = self.followed.push.as_ref()?.file(&self.before().path)?;
        let line = self.finding.line.unwrap_or(0) as usize;
        let edits = code_edits(file)
            .map(|(_, added)| added.start.abs_diff(line).min(added.end.abs_diff(line)));
        edits.min().or(has_file_level_edit(file).then_some(line))
    }

    /// Returns whether any file of the change was edited since the finding was last seen.
    fn has_an_edit_anywhere(&self) -> bool {
        let mut files = self.followed.push.iter().flat_map(|push| push.own_files());
        files.any(|file| code_edits(file).next().is_some() || has_file_level_edit(file))
    }
}

impl FollowedFinding<'_> {
    /// Returns the edits since the finding was first reported. If those are not available, returns the
    /// edits since the finding was last seen.
    fn edits_since_first_report(&self) -> Option<&Push> {
        self.since_raised.get().or(self.push.as_ref()).map(|push| &**push)
    }
}

/// Chooses which of the `open` findings to check again, and divides them into batches of one verifier call
/// each. `open` contains the earlier findings that nobody has reported again in this run. A finding whose
/// code was edited is always chosen. Other findings are chosen by their distance from an edit, up to a
/// limit.
pub(crate) async fn batches<'a>(
    earlier: &'a EarlierFindings<'a>,
    open: &'a [Finding],
    head: &CurrentChange<'_>,
    options: RecheckOptions,
) -> Vec<Vec<Question<'a>>> {
    let triage = earlier.triage;
    let (mut needed, mut nearby) = (Vec::new(), Vec::new());
    // Skip findings from checks (rules that need no model), because rerunning the check shows whether they
    // are fixed. Skip findings in excluded files, because their code must not be sent to a model.
    for finding in
        open.iter().filter(|it| !triage.is_from_a_check(it) && !head.excluded.matches(&it.path))
    {
        let Some(followed) = earlier.get(&finding.id) else { continue };
        let (question, blocks) = (Question { finding, followed }, triage.threshold.blocks(finding));
        let distance = question.distance();
        if question.is_edited() || (options.checks_all && blocks) {
            needed.push(question);
        } else if distance.is_some() || (blocks && question.has_an_edit_anywhere()) {
            nearby.push(((!blocks, distance.unwrap_or(usize::MAX)), question));
        }
    }
    nearby.sort_by_key(|(rank, _)| *rank);
    let mut batches = Vec::new();
    add_to_batches(&mut batches, needed, options.batch_size, usize::MAX);
    let limit = batches.len() + MAX_CALLS_FOR_UNCHANGED;
    add_to_batches(
        &mut batches,
        nearby.into_iter().map(|(_, question)| question),
        options.batch_size,
        limit,
    );
    let asked = Vec::from_iter(batches.iter().flatten().map(|question| question.followed));
    let mut pushes = Pushes::new(asked.iter().map(|followed| followed.entry));
    for FollowedFinding { entry, since_raised, .. } in asked {
        if entry.raised_at != entry.seen_at
            && let Some(push) = pushes.since(entry.raised_at.as_ref(), head).await
        {
            since_raised.get_or_init(|| push);
        }
    }
    batches
}

/// Adds `questions` to batches of at most `size` findings. All findings in a batch must have been last seen
/// at the same revision. Once there are `limit` batches, a question that needs a new batch is dropped.
fn add_to_batches<'a>(
    batches: &mut Vec<Vec<Question<'a>>>,
    questions: impl IntoIterator<Item = Question<'a>>,
    size: usize,
    limit: usize,
) {
    for question in questions {
        let has_same_revision = |batch: &&mut Vec<Question<'_>>| {
            batch[0].followed.entry.seen_at == question.followed.entry.seen_at
        };
        let is_full = batches.len() >= limit;
        match batches.iter_mut().rfind(has_same_revision).filter(|batch| batch.len() < size) {
            Some(batch) => batch.push(question),
            None if is_full => {}
            None => batches.push(vec![question]),
        }
    }
}

/// Returns the diffs of the files that were edited since the findings of `batch` were first reported. Diffs
/// of the findings' own files come first, followed by diffs of the files that the latest push touched, and
/// then the rest.
pub(crate) fn edits<'a>(batch: &[Question<'a>]) -> Vec<&'a FileDiff> {
    let is_own = |file: &PushedFile| {
        batch.iter().any(|it| it.finding.path == file.path || it.before().path == file.path)
    };
    let last = batch.first().and_then(|question| question.followed.push.as_ref());
    let pushes = batch.iter().filter_map(|question| question.followed.edits_since_first_report());
    let mut files = Vec::from_iter(
        pushes.flat_map(|push| &push.files).filter(|it| it.is_reviewed || is_own(it)),
    );
    files.sort_by_key(|file| (!is_own(file), last.and_then(|it| it.file(&file.path)).is_none()));
    let mut diffs = Vec::new();
    for diff in files.into_iter().filter_map(|file| file.diff.as_ref()) {
        diffs.extend(Some(diff).filter(|diff| !diffs.contains(diff)));
    }
    diffs
}

/// Applies the verifiers' `answers`, which are keyed by finding id, to the `open` findings. A finding
/// without an answer stays open.
pub(crate) fn apply(
    earlier: &EarlierFindings<'_>,
    open: Vec<Finding>,
    mut answers: HashMap<String, Answer>,
    options: RecheckOptions,
) -> (Findings, Notes) {
    let (mut sorted, mut notes) = (Findings::default(), Notes::default());
    for finding in open {
        let Some(((verdict, checked), followed)) =
            answers.remove(&finding.id).zip(earlier.get(&finding.id))
        else {
            sorted.findings.push(finding);
            continue;
        };
        let finding = Finding { tracking: followed.finding.tracking, ..finding };
        let evidence = match verdict {
            Verification::Refuted { evidence } => evidence,
            upheld => {
                sorted.findings.push(finding.upheld(checked, upheld.missing()));
                continue;
            }
        };
        // If the finding's own code is unchanged, the verifier must quote the edit that fixed it. Without
        // this rule, every push would be another chance for a verifier to end the finding by mistake.
        let pushes = followed.since_raised.get().into_iter().chain(&followed.push);
        let mut quoted = Vec::from_iter(pushes.flat_map(|push| quoted_edits(push, &evidence)));
        if !quoted.is_empty() || followed.is_edited() {
            quoted.sort_by_key(|(fix, _)| fix.is_none());
            let fix = quoted.first().and_then(|(fix, _)| fix.clone());
            let own = Place { code: None, ..finding.place() };
            let own = if own.side == Side::Old {
                Place { line: None, end_line: None, ..own }
            } else {
                own
            };
            let mut watched = vec![own];
            for (_, place) in quoted {
                let is_wanted = watched.len() <= MAX_WATCHED_EDITS && !watched.contains(&place);
                watched.extend(is_wanted.then_some(place));
            }
            let finding = Finding { tracking: Tracking::Exact, ..followed.entry.finding.clone() };
            sorted.fixed.push(Fixed { finding, fix, evidence: Some(evidence), watched });
        } else if options.may_refute {
            sorted.withheld.push(Withheld::refuted(finding, &evidence));
        } else {
            let place = finding.location();
            notes.warnings.push(format!("a verifier took {place} for fixed, but quoted no code that is new since the finding"));
            sorted.findings.push(finding);
        }
    }
    (sorted, notes)
}

/// Finds the edits in `push` that `evidence` quotes. Returns a pair for each edit. The first item is the
/// quoted line, or `None` unless the edit added that line. The second item is the edit's location.
fn quoted_edits(push: &Push, evidence: &str) -> Vec<(Option<Fix>, Place)> {
    let all = without_space(evidence);
    let spans = Vec::from_iter(all.split('`').skip(1).step_by(2));
    let is_quoted = |code: &str, new_parts: &[&str]| {
        let line = without_space(code);
        line.chars().any(char::is_alphanumeric)
            && ((line.len() >= MIN_QUOTED_CHARS && all.contains(&line))
                || spans.contains(&&*line)
                || new_parts.iter().any(|part| line.contains(part)))
    };
    // The verifier may quote only part of a line. Part of an added line proves an edit only if the old file
    // did not contain that text, and part of a removed line only if the new file does not.
    let parts_not_in = |lines: &[String]| {
        let text = String::from_iter(lines.iter().map(|line| without_space(line) + "\n"));
        let parts = spans.iter().copied().filter(|span| span.len() >= MIN_QUOTED_CHARS);
        Vec::from_iter(parts.filter(|part| !text.contains(part)))
    };
    let mut quoted = Vec::new();
    for file in &push.files {
        let Some(diff) = &file.diff else { continue };
        let place = |[line, end_line]: [Option<u32>; 2]| Place {
            path: file.path.clone(),
            line,
            end_line,
            side: Side::New,
            inline: false,
            code: None,
        };
        let is_named = |path: &RepoPath| spans.contains(&&*without_space(&path.to_string()));
        if has_file_level_edit(file) && diff.entries().any(|entry| is_named(&entry.path)) {
            quoted.push((None, place([None; 2])));
        }
        let name = file.path.lowercase_name();
        let is_preprocessed = name.rsplit_once('.').is_some_and(|(_, extension)| {
            PREPROCESSOR_EXTENSIONS.split(' ').any(|it| it == extension)
        });
        let is_quoted =
            |line: &str, parts: &[&str]| is_quoted(before_comment(line, is_preprocessed), parts);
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
            quoted.push((fix.map(|code| Fix::new(file.path.clone(), code)), place(lines)));
        }
    }
    quoted
}

/// Returns whether the push changed `file` in a way that has no lines to quote: it renamed or deleted the
/// file, changed its mode, or touched an empty or binary file. A verifier cites such an edit by the file's
/// path.
fn has_file_level_edit(file: &PushedFile) -> bool {
    file.diff.as_ref().is_some_and(|diff| match diff.sides() {
        _ if diff.hunks().is_empty() => true,
        Sides::Changed { old, new } => old != new,
        Sides::Deleted(_) => true,
        Sides::Added(_) => false,
    })
}

/// Returns the part of `line` before anything that looks like a comment in a common language. Quoting a
/// comment does not prove a fix. Removing too much is safe, because the only effect is that a finding stays
/// open. `is_preprocessed` is true for languages such as C, where a leading `#` does not start a comment.
fn before_comment(line: &str, is_preprocessed: bool) -> &str {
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

/// Returns the edits that add or remove more than blank lines.
fn code_edits(file: &PushedFile) -> impl Iterator<Item = &Edit> {
    file.edits.iter().filter(|(removed, added)| {
        file.old[removed.clone()]
            .iter()
            .chain(&file.new[added.clone()])
            .any(|line| !line.trim().is_empty())
    })
}

//! Chooses the open findings that a verifier looks at again, and applies its verdicts.

use std::collections::HashMap;

use super::{
    earlier::EarlierFindings,
    entry::Status,
    follow::Followed,
    head::CurrentChange,
    push::{Push, PushedFile, Pushes, without_space},
};
use crate::{
    change::{FileDiff, RepoPath, Side, Sides, line_diff::Edit},
    finding::{Finding, Findings, Fix, Fixed, Place, Tracking, Verification, Withheld},
    notes::Notes,
};

/// The most calls that one push spends on findings whose own code it has not edited.
const MAX_CALLS_FOR_UNCHANGED: usize = 4;
/// A shorter line counts as quoted only between backticks, because it could turn up in prose by chance.
const FEWEST_QUOTED_CHARS: usize = 8;
/// The most quoted edits that are watched for one fix.
const MAX_WATCHED_EDITS: usize = 8;
/// In files with these extensions, a `#` starts a directive and never a comment.
const PREPROCESSED: &str = "c cc cpp cs cu cxx glsl h hh hlsl hpp hxx inl m mm swift";

/// How far a run goes in checking the earlier findings.
#[derive(Clone, Copy)]
pub(crate) struct RecheckOptions {
    /// Whether every finding that blocks a merge is checked, whatever the push has edited.
    pub(crate) checks_all: bool,
    /// Whether a verifier may end a finding as wrong, and not only as fixed.
    pub(crate) may_refute: bool,
    /// How many findings one verifier is given.
    pub(crate) batch_size: usize,
}

/// An open finding, with what a verifier needs to judge it.
#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    pub(crate) finding: &'a Finding,
    followed: &'a Followed<'a>,
}

/// A verifier's verdict, and what it says that it checked.
pub(crate) type Answer = (Verification, Option<String>);

impl<'a> Question<'a> {
    pub(crate) fn is_edited(&self) -> bool {
        self.followed.is_edited() || self.followed.entry.status != Status::Open
    }

    /// Returns the finding as it was when it was last seen.
    pub(crate) fn before(&self) -> &'a Finding {
        &self.followed.entry.finding
    }

    /// Returns its lines at the head with those around them, if they are known.
    pub(crate) fn now(&self) -> Option<&'a str> {
        self.followed.excerpt.as_deref()
    }

    /// Returns how many lines lie between the finding and the nearest edit in its file.
    fn distance(&self) -> Option<usize> {
        let file = self.followed.push.as_ref()?.file(&self.before().path)?;
        let line = self.finding.line.unwrap_or(0) as usize;
        let edits = code_edits(file)
            .map(|(_, added)| added.start.abs_diff(line).min(added.end.abs_diff(line)));
        edits.min().or(is_fixable_by_name(file).then_some(line))
    }

    fn has_an_edit_anywhere(&self) -> bool {
        let mut files = self.followed.push.iter().flat_map(|push| push.own_files());
        files.any(|file| code_edits(file).next().is_some() || is_fixable_by_name(file))
    }
}

impl Followed<'_> {
    /// Returns the push since the finding was first reported, or failing that, since it was last seen.
    fn longest_push(&self) -> Option<&Push> {
        self.since_raised.get().or(self.push.as_ref()).map(|push| &**push)
    }
}

/// Divides the earlier findings that nobody has reported again among verifiers. A finding whose code
/// was edited always gets one.
pub(crate) async fn batches<'a>(
    earlier: &'a EarlierFindings<'a>,
    open: &'a [Finding],
    head: &CurrentChange<'_>,
    effort: RecheckOptions,
) -> Vec<Vec<Question<'a>>> {
    let triage = earlier.triage;
    let (mut needed, mut nearby) = (Vec::new(), Vec::new());
    // A check decides its own findings, and excluded code is shown to no model.
    for finding in
        open.iter().filter(|it| !triage.is_from_a_check(it) && !head.excluded.matches(&it.path))
    {
        let Some(followed) = earlier.get(&finding.id) else { continue };
        let (question, blocks) = (Question { finding, followed }, triage.threshold.blocks(finding));
        let distance = question.distance();
        if question.is_edited() || (effort.checks_all && blocks) {
            needed.push(question);
        } else if distance.is_some() || (blocks && question.has_an_edit_anywhere()) {
            nearby.push(((!blocks, distance.unwrap_or(usize::MAX)), question));
        }
    }
    nearby.sort_by_key(|(rank, _)| *rank);
    let mut batches = Vec::new();
    add_to_batches(&mut batches, needed, effort.batch_size, usize::MAX);
    let limit = batches.len() + MAX_CALLS_FOR_UNCHANGED;
    add_to_batches(
        &mut batches,
        nearby.into_iter().map(|(_, question)| question),
        effort.batch_size,
        limit,
    );
    let asked = Vec::from_iter(batches.iter().flatten().map(|question| question.followed));
    let mut pushes = Pushes::new(asked.iter().map(|followed| followed.entry));
    for Followed { entry, since_raised, .. } in asked {
        if entry.raised_at != entry.seen_at
            && let Some(push) = pushes.since(entry.raised_at.as_ref(), head).await
        {
            since_raised.get_or_init(|| push);
        }
    }
    batches
}

/// The findings of one batch were last seen at the same revision.
fn add_to_batches<'a>(
    batches: &mut Vec<Vec<Question<'a>>>,
    questions: impl IntoIterator<Item = Question<'a>>,
    size: usize,
    limit: usize,
) {
    for question in questions {
        let is_alike = |batch: &&mut Vec<Question<'_>>| {
            batch[0].followed.entry.seen_at == question.followed.entry.seen_at
        };
        let is_full = batches.len() >= limit;
        match batches.iter_mut().rfind(is_alike).filter(|batch| batch.len() < size) {
            Some(batch) => batch.push(question),
            None if is_full => {}
            None => batches.push(vec![question]),
        }
    }
}

/// Returns the edits since the findings of `batch` were first reported. Those in the findings' own
/// files come first, and then those in the files of the last push.
pub(crate) fn edits<'a>(batch: &[Question<'a>]) -> Vec<&'a FileDiff> {
    let is_own = |file: &PushedFile| {
        batch.iter().any(|it| it.finding.path == file.path || it.before().path == file.path)
    };
    let last = batch.first().and_then(|question| question.followed.push.as_ref());
    let pushes = batch.iter().filter_map(|question| question.followed.longest_push());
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

/// Applies the verifiers' `answers`, which are by id, to the `open` findings. One without an answer
/// stays open.
pub(crate) fn apply(
    earlier: &EarlierFindings<'_>,
    open: Vec<Finding>,
    mut answers: HashMap<String, Answer>,
    effort: RecheckOptions,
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
        // Where the finding's own code is unchanged, the verifier has to quote the edit that fixed it.
        // Otherwise every push would be a new chance for a verifier to err.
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
        } else if effort.may_refute {
            sorted.withheld.push(Withheld::refuted(finding, &evidence));
        } else {
            let place = finding.location();
            notes.warnings.push(format!("a verifier took {place} for fixed, but quoted no code that is new since the finding"));
            sorted.findings.push(finding);
        }
    }
    (sorted, notes)
}

/// Finds the edits of `push` that `evidence` quotes. Returns the place of each, and the quoted line if
/// it was added.
fn quoted_edits(push: &Push, evidence: &str) -> Vec<(Option<Fix>, Place)> {
    let all = without_space(evidence);
    let spans = Vec::from_iter(all.split('`').skip(1).step_by(2));
    let is_quoted = |code: &str, new_parts: &[&str]| {
        let line = without_space(code);
        line.chars().any(char::is_alphanumeric)
            && ((line.len() >= FEWEST_QUOTED_CHARS && all.contains(&line))
                || spans.contains(&&*line)
                || new_parts.iter().any(|part| line.contains(part)))
    };
    // A quote of a part of a line shows an edit only if the other side of the file lacks that part.
    let parts_not_in = |lines: &[String]| {
        let text = String::from_iter(lines.iter().map(|line| without_space(line) + "\n"));
        let parts = spans.iter().copied().filter(|span| span.len() >= FEWEST_QUOTED_CHARS);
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
        if is_fixable_by_name(file) && diff.entries().any(|entry| is_named(&entry.path)) {
            quoted.push((None, place([None; 2])));
        }
        let name = file.path.lowercase_name();
        let is_preprocessed = name
            .rsplit_once('.')
            .is_some_and(|(_, extension)| PREPROCESSED.split(' ').any(|it| it == extension));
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
            // The place of a deletion is the two lines that now meet.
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

/// Returns whether the push has done something to `file` that no line shows. It has renamed or deleted
/// it, changed its mode, or touched a file that is empty or binary.
fn is_fixable_by_name(file: &PushedFile) -> bool {
    file.diff.as_ref().is_some_and(|diff| match diff.sides() {
        _ if diff.hunks().is_empty() => true,
        Sides::Changed { old, new } => old != new,
        Sides::Deleted(_) => true,
        Sides::Added(_) => false,
    })
}

/// Returns `line` without what may be a comment in a common language. Cutting too much only leaves a
/// finding open.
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

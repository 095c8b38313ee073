//! Chooses the open findings that a verifier looks at again, and applies its verdicts.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::{
    earlier::Earlier,
    entry::Status,
    follow::{Code, Followed},
    head::{Head, Revision},
    push::{Push, PushedFile, without_space},
};
use crate::{
    change::{FileDiff, Side, line_diff::Edit},
    finding::{Finding, Findings, Fix, Fixed, Place, Tracking, Verification, Withheld},
    notes::Notes,
};

/// The most calls that one push spends on findings whose own code it has not edited.
const MAX_CALLS_FOR_UNCHANGED: usize = 4;
/// A shorter line counts as quoted only between backticks, because it could turn up in prose by chance.
const FEWEST_QUOTED_CHARS: usize = 8;

/// How far a run goes in checking the earlier findings.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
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
        self.followed.code == Code::Edited || self.followed.entry.status != Status::Open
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
        code_edits(file)
            .map(|(_, added)| added.start.abs_diff(line).min(added.end.abs_diff(line)))
            .min()
    }

    fn has_new_code_anywhere(&self) -> bool {
        let mut files = self.followed.push.iter().flat_map(|push| &push.files);
        files.any(|file| code_edits(file).next().is_some())
    }
}

/// Divides the earlier findings that nobody has reported again among verifiers. A finding whose code
/// was edited always gets one.
pub(crate) fn batches<'a>(
    earlier: &'a Earlier<'a>,
    open: &'a [Finding],
    head: &Head<'_>,
    effort: Effort,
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
        } else if distance.is_some() || (blocks && question.has_new_code_anywhere()) {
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
    batches
}

/// The findings of one batch were last seen at the same revision, so that one diff serves them all.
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

/// Returns the edits that a verifier of `batch` is shown. Those in the findings' own files come first.
pub(crate) fn edits<'a>(batch: &[Question<'a>]) -> Vec<&'a FileDiff> {
    let is_own = |file: &PushedFile| {
        batch.iter().any(|it| it.finding.path == file.path || it.before().path == file.path)
    };
    let push = batch.first().and_then(|question| question.followed.push.as_ref());
    let mut files = Vec::from_iter(
        push.iter().flat_map(|push| &push.files).filter(|it| it.is_reviewed || is_own(it)),
    );
    files.sort_by_key(|file| !is_own(file));
    files
        .into_iter()
        .filter_map(|file| file.diff.as_ref())
        .filter(|it| !it.hunks().is_empty())
        .collect()
}

/// Applies the verifiers' `answers`, which are by id, to the `open` findings. One without an answer
/// stays open.
pub(crate) async fn apply(
    earlier: &Earlier<'_>,
    open: Vec<Finding>,
    mut answers: HashMap<String, Answer>,
    head: &Head<'_>,
    effort: Effort,
) -> (Findings, Notes) {
    let (mut sorted, mut notes, mut pushes) =
        (Findings::default(), Notes::default(), HashMap::new());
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
        let since_raised = push_since(followed.entry.raised_at.as_ref(), head, &mut pushes).await;
        let quoted =
            since_raised.iter().chain(&followed.push).find_map(|push| quoted_edit(push, &evidence));
        if quoted.is_some() || followed.code == Code::Edited {
            let (fix, place) = quoted.unzip();
            let own = Place { code: None, ..finding.place() };
            let own = if own.side == Side::Old {
                Place { line: None, end_line: None, ..own }
            } else {
                own
            };
            let watched = [own].into_iter().chain(place).collect();
            let finding = Finding { tracking: Tracking::Exact, ..followed.entry.finding.clone() };
            sorted.fixed.push(Fixed {
                finding,
                fix: fix.flatten(),
                evidence: Some(evidence),
                watched,
            });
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

async fn push_since<'a>(
    revision: Option<&'a Revision>,
    head: &Head<'_>,
    pushes: &mut HashMap<&'a Revision, Option<Arc<Push>>>,
) -> Option<Arc<Push>> {
    let revision = revision?;
    if !pushes.contains_key(revision) {
        let push = Push::since(head.revisit(revision)?, head, &BTreeSet::new()).await;
        pushes.insert(revision, push.ok().map(Arc::new));
    }
    pushes.get(revision)?.clone()
}

/// Finds a line of code that `push` adds or removes, and that `evidence` quotes. Returns the line if it
/// was added, and the place of its edit.
fn quoted_edit(push: &Push, evidence: &str) -> Option<(Option<Fix>, Place)> {
    let all = without_space(evidence);
    let spans = Vec::from_iter(all.split('`').skip(1).step_by(2));
    let is_quoted = |line: &&String, other_side: &[String]| {
        let line = without_space(before_comment(line));
        let is_new_part = |span: &str| {
            span.len() >= FEWEST_QUOTED_CHARS
                && line.contains(span)
                && !other_side.iter().any(|it| without_space(it).contains(span))
        };
        line.chars().any(char::is_alphanumeric)
            && ((line.len() >= FEWEST_QUOTED_CHARS && all.contains(&line))
                || spans.iter().any(|span| *span == line || is_new_part(span)))
    };
    let edits = push.files.iter().flat_map(|file| code_edits(file).map(move |edit| (file, edit)));
    let quoted = edits.filter_map(|(file, (removed, added))| {
        let fix = file.new[added.clone()].iter().find(|line| is_quoted(line, &file.old));
        fix.or_else(|| file.old[removed.clone()].iter().find(|line| is_quoted(line, &file.new)))?;
        // The place of a deletion is the two lines that now meet.
        let (first, last) = if added.is_empty() {
            (added.start.max(1), added.start + 1)
        } else {
            (added.start + 1, added.end)
        };
        let [line, end_line] = [first, last]
            .map(|line| Some(line.min(file.new.len()) as u32).filter(|&line| line > 0));
        let place = Place {
            path: file.path.clone(),
            line,
            end_line,
            side: Side::New,
            inline: false,
            code: None,
        };
        Some((fix.map(|code| Fix::new(file.path.clone(), code)), place))
    });
    quoted.min_by_key(|(fix, _)| fix.is_none())
}

/// Returns `line` without what may be a comment in a common language. Cutting too much only leaves a
/// finding open.
fn before_comment(line: &str) -> &str {
    let line = line.trim_start();
    if ["* ", "-- ", "; "].iter().any(|mark| line.starts_with(mark)) {
        return "";
    }
    let from = usize::from(["#[", "#include", "#define"].iter().any(|it| line.starts_with(it)));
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

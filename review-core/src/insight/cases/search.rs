//! Chooses the regressions of a backtest from a history.

use std::collections::{HashMap, HashSet};

use super::{
    Case, CommitReader, Kind, LoggedCommit,
    edits::{ChangedFile, Edits, LineHash},
    log::{Log, Position},
    mentions::{self, Claim, Reference},
    ordinary::OrdinaryCommits,
};
use crate::{change::RepoPath, secrets, snapshot::SourceError, text};

/// A commit that changes more lines than this is never a case, because one such review could cost as much as
/// all the others.
const MAX_LINES: usize = 2000;
/// The lines of a bug fix are blamed only if it changes at most this many lines. A larger fix also rewrites
/// lines that had no bug.
const MAX_BLAMED_FIX_LINES: usize = 100;
/// The number of bug fixes that are blamed, at most, for each regression that is wanted.
const BLAMED_FIXES_PER_CASE: usize = 20;
/// The length to which a case's subject and its evidence are cut.
const MAX_TEXT_CHARS: usize = 200;

/// The options of [`find`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Search {
    /// The number of regressions to look for. Default: 20.
    pub limit: usize,
    /// If set, only commits from this time on become cases. It is in seconds since the Unix epoch.
    pub since: Option<i64>,
    /// The project's `OWNER/NAME` on its forge, if known. It tells links to the project's own pull requests
    /// from links to those of other projects.
    pub project: Option<String>,
}

impl Default for Search {
    fn default() -> Self {
        Self { limit: 20, since: None, project: None }
    }
}

/// A commit that a later commit accuses of a bug.
struct Accusation {
    kind: Kind,
    culprit: Position,
    fix: Position,
    evidence: String,
}

/// The state of one search for regressions.
struct Finder<'a> {
    log: &'a Log<'a>,
    search: &'a Search,
    edits: Edits<'a>,
    /// The regressions that were chosen so far, each with its number of changed lines.
    chosen: Vec<(Accusation, usize)>,
}

/// Returns up to `search.limit` regressions in `commits`, each followed by an ordinary commit of a similar
/// size. The same history always gives the same cases.
///
/// The regressions are taken from these groups, in this order, and within a group by the newest fix:
///
/// 1. Commits that a later message names as the cause of a bug, or reverts because of a bug.
/// 2. Commits that were reverted for a reason that the message does not give.
/// 3. Commits that wrote a line which a small bug fix removed.
///
/// A commit is left out if it changes more than 100 files or 2,000 lines, if it or its fix changes only
/// tests, comments and prose, or if it was fixed in its own pull request.
pub fn find(
    commits: &[LoggedCommit],
    reader: &dyn CommitReader,
    search: &Search,
) -> Result<Vec<Case>, SourceError> {
    let log = &Log::new(commits);
    let (accusations, mut suspects) = read_messages(log, search.project.as_deref());
    let mut finder = Finder { log, search, edits: Edits::new(log, reader), chosen: Vec::new() };
    for accusation in accusations {
        finder.consider(accusation)?;
    }
    let fixes = log.with_message(mentions::is_bug_fix);
    // A fix that names its cause has already been considered.
    let unexplained = fixes.iter().filter(|fix| !suspects.fixes.contains(fix));
    for &fix in unexplained.take(search.limit.saturating_mul(BLAMED_FIXES_PER_CASE)) {
        if let Some(accusation) = finder.blame(fix)? {
            finder.consider(accusation)?;
        }
    }

    let Finder { mut edits, chosen, .. } = finder;
    suspects.commits.extend(chosen.iter().flat_map(|(it, _)| [it.culprit, it.fix]));
    let excluded = suspects.commits.union(&suspects.fixes).map(|&it| log.landing(it)).collect();
    let mut ordinary = OrdinaryCommits::new(log, &excluded, search.since);
    let mut cases = Vec::new();
    for (Accusation { kind, culprit, fix, evidence }, lines) in chosen {
        let fix = Some(log.get(fix).id.clone());
        cases.push(Case { fix, evidence: one_line(&evidence), ..case(log, kind, culprit) });
        if let Some(position) = ordinary.take_similar(&mut edits, culprit, lines, MAX_LINES)? {
            let paired_with = Some(log.get(culprit).id.clone());
            cases.push(Case { paired_with, ..case(log, Kind::Ordinary, position) });
        }
    }
    Ok(cases)
}

/// The commits that cannot be ordinary commits because of what the messages say.
#[derive(Default)]
struct Suspects {
    /// The commits that a later message mentions in any way. A mention that is not understood may still be
    /// an accusation.
    commits: HashSet<Position>,
    /// The commits that accuse or revert another commit.
    fixes: HashSet<Position>,
}

/// Returns the accusations in the messages of `log`, with the most reliable ones first.
fn read_messages(log: &Log<'_>, project: Option<&str>) -> (Vec<Accusation>, Suspects) {
    let messages = log.positions().map(|fix| (fix, &log.get(fix).message));
    let all = Vec::from_iter(
        messages.flat_map(|(fix, message)| mentions::mentions(message).map(move |it| (fix, it))),
    );
    let projects = [project, linked_project(log, all.iter().map(|(_, it)| &it.reference))];
    let (mut accusations, mut suspects) = (Vec::new(), Suspects::default());
    let mut reverted = HashSet::new();
    for (fix, mention) in &all {
        if let Reference::Request { project: Some(named), .. } = mention.reference
            && !projects.iter().flatten().any(|own| own.eq_ignore_ascii_case(named))
        {
            continue;
        }
        let Some(culprit) = log.resolve(&mention.reference).filter(|it| it > fix) else { continue };
        suspects.commits.insert(culprit);
        let message = &log.get(*fix).message;
        let Some(claim) = mention.claim(mentions::is_bug_fix(message)) else { continue };
        suspects.fixes.insert(*fix);
        let (kind, is_explained) = match claim {
            Claim::Cause if mentions::is_cosmetic(message) => continue,
            Claim::Cause => (Kind::Named, true),
            Claim::Revert => {
                reverted.insert(culprit);
                let blames_a_bug = mentions::revert_blames_a_bug(message);
                // Reverting a revert restores a commit, so neither of the two shows a bug.
                let restores =
                    reverted.contains(fix) || mentions::is_revert(&log.get(culprit).message);
                let was_planned = || mentions::is_temporary(&log.get(culprit).message);
                if restores || !blames_a_bug.unwrap_or_else(|| !was_planned()) {
                    continue;
                }
                (Kind::Reverted, blames_a_bug.is_some())
            }
        };
        let accusation = Accusation { kind, culprit, fix: *fix, evidence: mention.sentence() };
        accusations.push((!is_explained, accusation));
    }
    accusations.sort_by_key(|(is_unexplained, _)| *is_unexplained);
    (accusations.into_iter().map(|(_, accusation)| accusation).collect(), suspects)
}

/// Returns the `OWNER/NAME` under which the messages most often link to commits of this history.
fn linked_project<'a>(
    log: &Log<'_>,
    references: impl Iterator<Item = &'a Reference<'a>>,
) -> Option<&'a str> {
    let mut counts = HashMap::<&str, usize>::new();
    for reference in references {
        if let Reference::Commit { project: Some(project), .. } = reference
            && log.resolve(reference).is_some()
        {
            *counts.entry(project).or_default() += 1;
        }
    }
    counts.into_iter().max_by_key(|&(project, count)| (count, project)).map(|(project, _)| project)
}

impl Finder<'_> {
    fn is_done(&self) -> bool {
        self.chosen.len() >= self.search.limit
    }

    fn is_too_old(&self, commit: Position) -> bool {
        self.search.since.is_some_and(|since| self.log.get(commit).time < since)
    }

    /// Chooses the accused commit as a regression, if more are needed and it makes a fair case.
    fn consider(&mut self, accusation: Accusation) -> Result<(), SourceError> {
        let Accusation { kind, culprit, fix, .. } = accusation;
        let log = self.log;
        let overlaps = |(chosen, _): &(Accusation, _)| {
            chosen.culprit == log.landing(culprit)
                || [chosen.culprit, log.landing(chosen.culprit)].contains(&culprit)
        };
        if self.is_done()
            || self.is_too_old(culprit)
            || self.chosen.iter().any(overlaps)
            || log.landing(culprit) == log.landing(fix)
            || !log.is_ancestor(culprit, fix)
            || (kind == Kind::Blamed && mentions::is_routine(&log.get(culprit).message))
            // A squashed commit may quote a revert that it does not contain.
            || (kind == Kind::Reverted && !self.edits.share_a_file(culprit, fix)?)
        {
            return Ok(());
        }
        let extent = self.edits.extent(culprit)?;
        if let Some(extent) = extent.filter(|it| it.changes_product && it.lines <= MAX_LINES)
            && self.edits.extent(fix)?.is_some_and(|fix| fix.changes_product)
        {
            self.chosen.push((accusation, extent.lines));
        }
        Ok(())
    }

    /// Accuses the newest commit that wrote one of the lines that `fix` removes.
    fn blame(&mut self, fix: Position) -> Result<Option<Accusation>, SourceError> {
        if self.is_done()
            || self.is_too_old(fix)
            || mentions::is_revert(&self.log.get(fix).message)
            || self.edits.extent(fix)?.is_none_or(|extent| extent.lines > MAX_BLAMED_FIX_LINES)
        {
            return Ok(None);
        }
        let files = self.edits.files(fix)?;
        let mut removed = HashMap::<RepoPath, HashSet<LineHash>>::new();
        for (index, lines) in self.edits.lines(fix, ChangedFile::is_product)? {
            let path = files[index].old_path.clone().filter(|_| !lines.removed.is_empty());
            removed.extend(path.map(|path| (path, lines.removed.clone())));
        }
        for older in self.log.positions().skip(fix + 1) {
            if removed.is_empty() || self.is_too_old(older) {
                break;
            }
            if self.log.get(older).is_merge() {
                continue;
            }
            let files = self.edits.files(older)?;
            let is_followed =
                |it: &ChangedFile| it.new_path.as_ref().is_some_and(|it| removed.contains_key(it));
            for (index, lines) in self.edits.lines(older, is_followed)? {
                let ChangedFile { old_path, new_path: Some(new_path), .. } = &files[index] else {
                    continue;
                };
                let wrote_a_line =
                    removed.get(new_path).is_some_and(|it| !it.is_disjoint(&lines.added));
                if !(wrote_a_line || old_path.as_ref() != Some(new_path))
                    || !self.log.is_ancestor(older, fix)
                {
                    continue;
                }
                if wrote_a_line {
                    let evidence = self.log.get(fix).subject().into();
                    return Ok(Some(Accusation {
                        kind: Kind::Blamed,
                        culprit: older,
                        fix,
                        evidence,
                    }));
                }
                // The commit renamed the file, so older commits know the lines under the old path.
                let lines = removed.remove(new_path);
                removed.extend(old_path.clone().zip(lines));
            }
        }
        Ok(None)
    }
}

fn case(log: &Log<'_>, kind: Kind, position: Position) -> Case {
    let commit = log.get(position);
    Case { subject: one_line(commit.subject()), ..Case::new(kind, commit.id.clone(), None) }
}

fn one_line(words: &str) -> String {
    text::shorten(&secrets::mask(words), MAX_TEXT_CHARS).into()
}

//! Locates each earlier finding in the head commit, and decides whether its code is unchanged, was edited,
//! or is no longer part of the change.

use std::{
    collections::{HashMap, HashSet, hash_map},
    ops::Range,
    sync::{Arc, OnceLock},
};

use super::{
    entry::{Entry, Status},
    head::{CurrentChange, Revision},
    push::{ChangedLines, Destination, Push, Pushes, edits_at, without_space},
};
use crate::{
    change::{FileDiff, RepoPath, Side, line_diff::Edit},
    finding::{Finding, Grounder, Place, Tracking},
    notes::Notes,
    snapshot::{SourceError, Tree},
    text,
    verdict::Triage,
};

/// A finding that has ended is reopened if its fix is edited or its code comes back. Detecting that takes one
/// diff for each revision at which findings ended, so only this many such revisions are checked.
const MAX_WATCHED_REVISIONS: usize = 8;
/// The maximum number of files that are searched for the code that a finding quotes.
const MAX_SEARCHED_FILES: usize = 25;
/// How many lines a verifier is shown on each side of a finding.
const CONTEXT_LINES: u32 = 15;

/// An earlier finding with its location at the head. Its code is still part of the change, or was removed
/// from the change since the last review.
pub(super) struct FollowedFinding<'a> {
    pub(super) entry: &'a Entry,
    /// The finding, with its line numbers at the head.
    pub(super) finding: Finding,
    pub(super) code: CodeState,
    /// The finding's lines at the head and the lines around them, with line numbers.
    pub(super) excerpt: Option<String>,
    /// The edits that were pushed since the finding was last seen, if they are known.
    pub(super) push: Option<Arc<Push>>,
    /// The edits that were pushed since the finding was first reported. They are loaded only if the finding
    /// goes to a verifier.
    pub(super) since_raised: OnceLock<Arc<Push>>,
}

/// What has happened to a finding's code since the finding was last seen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum CodeState {
    Unchanged,
    /// The code was edited or moved, or may have been, but is still recognisable. A change of white space
    /// counts as an edit.
    Edited,
    /// The code was replaced by other code, or cannot be found.
    Rewritten,
    /// The code is no longer part of the change: it was reverted, deleted or merged into the base. Since
    /// the finding was first reported, no code has been added that could contain the same defect.
    Left,
}

/// Locates findings at the head, and caches the diffs that this needs.
struct Follower<'a> {
    head: &'a CurrentChange<'a>,
    grounder: Grounder<'a>,
    pushes: Pushes<'a>,
    /// The edits that the change had made to a file at an earlier revision, by revision and path.
    changes: HashMap<(&'a Revision, &'a RepoPath), Vec<Edit>>,
    changed_lines: HashMap<(RepoPath, Side), ChangedLines>,
}

/// Locates the findings of `entries` at the head. Returns every finding whose status is `Open` or `Closed`. A
/// finding that has ended (`Fixed` or `Left`) is returned only if it must be reopened.
pub(super) async fn follow<'e>(
    entries: &[&'e Entry],
    head: &CurrentChange<'_>,
    triage: &Triage,
) -> (Vec<FollowedFinding<'e>>, Notes) {
    let mut follower = Follower {
        head,
        grounder: Grounder::new(head.diff, &**head.snapshot, head.packet),
        pushes: Pushes::new(entries.iter().copied()),
        changes: HashMap::new(),
        changed_lines: HashMap::new(),
    };
    let (mut all, revisions) = (Vec::new(), watched_revisions(entries, triage));
    for &entry in entries.iter().rev() {
        if entry.watched_from().is_some_and(|it| !revisions.contains(&it)) {
            continue;
        }
        if let Status::Fixed { at, watched } = &entry.status
            && follower.is_untouched(at, watched).await
        {
            continue;
        }
        let mut finding = entry.finding.clone();
        let push = follower.pushes.since(entry.seen_at.as_ref(), head).await;
        let code = match follower.locate(entry, &mut finding, push.as_deref()).await {
            CodeState::Left if entry.has_ended() => continue,
            CodeState::Rewritten if entry.status == Status::Left => continue,
            CodeState::Unchanged if entry.finding.tracking == Tracking::Unverified => {
                CodeState::Edited
            }
            code => code,
        };
        // An inherited finding will be stored as if this run had first reported it, so later runs cannot see
        // whether an earlier push copied its code. An approximate finding does not end when its lines are removed.
        let has_no_copy =
            entry.raised_at == entry.seen_at && push.as_ref().is_some_and(|it| it.adds_nothing);
        finding.tracking = match entry.is_inherited && !has_no_copy {
            true => Tracking::Approximate,
            false => finding.tracking.min(Tracking::Approximate),
        };
        let excerpt = match code == CodeState::Left || finding.is_historical() {
            true => None,
            false => follower.grounder.refresh(&mut finding, CONTEXT_LINES).await,
        };
        finding.suggestion.take_if(|_| code != CodeState::Unchanged);
        finding.verified = None;
        finding.proof.iter_mut().for_each(|proof| proof.rerun = None);
        all.push(FollowedFinding {
            entry,
            finding,
            code,
            excerpt,
            push,
            since_raised: OnceLock::new(),
        });
    }
    all.reverse();
    follower.grounder.notes.warnings.extend(follower.pushes.warnings);
    (all, follower.grounder.notes)
}

/// Chooses the revisions whose ended findings can be reopened. Newer revisions are preferred, but a finding
/// never displaces one that matters more. Findings that do not block a merge matter less. Findings from checks
/// matter least, because a check reports its finding again whenever the defect comes back.
fn watched_revisions<'e>(entries: &[&'e Entry], triage: &Triage) -> Vec<&'e Revision> {
    let mut entries = Vec::from_iter(entries.iter().copied().rev());
    entries.sort_by_key(|Entry { finding, .. }| {
        (triage.is_from_a_check(finding), !triage.threshold.blocks(finding))
    });
    let mut seen = HashSet::new();
    let revisions = entries.into_iter().filter_map(Entry::watched_from);
    revisions.filter(|it| seen.insert(*it)).take(MAX_WATCHED_REVISIONS).collect()
}

impl<'a> Follower<'a> {
    /// Returns true only if it is certain that the `watched` lines of a fix have not been edited since the
    /// revision `at`.
    async fn is_untouched(&mut self, at: &'a Revision, watched: &[Place]) -> bool {
        let is_untouched = |push: &Push, place: &Place| match indexes(place.line, place.end_line) {
            Some(lines) => {
                matches!(push.destination(&place.path, &lines), Destination::Unchanged(..))
            }
            None => push.file(&place.path).is_none(),
        };
        watched.is_empty()
            || self
                .pushes
                .since(Some(at), self.head)
                .await
                .is_some_and(|push| watched.iter().all(|it| is_untouched(&push, it)))
    }

    /// Updates `finding` to its file and lines at the head, and returns what has happened to its code.
    async fn locate(
        &mut self,
        entry: &'a Entry,
        finding: &mut Finding,
        push: Option<&Push>,
    ) -> CodeState {
        if finding.is_historical() {
            let is_in_the_change =
                self.head.commits.iter().any(|it| Some(&it.id) == finding.commit.as_ref());
            return if is_in_the_change { CodeState::Unchanged } else { CodeState::Left };
        }
        finding.line.take_if(|line| *line == 0);
        // A finding that a user of the library constructed has no id yet. `Grounder::place` locates the
        // finding in the code and assigns the id.
        if finding.id.is_empty() {
            self.grounder.place(finding).await;
        }
        let mut located = None;
        if let Some((push, revision)) = push.zip(entry.seen_at.as_ref()) {
            located = self.locate_through_diff(push, revision, entry, finding).await.ok();
        }
        let code = match located {
            Some(located) => located,
            None => self.locate_by_quote(finding, entry.seen_at.is_some()).await,
        };
        let is_outside = self.head.is_empty() && self.head.diff.file(&finding.path).is_none();
        if is_outside && entry.status != Status::Closed { CodeState::Left } else { code }
    }

    /// Locates `finding` through `push`, which is the diff from `revision` to the head. Updates the
    /// finding's file and lines, and returns what has happened to its code.
    async fn locate_through_diff(
        &mut self,
        push: &Push,
        revision: &'a Revision,
        entry: &'a Entry,
        finding: &mut Finding,
    ) -> Result<CodeState, SourceError> {
        let (head, path) = (self.head, &entry.finding.path);
        if head.revision.as_ref() == Some(revision) {
            return Ok(CodeState::Unchanged);
        }
        let old_path = head.diff.file(path).and_then(FileDiff::renamed_from).unwrap_or(path);
        let has_new_base =
            head.revision.as_ref().is_none_or(|it| it.merge_base != revision.merge_base)
                && push.earlier.version_control().content_id(Tree::Old, old_path).await?
                    != head.snapshot.version_control().content_id(Tree::Old, old_path).await?;
        let file = push.file(path);
        if file.is_none() && !has_new_base {
            // A finding with no line, in a file that the change does not touch, could be affected by any
            // edit.
            let has_no_location = finding.line.is_none() && head.diff.file(path).is_none();
            let may_be_edited = has_no_location && !push.is_empty();
            return Ok(if may_be_edited { CodeState::Rewritten } else { CodeState::Unchanged });
        }
        // If the finding's code was removed, the author may have rewritten it elsewhere, in this push or an
        // earlier push. The finding can end as `Left` only if that is ruled out.
        let is_exact = finding.tracking == Tracking::Exact;
        let can_leave = is_exact && push.adds_nothing && self.has_no_copy_elsewhere(entry).await;
        let gone = if can_leave { CodeState::Left } else { CodeState::Rewritten };
        if finding.side == Side::Old {
            // The finding is on the old side of the diff, so it refers to a file of the base. The change
            // may have renamed that file.
            let renamed = head.diff.files().iter().find(|it| it.renamed_from() == Some(old_path));
            let is_in_the_base =
                head.snapshot.version_control().content_id(Tree::Old, old_path).await?.is_some();
            let is_added =
                |path| head.diff.file(path).is_some_and(|it| it.entry(Side::Old).is_none());
            finding.path = match (renamed, file) {
                (Some(renamed), _) => renamed.path().clone(),
                _ if is_in_the_base || has_new_base => path.clone(),
                (None, Some(file)) if file.path != *path && !is_added(&file.path) => {
                    file.path.clone()
                }
                (None, _) => return Ok(mark_not_found(finding)),
            };
            return Ok(self.locate_removed_code(finding, has_new_base, gone).await);
        }

        let changes = match self.changes.entry((revision, path)) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(unknown) => {
                unknown.insert(edits_at(&*push.earlier, path).await?)
            }
        };
        let Some(lines) = indexes(finding.line, finding.end_line) else {
            finding.path = file.map_or(path, |file| &file.path).clone();
            let has_left = !changes.is_empty()
                && head.lists_every_file
                && head.diff.file(&finding.path).is_none();
            return Ok(match file {
                Some(_) if has_left => gone,
                Some(file) if !file.edits.is_empty() => CodeState::Rewritten,
                _ if has_left && is_exact => CodeState::Left,
                _ => CodeState::Unchanged,
            });
        };
        // Find which of the finding's lines the change had added. Only those lines can drop out of the
        // change, because the other lines belong to the base.
        let added = Vec::from_iter(lines.clone().filter(|line| {
            let next = changes.partition_point(|(_, added)| added.end <= *line);
            changes.get(next).is_some_and(|(_, added)| added.contains(line))
        }));
        let leaves = can_leave
            && !added.is_empty()
            && file.is_some_and(|file| added.iter().all(|&line| file.removes(line)));
        let (to, lines, code) = match push.destination(path, &lines) {
            Destination::Unchanged(to, lines) => (to, lines, CodeState::Unchanged),
            Destination::Edited(to, lines) => (to, lines, CodeState::Edited),
            Destination::Rewritten(to, lines) => (to, lines, CodeState::Rewritten),
            Destination::Unknown => {
                return Ok(if leaves { CodeState::Left } else { mark_not_found(finding) });
            }
        };
        let is_in_the_base = !self.changed_lines(&to, Side::New).include(&lines);
        if code != CodeState::Unchanged && leaves && is_in_the_base {
            return Ok(CodeState::Left);
        }
        set_location(finding, to, Some(lines));
        if code == CodeState::Rewritten {
            finding.tracking = Tracking::Approximate;
        }
        let has_joined_the_base = has_new_base && !added.is_empty() && is_in_the_base;
        Ok(if code == CodeState::Unchanged && has_joined_the_base { CodeState::Left } else { code })
    }

    /// Returns whether it is certain that the pushes before the latest one left no copy of the finding's code
    /// elsewhere. This function checks the diff from the finding's first report to the head: that diff must
    /// add no code, and must remove or replace the lines that were first reported.
    async fn has_no_copy_elsewhere(&mut self, entry: &'a Entry) -> bool {
        let Entry { raised_at, raised_on: Place { path, line, end_line, side, .. }, .. } = entry;
        if *raised_at == entry.seen_at {
            return true;
        }
        let Some(push) = self.pushes.since(raised_at.as_ref(), self.head).await else {
            return false;
        };
        let is_kept = match indexes(*line, *end_line).filter(|_| *side == Side::New) {
            Some(lines) => matches!(
                push.destination(path, &lines),
                Destination::Unchanged(..) | Destination::Edited(..)
            ),
            None => push.file(path).is_none_or(|file| file.path != *path),
        };
        push.adds_nothing && !is_kept
    }

    /// Returns the lines that the change adds to `path` (new side) or removes from it (old side), with
    /// caching.
    fn changed_lines(&mut self, path: &RepoPath, side: Side) -> &ChangedLines {
        let known = self.changed_lines.entry((path.clone(), side));
        known.or_insert_with(|| ChangedLines::new(self.head, path, side))
    }

    /// Locates a finding about lines that the change deletes. If the change no longer deletes those lines,
    /// returns the state that the caller passed as `gone`.
    async fn locate_removed_code(
        &mut self,
        finding: &mut Finding,
        has_new_base: bool,
        gone: CodeState,
    ) -> CodeState {
        if has_new_base {
            let found = self.grounder.search(finding, &finding.path).await;
            let lines = found.and_then(|span| indexes(Some(*span.start()), Some(*span.end())));
            set_location(finding, finding.path.clone(), lines);
        }
        match indexes(finding.line, finding.end_line) {
            Some(lines) if self.changed_lines(&finding.path, Side::Old).include(&lines) => {
                CodeState::Unchanged
            }
            None if self.head.diff.file(&finding.path).is_some() => CodeState::Rewritten,
            _ => gone,
        }
    }

    /// Locates `finding` by searching the files for the code that it quotes. A search cannot tell that code
    /// from an identical line elsewhere, so this function never returns `CodeState::Left`.
    ///
    /// `is_commit_lost` means that the finding was last seen at a known commit, but that commit cannot be
    /// read. The code is then never reported as unchanged, so that a verifier checks the finding.
    async fn locate_by_quote(&mut self, finding: &mut Finding, is_commit_lost: bool) -> CodeState {
        let Some(code) = finding.code.clone() else {
            return if is_commit_lost { CodeState::Edited } else { CodeState::Unchanged };
        };
        let (own, line) = (finding.path.clone(), finding.line);
        let mut others = Vec::from_iter(self.head.diff.files());
        others.sort_by_key(|file| file.renamed_from() != Some(&own));
        for path in [&own]
            .into_iter()
            .chain(others.into_iter().map(FileDiff::path))
            .take(MAX_SEARCHED_FILES)
        {
            let Some(span) = self.grounder.search(finding, path).await else { continue };
            set_location(finding, path.clone(), indexes(Some(*span.start()), Some(*span.end())));
            self.grounder.refresh(finding, 0).await;
            let is_same =
                finding.code.as_ref().is_some_and(|now| now.starts_with(text::before_cut(&code)));
            let is_unchanged = !is_commit_lost && is_same && (path, finding.line) == (&own, line);
            return if is_unchanged { CodeState::Unchanged } else { CodeState::Edited };
        }
        mark_not_found(finding)
    }
}

impl FollowedFinding<'_> {
    pub(super) fn is_edited(&self) -> bool {
        matches!(self.code, CodeState::Edited | CodeState::Rewritten)
    }

    /// Returns whether the finding's code is the same as when it was last seen, ignoring white space.
    pub(super) fn has_same_code(&self) -> bool {
        let is_same = |(was, is): (&String, &String)| {
            let (kept, is) = (text::before_cut(was), without_space(is));
            if kept == was {
                is == without_space(was)
            } else {
                is.starts_with(&without_space(kept))
            }
        };
        let both = self.entry.finding.code.as_ref().zip(self.finding.code.as_ref());
        self.code == CodeState::Unchanged || (self.excerpt.is_some() && both.is_some_and(is_same))
    }
}

/// Converts the inclusive line numbers `first` and `last`, which start at 1, to a range of indexes that
/// start at 0. The range has at most `MAX_LINES` lines. Returns `None` if there is no first line.
pub(super) fn indexes(first: Option<u32>, last: Option<u32>) -> Option<Range<usize>> {
    /// The maximum number of lines of one finding that are tracked. A longer range is cut at its end.
    const MAX_LINES: usize = 200;
    let start = (first? as usize).checked_sub(1)?;
    Some(start..(last.unwrap_or(0) as usize).clamp(start + 1, start + MAX_LINES))
}

/// Sets the file and lines of `finding`. `lines` are indexes that start at 0.
fn set_location(finding: &mut Finding, path: RepoPath, lines: Option<Range<usize>>) {
    finding.path = path;
    finding.line = lines.as_ref().map(|lines| lines.start as u32 + 1);
    finding.end_line = lines.filter(|lines| lines.len() > 1).map(|lines| lines.end as u32);
}

/// Clears the line numbers of a finding whose code cannot be found, and returns `Rewritten`. The finding's
/// path and quoted code stay as they were.
fn mark_not_found(finding: &mut Finding) -> CodeState {
    (finding.line, finding.end_line, finding.tracking) = (None, None, Tracking::Approximate);
    CodeState::Rewritten
}

//! Follows each earlier finding to the head, and says whether its code is unchanged, is edited or
//! has left the change.

use std::{
    collections::{HashMap, hash_map},
    ops::Range,
    sync::{Arc, OnceLock},
};

use super::{
    entry::{Entry, Status},
    head::{CurrentChange, Revision},
    push::{ChangedLines, Destination, Push, Pushes, changes_at, without_space},
};
use crate::{
    change::{FileDiff, RepoPath, Side, line_diff::Edit},
    finding::{Finding, Grounder, Place, Tracking},
    notes::Notes,
    snapshot::{SourceError, Tree},
    text,
};

/// Findings that have ended are watched at this many of the newest revisions. Each costs a diff.
const MAX_WATCHED_REVISIONS: usize = 8;
/// How many other changed files are searched for a finding's quote.
const MAX_SEARCHED_FILES: usize = 25;
/// How many lines a verifier is shown on each side of a finding.
const MARGIN: u32 = 15;

/// An earlier finding whose code is still part of the change, or has just left it.
pub(super) struct Followed<'a> {
    pub(super) entry: &'a Entry,
    /// The finding, on its lines at the head.
    pub(super) finding: Finding,
    pub(super) code: Code,
    /// Those lines and the ones around them, numbered.
    pub(super) excerpt: Option<String>,
    /// What has been pushed since it was last seen, if that is known.
    pub(super) push: Option<Arc<Push>>,
    /// What has been pushed since it was first reported. This is read only for a verifier.
    pub(super) since_raised: OnceLock<Arc<Push>>,
}

/// What has happened to a finding's code since it was last seen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Code {
    Unchanged,
    /// It was edited or moved, or may have been, and can still be recognised. White space counts.
    Edited,
    /// Other code has taken its place, or it cannot be found.
    Rewritten,
    /// It was reverted, deleted or moved into the base. No code that could hold it has been added
    /// since the finding was first reported.
    Left,
}

struct Follower<'a> {
    head: &'a CurrentChange<'a>,
    grounder: Grounder<'a>,
    pushes: Pushes<'a>,
    /// What the change had done to a file at a revision.
    changes: HashMap<(&'a Revision, &'a RepoPath), Vec<Edit>>,
    changed_lines: HashMap<(RepoPath, Side), ChangedLines>,
}

/// Follows the open and closed `entries`, and those that have ended but must be reopened.
pub(super) async fn follow<'e>(
    entries: &[&'e Entry],
    head: &CurrentChange<'_>,
) -> (Vec<Followed<'e>>, Notes) {
    let mut follower = Follower {
        head,
        grounder: Grounder::new(head.diff, &**head.snapshot, head.packet),
        pushes: Pushes::new(entries.iter().copied()),
        changes: HashMap::new(),
        changed_lines: HashMap::new(),
    };
    let (mut all, mut revisions) = (Vec::new(), Vec::new());
    for &entry in entries.iter().rev() {
        let watched_from = match &entry.status {
            Status::Fixed { at, .. } => Some(at),
            Status::Left => entry.seen_at.as_ref(),
            Status::Open | Status::Closed => None,
        };
        if let Some(revision) = watched_from.filter(|it| !revisions.contains(it)) {
            if revisions.len() == MAX_WATCHED_REVISIONS {
                continue;
            }
            revisions.push(revision);
        }
        if let Status::Fixed { at, watched } = &entry.status
            && follower.is_untouched(at, watched).await
        {
            continue;
        }
        let mut finding = entry.finding.clone();
        let push = follower.pushes.since(entry.seen_at.as_ref(), head).await;
        let code = match follower.locate(entry, &mut finding, push.as_deref()).await {
            Code::Left if entry.has_ended() => continue,
            Code::Rewritten if entry.status == Status::Left => continue,
            Code::Unchanged if entry.finding.tracking == Tracking::Unverified => Code::Edited,
            code => code,
        };
        finding.tracking = finding.tracking.min(Tracking::Approximate);
        let excerpt = match code == Code::Left || finding.is_historical() {
            true => None,
            false => follower.grounder.refresh(&mut finding, MARGIN).await,
        };
        finding.suggestion.take_if(|_| code != Code::Unchanged);
        finding.verified = None;
        all.push(Followed { entry, finding, code, excerpt, push, since_raised: OnceLock::new() });
    }
    all.reverse();
    follower.grounder.notes.warnings.extend(follower.pushes.warnings);
    (all, follower.grounder.notes)
}

impl<'a> Follower<'a> {
    /// Returns whether it is certain that no push has edited the `watched` lines of a fix.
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

    /// Moves `finding` to its lines at the head.
    async fn locate(
        &mut self,
        entry: &'a Entry,
        finding: &mut Finding,
        push: Option<&Push>,
    ) -> Code {
        if finding.is_historical() {
            let is_there =
                self.head.commits.iter().any(|it| Some(&it.id) == finding.commit.as_ref());
            return if is_there { Code::Unchanged } else { Code::Left };
        }
        finding.line.take_if(|line| *line == 0);
        // A finding that an embedder has made by hand has no id yet.
        if finding.id.is_empty() {
            self.grounder.place(finding).await;
        }
        let mut located = None;
        if let Some((push, revision)) = push.zip(entry.seen_at.as_ref()) {
            located = self.through_diff(push, revision, entry, finding).await.ok();
        }
        let code = match located {
            Some(located) => located,
            None => self.by_quote(finding, entry.seen_at.is_some()).await,
        };
        let is_outside = self.head.is_empty() && self.head.diff.file(&finding.path).is_none();
        if is_outside && entry.status != Status::Closed { Code::Left } else { code }
    }

    async fn through_diff(
        &mut self,
        push: &Push,
        revision: &'a Revision,
        entry: &'a Entry,
        finding: &mut Finding,
    ) -> Result<Code, SourceError> {
        let (head, path) = (self.head, &entry.finding.path);
        if head.revision.as_ref() == Some(revision) {
            return Ok(Code::Unchanged);
        }
        let old_path = head.diff.file(path).and_then(FileDiff::renamed_from).unwrap_or(path);
        let has_new_base =
            head.revision.as_ref().is_none_or(|it| it.merge_base != revision.merge_base)
                && push.then.version_control().content_id(Tree::Old, old_path).await?
                    != head.snapshot.version_control().content_id(Tree::Old, old_path).await?;
        let file = push.file(path);
        if file.is_none() && !has_new_base {
            // A finding that names no line and no changed file could be about any edit.
            let is_loose = finding.line.is_none() && head.diff.file(path).is_none();
            let may_be_edited = is_loose && !push.is_empty();
            return Ok(if may_be_edited { Code::Rewritten } else { Code::Unchanged });
        }
        // Code that is gone could have been rewritten elsewhere, in this push or an earlier one.
        let is_exact = finding.tracking == Tracking::Exact;
        let can_leave = is_exact && push.adds_nothing && self.has_no_other_home(entry).await;
        let gone = if can_leave { Code::Left } else { Code::Rewritten };
        if finding.side == Side::Old {
            // The finding is about a file of the base, whatever the change calls that file now.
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
                (None, _) => return Ok(lose(finding)),
            };
            return Ok(self.removed_code(finding, has_new_base, gone).await);
        }

        let changes = match self.changes.entry((revision, path)) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(unknown) => {
                unknown.insert(changes_at(&*push.then, path).await?)
            }
        };
        let Some(lines) = indexes(finding.line, finding.end_line) else {
            finding.path = file.map_or(path, |file| &file.path).clone();
            let has_left =
                !changes.is_empty() && head.is_listed && head.diff.file(&finding.path).is_none();
            return Ok(match file {
                Some(_) if has_left => gone,
                Some(file) if !file.edits.is_empty() => Code::Rewritten,
                _ if has_left && is_exact => Code::Left,
                _ => Code::Unchanged,
            });
        };
        // Only the lines that the change itself had added can leave it.
        let added = Vec::from_iter(lines.clone().filter(|line| {
            let next = changes.partition_point(|(_, added)| added.end <= *line);
            changes.get(next).is_some_and(|(_, added)| added.contains(line))
        }));
        let leaves = can_leave
            && !added.is_empty()
            && file.is_some_and(|file| added.iter().all(|&line| file.removes(line)));
        let (to, lines, code) = match push.destination(path, &lines) {
            Destination::Unchanged(to, lines) => (to, lines, Code::Unchanged),
            Destination::Edited(to, lines) => (to, lines, Code::Edited),
            Destination::Rewritten(to, lines) => (to, lines, Code::Rewritten),
            Destination::Unknown => return Ok(if leaves { Code::Left } else { lose(finding) }),
        };
        let is_in_the_base = !self.changed_lines(&to, Side::New).include(&lines);
        if code != Code::Unchanged && leaves && is_in_the_base {
            return Ok(Code::Left);
        }
        put(finding, to, Some(lines));
        if code == Code::Rewritten {
            finding.tracking = Tracking::Approximate;
        }
        let has_joined_the_base = has_new_base && !added.is_empty() && is_in_the_base;
        Ok(if code == Code::Unchanged && has_joined_the_base { Code::Left } else { code })
    }

    /// Returns whether the pushes before the last one have left no copy of the finding's code. Together
    /// with the last, they must add no code, and must not keep the lines that it was first reported on.
    async fn has_no_other_home(&mut self, entry: &'a Entry) -> bool {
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

    fn changed_lines(&mut self, path: &RepoPath, side: Side) -> &ChangedLines {
        let known = self.changed_lines.entry((path.clone(), side));
        known.or_insert_with(|| ChangedLines::new(self.head, path, side))
    }

    /// Follows a finding about lines that the change removes. It is `gone` once they are back.
    async fn removed_code(
        &mut self,
        finding: &mut Finding,
        has_new_base: bool,
        gone: Code,
    ) -> Code {
        if has_new_base && finding.code.is_some() {
            let found = self.grounder.search(finding, &finding.path).await;
            let lines = found.and_then(|span| indexes(Some(*span.start()), Some(*span.end())));
            put(finding, finding.path.clone(), lines);
        }
        match indexes(finding.line, finding.end_line) {
            Some(lines) if self.changed_lines(&finding.path, Side::Old).include(&lines) => {
                Code::Unchanged
            }
            None if self.head.diff.file(&finding.path).is_some() => Code::Rewritten,
            _ => gone,
        }
    }

    /// Searches for the finding's code. This cannot tell the code from an identical line elsewhere, so
    /// it never ends a finding. If the finding's commit `is_lost`, a verifier has to look in any case.
    async fn by_quote(&mut self, finding: &mut Finding, is_lost: bool) -> Code {
        let Some(code) = finding.code.clone() else {
            return if is_lost { Code::Edited } else { Code::Unchanged };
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
            put(finding, path.clone(), indexes(Some(*span.start()), Some(*span.end())));
            self.grounder.refresh(finding, 0).await;
            let is_same =
                finding.code.as_ref().is_some_and(|now| now.starts_with(text::before_cut(&code)));
            let is_unchanged = !is_lost && is_same && (path, finding.line) == (&own, line);
            return if is_unchanged { Code::Unchanged } else { Code::Edited };
        }
        lose(finding)
    }
}

impl Followed<'_> {
    pub(super) fn is_edited(&self) -> bool {
        matches!(self.code, Code::Edited | Code::Rewritten)
    }

    /// Returns whether its code is what it was, apart from white space.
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
        self.code == Code::Unchanged || (self.excerpt.is_some() && both.is_some_and(is_same))
    }
}

/// Returns the lines from `first` to `last` as indexes from 0.
pub(super) fn indexes(first: Option<u32>, last: Option<u32>) -> Option<Range<usize>> {
    const MAX_LINES: usize = 200;
    let start = (first? as usize).checked_sub(1)?;
    Some(start..(last.unwrap_or(0) as usize).clamp(start + 1, start + MAX_LINES))
}

fn put(finding: &mut Finding, path: RepoPath, lines: Option<Range<usize>>) {
    finding.path = path;
    finding.line = lines.as_ref().map(|lines| lines.start as u32 + 1);
    finding.end_line = lines.filter(|lines| lines.len() > 1).map(|lines| lines.end as u32);
}

/// Takes the lines from a finding whose code cannot be found. It keeps its file and its old code.
fn lose(finding: &mut Finding) -> Code {
    (finding.line, finding.end_line, finding.tracking) = (None, None, Tracking::Approximate);
    Code::Rewritten
}

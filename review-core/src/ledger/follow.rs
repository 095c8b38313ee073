//! Follows each earlier finding to the head, and says whether its code is unchanged, is edited or
//! has left the change.

use std::{
    collections::{BTreeSet, HashMap, hash_map},
    ops::Range,
    sync::Arc,
};

use super::{
    entry::{Entry, Status},
    head::{Head, Revision},
    push::{Certainty, Destination, Push, changed_lines, changes_at, without_space},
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
}

/// What has happened to a finding's code since it was last seen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Code {
    Unchanged,
    /// It was edited or moved, or may have been. White space counts.
    Edited,
    /// It was reverted, deleted with nothing added anywhere, or moved into the base.
    Left,
}

struct Follower<'a> {
    head: &'a Head<'a>,
    grounder: Grounder<'a>,
    /// The files that have findings or fixes to follow from each revision.
    tracked: HashMap<&'a Revision, BTreeSet<&'a RepoPath>>,
    /// A push is `None` if its revision cannot be read.
    pushes: HashMap<&'a Revision, Option<Arc<Push>>>,
    /// What the change had done to a file at a revision.
    changes: HashMap<(&'a Revision, &'a RepoPath), Vec<Edit>>,
}

/// Follows the open and closed `entries`, and those that have ended but must be reopened.
pub(super) async fn follow<'e>(
    entries: &[&'e Entry],
    head: &Head<'_>,
) -> (Vec<Followed<'e>>, Notes) {
    let mut follower = Follower::new(entries, head);
    let (mut all, mut watched) = (Vec::new(), Vec::new());
    for &entry in entries.iter().rev() {
        let revision = match &entry.status {
            Status::Fixed { at, .. } => Some(at),
            Status::Left => entry.seen_at.as_ref(),
            Status::Open | Status::Closed => None,
        };
        watched.extend(revision.filter(|it| !watched.contains(it)));
        if revision
            .is_some_and(|it| watched.iter().skip(MAX_WATCHED_REVISIONS).any(|old| *old == it))
        {
            continue;
        }
        if let Status::Fixed { at, watched } = &entry.status
            && follower.is_untouched(at, watched).await
        {
            continue;
        }
        let (mut finding, push) =
            (entry.finding.clone(), follower.push(entry.seen_at.as_ref()).await);
        let (code, is_back) = follower.locate(entry, &mut finding, push.as_deref()).await;
        let is_unverified = entry.finding.tracking == Tracking::Unverified;
        let code = if is_unverified && code == Code::Unchanged { Code::Edited } else { code };
        finding.tracking = finding.tracking.min(Tracking::Approximate);
        let has_ended = matches!(entry.status, Status::Fixed { .. } | Status::Left);
        if (has_ended && code == Code::Left) || (entry.status == Status::Left && !is_back) {
            continue;
        }
        let excerpt = match code == Code::Left || finding.is_historical() {
            true => None,
            false => follower.grounder.refresh(&mut finding, MARGIN).await,
        };
        finding.suggestion.take_if(|_| code != Code::Unchanged);
        finding.verified = None;
        all.push(Followed { entry, finding, code, excerpt, push });
    }
    all.reverse();
    (all, follower.grounder.notes)
}

impl<'a> Follower<'a> {
    fn new(entries: &[&'a Entry], head: &'a Head<'a>) -> Self {
        let mut tracked = HashMap::<_, BTreeSet<_>>::new();
        for Entry { finding, status, seen_at, .. } in entries {
            if let Some(revision) = seen_at {
                tracked.entry(revision).or_default().insert(&finding.path);
            }
            if let Status::Fixed { at, watched } = status {
                tracked.entry(at).or_default().extend(watched.iter().map(|place| &place.path));
            }
        }
        let grounder = Grounder::new(head.diff, &**head.snapshot, head.packet);
        Self { head, grounder, tracked, pushes: HashMap::new(), changes: HashMap::new() }
    }

    async fn push(&mut self, since: Option<&'a Revision>) -> Option<Arc<Push>> {
        let revision = since?;
        if !self.pushes.contains_key(revision) {
            let then = self.head.revisit(revision)?;
            let push = Push::since(then, self.head, self.tracked.get(revision)?).await;
            self.grounder.notes.warnings.extend(push.as_ref().err().map(|error| {
                let commit = revision.head.short();
                format!("earlier findings were searched for by their code, as {commit} cannot be read: {error}")
            }));
            self.pushes.insert(revision, push.ok().map(Arc::new));
        }
        self.pushes.get(revision)?.clone()
    }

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
                .push(Some(at))
                .await
                .is_some_and(|push| watched.iter().all(|it| is_untouched(&push, it)))
    }

    /// Moves `finding` to its lines at the head. Also returns whether those are plainly the same code.
    async fn locate(
        &mut self,
        entry: &'a Entry,
        finding: &mut Finding,
        push: Option<&Push>,
    ) -> (Code, bool) {
        if finding.is_historical() {
            let is_there =
                self.head.commits.iter().any(|it| Some(&it.id) == finding.commit.as_ref());
            return (if is_there { Code::Unchanged } else { Code::Left }, is_there);
        }
        finding.line.take_if(|line| *line == 0);
        // A finding that an embedder has made by hand has no id yet.
        if finding.id.is_empty() {
            self.grounder.place(finding).await;
        }
        let mut located = None;
        if let Some((push, revision)) = push.zip(entry.seen_at.as_ref()) {
            located = self.through_diff(push, (revision, &entry.finding.path), finding).await.ok();
        }
        let (code, is_same) = match located {
            Some(located) => located,
            None => self.by_quote(finding, entry.seen_at.is_some()).await,
        };
        let is_outside = self.head.is_empty() && self.head.diff.file(&finding.path).is_none();
        (if is_outside && entry.status != Status::Closed { Code::Left } else { code }, is_same)
    }

    async fn through_diff(
        &mut self,
        push: &Push,
        (revision, path): (&'a Revision, &'a RepoPath),
        finding: &mut Finding,
    ) -> Result<(Code, bool), SourceError> {
        let head = self.head;
        if head.revision.as_ref() == Some(revision) {
            return Ok((Code::Unchanged, true));
        }
        let old_path = head.diff.file(path).and_then(FileDiff::renamed_from).unwrap_or(path);
        let has_new_base =
            head.revision.as_ref().is_none_or(|it| it.merge_base != revision.merge_base)
                && push.then.content_id(Tree::Old, old_path).await?
                    != head.snapshot.content_id(Tree::Old, old_path).await?;
        let file = push.file(path);
        if file.is_none() && !has_new_base {
            // A finding that names no line and no changed file could be about any edit.
            let is_loose = finding.line.is_none() && head.diff.file(path).is_none();
            if is_loose && !push.files.is_empty() {
                return Ok((Code::Edited, false));
            }
            return Ok((Code::Unchanged, true));
        }
        // Code that is gone could have been rewritten elsewhere, unless the push has added nothing.
        let is_exact = finding.tracking == Tracking::Exact;
        let gone = if is_exact && push.adds_nothing() { Code::Left } else { Code::Edited };
        if finding.side == Side::Old {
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
                Some(_) if has_left => (gone, false),
                Some(file) if !file.edits.is_empty() => (Code::Edited, false),
                _ if has_left && is_exact => (Code::Left, false),
                _ => (Code::Unchanged, true),
            });
        };
        // Only the lines that the change itself had added can leave it.
        let added = Vec::from_iter(
            lines.clone().filter(|line| changes.iter().any(|it| it.1.contains(line))),
        );
        let is_removed = !added.is_empty()
            && file.is_some_and(|file| added.iter().all(|&line| file.removes(line)));
        Ok(match push.destination(path, &lines) {
            Destination::Unchanged(path, lines) => {
                let is_changed = changed_lines(head, &path, Side::New);
                let is_in_the_base =
                    has_new_base && !added.is_empty() && !lines.clone().any(is_changed);
                put(finding, path, Some(lines));
                (if is_in_the_base { Code::Left } else { Code::Unchanged }, true)
            }
            Destination::Edited(to, lines, certainty) => {
                let is_changed = changed_lines(head, &to, Side::New);
                if is_removed && gone == Code::Left && !lines.clone().any(is_changed) {
                    return Ok((Code::Left, false));
                }
                put(finding, to, Some(lines));
                if certainty == Certainty::Approximate {
                    finding.tracking = Tracking::Approximate;
                }
                (Code::Edited, certainty == Certainty::Verbatim)
            }
            Destination::Unknown if is_removed && gone == Code::Left => (Code::Left, false),
            Destination::Unknown => lose(finding),
        })
    }

    /// Follows a finding about lines that the change removes. It is `gone` once they are back.
    async fn removed_code(
        &mut self,
        finding: &mut Finding,
        has_new_base: bool,
        gone: Code,
    ) -> (Code, bool) {
        if has_new_base && finding.code.is_some() {
            let found = self.grounder.search(finding, &finding.path).await;
            let lines = found.and_then(|span| indexes(Some(*span.start()), Some(*span.end())));
            put(finding, finding.path.clone(), lines);
        }
        let is_removed = changed_lines(self.head, &finding.path, Side::Old);
        match indexes(finding.line, finding.end_line).map(|mut lines| lines.any(is_removed)) {
            Some(true) => (Code::Unchanged, true),
            None if self.head.diff.file(&finding.path).is_some() => (Code::Edited, false),
            Some(false) | None => (gone, false),
        }
    }

    /// Searches for the finding's code. This cannot tell the code from an identical line elsewhere, so
    /// it never ends a finding. If the finding's commit `is_lost`, a verifier has to look in any case.
    async fn by_quote(&mut self, finding: &mut Finding, is_lost: bool) -> (Code, bool) {
        let Some(code) = finding.code.clone() else {
            return (if is_lost { Code::Edited } else { Code::Unchanged }, true);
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
            return (if is_unchanged { Code::Unchanged } else { Code::Edited }, true);
        }
        lose(finding)
    }
}

impl Followed<'_> {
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
fn lose(finding: &mut Finding) -> (Code, bool) {
    (finding.line, finding.end_line, finding.tracking) = (None, None, Tracking::Approximate);
    (Code::Edited, false)
}

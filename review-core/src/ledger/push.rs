//! The diff from an earlier revision to the head, and where it takes a range of lines.
//!
//! Lines are indexes from 0 in this file.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap, HashSet},
    ops::Range,
    sync::Arc,
};

use super::{
    entry::{self, Status},
    head::{CurrentChange, Revision},
};
use crate::{
    change::{
        Content, Digest, Entry, FileDiff, RepoPath, Side, Sides, classify,
        line_diff::{self, Edit},
    },
    encoding,
    snapshot::{Blob, MAX_FILE_BYTES, Snapshot, SourceError, Tree},
};

/// Beside the files that have findings, at most this many are read, and none larger than this.
const MAX_OTHER_FILES: usize = 100;
const MAX_OTHER_BYTES: usize = 1 << 20;
/// How many files are read that are no part of the change. A merge of the base can touch thousands.
const MAX_OUTSIDE_FILES: usize = 20;
/// How many lines on each side of a finding help to recognise its code in another place.
const NEIGHBOURS: usize = 8;
/// What the finding's own line adds to the score of a place. This halves with each line of distance.
const OWN_LINE_SCORE: usize = 1 << NEIGHBOURS;
/// A line that the push adds more often than this says nothing about where code went.
const MAX_COPIES: usize = 64;

/// The pushes since the revisions that some findings name. Each is read when it is first needed.
#[derive(Default)]
pub(super) struct Pushes<'a> {
    /// The files that have findings or fixes to follow from each revision.
    tracked: HashMap<&'a Revision, BTreeSet<&'a RepoPath>>,
    /// A push is `None` if its revision cannot be read.
    known: HashMap<&'a Revision, Option<Arc<Push>>>,
    /// Every file at the head.
    files_now: Option<ContentIds>,
    pub(super) warnings: Vec<String>,
}

type ContentIds = HashMap<RepoPath, Digest>;

/// What has been pushed since an earlier revision.
pub(super) struct Push {
    /// The files of that revision.
    pub(super) then: Arc<dyn Snapshot>,
    pub(super) files: Vec<PushedFile>,
    /// The index in `files` for each path that a file had at that revision.
    by_old_path: HashMap<RepoPath, usize>,
    /// The file and the line of each added line, by its text without white space.
    added: HashMap<String, Vec<(usize, usize)>>,
    /// Whether it is certain that the push has added no code to the change.
    pub(super) adds_nothing: bool,
}

/// A file that differs from the earlier revision. An absent side has no lines.
pub(super) struct PushedFile {
    pub(super) path: RepoPath,
    pub(super) old: Vec<String>,
    pub(super) new: Vec<String>,
    pub(super) edits: Vec<Edit>,
    /// Whether a reviewer is meant to read it.
    pub(super) is_reviewed: bool,
    /// Whether it is no part of the change, then or now. Only a new base can have brought its edits.
    is_from_the_base: bool,
    /// The same edits, in the form that a prompt shows. It is `None` if either name is excluded.
    pub(super) diff: Option<FileDiff>,
}

/// Where a push has taken some lines.
pub(super) enum Destination {
    /// They are as they were, in this file and at this place.
    Unchanged(RepoPath, Range<usize>),
    /// They were edited or moved to here. The first of them can still be recognised.
    Edited(RepoPath, Range<usize>),
    /// Other code has taken their place here, so the defect may now lie on other lines.
    Rewritten(RepoPath, Range<usize>),
    /// They were removed, and nothing shows where they went.
    Unknown,
}

/// The lines of a file that the change adds, or on the old side removes. Where the diff has no
/// lines, this is `None`, and every line may be changed.
pub(super) struct ChangedLines(Option<Vec<u32>>);

impl<'a> Pushes<'a> {
    pub(super) fn new(entries: impl IntoIterator<Item = &'a entry::Entry>) -> Self {
        let mut tracked = HashMap::<_, BTreeSet<_>>::new();
        for entry::Entry { finding, status, seen_at, raised_at, raised_on, .. } in entries {
            for (revision, path) in [(seen_at, &finding.path), (raised_at, &raised_on.path)] {
                if let Some(revision) = revision {
                    tracked.entry(revision).or_default().insert(path);
                }
            }
            if let Status::Fixed { at, watched } = status {
                tracked.entry(at).or_default().extend(watched.iter().map(|place| &place.path));
            }
        }
        Self { tracked, ..Self::default() }
    }

    /// Returns what has been pushed since `revision`, if that can be read.
    pub(super) async fn since(
        &mut self,
        revision: Option<&'a Revision>,
        head: &CurrentChange<'_>,
    ) -> Option<Arc<Push>> {
        let revision = revision?;
        if !self.known.contains_key(revision) {
            let (then, tracked) = (head.files_at(revision)?, self.tracked.get(revision)?);
            let push = Push::new(then, head, tracked, &mut self.files_now).await;
            self.warnings.extend(push.as_ref().err().map(|error| {
                let commit = revision.head.short();
                format!("earlier findings were searched for by their code, as {commit} cannot be read: {error}")
            }));
            self.known.insert(revision, push.ok().map(Arc::new));
        }
        self.known.get(revision)?.clone()
    }
}

impl Push {
    /// Compares the head with `then`. It fails if one of the `tracked` files cannot be compared.
    async fn new(
        then: Arc<dyn Snapshot>,
        head: &CurrentChange<'_>,
        tracked: &BTreeSet<&RepoPath>,
        files_now: &mut Option<ContentIds>,
    ) -> Result<Self, SourceError> {
        let (files, by_old_path, added) = Default::default();
        let mut push = Self { then, files, by_old_path, added, adds_nothing: true };
        if Arc::ptr_eq(&push.then, head.snapshot) {
            return Ok(push);
        }
        push.adds_nothing = head.is_listed;
        let inside = BTreeSet::from_iter(tracked.iter().copied().chain(head.paths()));
        let outside = touched_outside(&*push.then, head, &inside, files_now).await;
        let mut touched = Vec::new();
        for path in inside.iter().copied().chain(outside.iter().flatten()) {
            let was = push.then.version_control().content_id(Tree::New, path).await;
            match (was, head.snapshot.version_control().content_id(Tree::New, path).await) {
                (Ok(was), Ok(is)) => touched.extend((was != is).then_some((path, was, is))),
                (Err(error), _) | (_, Err(error)) if tracked.contains(path) => return Err(error),
                _ => push.adds_nothing &= !(inside.contains(path) && head.may_hold_code(path)),
            }
        }

        // A new file continues a deleted one if it has the same content, or the change renames it so.
        let deleted = touched.iter().filter(|(.., is)| is.is_none());
        let by_content = HashMap::<_, _>::from_iter(deleted.clone().map(|it| (it.1, it.0)));
        let mut deleted = HashSet::<_>::from_iter(deleted.map(|it| it.0));
        let mut pairs = Vec::new();
        for &(path, was, is) in touched.iter().filter(|(.., is)| is.is_some()) {
            let renamed = head.diff.file(path).and_then(FileDiff::renamed_from);
            let from = renamed.or(by_content.get(&is).copied());
            let is_new = was.is_none() && inside.contains(path);
            pairs.push((from.filter(|it| is_new && deleted.remove(it)).unwrap_or(path), path));
        }
        pairs.extend(touched.iter().filter(|it| deleted.contains(it.0)).map(|it| (it.0, it.0)));
        pairs.sort_by_key(|(from, to)| {
            (!tracked.contains(from), head.omitted.contains(to), !inside.contains(to), *to)
        });

        for (index, (from, to)) in pairs.into_iter().enumerate() {
            let (is_tracked, is_inside) = (tracked.contains(from), inside.contains(to));
            let limit = if is_tracked { MAX_FILE_BYTES } else { MAX_OTHER_BYTES };
            let may_add_code = is_inside && head.may_hold_code(to);
            if index >= tracked.len() + MAX_OTHER_FILES {
                push.adds_nothing &= !may_add_code;
                continue;
            }
            let was = push.then.read(Tree::New, from, limit).await;
            match (was, head.snapshot.read(Tree::New, to, limit).await) {
                (Ok(was), Ok(is)) => {
                    let mut file = PushedFile::new((from, was), (to, is), head);
                    file.is_from_the_base = !is_inside
                        && push.then.version_control().content_id(Tree::Old, from).await
                            == push.then.version_control().content_id(Tree::New, from).await;
                    if may_add_code {
                        push.note_additions(&file, head);
                    }
                    push.by_old_path.insert(from.clone(), push.files.len());
                    push.files.push(file);
                }
                (Err(error), _) | (_, Err(error)) if is_tracked => return Err(error),
                _ => push.adds_nothing &= !may_add_code,
            }
        }
        Ok(push)
    }

    /// Notes the lines that `file` adds. It must be the next of the `files`.
    fn note_additions(&mut self, file: &PushedFile, head: &CurrentChange<'_>) {
        // A line that the base has too was merged in or reverted, so it is no addition.
        let changed = ChangedLines::new(head, &file.path, Side::New);
        for line in file.edits.iter().flat_map(|(_, added)| added.clone()) {
            let text = without_space(&file.new[line]);
            if !text.is_empty() {
                self.adds_nothing &= !changed.include(&(line..line + 1));
                self.added.entry(text).or_default().push((self.files.len(), line));
            }
        }
    }

    /// Returns the files that are or were part of the change. A merge of the base alone costs no model.
    pub(super) fn own_files(&self) -> impl Iterator<Item = &PushedFile> {
        self.files.iter().filter(|file| !file.is_from_the_base)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.own_files().next().is_none()
    }

    /// Returns the file that was at `path`, if the push has touched it.
    pub(super) fn file(&self, path: &RepoPath) -> Option<&PushedFile> {
        self.by_old_path.get(path).map(|&index| &self.files[index])
    }

    /// Returns where the `lines` of the file that was at `path` are now.
    pub(super) fn destination(&self, path: &RepoPath, lines: &Range<usize>) -> Destination {
        let Some(&index) = self.by_old_path.get(path) else {
            return Destination::Unchanged(path.clone(), lines.clone());
        };
        let file = &self.files[index];
        let Some(first) = file.old.get(lines.start) else { return Destination::Unknown };
        let in_place = file.new_position(lines.start, false)
            ..file.new_position(lines.end.min(file.old.len()) - 1, true);
        let resembles = |(to, start): (usize, usize)| {
            let [was, is] = [first, &self.files[to].new[start]].map(|line| without_space(line));
            !is.is_empty() && (is.contains(&was) || was.contains(&is))
        };
        let is_edited = file.edits_of(lines).next().is_some();
        let stays = (!in_place.is_empty()).then_some((index, in_place.start));

        // The diff alone is not enough: it can pair the lines with identical ones of other code, while
        // their own code has moved. So each place is scored by the neighbours that it has, the nearest
        // first. On a tie, the lines stay where the diff puts them.
        let paragraph = file.paragraph(lines);
        let neighbours = |(to, start): (usize, usize)| -> usize {
            let is_there = |&line: &usize| {
                let now = (start + line)
                    .checked_sub(lines.start)
                    .and_then(|at| self.files[to].new.get(at));
                now.is_some_and(|now| without_space(now) == without_space(&file.old[line]))
            };
            let others = paragraph.clone().filter(|&line| line != lines.start).filter(is_there);
            others.map(|line| OWN_LINE_SCORE >> line.abs_diff(lines.start).min(NEIGHBOURS)).sum()
        };
        let score = |&place: &(usize, usize)| {
            let is_own_line = Some(place) == stays || resembles(place);
            (
                neighbours(place) + usize::from(is_own_line) * OWN_LINE_SCORE,
                Some(place) == stays,
                Reverse(place),
            )
        };
        let copies = self.copies(file, paragraph.clone(), lines.start).into_iter();
        let best =
            copies.filter(|&place| is_edited || resembles(place)).chain(stays).max_by_key(score);
        let Some(place @ (to, start)) = best else { return Destination::Unknown };
        if best == stays && !is_edited {
            return Destination::Unchanged(file.path.clone(), in_place);
        }

        let target = &self.files[to];
        let end =
            if best == stays { in_place.end } else { target.new.len().min(start + lines.len()) };
        match resembles(place) && (best == stays || neighbours(place) > 0) {
            true => Destination::Edited(target.path.clone(), start..end),
            false => Destination::Rewritten(target.path.clone(), start..end),
        }
    }

    /// Looks for the removed lines of `paragraph` among the added ones. For each copy, it returns the
    /// file and the line to which the line `start` would have moved with it.
    fn copies(
        &self,
        file: &PushedFile,
        paragraph: Range<usize>,
        start: usize,
    ) -> BTreeSet<(usize, usize)> {
        let mut places = BTreeSet::new();
        for line in paragraph.filter(|&line| file.edits_of(&(line..line + 1)).next().is_some()) {
            let copies = self.added.get(&without_space(&file.old[line]));
            for &(to, copy) in copies.filter(|it| it.len() <= MAX_COPIES).into_iter().flatten() {
                let moved =
                    (copy + start).checked_sub(line).filter(|&it| it < self.files[to].new.len());
                places.extend(moved.map(|moved| (to, moved)));
            }
        }
        places
    }
}

impl PushedFile {
    /// Each side is a name, and the file of that name if there is one.
    fn new(
        (from, was): (&RepoPath, Option<Blob>),
        (to, is): (&RepoPath, Option<Blob>),
        head: &CurrentChange<'_>,
    ) -> Self {
        let entry = |path: &RepoPath, blob: &Option<Blob>| {
            blob.as_ref().map(|blob| Entry::new(path.clone(), blob.mode))
        };
        let sides = Sides::new(entry(from, &was), entry(to, &is))
            .filter(|_| !head.excluded.matches(from) && !head.excluded.matches(to));
        let (was, is) = (bytes(was), bytes(is));
        let (old, new) = (lines_of(&was), lines_of(&is));
        Self {
            path: to.clone(),
            edits: edits(&old, &new),
            old,
            new,
            is_reviewed: !head.omitted.contains(to) && !classify::is_lockfile(to),
            is_from_the_base: false,
            diff: sides.map(|sides| FileDiff::between(sides, &was, &is)),
        }
    }

    /// Returns the start of the old `lines` with its neighbours, as far as the nearest blank lines.
    fn paragraph(&self, lines: &Range<usize>) -> Range<usize> {
        let is_code = |&line: &usize| self.old.get(line).is_some_and(|it| !it.trim().is_empty());
        let above = (0..lines.start).rev().take(NEIGHBOURS).take_while(is_code).count();
        let below = (lines.start + 1..).take(NEIGHBOURS).take_while(is_code).count();
        lines.start - above..lines.start + 1 + below
    }

    /// Returns the edits that remove one of the old `lines`, or add lines between them.
    fn edits_of(&self, lines: &Range<usize>) -> impl Iterator<Item = &Edit> {
        let first = self.edits.partition_point(|(removed, _)| removed.end <= lines.start);
        let end = lines.end;
        self.edits[first..].iter().take_while(move |(removed, _)| removed.start < end)
    }

    /// Returns where an old `line` starts in the new file, or where it ends. The lines of an edit are
    /// paired in order, and the last removed line takes all the added lines that are left.
    fn new_position(&self, line: usize, is_end: bool) -> usize {
        let started = self.edits.partition_point(|(removed, _)| removed.start <= line);
        let step = usize::from(is_end);
        match self.edits[..started].last() {
            None => line + step,
            Some((removed, added)) if line >= removed.end => added.end + line - removed.end + step,
            Some((removed, added)) if added.is_empty() || (is_end && line + 1 == removed.end) => {
                added.end
            }
            Some((removed, added)) => {
                (added.start + line - removed.start).min(added.end - 1) + step
            }
        }
    }

    /// Returns whether the old `line` is gone, however the diff is aligned. Where the lines around a
    /// deletion repeat its own, it could as well have taken those.
    pub(super) fn removes(&self, line: usize) -> bool {
        self.edits_of(&(line..line + 1)).any(|(removed, added)| {
            let repeats = |&at: &usize| self.old.get(at + removed.len()) == self.old.get(at);
            let can_slide_down = (removed.start..=line).all(|at| repeats(&at));
            let above = line.checked_sub(removed.len()).map(|first| first..removed.start);
            let can_slide_up = above.is_some_and(|mut above| above.all(|at| repeats(&at)));
            !added.is_empty() || !(can_slide_down || can_slide_up)
        })
    }
}

impl ChangedLines {
    pub(super) fn new(head: &CurrentChange<'_>, path: &RepoPath, side: Side) -> Self {
        Self(match head.diff.file(path) {
            Some(file) => {
                matches!(file.content(), Content::Text(_)).then(|| file.changed_lines(side))
            }
            None => head.is_listed.then(Vec::new),
        })
    }

    /// Returns whether any of `lines` is changed.
    pub(super) fn include(&self, lines: &Range<usize>) -> bool {
        let Some(numbers) = &self.0 else { return true };
        let first = numbers.partition_point(|&number| number as usize <= lines.start);
        numbers.get(first).is_some_and(|&number| number as usize <= lines.end)
    }
}

/// Returns the files that differ between `then` and the head, other than those `inside`. Files that
/// have left the change come before those that a new base has brought.
async fn touched_outside(
    then: &dyn Snapshot,
    head: &CurrentChange<'_>,
    inside: &BTreeSet<&RepoPath>,
    files_now: &mut Option<ContentIds>,
) -> Option<Vec<RepoPath>> {
    let before = ContentIds::from_iter(then.version_control().content_ids(Tree::New).await.ok()?);
    if files_now.is_none() {
        *files_now = Some(
            head.snapshot
                .version_control()
                .content_ids(Tree::New)
                .await
                .ok()?
                .into_iter()
                .collect(),
        );
    }
    let now = files_now.as_ref()?;
    let differs = |path: &&RepoPath| before.get(*path) != now.get(*path) && !inside.contains(path);
    let mut paths =
        Vec::from_iter(BTreeSet::from_iter(before.keys().chain(now.keys()).filter(differs)));
    if paths.len() > MAX_OUTSIDE_FILES {
        let base = ContentIds::from_iter(
            then.version_control().content_ids(Tree::Old).await.unwrap_or_default(),
        );
        paths.sort_by_key(|path| base.get(*path) == before.get(*path));
    }
    Some(paths.into_iter().take(MAX_OUTSIDE_FILES).cloned().collect())
}

/// Returns the edits that the change made to `path` at an earlier revision.
pub(super) async fn changes_at(
    then: &dyn Snapshot,
    path: &RepoPath,
) -> Result<Vec<Edit>, SourceError> {
    let old = bytes(then.read(Tree::Old, path, MAX_FILE_BYTES).await?);
    let new = bytes(then.read(Tree::New, path, MAX_FILE_BYTES).await?);
    Ok(edits(&lines_of(&old), &lines_of(&new)))
}

pub(super) fn without_space(text: &str) -> String {
    text.split_whitespace().collect()
}

fn bytes(file: Option<Blob>) -> Vec<u8> {
    file.map(|blob| blob.bytes).unwrap_or_default()
}

fn lines_of(bytes: &[u8]) -> Vec<String> {
    encoding::escaped(&encoding::from_utf16(bytes)).split_terminator('\n').map(Into::into).collect()
}

fn edits(old: &[String], new: &[String]) -> Vec<Edit> {
    let [old, new] = [old, new].map(|lines| Vec::from_iter(lines.iter().map(String::as_bytes)));
    line_diff::edits(&old, &new)
}

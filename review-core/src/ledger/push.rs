//! The diff from an earlier revision to the head, and where it takes a range of lines.
//!
//! Lines are indexes from 0 in this file.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, HashMap, HashSet},
    ops::Range,
    sync::Arc,
};

use super::head::Head;
use crate::{
    change::{
        Content, Entry, FileDiff, FileMode, RepoPath, Side, Sides,
        line_diff::{self, Edit},
    },
    encoding,
    snapshot::{MAX_FILE_BYTES, Snapshot, SourceError, Tree},
};

/// Beside the files that have findings, at most this many are read, and none larger than this.
const MAX_OTHER_FILES: usize = 100;
const MAX_OTHER_BYTES: usize = 1 << 20;
/// How many lines on each side of a finding help to recognise its code in another place.
const NEIGHBOURS: usize = 8;
/// What the finding's own line adds to the score of a place. This halves with each line of distance.
const OWN_LINE_SCORE: usize = 1 << NEIGHBOURS;
/// A line that the push adds more often than this says nothing about where code went.
const MAX_COPIES: usize = 64;

/// What has been pushed since an earlier revision.
pub(super) struct Push {
    /// The files of that revision.
    pub(super) then: Arc<dyn Snapshot>,
    pub(super) files: Vec<PushedFile>,
    /// The index in `files` for each path that a file had at that revision.
    by_old_path: HashMap<RepoPath, usize>,
    /// The file and the line of each added line, by its text without white space.
    added: HashMap<String, Vec<(usize, usize)>>,
    /// How many of its edits add code to the change. It is `None` if a file could not be read.
    additions: Option<usize>,
}

/// A file that differs from the earlier revision. An absent side has no lines.
pub(super) struct PushedFile {
    pub(super) path: RepoPath,
    pub(super) old: Vec<String>,
    pub(super) new: Vec<String>,
    pub(super) edits: Vec<Edit>,
    /// Whether a reviewer is meant to read it.
    pub(super) is_reviewed: bool,
    /// The same edits, in the form that a prompt shows.
    pub(super) diff: Option<FileDiff>,
}

/// Where a push has taken some lines.
pub(super) enum Destination {
    /// They are as they were, in this file and at this place.
    Unchanged(RepoPath, Range<usize>),
    /// They were edited or moved to here.
    Edited(RepoPath, Range<usize>, Certainty),
    /// They were removed, and nothing shows where they went.
    Unknown,
}

/// How sure it is that edited lines are the earlier ones.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Certainty {
    /// The defect may lie on other lines.
    Approximate,
    /// The push has added no other code that could hold the defect, or the first line is still there.
    Exact,
    /// The first line is still there, and so is one of its neighbours.
    Verbatim,
}

impl Push {
    /// Compares the head with `then`. It fails if one of the `tracked` files cannot be compared.
    pub(super) async fn since(
        then: Arc<dyn Snapshot>,
        head: &Head<'_>,
        tracked: &BTreeSet<&RepoPath>,
    ) -> Result<Self, SourceError> {
        let (files, by_old_path, added) = Default::default();
        let mut push = Self { then, files, by_old_path, added, additions: Some(0) };
        if Arc::ptr_eq(&push.then, head.snapshot) {
            return Ok(push);
        }
        let others = head.paths().into_iter().filter(|path| !tracked.contains(path));
        let (mut touched, mut is_complete) = (Vec::new(), head.is_listed);
        for path in tracked.iter().copied().chain(others) {
            let was = push.then.content_id(Tree::New, path).await;
            match (was, head.snapshot.content_id(Tree::New, path).await) {
                (Ok(was), Ok(is)) => touched.extend((was != is).then_some((path, was, is))),
                (Err(error), _) | (_, Err(error)) if tracked.contains(path) => return Err(error),
                _ => is_complete &= head.omitted.contains(path),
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
            pairs.push((
                from.filter(|it| was.is_none() && deleted.remove(it)).unwrap_or(path),
                path,
            ));
        }
        pairs.extend(touched.iter().filter(|it| deleted.contains(it.0)).map(|it| (it.0, it.0)));
        pairs.sort_by_key(|(from, to)| (!tracked.contains(from), head.omitted.contains(to), *to));

        for (index, (from, to)) in pairs.into_iter().enumerate() {
            let is_tracked = tracked.contains(from);
            let limit = if is_tracked { MAX_FILE_BYTES } else { MAX_OTHER_BYTES };
            if !is_tracked && index >= tracked.len() + MAX_OTHER_FILES {
                is_complete &= head.omitted.contains(to);
                break;
            }
            match (
                read(&*push.then, Tree::New, from, limit).await,
                read(&**head.snapshot, Tree::New, to, limit).await,
            ) {
                (Ok(was), Ok(is)) => push.add(from, PushedFile::new(to, &was, &is, head), head),
                (Err(error), _) | (_, Err(error)) if is_tracked => return Err(error),
                _ => is_complete &= head.omitted.contains(to),
            }
        }
        Ok(Self { additions: push.additions.filter(|_| is_complete), ..push })
    }

    fn add(&mut self, from: &RepoPath, file: PushedFile, head: &Head<'_>) {
        // A line that the base has too was merged in or reverted, so it is no addition.
        let is_changed = changed_lines(head, &file.path, Side::New);
        for (_, added) in &file.edits {
            let lines = added.clone().map(|line| (line, without_space(&file.new[line])));
            let mut adds_code = false;
            for (line, text) in lines.filter(|(_, text)| !text.is_empty()) {
                adds_code |= file.is_reviewed && is_changed(line);
                self.added.entry(text).or_default().push((self.files.len(), line));
            }
            self.additions = self.additions.map(|count| count + usize::from(adds_code));
        }
        self.by_old_path.insert(from.clone(), self.files.len());
        self.files.push(file);
    }

    /// Returns the file that was at `path`, if the push has touched it.
    pub(super) fn file(&self, path: &RepoPath) -> Option<&PushedFile> {
        self.by_old_path.get(path).map(|&index| &self.files[index])
    }

    /// Returns whether it is certain that the push has added no code to the change.
    pub(super) fn adds_nothing(&self) -> bool {
        self.additions == Some(0)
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
        let is_only_addition = self.additions.is_some_and(|count| count <= 1);
        let certainty = match resembles(place) {
            true if best == stays || neighbours(place) > 0 => Certainty::Verbatim,
            is_there if (is_there || best == stays) && is_only_addition => Certainty::Exact,
            _ => Certainty::Approximate,
        };
        Destination::Edited(target.path.clone(), start..end, certainty)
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
    fn new(path: &RepoPath, was: &[u8], is: &[u8], head: &Head<'_>) -> Self {
        let (old, new) = (lines_of(was), lines_of(is));
        let entry = Some(Entry::new(path.clone(), FileMode::Regular));
        let sides = Sides::new(entry.clone(), entry).filter(|_| !head.excluded.matches(path));
        Self {
            path: path.clone(),
            edits: edits(&old, &new),
            old,
            new,
            is_reviewed: !head.omitted.contains(path),
            diff: sides.map(|sides| FileDiff::between(sides, was, is)),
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

/// Returns a test of whether the change adds a line of `path`, or on the old side removes it. Where
/// the diff has no lines, every line may be changed.
pub(super) fn changed_lines(
    head: &Head<'_>,
    path: &RepoPath,
    side: Side,
) -> impl Fn(usize) -> bool + use<> {
    let file = head.diff.file(path);
    let is_unknown = file.map_or(!head.is_listed, |it| !matches!(it.content(), Content::Text(_)));
    let changed = file.map(|file| file.changed_lines(side)).unwrap_or_default();
    move |line| is_unknown || changed.binary_search(&(line as u32 + 1)).is_ok()
}

/// Returns the edits that the change made to `path` at an earlier revision.
pub(super) async fn changes_at(
    then: &dyn Snapshot,
    path: &RepoPath,
) -> Result<Vec<Edit>, SourceError> {
    let old = read(then, Tree::Old, path, MAX_FILE_BYTES).await?;
    Ok(edits(&lines_of(&old), &lines_of(&read(then, Tree::New, path, MAX_FILE_BYTES).await?)))
}

pub(super) fn without_space(text: &str) -> String {
    text.split_whitespace().collect()
}

async fn read(
    snapshot: &dyn Snapshot,
    tree: Tree,
    path: &RepoPath,
    limit: usize,
) -> Result<Vec<u8>, SourceError> {
    Ok(snapshot.read(tree, path, limit).await?.map(|blob| blob.bytes).unwrap_or_default())
}

fn lines_of(bytes: &[u8]) -> Vec<String> {
    encoding::escaped(&encoding::from_utf16(bytes)).split_terminator('\n').map(Into::into).collect()
}

fn edits(old: &[String], new: &[String]) -> Vec<Edit> {
    let [old, new] = [old, new].map(|lines| Vec::from_iter(lines.iter().map(String::as_bytes)));
    line_diff::edits(&old, &new)
}

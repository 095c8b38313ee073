//! Computes the diff from an earlier revision to the head (a "push"), and maps ranges of lines through it.
//!
//! In this file, lines are indexes that start at 0.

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

/// The maximum number of edited files that are read to compute the diff of a push, not counting the files
/// that have findings.
const MAX_OTHER_FILES: usize = 100;
/// The size limit for reading a file that has no findings.
const MAX_OTHER_BYTES: usize = 1 << 20;
/// The maximum number of files that are read although they are not part of the change under review. Merging
/// the base branch into the change can touch thousands of such files.
const MAX_OUTSIDE_FILES: usize = 20;
/// How many lines above and below a finding are compared in order to recognise its code at another
/// location.
const NEIGHBOURS: usize = 8;
/// When a finding's code may have moved, each candidate location is scored. A location gets this score if it
/// matches the finding's first line. A matching line next to the first line adds half as much, a match two
/// lines away adds a quarter, and so on.
const OWN_LINE_SCORE: usize = 1 << NEIGHBOURS;
/// If the push adds more copies of a line than this, the line is too common to show where code has moved.
const MAX_COPIES: usize = 64;

/// A cache of the diffs from earlier revisions to the head. Each diff is computed when it is first needed.
#[derive(Default)]
pub(super) struct Pushes<'a> {
    /// For each earlier revision, the files that contain findings or fixes.
    tracked: HashMap<&'a Revision, BTreeSet<&'a RepoPath>>,
    /// The diffs that have been computed so far. The value is `None` if the revision could not be read.
    known: HashMap<&'a Revision, Option<Arc<Push>>>,
    /// The content id of every file at the head, loaded when first needed.
    head_content_ids: Option<ContentIds>,
    pub(super) warnings: Vec<String>,
}

/// Maps each file's path to a hash that identifies its content.
type ContentIds = HashMap<RepoPath, Digest>;

/// The differences between an earlier revision and the head. They may come from several pushes.
pub(super) struct Push {
    /// The files at the earlier revision.
    pub(super) earlier: Arc<dyn Snapshot>,
    pub(super) files: Vec<PushedFile>,
    /// Maps a file's path at the earlier revision to its index in `files`.
    by_old_path: HashMap<RepoPath, usize>,
    /// Maps the text of each added line, without white space, to where it was added: an index in `files`
    /// and a line.
    added: HashMap<String, Vec<(usize, usize)>>,
    /// True only if it is certain that the push added no code to the change. In that case, any code that the
    /// push removed is really gone, and was not rewritten elsewhere.
    pub(super) adds_nothing: bool,
}

/// A file that differs between the earlier revision and the head. `old` is empty if the file was added, and
/// `new` is empty if it was deleted.
pub(super) struct PushedFile {
    pub(super) path: RepoPath,
    pub(super) old: Vec<String>,
    pub(super) new: Vec<String>,
    pub(super) edits: Vec<Edit>,
    /// Whether reviewers are meant to read this file. It is false for lockfiles and excluded files.
    pub(super) is_reviewed: bool,
    /// Whether the file is outside the change at both revisions. If so, its edits can only have come from
    /// the base branch.
    is_from_the_base: bool,
    /// The edits as a diff for a prompt. It is `None` if the file's old or new path is excluded.
    pub(super) diff: Option<FileDiff>,
}

/// The location of a range of lines after a push.
pub(super) enum Destination {
    /// The lines are unchanged, and are now in this file and range.
    Unchanged(RepoPath, Range<usize>),
    /// The lines were edited or moved, and are now in this file and range. The first line is still
    /// recognisable.
    Edited(RepoPath, Range<usize>),
    /// The lines were replaced by the code in this file and range. The defect may now be on other lines.
    Rewritten(RepoPath, Range<usize>),
    /// The lines were removed, and no new location was found.
    Unknown,
}

/// The sorted numbers, starting at 1, of the lines that the change adds to a file (new side) or removes
/// from it (old side). It is `None` if the diff has no text for the file. Every line is then treated as
/// changed.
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

    /// Returns the diff from `revision` to the head, or `None` if the revision is missing or cannot be
    /// read.
    pub(super) async fn since(
        &mut self,
        revision: Option<&'a Revision>,
        head: &CurrentChange<'_>,
    ) -> Option<Arc<Push>> {
        let revision = revision?;
        if !self.known.contains_key(revision) {
            let (earlier, tracked) = (head.files_at(revision)?, self.tracked.get(revision)?);
            let push = Push::new(earlier, head, tracked, &mut self.head_content_ids).await;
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
    /// Compares the head with the `earlier` snapshot. Fails if one of the `tracked` files, which contain
    /// findings or fixes, cannot be compared.
    async fn new(
        earlier: Arc<dyn Snapshot>,
        head: &CurrentChange<'_>,
        tracked: &BTreeSet<&RepoPath>,
        head_content_ids: &mut Option<ContentIds>,
    ) -> Result<Self, SourceError> {
        let (files, by_old_path, added) = Default::default();
        let mut push = Self { earlier, files, by_old_path, added, adds_nothing: true };
        if Arc::ptr_eq(&push.earlier, head.snapshot) {
            return Ok(push);
        }
        push.adds_nothing = head.lists_every_file;
        let inside = BTreeSet::from_iter(tracked.iter().copied().chain(head.paths()));
        let outside = touched_outside(&*push.earlier, head, &inside, head_content_ids).await;
        let mut touched = Vec::new();
        for path in inside.iter().copied().chain(outside.iter().flatten()) {
            let was = push.earlier.version_control().content_id(Tree::New, path).await;
            match (was, head.snapshot.version_control().content_id(Tree::New, path).await) {
                (Ok(was), Ok(is)) => touched.extend((was != is).then_some((path, was, is))),
                (Err(error), _) | (_, Err(error)) if tracked.contains(path) => return Err(error),
                _ => push.adds_nothing &= !(inside.contains(path) && head.may_contain_code(path)),
            }
        }

        // Detect renames. A new file is paired with a deleted file if both have the same content, or if the
        // change's diff lists the pair as a rename.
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
            let may_add_code = is_inside && head.may_contain_code(to);
            if index >= tracked.len() + MAX_OTHER_FILES {
                push.adds_nothing &= !may_add_code;
                continue;
            }
            let was = push.earlier.read(Tree::New, from, limit).await;
            match (was, head.snapshot.read(Tree::New, to, limit).await) {
                (Ok(was), Ok(is)) => {
                    let mut file = PushedFile::new((from, was), (to, is), head);
                    file.is_from_the_base = !is_inside
                        && push.earlier.version_control().content_id(Tree::Old, from).await
                            == push.earlier.version_control().content_id(Tree::New, from).await;
                    if may_add_code {
                        push.record_additions(&file, head);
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

    /// Records the lines that `file` adds in `self.added`, and updates `adds_nothing`. The caller must
    /// append `file` to `self.files` next, because the lines are stored under that index.
    fn record_additions(&mut self, file: &PushedFile, head: &CurrentChange<'_>) {
        // A line that is also in the base came from a merge or a revert, so it does not count as added
        // code.
        let changed = ChangedLines::new(head, &file.path, Side::New);
        for line in file.edits.iter().flat_map(|(_, added)| added.clone()) {
            let text = without_space(&file.new[line]);
            if !text.is_empty() {
                self.adds_nothing &= !changed.include(&(line..line + 1));
                self.added.entry(text).or_default().push((self.files.len(), line));
            }
        }
    }

    /// Returns the edited files that are or were part of the change. Files that changed only in the base
    /// are skipped, so that merging the base causes no model calls.
    pub(super) fn own_files(&self) -> impl Iterator<Item = &PushedFile> {
        self.files.iter().filter(|file| !file.is_from_the_base)
    }

    /// Returns whether the push edited no file of the change.
    pub(super) fn is_empty(&self) -> bool {
        self.own_files().next().is_none()
    }

    /// Returns the file whose path at the earlier revision was `path`, or `None` if the push did not touch
    /// it.
    pub(super) fn file(&self, path: &RepoPath) -> Option<&PushedFile> {
        self.by_old_path.get(path).map(|&index| &self.files[index])
    }

    /// Returns the location at the head of `lines`, which were in the file `path` at the earlier revision.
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
        let diff_location = (!in_place.is_empty()).then_some((index, in_place.start));

        // The diff alone is not reliable: when code moves, the diff can pair its lines with identical lines
        // in unrelated code. So each candidate location is scored by how many neighbouring lines match, and
        // nearer lines weigh more. On a tie, the location that the diff gives is chosen.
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
            let is_own_line = Some(place) == diff_location || resembles(place);
            (
                neighbours(place) + usize::from(is_own_line) * OWN_LINE_SCORE,
                Some(place) == diff_location,
                Reverse(place),
            )
        };
        let move_candidates =
            self.move_candidates(file, paragraph.clone(), lines.start).into_iter();
        let best = move_candidates
            .filter(|&place| is_edited || resembles(place))
            .chain(diff_location)
            .max_by_key(score);
        let Some(place @ (to, start)) = best else { return Destination::Unknown };
        if best == diff_location && !is_edited {
            return Destination::Unchanged(file.path.clone(), in_place);
        }

        let target = &self.files[to];
        let end = if best == diff_location {
            in_place.end
        } else {
            target.new.len().min(start + lines.len())
        };
        match resembles(place) && (best == diff_location || neighbours(place) > 0) {
            true => Destination::Edited(target.path.clone(), start..end),
            false => Destination::Rewritten(target.path.clone(), start..end),
        }
    }

    /// Returns the locations that the old line `start` may have moved to, each as a file index and a line.
    /// Every removed line of `paragraph` is looked up among the added lines. Each match gives one location.
    /// For example, if the line two below `start` reappears at line 50, the location is line 48.
    fn move_candidates(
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
    /// Compares two versions of a file. The first two arguments are the old and the new version, each as a
    /// path and the content at that path, if the file exists.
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

    /// Returns the range of old lines around the first of `lines`. The range extends up to `NEIGHBOURS`
    /// lines in each direction, and stops at blank lines.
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

    /// Maps an old `line` to the new file. Returns the index where it starts, or the exclusive index where
    /// it ends if `is_end` is true. Within an edit, removed and added lines are paired in order, and the
    /// last removed line maps to all remaining added lines.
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

    /// Returns whether the old `line` was certainly removed. A deletion is ambiguous if the lines next to it
    /// are identical to the deleted lines. For example, when `a a` becomes `a`, either line could be the
    /// deleted one. This function returns false if `line` could be one that survived.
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
            None => head.lists_every_file.then(Vec::new),
        })
    }

    /// Returns whether any of `lines`, which are indexes that start at 0, is one of the changed lines.
    pub(super) fn include(&self, lines: &Range<usize>) -> bool {
        let Some(numbers) = &self.0 else { return true };
        let first = numbers.partition_point(|&number| number as usize <= lines.start);
        numbers.get(first).is_some_and(|&number| number as usize <= lines.end)
    }
}

/// Returns up to `MAX_OUTSIDE_FILES` files that differ between `earlier` and the head and are not in
/// `inside`. If there are more, files that used to be part of the change are preferred over files that
/// changed only in the base.
async fn touched_outside(
    earlier: &dyn Snapshot,
    head: &CurrentChange<'_>,
    inside: &BTreeSet<&RepoPath>,
    head_content_ids: &mut Option<ContentIds>,
) -> Option<Vec<RepoPath>> {
    let before =
        ContentIds::from_iter(earlier.version_control().content_ids(Tree::New).await.ok()?);
    if head_content_ids.is_none() {
        *head_content_ids = Some(
            head.snapshot
                .version_control()
                .content_ids(Tree::New)
                .await
                .ok()?
                .into_iter()
                .collect(),
        );
    }
    let now = head_content_ids.as_ref()?;
    let differs = |path: &&RepoPath| before.get(*path) != now.get(*path) && !inside.contains(path);
    let mut paths =
        Vec::from_iter(BTreeSet::from_iter(before.keys().chain(now.keys()).filter(differs)));
    if paths.len() > MAX_OUTSIDE_FILES {
        let base = ContentIds::from_iter(
            earlier.version_control().content_ids(Tree::Old).await.unwrap_or_default(),
        );
        paths.sort_by_key(|path| base.get(*path) == before.get(*path));
    }
    Some(paths.into_iter().take(MAX_OUTSIDE_FILES).cloned().collect())
}

/// Returns the edits that the change made to `path` at the `earlier` revision, relative to that revision's
/// merge base.
pub(super) async fn edits_at(
    earlier: &dyn Snapshot,
    path: &RepoPath,
) -> Result<Vec<Edit>, SourceError> {
    let old = bytes(earlier.read(Tree::Old, path, MAX_FILE_BYTES).await?);
    let new = bytes(earlier.read(Tree::New, path, MAX_FILE_BYTES).await?);
    Ok(edits(&lines_of(&old), &lines_of(&new)))
}

/// Returns `text` with all white space removed, including the spaces between words.
pub(super) fn without_space(text: &str) -> String {
    text.split_whitespace().collect()
}

/// Returns the content of `file`. A file that does not exist counts as empty.
fn bytes(file: Option<Blob>) -> Vec<u8> {
    file.map(|blob| blob.bytes).unwrap_or_default()
}

/// Splits a file's content into lines. UTF-16 is decoded, and bytes that are not valid UTF-8 are escaped.
fn lines_of(bytes: &[u8]) -> Vec<String> {
    encoding::escaped(&encoding::from_utf16(bytes)).split_terminator('\n').map(Into::into).collect()
}

fn edits(old: &[String], new: &[String]) -> Vec<Edit> {
    let [old, new] = [old, new].map(|lines| Vec::from_iter(lines.iter().map(String::as_bytes)));
    line_diff::edits(&old, &new)
}

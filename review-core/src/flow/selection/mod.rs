//! Decides, for each changed file, whether it is reviewed, excluded or unreviewed.

mod abridge;
mod deferred;
mod marks;
mod merged;
mod moves;

use std::collections::{HashMap, HashSet};

use marks::Marks;

use crate::{
    change::{
        BinaryKind, Content, Diff, Digest, FileDiff, FileMode, RepoPath, Side, classify, lockfile,
    },
    guidance::{Globs, TrustedCommit},
    notes::Notes,
    report::Omitted,
    snapshot::{MAX_FILE_BYTES, Snapshot, Tree},
    source::Change,
    text,
};

const LOCKFILE: &str = "a lockfile";
const MERGED: &str = "the base already has this content";
/// How many files a line of the report names.
const MAX_NAMED: usize = 5;

/// What became of a change's files, which go by their indexes in its diff.
#[derive(Default)]
pub(super) struct Selection {
    pub(super) selected: Vec<usize>,
    /// What reviewers see of the selected files in place of their diffs: a part, or the whole file.
    pub(super) shown_instead: HashMap<usize, FileDiff>,
    /// The files that bring in compiled code, each with what stands for its content.
    pub(super) compiled: Vec<(RepoPath, Digest)>,
    pub(super) omitted: Vec<Omitted>,
    /// What changed in the lockfiles, briefly.
    pub(super) lockfiles: String,
}

enum Fate {
    Reviewed,
    /// It is binary, and its lines of text are.
    AsText,
    /// Only this much of it is.
    InPart(Box<FileDiff>),
    Excluded(&'static str),
    Unreviewed(String),
}

struct Selector<'a> {
    narrowed_to: &'a [RepoPath],
    excluded: &'a Globs,
    marks: Marks,
    /// The paths that merging the change would leave as they are.
    merged: HashSet<RepoPath>,
    snapshot: &'a dyn Snapshot,
}

/// Also returns the change's diff, with the lines of all that is to be reviewed or checked.
pub(super) async fn select(
    mut diff: Diff,
    change: &Change,
    excluded: &Globs,
    trusted: &TrustedCommit<'_>,
    notes: &mut Notes,
) -> (Diff, Selection) {
    let marks = Marks::load(&diff, trusted, notes).await;
    let (merged, snapshot) = (merged::paths(&diff, change).await, &*change.snapshot);
    let mut selector =
        Selector { narrowed_to: &change.narrowed_to, excluded, marks, merged, snapshot };
    if diff.files().iter().any(|file| matches!(file.content(), Content::Deferred { .. })) {
        let mut files = diff.into_files();
        selector.compare_deferred(&mut files, trusted, notes).await;
        diff = Diff::new(files);
    }

    let (mut selection, mut shortened, mut escaped) =
        (Selection::default(), Vec::new(), Vec::new());
    for index in 0..diff.files().len() {
        let file = &diff.files()[index];
        let choice = selector.choice(file);
        if choice.is_none_or(|reason| reason == LOCKFILE)
            && is_lockfile(file)
            && !file.entries().any(|entry| excluded.matches(&entry.path))
            && !file.hunks().is_empty()
        {
            selection.lockfiles += &lockfile::summary(file);
        }
        let path = file.path().clone();
        let mut instead = match choice {
            None => selector.in_place_of_its_diff(file).await,
            Some(_) => None,
        };
        let fate = match choice {
            Some(reason) => Fate::Excluded(reason),
            None => selector.by_content(instead.as_ref().unwrap_or(file)).await,
        };
        if choice.is_none() {
            let compiled = instead.as_ref().unwrap_or(file).compiled_code();
            selection.compiled.extend(compiled.map(|content| (path.clone(), content)));
        }
        if matches!(fate, Fate::AsText) {
            instead.as_mut().unwrap_or_else(|| &mut diff.files_mut()[index]).show_legible_lines();
        }
        let file = instead.as_ref().unwrap_or(&diff.files()[index]);
        let abridged = match fate {
            Fate::Reviewed | Fate::AsText => abridge::abridged(file, selector.snapshot).await,
            Fate::InPart(part) => Some(*part),
            Fate::Excluded(reason) => {
                selection.omitted.push(Omitted { path, reason: reason.into(), excluded: true });
                continue;
            }
            Fate::Unreviewed(reason) => {
                selection.omitted.push(Omitted { path, reason, excluded: false });
                continue;
            }
        };
        let shown = abridged.as_ref().unwrap_or(file);
        escaped.extend((!shown.is_utf8()).then(|| path.to_string()));
        shortened.extend(abridged.iter().map(|part| format!("{path} ({})", part.notes.join("; "))));
        selection.shown_instead.extend(abridged.or(instead).map(|shown| (index, shown)));
        selection.selected.push(index);
    }
    degrade(notes, "not all of a diff was shown", &shortened);
    degrade(notes, "bytes that are not UTF-8 were shown escaped", &escaped);
    let merged = selection.omitted.iter().filter(|it| it.reason == MERGED).count();
    notes.warnings.extend((merged > 0).then(|| {
        format!(
            "the base already has the new content of {}, as after a squash merge, so that is not \
             reviewed again; a rebase takes it out of the change",
            text::count(merged, "changed file")
        )
    }));
    (diff, selection)
}

impl Selection {
    /// The omitted files that must not be shown as context either. Those that the base has may be.
    pub(super) fn withheld_paths(&self) -> HashSet<RepoPath> {
        self.omitted.iter().filter(|it| it.reason != MERGED).map(|it| it.path.clone()).collect()
    }
}

impl Selector<'_> {
    /// Why the operator or the trusted commit leaves `file` out.
    fn choice(&self, file: &FileDiff) -> Option<&'static str> {
        let becomes_a_link = file.entry(Side::New).is_some_and(|entry| !entry.mode.is_file());
        if self.is_outside(file) {
            Some("outside the paths that were named")
        } else if both(file, |path| self.excluded.matches(path)) {
            Some("matches excluded_paths")
        } else if both(file, |path| self.marks.is_generated(path)) && !becomes_a_link {
            Some(if is_lockfile(file) { LOCKFILE } else { "generated" })
        } else if both(file, |path| self.merged.contains(path)) {
            Some(MERGED)
        } else {
            None
        }
    }

    fn is_outside(&self, file: &FileDiff) -> bool {
        !self.narrowed_to.is_empty()
            && both(file, |path| !self.narrowed_to.iter().any(|named| path.is_within(named)))
    }

    /// Returns what to show of a file whose diff would show an excluded path, or would not show
    /// content that now takes effect.
    async fn in_place_of_its_diff(&self, file: &FileDiff) -> Option<FileDiff> {
        let (old, new) = (file.entry(Side::Old)?, file.entry(Side::New)?);
        if !matches!(file.content(), Content::Text(_)) {
            return None;
        }
        if self.excluded.matches(&new.path) {
            return Some(
                file.only_side(Side::Old).noting("the lines that it gains are excluded".into()),
            );
        }
        let was_left_out = self.excluded.matches(&old.path)
            || (self.marks.is_generated(&old.path) && old.path != new.path);
        let why = was_left_out
            .then_some("it was not reviewed under its old name")
            .or(moves::takes_effect(file))?;
        let unavailable = |cause: &dyn std::fmt::Display| {
            let reason = format!("{why}, and its content could not be read: {cause}");
            FileDiff::new(file.sides().clone(), Content::Unavailable(reason))
        };
        Some(match self.snapshot.read(Tree::New, &new.path, MAX_FILE_BYTES).await {
            Ok(Some(blob)) => FileDiff::between(file.sides().clone(), b"", &blob.bytes)
                .noting(format!("shown whole, because {why}")),
            Ok(None) => unavailable(&"the snapshot lacks it"),
            Err(error) => unavailable(&error),
        })
    }

    async fn by_content(&self, file: &FileDiff) -> Fate {
        let gap = |reason: &str| Fate::Unreviewed(reason.into());
        match file.content() {
            Content::Text(_) if is_lockfile(file) => match abridge::beyond_lock_entries(file) {
                Some(odd) => Fate::InPart(odd.into()),
                None => Fate::Excluded(LOCKFILE),
            },
            Content::Text(_) => Fate::Reviewed,
            Content::Filtered if self.marks.trusts_filter(file.path()) => Fate::Excluded(
                "under a clean filter, so what is on disk is not sent; stage it to review what git stores",
            ),
            Content::Filtered => {
                gap("under a clean filter that the change itself may have put it under")
            }
            Content::Unavailable(_) if self.is_gone(file).await => Fate::Reviewed,
            Content::Unavailable(reason) => gap(reason),
            Content::Deferred { .. } => gap("its source did not compare it"),
            Content::Binary { kind: BinaryKind::WasText, .. } => {
                gap("it was text, and is now binary")
            }
            Content::Binary { kind: BinaryKind::Unexamined, .. } => {
                gap("its diff has no text, and its bytes could not be examined")
            }
            // A built-in check reports it, and a person can dismiss that.
            Content::Binary { .. } if file.compiled_code().is_some() => {
                match file.has_legible_lines() {
                    true => Fate::AsText,
                    false => Fate::Excluded("compiled code"),
                }
            }
            Content::Binary { kind, .. } => {
                let may_run = *kind == BinaryKind::Script || (!is_plain(file) && !file.is_media);
                let is_data = !may_run && both(file, |path| !classify::is_named_like_source(path));
                match (is_data, file.entry(Side::New).is_some()) {
                    (true, _) if file.has_legible_lines() => Fate::AsText,
                    (true, _) => Fate::Excluded("binary"),
                    // That it is gone is the whole change, and the reviewer is told so.
                    (false, false) => Fate::Reviewed,
                    (false, true) if may_run => gap("an executable with binary content"),
                    (false, true) => gap(
                        "named like source, but binary: it has a NUL byte, or is UTF-16 with no byte-order mark",
                    ),
                }
            }
        }
    }

    /// Whether `file` is deleted, by the snapshot's word too.
    async fn is_gone(&self, file: &FileDiff) -> bool {
        file.entry(Side::New).is_none()
            && matches!(self.snapshot.read(Tree::New, file.path(), 0).await, Ok(None))
    }
}

/// Both names of a rename must agree, or moving a file would be a way to hide it.
fn both(file: &FileDiff, test: impl Fn(&RepoPath) -> bool) -> bool {
    file.entries().all(|entry| test(&entry.path))
}

fn is_plain(file: &FileDiff) -> bool {
    file.entries().all(|entry| entry.mode == FileMode::Regular)
}

fn is_lockfile(file: &FileDiff) -> bool {
    is_plain(file) && both(file, classify::is_lockfile)
}

fn degrade(notes: &mut Notes, what: &str, files: &[String]) {
    let (named, others) = files.split_at(files.len().min(MAX_NAMED));
    let others = if others.is_empty() {
        String::new()
    } else {
        format!(", and {}", text::count(others.len(), "other file"))
    };
    if !named.is_empty() {
        notes.degraded.push(format!("{what}: {}{others}", named.join(", ")));
    }
}

//! Decides, for each changed file, whether it is reviewed, excluded or unreviewed.
//!
//! An excluded file is left out on purpose. An unreviewed file needs a review but cannot get one, which
//! blocks the review.

mod abridge;
mod attributes;
mod deferred;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod known;
mod moves;

use std::collections::{HashMap, HashSet};

use attributes::Attributes;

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

/// The reason that the report gives for excluding a lockfile.
const LOCKFILE: &str = "a lockfile";
/// The reason that the report gives for excluding a file whose new content is already in the base branch.
const MERGED: &str = "the base already has this content";
/// The reason that the report gives for excluding a file after a forced push, if the replaced commits made
/// the same edit to it.
const PUSHED: &str = "this edit was already pushed";
/// The maximum number of files that one note in the report names.
const MAX_NAMED: usize = 5;

/// The files of a change that are reviewed, and the files that are omitted.
#[derive(Default)]
pub(super) struct Selection {
    /// The files to review, as indexes into the diff.
    pub(super) selected: Vec<usize>,
    /// Replacements for the diffs of some selected files, by index. A replacement shows either a part of the
    /// diff or the file's entire content.
    pub(super) shown_instead: HashMap<usize, FileDiff>,
    /// The files that add compiled code, each with a hash that identifies its content.
    pub(super) compiled: Vec<(RepoPath, Digest)>,
    pub(super) omitted: Vec<Omitted>,
    /// A short summary of the changes to lockfiles.
    pub(super) lockfiles: String,
}

/// The decision about one changed file.
enum Treatment {
    Reviewed,
    /// The file is binary, but its readable lines are reviewed.
    AsText,
    /// Only this part of the file's diff is reviewed.
    InPart(Box<FileDiff>),
    Excluded(&'static str),
    Unreviewed(String),
}

/// The information that is needed to decide about each file.
struct Selector<'a> {
    /// If this is not empty, only these files and folders are reviewed.
    narrowed_to: &'a [RepoPath],
    excluded: &'a Globs,
    attributes: Attributes,
    /// The paths that merging the change would leave as they are.
    merged: HashSet<RepoPath>,
    /// The paths whose edits the remote branch already has.
    pushed: HashSet<RepoPath>,
    snapshot: &'a dyn Snapshot,
}

/// Decides which files of `diff` are reviewed. Also returns an updated `diff`. The source may have listed
/// some files without their diffs, and those diffs are filled in if the review or the checks need them.
pub(super) async fn select(
    mut diff: Diff,
    change: &Change,
    excluded: &Globs,
    trusted: &TrustedCommit<'_>,
    notes: &mut Notes,
) -> (Diff, Selection) {
    let attributes = Attributes::load(&diff, trusted, notes).await;
    let merged = known::in_base(&diff, change).await;
    let (pushed, snapshot) = (known::already_pushed(&diff, change).await, &*change.snapshot);
    let mut selector = Selector {
        narrowed_to: &change.narrowed_to,
        excluded,
        attributes,
        merged,
        pushed,
        snapshot,
    };
    if diff.files().iter().any(|file| matches!(file.content(), Content::Deferred { .. })) {
        let mut files = diff.into_files();
        selector.compare_deferred(&mut files, trusted, notes).await;
        diff = Diff::new(files);
    }

    let (mut selection, mut shortened, mut escaped) =
        (Selection::default(), Vec::new(), Vec::new());
    for index in 0..diff.files().len() {
        let file = &diff.files()[index];
        let exclusion = selector.exclusion_reason(file);
        if exclusion.is_none_or(|reason| reason == LOCKFILE)
            && is_lockfile(file)
            && !file.entries().any(|entry| excluded.matches(&entry.path))
            && !file.hunks().is_empty()
        {
            selection.lockfiles += &lockfile::summary(file);
        }
        let path = file.path().clone();
        let mut replacement = match exclusion {
            None => selector.replacement_diff(file).await,
            Some(_) => None,
        };
        let treatment = match exclusion {
            Some(reason) => Treatment::Excluded(reason),
            None => selector.treatment_by_content(replacement.as_ref().unwrap_or(file)).await,
        };
        if exclusion.is_none() {
            let compiled = replacement.as_ref().unwrap_or(file).compiled_code();
            selection.compiled.extend(compiled.map(|content| (path.clone(), content)));
        }
        if matches!(treatment, Treatment::AsText) {
            replacement
                .as_mut()
                .unwrap_or_else(|| &mut diff.files_mut()[index])
                .show_legible_lines();
        }
        let file = replacement.as_ref().unwrap_or(&diff.files()[index]);
        let abridged = match treatment {
            Treatment::Reviewed | Treatment::AsText => {
                abridge::abridged(file, selector.snapshot).await
            }
            Treatment::InPart(part) => Some(*part),
            Treatment::Excluded(reason) => {
                selection.omitted.push(Omitted { path, reason: reason.into(), excluded: true });
                continue;
            }
            Treatment::Unreviewed(reason) => {
                selection.omitted.push(Omitted { path, reason, excluded: false });
                continue;
            }
        };
        let shown = abridged.as_ref().unwrap_or(file);
        escaped.extend((!shown.is_utf8()).then(|| path.to_string()));
        shortened.extend(abridged.iter().map(|part| format!("{path} ({})", part.notes.join("; "))));
        selection.shown_instead.extend(abridged.or(replacement).map(|shown| (index, shown)));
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
    /// Returns the omitted files that must not be shown as context either. A file may still be shown if it
    /// was omitted only because the base already has its content, or because its edit was already pushed.
    pub(super) fn withheld_paths(&self) -> HashSet<RepoPath> {
        self.omitted.iter().filter(|it| !is_nothing_new(it)).map(|it| it.path.clone()).collect()
    }
}

impl Selector<'_> {
    /// Returns the reason why `file` is deliberately left out: it is outside the named paths, matches
    /// `excluded_paths`, is generated, or has an edit that is already merged or pushed. Returns `None`
    /// otherwise.
    fn exclusion_reason(&self, file: &FileDiff) -> Option<&'static str> {
        let becomes_a_link = file.entry(Side::New).is_some_and(|entry| !entry.mode.is_file());
        if self.is_outside(file) {
            Some("outside the paths that were named")
        } else if all_paths(file, |path| self.excluded.matches(path)) {
            Some("matches excluded_paths")
        } else if all_paths(file, |path| self.attributes.is_generated(path)) && !becomes_a_link {
            Some(if is_lockfile(file) { LOCKFILE } else { "generated" })
        } else if all_paths(file, |path| self.merged.contains(path)) {
            Some(MERGED)
        } else if all_paths(file, |path| self.pushed.contains(path)) {
            Some(PUSHED)
        } else {
            None
        }
    }

    /// Returns whether the review is limited to named paths and `file` is not among them.
    fn is_outside(&self, file: &FileDiff) -> bool {
        !self.narrowed_to.is_empty()
            && all_paths(file, |path| !self.narrowed_to.iter().any(|named| path.is_within(named)))
    }

    /// Returns a replacement for the diff of `file`, or `None` if the diff can be shown as it is.
    ///
    /// A file that moves to an excluded path shows only its old side. A file is shown in full if it was
    /// excluded under its old name, or if a move or a mode change may make its unchanged content take effect,
    /// as when a script moves into `hooks/`.
    async fn replacement_diff(&self, file: &FileDiff) -> Option<FileDiff> {
        let (old, new) = (file.entry(Side::Old)?, file.entry(Side::New)?);
        if !matches!(file.content(), Content::Text(_)) {
            return None;
        }
        if self.excluded.matches(&new.path) {
            return Some(
                file.only_side(Side::Old).with_note("the lines that it gains are excluded".into()),
            );
        }
        let was_left_out = self.excluded.matches(&old.path)
            || (self.attributes.is_generated(&old.path) && old.path != new.path);
        let why = was_left_out
            .then_some("it was not reviewed under its old name")
            .or(moves::takes_effect(file))?;
        let unavailable = |cause: &dyn std::fmt::Display| {
            let reason = format!("{why}, and its content could not be read: {cause}");
            FileDiff::new(file.sides().clone(), Content::Unavailable(reason))
        };
        Some(match self.snapshot.read(Tree::New, &new.path, MAX_FILE_BYTES).await {
            Ok(Some(blob)) => FileDiff::between(file.sides().clone(), b"", &blob.bytes)
                .with_note(format!("shown whole, because {why}")),
            Ok(None) => unavailable(&"the snapshot lacks it"),
            Err(error) => unavailable(&error),
        })
    }

    /// Decides from its content how to treat a file for which `exclusion_reason` returned `None`.
    async fn treatment_by_content(&self, file: &FileDiff) -> Treatment {
        let unreviewed = |reason: &str| Treatment::Unreviewed(reason.into());
        match file.content() {
            Content::Text(_) if is_lockfile(file) => match abridge::unusual_lockfile_lines(file) {
                Some(unusual_lines) => Treatment::InPart(unusual_lines.into()),
                None => Treatment::Excluded(LOCKFILE),
            },
            Content::Text(_) => Treatment::Reviewed,
            Content::Filtered if self.attributes.trusts_filter(file.path()) => Treatment::Excluded(
                "under a clean filter, so what is on disk is not sent; stage it to review what git stores",
            ),
            Content::Filtered => {
                unreviewed("under a clean filter that the change itself may have put it under")
            }
            Content::Unavailable(_) if self.is_deleted(file).await => Treatment::Reviewed,
            Content::Unavailable(reason) => unreviewed(reason),
            Content::Deferred { .. } => unreviewed("its source did not compare it"),
            Content::Binary { kind: BinaryKind::WasText, .. } => {
                unreviewed("it was text, and is now binary")
            }
            Content::Binary { kind: BinaryKind::Unexamined, .. } => {
                unreviewed("its diff has no text, and its bytes could not be examined")
            }
            // Compiled code does not block the review. A built-in check reports it, and a person can dismiss
            // that finding.
            Content::Binary { .. } if file.compiled_code().is_some() => {
                match file.has_legible_lines() {
                    true => Treatment::AsText,
                    false => Treatment::Excluded("compiled code"),
                }
            }
            Content::Binary { kind, .. } => {
                let may_run =
                    *kind == BinaryKind::Script || (!is_regular_file(file) && !file.is_media);
                let is_data =
                    !may_run && all_paths(file, |path| !classify::is_named_like_source(path));
                match (is_data, file.entry(Side::New).is_some()) {
                    (true, _) if file.has_legible_lines() => Treatment::AsText,
                    (true, _) => Treatment::Excluded("binary"),
                    // The file is deleted. The reviewer is told about the deletion, and needs no content.
                    (false, false) => Treatment::Reviewed,
                    (false, true) if may_run => unreviewed("an executable with binary content"),
                    (false, true) => unreviewed(
                        "named like source, but binary: it has a NUL byte, or is UTF-16 with no byte-order mark",
                    ),
                }
            }
        }
    }

    /// Returns whether both the diff and the snapshot show that `file` is deleted.
    async fn is_deleted(&self, file: &FileDiff) -> bool {
        file.entry(Side::New).is_none()
            && matches!(self.snapshot.read(Tree::New, file.path(), 0).await, Ok(None))
    }
}

/// Returns whether `test` is true for both the old and the new path of `file`. If one path were enough, a
/// change could hide a file from review by renaming it.
fn all_paths(file: &FileDiff, test: impl Fn(&RepoPath) -> bool) -> bool {
    file.entries().all(|entry| test(&entry.path))
}

/// Returns whether `file` is a regular, non-executable file on every side where it exists.
fn is_regular_file(file: &FileDiff) -> bool {
    file.entries().all(|entry| entry.mode == FileMode::Regular)
}

fn is_lockfile(file: &FileDiff) -> bool {
    is_regular_file(file) && all_paths(file, classify::is_lockfile)
}

/// Marks the review as degraded (done with less information than usual), with a note that says `what`
/// happened to `files`. Does nothing if `files` is empty.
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

/// Returns whether the file was left out because its edit was already pushed or merged.
pub(super) fn is_nothing_new(omitted: &Omitted) -> bool {
    [MERGED, PUSHED].contains(&&*omitted.reason)
}

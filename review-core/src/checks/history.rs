//! Finds credentials that a push would publish although the diff does not show them: in earlier commits,
//! commit messages, tags, and files that have no line diff.

use std::{
    collections::{BTreeMap, HashSet},
    ops::ControlFlow,
    sync::{Arc, Mutex, PoisonError},
};

use super::{
    credentials::{self, Credential},
    whole_file,
};
use crate::{
    change::{BinaryKind, CommitId, Content, Diff, Digest, Entry, FileDiff, RepoPath, Side, Tag},
    encoding,
    finding::{Finding, Severity},
    role::RoleName,
    secrets,
    snapshot::{Snapshot, SourceError, Tree},
    source::Change,
    text,
};

/// The placeholder path for a finding in a commit message.
const COMMIT_MESSAGE: &str = "COMMIT_MSG";
/// The placeholder path for a finding in a tag.
const TAG_MESSAGE: &str = "TAG_MSG";

/// The result of [`search`].
pub(crate) struct SearchResult {
    /// One finding for each credential. It points to the credential's oldest occurrence outside the paths in
    /// the `exempt_paths` setting, or to the oldest occurrence if all are in such paths.
    pub(crate) findings: Vec<Finding>,
    /// Messages about text that could not be searched. Any such gap makes the review incomplete, so that it
    /// cannot pass.
    pub(crate) gaps: Vec<String>,
    /// Messages about omissions that still let the review pass: binary data that could not be searched, and
    /// commits that the change's `Source` has no way to read.
    pub(crate) degraded: Vec<String>,
}

/// One occurrence of a credential.
struct Leak<'a> {
    place: Place<'a>,
    credential: Credential,
}

/// The place in which a credential was found.
#[derive(Clone)]
enum Place<'a> {
    /// A file in the given commit, or in uncommitted work if the commit is `None`.
    File(Option<&'a CommitId>, RepoPath),
    Message(&'a CommitId),
    Tag(&'a Tag),
}

/// Maps each reason why something was not searched to the affected commits. In a list of commits, `None`
/// stands for the files as they are after the change.
type Reasons<'a> = BTreeMap<String, Vec<Option<&'a CommitId>>>;

/// The state of a search for credentials. `gaps` and `degraded` become the fields of `SearchResult` with the
/// same names.
struct Search<'a> {
    change: &'a Change,
    /// The occurrences found so far, newest first.
    leaks: Vec<Leak<'a>>,
    gaps: Reasons<'a>,
    degraded: Reasons<'a>,
}

/// Searches `change` for credentials that its diff does not show.
///
/// `is_exempt` says whether the `exempt_paths` setting covers a finding. `is_unreviewed` says whether a file
/// could not be reviewed. Such a file already keeps the review from passing, so a failure to read it is not
/// added to `gaps`. Returns an error if storage or the network fails while a commit is read.
pub(crate) async fn search(
    change: &Change,
    is_exempt: impl Fn(&Finding) -> bool,
    is_unreviewed: impl Fn(&RepoPath) -> bool,
) -> Result<SearchResult, SourceError> {
    let mut search =
        Search { change, leaks: Vec::new(), gaps: Reasons::new(), degraded: Reasons::new() };
    for tag in &change.tags {
        search.add(Place::Tag(tag), credentials::in_text(&tag.text));
    }
    let head = change.pins.head.as_ref().filter(|_| change.manifest.is_none());
    for file in change.diff.files().iter().filter(|file| needs_full_search(file, change)) {
        match whole_file::search(&*change.snapshot, Tree::New, file.path()).await {
            Ok(found) => search.add(Place::File(head, file.path().clone()), found),
            Err(_) if is_unreviewed(file.path()) => {}
            Err(error) => search.record_unsearched(None, file, &error),
        }
    }
    for commit in change.history() {
        search.add(Place::Message(&commit.id), credentials::in_text(&commit.message));
        // The head commit's files need no search, because their content is in the diff or was already in the
        // base. If there are uncommitted edits, `head` is `None`, so the newest commit is searched like any
        // other.
        if head != Some(&commit.id) {
            search.read_commit(&commit.id).await?;
        }
    }

    let Search { mut leaks, gaps, degraded, .. } = search;
    let known = known_parts(change, &leaks).await;
    leaks.retain(|leak| leak.is_new(&known));
    let mut found = Vec::from_iter(leaks.iter().rev().map(|leak| (leak.finding(), leak)));
    found.sort_by_key(|(finding, _)| is_exempt(finding));
    let mut seen = HashSet::new();
    found.retain(|(_, leak)| seen.insert(&leak.credential.parts));
    let findings = found.into_iter().map(|(finding, _)| finding).collect();
    Ok(SearchResult { findings, gaps: describe(gaps), degraded: describe(degraded) })
}

impl<'a> Search<'a> {
    fn add(&mut self, place: Place<'a>, found: Vec<Credential>) {
        let leak = |credential| Leak { place: place.clone(), credential };
        self.leaks.extend(found.into_iter().map(leak));
    }

    /// Records that `file` could not be searched.
    fn record_unsearched(
        &mut self,
        commit: Option<&'a CommitId>,
        file: &FileDiff,
        error: &SourceError,
    ) {
        let reasons = if file.is_binary() { &mut self.degraded } else { &mut self.gaps };
        reasons.entry(format!("{}: {error}", file.path())).or_default().push(commit);
    }

    /// Searches the content that `commit` adds, and records whatever could not be searched.
    async fn read_commit(&mut self, commit: &'a CommitId) -> Result<(), SourceError> {
        let change = self.change;
        let read = match change.snapshot.version_control().commit_diff(commit).await {
            Err(SourceError::Precondition(why)) => {
                self.degraded.entry(why).or_default().push(Some(commit));
                return Ok(());
            }
            read => read?,
        };
        if let Some(why) = read.gap {
            self.gaps.entry(why).or_default().push(Some(commit));
        }
        let files = read.against_parents.iter().flat_map(Diff::files);
        let files = files.filter(|file| needs_full_search(file, change));
        let files = BTreeMap::from_iter(files.map(|file| (file.path(), file)));
        let snapshot = files
            .first_key_value()
            .and_then(|_| change.snapshot.version_control().at_revision(commit, commit));
        for (path, file) in files {
            let found = match &snapshot {
                Some(snapshot) => whole_file::search(&**snapshot, Tree::New, path).await,
                None => Err(SourceError::Precondition("its content is not available".into())),
            };
            match found {
                Ok(found) => self.add(Place::File(Some(commit), path.clone()), found),
                Err(error) => self.record_unsearched(Some(commit), file, &error),
            }
        }
        self.leaks.extend(added_by_commit(commit, read.against_parents, change));
        Ok(())
    }
}

impl Leak<'_> {
    /// Returns whether any part of the credential (the token, or a line of a private key) is missing from
    /// `known`, the result of `known_parts`.
    fn is_new(&self, known: &HashSet<String>) -> bool {
        !self.credential.parts.iter().all(|part| known.contains(part))
    }

    /// Creates the finding. Its id does not depend on the commit, so that a dismissal still applies after a
    /// rebase.
    fn finding(&self) -> Finding {
        let Credential { line, kind, parts } = &self.credential;
        let (commit, path, body) = match &self.place {
            Place::File(None, path) => {
                let body = format!(
                    "Line {line} of this file holds a credential ({kind}). Revoke it, and remove it."
                );
                let finding = Finding::new(path.clone(), Some(*line), Severity::Critical, body);
                return Finding { role: RoleName::Checks.to_string(), ..finding };
            }
            Place::File(Some(commit), path) => (
                *commit,
                path.clone(),
                format!(
                    "Commit {} holds a credential ({kind}) on line {line} of this file, and removing it later \
                     does not take it out of that commit. Revoke it, and rewrite the history.",
                    commit.short()
                ),
            ),
            Place::Message(commit) => (
                *commit,
                RepoPath::in_folder(None, COMMIT_MESSAGE),
                format!(
                    "The message of commit {} holds a credential ({kind}). Revoke it, and rewrite the history.",
                    commit.short()
                ),
            ),
            Place::Tag(tag) => (
                &tag.id,
                RepoPath::in_folder(None, TAG_MESSAGE),
                format!(
                    "The tag {} holds a credential ({kind}). Revoke it, and create the tag again without it.",
                    secrets::mask(&tag.name)
                ),
            ),
        };
        let fields =
            [b"history", path.as_bytes()].into_iter().chain(parts.iter().map(String::as_bytes));
        Finding {
            id: Digest::of_fields(fields).short(),
            role: RoleName::Checks.to_string(),
            commit: Some(commit.clone()),
            ..Finding::new(path, None, Severity::Critical, body)
        }
    }
}

/// Returns whether `file` has new content that its diff does not show, so that the complete file must be
/// searched. Media files, such as images and fonts, are not searched.
fn needs_full_search(file: &FileDiff, change: &Change) -> bool {
    let has_no_lines = match file.content() {
        Content::Text(_) => file.is_binary(),
        Content::Filtered => false,
        Content::Binary { kind, .. } => !file.is_media || *kind != BinaryKind::Data,
        Content::Deferred { .. } | Content::Unavailable(_) => true,
    };
    has_no_lines && file.entry(Side::New).is_some() && change.covers(file)
}

/// Returns the credentials that `commit` itself adds. For a merge commit, a credential counts only if it is
/// new relative to every parent.
fn added_by_commit<'a>(
    commit: &'a CommitId,
    against_parents: Vec<Diff>,
    change: &Change,
) -> Vec<Leak<'a>> {
    let new_to_parent = |diff: Diff| {
        let mut leaks = Vec::new();
        for mut file in diff.into_files().into_iter().filter(|file| change.covers(file)) {
            file.show_legible_lines();
            let old: HashSet<_> = credential_parts(&file, Side::Old).collect();
            let new = credentials::in_diff(&file, Side::New).into_iter();
            let new = new.filter(|found| !found.parts.iter().all(|part| old.contains(part)));
            leaks.extend(new.map(|credential| Leak {
                place: Place::File(Some(commit), file.path().clone()),
                credential,
            }));
        }
        leaks
    };
    let common = |mut leaks: Vec<Leak<'a>>, others: Vec<Leak<'a>>| {
        let others: HashSet<_> = others.iter().flat_map(|other| &other.credential.parts).collect();
        leaks.retain(|leak| leak.credential.parts.iter().any(|part| others.contains(part)));
        leaks
    };
    against_parents.into_iter().map(new_to_parent).reduce(common).unwrap_or_default()
}

/// Turns `reasons` into messages for the report. Only the first few reasons are listed individually.
fn describe(reasons: Reasons<'_>) -> Vec<String> {
    const MAX_REASONS: usize = 5;
    let others = reasons.len().saturating_sub(MAX_REASONS);
    let lead = "the change was not fully checked for credentials";
    let lines = reasons.into_iter().take(MAX_REASONS).map(|(why, commits)| match commits[..] {
        [None] => format!("{lead}: {why}"),
        [Some(only)] => format!("{lead}, in commit {}: {why}", only.short()),
        _ => format!("{lead}, in {}: {why}", text::count(commits.len(), "commit")),
    });
    let rest = (others > 0).then(|| format!("{lead}, for {}", text::count(others, "more reason")));
    lines.chain(rest).collect()
}

/// Returns the credential parts (tokens, and lines of private keys) that need no finding, because the diff
/// shows them or the old side of the change already has them. Collecting stops once all `leaks` are accounted
/// for, so the set may be incomplete.
async fn known_parts(change: &Change, leaks: &[Leak<'_>]) -> HashSet<String> {
    if leaks.is_empty() {
        return HashSet::new();
    }
    let files = change.diff.files().iter().filter(|file| change.covers(file));
    let mut known: HashSet<_> = files
        .flat_map(|file| credential_parts(file, Side::Old).chain(credential_parts(file, Side::New)))
        .collect();
    // First read the base version of each file that has a leak, because the scan of the entire base skips
    // large files.
    let mut paths = HashSet::new();
    for leak in leaks.iter().filter(|leak| leak.is_new(&known)) {
        if let Place::File(_, path) = &leak.place {
            paths.insert(change.diff.file(path).and_then(FileDiff::renamed_from).unwrap_or(path));
        }
    }
    for path in paths {
        let found = whole_file::search(&*change.snapshot, Tree::Old, path).await;
        known.extend(found.into_iter().flatten().flat_map(|credential| credential.parts));
    }
    if leaks.iter().any(|leak| leak.is_new(&known)) {
        known.extend(parts_in_base(&*change.snapshot).await);
    }
    known
}

/// Returns every token and every line of a private key on the old side of the change. A failed scan is
/// ignored, because that can only cause an extra finding, never a missed one.
async fn parts_in_base(snapshot: &dyn Snapshot) -> Vec<String> {
    let found = Arc::new(Mutex::new(Vec::new()));
    let shared = Arc::clone(&found);
    let visit = move |_: &Entry, bytes: &[u8]| {
        let secrets = secrets_in(bytes);
        shared.lock().unwrap_or_else(PoisonError::into_inner).extend(secrets);
        ControlFlow::Continue(())
    };
    _ = snapshot.scan(Tree::Old, None, Arc::new(|_| true), Arc::new(visit)).await;
    std::mem::take(&mut found.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Returns every token and every line of a private key in the content of a `file`.
fn secrets_in(file: &[u8]) -> Vec<String> {
    let file = encoding::from_utf16(file);
    if !secrets::may_be_in(&file) {
        return Vec::new();
    }
    credentials::in_text(&String::from_utf8_lossy(&file))
        .into_iter()
        .flat_map(|found| found.parts)
        .collect()
}

/// Returns every token and every line of a private key on one `side` of the file's hunks.
fn credential_parts(file: &FileDiff, side: Side) -> impl Iterator<Item = String> + use<> {
    credentials::in_diff(file, side).into_iter().flat_map(|found| found.parts)
}

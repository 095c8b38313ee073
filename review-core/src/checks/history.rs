//! Credentials that a change's commits hold, and its diff does not. A push sends them all the same.

use std::{
    collections::{BTreeMap, HashSet},
    ops::ControlFlow,
    sync::{Arc, Mutex, PoisonError},
};

use super::credentials::{self, Credential};
use crate::{
    change::{CommitId, Content, Diff, Digest, Entry, FileDiff, RepoPath, Side},
    encoding,
    finding::{Finding, Severity},
    notes::Notes,
    role::RoleName,
    secrets,
    snapshot::{MAX_FILE_BYTES, Snapshot, SourceError, Tree},
    source::Change,
    text,
};

/// The path of a finding in a commit's message.
const MESSAGE: &str = "COMMIT_MSG";

struct Leak<'a> {
    commit: &'a CommitId,
    /// `None` in the message.
    path: Option<RepoPath>,
    credential: Credential,
}

/// A finding for each such credential, at the oldest place that is not `exempt`, if it has one.
///
/// What the source cannot give is noted. It is an error if storage or the network fails.
pub(crate) async fn leaks(
    change: &Change,
    is_exempt: impl Fn(&Finding) -> bool,
    notes: &mut Notes,
) -> Result<Vec<Finding>, SourceError> {
    let (mut leaks, mut gaps) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for commit in change.history() {
        let in_message = credentials::in_text(&commit.message).into_iter();
        leaks.extend(in_message.map(|credential| Leak {
            commit: &commit.id,
            path: None,
            credential,
        }));
        // The last commit is not read, unless there are edits on top of it: all that it leaves is
        // in the diff, or was in the base.
        if change.manifest.is_none() && change.pins.head.as_ref() == Some(&commit.id) {
            continue;
        }
        let gap = match change.snapshot.commit_diff(&commit.id).await {
            Ok(read) => {
                let unread = unread(&read.against_parents, change);
                leaks.extend(added(&commit.id, read.against_parents, change));
                read.gap.or(unread)
            }
            Err(SourceError::Precondition(why)) => Some(why),
            Err(error) => return Err(error),
        };
        gap.into_iter().for_each(|why| gaps.entry(why).or_default().push(&commit.id));
    }
    note(gaps, notes);

    let known = known(change, &leaks).await;
    leaks.retain(|leak| !leak.credential.parts.iter().all(|part| known.contains(part)));
    let mut found = Vec::from_iter(leaks.iter().rev().map(|leak| (leak.finding(), leak)));
    found.sort_by_key(|(finding, _)| is_exempt(finding));
    let mut seen = HashSet::new();
    found.retain(|(_, leak)| seen.insert(&leak.credential.parts));
    Ok(found.into_iter().map(|(finding, _)| finding).collect())
}

impl Leak<'_> {
    /// Its id leaves out the commit, so that a dismissal outlasts a rebase.
    fn finding(&self) -> Finding {
        let (Credential { line, kind, parts }, commit) = (&self.credential, self.commit.short());
        let (path, place) = match &self.path {
            Some(path) => (
                path.clone(),
                format!(
                    "Commit {commit} holds a credential ({kind}) on line {line} of this file, and removing it later does not take it out of that commit"
                ),
            ),
            None => (
                RepoPath::in_folder(None, MESSAGE),
                format!("The message of commit {commit} holds a credential ({kind})"),
            ),
        };
        let fields =
            [b"history", path.as_bytes()].into_iter().chain(parts.iter().map(String::as_bytes));
        Finding {
            id: Digest::of_fields(fields).short(),
            role: RoleName::Checks.to_string(),
            commit: Some(self.commit.clone()),
            ..Finding::new(
                path,
                None,
                Severity::Critical,
                format!("{place}. Revoke it, and rewrite the history."),
            )
        }
    }
}

/// What `commit` itself adds: what is new to each of its parents.
fn added<'a>(commit: &'a CommitId, against_parents: Vec<Diff>, change: &Change) -> Vec<Leak<'a>> {
    let new_to_parent = |diff: Diff| {
        let mut leaks = Vec::new();
        for mut file in diff.into_files().into_iter().filter(|file| change.covers(file)) {
            file.show_legible_lines();
            let old: HashSet<_> = parts(&file, Side::Old).collect();
            let new = credentials::in_diff(&file, Side::New).into_iter();
            let new = new.filter(|found| !found.parts.iter().all(|part| old.contains(part)));
            leaks.extend(new.map(|credential| Leak {
                commit,
                path: Some(file.path().clone()),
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

fn unread(against_parents: &[Diff], change: &Change) -> Option<String> {
    let mut files = against_parents.iter().flat_map(Diff::files).filter(|file| change.covers(file));
    files.find_map(|file| match file.content() {
        Content::Unavailable(why) => Some(format!("{}: {why}", file.path())),
        _ => None,
    })
}

fn note(gaps: BTreeMap<String, Vec<&CommitId>>, notes: &mut Notes) {
    const MAX_REASONS: usize = 5;
    let mut gaps = gaps.into_iter();
    let lead = "the history was not fully checked for credentials";
    for (why, commits) in gaps.by_ref().take(MAX_REASONS) {
        let which = match commits[..] {
            [only] => format!("commit {}", only.short()),
            _ => text::count(commits.len(), "commit"),
        };
        notes.degraded.push(format!("{lead}, in {which}: {why}"));
    }
    let others = gaps.map(|(_, commits)| commits.len()).sum();
    notes
        .degraded
        .extend((others > 0).then(|| format!("{lead}, in {}", text::count(others, "more commit"))));
}

/// The parts of `leaks`, among others, that the diff shows or the base has.
async fn known(change: &Change, leaks: &[Leak<'_>]) -> HashSet<String> {
    if leaks.is_empty() {
        return HashSet::new();
    }
    let files = change.diff.files().iter().filter(|file| change.covers(file));
    let mut known: HashSet<_> =
        files.flat_map(|file| parts(file, Side::Old).chain(parts(file, Side::New))).collect();
    let is_open = |leak: &Leak<'_>, known: &HashSet<_>| {
        !leak.credential.parts.iter().all(|part| known.contains(part))
    };
    // The files that the leaks are in are read first, as some sources cannot be searched whole.
    let paths: HashSet<_> = leaks
        .iter()
        .filter(|leak| is_open(leak, &known))
        .filter_map(|leak| leak.path.as_ref())
        .collect();
    for path in paths {
        if let Ok(Some(blob)) = change.snapshot.read(Tree::Old, path, MAX_FILE_BYTES).await {
            known.extend(secrets_in(&blob.bytes));
        }
    }
    if leaks.iter().any(|leak| is_open(leak, &known)) {
        known.extend(in_base(&*change.snapshot).await);
    }
    known
}

/// The secrets anywhere in the base. A failed search is ignored, as that can only report one too
/// many.
async fn in_base(snapshot: &dyn Snapshot) -> Vec<String> {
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

fn parts(file: &FileDiff, side: Side) -> impl Iterator<Item = String> + use<> {
    credentials::in_diff(file, side).into_iter().flat_map(|found| found.parts)
}

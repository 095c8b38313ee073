//! Shorthand for looking at what a source captured.

use review_core::{
    change::RepoPath,
    source::Change,
    source::{MAX_FILE_BYTES, Source, SourceError, Tree},
};

pub(crate) fn path(text: &str) -> RepoPath {
    text.parse().unwrap()
}

pub(crate) async fn capture(source: impl Source) -> Change {
    source.capture().await.unwrap()
}

/// The text of the precondition that `source` must fail.
pub(crate) async fn refusal(source: impl Source) -> String {
    precondition(source.capture().await)
}

pub(crate) fn precondition<T: std::fmt::Debug>(result: Result<T, SourceError>) -> String {
    match result {
        Err(SourceError::Precondition(text)) => text,
        other => panic!("expected a failed precondition, got {other:?}"),
    }
}

pub(crate) fn changed(change: &Change) -> Vec<String> {
    change.diff.files().iter().map(|file| file.path().to_string()).collect()
}

pub(crate) fn packet(change: &Change) -> String {
    String::from_utf8_lossy(&change.diff.to_packet()).into_owned()
}

pub(crate) async fn read(change: &Change, tree: Tree, name: &str) -> Option<String> {
    let blob = change.snapshot.read(tree, &path(name), MAX_FILE_BYTES).await.unwrap()?;
    Some(String::from_utf8(blob.bytes).unwrap())
}

pub(crate) async fn listed(change: &Change, tree: Tree, folder: Option<&str>) -> Vec<String> {
    let mut entries = change.snapshot.list(tree, folder.map(path).as_ref()).await.unwrap();
    entries.sort();
    entries.iter().map(|entry| entry.path.to_string()).collect()
}

/// Each mismatch's subject and kind.
pub(crate) async fn drift(source: &impl Source, change: &Change) -> Vec<String> {
    let found = source.drift(change).await.unwrap();
    found.iter().map(|mismatch| format!("{} {:?}", mismatch.subject, mismatch.kind)).collect()
}

#[track_caller]
pub(crate) fn assert_says(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in {text:?}");
}

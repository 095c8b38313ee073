//! The tree cache behind a pull request's searches and exports.

use std::{
    fs,
    ops::ControlFlow,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use review_cli::github::TreeCache;
use review_core::{
    change::Digest,
    source::Change,
    source::{Source, SourceError, Tree},
};
use review_github::{Auth, GitHub};
use tempfile::TempDir;

use crate::support::fake_github::*;

async fn capture(fake: &FakeGitHub, cache: &TreeCache) -> Change {
    let github = GitHub::builder(Auth::token(TOKEN)).api_url(fake.url()).build().unwrap();
    cache.source(github.pull_request(PULL_REQUEST.parse().unwrap())).capture().await.unwrap()
}

async fn scan(change: &Change, tree: Tree) -> Result<String, SourceError> {
    let seen = Arc::new(Mutex::new(String::new()));
    let sink = Arc::clone(&seen);
    let visit = move |_: &_, bytes: &[u8]| {
        sink.lock().unwrap().push_str(&String::from_utf8_lossy(bytes));
        ControlFlow::Continue(())
    };
    change.snapshot.scan(tree, None, Arc::new(|_| true), Arc::new(visit)).await?;
    Ok(seen.lock().unwrap().clone())
}

fn entry(folder: &Path, change: &Change) -> PathBuf {
    folder.join("v1").join(change.pins.head.as_ref().unwrap().as_str())
}

/// About 64 kB that do not compress below 32.
fn noise(seed: u8) -> Vec<u8> {
    (0..1000)
        .flat_map(|index| Digest::of(format!("{seed} {index}")).to_string().into_bytes())
        .collect()
}

#[tokio::test]
async fn a_tree_is_fetched_when_it_is_scanned_and_then_kept() {
    let (fake, folder) = (FakeGitHub::start(), TempDir::new().unwrap());
    fake.state().fork_deleted = true;
    let cache = TreeCache::new(folder.path());
    let change = capture(&fake, &cache).await;
    assert!(!folder.path().join("v1").exists());

    let requests = fake.state().log.len();
    assert_eq!(scan(&change, Tree::New).await.unwrap(), cart(&[DIVISION, INDEXING]));
    assert_eq!(scan(&change, Tree::Old).await.unwrap(), cart(&[]));
    assert!(change.snapshot.read(Tree::Old, &FILE.parse().unwrap(), 9999).await.unwrap().is_some());
    assert_eq!(fake.state().log.len(), requests);

    fake.state().clone_url += "-gone";
    assert!(scan(&capture(&fake, &cache).await, Tree::New).await.is_ok());
}

#[tokio::test]
async fn a_ref_that_is_not_the_pinned_head_is_refused() {
    let (fake, folder) = (FakeGitHub::start(), TempDir::new().unwrap());
    let change = capture(&fake, &TreeCache::new(folder.path())).await;
    fake.push(&[(FILE, b"other\n")]);
    assert!(
        scan(&change, Tree::New)
            .await
            .unwrap_err()
            .to_string()
            .contains("refs/pull/7/head is another commit")
    );
    assert!(!entry(folder.path(), &change).join("tree.git").exists());
}

#[tokio::test]
async fn runs_share_one_fetch_and_get_past_a_killed_one() {
    let (fake, folder) = (FakeGitHub::start(), TempDir::new().unwrap());
    let cache = TreeCache::new(folder.path());
    let [a, b, c] =
        [capture(&fake, &cache).await, capture(&fake, &cache).await, capture(&fake, &cache).await];
    let left_over = entry(folder.path(), &a).join("partial.git");
    fs::create_dir_all(&left_over).unwrap();
    fs::write(left_over.join("shallow.lock"), "").unwrap();
    let scans =
        tokio::try_join!(scan(&a, Tree::New), scan(&b, Tree::New), scan(&c, Tree::New)).unwrap();
    assert_eq!(<[_; 3]>::from(scans), [(); 3].map(|()| cart(&[DIVISION, INDEXING])));
}

#[tokio::test]
async fn the_least_recently_used_goes_first_unless_it_is_in_use() {
    let (fake, folder) = (FakeGitHub::start(), TempDir::new().unwrap());
    let cache = TreeCache::new(folder.path()).max_bytes(100_000);
    let (mut entries, mut in_use) = (Vec::new(), None);
    for seed in 0..4 {
        fake.push(&[("noise", &noise(seed))]);
        let change = capture(&fake, &cache).await;
        scan(&change, Tree::New).await.unwrap();
        entries.push(entry(folder.path(), &change));
        in_use.get_or_insert(change);
    }
    let kept: Vec<_> = entries.iter().map(|entry| entry.exists()).collect();
    assert_eq!(kept, [true, false, false, true]);
}

#[tokio::test]
async fn a_tree_past_the_limit_is_refused_and_not_kept() {
    let (fake, folder) = (FakeGitHub::start(), TempDir::new().unwrap());
    fake.push(&[("noise", &noise(0))]);
    let change = capture(&fake, &TreeCache::new(folder.path()).max_bytes(20_000)).await;
    assert!(
        scan(&change, Tree::New).await.unwrap_err().to_string().contains("limit of 20000 bytes")
    );
    let entry = entry(folder.path(), &change);
    assert!(!entry.join("tree.git").exists() && !entry.join("partial.git").exists());
}

#[tokio::test]
async fn a_file_that_the_base_has_gained_too_is_not_reviewed_again() {
    let fake = FakeGitHub::with(&[("a", b"a\n")], &[("parent", b"1\n"), ("child", b"2\n")]);
    fake.state().repo.commit("refs/heads/main", &[("parent", b"1\n")]);
    let folder = TempDir::new().unwrap();
    let github = GitHub::builder(Auth::token(TOKEN)).api_url(fake.url()).build().unwrap();
    let pull_request = github.pull_request(PULL_REQUEST.parse().unwrap());
    let source = TreeCache::new(folder.path()).source(pull_request);
    let review = review_core::Review::new(source, review_cli::TokioTimer::new());
    assert_eq!(review.run().await.unwrap().coverage.reviewed, ["child"]);
}

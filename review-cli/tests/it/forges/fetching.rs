//! How much of a repository is fetched, and that the diff is git's own.

use review_core::source::{Source as _, SourceError, Tree};

use super::{
    bot::*,
    hosts::{gitlab::GitLab, *},
};
use crate::support::repo::Repo;

/// `count` commits, a minute apart from the `first` minute on.
fn commits(repo: &Repo, first: usize, count: usize) {
    for minute in first..first + count {
        let mut git = repo.command("git");
        git.env("GIT_COMMITTER_DATE", format!("{} +0000", 1_600_000_000 + 60 * minute));
        assert!(
            git.args(["commit", "--quiet", "--allow-empty", "-m", "Step"])
                .status()
                .unwrap()
                .success()
        );
    }
}

fn fetches(host: &GitLab) -> usize {
    host.proxy().heads().iter().filter(|head| head.contains("/info/refs")).count()
}

#[tokio::test]
async fn a_shortcut_through_an_old_branch_does_not_pass_for_the_merge_base() {
    let repo = Repo::new();
    commits(&repo, 0, 2);
    repo.git(&["branch", "old"]);
    commits(&repo, 2, 1);
    let parted = repo.git(&["rev-parse", "HEAD"]);
    commits(&repo, 3, 12);
    repo.git(&["switch", "--quiet", "old"]);
    commits(&repo, 20, 1);
    repo.git(&["switch", "--quiet", "main"]);
    repo.git(&["merge", "--quiet", "--no-edit", "old"]);
    repo.git(&["switch", "--quiet", "--detach", &parted]);
    commits(&repo, 30, 1);

    let change = GitLab::of(repo).connect().capture().await.unwrap();
    assert_eq!((change.pins.merge_base.unwrap().as_str(), change.commits.len()), (&*parted, 1));
}

#[tokio::test]
async fn history_is_fetched_only_as_deep_as_the_change_and_only_once() {
    let repo = Repo::new();
    commits(&repo, 0, 12);
    repo.git(&["switch", "--quiet", "--create", "topic"]);
    commits(&repo, 12, 1);
    let host = GitLab::of(repo);
    let merge_request = host.connect();
    for _ in 0..2 {
        assert_eq!(merge_request.capture().await.unwrap().commits.len(), 1);
    }
    assert_eq!(fetches(&host), 1);

    // The merge shows the base at once, while the older commits are beyond the first fetch.
    commits(&host.state().repo, 13, 10);
    let merge = host.state().repo.git(&[
        "commit-tree",
        "-p",
        "HEAD",
        "-p",
        "main",
        "-m",
        "Merge",
        "HEAD^{tree}",
    ]);
    host.state().repo.git(&["reset", "--quiet", &merge]);
    assert_eq!((merge_request.capture().await.unwrap().commits.len(), fetches(&host)), (12, 3));
}

#[tokio::test]
async fn an_amended_commit_is_compared_with_the_one_that_it_replaced() {
    let host = GitLab::start();
    run(&host, &[division()]).await.exits(1);
    host.state().repo.git(&["commit", "--quiet", "--amend", "--message", "Reword"]);
    assert_eq!(run(&host, &[]).await.exits(1).prompts.len(), 0);
    assert_eq!((host.page().reviews.len(), host.page().status.as_deref()), (1, Some("failure")));
}

#[tokio::test]
async fn a_local_repository_revisits_the_commits_that_it_has() {
    let repo = Repo::on_topic(&[(FILE, "base\n")]);
    let earlier = repo.commit_files("First", &[(FILE, "first\n")]).parse().unwrap();
    repo.commit_files("Second", &[(FILE, "second\n")]);
    repo.write(FILE, "uncommitted\n");
    let change = repo.open().uncommitted().base("main").capture().await.unwrap();
    let read = async |head, tree| {
        let files = change
            .snapshot
            .version_control()
            .at_revision(change.pins.merge_base.as_ref().unwrap(), &head)
            .unwrap();
        files.read(tree, &FILE.parse().unwrap(), 99).await.map(|blob| blob.unwrap().bytes)
    };
    assert_eq!(read(earlier, Tree::New).await.unwrap(), b"first\n");
    for missing in [40, 64].map(|digits| "1".repeat(digits)) {
        assert_eq!(read(missing.parse().unwrap(), Tree::Old).await.unwrap(), b"base\n");
        let lost = read(missing.parse().unwrap(), Tree::New).await;
        assert!(matches!(lost, Err(SourceError::Unavailable(_))));
    }
}

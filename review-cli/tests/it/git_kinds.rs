//! Every kind of repository works, or is refused with the command that mends it.

use std::{fs, io::Write, process::Stdio};

use review_cli::git::Repository;
use review_core::{
    change::Pins,
    source::{Source, SourceError, Tree},
};

use crate::support::{capture::*, repo::Repo};

fn with_topic(repo: Repo) -> Repo {
    repo.commit_files("Start", &[("in/a", "0\n"), ("out/b", "1\n"), ("out/deep/c", "1\n")]);
    repo.git(&["switch", "--create", "topic"]);
    repo.commit_files("Edit", &[("in/a", "2\n")]);
    repo
}

async fn assert_works(repo: &Repo) {
    repo.write("in/a", "3\n");
    repo.write("in/staged", "staged\n");
    repo.git(&["add", "in/staged"]);
    repo.write("untracked", "new\n");
    assert_says(&packet(&capture(repo.open().commits()).await), "-0\n+2\n");
    assert_eq!(changed(&capture(repo.open().staged()).await), ["in/staged"]);
    let change = capture(repo.open().uncommitted()).await;
    assert_eq!(changed(&change), ["in/a", "in/staged", "untracked"]);
    assert_eq!(read(&change, Tree::New, "out/deep/c").await.unwrap(), "1\n");
}

#[tokio::test]
async fn sha256() {
    let repo = with_topic(Repo::init(&["--object-format=sha256"]));
    assert_works(&repo).await;
    assert_eq!(capture(repo.open().commits()).await.pins.head.unwrap().as_str().len(), 64);
}

#[tokio::test]
async fn an_id_of_the_other_length_is_only_unknown() {
    for (format, digits) in [("--object-format=sha1", 64), ("--object-format=sha256", 40)] {
        let repo = with_topic(Repo::init(&[format]));
        repo.git(&["gc", "--quiet"]);
        let id = "a".repeat(digits);
        assert_says(&refusal(repo.open().commits().base(&id)).await, "does not resolve");
        let mut pins = Pins::default();
        pins.head = id.parse().ok();
        let error = repo.open().snapshot(pins).list(Tree::New, None).await.unwrap_err();
        assert_says(&error.to_string(), "is missing");
    }
}

#[tokio::test]
async fn packed_with_a_split_or_compressed_index() {
    for option in ["--split-index", "--index-version=4"] {
        let repo = with_topic(Repo::new());
        repo.git(&["gc", "--quiet"]);
        repo.git(&["update-index", option]);
        assert_works(&repo).await;
    }
}

#[tokio::test]
async fn sparse_checkout() {
    for index in ["--sparse-index", "--no-sparse-index"] {
        let repo = with_topic(Repo::new());
        repo.git(&["sparse-checkout", "set", "--cone", index, "in"]);
        assert_works(&repo).await;
        repo.write("out/b", "edited outside the cone\n");
        repo.write("out/deep/new", "added outside the cone\n");
        let expected = ["in/a", "in/staged", "out/b", "out/deep/new", "untracked"];
        assert_eq!(changed(&capture(repo.open().uncommitted()).await), expected);
    }
}

#[tokio::test]
async fn linked_work_tree() {
    let repo = with_topic(Repo::new());
    repo.git(&["worktree", "add", "-b", "linked", "../linked"]);
    let linked = repo.at(repo.outside("linked"));
    assert_works(&linked).await;
    let opened = Repository::open(linked.path().join("out/deep")).unwrap();
    assert_eq!(opened.work_tree(), Some(linked.path()));
    assert_eq!(opened.git_dir(), repo.path().join(".git/worktrees/linked"));
    assert_eq!(opened.common_dir(), repo.path().join(".git"));
    assert_eq!(opened.branch().unwrap(), "linked");
    assert_eq!(opened.hooks_dir().unwrap(), repo.path().join(".git/hooks"));
    repo.git(&["config", "core.hooksPath", "tools/hooks"]);
    assert_eq!(linked.open().hooks_dir().unwrap(), linked.path().join("tools/hooks"));
}

#[tokio::test]
async fn bare() {
    let repo = with_topic(Repo::new());
    let bare = repo.clone_as("bare.git", &["--bare"]).open();
    assert_eq!(bare.work_tree(), None);
    assert_eq!(bare.origin_url().unwrap(), format!("file://{}", repo.path().display()));
    assert_eq!(changed(&capture(bare.commits().base("main").head("topic")).await), ["in/a"]);
    assert_says(&refusal(bare.uncommitted()).await, "bare repository");
    assert_says(&refusal(bare.staged()).await, "bare repository");
}

#[tokio::test]
async fn shallow() {
    let origin = with_topic(Repo::new());
    origin.commit("Further");
    let repo = origin.clone_as("shallow", &["--depth=1", "--no-single-branch"]);
    let source = || repo.open().commits().base("origin/main");
    let url = repo.git(&["remote", "get-url", "origin"]);
    repo.git(&["remote", "set-url", "origin", "../unreachable"]);
    let message = refusal(source()).await;
    assert_says(&message, "too shallow");
    repo.write("in/a", "3\n");
    assert_eq!(changed(&capture(repo.open().uncommitted()).await), ["in/a"]);

    repo.git(&["remote", "set-url", "origin", &url]);
    assert_eq!(changed(&capture(source()).await), ["in/a"]);
}

#[tokio::test]
async fn blobless() {
    let origin = with_topic(Repo::new());
    origin.git(&["config", "uploadpack.allowFilter", "true"]);
    let repo = origin.clone_as("blobless", &["--filter=blob:none"]);
    let (opened, moved) = (repo.open(), origin.outside("moved"));
    fs::rename(origin.path(), &moved).unwrap();

    // A file that was not fetched is never taken for one that is not there.
    let mut pins = Pins::default();
    pins.trusted = repo.git(&["rev-parse", "origin/main"]).parse().ok();
    let unfetched = opened.snapshot(pins).read(Tree::Trusted, &path("in/a"), 10).await;
    assert!(matches!(unfetched, Err(SourceError::Unavailable(_))), "{unfetched:?}");

    // The next capture tries the remote again.
    fs::rename(&moved, origin.path()).unwrap();
    assert_eq!(changed(&capture(opened.commits().base("origin/main")).await), ["in/a"]);
}

#[test]
fn a_folder_outside_any_repository() {
    let repo = Repo::new();
    assert_says(&precondition(Repository::open(repo.outside("home"))), "not in a git repository");
    assert_says(&precondition(Repository::open(repo.outside("absent"))), "cannot open the folder");
}

#[tokio::test]
async fn a_lost_object_is_an_error() {
    let repo = with_topic(Repo::new());
    let id = repo.git(&["rev-parse", "HEAD:in/a"]);
    fs::remove_file(repo.path().join(".git/objects").join(&id[..2]).join(&id[2..])).unwrap();
    assert_says(&repo.open().commits().capture().await.unwrap_err().to_string(), "git fsck");
}

/// Stores a tree as it is given, which `git mktree` would not.
fn raw_tree(repo: &Repo, entries: &[(&str, &str, &str)]) -> String {
    let mut command = repo.command("git");
    command.args(["hash-object", "-t", "tree", "-w", "--literally", "--stdin"]);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    for (mode, name, id) in entries {
        let id =
            (0..id.len()).step_by(2).map(|at| u8::from_str_radix(&id[at..at + 2], 16).unwrap());
        let entry: Vec<_> = format!("{mode} {name}\0").bytes().chain(id).collect();
        child.stdin.as_ref().unwrap().write_all(&entry).unwrap();
    }
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap().trim().to_owned()
}

async fn failure_of(repo: &Repo, tree: &str) -> String {
    let commit = repo.git(&["commit-tree", "-p", "main", "-m", "Odd", tree]);
    repo.open().commits().head(commit).capture().await.unwrap_err().to_string()
}

#[tokio::test]
async fn malformed_trees_are_refused() {
    let repo = with_topic(Repo::new());
    let blob = repo.git(&["rev-parse", "HEAD:in/a"]);
    let file = |name| ("100644", name, &*blob);
    assert_says(&failure_of(&repo, &raw_tree(&repo, &[file("a"), file("a")])).await, "malformed");
    assert_says(&failure_of(&repo, &raw_tree(&repo, &[file("a/b")])).await, "malformed");
    assert_says(&failure_of(&repo, &raw_tree(&repo, &[file("..")])).await, "not a path inside");
}

#[tokio::test]
async fn a_tree_of_billions_of_files_is_refused() {
    let repo = with_topic(Repo::new());
    let names: Vec<_> = (0..10).map(|number| format!("{number:0250}")).collect();
    let mut tree = repo.git(&["rev-parse", "HEAD:in"]);
    for _ in 0..10 {
        tree = raw_tree(
            &repo,
            &names.iter().map(|name| ("40000", &**name, &*tree)).collect::<Vec<_>>(),
        );
    }
    assert_says(&failure_of(&repo, &tree).await, "than the limit of 1000000");
}

//! Bases, pins, logs and snapshots of committed changes.

use std::{
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use review_cli::git::Repository;
use review_core::{
    change::{Entry, FileMode},
    source::{Source, SourceError, Tree},
};

use crate::support::{capture::*, repo::Repo};

/// `main` has moved on since `topic` left it.
fn diverged() -> (Repo, [String; 3]) {
    let repo =
        Repo::on_topic(&[("rules.md", "fork\n"), ("src/a.rs", "old\n"), ("src/deep/b.rs", "b\n")]);
    let fork = repo.git(&["rev-parse", "HEAD"]);
    repo.commit_files("First", &[("src/a.rs", "new\n")]);
    let head = repo.commit_files("Second\n\nWith a body.", &[("rules.md", "head\n")]);
    repo.git(&["switch", "main"]);
    let tip = repo.commit_files("Elsewhere", &[("rules.md", "tip\n"), ("other.rs", "x\n")]);
    repo.git(&["switch", "topic"]);
    (repo, [tip, fork, head])
}

#[tokio::test]
async fn the_tip_is_trusted_and_the_diff_starts_at_the_merge_base() {
    let (repo, ids) = diverged();
    let change = capture(repo.open().commits().base("main")).await;
    let pins = change.pins.clone();
    assert_eq!([pins.trusted, pins.merge_base, pins.head].map(|id| id.unwrap().to_string()), ids);
    assert_eq!(changed(&change), ["rules.md", "src/a.rs"]);
    for (tree, expected) in [(Tree::Trusted, "tip\n"), (Tree::Old, "fork\n"), (Tree::New, "head\n")]
    {
        assert_eq!(read(&change, tree, "rules.md").await.unwrap(), expected);
    }
    let messages: Vec<_> = change.commits.iter().map(|commit| &commit.message).collect();
    assert_eq!(messages, ["Second\n\nWith a body.", "First"]);
    assert_eq!(
        (change.base_name.as_deref(), change.head_name.as_deref()),
        (Some("main"), Some("topic"))
    );
    assert!(change.warnings.is_empty() && change.manifest.is_none());
}

#[tokio::test]
async fn a_file_is_found_whichever_folders_were_read_before() {
    let (repo, _) = diverged();
    repo.write("src/deep/new.rs", "uncommitted\n");
    let files = ["rules.md", "other.rs", "src/a.rs", "src/deep/b.rs", "src/deep/new.rs"];
    for name in files {
        let change = capture(repo.open().uncommitted().base("main")).await;
        let tree = if name == "src/deep/new.rs" { Tree::New } else { Tree::Trusted };
        let asked = ["none/at/all", "src/a.rs/below", "src/none", name].map(path);
        // The first round reads folders that the second has at hand.
        for _ in 0..2 {
            for start in [3, 0] {
                let reads = change.snapshot.read_many(tree, &asked[start..], 100).await;
                let found = reads.iter().position(|read| read.as_ref().unwrap().is_some());
                assert_eq!(found, Some(3 - start), "{name}");
            }
            assert_eq!(
                change.snapshot.version_control().existing_folders(tree, asked.to_vec()).await,
                [path(name)]
            );
            assert_eq!(listed(&change, tree, Some(name)).await, [name]);
            assert!(listed(&change, tree, Some("src/deep")).await.contains(&files[3].into()));
            assert!(listed(&change, tree, Some("src/none")).await.is_empty());
        }
    }
}

#[tokio::test]
async fn pins_stay_when_the_base_moves() {
    let (repo, _) = diverged();
    let source = repo.open().commits().base("main");
    let first = source.capture().await.unwrap();
    repo.git(&["branch", "--force", "main", "topic"]);
    let second = source.capture().await.unwrap();
    assert_eq!((first.pins, first.diff), (second.pins, second.diff));
}

#[tokio::test]
async fn only_an_implicit_head_drifts() {
    let (repo, _) = diverged();
    let (implicit, named) = (repo.open().commits(), repo.open().commits().head("topic"));
    let change = implicit.capture().await.unwrap();
    repo.write("scratch", "not under review");
    assert!(drift(&implicit, &change).await.is_empty());
    repo.commit("Third");
    assert_eq!(drift(&implicit, &change).await, ["HEAD Stale"]);
    assert!(drift(&named, &change).await.is_empty());
}

#[tokio::test]
async fn the_default_base_is_the_remotes_then_main_then_master() {
    let origin = Repo::on_topic(&[("a", "a\n")]);
    origin.git(&["switch", "--create", "trunk"]);
    let repo = origin.clone_as("clone", &[]);
    repo.git(&["branch", "main"]);
    repo.git(&["branch", "master"]);
    for (expected, removal) in [
        ("origin/trunk", &["remote", "set-head", "origin", "--delete"][..]),
        ("origin/main", &["remote", "remove", "origin"]),
        ("main", &["branch", "--delete", "main"]),
        ("master", &["branch", "--delete", "master"]),
    ] {
        let change = capture(repo.open().commits()).await;
        assert_eq!(change.base_name.unwrap(), expected);
        assert_eq!(
            change.warnings,
            [format!("no base was named, so this is measured from {expected}")]
        );
        repo.git(removal);
    }
    assert_says(&refusal(repo.open().commits()).await, "name a base");
}

#[tokio::test]
async fn a_tag_cannot_pose_as_the_base() {
    let (repo, [tip, ..]) = diverged();
    repo.git(&["tag", "main", "topic~1"]);
    assert_says(&refusal(repo.open().commits().base("main")).await, "say refs/heads/main");
    assert_eq!(capture(repo.open().commits()).await.pins.trusted.unwrap().to_string(), tip);
}

#[tokio::test]
async fn a_replacement_object_hides_nothing() {
    let (repo, [_, fork, head]) = diverged();
    repo.git(&["replace", &head, &fork]);
    assert_eq!(changed(&capture(repo.open().commits()).await), ["rules.md", "src/a.rs"]);
}

#[tokio::test]
async fn a_base_behind_its_upstream_is_pointed_out() {
    let origin = Repo::new();
    origin.commit("Start");
    let repo = origin.clone_as("clone", &[]);
    repo.git(&["switch", "--create", "topic"]);
    assert!(capture(repo.open().commits().base("main")).await.warnings.is_empty());
    origin.commit("One");
    origin.commit("Two");
    repo.git(&["fetch"]);
    assert_says(
        &capture(repo.open().commits().base("main")).await.warnings[0],
        "main is 2 commits behind origin/main",
    );
    assert!(capture(repo.open().commits().base("origin/main")).await.warnings.is_empty());
}

#[tokio::test]
async fn uncommitted_work_is_pointed_out_where_it_is_left_out() {
    let (repo, _) = diverged();
    repo.write("src/new.rs", "x\n");
    let source = || repo.open().commits().base("main");
    let change = capture(source()).await;
    assert_eq!(
        change.warnings,
        [
            "uncommitted work is left out of the diff (src/new.rs); review the work tree to include it"
        ]
    );
    assert_eq!(read(&change, Tree::New, "src/new.rs").await, None);
    for silent in
        [source().quiet(), source().head("topic~1"), source().paths(vec![path("rules.md")])]
    {
        assert!(capture(silent).await.warnings.is_empty());
    }
    assert_says(
        &capture(repo.open().staged()).await.warnings[0],
        "unstaged work is left out of the diff (src/new.rs)",
    );
}

#[tokio::test]
async fn bad_revisions_say_what_to_do() {
    let (repo, _) = diverged();
    let commits = || repo.open().commits();
    for name in ["nope", "", "main..topic", "main:rules.md", "--output=x"] {
        assert_says(&refusal(commits().base(name)).await, "does not resolve to a commit");
    }
    assert_says(&refusal(commits().head("nope")).await, "the head \"nope\"");
    assert_says(&refusal(repo.open().uncommitted().head("main")).await, "no other head");
    assert_says(
        &refusal(repo.clone_as("clone", &[]).open().commits().base("main")).await,
        "did you mean origin/main?",
    );
    repo.git(&["switch", "--orphan", "alone"]);
    assert_says(&refusal(commits()).await, "no commit yet");
    repo.commit("Unrelated");
    assert_says(&refusal(commits()).await, "share no history");
}

#[tokio::test]
async fn paths_narrow_the_review_but_not_the_diff_and_must_exist() {
    let (repo, _) = diverged();
    repo.remove("src/deep/b.rs");
    repo.commit("Remove");
    let narrowed = |name| repo.open().commits().paths(vec![path(name)]);
    for name in ["src", "src/deep", "src/deep/b.rs"] {
        let change = capture(narrowed(name)).await;
        assert_eq!((changed(&change).len(), change.narrowed_to), (3, vec![path(name)]));
    }
    for name in ["scr", "src/a", "other.rs"] {
        let source: Arc<dyn Source> = Arc::new(narrowed(name));
        assert_says(&refusal(Arc::clone(&source)).await, "on neither side");
        assert_says(&refusal(source).await, "on neither side");
    }
}

#[test]
fn a_users_path_starts_from_the_folder_that_was_opened() {
    let (repo, _) = diverged();
    let opened = Repository::open(repo.path().join("src")).unwrap();
    assert_eq!(opened.work_tree(), Some(repo.path()));
    for (given, meant) in
        [(".", "src"), ("deep/", "src/deep"), ("./gone/../a.rs", "src/a.rs"), ("../x y", "x y")]
    {
        assert_eq!(opened.path(given).unwrap(), Some(path(meant)));
    }
    assert_eq!(opened.path("..").unwrap(), None);
    assert_eq!(opened.path(repo.path().join("rules.md")).unwrap(), Some(path("rules.md")));
    assert_says(&precondition(opened.path("../../elsewhere")), "outside the repository");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(repo.path(), repo.outside("link")).unwrap();
        assert_eq!(opened.path(repo.outside("link/src")).unwrap(), Some(path("src")));
    }
}

#[tokio::test]
async fn a_snapshot_reads_lists_and_scans() {
    let repo = Repo::on_topic(&[("a.b", "1"), ("a/x", "22"), ("a/y/z", "333"), ("a0", "4444")]);
    let change = capture(repo.open().commits()).await;
    assert_eq!(listed(&change, Tree::New, None).await, ["a.b", "a/x", "a/y/z", "a0"]);
    assert_eq!(listed(&change, Tree::New, Some("a")).await, ["a/x", "a/y/z"]);
    assert_eq!(listed(&change, Tree::New, Some("a0")).await, ["a0"]);
    assert!(listed(&change, Tree::New, Some("b")).await.is_empty());

    let snapshot = repo.open().snapshot(change.pins);
    let many = snapshot
        .read_many(Tree::Trusted, &["a", "a.b", "a/x/y", "a/y/z", "a0", "b/c"].map(path), 3)
        .await;
    let sizes: Vec<_> =
        many.into_iter().map(|read| read.map(|blob| blob.map(|blob| blob.bytes.len()))).collect();
    assert_eq!(
        sizes,
        [
            Ok(None),
            Ok(Some(1)),
            Ok(None),
            Ok(Some(3)),
            Err(SourceError::TooLarge { limit: 3 }),
            Ok(None)
        ]
    );

    for (flow, expected) in [(ControlFlow::Continue(()), 2), (ControlFlow::Break(()), 1)] {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let visit = {
            let seen = Arc::clone(&seen);
            move |entry: &Entry, bytes: &[u8]| {
                seen.lock().unwrap().push((entry.clone(), bytes.to_vec()));
                flow
            }
        };
        snapshot
            .scan(Tree::New, Some(&path("a")), Arc::new(|_| true), Arc::new(visit))
            .await
            .unwrap();
        let all = [("a/x", "22"), ("a/y/z", "333")]
            .map(|(name, text)| (Entry::new(path(name), FileMode::Regular), text.into()));
        assert_eq!(*seen.lock().unwrap(), all[..expected]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn dropping_a_scan_stops_its_threads() {
    let repo = Repo::new();
    (0..200).for_each(|number| repo.write(format!("f{number}"), ""));
    repo.commit("Many");
    let snapshot = capture(repo.open().commits()).await.snapshot;
    let (visited, mut visits) = tokio::sync::mpsc::unbounded_channel();
    let dropped = Arc::new(std::sync::OnceLock::new());
    let wait = Arc::clone(&dropped);
    let visit = move |_: &Entry, _: &[u8]| {
        visited.send(()).unwrap();
        wait.wait();
        ControlFlow::Continue(())
    };
    tokio::select! {
        _ = snapshot.scan(Tree::New, None, Arc::new(|_| true), Arc::new(visit)) => panic!("the scan cannot have ended"),
        _ = visits.recv() => {}
    }
    dropped.set(()).unwrap();
    let mut later = 0;
    while visits.recv().await.is_some() {
        later += 1;
    }
    assert!(later < 8, "{later} more files were visited");
}

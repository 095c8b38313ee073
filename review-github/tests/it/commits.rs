//! Credentials in a pull request's commits.

use review_core::change::Digest;

use crate::support::{fake::*, *};

const HEAD: &str = "refs/pull/7/head";

fn token() -> String {
    format!("ghp_{}\n", &Digest::of("leak").to_string()[..36])
}

fn leak(fake: &FakeGitHub) {
    fake.push(&[("app.env", token().as_bytes())]);
    fake.state().repo.push_commands("D app.env\n");
}

#[tokio::test]
async fn a_removed_token_holds_the_merge_until_the_history_is_rewritten() {
    // With no patch, the file comes from its blob.
    for patch_bytes in [usize::MAX, 0] {
        let fake = FakeGitHub::start();
        let clean = fake.state().head();
        fake.state().limits.patch_bytes = patch_bytes;
        leak(&fake);
        let first = run(&fake, &[]).await;
        assert_eq!((first.exit_code(), first.findings.len()), (1, 1));
        let body = &fake.reviews()[0].words.body;
        assert!(body.contains("rewrite the history") && !body.contains(token().trim()), "{body}");

        let again = run(&fake, &[]).await;
        assert_eq!((again.reused.is_some(), &again.findings[0].id), (true, &first.findings[0].id));
        fake.state().repo.git(&["update-ref", HEAD, &clean]);
        assert_eq!(run(&fake, &[]).await.exit_code(), 0);
        assert_eq!(states(&fake), ["DISMISSED", "COMMENTED"]);
    }
}

#[tokio::test]
async fn a_change_with_nothing_for_a_reviewer_is_held_and_let_go() {
    let fake = FakeGitHub::with(&[("a", b"a\n")], &[("go.sum", b"example.com/a v1.0.0 h1:abc=\n")]);
    let clean = fake.state().head();
    assert_eq!(run(&fake, &[]).await.verdict, None);
    leak(&fake);
    assert_eq!(run(&fake, &[]).await.exit_code(), 1);
    assert_eq!(states(&fake), ["CHANGES_REQUESTED"]);
    fake.state().repo.git(&["update-ref", HEAD, &clean]);
    assert_eq!(run(&fake, &[]).await.exit_code(), 0);
    assert_eq!(states(&fake)[0], "DISMISSED");
}

#[tokio::test]
async fn a_maintainer_can_dismiss_it() {
    let fake = FakeGitHub::start();
    leak(&fake);
    let id = run(&fake, &[]).await.findings.remove(0).id;
    fake.say(None, MAINTAINER, &format!("/review dismiss {id} Revoked."));
    let outcome = run(&fake, &[]).await;
    assert_eq!((outcome.exit_code(), outcome.withheld.len()), (0, 1));
}

#[tokio::test]
async fn a_token_is_found_over_a_hundred_commits_back() {
    let fake = FakeGitHub::start();
    leak(&fake);
    (0..102).for_each(|_| fake.push(&[]));
    assert_eq!(review(&fake, &[]).await.exit_code(), 1);
}

#[tokio::test]
async fn a_commit_with_more_files_than_github_lists_blocks() {
    let fake = FakeGitHub::start();
    let names = Vec::from_iter((0..301).map(|number| format!("{number}.txt")));
    fake.push(&Vec::from_iter(names.iter().map(|name| (&**name, &b"x\n"[..]))));
    fake.state()
        .repo
        .push_commands(&String::from_iter(names.iter().map(|name| format!("D {name}\n"))));
    let message = review(&fake, &[]).await.blocker.unwrap().message;
    assert!(message.contains("only 300 files"), "{message}");
}

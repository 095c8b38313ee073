//! State lives in GitHub, in markers that only our own account can write.

use review_core::Verdict;

use crate::support::{fake::*, *};

#[tokio::test]
async fn a_rerun_repeats_the_verdict_and_calls_no_model() {
    for (first, second, exit_code) in [(vec![division()], vec![], 1), (vec![], vec![division()], 0)]
    {
        let fake = FakeGitHub::start();
        run(&fake, &first).await;
        fake.say(None, AUTHOR, "Please look again.");
        let reviewer = reporting(&second);
        let rerun = review_with(&pull_request(&fake), &reviewer, blocking()).await;
        publish(&fake, &rerun).await.unwrap();
        assert_eq!(
            (rerun.exit_code(), reviewer.chats().len(), fake.reviews().len()),
            (exit_code, 0, 1)
        );
        assert_eq!(conclusions(&fake)[0], conclusions(&fake)[1]);
    }
}

#[tokio::test]
async fn new_guidance_or_force_gets_a_new_review() {
    let fake = FakeGitHub::start();
    run(&fake, &[]).await;
    fake.state()
        .repo
        .commit("refs/heads/main", &[(".review/skills/review/SKILL.md", b"New rules.")]);
    assert!(run(&fake, &[]).await.reused.is_none());
    let forced = review_with(&pull_request(&fake), &reporting(&[]), forced()).await;
    for _ in 0..2 {
        publish(&fake, &forced).await.unwrap();
        assert_eq!(fake.reviews().len(), 3);
    }
}

#[tokio::test]
async fn a_partial_review_is_run_again_and_not_posted_again() {
    let fake = FakeGitHub::start();
    fake.push(&[("z.rs", b"z\n")]);
    fake.state().limits.diff_files = 1;
    fake.state().limits.listed_files = 1;
    for _ in 0..2 {
        assert!(run(&fake, &[division()]).await.reused.is_none());
        assert_eq!(fake.reviews().len(), 1);
    }
}

#[tokio::test]
async fn a_marker_counts_only_from_our_own_account() {
    for has_graphql in [true, false] {
        let fake = FakeGitHub::start();
        run(&fake, &[]).await;
        fake.state().reviews[0].words.author = "reviewer".into();
        fake.inject(
            "POST /graphql",
            Fault::Refuse(Answer::bad_gateway()),
            if has_graphql { 0 } else { usize::MAX },
        );
        let github = builder(&fake, review_github::Auth::token(TOKEN)).login(BOT).build().unwrap();
        let pull_request = github.pull_request(PULL_REQUEST.parse().unwrap());
        let outcome = review_with(&pull_request, &reporting(&[division()]), blocking()).await;
        assert_eq!(outcome.exit_code(), 1);
        assert!(pull_request.publish(&outcome, &every_step()).await.unwrap().review.is_some());
    }
}

#[tokio::test]
async fn a_red_run_does_not_turn_green_while_our_reviews_cannot_be_read() {
    for failing in ["GET /user", "GET /reviews"] {
        let fake = FakeGitHub::start();
        run(&fake, &[division()]).await;
        fake.inject("POST /graphql", Fault::Refuse(Answer::bad_gateway()), usize::MAX);
        fake.inject(failing, Fault::Refuse(Answer::bad_gateway()), usize::MAX);
        assert_eq!(review(&fake, &[]).await.exit_code(), 3, "{failing}");
    }
}

#[tokio::test]
async fn a_pass_that_is_edited_into_our_review_does_not_count() {
    let fake = FakeGitHub::start();
    let pass = review(&fake, &[]).await;
    let forged = pull_request(&fake).plan(&pass, &every_step()).await.unwrap().review.unwrap().body;
    run(&fake, &[division()]).await;
    fake.state().reviews[0].words.edit(MAINTAINER, &forged);
    assert_eq!(review(&fake, &[]).await.reused.unwrap().verdict, Verdict::NeedsFixes);
}

#[tokio::test]
async fn a_record_that_is_lost_blocks_until_a_writer_does_without_it() {
    let erase = |words: &mut Comment| {
        words.edit(MAINTAINER, "Nothing here.");
        words.revisions[0].1 = None;
    };
    for damage in
        [erase, |words: &mut Comment| words.body = words.body.replace("review:v1", "review:v2")]
    {
        let fake = FakeGitHub::start();
        run(&fake, &[division()]).await;
        damage(&mut fake.state().reviews[0].words);
        let command = format!("/review dismiss review-{}", fake.reviews()[0].id);
        fake.say(None, AUTHOR, &command);
        assert!(review(&fake, &[]).await.blocker.unwrap().message.contains(&command));
        fake.say(None, MAINTAINER, &command);
        assert_eq!(review(&fake, &[]).await.exit_code(), 0);
    }
}

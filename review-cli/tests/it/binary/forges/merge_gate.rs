//! A job or a status that decides a merge never passes on a skip, nor after a token is replaced.

use super::*;
use crate::{
    forges::hosts::gitlab::{BOT, NEXT_BOT},
    support::fake_github::{self, FakeGitHub},
};

#[test]
fn closing_a_merge_request_and_retrying_its_job_does_not_turn_it_green() {
    let (place, gitlab) = (Repo::new(), GitLab::start());
    let job = |command| Ran::of(&mut in_pipeline(command, &gitlab));
    // A blocked review leaves no finding that could fail a skip.
    let broken =
        format!("pr --post --reviewer command --command {}", place.script("broken", "exit 1"));
    let mut broken = place.binary(&broken);
    broken.env("GITLAB_TOKEN", TOKEN);
    job(broken).exits(3);
    assert_eq!(gitlab.page().replies_with("Retry the review job to try again."), 1);

    gitlab.state().state = "closed";
    Ran::of(&mut pr(&place, &format!("{} --forge-api {}", gitlab.url(), gitlab.api())))
        .exits(0)
        .says("is closed");
    job(pr(&place, "--post")).exits(1).says("Divides by zero.");
    assert!(gitlab.page().reviews[0].contains("retry the review job after you give a command"));
}

#[test]
fn a_merged_request_is_still_skipped_in_its_pipeline() {
    let (place, gitlab) = (Repo::new(), GitLab::start());
    gitlab.state().state = "merged";
    Ran::of(&mut in_pipeline(pr(&place, "--post"), &gitlab)).exits(0).says("is closed");
}

#[test]
fn a_job_on_github_skips_a_draft_or_a_closed_request_only_if_a_check_decides_instead() {
    for is_closed in [false, true] {
        let (place, github) = (Repo::new(), FakeGitHub::start());
        github.state().closed = is_closed;
        github.state().draft = !is_closed;
        let job = |flags: &str| {
            let mut job = pr(&place, &format!("acme/shop#7 --post {flags}"));
            job.env("GITHUB_API_URL", github.url()).env("GITHUB_TOKEN", fake_github::TOKEN);
            Ran::of(job.env("GITHUB_EVENT_NAME", "pull_request"))
        };
        job("--check-run review").exits(0);
        assert!(github.state().check_runs.is_empty());
        job("").exits(1);
    }
}

#[test]
fn a_status_is_running_until_the_review_ends() {
    let (place, gitlab) = (Repo::new(), GitLab::start());
    let line = format!("{} --forge-api {} --check-run review", gitlab.url(), gitlab.api());
    let states = || Vec::from_iter(gitlab.state().statuses.iter().map(|it| it.1["state"].clone()));
    Ran::of(&mut pr(&place, &line)).exits(1);
    gitlab.state().is_draft = true;
    Ran::of(&mut pr(&place, &format!("{line} --post"))).exits(0);
    assert_eq!(states(), [""; 0]);

    gitlab.state().is_draft = false;
    Ran::of(&mut pr(&place, &format!("{line} --post"))).exits(1);
    assert_eq!(states(), ["running", "failed"]);
}

#[test]
fn a_status_ends_when_the_run_stops_without_a_report() {
    let (place, gitlab) = (Repo::new(), GitLab::start());
    let line = format!("{} --forge-api {} --check-run review", gitlab.url(), gitlab.api());
    let before = ["main", "HEAD"].map(|name| gitlab.state().repo.git(&["rev-parse", name]));
    gitlab.state().stale_diff = Some(before);
    // The base branch is replaced, and no longer shares a commit with the head.
    let unrelated = gitlab.state().repo.git(&["commit-tree", "-m", "Start again", "main^{tree}"]);
    gitlab.state().repo.git(&["update-ref", "refs/heads/main", unrelated.trim()]);
    Ran::of(&mut pr(&place, &format!("{line} --post"))).exits(2);
    let states = Vec::from_iter(gitlab.state().statuses.iter().map(|it| it.1["state"].clone()));
    assert_eq!(states, ["running", "failed"]);
}

#[test]
fn a_new_token_keeps_the_open_findings_and_a_removed_account_can_be_named() {
    let (place, gitlab) = (Repo::new(), GitLab::start());
    Ran::of(&mut in_pipeline(pr(&place, "--post"), &gitlab)).exits(1);
    gitlab.state().account = NEXT_BOT;
    let job = |flags: &str| {
        let line = format!("pr {flags} {}", place.reviewer_reporting(json!([])));
        let mut job = in_pipeline(place.binary(&line), &gitlab);
        job.env("GITLAB_TOKEN", TOKEN);
        job
    };
    Ran::of(&mut job("")).exits(1).says(BOT).says("takes over their 1 open finding");

    // Some time after a token is revoked, GitLab deletes its account and gives the notes to `ghost`.
    gitlab.state().notes.iter_mut().for_each(|note| note.author = "ghost".into());
    Ran::of(&mut job("")).exits(0).says("pass --earlier-account ghost");
    Ran::of(job("").env("REVIEW_EARLIER_ACCOUNT", "ghost")).exits(1);
    Ran::of(&mut job("--post --earlier-account ghost")).exits(1).says("Divides by zero.");
    // The new account has now recorded the finding itself.
    assert!(!Ran::of(&mut job("--force")).exits(1).stderr.contains("ghost"));
}

#[test]
fn on_github_an_earlier_apps_findings_count_and_a_former_members_once_named() {
    let place = Repo::new();
    for (login, code) in [("github-actions[bot]", 1), ("former-member", 0)] {
        let github = FakeGitHub::start();
        let run = |flags: &str, findings| {
            let line = format!("pr acme/shop#7 {flags} {}", place.reviewer_reporting(findings));
            let mut command = place.binary(&line);
            command.env("GITHUB_API_URL", github.url()).env("GITHUB_TOKEN", fake_github::TOKEN);
            Ran::of(&mut command)
        };
        run("--post", division()).exits(1);
        github.state().reviews[0].words.author = login.into();
        github.state().threads[0].comments[0].author = login.into();
        run("", json!([])).exits(code).says(login);
        run("--earlier-account former-member", json!([])).exits(1);
    }
}

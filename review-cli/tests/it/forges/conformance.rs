//! What holds on every forge.

use std::sync::Arc;

use review_cli::TokioTimer;
use review_core::{
    Review,
    change::CommitId,
    ledger::PullState,
    publish::{self, Access, Forge, PublishOptions},
    source::Source,
};
use serde_json::json;

use super::{
    bot::*,
    hosts::{proxy::Cut, *},
};

const MENDED: (usize, &str) = (10, "let mean = total.checked_div(count);");

macro_rules! tests {
    ($host:ty, $attributes:tt, $($name:ident),*) => { $(tests!(@one $host, $attributes, $name);)* };
    (@one $host:ty, [$(#[$attribute:meta])*], $name:ident) => {
        #[tokio::test]
        $(#[$attribute])*
        async fn $name() {
            super::$name::<$host>().await;
        }
    };
}

macro_rules! suite {
    ($module:ident, $host:ident, $attributes:tt $(, cuts: $ignored:tt)?) => {
        mod $module {
            use crate::forges::hosts::$module::$host;

            tests!(
                $host,
                $attributes,
                a_run_posts_one_review_and_a_rerun_nothing,
                guidance_comes_from_the_base,
                the_reviewer_is_shown_the_issue_that_the_request_closes,
                editing_or_unlinking_an_issue_earns_no_new_verdict,
                a_suggestion_is_offered_where_it_can_be_committed,
                a_later_push_is_read_alone_and_open_findings_count,
                a_fix_passes_and_lifts_the_block,
                only_a_writer_dismisses,
                access_has_three_levels,
                a_fork_is_told_from_a_branch,
                pull_requests_that_share_commits_find_each_other,
                another_request_from_the_same_commit_keeps_it_red,
                each_command_is_answered_once,
                a_copied_marker_counts_for_nothing,
                another_writers_open_findings_count_until_they_are_dismissed,
                an_outsiders_marker_is_reported_and_blocks_nothing,
                another_accounts_marker_cannot_pass_or_dismiss,
                a_models_text_gives_no_command,
                nothing_is_posted_once_the_head_has_moved
            );
            $(tests!($host, $ignored, a_killed_run_is_finished_by_the_next, a_lost_connection_doubles_nothing);)?
        }
    };
}

suite!(memory, InMemory, []);
suite!(github, GitHub, [], cuts: [#[ignore = "slow; `.ci/forges` runs it"]]);
suite!(gitlab, GitLab, [], cuts: [#[ignore = "slow; `.ci/forges` runs it"]]);
suite!(
    gitea,
    Gitea,
    [#[ignore = "needs the Gitea that `.ci/forges` starts"]],
    cuts: [#[ignore = "needs the Gitea that `.ci/forges` starts"]]
);

async fn a_run_posts_one_review_and_a_rerun_nothing<H: Host>() {
    let host = H::start();
    let outside = finding((20, "let item_20 = 20;"), "This line is in no hunk.");
    run(&host, &[division(), indexing(), outside]).await.exits(1);
    let page = host.page();
    assert_eq!((page.reviews.len(), page.lines()), (1, vec![10, 30]));
    assert!(
        page.threads[0].1.contains("divides by zero") && page.reviews[0].contains("in no hunk")
    );
    assert_eq!((page.blocking, page.status.as_deref()), (H::BLOCKS.into(), Some("failure")));

    assert_eq!(run(&host, &[]).await.exits(1).prompts.len(), 0);
    assert_eq!(host.page(), page);
}

async fn guidance_comes_from_the_base<H: Host>() {
    let prompt = run(&H::start(), &[]).await.exits(0).prompts.remove(0);
    // Each rule is in the diff, and the base's is in the guidance too.
    assert_eq!([BASE_RULE, HEAD_RULE].map(|rule| prompt.matches(rule.trim()).count()), [2, 1]);
}

async fn the_reviewer_is_shown_the_issue_that_the_request_closes<H: Host>() {
    let host = H::start();
    host.write_issue("Round it up.");
    let name = host.connect().name();
    let own_number = name.rsplit(['#', '!']).next().unwrap();
    host.describe(&format!("Fixes #{own_number}, fixes #404 and fixes #{ISSUE}."));
    let Run { outcome, prompts } = run(&host, &[]).await.exits(0);
    assert!(prompts[0].contains(&format!("```text\n#{ISSUE}: {ISSUE_TITLE}\n\nRound it up.\n```")));
    assert_eq!(prompts[0].matches("```text\n#").count(), 1, "{}", prompts[0]);
    assert!(!outcome.to_json().contains("linked issue"), "{}", outcome.to_json());
}

async fn editing_or_unlinking_an_issue_earns_no_new_verdict<H: Host>() {
    let host = H::start();
    host.write_issue("Handle an empty cart.");
    host.describe(&format!("Fixes #{ISSUE}"));
    run(&host, &[division()]).await.exits(1);
    host.write_issue("An empty cart may crash.");
    assert_eq!(run(&host, &[]).await.exits(1).prompts.len(), 0);
    host.describe("Adds the mean.");
    assert_eq!(run(&host, &[]).await.exits(1).prompts.len(), 0);
}

async fn a_suggestion_is_offered_where_it_can_be_committed<H: Host>() {
    let host = H::start();
    let mut finding =
        finding((10, &format!("{}\nlet item_11 = 11;", DIVISION.1)), "It divides by zero.");
    (finding["end_line"], finding["suggestion"]) = (json!(11), json!("let mean = 0;"));
    run(&host, &[finding]).await.exits(1);
    let (line, body) = host.page().threads.remove(0);
    assert!(
        body.contains(&format!("```{}\nlet mean = 0;\n```", H::SUGGESTION.unwrap_or_default())),
        "{body}"
    );
    assert_eq!(line, if H::SUGGESTION.is_some() { 11 } else { 10 });
}

async fn a_later_push_is_read_alone_and_open_findings_count<H: Host>() {
    let host = H::start();
    run(&host, &[division()]).await.exits(1);
    host.push(OTHER, "let rate = 3;\n");
    let Run { outcome, prompts } = run(&host, &[]).await.exits(1);
    assert!(prompts[0].contains("let rate = 3;") && !prompts[0].contains(INDEXING.1));
    assert_eq!((outcome.coverage.carried.unwrap().files.len(), outcome.findings.len()), (2, 1));
    let page = host.page();
    assert_eq!(
        (page.reviews.len(), page.lines(), page.status.as_deref()),
        (2, vec![10], Some("failure"))
    );
    assert!(page.reviews[1].contains("Still open"), "{page:#?}");
}

async fn a_fix_passes_and_lifts_the_block<H: Host>() {
    let host = H::start();
    run(&host, &[division()]).await.exits(1);
    host.push(FILE, &cart(&[MENDED, INDEXING]));
    assert_eq!(run(&host, &[]).await.exits(0).outcome.fixed.len(), 1);
    let page = host.page();
    assert_eq!(
        (page.reviews.len(), page.blocking, page.status.as_deref()),
        (2, 0, Some("success"))
    );
    assert_eq!(page.replies_with("Fixed in"), usize::from(host.connect().limits().manages_threads));
}

async fn only_a_writer_dismisses<H: Host>() {
    let host = H::start();
    let first = run(&host, &[division(), indexing()]).await.exits(1);
    host.say(AUTHOR, None, &format!("/review dismiss {} It is fine.", first.id()));
    host.say(MAINTAINER, Some(30), "/review dismiss A cart is never empty here.");
    let second = run(&host, &[division(), indexing()]).await.exits(1);
    assert_eq!((second.id(), second.outcome.findings.len()), (first.id(), 1));
    assert_eq!(host.page().replies_with("dismissing takes write access"), 1);

    host.say(MAINTAINER, None, &format!("/review dismiss {} Nor here.", first.id()));
    run(&host, &[division(), indexing()]).await.exits(0);
    assert_eq!((host.page().blocking, host.page().status.as_deref()), (0, Some("success")));
}

async fn access_has_three_levels<H: Host>() {
    let host = H::start();
    let access = async |login| host.connect().access(login).await.unwrap();
    assert_eq!([access(AUTHOR).await, access("nobody-at-all").await], [Access::None; 2]);
    assert_eq!([access(host.writer()).await, access(ADMIN).await], [Access::Write, Access::Admin]);
}

async fn a_fork_is_told_from_a_branch<H: Host>() {
    let is_a_fork =
        async |forge: Arc<dyn Forge>| Source::capture(&forge).await.unwrap().is_from_a_fork;
    let host = H::start();
    assert_eq!(is_a_fork(host.connect()).await, Some(true));
    assert_eq!(is_a_fork(host.connect_to_one_from_a_branch()).await, Some(false));
}

async fn pull_requests_that_share_commits_find_each_other<H: Host>() {
    let names = async |forge: &dyn Forge, commits: &[&CommitId]| {
        let commits = Vec::from_iter(commits.iter().copied().cloned());
        Vec::from_iter(forge.others(&commits).await.unwrap().iter().map(|other| other.name()))
    };
    let host = H::start();
    let first = host.connect();
    let shared = first.position().await.unwrap().head;
    assert_eq!(names(&first, &[&shared]).await, [""; 0]);

    host.open_and_close_another();
    let second = first.others(std::slice::from_ref(&shared)).await.unwrap().remove(0);
    assert_ne!(second.name(), first.name());
    let seen =
        [second.position().await.unwrap(), second.history().await.unwrap().position.unwrap()];
    for position in seen {
        assert_eq!((&position.head, position.state), (&shared, PullState::Closed));
    }
    assert_eq!(names(&second, &[&shared]).await, [first.name()]);

    // The first now contains the second's head, and the second's head is one of the first's commits.
    host.push(OTHER, "let rate = 3;\n");
    let later = first.position().await.unwrap().head;
    assert_eq!(names(&second, &[&shared]).await, [first.name()]);
    assert_eq!(names(&first, &[&later, &shared]).await, [second.name()]);
    assert_eq!(names(&first, &[&later]).await, [""; 0]);
}

async fn another_request_from_the_same_commit_keeps_it_red<H: Host>() {
    let host = H::start();
    run(&host, &[division()]).await.exits(1);
    host.open_and_close_another();
    let head = host.connect().position().await.unwrap().head;
    let second = Arc::<dyn Forge>::from(host.connect().others(&[head]).await.unwrap().remove(0));
    let outcome = Review::new(Arc::clone(&second), TokioTimer::new()).run().await.unwrap();
    let options = PublishOptions::default().check_run("review");
    publish::publish(&second, &TokioTimer::new(), &outcome, &options).await.unwrap();
    assert_eq!(
        (outcome.exit_code(), host.page().status.as_deref()),
        (1, Some("failure")),
        "{}",
        outcome.to_json()
    );
}

async fn each_command_is_answered_once<H: Host>() {
    let host = H::start();
    run(&host, &[division()]).await.exits(1);
    host.say(AUTHOR, Some(10), &format!("/review ask {QUESTION}"));
    host.say(AUTHOR, None, "/review");
    assert_eq!(run(&host, &[division()]).await.exits(1).prompts.len(), 2);
    let page = host.page();
    assert_eq!((page.reviews.len(), page.lines(), page.replies_with(ANSWER)), (2, vec![10], 1));

    assert_eq!(run(&host, &[]).await.exits(1).prompts.len(), 0);
    assert_eq!(host.page(), page);
}

async fn a_copied_marker_counts_for_nothing<H: Host>() {
    // Their commits are the same, so the first one's pass would do for the second.
    let (passed, host) = (H::start(), H::start());
    run(&passed, &[]).await.exits(0);
    for line in [None, Some(10)] {
        host.say(MAINTAINER, line, &passed.page().reviews[0]);
    }
    assert_eq!(run(&host, &[division()]).await.exits(1).prompts.len(), 1);
}

/// Returns each review that is posted when a finding is reported and then dismissed, and its id.
/// Every host of a kind has the same commits, so these are valid on any other.
async fn failing_then_passing<H: Host>() -> (Vec<String>, String) {
    let host = H::start();
    let id = run(&host, &[division()]).await.exits(1).id().to_owned();
    host.say(MAINTAINER, None, &format!("/review dismiss {id} A cart is never empty."));
    run(&host, &[division()]).await.exits(0);
    (host.page().reviews, id)
}

async fn another_writers_open_findings_count_until_they_are_dismissed<H: Host>() {
    let ((reviews, id), host) = (failing_then_passing::<H>().await, H::start());
    host.review_as(MAINTAINER, &reviews[0]);
    let first = run(&host, &[]).await.exits(1).says("takes over their 1 open finding");
    assert_eq!((first.id(), host.page().status.as_deref()), (&*id, Some("failure")));
    host.say(MAINTAINER, None, &format!("/review dismiss {id} A cart is never empty."));
    run(&host, &[]).await.exits(0);

    let dismissed = H::start();
    reviews.iter().for_each(|review| dismissed.review_as(MAINTAINER, review));
    run(&dismissed, &[]).await.exits(0).says("add no open finding");
}

async fn an_outsiders_marker_is_reported_and_blocks_nothing<H: Host>() {
    let ((reviews, _), host) = (failing_then_passing::<H>().await, H::start());
    host.review_as(AUTHOR, &reviews[0]);
    host.review_as(AUTHOR, "<!-- review:v9 e30= -->");
    let passed = run(&host, &[]).await.exits(0).says("needs a later release");
    assert!(!passed.prompts.concat().contains("divides by zero"));
    let ours = host.page().reviews.pop().unwrap();
    assert!(ours.contains(&format!("--earlier-account {AUTHOR}")));
}

async fn another_accounts_marker_cannot_pass_or_dismiss<H: Host>() {
    let (reviews, _) = failing_then_passing::<H>().await;
    for is_before_our_review in [true, false] {
        let host = H::start();
        if !is_before_our_review {
            run(&host, &[division()]).await.exits(1);
        }
        for login in [MAINTAINER, AUTHOR] {
            reviews.iter().for_each(|review| host.review_as(login, review));
        }
        run(&host, &[division()]).await.exits(1);
    }
}

async fn a_models_text_gives_no_command<H: Host>() {
    let host = H::start();
    let text = "Wrong, as in !123.\n/approve\n````\n```\n/merge\n````\n\r/close";
    let [mut inline, outside] = [DIVISION, (20, "let item_20 = 20;")].map(|at| finding(at, text));
    inline["suggestion"] = "```\n/lock".into();
    run(&host, &[inline, outside]).await.exits(1);
    let page = host.page();
    for body in [&page.reviews[0], &page.threads[0].1] {
        assert!(
            body.contains("merge")
                && !body.contains("!123")
                && !body.lines().any(|line| line.starts_with('/')),
            "{body}"
        );
    }
}

async fn nothing_is_posted_once_the_head_has_moved<H: Host>() {
    let host = H::start();
    let push = || host.push(OTHER, "let rate = 3;\n");
    try_run(&host, &[], Opinions::default(), push).await.exits(3).says("WORKSPACE_MISMATCH");
    assert_eq!(host.page(), Page::default());
}

async fn a_killed_run_is_finished_by_the_next<H: Proxied>() {
    cut_each_write::<H>(true).await;
}

async fn a_lost_connection_doubles_nothing<H: Proxied>() {
    cut_each_write::<H>(false).await;
}

/// A failing review, then a fix with a question, each cut at the same write and then run again.
async fn cut_each_write<H: Proxied>(is_final: bool) {
    for write in 0.. {
        for is_after in [false, true] {
            let mut has_cut = false;
            let (host, cut) = (H::start(), Cut { write, is_after, is_final });
            let mut run_twice = async |findings: &[_], code| {
                host.proxy().cut(cut);
                let first = run(&host, findings).await.outcome.exit_code();
                has_cut |= host.proxy().heal();
                assert!(first == code || first == 3, "{cut:?}");
                run(&host, findings).await.exits(code);
                host.page()
            };
            let page = run_twice(&[division(), indexing()], 1).await;
            let seen = (page.reviews.len(), page.lines(), page.pending, page.status.as_deref());
            assert_eq!(seen, (1, vec![10, 30], 0, Some("failure")), "{cut:?} {page:#?}");

            host.push(FILE, &cart(&[MENDED]));
            host.say(AUTHOR, None, &format!("/review ask {QUESTION}"));
            let page = run_twice(&[], 0).await;
            let seen = (page.reviews.len(), page.lines(), page.blocking, page.status.as_deref());
            assert_eq!(seen, (2, vec![10, 30], 0, Some("success")), "{cut:?} {page:#?}");
            let closings = 2 * usize::from(host.connect().limits().manages_threads);
            let replies = (page.replies_with(ANSWER), page.replies.len());
            assert_eq!(replies, (1, 1 + closings), "{cut:?} {page:#?}");
            if !has_cut {
                return assert!(
                    write >= 4,
                    "a review, a status, a withdrawal or a closing word, and an answer"
                );
            }
        }
    }
}

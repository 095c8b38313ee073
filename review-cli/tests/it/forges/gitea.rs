//! What is particular to Gitea, on a real one where that can show it.

use std::{sync::mpsc, time::Duration};

use axum::routing::{get, post};
use review_cli::forge::{Kind, Site, TreeCache};
use review_core::{publish::Access, source::Source as _};
use serde_json::{Value, json};

use super::{
    bot::*,
    hosts::{gitea::*, proxy::Cut, *},
};
use crate::support::fake_github::serve_on_loopback;

/// Gitea's times are in whole seconds.
async fn next_second() {
    tokio::time::sleep(Duration::from_millis(1100)).await;
}

fn edit(host: &Gitea, comment: &Value, body: &str) {
    host.call(BOT, "PATCH", &format!("issues/comments/{}", comment["id"]), json!({ "body": body }));
}

fn leave_pending(host: &Gitea, body: &str) {
    let comments = json!([{ "path": FILE, "new_position": 10, "body": body }]);
    host.call(
        BOT,
        "POST",
        "pulls/1/reviews",
        json!({ "event": "PENDING", "body": body, "comments": comments }),
    );
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn what_a_failed_post_left_pending_is_discarded_wherever_that_is_cut() {
    for (write, is_after) in [(0, false), (0, true), (1, false), (1, true)] {
        let host = Gitea::start();
        let comment =
            |line| json!({ "path": FILE, "new_position": line, "body": "<!-- review:v1 e30= -->" });
        // Gitea stores the first comment, and then fails on the unknown commit.
        let mut old = comment(0);
        old["old_position"] = 10.into();
        let review = json!({ "event": "COMMENT", "body": "Lost.", "commit_id": "1".repeat(40), "comments": [old, comment(10)] });
        assert!(host.fails(BOT, "POST", "pulls/1/reviews", review));
        assert_eq!(host.page().pending, 1);

        host.proxy().cut(Cut { write, is_after, is_final: true });
        run(&host, &[indexing()]).await.exits(3);
        assert!(host.proxy().heal());
        run(&host, &[indexing()]).await.exits(1);
        let page = host.page();
        assert_eq!((page.reviews.len(), page.lines(), page.pending), (1, vec![30], 0));
    }
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn a_persons_draft_is_neither_published_nor_deleted() {
    let host = Gitea::start();
    leave_pending(&host, "Not sure about this yet.");
    run(&host, &[]).await.exits(3).says("has a pending review");
    assert_eq!(host.page(), Page { pending: 1, status: Some("failure".into()), ..Page::default() });
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn no_edit_rewrites_the_record_or_makes_a_dismissal() {
    let host = Gitea::start();
    let first = run(&host, &[division(), indexing()]).await.exits(1);
    host.say(MAINTAINER, None, "Thanks.");
    host.say(MAINTAINER, Some(10), "Indeed.");
    next_second().await;
    let dismissal = format!("/review dismiss {}", first.id());
    let inline = host.inline_comments();
    edit(&host, &host.list("issues/1/comments")[0], &dismissal);
    edit(&host, &inline[2], &dismissal);
    let entry =
        host.list("issues/1/timeline").into_iter().find(|it| it["type"] == "review").unwrap();
    edit(&host, &entry, "All is well.");
    // The thread on line 30 now poses as that of the other finding.
    edit(&host, &inline[1], inline[0]["body"].as_str().unwrap());
    host.say(MAINTAINER, Some(30), "/review dismiss");

    let second = run(&host, &[]).await.exits(1).says("may have edited");
    assert_eq!((second.outcome.findings.len(), second.outcome.withheld.len()), (2, 0));
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn a_push_that_outdates_threads_ends_neither_them_nor_a_dismissal() {
    let host = Gitea::start();
    run(&host, &[division(), indexing()]).await.exits(1);
    host.say(MAINTAINER, Some(30), "/review dismiss A cart is never empty here.");
    run(&host, &[division(), indexing()]).await.exits(1);
    next_second().await;
    host.repo.git(&["commit", "--quiet", "--amend", "--message", "Reword"]);
    host.publish();
    wait_for(|| host.inline_comments().iter().all(|it| it["updated_at"] != it["created_at"]));

    host.say(MAINTAINER, None, "/review");
    let after = run(&host, &[division(), indexing()]).await.exits(1);
    assert_eq!((after.outcome.findings.len(), host.page().lines()), (1, vec![10, 30]));
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn an_account_that_is_no_admin_comments_and_answers_only_the_author() {
    let host = Gitea::start();
    host.grant(BOT, "write");
    let first = run(&host, &[division()]).await.exits(1).says("only an admin");
    host.say(MAINTAINER, None, &format!("/review dismiss {}", first.id()));
    host.say(AUTHOR, None, &format!("/review ask {QUESTION}"));
    run(&host, &[]).await.exits(1).says("only to an admin");
    let page = host.page();
    assert_eq!((page.reviews.len(), page.blocking, page.replies_with(ANSWER)), (1, 0, 1));
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn guidance_is_the_bases_tip_and_a_draft_or_merged_request_is_skipped() {
    let host = Gitea::start();
    host.repo.git(&["switch", "--quiet", "main"]);
    host.repo.commit_files("Tighten", &[("AGENTS.md", "Mind the rounding.\n")]);
    host.upload(&host.name, "main");
    host.repo.git(&["switch", "--quiet", "topic"]);
    let Run { outcome, prompts } = run(&host, &[]).await.exits(0);
    assert!(prompts[0].contains("Mind the rounding.") && outcome.coverage.reviewed.len() == 3);

    host.call(AUTHOR, "PATCH", "pulls/1", json!({ "title": "WIP: Add the mean" }));
    run(&host, &[]).await.exits(0).says("is a draft");
    host.call(AUTHOR, "PATCH", "pulls/1", json!({ "title": "Add the mean" }));
    wait_for(|| !host.fails(MAINTAINER, "POST", "pulls/1/merge", json!({ "Do": "merge" })));
    run(&host, &[]).await.exits(0).says("is closed").says(FILE);
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn a_team_makes_a_writer_only_if_it_may_write_code() {
    let mut host = Gitea::start();
    let owner = host.name.replace('/', "-");
    call(MAINTAINER, "POST", "orgs", json!({ "username": owner }));
    let moved = host.call(MAINTAINER, "POST", "transfer", json!({ "new_owner": owner }));
    host.name = moved["full_name"].as_str().unwrap().into();
    let team = |name: &str, code: &str| {
        let units = json!({ "repo.code": code, "repo.pulls": "write" });
        let team = json!({ "name": name, "includes_all_repositories": true, "units_map": units });
        call(MAINTAINER, "POST", &format!("orgs/{owner}/teams"), team)["id"].clone()
    };
    let join = |team: &Value, login: &str| {
        call(MAINTAINER, "PUT", &format!("teams/{team}/members/{login}"), Value::Null)
    };
    let (triagers, coders, forge) =
        (team("triagers", "read"), team("coders", "write"), host.connect());

    join(&triagers, AUTHOR);
    assert!(forge.access(AUTHOR).await.unwrap_err().to_string().contains("a place in that team"));
    join(&coders, BOT);
    assert_eq!(forge.access(AUTHOR).await.unwrap(), Access::None);
    join(&coders, AUTHOR);
    assert_eq!(forge.access(AUTHOR).await.unwrap(), Access::Write);
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn a_team_alone_makes_a_writer_of_someone_who_is_no_collaborator() {
    for (is_private, reported) in [(true, "none"), (false, "read")] {
        let mut host = Gitea::start();
        let owner = host.name.replace('/', "-");
        call(MAINTAINER, "POST", "orgs", json!({ "username": owner }));
        let moved = host.call(MAINTAINER, "POST", "transfer", json!({ "new_owner": owner }));
        host.name = moved["full_name"].as_str().unwrap().into();
        host.call(MAINTAINER, "PATCH", "", json!({ "private": is_private }));
        let forge = host.connect();
        assert_eq!(forge.access(READER).await.unwrap(), Access::None);

        for (name, units, has_the_repository, access) in [
            ("elsewhere", json!({ "repo.code": "write" }), false, Access::None),
            ("planners", json!({ "repo.issues": "write" }), true, Access::None),
            ("triagers", json!({ "repo.code": "read", "repo.pulls": "write" }), true, Access::None),
            ("coders", json!({ "repo.code": "write" }), true, Access::Write),
        ] {
            let team = json!({
                "name": name,
                "permission": "write",
                "units_map": units,
                "includes_all_repositories": has_the_repository,
            });
            let team = &call(MAINTAINER, "POST", &format!("orgs/{owner}/teams"), team)["id"];
            call(MAINTAINER, "PUT", &format!("teams/{team}/members/{BOT}"), Value::Null);
            assert_eq!(forge.access(READER).await.unwrap(), Access::None, "outside {name}");
            call(MAINTAINER, "PUT", &format!("teams/{team}/members/{READER}"), Value::Null);
            assert_eq!(forge.access(READER).await.unwrap(), access, "in {name}");
        }
        let path = format!("collaborators/{READER}/permission");
        assert_eq!(host.call(BOT, "GET", &path, Value::Null)["permission"], reported);
        assert_eq!(host.call(READER, "GET", "", Value::Null)["permissions"]["push"], true);
    }
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn a_branch_is_found_by_any_name_and_a_missing_one_is_no_error() {
    let host = Gitea::start();
    host.open_and_close_another();
    let (forge, main) = (host.connect(), host.repo.git(&["rev-parse", "main"]));
    assert_eq!(forge.branch_tip("release/1#2").await.unwrap().unwrap().as_str(), main);
    assert_eq!(forge.branch_tip("release/gone").await.unwrap(), None);
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn an_excluded_request_is_reported_as_skipped() {
    let host = Gitea::start();
    let head = host.repo.git(&["rev-parse", "HEAD"]).parse().unwrap();
    host.connect().report_check(&head, &skipped_check().await).await.unwrap();
    assert_eq!(host.review_statuses(), ["skipped"]);
}

#[tokio::test]
async fn an_excluded_request_is_a_success_where_there_is_no_skipped_status() {
    for (version, state) in
        [("1.24.7", "success"), ("13.0.1+gitea-1.22.0", "success"), ("1.25.0+dev-1", "skipped")]
    {
        let (sender, statuses) = mpsc::channel();
        let about = json!({ "version": version }).to_string();
        let app = axum::Router::new()
            .route("/api/v1/version", get(async move || about))
            .fallback(post(async move |body: String| sender.send(body).unwrap()));
        let (url, _stop) = serve_on_loopback(app);
        let site = Site::new(Kind::Gitea, &url).unwrap();
        let forge = site.pull_request("acme/shop#1", TreeCache::new("unused")).unwrap();
        forge.report_check(&"1".repeat(40).parse().unwrap(), &skipped_check().await).await.unwrap();
        assert_eq!(
            serde_json::from_str::<Value>(&statuses.recv().unwrap()).unwrap()["state"],
            state
        );
    }
}

#[tokio::test]
#[ignore = "needs the Gitea that `.ci/forges` starts"]
async fn a_writers_comment_links_an_issue_unless_a_team_is_kept_from_the_issues() {
    let mut host = Gitea::start();
    let owner = host.name.replace('/', "-");
    call(MAINTAINER, "POST", "orgs", json!({ "username": owner }));
    let moved = host.call(MAINTAINER, "POST", "transfer", json!({ "new_owner": owner }));
    host.name = moved["full_name"].as_str().unwrap().into();
    host.write_issue("Round it up.");
    let issues_read = async || {
        let change = host.connect().capture().await.unwrap();
        assert_eq!(change.degraded, [""; 0]);
        change.issues.len()
    };
    let issue = host.call(BOT, "GET", &format!("issues/{ISSUE}"), Value::Null);
    host.say(MAINTAINER, None, &format!("This closes {}", issue["html_url"].as_str().unwrap()));
    assert_eq!(issues_read().await, 1);

    let units = json!({ "repo.code": "read", "repo.pulls": "read" });
    let team = json!({ "name": "guests", "includes_all_repositories": true, "units_map": units });
    call(MAINTAINER, "POST", &format!("orgs/{owner}/teams"), team);
    assert_eq!(issues_read().await, 0);

    host.call(MAINTAINER, "PATCH", "", json!({ "private": false }));
    assert_eq!(issues_read().await, 1);
}

//! The GraphQL operations that the client sends, told apart by name.

use serde_json::{Value, json};

use super::{Answer, BOT, Comment, Review, State, Thread, time};

const SITE: &str = "https://github.example/acme/shop";

pub(super) fn run(state: &mut State, request: &Value) -> Answer {
    let variables = &request["variables"];
    let id = variables["id"].as_str().unwrap_or_default();
    let number = id.split_once('_').map_or(0, |(_, number)| number.parse::<u64>().unwrap());
    let data = match request["query"].as_str().unwrap().split('(').next().unwrap() {
        "query History" => history(state, variables),
        "query Replies" => {
            json!({ "node": { "comments": replies(state, &state.threads[number as usize], &variables["after"]) } })
        }
        "query Revisions" => {
            let revisions =
                &state.reviews.iter().find(|review| review.id == number).unwrap().words.revisions;
            let revision = |(index, (editor, text)): (usize, &(String, Option<String>))| {
                let deleted = text.is_none().then(|| time(0));
                json!({ "editedAt": time(index as u64), "deletedAt": deleted, "diff": text, "editor": actor(editor) })
            };
            let revisions = revisions.iter().enumerate().rev().map(revision).collect();
            json!({ "node": { "userContentEdits": page(state, revisions, &variables["after"]) } })
        }
        "mutation Resolve" => {
            state.threads[number as usize].resolved = true;
            json!({ "resolveReviewThread": { "thread": { "id": id, "isResolved": true } } })
        }
        "mutation Reply" => {
            let comment = state.words(BOT, variables["body"].as_str().unwrap());
            let id = comment.id();
            state.threads[number as usize].comments.push(comment);
            json!({ "addPullRequestReviewThreadReply": { "comment": { "id": id } } })
        }
        other => panic!("unknown operation {other}"),
    };
    Answer::json(200, json!({ "data": data }))
}

fn history(state: &State, variables: &Value) -> Value {
    let head = state.head();
    let mut pull = json!({
        "headRefOid": head, "baseRefName": state.base, "isDraft": state.draft, "author": actor(&state.author),
        "state": if state.closed { "CLOSED" } else { "OPEN" },
    });
    if variables["threads"] == true {
        let threads = state
            .threads
            .iter()
            .enumerate()
            .map(|(index, found)| thread(state, &head, index, found));
        pull["reviewThreads"] = page(state, threads.collect(), &variables["after"]);
    }
    if variables["reviews"] == true {
        pull["reviews"] = page(
            state,
            state.reviews.iter().map(|it| review(state, it)).collect(),
            &variables["afterReviews"],
        );
    }
    if variables["comments"] == true {
        pull["comments"] = page(
            state,
            state.comments.iter().map(|it| words(state, it)).collect(),
            &variables["afterComments"],
        );
    }
    if let Some(head) = state.other_head(variables["number"].as_u64().unwrap()) {
        (pull["headRefOid"], pull["state"]) = (head.as_str().into(), "CLOSED".into());
        for list in ["reviewThreads", "reviews", "comments"] {
            pull[list] = page(state, Vec::new(), &Value::Null);
        }
    }
    json!({ "viewer": { "login": BOT }, "repository": { "url": SITE, "pullRequest": pull } })
}

fn page(state: &State, nodes: Vec<Value>, after: &Value) -> Value {
    let start = after.as_str().map_or(0, |cursor| cursor.parse().unwrap());
    let end = nodes.len().min(start + state.limits.page);
    json!({ "pageInfo": { "hasNextPage": end < nodes.len(), "endCursor": end.to_string() }, "nodes": nodes[start..end] })
}

/// A thread follows its line's text, and is outdated once that is gone.
fn thread(state: &State, head: &str, index: usize, thread: &Thread) -> Value {
    let (path, original) =
        (thread.anchor["path"].as_str().unwrap(), thread.anchor["line"].as_u64().unwrap() as usize);
    let text = |commit: &str| {
        String::from_utf8(
            state.repo.try_git(&["show", &format!("{commit}:{path}")]).unwrap_or_default(),
        )
        .unwrap()
    };
    let line = if thread.commit == head || thread.anchor["side"] == "LEFT" {
        Some(original)
    } else {
        let then = text(&thread.commit);
        text(head)
            .lines()
            .position(|line| Some(line) == then.lines().nth(original - 1))
            .map(|index| index + 1)
    };
    json!({
        "id": format!("thread_{index}"), "isResolved": thread.resolved, "isOutdated": line.is_none(),
        "path": path, "line": line, "originalLine": original, "comments": replies(state, thread, &Value::Null),
    })
}

fn replies(state: &State, thread: &Thread, after: &Value) -> Value {
    let is_pending =
        state.reviews.iter().any(|review| review.id == thread.review && review.state == "PENDING");
    let reply = |comment| {
        let mut reply = words(state, comment);
        reply["url"] = format!("{SITE}/pull/7#discussion_{}", comment.id()).into();
        reply["state"] = if is_pending { "PENDING" } else { "SUBMITTED" }.into();
        reply
    };
    page(state, thread.comments.iter().map(reply).collect(), after)
}

fn review(state: &State, review: &Review) -> Value {
    let mut node = words(state, &review.words);
    node["id"] = format!("review_{}", review.id).into();
    node["fullDatabaseId"] = review.id.to_string().into();
    node["state"] = review.state.clone().into();
    node["submittedAt"] = (review.state != "PENDING").then(|| review.words.time.clone()).into();
    node
}

fn words(state: &State, comment: &Comment) -> Value {
    let editor = comment.revisions.last().map(|(editor, _)| actor(editor));
    json!({
        "id": comment.id(), "body": comment.body, "createdAt": comment.time,
        "viewerDidAuthor": state.says_viewer_did_author && comment.author == BOT,
        "author": actor(&comment.author), "lastEditedAt": editor.as_ref().map(|_| &comment.time), "editor": editor,
    })
}

fn actor(login: &str) -> Value {
    match login.strip_suffix("[bot]") {
        Some(name) => json!({ "__typename": "Bot", "login": name }),
        None => json!({ "__typename": "User", "login": login }),
    }
}

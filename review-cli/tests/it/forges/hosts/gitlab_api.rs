//! The fake GitLab's REST, GraphQL and git. Each REST exchange is checked against GitLab's OpenAPI
//! description, if `GITLAB_OPENAPI` names a copy.

use std::{
    collections::HashMap,
    io::Write as _,
    process::Stdio,
    sync::{Arc, LazyLock, Mutex},
};

use axum::{
    body::Bytes,
    extract::{Query, State as Shared},
    http::{HeaderMap, Method, Uri},
    response::Response,
};
use base64::{Engine as _, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{
    ADMIN, AUTHOR, MAINTAINER,
    gitlab::{BOT, MERGE_COMMIT, NEXT_BOT, Note, PROJECT, READ_TOKEN, State, TOKEN},
};
use crate::support::fake_github::{Description, GIT};

/// Small, so that every list has several pages.
const PAGE: usize = 3;
/// Each one's id is its index, and its access level stands beside it.
const USERS: [(&str, u32); 7] = [
    (BOT, 30),
    (MAINTAINER, 40),
    (AUTHOR, 0),
    ("reporter", 20),
    (NEXT_BOT, 30),
    (ADMIN, 50),
    ("ghost", 0),
];

static DESCRIPTION: LazyLock<Option<Description>> = LazyLock::new(|| {
    let text = std::fs::read_to_string(std::env::var_os("GITLAB_OPENAPI")?).unwrap();
    let mut root: Value = serde_yaml::from_str(&text).unwrap();
    // GitLab's manual shows a number here.
    root["components"]["schemas"]["APIEntitiesMember"]["properties"]["access_level"] = json!({});
    let mut description = Description::new(root);
    description.has_closed_replies = true;
    Some(description)
});

type Answer = Result<(u16, Value), (u16, &'static str)>;

pub(super) async fn serve(
    Shared(state): Shared<Arc<Mutex<State>>>,
    (method, uri, headers): (Method, Uri, HeaderMap),
    Query(query): Query<HashMap<String, String>>,
    bytes: Bytes,
) -> Response {
    let state = &mut *state.lock().unwrap();
    let (method, path) = (method.as_str(), uri.path());
    let credentials = headers.get("authorization").map_or("", |value| value.to_str().unwrap());
    if let Some(rest) = path.strip_prefix(&format!("/{PROJECT}.git"))
        && credentials == format!("Basic {}", STANDARD.encode(format!("oauth2:{TOKEN}")))
    {
        return git(state, (method, rest, &uri), &headers, &bytes);
    }
    let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let is_reader = credentials == format!("Bearer {READ_TOKEN}");
    let answer = match path.strip_prefix("/api/v4/") {
        _ if credentials != format!("Bearer {TOKEN}") && !is_reader => {
            Err((401, "401 Unauthorized"))
        }
        Some(_) if is_reader && method != "GET" => Err((403, "insufficient_scope")),
        Some("user") if is_reader => Ok((200, user("reporter"))),
        Some(rest) => rest_api(state, method, rest, &query, &body),
        None if path == "/api/graphql" => Ok((200, editors(state, &body["variables"]))),
        None => Err((404, "404 Not Found")),
    };
    let (status, reply) =
        answer.unwrap_or_else(|(status, message)| (status, json!({ "message": message })));
    if let Some(description) = DESCRIPTION.as_ref().filter(|_| path.starts_with("/api/v4/")) {
        let faults = description.check((method, path), &query, &body, (status, Some(&reply)));
        state
            .violations
            .extend(faults.unwrap_or(vec![format!("{method} {path} is not described")]));
    }
    Response::builder().status(status).body(reply.to_string().into()).unwrap()
}

fn rest_api(
    state: &mut State,
    method: &str,
    path: &str,
    query: &HashMap<String, String>,
    body: &Value,
) -> Answer {
    let project = PROJECT.replace('/', "%2F");
    Ok(match (method, &Vec::from_iter(path.split('/'))[..]) {
        ("GET", ["user"]) => (200, user(state.account)),
        ("GET", ["users"]) => {
            let named = USERS.iter().filter(|(name, _)| *name == query["username"]);
            (200, named.map(|(name, _)| user(name)).collect())
        }
        (_, ["projects", id, rest @ ..]) if *id == project => match (method, rest) {
            (_, ["merge_requests", "7", rest @ ..]) => {
                return merge_request(state, method, rest, query, body);
            }
            ("GET", ["merge_requests"]) if query.contains_key("page") => {
                let page = merge_requests(state)
                    .into_iter()
                    .nth(query["page"].parse::<usize>().unwrap() - 1);
                (200, page.into_iter().collect())
            }
            ("GET", []) if state.project.is_null() => return Err((403, "403 Forbidden")),
            ("GET", []) => (200, state.project.clone()),
            ("GET", ["issues", number]) if state.issue["iid"].as_u64() == number.parse().ok() => {
                (200, state.issue.clone())
            }
            ("GET", ["merge_requests"]) => (200, merge_requests(state).into()),
            ("GET", ["merge_requests", "8"]) if state.other_head.is_some() => {
                (200, merge_requests(state).remove(1))
            }
            ("GET", ["merge_requests", "8", "discussions"]) => (200, json!([])),
            ("GET", ["repository", "commits", commit, "merge_requests"]) => {
                let contains = |request: &Value| {
                    state.repo.git(&["merge-base", commit, request["sha"].as_str().unwrap()])
                        == *commit
                };
                (200, merge_requests(state).into_iter().filter(contains).collect())
            }
            ("GET", ["repository", "branches", "main"]) => (
                200,
                json!({ "name": "main", "commit": { "id": state.repo.git(&["rev-parse", "main"]) } }),
            ),
            ("GET", ["members", "all", id]) => match USERS[id.parse::<usize>().unwrap()] {
                (_, 0) => return Err((404, "404 Not found")),
                (name, level) => (200, json!({ "username": name, "access_level": level })),
            },
            ("GET", ["repository", "commits", MERGE_COMMIT]) => {
                let parents = [
                    state.repo.git(&["rev-parse", "main"]).into(),
                    state.merged_results_of.clone(),
                ];
                (200, json!({ "id": MERGE_COMMIT, "parent_ids": parents }))
            }
            ("POST", ["statuses", _]) if body["state"] == "skipped" && !state.has_skipped_state => {
                return Err((400, "state does not have a valid value"));
            }
            ("POST", ["statuses", _]) if state.is_source_protected => {
                return Err((403, "403 Forbidden"));
            }
            // No pipeline has run on the fork's commit, and it is on no branch of the project.
            ("POST", ["statuses", _]) if body["ref"].is_null() => {
                return Err((404, "404 References for commit Not Found"));
            }
            ("POST", ["statuses", commit]) => {
                assert!(body["description"].as_str().unwrap().chars().count() <= 255);
                state.statuses.push(((*commit).into(), body.clone()));
                (200, json!({ "sha": commit, "status": body["state"] }))
            }
            _ => return Err((404, "404 Not found")),
        },
        _ => return Err((404, "404 Project Not Found")),
    })
}

fn merge_request(
    state: &mut State,
    method: &str,
    path: &[&str],
    query: &HashMap<String, String>,
    body: &Value,
) -> Answer {
    let text = body["body"].as_str().unwrap_or_default();
    let is_command =
        |line: &&str| line.starts_with('/') && line[1..].starts_with(char::is_alphabetic);
    state.quick_actions.extend(text.replace('\r', "").lines().filter(is_command).map(String::from));
    let first = |id: &str| id.parse::<usize>().unwrap();
    Ok(match (method, path) {
        ("GET", []) => (200, merge_requests(state).remove(0)),
        ("GET", ["discussions"]) => {
            let firsts = (1..).zip(&state.notes).filter(|(id, note)| note.first == *id);
            let page = firsts.skip(PAGE * (first(&query["page"]) - 1)).take(PAGE);
            (200, page.map(|(id, _)| discussion(state, id)).collect())
        }
        ("POST", ["discussions"]) if !is_in_diff(state, &body["position"]) => {
            return Err((
                400,
                "400 Bad request - Note {:line_code=>[\"must be a valid line code\"]}",
            ));
        }
        ("POST", ["discussions"]) => {
            let id = state.add(None, state.account, text);
            state.notes[id - 1].position = body["position"].clone();
            (201, discussion(state, id))
        }
        ("POST", ["notes"] | ["discussions", _, "notes"]) => {
            let id = state.add(path.get(1).copied().map(first), state.account, text);
            (201, note(id, &state.notes[id - 1]))
        }
        ("PUT", ["notes", id]) => {
            state.edit(first(id), state.account, text);
            (200, note(first(id), &state.notes[first(id) - 1]))
        }
        ("PUT", ["discussions", id]) => {
            let notes = state.notes.iter_mut().filter(|note| note.first == first(id));
            notes.for_each(|note| note.is_resolved = body["resolved"] == true);
            (200, discussion(state, first(id)))
        }
        _ => return Err((404, "404 Not found")),
    })
}

fn merge_requests(state: &State) -> Vec<Value> {
    let describe = |number: u32, status: &str, head: &str| {
        json!({
            "iid": number, "title": "Add the mean", "description": state.description, "state": status, "draft": state.is_draft,
            "author": user(AUTHOR), "labels": ["shop"], "source_branch": "topic", "target_branch": "main",
            "project_id": 1, "source_project_id": state.source_project, "sha": head, "diff_refs": diff_refs(state),
            "updated_at": "2030-01-02T00:00:00.000Z",
            "web_url": format!("https://gitlab.example/{PROJECT}/-/merge_requests/{number}"),
        })
    };
    let mut ours = describe(7, state.state, &state.head());
    if state.merged_results_of.is_some() {
        ours["head_pipeline"] =
            json!({ "id": 70, "sha": MERGE_COMMIT, "ref": "refs/merge-requests/7/merge" });
    }
    let other = state.other_head.iter().map(|head| describe(8, "closed", head));
    [ours].into_iter().chain(other).collect()
}

fn user(name: &str) -> Value {
    json!({ "id": USERS.iter().position(|user| user.0 == name).unwrap(), "username": name })
}

fn diff_refs(state: &State) -> Value {
    let now = || [state.repo.git(&["merge-base", "main", "HEAD"]), state.head()];
    let [base, head] = state.stale_diff.clone().unwrap_or_else(now);
    json!({ "base_sha": base, "start_sha": state.repo.git(&["rev-parse", "main"]), "head_sha": head })
}

fn discussion(state: &State, first: usize) -> Value {
    let notes = (1..).zip(&state.notes).filter(|(_, note)| note.first == first);
    json!({ "id": format!("{first:040}"), "notes": Value::from_iter(notes.map(|(id, it)| note(id, it))) })
}

fn note(id: usize, note: &Note) -> Value {
    // Resolving touches a note, as an edit does.
    let day = if note.editor.is_some() || note.is_resolved { 2 } else { 1 };
    let mut json = json!({
        "id": id, "author": user(&note.author), "body": note.body, "system": false, "internal": note.is_internal,
        "created_at": "2030-01-01T00:00:00.000Z", "updated_at": format!("2030-01-0{day}T00:00:00.000Z"),
    });
    if !note.position.is_null() {
        (json["position"], json["resolved"]) = (note.position.clone(), note.is_resolved.into());
    }
    json
}

/// Whether git's own diff has a line with just these numbers, between just these paths.
fn is_in_diff(state: &State, position: &Value) -> bool {
    let refs = diff_refs(state);
    let text = |key: &str| position[key].as_str().unwrap();
    if ["base_sha", "start_sha", "head_sha"].iter().any(|key| refs[key] != text(key)) {
        return false;
    }
    let (old_path, new_path) = (text("old_path"), text("new_path"));
    let diff = state.repo.git(&[
        "diff",
        "-M",
        "-U9999",
        text("base_sha"),
        text("head_sha"),
        "--",
        old_path,
        new_path,
    ]);
    let (mut old, mut new) = (0, 0);
    diff.lines().skip_while(|line| !line.starts_with("@@")).skip(1).any(|line| {
        let number = |count: &mut u32, is_absent| {
            *count += u32::from(!line.starts_with(is_absent));
            json!((!line.starts_with(is_absent)).then_some(*count))
        };
        [number(&mut old, '+'), number(&mut new, '-')]
            == [position["old_line"].clone(), position["new_line"].clone()]
    })
}

fn editors(state: &State, variables: &Value) -> Value {
    if state.graphql_fails || variables["project"] != PROJECT || variables["iid"] != "7" {
        return json!({ "errors": [{ "message": "Internal server error" }] });
    }
    let start = variables["after"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
    let nodes = (1..).zip(&state.notes).skip(start).take(PAGE).map(|(id, note)| {
        let editor = note.editor.as_ref().map(|name| json!({ "username": name }));
        json!({ "id": format!("gid://gitlab/Note/{id}"), "lastEditedBy": editor })
    });
    let end = start + PAGE;
    let info = json!({ "hasNextPage": end < state.notes.len(), "endCursor": end.to_string() });
    let notes = json!({ "pageInfo": info, "nodes": Value::from_iter(nodes) });
    json!({ "data": { "project": { "mergeRequest": { "notes": notes } } } })
}

fn git(
    state: &State,
    (method, path, uri): (&str, &str, &Uri),
    headers: &HeaderMap,
    body: &[u8],
) -> Response {
    let mut command = state.repo.command(&*GIT);
    command
        .arg("http-backend")
        .env("GIT_PROJECT_ROOT", state.repo.path())
        .env("GIT_HTTP_EXPORT_ALL", "1");
    command.env("REQUEST_METHOD", method).env("PATH_INFO", format!("/.git{path}"));
    command.env("QUERY_STRING", uri.query().unwrap_or_default());
    for (header, name) in [
        ("content-type", "CONTENT_TYPE"),
        ("content-encoding", "HTTP_CONTENT_ENCODING"),
        ("git-protocol", "GIT_PROTOCOL"),
    ] {
        command.envs(headers.get(header).map(|value| (name, value.to_str().unwrap())));
    }
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(body).unwrap();
    let mut head = child.wait_with_output().unwrap().stdout;
    let body = head.split_off(head.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap() + 4);
    let head = String::from_utf8(head).unwrap();
    let headers = head.lines().filter_map(|line| line.split_once(": "));
    let response =
        headers.fold(Response::builder(), |response, (name, value)| response.header(name, value));
    response.body(body.into()).unwrap()
}

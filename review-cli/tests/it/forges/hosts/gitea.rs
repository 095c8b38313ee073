//! A pull request from a fork, on the real Gitea that `.ci/forges` starts.

use std::{
    io::{Read as _, Write as _},
    net::TcpStream,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use review_cli::forge::{Kind, Site, TreeCache};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::support::repo::Repo;

pub(crate) const BOT: &str = "reviewer";
/// The account of [`read_token`].
pub(crate) const READER: &str = "reader";

pub(crate) struct Gitea {
    /// `OWNER/REPO`, which is private.
    pub(crate) name: String,
    /// The author's clone.
    pub(crate) repo: Repo,
    fork: String,
    proxy: Proxy,
    caches: TempDir,
}

fn setting(name: &str) -> String {
    std::env::var(format!("REVIEW_TEST_GITEA_{name}")).expect("`.ci/forges` runs this test")
}

/// It has only the scopes that the manual asks for.
pub(crate) fn token() -> String {
    setting("TOKEN")
}

/// It may only read repositories and issues, and cannot even tell whose it is.
pub(crate) fn read_token() -> String {
    setting("READ_TOKEN")
}

/// A call by `login`, which must succeed.
#[track_caller]
pub(crate) fn call(login: &str, method: &str, path: &str, body: Value) -> Value {
    try_call(login, method, path, body).unwrap_or_else(|reply| panic!("{method} {path}: {reply}"))
}

fn try_call(login: &str, method: &str, path: &str, body: Value) -> Result<Value, String> {
    let headers = format!("Authorization: token {}\r\nSudo: {login}\r\n", setting("ADMIN_TOKEN"));
    request(&format!("{method} /api/v1/{}", path.trim_end_matches('/')), &headers, body)
}

/// Sends `body` to `target`, which is a method and a path. Each of the `headers` ends its own line.
pub(crate) fn request(target: &str, headers: &str, body: Value) -> Result<Value, String> {
    let (mut server, body) = (TcpStream::connect(setting("ADDRESS")).unwrap(), body.to_string());
    let request = format!(
        "{target} HTTP/1.0\r\n{headers}Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    );
    server.write_all(request.as_bytes()).unwrap();
    let mut reply = String::new();
    server.read_to_string(&mut reply).unwrap();
    let json = serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap_or_default();
    if reply.starts_with("HTTP/1.0 2") { Ok(json) } else { Err(reply) }
}

impl Gitea {
    /// [`call`], within the repository.
    #[track_caller]
    pub(crate) fn call(&self, login: &str, method: &str, path: &str, body: Value) -> Value {
        call(login, method, &format!("repos/{}/{path}", self.name), body)
    }

    pub(crate) fn fails(&self, login: &str, method: &str, path: &str, body: Value) -> bool {
        try_call(login, method, &format!("repos/{}/{path}", self.name), body).is_err()
    }

    pub(crate) fn list(&self, path: &str) -> Vec<Value> {
        serde_json::from_value(self.call(BOT, "GET", path, Value::Null)).unwrap()
    }

    pub(crate) fn grant(&self, login: &str, permission: &str) {
        self.call(
            MAINTAINER,
            "PUT",
            &format!("collaborators/{login}"),
            json!({ "permission": permission }),
        );
    }

    pub(crate) fn api(&self) -> String {
        self.proxy.url() + "/api/v1"
    }

    pub(crate) fn url(&self) -> String {
        format!("{}/{}/pulls/1", self.proxy.url(), self.name)
    }

    fn connect_to(&self, url: &str) -> Arc<dyn Forge> {
        let site = Site::new(Kind::Gitea, &self.api()).unwrap().token(&token());
        let cache = TreeCache::new(TempDir::new_in(&self.caches).unwrap().keep());
        site.pause(Duration::from_millis(5)).pull_request(url, cache).unwrap()
    }

    /// Each state that the head's status `review` has had, oldest first.
    pub(crate) fn review_statuses(&self) -> Vec<String> {
        let head = self.repo.git(&["rev-parse", "HEAD"]);
        let pages = (1..).map(|page| self.list(&format!("statuses/{head}?page={page}")));
        let mut statuses = Vec::from_iter(pages.take_while(|page| !page.is_empty()).flatten());
        statuses.retain(|status| status["context"] == "review");
        statuses.sort_by_key(|status| status["id"].as_u64());
        statuses.iter().map(|status| status["status"].as_str().unwrap().into()).collect()
    }

    /// The inline comments of every review, oldest first.
    pub(crate) fn inline_comments(&self) -> Vec<Value> {
        let reviews =
            self.list("pulls/1/reviews").into_iter().filter(|it| it["state"] != "PENDING");
        let comments =
            reviews.flat_map(|it| self.list(&format!("pulls/1/reviews/{}/comments", it["id"])));
        let mut comments = Vec::from_iter(comments);
        comments.sort_by_key(|comment| comment["id"].as_u64());
        comments
    }

    /// Pushes the clone's `HEAD` by force, and waits until the pull request has it.
    pub(crate) fn publish(&self) {
        self.upload(&self.fork, "+HEAD:refs/heads/topic");
        let head = self.repo.git(&["rev-parse", "HEAD"]);
        wait_for(|| {
            self.call(BOT, "GET", "git/refs/pull/1/head", Value::Null).to_string().contains(&head)
        });
    }

    pub(crate) fn upload(&self, repository: &str, refspec: &str) {
        let url = format!(
            "http://root:{}@{}/{repository}.git",
            setting("ADMIN_TOKEN"),
            setting("ADDRESS")
        );
        self.repo.git(&["push", "--quiet", &url, refspec]);
    }
}

/// Gitea does much of its work after it has answered.
#[track_caller]
pub(crate) fn wait_for(is_done: impl Fn() -> bool) {
    let mut looks = (0..3000).map(|_| std::thread::sleep(Duration::from_millis(100)));
    assert!(is_done() || looks.any(|()| is_done()), "Gitea never caught up");
}

impl Host for Gitea {
    const SUGGESTION: Option<&str> = None;

    fn start() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("shop-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        call(MAINTAINER, "POST", "user/repos", json!({ "name": name, "private": true }));
        let gitea = Self {
            name: format!("{MAINTAINER}/{name}"),
            fork: format!("{AUTHOR}/{name}"),
            repo: Repo::on_topic(&borrowed(&base())),
            proxy: Proxy::to(&setting("ADDRESS"), "/code"),
            caches: TempDir::new().unwrap(),
        };
        gitea.upload(&gitea.name, "main");
        gitea.grant(BOT, "admin");
        gitea.grant(AUTHOR, "read");
        wait_for(|| {
            call(BOT, "GET", &format!("repos/{}", gitea.name), Value::Null)["empty"] == false
        });
        gitea.call(AUTHOR, "POST", "forks", json!({}));
        gitea.repo.commit_files("Edit", &borrowed(&head()));
        gitea.upload(&gitea.fork, "topic");
        let request =
            json!({ "title": "Add the mean", "base": "main", "head": format!("{AUTHOR}:topic") });
        gitea.call(AUTHOR, "POST", "pulls", request);
        gitea
    }

    fn connect(&self) -> Arc<dyn Forge> {
        self.connect_to(&self.url())
    }

    fn push(&self, path: &str, content: &str) {
        self.repo.commit_files("Edit", &[(path, content)]);
        self.publish();
    }

    fn writer(&self) -> &str {
        self.grant(AUTHOR, "write");
        AUTHOR
    }

    fn connect_to_one_from_a_branch(&self) -> Arc<dyn Forge> {
        self.upload(&self.name, "HEAD:refs/heads/own");
        let request = json!({ "title": "Own", "base": "main", "head": "own" });
        wait_for(|| !self.fails(MAINTAINER, "POST", "pulls", request.clone()));
        self.connect_to(&self.url().replace("/pulls/1", "/pulls/2"))
    }

    fn open_and_close_another(&self) {
        self.upload(&self.name, "main:refs/heads/release/1#2");
        self.upload(&self.fork, "HEAD:refs/heads/again");
        let request =
            json!({ "title": "Again", "base": "release/1#2", "head": format!("{AUTHOR}:again") });
        wait_for(|| !self.fails(AUTHOR, "POST", "pulls", request.clone()));
        self.call(AUTHOR, "PATCH", "pulls/2", json!({ "state": "closed" }));
    }

    fn say(&self, login: &str, line: Option<usize>, body: &str) {
        let Some(line) = line else {
            return drop(self.call(login, "POST", "issues/1/comments", json!({ "body": body })));
        };
        let comments = json!([{ "path": FILE, "new_position": line, "body": body }]);
        self.call(
            login,
            "POST",
            "pulls/1/reviews",
            json!({ "event": "COMMENT", "comments": comments }),
        );
    }

    fn review_as(&self, login: &str, body: &str) {
        self.call(login, "POST", "pulls/1/reviews", json!({ "event": "COMMENT", "body": body }));
    }

    fn describe(&self, description: &str) {
        self.call(AUTHOR, "PATCH", "pulls/1", json!({ "body": description }));
    }

    fn write_issue(&self, body: &str) {
        let issue = json!({ "title": ISSUE_TITLE, "body": body });
        if self.fails(MAINTAINER, "PATCH", &format!("issues/{ISSUE}"), issue.clone()) {
            assert_eq!(self.call(MAINTAINER, "POST", "issues", issue)["number"], ISSUE);
        }
    }

    fn page(&self) -> Page {
        let ours = |list: Vec<Value>| list.into_iter().filter(|it| it["user"]["login"] == BOT);
        let body = |it: &Value| it["body"].as_str().unwrap().to_owned();
        let (pending, reviews): (Vec<_>, Vec<_>) =
            ours(self.list("pulls/1/reviews")).partition(|it| it["state"] == "PENDING");
        let blocks = |it: &&Value| it["state"] == "REQUEST_CHANGES" && it["dismissed"] == false;
        let head = self.repo.git(&["rev-parse", "HEAD"]);
        let statuses = self.call(BOT, "GET", &format!("commits/{head}/status"), Value::Null);
        Page {
            reviews: reviews.iter().map(body).collect(),
            blocking: reviews.iter().filter(blocks).count(),
            threads: ours(self.inline_comments())
                .map(|it| (it["position"].as_u64().unwrap() as usize, body(&it)))
                .collect(),
            replies: ours(self.list("issues/1/comments")).map(|it| body(&it)).collect(),
            status: statuses["statuses"][0]["status"].as_str().map(Into::into),
            pending: pending.len(),
        }
    }
}

impl Proxied for Gitea {
    fn proxy(&self) -> &Proxy {
        &self.proxy
    }
}

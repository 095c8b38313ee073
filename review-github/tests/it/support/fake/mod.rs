//! A GitHub on loopback, with one pull request, `acme/shop#7`, backed by a real git repository.
//!
//! It keeps what is posted, enforces GitHub's rules for anchors, and injects faults. Where the
//! published API description is at hand, dropping it fails the test if any request or reply
//! broke that description.

#![allow(
    dead_code,
    unused_imports,
    unreachable_pub,
    clippy::unwrap_used,
    reason = "several test binaries each use a part"
)]

mod answer;
mod app_key;
mod graphql;
mod openapi;
mod repo;
mod rest;
mod serving;
mod shapes;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

pub use answer::Answer;
pub use app_key::throwaway_keys;
pub use openapi::Description;
pub use repo::{GIT, Repo};
use serde_json::Value;
use serving::Request;
pub use serving::{Fault, serve_on_loopback};
use tokio::sync::oneshot;

pub const PULL_REQUEST: &str = "acme/shop#7";
/// It posts as [`BOT`].
pub const TOKEN: &str = "dummy-token.for_the-fake";
/// It may only read, and may not ask for anyone's permission.
pub const READ_TOKEN: &str = "dummy-token.that-reads";
pub const BOT: &str = "reviewer[bot]";
/// Opened the pull request, and has no write access.
pub const AUTHOR: &str = "contributor";
pub const MAINTAINER: &str = "maintainer";
pub const ADMIN: &str = "root";
/// The pull request changes lines 10 and 30 of this file, which has 40.
pub const FILE: &str = "src/cart.rs";

pub struct FakeGitHub {
    state: Arc<Mutex<State>>,
    _stop: oneshot::Sender<()>,
}

pub struct State {
    pub repo: Repo,
    pub origin: String,
    /// `/api/v3` for an Enterprise Server.
    pub prefix: &'static str,
    pub clone_url: String,
    pub base: String,
    /// The base's tip when the pull request was opened.
    pub stale_base: String,
    pub author: String,
    pub description: Option<String>,
    /// The title and the body of each issue, by its number.
    pub issues: HashMap<u32, [String; 2]>,
    pub labels: Vec<String>,
    pub draft: bool,
    pub closed: bool,
    pub merged: bool,
    pub fork_deleted: bool,
    pub says_viewer_did_author: bool,
    pub writers: Vec<String>,
    /// The heads of closed pull requests with nothing on them, numbered from 8.
    pub others: Vec<String>,
    pub tokens: Vec<String>,
    pub limits: Limits,
    /// The commit that the endpoints which take none describe, if not the head.
    pub unpinned_head: Option<String>,
    pub reviews: Vec<Review>,
    pub threads: Vec<Thread>,
    pub comments: Vec<Comment>,
    pub check_runs: Vec<Value>,
    /// `METHOD /path` of each request, without the prefix and the query, and with a GraphQL operation's name.
    pub log: Vec<String>,
    /// Whether a request is being left unanswered.
    pub is_hanging: bool,
    pub validated: usize,
    violations: Vec<String>,
    faults: Vec<(String, Fault, usize)>,
    clock: u64,
}

pub struct Limits {
    pub page: usize,
    pub diff_files: usize,
    pub listed_files: usize,
    pub patch_bytes: usize,
    pub tree_entries: usize,
    pub body_chars: usize,
}

#[derive(Clone, Debug)]
pub struct Review {
    pub id: u64,
    pub state: String,
    pub commit: String,
    pub words: Comment,
}

#[derive(Clone, Debug)]
pub struct Thread {
    pub review: u64,
    pub commit: String,
    /// The comment as it was posted: `path`, `line`, `side` and so on.
    pub anchor: Value,
    pub resolved: bool,
    pub comments: Vec<Comment>,
}

#[derive(Clone, Debug)]
pub struct Comment {
    pub author: String,
    pub body: String,
    pub time: String,
    /// Editor and text of each revision, the original first. A deleted one has no text.
    pub revisions: Vec<(String, Option<String>)>,
}

/// [`FILE`], with the given lines replaced.
pub fn cart(replaced: &[(usize, &str)]) -> String {
    let line = |number| match replaced.iter().find(|(at, _)| *at == number) {
        Some((_, text)) => format!("{text}\n"),
        None => format!("let item_{number} = {number};\n"),
    };
    (1..=40).map(line).collect()
}

pub const DIVISION: (usize, &str) = (10, "let mean = total / count;");
pub const INDEXING: (usize, &str) = (30, "let first = items[0];");

impl FakeGitHub {
    pub fn start() -> Self {
        Self::with(
            &[(FILE, cart(&[]).as_bytes())],
            &[(FILE, cart(&[DIVISION, INDEXING]).as_bytes())],
        )
    }

    /// A base of the files `base`, and a pull request that writes `changed`.
    pub fn with(base: &[(&str, &[u8])], changed: &[(&str, &[u8])]) -> Self {
        let repo = Repo::new(base, changed);
        let state = Arc::new(Mutex::new(State {
            origin: String::new(),
            prefix: "",
            clone_url: repo.url(),
            base: "main".into(),
            stale_base: repo.tip("main"),
            repo,
            author: AUTHOR.into(),
            description: None,
            issues: HashMap::new(),
            labels: Vec::new(),
            draft: false,
            closed: false,
            merged: false,
            fork_deleted: false,
            says_viewer_did_author: true,
            writers: vec![MAINTAINER.into()],
            others: Vec::new(),
            tokens: vec![TOKEN.into()],
            limits: Limits {
                page: 100,
                diff_files: 300,
                listed_files: 3000,
                patch_bytes: 500_000,
                tree_entries: 100_000,
                body_chars: 65_536,
            },
            unpinned_head: None,
            reviews: Vec::new(),
            threads: Vec::new(),
            comments: Vec::new(),
            check_runs: Vec::new(),
            log: Vec::new(),
            is_hanging: false,
            validated: 0,
            violations: Vec::new(),
            faults: Vec::new(),
            clock: 0,
        }));
        let (origin, stop) = serve_on_loopback(serving::router(Arc::clone(&state)));
        state.lock().unwrap().origin = origin;
        Self { state, _stop: stop }
    }

    /// The REST API's base.
    pub fn url(&self) -> String {
        self.state().api()
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Applies `fault` to the next `times` requests that match `pattern`: a method, a space, and
    /// part of a path.
    pub fn inject(&self, pattern: &str, fault: Fault, times: usize) {
        self.state().faults.push((pattern.into(), fault, times));
    }

    pub fn heal(&self) {
        let mut state = self.state();
        state.faults.clear();
        state.is_hanging = false;
    }

    /// Pushes a commit to the pull request.
    pub fn push(&self, files: &[(&str, &[u8])]) {
        self.state().push(files);
    }

    /// Has [`FILE`] read again, with its code as it is.
    pub fn push_blank_line(&self) {
        let text = self.state().repo.git(&["show", &format!("{}:{FILE}", repo::HEAD)]);
        self.push(&[(FILE, &[&text[..], b"\n"].concat())]);
    }

    pub fn reviews(&self) -> Vec<Review> {
        self.state().reviews.clone()
    }

    pub fn threads(&self) -> Vec<Thread> {
        self.state().threads.clone()
    }

    pub fn count(&self, pattern: &str) -> usize {
        self.state().log.iter().filter(|line| matches(pattern, line)).count()
    }

    /// Requests so far, other than blob reads, auth and check runs.
    pub fn budgeted_requests(&self) -> usize {
        let is_valid_custom_name = |line: &str| {
            ["/git/blobs/", "installation", "/check-runs"].iter().any(|free| line.contains(free))
        };
        self.state().log.iter().filter(|line| !is_valid_custom_name(line)).count()
    }

    /// Comments on the pull request, or replies in one of its threads.
    pub fn say(&self, thread: Option<usize>, author: &str, body: &str) {
        let mut state = self.state();
        let comment = state.words(author, body);
        match thread {
            Some(index) => state.threads[index].comments.push(comment),
            None => state.comments.push(comment),
        }
    }

    pub fn is_described() -> bool {
        openapi::GITHUB.is_some()
    }

    /// What the API description has against this reply.
    pub fn objections(method: &str, path: &str, request: &Value, reply: &Value) -> Vec<String> {
        let description = openapi::GITHUB.as_ref();
        let check = |it: &Description| {
            it.check((method, path), &HashMap::new(), request, (200, Some(reply)))
        };
        description.and_then(check).unwrap_or_default()
    }
}

impl Drop for FakeGitHub {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.state().violations, [""; 0], "the API description was broken");
        }
    }
}

impl State {
    pub fn head(&self) -> String {
        self.repo.tip(repo::HEAD)
    }

    /// The head of the pull request `number`, if it is one of the `others`.
    fn other_head(&self, number: u64) -> Option<&String> {
        self.others.get(number.checked_sub(8)? as usize)
    }

    pub fn push(&self, files: &[(&str, &[u8])]) {
        self.repo.commit(repo::HEAD, files);
    }

    pub fn add_review(&mut self, author: &str, state: &str, body: &str) -> u64 {
        let words = self.words(author, body);
        let id = (1 << 33) + self.clock;
        self.reviews.push(Review { id, state: state.into(), commit: self.head(), words });
        id
    }

    fn api(&self) -> String {
        format!("{}{}", self.origin, self.prefix)
    }

    fn words(&mut self, author: &str, body: &str) -> Comment {
        self.clock += 1;
        Comment {
            author: author.into(),
            body: body.into(),
            time: time(self.clock),
            revisions: Vec::new(),
        }
    }

    fn take_fault(&mut self, line: &str) -> Option<Fault> {
        let (_, fault, times) = self
            .faults
            .iter_mut()
            .find(|(pattern, _, times)| *times > 0 && matches(pattern, line))?;
        *times -= 1;
        Some(fault.clone())
    }
}

impl Comment {
    pub fn id(&self) -> String {
        self.time[11..].replace([':', 'Z'], "")
    }

    pub fn edit(&mut self, editor: &str, body: &str) {
        if self.revisions.is_empty() {
            self.revisions.push((self.author.clone(), Some(self.body.clone())));
        }
        self.revisions.push((editor.into(), Some(body.into())));
        self.body = body.into();
    }
}

fn time(second: u64) -> String {
    format!("2030-01-01T{:02}:{:02}:{:02}Z", second / 3600, second / 60 % 60, second % 60)
}

fn matches(pattern: &str, line: &str) -> bool {
    let (method, part) = pattern.split_once(' ').unwrap();
    line.starts_with(method) && line.contains(part)
}

//! The gate's preconditions, against repositories on disk and a server on loopback.

use std::{
    fs,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use axum::http::StatusCode;
use review_cli::git::{Escalation, GateBase, Retry};
use review_core::source::Source;

use crate::support::{capture::*, repo::Repo, script::write_script};

/// A clone with a commit of its own, and its origin, whose `main` has since moved to the given commit.
fn behind_origin() -> (Repo, Repo, String) {
    let origin = Repo::new();
    origin.commit_files("Start", &[("a", "1\n")]);
    let repo = origin.clone_as("clone", &[]);
    repo.git(&["switch", "--create", "topic"]);
    repo.commit_files("Edit", &[("a", "2\n")]);
    let tip = origin.commit_files("Later", &[("b", "1\n")]);
    (repo, origin, tip)
}

fn named(base: &str) -> GateBase {
    GateBase::Named(base.into())
}

async fn trusted(repo: &Repo, base: GateBase) -> String {
    capture(repo.open().gate(base, None).await.unwrap()).await.pins.trusted.unwrap().to_string()
}

/// A transport that logs each call, and fails with `complaint` unless the sandbox is open.
struct Sandbox {
    open: PathBuf,
    log: PathBuf,
    agrees: bool,
    asked: Mutex<Vec<String>>,
}

impl Sandbox {
    fn around(repo: &Repo, complaint: &str, agrees: bool) -> Arc<Self> {
        let (open, log, transport) =
            (repo.outside("open"), repo.outside("log"), repo.outside("transport"));
        let body = format!(
            "echo \"$@\" >>{log:?}\n[ -e {open:?} ] && exec git upload-pack \"$@\"\necho \"{complaint}\" >&2\nexit 1"
        );
        write_script(&transport, &body);
        repo.git(&["config", "remote.origin.uploadpack", &format!("sh {transport:?}")]);
        Arc::new(Self { open, log, agrees, asked: Mutex::default() })
    }

    fn calls(&self) -> usize {
        fs::read_to_string(&self.log).unwrap_or_default().lines().count()
    }
}

#[review_core::async_trait]
impl Escalation for Sandbox {
    async fn escalate(&self, operation: &str, retry: Retry<'_>) {
        self.asked.lock().unwrap().push(operation.into());
        if self.agrees {
            fs::write(&self.open, "").unwrap();
            retry.await;
            fs::remove_file(&self.open).unwrap();
        }
    }
}

#[tokio::test]
async fn a_dirty_work_tree_is_refused_before_any_fetch() {
    let (repo, ..) = behind_origin();
    let sandbox = Sandbox::around(&repo, "unused", false);
    repo.git(&["config", "status.showUntrackedFiles", "no"]);
    repo.write("a", "3\n");
    repo.write("new/file", "x\n");
    let message = precondition(repo.open().gate(named("main"), None).await);
    assert_says(&message, "uncommitted changes: a, new/file.");
    assert_says(&message, "review the work tree");
    assert_eq!(sandbox.calls(), 0);
}

#[tokio::test]
async fn a_branch_is_fetched_and_pinned() {
    let (repo, origin, tip) = behind_origin();
    let source = repo.open().gate(named("main"), None).await.unwrap();
    origin.commit("Later still");
    repo.git(&["fetch"]);
    let change = source.capture().await.unwrap();
    assert_eq!(change.pins.trusted.as_ref().unwrap().to_string(), tip);
    assert_eq!(changed(&change), ["a"]);
    assert_eq!(change.repository, Some(repo.git(&["rev-list", "--max-parents=0", "HEAD"])));
    assert!(change.degraded.is_empty() && change.warnings.is_empty());

    assert!(drift(&source, &change).await.is_empty());
    repo.write("stray", "x\n");
    assert_eq!(drift(&source, &change).await, ["stray Extra"]);
    repo.commit("Stray");
    assert_eq!(drift(&source, &change).await, ["HEAD Stale"]);
}

#[tokio::test]
async fn a_commit_id_needs_no_network() {
    let (repo, _, unfetched) = behind_origin();
    let sandbox = Sandbox::around(&repo, "unused", false);
    let id = repo.git(&["rev-parse", "main"]);
    assert_eq!(trusted(&repo, named(&id)).await, id);
    assert_eq!(trusted(&repo, named(&id[..10])).await, id);
    assert_says(
        &precondition(repo.open().gate(named(&unfetched), None).await),
        "does not resolve to a commit",
    );
    assert_eq!(sandbox.calls(), 0);
}

#[tokio::test]
async fn only_a_plain_branch_name_reaches_git() {
    let (repo, _, tip) = behind_origin();
    let sandbox = Sandbox::around(&repo, "unused", false);
    for name in [
        "",
        "-x",
        "--upload-pack=x",
        "+main",
        "main:topic",
        "a b",
        "*",
        "HEAD",
        "main~1",
        "a..b",
        "@{-1}",
        "a\n",
    ] {
        for base in
            [named(name), GateBase::PullRequest { branch: name.into(), tip: tip.parse().unwrap() }]
        {
            assert_says(&precondition(repo.open().gate(base, None).await), "nor a branch's name");
        }
    }
    assert_eq!(sandbox.calls(), 0);
}

#[tokio::test]
async fn the_default_branch_is_the_one_that_origin_names_now() {
    let (repo, origin, _) = behind_origin();
    origin.git(&["switch", "--create", "trunk"]);
    let tip = origin.commit("On trunk");
    let change = capture(repo.open().gate(GateBase::DefaultBranch, None).await.unwrap()).await;
    assert_eq!(
        (change.base_name.unwrap(), change.pins.trusted.unwrap().to_string()),
        ("trunk".into(), tip)
    );
    assert_eq!(change.degraded, ["no PR base, fell back to default branch"]);
    origin.git(&["symbolic-ref", "HEAD", "refs/heads/unborn"]);
    assert_says(
        &precondition(repo.open().gate(GateBase::DefaultBranch, None).await),
        "names no default branch",
    );
}

#[tokio::test]
async fn a_pull_requests_base_must_be_where_the_forge_says() {
    let (repo, _origin, tip) = behind_origin();
    let base =
        |tip: &str| GateBase::PullRequest { branch: "main".into(), tip: tip.parse().unwrap() };
    let stale = repo.git(&["rev-parse", "main"]);
    let message = precondition(repo.open().gate(base(&stale), None).await);
    assert_says(&message, &stale);
    assert_says(&message, &tip);
    assert_eq!(trusted(&repo, base(&tip)).await, tip);
}

#[tokio::test]
async fn a_local_branch_never_stands_in() {
    let (repo, ..) = behind_origin();
    assert_says(
        &precondition(repo.open().gate(named("topic"), None).await),
        "the remote does not have it",
    );
    repo.git(&["remote", "remove", "origin"]);
    assert_says(&precondition(repo.open().gate(named("main"), None).await), "no such remote");
}

#[tokio::test]
async fn a_fetch_runs_no_hook_from_the_change() {
    let (repo, _origin, tip) = behind_origin();
    write_script(
        &repo.path().join("hooks/reference-transaction"),
        &format!("touch {:?}", repo.outside("ran")),
    );
    repo.commit("Add a hook");
    repo.git(&["config", "core.hooksPath", "hooks"]);
    assert_eq!(trusted(&repo, named("main")).await, tip);
    assert!(!repo.outside("ran").exists());
}

#[tokio::test]
async fn a_denial_is_retried_once_through_the_hook() {
    let (repo, _origin, tip) = behind_origin();
    let sandbox =
        Sandbox::around(&repo, "Authentication failed\nsocket: Operation not permitted", true);
    let change =
        capture(repo.open().gate(named("main"), Some(sandbox.clone())).await.unwrap()).await;
    assert_eq!(change.pins.trusted.unwrap().to_string(), tip);
    assert_eq!(
        *sandbox.asked.lock().unwrap(),
        ["git fetch --quiet --no-tags --no-recurse-submodules origin refs/heads/main"]
    );
    assert_eq!(sandbox.calls(), 2);
}

#[tokio::test]
async fn nothing_else_is_retried() {
    for (complaint, says, asked) in [
        ("Could not resolve host: x.invalid", "denied it (could not resolve host)", 1),
        ("git@x.invalid: Permission denied (publickey).", "credentials", 0),
        ("remote: Operation not permitted", "git failed;", 0),
        ("something odd", "git failed;", 0),
    ] {
        let (repo, ..) = behind_origin();
        let sandbox = Sandbox::around(&repo, &format!("{complaint} hunter2"), false);
        let message = precondition(repo.open().gate(named("main"), Some(sandbox.clone())).await);
        assert_says(&message, says);
        assert_says(&message, "a commit id");
        assert!(!message.contains("hunter2"));
        assert_eq!(
            (sandbox.asked.lock().unwrap().len(), sandbox.calls()),
            (asked, 1),
            "{complaint}"
        );
    }
}

#[tokio::test]
async fn real_http_failures_are_told_apart_without_the_password() {
    let (repo, ..) = behind_origin();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let refuse = axum::Router::new().fallback((
        StatusCode::UNAUTHORIZED,
        [("www-authenticate", "Basic")],
        "hunter2",
    ));
    let server = tokio::spawn(axum::serve(listener, refuse).into_future());
    for login in ["user:hunter2@", ""] {
        repo.git(&["remote", "set-url", "origin", &format!("http://{login}{address}/r.git")]);
        let message = precondition(repo.open().gate(named("main"), None).await);
        assert_says(&message, "did not accept git's credentials");
        assert!(!message.contains("hunter2"));
    }
    server.abort();
    server.await.unwrap_err();
    assert_says(
        &precondition(repo.open().gate(named("main"), None).await),
        "a sandbox or the network denied it",
    );
}

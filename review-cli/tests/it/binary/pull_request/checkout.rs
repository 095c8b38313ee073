//! What is looked up from a clone: a pull request by its number, and the gate's base.

use std::sync::atomic::{AtomicUsize, Ordering};

use review_cli::{
    git::{Escalation, Retry},
    github::{LookupError, pull_request_base},
};
use review_github::{Auth, GitHub};

use super::*;

/// A checkout of the pull request's branch, whose `origin` looks as if it were on GitHub.
fn checkout() -> Runner {
    let runner = Runner::new();
    runner.github.state().author = "acme".into();
    let url = runner.github.state().repo.url();
    runner.place.git(&["config", &format!("url.{url}.insteadOf"), "git@git.invalid:acme/shop.git"]);
    runner.place.git(&["remote", "add", "origin", "git@git.invalid:acme/shop.git"]);
    runner.place.git(&["fetch", "--quiet", "origin", "refs/pull/7/head:feature"]);
    runner.place.git(&["switch", "--quiet", "feature"]);
    runner
}

#[test]
fn a_number_names_a_pull_request_of_origin() {
    let runner = checkout();
    for number in ["7", "'#7'"] {
        let report = runner.run(&format!("pr {number} --reviewer checks --format json")).exits(0);
        assert_eq!(report.json()["scope"]["head"], runner.github.state().head());
    }
    Runner::new().run("pr 7 --reviewer checks").refused("OWNER/REPO#7");
}

#[test]
fn the_gate_takes_its_base_from_the_open_pull_request() {
    let runner = checkout();
    runner.github.state().repo.commit("refs/heads/main", &[("later", b"x")]);
    let tip = runner.github.state().repo.tip("main");
    let (_server, reviewer) = reporting(json!([]));
    assert_eq!(runner.run(&format!("gate {reviewer}")).exits(0).json()["scope"]["base"], tip);

    runner.github.state().author = AUTHOR.into();
    runner.run(&format!("gate {reviewer}")).refused("has no open pull request");
    runner.place.git(&["remote", "add", "fork", &format!("https://git.invalid/{AUTHOR}/shop")]);
    runner.place.git(&["config", "remote.pushDefault", "fork"]);
    runner.run(&format!("gate {reviewer}")).exits(0);

    let stale =
        Ran::of(runner.command(&format!("gate {reviewer}")).env("GITHUB_TOKEN", "stale-token"));
    assert!(!stale.stderr.contains("stale-token"));
    stale.refused("bad credentials");
}

#[tokio::test]
async fn only_a_denied_lookup_is_escalated_and_only_once() {
    struct Counting(AtomicUsize);
    #[review_core::async_trait]
    impl Escalation for Counting {
        async fn escalate(&self, _: &str, retry: Retry<'_>) {
            self.0.fetch_add(1, Ordering::SeqCst);
            retry.await;
        }
    }
    let (runner, hook) = (checkout(), Counting(AtomicUsize::new(0)));
    let look_up = async |url: String, token| {
        let github = GitHub::builder(Auth::token(token)).api_url(url).build().unwrap();
        let error =
            pull_request_base(&runner.place.open(), &github, Some(&hook)).await.unwrap_err();
        (error, hook.0.load(Ordering::SeqCst))
    };
    assert!(matches!(
        look_up(runner.github.url(), "stale").await,
        (LookupError::BadCredentials(_), 0)
    ));
    runner.github.inject("GET /pulls", Fault::Refuse(Answer::bad_gateway()), 1);
    assert!(matches!(look_up(runner.github.url(), TOKEN).await, (LookupError::Failed(_), 0)));

    // A port that we hold and do not listen on refuses every connection.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", closed.local_addr().unwrap());
    assert!(matches!(look_up(url, TOKEN).await, (LookupError::Denied(_), 1)));
}

fn suggesting() -> Value {
    let mut findings = division();
    findings[0]["suggestion"] = "let safe = 0;".into();
    findings
}

#[test]
fn a_suggestion_is_applied_only_where_the_pull_request_is_checked_out() {
    let runner = checkout();
    let id = &runner.pr("--post", suggesting()).exits(1).json()["findings"][0]["id"];
    let reviewed = fs::read_to_string(runner.place.path().join(FILE)).unwrap();
    runner.place.git(&["switch", "--quiet", "--create", "other", "feature~1"]);
    runner.place.commit_files("The same lines", &[(FILE, &reviewed)]);
    runner.run(&format!("apply {id}")).refused("check out the branch of acme/shop#7");

    runner.place.git(&["switch", "--quiet", "feature"]);
    runner.place.commit_files("Later", &[("later.txt", "x\n")]);
    runner.run(&format!("apply {id}")).exits(0);
    assert!(fs::read_to_string(runner.place.path().join(FILE)).unwrap().contains("let safe"));
}

#[test]
fn a_review_that_ran_elsewhere_can_be_shown_and_asked_about_without_its_commits() {
    let runner = Runner::new();
    let (server, reviewer) = model(|request| match request.text().contains("Why so?") {
        true => Say::text("The cart may be empty."),
        false => Say::findings(request, suggesting()),
    });
    runner.run(&format!("pr acme/shop#7 --post {reviewer}")).exits(1);
    let runner = Runner { place: Repo::new(), ..runner };
    let report = runner.run(&format!("pr acme/shop#7 {reviewer}")).exits(1).json();
    assert_eq!(server.requests().len(), 1);

    let id = &report["findings"][0]["id"];
    runner.run(&format!("show {id}")).exits(0).says("Divides by zero.");
    let ask = format!("ask {id} Why so? {reviewer}");
    runner.run(&ask).exits(0).says("The cart may be empty.");
    let asked = server.requests().len();
    runner
        .run(&format!("{ask} --github-api {}", server.url()))
        .refused("pass the same --forge-api");
    assert_eq!(server.requests().len(), asked);
    runner.run(&format!("dismiss {id} --reason No")).refused("comment `/review dismiss");
    runner.github.push(&[]);
    runner.run(&ask).refused("has new commits");
}

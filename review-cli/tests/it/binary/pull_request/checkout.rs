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

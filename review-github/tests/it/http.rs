//! The rules of the HTTP client that every forge shares.

use std::time::Duration;

use review_core::publish::{Forge as _, ForgeErrorKind, Limits};
use review_github::http::{Rest, is_loopback};

use crate::support::{fake::*, *};

#[test]
fn loopback_is_localhost_and_the_loopback_and_unspecified_addresses() {
    let is_local = |host| is_loopback(&format!("http://{host}/").parse().unwrap());
    assert!(["localhost", "127.0.0.2", "[::1]", "0.0.0.0", "[::]"].into_iter().all(is_local));
    assert!(!["localhost.example", "192.0.2.1"].into_iter().any(is_local));
}

#[test]
fn graphql_lies_beside_a_versioned_prefix() {
    for (base, expected) in
        [("", "/graphql"), ("/api/v3/", "/api/graphql"), ("/code/api/v4", "/code/api/graphql")]
    {
        let base = format!("https://git.invalid{base}").parse().unwrap();
        assert_eq!(Rest::new(base, Limits::default(), false).graphql_url().path(), expected);
    }
}

#[tokio::test]
async fn a_redirect_is_followed_only_if_a_write_stays_a_write() {
    for (status, comments) in [(301, 0), (307, 1)] {
        let fake = FakeGitHub::start();
        let target = format!("{}/repositories/1/issues/7/comments", fake.url());
        let moved = Answer::error(status, "Moved").header("location", target);
        fake.inject("POST /comments", Fault::Refuse(moved), 1);
        let is_posted = pull_request(&fake).reply(None, "Hello.").await.is_ok();
        let state = fake.state();
        assert_eq!(
            (is_posted, state.comments.len(), state.log.len()),
            (comments == 1, comments, 1 + comments)
        );
    }
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_only_within_the_patience() {
    let fake = FakeGitHub::start();
    let limit =
        |wait: &str| Fault::Refuse(Answer::error(429, "Slow down").header("retry-after", wait));
    fake.inject("GET /pulls/7", limit("Sun, 06 Nov 1994 08:49:37 GMT"), 2);
    pull_request(&fake).position().await.unwrap();
    assert_eq!(fake.count("GET /pulls/7"), 3);

    fake.inject("GET /pulls/7", limit("301"), 1);
    let error = pull_request(&fake).position().await.unwrap_err();
    assert_eq!(error.kind(), ForgeErrorKind::RateLimited(Duration::from_secs(301)));
}

//! Credentials, where they may go, and the lookup of a branch's pull request.

use std::time::Duration;

use base64::{Engine as _, engine::general_purpose::STANDARD};
use review_core::{
    async_trait,
    publish::{Access, Forge as _},
    source::{Source, SourceError},
};
use review_github::{
    Auth, Error, GitHub, PullRequest, PullRequestId, RepositoryName, TokenProvider,
};
use serde_json::json;

use crate::support::{fake::*, *};

const ISSUE_TOKEN: &str = "POST /access_tokens";

fn open(fake: &FakeGitHub, auth: Auth) -> PullRequest {
    builder(fake, auth).build().unwrap().pull_request(PULL_REQUEST.parse().unwrap())
}

#[tokio::test]
async fn an_app_signs_in_with_either_form_of_key() {
    for pem in throwaway_keys() {
        let fake = FakeGitHub::start();
        fake.state().tokens.clear();
        let app = open(
            &fake,
            Auth::app("42", &format!("\u{feff}{}", pem.replace('\n', "\r\n"))).unwrap(),
        );
        let outcome = review_with(&app, &reporting(&[division()]), blocking()).await;
        app.publish(&outcome, &every_step()).await.unwrap();
        assert_eq!((fake.reviews().len(), fake.count(ISSUE_TOKEN)), (1, 1));
    }
    assert!(matches!(Auth::app("42", "not a key"), Err(Error::Invalid(_))));
}

#[tokio::test]
async fn an_apps_token_is_replaced_before_it_expires_and_when_it_is_refused() {
    let fake = FakeGitHub::start();
    let app = open(&fake, Auth::app("42", &throwaway_keys()[0]).unwrap());
    let change = app.capture().await.unwrap();
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(50 * 60)).await;
    tokio::time::resume();
    app.drift(&change).await.unwrap();
    assert_eq!(fake.count(ISSUE_TOKEN), 2);
    fake.state().tokens.clear();
    app.drift(&change).await.unwrap();
    assert_eq!(fake.count(ISSUE_TOKEN), 3);
}

#[tokio::test]
async fn an_embedder_can_provide_tokens() {
    struct Vault;
    #[async_trait]
    impl TokenProvider for Vault {
        async fn token(
            &self,
            name: &RepositoryName,
        ) -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
            if name.owner() == "acme" { Ok(TOKEN.into()) } else { Err("sealed".into()) }
        }
    }
    let fake = FakeGitHub::start();
    let github = builder(&fake, Auth::provider(Vault)).build().unwrap();
    let access =
        async |name: &str| github.pull_request(name.parse().unwrap()).access(MAINTAINER).await;
    assert_eq!(access(PULL_REQUEST).await.unwrap(), Access::Write);
    assert!(access("other/shop#7").await.unwrap_err().to_string().ends_with("not valid: sealed"));
}

#[tokio::test]
async fn a_public_pull_request_can_be_read_without_credentials() {
    let fake = FakeGitHub::start();
    let change = open(&fake, Auth::anonymous()).capture().await.unwrap();
    assert_eq!((change.diff.files().len(), change.degraded.len()), (1, 1));
}

#[tokio::test]
async fn an_enterprise_server_keeps_its_prefix() {
    let fake = FakeGitHub::start();
    fake.state().prefix = "/api/v3";
    assert_eq!(run(&fake, &[division()]).await.coverage.degraded, [""; 0]);
    assert_eq!(fake.reviews().len(), 1);
}

#[tokio::test]
async fn a_refused_token_is_a_precondition_and_is_never_shown() {
    let fake = FakeGitHub::start();
    fake.inject(
        "GET /pulls/7",
        Fault::Refuse(Answer::error(401, &format!("Bad credentials: {TOKEN}"))),
        1,
    );
    let pull_request = pull_request(&fake);
    let Err(SourceError::Precondition(message)) = pull_request.capture().await else {
        panic!("it was accepted")
    };
    fake.state().clone_url = format!("{}/acme/shop.git", fake.url());
    let remote = pull_request.remote().await.unwrap();
    let shown =
        format!("{message} {pull_request:?} {remote:?} {:?}", builder(&fake, Auth::token(TOKEN)));
    let basic = STANDARD.encode(format!("x-access-token:{TOKEN}"));
    assert!(
        shown.contains("Bad credentials") && !shown.contains(TOKEN) && !shown.contains(&basic),
        "{shown}"
    );
    assert_eq!(remote.header.unwrap(), format!("Authorization: Basic {basic}"));
}

#[tokio::test]
async fn the_token_follows_no_link_redirect_or_clone_url_to_another_server() {
    let (fake, other) = (FakeGitHub::start(), FakeGitHub::start());
    let elsewhere = format!("{}/repos/acme/shop/pulls/7", other.url());
    fake.inject(
        "GET /pulls/7",
        Fault::Refuse(Answer::error(301, "Moved").header("location", &elsewhere)),
        1,
    );
    assert!(pull_request(&fake).capture().await.is_err());

    fake.state().limits.diff_files = 0;
    let page =
        Answer::json(200, json!([])).header("link", format!("<{elsewhere}/files>; rel=\"next\""));
    fake.inject("GET /files", Fault::Refuse(page), 1);
    assert!(
        pull_request(&fake).capture().await.unwrap_err().to_string().contains("another server")
    );

    fake.state().clone_url = other.url().replace("127.0.0.1", "localhost");
    assert!(matches!(pull_request(&fake).remote().await, Err(Error::Unexpected(_))));
    assert_eq!(other.state().log, [""; 0]);

    let renamed = Answer::error(301, "Moved")
        .header("location", format!("{}/repositories/1/pulls/7", fake.url()));
    fake.inject("GET /pulls/7", Fault::Refuse(renamed), 1);
    assert!(pull_request(&fake).capture().await.is_ok());
}

#[test]
fn an_api_url_must_keep_the_token_private() {
    for url in [
        "http://git.invalid/api/v3",
        "https://me:secret@git.invalid",
        "git.invalid",
        "https://git.invalid?a",
    ] {
        let error = GitHub::builder(Auth::token(TOKEN)).api_url(url).build().unwrap_err();
        assert!(matches!(&error, Error::Invalid(message) if !message.contains("secret")), "{url}");
    }
}

#[test]
fn a_pull_request_is_named_by_number_or_by_url() {
    for text in [" acme/shop#7\n", "https://git.invalid/acme/shop/pull/7/files?w=1#r2"] {
        assert_eq!(text.parse::<PullRequestId>().unwrap().to_string(), PULL_REQUEST);
    }
    for text in [
        "acme/shop",
        "acme#7",
        "a/..#7",
        "a/b/c#7",
        "a/b?x#7",
        "a/b#0",
        "https://git.invalid/a/b/issues/7",
    ] {
        assert!(text.parse::<PullRequestId>().is_err(), "{text}");
    }
}

#[tokio::test]
async fn a_branchs_pull_request_comes_with_the_bases_current_tip() {
    let fake = FakeGitHub::start();
    fake.state().repo.commit("refs/heads/main", &[("later", b"x")]);
    let look_up = async |token, branch| {
        let github = builder(&fake, Auth::token(token)).build().unwrap();
        github.open_pull_request(&"acme/shop".parse().unwrap(), AUTHOR, branch).await
    };
    let open = look_up(TOKEN, "feature").await.unwrap().unwrap();
    assert_eq!((&*open.base, open.base_tip.to_string()), ("main", fake.state().repo.tip("main")));
    assert_eq!(look_up(TOKEN, "feature&x").await, Ok(None));
    assert!(matches!(look_up("stale", "feature").await, Err(Error::BadCredentials(_))));
}

//! GitHub pull requests for [`review_core`]: review one without a clone, and post the result once.
//!
//! A [`PullRequest`] is a review's source, and takes its outcome. All state lives in GitHub, so
//! any runner can take any pull request, and a run that is repeated or killed posts no second
//! review, provided that runs for one pull request do not overlap.
//!
//! ```
//! use review_core::{Review, Verdict, reviewer};
//! use review_github::{Auth, GitHub, PublishOptions};
//!
//! # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/support/doctest.rs"));
//! # async fn my_model(_prompt: String) -> std::io::Result<String> {
//! #     Ok(r#"[{"path": "src/cart.rs", "quote": "total / count", "severity": "high", "body": "Divides by zero."}]"#.into())
//! # }
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let server = fake::FakeGitHub::start();
//! # let (token, api_url, timer) = (fake::TOKEN, server.url(), review_core::testing::Clock::new());
//! // Leave out `api_url` for github.com.
//! let github = GitHub::builder(Auth::token(token)).api_url(api_url).build()?;
//! let pull_request = github.pull_request("acme/shop#7".parse()?);
//!
//! // Reviewing only reads. `timer` is any `Timer`, such as `review_cli::TokioTimer`.
//! let model = reviewer::from_fn("my-model", my_model);
//! let outcome = Review::new(pull_request.clone(), timer).reviewer(model).run().await?;
//! assert_eq!(outcome.verdict, Some(Verdict::NeedsFixes));
//! assert_eq!(outcome.findings[0].location(), "src/cart.rs:10");
//!
//! // This posts one review, with a comment on that line. A second call finds it there.
//! let options = PublishOptions::default();
//! assert!(pull_request.publish(&outcome, &options).await?.review.is_some());
//! assert!(pull_request.publish(&outcome, &options).await?.review.is_none());
//! # Ok(())
//! # }
//! ```
//!
//! This crate speaks only HTTP, on a Tokio runtime. Through the API alone a reviewer can search
//! at most 200 files at once; `review-cli` adds a cached tree that lifts this limit, and has a
//! timer and ready-made reviewers. [`webhook`] checks and reads deliveries.
//!
//! It is tested against a fake that is checked against GitHub's published API description, not
//! against github.com.

mod api;
mod auth;
mod client;
mod code;
mod history;
pub mod http;
mod name;
mod pull_request;
pub mod webhook;
mod wire;

pub use auth::{Auth, TokenProvider};
pub use client::{Builder, GitHub, OpenPullRequest};
pub use http::Error;
pub use name::{PullRequestId, RepositoryName};
pub use pull_request::{PullRequest, Remote};
pub use review_core::publish::PublishOptions;

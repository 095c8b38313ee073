//! Model-driven code review that is reliable enough to gate a merge. A change cannot influence its own review
//! through configuration, and an incomplete review is never reported as a pass.
//!
//! This crate makes every decision and does no I/O. It uses no files, network, processes, clock or async
//! runtime. You supply those by implementing [`Source`](source::Source), [`Reviewer`](reviewer::Reviewer) and
//! [`Timer`]. `review-cli` has implementations for git, model endpoints, external programs and Tokio.
//! `review-github` has them for pull requests.
//!
//! Start with [`Review`], which runs a review and returns an [`Outcome`]. This example reviews a diff with
//! your own model:
//!
//! ```
//! use review_core::{Review, Verdict, reviewer, source::Memory};
//!
//! // Call your model here. The prompt tells it what form to answer in.
//! async fn my_model(prompt: String) -> std::io::Result<String> {
//!     assert!(prompt.contains("1 / 0") && prompt.contains("Arithmetic must not crash."));
//!     Ok(r#"[{"path": "calc.py", "quote": "1 / 0", "severity": "high", "body": "Divides by zero."}]"#.into())
//! }
//!
//! # use std::time::Duration;
//! # struct MyTimer(std::time::Instant);
//! # #[review_core::async_trait]
//! # impl review_core::Timer for MyTimer {
//! #     fn now(&self) -> Duration { self.0.elapsed() }
//! #     async fn sleep(&self, duration: Duration) { tokio::time::sleep(duration).await }
//! # }
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let timer = MyTimer(std::time::Instant::now());
//! // The review rules come from the base branch, so the author of the change cannot edit them.
//! let diff = "--- calc.py\n+++ calc.py\n@@ -1 +1 @@\n-x = 1\n+x = 1 / 0\n";
//! let change = Memory::from_patch(diff)?.trusted("REVIEW.md".parse()?, "Arithmetic must not crash.");
//!
//! // `timer` is any `Timer`, such as `review_cli::TokioTimer`.
//! let model = reviewer::from_fn("my-model", my_model);
//! let outcome = Review::new(change, timer).reviewer(model).run().await?;
//!
//! // The finding's line was located from its quote, and the verdict was computed from the findings.
//! assert_eq!(outcome.findings[0].location(), "calc.py:1");
//! assert_eq!(outcome.verdict, Some(Verdict::NeedsFixes));
//! println!("{}", outcome.to_markdown());
//! # Ok(()) }
//! ```
//!
//! An `Err` means that the review did not start. If the model fails or its answer cannot be parsed, you get
//! an outcome with a [`blocker`](Outcome::blocker), which says why the review could not be completed. Such a
//! review is called blocked, and is never a pass. [`Outcome::exit_code`] distinguishes a pass, a failure and
//! a blocked review for CI.
//!
//! # Using one step alone
//!
//! These steps need no [`Review`], timer or async executor:
//!
//! | To | See |
//! |---|---|
//! | Combine a repository's review rules | [`Guidance::from_files`](guidance::Guidance::from_files) |
//! | Render the prompt for a change | [`Prompt::render`](prompt::Prompt::render) |
//! | Parse a model's answer into findings | [`Answer::parse`](reviewer::Answer::parse) |
//! | Locate findings in the code ("grounding") | [`triage::ground`] |
//! | Classify findings by the gate's severity rules | [`SeverityRules::classify`](triage::SeverityRules::classify) |
//! | Compute a verdict from findings | [`Threshold`](triage::Threshold) |
//! | Check that files have not changed since their review | [`Manifest::from_files`](workspace::Manifest::from_files) |
//!
//! # Building a bot
//!
//! | To | See |
//! |---|---|
//! | Review a diff or files that you have in memory | [`Memory`](source::Memory) |
//! | Pass in earlier findings and dismissals from your database | [`Memory`: state from your database](source::Memory#state-from-your-database) |
//! | Configure a review once, and run it on many changes | [`Review::without_source`] |
//! | Give the model your own tool | [`Tool`](reviewer::Tool) |
//! | Let the model read the source of dependencies | [`DependencyStore`](dependencies::DependencyStore) |
//! | Prove findings by running a test in a sandbox | The [`proof`] module |
//! | Report findings from your own rule, without a model | [`Check`](checks::Check) |
//! | Withhold findings before the verdict is computed | [`Filter`](triage::Filter) |
//! | Supply the clock of your async runtime | [`Timer`] |
#![cfg_attr(
    feature = "testing",
    doc = " | Test with a scripted model, an in-memory forge and a virtual clock | The [`testing`] module, behind the `testing` feature |"
)]
#![cfg_attr(
    not(feature = "testing"),
    doc = " | Test with a scripted model, an in-memory forge and a virtual clock | The `testing` module, behind the `testing` feature |"
)]

pub mod change;
pub mod checks;
pub mod conversation;
pub mod dependencies;
mod encoding;
mod escapes;
pub mod finding;
pub mod flow;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
pub mod guidance;
pub mod insight;
pub mod ledger;
mod lockfile;
mod notes;
mod outline;
mod progress;
pub mod prompt;
pub mod proof;
pub mod publish;
pub mod report;
mod resolve;
pub mod reviewer;
mod role;
mod secrets;
mod settings;
mod snapshot;
pub mod source;
#[cfg(feature = "testing")]
pub mod testing;
pub mod text;
mod time;
pub mod triage;
mod usage;
mod verdict;
mod versioned;
mod view;
pub mod workspace;

pub use async_trait::async_trait;
pub use flow::Review;
pub use report::Outcome;
pub use settings::Settings;
pub use time::Timer;
pub use verdict::Verdict;

//! Model-driven code review that a merge can rest on: a change cannot steer its own review
//! through configuration, and a review that did not fully happen never reads as a pass.
//!
//! This crate makes every decision and does no I/O. It has no file, network, process, clock or
//! async runtime; those come in through [`Source`](source::Source),
//! [`Reviewer`](reviewer::Reviewer) and [`Timer`]. `review-cli` implements them for git, model
//! endpoints, programs and Tokio, and `review-github` for pull requests.
//!
//! Start with [`Review`], which runs a flow, and [`Outcome`], which it returns. This reviews a diff
//! with a model of your own:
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
//! // The change, and the rules of its base, which its author cannot edit.
//! let diff = "--- calc.py\n+++ calc.py\n@@ -1 +1 @@\n-x = 1\n+x = 1 / 0\n";
//! let change = Memory::from_patch(diff)?.trusted("REVIEW.md".parse()?, "Arithmetic must not crash.");
//!
//! // `timer` is any `Timer`, such as `review_cli::TokioTimer`.
//! let model = reviewer::from_fn("my-model", my_model);
//! let outcome = Review::new(change, timer).reviewer(model).run().await?;
//!
//! // The quote gave the finding its line, and the findings gave the verdict.
//! assert_eq!(outcome.findings[0].location(), "calc.py:1");
//! assert_eq!(outcome.verdict, Some(Verdict::NeedsFixes));
//! println!("{}", outcome.to_markdown());
//! # Ok(()) }
//! ```
//!
//! An `Err` means that no review began. A model that fails, or an answer that cannot be read, gives
//! an outcome with a [`blocker`](Outcome::blocker), which is never a pass.
//! [`Outcome::exit_code`] tells these apart for CI.
//!
//! Each step also works alone, with no flow, timer or executor:
//!
//! | To | See |
//! |---|---|
//! | Layer guidance | [`Guidance`](guidance::Guidance) |
//! | Render a prompt | [`Prompt::render`](prompt::Prompt::render) |
//! | Read an answer | [`Answer::parse`](reviewer::Answer::parse) |
//! | Ground findings | [`triage::ground`] |
//! | Classify by the gate's rules | [`SeverityRules::classify`](triage::SeverityRules::classify) |
//! | Decide a verdict | [`Threshold`](triage::Threshold) |

pub mod change;
pub mod checks;
pub mod conversation;
mod encoding;
mod escapes;
pub mod finding;
pub mod flow;
pub mod guidance;
pub mod ledger;
mod notes;
mod outline;
mod progress;
pub mod prompt;
pub mod publish;
pub mod report;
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
mod view;
pub mod workspace;

pub use async_trait::async_trait;
pub use flow::Review;
pub use report::Outcome;
pub use settings::Settings;
pub use time::Timer;
pub use verdict::Verdict;
